"""The funcs of a program, and the calls that run them or wait."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from halide_ir.interpreter.compiler.code import ITERATION, Code, Emitter, Registers
from halide_ir.interpreter.compiler.expressions import Expressions
from halide_ir.interpreter.compiler.statements import Statements, loop_range
from halide_ir.interpreter.errors import InterpreterError
from halide_ir.interpreter.runtime.machine import Iteration, Machine
from halide_ir.interpreter.runtime.memory import NULL
from halide_ir.interpreter.runtime.scheduler import Activity, Barrier, Together
from halide_ir.nodes import Block, Call, Func
from halide_ir.types import Handle

_TASK_FIELDS = 9
"""The length of a `halide_parallel_task_t`."""
_FRAME_SIZE = 1000
"""About what a call in progress costs beside its registers, in bytes."""


@dataclass(frozen=True)
class _Compiled:
    code: Code
    initial: Registers
    arguments: Sequence[int]


class Funcs:
    """Compiles each func when it is first called."""

    def __init__(self, machine: Machine, funcs: Sequence[Func] = ()) -> None:
        self._machine = machine
        self._funcs = {func.name: func for func in funcs}
        self._compiled: dict[Func, _Compiled] = {}
        self._services: dict[str, Callable[..., Activity]] = {
            "halide_do_par_for": self._par_for,
            "halide_do_parallel_tasks": self._parallel_tasks,
            "gpu_thread_barrier": _barrier,
        }

    def start(self, body: Block) -> Activity:
        """Run a statement whose free names are the inputs of the run."""
        compiled = self._compile(body, ())
        return compiled.code.run(compiled.initial)

    def address(self, name: str) -> int | None:
        if not name.startswith("::"):
            return None
        # Without its name, so that merging equal funcs leaves the recorded calls alone.
        return self._machine.memory.hold("func", self._funcs.get(name[2:]), 0)

    def launcher(self, call: Call) -> Callable[..., Activity] | None:
        if call.name in self._funcs:
            return functools.partial(self._call, self._funcs[call.name])
        service = self._services.get(call.name)
        if service and len(inspect.signature(service).parameters) != 1 + len(call.args):
            raise InterpreterError(f"{call.name} cannot take {len(call.args)} arguments")
        return service

    def _compile(self, body: Block, arguments: Sequence[str]) -> _Compiled:
        emit = Emitter(self._machine)
        exprs = Expressions(emit, self)
        slots = []
        for name in arguments:
            value = emit.register(Handle())
            exprs.names.bind(name, value)
            exprs.names.bind(f"{name}.buffer", value)
            slots.append(value.slot)
        Statements(emit, exprs).compile(body)
        return _Compiled(emit.code, emit.initial, slots)

    def _call(self, func: Func, iteration: Iteration, *args: Any) -> Activity:
        if len(args) != len(func.arguments):
            raise InterpreterError(
                f"func {func.name} takes {len(func.arguments)} arguments, not {len(args)}"
            )
        if func not in self._compiled:
            self._compiled[func] = self._compile(func.body, func.arguments)
        compiled = self._compiled[func]
        size = _FRAME_SIZE + 8 * len(compiled.initial)
        self._machine.memory.reserve(size, f"a call of {func.name}")
        registers = compiled.initial.copy()
        registers[ITERATION] = iteration
        for slot, arg in zip(compiled.arguments, args, strict=True):
            registers[slot] = arg
        yield compiled.code.run(registers)
        self._machine.memory.reserve(-size, func.name)

    def _func_at(self, address: int) -> Func:
        func = self._machine.memory.region(address).payload
        if not isinstance(func, Func):
            raise InterpreterError("a closure is run whose func is not in the module")
        return func

    def _par_for(
        self, outer: Iteration, task: int, low: int, extent: int, closure: int
    ) -> Activity:
        func = self._func_at(task)
        for value in loop_range(low, extent):
            iteration = self._machine.enter(func.name, value, outer)
            yield self._call(func, iteration, NULL, value, closure)
            self._machine.leave(iteration, outer)

    def _parallel_tasks(
        self, iteration: Iteration, _context: int, count: int, tasks: int, _parent: int
    ) -> Activity:
        fields = self._machine.calls.fields
        yield Together(
            [
                self._task(iteration, *fields(tasks, at * _TASK_FIELDS, _TASK_FIELDS)[:7])
                for at in range(count)
            ]
        )

    def _task(
        self,
        iteration: Iteration,
        task: int,
        closure: int,
        _name: int,
        semaphores: int,
        semaphore_count: int,
        low: int,
        extent: int,
    ) -> Activity:
        func, calls = self._func_at(task), self._machine.calls
        wanted = [calls.fields(semaphores, 2 * at, 2) for at in range(semaphore_count)]
        for value in loop_range(low, extent):
            yield calls.acquire(wanted, f"task {func.name}")
            yield self._call(func, iteration, NULL, value, 1, closure, NULL)


def _barrier(_iteration: Iteration, _fences: int) -> Activity:
    yield Barrier()
