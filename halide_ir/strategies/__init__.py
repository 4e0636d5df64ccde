"""Hypothesis strategies for expressions, guarded loop nests and their inputs.

They need the extra `testing`: `pip install '.[testing]'` in a clone.
"""

try:
    import hypothesis  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "halide_ir.strategies needs Hypothesis: pip install hypothesis", name=error.name
    ) from None

from halide_ir.strategies.guards import GUARD_KINDS
from halide_ir.strategies.inputs import inputs_for
from halide_ir.strategies.loops import nests
from halide_ir.strategies.values import expressions

__all__ = ["GUARD_KINDS", "expressions", "inputs_for", "nests"]
