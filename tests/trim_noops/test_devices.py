"""What launches and offloads need of a loop. The interpreter would run them without it."""

# ruff: noqa: E501 - each program is a row of a table.

import pytest

from halide_ir import (
    Assert,
    Block,
    For,
    Term,
    free_variables,
    parse,
    parse_expr,
    transform,
    walk,
)
from halide_ir.types import INT64
from tests.support.behaviour import assert_same_run
from trim_noops import trim_no_ops

LAUNCHES = {
    "outermost": "gpu_block<CUDA> (x, 0, 9) {{ if ({}) {{ visit(x) }} }}",
    "inner": "gpu_block<CUDA> (y, 0, 2) {{ visit(y); gpu_block<CUDA> (x, 0, 9) {{ if ({}) {{ visit(x) }} }} }}",
}


def loops_of(program):
    return [node for node in walk(program) if isinstance(node, For)]


def failing_on_an_empty_launch(program):
    def checked(stmt):
        if isinstance(stmt, For):
            yield Assert((Term(stmt.extent) > 0).expr, parse_expr("1"))
        yield stmt

    def rewrite(node):
        is_block = isinstance(node, Block)
        return Block(tuple(new for old in node.stmts for new in checked(old))) if is_block else node

    return transform(program, rewrite)


@pytest.mark.parametrize(
    "guard", ["x < k", "k <= x", "x == k", "0 < k && k*2 <= x", "x % 4 == 1 && k <= x"]
)
@pytest.mark.parametrize("launch", LAUNCHES)
def test_a_launch_is_cut_starts_at_0_and_is_never_empty(launch, guard):
    before = parse(LAUNCHES[launch].format(guard))
    after = trim_no_ops(before, exact=True)
    assert {str(loop.min) for loop in loops_of(after)} == {"0"}
    for k in (-20, 0, 6, 9, 20):
        assert_same_run(before, failing_on_an_empty_launch(after), {}, {"k": k})
    old, new = assert_same_run(before, after, {}, {"k": 3})
    assert new.iterations < old.iterations
    if launch == "outermost":
        assert new.iterations == len(old.calls)


def test_the_size_of_a_launch_uses_only_names_that_the_host_has():
    nest = LAUNCHES["inner"].format("y <= x && z <= x && k/3 <= x")
    before = parse(f"gpu_block<CUDA> (z, 0, 2) {{ {nest} }}")
    for loop in loops_of(trim_no_ops(before, exact=True)):
        assert free_variables(loop.extent) <= {"k"}


def test_a_launch_of_one_block_is_still_a_launch():
    after = trim_no_ops(parse("gpu_block (x, 0, 9) { if (x == k) { visit(x) } }"))
    assert [str(loop.extent) for loop in loops_of(after)] == ["1"]


def test_a_loop_on_the_host_is_not_cut_by_a_load_in_an_offload():
    before = parse("for (x, 0, 20) { for<Hexagon> (y, 0, 4) { if (x < size[0]) { f[y] = x } } }")
    (loop,) = trim_no_ops(before).stmts
    assert str(loop.extent) == "20"


def test_a_launch_may_use_the_variable_of_a_loop_on_the_host():
    before = parse(f"for (k, 1, 3) {{ {LAUNCHES['outermost'].format('x < k')} }}")
    assert [str(loop.extent) for loop in loops_of(trim_no_ops(before))].count("k") == 1


def test_nothing_is_hoisted_to_between_the_loops_of_a_kernel():
    before = parse(
        "gpu_block<CUDA> (b, 0, 4) { gpu_thread<CUDA> (t, 0, 4) { for (x, 0, 20) { if (x < k) { visit(x) } } } }"
    )
    after = trim_no_ops(before)
    (blocks,) = [loop for loop in loops_of(after) if loop.name == "b"]
    (threads,) = blocks.body.stmts
    assert "min(k, 20)" in str(threads)


@pytest.mark.parametrize(
    "text",
    [
        "gpu_block<Metal> (x, 0, 20) { if (int64(x) + int64(a) < int64(b)) { visit(x) } }",
        "gpu_thread<Metal> (t, 0, 4) { for (y, 0, 2) { visit(y); for (x, 0, 20) { if (int64(x) + int64(a) < int64(b)) { visit(x) } } } }",
        "for<Hexagon> (x, 0, 20) { if (x*x <= k) { visit(x) } }",
        "gpu_block (x, 0, 20) { if (x*x <= k) { visit(x) } }",
        "unrolled (x, 0, 20) { if (x < k) { visit(x) } }",
    ],
)
def test_a_loop_gets_no_bound_that_its_kind_cannot_have(text):
    before = parse(text)
    assert trim_no_ops(before, exact=True) is before


@pytest.mark.parametrize("kind", ["gpu_block<CUDA>", "unrolled"])
def test_a_fused_launch_or_expansion_stays_one_loop(kind):
    before = parse(f"{kind} (p, 0, 400) {{ if (p/20 < p % 20) {{ visit(p) }} }}")
    assert [loop.name for loop in loops_of(trim_no_ops(before, exact=True))] == ["p"]


@pytest.mark.parametrize("guard", ["x < k", "x < a*b", "x <= int32((uint8)s)"])
def test_a_device_without_int64_gets_the_cuts_that_need_none(guard):
    before = parse(
        f"gpu_thread<Metal> (t, 0, 2) {{ for (x, 0, 20) {{ if ({guard}) {{ visit(x) }} }} }}"
    )
    after = trim_no_ops(before)
    assert all(getattr(node, "type", None) is not INT64 for node in walk(after))
    old, new = assert_same_run(before, after, {}, dict.fromkeys(free_variables(before), 3))
    assert new.iterations == 2 + len(old.calls)


def test_a_stride_that_needs_int64_gives_way_to_an_interval():
    before = parse("for<Metal> (x, 0, 20) { if ((x + a) % s == b && x < k) { visit(x) } }")
    _, new = assert_same_run(before, trim_no_ops(before), {}, {"a": 1, "s": 3, "b": 2, "k": 9})
    assert new.iterations <= 9
