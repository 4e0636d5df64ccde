"""What a run leaves behind."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from halide_ir.nodes import Node

if TYPE_CHECKING:
    from numpy.typing import NDArray


class RecordedCall(NamedTuple):
    """An impure call. A pointer is described by text that is the same in every run."""

    name: str
    args: tuple[Any, ...]

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(repr, self.args))})"


@dataclass(frozen=True)
class Failure:
    """A failed `assert` or `require`. Equality ignores the node, which a pass may rewrite."""

    assertion: Node = field(compare=False)
    code: int
    report: RecordedCall | None
    """The last call that the message made, usually to a `halide_error_*`."""


class LoopCount(NamedTuple):
    """Entries into the bodies of the loops of one name."""

    iterations: int
    idle: int | None
    """None if idle iterations were not counted."""


@dataclass(frozen=True, eq=False)
class Run:
    buffers: Mapping[str, NDArray[Any]]
    calls: tuple[RecordedCall, ...]
    failure: Failure | None
    printed: str
    loops: Mapping[str, LoopCount]
    iterations: int
    """Entries into loop bodies, at every depth."""
    idle: int | None
    """How many of them did no work, or None if that was not counted."""
