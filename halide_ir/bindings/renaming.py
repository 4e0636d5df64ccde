"""Substitution, and the renaming that keeps every use attached to its own binding."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

from halide_ir.bindings.free import (
    MENTIONS,
    SCOPED,
    VARIABLES,
    Binder,
    Remainder,
    Use,
    free_buffers,
    free_names,
    free_uses,
    free_variables,
    is_free_in,
    namespaces_of,
)
from halide_ir.nodes import (
    Allocate,
    Block,
    Expr,
    LetStmt,
    Node,
    Trait,
)
from halide_ir.traversal import Recursion, run
from halide_ir.types import IRTypeError

N = TypeVar("N", bound=Node)


def fresh_name(wanted: str, *taken: Container[str]) -> str:
    """`wanted`, or else the first of `wanted$1`, `wanted$2`, ... that is not taken."""
    names = itertools.chain([wanted], (f"{wanted}${n}" for n in itertools.count(1)))
    return next(name for name in names if not any(name in names_in_use for names_in_use in taken))


class Renamer:
    """Replaces free variables. A binder gets the name that `prefer` gives it, unless that captures.

    `prefer` receives the binder's name, and the names that it gave to the bindings around it.
    """

    def __init__(
        self,
        values: Mapping[str, Expr],
        prefer: Callable[[str, Container[str]], str] | None = None,
    ) -> None:
        self.prefer = prefer
        self.replacements: tuple[dict[str, Expr | str], ...] = (dict(values), {}, {})
        # For a name in the output, the names in the input that may have turned into it.
        self.sources: dict[Use, list[Use]] = {}
        for old, new in values.items():
            for use in free_uses(new):
                self.sources.setdefault(use, []).append((VARIABLES, old))
        # For each name in scope, the suffix at which to start the search for a variant of it.
        self.bound: dict[str, int] = {}
        self.memo: dict[Node, Any] = {}
        self.trail: list[tuple[dict[Any, Any], object, object]] = []
        """What the open scopes have overwritten: a table, a key and its earlier value."""

    def visit(self, node: N) -> Recursion[N]:
        if node in self.memo:
            return self.memo[node]  # type: ignore[no-any-return]
        if not self._affects(node):
            return node
        result: Any
        if isinstance(node, Block):
            result = yield self.visit_block(node)
        else:
            parts = []
            for child in node.children[:-1] if isinstance(node, SCOPED) else node.children:
                parts.append((yield self.visit(child)))
            if isinstance(node, SCOPED):
                mark = len(self.trail), self.memo
                name = self._enter(node, partial(is_free_in, node.body))
                parts.append((yield self.visit(node.body)))
                self._leave(mark)
                result = _named(node.with_children(parts), name)
            else:
                result = self._with_own_name_replaced(node.with_children(parts))
        self.memo[node] = result
        return result  # type: ignore[no-any-return]

    def visit_block(
        self, block: Block, is_reserved: Callable[[Use], bool] | None = None
    ) -> Recursion[Block]:
        """The block's own bindings also keep clear of the reserved names."""
        mark, stmts = (len(self.trail), self.memo), []
        remainder = Remainder(block.stmts, block.stmts)
        for stmt in block.stmts:
            new: Any = (yield self.visit(stmt)) if self._affects(stmt) else stmt
            remainder.advance()
            if type(stmt) is LetStmt or type(stmt) is Allocate:
                new = _named(new, self._enter(stmt, remainder.uses, is_reserved))
            stmts.append(new)
        self._leave(mark)
        return Block(tuple(stmts))

    def _affects(self, node: Node) -> bool:
        if self.prefer and (node.value if type(node) is LetStmt else node).traits & Trait.BINDS:
            return True
        if not any(self.replacements):
            return False
        for table, names in zip(self.replacements, free_names(node), strict=True):
            if table and not table.keys().isdisjoint(names):
                return True
        return False

    def _with_own_name_replaced(self, node: Any) -> Node:
        if type(node) not in MENTIONS:
            return node  # type: ignore[no-any-return]
        space, field = MENTIONS[type(node)]
        new = self.replacements[space].get(getattr(node, field))
        if not isinstance(new, Expr):
            return node.replace(**{field: new}) if new else node  # type: ignore[no-any-return]
        if new.type is not node.type and not (new.type.is_handle and node.type.is_handle):
            raise IRTypeError(f"cannot substitute {new.type} for {node.type} {node.name}")
        return new

    def _enter(
        self,
        binder: Binder,
        is_used: Callable[[Use], bool],
        is_reserved: Callable[[Use], bool] | None = None,
    ) -> str:
        """Bind a name for a scope that uses the given input names. Returns what it has become."""
        old, spaces = binder.name, namespaces_of(binder)
        name = wanted = self.prefer(old, self.bound) if self.prefer else old
        if wanted == old and not (is_reserved or self.sources or any(self.replacements)):
            self._set(self.bound, old, 1)  # Nothing has been renamed, so nothing can be captured.
            self.memo = {}
            return old
        hidden = [(space, old) for space in spaces]

        def captures(use: Use) -> bool:
            return bool(is_reserved and is_reserved(use)) or any(
                rival not in hidden and is_used(rival) and self._becomes(rival, use)
                for rival in (use, *self.sources.get(use, ()))
            )

        suffixes = itertools.count(self.bound.get(wanted, 1))
        while any(captures((space, name)) for space in spaces):
            suffix = next(suffixes)
            name = f"{wanted}${suffix}"
        self._set(self.bound, wanted, 1 if name == wanted else suffix)
        if self.prefer or name != old or any(old in self.replacements[s] for s in spaces):
            self.memo = {}
        for space in spaces:
            self._set(self.replacements[space], old, None if name == old else name)
            # What the name stood for until now is not used in this scope, or it would capture.
            self._set(self.sources, (space, name), [(space, old)])
        return name

    def _becomes(self, old: Use, use: Use) -> bool:
        space, name = old
        new = self.replacements[space].get(name, name)
        return (space, new) == use if isinstance(new, str) else is_free_in(new, use)

    def _set(self, table: dict[Any, Any], key: object, value: object) -> None:
        self.trail.append((table, key, table.get(key)))
        _assign(table, key, value)

    def _leave(self, mark: tuple[int, dict[Node, Any]]) -> None:
        length, self.memo = mark
        while len(self.trail) > length:
            _assign(*self.trail.pop())


def _assign(table: dict[Any, Any], key: object, value: object) -> None:
    if value is None:
        table.pop(key, None)
    else:
        table[key] = value


def _named(binder: Binder, name: str) -> Binder:
    return binder if binder.name == name else binder.replace(name=name)


def substitute(node: N, values: Mapping[str, Expr]) -> N:
    """Replace free variables, all at once. A binding that would capture is renamed."""
    for name, value in values.items():
        if not isinstance(value, Expr):
            raise TypeError(f"{name} can be replaced by an Expr, not by a {type(value).__name__}")
    return run(Renamer(values).visit(node))


_MARK = "\0"


def marked(name: str, serial: int) -> str:
    """A variant of `name` that no program can hold."""
    return f"{unmarked(name)}{_MARK}{serial}"


def fresh_marks() -> Iterator[int]:
    """Serials for `marked`, clear of those that `unshadow` gives out."""
    return itertools.count(1 << 32)


def unmarked(name: str) -> str:
    return name.partition(_MARK)[0]


def unshadow(root: N, reserved: Iterable[str] = ()) -> N:
    """Mark each binding that hides another name, so that in any scope a name means one thing."""
    taken = free_variables(root) | free_buffers(root) | frozenset(reserved)
    serials = itertools.count()

    def prefer(name: str, bound: Container[str]) -> str:
        while name in bound or name in taken:
            name = marked(name, next(serials))
        return name

    return run(Renamer({}, prefer).visit(root))


def restore_names(root: N) -> N:
    """Undo `unshadow`. A binding that would now capture gets a suffix instead."""
    return run(Renamer({}, lambda name, _: unmarked(name)).visit(root))
