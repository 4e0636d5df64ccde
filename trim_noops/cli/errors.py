"""How a command turns down bad input."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import IO, Any

import click

import halide_ir


class Refusal(click.ClickException):
    """Bad input or usage. The message says what is wrong, and where."""

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(self.message, file, err=True)  # No prefix, so that editors find FILE:LINE.


@contextlib.contextmanager
def refusing_bad_input(place: str | None = None) -> Iterator[None]:
    """Turns the library's errors about input into refusals. `place` is for those that name none."""
    try:
        yield
    except (halide_ir.ParseError, halide_ir.InterpreterError) as error:
        raise Refusal(f"{place}: {error}" if place else str(error)) from None
