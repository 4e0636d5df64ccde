"""Has Z3 check a rewrite rule."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from halide_ir.nodes import EQ, Add, Div, Expr, Mod, Mul, Variable, constant
from halide_ir.traversal import walk
from halide_ir.types import Type
from simplify.integers.exact import does_not_overflow, exact, fits, number
from simplify.logic import all_of, implies
from simplify.rewrite.notation import written
from simplify.rewrite.rule import ANY, NON_WRAPPING, Match, Rule, instantiate
from solver.proving.facts import Facts
from solver.proving.verdict import Proved, Refuted, Unknown, Verdict


@dataclass(frozen=True, kw_only=True)
class UnsoundRule(Refuted):
    """A refutation that prints in a form that can be checked by hand."""

    rule: Rule
    type: Type
    before: int
    after: int | None
    """None if the right side is undefined, as when it overflows."""

    def __str__(self) -> str:
        rule, inputs = self.rule, self.counterexample
        before, after = written(rule.before, inputs), written(rule.after, inputs)
        width = max(len(before), len(after))
        is_defined = self.after is not None
        outcome = f"is {self.after}" if is_defined else "overflows"
        is_typed = any(getattr(node, "type", None) is ANY for node in walk(rule.before))
        rows = {
            "rule": rule,
            **({"type": self.type} if is_typed else {}),
            "inputs": ", ".join(f"{name} = {value}" for name, value in inputs.items()),
            "before": f"{before:{width}}  is {self.before}",
            "after": f"{after:{width}}  {outcome}",
            "hint": "strengthen `when` so that it excludes these inputs"
            + f", or leave {self.type} out of `types`" * (is_typed and self.type.wraps),
        }
        fault = "changes the value of" if is_defined else "adds an overflow to"
        lines = [f"  {label + ':':8} {text}" for label, text in rows.items()]
        return "\n".join([f'UnsoundRule: "{rule.name}" {fault} an expression', *lines])


def check_rule(
    rule: Rule, *, types: Iterable[Type] | None = None, budget: int | None = None
) -> Verdict:
    """Whether, at each type, the right side is defined and equal wherever the rule fires.

    `types` replaces the rule's own. The answer at a float type is Unknown, so to have the rest of
    such a rule proved, give its integer types. `budget` is Z3's resource limit for each type.
    """
    if not isinstance(rule, Rule):
        raise TypeError(f"expected a Rule, not {type(rule).__name__}")
    elements = rule.types if types is None else tuple(types)
    if not elements or not all(isinstance(of, Type) and of.lanes == 1 for of in elements):
        raise ValueError(f"`types` takes one or more scalar types, such as Int(32), not {types!r}")
    undecided: Verdict = Proved()
    facts = Facts(budget)
    for element in elements:
        verdict = (
            _verdict_at(rule, element, facts)
            if element.is_integer
            else Unknown(f"the solver does not model {element}")
        )
        if isinstance(verdict, Refuted):
            return _explained(rule, element, verdict.counterexample)
        undecided = undecided and verdict
    return undecided


def _explained(rule: Rule, element: Type, model: Mapping[str, int]) -> UnsoundRule:
    """Runs both sides on the model. A wildcard that it leaves out does not matter."""
    from halide_ir.interpreter import UndefinedBehaviour, evaluate  # Slow to import.

    values = {
        w.name: constant(element if w.type is ANY else w.type, model.get(w.name, 0))
        for w in rule.wildcards
    }
    match = Match(values, element, 1)
    try:
        after = evaluate(instantiate(rule.after, match))
    except UndefinedBehaviour:
        after = None
    inputs = {name: evaluate(value) for name, value in values.items()}
    before = evaluate(instantiate(rule.before, match))
    return UnsoundRule(inputs, rule=rule, type=element, before=before, after=after)


def _verdict_at(rule: Rule, element: Type, facts: Facts) -> Verdict:
    values = {w.name: w.replace(type=element) if w.type is ANY else w for w in rule.wildcards}
    match = Match(values, element, 1)
    premises = [exact(rule.guard(match))]

    def fold_to(term: Expr, of_type: Type) -> Expr:
        premises.append(fits(exact(term), of_type))  # Or else the rule does not fire.
        name = f"folded {len(premises)}"
        premises.append(EQ(exact(Variable(of_type, name)), exact(term)))
        return Variable(of_type, name)

    try:
        before, after = (instantiate(side, match, fold_to) for side in (rule.before, rule.after))
    except OverflowError:  # A literal does not fit, so the rule never fires at this type.
        return Proved()
    premises.append(does_not_overflow(before, NON_WRAPPING))
    claim = all_of([does_not_overflow(after, NON_WRAPPING), exact(EQ(before, after))])
    verdict = facts.verdict(implies(all_of(premises), claim))
    if isinstance(verdict, Unknown):
        lemmas = [
            lemma
            for lemma in _likely_quotients(exact(before))
            if facts.verdict(implies(all_of(premises), lemma))
        ]
        verdict = facts.verdict(implies(all_of([*premises, *lemmas]), claim)) if lemmas else verdict
    return verdict


def _likely_quotients(term: Expr) -> Iterator[Expr]:
    """A guess at the quotient that goes with each remainder of `x*c + y`.

    Z3 gives up on such a remainder by an unknown, but can prove the quotient and go on from there.
    """
    for node in walk(term):
        match node:
            case Mod(Add(Mul(x, c), y), divisor):
                rest: Expr = Div(y, divisor)
            case Mod(Mul(x, c), divisor):
                rest = number(0)
            case _:
                continue
        whole = x if c is divisor else Mul(x, Div(c, divisor))
        yield EQ(Div(node.children[0], divisor), Add(whole, rest))
