"""Well-typed expressions of any number type."""

from __future__ import annotations

from typing import Protocol

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from halide_ir import nodes
from halide_ir.interpreter.runtime.arrays import ELEMENT_TYPES
from halide_ir.nodes import Expr, constant
from halide_ir.strategies.choices import BUFFER_SIZE, Choices, call, check_depth
from halide_ir.types import BOOL, INT32, Bool, Int, Kind, Type, UInt

_SCALARS = (INT32, *(scalar for scalar in ELEMENT_TYPES.values() if scalar is not INT32))
_COMPARISONS = (nodes.LT, nodes.LE, nodes.EQ, nodes.NE, nodes.GT, nodes.GE)
_ARITHMETIC = (nodes.Add, nodes.Sub, nodes.Mul, nodes.Min, nodes.Max, nodes.Div, nodes.Mod)
_INTEGER_CALLS = (
    "bitwise_and", "bitwise_or", "bitwise_xor", "saturating_add", "saturating_sub",
    "halving_add", "halving_sub", "rounding_halving_add",
)  # fmt: skip
_STRICT_CALLS = ("strict_add", "strict_sub", "strict_mul", "strict_min", "strict_max")
_DEEPEST = 12


def expressions(
    type: Type | None = None, *, max_depth: int = 4, loads: bool = True
) -> st.SearchStrategy[Expr]:
    """Pure expressions of a scalar or vector number type, or of any if `type` is None.

    Free variables are scalars: `x`, `y` and `z` are int32, and `x_uint8` and so on are what they
    say. Loads, unless turned off, stay inside the buffers that `inputs_for` makes.
    """
    if type is not None and not (isinstance(type, Type) and type.element in _SCALARS):
        raise InvalidArgument(f"expected a number type, such as Int(32) or Float(32, 4): {type!r}")
    check_depth(max_depth, 0, _DEEPEST)

    @st.composite
    def expression(draw: st.DrawFn) -> Expr:
        choose = Choices(draw)
        wanted = type or choose.pick(_SCALARS).with_lanes(choose.among(1, 1, 1, 2, 4))
        return _Generator(choose, loads).of(wanted, max_depth)

    return expression()


class _Form(Protocol):
    def __call__(self, wanted: Type, depth: int) -> Expr:
        """An expression of that type, from operands no deeper than that."""


class _Generator:
    def __init__(self, choose: Choices, loads: bool) -> None:
        self.choose = choose
        self.loads = loads
        self.bound: dict[str, Type] = {}

    def of(self, wanted: Type, depth: int) -> Expr:
        if depth == 0 or self.choose.number(0, depth + 1) == 0:
            return self.leaf(wanted)
        return self.choose.pick(self.forms(wanted))(wanted, depth - 1)

    def forms(self, wanted: Type) -> list[_Form]:
        """A form that is listed more often is drawn more often."""
        forms: list[_Form]
        if wanted.is_bool:
            forms = [self.comparison] * 4 + [self.logical] * 3 + [self.negation]
        elif wanted.is_integer:
            forms = [self.arithmetic] * 8 + [self.integer_call, self.shift, self.resizing_call]
        else:
            forms = [self.arithmetic] * 6 + [self.float_call]
        forms += [self.select, self.cast, self.let, self.tag]
        if self.loads and not wanted.is_bool:
            forms.append(self.load)
        forms += [self.spread, self.spread, self.shuffle] if wanted.lanes > 1 else []
        return [*forms, self.reduction] if wanted.lanes == 1 and wanted.is_integer else forms

    def leaf(self, wanted: Type) -> Expr:
        if self.choose.one_in(3):
            return constant(wanted, self.number(wanted.element))
        names = [name for name, bound in self.bound.items() if bound is wanted]
        if wanted.lanes == 1:
            free = [letter if wanted is INT32 else f"{letter}_{wanted}" for letter in "xyz"]
            names += [name for name in free if name not in self.bound]
        if names:
            return nodes.Variable(wanted, self.choose.pick(names))
        return constant(wanted, 0) if wanted.lanes == 1 else self.spread(wanted, 0)

    def number(self, scalar: Type) -> int | float:
        if scalar.is_float:
            return self.choose.number(-16, 16) / 4
        if self.choose.one_in(6 if scalar.wraps else 16):
            return self.choose.among(scalar.highest, scalar.lowest)
        return self.choose.number(max(scalar.lowest, -8), min(scalar.highest, 8))

    def pair(self, wanted: Type, depth: int) -> tuple[Expr, Expr]:
        """Sometimes the same operand twice, since many rewrites look for that."""
        first = self.of(wanted, depth)
        return first, first if self.choose.one_in(10) else self.of(wanted, depth)

    def other_type(self, wanted: Type) -> Type:
        return self.choose.pick([INT32] * 4 + list(_SCALARS)).with_lanes(wanted.lanes)

    def arithmetic(self, wanted: Type, depth: int) -> Expr:
        operator = self.choose.pick(_ARITHMETIC)
        if wanted.is_float and operator in (nodes.Div, nodes.Mod):  # Never by zero.
            divisor = constant(wanted, self.choose.among(2, 4, -0.5))
            return operator(self.of(wanted, depth), divisor)
        return operator(*self.pair(wanted, depth))

    def comparison(self, wanted: Type, depth: int) -> Expr:
        compared = self.other_type(wanted)
        operator = self.choose.pick(_COMPARISONS[2:4] if compared.is_bool else _COMPARISONS)
        return operator(*self.pair(compared, depth))

    def logical(self, wanted: Type, depth: int) -> Expr:
        return self.choose.among(nodes.And, nodes.Or)(*self.pair(wanted, depth))

    def negation(self, wanted: Type, depth: int) -> Expr:
        return nodes.Not(self.of(wanted, depth))

    def select(self, wanted: Type, depth: int) -> Expr:
        condition = self.of(self.choose.among(Bool(wanted.lanes), BOOL), depth)
        parts = condition, *self.pair(wanted, depth)
        if self.choose.one_in(5):
            return call(wanted, "if_then_else", *parts)
        return nodes.Select(*parts)

    def cast(self, wanted: Type, depth: int) -> Expr:
        value = self.of(self.other_type(wanted), depth)
        if value.type.is_float and wanted.is_integer:  # Undefined unless it fits.
            value = nodes.Max(nodes.Min(value, constant(value.type, 100)), constant(value.type, 0))
        return value if value.type is wanted else nodes.Cast(wanted, value)

    def let(self, wanted: Type, depth: int) -> Expr:
        name = self.choose.among("t", "u", "x")
        value = self.of(self.other_type(wanted) if self.choose.one_in(3) else wanted, depth)
        outer, self.bound = self.bound, {**self.bound, name: value.type}
        body = self.of(wanted, depth)
        self.bound = outer
        return nodes.Let(name, value, body)

    def tag(self, wanted: Type, depth: int) -> Expr:
        name = self.choose.among("likely", "likely_if_innermost")
        return call(wanted, name, self.of(wanted, depth))

    def load(self, wanted: Type, depth: int) -> Expr:
        indices = Int(32, wanted.lanes)
        index = nodes.Mod(self.of(indices, depth), constant(indices, BUFFER_SIZE))
        masked = wanted.lanes > 1 and self.choose.one_in(4)
        predicate = self.of(Bool(wanted.lanes), depth) if masked else None
        load = nodes.Load(wanted, f"in_{wanted.element}", index, predicate)
        # What a masked-off lane holds is not defined, so it must not be used.
        return nodes.Select(predicate, load, constant(wanted, 0)) if predicate else load

    def integer_call(self, wanted: Type, depth: int) -> Expr:
        if self.choose.one_in(5):
            name = self.choose.among("bitwise_not", "popcount", "count_leading_zeros")
            return call(wanted, name, self.of(wanted, depth))
        return call(wanted, self.choose.pick(_INTEGER_CALLS), *self.pair(wanted, depth))

    def shift(self, wanted: Type, depth: int) -> Expr:
        name = self.choose.among("shift_right", "shift_left", "rounding_shift_right")
        counts = self.choose.among(wanted, UInt(wanted.bits, wanted.lanes))
        count = constant(counts, self.choose.number(0, 7))
        return call(wanted, name, self.of(wanted, depth), count)

    def resizing_call(self, wanted: Type, depth: int) -> Expr:
        """An intrinsic whose operands may have another type than its result."""
        signed = Int(wanted.bits, wanted.lanes)
        names = ["saturating_cast"]
        names += ["abs", "absd"] if wanted.kind is Kind.UINT else []
        names += ["widening_add", "widening_mul"] if wanted.bits > 8 else []
        match name := self.choose.pick(names):
            case "saturating_cast":
                source = self.choose.among(Int, UInt)(self.choose.among(32, 16, 64), wanted.lanes)
                return call(wanted, name, self.of(source, depth))
            case "abs":
                return call(wanted, name, self.of(signed, depth))
            case "absd":
                return call(wanted, name, *self.pair(self.choose.among(signed, wanted), depth))
        return call(wanted, name, *self.pair(wanted.replace(bits=wanted.bits // 2), depth))

    def float_call(self, wanted: Type, depth: int) -> Expr:
        if self.choose.one_in(2):
            return call(wanted, self.choose.pick(_STRICT_CALLS), *self.pair(wanted, depth))
        names = ["abs", "round"]
        if wanted.kind is Kind.FLOAT:
            names += [f"{name}_f{wanted.bits}" for name in ("floor", "ceil", "trunc")]
        return call(wanted, self.choose.pick(names), self.of(wanted, depth))

    def spread(self, wanted: Type, depth: int) -> Expr:
        """A vector made from scalars."""
        base = self.of(wanted.element, depth)
        if wanted.is_integer and not wanted.is_bool and self.choose.one_in(2):
            return nodes.Ramp(base, self.of(wanted.element, depth), wanted.lanes)
        return nodes.Broadcast(base, wanted.lanes)

    def shuffle(self, wanted: Type, depth: int) -> Expr:
        last = 2 * wanted.lanes - 1
        indices = tuple(self.choose.number(0, last) for _ in range(wanted.lanes))
        return nodes.Shuffle(self.pair(wanted, depth), indices)

    def reduction(self, wanted: Type, depth: int) -> Expr:
        operation = self.choose.pick(("and", "or") if wanted.is_bool else ("add", "min", "max"))
        return nodes.VectorReduce(operation, self.of(wanted.with_lanes(2), depth), 1)
