"""One run's conversation with Z3."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from halide_ir.nodes import Cast, Expr, Load, Variable
from simplify.scope import name_of
from solver.proving.encoding import Encoded, Encoder
from solver.proving.verdict import Proved, Refuted, Unknown, Verdict

DEFAULT_BUDGET = 300_000
"""Z3 resource units for one question. They count work, not time, so runs are repeatable."""

_NONLINEAR_SHARE = 25
"""Nonlinear arithmetic succeeds soon or not at all, so an optional attempt gets this fraction."""

_COUNTEREXAMPLE_SIZES = (1, 4, 16, 256, 65536)


def checked_budget(budget: int | None) -> int:
    if budget is None:
        return DEFAULT_BUDGET
    if isinstance(budget, bool) or not isinstance(budget, int):
        raise TypeError(f"the budget is a whole number, not {budget!r}")
    if not 0 < budget < 2**32:
        raise ValueError(f"the budget must be from 1 to {2**32 - 1}, not {budget}")
    return budget


@dataclass(eq=False)
class Assumption:
    """A link in a chain of facts. Chains share their beginnings, as scopes do."""

    condition: Callable[[], Expr]
    """Gives an exact condition. Most facts are never needed, so this is put off."""
    parent: Assumption | None
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = self.parent.depth + 1 if self.parent else 0


class Prover:
    """Keeps Z3's assertion stack in step with the chain of facts of each question.

    It speaks SMT-LIB text, which costs a fraction of building terms through Z3's Python objects.
    Each prover has a Z3 context of its own, made on first use, so threads are independent.
    """

    def __init__(self, budget: int | None = None) -> None:
        self.budget = checked_budget(budget)
        self.questions = 0
        self._context: Any = None
        self._encoder = Encoder()
        self._stack: list[tuple[Assumption | None, list[Encoded]]] = []
        self._in_scope: dict[Encoded, None] = {}
        self._pending: list[str] = []

    def proves(self, facts: Assumption | None, goal: Expr, *, nonlinear: bool = False) -> bool:
        """Whether the exact condition follows. If need be, `nonlinear` multiplies out for real."""
        terms = self._pose(facts, goal)
        proved = self._check() == "unsat"
        if not proved and nonlinear and any(term.product for term in terms):
            leaves = {term for term in terms if term.leaf}
            self._interpret(t for t in self._in_scope if t.product and leaves & set(self._reach(t)))
            proved = self._check(max(self.budget // _NONLINEAR_SHARE, 1)) == "unsat"
        self._pop(1)
        return proved

    def verdict(self, facts: Assumption | None, goal: Expr) -> Verdict:
        """As `proves` with all its means, and with a counterexample if there is one."""
        terms = self._pose(facts, goal)
        answer = self._check()
        if answer != "unsat" and any(term.product for term in self._in_scope):
            self._interpret(self._in_scope)
            answer = self._check()
        verdict: Verdict
        if answer == "sat":
            verdict = self._refutation(terms)
        else:
            verdict = Proved() if answer == "unsat" else Unknown("the solver's budget ran out")
        self._pop(1)
        return verdict

    def _pose(self, facts: Assumption | None, goal: Expr) -> list[Encoded]:
        """Assert the facts and, on a level of its own, the goal's negation. Returns its terms."""
        missing = []
        while facts and not (
            facts.depth < len(self._stack) and self._stack[facts.depth][0] is facts
        ):
            missing.append(facts)
            facts = facts.parent
        self._pop(len(self._stack) - (facts.depth + 1 if facts else 0))
        for fact in reversed(missing):
            self._push(fact)
            self._assert(self._encoder.encode(fact.condition()))
        self._push(None)
        encoded = self._encoder.encode(goal)
        self._assert(encoded, "(assert (not {}))")
        terms = self._reach(encoded)
        for term in terms:
            if term.hint:
                self._assert(self._encoder.encode(term.hint))
        return terms

    def _push(self, fact: Assumption | None) -> None:
        self._pending.append("(push 1)")
        self._stack.append((fact, []))

    def _pop(self, levels: int) -> None:
        for _ in range(levels):
            for term in self._stack.pop()[1]:
                del self._in_scope[term]
        if levels:
            self._pending.append(f"(pop {levels})")

    def _assert(self, condition: Encoded, command: str = "(assert {})") -> None:
        """Assert it, with the axioms of those of its terms that are new to this scope."""
        assertions, declarations = [command.format(condition.text)], []
        todo = [condition]
        while todo:
            term = todo.pop()
            if term not in self._in_scope:
                self._in_scope[term] = None
                self._stack[-1][1].append(term)
                todo += term.parts
                if term.declaration:
                    declarations.append(term.declaration)
                for axiom in term.axioms:
                    if isinstance(axiom, Expr):
                        todo.append(self._encoder.encode(axiom))
                        axiom = todo[-1].text
                    assertions.append(f"(assert {axiom})")
        self._pending += [text for _, text in sorted(declarations)] + assertions

    def _reach(self, root: Encoded) -> list[Encoded]:
        """The terms that `root` depends on, through axioms too."""
        found = {root: None}
        todo = [root]
        while todo:
            term = todo.pop()
            axioms = [self._encoder.encode(a) for a in term.axioms if isinstance(a, Expr)]
            for part in [*term.parts, *axioms]:
                if part not in found:
                    found[part] = None
                    todo.append(part)
        return list(found)

    def _interpret(self, terms: Iterable[Encoded]) -> None:
        self._pending += [f"(assert {term.product})" for term in terms if term.product]

    def _check(self, budget: int | None = None) -> str:
        self.questions += 1
        answer = self._send("(check-sat)", budget or self.budget)
        if answer == "unknown" and "keyboard" in self._send("(get-info :reason-unknown)"):
            raise KeyboardInterrupt
        return answer

    def _send(self, command: str, budget: int = 0) -> str:
        import z3

        # The limit is lifted between checks, as a `push` that runs into it is an error.
        limit = "(set-option :reproducible-resource-limit {})"
        script = "\n".join([*self._pending, limit.format(budget), command, limit.format(0)])
        self._pending.clear()
        self._context = self._context or z3.Context()
        return str(z3.Z3_eval_smtlib2_string(self._context.ref(), script)).strip()

    def _refutation(self, goal_terms: list[Encoded]) -> Refuted | Unknown:
        """A model refutes the goal only if the values of its leaves are free to be chosen."""
        terms = [term for term in dict.fromkeys([*goal_terms, *self._in_scope]) if term.leaf]
        leaves = [
            t.leaf.value if isinstance(t.leaf, Cast) and t.leaf.type.bits == 0 else t.leaf
            for t in terms
        ]
        buffers = [leaf.buffer for leaf in leaves if isinstance(leaf, Load)]
        for leaf in leaves:
            is_free_load = isinstance(leaf, Load) and buffers.count(leaf.buffer) == 1
            if not (isinstance(leaf, Variable) or (is_free_load and leaf.predicate is None)):  # type: ignore[union-attr]
                return Unknown(f"the solver does not model {leaf}")
        if not terms:
            return Refuted()
        query = f"(get-value ({' '.join(term.text for term in terms)}))"
        model = self._send(query)
        numbers = [term.text for term in terms if term.leaf and not term.leaf.type.is_bool]
        for size in _COUNTEREXAMPLE_SIZES:
            self._push(None)
            self._pending += [f"(assert (<= (- {size}) {name} {size}))" for name in numbers]
            smaller = self._check() == "sat"
            model = self._send(query) if smaller else model
            self._pop(1)
            if smaller:
                break
        found = re.findall(r"\(t\d+ (\(- )?(\d+|true|false)", model)
        values = [
            int(v == "true") if v.isalpha() else -int(v) if minus else int(v) for minus, v in found
        ]
        names = [name_of(leaf.name) if isinstance(leaf, Variable) else str(leaf) for leaf in leaves]
        return Refuted(dict(sorted(zip(names, values, strict=True))))
