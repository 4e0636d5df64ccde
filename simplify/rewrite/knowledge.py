"""What a rewrite may take for granted at one place in a program."""

from __future__ import annotations

from typing import Self

from halide_ir.nodes import Expr, Stmt
from simplify.integers.exact import exact
from simplify.integers.intervals import constant_bounds


class Knowledge:
    """Goes by types and constants alone, so it learns nothing from a walk. A subclass may."""

    def holds(self, condition: Expr) -> bool:
        """True only if the condition, which has no effects, is true here in every lane."""
        return constant_bounds(exact(condition)).low == 1

    def under(self, name: str, value: Expr) -> Self:
        """What is known in the body of a let expression."""
        return self

    def entering(self, stmt: Stmt, branch: int = 0) -> Self:
        """What is known at the start of one of the blocks of `stmt`, which stands here."""
        return self

    def reaching(self, stmt: Stmt) -> None:
        """Forget what calls in the statement's own expressions may change."""

    def passing(self, stmt: Stmt) -> None:
        """Move on to after `stmt`."""
