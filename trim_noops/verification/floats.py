"""Which floats the promises cover bit for bit, and which only as finite values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from halide_ir.nodes import (
    TAGS,
    Arithmetic,
    Broadcast,
    Call,
    Comparison,
    Expr,
    Let,
    LetStmt,
    Load,
    Node,
    Purity,
    Select,
    Shuffle,
    Store,
    Trait,
    Variable,
    VectorReduce,
)
from halide_ir.traversal import walk

_COPYING_CALLS = {*TAGS, "if_then_else", "mux", "return_second"}
_Operands = Callable[[Node], Sequence[Node]]


class FloatRules:
    """Follows floats through lets and buffers by name, whatever the order of the statements."""

    def __init__(self, program: Node) -> None:
        self._has_strict = bool(program.traits & Trait.STRICT)
        self._values: dict[str, list[Expr]] = {}
        plain = []
        for node in walk(program) if self._has_strict else ():
            if isinstance(node, Let | LetStmt | Store):
                name = node.buffer if isinstance(node, Store) else node.name
                self._values.setdefault(name, []).append(node.value)
            if _is_plain(node):
                plain.append(node)
        self._relaxed = {_name(node) for node in self._sources(plain, lambda n: n.children)}
        self.has_exact_calls = self._has_strict and not plain
        """Whether the floats that are passed to calls must stay the same bit for bit."""

    def is_exact(self, buffer: str) -> bool:
        """Whether a strict operator, and no plain one, gives what is stored there."""
        origins = self._sources(self._values.get(buffer, ()), _copied_operands)
        return any(map(_is_strict, origins)) and not any(map(_is_plain, origins))

    def must_be_finite(self, name: str) -> bool:
        """Whether nothing is promised if that parameter or buffer holds a NaN or an infinity."""
        return not self._has_strict or name in self._relaxed

    def _sources(self, roots: Iterable[Node], operands: _Operands) -> list[Node]:
        found = dict.fromkeys(roots)
        todo = list(found)
        while todo:
            node = todo.pop()
            for source in [*operands(node), *self._values.get(_name(node), ())]:
                if source not in found:
                    found[source] = None
                    todo.append(source)
        return list(found)


def _name(node: Node) -> str:
    return node.buffer if isinstance(node, Load) else node.name if type(node) is Variable else ""


def _is_strict(node: Node) -> bool:
    return isinstance(node, Call) and node.name.startswith("strict_")


def _is_plain(node: Node) -> bool:
    """Whether it is an operation on floats that may be rewritten as if they were real numbers."""
    if isinstance(node, Call):
        computes = node.name not in _COPYING_CALLS and node.name != "stringify"
        if node.purity is not Purity.PURE or not computes or _is_strict(node):
            return False
    elif not isinstance(node, Arithmetic | Comparison | VectorReduce):
        return False
    return any(isinstance(child, Expr) and child.type.is_float for child in node.children)


def _copied_operands(node: Node) -> Sequence[Node]:
    """The operands whose floats may come out unchanged."""
    if isinstance(node, Let):
        return [node.body]
    copies = isinstance(node, Select | Broadcast | Shuffle) or (
        isinstance(node, Call) and node.name in _COPYING_CALLS
    )
    return [c for c in node.children if copies and isinstance(c, Expr) and c.type.is_float]
