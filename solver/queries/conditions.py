"""Whether a condition holds, and what would make it hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from halide_ir.nodes import (
    FALSE,
    TRUE,
    Expr,
)
from halide_ir.types import INT32, INT64
from simplify.integers.exact import does_not_overflow, exact
from simplify.logic import implies, negation
from solver.lowering import Lowering, NotComputable
from solver.proving.facts import Facts
from solver.proving.verdict import Verdict
from solver.queries.arguments import (
    Interval,
    checked_condition,
    ends_of,
    facts_from,
    variable_in,
    writable_terms,
)
from solver.ranges.algebra import (
    without_negations,
)
from solver.ranges.projection import Projection, exists, with_witnesses
from solver.ranges.solving import weakened


def can_prove(
    condition: Expr, assume: Iterable[Expr] = (), *, budget: int | None = None
) -> Verdict:
    """Whether the condition is true wherever it is defined and the assumptions hold."""
    facts = facts_from(assume, budget)
    value = facts.scope.value(checked_condition(condition))
    return facts.verdict(implies(does_not_overflow(value, (INT32, INT64)), exact(value)))


def sufficient_for_not(condition: Expr, facts: Facts) -> Expr:
    """Program text that implies that `condition`, a value that may hold `exists`, is false."""
    projection = Projection()
    projected = without_negations(projection.project(condition, facts))
    necessary = weakened(projected, writable_terms(facts))
    if not facts.given(*projection.lemmas).proves(
        implies(with_witnesses(condition), necessary), nonlinear=True
    ):
        return FALSE
    for answer, claim in ((TRUE, negation(necessary)), (FALSE, necessary)):
        if facts.proves(claim):
            return answer
    try:
        return Lowering(facts).condition(negation(necessary))
    except NotComputable:
        return FALSE


def and_condition_over_domain(
    condition: Expr,
    domain: Mapping[str, Interval],
    assume: Iterable[Expr] = (),
    *,
    budget: int | None = None,
) -> Expr:
    """A sufficient condition, free of the domain's variables, for `condition` to hold all over it.

    An interval may mention the variables that come before it.
    """
    facts = facts_from(assume, budget)
    scope, ranges = facts.scope.nested(), []
    for name, interval in domain.items():
        variable = variable_in(name, condition)
        first, last = ends_of(variable, interval, scope)
        symbol = scope.fresh(variable.type, name)
        scope.look_through(name, symbol)
        ranges.append((symbol, first.to_expr(), (last - first + 1).to_expr()))
    fails = negation(exact(scope.value(checked_condition(condition))))
    for symbol, first_value, extent in reversed(ranges):
        fails = exists(symbol, first_value, extent, fails)
    return sufficient_for_not(fails, facts)
