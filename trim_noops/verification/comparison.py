"""Compares two finished runs, as the promises say."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from halide_ir.interpreter.results import Failure, RecordedCall, Run
from halide_ir.nodes import Node
from trim_noops.verification.floats import FloatRules
from trim_noops.verification.inputs import numbers_in

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Mismatch(NamedTuple):
    kind: str
    """"assertion", "call", "memory", or "undefined" if only the second program is."""
    description: str


class Comparison:
    """What must stay the same in any transformation of one program."""

    def __init__(self, before: Node, *, drop_prints: bool = False) -> None:
        self.floats = FloatRules(before)
        self._drop_prints = drop_prints

    def mismatch(self, old: Run, new: Run) -> Mismatch | None:
        for kind, description in (
            ("assertion", self._failures(old.failure, new.failure)),
            ("call", self._calls(old.calls, new.calls)),
            ("memory", self._memory(old.buffers, new.buffers)),
        ):
            if description:
                return Mismatch(kind, description)
        return None

    def _failures(self, old: Failure | None, new: Failure | None) -> str | None:
        if old and new:
            if old.code == new.code and self._same(old.report, new.report):
                return None
            return f"the failed assertion was {_report(old)} and is now {_report(new)}"
        if old:
            return f"an assertion no longer fails: {_report(old)}"
        return f"an assertion now fails: {_report(new)}" if new else None

    def _calls(self, old: Sequence[RecordedCall], new: Sequence[RecordedCall]) -> str | None:
        matched = 0
        for position, call in enumerate(old, start=1):
            rival = new[matched] if matched < len(new) else None
            if self._same(call, rival):
                matched += 1
            elif not (self._drop_prints and call.name == "halide_print"):
                return f"call {position} was {call} and is now {rival or 'missing'}"
        return f"call {matched + 1}, {new[matched]}, is new" if matched < len(new) else None

    def _same(self, old: Any, new: Any) -> bool:
        """For calls, their arguments, and the lanes of those."""
        if isinstance(old, tuple) and isinstance(new, tuple):
            return len(old) == len(new) and all(map(self._same, old, new))
        if isinstance(old, float) and self.floats.has_exact_calls:
            return repr(old) == repr(new)
        return bool(old == new) or (isinstance(old, float) and math.isnan(old))

    def _memory(
        self, old: Mapping[str, NDArray[Any]], new: Mapping[str, NDArray[Any]]
    ) -> str | None:
        for name in old:
            bits = f"u{old[name].itemsize}"
            differs = old[name].reshape(-1).view(bits) != new[name].reshape(-1).view(bits)
            was, now = numbers_in(old[name]), numbers_in(new[name])
            if differs.any() and was.dtype.kind == "f" and not self.floats.is_exact(name):
                # A NaN is what plain operators make of values that the promises leave out.
                differs &= (was != now) & (was == was)
            if count := int(differs.sum()):
                at = differs.argmax()
                others = f" ({count} elements of {name} differ)" if count > 1 else ""
                return f"{name}[{at}] was {was[at]!s} and is now {now[at]!s}{others}"
        return None


def _report(failure: Failure) -> str:
    return str(failure.report or f"error code {failure.code}")
