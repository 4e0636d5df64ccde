"""Picks small inputs that show what the pass did, from those that the verifier's search finds."""

from __future__ import annotations

from collections.abc import Sequence

from halide_ir.interpreter import InterpreterError
from halide_ir.nodes import Expr
from trim_noops.verification.api import _idle_stages
from trim_noops.verification.assuming import assuming
from trim_noops.verification.inputs import Inputs
from trim_noops.verification.programs import Program
from trim_noops.verification.search.explorer import Explorer
from trim_noops.verification.trials import Judge

_RUNS = 60
_SEARCH_STEPS = 20_000_000
_LARGEST_TIDY = 1000


def small_inputs(
    before: Program, after: Program, assume: Sequence[str | Expr], *, drop_prints: bool
) -> Inputs | None:
    """None if the search finds none on which the program passes its assertions."""
    judge = Judge(assuming(before, assume), after, _idle_stages(before), drop_prints=drop_prints)

    def merit(inputs: Inputs) -> tuple[bool, float, int]:
        old, new = (judge.run(each, inputs, _SEARCH_STEPS).iterations for each in (before, after))
        is_tidy = all(
            not isinstance(v, int) or abs(v) < _LARGEST_TIDY for v in inputs.params.values()
        )
        # A shape shows best where there is much of it, and much around it.
        return is_tidy and old > 0, new * (old - new) / max(old, 1), old

    trials = Explorer(judge, _SEARCH_STEPS, seed=0).trials(_RUNS)
    good = (trial.inputs for trial in trials if not (trial.skip or trial.fails or trial.mismatch))
    try:
        return max(good, key=merit, default=None)
    except InterpreterError:
        return None
