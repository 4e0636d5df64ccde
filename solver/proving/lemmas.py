"""Truths about products and remainders, for every integer. The tests have Z3 prove each.

Proofs treat each product as an unknown of its own, which keeps them linear and quick. Whoever
makes a nonlinear step hands over the instance of a lemma that justifies it.
"""

from __future__ import annotations

from halide_ir.nodes import Expr
from halide_ir.term import Term, maximum, select
from simplify.logic import all_of, implies


def _given(premise: Term, conclusion: Term) -> Expr:
    return implies(premise.expr, conclusion.expr)


def sign_of_product(first: Expr, second: Expr) -> Expr:
    """A product has the sign of its factors, and unless it is 0, is no smaller than either."""
    u, v = Term(first), Term(second)
    product = u * v
    return all_of(
        [
            _given((u == 0) | (v == 0), product == 0),
            _given((u > 0) & (v > 0), product >= u + v - 1),
            _given((u < 0) & (v < 0), product >= -1 - u - v),
            _given((u > 0) & (v < 0), product <= v - u + 1),
            _given((u < 0) & (v > 0), product <= u - v + 1),
        ]
    )


def remainders_add(first: Expr, second: Expr, modulus: Expr) -> Expr:
    """The remainder of a sum follows from those of its parts, and that of a small number is plain."""
    u, v, m = Term(first), Term(second), Term(modulus)
    size = maximum(maximum(m, -m), 1)
    total = u % m + v % m
    carried = (u + v) % m == select(total < size, total, total - size)
    small = [
        _given((n >= -size) & (n <= size), n % m == select(n < 0, n + size, select(n < size, n, 0)))
        for n in (u, v, u + v)
    ]
    return all_of([carried.expr, *small])


def remainder_of_quotient(number: Expr, divisor: Expr, shift: Expr, modulus: Expr) -> Expr:
    """Counting blocks of `divisor` modulo `modulus` is finding the block within one period."""
    n, d, c, m = Term(number), Term(divisor), Term(shift), Term(modulus)
    return _given((d > 0) & (m > 0), (n // d + c) % m == (n + c * d) % (d * m) // d)
