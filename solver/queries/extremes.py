"""Interval arithmetic with symbolic ends. It proposes; the caller has Z3 check the result."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from halide_ir.bindings import free_variables
from halide_ir.nodes import Add, Div, Expr, Max, Min, Mod, Mul, Node, Select, Sub
from halide_ir.traversal import fold
from simplify.integers.intervals import constant_bounds
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of, any_of
from solver.proving.facts import Facts
from solver.ranges.algebra import (
    ONE,
    ZERO,
    at_most,
    floor_div,
    greatest,
    least,
    polynomial,
    product,
)
from solver.ranges.piece import Domain

Ends = tuple[Polynomial, Polynomial]


def symbolic_bounds(term: Expr, domains: Sequence[Domain], facts: Facts) -> Ends:
    """Bounds of an exact term. A domain's ends may mention the variables before it."""
    low = high = polynomial(term)
    for domain in reversed(domains):
        low, high = _over(low.to_expr(), domain, facts)[0], _over(high.to_expr(), domain, facts)[1]
    return low, high


def _over(term: Expr, domain: Domain, facts: Facts) -> Ends:
    variable = domain.variable.to_expr()
    (name,) = free_variables(variable)

    def operands(node: Expr) -> Sequence[Node]:
        is_arithmetic = isinstance(node, Add | Sub | Mul | Div | Mod | Min | Max | Select)
        return node.children[-2:] if is_arithmetic and name in free_variables(node) else ()

    def extremes(values: list[Polynomial]) -> Ends:
        def winners(beats: Callable[[Polynomial, Polynomial], Expr]) -> list[Polynomial]:
            kept = list(dict.fromkeys(values))
            for value in list(kept):
                rivals = [other for other in kept if other != value]
                if any(facts.proves(beats(rival, value), nonlinear=True) for rival in rivals):
                    kept = rivals
            return kept

        return least(*winners(at_most)), greatest(*winners(lambda a, b: at_most(b, a)))

    def combine(node: Expr, parts: list[Ends]) -> Ends:
        if node is variable:
            return domain.first, domain.last
        if name not in free_variables(node):
            return polynomial(node), polynomial(node)
        low, high = map(Polynomial.constant, constant_bounds(node))
        if not parts:
            return low, high
        a, b = parts
        if isinstance(node, Add | Sub):
            return (
                (a[0] + b[0], a[1] + b[1]) if isinstance(node, Add) else (a[0] - b[1], a[1] - b[0])
            )
        if isinstance(node, Mul) and node.a is node.b:
            near = extremes([a[0], -a[1], ZERO])[1]
            return product(near, near), extremes([product(end, end) for end in a])[1]
        if isinstance(node, Mul):
            return extremes([product(x, y) for x in a for y in b])
        if isinstance(node, Min | Max):
            side = isinstance(node, Max)
            floor = [ZERO] * (side and low == ZERO)
            return extremes([a[0], b[0], *floor])[side], extremes([a[1], b[1]])[side]
        if isinstance(node, Select):
            return extremes([a[0], b[0]])[0], extremes([a[1], b[1]])[1]
        if isinstance(node, Mod):
            if facts.proves(
                all_of([at_most(ZERO, polynomial(node.a)), at_most(polynomial(node.a) + 1, b[0])])
            ):
                return a
            return ZERO, extremes([b[1], -b[0], ONE])[1] - 1
        if b[0] == b[1] or facts.proves(any_of([at_most(ONE, b[0]), at_most(b[1] + 1, ZERO)])):
            quotients = [
                floor_div(x, y)
                if y.value is not None
                else Polynomial.atom(Div(x.to_expr(), y.to_expr()))
                for x in a
                for y in b
            ]
            return extremes(quotients)
        return low, high

    return fold(term, combine, operands)
