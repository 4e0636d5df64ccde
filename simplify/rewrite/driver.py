"""The driver that applies folding and rules to an expression until none applies."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from halide_ir.bindings import free_buffers, free_variables, substitute
from halide_ir.nodes import Expr, Let, Node, Variable, constant_value
from halide_ir.traversal import Recursion, run
from simplify.rewrite.folding import fold_constants
from simplify.rewrite.knowledge import Knowledge
from simplify.rewrite.rule import Rule, operation_of


class Rewriter:
    """Rewrites expressions bottom-up. An operation with an effect inside it is only folded.

    `strict_floats` leaves out the relaxed rules on floats. `steps` are rewrites that are not rules.
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        *,
        strict_floats: bool,
        steps: Iterable[Callable[[Expr], Expr]] = (),
    ) -> None:
        self._rules: dict[object, list[Rule]] = {}
        for rule in rules:
            self._rules.setdefault(operation_of(rule.before), []).append(rule)
        self._strict_floats = strict_floats
        self._steps = tuple(steps)

    def rewrite(self, expr: Expr, knowledge: Knowledge | None = None) -> Expr:
        return run(self._visit(expr, knowledge or Knowledge(), {}))

    def _visit(self, node: Expr, knowledge: Knowledge, memo: dict[Node, Expr]) -> Recursion[Expr]:
        result: Expr
        if isinstance(node, Let):
            value = yield self._visit(node.value, knowledge, memo)
            body = node.body
            if constant_value(value) is not None:
                body = substitute(body, {node.name: value})
            body = yield self._visit(body, knowledge.under(node.name, value), {})
            result = _let(node.name, value, body)
        else:
            parts = []
            for child in node.children:
                parts.append(memo.get(child) or (yield self._visit(child, knowledge, memo)))  # type: ignore[arg-type]
            current = node.with_children(parts)
            result = self._step(current, knowledge)
            if result is not current:
                result = memo.get(result) or (yield self._visit(result, knowledge, memo))
        memo[node] = memo[result] = result
        return result

    def _step(self, node: Expr, knowledge: Knowledge) -> Expr:
        result = fold_constants(node)
        if result is not node or not node.is_pure:
            return result
        for rule in self._rules.get(operation_of(node), ()):
            if not (rule.relaxed and self._strict_floats and node.type.is_float) and (
                rewritten := rule.apply(node, knowledge.holds)
            ):
                return rewritten
        for step in self._steps:
            if (result := step(node)) is not node:
                break
        return result


def _let(name: str, value: Expr, body: Expr) -> Expr:
    if isinstance(body, Variable) and body.name == name:
        return value
    is_used = name in free_variables(body) or name in free_buffers(body)
    return Let(name, value, body) if is_used or not value.is_pure else body
