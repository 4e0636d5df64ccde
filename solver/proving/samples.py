"""Refutes false goals by trying many values at once, which costs a fraction of asking Z3.

Most questions are "may I leave this out?", and most answers are no. A sample in which the facts
hold and the goal does not is a counterexample, so Z3 could not have proved the goal either.
Nothing is ever proved here.
"""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from halide_ir.nodes import (
    EQ,
    GE,
    GT,
    LE,
    LT,
    NE,
    Add,
    And,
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
from halide_ir.traversal import fold
from halide_ir.types import INT32
from simplify.integers.intervals import constant_bounds, exact_operands
from simplify.integers.polynomial import Polynomial
from simplify.logic import operands_of
from solver.proving.script import Assumption

_SAMPLES = 1024
_POOL = 61
_OVERSHOOT = np.tile([2, 1], _SAMPLES // 2)
_MAX_REMEMBERED = 2_000
_MAX_EVALUATED = 20_000
_FITS_MACHINE_WORD = 1 << 62
_MAX_MAGNITUDE = 1 << 256

_ON_CONDITIONS = {
    And: np.logical_and, Or: np.logical_or, Not: np.logical_not,
    LT: np.less, LE: np.less_equal, GT: np.greater, GE: np.greater_equal,
    EQ: np.equal, NE: np.not_equal,
}  # fmt: skip


class Column(NamedTuple):
    """A term's value in each sample. Where it might not fit 64 bits, these are Python integers."""

    values: Any
    magnitude: int
    """No value is further from 0."""


class _TooLarge(Exception):
    pass


class Samples:
    """Each leaf gets its values when it is first met, such that the facts about it tend to hold."""

    def __init__(self) -> None:
        self._leaves: dict[Node, Column] = {}
        self._terms: dict[Node, Column] = {}
        self._holding: dict[Assumption | None, Any] = {None: np.ones(_SAMPLES, bool)}
        """For each chain of facts, the samples in which all of it holds."""
        self._gave_up = False

    def refute(self, facts: Assumption | None, goal: Expr) -> bool:
        if self._gave_up:
            return False
        if len(self._terms) > _MAX_REMEMBERED:
            self._terms = {}
        try:
            holding = self._where(facts)
            return bool(np.count_nonzero(holding > self._column(goal).values))
        except _TooLarge:
            self._gave_up, self._terms = True, {}
            return False

    def _where(self, facts: Assumption | None) -> Any:
        new: list[Assumption] = []
        while facts and facts not in self._holding:
            new.append(facts)
            facts = facts.parent
        holding = self._holding[facts]
        if new:
            self._steer([fact.condition for fact in reversed(new)])
        for fact in reversed(new):
            holding = self._holding[fact] = holding & self._column(fact.condition).values
        return holding

    def _steer(self, conditions: Sequence[Expr]) -> None:
        """Draw the leaves that are new, and move them to meet the conditions' linear bounds."""
        parts = dict.fromkeys(part for each in conditions for part in operands_of(And, each))
        for part in parts:
            flag = part.a if isinstance(part, Not) else part
            if not exact_operands(flag) and not isinstance(flag, IntImm):
                self._leaves.setdefault(flag, _constant(flag is part))
        bounds = []
        for gap in (gap for part in parts for gap in _gaps(part)):
            terms = [(m[0], k) for m, k in gap.terms.items() if len(m) == 1 and abs(k) == 1]
            if free := [
                (t, k) for t, k in terms if t not in self._leaves and not exact_operands(t)
            ]:
                bounds.append((gap, free))
        limits = {leaf: list(_range_of(leaf)) for _, free in bounds for leaf, _ in free}
        for gap, ((leaf, sign), *_) in bounds:
            if len(gap.terms) == 1 + bool(gap.offset):
                low, high = limits[leaf]
                end = min(max(-gap.offset * sign, low), high)
                limits[leaf][sign < 0] = end
        for leaf, (low, high) in limits.items():
            self._draw(leaf, low, high)
        age = {leaf: age for age, leaf in enumerate(limits)}
        bounds = [
            (gap, sorted(free, key=lambda term: -age[term[0]]))
            for gap, free in bounds
            if len(gap.terms) > 1 + bool(gap.offset)
        ]
        # The first round overshoots, so that not every sample ends up on a boundary.
        for stride in (_OVERSHOOT, 1):
            scratch = dict(self._terms)
            for gap, free in bounds:
                room = self._sum(gap, scratch)
                if room is not None and np.count_nonzero(room < 0):
                    missing = np.minimum(room, 0) * -stride
                    for leaf, sign in free:
                        old, magnitude = self._leaves[leaf]
                        low, high = limits[leaf]
                        moved = np.minimum(np.maximum(old + missing * sign, low), high)
                        self._leaves[leaf] = scratch[leaf] = Column(moved, magnitude)
                        missing -= (moved - old) * sign

    def _sum(self, value: Polynomial, terms: dict[Node, Column]) -> Any:
        """None unless it is linear, and its atoms fit 64 bits."""
        total = value.offset
        if value.degree > 1 or max(map(abs, value.terms.values())) > 1 << 32:
            return None
        for monomial, factor in value.terms.items():
            if monomial:
                atom = monomial[0]
                values, magnitude = terms.get(atom) or fold(
                    atom, self._combine, exact_operands, terms
                )
                if magnitude >= _FITS_MACHINE_WORD:
                    return None
                total = total - values if factor == -1 else total + values * factor
        return total

    def _column(self, term: Expr) -> Column:
        return self._terms.get(term) or fold(term, self._combine, exact_operands, self._terms)

    def _combine(self, term: Expr, parts: list[Column]) -> Column:
        kind = type(term)
        if not parts:
            if isinstance(term, IntImm):
                return _constant(term.value if not term.type.is_bool else bool(term.value))
            return self._leaves.get(term) or self._draw(term, *_range_of(term))
        if len(self._terms) > _MAX_EVALUATED:
            raise _TooLarge
        if operation := _ON_CONDITIONS.get(kind):
            return Column(operation(*[part.values for part in parts]), 1)
        return _arithmetic(kind, parts)

    def _draw(self, leaf: Expr, low: int, high: int) -> Column:
        round_, row = divmod(len(self._leaves), _POOL)
        values = np.roll(_pool()[row], 4 * round_) if round_ else _pool()[row]
        if leaf.type.is_bool:
            values = values % 2 == 0
        elif (low, high) != (INT32.lowest, INT32.highest):
            if low >= 0:
                values = low + np.abs(values)
            elif high <= 0:
                values = high - np.abs(values)
            values = np.minimum(np.maximum(values, low), high)
        self._leaves[leaf] = Column(values, max(-low, high))
        return self._leaves[leaf]


def _range_of(leaf: Expr) -> tuple[int, int]:
    low, high = constant_bounds(leaf)
    return max(low, -(1 << 40)), min(high, 1 << 40)


def _gaps(condition: Expr) -> Iterator[Polynomial]:
    """Polynomials that the condition says are not negative."""
    if isinstance(condition, LT | LE | EQ) and exact_operands(condition):
        gap = Polynomial.of(condition.b) - Polynomial.of(condition.a)
        yield gap - 1 if isinstance(condition, LT) else gap
        if isinstance(condition, EQ):
            yield -gap


def _arithmetic(kind: type, parts: list[Column]) -> Column:
    sizes = [part.magnitude for part in parts]
    if kind is Mul:
        magnitude = math.prod(sizes)
    else:
        magnitude = sum(sizes) if kind is Add or kind is Sub else max(sizes)
    operands = [part.values for part in parts]
    if magnitude >= _FITS_MACHINE_WORD:
        if magnitude > _MAX_MAGNITUDE:
            raise _TooLarge
        operands = [values.astype(object) for values in operands]
    return Column(_ON_NUMBERS.get(kind, _square_root)(*operands), magnitude)


def _remainder(a: Any, b: Any) -> Any:
    return a % np.maximum(np.abs(b), 1)


def _quotient(a: Any, b: Any) -> Any:
    return a // np.maximum(np.abs(b), 1) * np.sign(b)


def _square_root(a: Any) -> Any:
    return np.array([math.isqrt(value) for value in np.maximum(a, 0).tolist()], a.dtype)


_ON_NUMBERS: dict[type, Any] = {
    Add: np.add, Sub: np.subtract, Mul: np.multiply, Div: _quotient, Mod: _remainder,
    Min: np.minimum, Max: np.maximum, Select: np.where,
}  # fmt: skip


@functools.lru_cache(maxsize=256, typed=True)
def _constant(value: int) -> Column:
    dtype = type(value) if abs(value) < _FITS_MACHINE_WORD else object
    return Column(np.full(_SAMPLES, value, dtype), abs(value))


@functools.cache
def _pool() -> Any:
    """Rows of small values. In every other sample, some are moved to the ends of int32."""
    noise = np.frombuffer(random.Random(0).randbytes(4 * _POOL * _SAMPLES), "<u4").astype(np.int64)
    noise = noise.reshape(_POOL, _SAMPLES)
    size = np.tile([3, 2, 7, 4, 20, 2, 150, 9], _SAMPLES // 8)
    small = noise % (size + size // 2 + 1) - size // 2
    top, bottom = INT32.highest - noise % 3 // 2, INT32.lowest + noise % 3 // 2
    choice = np.where(np.arange(_SAMPLES) % 2, noise >> 29, 0)
    return np.where(choice >= 6, top, np.where(choice == 5, bottom, small))
