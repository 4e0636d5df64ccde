"""The pass, as Python programs call it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from halide_ir.bindings import unshadow
from halide_ir.nodes import Block, Expr, For, Module, Stmt, Trait
from halide_ir.traversal import run
from simplify.programs import map_blocks
from solver.proving.facts import Facts
from solver.proving.prover import checked_budget
from solver.queries import sufficient_for_not
from trim_noops.trace import Trace
from trim_noops.trimming.assumptions import Assumptions
from trim_noops.trimming.identities import buffers_of_bools
from trim_noops.trimming.liveness import Liveness
from trim_noops.trimming.place import Place, count_loops
from trim_noops.trimming.recorder import Recorder, TraceRecorder
from trim_noops.trimming.suggestions import add_suggestions
from trim_noops.trimming.trimmer import Options, Trimmer

Program = TypeVar("Program", bound=Stmt | Module)


def trim_no_ops(
    program: Program,
    *,
    exact: bool = False,
    drop_prints: bool = False,
    assume: str | Expr | Iterable[str | Expr] = (),
    budget: int | None = None,
    trace: Trace | None = None,
    dialect: str = "21",
) -> Program:
    """The program without the loop iterations that Z3 proves to do nothing.

    Args:
        exact: make every cut that can be proved, even one that is unlikely to pay.
        drop_prints: count a print inside a store that changes nothing as no effect.
        assume: conditions, as text or nodes, that the caller vouches for. Nothing checks them.
        budget: Z3's resource limit for each question. What it cannot prove in that is kept.
        trace: receives a record of each loop.
        dialect: "main" if the result is to be printed with inclusive loop ends.
    """
    if dialect not in ("21", "main"):
        raise ValueError(f'the dialect is "21" or "main", not {dialect!r}')
    if trace is not None and not isinstance(trace, Trace):
        raise TypeError(f"trace takes a Trace to fill in, as in trace=Trace(), not {trace!r}")
    options = Options(exact, drop_prints, dialect)
    given = [assume] if isinstance(assume, str | Expr) else list(assume)
    if trace is None:
        return _trim(program, options, given, budget, Recorder())

    def recorded(assumptions: list[str | Expr]) -> tuple[Program, TraceRecorder]:
        recorder = TraceRecorder()
        result = _trim(program, options, assumptions, budget, recorder)
        recorder.complete(program)
        return result, recorder

    result, recorder = recorded(given)
    if trace.suggest:
        add_suggestions(recorder, lambda extra: recorded([*given, extra])[1].records)
    if trace.source:
        lines = dict(enumerate(trace.source.lines_of(For)))
        for record in recorder.records:
            record.line = lines.get(record.index) if program is trace.source.program else None
    trace.loops += recorder.records
    return result


def _trim(
    program: Program,
    options: Options,
    assume: list[str | Expr],
    budget: int | None,
    recorder: Recorder,
) -> Program:
    assumptions, budget = Assumptions(assume, program), checked_budget(budget)
    loops_before = 0

    def trim(block: Block) -> Block:
        nonlocal loops_before
        if not block.traits & Trait.LOOPS:
            return block
        place = Place(budget, assumptions.pending_in(block))
        place.loop_index = loops_before
        loops_before += count_loops(block)
        return run(Trimmer(block, options, recorder).block(block, place))

    return map_blocks(program, trim)  # type: ignore[no-any-return]


def no_op_condition(stmt: Stmt, *, drop_prints: bool = False, budget: int | None = None) -> Expr:
    """A sufficient condition, on the state before `stmt`, for it to do nothing.

    It may load what a guard in `stmt` loads, without the tests that come before that guard.
    """
    if not isinstance(stmt, Stmt):
        raise TypeError(f"expected a statement, not {type(stmt).__name__}")
    block = unshadow(stmt if isinstance(stmt, Block) else Block((stmt,)))
    facts = Facts(budget)
    live = Liveness(drop_prints, buffers_of_bools(block)).derive(block, facts.scope).condition
    return sufficient_for_not(live, facts)
