"""Scalar statements."""

from __future__ import annotations

import math

from halide_ir import (
    Acquire,
    Add,
    Allocate,
    Assert,
    Atomic,
    Block,
    Consume,
    Evaluate,
    For,
    Fork,
    Free,
    If,
    LetStmt,
    LoopKind,
    Marker,
    Prefetch,
    Produce,
    Stmt,
    Store,
    Sub,
)
from halide_ir.bindings import unmarked
from halide_ir.nodes import TRUE
from halide_ir.traversal import Recursion
from halide_ir.types import INT64
from trim_noops.native.bounds import linear
from trim_noops.native.bounds.linear import Linear
from trim_noops.native.errors import unsupported
from trim_noops.native.interface import Site
from trim_noops.native.writing.expressions import Expressions
from trim_noops.native.writing.function import Function
from trim_noops.native.writing.operators import integer
from trim_noops.native.writing.preconditions import write_test
from trim_noops.native.writing.syntax import c_type, cell_type
from trim_noops.native.writing.values import Binding, Memory, Value
from trim_noops.windows import is_ragged_window

_MAX_UNROLLED = 64
_MAX_STACK = 1024
"""The most bytes of an allocation on the stack."""


class Statements:
    def __init__(self, function: Function) -> None:
        self._function, self._code, self._prover = function, function.code, function.prover
        self._exprs = Expressions(function)
        self._is_atomic = False

    def block(self, block: Block) -> Recursion[None]:
        function = self._function
        owned = function.regions[-1].owned
        outer = len(owned)
        with function.scope():
            for stmt in block.stmts:
                yield from self._statement(stmt)
        while len(owned) > outer:
            self._code.add(f"__builtin_free({owned.pop()});")

    def _statement(self, stmt: Stmt) -> Recursion[None]:
        exprs = self._exprs
        match stmt:
            case LetStmt():
                exprs.bind(stmt.name, *exprs.write(stmt.value))
            case Store():
                self._store(stmt)
            case Evaluate():
                exprs.write(stmt.value)
            case Assert():
                (condition,) = exprs.write(stmt.condition)
                yield exprs.check(stmt, condition, stmt.message)
            case If():
                yield from self._branch(stmt)
            case For():
                yield from self._nest(stmt)
            case Allocate():
                self._allocate(stmt)
            case Free():
                self._free(stmt)
            case Atomic() if len(self._function.regions) > 1 and not self._is_atomic:
                yield from self._atomic(stmt)
            case Produce() | Consume() | Marker() | Atomic():
                yield self.block(stmt.body)
            case Fork():
                yield from self._fork(stmt)
            case Acquire():
                self._acquire(stmt)
                yield self.block(stmt.body)
            case Prefetch():
                pass
            case _:
                raise unsupported(f"a {type(stmt).__name__}", "flatten the storage first")

    def _store(self, stmt: Store) -> None:
        value, index = self._exprs.write(stmt.value, stmt.index)
        memory, cell = self._exprs.cell(stmt.buffer, value.type, index)
        memory.written = True
        self._code.add(f"{cell} = {value.text};")

    def _branch(self, stmt: If) -> Recursion[None]:
        (condition,) = self._exprs.write(stmt.condition)
        with self._code.block(f"if ({condition.text})"), self._prover.assuming(condition.if_true):
            yield self.block(stmt.then)
        if stmt.otherwise.stmts:
            with self._code.block("else"), self._prover.assuming(condition.if_false):
                yield self.block(stmt.otherwise)

    def _nest(self, loop: For) -> Recursion[None]:
        """An outermost loop is written twice if its tests can be traded for preconditions."""
        if loop.kind.is_gpu or loop.kind is LoopKind.EXTERN:
            raise unsupported(f"the {loop.kind} loop {unmarked(loop.name)}")
        first, stop, offset = self._range(loop)
        if self._prover.depth or self._prover.trusting:
            yield from self._loop(loop, first, stop, offset)
            return
        with self._code.apart() as fast, self._prover.speculating() as preconditions:
            yield from self._version(loop, first, stop, offset)
        if not preconditions:
            self._code.place("", fast)
            return
        self._code.place(f"if (__builtin_expect({write_test(self._code, preconditions)}, 1))", fast)
        with self._code.block("else"):
            yield from self._version(loop, first, stop, offset)

    def _version(
        self, loop: For, first: Value, stop: Value, offset: Value | None
    ) -> Recursion[None]:
        earlier = self._function.index_tests
        yield from self._loop(loop, first, stop, offset)
        if self._function.index_tests > earlier:
            self._code.add("tn_note_tests(tn_outcome);")

    def _range(self, loop: For) -> tuple[Value, Value, Value | None]:
        """Where a counter starts and stops, and what to add to it if it is not the variable.

        `min + extent` may overflow in a loop that is defined, so it is not computed.
        """
        name, of = unmarked(loop.name), loop.min.type
        has_stop = isinstance(loop.extent, Sub) and loop.extent.b is loop.min and loop.min.is_pure
        start, end = self._exprs.write(
            loop.min, loop.extent.children[0] if has_stop else loop.extent
        )
        start = self._function.settled(start, f"{name}_start")
        if not has_stop and start.constant is not None and end.constant is not None:
            has_stop = of.holds(total := start.constant + end.constant)
            end = integer(of, total) if has_stop else end
        if has_stop or start.constant == 0:
            return start, self._function.settled(end, f"{name}_stop"), None
        return integer(of, 0), self._function.settled(end, f"{name}_extent"), start

    def _loop(self, loop: For, first: Value, stop: Value, offset: Value | None) -> Recursion[None]:
        function, code, of = self._function, self._code, loop.min.type
        name, parallel = unmarked(loop.name), loop.kind is LoopKind.PARALLEL
        count = (stop.exact - first.exact).high
        is_unrolled = loop.kind is LoopKind.UNROLLED or is_ragged_window(loop)
        counting = self._prover.counting(first.exact, stop.exact, of)
        with code.apart() as body, function.scope(), counting as form:
            counter = code.identifier(f"{name}_step" if offset else name)
            function.names[loop.name] = value = Value(of, counter, Binding.NAME, form)
            if parallel:  # OpenMP hides the range from gcc, which then warns of indices beyond it.
                for beyond in (f"< {first.text}", f">= {stop.text}"):
                    code.add(f"if ({counter} {beyond}) __builtin_unreachable();")
            if offset:
                self._exprs.bind(loop.name, self._exprs.operators.binary(Add.symbol, offset, value))
            if parallel:
                with function.region() as region:
                    yield self.block(loop.body)
            else:
                yield self.block(loop.body)
        if parallel:
            code.add("#pragma omp parallel for schedule(guided)")
        elif loop.kind is LoopKind.VECTORIZED:  # gcc would unroll a short loop before it tried.
            code.add("#pragma GCC unroll 1")
        elif is_unrolled and 0 < count <= _MAX_UNROLLED:
            code.add(f"#pragma GCC unroll {count}")
        head = f"for ({c_type(of)} {counter} = {first.text}; {counter} < {stop.text}; {counter}++)"
        code.place(head, body, counter)
        if parallel:
            function.rejoin(region)

    def _allocate(self, stmt: Allocate) -> None:
        function, code, name = self._function, self._code, unmarked(stmt.name)
        if stmt.custom_new or stmt.custom_delete:
            raise unsupported(f"the custom allocation {name}")
        element, lanes = stmt.element.element, stmt.element.lanes
        wanted, *extents = self._exprs.write(stmt.condition or TRUE, *stmt.extents)
        pointer, cell = code.identifier(name), cell_type(element)
        fixed = [max(extent.constant, 0) for extent in extents if extent.constant is not None]
        cells = (math.prod(fixed) + stmt.padding) * lanes
        if len(fixed) == len(extents) and cells * max(element.bits, 8) <= 8 * _MAX_STACK:
            code.add(f"{cell} {pointer}[{max(cells, 1)}] = {{0}};", pointer, if_unused="")
            size = integer(INT64, cells)
        else:
            size = function.named(self._size(stmt, wanted, extents), f"{name}_size")
            code.add(f"{cell} *{pointer} = tn_allocate({size.text}, sizeof({cell}));", pointer)
            with code.block(f"if (!{pointer})"):
                site = Site(
                    MemoryError, "there is no room for the {value} elements of {subject}", name
                )
                function.fail(site, value=size.text)
            function.regions[-1].owned.append(pointer)
        function.names[stmt.name] = function.pointer_to(Memory(name, pointer, size, element))

    def _size(self, stmt: Allocate, wanted: Value, extents: list[Value]) -> Value:
        lanes = stmt.element.lanes
        text, form = str(lanes), Linear(lanes)
        for extent in extents:
            text = f"tn_cells({text}, {extent.text})"
            form = linear.product(form, linear.maximum(extent.exact, Linear(0)))
        text += f" + {stmt.padding * lanes}" if stmt.padding else ""
        if wanted.constant != 1:
            text = f"{wanted.within(Binding.SUM)} ? {text} : 0"
        if not self._prover.depth:
            return Value(INT64, text, form=linear.leaf(0, INT64.highest, 1))
        # The largest index need not come with the least size, so such bounds would fail in vain.
        varies = wanted.constant != 1 or (
            form.depth and sum(e.constant is None for e in extents) > 1
        )
        return Value(INT64, text, form=None if varies else form + stmt.padding * lanes)

    def _free(self, stmt: Free) -> None:
        """Memory is given back early only by the block that took it."""
        here, owned = self._function.names.maps[0], self._function.regions[-1].owned
        memory = here[stmt.buffer].memory if stmt.buffer in here else None
        if memory and memory.pointer in owned:
            self._code.add(f"__builtin_free({memory.pointer});")
            self._code.add(f"{memory.pointer} = 0;")
            memory.freed = True

    def _atomic(self, stmt: Atomic) -> Recursion[None]:
        self._code.add("#pragma omp critical(tn_atomic)")
        self._is_atomic = True
        with self._code.block(""), self._function.region() as region:
            yield self.block(stmt.body)
        self._is_atomic = False
        self._function.rejoin(region)

    def _fork(self, stmt: Fork) -> Recursion[None]:
        """The branches may wait for each other, so each must have a thread of its own."""
        function, code, count = self._function, self._code, len(stmt.branches)
        if len(function.regions) > 1:
            raise unsupported("a fork inside a fork or a parallel loop")
        code.add(f"#pragma omp parallel num_threads({count})")
        with code.block(""), function.region() as region:
            function.fail_if(f"tn_threads() != {count}", "OpenMP gives a fork too few threads")
            for at, branch in enumerate(stmt.branches):
                with code.block(f"if (tn_thread() == {at})"):
                    yield self.block(branch)
        function.rejoin(region)

    def _acquire(self, stmt: Acquire) -> None:
        semaphore, count = map(
            self._function.settled, self._exprs.write(stmt.semaphore, stmt.count)
        )
        refused = f"!tn_acquire({semaphore.text}, {count.text})"
        if len(self._function.regions) == 1:
            self._function.fail_if(refused, "an acquire waits for ever: no other thread runs")
            return
        with self._code.block(f"while ({refused})"):
            with self._code.block("if (tn_stopped(&tn_status))"):
                self._function.leave()
            self._code.add("tn_yield();")
