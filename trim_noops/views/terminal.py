"""A trace as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from halide_ir.nodes import Block, For, If, LetStmt
from halide_ir.text import Source
from trim_noops.trace import LoopRecord, Outcome, Trace


def summary(trace: Trace, filename: str) -> Iterator[str]:
    """A line for each loop that changed or was held back, and a total."""
    lines = [
        f"{filename}:{record.line}: {record.name} {record.outcome}{_details(record)}"
        for record in trace.loops
        if record.outcome is not Outcome.ALWAYS_WORKS
    ]
    yield from dict.fromkeys(lines)
    counts = Counter({record.index: record.outcome for record in reversed(trace.loops)}.values())
    parts = [f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome]]
    yield f"loops: {', '.join(parts) or 'none'}"


def _details(record: LoopRecord) -> str:
    return f": {record.causes[0]}" if record.causes else ""


def derivation(trace: Trace, source: Source) -> Iterator[str]:
    for record in trace.loops:
        yield f"{source.filename}:{record.line}: {record.name} {record.outcome}"
        if record.no_op_condition is not None:
            yield f"  no-op when  {record.no_op_condition}"
            yield from (f"  range       {range_}" for range_ in record.ranges)
        if record.verdict is not None:
            yield f"  proof       {record.verdict}"
        yield from (f"  cause       {cause}" for cause in record.causes)
        yield from (f"  try         {suggestion}" for suggestion in record.suggestions)
        if record.outcome in (Outcome.TRIMMED, Outcome.REMOVED):
            for label, code in (("old", record.before), ("new", record.after)):
                yield from (f"  {label}         {line}" for line in source.to_text(code).splitlines())
