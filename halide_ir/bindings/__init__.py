"""Names, and what binds them."""

from halide_ir.bindings.free import Binder, binds_buffer, free_buffers, free_variables
from halide_ir.bindings.renaming import (
    fresh_marks,
    fresh_name,
    marked,
    restore_names,
    substitute,
    unmarked,
    unshadow,
)
from halide_ir.bindings.splicing import can_splice, splice, transform

__all__ = [
    "Binder",
    "binds_buffer",
    "can_splice",
    "free_buffers",
    "free_variables",
    "fresh_marks",
    "fresh_name",
    "marked",
    "restore_names",
    "splice",
    "substitute",
    "transform",
    "unmarked",
    "unshadow",
]
