"""Lets a pass over blocks take any node."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from halide_ir.bindings import restore_names, unshadow
from halide_ir.nodes import Block, EmbeddedBuffer, Func, Module, Node, Stmt

N = TypeVar("N", bound=Node)


def map_blocks(program: Any, rewrite: Callable[[Block], Block]) -> Any:
    """Apply `rewrite` to a block, a lone statement, or the body of each func of a module.

    It sees a block in which no binding hides another. A statement comes back as a Block, unless
    it is still one statement.
    """
    if isinstance(program, Block):
        prepared = unshadow(program)
        result = rewrite(prepared)
        return program if result is prepared else restore_names(result)
    if isinstance(program, Stmt):
        block = map_blocks(Block((program,)), rewrite)
        return block.stmts[0] if len(block.stmts) == 1 else block
    if isinstance(program, Module | Func | EmbeddedBuffer):
        return program.with_children(map_blocks(child, rewrite) for child in program.children)
    hint = "; read text with halide_ir.parse" if isinstance(program, str) else ""
    raise TypeError(f"expected a statement or a module, not {type(program).__name__}{hint}")
