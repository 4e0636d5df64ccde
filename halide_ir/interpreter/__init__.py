"""The reference interpreter: what a program means. It relies on no rewrite."""

from halide_ir.interpreter.api import evaluate, interpret
from halide_ir.interpreter.case import Case, load_case
from halide_ir.interpreter.errors import (
    BudgetExceeded,
    Deadlock,
    InputError,
    IntegerOverflow,
    InterpreterError,
    InvalidOperand,
    OutOfBounds,
    UndefinedBehaviour,
    UseAfterFree,
)
from halide_ir.interpreter.results import Run
from halide_ir.interpreter.runtime.arrays import ExternBuffer

__all__ = [
    "BudgetExceeded",
    "Case",
    "Deadlock",
    "ExternBuffer",
    "InputError",
    "IntegerOverflow",
    "InterpreterError",
    "InvalidOperand",
    "OutOfBounds",
    "Run",
    "UndefinedBehaviour",
    "UseAfterFree",
    "evaluate",
    "interpret",
    "load_case",
]
