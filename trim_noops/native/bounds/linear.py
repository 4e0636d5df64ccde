"""Exact integers, as sums of multiples of atoms."""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field


class Op(enum.StrEnum):
    LEAF = "leaf"
    MIN = "min"
    MAX = "max"
    MUL = "mul"
    DIV = "div"
    MOD = "mod"
    SELECT = "select"
    """Its second operand where the first is not negative, and its third elsewhere."""


@dataclass(frozen=True, eq=False)
class Atom:
    """One value that the program computes, or an operation that is not linear."""

    op: Op
    operands: tuple[Linear, ...]
    low: int
    high: int
    depth: int
    """That of the innermost loop in which it may change: 0 if it is known before the nest."""
    identifier: str = ""
    """The C variable that holds a leaf of depth 0."""
    serial: int = field(default_factory=itertools.count().__next__)
    users: dict[Hashable, Atom] = field(default_factory=dict, repr=False)
    """The operations whose last atom this is, so that each is made once and can cancel."""

    @property
    def rank(self) -> tuple[int, int]:
        """Above that of each atom in its operands."""
        return self.depth, self.serial


@dataclass(frozen=True)
class Linear:
    constant: int = 0
    terms: tuple[tuple[Atom, int], ...] = ()
    """Atoms with their factors, by rising rank."""

    def __add__(self, other: Linear | int) -> Linear:
        if isinstance(other, int):
            return Linear(self.constant + other, self.terms)
        factors = dict(self.terms)
        for atom, factor in other.terms:
            factors[atom] = factors.get(atom, 0) + factor
        terms = sorted((term for term in factors.items() if term[1]), key=lambda t: t[0].rank)
        return Linear(self.constant + other.constant, tuple(terms))

    def __mul__(self, scale: int) -> Linear:
        terms = tuple([(atom, factor * scale) for atom, factor in self.terms if scale])
        return Linear(self.constant * scale, terms)

    def __neg__(self) -> Linear:
        return self * -1

    def __sub__(self, other: Linear | int) -> Linear:
        return self + -other

    @property
    def depth(self) -> int:
        return self.terms[-1][0].depth if self.terms else 0

    @property
    def low(self) -> int:
        """No run makes it less than this."""
        return self.constant + sum(k * (a.low if k > 0 else a.high) for a, k in self.terms)

    @property
    def high(self) -> int:
        return self.constant + sum(k * (a.high if k > 0 else a.low) for a, k in self.terms)

    def split(self) -> tuple[Linear, Linear]:
        """The part that is known before the nest, and the rest."""
        at = sum(not atom.depth for atom, _ in self.terms)
        return Linear(self.constant, self.terms[:at]), Linear(0, self.terms[at:])


def of(atom: Atom) -> Linear:
    return Linear(0, ((atom, 1),))


def leaf(low: int, high: int, depth: int, identifier: str = "") -> Linear:
    """A new value, of which only the range is known."""
    return Linear(low) if low == high else of(Atom(Op.LEAF, (), low, high, depth, identifier))


def _operation(op: Op, operands: tuple[Linear, ...], low: int, high: int) -> Linear:
    last = max((each.terms[-1][0] for each in operands if each.terms), key=lambda a: a.rank)
    if (op, operands) not in last.users:
        last.users[op, operands] = Atom(op, operands, low, high, last.depth)
    return of(last.users[op, operands])


def _least(a: Linear, b: Linear) -> Linear:
    gap = a - b
    if gap.high <= 0 or gap.low >= 0:
        return a if gap.high <= 0 else b
    return _operation(Op.MIN, (a, b), min(a.low, b.low), min(a.high, b.high))


def _greatest(a: Linear, b: Linear) -> Linear:
    gap = a - b
    if gap.high <= 0 or gap.low >= 0:
        return b if gap.high <= 0 else a
    mean = (a + b).low // 2  # This shows that an absolute value is not negative.
    return _operation(Op.MAX, (a, b), max(a.low, b.low, mean), max(a.high, b.high))


def minimum(*values: Linear) -> Linear:
    return functools.reduce(_least, dict.fromkeys(values))


def maximum(*values: Linear) -> Linear:
    return functools.reduce(_greatest, dict.fromkeys(values))


def select(test: Linear, if_not_negative: Linear, otherwise: Linear) -> Linear:
    if test.low >= 0 or test.high < 0 or if_not_negative == otherwise:
        return if_not_negative if test.low >= 0 else otherwise
    arms = if_not_negative, otherwise
    low, high = min(arm.low for arm in arms), max(arm.high for arm in arms)
    return _operation(Op.SELECT, (test, *arms), low, high)


def product(a: Linear, b: Linear) -> Linear:
    if not a.terms or not b.terms:
        return a * b.constant if a.terms else b * a.constant
    corners = [p * q for p in (a.low, a.high) for q in (b.low, b.high)]
    return _operation(Op.MUL, (a, b), min(corners), max(corners))


def quotient(a: Linear, b: Linear) -> Linear:
    """Euclidean, and 0 for a zero divisor."""
    if b.terms:
        most = max(a.high, -a.low)
        return _operation(Op.DIV, (a, b), 0 if a.low >= 0 and b.low >= 0 else -most, most)
    by = b.constant
    if by <= 0:
        return -quotient(a, -b) if by else b
    if all(factor % by == 0 for _, factor in a.terms):
        return Linear(a.constant // by, tuple([(atom, k // by) for atom, k in a.terms]))
    return _operation(Op.DIV, (a, b), a.low // by, a.high // by)


def remainder(a: Linear, b: Linear) -> Linear:
    """Never negative, and 0 for a zero divisor."""
    if not b.terms and not (b.constant and any(k % b.constant for _, k in a.terms)):
        return Linear(b.constant and a.constant % abs(b.constant))
    return _operation(Op.MOD, (a, b), 0, max(b.high, -b.low) - 1)
