"""The normal form of sums and products: polynomials whose generators are opaque subterms."""

from __future__ import annotations

import functools
import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from halide_ir.bindings import free_variables
from halide_ir.nodes import Add, Cast, Expr, IntImm, Mul, Node, Sub, Variable
from halide_ir.traversal import fold
from halide_ir.types import EXACT, Type
from simplify.memo import Memo

Monomial = tuple[Expr, ...]
"""Its atoms in canonical order, each as often as its power."""

# An operation whose result would be larger than this stays an atom.
_MAX_TERMS = 64
_MAX_DEGREE = 8

RING_OPERATIONS = {Add, Sub, Mul}
_PLAIN_VALUES = (str, int, float, Type)


def _rank(node: Node, inner: list[tuple[int, str, int]]) -> tuple[int, str, int]:
    own = [value for value in node.fields.values() if isinstance(value, _PLAIN_VALUES)]
    name = node.name if isinstance(node, Variable) else inner[0][1] if inner else ""
    size = inner[0][0] if isinstance(node, Cast) else node.size
    return size, name, zlib.crc32(ascii((type(node).__name__, own, inner)).encode())


rank = Memo(_rank).of
"""A key that orders nodes the same way in every process: small ones first, then by name."""


class Polynomial:
    """Equal polynomials have equal values, over the integers and modulo any power of two.

    Sums merge the two tables of terms. Products, quotients and factors of polynomials that are not
    constant are computed in a sympy ring over their atoms.
    """

    __slots__ = ("_exact", "_hash", "offset", "terms", "value")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        """Keeps `terms`, which must not change afterwards."""
        if 0 in terms.values():
            terms = {monomial: factor for monomial, factor in terms.items() if factor}
        self.terms = terms
        self.offset = terms.get((), 0)
        self.value = self.offset if len(terms) == (self.offset != 0) else None
        """The constant that it is, if it is one."""
        self._hash: int | None = None
        self._exact: Expr | None = None

    @staticmethod
    def constant(value: int) -> Polynomial:
        return Polynomial({(): value})

    @staticmethod
    def atom(expr: Expr) -> Polynomial:
        return Polynomial({(expr,): 1})

    @staticmethod
    def of(expr: Expr) -> Polynomial:
        """`expr`, of an integer type, with every product multiplied out."""
        return _polynomials.of(expr)

    @staticmethod
    def in_variable(expr: Expr, name: str | None) -> Polynomial:
        """Like `of`, but a product that does not involve the variable stays as it is written."""

        def combine(node: Expr, parts: list[Polynomial]) -> Polynomial:
            nonlinear = type(node) is Mul and all(part.value is None for part in parts)
            if nonlinear and name not in free_variables(node):
                return Polynomial.atom(node)
            return combined(node, parts)

        return fold(expr, combine, _ring_operands)

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    @property
    def atoms(self) -> list[Expr]:
        atoms = {atom for monomial in self.terms for atom in monomial}
        return sorted(atoms, key=rank) if len(atoms) > 1 else list(atoms)

    @property
    def content(self) -> int:
        """The greatest common divisor of the coefficients, leaving out the offset."""
        return math.gcd(*[factor for monomial, factor in self.terms.items() if monomial])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __repr__(self) -> str:
        return str(self.to_expr())

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return self._plus(other, 1)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self._plus(other, -1)

    def _plus(self, other: Polynomial | int, sign: int) -> Polynomial:
        if isinstance(other, int):
            return Polynomial(self.terms | {(): self.offset + sign * other}) if other else self
        terms = self.terms.copy()
        for monomial, factor in other.terms.items():
            terms[monomial] = terms.get(monomial, 0) + sign * factor
        return Polynomial(terms) if other.terms else self

    def constant_above(self, other: Polynomial) -> int | None:
        """This less the other, if that is a constant."""
        is_constant = self.terms | {(): 0} == other.terms | {(): 0}
        return self.offset - other.offset if is_constant else None

    def __neg__(self) -> Polynomial:
        return self * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        scale = other if isinstance(other, int) else other.value
        if scale == 1:
            return self
        if scale is not None:
            return Polynomial({monomial: factor * scale for monomial, factor in self.terms.items()})
        assert isinstance(other, Polynomial)
        if self.value is not None:
            return other * self.value
        (a, b), back = _in_ring(self, other)
        return back(a * b)

    def __divmod__(self, divisor: Polynomial) -> tuple[Polynomial, Polynomial]:
        """The terms that `divisor` divides, divided by it, and what is left."""
        if (by := divisor.value) is not None:
            whole = {m: factor // by for m, factor in self.terms.items() if by and not factor % by}
            return Polynomial(whole), self - Polynomial(whole) * by
        (a, b), back = _in_ring(self, divisor)
        quotient, remainder = a.div(b)
        return back(quotient), back(remainder)

    def square_root(self) -> Polynomial | None:
        """A polynomial whose square this is, if there is one."""
        if self.value is not None:
            root = math.isqrt(max(self.value, 0))
            return Polynomial.constant(root) if root * root == self.value else None
        if self.degree % 2:
            return None
        (element,), back = _in_ring(self)
        scale, factors = element.sqf_list()
        result = Polynomial.constant(int(scale)).square_root()
        if result is None or any(power % 2 for _, power in factors):
            return None
        return math.prod([back(factor ** (power // 2)) for factor, power in factors], start=result)

    def coefficients(self, atom: Expr) -> list[Polynomial]:
        """The coefficient of each power of `atom`, from the power 0 to the highest."""
        powers: list[dict[Monomial, int]] = [{}]
        for monomial, factor in self.terms.items():
            power = monomial.count(atom)
            powers += [{} for _ in range(power + 1 - len(powers))]
            powers[power][tuple(other for other in monomial if other is not atom)] = factor
        return [Polynomial(terms) for terms in powers]

    def sides(self) -> tuple[Polynomial, Polynomial]:
        """The terms that are added, and those that are subtracted. The offset is in neither."""
        added = {monomial: k for monomial, k in self.terms.items() if monomial and k > 0}
        subtracted = {monomial: -k for monomial, k in self.terms.items() if monomial and k < 0}
        return Polynomial(added), Polynomial(subtracted)

    def summands(self) -> list[tuple[Monomial, int]]:
        """In the order that a person writes them: added, subtracted, and the constant last.

        The constant leads if nothing else is added, as in `7 - x`.
        """
        variable = [term for term in self.terms.items() if term[0]]
        if len(variable) > 1:
            variable.sort(key=lambda term: (term[1] < 0, -len(term[0]), [*map(rank, term[0])]))
        if not self.offset:
            return variable
        leads = variable and variable[0][1] < 0
        return [((), self.offset), *variable] if leads else [*variable, ((), self.offset)]

    def to_expr(self, of_type: Type = EXACT) -> Expr:
        """Raises IRTypeError if a coefficient does not fit the type."""
        if of_type is not EXACT:
            return sum_of(self.summands(), of_type)
        self._exact = self._exact or sum_of(self.summands(), EXACT)
        return self._exact


def sum_of(summands: Iterable[tuple[Monomial, int]], of_type: Type) -> Expr:
    total: Expr | None = None
    for monomial, factor in summands:
        if not monomial and total is None:
            total = IntImm(of_type, factor)
            continue
        scale = [IntImm(of_type, abs(factor))] if abs(factor) != 1 or not monomial else []
        product = functools.reduce(Mul, [*monomial, *scale])
        if factor < 0:
            total = Sub(total or IntImm(of_type, 0), product)
        else:
            total = Add(total, product) if total else product
    return total or IntImm(of_type, 0)


def _ring_operands(node: Expr) -> Sequence[Node]:
    return node.children if type(node) in RING_OPERATIONS else ()


def combined(node: Expr, parts: list[Polynomial]) -> Polynomial:
    """The polynomial of `node`, given those of its operands if it is a sum or a product."""
    if type(node) is IntImm:
        return Polynomial.constant(node.value)
    if parts:
        a, b = parts
        if type(node) is not Mul:
            if len(a.terms) + len(b.terms) <= _MAX_TERMS:
                return a + b if type(node) is Add else a - b
        elif len(a.terms) * len(b.terms) <= _MAX_TERMS and a.degree + b.degree <= _MAX_DEGREE:
            product = a * b
            if all(factor.bit_length() <= 256 for factor in product.terms.values()):
                return product
    return Polynomial.atom(node)


_polynomials = Memo(combined, _ring_operands)


@functools.cache
def _ring(generators: int) -> Any:
    from sympy import ZZ
    from sympy.polys.rings import PolyRing

    return PolyRing([f"a{index}" for index in range(generators)], ZZ)


def _in_ring(*polynomials: Polynomial) -> tuple[list[Any], Callable[[Any], Polynomial]]:
    """The polynomials as elements of one ring, and the way back."""
    atoms = sorted({a for p in polynomials for monomial in p.terms for a in monomial}, key=rank)
    ring = _ring(len(atoms))

    def monomial_of(powers: tuple[int, ...]) -> Monomial:
        return tuple(atom for atom, power in zip(atoms, powers, strict=True) for _ in range(power))

    def back(element: Any) -> Polynomial:
        return Polynomial({monomial_of(powers): int(factor) for powers, factor in element.items()})

    tables = [{tuple(map(m.count, atoms)): k for m, k in p.terms.items()} for p in polynomials]
    return [ring.from_dict(table) for table in tables], back
