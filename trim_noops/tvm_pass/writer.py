"""Writes our IR as TVM's. Each binding gets a new `Var`, since a body may have been copied."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from tvm import ir, tirx

from halide_ir.bindings import free_variables
from halide_ir.nodes import (
    EMPTY,
    FALSE,
    TAGS,
    TRUE,
    Add,
    Allocate,
    Assert,
    Block,
    Call,
    Cast,
    Div,
    Evaluate,
    Expr,
    FloatImm,
    For,
    Free,
    If,
    IntImm,
    Let,
    LetStmt,
    Load,
    LoopKind,
    Marker,
    Mod,
    Node,
    Not,
    Select,
    Stmt,
    Store,
    StringImm,
    Sub,
    Variable,
    constant_value,
)
from halide_ir.traversal import Recursion, inner_statements, run, walk
from halide_ir.types import INT32, Type
from trim_noops.tvm_pass import survey
from trim_noops.tvm_pass.preparation import is_nothing, sequence
from trim_noops.tvm_pass.reader.expressions import has_floats
from trim_noops.tvm_pass.reader.floats import EXTREME
from trim_noops.tvm_pass.threads import uniform
from trim_noops.tvm_pass.vocabulary import (
    BARRIER,
    DTYPES,
    INTRINSICS,
    LOOP_KINDS,
    MAY_BE_EAGER,
    NODE_PREFIX,
    OPERATORS,
    WIDE,
    Origins,
    plain_buffer,
    scope_of,
)
from trim_noops.windows import is_ragged_window

Names = ChainMap[str, Any]
"""What each name in scope is in TVM."""

_NODES: dict[type | str, type] = {
    ours: theirs for table in (OPERATORS, INTRINSICS) for theirs, ours in table.items()
}
_FOR_KINDS = {ours: theirs for theirs, ours in LOOP_KINDS.items()}
_OPS = {
    "if_then_else": "prim.if_then_else",
    "likely": "prim.likely",
    **{f"ceil_f{bits}": "prim.ceil" for bits in (16, 32, 64)},
    **{f"{f}_f{bits}": f"tirx.{f}" for f in ("exp", "sqrt", "floor") for bits in (16, 32, 64)},
}


class Writer:
    def __init__(self, origins: Origins) -> None:
        self._origins = origins
        self._open: list[Hashable] = []
        """The origins of the loops round the statement that is being written."""

    def write(self, block: Block) -> tirx.Stmt:
        return run(self._block(block.stmts, ChainMap(self._origins.variables)))

    def _block(self, stmts: Iterable[Stmt], names: Names) -> Recursion[tirx.Stmt]:
        names, written = names.new_child(), []
        for stmt in stmts:
            written.append((yield self._statement(stmt, names)))
        return sequence([stmt for stmt in written if not is_nothing(stmt)])

    def _statement(self, stmt: Stmt, names: Names) -> Recursion[tirx.Stmt]:
        if stmt in self._origins.statements:
            return (yield self._as_it_came(stmt, names))
        match stmt:
            case For():
                return (yield self._loop(stmt, names))
            case Marker(names=(origin,), body=body):
                inner = yield self._block(body.stmts, names)
                if int(origin) in self._open:
                    return inner
                loop = self._origins.loops[int(origin)]  # This is what is left of it.
                once = ir.Var(loop.loop_var.name, "int32")
                return tirx.For(once, 0, 1, tirx.ForKind.SERIAL, inner, None, loop.annotations)
            case Allocate(name, element, extents, memory=memory):
                shape, scope = (yield self._each(extents, names)), scope_of(memory)
                names[name] = _new_buffer(_spelling(name), DTYPES[element], shape, scope)
                return tirx.AllocBuffer(names[name])
            case Free() | Evaluate(IntImm()):
                return sequence([])
            case Evaluate(Call(name=name)) if name == BARRIER:
                return sequence([])
            case Store(_, index, value):
                buffer, *indices, stored = yield self._each([*index.children, value], names)
                return tirx.BufferStore(buffer, stored, indices)
            case If(condition, then, otherwise):
                test = yield self._expression(condition, names)
                a = yield self._block(then.stmts, names)
                b = None if otherwise is EMPTY else (yield self._block(otherwise.stmts, names))
                return tirx.IfThenElse(uniform(test) if _has_barrier(stmt) else test, a, b)
            case Assert(condition, Call(name=name)):
                check = self._origins.verbatim[name].node
                test = yield self._expression(condition, names)
                return tirx.AssertStmt(test, check.error_kind, check.message_parts, check.span)
            case LetStmt(name, value):
                written = yield self._expression(value, names)
                if value.type.is_handle:
                    names[name] = written.var if isinstance(written, tirx.Bind) else written.buffer
                    return written
                names[name] = var = _new_variable(name, value.type)
                return tirx.Bind(var, written)
            case Evaluate(value):
                return (yield self._expression(value, names))
        raise NotImplementedError(f"TVM has no {type(stmt).__name__}")

    def _loop(self, loop: For, names: Names) -> Recursion[tirx.Stmt]:
        """Counts from 0, which is all that TVM's vectorizer and its parallel launch accept."""
        original = self._origins.loops[loop.origin] if isinstance(loop.origin, int) else None
        var, lets = _new_variable(loop.name, loop.min.type), []
        first, extent = yield self._each([loop.min, loop.extent], names)
        if loop.min.children:
            lets.append(tirx.Bind(ir.Var(f"{var.name}_first", var.ty), first))
            first = lets[0].var
        counts_on = loop.kind.is_gpu or constant_value(loop.min) == 0
        position = var if counts_on else tirx.Add(var, first)

        self._open.append(loop.origin)
        body = yield self._block(loop.body.stmts, names.new_child({loop.name: position}))
        self._open.pop()
        annotations = None if original is None else original.annotations
        if loop.kind.is_gpu:
            launch = yield self._launch(loop, var, first, extent, body, names)
            return sequence([*lets, launch])
        zero, kind = tirx.IntImm(var.ty, 0), _FOR_KINDS[self._kind(loop)]
        return sequence([*lets, tirx.For(var, zero, extent, kind, body, None, annotations)])

    def _kind(self, loop: For) -> LoopKind:
        """A GPU's languages have vectors of a few widths only, such as the powers of two."""
        is_on_device = not self._origins.launches.keys().isdisjoint(self._open)
        is_odd = int(constant_value(loop.extent) or 0).bit_count() != 1
        if loop.kind is LoopKind.VECTORIZED and is_on_device and is_odd:
            return LoopKind.UNROLLED
        return LoopKind.UNROLLED if not is_on_device and is_ragged_window(loop) else loop.kind

    def _launch(
        self, loop: For, var: ir.Var, first: ir.Expr, extent: ir.Expr, body: tirx.Stmt, names: Names
    ) -> Recursion[tirx.Stmt]:
        """A launch keeps its shape, so new bounds become a test."""
        assert isinstance(loop.origin, int)
        original, bounds = self._origins.loops[loop.origin], self._origins.launches[loop.origin]
        if (loop.min, loop.extent) != bounds:
            test = tirx.And(tirx.LE(first, var), tirx.LT(tirx.Sub(var, first), extent))
            is_of_block = loop.kind is LoopKind.GPU_BLOCK
            body = tirx.IfThenElse(uniform(test) if is_of_block else test, body, None)
        first, extent = yield self._each(bounds, names)
        thread, annotations = original.thread_binding, original.annotations
        return tirx.For(var, first, extent, original.kind, body, thread, annotations)

    def _as_it_came(self, stmt: Stmt, names: Names) -> Recursion[tirx.Stmt]:
        node, symbols = self._origins.statements[stmt], self._origins.symbols
        known = [var for var in dict.fromkeys(survey.find(node, ir.Var)) if var in symbols]
        free = [var for var in known if symbols[var].name in free_variables(stmt)]
        return _substituted(node, free, (yield self._each([symbols[var] for var in free], names)))

    def _each(self, exprs: Iterable[Node], names: Names) -> Recursion[list[Any]]:
        written = []
        for expr in exprs:
            written.append((yield self._expression(expr, names)))
        return written

    def _expression(self, expr: Node, names: Names) -> Recursion[Any]:
        match expr:
            case IntImm(of_type, integer):
                return tirx.const(integer, DTYPES[of_type])
            case FloatImm(of_type, number):
                return tirx.FloatImm(DTYPES[of_type], number)
            case StringImm(text):
                return ir.StringImm(text.decode())
            case Variable(_, name):
                return names[name]
            case Let(name, value, body):
                var = _new_variable(name, value.type)
                bound = yield self._expression(value, names)
                inner = yield self._expression(body, names.new_child({name: var}))
                return tirx.Let(var, bound, inner)
            case Load(index=index):
                buffer, *indices = yield self._each(index.children, names)
                return tirx.BufferLoad(buffer, indices)
            case Call(name=name, args=args) if name in self._origins.verbatim:
                node, variables = self._origins.verbatim[name]
                values = yield self._each(args[: len(variables)], names)
                return _substituted(node, variables, values)
            case Call(name=name, args=(value,)) if name == WIDE:
                return _cast(ir.PrimType("int64"), (yield self._expression(value, names)))
            case Call(name=name, args=(StringImm(text),)) if name == EXTREME:
                return tirx.FloatImm(DTYPES[expr.type], float(text))
            case Add(a, Sub(FloatImm(_, 0.0), b)):
                return tirx.Sub(*(yield self._each([a, b], names)))
        assert isinstance(expr, Expr)
        return _operation(expr, (yield self._each(expr.children, names)))


def _operation(expr: Expr, operands: list[ir.Expr]) -> ir.Expr:
    dtype = DTYPES[expr.type]
    match expr:
        case Cast():
            return tirx.Cast(dtype, *operands)
        case Select():
            return tirx.Select(*operands)
        case Not(a) if has_floats(a):  # TVM would flip the comparison, which is wrong for a NaN.
            return tirx.EQ(tirx.Cast("int32", *operands), tirx.IntImm("int32", 0))
        case Not():
            return tirx.Not(*operands)
        case Div() if expr.type.is_float:
            return tirx.Div(*operands)
        case Div() | Mod():
            return _euclidean(expr, *operands)
        case Call(name="if_then_else", args=(Call(name=tag), a, b)) if tag == MAY_BE_EAGER:
            if b is FALSE:
                return tirx.And(operands[0], operands[1])
            return tirx.Or(operands[0], operands[2]) if a is TRUE else tirx.Select(*operands)
        case Call(name=name) if name in TAGS and name != "likely":
            return operands[0]
        case Call(name="if_then_else", args=(_, _)):
            return ir.Call(_OPS[expr.name], [*operands, tirx.const(0, dtype)], ret_ty=dtype)
        case Call(name=name) if name in _NODES:
            return _NODES[name](*operands)
        case Call(name=name) if name.startswith(NODE_PREFIX):
            kind = getattr(tirx, name.removeprefix(NODE_PREFIX))
            return kind(dtype, *operands) if kind is tirx.Cast else kind(*operands)
        case Call(name=name):
            return ir.Call(_OPS.get(name, name), operands, ret_ty=dtype)
    return _NODES[type(expr)](*operands)


def _euclidean(expr: Div | Mod, a: ir.Expr, b: ir.Expr) -> ir.Expr:
    """Like ours, this never traps: the divisors 0 and -1 are replaced by 1.

    That is done with bits. TVM would drop a comparison that an enclosing condition decides, and
    then move the division out from under that condition.
    """
    zero, one, top_bit = (tirx.IntImm(b.ty, value) for value in (0, 1, expr.type.bits - 1))
    if isinstance(expr.b, IntImm) and expr.b.value not in (0, expr.type.lowest):
        floored = tirx.FloorDiv if isinstance(expr, Div) else tirx.FloorMod
        result = floored(a, tirx.IntImm(b.ty, abs(expr.b.value)))
        return tirx.Sub(zero, result) if isinstance(expr, Div) and expr.b.value < 0 else result
    # All ones for 0 and -1, and otherwise 0.
    mask = tirx.RShift(tirx.Sub(tirx.BitwiseXor(b, tirx.RShift(b, top_bit)), one), top_bit)
    change = tirx.BitwiseAnd(tirx.BitwiseXor(b, one), mask)
    divisor = tirx.BitwiseXor(b, change)
    rest = tirx.FloorMod(a, divisor)
    if isinstance(expr, Mod):
        return tirx.Sub(rest, tirx.Select(tirx.LT(rest, zero), divisor, zero))
    factor = tirx.BitwiseXor(one, change)  # `b` where it was replaced, and otherwise 1.
    quotient = tirx.Mul(tirx.FloorDiv(a, divisor), factor)
    return tirx.Add(quotient, tirx.Select(tirx.LT(rest, zero), one, zero))


def _cast(of_type: ir.PrimType, value: ir.Expr) -> ir.Expr:
    if value.ty == of_type:
        return value
    if isinstance(value, tirx.IntImm):
        return tirx.IntImm(of_type, value.value)
    return tirx.Cast(of_type, value)


def _substituted(node: Any, variables: Sequence[ir.Var], values: Sequence[ir.Expr]) -> Any:
    return survey.substituted(node, dict(zip(variables, values, strict=True)))


def _new_variable(name: str, of_type: Type) -> ir.Var:
    return ir.Var(_spelling(name), DTYPES[of_type])


def _new_buffer(name: str, dtype: str, shape: list[ir.Expr], scope: str) -> ir.Var:
    """TVM flattens an index in the type of the shape."""
    buffer = plain_buffer(name, dtype, shape, scope)
    if (size := survey.constant_size(buffer)) is not None and size <= INT32.highest:
        return buffer
    return plain_buffer(name, dtype, [_cast(ir.PrimType("int64"), size) for size in shape], scope)


def _has_barrier(stmt: Stmt) -> bool:
    effects = () if stmt.is_pure else walk(stmt, inner_statements)
    return any(isinstance(s, Evaluate) and getattr(s.value, "name", "") == BARRIER for s in effects)


def _spelling(name: str) -> str:
    return re.sub(r"\W", "_", re.sub(r"\$\d+", "", name))
