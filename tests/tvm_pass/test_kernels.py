"""Whole kernels, compiled with the pass and without."""

import subprocess
import sys

import numpy as np
import pytest
import tvm
from tvm import relax, s_tir, tirx
from tvm.script import tirx as T

from tests.tvm_pass import kernels
from tests.tvm_pass.models import operator, with_inlined
from tests.tvm_pass.running import assert_same_results, compiled, loops_cut, records_of, trimmed
from trim_noops import Trace
from trim_noops.tvm_pass import TrimNoOps

SIDE = 70


@pytest.mark.parametrize("kernel", kernels.WITH_IDLE_WORK)
def test_kernel_is_trimmed_and_gives_the_same(kernel):
    func = kernel(SIDE)
    assert_same_results(func, kernels.inputs_for(func))
    assert any(name.startswith(("j", "k")) for name in loops_cut(func))


def test_function_with_nothing_to_trim_is_the_same_object():
    func = kernels.dense(SIDE)
    assert assert_same_results(func, kernels.inputs_for(func)).same_as(func)


def test_triangle_guard_becomes_a_bound():
    text = trimmed(kernels.triangle(SIDE)).script()
    assert "for j in range(i + 1):\n            y[i] = y[i] + A[i, j] * x[j]" in text


def test_runs_in_a_sequential_before_or_after_lowering():
    func = kernels.band(SIDE)
    lowering = [
        s_tir.transform.LowerInitBlock(),
        s_tir.transform.PlanAndUpdateBufferAllocationLocation(),
        s_tir.transform.ConvertBlocksToOpaque(),
        s_tir.transform.LowerOpaqueBlock(),
        tirx.transform.FlattenBuffer(),
        tirx.transform.NarrowDataType(32),
    ]
    args = kernels.inputs_for(func)
    for position in (0, len(lowering)):
        trace = Trace()
        passes = [*lowering[:position], TrimNoOps(trace=trace), *lowering[position:]]
        after = tvm.transform.Sequential(passes)(tvm.IRModule({"main": func}))["main"]
        assert [loop.outcome for loop in trace.loops if loop.name == "j"] == ["trimmed"]
        np.testing.assert_array_equal(compiled(after)(*args)[-1], compiled(func)(*args)[-1])


def test_each_function_of_a_module_is_trimmed():
    module = tvm.IRModule({"a": kernels.triangle(SIDE), "b": kernels.dense(SIDE)})
    after = TrimNoOps()(module)
    assert "if_then_else" not in after["a"].script()
    assert after["b"].same_as(module["b"])


def test_the_pass_is_run_again_only_for_a_trace_that_wants_suggestions(caplog):
    @T.prim_func
    def scaled(y: T.Buffer((SIDE,), "int32"), a: T.int32):
        for j in range(SIDE):
            if a * j <= 100:
                y[j] = 1

    with caplog.at_level("DEBUG", "trim_noops"):
        trimmed(scaled)
        trimmed(scaled, trace=Trace(suggest=False))
        assert "trying to assume" not in caplog.text
        trimmed(scaled, trace=Trace())
        assert "trying to assume a > 0" in caplog.text


@pytest.mark.parametrize(
    ("keywords", "error"),
    [({"trace": []}, TypeError), ({"assume": "n + 1"}, TypeError), ({"budget": -1}, ValueError)],
)
def test_bad_keywords_fail_when_the_pass_is_made(keywords, error):
    with pytest.raises(error):
        TrimNoOps(**keywords)


def test_without_tvm_the_error_names_the_extra():
    script = "import sys; sys.modules['tvm'] = None\n"
    script += "from trim_noops.tvm_pass import TrimNoOps; TrimNoOps()"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install '.[tvm]'" in result.stderr


def test_a_stride_in_one_axis_is_found_beside_padding_in_both():
    def transposed(x, w):
        return relax.op.nn.conv2d_transpose(x, w, strides=(3, 1))

    func = operator(transposed, (1, 8, 16, 16), (8, 8, 6, 3))
    assert "dh" in loops_cut(func, no_nans=True)


def test_only_the_diagonal_of_an_unrolled_tile_keeps_its_mask():
    @T.prim_func
    def main(L: T.Buffer((256, 256)), B: T.Buffer((256, 16)), out: T.Buffer((256, 16))):
        T.func_attr({"tirx.noalias": True})
        for tile, k in T.grid(64, 256):
            for row in T.unroll(4):
                for j in T.vectorized(16):
                    if k <= tile * 4 + row:
                        out[tile * 4 + row, j] += L[tile * 4 + row, k] * B[k, j]

    text = assert_same_results(main, kernels.inputs_for(main)).script()
    assert (text.count("T.vectorized"), text.count("if ")) == (2, 1)


def test_taps_keep_their_stride_where_the_outputs_would_lose_their_vectors():
    def depthwise(x, w):
        return relax.op.nn.conv2d_transpose(x, w, strides=2, padding=1, groups=8)

    cut = loops_cut(operator(depthwise, (1, 8, 32, 32), (8, 1, 4, 4)), no_nans=True)
    assert {"dh", "dw"} & cut == {"dh"}


@pytest.mark.parametrize(
    ("image", "stride", "is_split"),
    [
        ((56, 56), 1, True),
        ((64, 64), 1, False),  # It runs as four masked vectors.
        ((64, 64), 2, True),
        ((33, 33), 1, False),  # Its one scalar step would become nine.
        ((129,), 1, False),  # Its masks become constants.
        ((784,), 1, True),
        ((20, 20, 20), 2, False),  # Its interior would gather.
        ((8, 16, 64), 1, False),  # Its taps would branch on the lane.
    ],
)
def test_padding_is_split_off_unless_masks_do_better(image, stride, is_split):
    rank = len(image)

    def pooled(x):
        pool = getattr(relax.op.nn, f"avg_pool{rank}d")
        return pool(x, (3,) * rank, (stride,) * rank, padding=1, count_include_pad=True)

    func = with_inlined(operator(pooled, (1, 8, *image)), "pad_temp")
    assert ("split" in [loop.outcome for loop in records_of(func)]) == is_split


@pytest.mark.parametrize(("steps", "is_cut"), [(16, True), (512, False)])
def test_a_tile_that_is_unrolled_on_request_keeps_its_extent(steps, is_cut):
    @T.prim_func
    def main(A: T.Buffer((32, 32)), y: T.Buffer((32, 2))):
        for k in T.serial(32, annotations={"pragma_auto_unroll_max_step": steps}):
            for i in range(32):
                if k <= i:
                    y[i, 0] = y[i, 0] + A[i, k]

    assert ("i" in loops_cut(main)) == is_cut


def test_a_vector_with_no_guard_is_not_strided():
    @T.prim_func
    def main(x: T.Buffer((64, 8)), y: T.Buffer((8,))):
        T.func_attr({"tirx.noalias": True})
        gaps = T.alloc_buffer((64, 8))
        for i, k in T.grid(64, 8):
            gaps[i, k] = T.if_then_else(k % 2 == 0, x[i, k], T.float32(0))
        for row in range(64):
            for lane in T.vectorized(8):
                y[lane] += gaps[row, lane]

    assert "lane" in loops_cut(main, exact=True)
    assert "lane" not in loops_cut(main)


def test_the_rows_of_a_disc_are_unrolled_once_they_are_cut():
    @T.prim_func
    def main(x: T.Buffer((48, 48)), y: T.Buffer((32, 32))):
        T.func_attr({"tirx.noalias": True})
        for i, j, di, dj in T.grid(32, 32, 13, 13):
            if (di - 6) * (di - 6) + (dj - 6) * (dj - 6) <= 36:
                y[i, j] = y[i, j] + x[i + di, j + dj]

    text = assert_same_results(main, kernels.inputs_for(main)).script()
    assert "for di in T.unroll(13)" in text
    assert "if " not in text


@pytest.mark.parametrize(("taps", "is_split"), [(2, False), (3, True)])
def test_a_convolution_of_two_taps_keeps_its_guards(taps, is_split):
    def convolved(x, w):
        return relax.op.nn.conv2d(x, w, padding=1)

    func = with_inlined(operator(convolved, (1, 32, 32, 32), (4, 32, taps, taps)), "pad_temp")
    assert ("split" in [loop.outcome for loop in records_of(func)]) == is_split


@pytest.mark.parametrize(("side", "is_split"), [(16, False), (40, True), (57, False)])
def test_a_clamped_divisor_is_split_off_unless_the_ends_outweigh_it(side, is_split):
    def pooled(x):
        return relax.op.nn.avg_pool2d(x, (3, 3), padding=1)

    *_, divided = records_of(operator(pooled, (1, 8, side, side)))
    assert (divided.outcome == "split") == is_split


def test_a_partial_tile_of_two_rows_is_split_off():
    @T.prim_func
    def main(A: T.Buffer((255, 64)), B: T.Buffer((64, 16)), out: T.Buffer((255, 16))):
        T.func_attr({"tirx.noalias": True})
        for tile, k in T.grid(128, 64):
            for row in T.unroll(2):
                for j in T.vectorized(16):
                    if tile * 2 + row < 255:
                        out[tile * 2 + row, j] += A[tile * 2 + row, k] * B[k, j]

    assert records_of(main)[0].outcome == "split"
