"""Straight-line code over registers, and the two ways of computing a value."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from halide_ir.interpreter.errors import BudgetExceeded, InterpreterError
from halide_ir.interpreter.runtime.machine import Iteration, Machine
from halide_ir.interpreter.runtime.scheduler import Activity
from halide_ir.interpreter.scalars.operators import Function
from halide_ir.nodes import Node
from halide_ir.types import Type

Registers = list[Any]
"""A register holds a scalar, or a tuple of lanes."""
Step = Callable[[Registers], "Activity | None"]
"""Does its work, or returns it as an activity if it may nest or wait."""

ITERATION = 0
"""The register that holds the current `Iteration`."""


@dataclass(eq=False, slots=True)
class Value:
    """A register that one place in the code writes, and how it is computed there."""

    slot: int
    type: Type
    reads: frozenset[str] = frozenset()
    """The buffers whose contents it depends on."""
    operands: Sequence[Value] = ()
    operation: str = ""
    """An operator's symbol, a call's name, `load`, `cast` or `select`; empty for any other."""
    picks: Sequence[tuple[int, int]] = ()
    """If it only rearranges lanes: for each of them, an operand and a lane of that."""


class Code:
    """Steps to run in order, each with the node to blame if it goes wrong."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._steps: dict[Step, Node] = {}
        self._cost = 1

    def append(self, step: Step, origin: Node, cost: int = 1) -> None:
        self._steps[step] = origin
        self._cost += cost

    def run(self, registers: Registers) -> Activity:
        machine = self._machine
        machine.steps_left -= self._cost
        if machine.steps_left < 0:
            error = BudgetExceeded(f"the run needs more than max_steps = {machine.max_steps} steps")
            error.loop_variables = registers[ITERATION].loop_variables()
            raise error
        try:
            for step in self._steps:
                if activity := step(registers):
                    yield activity
        except InterpreterError as error:
            error.at(self._steps[step]).loop_variables = registers[ITERATION].loop_variables()
            raise


class Emitter:
    """Collects the code and the registers of one func."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.code = Code(machine)
        self.initial: Registers = [Iteration()]

    @contextlib.contextmanager
    def nested(self) -> Iterator[Code]:
        """Emit into a new piece of code for a while."""
        outer, self.code = self.code, Code(self.machine)
        yield self.code
        self.code = outer

    def register(self, of: Type, initial: Any = None) -> Value:
        self.initial.append(initial)
        return Value(len(self.initial) - 1, of)

    def derived(self, of: Type, operands: Sequence[Value]) -> Value:
        value = self.register(of)
        value.operands = operands
        for operand in operands:
            if not operand.reads <= value.reads:
                value.reads = value.reads | operand.reads if value.reads else operand.reads
        return value

    def lanewise(
        self, origin: Node, of: Type, function: Function, operands: Sequence[Value]
    ) -> Value:
        """Apply `function` in each lane. An operand of another width goes whole to every lane."""
        value = self.derived(of, operands)
        if of.lanes > 1:
            function = _in_each_lane(function, of.lanes, [v.type.lanes for v in operands])
        slots = [operand.slot for operand in operands]
        self.code.append(_assignment(value.slot, function, slots), origin, of.lanes)
        return value

    def gather(self, origin: Node, vectors: Sequence[Value], indices: Sequence[int]) -> Value:
        """Pick lanes from the concatenation of `vectors`."""
        lanes = [(at, lane) for at, v in enumerate(vectors) for lane in range(v.type.lanes)]
        value = self.derived(vectors[0].type.with_lanes(len(indices)), vectors)
        value.picks = picks = [lanes[index] for index in indices]

        def pick(*operands: Any) -> Any:
            picked = tuple([lane_of(operands[at], lane) for at, lane in picks])
            return picked if len(picked) > 1 else picked[0]

        slots = [vector.slot for vector in vectors]
        self.code.append(_assignment(value.slot, pick, slots), origin, len(picks))
        return value


def lane_of(content: Any, lane: int) -> Any:
    return content[lane] if type(content) is tuple else content


def lanes_of(content: Any) -> tuple[Any, ...]:
    return content if type(content) is tuple else (content,)


def _in_each_lane(function: Function, lanes: int, widths: Sequence[int]) -> Function:
    def apply(*operands: Any) -> tuple[Any, ...]:
        columns = [
            operand if width == lanes else itertools.repeat(operand, lanes)
            for operand, width in zip(operands, widths, strict=True)
        ]
        return tuple(map(function, *columns) if columns else (function() for _ in range(lanes)))

    return apply


def _assignment(target: int, function: Function, slots: Sequence[int]) -> Step:
    if len(slots) == 2:  # Most steps are binary, and this form of them is twice as fast.
        a, b = slots

        def binary(registers: Registers) -> None:
            registers[target] = function(registers[a], registers[b])

        return binary

    def general(registers: Registers) -> None:
        registers[target] = function(*[registers[slot] for slot in slots])

    return general
