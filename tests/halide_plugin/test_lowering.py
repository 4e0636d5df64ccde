"""Whatever the pass does, compilation goes on and the process survives."""

import gc
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import halide as hl
import numpy as np
import pytest

import halide_ir as ir
from halide_ir.types import EXACT, INT32
from trim_noops.halide_plugin.lowering import set_lowering_pass

ONE = ir.IntImm(INT32, 1)


def counting():
    x, f = hl.Var("x"), hl.Func("f")
    f[x] = x
    return hl.Pipeline(f)


def run(pipeline):
    return list(np.asarray(pipeline.realize([3])))


def storing(change):
    def rewrite(node):
        return node.replace(value=change(node.value)) if isinstance(node, ir.Store) else node

    return lambda program: ir.transform(program, rewrite)


def adding(amount):
    return storing(lambda value: ir.Add(value, ir.IntImm(INT32, amount)))


def looping(**changes):
    def rewrite(node):
        return node.replace(**changes) if isinstance(node, ir.For) else node

    return lambda program: ir.transform(program, rewrite)


def raising(error):
    def rewrite(program):
        raise error

    return rewrite


def test_a_compiled_pipeline_is_compiled_again():
    pipeline = counting()
    assert run(pipeline) == [0, 1, 2]
    set_lowering_pass(pipeline, adding(10))
    assert run(pipeline) == [10, 11, 12]


def test_a_second_pass_replaces_the_first():
    pipeline = counting()
    set_lowering_pass(pipeline, adding(10))
    run(pipeline)
    set_lowering_pass(pipeline, adding(100))
    assert run(pipeline) == [100, 101, 102]


def test_other_pipelines_of_the_same_func_are_left_alone():
    pipeline = counting()
    set_lowering_pass(pipeline, adding(10))
    assert run(hl.Pipeline(pipeline.outputs())) == [0, 1, 2]


FAILURES = {
    "ZeroDivisionError: oops": raising(ZeroDivisionError("oops")),
    "SystemExit": raising(SystemExit(3)),
    "nothing defines stray": storing(lambda _: ir.Variable(INT32, "stray")),
    "nothing defines nowhere": storing(lambda _: ir.Load(INT32, "nowhere", ONE)),
    "no call to launch": storing(lambda _: ir.Call(INT32, "launch")),
    "no type exact": storing(lambda value: ir.Cast(INT32, ir.Cast(EXACT, value))),
    "too late for the vectorized loop": looping(kind=ir.LoopKind.VECTORIZED),
    "must start at 0": looping(kind=ir.LoopKind.GPU_BLOCK, min=ONE),
    "can hold no Marker": lambda program: ir.Block((ir.Marker("hoisted_storage", (), program),)),
    "Halide refused": lambda _: ir.Block((ir.Evaluate(ir.Broadcast(ONE, 1)),)),
}


@pytest.mark.parametrize("message", FAILURES)
def test_a_failure_gives_a_warning_and_the_unchanged_statement(message):
    pipeline = counting()
    set_lowering_pass(pipeline, FAILURES[message])
    with pytest.warns(RuntimeWarning, match=f"left this pipeline unchanged.*{message}") as caught:
        assert run(pipeline) == [0, 1, 2]
    assert [warning.filename for warning in caught] == [__file__]


def test_a_failure_is_still_only_shown_when_warnings_are_errors():
    pipeline = counting()
    set_lowering_pass(pipeline, raising(ValueError("oops")))
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("error")
        assert run(pipeline) == [0, 1, 2]
    assert ["oops" in str(warning.message) for warning in shown] == [True]


def test_ctrl_c_reaches_the_caller():
    pipeline = counting()
    set_lowering_pass(pipeline, raising(KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        run(pipeline)


def test_threads_compile_at_once_with_and_without_the_gil():
    def work(amount):
        pipeline = counting()
        set_lowering_pass(pipeline, adding(amount))
        if amount % 2:
            return run(pipeline)  # `realize` releases the GIL, and `compile_to_callable` keeps it.
        out = np.zeros(3, np.int32)
        pipeline.compile_to_callable([])(out)
        return list(out)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(12), timeout=120))
    assert results == [[amount, amount + 1, amount + 2] for amount in range(12)]


def test_the_pass_lives_as_long_as_its_pipeline_and_keeps_no_ir():
    programs = []

    def rewrite(program):
        programs.append(weakref.ref(program))
        return adding(10)(program)

    pipeline, alive = counting(), weakref.ref(rewrite)
    set_lowering_pass(pipeline, rewrite)
    del rewrite
    gc.collect()
    compiled = pipeline.compile_to_callable([])
    gc.collect()
    assert [program() for program in programs] == [None]
    del pipeline
    gc.collect()
    assert alive() is None
    out = np.zeros(3, np.int32)
    compiled(out)
    assert list(out) == [10, 11, 12]


def test_only_a_pipeline_is_accepted():
    with pytest.raises(TypeError, match=r"not a Func; wrap it in halide\.Pipeline"):
        set_lowering_pass(counting().outputs()[0], adding(1))
    with pytest.raises(ValueError, match="no outputs"):
        set_lowering_pass(hl.Pipeline(), adding(1))
