"""Solves a condition for a variable, by rewriting each comparison into a bound or a phase."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from halide_ir.bindings import free_variables
from halide_ir.nodes import EQ, FALSE, LE, LT, NE, TRUE, And, Expr, Or
from halide_ir.traversal import fold
from simplify.integers.intervals import exact_operands
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of, any_of, negation, operands_of
from solver.proving.facts import Facts
from solver.ranges import comparisons
from solver.ranges.algebra import ZERO, at_most, equal, without_negations
from solver.ranges.piece import EVERYTHING, Domain, Piece
from solver.ranges.sets import Pieces, Sets

_MAX_STEPS = 1500
_MAX_DEPTH = 24
_MAX_COMPARISON_SIZE = 2000


class Obstacle(enum.Enum):
    UNUSABLE = "a bound would need a term that may not be used"
    UNSUPPORTED = "no rule solves this form"
    DECLINED = "solving it needs a feature that was switched off"
    TOO_LARGE = "the condition is too large"


class Unsolved(NamedTuple):
    """A part of the condition that was taken to be true."""

    condition: Expr
    obstacle: Obstacle


@dataclass
class Solver:
    """Finds pieces that hold every value of the domain's variable for which a condition is true.

    Whatever cannot be solved is taken to be true and listed in `unsolved`; if that stays empty, and
    `sets` lost nothing, the pieces hold no other value.
    """

    domain: Domain
    is_usable: Callable[[Expr], bool] = lambda _: True
    """Whether a term, or a condition, may appear in the result."""
    allows_phases: bool = True
    allows_roots: bool = True
    unsolved: list[Unsolved] = field(default_factory=list)
    unsigned: list[Polynomial] = field(default_factory=list)
    """Coefficients and divisors whose sign the facts do not give."""

    def __post_init__(self) -> None:
        self.sets = Sets(self.domain)
        (self.atom,) = self.domain.variable.atoms
        (self.name,) = free_variables(self.atom)
        self._steps = 0
        self._depth = 0

    def depends(self, term: Expr) -> bool:
        return self.name in free_variables(term)

    def expand(self, term: Expr) -> Polynomial:
        return Polynomial.in_variable(term, self.name)

    def solve(self, condition: Expr, facts: Facts) -> Pieces:
        """`facts` include that the variable is in its domain."""
        self._steps += 1
        if self._steps > _MAX_STEPS or self._depth > _MAX_DEPTH:
            return self.give_up(condition, Obstacle.TOO_LARGE)
        self._depth += 1
        pieces = self._solve(without_negations(condition), facts)
        self._depth -= 1
        return pieces

    def give_up(self, condition: Expr, obstacle: Obstacle = Obstacle.UNSUPPORTED) -> Pieces:
        self.unsolved.append(Unsolved(condition, obstacle))
        return [EVERYTHING]

    def _solve(self, condition: Expr, facts: Facts) -> Pieces:
        if not self.depends(condition):
            guard = self._usable_part(condition)
            return [] if guard is FALSE else [EVERYTHING.guarded(*operands_of(And, guard))]
        if isinstance(condition, And):
            return self._solve_all(operands_of(And, condition), facts)
        if isinstance(condition, Or):
            return self._solve_any(operands_of(Or, condition), facts)
        if not isinstance(condition, LT | LE | EQ | NE) or not exact_operands(condition):
            return self.give_up(condition)
        if condition.size > _MAX_COMPARISON_SIZE:  # A long chain of lets may be a short sum.
            condition = condition.with_children(
                Polynomial.of(side).to_expr() for side in (condition.a, condition.b)
            )
        if condition.size > _MAX_COMPARISON_SIZE:
            return self.give_up(condition, Obstacle.TOO_LARGE)
        pieces = comparisons.solve_comparison(self, condition, facts)
        if all(self.is_usable(term) for piece in pieces for term in _terms_of(piece)):
            return pieces
        return self.give_up(condition, Obstacle.UNUSABLE)

    def _solve_all(self, conjuncts: Sequence[Expr], facts: Facts) -> Pieces:
        pieces = self._solve(all_of(c for c in conjuncts if not self.depends(c)), facts)
        facts = facts.given(*[piece.guard for piece in pieces])
        for conjunct in filter(self.depends, conjuncts):
            if pieces:
                pieces = self.sets.intersection(pieces, self.solve(conjunct, facts), facts)
        return pieces

    def _solve_any(self, disjuncts: Sequence[Expr], facts: Facts) -> Pieces:
        def varying(facts: Facts) -> Pieces:
            pieces: Pieces = []
            for disjunct in filter(self.depends, disjuncts):
                pieces += self.solve(disjunct, facts)
                if EVERYTHING in pieces:
                    break
            return self.sets.union(pieces, facts)

        invariant = self._usable_part(any_of(d for d in disjuncts if not self.depends(d)))
        cases = [(invariant, lambda _: [EVERYTHING]), (negation(invariant), varying)]
        return self.by_cases(cases, facts)

    def by_cases(
        self, cases: Sequence[tuple[Expr, Callable[[Facts], Pieces]]], facts: Facts
    ) -> Pieces:
        """Solve under each of some invariant conditions, of which exactly one holds."""
        possible = [(test, solve) for test, solve in cases if not facts.proves(negation(test))]
        if len(possible) == 1:
            return possible[0][1](facts)
        return self.sets.by_cases([(test, solve(facts.given(test))) for test, solve in possible])

    def is_positive(self, value: Polynomial, facts: Facts) -> bool:
        if not (is_known := facts.proves(at_most(ZERO, value - 1))):
            self.unsigned.append(value)
        return is_known

    def by_sign(
        self, value: Polynomial, solve: Callable[[int, Facts], Pieces], facts: Facts
    ) -> Pieces:
        """Solve for each sign, 1, -1 or 0, that the invariant `value` may have."""
        tests = {1: at_most(ZERO, value - 1), -1: at_most(value + 1, ZERO), 0: equal(value, ZERO)}
        self.is_positive(value, facts)
        cases = [(test, lambda f, sign=sign: solve(sign, f)) for sign, test in tests.items()]
        return self.by_cases(cases, facts)

    def _usable_part(self, invariant: Expr) -> Expr:
        def check(literal: Expr) -> bool:
            if not (is_usable := self.is_usable(literal)):
                self.unsolved.append(Unsolved(literal, Obstacle.UNUSABLE))
            return is_usable

        return weakened(invariant, check)


def weakened(condition: Expr, keeps: Callable[[Expr], bool]) -> Expr:
    """`condition`, with `!` only on leaves, with true for each literal that is not kept."""

    def combine(node: Expr, parts: list[Expr]) -> Expr:
        if parts:
            return all_of(parts) if isinstance(node, And) else any_of(parts)
        return node if node is FALSE or keeps(node) else TRUE

    return fold(condition, combine, lambda n: n.children if isinstance(n, And | Or) else ())


def _terms_of(piece: Piece) -> list[Expr]:
    bounds = piece.lowers + piece.uppers
    # A constant can be added after clamping.
    values = [value - value.offset for value, _ in bounds]
    if piece.phase:
        values += [piece.phase.modulus, piece.phase.offset, piece.phase.count]
    return [
        *piece.guards,
        *[bound.when for bound in bounds],
        *[value.to_expr() for value in values],
    ]
