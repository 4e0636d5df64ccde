"""Carries int64 loops as int32 ones, which are the only kind that we have.

That is exact where interval arithmetic shows that the bounds fit. An int64 parameter that is in a
bound, or in an inequality that may become one, is taken to be within `LIMIT`. The function tests
so before it runs the trimmed code.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

from tvm import ir, tirx

from halide_ir.bindings import free_variables, substitute
from halide_ir.nodes import LE, Arithmetic, Cast, Expr, IntImm, Max, Min, Node, Variable
from halide_ir.traversal import fold
from halide_ir.types import INT32, INT64
from simplify.integers.exact import exact
from simplify.integers.intervals import constant_bounds

LIMIT = 1 << 24
"""Leaves room for sums of parameters, and for small multiples."""


class Narrowing:
    def __init__(self) -> None:
        self._clamped: dict[str, Expr] = {}
        self._parameters: dict[ir.Var, Variable] = {}

    def limit(self, parameter: ir.Var, variable: Variable) -> None:
        self._parameters[parameter] = variable
        self.learn(variable, -LIMIT, LIMIT)

    def conditions(self) -> list[Expr]:
        low, high = IntImm(INT32, -LIMIT), IntImm(INT32, LIMIT)
        return [test for v in self._parameters.values() for test in (LE(low, v), LE(v, high))]

    def guard(self) -> ir.Expr:
        """The conditions, on TVM's own variables."""
        low, high = tirx.IntImm("int64", -LIMIT), tirx.IntImm("int64", LIMIT)
        tests = [test for p in self._parameters for test in (tirx.LE(low, p), tirx.LE(p, high))]
        return functools.reduce(tirx.And, tests)

    def learn(self, variable: Variable, low: float, high: float) -> None:
        """The int32 variable lies in that range wherever it is bound."""
        if INT32.lowest <= low <= high <= INT32.highest:
            above = Max(variable, IntImm(INT32, int(low)))
            self._clamped[variable.name] = Min(above, IntImm(INT32, int(high)))

    def bounds(self, expr: Expr) -> tuple[float, float]:
        known = {name: self._clamped[name] for name in free_variables(expr) & self._clamped.keys()}
        low, high = constant_bounds(exact(substitute(expr, known)))
        return low, high

    def fits(self, expr: Expr) -> bool:
        low, high = self.bounds(expr)
        return INT32.lowest <= low and high <= INT32.highest

    def narrowed(self, expr: Expr) -> Expr | None:
        """The same integer as an int32, if it is sure to fit."""

        def operands(node: Expr) -> Sequence[Node]:
            return node.children if isinstance(node, Arithmetic) and node.type is INT64 else ()

        def combine(node: Expr, parts: list[Expr | None]) -> Expr | None:
            if node.type is INT32:
                return node
            if not self.fits(node):
                return None
            if isinstance(node, IntImm):
                return IntImm(INT32, node.value)
            if isinstance(node, Cast) and node.value.type is INT32:
                return node.value
            if parts and None not in parts:
                return node.with_children(part for part in parts if part)
            return Cast(INT32, node)

        return fold(expr, combine, operands)
