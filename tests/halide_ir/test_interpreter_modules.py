"""Whole modules and GPU kernels, as Halide lowers them."""

import numpy as np
import pytest

import halide_ir as ir

hl = pytest.importorskip("halide")

IMAGE = np.arange(9 * 9, dtype=np.int32).reshape(9, 9) ** 2
x, y, xi, yi = (hl.Var(name) for name in ("x", "y", "xi", "yi"))


def parallel(inner, outer):
    inner.compute_root().parallel(y)
    outer.parallel(y).vectorize(x, 4)


def folded_async(inner, outer):
    inner.store_root().compute_at(outer, y).fold_storage(y, 4).async_()


def async_in_parallel(inner, outer):
    inner.compute_at(outer, y).async_()
    outer.parallel(y)


def shared_memory(inner, outer):
    outer.gpu_tile(x, y, xi, yi, 4, 4)
    inner.compute_at(outer, x).gpu_threads(x, y)


def device_only(inner, outer):
    outer.gpu_tile(x, y, xi, yi, 4, 4)
    inner.compute_root().gpu_tile(x, y, xi, yi, 3, 3)


@pytest.mark.parametrize(
    ("schedule", "target", "call"),
    [
        (parallel, "host", "halide_do_par_for"),
        (folded_async, "host", "halide_do_parallel_tasks"),
        (async_in_parallel, "host-no_asserts", "halide_do_parallel_tasks"),
        (shared_memory, "host-cuda", "gpu_thread_barrier"),
        (device_only, "host-cuda", "halide_copy_to_device"),
    ],
)
def test_lowered_pipeline(schedule, target, call, tmp_path):
    image, gain = hl.ImageParam(hl.Int(32), 2), hl.Param(hl.Int(32))
    inner, outer = hl.Func(), hl.Func()
    inner[x, y] = image[x, y] * gain
    outer[x, y] = inner[x, y] + inner[x + 1, y + 1]
    schedule(inner, outer)
    lower = outer.compile_to_conceptual_stmt if "cuda" in target else outer.compile_to_lowered_stmt
    lower(str(tmp_path / "out.stmt"), [image, gain], hl.StmtOutputFormat.Text, hl.Target(target))
    program = ir.parse((tmp_path / "out.stmt").read_text())
    buffers = {image.name(): IMAGE, outer.name(): np.zeros((8, 8), np.int32)}
    run = ir.interpret(program, buffers, {gain.name(): 3})
    assert run.failure is None
    assert call in [made.name for made in run.calls]
    np.testing.assert_array_equal(run.buffers[outer.name()], 3 * (IMAGE[:8, :8] + IMAGE[1:, 1:]))


def test_endless_recursion_runs_out_of_budget():
    module = ir.parse("module name=f, target=host\nexternal func f (n) {\nf(n)\n}\n")
    with pytest.raises(ir.BudgetExceeded, match="a call of f"):
        ir.interpret(module, params={"n": 1}, max_memory=1 << 22)
