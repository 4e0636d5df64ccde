"""Works out why a loop may keep idle iterations, and puts it into words.

Nothing here may ask Z3 a question, or take a symbol from the pass's scopes. Either could change
what the pass does next, and tracing changes no result.
"""

from __future__ import annotations

from collections.abc import Iterator

from halide_ir import nodes as ir
from halide_ir.bindings import free_variables, transform, unmarked
from halide_ir.nodes import Call, Expr, For, LoopKind, Node, Purity, Store, Trait, Variable
from halide_ir.traversal import walk
from simplify.integers.exact import leaves_of
from simplify.integers.intervals import exact_operands
from simplify.scope import Scope, in_program_names, name_of, writes_of
from solver.proving.verdict import Unknown, Verdict
from solver.ranges.ordering import Range
from solver.ranges.piece import Domain
from solver.ranges.problem import Obstacle, Unsolved
from trim_noops.context import Context
from trim_noops.liveness import Live, Liveness, loads_from
from trim_noops.model import Decision, Estimate, Plan, Summary, Work
from trim_noops.notation import readable
from trim_noops.notes import without_notes
from trim_noops.trace import Cause, Reason

_MAX_CAUSES = 8
_MAX_QUOTED = 100
_USE_EXACT = "--exact makes the cut"
ASSUME_RANGES = "--assume limits for the names in it"
_WRAPPING_PERIODS = (2**8, 2**16, 2**32, 2**64)
_BOOKKEEPING = ("_halide_buffer_", "make_struct", "alloca", "size_of_", "load_typed_struct_member")
_RELAXED: dict[str, type[ir.Binary]] = {
    "strict_add": ir.Add, "strict_sub": ir.Sub, "strict_mul": ir.Mul, "strict_div": ir.Div,
    "strict_min": ir.Min, "strict_max": ir.Max,
}  # fmt: skip
_STRICT_IDENTITIES = {
    "strict_add": ("adding 0.0 turns -0.0 into 0.0", "add -0.0, or guard the store"),
    "strict_sub": ("subtracting -0.0 turns -0.0 into 0.0", "subtract 0.0, or guard the store"),
    "strict_mul": ("a product with 0.0 may be -0.0 or NaN", "guard the store"),
}


def quoted(node: Expr | Store) -> str:
    text = readable(node)
    return f"`{text}`" if len(text) <= _MAX_QUOTED else f"`{text[: _MAX_QUOTED - 3]}...`"


def live_on_its_own(loop: For, *, drop_prints: bool = False) -> Live:
    """The live condition of the loop's body, in the program's names, with no facts from outside."""
    return Liveness(drop_prints, varying={loop.name}).derive(loop.body, Scope())


def causes_of(decision: Decision) -> tuple[Cause, ...]:
    found = list(_causes(decision))
    if decision.own_effort["surrenders"]:  # Where Z3 gave up, a bound may only seem unsafe.
        gave_up = _of_verdict(Unknown("the solver's budget ran out"), decision.summary.live)
        found = [gave_up if cause.reason is Reason.UNSAFE_BOUND else cause for cause in found]
    return tuple({cause.message: cause for cause in found}.values())[:_MAX_CAUSES]


def _causes(decision: Decision) -> Iterator[Cause]:
    summary, loop, plan = decision.summary, without_notes(decision.loop), decision.plan
    if plan and plan.chunks:
        return
    if summary.is_fixed and summary.work is Work.GUARDED:
        yield _of_loop_kind(loop)
        return
    cuts = [each for each in decision.plans if not each.chunks]
    # Later plans are fallbacks, whose cause is the failure of the first.
    found = [cause for first in cuts[:1] for cause in _of_plan(first, summary)]
    refusals = [each for each in decision.refusals if not (each.plan.chunks or each.plan.decides)]
    estimates = [each.estimate for each, why in refusals if why is None and each.estimate]
    if estimates and not (plan and plan.is_cut and not plan.is_steady):
        found.append(_of_cost(min(estimates, key=lambda estimate: estimate.after), loop))
    for refused, obstacle in refusals:
        if isinstance(obstacle, Expr):
            found.append(_of_bound(obstacle, loop))
        elif obstacle is not None:
            found.append(_of_verdict(obstacle, refused.projected))
    if plan and plan.is_steady and not found:
        message = "it keeps a constant extent, which pays more than a cut at its ends"
        found.append(Cause(Reason.WOULD_NOT_PAY, message, loop.extent, _USE_EXACT))
    if not found and not (plan and plan.is_cut):
        found += _of_effects(loop, drop_prints=summary.context.options.drop_prints)
    yield from found or _of_inner_ranges(decision)


def _of_plan(plan: Plan, summary: Summary) -> Iterator[Cause]:
    loop = summary.loop
    for part in plan.unsolved[:_MAX_CAUSES]:
        yield _of_unsolved(part, loop, summary.domain, summary.context)
    if not plan.is_cut and not plan.unsolved:
        yield from map(_of_inner_test, plan.unsolved_inside[:1])
    if plan.is_covering:
        yield _of_cover(loop)


def _of_cost(best: Estimate, loop: For) -> Cause:
    share = best.after / best.before
    message = f"with a cut it would take an estimated {share:.0%} of its time"
    return Cause(Reason.WOULD_NOT_PAY, message, loop.extent, _USE_EXACT)


def _of_inner_ranges(outer: Decision) -> Iterator[Cause]:
    """Projection takes some ranges to be inhabited, which only solving for them reveals."""
    domain = outer.summary.domain
    matters = free_variables(domain.variable.to_expr()) & free_variables(outer.summary.live)
    for inner in list(outer.with_inner())[1:] if matters and outer.plans else ():
        for region in (region for plan in inner.plans[:1] for region in plan.regions):
            if cause := _of_inner_range(domain, inner.loop, region.range):
                yield cause
                return


def _of_loop_kind(loop: For) -> Cause:
    if loop.kind in (LoopKind.GPU_THREAD, LoopKind.GPU_LANE):
        message = "every block of a GPU kernel has the same threads, so the guard stays"
        return Cause(Reason.GPU, message, loop.extent)
    if loop.kind is LoopKind.EXTERN:
        return Cause(Reason.LOOP_KIND, "an extern loop is run by its stage", loop.extent)
    message = "its bounds differ between lanes that must stay in step"
    return Cause(Reason.LOOP_KIND, message, loop.extent)


def _of_unsolved(part: Unsolved, loop: For, domain: Domain, context: Context) -> Cause:
    test, text = part.condition, quoted(part.condition)
    if part.obstacle is Obstacle.TOO_LARGE:
        return Cause(Reason.TOO_LARGE, f"{text} has too many cases to solve", test)
    if cause := _of_leaves(test, loop, domain):
        return cause
    if part.obstacle is Obstacle.DECLINED:
        return Cause(Reason.GPU, f"a bound from {text} needs float64 in device code", test)
    if part.obstacle is Obstacle.UNSUPPORTED:
        return _of_wrapping(test) or _of_form(test, domain)
    if loop.kind is LoopKind.GPU_BLOCK:
        return Cause(Reason.GPU, f"{text} needs a value that the launch does not have", test)
    for leaf in leaves_of(test):
        if context.lanes_in_lockstep(loop) and context.differs_by_lane(in_program_names(leaf)):
            message = f"{quoted(leaf)} differs between lanes that must stay in step"
            return Cause(Reason.GPU if context.host else Reason.LOOP_KIND, message, leaf)
        if not isinstance(leaf, Variable):
            message = f"a bound would evaluate {quoted(leaf)} where the original may not"
            return Cause(Reason.UNSAFE_BOUND, message, leaf, "name it in a let before the loop")
        if not context.scope.can_express(leaf) and name_of(leaf.name) != loop.name:
            message = f"the guard uses what {unmarked(leaf.name)} gives inside the loop"
            return Cause(Reason.UNSAFE_BOUND, message, leaf, "name it in a let before the loop")
    if not context.has_int64(loop):
        message = f"a bound from {text} needs int64 in device code"
        return Cause(Reason.GPU, message, test, ASSUME_RANGES)
    message = f"a bound from {text} may overflow int64"
    return Cause(Reason.UNSAFE_BOUND, message, test, ASSUME_RANGES)


def _of_leaves(test: Expr, loop: For, domain: Domain) -> Cause | None:
    """The cause, if some operand of the test is beyond any bound."""
    leaves = list(leaves_of(test))
    for load in (node for leaf in leaves for node in walk(leaf) if isinstance(node, ir.Load)):
        buffer = name_of(load.buffer)
        if writes_of(loop.body).includes(buffer):
            writer = _writer_of(buffer, loop)
            who = quoted(writer) if isinstance(writer, Store | Call) else "the loop"
            message = f"the guard reads {quoted(load)}, and {who} may write that buffer"
            advice = "only a test of what the loop leaves alone can become a bound"
            return Cause(Reason.READS_WRITTEN_BUFFER, message, writer, advice)
    variable = free_variables(domain.variable.to_expr())
    for leaf in leaves:
        if not isinstance(leaf, Variable) and variable & free_variables(leaf):
            for load in (node for node in walk(leaf) if isinstance(node, ir.Load)):
                if variable & free_variables(load):
                    message = f"the guard reads {quoted(load)}, which differs in each iteration"
                    advice = "if the work lies in a known range, test that too"
                    return Cause(Reason.DATA_DEPENDENT, message, load, advice)
            message = f"{quoted(leaf)} is not integer arithmetic that the solver models"
            return Cause(Reason.NOT_INTEGER, message, leaf, "write the test on integers")
    return None


def _writer_of(buffer: str, loop: For) -> Node:
    writers = [
        node
        for node in walk(loop.body)
        if (isinstance(node, Store) and node.buffer == buffer)
        or (isinstance(node, Call) and node.purity is Purity.IMPURE and writes_of(node).everything)
    ]
    return min(writers, key=lambda node: not isinstance(node, Store), default=loop.body)


def _of_wrapping(test: Expr) -> Cause | None:
    for node in walk(test, exact_operands):
        if isinstance(node, ir.Mod) and (period := ir.constant_value(node.b)) in _WRAPPING_PERIODS:
            message = f"{quoted(node.a)} may wrap round in {int(period).bit_length() - 1} bits"
            advice = f"compute it in int32, or {ASSUME_RANGES}"
            return Cause(Reason.MAY_WRAP, message, node.a, advice)
    return None


def _of_form(test: Expr, domain: Domain) -> Cause:
    (name,) = free_variables(domain.variable.to_expr())
    nodes = [node for node in walk(test, exact_operands) if name in free_variables(node)]
    divisions = [node for node in nodes if isinstance(node, ir.Div | ir.Mod)]
    if any(name in free_variables(node.b) for node in divisions):
        form = "divides by the loop variable"
    elif any(isinstance(node, ir.Mod) for node in divisions):
        form = "is periodic in a way that no one stride or window of the loop describes"
    elif divisions:
        form = "has the loop variable in a division that cannot be undone"
    else:
        form = "is a polynomial in the loop variable whose roots the solver has no formula for"
    return Cause(Reason.UNSOLVED_FORM, f"{quoted(test)} {form}", test)


def _of_inner_test(part: Unsolved) -> Cause:
    test = part.condition
    reason = Reason.DATA_DEPENDENT if test.traits & Trait.LOADS else Reason.INNER_LOOP
    message = f"only running an inner loop tells whether {quoted(test)} ever holds"
    return Cause(reason, message, test)


def _of_inner_range(outer: Domain, inner: For, range_: Range) -> Cause | None:
    """The cause, if the range moves with the outer variable and may be empty unforeseen."""
    variable, name = free_variables(outer.variable.to_expr()), unmarked(inner.name)
    length = range_.extent
    if phase := range_.phase:
        has_room = (length.value or 0) >= (phase.modulus.value or 1 << 64)
        if not has_room and variable & free_variables(phase.offset.to_expr()):
            message = f"an iteration is idle only if the stride of {name} skips all of its range"
            return Cause(Reason.INNER_LOOP, message, phase.offset.to_expr())
    curves = [
        node
        for node in walk(length.to_expr(), exact_operands)
        if isinstance(node, Call) or (isinstance(node, ir.Div) and free_variables(node.b))
        if variable & free_variables(node)
    ]
    if len(curves) > 1:
        message = f"only computing the bounds of {name} tells whether it has anything to do"
        return Cause(Reason.INNER_LOOP, message, curves[0])
    return None


def _of_cover(loop: For) -> Cause:
    gaps = "idle iterations lie between working ones"
    if loop.kind is LoopKind.GPU_BLOCK:
        return Cause(Reason.GPU, f"{gaps}, and a kernel has one launch", loop.extent)
    message = f"{gaps}, and a loop for each working stretch would be too much code"
    return Cause(Reason.CODE_GROWTH, message, loop.extent)


def _of_verdict(verdict: Verdict, live: Expr) -> Cause:
    if isinstance(verdict, Unknown):
        message = f"Z3 did not prove the cut by {quoted(live)}: {verdict.reason}"
        return Cause(Reason.BUDGET, message, live, "a larger --budget may help")
    return Cause(Reason.UNSOLVED_FORM, f"the cut proposed for {quoted(live)} was {verdict}", live)


def _of_bound(term: Expr, loop: For) -> Cause:
    if loop.kind in (LoopKind.VECTORIZED, LoopKind.UNROLLED):
        message = f"a loop that is {loop.kind} must keep a constant extent"
        return Cause(Reason.LOOP_KIND, message, term)
    message = f"the bound {quoted(term)} may overflow"
    return Cause(Reason.UNSAFE_BOUND, message, term, ASSUME_RANGES)


def _of_effects(loop: For, *, drop_prints: bool) -> Iterator[Cause]:
    """For a loop in which every iteration counts as live: what outweighs the guards that it has.

    A construct is blamed only if the body is guarded without all suspects, and not with it alone.
    """
    nodes = list(walk(loop.body))
    stores = [node for node in nodes if isinstance(node, Store | ir.Provide)]
    masks = [(store, node) for store in stores for node in walk(store) if _is_guard(node)]
    lets = [
        part
        for node in nodes
        if isinstance(node, ir.LetStmt) and node.is_pure
        for part in walk(node)
    ]
    if (
        not masks
        and not any(map(_is_guard, lets))
        and not any(isinstance(node, ir.If) for node in nodes)
    ):
        return
    if early := next((n for n in nodes if isinstance(n, ir.Provide | ir.Realize)), None):
        message = "its buffers are still multi-dimensional"
        yield Cause(Reason.EARLY_STAGE, message, early, "use a --stage after storage flattening")
        return

    def is_guarded_with(label: str) -> bool:
        body = transform(loop.body, lambda node: node if _label(node) == label else _excused(node))
        work = live_on_its_own(loop.replace(body=body), drop_prints=drop_prints).work
        return work is Work.GUARDED

    suspects = {_label(node): node for node in nodes if _excused(node) is not node}
    if suspects and is_guarded_with(""):
        for suspect in sorted(suspects.values(), key=_rank_of_suspect):
            if not is_guarded_with(_label(suspect)):
                yield _of_suspect(suspect, loop, drop_prints)
                return
    updates = [
        store
        for store, _ in masks
        if isinstance(store, Store) and loads_from(store.buffer, store.value)
    ]
    if updates and set(updates) == set(stores) and live_on_its_own(loop).work is not Work.GUARDED:
        message = f"no side of the mask is seen to leave the cell as it was in {quoted(updates[0])}"
        yield Cause(Reason.NO_IDENTITY, message, updates[0])


def _of_suspect(suspect: Node, loop: For, drop_prints: bool) -> Cause:
    if isinstance(suspect, ir.Acquire):
        message = f"every iteration must still acquire {quoted(suspect.semaphore)}"
        return Cause(Reason.IMPURE_CALL, message, suspect)
    name = _label(suspect)
    if name in _RELAXED:
        why, advice = _STRICT_IDENTITIES.get(name, ("it must keep NaNs", "guard the store"))
        return Cause(Reason.STRICT_FLOAT, f"{name} is no identity here: {why}", suspect, advice)
    advice = "" if _rank_of_suspect(suspect) else "if idle ones may skip it, put it in an `if`"
    if not drop_prints and live_on_its_own(loop, drop_prints=True).work is Work.GUARDED:
        advice = "--drop-prints lets it go with an idle store"
    message = f"every iteration must still call {name}, which is impure"
    return Cause(Reason.IMPURE_CALL, message, suspect, advice)


def _is_guard(node: Node) -> bool:
    is_mask = isinstance(node, ir.Cast) and node.value.type.is_bool
    is_predicated = isinstance(node, Store | ir.Provide) and node.predicate is not None
    is_choice = isinstance(node, ir.If | ir.Select) or _label(node) == "if_then_else"
    return is_choice or is_mask or is_predicated


def _label(node: Node) -> str:
    return node.name if isinstance(node, Call) else type(node).__name__


def _rank_of_suspect(suspect: Node) -> int:
    """What the user wrote comes before what Halide added to serve it."""
    label = _label(suspect)
    return 2 if label.startswith(_BOOKKEEPING) else int(label.startswith("halide_semaphore"))


def _excused(node: Node) -> Node:
    """Without its own effect, or its strictness."""
    match node:
        case ir.Acquire(body=body):
            return body
        case Call(_, name, (a, b)) if name in _RELAXED:
            return _RELAXED[name](a, b)
        case Call(_, name, _, Purity.IMPURE) if not name.startswith("halide_error"):
            return node.replace(purity=Purity.PURE)
    return node
