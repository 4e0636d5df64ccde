"""Everything that can go wrong in a run. A failed assertion is a result, not an error."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Self

from halide_ir.nodes import EMPTY, Block, Node

_LARGEST_SHOWN = 200


class InterpreterError(Exception):
    """The program could not be run to its end."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
        self.node: Node | None = None
        """The expression or statement at fault, if there is one."""
        self.loop_variables: Mapping[str, int] = {}

    def at(self, node: Node) -> Self:
        """This error, blamed on `node` unless it has a culprit already."""
        self.node = self.node or node
        return self

    def __str__(self) -> str:
        lines = [self.reason]
        if self.node is not None:
            lines.append(f"  in:   {_headline(self.node)}")
        if self.loop_variables:
            values = ", ".join(f"{name} = {value}" for name, value in self.loop_variables.items())
            lines.append(f"  when: {values}")
        return "\n".join(lines)


def _headline(node: Node) -> str:
    bare = node.with_children(EMPTY if isinstance(c, Block) else c for c in node.children)
    if bare.size > _LARGEST_SHOWN:
        return repr(bare)
    return " ".join(str(bare).partition(" {\n")[0].split())


class InputError(InterpreterError):
    """A buffer, parameter, extern function or case file is missing or does not fit."""


class BudgetExceeded(InterpreterError):
    """The run needs more steps or more memory than it is allowed."""


class Deadlock(InterpreterError):
    """Every unfinished branch waits for a semaphore."""


class UndefinedBehaviour(InterpreterError):
    """The program has no meaning on these inputs."""


class OutOfBounds(UndefinedBehaviour):
    pass


class UseAfterFree(UndefinedBehaviour):
    pass


class IntegerOverflow(UndefinedBehaviour):
    """An int32 or int64 result, or the last value of a loop, does not fit its type."""


class InvalidOperand(UndefinedBehaviour):
    """A shift count, float-to-integer cast, divisor or promise is outside its domain."""
