"""How much of each buffer a program touches. Any more would hide an access that is new."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from halide_ir.bindings import restore_names, transform, unshadow
from halide_ir.interpreter import BudgetExceeded, Deadlock, UndefinedBehaviour
from halide_ir.nodes import Call, Load, Node, Purity, Store, constant
from halide_ir.types import Bool, Int
from trim_noops.verification.inputs import Inputs
from trim_noops.verification.programs import entry_of, with_entry
from trim_noops.verification.trials import Judge

_PROBE = "footprint$probe"


class Footprint:
    def __init__(self, judge: Judge, buffers: Sequence[str]) -> None:
        self._judge = judge
        self._buffers = list(buffers)
        body = restore_names(transform(unshadow(entry_of(judge.before)), self._probed))
        self._program = with_entry(judge.before, body)

    def _probed(self, node: Node) -> Node:
        if not (isinstance(node, Load | Store) and node.buffer in self._buffers):
            return node
        lanes = node.index.type.lanes
        number = constant(Int(32, lanes), self._buffers.index(node.buffer))
        args = number, node.index, node.predicate or constant(Bool(lanes), 1)
        return node.replace(index=Call(node.index.type, _PROBE, args, Purity.READS))

    def sizes(self, inputs: Inputs, max_steps: int) -> dict[str, int]:
        """One past the highest index of each buffer, as far as the run gets."""
        sizes = [0] * len(self._buffers)

        def probe(number: int, index: int, is_active: bool) -> int:
            if is_active and index >= sizes[number]:
                sizes[number] = index + 1
            return index

        with contextlib.suppress(UndefinedBehaviour, Deadlock, BudgetExceeded):
            self._judge.run(self._program, inputs, max_steps, {_PROBE: probe})
        return dict(zip(self._buffers, sizes, strict=True))
