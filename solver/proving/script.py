"""An SMT-LIB script whose assertion stack follows the chain of facts of each question."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from halide_ir.nodes import Expr
from solver.proving.encoding import Encoded, Encoder


@dataclass(eq=False)
class Assumption:
    """A link in a chain of facts. Chains share their beginnings, as scopes do."""

    condition: Callable[[], Expr]
    """Gives an exact condition. Most facts are never needed, so this is put off."""
    parent: Assumption | None
    depth: int = field(init=False)

    def __post_init__(self) -> None:
        self.depth = self.parent.depth + 1 if self.parent else 0


class Script:
    def __init__(self, describe: Callable[[Encoded], str] = lambda _: "") -> None:
        """`describe` gives what to write after the declaration of a term."""
        self.commands: list[str] = []
        self.in_scope: dict[Encoded, None] = {}
        self._describe = describe
        self._encoder = Encoder()
        self._stack: list[tuple[Assumption | None, list[Encoded]]] = []

    def pose(self, facts: Assumption | None, goal: Expr) -> list[Encoded]:
        """Assert the facts and, on a level of its own, the goal's negation. Returns its terms."""
        missing = []
        while facts and not (
            facts.depth < len(self._stack) and self._stack[facts.depth][0] is facts
        ):
            missing.append(facts)
            facts = facts.parent
        self.pop(len(self._stack) - (facts.depth + 1 if facts else 0))
        for fact in reversed(missing):
            self.push(fact)
            self.assume(fact.condition())
        self.push()
        encoded = self._encoder.encode(goal)
        self._assert(encoded, "(assert (not {}))")
        terms = self.reach(encoded)
        for term in terms:
            if term.hint:
                self.assume(term.hint)
        return terms

    def assume(self, condition: Expr) -> None:
        self._assert(self._encoder.encode(condition))

    def declare(self, leaf: Expr) -> str:
        """Bring a leaf into scope, and give its name."""
        encoded = self._encoder.encode(leaf)
        self._assert(encoded, "")
        return encoded.text

    def push(self, fact: Assumption | None = None) -> None:
        self.commands.append("(push 1)")
        self._stack.append((fact, []))

    def pop(self, levels: int = 1) -> None:
        for _ in range(levels):
            for term in self._stack.pop()[1]:
                del self.in_scope[term]
        if levels:
            self.commands.append(f"(pop {levels})")

    def multiply_out(self, terms: Iterable[Encoded]) -> None:
        """Say of each constant that stands for a product that it is that product."""
        self.commands += [f"(assert {term.product})" for term in terms if term.product]

    def reach(self, root: Encoded) -> list[Encoded]:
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

    def _assert(self, condition: Encoded, command: str = "(assert {})") -> None:
        """Assert it, with the declarations and axioms of those of its terms that are new here."""
        assertions, declarations = [command.format(condition.text)], []
        todo = [condition]
        while todo:
            term = todo.pop()
            if term not in self.in_scope:
                self.in_scope[term] = None
                self._stack[-1][1].append(term)
                todo += term.parts
                if term.declaration:
                    serial, text = term.declaration
                    declarations.append((serial, text + self._describe(term)))
                for axiom in term.axioms:
                    if isinstance(axiom, Expr):
                        todo.append(self._encoder.encode(axiom))
                        axiom = todo[-1].text
                    assertions.append(f"(assert {axiom})")
        self.commands += [text for _, text in sorted(declarations)] + assertions
