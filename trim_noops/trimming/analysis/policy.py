"""Which cuts are allowed: by the kind of loop, by the growth of the code, and by what pays."""

from __future__ import annotations

from halide_ir.nodes import Block, For, LoopKind, Trait, constant_value
from trim_noops.trimming.analysis.liveness import Work
from trim_noops.trimming.analysis.planning import Allowance
from trim_noops.trimming.options import Options
from trim_noops.trimming.place import Place

MAX_RANGES = 6
SHORT_LOOP = 8
_LEAST_ROOM = 600


def is_worth_a_look(work: Work, options: Options) -> bool:
    """Where Halide has been, a nest with no guard can lose only a few empty inner loops."""
    if work is Work.UNLESS_LOOPS_ARE_EMPTY:
        return options.exact or not options.follows_halide
    return work is Work.GUARDED


class Policy:
    def __init__(self, program: Block, options: Options) -> None:
        self.exact = options.exact
        self.room = max(program.size, _LEAST_ROOM)
        """How many more nodes copies of bodies may add."""

    def is_too_short(self, loop: For) -> bool:
        """A compiler unrolls such a loop, and a root or a division costs more than it saves."""
        extent = constant_value(loop.extent)
        is_innermost = not loop.body.traits & Trait.LOOPS
        return not self.exact and is_innermost and extent is not None and extent <= SHORT_LOOP

    def allowance(self, loop: For, place: Place) -> Allowance:
        if self.is_too_short(loop):
            return Allowance(ranges=1, phases=False, roots=False)
        # Inner loops hold more iterations, so an outer one leaves them half of the room.
        share = self.room // (2 if loop.body.traits & Trait.LOOPS else 1)
        ranges = 1 if loop.kind is LoopKind.GPU_BLOCK else 1 + share // loop.body.size
        roots = place.has_float64(loop)
        return Allowance(min(ranges, MAX_RANGES), True, roots, tests_for_empty_loops=self.exact)

    def spend(self, loop: For, copies: int) -> None:
        self.room = max(self.room - max(copies - 1, 0) * loop.body.size, 0)
