"""Building and taking apart scalar conditions. These drop operands, so give them no effects."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import reduce

from halide_ir.nodes import EQ, FALSE, GE, GT, LE, LT, NE, TRUE, And, Expr, Not, Or
from halide_ir.traversal import walk


def operands_of(connective: type[And | Or], condition: Expr) -> list[Expr]:
    """The distinct conjuncts, or disjuncts, from left to right."""
    nodes = walk(condition, lambda node: node.children if type(node) is connective else ())
    return [node for node in nodes if isinstance(node, Expr) and type(node) is not connective]


def _join(connective: type[And | Or], neutral: Expr, conditions: Iterable[Expr]) -> Expr:
    parts = dict.fromkeys(conditions)
    parts.pop(neutral, None)
    decisive = FALSE if neutral is TRUE else TRUE
    if decisive in parts or (len(parts) > 1 and _has_opposites(parts)):
        return decisive
    return reduce(connective, parts) if parts else neutral


def _has_opposites(parts: Collection[Expr]) -> bool:
    shapes = {(type(part), *part.children) for part in parts}
    return any(
        (Not, part) in shapes
        or (type(part) is EQ and (NE, part.a, part.b) in shapes)
        or (type(part) is LT and part.a.type.is_integer and (LE, part.b, part.a) in shapes)
        for part in parts
    )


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
    match condition:
        case Not(operand):
            return operand
        case EQ(a, b):
            return NE(a, b)
        case NE(a, b):
            return EQ(a, b)
        case LT(a, b) | GT(b, a) if a.type.is_integer:
            return LE(b, a)
        case LE(a, b) | GE(b, a) if a.type.is_integer:
            return LT(b, a)
    return FALSE if condition is TRUE else TRUE if condition is FALSE else Not(condition)
