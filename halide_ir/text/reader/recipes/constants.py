"""What a literal means: an integer, a float, a truth value or a string."""

from __future__ import annotations

import math

from halide_ir import nodes as ir
from halide_ir.nodes import Expr
from halide_ir.text.literals import FLOAT, FLOAT_SUFFIXES, INTEGER, float_value, string_value
from halide_ir.text.reader.inference import Recipe, Unknown
from halide_ir.types import BOOL, INT32, Float, Int, IRTypeError, Type, UInt

_FLOATS_BY_SUFFIX = {suffix: Float(bits) for bits, suffix in FLOAT_SUFFIXES.items()}
_HALIDES_DECIMALS = 6


def constant_recipe(text: str, stated: Type | None) -> Recipe:
    """`stated` only settles what the text leaves open. Raises ValueError if it is no constant."""
    if text.startswith('"'):
        string = string_value(text)
        return ir.StringImm(string).type, ir.StringImm, string
    if text in ("true", "false"):
        return BOOL, ir.IntImm, BOOL, text == "true"
    if integer := INTEGER.fullmatch(text):
        digits, sign, bits = integer.groups()
        of_type = (Int if sign == "i" else UInt)(int(bits)) if sign else stated or INT32
        if not of_type.is_float:
            return of_type, ir.IntImm, of_type, int(digits)
    return _float_recipe(text, stated)


def _float_recipe(text: str, stated: Type | None) -> Recipe:
    match = FLOAT.fullmatch(text)
    if not match or (text.lstrip("-").isdigit() and not stated):
        raise ValueError(f"{text[:40]} is not a number that any type holds")
    digits, decimals, suffix = match.groups()
    written = _FLOATS_BY_SUFFIX[suffix]
    # Halide's `h` serves two types, and a person's `0.5` serves all.
    element = Unknown(written)
    if stated and element.may_be(stated):
        return stated, _float, stated, digits
    is_short = decimals is not None and len(decimals) < _HALIDES_DECIMALS
    if suffix == "h" or (not suffix and is_short and not stated):
        return element, _float, element, digits
    return written, _float, written, digits


def _float(of_type: Type, digits: str) -> Expr:
    value = float_value(of_type, digits)
    if math.isinf(value) and "inf" not in digits:
        raise IRTypeError(f"{digits[:40]} is too large for {of_type}")
    return ir.FloatImm(of_type, value)
