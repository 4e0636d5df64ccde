"""Places in the new code, at which terms are lowered to expressions and given names."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from halide_ir.bindings import fresh_marks, marked, unmarked
from halide_ir.nodes import EQ, Add, Cast, Expr, IntImm, LetStmt, Node, Stmt, Sub, Variable
from halide_ir.types import EXACT, INT32, INT64
from simplify.integers.exact import does_not_overflow, exact, fits
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of
from solver.lowering import Lowering, NotComputable
from solver.proving.facts import Facts


class Writer:
    """What all the new code in one block shares."""

    def __init__(self, dialect: str, *, is_final: bool) -> None:
        """`is_final` says that no simplifier will run after this pass."""
        self.dialect, self.is_final = dialect, is_final
        self.written: set[Node] = set()
        """The expressions and lets that the pass made."""
        self._serials = fresh_marks()

    def name(self, owner: str, role: str) -> str:
        return marked(f"{unmarked(owner)}.{role}", next(self._serials))


class Limits(NamedTuple):
    allows_int64: bool
    allows_lets: bool
    """False between the block loops of a kernel: the launch that sizes them cannot see there."""


class Site:
    """Its methods raise NotComputable for a term that they cannot write safely."""

    def __init__(self, writer: Writer, loop_name: str, facts: Facts, limits: Limits) -> None:
        self._writer, self._loop_name, self._limits = writer, loop_name, limits
        self.facts = facts.nested()
        self.lets: list[Stmt] = []
        self.learn()

    def learn(self, *conditions: Expr) -> None:
        self.facts = self.facts.given(*conditions)
        self.lowering = Lowering(self.facts, allows_int64=self._limits.allows_int64)

    def fits(self, value: Polynomial) -> bool:
        return self.facts.proves(fits(value.to_expr(), INT32), nonlinear=True)

    def condition(self, condition: Expr) -> Expr:
        return self._written(self.lowering.condition(condition), condition)

    def int32(self, value: Polynomial) -> Expr:
        lowered = self.lowering.number(value)
        if lowered.type is not INT32:
            raise NotComputable(value.to_expr())
        return self._written(lowered, value.to_expr())

    def named(self, value: Polynomial, new_name: Callable[[], str]) -> Polynomial:
        """`value`, held in a let unless it is as short as a name would be."""
        lowered = self.lowering.number(value)
        is_short = lowered.size <= 3 and isinstance(lowered, Variable | IntImm | Add | Sub)
        if is_short or not self._limits.allows_lets:
            return value
        let = LetStmt(new_name(), self._written(lowered, value.to_expr()))
        self.lets.append(let)
        self._writer.written.add(let)
        return Polynomial.atom(
            Cast(EXACT, self.facts.define(let.name, lowered.type, value.to_expr()))
        )

    def counter(self, name: str) -> Polynomial:
        """The variable of a new loop, of which nothing is known yet."""
        return Polynomial.atom(Cast(EXACT, self.facts.define(name, INT32)))

    def _written(self, lowered: Expr, term: Expr) -> Expr:
        def is_faithful() -> Expr:
            # Read back from the finished text, so that it checks the lowering and does not echo it.
            claims = []
            for text, meaning in [(lowered, term), *self.lowering.radicands_in(lowered)]:
                value = self.facts.scope.value(self.lowering.with_exact_roots(text))
                claims += [
                    does_not_overflow(value, (INT32, INT64)),
                    exact(EQ(exact(value), meaning)),
                ]
            return all_of(claims)

        if lowered.children:
            self._writer.written.add(lowered)
            label = f"{unmarked(self._loop_name)}: a new bound is right and does not overflow"
            self.facts.certify(label, is_faithful)
        return lowered
