"""The simplifier: folding, the rule tables and the polynomial form, over a whole program."""

from __future__ import annotations

from typing import TypeVar

from halide_ir.nodes import Expr, Node, Trait
from halide_ir.traversal import run
from simplify.programs import map_blocks
from simplify.rewrite.driver import Rewriter
from simplify.rewrite.knowledge import Knowledge
from simplify.rewrite.statements import StatementRewriter
from simplify.rewrite.sums import collect_terms
from simplify.rewrite.tables import RULES

N = TypeVar("N", bound=Node)


def simplify(node: N) -> N:
    """A simpler expression, statement or module that behaves the same, and overflows no more.

    If `node` has a `strict_*` operation, no rewrite changes a float by even the sign of a zero.
    """
    strict = isinstance(node, Node) and bool(node.traits & Trait.STRICT)
    rewriter = Rewriter(RULES, strict_floats=strict, steps=[collect_terms])
    if isinstance(node, Expr):
        return rewriter.rewrite(node)  # type: ignore[return-value]
    walk = StatementRewriter[Knowledge](rewriter)
    return map_blocks(node, lambda block: run(walk.block(block, Knowledge())))  # type: ignore[no-any-return]
