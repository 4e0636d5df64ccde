"""Loop nests around guarded statements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from halide_ir.nodes import Block, For, LetStmt, LoopKind, Stmt
from halide_ir.strategies.bodies import CELLS, Bodies, Level, Nesting
from halide_ir.strategies.choices import Choices, check_depth
from halide_ir.strategies.guards import GUARD_KINDS, PARAMETERS, Axis, Guards, variable
from halide_ir.term import Term, as_expr, maximum, minimum
from halide_ir.types import INT32

_NAMES = "xyz"
_LONGEST = 10


def nests(*, kinds: Iterable[str] = GUARD_KINDS, max_depth: int = 3) -> st.SearchStrategy[Block]:
    """Nests of up to `max_depth` short loops, free of races, whose work is guarded.

    Guards join comparisons of the given `kinds`, from `GUARD_KINDS`, with `&&`, `||` and `!`.
    An iteration that is lost, repeated or moved is made to show in memory or in the calls.
    """
    chosen = [kinds] if isinstance(kinds, str) else list(kinds)
    if not chosen or any(kind not in GUARD_KINDS for kind in chosen):
        raise InvalidArgument(f"kinds takes some of {', '.join(GUARD_KINDS)}, not {chosen}")
    check_depth(max_depth, 1, len(CELLS))
    ordered = [kind for kind in GUARD_KINDS if kind in chosen]

    @st.composite
    def nest(draw: st.DrawFn) -> Block:
        return Block((_Generator(Choices(draw), ordered, max_depth).loop(Nesting()),))

    return nest()


class _Generator:
    def __init__(self, choose: Choices, kinds: Sequence[str], max_depth: int) -> None:
        self.choose = choose
        self.kinds = kinds
        self.max_depth = max_depth

    def loop(self, nesting: Nesting) -> For:
        depth, kind = len(nesting.levels), self.kind(nesting)
        # Concurrent iterations must not outnumber the places that keep their stores apart.
        most = CELLS[depth] if kind.is_concurrent else _LONGEST
        if kind.is_gpu:
            start, origin = Term(as_expr(0)), None
            extent = Term(as_expr(self.choose.number(1, most)))
            extent = maximum(minimum(variable("w"), most), 1) if self.choose.one_in(2) else extent
        else:
            start, origin = self.start(nesting, most)
            extent = self.extent(nesting, kind, most, unclamped=origin is None)
        name = _NAMES[depth]
        inside = Nesting((*nesting.levels, Level(name, kind)), (*nesting.axes, Axis(name, origin)))
        device = "CUDA" if kind.is_gpu else ""
        return For(name, start.expr, extent.expr, self.block(inside), kind, device)

    def kind(self, nesting: Nesting) -> LoopKind:
        if not self.choose.one_in(2 if nesting.is_concurrent else 4):
            return LoopKind.SERIAL
        around = {level.kind for level in nesting.levels}
        if around & {LoopKind.VECTORIZED, LoopKind.GPU_THREAD}:
            return LoopKind.UNROLLED
        if LoopKind.GPU_BLOCK in around:
            return self.choose.among(LoopKind.GPU_THREAD, LoopKind.GPU_BLOCK)
        return self.choose.among(
            LoopKind.PARALLEL, LoopKind.GPU_BLOCK, LoopKind.UNROLLED, LoopKind.VECTORIZED
        )

    def start(self, nesting: Nesting, most: int) -> tuple[Term, Term | None]:
        """A loop's min, and the origin of its axis."""
        match self.choose.number(0, 9):
            case 3 | 4:
                return Term(as_expr(self.choose.number(-6, 6))), None
            case 5 | 6:
                return variable("first"), variable("first")
            case 7 if nesting.axes:
                outer = self.choose.pick(nesting.axes)
                return variable(outer.name), outer.origin
            case 8:
                end = Term(as_expr(self.choose.among(INT32.highest - most + 1, INT32.lowest)))
                return end, end
        return Term(as_expr(0)), None

    def extent(self, nesting: Nesting, kind: LoopKind, most: int, unclamped: bool) -> Term:
        if kind in (LoopKind.VECTORIZED, LoopKind.UNROLLED):
            return Term(as_expr(self.choose.number(1, most)))
        match self.choose.number(0, 5):
            case 0 | 1:
                return Term(as_expr(most))
            case 2:
                return Term(as_expr(self.choose.number(-1, most)))
            case 3 if nesting.axes:
                extent = self.choose.pick(nesting.axes).offset + self.choose.number(0, 3)
            case _:
                extent = variable(self.choose.among("w", "n"))
        return extent if unclamped and not kind.is_concurrent else minimum(extent, most)

    def block(self, nesting: Nesting) -> Block:
        stmts: list[Stmt] = []
        for _ in range(2 if self.choose.one_in(5) else 1):
            if self.choose.one_in(5):
                let, nesting = self.let(nesting)
                stmts.append(let)
            bodies = Bodies(self.choose, self.kinds, nesting)
            if len(nesting.levels) < self.max_depth and self.choose.one_in(len(nesting.levels) + 1):
                loop = self.loop(nesting)
                stmts.append(bodies.guarded(loop) if self.choose.one_in(4) else loop)
            else:
                stmts += bodies.statements()
        return Block(tuple(stmts))

    def let(self, nesting: Nesting) -> tuple[Stmt, Nesting]:
        """Binds a small value. It may hide a let, a parameter or a serial loop's variable."""
        value = Guards(self.choose, self.kinds, nesting.axes).linear()
        serial = [level.name for level in nesting.levels if not level.kind.is_concurrent]
        name = self.choose.among("t", "t", "t", *PARAMETERS[:2], *serial)
        axes = [axis for axis in nesting.axes if axis.name != name]
        return LetStmt(name, value.expr), replace(nesting, axes=(*axes, Axis(name)))
