"""IEEE arithmetic on Python's floats, which raise where IEEE gives an infinity or a NaN.

A double has more than twice the digits of each narrower type, so computing a sum, product,
quotient or root as a double and rounding again gives the correctly rounded result.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from halide_ir.types import Kind, Type


def round_exact(to: Type, exact: int | Fraction) -> float:
    """The float nearest to an exact number, with one rounding."""
    try:
        near = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if to.bits < 64 and near != exact and not struct.pack("<d", near)[0] & 1:
        # An odd last bit keeps the second rounding from seeing a tie that is none.
        near = math.nextafter(near, math.inf if exact > near else -math.inf)
    return to.round(near)


def to_bits(of: Type, value: float) -> int:
    if of.kind is Kind.BFLOAT:
        return int.from_bytes(struct.pack("<f", value)[2:], "little")
    return int.from_bytes(struct.pack(_LAYOUTS[of.bits], value), "little")


def from_bits(of: Type, bits: int) -> float:
    data = bits.to_bytes(of.bits // 8, "little")
    if of.kind is Kind.BFLOAT:
        return float(struct.unpack("<f", b"\0\0" + data)[0])
    return float(struct.unpack(_LAYOUTS[of.bits], data)[0])


_LAYOUTS = {16: "<e", 32: "<f", 64: "<d"}


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def fused_multiply_add(to: Type, a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    return round_exact(to, exact) if exact else a * b + c  # The latter has the right zero.


def _to_integral(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


def _total(
    function: Callable[..., float], otherwise: Callable[..., float] = lambda *_: math.nan
) -> Callable[..., float]:
    def total(*args: float) -> float:
        try:
            return function(*args)
        except (ValueError, OverflowError):
            return otherwise(*args)

    return total


def _power_out_of_range(base: float, exponent: float) -> float:
    if base < 0 and exponent % 1:
        return math.nan
    return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


floor = _to_integral(math.floor)
nearest = _to_integral(round)
_sqrt = _total(math.sqrt)

LIBRARY: dict[str, Callable[..., Any]] = {
    "sqrt": _sqrt,
    "exp": _total(math.exp, lambda _: math.inf),
    "log": _total(math.log, lambda x: math.nan if x else -math.inf),
    "pow": _total(math.pow, _power_out_of_range),
    "floor": floor,
    "ceil": _to_integral(math.ceil),
    "trunc": _to_integral(math.trunc),
    "sin": _total(math.sin),
    "cos": _total(math.cos),
    "tan": _total(math.tan),
    "asin": _total(math.asin),
    "acos": _total(math.acos),
    "atan": math.atan,
    "atan2": math.atan2,
    "sinh": _total(math.sinh, lambda x: x * math.inf),
    "cosh": _total(math.cosh, lambda _: math.inf),
    "tanh": math.tanh,
    "asinh": math.asinh,
    "acosh": _total(math.acosh),
    "atanh": _total(math.atanh, lambda x: x * math.inf if abs(x) == 1 else math.nan),
    "is_nan": math.isnan,
    "is_inf": math.isinf,
    "is_finite": math.isfinite,
    "fast_inverse": lambda x: divide(1.0, x),
    "fast_inverse_sqrt": lambda x: divide(1.0, _sqrt(x)),
    "inf": lambda: math.inf,
    "neg_inf": lambda: -math.inf,
    "nan": lambda: math.nan,
}
"""The functions called `NAME_f16`, `NAME_f32` and `NAME_f64`, before rounding to that type."""
