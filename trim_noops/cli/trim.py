"""`trim-noops FILE`"""

from __future__ import annotations

from typing import Any

import click

from halide_ir import Node
from simplify import cse, simplify
from trim_noops.api import trim_no_ops
from trim_noops.cli.files import Reading, Refusal, check_outputs, reading_options, write
from trim_noops.trace import Trace
from trim_noops.trimming.assumptions import Assumptions
from trim_noops.views import terminal

_PASSES = ("simplify", "cse", "trim")
_EXAMPLES = """\b
Examples:
  trim-noops nest.stmt                          trim, and print the result
  trim-noops nest.stmt --trace                  also say why each loop did or did not shrink
  trim-noops halide.log --exact -o out.stmt     make every cut, from a debug log
  trim-noops run nest.stmt --inputs case.json   interpret it (see trim-noops run --help)
"""


def _pass_names(_context: click.Context, _option: click.Parameter, text: str) -> list[str]:
    names = [] if text == "none" else [name.strip() for name in text.split(",")]
    for name in names:
        if name not in _PASSES:
            raise click.BadParameter(f"{name!r} is not one of {', '.join(_PASSES)}, or none")
    return names


@click.command(epilog=_EXAMPLES, context_settings={"max_content_width": 100})
@click.argument("file")
@click.option("-o", "--output", metavar="OUT", help="Write the IR here, not to standard output.")
@click.option("--exact", is_flag=True, help="Make every provable cut, even one unlikely to pay.")
@click.option("--assume", metavar="EXPR", multiple=True, help="A fact to rely on, unchecked.")
@click.option("--drop-prints", is_flag=True, help="Let prints go with a store that is a no-op.")
@click.option(
    "--budget",
    type=click.IntRange(1, 2**32 - 1),
    metavar="N",
    help="Z3's resource limit for each question.",
)
@reading_options
@click.option(
    "--passes",
    default="trim",
    metavar="A,B,...",
    callback=_pass_names,
    help=f"From {', '.join(_PASSES)}. The default is trim; none only reprints.",
)
@click.option("--trace", "shows_trace", is_flag=True, help="Show the derivation for each loop.")
@click.version_option(package_name="trim-noops", prog_name="trim-noops")
def trim(
    file: str,
    output: str | None,
    exact: bool,
    assume: tuple[str, ...],
    drop_prints: bool,
    budget: int | None,
    passes: list[str],
    shows_trace: bool,
    **reading: Any,
) -> None:
    """Cut the iterations that do nothing out of the loops in FILE, with each cut proved by Z3.

    FILE holds Halide IR: a statement, a module or a debug log; - is standard input. The result goes
    to standard output, and a summary to standard error.
    """
    check_outputs([output], [file])
    source = Reading(**reading).read(file)
    check_assumptions(assume, source.program)
    trace = Trace(source, suggest=shows_trace)
    program = source.program
    for name in passes:
        if name == "trim":
            program = trim_no_ops(
                program,
                exact=exact,
                drop_prints=drop_prints,
                assume=assume,
                budget=budget,
                trace=trace,
                dialect=source.dialect,
            )
        else:
            program = {"simplify": simplify, "cse": cse}[name](program)
    write(output, source.to_text(program))
    if shows_trace:
        click.echo("\n".join(terminal.derivation(trace, source)), err=True)
    if "trim" in passes:
        click.echo("\n".join(terminal.summary(trace, source.filename)), err=True)


def check_assumptions(assume: tuple[str, ...], program: Node) -> None:
    try:
        unknown = Assumptions(assume, program).unknown_names
    except (TypeError, ValueError) as error:
        raise Refusal(f"--assume: {error}") from None
    if unknown:
        raise Refusal(f"--assume: the program uses no variable named {unknown[0]}")
