"""Exact arithmetic on many samples at once."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from halide_ir import nodes
from simplify.integers.polynomial import Polynomial

SAMPLES = 1024
_MACHINE_WORD = 1 << 62
_MAX_MAGNITUDE = 1 << 256

Column = tuple[Any, int]
"""An array with a term's value in each sample, and a magnitude that none of them exceeds.

Where that is beyond a machine word, the array holds Python's integers.
"""


class TooLarge(ArithmeticError):
    """Evaluating a term would take too long."""


def _remainder(a: Any, b: Any) -> Any:
    return a % np.maximum(np.abs(b), 1)


def _quotient(a: Any, b: Any) -> Any:
    return a // np.maximum(np.abs(b), 1) * np.sign(b)


def _square_root(a: Any) -> Any:
    return np.array([math.isqrt(value) for value in np.maximum(a, 0).tolist()], a.dtype)


_TESTS: dict[type, Any] = {
    nodes.And: np.logical_and, nodes.Or: np.logical_or, nodes.Not: np.logical_not,
    nodes.LT: np.less, nodes.LE: np.less_equal, nodes.GT: np.greater, nodes.GE: np.greater_equal,
    nodes.EQ: np.equal, nodes.NE: np.not_equal,
}  # fmt: skip

# Each operation, and its magnitude from those of its operands.
_ARITHMETIC: dict[type, tuple[Any, Callable[[tuple[int, ...]], int]]] = {
    nodes.Add: (np.add, sum),
    nodes.Sub: (np.subtract, sum),
    nodes.Mul: (np.multiply, math.prod),
    nodes.Div: (_quotient, max),
    nodes.Mod: (_remainder, max),
    nodes.Min: (np.minimum, max),
    nodes.Max: (np.maximum, max),
    nodes.Select: (np.where, max),
    nodes.Call: (_square_root, max),
}


def applied(operation: type, operands: list[Column]) -> Column:
    """`operation` is the class of an exact term or condition."""
    arrays, sizes = zip(*operands, strict=True)
    if operation in _TESTS:
        return _TESTS[operation](*arrays), 1
    compute, grow = _ARITHMETIC[operation]
    magnitude = grow(sizes)
    if magnitude > _MAX_MAGNITUDE:
        raise TooLarge
    if magnitude >= _MACHINE_WORD or max(sizes) >= _MACHINE_WORD:
        arrays = tuple(array.astype(object) for array in arrays)
    return compute(*arrays), magnitude


@functools.lru_cache(maxsize=256, typed=True)
def constant_column(value: int) -> Column:
    """Of a number, or of a bool."""
    if abs(value) >= _MACHINE_WORD:
        return np.full(SAMPLES, value, object), abs(value)
    return np.full(SAMPLES, value, bool if isinstance(value, bool) else np.int64), abs(value)


def linear_sum(value: Polynomial, column_of: Callable[[nodes.Expr], Column]) -> Any:
    """An int64 array of its values. None unless it is linear, and well within a machine word."""
    total, room = value.offset, _MACHINE_WORD // 4 - abs(value.offset)
    for monomial, factor in value.terms.items():
        if monomial:
            array, magnitude = column_of(monomial[0])
            room -= max(magnitude, 1) * abs(factor)
            if room < 0 or len(monomial) > 1 or array.dtype == object:
                return None
            total = (
                total - array
                if factor == -1
                else total + (array if factor == 1 else array * factor)
            )
    return total
