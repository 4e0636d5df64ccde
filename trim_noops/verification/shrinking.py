"""Makes the inputs of a difference small enough to check by hand."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from trim_noops.verification.inputs import Inputs, array_of, numbers_in
from trim_noops.verification.trials import Judge, Trial

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MAX_TRIALS = 600
_FEW_ELEMENTS = 16

_Move = Callable[[Inputs], Iterator[Inputs]]
"""Gives inputs that are simpler in one respect, the simplest first."""


def shrink(found: Trial, judge: Judge, max_work: int) -> Trial:
    """A trial with the same kind of mismatch, on inputs that no single move makes simpler."""
    assert found.mismatch
    kind, deadline, tried = found.mismatch.kind, judge.work + max_work, itertools.count()
    previous = None
    while found is not previous:
        previous = found
        for move in _moves(found.inputs):
            for simpler in move(found.inputs):
                if next(tried) >= _MAX_TRIALS or judge.work >= deadline:
                    return found
                trial = judge.trial(simpler, found.max_steps)
                if trial.mismatch and trial.mismatch.kind == kind:
                    found = trial
                    break
    return found


def _moves(inputs: Inputs) -> Iterator[_Move]:
    yield _reseeded
    yield _at_origin
    yield _all_capped
    yield from (partial(_smaller_param, name) for name in inputs.params)
    for name, array in inputs.buffers.items():
        yield partial(_plainer_contents, name)
        yield from (partial(_cropped, name, axis) for axis in range(array.ndim))
    for name, mins in inputs.mins.items():
        yield from (partial(_smaller_min, name, dimension) for dimension in range(len(mins)))
    for name, array in inputs.buffers.items():
        if array.size <= _FEW_ELEMENTS:
            yield from (partial(_smaller_element, name, at) for at in range(array.size))


def _smaller(value: Any) -> list[Any]:
    """Numbers of the same Python type that are nearer to 0."""
    if isinstance(value, float):
        whole = [*_smaller(int(value)), int(value)] if abs(value) < 2**31 else [0, 1]
        return [float(n) for n in whole if n != value]
    if not isinstance(value, int):
        return []
    size, sign = abs(value), 1 if value > 0 else -1
    near = range(min(size, 4))
    halving = (size - (size >> k) for k in (1, 2, 4, 8, 16) if size >> k)
    sizes = sorted({*near, *([8, 16] if size > 16 else []), *halving, size - 1} - {-1})
    return [sign * n for n in sizes]


def _reseeded(inputs: Inputs) -> Iterator[Inputs]:
    if inputs.seed:
        yield replace(inputs, seed=0)


def _at_origin(inputs: Inputs) -> Iterator[Inputs]:
    if any(map(any, inputs.mins.values())):
        yield replace(inputs, mins={})


def _all_capped(inputs: Inputs) -> Iterator[Inputs]:
    """Sizes that must agree with each other can only shrink together."""
    extents = [extent for array in inputs.buffers.values() for extent in array.shape]
    largest = max(extents, default=0)
    for cap, params_too in itertools.product(_smaller(largest), (True, False)):
        buffers = {k: a[(slice(cap),) * a.ndim] if a.ndim else a for k, a in inputs.buffers.items()}
        params = {
            name: cap if params_too and type(value) is int and cap < value <= largest else value
            for name, value in inputs.params.items()
        }
        yield replace(inputs, buffers=buffers, params=params)


def _smaller_param(name: str, inputs: Inputs) -> Iterator[Inputs]:
    return (inputs.with_param(name, value) for value in _smaller(inputs.params[name]))


def _smaller_min(name: str, dimension: int, inputs: Inputs) -> Iterator[Inputs]:
    if mins := inputs.mins.get(name):
        for low in _smaller(mins[dimension]):
            moved = (*mins[:dimension], low, *mins[dimension + 1 :])
            yield replace(inputs, mins={**inputs.mins, name: moved})


def _cropped(name: str, axis: int, inputs: Inputs) -> Iterator[Inputs]:
    array = inputs.buffers[name]
    for extent in _smaller(array.shape[axis]):
        yield inputs.with_buffer(name, array.take(range(extent), axis))


def _plainer_contents(name: str, inputs: Inputs) -> Iterator[Inputs]:
    """All 0, all 1, or all like one of the elements."""
    array = inputs.buffers[name]
    numbers = numbers_in(array)
    samples = numbers[:: math.ceil(numbers.size / 4) or 1]
    for value in [0, 1, *samples]:
        filled = array.copy()
        filled[...] = array_of(value, array.dtype)
        if filled.tobytes() == array.tobytes():
            return
        yield inputs.with_buffer(name, filled)


def _smaller_element(name: str, at: int, inputs: Inputs) -> Iterator[Inputs]:
    array: NDArray[Any] = inputs.buffers[name]
    numbers = numbers_in(array)
    # A buffer that holds one small value all over is simple enough.
    if at < array.size and not ((numbers == numbers[0]).all() and numbers[0] in (0, 1)):
        for value in _smaller(numbers[at].item())[:3]:
            changed = array.copy()
            changed.flat[at] = array_of(value, array.dtype)
            yield inputs.with_buffer(name, changed)
