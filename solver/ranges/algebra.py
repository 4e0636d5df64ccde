"""Builds exact terms and conditions from polynomials, in a tidy form. Needs no facts."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable

from halide_ir.bindings import free_variables
from halide_ir.nodes import (
    EQ,
    FALSE,
    LE,
    LT,
    NE,
    TRUE,
    And,
    Div,
    Expr,
    Max,
    Min,
    Mod,
    Mul,
    Node,
    Not,
    Or,
    Select,
)
from halide_ir.traversal import Recursion, fold, run
from simplify.integers import exact
from simplify.integers.intervals import constant_bounds, divide, exact_operands
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of, any_of, negation

ZERO, ONE = Polynomial.constant(0), Polynomial.constant(1)
_CACHE_SIZE = 4096
_MAX_CANDIDATES = 64
Extremum = type[Min] | type[Max]


@functools.lru_cache(maxsize=_CACHE_SIZE)
def polynomial(term: Expr) -> Polynomial:
    """Keeps products as they are written: they read better, and overflow less, that way."""
    return Polynomial.in_variable(term, None)


def lone_atom(value: Polynomial) -> Expr | None:
    """The atom, if the polynomial is that atom plus a constant."""
    monomials = [(monomial, factor) for monomial, factor in value.terms.items() if monomial]
    is_lone = len(monomials) == 1 and len(monomials[0][0]) == 1 and monomials[0][1] == 1
    return monomials[0][0][0] if is_lone else None


def mentions(value: Polynomial, name: str) -> bool:
    return any(name in free_variables(atom) for monomial in value.terms for atom in monomial)


def _decided(condition: Expr) -> Expr:
    truth = constant_bounds(condition).value
    return condition if truth is None else TRUE if truth else FALSE


def _sides(gap: Polynomial) -> tuple[Polynomial, Polynomial]:
    """`low` and `high`, with no subtraction between unknowns, such that gap = high - low."""
    high, low = gap.sides()
    if not high.terms or (low.terms and gap.offset > 0):
        return low, high + gap.offset
    return low - gap.offset, high


@functools.lru_cache(maxsize=_CACHE_SIZE)
def at_most(a: Polynomial, b: Polynomial) -> Expr:
    gap = b - a
    if gap.value is not None:
        return TRUE if gap.value >= 0 else FALSE
    # A quotient against a constant is its numerator against another.
    for sign in (1, -1) if len(gap.terms) == 1 + bool(gap.offset) else ():
        quotient = lone_atom(gap * sign)
        if type(quotient) is Div and (divisor := polynomial(quotient.b).value or 0) > 0:
            gap = polynomial(quotient.a) * sign + gap.offset * divisor + (divisor - 1) * (sign < 0)
            break
    if gap.content > 1:
        gap = floor_div(gap, Polynomial.constant(gap.content))
    is_strict = gap.offset == -1
    low, high = _sides(gap + is_strict)
    return _decided((LT if is_strict else LE)(low.to_expr(), high.to_expr()))


def equal(a: Polynomial, b: Polynomial) -> Expr:
    low, high = _sides(a - b)
    if high.value is not None:
        low, high = high, low
    return _decided(EQ(high.to_expr(), low.to_expr()))


def floor_div(a: Polynomial, b: Polynomial) -> Polynomial:
    """The IR's division. An unknown divisor must not be 0 where the result matters."""
    if b.value is None:
        whole, rest = divmod(a, b)
        if len(rest.terms) >= len(a.terms):
            whole, rest = ZERO, a
    elif b.value <= 0:
        return -floor_div(a, -b) if b.value else ZERO
    else:
        whole, rest = divmod(a, b)
        if rest.value is not None:
            return whole + divide(rest.value, b.value)
        if (common := math.gcd(rest.content, b.value)) > 1:
            rest = Polynomial({monomial: k // common for monomial, k in rest.terms.items()})
            b = Polynomial.constant(b.value // common)
    return whole + _atom(Div(rest.to_expr(), b.to_expr())) if rest.terms else whole


def ceil_div(a: Polynomial, b: Polynomial) -> Polynomial:
    """For a positive divisor."""
    quotient, rest = divmod(a, b)
    return floor_div(a - 1, b) + 1 if rest.terms else quotient


def reduced(a: Polynomial, modulus: int) -> Polynomial:
    """A simpler polynomial that leaves the same remainder."""
    total = Polynomial.constant(a.offset % modulus)
    for monomial, factor in a.terms.items():
        if not monomial:
            continue
        factor %= modulus
        factor -= modulus * (factor > modulus // 2)
        inner = monomial[0] if len(monomial) == 1 else None
        period = polynomial(inner.b).value if isinstance(inner, Mod) else None
        if isinstance(inner, Mod) and period and period * factor % modulus == 0:
            total = reduced(total + polynomial(inner.a) * factor, modulus)
        else:
            total += Polynomial({monomial: factor})
    return total


def remainder(a: Polynomial, b: Polynomial) -> Polynomial:
    if b.value is not None:
        b = Polynomial.constant(max(abs(b.value), 1))
        a = reduced(a, b.offset)
    return _atom(Mod(a.to_expr(), b.to_expr())) if a.terms else ZERO


def square_root(a: Polynomial) -> Polynomial:
    return _atom(exact.square_root(a.to_expr()))


def product(a: Polynomial, b: Polynomial) -> Polynomial:
    """Not multiplied out."""
    if a.value is not None or b.value is not None:
        return a * b
    return Polynomial.atom(Mul(a.to_expr(), b.to_expr()))


def _atom(term: Expr) -> Polynomial:
    value = constant_bounds(term).value
    return Polynomial.atom(term) if value is None else Polynomial.constant(value)


def candidates(kind: Extremum, value: Polynomial) -> list[Polynomial]:
    """The values of which `value` is the min, or the max; just itself if it is neither."""
    found: list[Polynomial] = []
    todo = [value]
    while todo:
        current = todo.pop()
        atom = lone_atom(current)
        if isinstance(atom, kind) and len(found) + len(todo) < _MAX_CANDIDATES:
            todo += [polynomial(side) + current.offset for side in (atom.b, atom.a)]
        else:
            found.append(current)
    return found


def extremum(kind: Extremum, values: Iterable[Polynomial]) -> Polynomial:
    """Leaves out a value that another one beats by a constant. Constants come last."""
    best: dict[Polynomial, Polynomial] = {}
    for value in [candidate for each in values for candidate in candidates(kind, each)]:
        rival = best.setdefault(value - value.offset, value)
        if (value.offset < rival.offset) == (kind is Min):
            best[value - value.offset] = value
    ordered = sorted(best.values(), key=lambda value: value.value is not None)
    if len(ordered) == 1:
        return ordered[0]
    return _atom(functools.reduce(kind, [value.to_expr() for value in ordered]))


def least(*values: Polynomial) -> Polynomial:
    return extremum(Min, values)


def greatest(*values: Polynomial) -> Polynomial:
    return extremum(Max, values)


def either(condition: Expr, if_true: Polynomial, if_false: Polynomial) -> Polynomial:
    if condition is TRUE or if_true == if_false:
        return if_true
    if condition is FALSE:
        return if_false
    if isinstance(condition, Not):
        return either(condition.a, if_false, if_true)
    return Polynomial.atom(Select(condition, if_true.to_expr(), if_false.to_expr()))


def replaced(term: Expr, old: Expr, new: Expr) -> Expr:
    return substituted(term, {old: new})


def substituted(term: Expr, values: dict[Node, Expr]) -> Expr:
    """Does not look inside leaves. Adds each subterm's result to `values`, for later calls."""
    return fold(term, _rebuilt, exact_operands, values)


def _rebuilt(node: Expr, parts: list[Expr]) -> Expr:
    return node.with_children(parts) if parts else node


def _negated_leaf(leaf: Expr) -> Expr:
    return negation(leaf) if leaf in (TRUE, FALSE) else Not(leaf)


def without_negations(condition: Expr) -> Expr:
    """The same condition, with `!` only on leaves."""
    memo: dict[tuple[Expr, bool], Expr] = {}

    def visit(node: Expr, negate: bool) -> Recursion[Expr]:
        if (node, negate) not in memo:
            if type(node) is Not:
                result = yield visit(node.a, not negate)
            elif type(node) is And or type(node) is Or:
                parts = [(yield visit(node.a, negate)), (yield visit(node.b, negate))]
                result = all_of(parts) if isinstance(node, And) != negate else any_of(parts)
            elif type(node) in (EQ, NE, LT, LE) and exact_operands(node):
                result = _decided(negation(node) if negate else node)
            else:
                result = _negated_leaf(node) if negate else node
            memo[node, negate] = result
        return memo[node, negate]

    return run(visit(condition, False))
