"""What Halide itself prints comes back, for features that the corpus lacks.

Halide reads HL_DEBUG_CODEGEN once, so the pipelines are lowered by running this file as a script.
"""

import os
import re
import subprocess
import sys

import pytest

import halide_ir as ir

hl = pytest.importorskip("halide")
x, y, xo, xi, yo, yi = map(hl.Var, ["x", "y", "xo", "xi", "yo", "yi"])


def blur(element=None):
    a, g, f = hl.ImageParam(element or hl.Float(32), 2, "a"), hl.Func("g"), hl.Func("f")
    g[x, y] = a[x, y] + a[x + 1, y]
    f[x, y] = g[x, y] + g[x, y + 1]
    return a, g, f


def nested_parallel():
    a, g, f = blur()
    g.compute_at(f, y).parallel(x)
    f.parallel(y).vectorize(x, 8, hl.TailStrategy.GuardWithIf)
    return f, [a], "host-no_asserts-no_bounds_query"


def asynchronous():
    a, g, f = blur(hl.UInt(8))
    g.store_root().compute_at(f, y).async_()
    return f, [a], "host"


def gpu():
    a, g, f = blur()
    f.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)
    g.compute_at(f, xo).gpu_threads(x, y)
    return f, [a], "host-opencl"


def prefetched_and_hoisted():
    a, g, f = blur()
    g.compute_at(f, x).hoist_storage(f, y).store_in(hl.MemoryType.Stack)
    f.prefetch(a, y, y, 2).vectorize(x, 4, hl.TailStrategy.Predicate)
    return f, [a], "host-strict_float"


def memoized_tuple():
    p, g, f = hl.Param(hl.Float(32), "p"), hl.Func("g"), hl.Func("f")
    g[x] = (p * x, hl.u8(x))
    f[x] = g[x][0] + g[x + 1][1]
    g.compute_root().memoize()
    return f, [p], "host"


def vector_reduction():
    a, f, r = hl.ImageParam(hl.Int(8), 2, "a"), hl.Func("f"), hl.RDom([(0, 16)], "r")
    f[x] = 0
    f[x] += hl.i32(a[r.x, x]) * 3
    f.update().atomic().vectorize(r.x).vectorize(x, 2)
    return f, [a], "host"


def odd_types():
    types = {"mask": hl.Bool(), "half": hl.Float(16), "brain": hl.BFloat(16)}
    mask, half, brain = (hl.ImageParam(element, 1, name) for name, element in types.items())
    g, f = hl.Func("g"), hl.Func("f")
    pair = brain[2 * x] * hl.cast(hl.BFloat(16), 2.5) + brain[2 * x + 1]
    g[x] = hl.select(mask[x], hl.f64(half[x] * hl.cast(hl.Float(16), 1.5)), hl.f64(pair))
    f[x] = hl.print(g[x / 2] + hl.f64(1e-9), 'é\n"//') > hl.f64(1e30)
    g.compute_root().vectorize(x, 4).trace_stores()
    return f, [mask, half, brain], "host-profile"


PIPELINES = [
    nested_parallel, asynchronous, gpu, prefetched_and_hoisted, memoized_tuple, vector_reduction,
    odd_types,
]  # fmt: skip
NAMES = [build.__name__ for build in PIPELINES]


@pytest.fixture(scope="module")
def lowered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lowered")
    environment = os.environ | {"HL_DEBUG_CODEGEN": "2,Lower.cpp"}
    with (folder / "all.log").open("wb") as log:
        command = [sys.executable, "-P", __file__]
        subprocess.run(command, cwd=folder, env=environment, stderr=log, check=True)
    return folder


@pytest.mark.parametrize("name", NAMES)
def test_module_comes_back(lowered, name):
    source = ir.read(lowered / f"{name}.stmt")
    assert source.notes == ()
    assert source.to_text(source.program).encode() == (lowered / f"{name}.stmt").read_bytes()


@pytest.mark.parametrize("name", NAMES)
def test_every_stage_comes_back(lowered, name):
    run = (lowered / "all.log").read_text().split("Creating initial loop")[NAMES.index(name) + 1]
    stages = re.findall(r"^Lowering after .*[^)\n]\n(?:.+\n|(?<=\n)\n(?= |}))+", run, re.MULTILINE)
    assert len(stages) > 15
    for stage in stages:
        header, _, text = stage.partition("\n")
        source = ir.read(f"{stage}\n\n".encode(), stage=header)
        assert not any("skipped" in note for note in source.notes)
        assert source.to_text(source.program).rstrip() == text.rstrip(), header


def test_closures_take_types_from_their_callers(lowered):
    closures = ir.read(lowered / "asynchronous.stmt").program.items[:-1]
    loads = [node for func in closures for node in ir.walk(func) if isinstance(node, ir.Load)]
    assert len({load.buffer for load in loads}) == 2
    assert {load.type for load in loads} == {ir.UInt(8)}


def test_pipeline_is_picked_from_the_whole_log(lowered):
    program = ir.read(lowered / "all.log", pipeline=NAMES.index("asynchronous") + 1).program
    assert any(isinstance(node, ir.Fork) for node in ir.walk(program))


if __name__ == "__main__":
    for build in PIPELINES:
        output, arguments, target = build()
        path, target = f"{build.__name__}.stmt", hl.Target(f"{target}-no_runtime")
        output.compile_to_lowered_stmt(path, arguments, hl.StmtOutputFormat.Text, target)
