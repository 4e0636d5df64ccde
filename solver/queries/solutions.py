"""Solves a condition or an expression for one variable."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from halide_ir.bindings import free_variables
from halide_ir.nodes import (
    EQ,
    GE,
    GT,
    LE,
    LT,
    TRUE,
    Add,
    Cast,
    Comparison,
    Expr,
    IntImm,
)
from halide_ir.types import BOOL, INT32, INT64
from simplify.integers.exact import does_not_overflow, exact, fits
from simplify.logic import all_of, any_of, implies, negation
from solver.lowering import Lowering, NotComputable, cost, matched
from solver.queries.arguments import (
    Interval,
    checked_condition,
    ends_of,
    facts_from,
    variable_in,
    writable_terms,
)
from solver.ranges.algebra import (
    ZERO,
    mentions,
    polynomial,
    product,
)
from solver.ranges.piece import Bound, Domain, Piece
from solver.ranges.projection import Projection
from solver.ranges.solving import Solver

_NOTHING = Interval(IntImm(INT32, 1), IntImm(INT32, 0))


# For a lower bound, an upper one, and both: the ways to test it, each with a shift of the bound.
_FORMS: dict[tuple[bool, bool], list[tuple[type[Comparison], int]]] = {
    (True, False): [(GE, 0), (GT, -1)],
    (False, True): [(LE, 0), (LT, 1)],
    (True, True): [(EQ, 0)],
}


class _Problem:
    """A condition to solve for one variable, over the whole of its type."""

    def __init__(self, expr: Expr, name: str, assume: Iterable[Expr], budget: int | None) -> None:
        self.facts = facts_from(assume, budget)
        self.variable = variable_in(name, expr)
        self.x = polynomial(exact(self.variable))
        self.domain = Domain(self.x, *ends_of(self.variable, Interval(), self.facts.scope))
        self.solver = Solver(self.domain, writable_terms(self.facts, expr))
        self.term = Projection().project(self.facts.scope.value(expr), self.facts)
        self.lowering = Lowering(self.facts)

    def solve(self, condition: Expr) -> list[Piece]:
        pieces = self.solver.solve(condition, self.facts)
        pieces = [p for p in pieces if not self.facts.proves(negation(p.contains(self.x)))]
        return [self.solver.sets.pruned(piece, self.facts) for piece in pieces]

    def members(self, pieces: Iterable[Piece]) -> Expr:
        return any_of(piece.contains(self.x) for piece in pieces)

    def proves(self, premise: Expr, conclusion: Expr) -> bool:
        facts = self.facts.given(*self.solver.sets.lemmas)
        return facts.proves(implies(premise, conclusion), nonlinear=True)

    def interval(self, piece: Piece, fallback: Interval) -> Interval:
        """Of a piece with no guard and no phase; the fallback if an end does not fit int64."""
        try:
            first = self.lowering.number(piece.first(self.domain)) if piece.lowers else None
            last = self.lowering.number(piece.last(self.domain)) if piece.uppers else None
        except NotComputable:
            return fallback
        return Interval(first, last)


def solve_for_outer_interval(
    condition: Expr, variable: str, assume: Iterable[Expr] = (), *, budget: int | None = None
) -> Interval:
    """An interval outside which the condition is false."""
    problem = _Problem(checked_condition(condition), variable, assume, budget)
    pieces = problem.solve(problem.term)
    covers = [replace(problem.solver.sets.cover(pieces), guards=(), phase=None)] if pieces else []
    if not problem.proves(problem.term, problem.members(covers)):
        return Interval()
    return problem.interval(covers[0], Interval()) if covers else _NOTHING


def solve_for_inner_interval(
    condition: Expr, variable: str, assume: Iterable[Expr] = (), *, budget: int | None = None
) -> Interval:
    """An interval inside which the condition is true."""
    problem = _Problem(checked_condition(condition), variable, assume, budget)
    may_fail = [replace(piece, phase=None) for piece in problem.solve(negation(problem.term))]
    for piece in problem.solve(negation(problem.members(may_fail))):
        if piece.guards:  # Where they fail, the interval must be empty.
            nothing = Bound(problem.domain.first - 1, negation(piece.guard))
            piece = Piece((), piece.lowers, (*piece.uppers, nothing))
        if problem.proves(piece.contains(problem.x), problem.term):
            return problem.interval(piece, _NOTHING)
    return _NOTHING


def solve_expression(
    expr: Expr, variable: str, assume: Iterable[Expr] = (), *, budget: int | None = None
) -> Expr | None:
    """An equal expression with the variable gathered on the left, or None if we find none.

    A condition comes back in tests like `x <= bound`; a number as `x*factor + rest`.
    """
    if not isinstance(expr, Expr) or not expr.type.is_integer or expr.type.lanes > 1:
        raise TypeError(f"expected a scalar integer expression or condition, not {expr!r}")
    if variable not in free_variables(expr):
        return expr
    problem = _Problem(expr, variable, assume, budget)
    try:
        return _solved_condition(problem) if expr.type is BOOL else _gathered(problem, expr)
    except NotComputable:
        return None


def _solved_condition(problem: _Problem) -> Expr | None:
    pieces = problem.solve(problem.term)
    members, lowering = problem.members(pieces), problem.lowering
    if not (problem.proves(members, problem.term) and problem.proves(problem.term, members)):
        return None

    def tests(piece: Piece) -> Iterator[Expr]:
        for bound in dict.fromkeys(piece.lowers + piece.uppers):
            forms = _FORMS[bound in piece.lowers, bound in piece.uppers]
            options = [
                kind(*matched([lowering.number(v) for v in (problem.x, bound.value + shift)]))
                for kind, shift in forms
            ]
            yield implies(lowering.condition(bound.when), min(options, key=cost))
        yield lowering.condition(piece.phase.contains(problem.x)) if piece.phase else TRUE
        yield lowering.condition(piece.guard)

    return any_of(all_of(tests(piece)) for piece in pieces)


def _gathered(problem: _Problem, expr: Expr) -> Expr | None:
    rest, *factors = problem.solver.expand(problem.term).coefficients(problem.solver.atom)
    parts = [rest, *factors]
    if len(factors) > 1 or any(mentions(part, problem.variable.name) for part in parts):
        return None
    if not all(problem.solver.is_usable(part.to_expr()) for part in parts):
        return None
    facts = problem.facts.given(does_not_overflow(problem.facts.scope.value(expr), (INT32, INT64)))
    lowering = Lowering(facts)
    scaled = [lowering.number(product(problem.x, factor)) for factor in factors]
    addends = matched(scaled + [lowering.number(rest)] * (not scaled or rest != ZERO))
    if not facts.proves(fits(problem.term, INT32), nonlinear=True):
        addends = matched([*addends, IntImm(INT64, 0)])[:-1]
    total = addends[0] if len(addends) == 1 else Add(*addends)
    return total if total.type is expr.type else Cast(expr.type, total)
