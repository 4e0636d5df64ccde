"""Constant bounds of exact terms, from types and constants alone. They may be too wide."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from halide_ir.nodes import (
    EQ,
    LE,
    LT,
    NE,
    Add,
    And,
    Call,
    Cast,
    Div,
    Expr,
    IntImm,
    Max,
    Min,
    Mod,
    Mul,
    Node,
    Not,
    Or,
    Select,
    Sub,
)
from halide_ir.types import EXACT, Type
from simplify.integers.polynomial import Polynomial
from simplify.memo import Memo

SQUARE_ROOT = "isqrt"
"""The name of the one call on exact terms: the floor of the root, and 0 for a negative number."""

_HUGE = 1 << 512
"""An end that reaches this stands for no end at all."""


class Bounds(NamedTuple):
    """Inclusive. A condition is 0 or 1."""

    low: int
    high: int

    @property
    def value(self) -> int | None:
        return self.low if self.low == self.high else None

    def within(self, of_type: Type) -> bool:
        return of_type.holds(self.low) and of_type.holds(self.high)


UNBOUNDED = Bounds(-_HUGE, _HUGE)
_FALSE, _EITHER, _TRUE = Bounds(0, 0), Bounds(0, 1), Bounds(1, 1)
_CONNECTIVES = {And, Or, Not}


def exact_operands(term: Node) -> Sequence[Node]:
    """The children of an exact term or condition; none for a leaf, which is program text."""
    parts = term.children
    is_exact = parts and (type(term) in _CONNECTIVES or parts[-1].type is EXACT)  # type: ignore[attr-defined]
    return parts if is_exact else ()


def _combine(term: Expr, parts: list[Bounds]) -> Bounds:
    if type(term) is IntImm:
        return Bounds(term.value, term.value)
    if term.type.is_bool:
        return _truth(term, parts) if parts else _EITHER
    if type(term) is Cast:
        return Bounds(term.value.type.lowest, term.value.type.highest)
    if not parts or UNBOUNDED in parts:
        return UNBOUNDED
    result = _arithmetic(term, parts)
    return result if result.low > -_HUGE and result.high < _HUGE else UNBOUNDED


def _arithmetic(term: Expr, parts: list[Bounds]) -> Bounds:
    if type(term) is Select:
        test, a, b = parts
        hull = Bounds(min(a.low, b.low), max(a.high, b.high))
        return hull if test.value is None else a if test.value else b
    if type(term) is Call:
        return Bounds(*[math.isqrt(max(end, 0)) for end in parts[0]])
    a, b = parts
    match term:
        case Add():
            return Bounds(a.low + b.low, a.high + b.high)
        case Sub():
            return Bounds(a.low - b.high, a.high - b.low)
        case Mul():
            products = [x * y for x in a for y in b]
            return Bounds(
                max(min(products), 0) if term.a is term.b else min(products), max(products)
            )
        case Min():
            return Bounds(min(a.low, b.low), min(a.high, b.high))
        case Max():
            is_magnitude = not (Polynomial.of(term.a) + Polynomial.of(term.b)).terms
            return Bounds(max(a.low, b.low, 0 if is_magnitude else a.low), max(a.high, b.high))
        case Div():
            divisors = [d for d in (*b, -1, 0, 1) if b.low <= d <= b.high]
            quotients = [divide(x, d) for x in a for d in divisors]
            return Bounds(min(quotients), max(quotients))
    assert isinstance(term, Mod)
    if b.value and divide(a.low, b.value) == divide(a.high, b.value):
        return Bounds(a.low % abs(b.value), a.high % abs(b.value))
    largest = max(-b.low, b.high, 1) - 1
    return Bounds(0, min(largest, a.high) if a.low >= 0 else largest)


def divide(a: int, b: int) -> int:
    """The IR's division."""
    return (a - a % abs(b)) // b if b else 0


def _truth(term: Expr, parts: list[Bounds]) -> Bounds:
    kind = type(term)
    if kind is Not:
        return _opposite(parts[0])
    a, b = parts
    if kind in _CONNECTIVES:
        return min(a, b) if kind is And else max(a, b)  # False, either and true are in order.
    gap = Polynomial.of(term.b).constant_above(Polynomial.of(term.a))  # type: ignore[attr-defined]
    if gap is None and UNBOUNDED in parts:
        return _EITHER
    low, high = (b.low - a.high, b.high - a.low) if gap is None else (gap, gap)
    if kind is LT or kind is LE:
        least = int(kind is LT)
        return _TRUE if low >= least else _EITHER if high >= least else _FALSE
    assert kind is EQ or kind is NE
    equal = _TRUE if low == high == 0 else _EITHER if low <= 0 <= high else _FALSE
    return equal if kind is EQ else _opposite(equal)


def _opposite(truth: Bounds) -> Bounds:
    return truth if truth == _EITHER else _FALSE if truth.low else _TRUE


constant_bounds = Memo(_combine, exact_operands).of
"""Of a result of `exact`."""
