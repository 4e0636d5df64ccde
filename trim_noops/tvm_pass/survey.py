"""Questions about TVM's IR."""

from __future__ import annotations

from collections import Counter
from typing import Any

import tvm_ffi
from tvm import ir, s_tir, tirx

from halide_ir.nodes import Purity

# By `TCallEffectKind`: an annotation, a pure call, a call that reads state.
_PURITIES = {0: Purity.PURE, 1: Purity.PURE, 2: Purity.READS}
_JUMPS = ("tirx.break_loop", "tirx.continue_loop")


def find(root: Any, kind: Any) -> list[Any]:
    """Every occurrence of a node of that class, or of those classes, parents first."""
    found: list[Any] = []
    tvm_ffi.structural_walk(root, (kind, found.append), order="pre")
    return found


def name_of_op(call: ir.Call) -> str:
    """Empty for a call to a function."""
    return str(call.op.name) if isinstance(call.op, ir.Op) else ""


def purity_of_call(call: ir.Call) -> Purity:
    kind = call.op.get_attr("TCallEffectKind") if name_of_op(call) else None
    # TVM files a few intrinsics that give no value, such as its profiling marks, under pure.
    if kind is None or (isinstance(call.ty, ir.PrimType) and not call.ty.dtype.bits):
        return Purity.IMPURE
    return _PURITIES.get(int(kind), Purity.IMPURE)


def has_effect(root: Any) -> bool:
    return any(purity_of_call(call) is Purity.IMPURE for call in find(root, ir.Call))


def is_left_early(loop: tirx.For) -> bool:
    """Whether a `break` or a `continue` belongs to this loop."""

    def visit(node: Any) -> Any:
        if isinstance(node, tirx.For | tirx.While):
            return tvm_ffi.WalkResult.SKIP
        if not isinstance(node, ir.Call) or name_of_op(node) in _JUMPS:
            return tvm_ffi.VisitInterrupt()
        return None

    kinds = (tirx.For, tirx.While, tirx.Break, tirx.Continue, ir.Call)
    return tvm_ffi.structural_walk(loop.body, (kinds, visit), order="pre") is not None


def threads_cooperate(loop: tirx.For) -> bool:
    """Whether the body may hold a barrier, now or once TVM has put them in."""
    buffers = [var for var in find(loop.body, ir.Var) if tirx.is_buffer_var(var)]
    scopes = {buffer.ty.storage_scope for buffer in buffers}
    return has_effect(loop.body) or not scopes <= {"", "global", "local"}


def private_buffers(func: tirx.PrimFunc) -> set[ir.Var]:
    """The buffers that overlap no other: each owns its memory, and its address is never taken."""
    allocated = [stmt.buffer for stmt in find(func.body, tirx.AllocBuffer)]
    owners = list(allocated)
    if func.attrs.get("tirx.noalias"):
        owners += filter(tirx.is_buffer_var, func.params)
    other_uses = Counter(find(func.body, ir.Var))
    other_uses.subtract(allocated)
    other_uses.subtract(load.source for load in find(func.body, ir.TensorLoad))
    other_uses.subtract(store.buffer for store in find(func.body, tirx.BufferStore))
    for call in find(func.body, ir.Call):
        if name_of_op(call) == "tirx.address_of":
            other_uses.update(find(call, ir.Var))
    return {owner for owner in owners if not other_uses[owner] and not owner.ty.allocated_addr}


def needs_its_blocks(func: tirx.PrimFunc) -> bool:
    """Whether a later pass of TVM may look for the function's `SBlock`s."""
    keys = [key for block in find(func.body, s_tir.SBlock) for key in block.annotations]
    hints = ("meta_schedule", "schedule_rule", "tirx.script_parsing")
    is_annotated = any(not key.startswith(hints) for key in keys)
    return is_annotated or any(map(is_pipelined, find(func.body, tirx.For)))


def is_pipelined(loop: tirx.For) -> bool:
    """Such a loop's annotations count the statements of its body."""
    return any(key.startswith("software_pipeline") for key in loop.annotations)
