"""The pass on real Halide output, and on the traps."""

import statistics

import pytest

from halide_ir import (
    Block,
    Float,
    For,
    LetStmt,
    LoopKind,
    free_variables,
    interpret,
    parse,
    read,
    walk,
)
from tests.support.behaviour import assert_same_run, corpus_cases, trap_cases
from tests.support.iterations import counts, counts_by_params, measured_counts, trimmed
from trim_noops import trim_no_ops

CORPUS = {example.name: example for example in corpus_cases()}
each_case = pytest.mark.parametrize("example", corpus_cases(), ids=str)
both_modes = pytest.mark.parametrize("options", [{}, {"exact": True}], ids=["default", "exact"])


def loops_of(program):
    return [node for node in walk(program) if isinstance(node, For)]


@each_case
@both_modes
def test_output_behaves_the_same_and_runs_no_more_iterations_than_halide(example, options):
    if example.name == "print_masked_sum":
        counts_by_params(example, **options)  # Every print stays.
        options = {**options, "drop_prints": True}
    rows = counts_by_params(example, **options)
    if example.name != "strict_masked_sum":
        assert all(row.ours <= row.halide for row in rows)


def test_strict_sum_is_cut_only_where_it_adds_minus_zero():
    example = CORPUS["strict_masked_sum"]
    for params in example.case.params:
        programs = example.before, example.halide, trimmed(example)
        before, halide, ours = (interpret(p, example.arrays, params).loops for p in programs)
        assert ours["plus.s1.r$x"] == before["plus.s1.r$x"]
        minus = [
            sum(c.iterations for n, c in run.items() if "minus" in n) for run in (ours, halide)
        ]
        assert minus[0] <= minus[1]


def test_exact_removes_nearly_all_idle_iterations():
    shares = [row.share_removed_by(row.ours) for row in measured_counts(exact=True)]
    assert len(shares) == 36
    assert statistics.mean(shares) >= 0.97
    assert shares.count(1) >= 28


@both_modes
@pytest.mark.parametrize("name", [name for name in CORPUS if name.startswith("plain_")])
def test_plain_pipelines_come_back_untouched(name, options):
    assert trimmed(CORPUS[name], **options) is CORPUS[name].before


def dead_lets(program):
    return {
        stmt.name
        for block in walk(program)
        if isinstance(block, Block)
        for at, stmt in enumerate(block.stmts)
        if isinstance(stmt, LetStmt)
        and not stmt.value.type.is_handle
        and stmt.name not in free_variables(Block(block.stmts[at + 1 :]))
    }


@each_case
def test_output_is_small_has_no_new_dead_let_and_reads_back(example):
    after = trimmed(example, exact=True)
    assert len(str(after)) <= 3 * len(str(example.before))
    assert dead_lets(after) <= dead_lets(example.before)
    assert parse(str(after)) is after


def test_gpu_blocks_are_trimmed_and_still_launchable():
    example = CORPUS["gpu_roi_invert"]
    row = counts(example, exact=True)
    assert row.share_removed_by(row.ours) >= 0.5
    for loop in loops_of(trimmed(example, exact=True)):
        assert loop.kind.is_gpu
        assert str(loop.min) == "0"
        assert not any(getattr(node, "type", None) is Float(64) for node in walk(loop))


def test_parallel_loops_stay_parallel():
    after = trimmed(CORPUS["atomic_spot_histogram"], exact=True)
    (rows,) = [loop for loop in loops_of(after) if loop.name == "hist.s1.r$y"]
    assert rows.kind is LoopKind.PARALLEL
    assert "half" in free_variables(rows.extent)


def test_tiled_histogram_has_no_select_left():
    (nest,) = [
        loop for loop in loops_of(trimmed(CORPUS["hist_tiled_clamp"])) if loop.name == "hist.s1.ty"
    ]
    assert "select" not in str(nest)
    assert "if" not in str(nest)


@pytest.mark.parametrize("name", ["dilate_disc_const", "red_black_relax"])
def test_modules_are_trimmed(name):
    example = CORPUS[name]
    module = example.program("module")
    old, new = assert_same_run(
        module, trim_no_ops(module, exact=True), example.arrays, example.case.params[0]
    )
    assert new.iterations < old.iterations


def test_a_log_gives_what_its_statement_gives():
    example = CORPUS["roi_brighten"]
    assert trim_no_ops(read(example.path("log")).program) is trimmed(example)


@both_modes
@pytest.mark.parametrize("trap", trap_cases(), ids=str)
def test_traps_keep_their_behaviour(trap, options):
    after = parse(str(trim_no_ops(trap.before, **options)), types=trap.case.types)
    for params in trap.case.params:
        assert_same_run(trap.before, after, trap.arrays, params)
