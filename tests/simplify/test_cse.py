"""What CSE merges, where it puts the lets, and what it must leave. `;` stands for a line break."""

import pytest

import halide_ir as ir
from simplify import cse
from solver import can_prove


def parse(text):
    return ir.parse(text.replace(";", "\n").replace("{", "{\n").replace("}", "\n}"))


def merges(a, b, equivalence):
    result = cse(parse(f"f[0] = {a}; g[0] = {b}"), equivalence=equivalence)
    return result.stmts[-1].value is result.stmts[-2].value


@pytest.mark.parametrize(
    ("a", "b", "weakest"),
    [
        ("x + y", "x + y", 0),
        ("x + y", "y + x", 1),
        ("(x + y) + z", "x + (z + y)", 1),
        ("(x*y)*z", "x*(y*z)", 1),
        ("min(min(x, y), z)", "min(y, min(z, x))", 1),
        ("max(max(x, y), z)", "max(y, max(z, x))", 1),
        ("(x < 1 && y < 1) && z < 1", "z < 1 && (x < 1 && y < 1)", 1),
        ("(x < 1 || y < 1) || z < 1", "x < 1 || (z < 1 || y < 1)", 1),
        ("a[x + y]/(z*2)", "a[y + x]/(2*z)", 1),
        ("(float32)u*(float32)v", "(float32)v*(float32)u", 1),
        ("(x + y)*(x - y)", "x*x - y*y", 2),
        ("min(x + x, z)", "min(z, x*2)", 2),
        ("(x + x) + y", "(x + y) + y", 3),
        ("x - y", "y - x", 3),
        ("min(x, y) + z", "min(x, y + z)", 3),
        ("((float32)u + 1.0f) + 2.0f", "(float32)u + (1.0f + 2.0f)", 3),
        ("(float32)u + (float32)u", "(float32)u*2.0f", 3),
        ("min((float32)u, 0.0f)", "min(0.0f, (float32)u)", 3),
        ("saturating_add(x, y)", "saturating_add(y, x)", 1),
        ("saturating_add(saturating_add(x, y), 1)", "saturating_add(x, saturating_add(y, 1))", 3),
        ("int8(x)", "uint8(x)", 3),
        ("(int8(x) - int8(x)) + (int8)1", "(x - x) + 1", 3),
    ],
)
def test_each_equivalence_merges_more(a, b, weakest):
    for strength, name in enumerate(["syntactic", "commutative", "polynomial"]):
        assert merges(a, b, name) == (strength >= weakest), name


def test_own_equivalence():
    def provably_equal(a, b):
        assert a.type is b.type
        return bool(can_prove(ir.EQ(a, b)))

    assert merges("max(x, y) + min(x, y)", "x + y", provably_equal)
    assert not merges("max(x, y)", "int64(x + y)", provably_equal)
    across_a_store = parse("f[0] = a[0] + 1; a[0] = 5; g[0] = 1 + a[0]")
    assert cse(across_a_store, equivalence=provably_equal) is across_a_store
    with pytest.raises(ValueError, match='"polynomial" or a function'):
        cse(across_a_store, equivalence="semantic")


def test_the_form_that_ran_first_is_kept_so_no_overflow_is_added():
    before = parse("f[0] = (t - o)*1000; if (t < 9) {f[1] = t*1000 - o*1000}")
    after = parse("let t0 = (t - o)*1000; f[0] = t0; if (t < 9) {f[1] = t0}")
    assert cse(before, equivalence="polynomial") is after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("let a = x + 1 in a < 5", "x + 1 < 5"),
        ("let a = x*y in let b = y*x in let c = 0 in a < b + c", "let a = x*y in a < a + 0"),
        ("(let a = x*y in a + a) + x*y", "let a = x*y in (a + a) + a"),
        ("(let x = x + 1 in x*3) + x*3", "(x + 1)*3 + x*3"),
        ("t0*y + t0*y", "let t1 = t0*y in t1 + t1"),
        ("if_then_else(c < 0, a[c]*a[c], 0)", "if_then_else(c < 0, let t0 = a[c] in t0*t0, 0)"),
        ("a[0] + if_then_else(c < 0, a[0], 0)", "let t0 = a[0] in t0 + if_then_else(c < 0, t0, 0)"),
        ("ext(x*y) + x*y", "let t0 = x*y in ext(t0) + t0"),
    ],
)
def test_lets_in_expressions_are_normalised(before, after):
    assert cse(ir.parse_expr(before)) is ir.parse_expr(after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "f[0] = a[x]; for (i, 0, n) {if (i < 3) {g[i] = a[x]}}",
            "let t0 = a[x]; f[0] = t0; for (i, 0, n) {if (i < 3) {g[i] = t0}}",
        ),
        (
            "let s = x + y; parallel (i, 0, n) {f[i] = (y + x)*i}",
            "let s = x + y; parallel (i, 0, n) {f[i] = s*i}",
        ),
        (
            "let s = x + y; f[0] = s + z; f[1] = x + (y + z)",
            "let s = x + y; let t0 = s + z; f[0] = t0; f[1] = t0",
        ),
        (
            "if (a[0] < 1) {a[0] = 1} else {f[0] = a[0]}; f[1] = a[0]",
            "let t0 = a[0]; if (t0 < 1) {a[0] = 1} else {f[0] = t0}; f[1] = a[0]",
        ),
        (
            "f[0] = (let x = y*y in x + x); f[1] = x",
            "let x$1 = y*y; f[0] = x$1 + x$1; f[1] = x",
        ),
        (
            "f[0] = x*y; gpu_block<CUDA> (i, 0, 4) {gpu_thread<CUDA> (j, 0, 4) {g[x*y] = x*y}}",
            "f[0] = x*y; gpu_block<CUDA> (i, 0, 4) {gpu_thread<CUDA> (j, 0, 4) {"
            "let t0 = x*y; g[t0] = t0}}",
        ),
        (
            "f[ramp(x*4, 1, 4)] = g[ramp(x*4, 1, 4)]",
            "let t0 = x*4; f[ramp(t0, 1, 4)] = g[ramp(t0, 1, 4)]",
        ),
        (
            "f[promise_clamped(x + 1, 0, 9)] = promise_clamped(x + 1, 0, 9)",
            "let t0 = x + 1; f[promise_clamped(t0, 0, 9)] = promise_clamped(t0, 0, 9)",
        ),
    ],
)
def test_reuse_across_statements_and_blocks(before, after):
    assert cse(parse(before)) is parse(after)


UNSAFE = {
    "siblings": "if (x < 9) {f[0] = x*y}; if (y < 9) {f[1] = x*y}",
    "empty loop": "for (i, 0, n) {f[i] = a[k]}; for (i, 0, m) {g[i] = a[k]}",
    "sibling loop variables": "for (i, 0, n) {let s = i*2; f[s] = 0}; for (i, 0, n) {g[i*2] = 0}",
    "arms": "f[0] = if_then_else(c < 0, a[c], 0) + if_then_else(d < 0, a[c], 1); g[0] = a[c]",
    "message": "assert(x < 9, halide_error(x*y)); f[0] = x*y",
    "require": "f[0] = require(x < 9, x*y, halide_error()) + x*y",
    "require in the value": "f[x*y] = require(x < 9, 1, halide_error()) + x*y",
    "undef": "f[0] = select(c < 0, a[c], undef()); g[0] = a[c]",
    "predicates": "f[0] = (a[x + 1] if c < 0) + (a[x + 1] if d < 0); g[0] = a[x + 1]",
    "predicated store": "predicate (c < 0); f[0] = a[c]; g[0] = a[c]",
    "store": "f[0] = a[0]; a[k] = 1; g[0] = a[0]",
    "store in a branch": "f[0] = a[0]; if (c < 0) {a[k] = 1}; g[0] = a[0]",
    "let before a store": "let s = a[0]; a[0] = s + 1; g[0] = a[0]",
    "back edge": "f[0] = a[0]; for (i, 0, n) {g[i] = a[0]; a[0] = i}",
    "call on a back edge": "f[0] = a[0]; for (i, 0, n) {g[i] = a[0]; poke()}",
    "call": "f[0] = a[0]; poke(); g[0] = a[0]",
    "call between operands": "f[0] = poke(a[0]) + a[0]",
    "call in a condition": "if (poke(a[0]) < 0) {f[0] = a[0]}",
    "call in a let": "f[0] = (let v = a[0] in poke() + (v + a[0]))",
    "impure calls": "f[0] = next() + next(); g[0] = next() + next()",
    "allocation": "f[0] = a[0]; allocate a[int32 * 1]; g[0] = a[0]",
    "other iterations": "parallel (i, 0, n) {f[i] = a[0]; g[i] = a[0]; if (i == 0) {a[0] = 1}}",
    "other branches": "fork {f[0] = a[0]; acquire ((void *)s, 1) {g[0] = a[0]}} {a[0] = 1}",
    "atomic": "atomic (f) {f[0] = f[0]*f[0]}",
    "launch size": "gpu_block<CUDA> (i, 0, 4) {let s = n*2; "
    "gpu_thread<CUDA> (j, 0, n*2) {f[j] = s}}",
    "descriptor": "f[0] = _halide_buffer_get_min((void *)b, 0); crop((void *)b);"
    "g[0] = _halide_buffer_get_min((void *)b, 0)",
}


@pytest.mark.parametrize("text", UNSAFE.values(), ids=UNSAFE)
def test_nothing_unsafe_is_shared(text):
    program = parse(text)
    assert cse(program, equivalence="polynomial") is program


def test_lets_stay_in_their_func():
    def module(body):
        funcs = "".join(f"external func {name} () {{{body}}};" for name in "fg")
        return parse(f"module name=m, target=host;{funcs}")

    assert cse(module("a[x*y] = x*y")) is module("let t0 = x*y; a[t0] = t0")
