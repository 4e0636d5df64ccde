"""The walk that trims each loop, outer ones first, and simplifies bodies under the new bounds."""

from __future__ import annotations

from typing import TypeGuard

from halide_ir.bindings import free_variables, splice, transform, unmarked
from halide_ir.nodes import (
    EMPTY,
    FALSE,
    TRUE,
    Block,
    Call,
    Cast,
    Comparison,
    Expr,
    For,
    If,
    IntImm,
    LetStmt,
    Load,
    LoopKind,
    Node,
    Not,
    Stmt,
    Store,
    Trait,
    Variable,
)
from halide_ir.text.dialect import max_from_extent
from halide_ir.traversal import Recursion, walk
from halide_ir.types import BOOL, INT32
from simplify.integers.exact import does_not_overflow
from simplify.integers.polynomial import Polynomial
from simplify.logic import any_of, implies
from simplify.rewrite.driver import Rewriter
from simplify.rewrite.statements import StatementRewriter, fold_statement
from simplify.rewrite.tables import DECISIONS, IDENTITIES, LOGIC
from simplify.scope import name_of, writes_of
from solver.lowering import NotComputable
from solver.proving.facts import Facts
from solver.ranges.algebra import at_most
from solver.ranges.piece import Domain
from solver.ranges.projection import domain_of
from trim_noops.trace import Outcome
from trim_noops.trimming.analysis.liveness import Liveness, Work
from trim_noops.trimming.analysis.planning import Allowance, Plan, Planner, is_whole
from trim_noops.trimming.analysis.policy import Policy, is_worth_a_look
from trim_noops.trimming.explaining import causes
from trim_noops.trimming.explaining.recorder import Recorder
from trim_noops.trimming.options import Options
from trim_noops.trimming.place import Place, is_ordinary
from trim_noops.trimming.writing.chunking import find_chunks, in_chunks
from trim_noops.trimming.writing.emission import Emitter
from trim_noops.trimming.writing.hoisting import hoisted
from trim_noops.trimming.writing.site import Limits, Writer


class Trimmer(StatementRewriter[Place]):
    """May keep an idle iteration; never drops a useful one, nor an effect in a loop's bounds."""

    keeps_dead_lets = True

    def __init__(self, program: Block, options: Options, recorder: Recorder) -> None:
        strict = bool(program.traits & Trait.STRICT)
        super().__init__(Rewriter((*IDENTITIES, *LOGIC, *DECISIONS), strict_floats=strict))
        self._options, self._recorder = options, recorder
        self._policy = Policy(program, options)
        self._writer = Writer(options.dialect, is_final=options.follows_halide)
        self._may_chunk = True
        self._plans: list[tuple[For, Plan]] = []

    def expression(self, expr: Expr, knowledge: Place) -> Expr:
        # A call that may write makes one load differ from the next, within the expression.
        if not knowledge.is_deciding or (not expr.is_pure and writes_of(expr).everything):
            return expr
        # Rules decide comparisons of integers. These are the conditions that have no rule.
        names, decided = free_variables(expr), {}
        for flag in (
            node for node in walk(expr) if _is_flag(node) and free_variables(node) <= names
        ):
            for truth, claim in ((TRUE, flag), (FALSE, Not(flag))):
                if knowledge.holds(claim):
                    decided[flag] = truth
        if decided:
            expr = transform(expr, lambda node: decided.get(node, node))
        return super().expression(expr, knowledge)

    def statement(self, stmt: Stmt, knowledge: Place) -> Recursion[Stmt]:
        if isinstance(stmt, For):
            return (yield self._loop(self.with_own_expressions(stmt, knowledge), knowledge))  # type: ignore[no-any-return]
        if not knowledge.is_deciding and not stmt.traits & Trait.LOOPS:
            return stmt
        return (yield super().statement(stmt, knowledge))  # type: ignore[no-any-return]

    def settle(self, old: Stmt, new: Stmt, knowledge: Place) -> Stmt:
        may_go = knowledge.is_deciding and isinstance(new, Store) and new.is_pure
        if (
            may_go
            and self._liveness(knowledge).derive(Block((new,)), knowledge.scope).condition is FALSE
        ):
            return EMPTY
        return fold_statement(new) if knowledge.is_deciding or new is not old else new

    def _liveness(self, place: Place) -> Liveness:
        return Liveness(
            self._options.drop_prints, place.bool_buffers.__contains__, self._options.dialect
        )

    def _loop(self, loop: For, place: Place) -> Recursion[Block]:
        self._recorder.enter(loop, place)
        lets, steady = self._with_steady_bounds(loop, place)
        if lets:
            place = place.nested()
            for let in lets:
                place.passing(let)
        inside = place.entering(steady)
        self._recorder.watch(inside)
        variable = inside.scope.value(Variable(INT32, loop.name))
        assert isinstance(variable, Variable)
        liveness = self._liveness(place)
        liveness.varying.add(variable.name)
        live, work = liveness.derive(loop.body, inside.scope)
        inside.is_deciding |= work is Work.GUARDED

        result = None
        if work is Work.PLAIN:
            self._recorder.note_effects(self._options.drop_prints)
        elif cause := causes.of_loop_kind(loop, place):
            self._recorder.note(cause)
        elif not is_worth_a_look(work, self._options):
            self._recorder.note(causes.of_unguarded(loop))
        else:
            domain = domain_of(variable, *map(place.scope.value, (steady.min, steady.extent)))
            facts = self._facts_before(steady, domain, place)
            planner = Planner(steady, domain, liveness, live, place, facts)
            result = yield self._cut(planner, work, inside)
            inside = inside.given(*planner.lemmas).nested()
        if result is None:
            moved, body = hoisted(loop, (yield self.block(loop.body, inside)), place, self._writer)
            new = loop if body is loop.body else fold_statement(loop.replace(body=body))
            return self._recorder.leave(splice([*moved, new]), None)
        outcome = Outcome.REMOVED if result is EMPTY else Outcome.TRIMMED
        return self._recorder.leave(splice([*lets, result]), outcome)

    def _with_steady_bounds(self, loop: For, place: Place) -> tuple[list[Stmt], For]:
        """Moves the bounds into lets, if one may give another value when evaluated again."""
        lets: list[Stmt] = []
        bounds = {"min": loop.min, "extent": loop.extent}
        if any(_is_unsteady(bound, loop, place) for bound in bounds.values()):
            for role, bound in bounds.items():
                if not isinstance(bound, Variable | IntImm):
                    name = self._writer.name(loop.name, role)
                    lets.append(LetStmt(name, bound))
                    loop = loop.replace(**{role: Variable(INT32, name)})
        return lets, loop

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

    def _cut(self, planner: Planner, work: Work, inside: Place) -> Recursion[Block | None]:
        """None if the loop keeps its bounds. If a cut fails, a plainer one is tried."""
        loop, domain = planner.loop, planner.domain
        allowance = self._policy.allowance(loop, planner.place)
        plainest = Allowance(ranges=1, phases=False, roots=False)
        for attempt in dict.fromkeys([allowance, allowance._replace(ranges=1), plainest]):
            plan = planner.plan(attempt)
            self._plans.append((loop, plan))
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
                bodies.append((yield self.block(loop.body, within)))
            return assemble(bodies)
        return None

    def _emitter(self, planner: Planner) -> Emitter:
        loop, place = planner.loop, planner.place
        is_inner_launch = loop.kind is LoopKind.GPU_BLOCK and place.host is not None
        limits = Limits(place.has_int64(loop), allows_lets=not is_inner_launch)
        return Emitter(loop, planner.domain, self._writer, limits)

    def _chunked(self, planner: Planner, plan: Plan, inside: Place) -> Recursion[Block | None]:
        """The loop as a trimmed nest of two, if that solves tests that one loop cannot."""
        loop, place = planner.loop, planner.place
        may_chunk = self._may_chunk and is_ordinary(loop)
        chunks = find_chunks(plan.unsolved, planner.domain, place.scope) if may_chunk else None
        if chunks is None or self._policy.room < loop.size:
            return None
        try:
            test, nest = in_chunks(self._emitter(planner), chunks, planner.facts, inside.scope)
        except NotComputable:
            return None
        guarded = If(test, nest, Block((loop,)))
        within = place.entering(guarded)
        within.is_deciding, within.loop_index = True, place.loop_index - 1
        checkpoint, room, earlier = self._recorder.checkpoint(), self._policy.room, len(self._plans)
        self._may_chunk = False
        trimmed = yield self.block(nest, within)
        self._may_chunk = True
        inner = [p for each, p in self._plans[earlier:] if unmarked(each.name).endswith(".within")]
        if trimmed is not EMPTY and not (inner and len(inner[-1].unsolved) < len(plan.unsolved)):
            self._recorder.roll_back(checkpoint)
            self._policy.room = room
            return None
        self._recorder.note_chunks(chunks.size, checkpoint)
        if test is TRUE:
            return trimmed  # type: ignore[no-any-return]
        self._policy.spend(loop, 2)
        return splice([fold_statement(guarded.replace(then=trimmed))])


def _is_flag(node: Node) -> TypeGuard[Expr]:
    if getattr(node, "type", None) is not BOOL or not node.is_pure:
        return False
    return isinstance(node, Variable | Cast | Call | Load) or (
        isinstance(node, Comparison) and not node.a.type.is_integer
    )


def _is_unsteady(bound: Expr, loop: For, place: Place) -> bool:
    """Whether the parts of a bound may not be written out again, in new bounds."""
    if bound.traits & (Trait.EFFECT | Trait.READS):
        return True
    value, writes = place.scope.value(bound), writes_of(loop.body)
    return not place.scope.can_express(value) or any(
        (isinstance(node, Load) and writes.includes(name_of(node.buffer)))
        or (isinstance(node, Call) and node.name == "if_then_else")
        for node in walk(value)
    )
