"""Operators and casts: in C's own spelling where that means the same, and else by a function."""

from __future__ import annotations

import operator
from collections.abc import Callable

from halide_ir import Kind, Type, UInt
from halide_ir.types import BOOL, INT32, INT64
from trim_noops.native.bounds import linear
from trim_noops.native.bounds.facts import Fact, clash
from trim_noops.native.bounds.linear import Linear
from trim_noops.native.errors import unsupported
from trim_noops.native.writing import syntax
from trim_noops.native.writing.function import Function
from trim_noops.native.writing.syntax import c_type, declarator
from trim_noops.native.writing.values import Binding, Value

_NAMES = {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "mod", "min": "min", "max": "max"}
_EXACT: dict[str, Callable[[Linear, Linear], Linear]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": linear.product,
    "/": linear.quotient,
    "%": linear.remainder,
    "min": linear.minimum,
    "max": linear.maximum,
}


def integer(of: Type, value: int) -> Value:
    narrow = integer(INT32, value) if of is INT64 and INT32.holds(value) else None
    return Value(of, syntax.integer(of, value), Binding.NAME, Linear(value), narrow=narrow)


class Operators:
    def __init__(self, function: Function) -> None:
        self._library, self._prover = function.library, function.prover

    def opaque(self, of: Type, text: str, binding: Binding = Binding.UNARY) -> Value:
        """A value of which nothing is known but its type."""
        return Value(of, text, binding, self._prover.unknown(of) if of.is_integer else None)

    def call(self, name: str, result: Type, *operands: Value) -> Value:
        """An operation of the library's."""
        types = [operand.type for operand in operands]
        if not operands or not (function := self._library.operation(name, result, types)):
            raise unsupported(f"{name} of ({', '.join(map(str, types))})")
        return self.opaque(result, f"{function}({', '.join(each.text for each in operands)})")

    def binary(self, symbol: str, a: Value, b: Value) -> Value:
        if symbol in ("&&", "||"):
            return self._logical(symbol, a, b)
        if symbol not in _NAMES:
            return self._comparison(symbol, a, b)
        if a.type.is_integer:
            return self._integer(symbol, a, b)
        if symbol in ("%", "min", "max"):
            return self.call(_NAMES[symbol], a.type, a, b)
        result = _infix(symbol, a, b)
        # C may keep a half's extra digits until it is told to drop them.
        return Value(a.type, f"(_Float16)({result.text})") if a.type.bits == 16 else result

    def negation(self, a: Value) -> Value:
        if a.constant is not None:
            return integer(BOOL, 1 - a.constant)
        text = f"!{a.within(Binding.UNARY)}"
        return Value(BOOL, text, Binding.UNARY, -a.exact + 1, a.if_false, a.if_true)

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        test, first, second = (each.within(Binding.SUM) for each in (condition, a, b))
        text = f"{test} ? {first} : {second}"
        if a.type.bits >= 32 or a.type.is_float:
            return Value(a.type, text, Binding.CHOICE, self.either(condition, a, b))
        return Value(a.type, f"({c_type(a.type)})({text})", form=self.either(condition, a, b))

    @staticmethod
    def either(condition: Value, a: Value, b: Value) -> Linear | None:
        return a.form and linear.select(condition.exact - 1, a.exact, b.exact)

    def cast(self, to: Type, a: Value) -> Value:
        if to is a.type or (to.is_handle and a.type.is_handle):
            return a
        if to.is_handle or a.type.is_handle:
            raise unsupported(f"a cast from {a.type} to {to}")
        if to.is_integer and a.constant is not None:
            return integer(to, to.wrap(a.constant))
        if to.is_bool:
            return self.opaque(to, f"(bool)({self.cast(UInt(8), a).text} & 1)")
        result = self.opaque(to, f"({c_type(to)}){a.within(Binding.UNARY)}")
        if to.is_integer and a.type.is_integer:
            source = a.narrowest if to.bits > a.type.bits else a.cast_from or a.type
            result = result._replace(cast_from=source if source.bits < to.bits else None)
        if to is INT64 and a.type is INT32:
            return result._replace(form=a.form, narrow=a)
        if to.is_integer and a.form is not None:
            # A bound that was worked out in 64 bits is meant to fit; other casts may mean to wrap.
            hoped = a.type is INT64 and to is INT32 and not self._prover.trusting
            if (self._prover.ensure_fits if hoped else self._prover.always_fits)(a.form, to):
                return result._replace(form=a.form)
        return result

    def reinterpret(self, to: Type, a: Value) -> Value:
        if a.type.is_integer and to.is_integer:
            return self.cast(to, a)
        if a.type.is_handle and to.is_handle:
            return a
        if to.is_handle and a.constant == 0:
            return Value(to, "(void *)0")
        fields = f"{declarator(c_type(a.type), 'from')}; {declarator(c_type(to), 'to')};"
        body = f"union {{ {fields} }} bits = {{a}};\n    return bits.to;"
        return self.opaque(to, f"{self._library.function('bits', to, [a.type], body)}({a.text})")

    def _integer(self, symbol: str, a: Value, b: Value) -> Value:
        of, prover = a.type, self._prover
        exact = _EXACT[symbol](a.exact, b.exact)
        if not exact.terms:
            return integer(of, of.wrap(exact.constant))
        if symbol == "+" and 0 in (a.constant, b.constant):
            return b if a.constant == 0 else a
        if symbol == "max" and of is INT32 and a.exact == -b.exact:
            return Value(of, f"__builtin_abs({a.text})", form=exact)
        if symbol in ("min", "max"):
            return self.call(symbol, of, a, b)._replace(form=exact)
        if symbol in "/%":
            result = self._division(symbol, a, b)
            overflows = symbol == "/" and b.exact.low < 0 and not self._fits(exact, of)
            return result if overflows else result._replace(form=exact)
        is_wide_product = symbol == "*" and of is UInt(64)  # Bounds multiply 63 bits at most.
        if not is_wide_product and not of.is_bool and self._fits(exact, of):
            return _infix(symbol, a, b)._replace(form=exact)
        if of.kind is Kind.UINT and of.bits >= 32:
            return _infix(symbol, a, b)._replace(form=prover.unknown(of))
        return self.call(_NAMES[symbol], of, a, b)

    def _fits(self, exact: Linear, of: Type) -> bool:
        return (self._prover.always_fits if of.wraps else self._prover.ensure_fits)(exact, of)

    def _division(self, symbol: str, a: Value, b: Value) -> Value:
        of, facts, by = a.type, self._prover.facts, b.constant or 0
        if not of.is_bool and facts.proves(b.exact - 1) and facts.proves(a.exact):
            return _infix(symbol, a, b)
        if by > 1 and by.bit_count() == 1:
            tail = f">> {by.bit_length() - 1}" if symbol == "/" else f"& {by - 1}"
            return Value(of, f"({a.within(Binding.UNARY)} {tail})")
        return self.call(_NAMES[symbol], of, a, b)

    def _comparison(self, symbol: str, a: Value, b: Value) -> Value:
        left, right = (f"({v.text})" if v.text[0] == "!" else v.within(Binding.SUM) for v in (a, b))
        result = self.opaque(BOOL, f"{left} {symbol} {right}", Binding.COMPARISON)
        if a.form is None:
            return result
        lesser, greater = (a, b) if symbol[0] == "<" else (b, a)
        margin = int(symbol in ("<", ">"))
        gap = greater.exact - lesser.exact - margin
        low = max(gap.low, greater.limits[0] - lesser.limits[1] - margin)
        high = min(gap.high, greater.limits[1] - lesser.limits[0] - margin)
        if symbol in ("==", "!="):
            if low > 0 or high < 0 or low == high or a.skips(b.constant) or b.skips(a.constant):
                return integer(BOOL, (low == high == 0) == (symbol == "=="))
            equal, unequal = (Fact(gap), Fact(-gap)), (Fact(gap, nonzero=True),)
            if symbol == "!=":
                return result._replace(if_true=unequal, if_false=equal)
            return result._replace(if_true=equal, if_false=unequal)
        if low >= 0 or high < 0:
            return integer(BOOL, low >= 0)
        return result._replace(if_true=(Fact(gap),), if_false=(Fact(-gap - 1),))

    def _logical(self, symbol: str, a: Value, b: Value) -> Value:
        for fixed, other in ((a, b), (b, a)):
            if fixed.constant is not None:
                return other if fixed.constant == (symbol == "&&") else fixed
        facts = a.if_true + b.if_true if symbol == "&&" else a.if_false + b.if_false
        if clash(facts):  # clang would warn of it.
            return integer(BOOL, symbol == "||")
        binding = Binding.AND if symbol == "&&" else Binding.OR
        left, right = (
            v.text if v.binding is binding else v.within(Binding.COMPARISON) for v in (a, b)
        )
        result = self.opaque(BOOL, f"{left} {symbol} {right}", binding)
        if symbol == "&&":
            return result._replace(if_true=tuple(dict.fromkeys(facts)))
        return result._replace(if_false=tuple(dict.fromkeys(facts)))


def _infix(symbol: str, a: Value, b: Value) -> Value:
    of, binding = a.type, Binding.SUM if symbol in "+-" else Binding.PRODUCT
    if b.narrow:
        b = b.narrow
    elif a.narrow:
        a = a.narrow
    return Value(of, f"{a.within(binding)} {symbol} {b.within(Binding(binding - 1))}", binding)
