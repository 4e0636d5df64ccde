"""Lets a pass over blocks take any node."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from halide_ir.bindings import restore_names, unshadow
from halide_ir.nodes import Block, EmbeddedBuffer, Expr, Func, Module, Node, Stmt
from simplify.memo import let_go


def map_code(node: Any, rewrite: Callable[[Any], Any]) -> Any:
    """As `map_blocks`, for a `rewrite` that takes an expression as well as a block."""
    if isinstance(node, Expr):
        return _with_distinct_names(node, rewrite)
    if not isinstance(node, Stmt | Func | Module):
        raise not_a("an expression, a statement or a module", node)
    return map_blocks(node, rewrite)


def map_blocks(program: Any, rewrite: Callable[[Block], Block]) -> Any:
    """Apply `rewrite` to a block, a lone statement, or the body of each func of a module.

    It sees a block in which no binding hides another. A statement comes back as a Block, unless
    it is still one statement.
    """
    if isinstance(program, Block):
        return _with_distinct_names(program, rewrite)
    if isinstance(program, Stmt):
        block = map_blocks(Block((program,)), rewrite)
        return block.stmts[0] if len(block.stmts) == 1 else block
    if isinstance(program, Module | Func | EmbeddedBuffer):
        return program.with_children(map_blocks(child, rewrite) for child in program.children)
    raise not_a("a statement or a module", program)


def not_a(expected: str, found: object) -> TypeError:
    hint = "; read text with halide_ir.parse" if isinstance(found, str) else ""
    return TypeError(f"expected {expected}, not {type(found).__name__}{hint}")


def _with_distinct_names(root: Node, rewrite: Callable[[Any], Node]) -> Node:
    prepared = unshadow(root)
    result = rewrite(prepared)
    let_go()
    return root if result is prepared else restore_names(result)
