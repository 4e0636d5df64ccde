"""The one form of a loop's bounds: clamp both ends to the old range, then subtract."""

from __future__ import annotations

from halide_ir.nodes import Block, Expr, For, IntImm, Stmt
from halide_ir.text.dialect import extent_from_max
from simplify.integers.exact import fits
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of, implies
from solver.lowering import NotComputable
from solver.ranges.algebra import at_most, greatest, least
from solver.ranges.ordering import Range
from trim_noops.rewrite.cursor import Cursor


def start_and_count(range_: Range, cursor: Cursor) -> tuple[Polynomial, Polynomial]:
    """The clamps matter only to an empty range, so each is left out if all fits without it."""
    domain, first, end = cursor.draft.summary.domain, range_.first, range_.last + 1
    limit = domain.last + 1
    is_clamped = not cursor.fits(first)
    start = least(first, limit) if is_clamped else first
    if is_clamped and not cursor.facts.proves(at_most(domain.first, start)):
        start = greatest(start, domain.first)
    if is_clamped and not cursor.fits(start):
        raise NotComputable(first.to_expr())
    start = start if start == domain.first else cursor.named(start, "first")
    if not is_clamped:
        count = min(end - start, end - first, key=lambda count: count.to_expr().size)
        if can_count(start, count, cursor):
            return start, count
    if is_clamped and not cursor.facts.proves(at_most(end, greatest(limit, start))):
        end = least(end, limit)
    if not can_count(start, count := greatest(end, start) - start, cursor):
        raise NotComputable(range_.last.to_expr())
    return start, count


def can_count(start: Polynomial, count: Polynomial, cursor: Cursor) -> bool:
    draft, domain = cursor.draft, cursor.draft.summary.domain

    def fit(*values: Polynomial) -> Expr:
        return all_of(fits(value.to_expr(), draft.type) for value in values)

    stop = start + count
    lowest, highest = map(Polynomial.constant, (draft.type.lowest, draft.type.highest))
    claims = [fit(count), at_most(lowest, stop), at_most(stop - 1, highest)]
    if draft.context.target.has_inclusive_ends:
        # The text has only the last value. A node works out an extent, as the old loop's did.
        old = domain.extent
        claims = [fit(stop - 1), implies(fit(old), fit(count - 1, count))]
    return cursor.facts.proves(all_of(claims), nonlinear=True)


def loop_over(
    start: Polynomial, count: Polynomial, cursor: Cursor, name: str, body: list[Stmt]
) -> For:
    """A loop of the old one's kind."""
    draft, first = cursor.draft, cursor.index(start)
    if draft.context.target.has_inclusive_ends and count.value is None:
        extent = extent_from_max(first, cursor.index(start + count - 1))
    else:
        extent = cursor.index(count)
    if not (draft.rules.may_vary or extent is draft.loop.extent or isinstance(extent, IntImm)):
        raise NotComputable(count.to_expr())
    return draft.loop.replace(name=name, min=first, extent=extent, body=Block(tuple(body)))
