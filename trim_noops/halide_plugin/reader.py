"""From Halide's nodes to ours."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import halide_ir as ir
from halide_ir import Block, Expr, Node, Purity, Stmt, Type
from halide_ir.nodes import EMPTY, constant_value
from halide_ir.nodes.purity import purity_of
from halide_ir.types import KINDS_BY_CODE
from trim_noops.halide_plugin.records import (
    ABSENT,
    DEVICES,
    LOOP_KINDS,
    MEMORIES,
    PLAIN,
    REDUCTIONS,
    BridgeError,
    CallType,
    Message,
    Op,
    Origins,
    Record,
    to_bytes,
)

_LARGEST_ALIGNMENT = 1 << 30


def read(request: Message) -> tuple[Block, Origins]:
    """The statement in a request, and what is needed to send a changed one back."""
    reader = _Reader(list(request.strings()))
    reader.add(request.records())
    return reader.block(request.root), reader.origins


class _Link(NamedTuple):
    """A statement and what follows it. Only a whole chain of these is made into a Block."""

    first: Stmt
    rest: int


class _Reader:
    def __init__(self, strings: list[str]) -> None:
        self.strings = strings
        self.origins = Origins(strings)
        self.values: list[Any] = []
        self.types: dict[int, Type] = {}

    def add(self, records: Iterable[Record]) -> None:
        values, ids = self.values, self.origins.ids
        value: Node | _Link
        for number, record in enumerate(records):
            if plain := PLAIN.get(record.op):
                value = plain(*map(values.__getitem__, record.children))
            else:
                value = self._convert(record)
            if not isinstance(value, _Link):
                ids.setdefault(value, number)
            values.append(value)
        self.origins.record_count = len(values)

    def block(self, number: int) -> Block:
        """The statement with that number, flattened.

        An allocation may come to reach further than it did. Its memory does not, since lowering
        has given every allocation a `free`.
        """
        if number == ABSENT:
            return EMPTY
        parts, value = [], self.values[number]
        while isinstance(value, _Link):
            parts.append(value.first)
            value = self.values[value.rest]
        block = ir.splice([*parts, value])
        self.origins.ids.setdefault(block, number)
        return block

    def _convert(self, record: Record) -> Node | _Link:
        op, type_word, name_id, _, children, numbers = record
        name = self.strings[name_id]
        operands: list[Any] = [None if at == ABSENT else self.values[at] for at in children]
        match op:
            case Op.VARIABLE:
                self._keep_model(Op.VARIABLE, name, record)
                return ir.Variable(self._type(type_word), name)
            case Op.INT | Op.UINT:
                of_type = self._type(type_word)
                return ir.IntImm(of_type, of_type.wrap(numbers[0]))
            case Op.FLOAT:
                (value,) = struct.unpack("d", struct.pack("q", *numbers))
                return ir.FloatImm(self._type(type_word), value)
            case Op.STRING:
                return ir.StringImm(to_bytes(name))
            case Op.LET_STMT:
                return _Link(ir.LetStmt(name, operands[0]), children[1])
            case Op.BLOCK:
                first = operands[0]
                first = self.block(children[0]) if isinstance(first, _Link) else first
                return _Link(first, children[1])
            case Op.CALL:
                self._keep_model(Op.CALL, name, record)
                purity = _purity(name, numbers[0], operands)
                return ir.Call(self._type(type_word), name, tuple(operands), purity)
            case Op.LOAD:
                self._keep_model(Op.LOAD, name, record)
                index, mask = operands
                hint = _alignment(index, *numbers)
                return ir.Load(self._type(type_word), name, index, _unless_true(mask), hint)
            case Op.STORE:
                self._keep_model(Op.LOAD, name, record)
                index, mask, stored = operands
                hint = _alignment(index, *numbers)
                return ir.Store(name, index, stored, _unless_true(mask), hint)
            case Op.CAST:
                return ir.Cast(self._type(type_word), operands[0])
            case Op.REINTERPRET:
                return ir.Reinterpret(self._type(type_word), operands[0])
            case Op.BROADCAST:
                return ir.Broadcast(operands[0], numbers[0])
            case Op.RAMP:
                return ir.Ramp(operands[0], operands[1], numbers[0])
            case Op.SHUFFLE:
                return ir.Shuffle(tuple(operands), tuple(numbers))
            case Op.VECTOR_REDUCE:
                lanes = self._type(type_word).lanes
                return ir.VectorReduce(REDUCTIONS[numbers[0]], operands[0], lanes)
            case Op.LET:
                return ir.Let(name, *operands)
            case Op.FOR:
                self._keep_model(Op.FOR, name, record)
                kind, device = LOOP_KINDS[numbers[0]], DEVICES[numbers[1]]
                return ir.For(name, operands[0], operands[1], self.block(children[2]), kind, device)
            case Op.IF:
                return ir.If(operands[0], self.block(children[1]), self.block(children[2]))
            case Op.ALLOCATE:
                _, condition, custom_new, *extents = operands
                element, memory, padding, custom_delete = numbers
                allocation = ir.Allocate(
                    name,
                    self._type(element),
                    tuple(extents),
                    padding,
                    MEMORIES[memory],
                    _unless_true(condition),
                    custom_new,
                    self.strings[custom_delete],
                )
                return _Link(allocation, children[0])
            case Op.FREE:
                return ir.Free(name)
            case Op.PRODUCER_CONSUMER:
                return (ir.Produce if numbers[0] else ir.Consume)(name, self.block(children[0]))
            case Op.ATOMIC:
                return ir.Atomic(name, self.strings[numbers[0]], self.block(children[0]))
            case Op.ACQUIRE:
                return ir.Acquire(operands[0], operands[1], self.block(children[2]))
            case Op.FORK:
                rest = operands[1]
                others = rest.branches if isinstance(rest, ir.Fork) else [self.block(children[1])]
                return ir.Fork((self.block(children[0]), *others))
        raise BridgeError(f"a lowered statement should hold no {Op(op).name.lower()} node")

    def _keep_model(self, op: Op, name: str, record: Record) -> None:
        """Not every use of a name points to its Parameter or Buffer; keep one that does."""
        known = self.origins.models.get((op, name))
        if known is None or (record.referent and not known.referent):
            self.origins.models[op, name] = record

    def _type(self, word: int) -> Type:
        if word not in self.types:
            kind = KINDS_BY_CODE[word & 0xFF]
            c_type = self.strings[word >> 32] if kind is ir.Kind.HANDLE else ""
            self.types[word] = Type(kind, word >> 8 & 0xFF, word >> 16 & 0xFFFF, c_type)
        return self.types[word]


def _purity(name: str, call_type: int, args: Sequence[Expr]) -> Purity:
    """Never purer than the call is.

    Halide's flag is no guide for intrinsics: it calls some pure that read memory.
    """
    by_name = purity_of(name)
    if by_name is Purity.READS or call_type in (CallType.INTRINSIC, CallType.PURE_INTRINSIC):
        return by_name
    if call_type == CallType.PURE_EXTERN and not any(arg.type.is_handle for arg in args):
        return Purity.PURE
    return Purity.IMPURE


def _unless_true(condition: Expr) -> Expr | None:
    return None if constant_value(condition) == 1 else condition


def _alignment(index: Expr, modulus: int, remainder: int) -> tuple[int, int] | None:
    """Only vector accesses use the hint. Halide's modulus 0 means that the index is known."""
    if index.type.lanes == 1 or modulus == 1:
        return None
    modulus = modulus or _LARGEST_ALIGNMENT
    return modulus, remainder % modulus
