"""Each kind of guard and of identity leaves no idle iteration in the innermost loop."""

import itertools
import random

import numpy as np
import pytest

from halide_ir import free_variables, parse
from tests.support.behaviour import assert_same_run
from trim_noops import trim_no_ops

GUARDS = """
    x <= y
    3*x + 1 <= 2*y && 5*y < 7*x + k
    2*x == y
    min(x, y) > k
    int32((uint32)abs(x - y)) <= r
    int32((uint32)absd(x, a)) >= r
    int32((uint32)abs(x - a) + (uint32)abs(y - b)) <= r
    select(y < k, x < a, x > b)
    select(x < k, x, n - x) > 2
    uint32(x - a) < uint32(n)
    int64(x)*(int64)3 < int64(y) + int64(k)
    int64(x) < (int64)k && (int64)j < int64(x)
    uint8(x*20) < (uint8)100
    (x + y) % s == k
    (y - x) % s == 1
    (3*x + y) % 8 == 5
    (6*x + y) % 8 == k
    (2*x + y) % s == 0
    (y - 3*x) % s == k
    (x*d + y) % 3 == 1
    (x + y) % 4 == 0 && (x + k) % 6 == 1
    x % s == 0 && x % 4 == 0
    x % s < k
    x % s != 0
    x % s < 1 || x % s >= s - 1
    x % 2 == 0 || x % 3 == 0
    x % 4 == 0 || y % 4 == 0
    (x/4 + y/4) % 2 == 0
    x - x/s*s == 1
    bitwise_and(x, 5) == 1
    bitwise_and(x + y, 4) != 0
    bitwise_and(bitwise_xor(x, y), 1) == 0
    shift_right(x, 2) == y
    x != y && x != k
    x == a || x == b || x == c
    (a <= x && x < b) || (c <= x && x < d)
    !(a <= x && x < a + b && c <= y && y < c + d)
    x < p || x % 2 == 0
    (x % 2 == 0 && x < a) || (x % 3 == 0 && x > b)
    a*x + b*y + c >= 20
    a*x == y
    x/s == y
    x/s < k && x % s < 2
    (x - a)*(x - a) + (y - b)*(y - b) <= r*r
    (x - a)*(x - a) + (y - b)*(y - b) > r*r
    q*q <= x*x + y*y && x*x + y*y <= r*r*4
    (x - a)*(x - a)*q*q + (y - b)*(y - b)*r*r <= r*r*q*q
    x*x + x*y + y*y <= r*9
    x*(x + 1)/2 <= y*3
    x*x + y*y <= r*r && (x + y) % 2 == 0
    start[y] <= x && x < stop[y]
"""
IDENTITIES = {
    "int32": """
        f[y] + select(C, g[x], 0)
        select(C, g[x], 0) + f[y]
        f[y] - g[x]*int32(C)
        select(C, g[x], f[y])
        if_then_else(C, g[x], f[y])
        select(likely(C), g[x], likely(f[y]))
        let t = f[y] in select(!(C), t, t + 1)
        min(f[y], select(C, g[x], 2147483647))
        max(f[y], select(C, g[x], -2147483648))
        bitwise_and(f[y], select(C, g[x], -1))
        bitwise_xor(f[y], select(C, g[x], 0))
        (f[y]*select(C, 3, 256))/256
    """,
    "uint8": """
        (uint8)saturating_add((uint8)f[y], select(C, (uint8)g[x], (uint8)0))
        (uint8)bitwise_or((uint8)f[y], select(C, (uint8)g[x], (uint8)0))
        uint8(min(uint16((uint8)f[y]) + select(C, uint16((uint8)g[x]), (uint16)0), (uint16)255))
        select(select(C, (uint8)g[x], (uint8)255) < (uint8)f[y], (uint8)g[x], (uint8)f[y])
    """,
    "float32": """
        (float32)f[y]*select(C, 0.5f, 1.0f)
        max((float32)f[y], select(C, (float32)g[x], -inff))
        (float32)f[y]*(1.0f - float32(C)) + (float32)g[x]*float32(C)
        (float32)strict_add((float32)f[y], select(C, (float32)g[x], -0.0f))
    """,
}


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


def runs(body, buffers):
    """Before and after, with parameters of either sign, and 0."""
    before = parse(f"for (y, 0, h) {{\nfor (x, 0, w) {{\n{body}\n}}\n}}")
    after, draw = trim_no_ops(before, exact=True), random.Random(0)
    for lowest in itertools.islice(itertools.cycle([1, -4]), 8):
        params = {name: draw.randint(lowest, 9) for name in sorted(free_variables(before))}
        yield assert_same_run(before, after, buffers, params | {"w": 21, "h": 9})


def innermost(run):
    return sum(count.iterations for name, count in run.loops.items() if name.startswith("x"))


@pytest.mark.parametrize("guard", lines(GUARDS))
def test_guard_is_solved_exactly(guard):
    ends = np.random.default_rng(0).integers(-3, 25, (2, 9), "int32")
    for old, new in runs(f"if ({guard}) {{\nvisit(y, x)\n}}", {"start": ends[0], "stop": ends[1]}):
        assert innermost(new) <= len(old.calls)


@pytest.mark.parametrize(
    ("dtype", "value"), [(t, v) for t, text in IDENTITIES.items() for v in lines(text)]
)
def test_identity_is_recognised(dtype, value):
    buffers = {name: np.arange(21).astype(dtype) for name in "fg"}
    for _, new in runs(f"f[y] = {value.replace('C', 'x <= y')}", buffers):
        assert innermost(new) == 9 * 10 // 2
