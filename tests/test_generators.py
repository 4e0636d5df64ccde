"""The programs that the property tests draw are defined, and expose a careless pass."""

import collections

import numpy as np
import pytest
from hypothesis import given

from halide_ir import (
    Block,
    For,
    If,
    Select,
    Store,
    Term,
    parse,
    parse_expr,
    transform,
    walk,
)
from tests.support.behaviour import assert_same_run
from tests.support.generated.checking import (
    assert_keeps_behaviour,
    is_defined,
    run_backwards,
    sample,
)
from tests.support.generated.partitions import bordered_nests
from tests.support.generated.spellings import respelt_loops, small_inputs
from tests.support.generated.stages import staged_programs


@pytest.fixture(scope="module")
def drawn():
    return {"stages": sample(staged_programs, 60), "borders": sample(bordered_nests, 60)}


each_kind = pytest.mark.parametrize("kind", ["stages", "borders"])


def verdicts(examples, change):
    """How many of the programs that `change` alters stay right, and how many are caught."""
    found = collections.Counter()
    for example in examples:
        if (after := change(example.program)) is not example.program:
            try:
                assert_keeps_behaviour(example, after)
                found["right"] += 1
            except AssertionError:
                found["caught"] += 1
    return found


@each_kind
def test_programs_read_back_and_are_mostly_defined(drawn, kind):
    assert all(parse(str(example.program)) is example.program for example in drawn[kind])
    defined = [is_defined(example.program, *example.inputs[0]) for example in drawn[kind]]
    assert sum(defined) >= 0.9 * len(defined)


@each_kind
def test_concurrent_loops_are_free_of_races(drawn, kind):
    found = verdicts(drawn[kind], lambda p: run_backwards(p, lambda loop: loop.kind.is_concurrent))
    assert found.keys() == {"right"}


@each_kind
def test_a_lost_iteration_is_caught(drawn, kind):
    def shorten(program):
        last = [node for node in walk(program) if isinstance(node, For)][-1]
        shorter = last.replace(extent=(Term(last.extent) - 1).expr)
        return transform(program, lambda node: shorter if node is last else node)

    found = verdicts(drawn[kind], shorten)
    assert found["caught"] >= 0.7 * found.total()


def test_a_border_with_the_interiors_body_is_caught(drawn):
    def unguarded(node):
        match node:
            case If(then=then):
                return If(parse_expr("0 < 1"), then)
            case Select():
                return node.children[1]
        return node

    found = verdicts(drawn["borders"], lambda program: transform(program, unguarded))
    assert found["caught"] >= 0.7 * found.total()


def test_leaving_masked_cells_unwritten_is_caught(drawn):
    def skip_fills(node):
        match node:
            case Store(value=Select(condition, live, _)) if condition.type.lanes == 1:
                return If(condition, Block((node.replace(value=live),)))
        return node

    found = verdicts(drawn["stages"], lambda program: transform(program, skip_fills))
    assert found["caught"] > found["right"]


@pytest.mark.parametrize(
    ("use", "wanted"),
    [("t[0]", True), ("select(0 < t[0], t[0], t[1])", True), ("t[1]", False), ("t[2]", False)],
)
def test_a_result_that_needs_an_unwritten_cell_is_undefined(use, wanted):
    program = parse(f"allocate t[int32 * 2]\nt[0] = 1\ny[0] = {use}")
    assert is_defined(program, {"y": np.int32([0])}, {}) is wanted


@given(respelt_loops(), small_inputs())
def test_both_spellings_mean_the_same(programs, inputs):
    assert_same_run(*programs, *inputs, count_idle=False)
