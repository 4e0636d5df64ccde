"""What the symbols of lets stand for."""

from __future__ import annotations

from collections.abc import Sequence

from halide_ir.nodes import Expr, Node, Variable
from halide_ir.traversal import fold
from simplify.integers.exact import exact
from simplify.integers.intervals import exact_operands


class Definitions:
    """A symbol is unique, so one table serves every scope of a run."""

    def __init__(self) -> None:
        self._values: dict[Node, Expr] = {}
        self._inlined: dict[Node, Expr] = {}
        self._expanded: dict[Node, Expr] = {}

    def add(self, symbol: Variable, value: Expr) -> None:
        self._values[symbol] = value

    def expand(self, term: Expr) -> Expr:
        """The exact term with each symbol replaced by its value."""
        return fold(term, self._expand, exact_operands, self._expanded)

    def _expand(self, node: Expr, parts: list[Expr]) -> Expr:
        if parts:
            return node.with_children(parts)
        return exact(fold(node, self._inline, self._inlined_operands, self._inlined))

    def _inlined_operands(self, node: Node) -> Sequence[Node]:
        return [self._values[node]] if node in self._values else node.children

    def _inline(self, node: Expr, parts: list[Expr]) -> Expr:
        return parts[0] if node in self._values else node.with_children(parts)
