"""One run's conversation with Z3."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from halide_ir.nodes import TRUE, Expr, Load, Variable
from halide_ir.term import Term
from simplify.integers.exact import leaves_of
from simplify.logic import all_of, negation
from simplify.scope import name_of
from solver.proving.script import Assumption, Script
from solver.proving.verdict import Proved, Refuted, Unknown, Verdict

DEFAULT_BUDGET = 300_000
"""Z3 resource units for one question. They count work, not time, so runs are repeatable."""

_NONLINEAR_SHARE = 25
"""Nonlinear arithmetic succeeds soon or not at all, so an optional attempt gets this fraction."""

_LEAST_SHARE = 100
_COUNTEREXAMPLE_SIZES = (1, 4, 16, 256, 65536)
_OUT_OF_BUDGET = Unknown("the solver's budget ran out")


def checked_budget(budget: int | None) -> int:
    if budget is None:
        return DEFAULT_BUDGET
    if isinstance(budget, bool) or not isinstance(budget, int):
        raise TypeError(f"the budget is a whole number, not {budget!r}")
    if not 0 < budget < 2**32:
        raise ValueError(f"the budget must be from 1 to {2**32 - 1}, not {budget}")
    return budget


Wishes = Sequence[Sequence[Expr]]
"""Conditions that are nice to have: for each subject in turn, alternatives from best to worst."""


class Prover:
    """Answers questions about exact conditions.

    It speaks SMT-LIB text, which costs a fraction of building terms through Z3's Python objects.
    Each prover has a Z3 context of its own, made on first use, so threads are independent.
    """

    def __init__(self, budget: int | None = None) -> None:
        self.budget = checked_budget(budget)
        self.questions = 0
        self._patience = self.budget
        """For `proves`. It halves each time that it runs out, so a hard program stays quick."""
        self._context: Any = None
        self._script = Script()

    def proves(self, facts: Assumption | None, goal: Expr, *, nonlinear: bool = False) -> bool:
        """Whether the goal follows. If need be, `nonlinear` multiplies out for real."""
        script = self._script
        terms = script.pose(facts, goal)
        answer = self._check(self._patience)
        if answer == "unknown":
            self._patience = max(self._patience // 2, self.budget // _LEAST_SHARE, 1)
        proved = answer == "unsat"
        if answer == "sat" and nonlinear and any(term.product for term in terms):
            leaves = {term for term in terms if term.leaf}
            script.multiply_out(
                t for t in script.in_scope if t.product and leaves & set(script.reach(t))
            )
            proved = self._check(max(self.budget // _NONLINEAR_SHARE, 1)) == "unsat"
        script.pop()
        return proved

    def verdict(self, facts: Assumption | None, goal: Expr) -> Verdict:
        """As `proves` with all its means, and with a counterexample if there is one."""
        script = self._script
        terms = script.pose(facts, goal)
        answer = self._check()
        if answer != "unsat" and any(term.product for term in script.in_scope):
            script.multiply_out(script.in_scope)
            answer = self._check()
        verdict: Verdict = Proved() if answer == "unsat" else _OUT_OF_BUDGET
        if answer == "sat":
            verdict = self._refutation(
                [t.leaf for t in dict.fromkeys([*terms, *script.in_scope]) if t.leaf]
            )
        script.pop()
        return verdict

    def has_products(self, facts: Assumption | None, goal: Expr) -> bool:
        self._script.pose(facts, goal)
        found = any(term.product for term in self._script.in_scope)
        self._script.pop()
        return found

    def example(
        self, facts: Assumption | None, condition: Expr, unknowns: Sequence[Expr], wishes: Wishes
    ) -> list[int] | None:
        """Values of some leaves for which the condition may hold. Products in facts are ignored."""
        self._script.multiply_out(self._script.pose(facts, negation(condition)))
        values = self._model(unknowns, wishes)
        self._script.pop()
        return values

    def _refutation(self, unknowns: list[Expr]) -> Refuted | Unknown:
        """A model refutes the goal only if the values of its leaves are free to be chosen."""
        leaves = [leaf for unknown in unknowns for leaf in leaves_of(unknown)]
        buffers = [leaf.buffer for leaf in leaves if isinstance(leaf, Load)]
        for leaf in leaves:
            is_free = (
                isinstance(leaf, Load)
                and leaf.size < 100
                and buffers.count(leaf.buffer) == 1
                and not leaf.predicate
            )
            if not (is_free or isinstance(leaf, Variable)):
                return Unknown(
                    f"the solver does not model {leaf if leaf.size < 100 else type(leaf).__name__}"
                )
        numbers = [Term(unknown) for unknown in unknowns if not unknown.type.is_bool]
        small = [
            all_of(((n >= -size) & (n <= size)).expr for n in numbers)
            for size in _COUNTEREXAMPLE_SIZES
        ]
        values = self._model(unknowns, [small]) if unknowns else []
        if values is None:
            return _OUT_OF_BUDGET
        names = [name_of(leaf.name) if isinstance(leaf, Variable) else str(leaf) for leaf in leaves]
        return Refuted(dict(sorted(zip(names, values, strict=True))))

    def _model(self, unknowns: Sequence[Expr], wishes: Wishes) -> list[int] | None:
        """Of what is asserted, with as many of the wishes as can be had."""
        script, answer, granted = self._script, None, 0
        query = f"(get-value ({' '.join(map(script.declare, unknowns))}))"

        def grant(wish: Expr) -> bool:
            nonlocal answer, granted
            script.push()
            script.assume(wish)
            if self._check() != "sat":
                script.pop()
                return False
            answer, granted = self._send(query) if unknowns else "", granted + 1
            return True

        if not grant(all_of(options[0] for options in wishes)) and grant(TRUE):
            for options in wishes:
                any(map(grant, options))
        script.pop(granted)
        if answer is None:
            return None
        found = re.findall(r"\(t\d+ (\(- )?(\d+|true|false)", answer)
        return [
            int(v == "true") if v.isalpha() else -int(v) if minus else int(v) for minus, v in found
        ]

    def _check(self, budget: int | None = None) -> str:
        self.questions += 1
        return self._send("(check-sat)", budget or self.budget)

    def _send(self, command: str, budget: int = 0) -> str:
        import z3

        # The limit is lifted between checks, as a `push` that runs into it is an error.
        limit = "(set-option :reproducible-resource-limit {})"
        text = "\n".join([*self._script.commands, limit.format(budget), command, limit.format(0)])
        self._script.commands.clear()
        if self._context is None:
            # Z3's own handler swallows Ctrl-C, and answers as if the budget had run out.
            z3.set_param("ctrl_c", False)
            self._context = z3.Context()
        return str(z3.Z3_eval_smtlib2_string(self._context.ref(), text)).strip()
