"""Questions about program expressions. An answer is checked by Z3, and never overflows.

So an end or a bound is an int64 where the assumptions do not show that int32 is enough.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from halide_ir.bindings import free_variables
from halide_ir.nodes import (
    EQ,
    FALSE,
    GE,
    GT,
    LE,
    LT,
    TRUE,
    Add,
    Call,
    Cast,
    Expr,
    IntImm,
    Variable,
)
from halide_ir.traversal import walk
from halide_ir.types import BOOL, INT32, INT64
from simplify.integers.exact import as_number, does_not_overflow, exact, fits, leaves_of
from simplify.integers.intervals import constant_bounds
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of, any_of, implies, negation
from simplify.scope import Scope
from solver.bounds import symbolic_bounds
from solver.lowering import Lowering, NotComputable, cost, matched
from solver.proving.facts import Facts
from solver.proving.verdict import Verdict
from solver.ranges.algebra import (
    ZERO,
    at_most,
    mentions,
    polynomial,
    product,
    without_negations,
)
from solver.ranges.piece import Bound, Domain, Piece
from solver.ranges.projection import Projection, exists, with_witnesses
from solver.ranges.solving import Solver, weakened


@dataclass(frozen=True)
class Interval:
    """The integers from `min` to `max`, both included. None is no limit on that side."""

    min: Expr | None = None
    max: Expr | None = None

    @property
    def is_empty(self) -> bool:
        """Whether its ends are constants, and cross. Symbolic ends may cross at run time too."""
        ends = self.min, self.max
        return (
            isinstance(ends[0], IntImm)
            and isinstance(ends[1], IntImm)
            and ends[0].value > ends[1].value
        )

    def __str__(self) -> str:
        return f"[{self.min or '-inf'}, {self.max or 'inf'}]"


_NOTHING = Interval(IntImm(INT32, 1), IntImm(INT32, 0))


def _facts(assume: Iterable[Expr], budget: int | None) -> Facts:
    facts = Facts(budget)
    for condition in [assume] if isinstance(assume, Expr) else assume:
        facts.assume(_checked(condition))
    return facts


def _checked(condition: Expr) -> Expr:
    if not isinstance(condition, Expr) or not condition.type.is_bool:
        raise TypeError(f"expected a condition (see halide_ir.parse_expr), not {condition!r}")
    return condition


def can_prove(
    condition: Expr, assume: Iterable[Expr] = (), *, budget: int | None = None
) -> Verdict:
    """Whether the condition is true wherever it is defined and the assumptions hold."""
    facts = _facts(assume, budget)
    value = facts.scope.value(_checked(condition))
    return facts.verdict(implies(does_not_overflow(value, (INT32, INT64)), exact(value)))


def _can_write(facts: Facts, source: Expr = TRUE) -> Callable[[Expr], bool]:
    """Which terms may go into an answer about `source`. A load must not leave its guard."""
    lowering = Lowering(facts)
    has_guards = any(
        isinstance(node, Call) and node.name == "if_then_else" for node in walk(source)
    )

    def allows(leaf: Expr) -> bool:
        return facts.scope.can_express(leaf) and (isinstance(leaf, Variable) or not has_guards)

    return lambda term: all(map(allows, leaves_of(term))) and lowering.can_compute(term)


def sufficient_for_not(condition: Expr, facts: Facts) -> Expr:
    """Program text that implies that `condition`, a value that may hold `exists`, is false."""
    projection = Projection()
    projected = without_negations(projection.project(condition, facts))
    necessary = weakened(projected, _can_write(facts))
    if not facts.given(*projection.lemmas).proves(
        implies(with_witnesses(condition), necessary), nonlinear=True
    ):
        return FALSE
    for answer, claim in ((TRUE, negation(necessary)), (FALSE, necessary)):
        if facts.proves(claim):
            return answer
    try:
        return Lowering(facts).condition(negation(necessary))
    except NotComputable:
        return FALSE


def and_condition_over_domain(
    condition: Expr,
    domain: Mapping[str, Interval],
    assume: Iterable[Expr] = (),
    *,
    budget: int | None = None,
) -> Expr:
    """A sufficient condition, free of the domain's variables, for `condition` to hold all over it.

    An interval may mention the variables that come before it.
    """
    facts = _facts(assume, budget)
    scope, ranges = facts.scope.nested(), []
    for name, interval in domain.items():
        variable = _variable(name, condition)
        first, last = _ends(variable, interval, scope)
        symbol = scope.fresh(variable.type, name)
        scope.look_through(name, symbol)
        ranges.append((symbol, first.to_expr(), (last - first + 1).to_expr()))
    fails = negation(exact(scope.value(_checked(condition))))
    for symbol, first_value, extent in reversed(ranges):
        fails = exists(symbol, first_value, extent, fails)
    return sufficient_for_not(fails, facts)


def _variable(name: str, expr: Expr) -> Variable:
    found = (node for node in walk(expr) if isinstance(node, Variable) and node.name == name)
    variable = next(found, Variable(INT32, name))
    if not variable.type.is_integer or variable.type.is_bool or variable.type.lanes > 1:
        raise TypeError(f"{name} is a {variable.type}, and only integers have intervals")
    return variable


def _ends(variable: Variable, interval: Interval, scope: Scope) -> tuple[Polynomial, Polynomial]:
    def end(expr: Expr | None, limit: int) -> Polynomial:
        return Polynomial.constant(limit) if expr is None else polynomial(exact(scope.value(expr)))

    return end(interval.min, variable.type.lowest), end(interval.max, variable.type.highest)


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
    outside = _facts(assume, budget)
    domains = []
    for name, interval in (domain or {}).items():
        variable = _variable(name, expr)
        domains.append(
            Domain(polynomial(exact(variable)), *_ends(variable, interval, outside.scope))
        )
    for at, each in enumerate(domains):
        for name in list(domain or {})[at:]:
            if mentions(each.first, name) or mentions(each.last, name):
                raise ValueError(f"list {name} in the domain before an interval that mentions it")
    inside = outside.given(*[each.membership for each in domains])
    term = Projection().project(as_number(outside.term(expr)), inside)
    low, high = symbolic_bounds(term, domains, inside)
    value, can_write = polynomial(term), _can_write(outside, expr)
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


class _Problem:
    """A condition to solve for one variable, over the whole of its type."""

    def __init__(self, expr: Expr, name: str, assume: Iterable[Expr], budget: int | None) -> None:
        self.facts = _facts(assume, budget)
        self.variable = _variable(name, expr)
        self.x = polynomial(exact(self.variable))
        self.domain = Domain(self.x, *_ends(self.variable, Interval(), self.facts.scope))
        self.solver = Solver(self.domain, _can_write(self.facts, expr))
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
    problem = _Problem(_checked(condition), variable, assume, budget)
    pieces = problem.solve(problem.term)
    covers = [replace(problem.solver.sets.cover(pieces), guards=(), phase=None)] if pieces else []
    if not problem.proves(problem.term, problem.members(covers)):
        return Interval()
    return problem.interval(covers[0], Interval()) if covers else _NOTHING


def solve_for_inner_interval(
    condition: Expr, variable: str, assume: Iterable[Expr] = (), *, budget: int | None = None
) -> Interval:
    """An interval inside which the condition is true."""
    problem = _Problem(_checked(condition), variable, assume, budget)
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
            is_lower, is_upper = bound in piece.lowers, bound in piece.uppers
            forms = (
                [(GE, 0), (GT, -1)]
                if not is_upper
                else [(LE, 0), (LT, 1)]
                if not is_lower
                else [(EQ, 0)]
            )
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
