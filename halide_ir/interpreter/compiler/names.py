"""Which register each name and constant stands for."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Protocol

from halide_ir.bindings import free_buffers, free_variables
from halide_ir.interpreter.compiler.code import Emitter, Value
from halide_ir.interpreter.runtime.scheduler import Activity
from halide_ir.nodes import Call, Expr, FloatImm, IntImm, StringImm, Variable
from halide_ir.types import Handle, Kind


class Linker(Protocol):
    """Knows the funcs of the program."""

    def address(self, name: str) -> int | None:
        """The handle that a variable such as `::f` stands for."""

    def launcher(self, call: Call) -> Callable[..., Activity] | None:
        """For a call that runs code or waits: a function of the `Iteration` and the arguments."""


class Names:
    def __init__(self, emit: Emitter, linker: Linker) -> None:
        self._emit, self._linker, self._machine = emit, linker, emit.machine
        self._variables: dict[str, list[Value]] = {}
        self._buffers: dict[str, list[Value]] = {}
        self._lets: dict[str, Value] = {}
        self._leaves: dict[Hashable, Value] = {}

    def bind(self, name: str, value: Value) -> Callable[[], None]:
        """Give a name its meaning, until the result is called."""
        tables = [self._variables, self._buffers] if value.type.is_handle else [self._variables]
        stacks = [table.setdefault(name, []) for table in tables]
        for stack in stacks:
            stack.append(value)

        def unbind() -> None:
            for stack in stacks:
                stack.pop()

        return unbind

    def buffer(self, name: str) -> Value:
        """The pointer through which a buffer is accessed."""
        if bound := self._buffers.get(name):
            return bound[-1]
        if name not in self._leaves:
            self._leaves[name] = self._emit.register(Handle(), self._machine.buffer(name))
        return self._leaves[name]

    def leaf(self, node: Variable | IntImm | FloatImm | StringImm) -> Value:
        if isinstance(node, Variable) and (bound := self._variables.get(node.name)):
            value = bound[-1]
            # A func's arguments have no types but those of their uses.
            retype = node.type.kind is not Kind.OPAQUE and node.type.kind is not value.type.kind
            return Value(value.slot, node.type) if retype else value
        if node not in self._leaves:
            content: Any
            if isinstance(node, Variable):
                content = self._linker.address(node.name)
                content = content or self._machine.parameter(node.name, node.type)
            elif isinstance(node, StringImm):
                content = self._machine.calls.string(node.value.decode(errors="replace"))
            else:
                content = node.value
            self._leaves[node] = self._emit.register(node.type, content)
        return self._leaves[node]

    @contextlib.contextmanager
    def let(self, name: str, value: Value) -> Iterator[None]:
        """Bind a name inside an expression."""
        unbind, hidden = self.bind(name, value), self._lets.get(name)
        self._lets[name] = value
        yield
        del self._lets[name]
        if hidden:
            self._lets[name] = hidden
        unbind()

    def lets_behind(self, node: Expr) -> frozenset[tuple[str, Value]]:
        """The let expressions around a node that it depends on. They tell its uses apart."""
        if not self._lets:
            return frozenset()
        used = free_variables(node) | free_buffers(node)
        return frozenset((name, self._lets[name]) for name in self._lets.keys() & used)
