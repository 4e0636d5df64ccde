"""The builder: what it builds, judged by NumPy, and what it refuses."""

import contextlib
import math
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import halide_ir as ir
from halide_ir import (
    Bool,
    Builder,
    Float,
    Int,
    IRTypeError,
    LoopKind,
    UInt,
    cast,
    interpret,
    maximum,
    parse,
    select,
)
from trim_noops import trim_no_ops

ROOT = Path(__file__).parents[2]


def finished(builder):
    program = builder.finish()
    assert parse(str(program)) is program
    assert pickle.loads(pickle.dumps(program)) is program
    return program


@pytest.fixture
def s():
    b = Builder()
    n = b.param("n")
    x, y = b.buffer("x", Float(32), [n]), b.buffer("y", Int(32), [n])
    return SimpleNamespace(b=b, n=n, x=x, y=y, byte=b.param("byte", UInt(8)))


def test_a_triangle_runs_trims_and_matches():
    b = Builder()
    n = b.param("n")
    x, y = b.buffer("x", Float(32), [n]), b.buffer("y", Float(32), [n])
    with b.loop("i", 0, n) as i, b.loop("j", 0, n) as j, b.when(j <= i):
        y[i] += x[j]
    trimmed, data = trim_no_ops(finished(b)), np.arange(5, dtype=np.float32)
    run = interpret(trimmed, {"x": data, "y": np.zeros_like(data)}, {"n": 5})
    assert (run.buffers["y"].tolist(), run.idle) == (data.cumsum().tolist(), 0)
    match trimmed:
        case ir.Block([ir.For(body=ir.Block([ir.For("j", _, extent, ir.Block([ir.Store()]))]))]):
            assert extent is (i + 1).expr
        case _:
            pytest.fail(f"not a bare triangle:\n{trimmed}")


@given(st.lists(st.integers(1, 3), max_size=4), st.data())
def test_axes_are_numpys(shape, data):
    order = data.draw(st.permutations(range(len(shape))))
    b = Builder()
    extents = [b.param(f"n{axis}") if axis % 2 else size for axis, size in enumerate(shape)]
    source, scratch = b.buffer("source", Int(16), extents), b.allocate("t", Int(16), extents)
    out = b.buffer("out", Int(16), [extents[axis] for axis in order])
    with contextlib.ExitStack() as loops:
        at = tuple(loops.enter_context(b.loop("i", 0, extent)) for extent in extents)
        scratch[at] = source[at]
        out[tuple(at[axis] for axis in order)] = scratch[at]
    array = np.asfortranarray(np.arange(math.prod(shape), dtype=np.int16)).reshape(shape, order="F")
    arrays = {"source": array, "out": np.zeros_like(array.transpose(order))}
    run = interpret(finished(b), arrays, {f"n{axis}": size for axis, size in enumerate(shape)})
    np.testing.assert_array_equal(run.buffers["out"], array.transpose(order))


@pytest.mark.parametrize("kind", LoopKind)
def test_every_kind_of_loop_runs_over_a_range(s, kind):
    with s.b.loop("i", s.n - 4, s.n - 1, kind=kind, device="CUDA" * kind.is_gpu) as i:
        s.y[i] = i
    (loop,) = finished(s.b).stmts
    assert (loop.kind, loop.extent.value) == (kind, 3)
    run = interpret(loop, {"y": np.zeros(6, np.int32)}, {"n": 6})
    assert run.buffers["y"].tolist() == [0, 0, 2, 3, 4, 0]


def test_else_chains_lets_selects_and_casts(s):
    b, mask = s.b, s.b.buffer("mask", Bool(), [s.n])
    with b.loop("i", 1, s.n) as i:
        half = b.let("half", cast(Float(32), i) / 2)
        with b.when(i == 1):
            s.x[i] = -half
        with b.otherwise(), b.when(mask[i] & ~(i > 3)):
            s.x[i] = select(i == 2, 1.5, 0)
        with b.otherwise():
            s.x[i] = maximum(b.call("sqrt_f32", half, returns=Float(32)), 0) + abs(-half)
            s.y[i] = abs(2 - i)
    arrays = {"x": np.ones(9, np.float32), "y": np.zeros(9, np.int32), "mask": np.ones(9, bool)}
    result = interpret(finished(b), arrays, {"n": 9}).buffers
    assert result["x"][[0, 1, 2, 3, 8]].tolist() == [1, -0.5, 1.5, 0, 6]
    assert result["y"].tolist() == [0, 0, 0, 0, 2, 3, 4, 5, 6]


def test_an_extern_runs_once_where_it_is_called_and_a_check_stops_the_run(s):
    s.b.check(s.n > 1, 7)
    drawn = s.b.call("draw", s.n, returns=Int(32))
    s.b.call("fill", s.y)
    s.y[0] += drawn + drawn
    externs = {"draw": lambda n: 10 * n, "fill": lambda array: array.fill(1)}
    program, arrays = finished(s.b), {"y": np.zeros(2, np.int32)}
    run = interpret(program, arrays, {"n": 2}, externs=externs)
    assert [call.name for call in run.calls] == ["draw", "fill"]
    assert run.buffers["y"].tolist() == [41, 1]
    assert interpret(program, arrays, {"n": 1}).failure.code == 7


@pytest.mark.parametrize("name", ["n", "i", "inf", "let", "for", "in", "min", "f.s0$1"])
def test_a_name_may_be_reused_or_look_like_a_keyword(s, name):
    with s.b.loop(name, 0, 2) as i, s.b.loop(name, 0, 2) as j:
        s.y[i * 2 + j] = s.b.let(name, i * 10 + j) + s.n
    run = interpret(finished(s.b), {"y": np.zeros(4, np.int32)}, {"n": 4})
    assert run.buffers["y"].tolist() == [4, 5, 14, 15]


def test_long_and_deep_programs(s):
    total = s.n
    for _ in range(10_000):
        total = s.b.let("total", total + 1)
    for _ in range(4990):
        total += 1
    with contextlib.ExitStack() as loops:
        for _ in range(199):
            loops.enter_context(s.b.loop("i", 0, 1))
        s.y[0] = total
    run = interpret(finished(s.b), {"y": np.zeros(1, np.int32)}, {"n": 1})
    assert run.buffers["y"][0] == 14_991


def test_numbers_take_the_type_of_the_other_operand(s):
    assert str(np.int64(3) * s.byte) == "((uint8)3*(uint8)byte)"
    assert (np.float64(0.5) < s.x[0]).expr is (s.x[0] > 0.5).expr
    assert (s.x[0] + 1).expr is (s.x[0] + np.float16(1)).expr
    assert (np.True_ & (s.n > 0)).expr is (True & (s.n > 0)).expr
    assert (s.x[0] < math.inf).expr.b.value == math.inf
    assert math.isnan((s.x[0] + math.nan).expr.b.value)
    assert cast(Float(64), 0.1).expr.value == 0.1
    assert (np.int64(2) == s.n).expr is (s.n == 2).expr


@given(st.integers(-9, 9), st.integers(-9, 9))
def test_division_is_pythons_for_a_positive_divisor_and_else_euclidean(a, divisor):
    n = Builder().param("n")
    q, r = (ir.evaluate(term.expr, {"n": a}) for term in (n // divisor, n % divisor))
    if divisor < 0:
        assert (q, r) == (-(a // -divisor), a % -divisor)
    else:
        assert (q, r) == (divmod(a, divisor) if divisor else (0, 0))


MISTAKES = [
    ("if n > 0: pass", TypeError, r"with b\.when"),
    ("(n > 0) and (n < 9)", TypeError, r"\(c\) & \(d\)"),
    ("(n > 0) or (n < 9)", TypeError, r"\(c\) \| \(d\)"),
    ("0 < n < 9", TypeError, r"\(x < y\) & \(y < z\)"),
    ("n in (1, 2)", TypeError, "no value yet"),
    ("min(n, 3)", TypeError, "minimum"),
    ("0 < n & n < 9", IRTypeError, "binds more tightly"),
    ("range(n)", TypeError, r"with b\.loop"),
    ("math.sqrt(x[0])", TypeError, r"b\.call"),
    ("n / 2", IRTypeError, "write //"),
    ("x[0] // 2", IRTypeError, "write /"),
    ("n == None", IRTypeError, "not None"),
    ("y == 0", TypeError, "whole buffer"),
    ("list(y)", TypeError, "whole buffer"),
    ("with b.when(n.expr == 0): pass", TypeError, "Python's False"),
    ("select(n.expr == 0, 1, 2)", TypeError, "Python's False"),
    ("with b.when(n): pass", IRTypeError, "x != 0"),
    ("byte + 256", IRTypeError, "256 is not a constant of type uint8"),
    ("byte + np.int8(-1)", IRTypeError, "-1 is not a constant of type uint8"),
    ("y[0] = 0.5", IRTypeError, "0.5 is not a constant of type int32"),
    ("x[0] = 1e39", IRTypeError, "not a constant of type float32"),
    ("x[0] = 1e-60", IRTypeError, "not a constant of type float32"),
    ("x[0] = 10**400", IRTypeError, "not a constant of type float32"),
    ("np.ones(2) + x[0]", IRTypeError, "expected an expression or a number"),
    ("x[0] = n", IRTypeError, "x holds float32, not int32"),
    ("x[byte]", IRTypeError, r"cast\(Int\(32\)"),
    ("x[-1]", IndexError, "write n - 1"),
    ("x[:]", IndexError, r"x\[i0\]"),
    ("b.buffer('m', Int(32), [2, 2])[0][1]", IndexError, r"m\[i0, i1\]"),
    ("b.buffer('m', Int(32), [2, 2])[0, 2]", IndexError, "index 2 is outside"),
    ("b.buffer('m', np.float32, [2])", IRTypeError, r"such as Int\(32\)"),
    ("b.buffer('m', Int(32), n)", TypeError, "a shape is a list"),
    ("b.param('x')", ValueError, "x is a buffer already"),
    ("b.param('a b')", ValueError, "is no name"),
    ("b.let('1f', 0)", ValueError, "is no name"),
    ("b.loop('i', 0, n, kind='fast')", ValueError, "no LoopKind"),
    ("b.call('min', n, n, returns=Int(32))", ValueError, "meaning of its own"),
    ("b.call('sqrt_f32', n, returns=Float(32))", IRTypeError, "takes float32"),
    ("b.call('likely', n)", TypeError, "returns="),
    ("b.when(n > 0); b.finish()", ValueError, r"write `with b\.when"),
    ("with b.when(n > 0): b.finish()", ValueError, "unindent"),
    ("with b.when(n > 0): pass\ny[0] = 1\nwith b.otherwise(): pass", ValueError, "directly after"),
    ("with b.loop('i', 0, n) as i: pass\ny[i] = 0", ValueError, "loop variable i is used outside"),
    (
        "with b.loop('i', 0, n) as i: t = i + 1\nwith b.loop('i', 0, n): y[0] = t",
        ValueError,
        "loop variable i is used outside",
    ),
    ("with b.when(n > 0): t = b.allocate('t', Int(32))\ny[0] = t[()]", ValueError, "allocation t"),
    ("y[0] = Builder().param('n')", ValueError, "another Builder"),
    ("y[0], y[1] = y[1], y[0]", ValueError, r"b\.let"),
    ("old = y[0]\nb.call('f', y)\nb.check(old > 0)", ValueError, r"b\.let"),
    ("old = y[0]\nwith b.loop('i', 0, n) as i, b.when(i > 0): y[i] = old", ValueError, r"b\.let"),
]


@pytest.mark.parametrize(("code", "error", "advice"), MISTAKES, ids=[m[0] for m in MISTAKES])
def test_a_mistake_is_refused_with_advice(s, code, error, advice):
    with pytest.raises(error, match=advice):
        exec(code, globals() | vars(s))


def test_a_let_keeps_a_loaded_value(s):
    old = s.b.let("old", s.y[0])
    s.y[0], s.y[1] = s.y[1], old
    run = interpret(finished(s.b), {"y": np.array([1, 2], np.int32)})
    assert run.buffers["y"].tolist() == [2, 1]


def test_a_block_that_raises_leaves_nothing_behind(s):
    with pytest.raises(IndexError), s.b.loop("i", 0, s.n):
        s.y[-1] = 0
    assert s.b.finish() is ir.Block()


EXAMPLES = sorted((ROOT / "docs" / "examples").glob("*.py"))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_runs(path):
    child = subprocess.run([sys.executable, path], capture_output=True, text=True, check=False)
    assert (child.returncode, child.stderr) == (0, "")


def test_the_examples_pass_mypy_strict():
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", *EXAMPLES]
    child = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert child.returncode == 0, child.stdout
    assert f"{len(EXAMPLES)} source files" in child.stdout
