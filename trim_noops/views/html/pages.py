"""Fills in the templates. They escape every value, so no name or string can become markup."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from halide_ir.interpreter import Case
from halide_ir.nodes import Expr
from trim_noops.trace import Trace
from trim_noops.verification.inputs import Inputs, inputs_of
from trim_noops.verification.programs import Program
from trim_noops.views import loops
from trim_noops.views.html.choosing import small_inputs
from trim_noops.views.html.listing import side_by_side
from trim_noops.views.html.spaces import Sample, Surveyor

if TYPE_CHECKING:
    import jinja2


def notebook_cell(trace: Trace) -> str:
    return _render("cell.html", trace)


def report(
    trace: Trace,
    before: Program,
    after: Program,
    trim: Callable[[Program], Program],
    *,
    case: Case | None = None,
    assume: Sequence[str | Expr] = (),
    drop_prints: bool = False,
) -> str:
    """The page for the run of the pass, `trim`, that made `after` from `before` and filled `trace`.

    Raises InterpreterError if the case does not fit the program.
    """
    if case:
        inputs = inputs_of(case)
    else:
        found = small_inputs(before, after, assume, drop_prints=drop_prints)
        inputs = [found] if found else []
    surveyor = Surveyor(before, after, trim, assume)
    samples = [surveyor.sample(each) for each in inputs]
    data = {
        "names": [loop.first.name for loop in loops.loops_of(trace)],
        "paths": surveyor.paths,
        "samples": [_for_script(sample) for sample in samples],
    }
    return _render(
        "report.html",
        trace,
        title=trace.source.filename if trace.source else "trim-noops",
        samples=samples,
        is_chosen=case is None,
        described=_described,
        stretches=side_by_side(loops.code_of(trace, before), loops.code_of(trace, after)),
        data=data,
    )


def _for_script(sample: Sample) -> dict[str, Any]:
    counts = [asdict(each) for each in sample.counts]
    return {"problem": sample.problem, "counts": counts, "rows": sample.rows}


def _described(inputs: Inputs) -> tuple[str, str]:
    """Its parameters, and the shapes of its buffers."""
    shapes = []
    for name, array in inputs.buffers.items():
        mins = inputs.mins.get(name, ())
        start = f" from ({', '.join(map(str, mins))})" if any(mins) else ""
        shapes.append(f"{name}[{'x'.join(map(str, reversed(array.shape))) or 1}]{start}")
    values = ", ".join(f"{name} = {value}" for name, value in inputs.params.items())
    return values or "no parameters", ", ".join(shapes)


def _render(template: str, trace: Trace, **values: Any) -> str:
    all_loops = loops.loops_of(trace)
    return (
        _environment()
        .get_template(template)
        .render(
            loops=all_loops,
            tally=loops.tally(all_loops),
            derivation=functools.partial(loops.derivation, trace),
            **values,
        )
    )


@functools.cache
def _environment() -> jinja2.Environment:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("trim_noops.views.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
