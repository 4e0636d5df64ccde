"""Tells which loops plainly work, going by no facts. Most programs need no more than this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halide_ir.bindings import free_buffers, free_variables
from halide_ir.nodes import Block, For, If, LetStmt, Node, Stmt, Store, Trait
from halide_ir.traversal import fold, inner_statements, parts_with_loops, walk
from simplify.scope import Scope
from trim_noops.trimming.analysis.liveness import WRAPPERS, Liveness, Work, loads_from

Needs = frozenset[str] | None
"""For a statement that overwrites a buffer: that buffer, and the names that decide whether it does.

None if it is not seen to overwrite one. Too many names, or None, only cost a closer look.
"""


def work_of_loops(program: Node, *, drop_prints: bool) -> Iterator[Work]:
    """Of the loops that do not simply overwrite a buffer. Far cheaper than the full walk."""
    doubtful = _doubtful_loops(program)
    scope, known = Scope(), set()
    for stmt in walk(program, inner_statements) if doubtful else ():
        if type(stmt) is LetStmt and (stmt.value.type.lanes > 1 or not stmt.value.children):
            scope.look_through(stmt.name, scope.value(stmt.value))
            known.add(stmt.name)
        elif (type(stmt) is LetStmt or type(stmt) is For) and stmt.name in known:
            yield Work.GUARDED  # Telling the two bindings apart takes the full walk.
        if type(stmt) is For and stmt in doubtful:
            liveness = Liveness(drop_prints, holds_bools=lambda _: True, varying={stmt.name})
            yield liveness.derive(stmt.body, scope).work
            doubtful -= liveness.plain_loops


def _doubtful_loops(program: Node) -> set[For]:
    needs: dict[Node, Needs] = {}
    loops = [node for node in walk(program, parts_with_loops) if type(node) is For]
    return {loop for loop in loops if fold(loop, _needs, inner_statements, needs) is None}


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
