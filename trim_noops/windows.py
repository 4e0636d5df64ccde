"""Finds the loops that a writer should ask its compiler to unroll, for the sake of those inside.

A cut leaves the rows of a fixed window, such as a disc, with different extents. Compilers unroll
from the inside out, so they would stop at such a row and never vectorize the loop round the window.
"""

from __future__ import annotations

from halide_ir.bindings import free_variables
from halide_ir.nodes import Expr, For, LetStmt, LoopKind, Trait, constant_value
from halide_ir.traversal import inner_statements, walk

_MOST_ROWS = 32
_MOST_NODES = 4000


def is_ragged_window(loop: For) -> bool:
    """Whether it is short, and the loops inside get constant extents only once it is unrolled."""
    rows = constant_value(loop.extent) or 0
    is_short = 1 < rows <= _MOST_ROWS and rows * loop.size <= _MOST_NODES
    if not is_short or loop.kind is not LoopKind.SERIAL or constant_value(loop.min) is None:
        return False
    settled, extents = {loop.name}, []

    def is_settled(value: Expr) -> bool:
        return value.is_pure and not value.traits & Trait.LOADS and free_variables(value) <= settled

    for stmt in walk(loop.body, inner_statements):
        if isinstance(stmt, LetStmt) and is_settled(stmt.value):
            settled.add(stmt.name)
        elif isinstance(stmt, For):
            if not is_settled(stmt.extent) or stmt.kind is LoopKind.PARALLEL:
                return False
            extents.append(stmt.extent)
    return any(map(free_variables, extents))
