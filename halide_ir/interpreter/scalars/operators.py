"""Operators and casts."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from halide_ir.interpreter.errors import IntegerOverflow, InvalidOperand
from halide_ir.interpreter.scalars import floats
from halide_ir.types import Kind, Type

Function = Callable[..., Any]


def fitted(to: Type, symbol: str, exact: Function) -> Function:
    """`exact` with its result rounded to `to`, wrapped, or checked for overflow."""
    if to.is_float:
        nearest = to.round
        return lambda a, b: nearest(exact(a, b))
    if to.kind is Kind.EXACT:
        return exact
    lowest, highest = to.lowest, to.highest

    def apply(a: int, b: int) -> Any:
        result = exact(a, b)
        if lowest <= result <= highest:
            return result
        if to.wraps:
            return to.wrap(result)
        shown = f"{symbol}({a}, {b})" if symbol.isidentifier() else f"{a} {symbol} {b}"
        raise IntegerOverflow(f"{shown} is {result}, which overflows {to}")

    return apply


def _divide(a: int, b: int) -> int:
    return a // b if b > 0 else -(a // -b) if b else 0


def _remainder(a: int, b: int) -> int:
    return a % abs(b) if b else 0


_NEVER_OUT_OF_RANGE: dict[str, Function] = {
    "min": lambda a, b: a if a < b else b,
    "max": lambda a, b: a if a > b else b,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "&&": operator.and_,
    "||": operator.or_,
}
_RING: dict[str, Function] = {"+": operator.add, "-": operator.sub, "*": operator.mul}


@functools.cache
def binary(symbol: str, on: Type) -> Function:
    """The operator with that symbol, for operands of a scalar type."""
    if symbol in _NEVER_OUT_OF_RANGE:
        return _NEVER_OUT_OF_RANGE[symbol]
    if symbol in _RING:
        return fitted(on, symbol, _RING[symbol])
    if symbol == "/":
        return fitted(on, symbol, floats.divide if on.is_float else _divide)
    if not on.is_float:
        return _remainder
    divide, multiply, subtract = (binary(step, on) for step in "/*-")
    return lambda a, b: subtract(a, multiply(b, floats.floor(divide(a, b))))


@functools.cache
def cast(source: Type, to: Type) -> Function:
    if to.is_float:
        return to.round if source.is_float else functools.partial(floats.round_exact, to)
    if not source.is_float:
        return int if to.kind is Kind.EXACT else to.wrap
    through = Type(Kind.UINT, 8) if to.is_bool else to

    def truncate(value: float) -> int:
        if not (math.isfinite(value) and through.holds(int(value))):
            raise InvalidOperand(f"{value} is outside the range of {through}")
        return int(value) & 1 if to.is_bool else int(value)

    return truncate


def to_bits(of: Type, value: Any) -> int:
    """The representation of a scalar, as an unsigned number."""
    return floats.to_bits(of, value) if of.is_float else int(value) & ((1 << of.bits) - 1)


def from_bits(of: Type, bits: int) -> Any:
    """The scalar that the low bits represent."""
    return floats.from_bits(of, bits & ((1 << of.bits) - 1)) if of.is_float else of.wrap(bits)


def join_bits(of: Type, parts: tuple[Any, ...]) -> int:
    """The representations of several scalars side by side, the first lowest."""
    return sum(to_bits(of, part) << (place * of.bits) for place, part in enumerate(parts))
