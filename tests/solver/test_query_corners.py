"""The queries on unusual arguments, and where their first answer cannot be proved or written."""

import pytest

from halide_ir import evaluate, parse_expr
from halide_ir.nodes import FALSE
from solver import (
    Interval,
    and_condition_over_domain,
    bounds_of_expr,
    can_prove,
    solve_expression,
    solve_for_inner_interval,
)
from solver.queries import conditions

e = parse_expr
DIGIT = {"x": Interval(e("0"), e("9"))}


def test_only_constant_ends_that_cross_make_an_empty_interval():
    ends = [("1", "0"), ("1", "1"), ("n", "0")]
    assert [Interval(e(a), e(b)).is_empty for a, b in ends] == [True, False, False]


@pytest.mark.parametrize(
    ("expr", "domain", "expected"),
    [
        ("k", None, "[k, k]"),
        ("select(x < k, x + 5, x)", DIGIT, "[0, 14]"),
        ("k % (x + 1)", DIGIT, "[0, 9]"),
        ("min(x*x*x, 5)", {"x": Interval(e("n"), e("k"))}, "[-inf, 5]"),
    ],
)
def test_bounds(expr, domain, expected):
    assert str(bounds_of_expr(e(expr), domain)) == expected


def test_an_inner_interval_is_empty_where_an_invariant_test_fails():
    found = solve_for_inner_interval(e("0 < k && 2 <= x && x <= 7"), "x")
    for k, expected in [(1, range(2, 8)), (0, range(0))]:
        first, last = (evaluate(end, {"k": k}) for end in (found.min, found.max))
        assert range(first, last + 1) == expected


def test_solving_does_not_take_a_load_out_of_its_guard():
    assert solve_expression(e("if_then_else(0 < k, g[k], 0) + x"), "x") is None


def test_a_wrong_projection_is_not_believed(monkeypatch):
    monkeypatch.setattr(conditions, "weakened", lambda *_: FALSE)
    assert and_condition_over_domain(e("x < k"), DIGIT) is FALSE


def test_bad_arguments_are_named():
    with pytest.raises(TypeError, match="integer expression"):
        bounds_of_expr("x + 1")
    for budget in (True, 1.5):
        with pytest.raises(TypeError, match="whole number"):
            can_prove(e("x < k"), budget=budget)
