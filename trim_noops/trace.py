"""What the pass decided for each loop, and why."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field

from halide_ir.nodes import Block, Expr, For
from solver.proving.verdict import Verdict


class Outcome(enum.StrEnum):
    REMOVED = "removed"
    TRIMMED = "trimmed"
    ALWAYS_WORKS = "always works"
    KEPT = "kept"


@dataclass(kw_only=True)
class LoopRecord:
    """One loop. A loop inside a body that was copied has a record for each copy."""

    name: str
    depth: int
    before: For
    after: Block
    outcome: Outcome = Outcome.ALWAYS_WORKS
    no_op_condition: Expr | None = None
    """For one iteration, over unbounded integers. None if the loop plainly works."""
    ranges: tuple[str, ...] = ()
    verdict: Verdict | None = None
    """On the claim that no dropped iteration is live. None if no cut was proposed."""
    causes: tuple[str, ...] = ()
    """Why idle iterations may be left."""


@dataclass
class Trace:
    """Pass one to `trim_no_ops`, which adds a record for each loop, outer loops first."""

    loops: list[LoopRecord] = field(default_factory=list)
