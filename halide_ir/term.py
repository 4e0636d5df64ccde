"""Operators for building expressions. Nodes have none, so that their `==` can be identity."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from halide_ir import nodes
from halide_ir.nodes import Expr
from halide_ir.types import BOOL, INT32, Float, IRTypeError, Kind, Type

if TYPE_CHECKING:
    import numpy as np

    _NumPyNumber: TypeAlias = np.integer[Any] | np.floating[Any] | np.bool_

Operand: TypeAlias = "Term | Expr | int | float | _NumPyNumber"
_Combine = Callable[[Expr, Expr], Expr]


def _operator(combine: _Combine) -> Callable[[Term, Operand], Term]:
    return lambda a, b: computed_from(combine(*unify(a, b)), a, b)


def _reflected(combine: _Combine) -> Callable[[Term, Operand], Term]:
    return lambda b, a: computed_from(combine(*unify(a, b)), a, b)


def _true_division(a: Expr, b: Expr) -> Expr:
    if a.type.is_integer and a.type.kind is not Kind.EXACT:
        raise IRTypeError(f"'/' is for floats, not {a.type}: write //, or cast(Float(32), ...)")
    return nodes.Div(a, b)


def _whole_division(a: Expr, b: Expr) -> Expr:
    if a.type.is_float:
        raise IRTypeError(f"'//' is for integers, not {a.type}: write /")
    return nodes.Div(a, b)


def _logical(node: type[nodes.Logical]) -> _Combine:
    def combine(a: Expr, b: Expr) -> Expr:
        if not (a.type.is_bool and b.type.is_bool):
            raise IRTypeError(
                f"'{node.symbol[0]}' joins conditions, not {a.type} and {b.type}. It binds more "
                f"tightly than a comparison, so write (a < b) {node.symbol[0]} (c < d)"
            )
        return node(a, b)

    return combine


class Term:
    """An expression with operators. A Python or NumPy number takes the other operand's type.

    `//` and `%` are the IR's: Euclidean, and 0 for a zero divisor. `&`, `|` and `~` are logical.
    `expr` is the node.
    """

    __slots__ = ("_origins", "expr")
    __array_ufunc__ = None  # So that a NumPy number on the left defers to our operators.

    def __init__(self, expr: Expr) -> None:
        self.expr = expr
        self._origins: tuple[Hashable, ...] = ()

    __add__, __radd__ = _operator(nodes.Add), _reflected(nodes.Add)
    __sub__, __rsub__ = _operator(nodes.Sub), _reflected(nodes.Sub)
    __mul__, __rmul__ = _operator(nodes.Mul), _reflected(nodes.Mul)
    __truediv__, __rtruediv__ = _operator(_true_division), _reflected(_true_division)
    __floordiv__, __rfloordiv__ = _operator(_whole_division), _reflected(_whole_division)
    __mod__, __rmod__ = _operator(nodes.Mod), _reflected(nodes.Mod)
    __and__, __rand__ = _operator(_logical(nodes.And)), _reflected(_logical(nodes.And))
    __or__, __ror__ = _operator(_logical(nodes.Or)), _reflected(_logical(nodes.Or))
    __lt__, __le__ = _operator(nodes.LT), _operator(nodes.LE)
    __gt__, __ge__ = _operator(nodes.GT), _operator(nodes.GE)

    def __eq__(self, other: Operand) -> Term:  # type: ignore[override]
        return _operator(nodes.EQ)(self, other)

    def __ne__(self, other: Operand) -> Term:  # type: ignore[override]
        return _operator(nodes.NE)(self, other)

    def __neg__(self) -> Term:
        return (-0.0 if self.expr.type.is_float else 0) - self  # 0.0 - 0.0 is not -0.0.

    def __abs__(self) -> Term:
        """Keeps the type, where the IR's `abs` of an integer is unsigned."""
        of_type = self.expr.type
        if of_type.is_float:
            return computed_from(nodes.Call(of_type, "abs", (self.expr,)), self)
        return self if of_type.kind is Kind.UINT else maximum(self, -self)

    def __invert__(self) -> Term:
        return computed_from(nodes.Not(self.expr), self)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{self!r} has no value yet, so Python cannot branch on it. Write\n"
            "  with b.when(c):            for  if c:\n"
            "  select(c, x, y)            for  x if c else y\n"
            "  (c) & (d), (c) | (d), ~(c) for  c and d, c or d, not c\n"
            "  (x < y) & (y < z)          for  x < y < z\n"
            "  minimum(x, y), maximum     for  min(x, y), max\n"
            "  b.check(c)                 for  assert c"
        )

    def __index__(self) -> NoReturn:
        raise TypeError(
            f"{self!r} has no value yet, so Python cannot use it as a number. Write "
            "`with b.loop(...)` for range(), cast() for int() and float(), b.call() for a maths "
            "function, and index a buffer rather than a list or an array"
        )

    def __repr__(self) -> str:
        return str(self.expr) if self.expr.size <= 200 else f"<Term of {self.expr.size} nodes>"


def origins_of(*operands: object) -> tuple[Hashable, ...]:
    """What a builder has noted on the terms that these were computed from, in order."""
    noted = [each._origins for each in operands if isinstance(each, Term) and each._origins]
    return tuple(dict.fromkeys(sum(noted, ()))) if len(noted) > 1 else sum(noted, ())


def computed_from(expr: Expr, *operands: object, origin: Hashable = None) -> Term:
    """A term that inherits the origins of its operands, and may add one."""
    term = Term(expr)
    term._origins = origins_of(*operands)
    if origin is not None and origin not in term._origins:
        term._origins += (origin,)
    return term


def _is_python_bool(value: object) -> bool:
    """Whether it is a bool of Python's or NumPy's."""
    return isinstance(value, bool) or (
        getattr(value, "shape", None) == () and getattr(value, "dtype", None) == "bool"
    )


def as_expr(operand: Operand, like: Type | None = None) -> Expr:
    """A number becomes a constant of type `like`, or else of uint1, int32 or float32."""
    if isinstance(operand, Term):
        return operand.expr
    if isinstance(operand, Expr):
        return operand
    if _is_python_bool(operand):
        return _constant(int(operand), like or BOOL)
    if isinstance(operand, int | numbers.Integral):
        return _constant(int(operand), like or INT32)
    if isinstance(operand, float | numbers.Real):
        return _constant(float(operand), like or Float(32))
    raise IRTypeError(f"expected an expression or a number, not {operand!r}")


def _constant(number: int | float, of_type: Type) -> Expr:
    """A float type may round the number, but not to zero or to infinity."""
    if of_type.is_float:
        rounded = of_type.round(float(number)) if abs(number) < 2**1024 - 2**970 else math.inf
        fits = (rounded == 0) == (number == 0) and (
            not math.isinf(rounded) or (isinstance(number, float) and not math.isfinite(number))
        )
    else:
        fits = of_type.is_integer and isinstance(number, int) and of_type.holds(number)
    if not fits:
        raise IRTypeError(f"{number!r} is not a constant of type {of_type}")
    return nodes.constant(of_type, number)


def unify(a: Operand, b: Operand) -> tuple[Expr, Expr]:
    """Both operands as expressions. A number takes the type of the other, and a float wins."""
    if isinstance(a, Term | Expr) or (not isinstance(b, Term | Expr) and as_expr(a).type.is_float):
        first = as_expr(a)
        return first, as_expr(b, first.type)
    second = as_expr(b)
    return as_expr(a, second.type), second


def minimum(a: Operand, b: Operand) -> Term:
    return computed_from(nodes.Min(*unify(a, b)), a, b)


def maximum(a: Operand, b: Operand) -> Term:
    return computed_from(nodes.Max(*unify(a, b)), a, b)


def as_condition(condition: Operand) -> Expr:
    """Refuses a Python bool, which is what `==` on nodes gives."""
    if _is_python_bool(condition):
        raise TypeError(
            f"the condition is Python's {condition}, decided before the program runs. Compare "
            "terms, not nodes (`.expr`), with == and not `is`; or use a plain `if`"
        )
    return as_expr(condition)


def select(condition: Operand, if_true: Operand, if_false: Operand) -> Term:
    """Evaluates both arms, so it does not guard a load."""
    chosen = nodes.Select(as_condition(condition), *unify(if_true, if_false))
    return computed_from(chosen, condition, if_true, if_false)


def cast(to: Type, value: Operand) -> Term:
    """Converts an expression. A number becomes a constant of the type, which it must fit."""
    if not isinstance(to, Type):
        raise IRTypeError(f"cast takes a type such as Float(32) first, not {to!r}")
    if not isinstance(value, Term | Expr):
        return Term(as_expr(value, to))
    operand = as_expr(value)
    return computed_from(nodes.Cast(to.with_lanes(operand.type.lanes), operand), value)
