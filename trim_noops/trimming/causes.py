"""Puts into words why a loop may keep idle iterations."""

from __future__ import annotations

from halide_ir.bindings import free_variables
from halide_ir.nodes import TRUE, For, Load, LoopKind, Variable
from halide_ir.traversal import walk
from simplify.integers.exact import leaves_of
from simplify.scope import name_of, writes_of
from solver.lowering import NotComputable
from solver.proving.verdict import Verdict
from solver.ranges.ordering import Range
from solver.ranges.piece import Domain
from solver.ranges.solving import Obstacle, Unsolved
from trim_noops.trimming.place import Place

WOULD_NOT_PAY = "in so short a loop the cut would not pay (--exact makes it)"


def describe_range(range_: Range, domain: Domain) -> str:
    x = domain.variable
    text = f"{range_.first} <= {x} <= {range_.last}"
    text += f" where {range_.phase.contains(x)}" if range_.phase else ""
    return text + (f" if {range_.guard}" if range_.guard is not TRUE else "")


def describe_unsolved(
    part: Unsolved, loop: For, domain: Domain, place: Place, *, is_short: bool
) -> str:
    test = f"`{part.condition}`" if part.condition.size <= 200 else "a long test"
    if part.obstacle is Obstacle.TOO_LARGE:
        return f"{test} is too large to solve"
    if part.obstacle is Obstacle.DECLINED:
        reason = WOULD_NOT_PAY if is_short else "a root needs float64, which device code may lack"
        return f"{test} is left as a guard: {reason}"
    leaves = list(leaves_of(part.condition))
    loads = [node for leaf in leaves for node in walk(leaf) if isinstance(node, Load)]
    for buffer in dict.fromkeys(name_of(load.buffer) for load in loads):
        if writes_of(loop.body).includes(buffer):
            return f"{test} reads {buffer}, which the loop may write"
    variable = free_variables(domain.variable.to_expr())
    for leaf in leaves:
        if not isinstance(leaf, Variable) and variable & free_variables(leaf):
            what = (
                "data"
                if any(load in walk(leaf) for load in loads)
                else "a value with no integer formula"
            )
            return f"{test} depends on {what} that changes with each iteration"
    if part.obstacle is Obstacle.UNSUPPORTED:
        return f"{test} is of a form that the solver cannot turn into ranges"
    if loop.kind is LoopKind.GPU_BLOCK:
        return f"{test} needs a value that the host does not have when it launches the kernel"
    if not all(
        place.scope.can_express(leaf) for leaf in leaves if not variable & free_variables(leaf)
    ):
        return f"{test} needs a value that is not fixed before the loop starts"
    return f"a bound from {test} might overflow, or load where the original does not"


def describe_cover(loop: For, *, is_short: bool) -> str:
    if loop.kind is LoopKind.GPU_BLOCK:
        return "a kernel is launched over one range, which covers several live ones"
    reason = WOULD_NOT_PAY if is_short else "a loop for each would copy too much code"
    return f"one range covers several live ones: {reason}"


def describe_verdict(verdict: Verdict) -> str:
    return f"the cut that was proposed is not proved ({verdict}); a larger --budget may help"


def describe_bound(error: NotComputable, loop: For) -> str:
    if loop.kind in (LoopKind.VECTORIZED, LoopKind.UNROLLED):
        return f"a loop that is {loop.kind} must keep a constant extent"
    return f"`{error.term}` might overflow" if error.term.size <= 200 else "a bound is too large"
