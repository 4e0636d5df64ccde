"""Places and values worth reaching: either side of each guard and bound, and new overflows."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from halide_ir.bindings import transform, unshadow
from halide_ir.nodes import (
    FALSE,
    TRUE,
    Add,
    Assert,
    Block,
    Cast,
    Comparison,
    Div,
    Expr,
    For,
    IntImm,
    Max,
    Min,
    Mul,
    Node,
    Stmt,
    Sub,
    Variable,
)
from halide_ir.term import Term
from halide_ir.traversal import Recursion, run, walk
from halide_ir.types import INT32, INT64
from simplify.integers.exact import as_number, exact
from solver.proving.facts import Facts
from trim_noops.verification.programs import Program, entry_of
from trim_noops.verification.search.interface import Interface, queried_field

_BUDGET = 30_000
"""Z3 resource units for one question. A goal that needs more is given up."""
_MAX_STATEMENTS = 1000
_MAX_SIZE = 2000
"""Larger expressions set no goals."""
_NEAR = (16, 1024)
"""A number that cannot be the one that was drawn is kept within one of these, if possible."""
_SHORT_LOOP = 64


class Goal(NamedTuple):
    facts: Facts
    condition: Expr
    extents: tuple[Expr, ...]
    """Those of the loops around it, which had better be short."""

    def reach(self, knobs: Sequence[Variable], drawn: Mapping[str, int]) -> dict[str, int] | None:
        """Values that may meet the goal, with as many as possible left as they were drawn."""
        wishes = [[(Term(extent) <= _SHORT_LOOP).expr] for extent in self.extents]
        for knob in knobs:
            value, wanted = _number(knob), drawn[knob.name]
            near = [(value >= -limit) & (value <= limit) for limit in _NEAR]
            wishes.append([wish.expr for wish in [value == wanted, *near]])
        return self.facts.example(self.condition, knobs, wishes)


class Goals:
    """Goals in code that only one of the programs has are `changed`; the others are `shared`."""

    def __init__(self, before: Program, after: Program, interface: Interface) -> None:
        self.changed: list[Goal] = []
        self.shared: list[Goal] = []
        old, new = (_with_knobs(entry_of(program), interface) for program in (before, after))
        start = Facts(_BUDGET).given(*[(_number(e) >= 0).expr for e in interface.extents])
        pairs = [(old, new)] if old is new else [(old, new), (new, old)]
        for block, rival in pairs:
            self._in_rival = set(walk(rival))
            self._is_original = block is old
            self._statements_left = _MAX_STATEMENTS
            run(self._visit(block, start.nested(), ()))

    def _visit(self, block: Block, facts: Facts, extents: tuple[Expr, ...]) -> Recursion[None]:
        for stmt in block.stmts:
            self._statements_left -= 1
            if self._statements_left < 0:
                return
            facts.reaching(stmt)
            self._add_goals(stmt, facts, extents)
            inner = extents
            if isinstance(stmt, For) and stmt.extent.size <= _MAX_SIZE:
                inner += (facts.term(stmt.extent),)
            bodies = [child for child in stmt.children if isinstance(child, Block)]
            for branch, body in enumerate(bodies):
                if body.stmts:
                    yield self._visit(body, facts.entering(stmt, branch), inner)
            facts.passing(stmt)
        if self._is_original:
            self.shared.append(Goal(facts, TRUE, extents))

    def _add_goals(self, stmt: Stmt, facts: Facts, extents: tuple[Expr, ...]) -> None:
        here = copy.copy(facts)
        for expr in [stmt.condition] if isinstance(stmt, Assert) else stmt.children:
            if not isinstance(expr, Expr) or expr.size > _MAX_SIZE:
                continue
            is_changed = expr not in self._in_rival
            if not is_changed and (isinstance(stmt, Assert) or not self._is_original):
                continue
            value = facts.scope.value(expr)
            conditions = list(_edges(value))
            if isinstance(stmt, For) and expr is stmt.extent:
                conditions += _around(_number(value))
            if not self._is_original:
                conditions += _overflows(value)
            goals = self.changed if is_changed else self.shared
            goals += [Goal(here, condition, extents) for condition in conditions]


def _number(expr: Expr) -> Term:
    return Term(as_number(exact(expr)))


def _around(gap: Term) -> list[Expr]:
    return [(gap == step).expr for step in (-1, 0, 1)]


def _edges(value: Expr) -> Iterator[Expr]:
    """Where a comparison, a min or a max goes the other way, and where a cast starts to wrap."""
    for node in walk(value):
        if isinstance(node, Comparison | Min | Max) and node.a.type.is_integer:
            yield from _around(_number(node.a) - _number(node.b))
        elif isinstance(node, Cast) and node.type.wraps and node.value.type.is_integer:
            yield (_number(node.value) == node.type.highest + 1).expr
            yield (_number(node.value) == node.type.lowest - 1).expr


def _overflows(value: Expr) -> Iterator[Expr]:
    for node in walk(value):
        if isinstance(node, Add | Sub | Mul | Div) and node.type.element in (INT32, INT64):
            yield (_number(node) > node.type.highest).expr
            yield (_number(node) < node.type.lowest).expr


def _with_knobs(block: Block, interface: Interface) -> Block:
    """With a free variable for each min and extent that is read from a descriptor."""

    def rewrite(node: Node) -> Node:
        name, field = queried_field(node) or ("", "")
        buffer = interface.shaped.get(name)
        if buffer and field == "is_bounds_query":
            return FALSE
        match node.children:
            case (_, IntImm(_, at)) if buffer and 0 <= at < len(buffer.mins):
                low, extent = buffer.mins[at], buffer.extents[at]
                known = {"min": low, "extent": extent, "max": (Term(low) + extent - 1).expr}
                if at < 2:  # Strides are dense, and the later ones are products.
                    known["stride"] = buffer.extents[0] if at else IntImm(INT32, 1)
                return known.get(field, node) if getattr(node, "type", None) is INT32 else node
        return node

    return unshadow(transform(block, rewrite) if interface.shaped else block)
