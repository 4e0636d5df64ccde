"""Where a loop stands: the facts in scope, and what kind of code surrounds it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Self

from halide_ir.bindings import free_variables, unmarked
from halide_ir.nodes import Allocate, Assert, Block, Expr, For, LetStmt, LoopKind, Stmt
from simplify.scope import Scope
from solver.proving.facts import Facts
from trim_noops.trimming.analysis.survey import (
    buffer_of_bools,
    buffers_given_numbers,
    bystanders,
    count_loops,
)

_DEVICES_WITH_INT64 = ("", "CUDA", "OpenCL", "Hexagon", "HexagonDma")


class Place(Facts):
    is_deciding = False
    """Whether to remove what the facts decide. Only in loops that have guards, for small diffs."""
    device = ""
    host: Scope | None = None
    """In a GPU kernel: the scope at its launch."""
    is_in_thread = False
    _loop_name = ""
    loop_index = 0
    """How many loops of the input come before this place."""
    decided: list[Expr] | None = None
    """If it is a list, it collects the conditions that rewriting relied on."""

    bool_buffers: frozenset[str] = frozenset()
    """Those whose asserted type says that their bytes are 0 or 1, and that stay so."""

    def __init__(
        self, program: Block, budget: int | None, assumptions: Sequence[tuple[Expr, frozenset[str]]]
    ) -> None:
        """Each assumption comes with the names that must be bound before it holds."""
        super().__init__(budget)
        self._waiting = assumptions
        self._given_numbers = functools.cache(lambda: buffers_given_numbers(program))
        assumed = [name for condition, _ in assumptions for name in free_variables(condition)]
        self._bystanders = bystanders(program, assumed)
        self._assume_those_ready()

    def _bound(self, name: str) -> None:
        if self._waiting:
            self._waiting = [(condition, names - {name}) for condition, names in self._waiting]
            self._assume_those_ready()

    def _assume_those_ready(self) -> None:
        for condition, names in self._waiting:
            if not names:
                self.assume(condition)
        self._waiting = [(condition, names) for condition, names in self._waiting if names]

    def holds(self, condition: Expr) -> bool:
        is_true = super().holds(condition)
        if is_true:
            label = f"{self._loop_name}: a guard, min, max or select that was removed is decided"
            self.certify(label, lambda: self.term(condition))
            if self.decided is not None:
                self.decided.append(condition)
        return is_true

    def reaching(self, stmt: Stmt) -> None:
        if self._loop_name or stmt not in self._bystanders:
            super().reaching(stmt)

    def passing(self, stmt: Stmt) -> None:
        if type(stmt) is Assert and (buffer := buffer_of_bools(stmt)):
            self.bool_buffers |= {buffer} - self._given_numbers()
        elif type(stmt) is Allocate:
            self.bool_buffers -= {stmt.name}
        if self._loop_name or stmt not in self._bystanders:
            super().passing(stmt)
            self.loop_index += count_loops(stmt)
            if type(stmt) is LetStmt:
                self._bound(stmt.name)

    def entering(self, stmt: Stmt, branch: int = 0) -> Self:
        inner = super().entering(stmt, branch)
        blocks = [child for child in stmt.children if isinstance(child, Block)]
        inner.loop_index += isinstance(stmt, For) + sum(map(count_loops, blocks[:branch]))
        if isinstance(stmt, For):
            inner._bound(stmt.name)
            inner._loop_name = unmarked(stmt.name)
            inner.device = stmt.device or self.device
            inner.is_in_thread |= stmt.kind in (LoopKind.GPU_THREAD, LoopKind.GPU_LANE)
            if stmt.kind.is_gpu and self.host is None:
                inner.host = self.scope.nested()
        return inner

    def has_int64(self, loop: For) -> bool:
        """Whether new bounds may use it. Those of a block loop also run on the device."""
        return (loop.device or self.device) in _DEVICES_WITH_INT64

    def has_float64(self, loop: For) -> bool:
        return not (self.host or self.device or loop.device or loop.kind.is_gpu)


def is_ordinary(loop: For) -> bool:
    """Whether the loop means no more than its iterations: it is no launch, offload or expansion."""
    return loop.kind in (LoopKind.SERIAL, LoopKind.PARALLEL) and not loop.device
