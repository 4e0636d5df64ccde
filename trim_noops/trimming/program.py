"""One run of the pass over a whole program."""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

from halide_ir.collector import collector_paused
from halide_ir.nodes import Block, For, Module, Stmt, Trait
from halide_ir.traversal import run
from simplify.programs import map_blocks
from trim_noops.trace import LoopRecord, Trace
from trim_noops.trimming.analysis.policy import is_worth_a_look
from trim_noops.trimming.analysis.screening import work_of_loops
from trim_noops.trimming.analysis.survey import count_loops
from trim_noops.trimming.assumptions import Assumptions
from trim_noops.trimming.explaining.recorder import Recorder, TraceRecorder
from trim_noops.trimming.explaining.suggestions import add_suggestions
from trim_noops.trimming.options import Options
from trim_noops.trimming.place import Place
from trim_noops.trimming.trimmer import Trimmer

Program = TypeVar("Program", bound=Stmt | Module)


@collector_paused()
def trim_program(program: Program, options: Options, trace: Trace | None = None) -> Program:
    if trace is None:
        return _trim(program, options, Recorder(), skips_plain=True)
    if not isinstance(trace, Trace):
        raise TypeError(f"trace takes a Trace to fill in, as in trace=Trace(), not {trace!r}")

    def recorded(options: Options) -> tuple[Program, TraceRecorder]:
        recorder = TraceRecorder()
        result = _trim(program, options, recorder)
        recorder.complete(program)
        return result, recorder

    def retry(assumption: str) -> list[LoopRecord]:
        changes = replace(options, assume=(*options.assume, assumption), certificate=None)
        return recorded(changes)[1].records

    result, recorder = recorded(options)
    if trace.suggest:
        add_suggestions(recorder, retry)
    if trace.source and program is trace.source.program:
        lines = trace.source.lines_of(For)
        for record in recorder.records:
            record.line = lines[record.index]
    trace.loops += recorder.records
    return result


def _trim(
    program: Program, options: Options, recorder: Recorder, *, skips_plain: bool = False
) -> Program:
    assumptions = Assumptions(options.assume, program)
    if skips_plain and isinstance(program, Stmt | Module):
        works = work_of_loops(program, drop_prints=options.drop_prints)
        if not any(is_worth_a_look(work, options) for work in works):
            return program
    loops_before = 0

    def trim(block: Block) -> Block:
        nonlocal loops_before
        if not block.traits & Trait.LOOPS:
            return block
        place = Place(block, options.budget, assumptions.pending_in(block))
        place.loop_index, place.certificate = loops_before, options.certificate
        loops_before += count_loops(block)
        return run(Trimmer(block, options, recorder).block(block, place))

    return map_blocks(program, trim)  # type: ignore[no-any-return]
