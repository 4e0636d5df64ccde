"""New bounds add no overflow, with loops and parameters at both ends of int32."""

import contextlib
import itertools

import pytest

from halide_ir import (
    For,
    UndefinedBehaviour,
    free_variables,
    interpret,
    parse,
    parse_expr,
    transform,
)
from halide_ir.text.dialect import max_from_extent
from tests.support.behaviour import assert_same_run
from trim_noops import trim_no_ops

LOWEST, HIGHEST = -(2**31), 2**31 - 1
SETTINGS = {
    "21": ("21", LOWEST, []),
    "main": ("main", LOWEST, []),
    # Here the count fits int32, and so does the value before the first.
    "main-modest": ("main", LOWEST + 1, ["int64(b) - int64(a) < (int64)99", f"{LOWEST} < a"]),
}
GUARDS = [
    "x < k",
    "k < x",
    "j <= x && x < k",
    "x % 3 == 1",
    "x % 3 != 1 && k < x",
    "x % 4 == 1 && j <= x && x < k",
]


def inputs(program, dialect, lowest_start):
    """The loop has five iterations, or one, or is empty by a little or by a lot."""
    names = sorted(free_variables(program) - {"a", "b"})
    for a in (lowest_start, -2, HIGHEST - 4):
        ends = [5, 0, -1, LOWEST] if dialect == "21" else [a + 4, a, LOWEST, a - HIGHEST - 1]
        for b, *others in itertools.product(ends, *[[LOWEST, a + 2, HIGHEST]] * len(names)):
            if b >= LOWEST:
                yield {"a": a, "b": b, **dict(zip(names, others, strict=True))}


def as_compiled(program, dialect):
    """Each loop evaluates what its text does, and in dialect 21 also the end of an empty range."""

    def rewrite(loop):
        if not isinstance(loop, For):
            return loop
        if dialect == "21":
            extent = f"return_second({loop.min} + min({loop.extent}, 0), {loop.extent})"
        else:
            last = max_from_extent(loop.min, loop.extent)
            extent = f"int32(max(int64({last}) - int64({loop.min}) + (int64)1, (int64)0))"
        return loop.replace(extent=parse_expr(extent))

    return transform(program, rewrite)


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("guard", GUARDS)
def test_bounds_do_not_overflow(guard, setting):
    dialect, lowest_start, assumed = SETTINGS[setting]
    before = parse(f"for (x, a, b) {{ if ({guard}) {{ visit(x) }} }}", dialect=dialect)
    trimmed = trim_no_ops(before, dialect=dialect, assume=assumed)
    before, after = as_compiled(before, dialect), as_compiled(trimmed, dialect)
    saved = 0
    for params in inputs(before, dialect, lowest_start):
        with contextlib.suppress(UndefinedBehaviour):  # Only if the original is undefined.
            old, new = assert_same_run(before, after, {}, params, max_steps=10_000)
            saved += old.iterations - new.iterations
    assert saved > 0


def test_a_window_is_counted_over_the_longest_loop():
    before = parse("for (x, a, b) { if (x % 1000000000 < 2) { visit(x) } }")
    run = interpret(trim_no_ops(before), {}, {"a": -2, "b": HIGHEST})
    assert [call.args[0] for call in run.calls] == [n * 10**9 + r for n in range(3) for r in (0, 1)]
