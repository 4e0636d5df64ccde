"""The verifier on the traps, on the corpus, and on what Halide itself emits."""

import subprocess
import sys

import pytest

from halide_ir import For, read, transform
from halide_ir.term import Term
from tests.support.behaviour import corpus_cases, trap_cases
from trim_noops import assert_same_behaviour, trim_no_ops, verify

MODULES = [example for example in corpus_cases() if example.path("module.stmt").exists()]


@pytest.mark.parametrize("trap", trap_cases(), ids=str)
def test_a_wrong_output_is_rejected_with_and_without_its_case_file(trap):
    assert verify(trap.before, trap.wrong, inputs=trap.path("json")).difference
    assert verify(trap.before, trap.wrong).difference


@pytest.mark.parametrize("trap", trap_cases(), ids=str)
def test_a_right_output_is_accepted(trap):
    for after in (trap.before, trim_no_ops(trap.before)):
        assert verify(trap.before, after, inputs=trap.case).runs == len(trap.case.params)
        assert_same_behaviour(trap.before, after, inputs=trap.case)
        assert_same_behaviour(trap.before, after, runs=8)


@pytest.mark.parametrize("example", corpus_cases(), ids=str)
def test_shapes_that_pass_the_assertions_are_found(example):
    result = verify(example.before, example.before, runs=3)
    assert (result.runs, result.failing, result.difference) == (3, 0, None)


def without_last_iterations(program):
    def shorten(node):
        is_loop = isinstance(node, For)
        return node.replace(extent=(Term(node.extent) - 1).expr) if is_loop else node

    return transform(program, shorten)


@pytest.mark.parametrize("example", MODULES, ids=str)
def test_modules(example):
    module = example.program("module")
    assert verify(module, module, runs=3).runs == 3
    assert verify(module, without_last_iterations(module)).difference.kind == "memory"


PREFIX_COUNT = """
import halide as hl
f, x, n = hl.Func("f"), hl.Var("x"), hl.Param(hl.Int(32), "n")
f[x] = 0
f[x] += hl.select(x <= n, 1, 0)
f.compile_jit()
"""


def test_the_overflow_in_halides_own_trimming_is_found(monkeypatch):
    pytest.importorskip("halide")
    monkeypatch.setenv("HL_DEBUG_CODEGEN", "2,Lower.cpp")
    log = subprocess.run([sys.executable, "-c", PREFIX_COUNT], capture_output=True, check=True)
    before, after = (read(log.stderr, stage=stage).program for stage in (None, "loop trimming"))
    found = verify(before, after).difference
    assert "overflows int32" in found.description
    assert found.params["n"] == 2**31 - 1
    assert_same_behaviour(before, trim_no_ops(before), runs=40)
