"""The decisions that every generator is made of. Each shrinks towards its plainest outcome."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from halide_ir.nodes import Call, Expr
from halide_ir.term import Operand, as_expr
from halide_ir.types import Type

T = TypeVar("T")

BUFFER_SIZE = 1024
"""Generated programs index below this, and generated buffers are this long."""


class Choices:
    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def number(self, low: int, high: int) -> int:
        """Both ends included. Shrinks towards 0."""
        return self._draw(st.integers(low, high))

    def among(self, *options: T) -> T:
        return self.pick(options)

    def pick(self, options: Sequence[T]) -> T:
        """Shrinks towards the first."""
        return options[self.number(0, len(options) - 1)]

    def one_in(self, count: int) -> bool:
        """Shrinks towards False."""
        return self.number(1, count) == count


def call(result: Type, name: str, *args: Operand) -> Expr:
    return Call(result, name, tuple(as_expr(arg) for arg in args))


def check_depth(max_depth: int, lowest: int, highest: int) -> None:
    if not (isinstance(max_depth, int) and lowest <= max_depth <= highest):
        raise InvalidArgument(f"max_depth runs from {lowest} to {highest}, not {max_depth!r}")
