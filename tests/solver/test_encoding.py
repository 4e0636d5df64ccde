"""What Z3 is told of each operation is true, and is all of the truth.

Samples refute most false goals before Z3 sees them, which would hide a wrong axiom from any test
of the pass. A verdict always comes from Z3.
"""

import itertools
import math

import pytest

from halide_ir import Term, parse_expr
from halide_ir.nodes import Cast
from halide_ir.term import maximum, minimum, select
from halide_ir.types import EXACT
from simplify.integers.exact import square_root
from solver import Proved, Refuted, can_prove
from solver.proving.facts import Facts

X, Y = (Term(Cast(EXACT, parse_expr(name))) for name in "xy")


def remainder(x, y):
    return x % abs(y) if y else 0


def quotient(x, y):
    return (x - remainder(x, y)) // y if y else 0


OPERATIONS = {
    "quotient": (X // Y, quotient),
    "remainder": (X % Y, remainder),
    "quotient by a negative constant": (X // -2, lambda x, _: quotient(x, -2)),
    "quotient by a zero": (X // (Y - Y), lambda *_: 0),
    "min": (minimum(X, Y), min),
    "max": (maximum(X, Y), max),
    "select": (select(X < Y, X, -Y), lambda x, y: x if x < y else -y),
    "square": (X * X, lambda x, _: x * x),
    "product of three": (X * X * Y, lambda x, y: x * x * y),
    "product of four": (X * Y * X * Y, lambda x, y: (x * y) ** 2),
    "root": (Term(square_root((X + Y).expr)), lambda x, y: math.isqrt(max(x + y, 0))),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_has_its_value_and_no_other(name):
    term, meaning = OPERATIONS[name]
    anywhere = Facts()
    for x, y in itertools.product([-5, 0, 1, 6], [-2, 0, 3]):
        facts = anywhere.given((x == X).expr, (y == Y).expr)
        assert facts.verdict((term == meaning(x, y)).expr) == Proved(), (x, y)
        assert isinstance(facts.verdict((term != meaning(x, y)).expr), Refuted), (x, y)


def test_a_counterexample_keeps_its_sign_and_is_small():
    assert str(can_prove(parse_expr("x != -3"))) == "refuted by x = -3"
    assert str(can_prove(parse_expr("1 < 0"))) == "refuted"
    assert can_prove(parse_expr("x < 9")).counterexample["x"] <= 16


def test_a_claim_need_not_hold_where_it_overflows():
    assert can_prove(parse_expr("x + 10 < 0 || x <= 2147483637"))
