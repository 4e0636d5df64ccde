import math
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from halide_ir import InputError, interpret, parse
from halide_ir.strategies import inputs_for, nests
from tests.support.behaviour import TESTS
from trim_noops import assert_same_behaviour, verify

GUARDED = "for (x, 0, 10) { if (x < n) { f[x] = f[x] + 1 } }"
UNGUARDED = "for (x, 0, n) { f[x] = f[x] + 1 }"


def check(before, after, **options):
    return verify(parse(before), parse(after), **{"runs": 60, **options})


def floats(**buffers):
    return {name: np.array(values, np.float32) for name, values in buffers.items()}, {}


def test_a_difference_is_shrunk_and_can_be_replayed():
    wrong = GUARDED.replace("x < n", "x < min(n, 6)")
    result = check(GUARDED, wrong)
    assert not result
    assert str(result) == (
        "difference: f[6] was 1 and is now 0\n  with: n = 7\n        f = all 0  (7 of int32)"
    )
    found = result.difference
    old, new = (interpret(parse(p), found.buffers, found.params) for p in (GUARDED, wrong))
    assert (old.buffers["f"][6], new.buffers["f"][6]) == (1, 0)


def test_no_difference_is_a_count_of_distinct_runs():
    result = check(GUARDED, "for (x, 0, min(n, 10)) { f[x] = f[x] + 1 }")
    assert result
    assert str(result) == "no difference in 60 runs"
    assert str(check("0", "0")) == "no difference in 1 run"


def test_undefined_inputs_do_not_count():
    result = check("f[-1] = n", "0")
    assert (bool(result), result.runs, result.difference) == (False, 0, None)
    assert str(result).startswith("nothing was compared")
    assert "index -1 is outside f" in str(result)
    with pytest.raises(AssertionError, match="nothing was compared"):
        assert_same_behaviour(parse("f[-1] = n"), parse("0"), runs=5)


def test_a_search_that_never_passes_the_assertions_compares_nothing():
    program = f"assert(n*0 == 1, halide_error_never())\n{GUARDED}"
    result = check(program, program, runs=5)
    assert result.runs == 0
    assert "halide_error_never" in str(result)
    given = check(program, program, inputs=({"f": np.zeros(10, np.int32)}, {"n": 1}))
    assert (given.runs, given.failing) == (1, 1)


def test_the_solver_finds_a_value_that_chance_would_not():
    before = "for (x, 0, 4) { if (3*n + x != 7*m + 1000003) { f[x] = 1 } }"
    params = check(before, "for (x, 0, 4) { f[x] = 1 }").difference.params
    assert 0 <= 7 * params["m"] + 1000003 - 3 * params["n"] < 4


@pytest.mark.parametrize(
    ("before", "after", "kind", "words"),
    [
        ("f[0] = min(n, 5) + 1", "f[0] = min(n + 1, 6)", "undefined", "overflows int32"),
        ("f[0] = g[0]", "f[0] = g[0] + 0*g[1]", "undefined", "outside g"),
        ("a(1); b(2)", "b(2); a(1)", "call", "call 1 was a(1) and is now b(2)"),
        ("a(1)", "a(1); a(1)", "call", "call 2, a(1), is new"),
        ("assert(n < 5, 1)", "0", "assertion", "no longer fails"),
        ("assert(n < 5, 1)", "assert(n < 4, 1)", "assertion", "now fails"),
        ("assert(n < 5, 1)", "assert(n < 5, 2)", "assertion", "code 1 and is now error code 2"),
        ("f[0] = 1", "allocate t[int32 * 1]\nf[0] = t[0]", "memory", "f[0] was 1"),
        ("f[0] = n", "f[0] = n + lost", "memory", "f[0] was 0"),
        ("f[5000*n] = 1", "f[5000*n] = select(n == 3, 2, 1)", "memory", "f[15000] was 1"),
    ],
)
def test_each_kind_of_difference(before, after, kind, words):
    found = check(before, after).difference
    assert found.kind == kind
    assert words in found.description


def test_assumptions_exclude_inputs():
    assert not check(GUARDED, UNGUARDED)
    assert check(GUARDED, UNGUARDED, assume="n <= 10").runs == 60
    assert check(GUARDED, UNGUARDED, assume=["n <= 11"]).difference.params == {"n": 11}
    result = check(GUARDED, UNGUARDED, assume="n < n", runs=3)
    assert list(result.skipped) == ["an assumption is false"]
    assert result.runs == 0


def test_an_assumption_holds_where_its_names_are_bound():
    before = "for (y, 0, 3) { let t = g[y]\n f[y] = min(t, y) }"
    after = "for (y, 0, 3) { f[y] = y }"
    assert not check(before, after)
    assert check(before, after, assume="y <= t")


def test_the_arithmetic_of_an_assumption_does_not_overflow():
    after = "f[0] = select(n == 2147483647, 0, n)"
    assert check("f[0] = n", after, assume="n + 1 > 0").difference


def test_prints_may_be_dropped_only_on_request_and_never_added():
    loud = 'halide_print("a"); g(1)'
    assert not check(loud, "g(1)")
    assert check(loud, "g(1)", drop_prints=True)
    assert not check(loud, 'halide_print("a")', drop_prints=True)
    assert not check("g(1)", loud, drop_prints=True)


def test_plain_floats_are_finite_and_have_one_zero():
    special = floats(f=[-0.0], g=[math.inf])
    for before, after in [
        ("f[0] = (float32)f[0] + 0.0f", "0"),
        ("f[0] = (float32)g[0]*0.0f", "f[0] = 0.0f"),
        ("f[0] = select((float32)g[0]*0.0f == 0.0f, 1.0f, 2.0f)", "f[0] = 1.0f"),
    ]:
        assert check(before, after)
        assert check(before, after, inputs=special)
    assert not check("f[0] = (float32)g[0]*-2.0f", "f[0] = (float32)g[0]", inputs=special)


def test_strict_floats_are_compared_by_bits_even_beside_plain_ones():
    strict = "f[0] = (float32)strict_add((float32)f[0], 0.0f)"
    plain = "g[0] = (float32)g[0] + 0.0f"
    both, zeros = f"{strict}\n{plain}", floats(f=[-0.0], g=[-0.0])
    assert check(both, strict, inputs=zeros)
    assert "f[0] was 0.0 and is now -0.0" in str(check(both, plain, inputs=zeros))
    assert not check(both, plain)


@pytest.mark.parametrize("element", ["bfloat16", "float16", "float64", "uint8", "uint64", "int64"])
def test_buffers_of_other_types(element):
    before = f"f[0] = ({element})f[0] + ({element})g[0]"
    assert check(before, f"f[0] = ({element})g[0] + ({element})f[0]", runs=20)
    assert f"(1 of {element})" in str(check(before, f"f[0] = ({element})g[0]"))


def test_buffers_need_not_start_at_zero():
    program = """
        let f = (void *)_halide_buffer_get_host((struct halide_buffer_t *)f.buffer)
        let f.min.0 = _halide_buffer_get_min((struct halide_buffer_t *)f.buffer, 0)
        let f.extent.0 = _halide_buffer_get_extent((struct halide_buffer_t *)f.buffer, 0)
        assert(f.min.0 == -700, halide_error_constraint_violated())
        for (x, f.min.0, f.extent.0) { f[x - f.min.0] = VALUE }
    """
    result = check(program.replace("VALUE", "x"), program.replace("VALUE", "max(x, 0)"))
    assert "f = [0]  (1 of int32, from [-700])" in str(result)


def test_work_is_bounded():
    endless = "for (x, 0, 2000000000) { f[0] = n }"
    result = check(endless, endless, max_steps=20_000)
    assert result.runs == 0
    assert "too many steps" in str(result)
    assert check("f[0] = n", endless, max_steps=20_000).runs == 0


def test_deep_programs():
    lets = "".join(f"let t{i + 1} = t{i}\n" for i in range(3000))
    nest = "for (x, 0, 1) {\n" * 199 + "f[0] = " + "1 + " * 3000 + "t3000" + "\n}" * 199
    assert check(lets + nest, "f[0] = t0 + 3000", runs=1, assume="t3000 < 99")


def test_the_result_does_not_depend_on_the_hash_seed():
    script = (
        "from tests.support.behaviour import trap_cases; from trim_noops import verify\n"
        "for t in trap_cases()[::8]: r = verify(t.before, t.wrong); print(r.runs, r.skipped, r)"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=TESTS.parent,
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match=r"halide_ir\.parse"):
        verify(GUARDED, GUARDED)
    with pytest.raises(TypeError, match="a pair"):
        check(GUARDED, GUARDED, inputs={"n": 1})
    with pytest.raises(ValueError, match="runs"):
        check(GUARDED, GUARDED, runs=0)
    with pytest.raises(InputError, match="buffer f is missing"):
        check(GUARDED, GUARDED, inputs=({}, {"n": 1}))
    with pytest.raises(InputError, match="buffer f is a list"):
        check(GUARDED, GUARDED, inputs=({"f": [0]}, {"n": 1}))


@settings(max_examples=15)
@given(nests(), st.data())
def test_a_generated_nest_behaves_as_itself(nest, data):
    assert_same_behaviour(nest, nest, inputs=data.draw(inputs_for(nest)))
    assert verify(nest, nest, runs=4).difference is None


def test_a_property_on_which_nothing_is_compared_does_not_pass():
    @given(st.booleans())
    def vacuous(_):
        assert_same_behaviour(parse("f[-1] = 0"), parse("0"), runs=1)

    with pytest.raises(Unsatisfiable):
        vacuous()
