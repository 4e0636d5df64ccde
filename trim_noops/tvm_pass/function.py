"""One function's way through the pass: prepare, read, trim, write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from tvm import tirx

from halide_ir.nodes import Expr
from trim_noops.api import trim_no_ops
from trim_noops.trace import Outcome, Trace
from trim_noops.tvm_pass.preparation import prepared, with_unique_definitions
from trim_noops.tvm_pass.reader.statements import StatementReader
from trim_noops.tvm_pass.writer import Writer


def as_pass(assume: Sequence[str | Expr], trace: Trace | None, options: Mapping[str, Any]) -> Any:
    def trim(func: tirx.PrimFunc, _module: Any, _context: Any) -> tirx.PrimFunc:
        plain = prepared(func)
        if plain is None:
            return func
        reader, own_trace = StatementReader(plain), Trace()
        before = reader.read()
        limits = reader.narrowing.conditions()
        after = trim_no_ops(before, assume=[*assume, *limits], trace=own_trace, **options)
        if trace is not None:
            trace.loops += own_trace.loops
        if not any(loop.outcome in (Outcome.TRIMMED, Outcome.REMOVED) for loop in own_trace.loops):
            return func
        body = Writer(reader.origins).write(after)
        if limits:
            body = tirx.IfThenElse(reader.narrowing.guard(), body, plain.body)
        return with_unique_definitions(plain.with_body(body, func.span))

    return tirx.transform.prim_func_pass(trim, opt_level=0, name="TrimNoOps")
