"""C expressions, each with what is known of its value."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import NamedTuple

from halide_ir import Type
from trim_noops.native.bounds.facts import Fact
from trim_noops.native.bounds.linear import Linear


class Binding(enum.IntEnum):
    """How loosely an expression holds together."""

    NAME = 0
    """An identifier or a constant, which may be repeated for free."""
    UNARY = 1
    PRODUCT = 2
    SUM = 3
    COMPARISON = 4
    AND = 5
    OR = 6
    CHOICE = 7


@dataclass(eq=False)
class Memory:
    """An array of the caller's, or an allocation. Its uses fill in the last fields."""

    name: str
    pointer: str
    size: Value
    """In elements."""
    element: Type | None = None
    written: bool = False
    freed: bool = False
    descriptor: str = ""
    """The identifier of its descriptor, if the program asks for one."""
    aliased: bool = False
    """Whether it may be reached other than through `pointer`."""


class Value(NamedTuple):
    type: Type
    text: str
    binding: Binding = Binding.UNARY
    form: Linear | None = None
    """What an integer equals."""
    if_true: tuple[Fact, ...] = ()
    if_false: tuple[Fact, ...] = ()
    memory: Memory | None = None
    """What a handle points to."""
    describes: Memory | None = None
    narrow: Value | None = None
    """An int32 that this int64 equals. Beside another int64, C needs no cast for it."""
    cast_from: Type | None = None
    """This integer is a cast of some value of that type. gcc warns of tests that this decides."""

    def within(self, loosest: Binding) -> str:
        """The text, as the operand of an operator that takes nothing looser."""
        return self.text if self.binding <= loosest else f"({self.text})"

    @property
    def exact(self) -> Linear:
        assert self.form is not None, self.type
        return self.form

    @property
    def narrowest(self) -> Type:
        """A type that holds this integer, which its form may not show."""
        source = self.cast_from or self.type
        is_kept = self.type.holds(source.lowest) and self.type.holds(source.highest)
        return source if is_kept else self.type

    @property
    def limits(self) -> tuple[int, int]:
        low, high = self.exact.low, self.exact.high
        return max(low, self.narrowest.lowest), min(high, self.narrowest.highest)

    def skips(self, number: int | None) -> bool:
        """Whether a cast keeps it from being this number: no int8 becomes the uint32 128."""
        source = self.cast_from or self.type
        return number is not None and self.type.wrap(source.wrap(number)) != number

    @property
    def constant(self) -> int | None:
        return None if self.form is None or self.form.terms else self.form.constant
