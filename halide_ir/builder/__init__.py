"""Loop nests written in Python, with operators and `with` blocks."""

from halide_ir.builder.buffer import Buffer
from halide_ir.builder.builder import Builder

__all__ = ["Buffer", "Builder"]
