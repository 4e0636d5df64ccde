"""What an expression means at one place in a program.

`a[x]` before and after a store is one node with two values. A `Scope` turns it into two nodes, so
that facts, proofs and CSE can key on nodes. Programs go through `unshadow` first, which does the
same for names.
"""

from __future__ import annotations

import copy
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from halide_ir.bindings import binds_buffer
from halide_ir.nodes import (
    TAGS,
    Allocate,
    Call,
    Expr,
    Free,
    Let,
    LetStmt,
    Load,
    Node,
    Provide,
    Purity,
    Store,
    StringImm,
    Trait,
    Variable,
)
from halide_ir.traversal import Recursion, fold, run, walk
from halide_ir.types import Type
from simplify.memo import Memo


class Writes(NamedTuple):
    """The buffers that some code may change. It may name too many."""

    buffers: frozenset[str] = frozenset()
    everything: bool = False

    def includes(self, buffer: str) -> bool:
        return self.everything or buffer in self.buffers

    def union(self, other: Writes) -> Writes:
        return Writes(self.buffers | other.buffers, self.everything or other.everything)


_NO_WRITES = Writes()
_writes: Memo[Writes] = Memo()
_HARMLESS_CALL = re.compile(
    r"halide_(print|error\w*|semaphore_(init|release))|make_struct|prefetch"
)


def writes_of(node: Node) -> Writes:
    """Binding or freeing a buffer's name counts as writing to it."""
    return fold(node, _combine_writes, _may_write, _writes.table)


def _may_write(node: Node) -> Sequence[Node]:
    return () if isinstance(node, Expr) and node.is_pure else node.children


def _combine_writes(node: Node, inner: list[Writes]) -> Writes:
    buffers = [part.buffers for part in inner if part.buffers]
    everything = any(part.everything for part in inner)
    if isinstance(node, Store | Provide | Free):
        buffers.append(frozenset([node.buffer]))
    elif isinstance(node, Allocate | LetStmt) and binds_buffer(node):
        buffers.append(frozenset([node.name]))
    elif isinstance(node, Call) and node.purity is Purity.IMPURE:
        # A call reaches memory only through pointers, and we do not track where they point.
        pointers = [a for a in node.args if a.type.is_handle and not isinstance(a, StringImm)]
        everything |= bool(pointers) and not _HARMLESS_CALL.fullmatch(node.name)
    return Writes(frozenset().union(*buffers), everything)


class Scope:
    """The lets to look through and the state of memory, as a walk of the program updates them."""

    def __init__(self) -> None:
        self._serials = itertools.count(1)
        self._lets: dict[str, Expr] = {}
        self._versions: dict[str, int] = {}
        self._oldest_version = 0
        self._volatile = _NO_WRITES

    def nested(self) -> Scope:
        """A copy for a nested block."""
        inner = copy.copy(self)
        inner._lets, inner._versions = dict(self._lets), dict(self._versions)
        return inner

    def snapshot(self) -> Scope:
        """A copy in which nothing concurrent changes memory any more."""
        self.let_others_run()
        inner = self.nested()
        inner._volatile = _NO_WRITES
        return inner

    def look_through(self, name: str, value: Expr) -> None:
        """From here on, `name` stands for `value`, which came from `Scope.value`."""
        self._lets[name] = value

    def clobber(self, writes: Writes) -> None:
        """From here on, those buffers may hold something else."""
        if writes.everything:
            self._versions, self._oldest_version = {}, next(self._serials)
        elif writes.buffers:
            self._versions |= dict.fromkeys(writes.buffers, next(self._serials))

    def share(self, writes: Writes) -> None:
        """From here on, code that runs concurrently may change those buffers at any time."""
        self._volatile = self._volatile.union(writes)

    def let_others_run(self) -> None:
        """Code that runs concurrently may have changed the buffers that it shares."""
        self.clobber(self._volatile)

    def fresh(self, of_type: Type, name: str) -> Variable:
        """A symbol that occurs nowhere else. `name_of` gives the name back."""
        return Variable(of_type, f"{name}{_SERIAL}{next(self._serials)}")

    def is_current(self, load: Load) -> bool:
        """Whether a load in a value would give the same if it ran here."""
        buffer = name_of(load.buffer)
        return not self._volatile.includes(buffer) and load.buffer == self.version_of(buffer)

    def can_express(self, value: Expr) -> bool:
        """Whether `value`, written out here with the program's names, would be the same."""
        for node in walk(value):
            if isinstance(node, Load) and not self.is_current(node):
                return False
            if isinstance(node, Variable):
                name = name_of(node.name)
                if self._lets.get(name, Variable(node.type, name)) is not node:
                    return False
        return True

    def value(self, expr: Expr) -> Expr:
        """`expr` as evaluated here. Equal results have equal values, wherever they came from.

        Each load names a version of its buffer, each call that is not pure is a fresh symbol, and
        let expressions and tags are gone. The result has no effects. Any that `expr` has on memory
        are applied to this scope.
        """
        self.let_others_run()
        if not expr.is_pure and (writes := writes_of(expr)).everything:
            self.clobber(writes)  # Its own loads may come before or after the write.
            return self.fresh(expr.type, "call")
        return run(self._value(expr, {}, {}))

    def version_of(self, buffer: str) -> str:
        """A name for what the buffer holds here."""
        version = self._versions.get(buffer, self._oldest_version)
        return f"{buffer}{_SERIAL}{version}" if version else buffer

    def _value(self, node: Expr, lets: dict[str, Expr], memo: dict[Expr, Expr]) -> Recursion[Expr]:
        if isinstance(node, Variable):
            return lets.get(node.name) or self._lets.get(node.name, node)
        if isinstance(node, Call) and node.purity is not Purity.PURE:
            return self.fresh(node.type, node.name)
        if isinstance(node, Let):
            if node.value.type.is_handle and node.body.traits & Trait.LOADS:
                return self.fresh(
                    node.type, node.name
                )  # It may give a buffer's name another meaning.
            bound = yield self._value(node.value, lets, memo)
            return (yield self._value(node.body, lets | {node.name: bound}, {}))  # type: ignore[no-any-return]
        parts: list[Expr] = []
        children: tuple[Expr, ...] = node.children  # type: ignore[assignment]
        for child in children:
            parts.append(memo.get(child) or (yield self._value(child, lets, memo)))
        if isinstance(node, Load):
            result: Expr = Load(node.type, self.version_of(node.buffer), *parts)  # type: ignore[arg-type]
        elif isinstance(node, Call) and (node.name in TAGS or node.name == "return_second"):
            result = parts[node.name == "return_second"]
        else:
            result = node.with_children(parts)
        if node.is_pure:
            memo[node] = result
        return result


_SERIAL = "\0@"


def name_of(symbol: str) -> str:
    """The name in the program of a variable or a buffer in a value."""
    return symbol.partition(_SERIAL)[0]
