"""Values, vectors and undefined behaviour, in single expressions."""

import math

import numpy as np
import pytest

import halide_ir as ir
from halide_ir import evaluate, parse_expr
from halide_ir.types import EXACT, INT32

BUFFERS = {"a": np.array([10, 11, 12], np.int32)}
PARAMS = {"big": 2**31 - 1, "least": -(2**31), "two": 2}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("-7/two", -4),
        ("7/-2", -3),
        ("-7 % -2", 1),
        ("two/0 + two % 0", 0),
        ("least % -1", 0),
        ("(int8)-128/(int8)-1", -128),
        ("uint1(two)", False),
        ("uint1(3.5f)", True),
        ("-1.0f % 4.0f", 3.0),
        ("1.0f/-0.0f", -math.inf),
        ("(float32)strict_min(nanf, 1.0f)", 1.0),
        ("(float32)strict_max(0.0f, -0.0f)", -0.0),
        ("float32((int64)1152921573326323713)", 2.0**60 + 2.0**37),
        ("bfloat16(1077936129)", 2.0**30 + 2.0**23),
        ("(float32)strict_fma(4097.0f, 4097.0f, -16785408.0f)", 1.0),
        ("(float32)pow_f32(-2.0f, 0.5f)", math.nan),
        ("(float64)pow_f64(-0.0, -1.0)", -math.inf),
        ("(float32)log_f32(0.0f)", -math.inf),
        ("(float32)exp_f32(100.0f)", math.inf),
        ("(float32)lerp(1.0f, 3.0f, 0.25f)", 1.5),
        ("sorted_avg(big - 2, big)", 2**31 - 2),
        ("let t = two + 1 in ((let t = t*t in t + 1) + (t + 1))", 14),
        ("ramp(ramp(0, 1, 2), x2(10), 3)", (0, 1, 10, 11, 20, 21)),
        ("ramp(least, big, 3)", (-(2**31), -1, 2**31 - 2)),
        ("x2(ramp(1, 1, 2))", (1, 2, 1, 2)),
        ("interleave_vectors(ramp(0, 1, 2), x2(9))", (0, 9, 1, 9)),
        ("extract_element(ramp(5, 2, 4), 3)", 11),
        ("(int32x2)vector_reduce_add(ramp(1, 1, 6))", (6, 15)),
        ("(int32)vector_reduce_saturating_add(x4(big))", 2**31 - 1),
        ("(uint1)vector_reduce_or(ramp(0, 1, 4) == x4(3))", True),
        ("select(two == 2, ramp(0, 1, 2), x2(7))", (0, 1)),
        ("reinterpret<uint8x4>(258)", (2, 1, 0, 0)),
        ("reinterpret<uint16x2>(uint8x4(ramp(1, 1, 4)))", (513, 1027)),
        ("((int32x4)a[ramp(1, 1, 4)] if (ramp(1, 1, 4) < x4(3)))", (11, 12, 0, 0)),
        ("if_then_else(two == 3, a[9])", 0),
        ("if_then_else(two == 2, 1, big + 1)", 1),
        ("if_then_else(two == 2, 1, unreachable())", 1),
        ("(int32x3)if_then_else(ramp(1, 1, 3) < x3(3), a[ramp(1, 1, 3)], x3(7))", (11, 12, 7)),
    ],
)
def test_value(text, wanted):
    assert repr(evaluate(parse_expr(text), PARAMS, BUFFERS)) == repr(wanted)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("big + 1", ir.IntegerOverflow, "2147483647 + 1 is 2147483648, which overflows int32"),
        ("(big + 1) - 1", ir.IntegerOverflow, "in:   (big + 1)"),
        ("least/-1", ir.IntegerOverflow, "-2147483648 / -1"),
        ("div_round_to_zero(least, -1)", ir.IntegerOverflow, "int32"),
        ("int64(big)*int64(big)*int64(big)", ir.IntegerOverflow, "int64"),
        ("ramp(big - 2, 1, 4)", ir.IntegerOverflow, "2147483648"),
        ("(int32)vector_reduce_add(x2(big))", ir.IntegerOverflow, "int32"),
        ("shift_left(big, 1)", ir.IntegerOverflow, "shift_left(2147483647, 1)"),
        ("signed_integer_overflow(0)", ir.IntegerOverflow, "overflowed"),
        ("shift_right(two, 32)", ir.InvalidOperand, "shifted by 32"),
        ("shift_left(two, -32)", ir.InvalidOperand, "shifted by -32"),
        ("uint8(256.0f)", ir.InvalidOperand, "256.0 is outside the range of uint8"),
        ("int32(nanf)", ir.InvalidOperand, "nan"),
        ("mod_round_to_zero(two, 0)", ir.InvalidOperand, "zero"),
        ("unsafe_promise_clamped(two, 0, 1)", ir.InvalidOperand, "[0, 1]"),
        ("a[3]", ir.OutOfBounds, "index 3 is outside a, which has 3 elements"),
        ("a[0] + a[-1]", ir.OutOfBounds, "index -1"),
        ("select(two == 2, 1, a[3])", ir.OutOfBounds, "a[3]"),
        ("two == 3 && a[3] == 0", ir.OutOfBounds, "a[3]"),
        ("if_then_else(two == 2, a[3] + 1, 0)", ir.OutOfBounds, "a[3]"),
        ("if_then_else(two == 2, let t = a[3] in 1, 0)", ir.OutOfBounds, "a[3]"),
        ("if_then_else(two == 3, a[3], 0) + a[3]", ir.OutOfBounds, "a[3]"),
        ("unreachable()", ir.UndefinedBehaviour, "unreachable"),
        ("n + 1", ir.InputError, "parameter n (int32) is missing; given: big, least, two"),
        ("(uint8)big", ir.InputError, "parameter big is 2147483647"),
        ("b[0]", ir.InputError, "buffer b is missing; given: a"),
        ("(float32)a[0]", ir.InputError, "a is accessed as float32 but holds int32"),
        ("(float32)sqrt_f32(two)", ir.InterpreterError, "sqrt_f32 cannot make float32"),
        ("alloca()", ir.InterpreterError, "alloca cannot take"),
    ],
)
def test_error(text, error, message):
    with pytest.raises(error) as raised:
        evaluate(parse_expr(text), PARAMS, BUFFERS)
    assert message in str(raised.value)


def test_exact_integers_have_no_limit():
    x = ir.Cast(EXACT, ir.Variable(INT32, "big"))
    cube = ir.Mul(ir.Mul(x, x), x)
    assert evaluate(cube, PARAMS) == (2**31 - 1) ** 3
    assert evaluate(ir.Div(cube, ir.Variable(EXACT, "d")), PARAMS | {"d": -(2**80)}) == -8191


X, ONE = ir.Variable(INT32, "x"), ir.IntImm(INT32, 1)
T = ir.Variable(INT32, "t")


def choose(a, b):
    return ir.Call(INT32, "if_then_else", (ir.EQ(X, ONE), a, b))


@pytest.mark.parametrize(
    ("grow", "depth", "wanted"),
    [
        pytest.param(lambda e: ir.Add(e, ONE), 5000, 5001, id="deep"),
        pytest.param(lambda e: ir.Let("x", ir.Add(X, ONE), e), 10000, 10001, id="lets"),
        pytest.param(lambda e: ir.Max(e, ir.Add(e, ONE)), 1000, 1001, id="shared"),
        pytest.param(lambda e: choose(ir.Add(e, ONE), e), 1000, 1001, id="shared by arms"),
        pytest.param(
            lambda e: ir.Max(ir.Let("t", ONE, ir.Add(e, T)), e), 1000, 1001, id="shared across lets"
        ),
        pytest.param(
            lambda e: choose(ir.Call(INT32, "return_second", (ir.Call(INT32, "tick"), e)), ONE),
            2500,
            1,
            id="impure arms",
        ),
    ],
)
def test_large_expression(grow, depth, wanted):
    expr = X
    for _ in range(depth):
        expr = grow(expr)
    assert evaluate(expr, {"x": 1}) == wanted


def test_exponentially_many_impure_calls_are_refused():
    expr = ir.Call(INT32, "tick")
    for _ in range(100):
        expr = ir.Max(expr, expr)
    with pytest.raises(ir.BudgetExceeded, match="impure calls"):
        evaluate(expr)
