"""The cost model: the operations in one run of a loop, before and after a plan.

It weighs the iterations and guards that go against the new bounds, and against what the host's
compiler can then no longer do. docs/speed.md says how it was fitted.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from halide_ir import nodes as ir
from halide_ir.bindings import free_variables
from halide_ir.nodes import TRUE, Expr, LoopKind, Node, constant_value
from halide_ir.traversal import walk
from simplify.integers.exact import exact
from simplify.logic import all_of, negation
from solver.ranges.ordering import Range
from trim_noops.model import Estimate, Guard, Plan, Summary
from trim_noops.notes import Needed, plain_operands
from trim_noops.plan.slowdown import slowdown_of, slowdown_of_split
from trim_noops.sites import Site

_BRANCH = 2
_LOOP = 4
_DIVISION = 8
_CALL = 12


def operations(expr: Expr) -> int:
    return sum(map(_price, walk(expr, plain_operands)))


def _price(node: Node) -> int:
    if isinstance(node, ir.Div | ir.Mod) and constant_value(node.b) is None:
        return _DIVISION
    if isinstance(node, ir.Call) and node.name not in ("if_then_else", *ir.TAGS):
        return _CALL
    is_free = isinstance(node, ir.Cast | ir.Broadcast) or len(plain_operands(node)) < len(
        node.children
    )
    return 0 if is_free or not node.children else 1


class Costs:
    def __init__(self, summary: Summary) -> None:
        from trim_noops.plan.samples import Samples  # It imports NumPy.

        self._summary, self.samples = summary, Samples(summary)
        self._trips = self.samples.count(summary.domain.extent.to_expr())
        for guard in summary.body().guards:
            for lanes in guard.loops[len(guard.site.levels) :]:
                self.samples.draw(exact(lanes.variable), lanes.first, lanes.extent)
        self._prices = {
            g: self._runs(_paid_at(g)) * _price_of_guard(g) for g in summary.body().guards
        }
        self._work = 1 + sum(self._prices.values())
        for site in summary.body().sites:
            if site.stmt.size and not isinstance(site.stmt, Needed):
                own = sum(map(operations, site.operands)) + isinstance(site.stmt, ir.Store)
                self._work = self._work + self._runs(site) * own
        self.before = self.samples.mean(self._trips * self._work) + _LOOP

    def _runs(self, site: Site) -> Any:
        """How often it runs in one iteration of the loop. A vector counts once."""
        runs = self.samples.of(all_of(site.tests))
        for level in site.levels:
            if level.loop.kind is not LoopKind.VECTORIZED:
                runs = runs * self.samples.count(level.extent)
        return runs

    def share(self, condition: Expr) -> float:
        """Of the loop's iterations, those for which it holds."""
        whole = self.samples.mean(self._trips)
        return self.samples.mean(self._trips * self.samples.of(condition)) / whole if whole else 0

    def spent_on(self, guard: Guard) -> float:
        return self.samples.mean(self._trips * self._prices[guard])

    def of(self, plan: Plan, keeps: frozenset[Expr] = frozenset()) -> Estimate:
        """`keeps` are guards that stay, even if no sample shows a use for them."""
        x, entered = self._summary.domain.variable, all_of(plan.preconditions)
        cases = [TRUE] if plan.fast_path is TRUE else [plan.fast_path, negation(plan.fast_path)]
        after = operations(entered) + operations(plan.fast_path) * self.samples.mean(self._trips)
        for range_, *_ in plan.regions:
            slowdown = slowdown_of(range_, self._summary)
            after += slowdown.bounds * self._of_bounds(range_)
            for case in cases:
                where = self.samples.of(all_of([entered, range_.contains(x), case]))
                after += slowdown.body * self._of_body(where, plan.decides, keeps)
        copies = len(plan.regions) * len(cases)
        after *= slowdown_of_split(plan, self._summary).body
        return Estimate(self.before, after, max(copies - 1, 0) * self._summary.size)

    def _of_body(self, where: Any, decides: frozenset[Expr], keeps: frozenset[Expr]) -> float:
        """A guard is taken to go if the plan bears on it, and no sample shows it to vary."""
        work, x = self._work, free_variables(self._summary.domain.variable.to_expr())
        for guard, price in self._prices.items():
            is_moved = guard.test not in keeps and (
                guard.test in decides or x & free_variables(guard.test)
            )
            forms = map(self.samples.of, (guard.test, guard.strict))
            if is_moved and not all(self.samples.varies(form, where * price) for form in forms):
                work = work - price
        return self.samples.mean(self._trips * where * work)

    def _of_bounds(self, range_: Range) -> float:
        domain = self._summary.domain
        ends = {range_.first, range_.last} - {domain.first, domain.last}
        ends |= {range_.phase.offset} if range_.phase else set()
        return _LOOP + operations(range_.guard) + sum(operations(end.to_expr()) for end in ends)


def _paid_at(guard: Guard) -> Site:
    """A min or a max is worked out before the inner loops that do not change it."""
    names, levels = free_variables(guard.test), list(guard.site.levels)
    while guard.strict is not guard.test and levels and levels[-1].symbol.name not in names:
        levels.pop()
    return replace(guard.site, levels=tuple(levels))


def _price_of_guard(guard: Guard) -> float:
    """One that differs between the lanes of a vector, or the rows of a tile, breaks that up."""
    names = free_variables(guard.test)
    kinds = [level.loop.kind for level in guard.site.levels] + [LoopKind.VECTORIZED]
    widths = [
        constant_value(loop.extent) or 1
        for loop, kind in zip(guard.loops, kinds, strict=False)
        if kind in (LoopKind.VECTORIZED, LoopKind.UNROLLED) and loop.variable.name in names
    ]
    return _BRANCH * math.prod(widths)
