"""Cuts the iterations that do nothing out of loop nests, with each cut proved by Z3."""

from trim_noops.api import no_op_condition, trim_no_ops
from trim_noops.trace import Cause, LoopRecord, Outcome, Reason, Suggestion, Trace

__all__ = [
    "Cause",
    "LoopRecord",
    "Outcome",
    "Reason",
    "Suggestion",
    "Trace",
    "no_op_condition",
    "trim_no_ops",
]
