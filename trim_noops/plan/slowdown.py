"""What a new range costs a nest that the host's compiler would have unrolled or vectorized."""

from __future__ import annotations

import itertools
import math
import operator
from typing import NamedTuple

from halide_ir.bindings import free_variables
from halide_ir.nodes import TRUE, Call, Expr, Load, LoopKind, Store, Trait, constant_value
from halide_ir.traversal import walk
from simplify.integers.polynomial import Polynomial
from solver.ranges.ordering import Range
from trim_noops.cells import cell_of
from trim_noops.model import Plan, Summary
from trim_noops.notes import plain_operands
from trim_noops.sites import Site

_SHORT_LOOP = 16
_SHORT_ROW = 8
_SHORT_NEST = 64
_WHOLE_VECTORS = (16, 24, 32, 64, 128)
"""Extents that LLVM runs as a few masked vectors. A split would leave scalar ends."""
_FEW_VECTORS = (9, 16, 17, 25, 33, 41, 49, 57, 65)
"""Extents at which those ends outweigh the guards or clamps of a few taps."""
_FEW_TAPS = 9
_UNROLLED_SWEEP = 1000
"""The most copies of a body in a loop whose vectors LLVM unrolls."""
_LIBRARY = ("exp", "log", "pow", "sin", "cos", "tan")


class Slowdown(NamedTuple):
    """Factors for the operations of the body, which are counted lane by lane, and of the bounds."""

    body: int = 1
    bounds: int = 1


_LOST_UNROLLING = Slowdown(body=3)
_LOST_VECTORS = Slowdown(body=6, bounds=6)


class _Copies(NamedTuple):
    """Of a body, were loops unrolled. A loop that is too long for that gives inf."""

    own: float
    nest: float
    """With the loops inside."""
    around: list[float]
    """For each loop around it, innermost first."""


def slowdown_of(range_: Range, summary: Summary) -> Slowdown:
    loop, context = summary.loop, summary.context
    is_whole = range_ == Range(*summary.domain[1:], guard=range_.guard)
    if is_whole and not _adds_branch(range_, summary):
        return Slowdown()
    if _is_one_vector(summary):
        return _LOST_VECTORS._replace(body=_LOST_UNROLLING.body) if is_whole else _LOST_VECTORS
    is_window = range_.phase is not None and not range_.phase.is_stride
    if is_window and (summary.is_guarded_by_notes or loop.kind is LoopKind.VECTORIZED):
        return _LOST_UNROLLING  # Each step divides to find its index, where it only had to add.
    is_unrollable = context.target.unrolls and loop.kind is LoopKind.SERIAL
    if not is_unrollable or any(map(_gains_little_unrolled, summary.body().sites)):
        return Slowdown()
    if is_window and _is_a_sweep(summary):
        return _LOST_UNROLLING
    if range_.phase and summary.is_guarded_by_notes and _sweeps_a_tile(summary):
        return _LOST_VECTORS
    if not context.loops:
        return Slowdown()
    if _loses_vectors(range_, summary):
        return _LOST_VECTORS
    return _LOST_UNROLLING if _loses_unrolling(range_, summary) else Slowdown()


def slowdown_of_split(plan: Plan, summary: Summary) -> Slowdown:
    """What an interior costs, beyond its ranges, where the guards would have become masks."""
    may_mask = summary.context.target.masks_sweeps and summary.loop.kind is LoopKind.SERIAL
    if not (may_mask and plan.decides):
        return Slowdown()
    if _is_unrolled_on_request(summary):
        return _LOST_UNROLLING  # Its cells would have stayed in registers.
    own, nest, _ = _copies(summary, _UNROLLED_SWEEP)
    lane = summary.domain.variable.to_expr()
    is_light, is_dense = nest <= own * _FEW_TAPS, _stores_step_with(lane, summary)
    if is_dense and not is_light and _taps_along(lane, summary) == 2:
        is_lost = True  # Its guards cost little, and LLVM does worse with the channels unrolled.
    elif not (is_dense and nest < own * _SHORT_NEST):
        outer = _lane_around(summary)
        is_lost = outer is not None and _varies_with(outer, plan.fast_path, summary)
    elif _loads_stride(lane, summary):
        is_lost = own <= _SHORT_LOOP  # With no guard to stop it, LLVM gives this slow gathers.
    else:
        is_lost = (is_light and own in _FEW_VECTORS) or (
            _runs_well_masked(plan, own, nest) and _breaks_masked_vectors(plan, summary)
        )
    return _LOST_UNROLLING if is_lost else Slowdown()


def _taps_along(lane: Expr, summary: Summary) -> float:
    """The most iterations of an inner loop that shares a guard with the lane."""
    extents = (
        constant_value(loop.extent) or math.inf
        for guard in summary.body().guards
        for loop in guard.loops
        if free_variables(lane) | {loop.variable.name} <= free_variables(guard.test)
    )
    return max(extents, default=0)


def _runs_well_masked(plan: Plan, own: float, nest: float) -> bool:
    """It does as whole vectors, or if unrolling makes constants of its masks."""
    is_lane_alone = all(each.range.guard is TRUE for each in plan.regions)
    return own in _WHOLE_VECTORS or (is_lane_alone and nest <= _UNROLLED_SWEEP)


def _breaks_masked_vectors(plan: Plan, summary: Summary) -> bool:
    """A clamp makes no mask, and a split between whole vectors breaks none."""
    guards = [guard for guard in summary.body().guards if guard.test in plan.decides]
    counts = [each.range.extent.value or 1 for each in plan.regions]
    extent = summary.domain.extent.value
    is_between_vectors = all(count != extent and count % _SHORT_ROW == 0 for count in counts)
    return not is_between_vectors and all(guard.strict is guard.test for guard in guards)


def _adds_branch(range_: Range, summary: Summary) -> bool:
    return summary.is_guarded_by_notes and range_.guard is not TRUE


def _is_one_vector(summary: Summary) -> bool:
    """Whether it is vectorized, and has no guard that would part its lanes."""
    lane = free_variables(summary.domain.variable.to_expr())
    return summary.loop.kind is LoopKind.VECTORIZED and not any(
        lane & free_variables(guard.test) for guard in summary.body().guards
    )


def _gains_little_unrolled(site: Site) -> bool:
    """It makes a real call, or stores to a cell that data picks, which can stay in no register."""
    if isinstance(site.stmt, Store) and site.stmt.index.traits & Trait.LOADS:
        return True
    return any(
        isinstance(node, Call) and (not node.is_pure or node.name.startswith(_LIBRARY))
        for operand in site.operands
        for node in walk(operand, plain_operands)
    )


def _is_a_sweep(summary: Summary) -> bool:
    """Whether the loop would itself become vectors, with its guard for a mask."""
    is_flat = not any(site.levels for site in summary.body().sites)
    return is_flat and _stores_step_with(summary.domain.variable.to_expr(), summary)


def _sweeps_a_tile(summary: Summary) -> bool:
    """Whether the loop would become vectors once those inside it are unrolled on request."""
    asked = summary.context.target.unrolls_on_request
    own, nest, _ = _copies(summary, asked)
    lane = summary.domain.variable.to_expr()
    return own < nest <= own * asked < math.inf and _stores_step_with(lane, summary)


def _is_unrolled_on_request(summary: Summary) -> bool:
    asked = summary.context.target.unrolls_on_request
    return _copies(summary, asked).nest <= asked


def _step(lane: Expr, access: Load | Store, site: Site, summary: Summary) -> int:
    """How far it moves along its last axis that is not always 0, as the variable moves by one."""
    axes = map(Polynomial.of, reversed(cell_of(access.index, site.scope, summary.inside)))
    return next((abs(axis.terms.get((lane,), 0)) for axis in axes if axis.value != 0), 0)


def _stores_step_with(lane: Expr, summary: Summary) -> bool:
    """Whether each store is scalar, and goes from one cell to the next as the variable does."""
    return all(
        site.stmt.value.type.lanes == 1 and _step(lane, site.stmt, site, summary) == 1
        for site in summary.body().sites
        if isinstance(site.stmt, Store)
    )


def _loads_stride(lane: Expr, summary: Summary) -> bool:
    return any(
        isinstance(node, Load) and _step(lane, node, site, summary) > 1
        for site in summary.body().sites
        for operand in site.operands
        for node in walk(operand, plain_operands)
    )


def _lane_around(summary: Summary) -> Expr | None:
    """The innermost loop that is not unrolled becomes vectors, if its iterations run alike.

    Gives its variable, if that loop is around this one.
    """
    longest = 2 * _SHORT_LOOP if summary.is_guarded_by_notes else _SHORT_LOOP
    asked = summary.context.target.unrolls_on_request
    _, nest, around = _copies(summary, max(longest, asked))
    sizes = itertools.accumulate(around, operator.mul, initial=nest)
    unrolled = sum(size < _SHORT_NEST or size <= asked for size in sizes) - 1
    if not 0 <= unrolled < len(around):
        return None
    lane = summary.context.loops[~unrolled].domain.variable.to_expr()
    return lane if _stores_step_with(lane, summary) else None


def _varies_with(lane: Expr, condition: Expr, summary: Summary) -> bool:
    return bool(free_variables(lane) & free_variables(summary.inside.expand(condition)))


def _loses_vectors(range_: Range, summary: Summary) -> bool:
    lane, kept = _lane_around(summary), range_.contains(summary.domain.variable)
    return lane is not None and (
        not _has_constant_count(range_) or _varies_with(lane, kept, summary)
    )


def _loses_unrolling(range_: Range, summary: Summary) -> bool:
    own, nest, around = _copies(summary, _SHORT_LOOP)
    # A row of a large window is unrolled only if it is very short.
    is_long_row = own > _SHORT_ROW and _SHORT_NEST < own * around[0] < math.inf
    has_fixed_ends = range_.extent.value is not None
    is_steady = has_fixed_ends and (range_.phase is None or range_.phase.is_constant)
    if not is_steady and _is_unrolled_on_request(summary):
        return True
    is_lost = not (is_steady or is_long_row) or (
        _adds_branch(range_, summary) and nest <= _SHORT_ROW
    )
    return is_lost and nest <= _SHORT_NEST


def _has_constant_count(range_: Range) -> bool:
    length, phase = range_.extent.value, range_.phase
    if length is None or phase is None:
        return length is not None
    period = phase.is_constant and phase.modulus.value
    return bool(period and (length % period == 0 or phase.offset.value is not None))


def _copies(summary: Summary, longest: int) -> _Copies:
    context = summary.context

    def count(extent: Expr) -> float:
        value = Polynomial.of(context.expand(extent)).value
        return math.inf if value is None or value > longest else value

    inner = [
        [count(at.extent) for at in site.levels if at.loop.kind is not LoopKind.VECTORIZED]
        for site in summary.body().sites
    ]
    own = count(context.term(summary.loop.extent))
    around = [count(at.extent.to_expr()) for _, at in reversed(context.loops)]
    return _Copies(own, own * max(map(math.prod, inner), default=1), around)
