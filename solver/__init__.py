"""Questions about integers, answered with Z3."""

from solver.proving.verdict import Proved, Refuted, Unknown, Verdict
from solver.queries.arguments import Interval
from solver.queries.bounds import bounds_of_expr
from solver.queries.conditions import and_condition_over_domain, can_prove
from solver.queries.solutions import (
    solve_expression,
    solve_for_inner_interval,
    solve_for_outer_interval,
)
from solver.rules import check_rule

__all__ = [
    "Interval",
    "Proved",
    "Refuted",
    "Unknown",
    "Verdict",
    "and_condition_over_domain",
    "bounds_of_expr",
    "can_prove",
    "check_rule",
    "solve_expression",
    "solve_for_inner_interval",
    "solve_for_outer_interval",
]
