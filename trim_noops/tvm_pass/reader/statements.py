"""Reads TVM's statements. One that we do not model becomes an effect."""

from __future__ import annotations

from tvm import ir, tirx

from halide_ir.nodes import (
    EMPTY,
    Add,
    Assert,
    Block,
    Div,
    Evaluate,
    Expr,
    For,
    If,
    IntImm,
    LetStmt,
    Marker,
    Max,
    Mul,
    Stmt,
    Store,
    Sub,
    Variable,
)
from halide_ir.traversal import Recursion, run
from halide_ir.types import BOOL, INT32, INT64, Handle
from trim_noops.tvm_pass import survey
from trim_noops.tvm_pass.reader.expressions import ExpressionReader
from trim_noops.tvm_pass.reader.narrowing import Narrowing
from trim_noops.tvm_pass.vocabulary import LOOP_KINDS, type_of

_ZERO, _ONE = IntImm(INT32, 0), IntImm(INT32, 1)


class StatementReader(ExpressionReader):
    """The function has no `SBlock`, and defines each variable once."""

    def __init__(self, func: tirx.PrimFunc) -> None:
        super().__init__(func)
        self.narrowing = Narrowing()
        self._body = func.body
        bounds = [[loop.min, loop.extent] for loop in survey.find(func.body, tirx.For)]
        tests = survey.find(func.body, (tirx.LT, tirx.LE, tirx.GT, tirx.GE))
        in_bounds = set(survey.find([bounds, tests], ir.Var))
        signature = [[param, param.ty] for param in func.params]
        for var in dict.fromkeys(survey.find(signature, ir.Var)):
            if type_of(var) is INT64 and var in in_bounds:
                self.narrowing.limit(var, self.declare(var, INT32))
            else:
                self.declare(var)

    def read(self) -> Block:
        return run(self._block(self._body))

    def _block(self, body: tirx.Stmt | None) -> Recursion[Block]:
        if body is None:
            return EMPTY
        stmts = []
        for node in tirx.stmt_list(body):
            if isinstance(node, tirx.Evaluate) and isinstance(node.value, tirx.IntImm):
                continue
            stmt = yield self._statement(node)
            if isinstance(stmt, For | Store):
                self.origins.statements[stmt] = node
            stmts.append(stmt or Evaluate(self.verbatim(node, INT32, is_effect=True)))
        return Block(tuple(stmts))

    def _statement(self, node: tirx.Stmt) -> Recursion[Stmt | None]:
        if isinstance(node, tirx.For):
            return (yield self._loop(node))  # type: ignore[no-any-return]
        if isinstance(node, tirx.BufferStore) and all(map(type_of, [node.value, *node.indices])):
            memory, index = yield self.element(node.buffer, list(node.indices))
            return Store(memory, index, (yield self.expression(node.value)))
        if isinstance(node, tirx.IfThenElse) and type_of(node.condition) is BOOL:
            test = yield self.expression(node.condition)
            then = yield self._block(node.then_case)
            return If(test, then, (yield self._block(node.else_case)))
        if isinstance(node, tirx.AssertStmt) and type_of(node.condition) is BOOL:
            test = yield self.expression(node.condition)
            return Assert(test, self.verbatim(node, INT32, is_effect=True))
        if isinstance(node, tirx.Bind) and type_of(node.var):
            return self._let(node.var, (yield self.expression(node.value)))
        if isinstance(node, tirx.Bind | tirx.AllocBuffer | tirx.DeclBuffer):
            value = self.verbatim(node, Handle(), is_effect=survey.has_effect(node))
            var = node.var if isinstance(node, tirx.Bind) else node.buffer
            return LetStmt(self.declare(var).name, value)
        return None

    def _let(self, var: ir.Var, value: Expr) -> LetStmt:
        if value.type is INT64:
            value = self.narrowing.narrowed(value) or value
        variable = self.declare(var, value.type)
        if value.type is INT32:
            self.narrowing.learn(variable, *self.narrowing.bounds(value))
        return LetStmt(variable.name, value)

    def _loop(self, node: tirx.For) -> Recursion[For | None]:
        if not _is_modelled(node):
            return None
        step = 1 if node.step is None else node.step.value
        first = self.narrowing.narrowed((yield self.expression(node.min)))
        extent = self.narrowing.narrowed((yield self.expression(node.extent)))
        if first is None or extent is None or (step > 1 and first.traits):
            return None
        if type_of(node.loop_var) is INT64 and not self.narrowing.fits(Add(first, extent)):
            return None
        variable = self.declare(node.loop_var, INT32)
        low, high = self.narrowing.bounds(first)[0], self.narrowing.bounds(Add(first, extent))[1]
        self.narrowing.learn(variable, low, high - 1)

        body = yield self._block(node.body)
        if node.annotations or node.thread_binding is not None:
            self.origins.annotated[variable.name] = node
            body = Block((Marker("annotations", (variable.name,), body),))
        loop = For(variable.name, first, extent, body, LOOP_KINDS[node.kind])
        return loop if step == 1 else self._counted(loop, IntImm(INT32, step))

    def _counted(self, loop: For, step: IntImm) -> For:
        """A loop with a step takes every so many of the values from `min` to `min + extent - 1`."""
        counter = Variable(INT32, f"{loop.name}.count")
        count: Expr = Add(Div(Sub(Max(loop.extent, _ZERO), _ONE), step), _ONE)
        if isinstance(loop.extent, IntImm):
            count = IntImm(INT32, len(range(0, loop.extent.value, step.value)))
        body = Block((LetStmt(loop.name, Add(Mul(counter, step), loop.min)), *loop.body.stmts))
        return For(counter.name, _ZERO, count, body, loop.kind)


def _is_modelled(loop: tirx.For) -> bool:
    step = loop.step
    return (
        all(type_of(part) in (INT32, INT64) for part in (loop.loop_var, loop.min, loop.extent))
        and (step is None or (isinstance(step, tirx.IntImm) and 0 < step.value <= INT32.highest))
        and not survey.is_left_early(loop)
        and not survey.is_pipelined(loop)
        and not (loop.kind == tirx.ForKind.THREAD_BINDING and survey.threads_cooperate(loop))
    )
