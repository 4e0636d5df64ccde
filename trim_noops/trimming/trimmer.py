"""The walk that trims each loop, outer ones first, and simplifies bodies under the new bounds."""

from __future__ import annotations

import weakref
from typing import TypeGuard

from halide_ir.bindings import free_variables, splice, transform
from halide_ir.nodes import (
    EMPTY,
    FALSE,
    TRUE,
    Block,
    Call,
    Cast,
    Comparison,
    Expr,
    For,
    IntImm,
    LetStmt,
    Load,
    Node,
    Not,
    Stmt,
    Store,
    Trait,
    Variable,
)
from halide_ir.traversal import Recursion, walk
from halide_ir.types import BOOL, INT32
from simplify.rewrite.driver import Rewriter
from simplify.rewrite.statements import StatementRewriter, fold_statement
from simplify.rewrite.tables import DECISIONS, IDENTITIES, LOGIC
from simplify.scope import name_of, writes_of
from trim_noops.trace import Outcome
from trim_noops.trimming.analysis.liveness import Liveness, Work
from trim_noops.trimming.analysis.policy import is_worth_a_look
from trim_noops.trimming.cutter import Cutter
from trim_noops.trimming.explaining import causes
from trim_noops.trimming.explaining.recorder import Recorder
from trim_noops.trimming.options import Options
from trim_noops.trimming.place import Place
from trim_noops.trimming.writing.hoisting import hoisted


class Trimmer(StatementRewriter[Place]):
    """May keep an idle iteration; never drops a useful one, nor an effect in a loop's bounds."""

    keeps_dead_lets = True

    def __init__(self, program: Block, options: Options, recorder: Recorder) -> None:
        strict = bool(program.traits & Trait.STRICT)
        super().__init__(Rewriter((*IDENTITIES, *LOGIC, *DECISIONS), strict_floats=strict))
        self._options, self._recorder = options, recorder
        # A cycle would keep the run's memory, and Z3's, until the collector came round.
        this = weakref.proxy(self)
        self._cutter = Cutter(program, options, recorder, lambda *args: this.block(*args))
        self._writer = self._cutter.writer

    def expression(self, expr: Expr, knowledge: Place) -> Expr:
        # A call that may write makes one load differ from the next, within the expression.
        if not knowledge.is_deciding or (not expr.is_pure and writes_of(expr).everything):
            return expr
        # Rules decide comparisons of integers. These are the conditions that have no rule.
        names, decided = free_variables(expr), {}
        for flag in (
            node for node in walk(expr) if _is_flag(node) and free_variables(node) <= names
        ):
            for truth, claim in ((TRUE, flag), (FALSE, Not(flag))):
                if knowledge.holds(claim):
                    decided[flag] = truth
        if decided:
            expr = transform(expr, lambda node: decided.get(node, node))
        return super().expression(expr, knowledge)

    def statement(self, stmt: Stmt, knowledge: Place) -> Recursion[Stmt]:
        if isinstance(stmt, For):
            return (yield self._loop(self.with_own_expressions(stmt, knowledge), knowledge))  # type: ignore[no-any-return]
        if not knowledge.is_deciding and not stmt.traits & Trait.LOOPS:
            return stmt
        return (yield super().statement(stmt, knowledge))  # type: ignore[no-any-return]

    def settle(self, old: Stmt, new: Stmt, knowledge: Place) -> Stmt:
        may_go = knowledge.is_deciding and isinstance(new, Store) and new.is_pure
        if (
            may_go
            and self._liveness(knowledge).derive(Block((new,)), knowledge.scope).condition is FALSE
        ):
            return EMPTY
        return fold_statement(new) if knowledge.is_deciding or new is not old else new

    def _liveness(self, place: Place) -> Liveness:
        return Liveness(
            self._options.drop_prints, place.bool_buffers.__contains__, self._options.dialect
        )

    def _loop(self, loop: For, place: Place) -> Recursion[Block]:
        self._recorder.enter(loop, place)
        lets, steady = self._with_steady_bounds(loop, place)
        if lets:
            place = place.nested()
            for let in lets:
                place.passing(let)
        inside = place.entering(steady)
        self._recorder.watch(inside)
        variable = inside.scope.value(Variable(INT32, loop.name))
        assert isinstance(variable, Variable)
        liveness = self._liveness(place)
        liveness.varying.add(variable.name)
        live, work = liveness.derive(loop.body, inside.scope, notes_evaluations=True)
        inside.is_deciding |= work is Work.GUARDED

        result = None
        if work is Work.PLAIN:
            self._recorder.note_effects(self._options.drop_prints)
        elif cause := causes.of_loop_kind(loop, place):
            self._recorder.note(cause)
        elif not is_worth_a_look(work, self._options):
            self._recorder.note(causes.of_unguarded(loop))
        else:
            planner = self._cutter.planner(steady, variable, liveness, live, place)
            result = yield self._cutter.cut(planner, work, inside)
            inside = inside.given(*planner.lemmas).nested()
        if result is None:
            moved, body = hoisted(loop, (yield self.block(loop.body, inside)), place, self._writer)
            new = loop if body is loop.body else fold_statement(loop.replace(body=body))
            return self._recorder.leave(splice([*moved, new]), None)
        outcome = Outcome.REMOVED if result is EMPTY else Outcome.TRIMMED
        return self._recorder.leave(splice([*lets, result]), outcome)

    def _with_steady_bounds(self, loop: For, place: Place) -> tuple[list[Stmt], For]:
        """Moves the bounds into lets, if one may give another value when evaluated again."""
        lets: list[Stmt] = []
        bounds = {"min": loop.min, "extent": loop.extent}
        if any(_is_unsteady(bound, loop, place) for bound in bounds.values()):
            for role, bound in bounds.items():
                if not isinstance(bound, Variable | IntImm):
                    name = self._writer.name(loop.name, role)
                    lets.append(LetStmt(name, bound))
                    loop = loop.replace(**{role: Variable(INT32, name)})
        return lets, loop


def _is_flag(node: Node) -> TypeGuard[Expr]:
    if getattr(node, "type", None) is not BOOL or not node.is_pure:
        return False
    return isinstance(node, Variable | Cast | Call | Load) or (
        isinstance(node, Comparison) and not node.a.type.is_integer
    )


def _is_unsteady(bound: Expr, loop: For, place: Place) -> bool:
    """Whether the parts of a bound may not be written out again, in new bounds."""
    if bound.traits & (Trait.EFFECT | Trait.READS):
        return True
    value, writes = place.scope.value(bound), writes_of(loop.body)
    return not place.scope.can_express(value) or any(
        (isinstance(node, Load) and writes.includes(name_of(node.buffer)))
        or (isinstance(node, Call) and node.name == "if_then_else")
        for node in walk(value)
    )
