"""Moves the invariant parts of new bounds out of the loops around them."""

from __future__ import annotations

from collections.abc import Sequence

from halide_ir.bindings import free_variables, unmarked
from halide_ir.nodes import (
    Allocate,
    Atomic,
    Block,
    Call,
    Consume,
    Expr,
    For,
    If,
    Let,
    LetStmt,
    Node,
    Produce,
    Stmt,
    Variable,
)
from halide_ir.traversal import Recursion, fold, run, walk
from halide_ir.types import INT32, INT64
from simplify.integers.exact import does_not_overflow
from solver.proving.facts import Facts
from trim_noops.trimming.place import is_ordinary
from trim_noops.trimming.writing.site import Writer

_SMALLEST_MOVED = 3
_SMALLEST_PART = 6


def hoisted(loop: For, body: Block, facts: Facts, writer: Writer) -> tuple[list[Stmt], Block]:
    """Lets to put before the loop, and the body that uses them. Only the pass's own code moves.

    A part moves only if it loads nothing and provably cannot overflow under `facts`, those before
    the loop, so it does no harm where the loop is empty or a guard would have skipped it.
    """
    if body is loop.body or not is_ordinary(loop):
        return [], body
    hoister = _Hoister(loop, facts.nested(), writer)
    return hoister.lets, run(hoister.block(body))


class _Hoister:
    def __init__(self, loop: For, facts: Facts, writer: Writer) -> None:
        self._loop, self._facts, self._writer, self._written = loop, facts, writer, writer.written
        self._varying = {loop.name}
        self._moved: dict[Expr, Variable] = {}
        self.lets: list[Stmt] = []

    def block(self, block: Block) -> Recursion[Block]:
        stmts: list[Stmt] = []
        for stmt in block.stmts:
            if isinstance(stmt, LetStmt) and stmt in self._written and self._can_move(stmt.value):
                self._add(stmt)
                continue
            is_entered = isinstance(stmt, If | Produce | Consume | Atomic)
            parts: list[Node] = []
            for child in stmt.children:
                if isinstance(child, Block) and is_entered:
                    child = yield self.block(child)
                elif (
                    isinstance(child, Expr)
                    and child in self._written
                    and isinstance(stmt, For | If | LetStmt)
                ):
                    child = self._expression(child, stmt)
                parts.append(child)
            stmts.append(stmt.with_children(parts))
            if stmt in self._written:
                self._written.add(stmts[-1])
            if isinstance(stmt, LetStmt | Allocate):
                self._varying.add(stmt.name)
        return Block(tuple(stmts))

    def _expression(self, expr: Expr, stmt: Stmt) -> Expr:
        owner = stmt.name if isinstance(stmt, For | LetStmt) else self._loop.name

        def operands(node: Expr) -> Sequence[Node]:
            is_worth_a_name = node is expr or node.size >= _SMALLEST_PART or self._writer.is_final
            if node not in self._moved and is_worth_a_name and self._can_move(node):
                role = "extent" if isinstance(stmt, For) and node is stmt.extent else "invariant"
                self._moved[node] = Variable(node.type, self._writer.name(owner, role))
                self._add(LetStmt(self._moved[node].name, node))
            return () if node in self._moved or isinstance(node, Let) else node.children

        def combine(node: Expr, parts: list[Expr]) -> Expr:
            return self._moved.get(node) or (node.with_children(parts) if parts else node)

        result = fold(expr, combine, operands)
        self._written.add(result)
        return result

    def _can_move(self, expr: Expr) -> bool:
        if expr.size < _SMALLEST_MOVED or expr.traits or self._varying & free_variables(expr):
            return False
        if not all(map(_is_scalar_arithmetic, walk(expr))):
            return False
        is_safe = does_not_overflow(self._facts.scope.value(expr), (INT32, INT64))
        if is_proved := self._facts.proves(is_safe):
            self._facts.certify(
                f"{unmarked(self._loop.name)}: what is hoisted does not overflow", lambda: is_safe
            )
        return is_proved

    def _add(self, let: LetStmt) -> None:
        self.lets.append(let)
        self._written.update((let, let.value))
        self._facts.passing(let)


def _is_scalar_arithmetic(node: Node) -> bool:
    """Only for such a node does `does_not_overflow` say all that can go wrong."""
    is_scalar = isinstance(node, Expr) and node.type.is_integer and node.type.lanes == 1
    return is_scalar and not isinstance(node, Call)
