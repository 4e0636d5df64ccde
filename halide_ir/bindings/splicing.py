"""Joins blocks without letting the bindings of one reach into the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from halide_ir.bindings.free import Remainder, Use
from halide_ir.bindings.renaming import Renamer
from halide_ir.nodes import (
    Allocate,
    Block,
    LetStmt,
    Node,
    Stmt,
    Trait,
)
from halide_ir.traversal import fold, run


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
    remainder, separated = Remainder(parts, binders), []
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


def _hidden_from(remainder: Remainder, block: Block, shared: str | None) -> Block:
    def is_reserved(use: Use) -> bool:
        return use[1] != shared and remainder.uses(use)

    return run(Renamer({}).visit_block(block, is_reserved))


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
