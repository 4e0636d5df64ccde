"""Everything that one run depends on."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from halide_ir.interpreter import Case
from halide_ir.interpreter.runtime.arrays import dtype_of
from halide_ir.nodes import Call, Evaluate, Stmt, Variable
from halide_ir.term import as_expr
from halide_ir.types import BFloat, Handle

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Inputs:
    buffers: Mapping[str, NDArray[Any]]
    params: Mapping[str, Any]
    mins: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """The first coordinates of the buffers that have a descriptor, from dimension 0 on."""
    seed: int = 0
    """Decides what fresh allocations hold, and what unknown functions return."""

    def with_buffer(self, name: str, array: NDArray[Any]) -> Inputs:
        return replace(self, buffers={**self.buffers, name: array})

    def with_param(self, name: str, value: Any) -> Inputs:
        return replace(self, params={**self.params, name: value})

    def made_finite(self, is_chosen: Callable[[str], bool]) -> Inputs:
        """With 1 for each NaN and infinity under a chosen name; itself if there is none."""
        import numpy as np

        result = self
        for name, array in self.buffers.items():
            numbers = numbers_in(array)
            if is_chosen(name) and not (finite := np.isfinite(numbers)).all():
                mended = array_of(np.where(finite, numbers, 1), array.dtype)
                result = result.with_buffer(name, mended.reshape(array.shape))
        for name, value in self.params.items():
            if is_chosen(name) and isinstance(value, float) and not math.isfinite(value):
                result = result.with_param(name, 1.0)
        return result

    def moves_to_mins(self) -> list[Stmt]:
        """The interpreter starts each buffer at 0, so the program is made to move it first."""
        handle = Handle("struct halide_buffer_t *")
        moves: list[Stmt] = []
        for name, mins in self.mins.items():
            for dimension, low in enumerate(mins):
                if low:
                    bounds = dimension, low, self.buffers[name].shape[-1 - dimension]
                    args = Variable(handle, f"{name}.buffer"), *map(as_expr, bounds)
                    moves.append(Evaluate(Call(handle, "_halide_buffer_set_bounds", args)))
        return moves


def inputs_of(case: Case) -> list[Inputs]:
    arrays = case.arrays()
    return [Inputs(arrays, params) for params in case.params]


def _is_bfloat(dtype: np.dtype[Any]) -> bool:
    return dtype.metadata == dtype_of(BFloat()).metadata


def numbers_in(array: NDArray[Any]) -> NDArray[Any]:
    """The elements in memory order, with the bits of a bfloat16 turned into a float."""
    flat = array.reshape(-1)
    return (flat.astype("u4") << 16).view("f4") if _is_bfloat(array.dtype) else flat


def array_of(numbers: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The inverse of `numbers_in`. Integers wrap."""
    import numpy as np

    if _is_bfloat(dtype):
        numbers = np.asarray(numbers, "f4").view("u4") >> 16
    return np.asarray(numbers).astype(dtype)
