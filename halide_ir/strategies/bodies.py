"""The guarded statements at the heart of a nest, made so that every live iteration shows."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from halide_ir import nodes
from halide_ir.bindings import free_variables
from halide_ir.nodes import Block, Expr, LoopKind, Stmt, Store, constant
from halide_ir.strategies.choices import Choices, call
from halide_ir.strategies.guards import DATA_BUFFERS, DATA_SIZE, Axis, Guards, variable
from halide_ir.term import Term, as_expr, cast, maximum, minimum, select
from halide_ir.traversal import fold
from halide_ir.types import INT32, Float, Handle, Int, Type, UInt

CELLS = (8, 8, 4)
"""How many places in an output the iterations at each depth spread over."""
_LANES = 4
_LANE = Axis("lane")


class Level(NamedTuple):
    name: str
    kind: LoopKind


@dataclass(frozen=True)
class Nesting:
    levels: tuple[Level, ...] = ()
    axes: tuple[Axis, ...] = ()
    """The loop variables and the lets."""

    @property
    def is_concurrent(self) -> bool:
        return any(level.kind.is_concurrent for level in self.levels)


class _Reduction(NamedTuple):
    type: Type
    combine: Callable[[Term, Term], Term]
    identity: int | float
    operand: Callable[[Term], Term] = lambda stamp: stamp
    """From a positive int32, a value that is likely to change what a buffer holds."""


def _intrinsic(name: str) -> Callable[[Term, Term], Term]:
    return lambda a, b: Term(call(a.expr.type, name, a, b))


_REDUCTIONS = (
    _Reduction(INT32, operator.add, 0),
    _Reduction(INT32, operator.sub, 0),
    _Reduction(UInt(32), operator.mul, 1, lambda stamp: stamp * 2 + 1),
    _Reduction(INT32, maximum, INT32.lowest, lambda stamp: stamp + 9),
    _Reduction(Int(16), minimum, Int(16).highest, lambda stamp: -9 - stamp),
    _Reduction(UInt(16), maximum, 0, lambda stamp: stamp + 9),
    _Reduction(UInt(16), _intrinsic("bitwise_or"), 0, lambda stamp: stamp * 16),
    _Reduction(UInt(8), _intrinsic("bitwise_and"), 255, lambda stamp: stamp * 16),
    _Reduction(UInt(32), _intrinsic("bitwise_xor"), 0),
    _Reduction(UInt(16), _intrinsic("saturating_add"), 0),
    _Reduction(Float(32), operator.add, 0.0),
    _Reduction(Float(32), maximum, -math.inf, lambda stamp: stamp + 9),
    _Reduction(Float(32), minimum, math.inf, lambda stamp: -9 - stamp),
    _Reduction(Float(32), _intrinsic("strict_add"), 0.0),  # Not an identity for -0.0.
)


class Bodies:
    def __init__(self, choose: Choices, kinds: Sequence[str], nesting: Nesting) -> None:
        self.choose = choose
        self.nesting = nesting
        self.guards = Guards(choose, kinds, nesting.axes)

    def statements(self) -> list[Stmt]:
        forms = [self.branch] * 4 + [self.reduction] * 3 + [self.selected, self.shared_guard]
        if all(level.kind is not LoopKind.VECTORIZED for level in self.nesting.levels):
            forms.append(self.vector)
        if not self.nesting.is_concurrent:
            forms += [self.effect, self.effect, self.feedback]
        return self.choose.pick(forms)()

    def index(self) -> Term:
        """Concurrent iterations get places of their own; the others may share one."""
        parts = [
            variable(level.name) % CELLS[depth] * (math.prod(CELLS[depth + 1 :]) * _LANES)
            for depth, level in enumerate(self.nesting.levels)
            if level.kind.is_concurrent or self.choose.one_in(2)
        ]
        return functools.reduce(operator.add, parts) if parts else Term(as_expr(0))

    def stamp(self) -> Term:
        """A small positive number that differs between nearby iterations."""
        total = Term(as_expr(1))
        for depth, level in enumerate(reversed(self.nesting.levels)):
            digit = variable(level.name) % 17
            total += digit * (1 + 16 * depth) if depth else digit
        return total

    def update(self, buffer: str = "out") -> Store:
        """A step of a hash, whose result depends on which steps ran, and in what order."""
        old = Term(nodes.Load(UInt(32), buffer, (index := self.index().expr)))
        return Store(buffer, index, (old * 31 + cast(UInt(32), self.stamp())).expr)

    def guarded(self, *stmts: Stmt) -> Stmt:
        condition, body = self.guards.condition().expr, Block(stmts)
        if self.choose.one_in(8):
            condition = call(condition.type, "likely", condition)
        if self.choose.one_in(6):
            return nodes.If(condition, nodes.EMPTY, body)
        return nodes.If(condition, body)

    def branch(self) -> list[Stmt]:
        if not self.choose.one_in(4):
            return [self.guarded(self.update())]
        other: Stmt = self.update(self.choose.among("out", "other"))
        other = other if self.choose.one_in(4) else self.guarded(other)
        return [nodes.If(self.guards.condition().expr, Block((self.update(),)), Block((other,)))]

    def selected(self) -> list[Stmt]:
        store = self.update()
        old = nodes.Load(UInt(32), store.buffer, store.index)
        return [store.replace(value=self.either(self.guards.condition(), store.value, old).expr)]

    def either(self, condition: Term, live: Expr, idle: Expr) -> Term:
        if self.choose.one_in(4):
            return select(condition, idle, live)
        return select(condition, live, idle)

    def reduction(self, condition: Term | None = None) -> list[Stmt]:
        of, combine, identity, operand = self.choose.pick(_REDUCTIONS)
        buffer, index = f"acc_{of}", self.index().expr
        value = operand(self.stamp())
        value = value if of is INT32 else cast(of, value)
        condition = self.guards.condition() if condition is None else condition
        operands = [
            Term(nodes.Load(of, buffer, index)),
            self.either(condition, value.expr, constant(of, identity)),
        ]
        if combine is not operator.sub and self.choose.one_in(4):
            operands.reverse()
        return [Store(buffer, index, combine(*operands).expr)]

    def shared_guard(self) -> list[Stmt]:
        """Several stores behind one let."""
        condition = self.guards.condition().expr
        live = Term(nodes.Variable(condition.type, "live"))
        return [nodes.LetStmt("live", condition), *self.reduction(live), *self.reduction(live)]

    def vector(self) -> list[Stmt]:
        axes = self.nesting.axes
        guards = Guards(self.choose, self.guards.kinds, (*axes[:-1], _LANE))
        lanes = nodes.Ramp((axes[-1].offset * _LANES).expr, as_expr(1), _LANES)
        mask = _vectorized(guards.condition().expr, lanes)
        index = nodes.Ramp(self.index().expr, as_expr(1), _LANES)
        old = nodes.Load(UInt(32, _LANES), "out", index)
        new = Term(old) * 31 + nodes.Broadcast(cast(UInt(32), self.stamp()).expr, _LANES)
        if self.choose.one_in(2):
            return [Store("out", index, nodes.Select(mask, new.expr, old))]
        return [Store("out", index, new.expr, mask)]

    def effect(self) -> list[Stmt]:
        stamp = self.stamp()
        note = call(INT32, "note", stamp)
        match self.choose.among("call", "operand", "print", "assert"):
            case "call":
                return [self.guarded(nodes.Evaluate(note))]
            case "operand":  # Runs even where the guard is false.
                value = note
            case "print":
                text = call(Handle("char *"), "stringify", stamp, nodes.StringImm(b"\n"))
                value = call(INT32, "return_second", call(INT32, "halide_print", text), stamp)
            case _:
                holds = self.guards.condition() | self.guards.condition()
                check = nodes.Assert(holds.expr, call(INT32, "halide_error_failed", stamp))
                return [check if self.choose.one_in(2) else self.guarded(check), *self.branch()]
        index = self.index().expr
        total = Term(nodes.Load(INT32, "acc_int32", index))
        return [Store("acc_int32", index, (total + select(self.guards.condition(), value, 0)).expr)]

    def feedback(self) -> list[Stmt]:
        """A store to a buffer that guards read."""
        stamp = self.stamp()
        index = self.choose.among(as_expr(0), (stamp % DATA_SIZE).expr)
        store = Store(self.choose.pick(DATA_BUFFERS), index, (stamp * 3 % DATA_SIZE).expr)
        return [self.guarded(self.update(), store)]


def _vectorized(condition: Expr, lanes: Expr) -> Expr:
    """`condition` for each of `lanes` as the value of the lane variable."""

    def operands(node: Expr) -> Sequence[nodes.Node]:
        return node.children if _LANE.name in free_variables(node) else ()

    def widen(node: Expr, parts: list[Expr]) -> Expr:
        if _LANE.name not in free_variables(node):
            return nodes.Broadcast(node, _LANES)
        wide = node.type.with_lanes(_LANES)
        match node:
            case nodes.Variable():
                return lanes
            case nodes.Cast():
                return nodes.Cast(wide, *parts)
            case nodes.Load():
                return nodes.Load(wide, node.buffer, parts[0])
            case nodes.Call():
                return call(wide, node.name, *parts)
        return node.with_children(parts)

    return fold(condition, widen, operands)
