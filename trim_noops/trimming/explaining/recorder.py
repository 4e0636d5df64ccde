"""Turns the pass's decisions into the records of a trace. The base class only logs."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field

from halide_ir.bindings import free_variables, unmarked
from halide_ir.nodes import EMPTY, TRUE, Block, Expr, For, Node
from halide_ir.traversal import parts_with_loops
from simplify.integers.polynomial import Polynomial
from simplify.logic import negation
from solver.proving.prover import Prover
from solver.ranges.algebra import without_negations
from solver.ranges.ordering import Range
from trim_noops.trace import Cause, LoopRecord, Outcome, Reason
from trim_noops.trimming.analysis.planning import Plan, Planner, is_whole
from trim_noops.trimming.explaining import causes
from trim_noops.trimming.place import Place
from trim_noops.views.notation import readable

_MAX_CAUSES = 8
_log = logging.getLogger(__name__)


class Recorder:
    def enter(self, loop: For, place: Place) -> None:
        """Until `leave`, notes are about this loop."""
        _log.debug("examining %s", unmarked(loop.name), extra={"loop_index": place.loop_index})

    def watch(self, inside: Place) -> None:
        """Record what the facts decide in the loop's body."""

    def note(self, cause: Cause) -> None:
        _log.debug("held back: %s", cause)

    def note_effects(self, drop_prints: bool) -> None:
        """Every iteration counts as live."""

    def note_plan(self, planner: Planner, plan: Plan, *, pays: bool) -> None:
        pass

    def checkpoint(self) -> int:
        return 0

    def roll_back(self, checkpoint: int) -> None:
        """Forget the loops entered since the checkpoint."""

    def note_chunks(self, size: Polynomial, checkpoint: int) -> None:
        """The loop has become the nest that was entered after the checkpoint."""

    def leave(self, result: Block, outcome: Outcome | None) -> Block:
        """With no outcome, the loop kept its bounds. Returns `result`."""
        return result


@dataclass
class _Open:
    record: LoopRecord
    prover: Prover
    questions: int
    """The prover's count at the start, plus those of inner loops since."""
    decided: list[Expr] = field(default_factory=list)
    planner: Planner | None = None


class TraceRecorder(Recorder):
    def __init__(self) -> None:
        self.records: list[LoopRecord] = []
        self.unsigned: list[tuple[LoopRecord, Polynomial]] = []
        """Values whose unknown sign made a loop's cut harder."""
        self._open: list[_Open] = []

    @property
    def _record(self) -> LoopRecord:
        return self._open[-1].record

    def enter(self, loop: For, place: Place) -> None:
        super().enter(loop, place)
        name, depth = unmarked(loop.name), len(self._open)
        record = LoopRecord(
            name=name, index=place.loop_index, depth=depth, before=loop, after=EMPTY
        )
        self.records.append(record)
        self._open.append(_Open(record, place.prover, place.prover.questions))

    def watch(self, inside: Place) -> None:
        inside.decided = self._open[-1].decided

    def note(self, cause: Cause) -> None:
        super().note(cause)
        _add_cause(self._record, cause)

    def note_effects(self, drop_prints: bool) -> None:
        if not self._record.causes:
            for cause in causes.of_effects(self._record.before, drop_prints=drop_prints):
                self.note(cause)

    def note_plan(self, planner: Planner, plan: Plan, *, pays: bool) -> None:
        record, domain = self._record, planner.domain
        is_first, self._open[-1].planner = self._open[-1].planner is None, planner
        record.derived_condition = without_negations(negation(planner.live))
        record.no_op_condition = without_negations(negation(planner.projected))
        record.ranges = tuple(_described(range_, domain.variable) for range_ in plan.ranges)
        if not is_whole(plan.ranges, domain):
            record.verdict = plan.verdict
        if is_first:  # Later plans are fallbacks, whose cause is the failure of the first.
            self.unsigned += [(record, value) for value in plan.unsigned]
            for part in plan.unsolved[:_MAX_CAUSES]:
                self.note(causes.of_unsolved(part, planner.loop, domain, planner.place, pays=pays))
            if is_whole(plan.ranges, domain) and not record.causes:
                for part in planner.projection.unsolved[:1]:
                    self.note(causes.of_inner_test(part))
            if plan.is_covering:
                self.note(causes.of_cover(planner.loop, pays=pays))
            self._note_in_outer_loops(planner.loop, plan)

    def _note_in_outer_loops(self, loop: For, plan: Plan) -> None:
        """Projection takes some ranges to be inhabited, which only solving for them reveals."""
        for outer in self._open[:-1]:
            if (planner := outer.planner) and not outer.record.causes:
                variable = free_variables(planner.domain.variable.to_expr())
                for range_ in plan.ranges if variable & free_variables(planner.live) else ():
                    if cause := causes.of_inner_range(planner.domain, loop, range_):
                        _add_cause(outer.record, cause)

    def checkpoint(self) -> int:
        return len(self.records)

    def roll_back(self, checkpoint: int) -> None:
        del self.records[checkpoint:]

    def note_chunks(self, size: Polynomial, checkpoint: int) -> None:
        record = self._record
        record.causes, record.ranges = (), (f"{record.name} in chunks of {_text(size)}",)
        self.unsigned.append((record, size))
        for inner in self.records[checkpoint:]:
            inner.index = max(inner.index, record.index)

    def leave(self, result: Block, outcome: Outcome | None) -> Block:
        current = self._open.pop()
        record = current.record
        record.after, record.decided = result, tuple(dict.fromkeys(current.decided))
        kept = Outcome.KEPT if record.causes else Outcome.ALWAYS_WORKS
        record.outcome = outcome or (Outcome.REMOVED if result is EMPTY else kept)
        if record.outcome is Outcome.REMOVED:
            record.causes = ()
        if record.causes and record.derived_condition is None:
            live = causes.live_on_its_own(record.before).condition
            record.derived_condition = without_negations(negation(live))
        _log.info("%s: %s", record.name, record.outcome)
        record.questions = current.prover.questions - current.questions
        for outer in self._open:
            outer.questions += record.questions
        return result

    def complete(self, program: Node) -> None:
        """Add a record for each loop that went with the code around it."""
        seen = {record.index for record in self.records}
        for index, (loop, depth) in enumerate(_loops_in_order(program)):
            if index not in seen:
                removed = LoopRecord(
                    name=loop.name,
                    index=index,
                    depth=depth,
                    before=loop,
                    after=EMPTY,
                    outcome=Outcome.REMOVED,
                )
                earlier = [at for at, record in enumerate(self.records) if record.index < index]
                self.records.insert(earlier[-1] + 1 if earlier else 0, removed)


def _add_cause(record: LoopRecord, cause: Cause) -> None:
    known = record.causes
    if cause.reason is Reason.BUDGET:
        # The earlier causes rest on questions that Z3 may have given up on too.
        known = tuple(other for other in known if other.reason is not Reason.UNSAFE_BOUND)
    if len(known) < _MAX_CAUSES and all(cause.message != other.message for other in known):
        record.causes = (*known, cause)


def _text(value: Polynomial) -> str:
    return readable(value.to_expr())


def _described(range_: Range, variable: Polynomial) -> str:
    x, first, last = map(_text, (variable, range_.first, range_.last))
    text = f"{x} == {first}" if range_.first == range_.last else f"{first} <= {x} <= {last}"
    text += f" where {readable(range_.phase.contains(variable))}" if range_.phase else ""
    return text + (f" if {readable(range_.guard)}" if range_.guard is not TRUE else "")


def _loops_in_order(program: Node) -> Iterator[tuple[For, int]]:
    todo = [(program, 0)]
    while todo:
        node, depth = todo.pop()
        if isinstance(node, For):
            yield node, depth
        inner = reversed(parts_with_loops(node))
        todo += [(child, depth + isinstance(node, For)) for child in inner]
