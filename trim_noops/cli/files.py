"""Reading the program that a command is given, and writing its results."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from halide_ir import Node, Source, Type, parse_type, read
from trim_noops.trimming.assumptions import Assumptions

F = TypeVar("F", bound=Callable[..., Any])


class Refusal(Exception):
    """Bad input or usage. The message says what is wrong, and where."""


def reading_options(command: F) -> F:
    """The flags that `Reading` takes."""
    dialect = click.option(
        "--dialect",
        type=click.Choice(["21", "main"]),
        default="21",
        help="Loops give min and extent (21, the default) or min and max (main).",
    )
    stage = click.option("--stage", metavar="NAME", help="Of a log: the stage to read, by title.")
    pipeline = click.option(
        "--pipeline", metavar="NAME", help="Of a log: which, by name or number."
    )
    types = click.option(
        "--type",
        "types",
        metavar="BUFFER=TYPE",
        multiple=True,
        help="A buffer's element type, where the text does not give it.",
    )
    return dialect(stage(pipeline(types(command))))


@dataclass(frozen=True)
class Reading:
    dialect: str
    stage: str | None
    pipeline: str | None
    types: Sequence[str]

    def read(self, file: str, case_types: Mapping[str, Type] | None = None) -> Source:
        types = dict(case_types or {})
        for entry in self.types:
            buffer, _, name = entry.rpartition("=")
            if not buffer:
                raise Refusal(f"--type {entry}: write BUFFER=TYPE, as in --type image=uint8")
            types[buffer] = parse_type(name)
        source = read(
            sys.stdin.buffer if file == "-" else file,
            dialect=self.dialect,
            stage=self.stage,
            pipeline=self.pipeline,
            types=types,
            filename="<stdin>" if file == "-" else file,
        )
        for note in source.notes:
            click.echo(f"{source.filename}: note: {note}", err=True)
        return source


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuses, before any work, a path that cannot be written or that another file has."""
    taken = {os.path.realpath(path): "an input" for path in inputs if path and path != "-"}
    for path in (path for path in outputs if path and path != "-"):
        real = os.path.realpath(path)
        if real in taken and (os.path.isfile(real) or not os.path.exists(real)):
            raise Refusal(f"{path}: will not write over {taken[real]}")
        if os.path.isdir(real) or not os.path.isdir(os.path.dirname(real)):
            problem = "it is a folder" if os.path.isdir(real) else "its folder does not exist"
            raise Refusal(f"{path}: cannot write: {problem}")
        taken[real] = "another output"


def write(path: str | None, text: str) -> None:
    """To standard output for None or `-`. A file appears whole or not at all."""
    data = text.encode("utf-8", "surrogateescape")  # A module may hold binary GPU code.
    if path is None or path == "-":
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe.
            Path(path).write_bytes(data)
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        raise Refusal(f"{path}: cannot write: {error.strerror}") from None


def _replace(target: Path, data: bytes) -> None:
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        draft.write_bytes(data)
        with contextlib.suppress(FileNotFoundError):
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def check_assumptions(assume: tuple[str, ...], program: Node) -> None:
    try:
        unknown = Assumptions(assume, program).unknown_names
    except (TypeError, ValueError) as error:
        raise Refusal(f"--assume: {error}") from None
    if unknown:
        raise Refusal(f"--assume: the program uses no variable named {unknown[0]}")
