"""Has Z3 check a rewrite rule."""

from __future__ import annotations

from halide_ir.nodes import EQ, TRUE, Expr, Variable
from halide_ir.types import Type
from simplify.integers.exact import does_not_overflow, exact, fits
from simplify.logic import all_of, implies
from simplify.rewrite.rule import ANY, NON_WRAPPING, Match, Rule, instantiate
from solver.proving.facts import Facts
from solver.proving.verdict import Proved, Refuted, Unknown, Verdict


def check_rule(rule: Rule, *, budget: int | None = None) -> Verdict:
    """Whether, at each of its types, the right side is defined and equal where the rule fires.

    The answer for a rule on floats is Unknown, unless it is refuted at an integer type.
    """
    undecided: Verdict = Proved()
    facts = Facts(budget)
    for element in rule.types:
        verdict = (
            facts.verdict(_soundness(rule, element))
            if element.is_integer
            else Unknown(f"the solver does not model {element}")
        )
        if isinstance(verdict, Refuted):
            return verdict
        undecided = undecided and verdict
    return undecided


def _soundness(rule: Rule, element: Type) -> Expr:
    values = {w.name: w.replace(type=element) if w.type is ANY else w for w in rule.wildcards}
    match = Match(values, element, 1)
    premises = [exact(rule.guard(match))]

    def fold_to(term: Expr, of_type: Type) -> Expr:
        premises.append(fits(exact(term), of_type))  # Or else the rule does not fire.
        name = f"fold{len(premises)}"
        premises.append(EQ(exact(Variable(of_type, name)), exact(term)))
        return Variable(of_type, name)

    try:
        before, after = (instantiate(side, match, fold_to) for side in (rule.before, rule.after))
    except OverflowError:  # A literal does not fit, so the rule never fires at this type.
        return TRUE
    premises.append(does_not_overflow(before, NON_WRAPPING))
    return implies(
        all_of(premises), all_of([does_not_overflow(after, NON_WRAPPING), exact(EQ(before, after))])
    )
