"""The names that a node uses and does not bind."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from halide_ir.interning import initialise
from halide_ir.nodes import (
    Allocate,
    Block,
    Call,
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
    Variable,
)
from halide_ir.traversal import fold

Binder = Let | For | Realize | LetStmt | Allocate
SCOPED = (Let, For, Realize)
"""Binders whose scope is their last child. The others last to the end of their block."""

# One name can mean three things at once, since a binder hides it only in its own namespaces.
_NAMESPACES = VARIABLES, _BUFFERS, _CALLS = range(3)
Use = tuple[int, str]
"""A namespace, and a name in it."""
_Names = tuple[frozenset[str], ...]
"""A set for each namespace."""
_NO_NAMES: _Names = (frozenset(),) * len(_NAMESPACES)
MENTIONS: dict[type[Node], tuple[int, str]] = {
    Variable: (VARIABLES, "name"),
    Call: (_CALLS, "name"),  # This is how a `Realize` is read.
    **dict.fromkeys([Load, Store, Free, Provide, Prefetch], (_BUFFERS, "buffer")),
}
"""The nodes that use a name, each with the namespace and the field."""


def binds_buffer(binder: Binder) -> bool:
    """Whether the name is a buffer's as well as a variable's."""
    if type(binder) is Let or type(binder) is LetStmt:
        return binder.value.type.is_handle
    return type(binder) is not For


def namespaces_of(binder: Binder) -> Sequence[int]:
    if isinstance(binder, Realize):
        return _NAMESPACES
    return (VARIABLES, _BUFFERS) if binds_buffer(binder) else (VARIABLES,)


def free_variables(node: Node) -> frozenset[str]:
    """The names of the variables that `node` uses and does not bind."""
    return (node._free or free_names(node))[VARIABLES]


def free_buffers(node: Node) -> frozenset[str]:
    """The names of the buffers that `node` accesses and does not bind."""
    return (node._free or free_names(node))[_BUFFERS]


def free_names(root: Node) -> _Names:
    return root._free or fold(root, _remember_free, lambda n: () if n._free else n.children)


def free_uses(node: Node) -> Iterator[Use]:
    return ((space, name) for space, names in enumerate(free_names(node)) for name in names)


def is_free_in(node: Node, use: Use) -> bool:
    return use[1] in free_names(node)[use[0]]


def _remember_free(node: Node, inner: list[_Names]) -> _Names:
    if node._free:
        return node._free
    names, kind = _NO_NAMES, type(node)
    if kind in MENTIONS:
        space, field = MENTIONS[kind]
        names = (*names[:space], frozenset([getattr(node, field)]), *names[space + 1 :])
    elif kind in SCOPED:
        body = list(inner[-1])
        for space in namespaces_of(node):  # type: ignore[arg-type]
            body[space] -= {node.name}  # type: ignore[attr-defined]
        inner[-1] = tuple(body)
    elif type(node) is Block:
        inner = [_free_in_sequence(node.stmts)]
    for more in inner:
        if more is not _NO_NAMES and more is not names:
            names = more if names is _NO_NAMES else tuple(map(_union, names, more))
    initialise(node, "_free", names)
    return names


def _free_in_sequence(stmts: Sequence[Stmt]) -> _Names:
    free: list[set[str]] = [set() for _ in _NAMESPACES]
    for stmt in reversed(stmts):
        if type(stmt) is LetStmt or type(stmt) is Allocate:
            for space in namespaces_of(stmt):
                free[space].discard(stmt.name)
        for names, used in zip(free, free_names(stmt), strict=True):
            names |= used
    return tuple(map(frozenset, free))


def _union(a: frozenset[str], b: frozenset[str]) -> frozenset[str]:
    """Returns an operand where it can, so that most nodes share their set with a child."""
    return a if b <= a else b if a <= b else a | b


class Remainder:
    """A cursor over statements, which knows the free names of those that it has yet to pass.

    A statement counts as binding what its counterpart in `binders` binds.
    """

    def __init__(self, stmts: Sequence[Stmt], binders: Sequence[Stmt]) -> None:
        self._stmts, self._binders = stmts, binders
        self._free: set[Use] = set()
        self._changes: list[set[Use]] | None = None
        """What passing each statement changes, the last first. Most cursors are never asked."""
        self._left = len(stmts)

    def advance(self) -> None:
        """Pass one statement."""
        self._left -= 1
        if self._changes:
            self._free ^= self._changes.pop()

    def uses(self, use: Use) -> bool:
        if self._changes is None:
            self._changes = [self._put_before(-1 - at) for at in range(self._left)]
        return use in self._free

    def _put_before(self, position: int) -> set[Use]:
        used, binder = set(free_uses(self._stmts[position])), self._binders[position]
        change = used - self._free
        if isinstance(binder, LetStmt | Allocate):
            change |= {(s, binder.name) for s in namespaces_of(binder)} & self._free - used
        self._free ^= change
        return change
