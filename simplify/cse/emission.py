"""Writes a plan out as code, with a let for each computation that is reused."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

from halide_ir.bindings import fresh_marks, marked, unmarked
from halide_ir.nodes import Block, Expr, Let, LetStmt, Node, Stmt, Variable
from halide_ir.traversal import Recursion, run, walk
from simplify.cse.availability import Computation, Region


def emit(plan: Region, source: Node) -> Any:
    """`source` is the code that was planned. The result needs `restore_names`."""
    return run(_Emitter(source).region(plan))


class _Emitter:
    def __init__(self, source: Node) -> None:
        self._names = _unused_names(source)
        self._serials = fresh_marks()
        self._variables: dict[Computation | Region, Variable] = {}

    def region(self, region: Region) -> Recursion[Node]:
        """A statement that gains lets becomes a Block."""
        lets = []
        for computation in region.computations:
            if computation.is_reused:
                value = yield self._build(computation)
                old_name = computation.name
                name = marked(old_name, next(self._serials)) if old_name else next(self._names)
                self._variables[computation] = Variable(value.type, name)
                lets.append(LetStmt(name, value))
        result = self._variables.get(region.body) or (yield self._build(region.body))
        if isinstance(result, Stmt):
            return Block((*lets, result)) if lets else result
        assert isinstance(result, Expr)
        for let in reversed(lets):
            result = Let(let.name, let.value, result)
        return result

    def _build(self, computation: Computation) -> Recursion[Node]:
        parts: list[Any] = []
        for part in computation.parts:
            if isinstance(part, Region):
                parts.append((yield self.region(part)))
            elif part.parts:
                parts.append(self._variables.get(part) or (yield self._build(part)))
            else:
                parts.append(part.node)
        if parts and isinstance(computation.node, Block):
            parts = [stmt for p in parts for stmt in (p.stmts if isinstance(p, Block) else [p])]
            return Block(tuple(parts))
        return computation.node.with_children(parts) if parts else computation.node


def _unused_names(source: Node) -> Iterator[str]:
    taken = {
        unmarked(getattr(node, field, "")) for node in walk(source) for field in ("name", "buffer")
    }
    yield from (name for n in itertools.count() if (name := f"t{n}") not in taken)
