"""Which terms count as the same value.

A term is an expression with no effects and no lets, whose loads name a version of their buffer.
Whether two are equal does not depend on where they stand.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Literal

from halide_ir.nodes import (
    Add,
    Expr,
    Mul,
    Node,
    Sub,
    Variable,
    constant_value,
)
from halide_ir.types import Type
from simplify.integers.polynomial import Polynomial, combined
from simplify.operations import ASSOCIATIVE, commutes, operation_of

Equivalence = Literal["syntactic", "commutative", "polynomial"] | Callable[[Expr, Expr], bool]

_MAX_OPERANDS = 64
"""A longer chain is taken apart no further, which keeps the cost linear."""


class Classes:
    """Sorts terms into classes of equal value. This one goes by syntax alone."""

    def __init__(self) -> None:
        self._representatives: dict[Expr, Expr] = {}

    def representative(self, term: Expr) -> Expr:
        """The first term seen of its class. The operands of `term` are representatives."""
        if term not in self._representatives:
            self._representatives[term] = self._find(term) if term.children else term
        return self._representatives[term]

    def _find(self, term: Expr) -> Expr:
        return term


class _Commutative(Classes):
    """Keys an operation on the multiset of its operands, through all of an associative chain."""

    def __init__(self) -> None:
        super().__init__()
        self._by_key: dict[Hashable, Expr] = {}
        self._chains: dict[Node, Counter[Expr]] = {}

    def _find(self, term: Expr) -> Expr:
        operation = operation_of(term)
        operands = Counter(term.children)
        if operation in ASSOCIATIVE and term.type.is_integer:
            chain: Counter[Expr] = Counter()
            for operand in term.children:
                is_link = operation_of(operand) == operation and operand in self._chains
                chain.update(self._chains[operand] if is_link else [operand])
            operands = self._chains[term] = chain if len(chain) <= _MAX_OPERANDS else operands
        elif not commutes(term):
            return term
        return self._by_key.setdefault((operation, frozenset(operands.items())), term)


class _Polynomial(_Commutative):
    def __init__(self) -> None:
        super().__init__()
        self._polynomials: dict[Expr, Polynomial] = {}

    def _find(self, term: Expr) -> Expr:
        if not (isinstance(term, Add | Sub | Mul) and term.type.is_integer):
            return super()._find(term)
        polynomial = combined(term, [self._polynomial(term.a), self._polynomial(term.b)])
        if (term,) in polynomial.terms:  # It is too large to multiply out.
            return super()._find(term)
        self._polynomials[term] = polynomial
        return self._by_key.setdefault((term.type, polynomial), term)

    def _polynomial(self, term: Expr) -> Polynomial:
        if (value := constant_value(term)) is not None:
            return Polynomial.constant(int(value))
        if term not in self._polynomials:
            # Atoms are sorted by their structure, which for a symbol costs nothing.
            symbol = Polynomial.atom(Variable(term.type, str(len(self._polynomials))))
            self._polynomials[term], self._by_key[term.type, symbol] = symbol, term
        return self._polynomials[term]


class _Pairwise(Classes):
    def __init__(self, are_equal: Callable[[Expr, Expr], bool]) -> None:
        super().__init__()
        self._are_equal = are_equal
        self._by_type: dict[Type, list[Expr]] = {}

    def _find(self, term: Expr) -> Expr:
        earlier = self._by_type.setdefault(term.type, [])
        for rival in earlier:
            if self._are_equal(rival, term):
                return rival
        earlier.append(term)
        return term


_BUILT_IN = {"syntactic": Classes, "commutative": _Commutative, "polynomial": _Polynomial}


def classes_for(equivalence: Equivalence) -> Classes:
    if callable(equivalence):
        return _Pairwise(equivalence)
    if not isinstance(equivalence, str) or equivalence not in _BUILT_IN:
        names = ", ".join(f'"{name}"' for name in _BUILT_IN)
        raise ValueError(f"the equivalence is {names} or a function, not {equivalence!r}")
    return _BUILT_IN[equivalence]()
