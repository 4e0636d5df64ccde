"""What a loop's new bounds may use, given that they are evaluated before its first iteration."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from halide_ir.nodes import (
    TRUE,
    Call,
    Cast,
    Expr,
    For,
    Node,
    Variable,
)
from halide_ir.traversal import walk
from halide_ir.types import EXACT, INT32, INT64
from simplify.integers.exact import MAY_OVERFLOW, exact, fits, leaves_of
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of, any_of, implies
from simplify.scope import Scope
from solver.lowering import Lowering
from solver.ranges.algebra import substituted
from solver.ranges.piece import Domain
from trim_noops.trimming.analysis.liveness import Evaluation, Liveness

_MAX_EVALUATIONS = 500
_MAX_PART_SIZE = 200
_MAX_PATH_SIZE = 1000


class Entry(NamedTuple):
    """If `condition` holds, the original loop runs its iteration `position`."""

    condition: Expr
    position: Polynomial


class FirstIteration:
    """What the original evaluates in one iteration that it is sure to run.

    That cannot overflow or load out of bounds, so a bound may evaluate it too.
    """

    def __init__(
        self, liveness: Liveness, live: Expr, loop: For, domain: Domain, scope: Scope
    ) -> None:
        self._liveness, self._domain = liveness, domain
        self._can_express = functools.cache(scope.can_express)
        self._substitutions: dict[Polynomial, dict[Node, Expr]] = {}
        self._bounds = [scope.value(loop.min), scope.value(loop.extent)]
        self._wanted = set(walk(live))

    @functools.cached_property
    def _evaluated(self) -> list[Evaluation]:
        """Of the parts of the live condition that are small enough to matter to a bound."""
        found: list[Evaluation] = []
        seen: set[tuple[Expr, Node]] = set()
        for path, value, is_on_device in self._liveness.evaluations:
            todo: list[Node] = [value]
            while todo and path.size <= _MAX_PATH_SIZE and len(found) < _MAX_EVALUATIONS:
                node = todo.pop()
                if (path, node) not in seen:
                    seen.add((path, node))
                    todo += _always_evaluated(node)
                    is_wanted = node in self._wanted and node.size <= _MAX_PART_SIZE
                    if is_wanted and isinstance(node, Expr) and node.children:
                        found.append(Evaluation(path, node, is_on_device))
        return found

    def _at(self, entry: Entry, condition: Expr) -> Expr | None:
        """The condition in the entry's iteration, unless it depends on more than we can tell."""
        if entry.position not in self._substitutions:
            values: dict[Node, Expr] = {self._domain.variable.to_expr(): entry.position.to_expr()}
            for variable, first, _ in self._liveness.inner_loops:
                values[Cast(EXACT, variable)] = substituted(exact(first), values)
            self._substitutions[entry.position] = values
        condition = substituted(condition, self._substitutions[entry.position])
        return condition if all(map(self._can_express, leaves_of(condition))) else None

    def no_overflow(self, entry: Entry) -> Expr:
        facts = []
        for path, node, _ in self._evaluated:
            if type(node) in MAY_OVERFLOW and node.type in (INT32, INT64):
                facts.append(self._at(entry, implies(exact(path), fits(exact(node), node.type))))
        return implies(entry.condition, all_of(fact for fact in facts if fact))

    def evaluates(self, leaf: Expr, entry: Entry) -> Expr:
        """A sufficient condition for the original to evaluate `leaf`."""
        if any(leaf in walk(bound, _always_evaluated) for bound in self._bounds):
            return TRUE
        # Memory that a device reads may be out of the host's reach.
        paths = [
            path for path, node, on_device in self._evaluated if node is leaf and not on_device
        ]
        reached = [self._at(entry, exact(path)) for path in dict.fromkeys(paths)]
        return all_of([entry.condition, any_of(path for path in reached if path)])


def _always_evaluated(node: Node) -> Sequence[Node]:
    if type(node) is Call and node.name == "if_then_else":
        return node.args[:1]
    return node.children


class Availability:
    """Decides which terms a bound may use. `names` is the scope whose names it may refer to."""

    def __init__(
        self, first: FirstIteration | None, entry: Entry, lowering: Lowering, names: Scope
    ) -> None:
        self._first, self._entry, self._lowering, self._names = first, entry, lowering, names
        self._answers: dict[Expr, bool] = {}
        self.awaits_entry = False
        """Whether it refused a term that it might allow once the loop is known to run."""

    def __call__(self, term: Expr) -> bool:
        if term not in self._answers:
            is_usable = all(map(self._allows, leaves_of(term)))
            if is_usable and not self._lowering.can_compute(term):
                is_usable, self.awaits_entry = False, True
            self._answers[term] = is_usable
        return self._answers[term]

    def _allows(self, leaf: Expr) -> bool:
        if not self._names.can_express(leaf):
            return False
        if isinstance(leaf, Variable):
            return True
        if self._first is None:
            return False
        if self._lowering.facts.proves(self._first.evaluates(leaf, self._entry)):
            return True
        self.awaits_entry = True
        return False
