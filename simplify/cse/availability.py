"""Finds the computations that repeat one which has certainly run by then.

Nothing is speculated. A value is available from the statement that first computes it to the end
of that block; if something guards it, only within the guarded operand.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from halide_ir.nodes import (
    TAGS,
    Assert,
    Atomic,
    Block,
    Broadcast,
    Call,
    Evaluate,
    Expr,
    For,
    If,
    Let,
    LetStmt,
    Load,
    LoopKind,
    Node,
    Provide,
    Ramp,
    Stmt,
    Store,
    Variable,
)
from halide_ir.traversal import Recursion, run
from simplify.cse.equivalences import Classes
from simplify.cse.numbering import Effort, Numbering, Occurrence, TooTangled, dissolves
from simplify.scope import Scope, Writes, writes_of


@dataclass(eq=False, slots=True)
class Computation:
    """A node of the output: `node` on other children, or as it is if there are no `parts`."""

    node: Node
    parts: Sequence[Computation | Region] = ()
    is_reused: bool = False
    name: str | None = None
    """That of the let expression which held it."""


@dataclass(eq=False, slots=True)
class Region:
    """A statement or a guarded operand, in front of which lets may stand."""

    body: Computation
    computations: list[Computation] = field(default_factory=list)
    """What is first computed here whenever the region runs, operands first."""


def plan(root: Expr | Block, classes: Classes) -> Region:
    """No binding in `root` hides another."""
    planner = _Planner(classes)
    if isinstance(root, Block):
        return Region(run(planner.block(root, Scope())))
    region = Region(Computation(root))
    region.body = planner.expression(root, Scope(), region, is_guarded=False)[0]  # type: ignore[assignment]
    return region


class _Planner:
    def __init__(self, classes: Classes) -> None:
        self._classes = classes
        self._lets: dict[str, Expr] = {}
        self._available: dict[Expr, Computation] = {}
        self._hidden: list[tuple[Expr, Computation | None]] = []
        self._unclaimed: dict[Occurrence, Computation] = {}
        """The values of let expressions, until their first use."""
        self._is_on_device = False

    def block(self, block: Block, scope: Scope) -> Recursion[Computation]:
        mark, parts = len(self._hidden), []
        for stmt in block.stmts:
            parts.append((yield self._statement(stmt, scope)))
            # The message of an assertion is evaluated only on the way out.
            scope.clobber(_writes(stmt.condition if isinstance(stmt, Assert) else stmt))
        self._forget_since(mark)
        for stmt in block.stmts:
            if isinstance(stmt, LetStmt):
                self._lets.pop(stmt.name, None)
        return Computation(block, parts)

    def _statement(self, stmt: Stmt, scope: Scope) -> Recursion[Region]:
        parts: list[Computation | Region] = [Computation(child) for child in stmt.children]
        region = Region(Computation(stmt, parts))
        own = _open_operands(stmt)
        effects = Writes(everything=any(not operand.is_pure for operand in own))
        scope.let_others_run()
        for position, is_guarded in _in_order(stmt, own):
            scope.clobber(effects)
            parts[position], occurrence = self.expression(own[position], scope, region, is_guarded)
            if isinstance(stmt, LetStmt) and occurrence and not stmt.value.type.is_handle:
                self._lets[stmt.name] = occurrence.value
                self._offer(occurrence.value, Computation(Variable(stmt.value.type, stmt.name)))
        if isinstance(stmt, Atomic):  # A load that left its store would no longer be atomic.
            return region
        for position, child in enumerate(stmt.children):
            if isinstance(child, Block):
                parts[position] = yield self._nested(stmt, position, scope.nested())
            else:
                scope.clobber(_writes(child) if not isinstance(stmt, Assert) else effects)
        return region

    def _nested(self, stmt: Stmt, position: int, scope: Scope) -> Recursion[Computation]:
        outside = self._available, self._is_on_device
        scope.enter(stmt, position, _writes)
        if isinstance(stmt, For) and (stmt.kind.is_gpu or stmt.device) and not self._is_on_device:
            self._available, self._is_on_device = {}, True
        result: Computation = yield self.block(stmt.children[position], scope)  # type: ignore[arg-type]
        self._available, self._is_on_device = outside
        return result

    def expression(
        self, expr: Expr, scope: Scope, region: Region, is_guarded: bool
    ) -> tuple[Computation | Region, Occurrence | None]:
        """An expression that is too tangled stays as it is, and has no occurrence."""
        mark, count = len(self._hidden), len(region.computations)
        self._effort = Effort(expr)
        try:
            occurrence = Numbering(self._classes, scope, self._lets, self._effort).number(expr)
            if is_guarded:
                return run(self._guarded(occurrence)), occurrence
            return run(self._compute(occurrence, region)), occurrence
        except TooTangled:
            self._forget_since(mark)
            del region.computations[count:]
            return Computation(expr), None

    def _guarded(self, occurrence: Occurrence) -> Recursion[Region]:
        mark, region = len(self._hidden), Region(Computation(occurrence.node))
        region.body = yield self._compute(occurrence, region)
        self._forget_since(mark)
        return region

    def _compute(self, occurrence: Occurrence, region: Region) -> Recursion[Computation]:
        self._effort.spend()
        node, operands = occurrence.node, occurrence.operands
        if occurrence in self._unclaimed:
            return self._unclaimed.pop(occurrence)
        may_be_named = _may_be_named(node)
        if may_be_named and (earlier := self._available.get(occurrence.value)):
            earlier.is_reused = True
            return earlier
        if isinstance(node, Let) and dissolves(node):
            return (yield self._dissolve(node, operands[0], operands[1], region))  # type: ignore[no-any-return]
        parts: dict[int, Computation | Region] = {}
        for position, is_guarded in _in_order(node, node.children):
            operand = operands[position]
            parts[position] = yield (
                self._guarded(operand) if is_guarded else self._compute(operand, region)
            )
        computation = Computation(node, [parts[position] for position in range(len(parts))])
        if may_be_named:
            region.computations.append(computation)
            self._offer(occurrence.value, computation)
        return computation

    def _dissolve(
        self, let: Let, value: Occurrence, body: Occurrence, region: Region
    ) -> Recursion[Computation]:
        """The value is computed where the let stands, even if all its uses are guarded."""
        if _may_be_named(value.node):
            held = self._unclaimed[value] = yield self._compute(value, region)
            held.name = held.name or let.name
        result: Computation = yield self._compute(body, region)
        self._unclaimed.pop(value, None)
        return result

    def _offer(self, value: Expr, computation: Computation) -> None:
        self._hidden.append((value, self._available.get(value)))
        self._available[value] = computation

    def _forget_since(self, mark: int) -> None:
        while len(self._hidden) > mark:
            value, hidden = self._hidden.pop()
            if hidden:
                self._available[value] = hidden
            else:
                del self._available[value]


def _writes(node: Node) -> Writes:
    """Any impure call counts as changing all memory: it may have kept a pointer from before.

    Trimming assumes otherwise, or it could not cut a loop that calls out. Here caution is cheap.
    """
    return writes_of(node) if node.is_pure else Writes(everything=True)


def _open_operands(stmt: Stmt) -> Sequence[Expr]:
    """The leading children of `stmt` that may be rewritten.

    Halide needs to see the form of other bounds, such as sizes of vectors and of launches.
    """
    if isinstance(stmt, For):
        return (stmt.min, stmt.extent) if stmt.kind in (LoopKind.SERIAL, LoopKind.PARALLEL) else ()
    if isinstance(stmt, If | Assert):
        return (stmt.condition,)
    return stmt.children if isinstance(stmt, LetStmt | Store | Provide | Evaluate) else ()  # type: ignore[return-value]


def _in_order(node: Node, operands: Sequence[Node]) -> list[tuple[int, bool]]:
    """The position of each operand and whether it is guarded, those that are not coming first.

    An operand is guarded if it may be skipped, if it is under a binding, or if an effect in
    another operand may come first.
    """
    gate = None
    if isinstance(node, Load | Store | Provide) and node.predicate:
        gate = len(operands) - 1
    elif isinstance(node, Let) or (
        isinstance(node, Call) and node.name in ("if_then_else", "require")
    ):
        gate = 0
    if gate is None and node.is_pure:
        return [(position, False) for position in range(len(operands))]
    effects = sum(not operand.is_pure for operand in operands)
    guarded = [
        gate not in (None, position) or effects > (not operand.is_pure)
        for position, operand in enumerate(operands)
    ]
    return sorted(enumerate(guarded), key=lambda entry: entry[1])


def _may_be_named(node: Expr) -> bool:
    """A tag is about its place, and a ramp behind a name would turn a dense load into a gather."""
    if not node.children or not node.is_pure or node.type.is_handle:
        return False
    return not (
        isinstance(node, Ramp | Broadcast) or (isinstance(node, Call) and node.name in TAGS)
    )
