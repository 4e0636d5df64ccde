"""Free names, and the renaming that keeps every use attached to its own binding."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from halide_ir.interning import initialise
from halide_ir.nodes import (
    Allocate,
    Block,
    Call,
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
_SCOPED = (Let, For, Realize)
"""Binders whose scope is their last child. The others last to the end of their block."""

# One name can mean three things at once, since a binder hides it only in its own namespaces.
_NAMESPACES = _VARIABLES, _BUFFERS, _CALLS = range(3)
_Use = tuple[int, str]
"""A namespace, and a name in it."""
_Names = tuple[frozenset[str], ...]
"""A set for each namespace."""
_NO_NAMES: _Names = (frozenset(),) * len(_NAMESPACES)
_MENTIONS: dict[type[Node], tuple[int, str]] = {
    Variable: (_VARIABLES, "name"),
    Call: (_CALLS, "name"),  # This is how a `Realize` is read.
    **dict.fromkeys([Load, Store, Free, Provide, Prefetch], (_BUFFERS, "buffer")),
}
"""The nodes that use a name, each with the namespace and the field."""


def binds_buffer(binder: Binder) -> bool:
    """Whether the name is a buffer's as well as a variable's."""
    if type(binder) is Let or type(binder) is LetStmt:
        return binder.value.type.is_handle
    return type(binder) is not For


def _namespaces(binder: Binder) -> Sequence[int]:
    if isinstance(binder, Realize):
        return _NAMESPACES
    return (_VARIABLES, _BUFFERS) if binds_buffer(binder) else (_VARIABLES,)


def free_variables(node: Node) -> frozenset[str]:
    """The names of the variables that `node` uses and does not bind."""
    return (node._free or _free_names(node))[_VARIABLES]


def free_buffers(node: Node) -> frozenset[str]:
    """The names of the buffers that `node` accesses and does not bind."""
    return (node._free or _free_names(node))[_BUFFERS]


def _free_names(root: Node) -> _Names:
    return root._free or fold(root, _remember_free, lambda n: () if n._free else n.children)


def _free_uses(node: Node) -> Iterator[_Use]:
    return ((space, name) for space, names in enumerate(_free_names(node)) for name in names)


def _is_free_in(node: Node, use: _Use) -> bool:
    return use[1] in _free_names(node)[use[0]]


def _remember_free(node: Node, inner: list[_Names]) -> _Names:
    if node._free:
        return node._free
    names, kind = _NO_NAMES, type(node)
    if kind in _MENTIONS:
        space, field = _MENTIONS[kind]
        names = (*names[:space], frozenset([getattr(node, field)]), *names[space + 1 :])
    elif kind in _SCOPED:
        body = list(inner[-1])
        for space in _namespaces(node):  # type: ignore[arg-type]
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
            for space in _namespaces(stmt):
                free[space].discard(stmt.name)
        for names, used in zip(free, _free_names(stmt), strict=True):
            names |= used
    return tuple(map(frozenset, free))


def _union(a: frozenset[str], b: frozenset[str]) -> frozenset[str]:
    """Returns an operand where it can, so that most nodes share their set with a child."""
    return a if b <= a else b if a <= b else a | b


class _Remainder:
    """A cursor over statements, which knows the free names of those that it has yet to pass.

    A statement counts as binding what its counterpart in `binders` binds.
    """

    def __init__(self, stmts: Sequence[Stmt], binders: Sequence[Stmt]) -> None:
        self._stmts, self._binders = stmts, binders
        self._free: set[_Use] = set()
        self._changes: list[set[_Use]] | None = None
        """What passing each statement changes, the last first. Most cursors are never asked."""
        self._left = len(stmts)

    def advance(self) -> None:
        """Pass one statement."""
        self._left -= 1
        if self._changes:
            self._free ^= self._changes.pop()

    def uses(self, use: _Use) -> bool:
        if self._changes is None:
            self._changes = [self._put_before(-1 - at) for at in range(self._left)]
        return use in self._free

    def _put_before(self, position: int) -> set[_Use]:
        used, binder = set(_free_uses(self._stmts[position])), self._binders[position]
        change = used - self._free
        if isinstance(binder, LetStmt | Allocate):
            change |= {(s, binder.name) for s in _namespaces(binder)} & self._free - used
        self._free ^= change
        return change


def fresh_name(wanted: str, *taken: Container[str]) -> str:
    """`wanted`, or else the first of `wanted$1`, `wanted$2`, ... that is not taken."""
    names = itertools.chain([wanted], (f"{wanted}${n}" for n in itertools.count(1)))
    return next(name for name in names if not any(name in names_in_use for names_in_use in taken))


class _Renamer:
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
        self.sources: dict[_Use, list[_Use]] = {}
        for old, new in values.items():
            for use in _free_uses(new):
                self.sources.setdefault(use, []).append((_VARIABLES, old))
        # For each name in scope, the suffix at which to start the search for a variant of it.
        self.bound: dict[str, int] = {}
        self.memo: dict[Node, Any] = {}
        self.trail: list[Callable[[], object]] = []
        """Undoes the changes that the open scopes have made."""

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
            for child in node.children[:-1] if isinstance(node, _SCOPED) else node.children:
                parts.append((yield self.visit(child)))
            if isinstance(node, _SCOPED):
                mark = len(self.trail)
                name = self._enter(node, partial(_is_free_in, node.body))
                parts.append((yield self.visit(node.body)))
                self._leave(mark)
                result = _named(node.with_children(parts), name)
            else:
                result = self._with_own_name_replaced(node.with_children(parts))
        self.memo[node] = result
        return result  # type: ignore[no-any-return]

    def visit_block(
        self, block: Block, is_reserved: Callable[[_Use], bool] | None = None
    ) -> Recursion[Block]:
        """The block's own bindings also keep clear of the reserved names."""
        mark, stmts = len(self.trail), []
        remainder = _Remainder(block.stmts, block.stmts)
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
        for table, names in zip(self.replacements, _free_names(node), strict=True):
            if table and not table.keys().isdisjoint(names):
                return True
        return False

    def _with_own_name_replaced(self, node: Any) -> Node:
        if type(node) not in _MENTIONS:
            return node  # type: ignore[no-any-return]
        space, field = _MENTIONS[type(node)]
        new = self.replacements[space].get(getattr(node, field))
        if not isinstance(new, Expr):
            return node.replace(**{field: new}) if new else node  # type: ignore[no-any-return]
        if new.type is not node.type and not (new.type.is_handle and node.type.is_handle):
            raise IRTypeError(f"cannot substitute {new.type} for {node.type} {node.name}")
        return new

    def _enter(
        self,
        binder: Binder,
        is_used: Callable[[_Use], bool],
        is_reserved: Callable[[_Use], bool] | None = None,
    ) -> str:
        """Bind a name for a scope that uses the given input names. Returns what it has become."""
        old, spaces = binder.name, _namespaces(binder)
        name = wanted = self.prefer(old, self.bound) if self.prefer else old
        if wanted == old and not (is_reserved or self.sources or any(self.replacements)):
            self._set(self.bound, old, 1)  # Nothing has been renamed, so nothing can be captured.
            self._forget_visits()
            return old
        hidden = [(space, old) for space in spaces]

        def captures(use: _Use) -> bool:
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
            self._forget_visits()
        for space in spaces:
            self._set(self.replacements[space], old, None if name == old else name)
            # What the name stood for until now is not used in this scope, or it would capture.
            self._set(self.sources, (space, name), [(space, old)])
        return name

    def _forget_visits(self) -> None:
        self.trail.append(partial(setattr, self, "memo", self.memo))
        self.memo = {}

    def _becomes(self, old: _Use, use: _Use) -> bool:
        space, name = old
        new = self.replacements[space].get(name, name)
        return (space, new) == use if isinstance(new, str) else _is_free_in(new, use)

    def _set(self, table: dict[Any, Any], key: object, value: object) -> None:
        self.trail.append(partial(_assign, table, key, table.get(key)))
        _assign(table, key, value)

    def _leave(self, mark: int) -> None:
        while len(self.trail) > mark:
            self.trail.pop()()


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
    return run(_Renamer(values).visit(node))


def splice(parts: Iterable[Stmt]) -> Block:
    """Join statements and blocks into one flat block.

    A block's own bindings are renamed where a later part would otherwise see them. Its
    allocations then last longer.
    """
    parts = list(parts)
    return _splice(parts, parts)


def _splice(parts: Sequence[Stmt], originals: Sequence[Stmt]) -> Block:
    """A block that stands in for a binder goes on binding that one name for the later parts."""
    if not any(isinstance(part, Block) and part.traits & Trait.BINDS for part in parts):
        return _joined(parts)
    binders = [
        old if isinstance(new, Block) else new for new, old in zip(parts, originals, strict=True)
    ]
    remainder, separated = _Remainder(parts, binders), []
    for part, binder in zip(parts, binders, strict=True):
        remainder.advance()
        if isinstance(part, Block):
            shared = binder.name if isinstance(binder, LetStmt | Allocate) else None
            part = _hidden_from(remainder, part, shared)
        separated.append(part)
    return _joined(separated)


def can_splice(block: Block) -> bool:
    """False if the end of the block calls a custom deleter, which splicing would put off."""
    return not any(isinstance(stmt, Allocate) and stmt.custom_delete for stmt in block.stmts)


def _hidden_from(remainder: _Remainder, block: Block, shared: str | None) -> Block:
    def is_reserved(use: _Use) -> bool:
        return use[1] != shared and remainder.uses(use)

    return run(_Renamer({}).visit_block(block, is_reserved))


def _joined(parts: Iterable[Stmt]) -> Block:
    return Block(tuple(s for p in parts for s in (p.stmts if isinstance(p, Block) else (p,))))


def transform(root: Node, rewrite: Callable[[Any], Node]) -> Any:
    """Apply `rewrite` to every node, children first. It may give a Block for a statement.

    It sees a node without its context, once however often the node occurs. What such a Block
    binds is private to it, but for the name that the statement itself bound.
    """

    def combine(node: Node, children: list[Any]) -> Node:
        if isinstance(node, Block):
            node = _splice(children, node.stmts)
        else:
            node = node.with_children(children)
        result = rewrite(node)
        if not isinstance(result, Node):
            raise TypeError(
                f"the rewrite gave a {type(result).__name__} for a {type(node).__name__}: return "
                "a node (a Term's is its .expr), or the argument to leave it as it is"
            )
        return result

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
        while name in bound or name in taken:
            name = marked(name, next(serials))
        return name

    return run(_Renamer({}, prefer).visit(root))


def restore_names(root: N) -> N:
    """Undo `unshadow`. A binding that would now capture gets a suffix instead."""
    return run(_Renamer({}, lambda name, _: unmarked(name)).visit(root))
