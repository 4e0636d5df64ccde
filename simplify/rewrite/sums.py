"""Rewrites sums, products and comparisons to their polynomial form, where that is safe."""

from __future__ import annotations

from collections.abc import Iterator

from halide_ir.nodes import EQ, NE, Add, Comparison, Expr, Mul, Sub
from halide_ir.traversal import walk
from halide_ir.types import IRTypeError, Type
from simplify.integers.exact import exact
from simplify.integers.intervals import constant_bounds
from simplify.integers.polynomial import Polynomial

_MAX_SIZE = 400
"""A larger sum is left to its parts, which keeps the whole pass linear."""


def collect_terms(node: Expr) -> Expr:
    """The normal form of `node`, which has no effects, if it is smaller and cannot overflow more.

    So `(x + 3) - x` becomes 3, but `(t - origin)*1000` is not multiplied out.
    """
    if not isinstance(node, Add | Sub | Mul | Comparison) or node.size > _MAX_SIZE:
        return node
    of_type = node.a.type
    if not of_type.is_integer or of_type.is_bool or of_type.lanes > 1:
        return node
    if isinstance(node, Comparison) and of_type.wraps and not isinstance(node, EQ | NE):
        return node
    if not any(isinstance(operand, Add | Sub | Mul) for operand in node.children) and (
        node.a is not node.b
    ):
        return node
    try:
        if isinstance(node, Comparison):
            gap = _reduced(Polynomial.of(node.a) - Polynomial.of(node.b), of_type)
            left, right = gap.sides()
            sides = (left, right - gap.offset) if left.terms else (left + gap.offset, right)
            result: Expr = node.with_children(side.to_expr(of_type) for side in sides)
        else:
            result = _reduced(Polynomial.of(node), of_type).to_expr(of_type)
    except IRTypeError:  # A coefficient does not fit.
        return node
    return result if result.size < node.size and _is_as_safe(result, node, of_type) else node


def _reduced(polynomial: Polynomial, of_type: Type) -> Polynomial:
    if not of_type.wraps:
        return polynomial
    half = 1 << (of_type.bits - 1)
    return Polynomial({m: (k + half) % (2 * half) - half for m, k in polynomial.terms.items()})


def _is_as_safe(new: Expr, old: Expr, of_type: Type) -> bool:
    """Whether each value that `new` computes was computed by `old`, or is plainly in range."""
    if of_type.wraps:
        return True
    computed = {Polynomial.of(step) for step in _steps(old)}
    return all(
        Polynomial.of(step) in computed or constant_bounds(exact(step)).within(of_type)
        for step in _steps(new)
    )


def _steps(root: Expr) -> Iterator[Expr]:
    nodes = walk(root, lambda n: n.children if n is root or isinstance(n, Add | Sub | Mul) else ())
    return (node for node in nodes if isinstance(node, Add | Sub | Mul))
