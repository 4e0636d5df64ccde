"""Cuts the iterations that do nothing out of loop nests, with each cut proved by Z3."""

from trim_noops.api import no_op_condition, trim_no_ops
from trim_noops.trace import Cause, LoopRecord, Outcome, Reason, Suggestion, Trace
from trim_noops.verification import Difference, Verification, assert_same_behaviour, verify

__all__ = [
    "Cause",
    "Difference",
    "LoopRecord",
    "Outcome",
    "Reason",
    "Suggestion",
    "Trace",
    "Verification",
    "assert_same_behaviour",
    "no_op_condition",
    "trim_no_ops",
    "verify",
]
