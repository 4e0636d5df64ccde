"""Operators for building expressions. Nodes have none, so that their `==` can be identity."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import NoReturn

from halide_ir import nodes
from halide_ir.nodes import Expr
from halide_ir.types import BOOL, INT32, Float, IRTypeError, Type


def _operator(node: type[nodes.Binary]) -> Callable[[Term, Operand], Term]:
    return lambda a, b: Term(node(*unify(a, b)))


def _reflected(node: type[nodes.Binary]) -> Callable[[Term, Operand], Term]:
    return lambda b, a: Term(node(*unify(a, b)))


class Term:
    """An expression with operators. A Python number takes the type of the other operand.

    `//` and `%` are the IR's: Euclidean, and 0 for a zero divisor. `&`, `|` and `~` are logical.
    """

    __slots__ = ("expr",)
    __array_ufunc__ = None  # So that a NumPy number on the left defers to our operators.

    def __init__(self, expr: Expr) -> None:
        self.expr = expr

    __add__, __radd__ = _operator(nodes.Add), _reflected(nodes.Add)
    __sub__, __rsub__ = _operator(nodes.Sub), _reflected(nodes.Sub)
    __mul__, __rmul__ = _operator(nodes.Mul), _reflected(nodes.Mul)
    __floordiv__, __rfloordiv__ = _operator(nodes.Div), _reflected(nodes.Div)
    __mod__, __rmod__ = _operator(nodes.Mod), _reflected(nodes.Mod)
    __and__, __rand__ = _operator(nodes.And), _reflected(nodes.And)
    __or__, __ror__ = _operator(nodes.Or), _reflected(nodes.Or)
    __lt__, __le__ = _operator(nodes.LT), _operator(nodes.LE)
    __gt__, __ge__ = _operator(nodes.GT), _operator(nodes.GE)

    def __eq__(self, other: Operand) -> Term:  # type: ignore[override]
        return Term(nodes.EQ(*unify(self, other)))

    def __ne__(self, other: Operand) -> Term:  # type: ignore[override]
        return Term(nodes.NE(*unify(self, other)))

    def __neg__(self) -> Term:
        return 0 - self

    def __invert__(self) -> Term:
        return Term(nodes.Not(self.expr))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{self.expr} has no value yet, so Python cannot branch on it: write & | ~ for "
            "and, or, not, and (a < b) & (b < c) for a < b < c"
        )

    def __repr__(self) -> str:
        return str(self.expr)


Operand = Term | Expr | int | float


def as_expr(operand: Operand, like: Type | None = None) -> Expr:
    """A number becomes a constant of type `like`, or else of uint1, int32 or float32."""
    if isinstance(operand, Term):
        return operand.expr
    if isinstance(operand, Expr):
        return operand
    whole = isinstance(operand, numbers.Integral)
    like = like or (BOOL if isinstance(operand, bool) else INT32 if whole else Float(32))
    if not whole and not like.is_float:
        raise IRTypeError(f"{operand!r} is not a constant of type {like}")
    return nodes.constant(like, operand)


def unify(a: Operand, b: Operand) -> tuple[Expr, Expr]:
    """Both operands as expressions, with a number taking the type of the other."""
    if isinstance(a, Term | Expr):
        first = as_expr(a)
        return first, as_expr(b, first.type)
    second = as_expr(b)
    return as_expr(a, second.type), second


def minimum(a: Operand, b: Operand) -> Term:
    return Term(nodes.Min(*unify(a, b)))


def maximum(a: Operand, b: Operand) -> Term:
    return Term(nodes.Max(*unify(a, b)))


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Term:
    return Term(nodes.Select(as_expr(condition), *unify(if_true, if_false)))


def cast(to: Type, value: Operand) -> Term:
    operand = as_expr(value)
    return Term(nodes.Cast(to.with_lanes(operand.type.lanes), operand))
