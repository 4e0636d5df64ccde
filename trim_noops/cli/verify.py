"""`trim-noops verify BEFORE AFTER`"""

from __future__ import annotations

from typing import Any

import click

from halide_ir import load_case
from trim_noops import verification
from trim_noops.cli.files import Reading, Refusal, check_assumptions, reading_options


@click.command(context_settings={"max_content_width": 100})
@click.argument("before")
@click.argument("after")
@click.option(
    "--inputs", metavar="CASE.json", help="Run on these. Otherwise inputs are searched for."
)
@click.option("--assume", metavar="EXPR", multiple=True, help="Leave out inputs that break this.")
@click.option("--drop-prints", is_flag=True, help="Let AFTER leave prints out.")
@reading_options
def verify(
    before: str,
    after: str,
    inputs: str | None,
    assume: tuple[str, ...],
    drop_prints: bool,
    **reading: Any,
) -> int:
    """Run BEFORE and AFTER on the same inputs, and show the first difference.

    Exits with 1 if there is one, and with 2 if no input was found on which BEFORE is defined.
    """
    if before == after == "-":
        raise Refusal("only one of the programs can come from standard input")
    case = load_case(inputs) if inputs else None
    old, new = (
        Reading(**reading).read(f, case.types if case else None).program for f in (before, after)
    )
    check_assumptions(assume, old)
    result = verification.verify(old, new, inputs=case, assume=assume, drop_prints=drop_prints)
    click.echo(result)
    return 1 if result.difference else 0 if result.runs else 2
