"""Finds a cut for one loop that can be proved and written, and makes it."""

from __future__ import annotations

from collections.abc import Callable

from halide_ir.bindings import splice
from halide_ir.nodes import (
    EMPTY,
    TRUE,
    Block,
    Expr,
    For,
    If,
    LoopKind,
    Variable,
)
from halide_ir.text.dialect import max_from_extent
from halide_ir.traversal import Recursion
from halide_ir.types import INT32
from simplify.integers.exact import does_not_overflow
from simplify.integers.polynomial import Polynomial
from simplify.logic import any_of, implies
from simplify.rewrite.statements import fold_statement
from solver.lowering import NotComputable
from solver.proving.facts import Facts
from solver.ranges.algebra import at_most
from solver.ranges.piece import Domain
from solver.ranges.projection import domain_of
from trim_noops.trimming.analysis.liveness import Liveness, Work
from trim_noops.trimming.analysis.planning import Allowance, Plan, Planner, is_whole
from trim_noops.trimming.analysis.policy import Policy
from trim_noops.trimming.explaining import causes
from trim_noops.trimming.explaining.recorder import Recorder
from trim_noops.trimming.options import Options
from trim_noops.trimming.place import Place, is_ordinary
from trim_noops.trimming.writing.chunking import find_chunks, in_chunks
from trim_noops.trimming.writing.emission import Emitter
from trim_noops.trimming.writing.site import Limits, Writer


class Cutter:
    """`trim` rewrites a block, such as a copy of the loop's body, at a place."""

    def __init__(
        self,
        program: Block,
        options: Options,
        recorder: Recorder,
        trim: Callable[[Block, Place], Recursion[Block]],
    ) -> None:
        self.writer = Writer(options.dialect, is_final=options.follows_halide)
        self._options, self._recorder, self._trim = options, recorder, trim
        self._policy = Policy(program, options)
        self._unsolved: dict[str, int] | None = None
        """While chunks are on trial: for each loop, how many tests its last plan left unsolved."""

    def planner(
        self, loop: For, variable: Variable, liveness: Liveness, live: Expr, place: Place
    ) -> Planner:
        """For a loop whose bounds may be evaluated again. `variable` is its symbol."""
        domain = domain_of(variable, *map(place.scope.value, (loop.min, loop.extent)))
        return Planner(loop, domain, liveness, live, place, self._facts_before(loop, domain, place))

    def _facts_before(self, loop: For, domain: Domain, place: Place) -> Facts:
        # The main dialect's text evaluates the last value where the node evaluates the extent.
        ends = [loop.extent]
        if self._options.dialect == "main":
            ends.append(max_from_extent(loop.min, loop.extent))
        values = [place.scope.value(bound) for bound in (loop.min, *ends)]
        first, *others = (does_not_overflow(value, [INT32]) for value in values)
        highest = Polynomial.constant(INT32.highest)
        ends_in_range = implies(at_most(domain.first, domain.last), at_most(domain.last, highest))
        return place.given(first, any_of(others), ends_in_range).nested()

    def cut(self, planner: Planner, work: Work, inside: Place) -> Recursion[Block | None]:
        """None if the loop keeps its bounds. If a cut fails, a plainer one is tried."""
        loop, domain = planner.loop, planner.domain
        allowance = self._policy.allowance(loop, planner.place)
        plainest = Allowance(ranges=1, phases=False, roots=False)
        for attempt in dict.fromkeys([allowance, allowance._replace(ranges=1), plainest]):
            plan = planner.plan(attempt)
            if self._unsolved is not None:
                self._unsolved[loop.name] = len(plan.unsolved)
            self._recorder.note_plan(planner, plan, pays=not self._policy.is_too_short(loop))
            if not plan.verdict:
                self._recorder.note(causes.of_verdict(plan.verdict, planner.projected))
                continue
            if (chunked := (yield self._chunked(planner, plan, inside))) is not None:
                return chunked  # type: ignore[no-any-return]
            spans = [(range_.first, range_.last, range_.phase) for range_ in plan.ranges]
            only_hoists = spans == [(domain.first, domain.last, None)]
            if only_hoists and (work is not Work.GUARDED or is_whole(plan.ranges, domain)):
                self._recorder.note_effects(self._options.drop_prints)
                break
            if not plan.ranges:
                planner.certify(plan)
                return EMPTY
            try:
                assemble = self._emitter(planner).emit(plan.preconditions, plan.ranges, plan.facts)
            except NotComputable as error:
                self._recorder.note(causes.of_bound(error, loop))
                continue
            planner.certify(plan)
            self._policy.spend(loop, len(plan.ranges))
            bodies = []
            for range_ in plan.ranges:
                known = [*plan.preconditions, *plan.lemmas, range_.contains(domain.variable)]
                within = inside.given(*known).nested()
                within.is_deciding = True
                bodies.append((yield self._trim(loop.body, within)))
            return assemble(bodies)
        return None

    def _emitter(self, planner: Planner) -> Emitter:
        loop, place = planner.loop, planner.place
        is_inner_launch = loop.kind is LoopKind.GPU_BLOCK and place.host is not None
        limits = Limits(place.has_int64(loop), allows_lets=not is_inner_launch)
        return Emitter(loop, planner.domain, self.writer, limits)

    def _chunked(self, planner: Planner, plan: Plan, inside: Place) -> Recursion[Block | None]:
        """The loop as a trimmed nest of two, if that solves tests that one loop cannot."""
        loop, place = planner.loop, planner.place
        may_chunk = self._unsolved is None and is_ordinary(loop)
        chunks = find_chunks(plan.unsolved, planner.domain, place.scope) if may_chunk else None
        if chunks is None or self._policy.room < loop.size:
            return None
        try:
            test, nest, inner = in_chunks(
                self._emitter(planner), chunks, planner.facts, inside.scope
            )
        except NotComputable:
            return None
        guarded = If(test, nest, Block((loop,)))
        within = place.entering(guarded)
        within.is_deciding, within.loop_index = True, place.loop_index - 1
        checkpoint, room = self._recorder.checkpoint(), self._policy.room
        unsolved = self._unsolved = {inner: len(plan.unsolved)}
        trimmed = yield self._trim(nest, within)
        self._unsolved = None
        if trimmed is not EMPTY and unsolved[inner] >= len(plan.unsolved):
            self._recorder.roll_back(checkpoint)
            self._policy.room = room
            return None
        self._recorder.note_chunks(chunks.size, checkpoint)
        if test is TRUE:
            return trimmed  # type: ignore[no-any-return]
        self._policy.spend(loop, 2)
        return splice([fold_statement(guarded.replace(then=trimmed))])
