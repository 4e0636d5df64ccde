"""Ways to write a range as a start and a count that both fit int32."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from halide_ir.nodes import (
    TRUE,
    Expr,
)
from halide_ir.types import INT32
from simplify.integers.exact import fits
from simplify.integers.intervals import constant_bounds
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of, implies
from solver.ranges.algebra import (
    ZERO,
    at_most,
    greatest,
    least,
)
from solver.ranges.ordering import Range
from solver.ranges.piece import Domain
from trim_noops.trimming.writing.site import Site

_LOWEST, _HIGHEST = Polynomial.constant(INT32.lowest), Polynomial.constant(INT32.highest)


@dataclass(frozen=True)
class Counting:
    domain: Domain
    is_old: bool
    """Whether the input has a loop over this domain."""
    is_main: bool
    """Whether the dialect prints a loop's last value in place of its count."""

    def starts(self, first: Polynomial) -> Iterator[Polynomial]:
        """Where a range is empty, any start will do. These clamp it ever more, for int32's sake."""
        yield first
        yield (not_after := least(first, self.domain.last + 1))
        yield greatest(not_after, self.domain.first)
        yield least(first, _HIGHEST)
        yield greatest(least(first, _HIGHEST), _LOWEST)

    def count(
        self, range_: Range, start: Polynomial, name: Polynomial, site: Site
    ) -> Polynomial | None:
        """How many steps from `start` make up the range. In the result, `name` stands for it."""
        first, end, limit = range_.first, range_.last + 1, self.domain.last + 1
        shift = name - 1 if self.is_main else ZERO  # From a count to what the dialect prints.

        def is_right(count: Callable[[Polynomial], Polynomial]) -> bool:
            if not self._can_count(count(name), site):
                return False
            stop = start + count(start)
            is_same = Range(first, range_.last).equals(Range(start, stop - 1))
            may_underflow = self.is_main or constant_bounds(start.to_expr()).low < 0
            no_underflow = at_most(_LOWEST + self.is_main, stop) if may_underflow else TRUE
            return site.facts.proves(all_of([is_same, no_underflow]), is_likely=True)

        plain: list[Callable[[Polynomial], Polynomial]] = [lambda s: end - s, lambda _: end - first]
        plain.sort(key=lambda count: count(name).to_expr().size)
        clamped = [lambda s: greatest(end - s, ZERO), lambda s: greatest(end, s) - s]
        last_resorts = [
            lambda _: greatest(end - first, ZERO),
            lambda s: greatest(least(end, limit), s) - s,
        ]
        # A clamp can save going to int64 only where the plain count is too large, or has no name.
        groups = [plain, clamped, last_resorts]
        for counts in groups if start == first else [[*plain, *clamped, *last_resorts]]:
            printed = (count(name) + shift for count in counts if is_right(count))
            if (best := site.lowering.cheapest(printed)) is not None:
                return best - shift
        return None

    def _can_count(self, count: Polynomial, site: Site) -> bool:
        if not self.is_main:
            return site.fits(count)
        # That dialect's text has no extent. A node works one out, as the old loop's node did.
        old = self.domain.last - self.domain.first + 1 if self.is_old else ZERO
        return site.facts.proves(implies(_is_extent(old), _is_extent(count)), nonlinear=True)


def _is_extent(count: Polynomial) -> Expr:
    """That `(last - first) + 1` gives this count with no overflow."""
    return all_of(fits(step.to_expr(), INT32) for step in (count - 1, count))
