"""The loops of the input, each with all of its records, and the words that the views share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from halide_ir.nodes import EMPTY, For, Node
from halide_ir.text.printer import to_text
from trim_noops.trace import Cause, LoopRecord, Outcome, Trace
from trim_noops.views.notation import readable, when

_MAX_CODE_LINES = 24
_MAX_DECIDED = 8


@dataclass
class Loop:
    """The pass meets a loop once in each copy of the code around it, and may make a nest of it."""

    records: list[LoopRecord] = field(default_factory=list)

    @property
    def first(self) -> LoopRecord:
        return self.records[0]

    @property
    def outcome(self) -> Outcome:
        outcomes = {record.outcome for record in self.records if record.name == self.first.name}
        if len(outcomes) == 1:
            return outcomes.pop()
        return Outcome.TRIMMED if outcomes & {Outcome.TRIMMED, Outcome.REMOVED} else Outcome.KEPT

    @property
    def causes(self) -> list[Cause]:
        return list({str(c): c for record in self.records for c in record.causes}.values())

    def titled_records(self) -> Iterator[tuple[str, LoopRecord]]:
        copies = Counter(record.name for record in self.records)
        seen: Counter[str] = Counter()
        for record in self.records:
            name = record.name
            seen[name] += 1
            yield name + f" (copy {seen[name]} of {copies[name]})" * (copies[name] > 1), record


def loops_of(trace: Trace) -> list[Loop]:
    """In the order of the text. A trace may hold several runs of the pass, one after another."""
    loops: dict[tuple[int, int], Loop] = {}
    run = 0
    for record in trace.loops:
        run += record.index == record.depth == 0
        loops.setdefault((run, record.index), Loop()).records.append(record)
    return [loops[key] for key in sorted(loops)]


def tally(loops: Sequence[Loop]) -> str:
    counts = Counter(loop.outcome for loop in loops)
    text = ", ".join(
        f"{count} {outcome.replace('works', 'work') if count > 1 else outcome}"
        for outcome in Outcome
        if (count := counts[outcome])
    )
    return f"{counted(len(loops), 'loop')}: {text}" if loops else "no loops"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def code_of(trace: Trace, node: Node) -> str:
    return (trace.source.to_text(node) if trace.source else to_text(node)).rstrip("\n")


def header_of(trace: Trace, loop: For) -> str:
    return code_of(trace, loop.replace(body=EMPTY)).rpartition(" {")[0]


class Step(NamedTuple):
    label: str
    lines: list[str]
    kind: Literal["prose", "formula", "code"] = "formula"


def derivation(trace: Trace, record: LoopRecord) -> list[Step]:
    """From the loop as it came to the loop as it left."""
    derived, simplified = record.derived_condition, record.no_op_condition
    conditions = dict.fromkeys(when(each) for each in (derived, simplified) if each is not None)
    no_op, *simpler = conditions or ["never" * (record.outcome is Outcome.ALWAYS_WORKS)]
    is_changed = record.outcome in (Outcome.TRIMMED, Outcome.REMOVED)
    went_along = record.outcome is Outcome.REMOVED and not conditions
    effort = f"{counted(record.questions, 'question')} to Z3"
    facts = [readable(fact) for fact in record.decided]
    steps = [
        Step("loop", [header_of(trace, record.before)] * (not is_changed)),
        Step("no-op when", [no_op] * bool(no_op)),
        Step("simplified", simpler),
        Step("solved", list(record.ranges) * (record.verdict is not None or is_changed)),
        Step("proof", [f"{record.verdict} ({effort})"] * (record.verdict is not None), "prose"),
        Step("decided", _shortened(list(dict.fromkeys(facts)), _MAX_DECIDED)),
        Step("note", ["it went with the code around it"] * went_along, "prose"),
        *[
            Step(label, [text] * bool(text), "prose")
            for cause in record.causes
            for label, text in (("cause", cause.message), ("advice", cause.advice))
        ],
        Step("try", [str(suggestion) for suggestion in record.suggestions], "prose"),
    ]
    for label, code in (("before", record.before), ("after", record.after)) * is_changed:
        lines = ["nothing"] if code is EMPTY else code_of(trace, code).splitlines()
        steps.append(Step(label, _shortened(lines, _MAX_CODE_LINES), "code"))
    return [step for step in steps if step.lines]


def _shortened(lines: list[str], most: int) -> list[str]:
    if len(lines) <= most:
        return lines
    return [*lines[: most - 1], f"... and {len(lines) - most + 1:,} more"]
