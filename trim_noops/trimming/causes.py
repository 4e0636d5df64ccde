"""Works out why a loop may keep idle iterations, and puts it into words."""

from __future__ import annotations

from collections.abc import Iterator

from halide_ir.bindings import free_buffers, free_variables, unmarked
from halide_ir.nodes import (
    Call,
    Div,
    Expr,
    For,
    If,
    IntImm,
    Load,
    LoopKind,
    Mod,
    Node,
    Purity,
    Select,
    Store,
    Trait,
    Variable,
)  # fmt: skip
from halide_ir.traversal import walk
from simplify.integers.exact import leaves_of
from simplify.integers.intervals import exact_operands
from simplify.scope import name_of, writes_of
from solver.lowering import NotComputable
from solver.proving.verdict import Verdict
from solver.ranges.piece import Domain
from solver.ranges.solving import Obstacle, Unsolved
from trim_noops.trace import Cause, Reason
from trim_noops.trimming.place import Place

_MAX_QUOTED = 100
_USE_EXACT = "--exact makes it"
_ASSUME_RANGES = "--assume limits for the names in it"
_WRAPPING_PERIODS = (2**8, 2**16, 2**32, 2**64)


def quoted(node: Node) -> str:
    if node.size > 2000:
        return "a very long expression"
    text = " ".join(str(node).split())
    return f"`{text}`" if len(text) <= _MAX_QUOTED else f"`{text[: _MAX_QUOTED - 3]}...`"


def of_loop_kind(loop: For, place: Place) -> Cause | None:
    """Why the loop's bounds must stay, whatever its body does."""
    if loop.kind in (LoopKind.GPU_THREAD, LoopKind.GPU_LANE):
        return Cause(Reason.GPU, "the threads of a GPU block keep their count", loop.extent)
    if loop.kind is LoopKind.EXTERN:
        return Cause(Reason.LOOP_KIND, "an extern loop is run by its stage", loop.extent)
    if place.is_in_thread and not loop.body.is_pure:
        for call in _impure_calls(loop):
            if call.name == "gpu_thread_barrier":
                return Cause(Reason.GPU, "all threads must meet at the same barrier", call)
    return None


def of_unsolved(part: Unsolved, loop: For, domain: Domain, place: Place, *, pays: bool) -> Cause:
    test, text = part.condition, quoted(part.condition)
    if part.obstacle is Obstacle.TOO_LARGE:
        return Cause(Reason.TOO_LARGE, f"{text} has too many cases to solve", test)
    if part.obstacle is Obstacle.DECLINED and pays:
        return Cause(Reason.GPU, f"a bound from {text} needs float64 in device code", test)
    if part.obstacle is Obstacle.DECLINED:
        return Cause(Reason.WOULD_NOT_PAY, f"a cut by {text} would not pay", test, _USE_EXACT)
    if cause := _of_leaves(test, loop, domain):
        return cause
    if part.obstacle is Obstacle.UNSUPPORTED:
        for node in walk(test, exact_operands):
            if (
                isinstance(node, Mod)
                and isinstance(node.b, IntImm)
                and node.b.value in _WRAPPING_PERIODS
            ):
                message = f"{quoted(node.a)} may wrap round in {node.b.value.bit_length() - 1} bits"
                return Cause(
                    Reason.MAY_WRAP, message, node.a, f"compute it in int32, or {_ASSUME_RANGES}"
                )
        return Cause(Reason.UNSOLVED_FORM, f"{text} {_form_of(test, domain)}", test)
    if loop.kind is LoopKind.GPU_BLOCK:
        return Cause(Reason.GPU, f"{text} needs a value that the launch does not have", test)
    if not place.has_int64(loop) and all(isinstance(leaf, Variable) for leaf in leaves_of(test)):
        return Cause(
            Reason.GPU, f"a bound from {text} needs int64 in device code", test, _ASSUME_RANGES
        )
    for leaf in leaves_of(test):
        if not isinstance(leaf, Variable):
            message = f"a bound would evaluate {quoted(leaf)} where the original may not"
            return Cause(Reason.UNSAFE_BOUND, message, leaf, "name it in a let before the loop")
    return Cause(
        Reason.UNSAFE_BOUND, f"a bound from {text} may overflow int64", test, _ASSUME_RANGES
    )


def _of_leaves(test: Expr, loop: For, domain: Domain) -> Cause | None:
    leaves = list(leaves_of(test))
    loads = [node for leaf in leaves for node in walk(leaf) if isinstance(node, Load)]
    for buffer in dict.fromkeys(name_of(load.buffer) for load in loads):
        if writes_of(loop.body).includes(buffer):
            stores = (
                node
                for node in walk(loop.body)
                if isinstance(node, Store) and node.buffer == buffer
            )
            writer: Node = next(stores, None) or next(_impure_calls(loop), None) or loop.body
            message = f"{quoted(test)} reads {unmarked(buffer)}, which {quoted(writer)} may write"
            return Cause(Reason.READS_WRITTEN_BUFFER, message, writer)
    variable = free_variables(domain.variable.to_expr())
    for leaf in leaves:
        if not isinstance(leaf, Variable) and variable & free_variables(leaf):
            if leaf.traits & Trait.LOADS:
                message = f"{quoted(test)} tests data that differs in each iteration"
                return Cause(Reason.DATA_DEPENDENT, message, leaf)
            message = f"{quoted(leaf)} is not integer arithmetic that the solver models"
            return Cause(Reason.NOT_INTEGER, message, leaf, "write the test on integers")
    return None


def _form_of(test: Expr, domain: Domain) -> str:
    (name,) = free_variables(domain.variable.to_expr())
    nodes = [node for node in walk(test, exact_operands) if name in free_variables(node)]
    divisions = [node for node in nodes if isinstance(node, Div | Mod)]
    if any(name in free_variables(node.b) for node in divisions):
        return "divides by the loop variable"
    if any(isinstance(node, Mod) for node in divisions):
        return "is periodic in a way that no one stride or window of the loop describes"
    if divisions:
        return "has the loop variable both inside and outside a division"
    return "is of a degree above 2 in the loop variable"


def of_inner_loop(part: Unsolved) -> Cause:
    test = part.condition
    reason = Reason.DATA_DEPENDENT if test.traits & Trait.LOADS else Reason.UNSOLVED_FORM
    return Cause(
        reason, f"only running an inner loop tells whether {quoted(test)} ever holds", test
    )


def of_cover(loop: For, *, pays: bool) -> Cause:
    message = "one range covers several live ones"
    if loop.kind is LoopKind.GPU_BLOCK:
        return Cause(Reason.GPU, f"{message}, as a kernel has one launch", loop.extent)
    if not pays:
        return Cause(
            Reason.WOULD_NOT_PAY, f"{message}, as a split would not pay", loop.extent, _USE_EXACT
        )
    return Cause(
        Reason.CODE_GROWTH, f"{message}, as a loop for each would be too much code", loop.extent
    )


def of_verdict(verdict: Verdict, live: Expr) -> Cause:
    message = f"Z3 did not prove the cut ({verdict})"
    return Cause(Reason.BUDGET, message, live, "a larger --budget may help")


def of_bound(error: NotComputable, loop: For) -> Cause:
    if loop.kind in (LoopKind.VECTORIZED, LoopKind.UNROLLED):
        message = f"a loop that is {loop.kind} must keep a constant extent"
        return Cause(
            Reason.LOOP_KIND, message, error.term, "split the loop, and trim the outer one"
        )
    return Cause(
        Reason.UNSAFE_BOUND, f"{quoted(error.term)} may overflow", error.term, _ASSUME_RANGES
    )


def of_effects(loop: For, *, drop_prints: bool) -> Iterator[Cause]:
    """For a loop in which every iteration counts as live: what outweighs the guards that it has."""
    if not loop.body.traits & (Trait.EFFECT | Trait.STRICT):
        return
    nodes = list(walk(loop.body))
    if not any(
        isinstance(node, If | Select) or (isinstance(node, Store) and node.predicate)
        for node in nodes
    ):
        return
    for call in _impure_calls(loop):
        if not call.name.startswith("halide_error"):
            is_print = call.name == "halide_print" and not drop_prints
            advice = "--drop-prints lets it go with an idle store" if is_print else ""
            yield Cause(
                Reason.IMPURE_CALL, f"the impure call of {call.name} must stay", call, advice
            )
            break
    for store in (node for node in nodes if isinstance(node, Store)):
        parts = list(walk(store.value))
        if store.buffer in free_buffers(store.value) and any(
            isinstance(part, Select) for part in parts
        ):
            for call in (p for p in parts if isinstance(p, Call) and p.name.startswith("strict_")):
                message = f"{call.name} has no identity here: even adding 0.0 changes -0.0"
                yield Cause(Reason.STRICT_FLOAT, message, call, "add -0.0, or guard the store")
                return


def _impure_calls(loop: For) -> Iterator[Call]:
    nodes = walk(loop.body, lambda node: () if node.is_pure else node.children)
    return (node for node in nodes if isinstance(node, Call) and node.purity is Purity.IMPURE)
