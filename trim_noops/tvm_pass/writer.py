"""Writes our IR as TVM's. Each binding gets a new `Var`, since a body may have been copied."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterable, Sequence
from typing import Any

import tvm_ffi
from tvm import ir, tirx

from halide_ir.bindings import free_variables
from halide_ir.nodes import (
    EMPTY,
    FALSE,
    TRUE,
    Add,
    Assert,
    Block,
    Call,
    Cast,
    Div,
    Evaluate,
    Expr,
    FloatImm,
    For,
    If,
    IntImm,
    Let,
    LetStmt,
    Load,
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
from halide_ir.traversal import Recursion, run
from halide_ir.types import INT32, INT64, Type
from trim_noops.tvm_pass import survey
from trim_noops.tvm_pass.preparation import sequence
from trim_noops.tvm_pass.reader.expressions import has_floats
from trim_noops.tvm_pass.vocabulary import (
    DTYPES,
    INTRINSICS,
    LOOP_KINDS,
    MAY_BE_EAGER,
    NODE_PREFIX,
    OPERATORS,
    Origins,
    type_of,
)

Names = ChainMap[str, Any]
"""What each name in scope is in TVM, where it may be an int64 that we carry as an int32."""

_NODES: dict[type | str, type] = {
    ours: theirs for table in (OPERATORS, INTRINSICS) for theirs, ours in table.items()
}
_FOR_KINDS = {ours: theirs for theirs, ours in LOOP_KINDS.items()}
_OPS = {
    "if_then_else": "prim.if_then_else",
    "likely": "prim.likely",
    "sqrt_f64": "tirx.sqrt",
    "floor_f64": "tirx.floor",
}


class Writer:
    def __init__(self, origins: Origins) -> None:
        self._origins = origins

    def write(self, block: Block) -> tirx.Stmt:
        return run(self._block(block.stmts, ChainMap(self._origins.variables)))

    def _block(self, stmts: Iterable[Stmt], names: Names) -> Recursion[tirx.Stmt]:
        names, written = names.new_child(), []
        for stmt in stmts:
            written.append((yield self._statement(stmt, names)))
        return sequence(written)

    def _statement(self, stmt: Stmt, names: Names) -> Recursion[tirx.Stmt]:
        if stmt in self._origins.statements:
            return (yield self._as_it_came(stmt, names))
        match stmt:
            case For():
                return (yield self._loop(stmt, names))
            case Marker(names=(name,), body=body):  # What is left of a loop that runs once.
                annotations = self._origins.annotated[name].annotations
                inner = yield self._block(body.stmts, names)
                once = ir.Var(_spelling(name), "int32")
                return tirx.For(once, 0, 1, tirx.ForKind.SERIAL, inner, None, annotations)
            case Store(_, index, value):
                buffer, *indices, stored = yield self._each([*index.children, value], names)
                return tirx.BufferStore(buffer, stored, indices)
            case If(condition, then, otherwise):
                test = yield self._expression(condition, names)
                a = yield self._block(then.stmts, names)
                b = None if otherwise is EMPTY else (yield self._block(otherwise.stmts, names))
                return tirx.IfThenElse(test, a, b)
            case Assert(condition, Call(name=name)):
                check = self._origins.verbatim[name].node
                test = yield self._expression(condition, names)
                return tirx.AssertStmt(test, check.error_kind, check.message_parts, check.span)
            case LetStmt(name, value):
                written = yield self._expression(value, names)
                if value.type.is_handle:
                    names[name] = written.var if isinstance(written, tirx.Bind) else written.buffer
                    return written
                names[name] = var = self._new_variable(name, value.type)
                return tirx.Bind(var, _cast(var.ty, written))
            case Evaluate(value):
                return (yield self._expression(value, names))
        raise NotImplementedError(f"TVM has no {type(stmt).__name__}")

    def _new_variable(self, name: str, of_type: Type) -> ir.Var:
        original = self._origins.variables.get(name)
        was_wide = of_type is INT32 and original is not None and type_of(original) is INT64
        return ir.Var(_spelling(name), DTYPES[INT64 if was_wide else of_type])

    def _loop(self, loop: For, names: Names) -> Recursion[tirx.Stmt]:
        """Counts from 0, which is all that TVM's vectorizer and its parallel launch accept."""
        var, lets = self._new_variable(loop.name, INT32), []
        first, extent = yield self._each([loop.min, loop.extent], names)
        first, extent = _cast(var.ty, first), _cast(var.ty, extent)
        if loop.min.children:
            lets.append(tirx.Bind(ir.Var(f"{var.name}_first", var.ty), first))
            first = lets[0].var
        position = var if constant_value(loop.min) == 0 else tirx.Add(var, first)

        stmts, thread, annotations = loop.body.stmts, None, None
        if marker := _own_marker(loop):
            original = self._origins.annotated[marker.names[0]]
            thread, annotations = original.thread_binding, original.annotations
            stmts = (*stmts[:-1], *marker.body.stmts)
        body = yield self._block(stmts, names.new_child({loop.name: position}))
        zero, kind = tirx.IntImm(var.ty, 0), _FOR_KINDS[loop.kind]
        return sequence([*lets, tirx.For(var, zero, extent, kind, body, thread, annotations)])

    def _as_it_came(self, stmt: Stmt, names: Names) -> Recursion[tirx.Stmt]:
        node, symbols = self._origins.statements[stmt], self._origins.symbols
        known = [var for var in dict.fromkeys(survey.find(node, ir.Var)) if var in symbols]
        free = [var for var in known if free_variables(symbols[var]) <= free_variables(stmt)]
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
            case Variable(of_type, name) if of_type.is_handle:
                return names[name]
            case Variable(of_type, name) | Cast(of_type, Variable(_, name)):
                return _cast(ir.PrimType(DTYPES[of_type]), names[name])
            case Let(name, value, body):
                var = ir.Var(_spelling(name), DTYPES[value.type])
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
        case Call(name=name) if name == MAY_BE_EAGER:
            return operands[0]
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
    table = dict(zip(variables, values, strict=True))
    return tvm_ffi.structural_map(node, (ir.Var, lambda var: table.get(var, var)))


def _own_marker(loop: For) -> Marker | None:
    """A loop that replaces `j` is named like `j.step`, and has only lets before the old body."""
    match loop.body.stmts:
        case (*lets, Marker(names=(name,)) as marker):
            stems = {re.split(r"[.$]", each)[0] for each in (name, loop.name)}
            if len(stems) == 1 and all(isinstance(let, LetStmt) for let in lets):
                return marker
    return None


def _spelling(name: str) -> str:
    return re.sub(r"\W", "_", re.sub(r"\$\d+", "", name))
