"""The three answers to a question. Only `Proved` is true in an `if`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Proved:
    def __str__(self) -> str:
        return "proved"


@dataclass(frozen=True)
class Refuted:
    counterexample: Mapping[str, int] = field(default_factory=dict)
    """Small values, by name, for which the facts hold and the claim does not."""

    def __bool__(self) -> bool:
        return False

    def __str__(self) -> str:
        values = ", ".join(f"{name} = {value}" for name, value in self.counterexample.items())
        return f"refuted by {values}" if values else "refuted"


@dataclass(frozen=True)
class Unknown:
    reason: str

    def __bool__(self) -> bool:
        return False

    def __str__(self) -> str:
        return f"unknown: {self.reason}"


Verdict = Proved | Refuted | Unknown
