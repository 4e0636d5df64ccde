"""Traversals. Depth is no limit to any of them, and each visits a shared node once."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, TypeVar

from halide_ir.nodes import Block, Expr, Node, Trait

T = TypeVar("T")

Operands = Callable[[Any], Sequence[Node]]
Combine = Callable[[Any, list[T]], T]

_CALL_DEPTH = 10

Recursion = Generator[Any, Any, T]
"""A recursive function that calls itself with `result = yield self_call(...)`."""


def run(call: Recursion[T]) -> T:
    """Run a `Recursion` without using Python's stack."""
    stack: list[Recursion[Any]] = [call]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as returned:
            stack.pop()
            result = returned.value
    return result  # type: ignore[no-any-return]


def walk(root: Node, operands: Operands | None = None) -> Iterator[Node]:
    """Each distinct node, parents first, left to right. `operands` says where to descend."""
    seen: set[Node] = set()
    stack = [root]
    while stack:
        node = stack.pop()
        if node not in seen:
            seen.add(node)
            yield node
            stack += reversed(operands(node) if operands else node.children)


def inner_statements(node: Node) -> Sequence[Node]:
    """As `operands`, keeps a traversal out of expressions."""
    if type(node) is Block:
        return node.children
    return [child for child in node.children if not isinstance(child, Expr)]


def parts_with_loops(node: Node) -> Sequence[Node]:
    """As `operands`, leads a traversal only to loops."""
    return [child for child in node.children if child.traits & Trait.LOOPS]


def fold(
    root: Node,
    combine: Combine[T],
    operands: Operands | None = None,
    memo: dict[Any, T] | None = None,
) -> T:
    """Compute `combine(node, results of its operands)` from the leaves up.

    The operands of a node are its children, unless `operands` picks others. A `memo` carries
    results from one call to the next; a node that is in it is not entered.
    """
    done = {} if memo is None else memo
    if root in done:
        return done[root]
    return _fold_by_calls(root, combine, operands, done, _CALL_DEPTH)


def _fold_by_calls(
    node: Node, combine: Combine[T], operands: Operands | None, done: dict[Any, T], depth: int
) -> T:
    """Python's stack is quicker than a list, so the top few levels use it."""
    visit = _fold_by_calls if depth else _fold_by_stack
    parts = []
    for part in operands(node) if operands else node.children:
        parts.append(
            done[part] if part in done else visit(part, combine, operands, done, depth - 1)
        )
    result = done[node] = combine(node, parts)
    return result


def _fold_by_stack(
    root: Node, combine: Combine[T], operands: Operands | None, done: dict[Any, T], _: int
) -> T:
    stack: list[tuple[Node, Sequence[Node] | None]] = [(root, None)]
    while stack:
        node, parts = stack.pop()
        if parts is None:
            if node in done:
                continue
            parts = operands(node) if operands else node.children
            if parts:
                stack.append((node, parts))
                stack += [(part, None) for part in reversed(parts) if part not in done]
                continue
        done[node] = combine(node, [done[part] for part in parts])
    return done[root]
