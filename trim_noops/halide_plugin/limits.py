"""What Halide's code generators refuse. By the time they say so, it is too late to go back."""

from __future__ import annotations

from halide_ir import Block, Expr, Float, For, Int, LoopKind, Type, UInt, constant, walk
from halide_ir.bindings import free_buffers, free_variables
from halide_ir.traversal import parts_with_loops
from trim_noops.halide_plugin.records import BridgeError

_WIDE = (Float(64), Int(64), UInt(64))
# The types that a GPU is not sure to have, unless the pipeline already uses them there.
_OPTIONAL_TYPES = {"CUDA": (), "OpenCL": (Float(64),)}


def check_replacement(before: Block, after: Block) -> None:
    """Raise BridgeError if `after` asks something of Halide that `before` did not."""
    for free_names in (free_variables, free_buffers):
        if unbound := free_names(after) - free_names(before):
            raise BridgeError(f"nothing defines {', '.join(sorted(unbound))}")
    loops = _loops(after)
    for loop in loops:
        # Halide has expanded these loops, and shifted those, before any custom pass runs.
        if loop.kind in (LoopKind.VECTORIZED, LoopKind.UNROLLED):
            raise BridgeError(f"it is too late for the {loop.kind} loop {loop.name}")
        if loop.kind.is_gpu and loop.min is not constant(Int(32), 0):
            raise BridgeError(f"the GPU loop {loop.name} must start at 0")
    already_used = _optional_types(_loops(before))
    for device, of_type in _optional_types(loops):
        if (device, of_type) not in already_used:
            raise BridgeError(f"a {device} kernel may have no {of_type}")


def _loops(program: Block) -> list[For]:
    return [node for node in walk(program, parts_with_loops) if isinstance(node, For)]


def _optional_types(loops: list[For]) -> list[tuple[str, Type]]:
    return [
        (loop.device, node.type.element)
        for loop in loops
        if loop.kind.is_gpu
        for node in walk(loop.body)
        if isinstance(node, Expr) and node.type.element in _OPTIONAL_TYPES.get(loop.device, _WIDE)
    ]
