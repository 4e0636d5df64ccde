"""The plans for one loop, in the order in which to try them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace

from halide_ir.nodes import TRUE
from solver.ranges.ordering import Range
from trim_noops.model import Plan, Region, Summary, is_worth_a_look
from trim_noops.plan.cost import Costs
from trim_noops.plan.interior import with_interior
from trim_noops.plan.ranges import Allowance, Planner
from trim_noops.plan.unfusing import in_strips, unfused
from trim_noops.workload import is_slight

_MAX_RANGES = 6
_PLAINEST = Allowance(ranges=1, phases=False, roots=False)
_CUT_PAYS = 1.05
"""Nominal sizes may show none of the idle work, so a cut is made unless it costs more than this."""
_SPLIT_PAYS = 0.95
_RISK_PAYS = 0.85
"""For a cut in a loop with no guard, or a split of a constant extent into ones that vary. The
compiler may have made the most of such a loop."""


def plans(summary: Summary) -> Iterator[Plan]:
    """Each is worked out only when the one before has been refused."""
    if summary.is_fixed:
        return
    costs = functools.cache(lambda: Costs(summary))
    if strips := in_strips(summary):
        yield strips
    if is_worth_a_look(summary.work, summary.context.options):
        for cut in _cuts(summary, costs):
            if cut.pays and not cut.chunks:
                yield from _partitions(cut, summary, costs)
            yield cut
    if summary.may_have_guards and not is_slight(summary.inside.loops[0].loop, summary.context):
        whole = Region(Range(summary.domain.first, summary.domain.last))
        yield from _partitions(Plan((whole,), summary.context, is_cut=False), summary, costs)


def _cuts(summary: Summary, costs: Callable[[], Costs]) -> Iterator[Plan]:
    loop, context = summary.loop, summary.context
    may_split = context.target.rules_for(loop).may_split
    copies = max(context.room, 0) // summary.size if may_split else 0
    fullest = Allowance(min(1 + copies, _MAX_RANGES), phases=True, roots=context.has_float64(loop))
    planner, seen = Planner(summary), set()
    for allowance in dict.fromkeys([fullest, fullest._replace(ranges=1), _PLAINEST]):
        plan = planner.plan(allowance)
        if allowance is fullest and (nest := unfused(plan, summary)):
            yield nest
        if (key := (plan.regions, plan.preconditions)) in seen:
            continue
        seen.add(key)
        if not plan.is_cut or not plan.regions or context.options.exact:
            yield plan
        else:
            rivals = [
                _weighed(each, summary, costs()) for each in (plan, *_with_old_ends(plan, summary))
            ]
            yield from sorted(rivals, key=lambda each: each.pays and each.estimate.after)  # type: ignore[union-attr]
        if not plan.is_cut:
            return


def _with_old_ends(plan: Plan, summary: Summary) -> Iterator[Plan]:
    """A short loop that takes only the stride of a cut can keep a constant extent."""
    whole = Range(summary.domain.first, summary.domain.last)
    if len(plan.regions) == 1 and whole.extent.value is not None:
        cut = plan.regions[0].range
        for guard in dict.fromkeys([cut.guard, TRUE]) if cut.phase else ():
            if cut != (strided := replace(whole, phase=cut.phase, guard=guard)):
                yield replace(plan, regions=(Region(strided),), is_steady=True)


def _weighed(plan: Plan, summary: Summary, costs: Costs) -> Plan:
    estimate = costs.of(plan)
    limit = _RISK_PAYS if summary.is_guarded_by_notes else _CUT_PAYS
    return replace(plan, estimate=estimate, pays=estimate.after <= limit * estimate.before)


def _partitions(base: Plan, summary: Summary, costs: Callable[[], Costs]) -> Iterator[Plan]:
    loop, context = summary.loop, summary.context
    may_split = context.options.partition and context.target.rules_for(loop).may_split
    if (
        may_split
        and summary.may_have_guards
        and context.room >= summary.size
        and summary.body().guards
    ):
        for plan in with_interior(base, summary, costs()):
            estimate = costs().of(plan)
            limit = (
                _RISK_PAYS
                if _has_constant_extents(base) and not _has_constant_extents(plan)
                else _SPLIT_PAYS
            )
            pays = estimate.after <= limit * costs().of(base, keeps=plan.decides).after
            yield replace(plan, estimate=estimate, pays=pays and estimate.growth <= context.room)


def _has_constant_extents(plan: Plan) -> bool:
    return all(each.range.extent.value is not None for each in plan.regions)
