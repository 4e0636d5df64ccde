"""Everything that a caller can ask of one run of the pass."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from halide_ir.nodes import Expr
from halide_ir.term import Term
from halide_ir.text.dialect import DIALECTS
from solver.proving.certificate import Certificate
from solver.proving.prover import checked_budget


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `trim_no_ops` for the public ones."""

    exact: bool = False
    drop_prints: bool = False
    assume: tuple[str | Expr, ...] = ()
    budget: int | None = None
    dialect: str = "21"
    follows_halide: bool = False
    """Whether Halide has trimmed the program already, so that only guards are worth a look."""
    certificate: Certificate | None = None

    def __post_init__(self) -> None:
        checked_budget(self.budget)
        if self.dialect not in DIALECTS:
            raise ValueError(f'the dialect is "21" or "main", not {self.dialect!r}')


def as_tuple(assume: str | Expr | Iterable[str | Expr]) -> tuple[str | Expr, ...]:
    """Callers may give one assumption on its own, and the builder's terms for nodes."""
    given = [assume] if isinstance(assume, str | Expr | Term) else assume
    return tuple(each.expr if isinstance(each, Term) else each for each in given)
