"""The operation that a node applies, and which operations take their operands in any order."""

from __future__ import annotations

from halide_ir.nodes import EQ, NE, Add, And, Call, Expr, Max, Min, Mul, Node, Or

ASSOCIATIVE = {Add, Mul, Min, Max, And, Or, "bitwise_and", "bitwise_or", "bitwise_xor"}
"""On integers. Floats round at each step."""
COMMUTATIVE = ASSOCIATIVE | {EQ, NE, "saturating_add", "strict_add", "strict_mul"}
"""On floats, only up to NaN and the sign of zero."""


def operation_of(node: Node) -> object:
    """The name of a call, and the class of anything else."""
    return node.name if type(node) is Call else type(node)


def commutes(term: Expr) -> bool:
    """Whether swapping its two operands, if they have no effects, changes nothing."""
    operation = operation_of(term)
    return operation in (COMMUTATIVE if term.type.is_integer else (Add, Mul))
