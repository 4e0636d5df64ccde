"""The driver that applies folding and rules to an expression until none applies."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from halide_ir.bindings import free_buffers, free_variables, substitute
from halide_ir.nodes import Expr, Let, Node, Variable, constant_value
from halide_ir.traversal import Recursion, run
from simplify.operations import operation_of
from simplify.rewrite.folding import fold_constants
from simplify.rewrite.knowledge import Knowledge
from simplify.rewrite.report import RewriteReport
from simplify.rewrite.rule import Rule


class _Worklist:
    """The expressions under one set of bindings. Those that wait are on the stack of `run`."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge
        self.done: dict[Node, Expr] = {}
        self.trail: list[str] = []
        """The rules whose results are being worked on, the oldest first."""
        self.replaced: dict[Node, int] = {}
        """What each of them replaced, with its position in the trail."""


class Rewriter:
    """Rewrites expressions greedily. An operation with an effect inside it is only folded.

    `strict_floats` leaves out the relaxed rules on floats. `steps` are rewrites that are not rules.
    Once the budget is spent or a cycle is found, it leaves everything as it is.
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        *,
        strict_floats: bool,
        steps: Iterable[Callable[[Expr], Expr]] = (),
        top_down: bool = False,
        budget: float = math.inf,
        report: RewriteReport | None = None,
    ) -> None:
        self._rules: dict[object, list[Rule]] = {}
        for rule in rules:
            self._rules.setdefault(operation_of(rule.before), []).append(rule)
        self._strict_floats = strict_floats
        self._steps = {step.__name__.replace("_", "-"): step for step in steps}
        self._top_down = top_down
        self._budget = budget
        self.report = report or RewriteReport()

    @property
    def has_stopped(self) -> bool:
        return self.report.stopped != "fixed point"

    def may_fire(self, name: str) -> bool:
        """Whether one more rewrite is allowed. If so it is counted, and the caller makes it."""
        if self._budget < 1 and not self.has_stopped:
            self.report.stopped = "budget"
        if self.has_stopped:
            return False
        self._budget -= 1
        self.report.counts[name] += 1
        return True

    def rewrite(self, expr: Expr, knowledge: Knowledge | None = None) -> Expr:
        return run(self._visit(expr, _Worklist(knowledge or Knowledge())))

    def _visit(self, node: Expr, work: _Worklist) -> Recursion[Expr]:
        if not node.children or self.has_stopped:
            return node
        result: Expr
        if isinstance(node, Let):
            result = yield self._visit_let(node, work)
        else:
            result = node
            step = self._step(node, work) if self._top_down else None
            if not step:
                parts = []
                for child in node.children:
                    known = work.done.get(child) if child.children else child
                    parts.append(known or (yield self._visit(child, work)))
                result = node.with_children(parts)
                if result is not node or not self._top_down:
                    step = self._step(result, work)
            if step:
                name, replacement = step
                work.replaced[result] = len(work.trail)
                work.trail.append(name)
                replacement = work.done.get(replacement) or (yield self._visit(replacement, work))
                work.trail.pop()
                del work.replaced[result]
                result = replacement
        work.done[node] = work.done[result] = result
        return result

    def _visit_let(self, let: Let, work: _Worklist) -> Recursion[Expr]:
        value: Expr = work.done.get(let.value) or (yield self._visit(let.value, work))
        if is_trivial(value) and self.may_fire("inline-let"):
            return (yield self._visit(substitute(let.body, {let.name: value}), work))  # type: ignore[no-any-return]
        body: Expr = yield self._visit(let.body, _Worklist(work.knowledge.under(let.name, value)))
        if isinstance(body, Variable) and body.name == let.name and self.may_fire("inline-let"):
            return value
        is_used = let.name in free_variables(body) or let.name in free_buffers(body)
        if not is_used and value.is_pure and self.may_fire("drop-dead-let"):
            return body
        return Let(let.name, value, body)

    def _step(self, node: Expr, work: _Worklist) -> tuple[str, Expr] | None:
        """The name and the result of the rewrite to make at the root of `node`, if any."""
        if node in work.replaced and not self.has_stopped:
            self.report.stopped = "cycle"
            self.report.cycle = tuple(work.trail[work.replaced[node] :])
        step = None if self.has_stopped else self._first_match(node, work.knowledge)
        return step if step and self.may_fire(step[0]) else None

    def _first_match(self, node: Expr, knowledge: Knowledge) -> tuple[str, Expr] | None:
        if (result := fold_constants(node)) is not node:
            return "fold-constants", result
        if not node.is_pure:
            return None
        keeps_bits = self._strict_floats and node.type.is_float
        for rule in self._rules.get(operation_of(node), ()):
            rewritten = None if rule.relaxed and keeps_bits else rule.apply(node, knowledge.holds)
            if rewritten and rewritten is not node:
                return rule.name, rewritten
        for name, step in self._steps.items():
            if (result := step(node)) is not node:
                return name, result
        return None


def is_trivial(value: Expr) -> bool:
    """Whether a let of this value saves nothing. That of a pointer also names a buffer."""
    if isinstance(value, Variable):
        return not value.type.is_handle
    return constant_value(value) is not None
