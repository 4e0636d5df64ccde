"""The interpreter against what Halide computed, the baseline's counts, and the traps."""

import csv

import numpy as np
import pytest

from halide_ir import interpret
from tests.support.behaviour import TESTS, assert_same_run, corpus_cases, trap_cases

with (TESTS / "corpus" / "baseline.tsv").open() as table:
    BASELINE = {row["case"]: row for row in csv.DictReader(table, delimiter="\t")}
CORPUS = {example.name: example for example in corpus_cases()}


def assert_matches_the_jit(example, run):
    with np.load(example.path("npz")) as stored:
        for name, array in run.buffers.items():
            wanted = stored[f"out:{name}" if example.case.buffers[name].is_output else f"in:{name}"]
            tolerance = 1e-5 if array.dtype.kind == "f" else 0
            np.testing.assert_allclose(array.ravel(), wanted, tolerance, tolerance, err_msg=name)


def expected_counts(example):
    if example.name != "ragged_row_sum":
        return BASELINE[example.name]
    # Its counts depend on the data, and its row was not made with the contents of its .npz.
    lengths = example.arrays["length"]
    rows = [np.minimum(lengths, params["limit"]) for params in example.case.params]
    return BASELINE[example.name] | {
        "halide": sum(2 * row.size + row.sum() for row in rows),
        "floor": sum(row.size + np.count_nonzero(row) + row.sum() for row in rows),
    }


@pytest.mark.parametrize("name", BASELINE)
def test_results_and_counts_are_those_recorded(name):
    example = CORPUS[name]
    row = expected_counts(example)
    before = [interpret(example.before, example.arrays, p) for p in example.case.params]
    halide = [
        interpret(example.halide, example.arrays, p, count_idle=False) for p in example.case.params
    ]
    assert [run.failure for run in before + halide if run.failure] == []
    assert sum(run.iterations for run in before) == int(row["before"])
    assert sum(run.iterations for run in halide) == int(row["halide"])
    assert sum(run.iterations - run.idle for run in before) == int(row["floor"])
    if example.path("npz").exists():
        assert_matches_the_jit(example, before[0])
        assert_matches_the_jit(example, halide[0])


@pytest.mark.parametrize(
    "example", [e for e in corpus_cases() if e.path("module.stmt").exists()], ids=str
)
def test_module_matches_the_jit(example):
    run = interpret(example.program("module"), example.arrays, example.case.params[0])
    assert_matches_the_jit(example, run)


def test_extern_stage_fills_its_band():
    example = CORPUS["extern_row_source"]
    y, x = np.indices((16, 12))
    for params in example.case.params:
        run, _ = assert_same_run(
            example.before, example.halide, example.arrays, params, externs=example.externs
        )
        in_band = (params["first"] <= y) & (y < params["first"] + params["count"])
        wanted = np.where(in_band, x + 3 * y, example.arrays["frame"])
        np.testing.assert_array_equal(run.buffers["frame"], wanted)


def test_gpu_loops_compute_a_triangular_product():
    example = CORPUS["gpu_causal_context"]
    run = interpret(example.before, example.arrays, {"n": 28})
    wanted = np.tril(example.arrays["weight"]) @ example.arrays["value"]
    np.testing.assert_array_equal(run.buffers["context"], wanted)
    assert [call.name for call in run.calls].count("halide_copy_to_device") == 3


def test_halides_output_is_the_same_only_if_prints_may_be_dropped():
    example = CORPUS["print_masked_sum"]
    inputs = example.arrays, example.case.params[0]
    old, new = assert_same_run(example.before, example.halide, *inputs, drop_prints=True)
    assert len(new.printed) < len(old.printed)
    with pytest.raises(AssertionError, match="halide_print"):
        assert_same_run(example.before, example.halide, *inputs)
    with pytest.raises(AssertionError, match="halide_print"):
        assert_same_run(example.halide, example.before, *inputs, drop_prints=True)


@pytest.mark.parametrize("trap", trap_cases(), ids=str)
def test_trap_is_accepted_and_its_wrong_output_rejected(trap):
    def compare_with(after):
        for params in trap.case.params:
            assert_same_run(trap.before, after, trap.arrays, params)

    compare_with(trap.before)
    with pytest.raises(AssertionError, match=r"^with \{"):
        compare_with(trap.wrong)
