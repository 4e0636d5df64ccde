"""The walk that trims each loop, outer ones first, and simplifies bodies under the new bounds."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from halide_ir.bindings import marked, splice, unmarked
from halide_ir.nodes import (
    EMPTY,
    FALSE,
    TRUE,
    Block,
    Expr,
    For,
    If,
    LetStmt,
    Load,
    LoopKind,
    Stmt,
    Store,
    Trait,
    Variable,
)  # fmt: skip
from halide_ir.text.dialect import max_from_extent
from halide_ir.traversal import Recursion, walk
from halide_ir.types import INT32
from simplify.integers.polynomial import Polynomial
from simplify.logic import implies, negation
from simplify.rewrite.driver import Rewriter
from simplify.rewrite.statements import StatementRewriter, fold_statement
from simplify.rewrite.tables import DECISIONS, IDENTITIES, LOGIC
from simplify.scope import name_of, writes_of
from solver.lowering import NotComputable
from solver.proving.facts import Facts
from solver.ranges.algebra import at_most, without_negations
from solver.ranges.piece import Domain
from solver.ranges.projection import domain_of
from trim_noops.trace import LoopRecord, Outcome, Trace
from trim_noops.trimming import causes
from trim_noops.trimming.chunking import find_chunks, in_chunks
from trim_noops.trimming.emission import Emitter
from trim_noops.trimming.identities import buffers_of_bools
from trim_noops.trimming.liveness import Liveness, Work
from trim_noops.trimming.place import Place
from trim_noops.trimming.planning import Allowance, Plan, Planner, is_whole
from trim_noops.trimming.policy import Policy, reason_to_keep


@dataclass(frozen=True)
class Options:
    exact: bool = False
    drop_prints: bool = False
    dialect: str = "21"


class Trimmer(StatementRewriter[Place]):
    """May keep an idle iteration; never drops a useful one, nor an effect in a loop's bounds."""

    keeps_dead_lets = True

    def __init__(self, program: Block, options: Options, trace: Trace | None) -> None:
        strict = bool(program.traits & Trait.STRICT)
        super().__init__(Rewriter((*IDENTITIES, *LOGIC, *DECISIONS), strict_floats=strict))
        self.options = options
        self.records = trace.loops if trace else []
        self._is_traced = trace is not None
        self._policy = Policy.for_program(program, exact=options.exact)
        self._bool_buffers = buffers_of_bools(program)
        self._serials = itertools.count(1 << 32)  # Clear of those that `unshadow` gives out.
        self._depth = 0
        self._may_chunk = True

    def expression(self, expr: Expr, knowledge: Place) -> Expr:
        return super().expression(expr, knowledge) if knowledge.is_deciding else expr

    def statement(self, stmt: Stmt, knowledge: Place) -> Recursion[Stmt]:
        if isinstance(stmt, For):
            return (yield self._loop(self.with_own_expressions(stmt, knowledge), knowledge))  # type: ignore[no-any-return]
        if not knowledge.is_deciding and not stmt.traits & Trait.LOOPS:
            return stmt
        return (yield super().statement(stmt, knowledge))  # type: ignore[no-any-return]

    def settle(self, old: Stmt, new: Stmt, knowledge: Place) -> Stmt:
        may_go = knowledge.is_deciding and isinstance(new, Store) and new.is_pure
        if may_go and self._liveness().derive(Block((new,)), knowledge.scope).condition is FALSE:
            return EMPTY
        return fold_statement(new) if knowledge.is_deciding or new is not old else new

    def _liveness(self) -> Liveness:
        return Liveness(self.options.drop_prints, self._bool_buffers)

    def _loop(self, loop: For, place: Place) -> Recursion[Block]:
        record = LoopRecord(name=unmarked(loop.name), depth=self._depth, before=loop, after=EMPTY)
        self.records.append(record)
        lets, steady = self._with_steady_bounds(loop, place)
        if lets:
            place = place.nested()
            for let in lets:
                place.passing(let)
        self._depth += 1
        result = yield self._trim(steady, place, record)
        self._depth -= 1
        if record.outcome in (Outcome.TRIMMED, Outcome.REMOVED):
            record.after = splice([*lets, result])
        else:
            record.after = splice([fold_statement(loop.replace(body=result))])
        return record.after

    def _with_steady_bounds(self, loop: For, place: Place) -> tuple[list[Stmt], For]:
        """Moves into a let each bound that may give another value when evaluated again."""
        lets: list[Stmt] = []
        bounds = {"min": loop.min, "extent": loop.extent}
        if any(_is_unsteady(bound, loop, place) for bound in bounds.values()):
            for role, bound in bounds.items():
                if bound.traits:
                    name = marked(f"{unmarked(loop.name)}.{role}", next(self._serials))
                    lets.append(LetStmt(name, bound))
                    loop = loop.replace(**{role: Variable(INT32, name)})
        return lets, loop

    def _trim(self, loop: For, place: Place, record: LoopRecord) -> Recursion[Block]:
        """The new code if the record says trimmed or removed; otherwise the loop's new body."""
        inside = place.entering(loop)
        variable = inside.scope.value(Variable(INT32, loop.name))
        liveness = self._liveness()
        liveness.varying.add(variable.name)  # type: ignore[attr-defined]
        live, work = liveness.derive(loop.body, inside.scope)
        inside.is_deciding |= work is Work.GUARDED
        if work is not Work.PLAIN:
            if reason := reason_to_keep(loop, place):
                record.outcome, record.causes = Outcome.KEPT, (reason,)
            else:
                bounds = [place.scope.value(bound) for bound in (loop.min, loop.extent)]
                domain = domain_of(variable, *bounds)
                planner = Planner(
                    loop, domain, liveness, live, place, self._facts_before(loop, domain, place)
                )
                if (result := (yield self._cut(planner, work, inside, record))) is not None:
                    return result  # type: ignore[no-any-return]
                inside = inside.given(*planner.lemmas).nested()
        return (yield self.block(loop.body, inside))  # type: ignore[no-any-return]

    def _facts_before(self, loop: For, domain: Domain, place: Place) -> Facts:
        is_main = self.options.dialect == "main"
        written = [loop.min, max_from_extent(loop.min, loop.extent) if is_main else loop.extent]
        highest = Polynomial.constant(INT32.highest)
        ends_in_range = implies(at_most(domain.first, domain.last), at_most(domain.last, highest))
        return place.having_evaluated(written).given(ends_in_range)

    def _cut(
        self, planner: Planner, work: Work, inside: Place, record: LoopRecord
    ) -> Recursion[Block | None]:
        """None if the loop keeps its bounds."""
        loop, domain, place = planner.loop, planner.domain, planner.place
        allowance = self._policy.allowance(loop, place)
        plainest = Allowance(ranges=1, phases=False, roots=False)
        for attempt in dict.fromkeys([allowance, allowance._replace(ranges=1), plainest]):
            plan = planner.plan(attempt)
            earlier_causes = record.causes
            self._describe(planner, plan, record)
            record.causes = earlier_causes or record.causes
            if plan.verdict and (chunked := (yield self._chunked(planner, plan, inside, record))):
                return chunked  # type: ignore[no-any-return]
            spans = [(r.first, r.last, r.phase) for r in plan.ranges]
            only_hoists = spans == [(domain.first, domain.last, None)]
            if only_hoists and (work is not Work.GUARDED or is_whole(plan.ranges, domain)):
                break
            if not plan.verdict:
                record.causes += (causes.describe_verdict(plan.verdict),)
                continue
            if not plan.ranges:
                record.outcome = Outcome.REMOVED
                return EMPTY
            try:
                assemble = self._emitter(planner).emit(plan.preconditions, plan.ranges, plan.facts)
            except NotComputable as error:
                record.causes += (causes.describe_bound(error, loop),)
                continue
            self._policy.spend(loop, len(plan.ranges))
            bodies = []
            for range_ in plan.ranges:
                known = [*plan.preconditions, *plan.lemmas, range_.contains(domain.variable)]
                within = inside.given(*known).nested()
                within.is_deciding = True
                bodies.append((yield self.block(loop.body, within)))
            record.outcome = Outcome.TRIMMED
            return assemble(bodies)
        record.outcome = Outcome.KEPT if record.causes else Outcome.ALWAYS_WORKS
        return None

    def _emitter(self, planner: Planner) -> Emitter:
        has_int64, dialect = planner.place.has_int64(planner.loop), self.options.dialect
        return Emitter(
            planner.loop, planner.domain, self._serials, allows_int64=has_int64, dialect=dialect
        )

    def _chunked(
        self, planner: Planner, plan: Plan, inside: Place, record: LoopRecord
    ) -> Recursion[Block | None]:
        """The loop as a trimmed nest of two, if that cuts what one loop cannot."""
        loop, place = planner.loop, planner.place
        may_chunk = self._may_chunk and loop.kind in (LoopKind.SERIAL, LoopKind.PARALLEL)
        chunks = find_chunks(plan.unsolved, planner.domain, place.scope) if may_chunk else None
        if chunks is None or self._policy.room < loop.size:
            return None
        try:
            test, nest = in_chunks(self._emitter(planner), chunks, planner.facts, inside.scope)
        except NotComputable:
            return None
        guarded = If(test, nest, Block((loop,)))
        first_record, room = len(self.records), self._policy.room
        within = place.entering(guarded)
        within.is_deciding, self._may_chunk = True, False
        trimmed = yield self.block(nest, within)
        self._may_chunk = True
        pair = [r for r in self.records[first_record:] if r.depth <= self._depth + 1]
        if not any(r.outcome in (Outcome.TRIMMED, Outcome.REMOVED) for r in pair) or (
            sum(len(r.causes) for r in pair) >= len(record.causes) > 0
        ):
            del self.records[first_record:]
            self._policy.room = room
            return None
        record.outcome, record.causes = Outcome.TRIMMED, ()
        record.ranges = (f"in chunks of {chunks.size}",)
        if test is TRUE:
            return trimmed  # type: ignore[no-any-return]
        self._policy.spend(loop, 2)
        return splice([fold_statement(guarded.replace(then=trimmed))])

    def _describe(self, planner: Planner, plan: Plan, record: LoopRecord) -> None:
        loop, domain = planner.loop, planner.domain
        is_short = self._policy.is_too_short(loop)
        found = [
            causes.describe_unsolved(part, loop, domain, planner.place, is_short=is_short)
            for part in plan.unsolved[:8]
        ]
        if plan.is_covering:
            found.append(causes.describe_cover(loop, is_short=is_short))
        record.causes = tuple(dict.fromkeys(found))
        if self._is_traced:
            record.no_op_condition = without_negations(negation(planner.projected))
            record.ranges = tuple(causes.describe_range(range_, domain) for range_ in plan.ranges)
            record.verdict = None if is_whole(plan.ranges, domain) else plan.verdict


def _is_unsteady(bound: Expr, loop: For, place: Place) -> bool:
    if bound.traits & (Trait.EFFECT | Trait.READS):
        return True
    loads = [node for node in walk(place.scope.value(bound)) if isinstance(node, Load)]
    writes = writes_of(loop.body)
    return any(
        writes.includes(name_of(load.buffer)) or not place.scope.is_current(load) for load in loads
    )
