"""The inputs that a pair of programs takes, and which of them are numbers to choose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from halide_ir.interpreter.runtime.arrays import ELEMENT_TYPES
from halide_ir.interpreter.runtime.descriptors import type_code
from halide_ir.nodes import EQ, Allocate, Call, Expr, IntImm, Load, Node, Store, Variable
from halide_ir.signature import signature
from halide_ir.traversal import walk
from halide_ir.types import INT32, Kind, Type
from trim_noops.verification.programs import Program, entry_of, is_user_call

_MAX_RANK = 16
_TYPES_BY_CODE = {type_code(element): element for element in ELEMENT_TYPES.values()}


class Shaped(NamedTuple):
    """A buffer that comes with a descriptor."""

    element: Type
    mins: list[Variable]
    extents: list[Variable]
    is_written: bool


class Interface:
    def __init__(self, programs: Sequence[Program]) -> None:
        self.parameters: dict[str, Type] = {}
        self.flat: dict[str, Type] = {}
        """The buffers that are only indexed, with their element types."""
        described: list[str] = []
        for program in reversed(programs):  # Where they disagree, the first has the last word.
            needs = signature(entry_of(program))
            for name, of in needs.parameters.items():
                if not name.startswith("::"):  # That is a func's address.
                    self.parameters[name] = of
            self.flat |= needs.buffers
            described += needs.descriptors
        nodes = [node for program in programs for node in walk(program)]
        self.shaped = {name: _shaped(name, nodes) for name in sorted(set(described))}
        self.parameters = dict(sorted(self.parameters.items()))
        self.flat = {name: self.flat[name] for name in sorted(self.flat) if name not in self.shaped}
        self.extents = [extent for buffer in self.shaped.values() for extent in buffer.extents]
        self.mins = [low for buffer in self.shaped.values() for low in buffer.mins]
        self.integers = [
            Variable(of, name)
            for name, of in self.parameters.items()
            if of.is_integer and of.lanes == 1
        ]
        self.knobs = [*self.integers, *self.extents, *self.mins]
        """The integers that decide the course of a run, as the variables that stand for them."""
        self.depends_on_seed = any(isinstance(n, Allocate) or is_user_call(n) for n in nodes)
        self.constants = sorted({n.value for n in nodes if isinstance(n, IntImm)}, key=_by_size)


def _by_size(value: int) -> tuple[int, int]:
    return abs(value), value


def queried_field(node: Node) -> tuple[str, str] | None:
    """For a call that reads a descriptor `NAME.buffer`: NAME and the field, such as `extent`."""
    match node:
        case Call(_, function, (Variable(_, handle), *_)) if handle.endswith(".buffer"):
            field = function.removeprefix("_halide_buffer_").removeprefix("get_")
            return (handle.removesuffix(".buffer"), field) if field != function else None
    return None


def _shaped(name: str, nodes: Sequence[Node]) -> Shaped:
    """What the program checks about a buffer counts for more than how it uses it."""
    checked: dict[str, int] = {}
    accessed, rank, is_written = [], 0, False
    for node in nodes:
        match node:
            case Load(of, buffer) | Store(buffer, _, Expr(type=of)) if buffer == name:
                accessed += [of.element] if of.kind is not Kind.OPAQUE else []
                is_written |= isinstance(node, Store)
            case EQ(subject, IntImm(_, value)):
                owner, field = _field_in(subject)
                if owner == name:
                    checked.setdefault(field, value)
            case Call(_, _, (_, IntImm(_, dimension))) if _field_in(node)[0] == name:
                rank = max(rank, dimension + 1)
    element = _TYPES_BY_CODE.get(checked.get("type", 0) & 0xFFFF) or next(iter(accessed), INT32)
    dimensions = range(min(checked.get("dimensions", rank or bool(accessed)), _MAX_RANK))
    mins, extents = (
        [Variable(INT32, f"{name}.{field}.{dimension}") for dimension in dimensions]
        for field in ("min", "extent")
    )
    return Shaped(element, mins, extents, is_written)


def _field_in(expr: Expr) -> tuple[str, str]:
    """Halide names the let that holds a field after it, as in `f.type`."""
    owner, _, field = expr.name.rpartition(".") if isinstance(expr, Variable) else ("", "", "")
    return queried_field(expr) or (owner, field)
