"""One function's way through the pass: prepare, read, trim, write."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tvm import tirx

from trim_noops.trace import CHANGED, Trace
from trim_noops.trimming.options import Options
from trim_noops.trimming.program import trim_program
from trim_noops.tvm_pass.preparation import prepared, with_unique_definitions
from trim_noops.tvm_pass.reader.statements import StatementReader
from trim_noops.tvm_pass.writer import Writer


def as_pass(options: Options, trace: Trace | None) -> Any:
    def trim(func: tirx.PrimFunc, _module: Any, _context: Any) -> tirx.PrimFunc:
        plain = prepared(func)
        if plain is None:
            return func
        reader = StatementReader(plain)
        before = reader.read()
        limits = reader.narrowing.conditions()
        # Each suggestion costs another run of the pass, so only the caller's trace asks for them.
        own_trace = Trace(suggest=trace is not None and trace.suggest)
        after = trim_program(before, replace(options, assume=(*options.assume, *limits)), own_trace)
        if trace is not None:
            trace.loops += own_trace.loops
        if not any(loop.outcome in CHANGED for loop in own_trace.loops):
            return func
        body = Writer(reader.origins).write(after)
        if limits:
            body = tirx.IfThenElse(reader.narrowing.guard(), body, plain.body)
        return with_unique_definitions(plain.with_body(body, func.span))

    return tirx.transform.prim_func_pass(trim, opt_level=0, name="TrimNoOps")
