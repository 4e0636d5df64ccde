"""`trim-noops FILE`"""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any

import click

from halide_ir import Block, InterpreterError, Module, load_case
from simplify import cse, deduplicate, simplify
from solver.proving.certificate import Certificate
from trim_noops.cli.files import (
    Reading,
    Refusal,
    check_assumptions,
    check_outputs,
    reading_options,
    write,
)
from trim_noops.cli.interruption import interruptibly
from trim_noops.trace import Trace
from trim_noops.trimming.options import Options
from trim_noops.trimming.place import count_loops
from trim_noops.trimming.program import trim_program
from trim_noops.views import terminal
from trim_noops.views.progress import progress_bar

_PASSES = ("simplify", "cse", "dedupe", "trim")
_ALL_LOOPS = "*"
_EXAMPLES = """\b
Examples:
  trim-noops nest.stmt                          trim, and print the result
  trim-noops nest.stmt --trace                  also say why each loop did or did not shrink
  trim-noops nest.stmt --report nest.html       also draw the iterations that were removed
  trim-noops halide.log --exact -o out.stmt     make every cut, from a debug log
  trim-noops verify nest.stmt out.stmt          look for an input on which they differ
  trim-noops run nest.stmt --inputs case.json   interpret it (see trim-noops run --help)
"""


def _pass_names(_context: click.Context, _option: click.Parameter, text: str) -> list[str]:
    names = [] if text == "none" else [name.strip() for name in text.split(",")]
    for name in names:
        if name not in _PASSES:
            raise click.BadParameter(f"{name!r} is not one of {', '.join(_PASSES)}, or none")
    return names


@click.command(epilog=_EXAMPLES, context_settings={"max_content_width": 100})
@click.argument("file", metavar="FILE", required=False)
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
@click.option("--top-down", is_flag=True, help="Have simplify work from the root, not the leaves.")
@click.option("--diff", is_flag=True, help="Print the change as a unified diff, not the new IR.")
@click.option(
    "--trace",
    "pattern",
    is_flag=False,
    flag_value=_ALL_LOOPS,
    metavar="[PATTERN]",
    help="Show the derivation for each loop, or for those whose names match.",
)
@click.option("--trace-json", metavar="OUT", help="Write the derivations as JSON.")
@click.option("--report", metavar="OUT.html", help="Write a page that draws each loop nest.")
@click.option("--inputs", metavar="CASE.json", help="The values that the report is drawn for.")
@click.option("--certificate", metavar="OUT.smt2", help="Write the proof obligations, as SMT-LIB.")
@click.version_option(package_name="trim-noops", prog_name="trim-noops")
def trim(
    file: str | None,
    output: str | None,
    exact: bool,
    assume: tuple[str, ...],
    drop_prints: bool,
    budget: int | None,
    passes: list[str],
    top_down: bool,
    diff: bool,
    pattern: str | None,
    trace_json: str | None,
    report: str | None,
    inputs: str | None,
    certificate: str | None,
    **reading: Any,
) -> None:
    """Cut the iterations that do nothing out of the loops in FILE, with each cut proved by Z3.

    FILE holds Halide IR: a statement, a module or a debug log; - is standard input. The result goes
    to standard output, and a summary to standard error.
    """
    if file is None:
        if pattern in (None, _ALL_LOOPS):
            raise click.UsageError("Missing argument 'FILE'.")
        file, pattern = pattern, _ALL_LOOPS  # In `--trace FILE`, the file looks like a pattern.
    if inputs and not report:
        raise click.UsageError("--inputs gives the values for --report, which is missing.")
    if report and passes.count("trim") != 1:
        raise click.UsageError("--report needs trim to be among the --passes, once.")
    if certificate and "trim" not in passes:
        raise click.UsageError("--certificate needs trim to be among the --passes.")
    prints_ir = bool(output or not diff)
    if (
        diff + (prints_ir and output in (None, "-")) + [trace_json, report, certificate].count("-")
        > 1
    ):
        raise click.UsageError("Only one result can go to standard output; -o moves the IR.")
    check_outputs([output, trace_json, report, certificate], [file, inputs])
    case = load_case(inputs) if inputs else None
    source = Reading(**reading).read(file, case.types if case else None)
    check_assumptions(assume, source.program)
    trace = Trace(source, suggest=pattern is not None or bool(trace_json or report))
    options = Options(
        exact=exact, drop_prints=drop_prints, assume=assume, budget=budget, dialect=source.dialect
    )
    obligations = Certificate() if certificate else None
    program = before = after = source.program
    with progress_bar(count_loops(program)):
        for name in passes:
            if name == "trim":
                before = program
                certified = replace(options, certificate=obligations)
                program = after = interruptibly(
                    functools.partial(trim_program, program, certified, trace)
                )
            else:
                program = _cleaned_up(program, name, top_down=top_down)
        if report:
            from trim_noops.views.html import pages

            trimmed = functools.partial(trim_program, options=options)
            try:
                page = pages.report(
                    trace, before, after, trimmed, case=case, assume=assume, drop_prints=drop_prints
                )
            except InterpreterError as error:
                raise Refusal(f"{inputs or source.filename}: {error}") from None

    if report:
        write(report, page)
    if certificate and obligations:
        write(certificate, obligations.to_smtlib())
    if trace_json:
        write(trace_json, trace.to_json())
    if prints_ir:
        write(output, source.to_text(program))
    if diff:
        texts = source.to_text(source.program), source.to_text(program)
        terminal.echo(terminal.diff(*texts, source.filename), err=False)
    if "trim" in passes:
        remarks = (
            terminal.summary(trace) if pattern is None else terminal.derivations(trace, pattern)
        )
        terminal.echo(remarks, err=True)


def _cleaned_up(program: Block | Module, name: str, *, top_down: bool) -> Block | Module:
    if name == "dedupe":
        return deduplicate(program)
    return simplify(program, top_down=top_down) if name == "simplify" else cse(program)
