"""Value numbering: gives each part of an expression the term that stands for its value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from halide_ir.bindings import binds_buffer, free_variables
from halide_ir.nodes import Call, Expr, Let, Load, Node, Purity, Variable
from halide_ir.traversal import Recursion, run, walk
from simplify.cse.equivalences import Classes
from simplify.scope import Scope, Writes


@dataclass(eq=False, slots=True)
class Occurrence:
    """An expression at one place. The name of a let that dissolves stands for its value's."""

    node: Expr
    operands: Sequence[Occurrence]
    value: Expr
    """Occurrences with the same term here have the same value."""


class TooTangled(Exception):
    """Effects, guards or lets make a DAG as costly as its tree, and that is far larger."""


class Effort:
    """The steps that one expression may take, in proportion to its distinct nodes."""

    def __init__(self, expr: Expr) -> None:
        nodes = expr.size if expr.size < 1000 else max(sum(1 for _ in walk(expr)), 1000)
        self._left = 64 * nodes

    def spend(self) -> None:
        self._left -= 1
        if self._left < 0:
            raise TooTangled


def dissolves(node: Node) -> bool:
    """Whether this is a let expression whose value can be written in place of its name."""
    return isinstance(node, Let) and node.is_pure and not binds_buffer(node)


class Numbering:
    """Numbers one expression, in a program where no binding hides another."""

    def __init__(
        self, classes: Classes, scope: Scope, lets: dict[str, Expr], effort: Effort
    ) -> None:
        """`lets` has the terms of the let statements in scope."""
        self._classes = classes
        self._scope = scope
        self._outer_lets = lets
        self._inner_lets: dict[str, Occurrence] = {}
        self._effort = effort

    def number(self, expr: Expr) -> Occurrence:
        return run(self._visit(expr, {}))

    def _visit(self, node: Expr, memo: dict[Node, Occurrence]) -> Recursion[Occurrence]:
        self._effort.spend()
        if isinstance(node, Variable):
            term = self._outer_lets.get(node.name, node)
            return self._inner_lets.get(node.name) or Occurrence(node, (), term)
        operands: list[Occurrence] = []
        for child in node.children:
            if not node.is_pure:  # An effect may come between any two operands.
                self._scope.clobber(Writes(everything=True))
                memo = {}
            if isinstance(node, Let) and operands:
                operands.append((yield self._body(node, operands[0])))
            else:
                operands.append(memo.get(child) or (yield self._visit(child, memo)))
        if isinstance(node, Let) and dissolves(node) and node.name not in free_variables(node.body):
            memo[node] = operands[1]
        else:
            memo[node] = Occurrence(node, operands, self._term(node, operands))
        return memo[node]

    def _body(self, let: Let, value: Occurrence) -> Recursion[Occurrence]:
        if not dissolves(let):
            symbol = self._scope.fresh(let.value.type, let.name)
            value = Occurrence(Variable(let.value.type, let.name), (), symbol)
        if binds_buffer(let):
            self._scope.clobber(Writes(frozenset([let.name])))
        self._inner_lets[let.name] = value
        body: Occurrence = yield self._visit(let.body, {})
        del self._inner_lets[let.name]
        return body

    def _term(self, node: Expr, operands: Sequence[Occurrence]) -> Expr:
        if dissolves(node):
            return operands[1].value
        is_call = isinstance(node, Call) and node.purity is not Purity.PURE
        if is_call or isinstance(node, Let) or not node.is_pure:
            return self._scope.fresh(node.type, "value")
        term = node.with_children([operand.value for operand in operands])
        if isinstance(term, Load):
            term = term.replace(buffer=self._scope.version_of(term.buffer))
        return self._classes.representative(term)
