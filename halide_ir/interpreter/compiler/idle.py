"""Whether a store does work, or is an identity by construction.

A store is an identity if it writes back what is there whatever the buffers hold. Parameters
and loop variables count with their present values, and so does a test, unless it reads the
buffer being stored to: then it may go either way. The answer is found after the value has been
computed, by going back through the registers that it came from. In doubt, a store works.
"""

from __future__ import annotations

import enum
import math
from typing import Any

from halide_ir.interpreter.compiler.code import Registers, Value, lane_of
from halide_ir.nodes import TAGS
from halide_ir.traversal import Recursion, run
from halide_ir.types import Kind, Type


class _Form(enum.Enum):
    """What is known of a lane, if it is not a number that no data can change."""

    OLD = enum.auto()
    """It is what the element being stored to holds."""
    ANY = enum.auto()


OLD, ANY = _Form.OLD, _Form.ANY

_COMMUTATIVE = {
    "+", "*", "min", "max", "&&", "||", "bitwise_and", "bitwise_or", "bitwise_xor",
    "saturating_add", "widening_add", "widening_mul", "strict_add", "strict_mul",
}  # fmt: skip
_IDEMPOTENT = {"min", "max", "&&", "||", "bitwise_and", "bitwise_or"}
_NEUTRAL = {
    **dict.fromkeys(["+", "-", "||", "bitwise_or", "bitwise_xor", "shift_left", "shift_right"], 0),
    **dict.fromkeys(["saturating_add", "saturating_sub", "widening_add", "widening_sub"], 0),
    **dict.fromkeys(["widen_right_add", "widen_right_sub"], 0),
    **dict.fromkeys(["*", "/", "&&", "widening_mul", "widen_right_mul"], 1),
    **dict.fromkeys(["strict_mul", "strict_div"], 1),
}
_ABSORBING = {"*": 0, "widening_mul": 0, "widen_right_mul": 0, "bitwise_and": 0, "&&": 0, "||": 1}


def may_go_either_way(
    test: Value, lane: int, buffers: frozenset[str], registers: Registers
) -> bool:
    """Whether other contents of `buffers` could give the test another outcome."""
    return isinstance(run(_Inspection(registers, buffers).form(test, lane, True)), _Form)


def is_identity(
    value: Value, lane: int, buffer: str, element: tuple[int, int], old: Any, registers: Registers
) -> bool:
    """Whether a lane of `value` must be `old`, which is at this address and index of `buffer`."""
    if value.type.is_handle or not _same(lane_of(registers[value.slot], lane), old):
        return False
    inspection = _Inspection(registers, frozenset([buffer]), value.type.element, element, old)
    return run(inspection.form(value, lane, False)) is OLD


class _Inspection:
    def __init__(
        self,
        registers: Registers,
        stored_to: frozenset[str],
        element_type: Type | None = None,
        element: tuple[int, int] | None = None,
        old: Any = None,
    ) -> None:
        self._registers, self._stored_to = registers, stored_to
        self._type, self._element, self._old = element_type, element, old
        self._forms: dict[tuple[Value, int, bool], Any] = {}

    def form(self, value: Value, lane: int, in_test: bool) -> Recursion[Any]:
        if self._stored_to.isdisjoint(value.reads) if in_test else not value.reads:
            return self._content(value, lane)
        if (value, lane, in_test) not in self._forms:
            self._forms[value, lane, in_test] = yield from self._derive(value, lane, in_test)
        return self._forms[value, lane, in_test]

    def _content(self, value: Value, lane: int) -> Any:
        content = lane_of(self._registers[value.slot], lane)
        return ANY if isinstance(content, Exception) else content

    def _derive(self, value: Value, lane: int, in_test: bool) -> Recursion[Any]:
        operation, operands = value.operation, value.operands
        if value.picks:
            at, lane = value.picks[lane if len(value.picks) > 1 else 0]
            return (yield self.form(operands[at], lane, in_test))
        if operation == "load":
            return OLD if not in_test and self._loads_old(value, lane) else ANY
        if operation in TAGS or operation == "return_second":
            return (yield self.form(operands[operation == "return_second"], lane, in_test))
        if operation in ("select", "mux"):
            choice, arms = (yield self.form(operands[0], lane, True)), operands[1:]
            if choice is not ANY:
                place = int(not choice) if operation == "select" else choice
                arms = [arms[place if 0 <= place < len(arms) else -1]]
            forms = []
            for arm in arms:
                forms.append((yield self.form(arm, lane, in_test)))
            return forms[0] if all(repr(form) == repr(forms[0]) for form in forms) else ANY
        if not operands or any(v.type.lanes not in (1, value.type.lanes) for v in operands):
            return ANY
        forms = []
        for operand in operands:
            forms.append((yield self.form(operand, lane, in_test)))
        if OLD not in forms and ANY not in forms:
            return self._content(value, lane)
        return self._combine(operation, value.type, forms)

    def _loads_old(self, load: Value, lane: int) -> bool:
        address, index, *mask = [self._content(operand, lane) for operand in load.operands]
        return (
            (address, index) == self._element
            and all(mask)
            and load.type.element is self._type
            and _same(self._content(load, lane), self._old)
        )

    def _combine(self, operation: str, result: Type, forms: list[Any]) -> Any:
        if operation in _ABSORBING and _ABSORBING[operation] in forms:
            return _ABSORBING[operation]
        if self._type is None or OLD not in forms or ANY in forms:
            return ANY
        if operation in ("cast", "saturating_cast"):
            return OLD if _can_hold(result, self._type) else ANY
        if len(forms) != 2:
            return ANY
        a, b = forms
        if a is b:
            return OLD if operation in _IDEMPOTENT else ANY
        if b is OLD and operation in _COMMUTATIVE:
            a, b = b, a
        return OLD if a is OLD and _is_neutral(operation, b, self._type) else ANY


def _same(a: Any, b: Any) -> bool:
    return bool(a == b or (a != a and b != b))


def _is_neutral(operation: str, operand: Any, of: Type) -> bool:
    """Whether it leaves every left operand of that type as it is."""
    lowest, highest = (-math.inf, math.inf) if of.is_float else (of.lowest, of.highest)
    match operation:
        case "min":
            return bool(operand >= highest)
        case "max":
            return bool(operand <= lowest)
        case "bitwise_and":
            return bool(operand == -1 or (of.kind is Kind.UINT and operand & highest == highest))
        case "strict_add" | "strict_sub":
            return operand == 0 and (math.copysign(1, operand) < 0) == (operation == "strict_add")
    return bool(operand == _NEUTRAL.get(operation))


def _can_hold(wide: Type, narrow: Type) -> bool:
    if wide.element is narrow:
        return True
    if wide.is_float:
        return wide.bits > narrow.bits and wide.kind is Kind.FLOAT
    return not narrow.is_float and wide.holds(narrow.lowest) and wide.holds(narrow.highest)
