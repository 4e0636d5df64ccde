"""Tells which loops plainly work, going by no facts. Most programs need no more than this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halide_ir.bindings import free_buffers, free_variables
from halide_ir.nodes import Block, For, If, LetStmt, Node, Select, Stmt, Store, Trait, Variable
from halide_ir.traversal import fold, inner_statements, parts_with_loops, walk
from simplify.scope import Scope
from trim_noops.trimming.analysis.liveness import WRAPPERS, Liveness, Work, loads_from

Needs = frozenset[str] | None
"""For a statement that overwrites a buffer: that buffer, and the names that decide whether it does.

None if it is not seen to overwrite one. Too many names, or None, only cost a closer look.
"""


def work_of_loops(program: Node, *, drop_prints: bool) -> Iterator[Work]:
    """Of the loops that do not simply overwrite a buffer. GUARDED may only mean "look closer"."""
    around_loops = list(walk(program, parts_with_loops))
    # The full walk sees through these lets, so it may find an identity that is not seen here.
    transparent = {
        stmt.name
        for node in around_loops
        for stmt in node.children
        if type(stmt) is LetStmt and (not stmt.value.children or stmt.value.type.lanes > 1)
    }

    def takes_the_full_walk(node: Node) -> bool:
        return node.name in transparent if type(node) is Variable else type(node) in (If, Select)

    needs: dict[Node, Needs] = {}
    plain: set[For] = set()
    for loop in around_loops:
        if type(loop) is not For or loop in plain or fold(loop, _needs, inner_statements, needs):
            continue
        if any(map(takes_the_full_walk, walk(loop))):
            yield Work.GUARDED
        else:
            liveness = Liveness(drop_prints, holds_bools=lambda _: True, varying={loop.name})
            yield liveness.derive(loop.body, Scope()).work
            plain |= liveness.plain_loops


def _needs(stmt: Stmt, inner: list[Needs]) -> Needs:
    if type(stmt) is Store:
        overwrites = stmt.predicate is None and not loads_from(stmt.buffer, stmt.value)
        return frozenset([stmt.buffer]) if overwrites else None
    if type(stmt) is Block:
        return _needs_of_sequence(stmt.stmts, inner)
    if not isinstance(stmt, (For, If, *WRAPPERS)) or None in inner:
        return None
    names = frozenset[str]().union(*filter(None, inner))
    if type(stmt) is For:
        is_steady = stmt.name not in names and not stmt.extent.traits & Trait.LOADS
        return names | free_variables(stmt.extent) if is_steady else None
    return names


def _needs_of_sequence(stmts: Sequence[Stmt], each: list[Needs]) -> Needs:
    names: Needs = None
    for stmt, own in zip(reversed(stmts), reversed(each), strict=True):
        if names is None:
            names = own
        elif type(stmt) is LetStmt and stmt.value.traits & Trait.LOADS:
            if stmt.name in names or not names.isdisjoint(free_buffers(stmt.value)):
                names = None
        elif type(stmt) is LetStmt and stmt.name in names:
            names |= free_variables(stmt.value)
    return names
