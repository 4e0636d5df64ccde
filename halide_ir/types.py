"""Scalar, vector and handle types."""

from __future__ import annotations

import enum
import math
import struct

from halide_ir.interning import Interned, derived, initialise


class IRTypeError(TypeError):
    """A node or type was built from parts that do not fit together."""


class Kind(enum.StrEnum):
    INT = "int"
    UINT = "uint"
    FLOAT = "float"
    HANDLE = "handle"
    BFLOAT = "bfloat"
    OPAQUE = "opaque"
    """The elements of a buffer whose type the text does not give. Nothing is assumed of them."""
    EXACT = "exact"
    """Integers with no limit. Analyses compute in them; no program holds one."""


KINDS_BY_CODE = (Kind.INT, Kind.UINT, Kind.FLOAT, Kind.HANDLE, Kind.BFLOAT)
"""In the order of Halide's type codes."""

_WIDTHS = {
    Kind.INT: (8, 16, 32, 64),
    Kind.UINT: (1, 8, 16, 32, 64),
    Kind.FLOAT: (16, 32, 64),
    Kind.BFLOAT: (16,),
    Kind.HANDLE: (64,),
    Kind.OPAQUE: (0,),
    Kind.EXACT: (0,),
}


class Type(Interned):
    kind: Kind
    bits: int
    lanes: int = 1
    c_type: str = ""
    """What a handle is in C, such as `void *`."""

    is_bool: bool = derived()
    is_integer: bool = derived()
    """Signed, unsigned, bool or exact."""
    is_float: bool = derived()
    is_handle: bool = derived()
    lowest: int = derived()
    """The least value of a fixed-width integer type."""
    highest: int = derived()
    wraps: bool = derived()
    """Whether arithmetic wraps round. In int32 and int64, overflow is undefined instead."""

    def _finish(self) -> None:
        if self.bits not in _WIDTHS[self.kind] or self.lanes < 1:
            raise IRTypeError(f"there is no type {self.kind}{self.bits} with {self.lanes} lanes")
        unsigned, signed = self.kind is Kind.UINT, self.kind is Kind.INT
        initialise(self, "is_bool", self.bits == 1)
        initialise(self, "is_integer", unsigned or signed or self.kind is Kind.EXACT)
        initialise(self, "is_float", self.kind in (Kind.FLOAT, Kind.BFLOAT))
        initialise(self, "wraps", unsigned or (signed and self.bits < 32))
        initialise(self, "is_handle", self.kind is Kind.HANDLE)
        initialise(self, "lowest", -(1 << (self.bits - 1)) if signed else 0)
        initialise(self, "highest", self.lowest + (1 << self.bits) - 1)

    @property
    def element(self) -> Type:
        return self if self.lanes == 1 else self.with_lanes(1)

    def with_lanes(self, lanes: int) -> Type:
        return self if lanes == self.lanes else Type(self.kind, self.bits, lanes, self.c_type)

    def holds(self, value: int) -> bool:
        return self.lowest <= value <= self.highest or self.kind is Kind.EXACT

    def wrap(self, value: int) -> int:
        """The value of this integer type that has the same low bits."""
        return (value - self.lowest) % (1 << self.bits) + self.lowest

    def round(self, value: float) -> float:
        """The nearest value of this float type, with ties to even."""
        if self.bits == 64 or not math.isfinite(value):
            return value
        try:
            if self.kind is Kind.BFLOAT:
                unit = 2.0 ** max(math.frexp(value)[1] - 8, -133)
                value = math.copysign(round(value / unit) * unit, value)
            layout = "e" if self.kind is Kind.FLOAT and self.bits == 16 else "<f"
            return float(struct.unpack(layout, struct.pack(layout, value))[0])
        except OverflowError:
            return math.copysign(math.inf, value)

    def __str__(self) -> str:
        scalar = f"({self.c_type})" if self.is_handle else f"{self.kind}{self.bits or ''}"
        return scalar if self.lanes == 1 else f"{scalar}x{self.lanes}"

    __repr__ = __str__


def Int(bits: int, lanes: int = 1) -> Type:
    return Type(Kind.INT, bits, lanes, "")


def UInt(bits: int, lanes: int = 1) -> Type:
    return Type(Kind.UINT, bits, lanes, "")


def Float(bits: int, lanes: int = 1) -> Type:
    return Type(Kind.FLOAT, bits, lanes, "")


def BFloat(bits: int = 16, lanes: int = 1) -> Type:
    return Type(Kind.BFLOAT, bits, lanes, "")


def Bool(lanes: int = 1) -> Type:
    return UInt(1, lanes)


def Handle(c_type: str = "void *") -> Type:
    return Type(Kind.HANDLE, 64, 1, c_type)


def type_from_code(code: int, bits: int) -> Type | None:
    """The scalar type that Halide's runtime describes so, if there is one."""
    if not 0 <= code < len(KINDS_BY_CODE) or bits not in _WIDTHS[kind := KINDS_BY_CODE[code]]:
        return None
    return Handle() if kind is Kind.HANDLE else Type(kind, bits, 1, "")


BOOL = Bool()
INT32 = Int(32)
INT64 = Int(64)
OPAQUE = Type(Kind.OPAQUE, 0)
EXACT = Type(Kind.EXACT, 0)
