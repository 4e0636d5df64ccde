"""Free names, and the renaming that keeps every use attached to its own binding."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from halide_ir.interning import initialise
from halide_ir.nodes import (
    Allocate,
    Block,
    Expr,
    For,
    Free,
    Let,
    LetStmt,
    Load,
    Node,
    Prefetch,
    Provide,
    Realize,
    Stmt,
    Store,
    Trait,
    Variable,
)
from halide_ir.traversal import Recursion, fold, run
from halide_ir.types import IRTypeError

N = TypeVar("N", bound=Node)
Binder = Let | For | Realize | LetStmt | Allocate
_Names = tuple[frozenset[str], frozenset[str]]
_NONE: frozenset[str] = frozenset()
_ACCESSES = (Load, Store, Free, Provide, Prefetch)


def binds_buffer(binder: Binder) -> bool:
    """Whether the name is a buffer's as well as a variable's."""
    if isinstance(binder, Let | LetStmt):
        return binder.value.type.is_handle
    return not isinstance(binder, For)


def free_variables(node: Node) -> frozenset[str]:
    """The names of the variables that `node` uses and does not bind."""
    return (node._free or _free_names(node))[0]


def free_buffers(node: Node) -> frozenset[str]:
    """The names of the buffers that `node` accesses and does not bind."""
    return (node._free or _free_names(node))[1]


def _free_names(root: Node) -> _Names:
    return fold(root, _remember_free, lambda node: () if node._free else node.children)


def _remember_free(node: Node, inner: list[_Names]) -> _Names:
    if node._free:
        return node._free
    if isinstance(node, Variable):
        inner = [(frozenset([node.name]), _NONE)]
    elif isinstance(node, _ACCESSES):
        inner.append((_NONE, frozenset([node.buffer])))
    elif isinstance(node, Let | For | Realize):
        variables, buffers = inner[-1]
        inner[-1] = (
            variables - {node.name},
            buffers - {node.name} if binds_buffer(node) else buffers,
        )
    elif isinstance(node, Block):
        inner = [_free_in_sequence(node.stmts)]
    names = _union([part[0] for part in inner]), _union([part[1] for part in inner])
    initialise(node, "_free", names)
    return names


def _free_in_sequence(stmts: Sequence[Stmt]) -> _Names:
    variables: set[str] = set()
    buffers: set[str] = set()
    for stmt in reversed(stmts):
        if isinstance(stmt, LetStmt | Allocate):
            variables.discard(stmt.name)
            if binds_buffer(stmt):
                buffers.discard(stmt.name)
        variables |= free_variables(stmt)
        buffers |= free_buffers(stmt)
    return frozenset(variables), frozenset(buffers)


def _union(sets: list[frozenset[str]]) -> frozenset[str]:
    """Returns an operand where it can, so that most nodes share their set with a child."""
    result = _NONE
    for names in sets:
        if not names <= result:
            result = names if result <= names else result | names
    return result


def fresh_name(wanted: str, *taken: Container[str]) -> str:
    """`wanted`, or else the first of `wanted$1`, `wanted$2`, ... that is not taken."""
    names = itertools.chain([wanted], (f"{wanted}${n}" for n in itertools.count(1)))
    return next(name for name in names if not any(name in names_in_use for names_in_use in taken))


class _Renamer:
    """Replaces free names. A binder gets the name that `prefer` gives it, unless that captures."""

    def __init__(
        self,
        values: Mapping[str, Expr | str],
        buffers: Mapping[str, str],
        prefer: Callable[[str, Container[str]], str] | None = None,
    ) -> None:
        self.values = dict(values)
        self.buffers = dict(buffers)
        self.prefer = prefer
        # For a name in the output, the names in the input that may have turned into it.
        self.sources: dict[str, set[str]] = {}
        for old, new in values.items():
            for name in [new] if isinstance(new, str) else free_variables(new) | free_buffers(new):
                self.sources.setdefault(name, set()).add(old)
        self.bound: dict[str, int] = {}
        self.memo: dict[Node, Any] = {}

    def visit(self, node: N) -> Recursion[N]:
        if node in self.memo:
            return self.memo[node]  # type: ignore[no-any-return]
        if not (self.prefer and node.traits & Trait.BINDS) and not self._affects(node):
            return node
        result: Any
        if isinstance(node, Variable):
            result = self._replacement(node)
        elif isinstance(node, Block):
            result = yield self._visit_block(node)
        else:
            scoped = isinstance(node, Let | For | Realize)
            parts = []
            for child in node.children[:-1] if scoped else node.children:
                parts.append((yield self.visit(child)))
            if isinstance(node, Let | For | Realize):
                uses = free_variables(node.body) | free_buffers(node.body)
                name, leave = self._enter(node, uses.__contains__)
                parts.append((yield self.visit(node.body)))
                leave()
                result = node.with_children(parts).replace(name=name)
            else:
                result = node.with_children(parts)
            if isinstance(node, _ACCESSES) and node.buffer in self.buffers:
                result = result.replace(buffer=self.buffers[node.buffer])
        self.memo[node] = result
        return result  # type: ignore[no-any-return]

    def _affects(self, node: Node) -> bool:
        variables, buffers = node._free or _free_names(node)
        return not (
            self.values.keys().isdisjoint(variables) and self.buffers.keys().isdisjoint(buffers)
        )

    def _replacement(self, variable: Variable) -> Expr:
        new = self.values[variable.name]
        if isinstance(new, str):
            return Variable(variable.type, new)
        if new.type is not variable.type and not (new.type.is_handle and variable.type.is_handle):
            raise IRTypeError(f"cannot substitute {new.type} for {variable.type} {variable.name}")
        return new

    def _visit_block(self, block: Block) -> Recursion[Block]:
        last_use = _last_uses(block.stmts)
        stmts, exits = [], []
        for position, stmt in enumerate(block.stmts):
            new = yield self.visit(stmt)
            if isinstance(stmt, LetStmt | Allocate):
                name, leave = self._enter(stmt, lambda n, at=position: last_use.get(n, -1) > at)  # type: ignore[misc]
                new = new if name == stmt.name else new.replace(name=name)
                exits.append(leave)
            stmts.append(new)
        for leave in reversed(exits):
            leave()
        return Block(tuple(stmts))

    def _enter(
        self, binder: Binder, is_used: Callable[[str], bool]
    ) -> tuple[str, Callable[[], None]]:
        """Bind the name for a scope that uses the given input names; also returns the undo."""
        old = binder.name
        wanted = self.prefer(old, self.bound) if self.prefer else old
        name = wanted
        for suffix in itertools.count(1):
            rivals = {name, *self.sources.get(name, ())} - {old}
            if not any(is_used(rival) and self._may_become(rival, name) for rival in rivals):
                break
            name = f"{wanted}${suffix}"
        tables: list[dict[str, Any]] = [self.values]
        if binds_buffer(binder):
            tables.append(self.buffers)
        hidden = [table.pop(old, None) for table in tables]
        outer_memo, self.memo = self.memo, {}
        outer_sources = self.sources.get(name, set())
        # What the name stood for until now is not used in this scope, or it would have clashed.
        self.sources[name] = {old}
        self.bound[old] = self.bound.get(old, 0) + 1
        if name != old:
            for table in tables:
                table[old] = name

        def leave() -> None:
            self.memo, self.sources[name] = outer_memo, outer_sources
            self.bound[old] -= 1
            if not self.bound[old]:
                del self.bound[old]
            for table, value in zip(tables, hidden, strict=True):
                table.pop(old, None)
                if value is not None:
                    table[old] = value

        return name, leave

    def _may_become(self, old: str, name: str) -> bool:
        new = self.values.get(old, old)
        if isinstance(new, str):
            return new == name
        return name in free_variables(new) or name in free_buffers(new)


def _last_uses(stmts: Sequence[Stmt]) -> dict[str, int]:
    return {
        name: position
        for position, stmt in enumerate(stmts)
        for names in (free_variables(stmt), free_buffers(stmt))
        for name in names
    }


def substitute(node: N, values: Mapping[str, Expr]) -> N:
    """Replace free variables, all at once. A binding that would capture is renamed."""
    return run(_Renamer(values, {}).visit(node))


def splice(parts: Iterable[Stmt]) -> Block:
    """Join statements and blocks into one flat block.

    A block's own bindings are renamed where a later part would otherwise see them.
    """
    parts = list(parts)
    last_use: dict[str, int] = {}
    stmts: list[Stmt] = []
    for position, part in enumerate(parts):
        if not isinstance(part, Block):
            stmts.append(part)
            continue
        inner = part.stmts
        for at, stmt in enumerate(part.stmts):
            if isinstance(stmt, LetStmt | Allocate):
                last_use = last_use or _last_uses(parts)
                if last_use.get(stmt.name, -1) > position:
                    inner = _rename_binding(inner, at, last_use)
        stmts += inner
    return Block(tuple(stmts))


def _rename_binding(stmts: tuple[Any, ...], at: int, taken: Container[str]) -> tuple[Stmt, ...]:
    binder, scope = stmts[at], Block(stmts[at + 1 :])
    name = fresh_name(binder.name, taken, free_variables(scope), free_buffers(scope), [binder.name])
    renaming = {binder.name: name}
    scope = run(_Renamer(renaming, renaming if binds_buffer(binder) else {}).visit(scope))
    return (*stmts[:at], binder.replace(name=name), *scope.stmts)


def transform(root: Node, rewrite: Callable[[Any], Node]) -> Any:
    """Apply `rewrite` to every node, children first. It may give a Block for a statement.

    It sees a node without its context, once however often the node occurs.
    """

    def combine(node: Node, children: list[Any]) -> Node:
        if isinstance(node, Block):
            return rewrite(splice(children))
        return rewrite(node.with_children(children))

    return fold(root, combine)


_MARK = "\0"


def marked(name: str, serial: int) -> str:
    """A variant of `name` that no program can hold."""
    return f"{unmarked(name)}{_MARK}{serial}"


def unmarked(name: str) -> str:
    return name.partition(_MARK)[0]


def unshadow(root: N, reserved: Iterable[str] = ()) -> N:
    """Mark each binding that hides another name, so that in any scope a name means one thing."""
    taken = free_variables(root) | free_buffers(root) | frozenset(reserved)
    serials = itertools.count()

    def prefer(name: str, bound: Container[str]) -> str:
        return marked(name, next(serials)) if name in bound or name in taken else name

    return run(_Renamer({}, {}, prefer).visit(root))


def restore_names(root: N) -> N:
    """Undo `unshadow`. A binding that would now capture gets a suffix instead."""
    return run(_Renamer({}, {}, lambda name, _: unmarked(name)).visit(root))
