"""`trim-noops run FILE`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click

from halide_ir import Case, InterpreterError, Run, interpret, load_case
from trim_noops.cli.files import Reading, Refusal, reading_options

_SHOWN_ELEMENTS = 200


@click.command(context_settings={"max_content_width": 100})
@click.argument("file")
@click.option("--inputs", required=True, metavar="CASE.json", help="Buffers and parameter values.")
@reading_options
def run(file: str, inputs: str, **reading: Any) -> None:
    """Interpret FILE on each set of parameters; print its outputs and iteration counts."""
    case = load_case(inputs)
    source = Reading(**reading).read(file, case.types)
    arrays = case.arrays()
    for params in case.params:
        title = ", ".join(f"{name} = {value}" for name, value in params.items()) or "no parameters"
        try:
            result = interpret(source.program, arrays, params)
        except InterpreterError as error:
            raise Refusal(f"{source.filename}: with {title}: {error}") from None
        click.echo("\n  ".join([f"with {title}:", *_report(result, case)]))


def _report(result: Run, case: Case) -> Iterator[str]:
    import numpy

    yield from (f"printed: {line}" for line in result.printed.splitlines())
    if result.failure:
        yield f"failed: {str(result.failure.assertion).strip()}"
    for name, spec in case.buffers.items():
        if spec.is_output:
            text = numpy.array2string(result.buffers[name], 96, threshold=_SHOWN_ELEMENTS)
            yield from (
                f"{name} = " + text.replace("\n", "\n" + " " * (len(name) + 3))
            ).splitlines()
    for name, count in result.loops.items():
        yield f"loop {name}: {count.iterations} iterations, {count.idle} idle"
    yield f"total: {result.iterations} iterations, {result.idle} idle"
