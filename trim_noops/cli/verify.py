"""`trim-noops verify BEFORE AFTER`"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from trim_noops.cli.errors import Refusal, refusing_bad_input
from trim_noops.cli.reading import Reader, check_assumptions, notes_on
from trim_noops.verification import verify
from trim_noops.views.terminal import echo


def verify_files(
    before: str, after: str, assume: Sequence[str], drop_prints: bool, **reading: Any
) -> int:
    if before == after == "-":
        raise Refusal("only one of the programs can come from standard input")
    reader = Reader(**reading)
    old, new = reader.read(before), reader.read(after)
    echo([*notes_on(old), *notes_on(new)], err=True)
    check_assumptions(assume, old)
    with refusing_bad_input():
        result = verify(
            old.program, new.program, inputs=reader.case, assume=assume, drop_prints=drop_prints
        )
    click.echo(result)
    if result.difference:
        return 1
    return 0 if result.runs else 2
