"""Compiled code means what the interpreter means.

To run these under the sanitizers, which are kept out of gcc itself because they slow it badly:

    CC="env -u LD_PRELOAD gcc -fsanitize=address,undefined -fno-sanitize-recover=all" \
    ASAN_OPTIONS=detect_leaks=0 \
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" pytest ...
"""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halide_ir import (
    Block,
    BudgetExceeded,
    Expr,
    For,
    Int,
    Kind,
    Ramp,
    Store,
    UndefinedBehaviour,
    constant,
    walk,
)
from halide_ir.strategies import expressions, inputs_for, nests
from tests.native.running import (
    IS_LONG,
    assert_agrees,
    assert_stays_inside,
    digest_of,
    expected_run,
    strictly_compiled,
)
from tests.support.behaviour import corpus_cases
from tests.support.generated.checking import examples, is_defined
from tests.support.generated.partitions import bordered_nests
from tests.support.generated.stages import staged_programs
from trim_noops import CompileError, KernelError, to_c, trim_no_ops

ZERO, ONE = constant(Int(32), 0), constant(Int(32), 1)
ON_GPU = [example for example in corpus_cases() if example.name.startswith("gpu_")]
ON_CPU = [example for example in corpus_cases() if example not in ON_GPU]
RARE_STATEMENTS = ("async_causal_rows", "atomic_spot_histogram", "extern_row_source")


def runs_on_cpu(program):
    return not any(isinstance(node, For) and node.kind.is_gpu for node in walk(program))


def before_and_after(program, **options):
    return dict.fromkeys([program, trim_no_ops(program, **options)])


@settings(max_examples=examples(quick=4, long=2000))
@given(st.data())
def test_nests_before_and_after_trimming(externs, data):
    library, path = externs
    before = data.draw(nests().filter(runs_on_cpu))
    inputs = [data.draw(inputs_for(before)) for _ in range(2)]
    for program in before_and_after(before):
        kernel = strictly_compiled(program, libraries=[path])
        for buffers, params in inputs:
            library.take_digest()
            try:
                run = expected_run(program, buffers, params)
            except (BudgetExceeded, UndefinedBehaviour):
                continue
            assert_agrees(kernel, run, buffers, params)
            assert library.take_digest() % 2**32 == digest_of(run)
            assert_stays_inside(kernel, buffers, params)


@settings(max_examples=examples(quick=3, long=200))
@given((bordered_nests | staged_programs).filter(lambda example: runs_on_cpu(example.program)))
def test_scheduled_programs_on_arrays_that_just_suffice_or_do_not(externs, example):
    inputs = [each for each in example.inputs if is_defined(example.program, *each)]
    for program in before_and_after(example.program):
        kernel = strictly_compiled(program, libraries=[externs[1]])
        for buffers, params in inputs:
            run = expected_run(program, buffers, params)
            assert_agrees(kernel, run, buffers, params, tolerance_for(program))
            assert_stays_inside(kernel, buffers, params)


def tolerance_for(program):
    return 1e-5 if "exp_f32" in str(program) else 0


def has_c_types(expr):
    return all(node.type.kind is not Kind.BFLOAT for node in walk(expr))


def stored(name, value: Expr):
    lanes = value.type.lanes
    return Store(name, Ramp(ZERO, ONE, lanes) if lanes > 1 else ZERO, value)


@settings(max_examples=examples(quick=5, long=500))
@given(st.data())
def test_expressions(data):
    values = data.draw(st.lists(expressions().filter(has_c_types), min_size=4, max_size=4))
    program = Block(tuple(stored(f"out{at}", value) for at, value in enumerate(values)))
    kernel = strictly_compiled(program)
    for _ in range(3):
        buffers, params = data.draw(inputs_for(program))
        try:
            run = expected_run(program, buffers, params)
        except UndefinedBehaviour:  # It may do anything then, but harm.
            with contextlib.suppress(IndexError, KernelError):
                kernel(**buffers, **params)
        else:
            assert_agrees(kernel, run, buffers, params)


@pytest.mark.parametrize(
    "example", [each for each in ON_CPU if IS_LONG or each.name in RARE_STATEMENTS], ids=str
)
def test_corpus(example, externs):
    for program in before_and_after(example.before, exact=True) if IS_LONG else [example.before]:
        kernel = strictly_compiled(program, libraries=[externs[1]])
        for params in example.case.params:
            run = expected_run(program, example.arrays, params, **example.externs)
            assert_agrees(kernel, run, example.arrays, params, tolerance_for(program))


@pytest.mark.parametrize("example", ON_GPU, ids=str)
def test_gpu_cases_are_refused(example):
    with pytest.raises(CompileError, match="the gpu_block loop"):
        to_c(example.before)
