"""Checks a caller's arguments, and turns them into facts and terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from halide_ir.nodes import (
    TRUE,
    Call,
    Expr,
    IntImm,
    Variable,
)
from halide_ir.traversal import walk
from halide_ir.types import INT32
from simplify.integers.exact import exact, leaves_of
from simplify.integers.polynomial import Polynomial
from simplify.scope import Scope
from solver.lowering import Lowering
from solver.proving.facts import Facts
from solver.ranges.algebra import (
    polynomial,
)


@dataclass(frozen=True)
class Interval:
    """The integers from `min` to `max`, both included. None is no limit on that side."""

    min: Expr | None = None
    max: Expr | None = None

    @property
    def is_empty(self) -> bool:
        """Whether its ends are constants, and cross. Symbolic ends may cross at run time too."""
        low, high = self.min, self.max
        return isinstance(low, IntImm) and isinstance(high, IntImm) and low.value > high.value

    def __str__(self) -> str:
        return f"[{self.min or '-inf'}, {self.max or 'inf'}]"


def facts_from(assume: Iterable[Expr], budget: int | None) -> Facts:
    facts = Facts(budget)
    for condition in [assume] if isinstance(assume, Expr) else assume:
        facts.assume(checked_condition(condition))
    return facts


def checked_condition(condition: Expr) -> Expr:
    if not isinstance(condition, Expr) or not condition.type.is_bool:
        raise TypeError(f"expected a condition (see halide_ir.parse_expr), not {condition!r}")
    return condition


def writable_terms(facts: Facts, source: Expr = TRUE) -> Callable[[Expr], bool]:
    """Which terms may go into an answer about `source`. A load must not leave its guard."""
    lowering = Lowering(facts)
    has_guards = any(
        isinstance(node, Call) and node.name == "if_then_else" for node in walk(source)
    )

    def allows(leaf: Expr) -> bool:
        return facts.scope.can_express(leaf) and (isinstance(leaf, Variable) or not has_guards)

    return lambda term: all(map(allows, leaves_of(term))) and lowering.can_compute(term)


def variable_in(name: str, expr: Expr) -> Variable:
    found = (node for node in walk(expr) if isinstance(node, Variable) and node.name == name)
    variable = next(found, Variable(INT32, name))
    if not variable.type.is_integer or variable.type.is_bool or variable.type.lanes > 1:
        raise TypeError(f"{name} is a {variable.type}, and only integers have intervals")
    return variable


def ends_of(variable: Variable, interval: Interval, scope: Scope) -> tuple[Polynomial, Polynomial]:
    def end(expr: Expr | None, limit: int) -> Polynomial:
        return Polynomial.constant(limit) if expr is None else polynomial(exact(scope.value(expr)))

    return end(interval.min, variable.type.lowest), end(interval.max, variable.type.highest)
