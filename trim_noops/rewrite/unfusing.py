"""Undoes the fusing of two loops, so that guards on `x / n` and `x % n` become plain ones."""

from __future__ import annotations

from collections.abc import Iterator

from halide_ir.nodes import TRUE, Block, Div, Expr, If, LetStmt, LoopKind, Mod, Stmt, Variable
from halide_ir.traversal import walk
from simplify.integers.exact import exact
from simplify.integers.polynomial import Polynomial
from simplify.logic import negation
from solver.lemmas import sign_of_product
from solver.lowering import NotComputable
from solver.ranges.algebra import ONE, ZERO, at_most, ceil_div, floor_div, greatest, least, product
from solver.ranges.ordering import Range, tightened
from trim_noops.model import Chunks, Run, Summary
from trim_noops.rewrite.bounds import can_count, loop_over
from trim_noops.rewrite.cursor import Cursor
from trim_noops.sites import sites_of


def in_chunks(chunks: Chunks, cursor: Cursor) -> list[Stmt]:
    """A nest that runs the same iterations in order, if the size is positive; else the old loop."""
    draft, is_positive = cursor.draft, at_most(ONE, chunks.size)
    if cursor.facts.proves(is_positive):
        return _nest(chunks, Run(TRUE), cursor)
    nest = _nest(chunks, Run(is_positive), cursor.nested(is_positive))
    old = draft.loop.replace(body=Block((draft.visit(Run(negation(is_positive))),)))
    return [If(cursor.lowering.condition(is_positive), Block(tuple(nest)), Block((old,)))]


def _nest(chunks: Chunks, run: Run, cursor: Cursor) -> list[Stmt]:
    draft, (shift, size, _) = cursor.draft, chunks
    domain = draft.summary.domain
    x, low, high = (Polynomial.of((value + shift).to_expr()) for value in domain)
    (outer_name, chunk), (inner_name, within) = cursor.counter("chunk"), cursor.counter("within")
    outer = Range(floor_div(low, size), ceil_div(high + 1, size) - 1)
    parts = {Div: Div(x.to_expr(), size.to_expr()), Mod: Mod(x.to_expr(), size.to_expr())}

    def with_signs(place: Cursor, *factors: Polynomial) -> Cursor:
        lemmas = [sign_of_product(size.to_expr(), factor.to_expr()) for factor in factors]
        place.hint(*lemmas)
        place.learn(*lemmas)
        return place

    def bounds(range_: Range, place: Cursor) -> tuple[Polynomial, Polynomial]:
        range_ = tightened(range_, place.facts)
        count = range_.extent
        for form in (count, greatest(count, ZERO)):
            if can_count(range_.first, form, place):
                return range_.first, form
        raise NotComputable(count.to_expr())

    with_signs(cursor, outer.first, outer.last)
    factors = chunk, chunk - outer.first, outer.last - chunk, Polynomial.of(parts[Div]) - chunk
    in_chunk = with_signs(cursor.nested(outer.contains(chunk)), *factors)
    start = product(chunk, size)
    inner = Range(greatest(low - start, ZERO), least(high - start, size - 1))
    position = in_chunk.nested(inner.contains(within)).index(start + within - shift)

    names: dict[type, Variable] = {
        Div: Variable(draft.type, outer_name),
        Mod: Variable(draft.type, inner_name),
    }
    run = run._replace(
        steps={names[kind].name: part for kind, part in parts.items()},
        respelling={node: names[type(node)] for node in _divisions(draft.summary, x, size)},
    )
    body = [LetStmt(draft.loop.name, position), draft.visit(run)]
    row = loop_over(*bounds(inner, in_chunk), in_chunk, inner_name, body)
    rows = [*in_chunk.stmts, row.replace(kind=LoopKind.SERIAL)]
    return [*cursor.stmts, loop_over(*bounds(outer, cursor), cursor, outer_name, rows)]


def _divisions(summary: Summary, number: Polynomial, size: Polynomial) -> Iterator[Expr]:
    """The quotients and remainders of the one by the other that the body has."""
    wanted = number, Polynomial.of(size.to_expr())
    for site in sites_of(summary.loop.body, summary.inside.scope):
        for node in (node for operand in site.operands for node in walk(operand)):
            if (
                isinstance(node, Div | Mod)
                and node.type is summary.loop.min.type
                and not node.traits
            ):
                values = (Polynomial.of(exact(site.scope.value(part))) for part in node.children)
                if tuple(values) == wanted:
                    yield node
