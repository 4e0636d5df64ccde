"""What holds at one place in a nest, and the bounds that follow from it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trim_noops.native.bounds import linear
from trim_noops.native.bounds.linear import Atom, Linear, Op

_MAX_STEPS = 1000
_MAX_NESTING = 50
_FEW = 16
_SMALL = 256
"""Data may be expected to reach the ends of a range up to this. Of a wider one, it seldom does."""


class Fact(NamedTuple):
    """That `value` is not negative, or else that it is not zero."""

    value: Linear
    nonzero: bool = False


def clash(facts: Iterable[Fact]) -> bool:
    """Whether they leave a sum no value, or no remainder. False is always safe."""
    choices = _few_values(facts)
    # Each gives a number, a modulus, and the number's residues. Modulo 0 it is itself.
    residues = [(total, 0, values) for total, values in choices.items()] + [
        (atom.operands[0], atom.operands[1].constant, values)
        for total, values in choices.items()
        for atom, _ in total.terms
        if total == linear.of(atom) and atom.op is Op.MOD and not atom.operands[1].terms
    ]
    return not all(choices.values()) or any(
        a == b and all((r - s) % math.gcd(m, n) for r in first for s in second)
        for (a, m, first), (b, n, second) in itertools.combinations(residues, 2)
    )


def _few_values(facts: Iterable[Fact]) -> dict[Linear, list[int]]:
    """The values that each sum may have, if they are few."""
    least: dict[Linear, int] = {}
    excluded = set()
    for value, nonzero in facts:
        total = value - value.constant
        for signed in (total, -total):
            least.setdefault(signed, signed.low)
        if nonzero:
            excluded |= {(total, -value.constant), (-total, value.constant)}
        else:
            least[total] = max(least[total], -value.constant)
    return {
        total: [each for each in range(low, 1 - least[-total]) if (total, each) not in excluded]
        for total, low in least.items()
        if -least[-total] - low < _FEW
    }


class Facts:
    """Immutable, but for what it remembers of earlier questions."""

    def __init__(
        self, known: dict[Atom, tuple[Linear, ...]] | None = None, needs: tuple[Linear, ...] = ()
    ) -> None:
        self._known = known or {}
        """Values that are not negative, each under its last atom."""
        self.needs = needs
        """Values of depth 0. If one is negative, the place is never reached."""
        self._uppers: dict[Linear, Linear | None] = {}
        self._steps = 0

    def assuming(self, facts: Iterable[Fact]) -> Facts:
        result = self
        for value, nonzero in facts:
            for part in result._off_zero(value) if nonzero else [value]:
                result = result._with(part)
        return result

    def between(self, low: Linear, counter: Linear, high: Linear) -> Facts:
        """These facts, and the range of a new leaf."""
        known = {atom: (counter - low, high - counter) for atom, _ in counter.terms}
        return Facts(self._known | known, self.needs)

    def upper(self, value: Linear) -> Linear | None:
        """A value of depth 0 that `value` never exceeds here, if one is found."""
        self._steps = _MAX_STEPS
        return self._upper(value, _MAX_NESTING)

    def rough_upper(self, value: Linear) -> Linear | None:
        """The same, but shorter and less tight: each atom is bounded on its own."""
        total, varying = value.split()
        for atom, factor in varying.terms:
            if (bound := self.upper(linear.of(atom) * (1 if factor > 0 else -1))) is None:
                return None
            total += bound * abs(factor)
        return total

    def proves(self, value: Linear) -> bool:
        """Whether `value` is never negative here, whatever the arguments. May miss that."""
        return value.low >= 0 or ((bound := self.upper(-value)) is not None and bound.high <= 0)

    def _with(self, value: Linear) -> Facts:
        if value.low >= 0:
            return self
        known, needs = dict(self._known), self.needs
        if (most := self.upper(value)) is not None and most.low < 0 and most not in needs:
            needs += (most,)
        for part in _conjuncts(value):
            last = part.terms[-1][0]
            known[last] = (*known.get(last, ()), part)
        return Facts(known, needs)

    def _off_zero(self, value: Linear) -> Iterator[Linear]:
        """A value that is not zero stops short of an end of its range that is."""
        for signed in (value, -value):
            if (most := self.upper(signed)) is not None:
                yield linear.select(-most, Linear(-1), most) - signed

    def _upper(self, value: Linear, nesting: int) -> Linear | None:
        fixed, varying = value.split()
        if not varying.terms:
            return fixed
        if varying not in self._uppers:
            self._steps -= 1
            if self._steps < 0 or not nesting:
                return None
            found = [each for each in self._eliminate(varying, nesting - 1) if each is not None]
            self._uppers[varying] = linear.minimum(*found) if found else None
        bound = self._uppers[varying]
        return None if bound is None else fixed + bound

    def _eliminate(self, value: Linear, nesting: int) -> Iterator[Linear | None]:
        """Upper bounds, one from each way to be rid of the last atom."""
        atom, factor = value.terms[-1]
        rest = Linear(0, value.terms[:-1])
        for fact in (*self._known.get(atom, ()), *_definition(atom)):
            if (other := fact.terms[-1][1]) * factor < 0:
                common = math.gcd(factor, other)
                scale = abs(other) // common
                bound = self._upper(value * scale + fact * (abs(factor) // common), nesting)
                yield bound and linear.quotient(bound, Linear(scale))
        if cases := _cases(atom, factor):
            bounds = [self._upper(rest + case * factor, nesting) for case in cases]
            found = [bound for bound in bounds if bound is not None]
            yield linear.maximum(*found) if len(found) == len(cases) else None
        elif ends := self._ends(atom, factor > 0, nesting):
            yield self._upper(rest + linear.maximum(*(end * factor for end in ends)), nesting)

    def _ends(self, atom: Atom, upwards: bool, nesting: int) -> list[Linear]:
        """Values of depth 0, one of which the atom does not pass in that direction."""
        if atom.op is Op.LEAF:
            end = atom.high if upwards else atom.low
            return [Linear(end)] if abs(end) <= _SMALL else []
        if atom.op in (Op.MIN, Op.MAX):
            return []
        a, b = atom.operands
        if atom.op is Op.MOD:
            if not upwards:
                return [Linear(0)]
            return [linear.maximum(end, -end, Linear(1)) - 1 for end in self._range(b, nesting)]
        firsts = self._range(a, nesting)
        if atom.op is Op.MUL:
            return [linear.product(p, q) for p in firsts for q in self._range(b, nesting)]
        if b.depth:
            return [end * sign for end in firsts for sign in (1, -1)]
        return [linear.quotient(end, b) for end in firsts]

    def _range(self, value: Linear, nesting: int) -> list[Linear]:
        """Both ends, or nothing."""
        below, above = self._upper(-value, nesting), self._upper(value, nesting)
        return [] if below is None or above is None else [-below, above]


def _definition(atom: Atom) -> list[Linear]:
    """Values that the atom's operation keeps from being negative. It is the last atom of each."""
    value = linear.of(atom)
    match atom.op, atom.operands:
        case Op.MIN, operands:
            return [operand - value for operand in operands]
        case Op.MAX, operands:
            return [value - operand for operand in operands]
        case Op.DIV, (a, Linear(constant=by, terms=())):
            return [a - value * by, value * by + (by - 1) - a]
    return []


def _cases(atom: Atom, factor: int) -> tuple[Linear, ...]:
    """The values that the atom chooses from, if a bound on its multiple must cover them all."""
    if atom.op is Op.SELECT:
        return atom.operands[1:]
    return atom.operands if atom.op is (Op.MAX if factor > 0 else Op.MIN) else ()


def _conjuncts(value: Linear, nesting: int = 4) -> Iterator[Linear]:
    """What follows from `value >= 0` for the atoms that vary: `x < min(a, b)` says two things."""
    if not value.depth:
        return
    yield value
    atom, factor = value.terms[-1]
    if nesting and atom.op is (Op.MIN if factor > 0 else Op.MAX):
        for operand in atom.operands:
            yield from _conjuncts(value + (operand - linear.of(atom)) * factor, nesting - 1)
