"""The operations that cross lanes, in terms of gathers and of functions on one lane."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from halide_ir.interpreter.compiler.code import Emitter, Value
from halide_ir.interpreter.errors import InterpreterError
from halide_ir.interpreter.scalars.intrinsics import intrinsic
from halide_ir.interpreter.scalars.operators import (
    Function,
    binary,
    from_bits,
    join_bits,
)
from halide_ir.nodes import Broadcast, Ramp, Reinterpret, VectorReduce
from halide_ir.types import EXACT, Int

Lanewise = tuple[Function, Sequence[Value]]
"""A function on one lane, and its operands."""

_REDUCTIONS = {"add": "+", "mul": "*", "min": "min", "max": "max", "and": "&&", "or": "||"}


def repeat(emit: Emitter, node: Broadcast | Ramp, value: Value) -> Value:
    return emit.gather(node, [value], [*range(value.type.lanes)] * node.count)


def ramp(emit: Emitter, node: Ramp, base: Value, stride: Value) -> Lanewise:
    element = base.type.element
    add = binary("+", element)
    # Only the lane itself must fit an integer type, not its distance from the base.
    scale = binary("*", element if element.is_float else EXACT)
    counts = _per_lane(emit, node.type.lanes, lambda lane: lane // base.type.lanes)
    operands = [repeat(emit, node, base), repeat(emit, node, stride), counts]
    return lambda start, step, count: add(start, scale(step, count)) if count else start, operands


def reduce(emit: Emitter, node: VectorReduce, value: Value) -> Lanewise:
    element = value.type.element
    combine = intrinsic(node.operation, element, (element, element)) or binary(
        _REDUCTIONS[node.operation], element
    )
    return lambda *run: functools.reduce(combine, run), _runs(emit, node, value)


def reinterpret(emit: Emitter, node: Reinterpret, value: Value) -> Lanewise:
    old, new = value.type, node.type
    if old.bits * old.lanes != new.bits * new.lanes or not old.bits:
        raise InterpreterError(f"{old} cannot be reinterpreted as {new}")
    source, target = old.element, new.element
    if new.lanes <= old.lanes:
        return lambda *run: from_bits(target, join_bits(source, run)), _runs(emit, node, value)
    parts = new.lanes // old.lanes
    wholes = emit.gather(node, [value], [lane // parts for lane in range(new.lanes)])
    shifts = _per_lane(emit, new.lanes, lambda lane: lane % parts * new.bits)
    return lambda whole, by: from_bits(target, join_bits(source, (whole,)) >> by), [wholes, shifts]


def _runs(emit: Emitter, node: Reinterpret | VectorReduce, value: Value) -> list[Value]:
    """Vectors that hold, in each lane of the result, its run of adjacent lanes of `value`."""
    lanes = value.type.lanes
    length = lanes // node.type.lanes
    return [emit.gather(node, [value], range(first, lanes, length)) for first in range(length)]


def _per_lane(emit: Emitter, lanes: int, constant: Callable[[int], int]) -> Value:
    return emit.register(Int(32, lanes), tuple(map(constant, range(lanes))) if lanes > 1 else 0)
