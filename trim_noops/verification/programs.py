"""Statements and modules, treated alike."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeGuard

from halide_ir.interpreter import InputError
from halide_ir.nodes import Block, Call, Func, Module, Node, Purity, Stmt
from halide_ir.traversal import walk
from halide_ir.types import INT32
from simplify.programs import not_a

Program = Block | Module
Externs = Mapping[str, Callable[..., Any]]

_INTRINSICS = ("make_struct", "load_typed_struct_member", "require", "alloca")


def as_program(given: object) -> Program:
    if isinstance(given, Func):
        return Module(given.name, "", (given,))
    if isinstance(given, Block | Module):
        return given
    if isinstance(given, Stmt):
        return Block((given,))
    raise not_a("a statement or a module", given)


def entry_of(program: Program) -> Block:
    """The statements that a run starts with."""
    return program if isinstance(program, Block) else _pipeline(program).body


def with_entry(program: Program, body: Block) -> Program:
    if isinstance(program, Block):
        return body
    pipeline = _pipeline(program)
    items = (pipeline.replace(body=body) if item is pipeline else item for item in program.items)
    return program.replace(items=tuple(items))


def starting_with(program: Program, setup: Sequence[Stmt]) -> Program:
    return with_entry(program, Block((*setup, *entry_of(program).stmts))) if setup else program


def is_user_call(node: Node) -> TypeGuard[Call]:
    """Whether it calls an impure function that is not part of Halide's runtime."""
    return (
        isinstance(node, Call)
        and node.purity is Purity.IMPURE
        and not node.name.startswith(("halide_", "_halide_"))
        and node.name not in _INTRINSICS
    )


def idle_stages(*programs: Program) -> Externs:
    """An extern stage succeeds and writes nothing. With a made-up result it would mostly fail."""
    return {
        call.name: lambda *_: 0
        for program in programs
        for call in walk(program)
        if is_user_call(call)
        and call.type is INT32
        and any("halide_buffer_t" in arg.type.c_type for arg in call.args)
    }


def _pipeline(module: Module) -> Func:
    funcs = [item for item in module.items if isinstance(item, Func)]
    if not funcs:
        raise InputError(f"module {module.name} has no func to run")
    return funcs[-1]
