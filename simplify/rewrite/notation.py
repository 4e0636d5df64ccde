"""Prints a pattern as the Python that builds it."""

from __future__ import annotations

from collections.abc import Mapping

from halide_ir.nodes import (
    Add,
    And,
    Binary,
    Call,
    Cast,
    Comparison,
    Div,
    Expr,
    IntImm,
    Max,
    Min,
    Mod,
    Mul,
    Not,
    Or,
    Select,
    Sub,
    Variable,
)
from halide_ir.traversal import fold
from halide_ir.types import EXACT

_COMPARISON, _ATOM = 0, 5
_OPERATORS: dict[type, tuple[str, int]] = {
    Or: ("|", 1), And: ("&", 2), Add: ("+", 3), Sub: ("-", 3),
    Mul: ("*", 4), Div: ("//", 4), Mod: ("%", 4),
}  # fmt: skip
_FUNCTIONS: dict[type, str] = {Min: "minimum", Max: "maximum", Select: "select"}


def written(pattern: Expr, values: Mapping[str, object] | None = None) -> str:
    """A wildcard that is in `values` is shown as its value."""

    def combine(node: Expr, parts: list[tuple[str, int]]) -> tuple[str, int]:
        if isinstance(node, Variable):
            return str((values or {}).get(node.name, node.name)), _ATOM
        if isinstance(node, IntImm):
            return str(bool(node.value) if node.type.is_bool else node.value), _ATOM
        if isinstance(node, Not):
            return f"~{_operand(parts[0], _ATOM)}", _ATOM
        if isinstance(node, Binary) and type(node) not in _FUNCTIONS:
            symbol, level = _OPERATORS.get(type(node), (node.symbol, _COMPARISON))
            left = _operand(parts[0], level + isinstance(node, Comparison))
            return f"{left} {symbol} {_operand(parts[1], level + 1)}", level
        texts = [text for text, _ in parts]
        if isinstance(node, Cast):
            return f"cast({'T' if node.type is EXACT else node.type}, {texts[0]})", _ATOM
        name = node.name if isinstance(node, Call) else _FUNCTIONS.get(type(node))
        return f"{name}({', '.join(texts)})" if name and texts else name or str(node), _ATOM

    return fold(pattern, combine)[0]


def _operand(part: tuple[str, int], least_level: int) -> str:
    text, level = part
    return text if level >= least_level else f"({text})"
