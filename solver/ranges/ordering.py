"""Turns a union of pieces into ranges that are in order and never overlap."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from halide_ir.nodes import FALSE, TRUE, And, Expr, Max, Min, Select
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of, any_of, implies, negation, operands_of
from solver.proving.facts import Facts
from solver.ranges import phase as phases
from solver.ranges.algebra import (
    at_most,
    candidates,
    either,
    equal,
    extremum,
    greatest,
    least,
    lone_atom,
    polynomial,
)
from solver.ranges.phase import Phase
from solver.ranges.piece import Domain, Piece

_MAX_CELLS = 125
_MAX_SIMPLIFICATIONS = 64
_MAX_OPERANDS = 12


@dataclass(frozen=True)
class Range:
    """The integers from `first` to `last` that are in the phase, if the guard holds."""

    first: Polynomial
    last: Polynomial
    phase: Phase | None = None
    guard: Expr = TRUE

    def contains(self, x: Polynomial) -> Expr:
        in_phase = self.phase.contains(x) if self.phase else TRUE
        return all_of([self.guard, at_most(self.first, x), at_most(x, self.last), in_phase])

    @property
    def extent(self) -> Polynomial:
        """Leaves out the phase and the guard, and is not clamped at 0."""
        return self.last + 1 - self.first

    @property
    def is_occupied(self) -> Expr:
        """Whether it has room for a value. The phase is left out."""
        return all_of([self.guard, at_most(self.first, self.last)])

    def lies_within(self, other: Range) -> Expr:
        """Leaves out the phases."""
        ends = [at_most(other.first, self.first), at_most(self.last, other.last)]
        return implies(self.is_occupied, all_of([other.guard, *ends]))

    def equals(self, other: Range) -> Expr:
        """That they have the same members, leaving out the phases."""
        pairs = (self.first, other.first), (self.last, other.last)
        same = [equal(a, b) for a, b in pairs if a != b]
        if self.guard is not other.guard:
            same += [self.guard, other.guard]
        if not same:
            return TRUE
        return implies(any_of([self.is_occupied, other.is_occupied]), all_of(same))

    def precedes(self, other: Range) -> Expr:
        both = all_of([self.is_occupied, other.is_occupied])
        return implies(both, at_most(self.last + 1, other.first))


def ordered_ranges(pieces: Sequence[Piece], domain: Domain, facts: Facts) -> list[Range] | None:
    """The same values, within the domain. `facts` say nothing of the variable.

    None if the pieces interleave in too many ways.
    """
    ranges = [tightened(range_of(piece, domain), facts) for piece in pieces]
    ranges = [range_ for range_ in ranges if not facts.proves(negation(range_.is_occupied))]
    if (ordered := _provably_ordered(ranges, facts)) is not None:
        return ordered
    groups: dict[Phase | None, list[Range]] = {}
    for range_ in ranges:
        groups.setdefault(range_.phase, []).append(range_)
    layers = [_sorted_at_run_time(group, facts) for group in groups.values()]
    if reduce(lambda cells, layer: cells * (2 * len(layer) + 1), layers, 1) > _MAX_CELLS:
        return None
    cells = [cell for cell in _overlay(layers) if not facts.proves(negation(cell.is_occupied))]
    return [tightened(cell, facts) for cell in cells]


def range_of(piece: Piece, domain: Domain) -> Range:
    """A piece that is one value at most has that value as both ends, and the rest as its guard."""
    for bound in piece.lowers:
        if bound in piece.uppers and bound.when is TRUE:
            inside = domain._replace(variable=bound.value).membership
            return Range(
                bound.value, bound.value, None, all_of([piece.contains(bound.value), inside])
            )
    first, last = (
        greatest(piece.first(domain), domain.first),
        least(piece.last(domain), domain.last),
    )
    return Range(first, last, piece.phase, piece.guard)


def _provably_ordered(ranges: list[Range], facts: Facts) -> list[Range] | None:
    ordered, left = [], list(ranges)
    while left:
        for index, range_ in enumerate(left):
            if all(
                facts.proves(range_.precedes(other)) for other in left[:index] + left[index + 1 :]
            ):
                ordered.append(left.pop(index))
                break
        else:
            return None
    return ordered


def _sorted_at_run_time(ranges: list[Range], facts: Facts) -> list[Range]:
    """Ranges of one phase, whose ends never decrease even where they are empty.

    A value is in as many ranges as have begun, less those that have ended. So the beginnings and
    the ends can be sorted apart, and the union stays the same.
    """
    begins = _sorted([range_.first for range_ in ranges], facts)
    ends = [either(r.guard, _decide(Max, [r.last + 1, r.first], facts), r.first) for r in ranges]
    ends = _sorted(ends, facts)
    later = [_decide(Max, pair, facts) for pair in zip(begins[1:], ends, strict=False)]
    pairs = zip([begins[0], *later], ends, strict=True)
    return [Range(begin, end - 1, ranges[0].phase) for begin, end in pairs]


def _sorted(values: list[Polynomial], facts: Facts) -> list[Polynomial]:
    values = list(values)
    for end in range(1, len(values)):
        for at in range(end, 0, -1):
            pair = values[at - 1 : at + 1]
            values[at - 1 : at + 1] = _decide(Min, pair, facts), _decide(Max, pair, facts)
    return values


def _decide(kind: type[Min] | type[Max], pair: Sequence[Polynomial], facts: Facts) -> Polynomial:
    for low, high in (pair, pair[::-1]):
        if facts.proves(at_most(low, high)):
            return low if kind is Min else high
    return extremum(kind, pair)


def _overlay(layers: list[list[Range]]) -> Iterator[Range]:
    """Each layer cuts the line into its ranges and the gaps round them; these are the overlaps."""

    def segments(
        layer: list[Range],
    ) -> Iterator[tuple[list[Polynomial], list[Polynomial], list[Range]]]:
        after: list[Polynomial] = []
        for range_ in layer:
            yield after, [range_.first - 1], []
            yield [range_.first], [range_.last], [range_]
            after = [range_.last + 1]
        yield after, [], []

    for cell in itertools.product(*map(segments, layers)):
        firsts, lasts, present = (
            [item for part in parts for item in part] for parts in zip(*cell, strict=True)
        )
        if present:
            phase = reduce(phases.union, [range_.phase for range_ in present])
            yield Range(greatest(*firsts), least(*lasts), phase)


def tightened(range_: Range, facts: Facts) -> Range:
    """The same set, without each guard, min, max and select that makes no difference to it."""
    for _ in range(_MAX_SIMPLIFICATIONS):
        for simpler in _simpler_ranges(range_):
            if facts.proves(range_.equals(simpler)):
                range_ = simpler
                break
        else:
            break
    return range_


def _simpler_ranges(range_: Range) -> Iterator[Range]:
    guards = [] if range_.guard in (TRUE, FALSE) else operands_of(And, range_.guard)
    for guard in sorted(guards, key=lambda guard: -guard.size):
        yield replace(range_, guard=all_of(other for other in guards if other is not guard))
    if range_.first != range_.last:
        yield from (replace(range_, first=first) for first in _simpler_values(range_.first))
        yield from (replace(range_, last=last) for last in _simpler_values(range_.last))


def _simpler_values(value: Polynomial, depth: int = 3) -> Iterator[Polynomial]:
    """`value` with one operand of a min or max left out, or one select decided."""
    atom = lone_atom(value)
    if isinstance(atom, Select):
        arms = [polynomial(arm) + value.offset for arm in (atom.if_true, atom.if_false)]
        yield from arms
    elif isinstance(atom, Min | Max):
        operands = candidates(type(atom), value)
        if len(operands) > _MAX_OPERANDS:
            return
        for index in sorted(range(len(operands)), key=lambda i: -operands[i].to_expr().size):
            others = operands[:index], operands[index + 1 :]
            yield extremum(type(atom), [*others[0], *others[1]])
            for inner in _simpler_values(operands[index], depth - 1) if depth else ():
                yield extremum(type(atom), [*others[0], inner, *others[1]])
    elif (atom := lone_atom(-value)) and depth:
        yield from (-inner for inner in _simpler_values(-value, depth - 1))
