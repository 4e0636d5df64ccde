"""A piece of a solution: the integers between some bounds, in some phase, under some guards."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from halide_ir.nodes import TRUE, Expr
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of, implies
from solver.ranges.algebra import at_most, either, greatest, least
from solver.ranges.phase import Phase


class Bound(NamedTuple):
    """An inclusive bound that applies only when a condition holds."""

    value: Polynomial
    when: Expr = TRUE


class Domain(NamedTuple):
    """A variable, as an exact term, and the inclusive range that it runs over."""

    variable: Polynomial
    first: Polynomial
    last: Polynomial

    @property
    def extent(self) -> Polynomial:
        return self.last + 1 - self.first

    @property
    def membership(self) -> Expr:
        return all_of([at_most(self.first, self.variable), at_most(self.variable, self.last)])


@dataclass(frozen=True)
class Piece:
    """No part of it mentions the variable. With no parts, it is the whole domain."""

    guards: tuple[Expr, ...] = ()
    lowers: tuple[Bound, ...] = ()
    uppers: tuple[Bound, ...] = ()
    phase: Phase | None = None

    @property
    def guard(self) -> Expr:
        return all_of(self.guards)

    def conditions(self, x: Polynomial) -> list[Expr]:
        """One for each guard, lower bound and upper bound, in that order, then the phase's."""
        return [
            *self.guards,
            *[implies(when, at_most(value, x)) for value, when in self.lowers],
            *[implies(when, at_most(x, value)) for value, when in self.uppers],
            *([self.phase.contains(x)] if self.phase else []),
        ]

    def contains(self, x: Polynomial) -> Expr:
        return all_of(self.conditions(x))

    def guarded(self, *guards: Expr) -> Piece:
        kept = [guard for guard in dict.fromkeys([*guards, *self.guards]) if guard is not TRUE]
        return replace(self, guards=tuple(kept))

    def only_when(self, condition: Expr) -> Piece:
        """Constrains as before where the condition holds, and not at all elsewhere."""
        return Piece(
            tuple(implies(condition, guard) for guard in [self.guard] if guard is not TRUE),
            tuple(Bound(value, all_of([condition, when])) for value, when in self.lowers),
            tuple(Bound(value, all_of([condition, when])) for value, when in self.uppers),
        )

    def within(self, other: Piece) -> Piece:
        """With the guards and bounds of `other` as well. The phase stays."""
        return Piece(
            tuple(dict.fromkeys(self.guards + other.guards)),
            tuple(dict.fromkeys(self.lowers + other.lowers)),
            tuple(dict.fromkeys(self.uppers + other.uppers)),
            self.phase,
        )

    def first(self, domain: Domain) -> Polynomial:
        """The lower bounds as one, not clamped to the domain."""
        values = [either(when, value, domain.first) for value, when in self.lowers]
        return greatest(*values) if values else domain.first

    def last(self, domain: Domain) -> Polynomial:
        values = [either(when, value, domain.last) for value, when in self.uppers]
        return least(*values) if values else domain.last


EVERYTHING = Piece()


def lower_bound(value: Polynomial) -> Piece:
    return Piece(lowers=(Bound(value),))


def upper_bound(value: Polynomial) -> Piece:
    return Piece(uppers=(Bound(value),))
