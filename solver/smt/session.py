"""A script that Z3 runs as it is written."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any

from halide_ir.nodes import TRUE, Expr
from simplify.logic import all_of
from solver.smt.script import Script

Wishes = Sequence[Sequence[Expr]]
"""Conditions that are nice to have: for each subject in turn, alternatives from best to worst."""


class Session(Script):
    """It speaks SMT-LIB text, which costs a fraction of building terms through Python objects.

    Each session has a Z3 context of its own, made on first use, so threads are independent.
    """

    def __init__(self) -> None:
        super().__init__()
        self.checks = 0
        self._context: Any = None

    def check(self, budget: int) -> str:
        """Whether what is asserted is `sat`, `unsat` or `unknown`."""
        self.checks += 1
        # The limit is lifted between checks, as a `push` that runs into it is an error.
        limit = "(set-option :reproducible-resource-limit {})"
        return self._send(f"{limit.format(budget)}(check-sat){limit.format(0)}")

    def model(self, unknowns: Sequence[Expr], wishes: Wishes, budget: int) -> list[int] | None:
        """Of what is asserted, with as many of the wishes as can be had."""
        answer, granted = None, 0
        query = f"(get-value ({' '.join(map(self.declare, unknowns))}))"

        def grant(wish: Expr) -> bool:
            nonlocal answer, granted
            self.push()
            self.assume(wish)
            if self.check(budget) != "sat":
                self.pop()
                return False
            answer, granted = self._send(query) if unknowns else "", granted + 1
            return True

        if not grant(all_of(options[0] for options in wishes)) and grant(TRUE):
            for options in wishes:
                for wish in options:
                    if grant(wish):
                        break
        self.pop(granted)
        if answer is None:
            return None
        found = re.findall(r"\(t\d+ (\(- )?(\d+|true|false)", answer)
        return [
            int(v == "true") if v.isalpha() else -int(v) if minus else int(v) for minus, v in found
        ]

    def _send(self, command: str) -> str:
        text = "\n".join([*self.commands, command])
        self.commands.clear()
        self._context = self._context or _z3().Context()
        return str(_z3().Z3_eval_smtlib2_string(self._context.ref(), text)).strip()


@functools.cache
def _z3() -> Any:
    import z3

    # Z3's own handler swallows Ctrl-C, and answers as if the budget had run out.
    z3.set_param("ctrl_c", False)
    # Each context fills 17 MB of tables. Once glibc has freed a larger block it keeps that much for
    # reuse, and a context then takes 2 ms to make instead of 12. These pages are never touched.
    bytes(30 << 20)
    return z3
