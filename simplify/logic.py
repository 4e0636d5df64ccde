"""Building and taking apart scalar conditions. These drop operands, so give them no effects."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import reduce

from halide_ir.nodes import EQ, FALSE, GE, GT, LE, LT, NE, TRUE, And, Comparison, Expr, Not, Or
from halide_ir.traversal import walk

_OPPOSITES: dict[type, type[Comparison]] = {EQ: NE, NE: EQ, LT: LE, LE: LT, GT: LE, GE: LT}


def operands_of(connective: type[And | Or], condition: Expr) -> list[Expr]:
    """The distinct conjuncts, or disjuncts, from left to right."""
    if type(condition) is not connective:
        return [condition]
    nodes = walk(condition, lambda node: node.children if type(node) is connective else ())
    return [node for node in nodes if type(node) is not connective]  # type: ignore[misc]


def _join(connective: type[And | Or], neutral: Expr, conditions: Iterable[Expr]) -> Expr:
    parts = dict.fromkeys(conditions)
    parts.pop(neutral, None)
    decisive = FALSE if neutral is TRUE else TRUE
    if decisive in parts or (len(parts) > 1 and _has_opposites(parts)):
        return decisive
    return reduce(connective, parts) if parts else neutral


def _has_opposites(parts: Collection[Expr]) -> bool:
    comparisons = {(type(part), part.children) for part in parts}
    for kind, operands in comparisons:
        if kind is Not:
            has_opposite = operands[0] in parts
        elif kind is LT:
            has_opposite = (LE, operands[::-1]) in comparisons and operands[0].type.is_integer
        else:
            has_opposite = kind is EQ and (NE, operands) in comparisons
        if has_opposite:
            return True
    return False


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _join(And, TRUE, conditions)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _join(Or, FALSE, conditions)


def implies(premise: Expr, conclusion: Expr) -> Expr:
    return any_of([negation(premise), conclusion])


def choose(condition: Expr, if_true: Expr, if_false: Expr) -> Expr:
    """`select` on conditions, spelt with connectives."""
    if if_true is if_false:
        return if_true
    if if_true is TRUE:
        return any_of([condition, if_false])
    if if_false is TRUE:
        return implies(condition, if_true)
    return any_of([all_of([condition, if_true]), all_of([negation(condition), if_false])])


def negation(condition: Expr) -> Expr:
    """The opposite, one level deep. An order on floats stays under `!`, because of NaN."""
    if type(condition) is Not:
        return condition.a
    if opposite := _OPPOSITES.get(type(condition)):
        a, b = condition.a, condition.b  # type: ignore[attr-defined]
        if opposite is EQ or opposite is NE:
            return opposite(a, b)
        if a.type.is_integer:
            return opposite(b, a) if type(condition) in (LT, LE) else opposite(a, b)
    return FALSE if condition is TRUE else TRUE if condition is FALSE else Not(condition)
