"""A program being written: its open blocks, its names, and where each term may be used.

A term is evaluated where a statement uses it, not where Python made it. The two differ once a
variable's block has ended or a loaded buffer has been written, so such a use is refused.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from halide_ir.nodes import Block, If, Stmt
from halide_ir.term import origins_of
from halide_ir.text.reader.tokens import is_name


@dataclass(eq=False)
class Name:
    """A parameter, buffer or bound variable. It is the origin of the terms that mention it."""

    text: str
    role: str
    written_at: int = 0
    """For a buffer, the time of the last statement that may write it."""


@dataclass(frozen=True)
class Read:
    """The origin of a load: which buffer, and when Python made it."""

    buffer: Name
    time: int


@dataclass
class Frame:
    """A block that is still open."""

    opened_at: int
    stmts: list[Stmt] = field(default_factory=list)
    names: list[Name] = field(default_factory=list)
    suffixes: dict[str, int] = field(default_factory=dict)
    """For a name, the last suffix that was tried, here or further out."""
    earlier_reads: dict[Name, int] = field(default_factory=dict)
    """For each buffer, the time of the oldest load that the block uses."""
    open_ifs: list[If] = field(default_factory=list)
    """The `if`, `else if`, ... of the last statement, while it can take an `else`."""


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not is_name(name) or name.lstrip(".")[:1] in "0123456789":
        raise ValueError(
            f"{name!r} is no name: use letters, digits, _ . and $, with no digit first"
        )
    return name


class Draft:
    def __init__(self) -> None:
        self.frames = [Frame(0)]
        self._visible: dict[str, Name] = {}
        self._time = 0

    def declare(self, text: str, role: str) -> Name:
        """A name that the caller of the program supplies, and so cannot be changed."""
        if rival := self._visible.get(checked_name(text)):
            raise ValueError(f"{text} is a {rival.role} already")
        self._visible[text] = Name(text, role)
        return self._visible[text]

    def bind(self, wanted: str, role: str) -> Name:
        """A name for the rest of the innermost block. It gets a suffix if it would hide another."""
        frame, text = self.frames[-1], checked_name(wanted)
        while text in self._visible:
            frame.suffixes[wanted] = frame.suffixes.get(wanted, 0) + 1
            text = f"{wanted}${frame.suffixes[wanted]}"
        frame.names.append(self.declare(text, role))
        return frame.names[-1]

    def read(self, buffer: Name) -> Read:
        return Read(buffer, self._time)

    def write(self, buffer: Name) -> None:
        self._time += 1
        buffer.written_at = self._time

    def check_uses(self, *operands: object) -> None:
        """Raise unless the operands mean here what they meant when they were made."""
        for origin in origins_of(*operands):
            if isinstance(origin, Name) and self._visible.get(origin.text) is not origin:
                raise ValueError(
                    f"the {origin.role} {origin.text} is used outside its `with` block, or with "
                    "another Builder. Indent the use, or carry the value out in b.allocate(...)"
                )
            if isinstance(origin, Read):
                _check_unwritten(origin.buffer, origin.time)
                self._note_read(origin.buffer, origin.time)

    def _note_read(self, buffer: Name, time: int) -> None:
        reads = self.frames[-1].earlier_reads
        reads[buffer] = min(time, reads.get(buffer, time))

    def emit(self, stmt: Stmt) -> None:
        self.frames[-1].stmts.append(stmt)
        self.frames[-1].open_ifs = []

    @contextlib.contextmanager
    def block(self, *, repeats: bool = False) -> Iterator[Frame]:
        self._time += 1
        frame = Frame(self._time, suffixes=dict(self.frames[-1].suffixes))
        self.frames.append(frame)
        try:
            yield frame
        finally:
            self.frames.pop()
            for name in frame.names:
                del self._visible[name.text]
        for buffer, time in frame.earlier_reads.items():
            if repeats and time < frame.opened_at:  # The next iteration sees this one's stores.
                _check_unwritten(buffer, time)
            self._note_read(buffer, time)

    def program(self) -> Block:
        if len(self.frames) > 1:
            raise ValueError("finish() is called inside a `with` block: unindent it")
        return Block(tuple(self.frames[0].stmts))


def _check_unwritten(buffer: Name, time: int) -> None:
    if buffer.written_at > time:
        raise ValueError(
            f"a value read from {buffer.text} is used after {buffer.text} may have been written, "
            f'and would be read again. To keep it, write b.let("old", {buffer.text}[...])'
        )
