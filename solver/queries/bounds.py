"""The interval that an expression stays in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from halide_ir.nodes import (
    Expr,
)
from simplify.integers.exact import as_number, exact
from simplify.integers.intervals import constant_bounds
from simplify.integers.polynomial import Polynomial
from solver.lowering import Lowering
from solver.queries.arguments import Interval, ends_of, facts_from, variable_in, writable_terms
from solver.queries.extremes import symbolic_bounds
from solver.ranges.algebra import (
    at_most,
    mentions,
    polynomial,
)
from solver.ranges.piece import Domain
from solver.ranges.projection import Projection


def bounds_of_expr(
    expr: Expr,
    domain: Mapping[str, Interval] | None = None,
    assume: Iterable[Expr] = (),
    *,
    budget: int | None = None,
) -> Interval:
    """An interval, free of the domain's variables, that holds every value of an integer `expr`."""
    if not isinstance(expr, Expr) or not expr.type.is_integer:
        raise TypeError(f"expected an integer expression, not {expr!r}")
    outside = facts_from(assume, budget)
    domains = []
    for name, interval in (domain or {}).items():
        variable = variable_in(name, expr)
        domains.append(
            Domain(polynomial(exact(variable)), *ends_of(variable, interval, outside.scope))
        )
    for at, each in enumerate(domains):
        for name in list(domain or {})[at:]:
            if mentions(each.first, name) or mentions(each.last, name):
                raise ValueError(f"list {name} in the domain before an interval that mentions it")
    inside = outside.given(*[each.membership for each in domains])
    term = Projection().project(as_number(outside.term(expr)), inside)
    low, high = symbolic_bounds(term, domains, inside)
    value, can_write = polynomial(term), writable_terms(outside, expr)
    static = constant_bounds(term)

    def checked(end: Polynomial, claim: Expr, fallback: int) -> Expr | None:
        if not (can_write(end.to_expr()) and inside.proves(claim, nonlinear=True)):
            end = Polynomial.constant(fallback)
        is_limit = (
            not expr.type.wraps
            and end.value is not None
            and not expr.type.lowest < end.value < expr.type.highest
        )
        return None if is_limit or not can_write(end.to_expr()) else Lowering(outside).number(end)

    return Interval(
        checked(low, at_most(low, value), static.low),
        checked(high, at_most(value, high), static.high),
    )
