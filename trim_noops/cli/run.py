"""`trim-noops run FILE`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click
import numpy as np

from halide_ir import Case, Run, interpret
from trim_noops.cli.errors import refusing_bad_input
from trim_noops.cli.reading import Reader, notes_on
from trim_noops.views.terminal import echo

_LINE_WIDTH = 96
_SHOWN_ELEMENTS = 200


def run_file(file: str, **reading: Any) -> int:
    reader = Reader(**reading)
    source, case = reader.read(file), reader.case
    assert case is not None, "--inputs is required"
    echo(notes_on(source), err=True)
    with refusing_bad_input():
        arrays = case.arrays()
    for params in case.params:
        title = ", ".join(f"{name} = {value}" for name, value in params.items()) or "no parameters"
        with refusing_bad_input(f"{source.filename}: with {title}"):
            result = interpret(source.program, arrays, params)
        click.echo("\n  ".join([f"with {title}:", *_described(result, case)]))
    return 0


def _described(result: Run, case: Case) -> Iterator[str]:
    yield from (f"printed: {line}" for line in result.printed.splitlines())
    if result.failure:
        yield f"failed: {str(result.failure.assertion).strip()}"
    for name, spec in case.buffers.items():
        if spec.is_output:
            label = f"{name} = "
            text = np.array2string(result.buffers[name], _LINE_WIDTH, threshold=_SHOWN_ELEMENTS)
            yield from (label + text.replace("\n", "\n" + " " * len(label))).splitlines()
    for name, count in result.loops.items():
        yield f"loop {name}: {count.iterations} iterations, {count.idle} idle"
    yield f"total: {result.iterations} iterations, {result.idle} idle"
