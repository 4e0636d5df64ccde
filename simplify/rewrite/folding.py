"""Constant folding, and the choices that a constant condition makes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from halide_ir.nodes import (
    EQ,
    GE,
    GT,
    LE,
    LT,
    NE,
    TAGS,
    Add,
    Binary,
    Call,
    Cast,
    Div,
    Expr,
    Load,
    Max,
    Min,
    Mul,
    Not,
    Select,
    Sub,
    constant,
    constant_value,
)
from simplify.integers.exact import exact
from simplify.integers.intervals import constant_bounds

# Rounding the float64 result of these again gives the correctly rounded narrower one.
_ON_FLOATS: dict[type, Callable[[float, float], float]] = {
    Add: operator.add, Sub: operator.sub, Mul: operator.mul, Div: operator.truediv,
    Min: min, Max: max, EQ: operator.eq, NE: operator.ne,
    LT: operator.lt, LE: operator.le, GT: operator.gt, GE: operator.ge,
}  # fmt: skip


def fold_constants(node: Expr) -> Expr:
    """Fold the root of `node`. Loses no effect, and leaves what is undefined as it is."""
    match node:
        case Select(test, if_true, if_false) if (truth := constant_value(test)) is not None:
            taken, dropped = (if_true, if_false) if truth else (if_false, if_true)
            return taken if dropped.is_pure else node
        case Call(name="if_then_else", args=(test, *arms)) if (
            truth := constant_value(test)
        ) is not None:
            return arms[0] if truth else arms[1] if arms[1:] else _zero_or(node)
        case Call(name=name, args=(value, *others)) if name in TAGS:
            is_settled = constant_value(value) is not None and all(a.is_pure for a in others)
            return value if is_settled else node
        case Call(name="lerp", args=(start, _, weight)) if node.type.is_integer and node.is_pure:
            return start if constant_value(weight) == 0 else node
        case Load(predicate=Expr() as mask) if constant_value(mask) == 1:
            return node.replace(predicate=None)
        case Binary() | Not() | Cast() | Call() if node.is_pure and node.children:
            values = [constant_value(child) for child in node.children]
            if None not in values:
                return _evaluate(node, values) or node  # type: ignore[arg-type]
    return node


def _zero_or(node: Expr) -> Expr:
    return constant(node.type, 0) if node.type.is_integer or node.type.is_float else node


def _evaluate(node: Expr, values: list[float]) -> Expr | None:
    result: float | None = None
    if not all(math.isfinite(value) for value in values):
        return None
    if node.type.is_integer and all(isinstance(value, int) for value in values):
        result = constant_bounds(exact(node)).value
    elif isinstance(node, Cast) and not node.type.is_bool:
        # Past 2**53 an integer would be rounded twice.
        if abs(values[0]) < 2**53 or isinstance(values[0], float):
            result = values[0] if node.type.is_float else math.trunc(values[0])
    elif type(node) in _ON_FLOATS and not (isinstance(node, Div) and values[1] == 0):
        result = _ON_FLOATS[type(node)](*values)
    if result is None:
        return None
    fitting = node.type.is_float or (node.type.is_integer and node.type.holds(int(result)))
    return constant(node.type, result) if fitting else None
