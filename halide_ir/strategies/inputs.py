"""Buffers and parameter values for a program."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from halide_ir.interpreter import BudgetExceeded, UndefinedBehaviour, interpret
from halide_ir.interpreter.runtime.arrays import dtype_of
from halide_ir.interpreter.scalars.floats import to_bits
from halide_ir.nodes import Arithmetic, Evaluate, Expr, Stmt, Trait
from halide_ir.signature import signature
from halide_ir.strategies.choices import BUFFER_SIZE, Choices
from halide_ir.traversal import walk
from halide_ir.types import Kind, Type

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MAX_STEPS = 100_000
_MAX_MEMORY = 1 << 24


class Inputs(NamedTuple):
    buffers: dict[str, NDArray[Any]]
    params: dict[str, Any]


def inputs_for(program: Stmt | Expr, *, size: int = BUFFER_SIZE) -> st.SearchStrategy[Inputs]:
    """Pairs `(buffers, params)` for a statement or an expression, with flat buffers of `size`.

    Values are small, or near an end of their type. A parameter goes there only if the program
    is then still defined, and still short.
    """
    if not isinstance(program, Stmt | Expr):
        raise InvalidArgument(f"expected a statement or an expression, not {program!r}")
    if not (isinstance(size, int) and size >= 0):
        raise InvalidArgument(f"size is a number of elements, not {size!r}")
    stmt = Evaluate(program) if isinstance(program, Expr) else program
    needs = signature(stmt)
    if needs.descriptors:
        raise InvalidArgument(
            f"the program asks for the shape of {needs.descriptors[0]}; "
            "trim_noops.verify finds inputs for whole pipelines"
        )
    # The promises leave out what plain operators make of NaN and the infinities.
    is_relaxed = any(isinstance(node, Arithmetic) and node.type.is_float for node in walk(program))
    strict = bool(program.traits & Trait.STRICT) and not is_relaxed

    @st.composite
    def inputs(draw: st.DrawFn) -> Inputs:
        choose = Choices(draw)
        params = {name: _value(choose, of, strict) for name, of in needs.parameters.items()}
        buffers = {name: _array(choose, of, size, strict) for name, of in needs.buffers.items()}
        if choose.one_in(2):
            # All go to the same end, where they can meet each other.
            upwards = not choose.one_in(2)
            for name, of in needs.parameters.items():
                if of.is_integer and of.lanes == 1 and not of.is_bool and choose.one_in(2):
                    gap = choose.among(0, 0, 1, choose.number(0, 12))
                    bolder = {**params, name: of.highest - gap if upwards else of.lowest + gap}
                    params = bolder if _runs(stmt, buffers, bolder) else params
        return Inputs(buffers, params)

    return inputs()


def _value(choose: Choices, of: Type, strict: bool) -> Any:
    if of.lanes > 1:
        return tuple(_value(choose, of.element, strict) for _ in range(of.lanes))
    if of.is_float:
        if strict and choose.one_in(4):
            return choose.among(-0.0, math.inf, -math.inf, math.nan)
        return choose.number(-16, 16) / 4
    if of.is_handle:
        return 0
    if of.kind is Kind.INT and choose.one_in(4):
        return choose.number(-8, 0)
    return choose.number(0, min(of.highest, 9))


def _array(choose: Choices, element: Type, size: int, strict: bool) -> NDArray[Any]:
    """A short pattern over and over, which takes few draws and so shrinks quickly."""
    import numpy as np

    pattern = [_value(choose, element, strict) for _ in range(choose.among(1, 3, 5, 7))]
    if element.kind is Kind.BFLOAT:
        pattern = [to_bits(element, value) for value in pattern]
    return np.array(pattern, dtype_of(element))[np.arange(size) % len(pattern)]


def _runs(stmt: Stmt, buffers: dict[str, NDArray[Any]], params: dict[str, Any]) -> bool:
    try:
        interpret(
            stmt, buffers, params, max_steps=_MAX_STEPS, max_memory=_MAX_MEMORY, count_idle=False
        )
    except (UndefinedBehaviour, BudgetExceeded):
        return False
    return True
