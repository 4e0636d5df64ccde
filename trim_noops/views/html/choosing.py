"""Picks small inputs that show what the pass did, from those that the verifier's search finds."""

from __future__ import annotations

from collections.abc import Sequence

from halide_ir.interpreter import InterpreterError
from halide_ir.nodes import Expr
from trim_noops.verification.assuming import assuming
from trim_noops.verification.inputs import Inputs
from trim_noops.verification.programs import Program, idle_stages
from trim_noops.verification.search.explorer import Explorer
from trim_noops.verification.trials import Judge

_RUNS = 60
_SEARCH_STEPS = 6_000_000
_LARGEST_TIDY = 1000


def small_inputs(
    before: Program, after: Program, assume: Sequence[str | Expr], *, drop_prints: bool
) -> Inputs | None:
    """None if the search finds none on which the program passes its assertions."""
    judge = Judge(assuming(before, assume), after, idle_stages(before), drop_prints=drop_prints)

    def merit(inputs: Inputs) -> tuple[bool, float, int]:
        """A shape shows best where there is much of it, and much around it."""
        old, new = (judge.run(each, inputs, _SEARCH_STEPS) for each in (before, after))
        same = sum(n.iterations for name, n in old.loops.items() if new.loops.get(name) == n)
        kept, removed = new.iterations - same, old.iterations - new.iterations
        numbers = [value for value in inputs.params.values() if isinstance(value, int)]
        is_odd = any(not 0 <= value < _LARGEST_TIDY for value in numbers)
        weight = (0.1 if is_odd else 1) * (0.5 if any(map(any, inputs.mins.values())) else 1)
        return old.iterations > 0, weight * kept * removed / max(kept + removed, 1), old.iterations

    trials = Explorer(judge, _SEARCH_STEPS, seed=0).trials(_RUNS)
    good = (trial.inputs for trial in trials if not (trial.skip or trial.fails or trial.mismatch))
    try:
        return max(good, key=merit, default=None)
    except InterpreterError:
        return None
