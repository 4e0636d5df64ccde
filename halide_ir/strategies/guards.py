"""Conditions on loop variables, of every kind that a trimming pass may try to solve."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from halide_ir.nodes import Load, Variable
from halide_ir.strategies.choices import Choices, call
from halide_ir.term import Operand, Term, as_expr, cast, maximum, minimum, select
from halide_ir.types import INT32, Float, Int, UInt

PARAMETERS = ("n", "m", "k")
DATA_BUFFERS = ("start", "stop")
DATA_SIZE = 8
"""Guards read this many elements of a data buffer."""

_ORDERS = (operator.le, operator.lt, operator.ge, operator.gt)
_RELATIONS = (*_ORDERS, operator.eq, operator.ne)
_DEEPEST = 3


def variable(name: str) -> Term:
    return Term(Variable(INT32, name))


@dataclass(frozen=True, eq=False)
class Axis:
    """Something that changes from one iteration to the next."""

    name: str
    origin: Term | None = None
    """What its values lie near, if that may be far from 0."""

    @property
    def offset(self) -> Term:
        """A small number, which can be scaled without overflow."""
        return variable(self.name) if self.origin is None else variable(self.name) - self.origin


class Guards:
    """Draws conditions on `axes`, and favours the last of them."""

    def __init__(self, choose: Choices, kinds: Sequence[str], axes: Sequence[Axis]) -> None:
        self.choose = choose
        self.kinds = kinds
        self.axes = axes

    def condition(self, depth: int = _DEEPEST) -> Term:
        if depth == 0 or not self.choose.one_in(2 if depth == _DEEPEST else 4):
            return _KINDS[self.choose.pick(self.kinds)](self)
        first = self.condition(depth - 1)
        if self.choose.one_in(5):
            return ~first
        second = self.condition(depth - 1)
        return first | second if self.choose.one_in(2) else first & second

    def axis(self) -> Axis:
        return self.choose.pick([self.axes[-1], *reversed(self.axes)])

    def parameter(self) -> Term:
        return variable(self.choose.pick(PARAMETERS))

    def invariant(self, low: int = -3, high: int = 8) -> Term:
        """A constant or a parameter."""
        if self.choose.one_in(2):
            return self.parameter()
        return Term(as_expr(self.choose.number(low, high)))

    def scaled(self) -> Term:
        offset, factor = self.axis().offset, self.choose.among(1, 1, 1, 1, 2, -1, 3, -2, 4, -3)
        return offset if factor == 1 else offset * factor

    def linear(self) -> Term:
        total = self.scaled()
        for addend in (self.scaled, self.invariant):
            if self.choose.one_in(3):
                total = self.choose.among(operator.add, operator.sub)(total, addend())
        return total

    def limit(self) -> Term:
        """What an expression in the loop variables is compared with."""
        match self.choose.number(0, 4):
            case 3:
                return self.choose.pick(self.axes).offset
            case 4:
                return self.parameter() + self.choose.number(-3, 3)
        return self.invariant()

    def compare(
        self, a: Term, b: Operand, relations: Sequence[Callable[..., Term]] = _RELATIONS
    ) -> Term:
        relation, other = self.choose.pick(relations), Term(as_expr(b, a.expr.type))
        return relation(other, a) if self.choose.one_in(2) else relation(a, other)

    def equate(self, a: Term, b: Operand) -> Term:
        """Mostly an equality."""
        return self.compare(a, b, (operator.eq,) * 6 + _RELATIONS)

    def element(self, buffer: str, axis: Axis) -> Term:
        fixed = self.choose.one_in(4)
        index = as_expr(0) if fixed else (variable(axis.name) % DATA_SIZE).expr
        return Term(Load(INT32, buffer, index))

    def affine(self) -> Term:
        match self.choose.number(0, 7):
            case 0 | 1:  # No arithmetic, so it is defined at the ends of int32.
                return self.compare(variable(self.axis().name), self.parameter())
            case 7:
                return self.compare(self.parameter(), self.invariant())
        return self.compare(self.linear(), self.limit())

    def piecewise(self) -> Term:
        a, b = self.linear(), self.limit()
        match self.choose.among("min", "max", "select", "abs", "absd"):
            case "min":
                return self.compare(minimum(a, b), self.limit())
            case "max":
                return self.compare(maximum(a, b), self.limit())
            case "select":
                return self.compare(select(self.affine(), a, b), self.limit())
            case "abs":
                size = Term(call(UInt(32), "abs", a - b))
            case _:
                size = Term(call(UInt(32), "absd", a, b))
        if self.choose.one_in(2):
            return self.compare(cast(INT32, size), self.invariant())
        return self.compare(size, cast(UInt(32), self.invariant(0)))

    def converted(self) -> Term:
        to = self.choose.among(Int(64), UInt(32), UInt(8), Int(8), Int(16), UInt(16))
        value = cast(to, variable(self.axis().name) if self.choose.one_in(2) else self.linear())
        if self.choose.one_in(2):  # Wraps within a few iterations, if the type does.
            value = self.choose.among(operator.add, operator.mul)(value, self.choose.among(50, 125))
        if self.choose.one_in(3):
            return self.compare(cast(INT32, value), self.limit())
        return self.compare(value, cast(to, self.limit()))

    def congruence(self) -> Term:
        value = variable(self.axis().name) if self.choose.one_in(3) else self.linear()
        if self.choose.one_in(3):
            residue = self.invariant(0, 2) if self.choose.one_in(2) else 0
            return self.equate(value % self.parameter(), residue)
        modulus = self.choose.among(2, 3, 4, 5, 6, -3)
        if self.choose.one_in(4):
            return self.equate(value % modulus, self.limit() % modulus)
        return self.equate(value % modulus, self.choose.number(0, abs(modulus) - 1))

    def bits(self) -> Term:
        value = self.linear()
        name = self.choose.among("", "shift_right", "shift_left", "bitwise_xor", "bitwise_or")
        if name:
            value = Term(call(INT32, name, value, self.choose.number(1, 3)))
            if self.choose.one_in(2):
                return self.compare(value, self.limit())
        mask = self.choose.among(1, 3, 7, 2, 6, 5, -4)
        masked = Term(call(INT32, "bitwise_and", value, mask))
        return self.equate(masked, self.choose.number(0, 7) & mask)

    def coefficient(self) -> Term:
        total = self.axis().offset * self.parameter()
        if self.choose.one_in(2):
            total += self.axis().offset * self.invariant(-3, 3)
        return self.compare(total, self.limit())

    def quadratic(self) -> Term:
        total = self.square()
        if self.choose.one_in(2):
            total = self.choose.among(operator.add, operator.add, operator.sub)(
                total, self.square()
            )
        radius = self.invariant(0, 6)
        bound = self.choose.among(radius, radius * radius, radius * radius)
        if self.choose.one_in(4):
            return self.compare(total, self.invariant(0, 9), [operator.ge]) & (total <= bound)
        return self.compare(total, bound)

    def square(self) -> Term:
        side = self.axis().offset
        side = side - self.invariant() if self.choose.one_in(2) else side
        return side * side * self.choose.number(2, 4) if self.choose.one_in(4) else side * side

    def quotient(self) -> Term:
        value = self.linear() if self.choose.one_in(3) else self.axis().offset
        divisor = self.parameter() if self.choose.one_in(2) else self.choose.among(2, 3, 4, -2)
        parts = [value // divisor, value % divisor]
        if self.choose.one_in(3):
            return self.compare(*parts)  # type: ignore[arg-type]
        return self.compare(self.choose.pick(parts), self.limit())

    def data_bound(self) -> Term:
        row, value = self.choose.pick(self.axes[:-1] or self.axes), self.axes[-1].offset
        start, stop = (self.element(buffer, row) for buffer in DATA_BUFFERS)
        if self.choose.one_in(2):
            return (start <= value) & (value < stop)
        return self.compare(value, self.choose.among(start, stop))

    def data_test(self) -> Term:
        value = self.element(self.choose.pick(DATA_BUFFERS), self.axis())
        if self.choose.one_in(4):
            return self.compare(cast(Float(32), value), 2.5, _ORDERS)
        return self.compare(value, self.invariant())


_KINDS: dict[str, Callable[[Guards], Term]] = {
    "affine": Guards.affine,
    "piecewise": Guards.piecewise,
    "cast": Guards.converted,
    "congruence": Guards.congruence,
    "bits": Guards.bits,
    "coefficient": Guards.coefficient,
    "quadratic": Guards.quadratic,
    "quotient": Guards.quotient,
    "data_bound": Guards.data_bound,
    "data_test": Guards.data_test,
}
GUARD_KINDS = tuple(_KINDS)
"""The names that `nests(kinds=...)` takes."""
