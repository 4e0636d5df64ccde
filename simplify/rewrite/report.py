"""What the rewrite driver did, and why it stopped."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal


@dataclass
class RewriteReport:
    """Give one to `simplify` to have it filled in."""

    stopped: Literal["fixed point", "budget", "cycle"] = "fixed point"
    cycle: tuple[str, ...] = ()
    """The rules that led from an expression back to itself, in the order in which they fired."""
    counts: Counter[str] = field(default_factory=Counter)
    """How often each rule, and each of the driver's own steps, fired."""

    def __str__(self) -> str:
        why = {
            "fixed point": "reached a fixed point",
            "budget": "ran out of budget",
            "cycle": f"stopped at the cycle {' -> '.join([*self.cycle, *self.cycle[:1]])}",
        }[self.stopped]
        total = self.counts.total()
        rows = [f"{count:8}  {name}" for name, count in self.counts.most_common()]
        return "\n".join([f"{why} after {total} rewrite{'s' * (total != 1)}", *rows])
