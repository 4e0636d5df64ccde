"""Runs concurrent tasks on one thread, in an order that depends on the program alone.

A task runs until it ends or has to wait. Each keeps its own stack, so depth is no limit.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from types import GeneratorType
from typing import TypeAlias

from halide_ir.interpreter.errors import Deadlock

Activity: TypeAlias = "Generator[Activity | Request, None, None]"
"""Work in progress. It yields another activity to run that to its end first, or a request."""


@dataclass(frozen=True)
class Together:
    """Run these concurrently, and go on when all have ended."""

    activities: Sequence[Activity]


@dataclass(frozen=True)
class Until:
    """Go on once `attempt` succeeds."""

    attempt: Callable[[], bool]
    describe: Callable[[], str]


class Barrier:
    """Go on once no other task can: each has then ended or reached a barrier too."""


Request: TypeAlias = Together | Until | Barrier


@dataclass(eq=False)
class _Task:
    stack: list[Activity]
    parent: _Task | None = None
    children: int = 0

    def advance(self) -> Request | None:
        """Run until it has to wait, or to the end."""
        stack = self.stack
        while stack:
            item = next(stack[-1], None)
            if item is None:
                stack.pop()
            elif type(item) is GeneratorType:
                stack.append(item)
            elif not (isinstance(item, Until) and item.attempt()):
                return item  # type: ignore[return-value]
        return None


def complete(activity: Activity) -> None:
    ready = deque([_Task([activity])])
    waiting: list[tuple[_Task, Until]] = []
    at_barrier: list[_Task] = []
    while ready:
        task = ready.popleft()
        match task.advance():
            case Together(activities):
                task.children = len(activities)
                ready += [_Task([child], task) for child in activities] or [task]
            case Until() as wait:
                waiting.append((task, wait))
            case Barrier():
                at_barrier.append(task)
            case None if task.parent:
                task.parent.children -= 1
                if not task.parent.children:
                    ready.append(task.parent)
        if not ready:
            ready += _wake_one(waiting)
        if not ready:
            ready += at_barrier
            at_barrier.clear()
    if waiting:
        raise Deadlock("deadlock: " + "; ".join(wait.describe() for _, wait in waiting))


def _wake_one(waiting: list[tuple[_Task, Until]]) -> Iterator[_Task]:
    for position, (task, wait) in enumerate(waiting):
        if wait.attempt():
            del waiting[position]
            yield task
            return
