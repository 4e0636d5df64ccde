"""IR crosses to Python and back without loss. The passes here are the tests' own."""

import re

import halide as hl
import numpy as np
import pytest

import halide_ir as ir
from halide_ir.types import INT32, INT64
from tests.corpus.pipelines import CPU_CASES, GPU_TARGETS, Case
from tests.corpus.pipelines.case import assert_same_outputs, func, rdom, variables
from trim_noops.halide_plugin import lowering
from trim_noops.halide_plugin.lowering import set_lowering_pass

MARK = ir.Evaluate(ir.IntImm(INT32, 271828))


def number(value, of_type=INT32):
    return ir.constant(of_type, value)


def add_mark(program):
    """A change that changes nothing, so that there is a reply."""
    return ir.Block((*program.stmts, MARK))


def rewriting(kind, rewrite):
    return lambda program: ir.transform(
        program, lambda node: rewrite(node) if isinstance(node, kind) else node
    )


def unusual_schedules(c):
    """The nodes that the corpus lacks: shuffles, reductions, masks, mutexes, caches and more."""
    data = c.input("data", "int32", [64])
    table = hl.Buffer(np.arange(64, dtype=np.int32) ** 2).copy()
    (x,) = variables("x")
    r = rdom("r", 32)
    cached = func("cached", [x], table[x] + hl.reinterpret(hl.Int(32), hl.f32(x) / 4) // 4096)
    cached.compute_root().memoize()
    woven = func("woven", [x], hl.select(x % 2 == 0, data[x // 2], cached[x // 2]))
    woven.compute_root().bound(x, 0, 32).vectorize(x, 8).store_in(hl.MemoryType.Heap)
    total = func("total", [], 0)
    total[()] += woven[r.x]
    total.compute_root().update().atomic().vectorize(r.x, 8)
    pair = func("pair", [x], (0, 0))
    least, most = pair[r.x % 4][0], pair[r.x % 4][1]
    pair[r.x % 4] = (hl.min(least, most, data[r.x]), hl.max(least, most, data[r.x]))
    pair.compute_root().update().atomic(True).parallel(r.x)
    hashed = hl.i32((hl.u64(data[x]) * (hl.u64(0) - hl.u64(12345))) >> 50)
    checked = hl.require(data[x] < 100, hashed)
    plain = func("plain", [x], checked + total[()] + pair[x % 4][0] * pair[x % 4][1])
    plain.compute_root()
    out = func("out", [x], plain[x] + hl.i32(hl.cast(hl.Float(16), data[x]) > 0))
    out.vectorize(x, 8, hl.TailStrategy.Predicate)
    c.output(out, [29])


def case_named(name):
    return Case(name, build=unusual_schedules if name == "unusual" else None)


def lines(text):
    text = text.replace("(uint8_t *)", "")  # We print the type of a pointer where Halide does not.
    return [line.strip() for line in text.splitlines() if line.strip()]


@pytest.mark.usefixtures("forget_originals")
@pytest.mark.parametrize("name", [*CPU_CASES, *GPU_TARGETS, "unusual"])
def test_halide_prints_the_rebuilt_statement_as_we_print_ours(name, tmp_path):
    case, replies = case_named(name), []
    set_lowering_pass(case.pipeline, lambda p: replies.append(add_mark(p)) or replies[-1])
    path = tmp_path / "out.stmt"
    target = hl.Target(GPU_TARGETS.get(name, "host"))
    case.pipeline.compile_to_conceptual_stmt(str(path), case.arguments, target=target)
    assert lines(path.read_text()) == lines(str(replies[0]))


@pytest.mark.usefixtures("forget_originals")
@pytest.mark.parametrize(
    "name", ["unusual", "async_causal_rows", "extern_row_source", "plain_binomial_blur"]
)
def test_rebuilt_statement_computes_the_same(name):
    case = case_named(name)
    expected = case.results()
    set_lowering_pass(case.pipeline, add_mark)
    assert_same_outputs(case.results(), expected)


def test_unusual_pipeline_has_the_nodes_that_the_corpus_lacks():
    case, seen = case_named("unusual"), []
    set_lowering_pass(case.pipeline, lambda program: seen.extend(ir.walk(program)) or program)
    case.pipeline.compile_to_module(case.arguments, "f")
    assert {ir.Shuffle, ir.VectorReduce, ir.Reinterpret} <= set(map(type, seen))
    assert any(isinstance(node, ir.Atomic) and node.mutex for node in seen)
    assert any(isinstance(node, ir.Allocate) and node.custom_new for node in seen)
    assert any(isinstance(node, ir.Store) and node.predicate for node in seen)
    purities = {node.name: node.purity for node in seen if isinstance(node, ir.Call)}
    assert purities["_halide_buffer_get_host"] is ir.Purity.READS
    assert purities["widen_right_add"] is ir.Purity.PURE
    assert purities["require"] is ir.Purity.IMPURE


def test_reply_holds_only_what_changed(monkeypatch):
    replies, write = [], lowering.write
    monkeypatch.setattr(lowering, "write", lambda *a: replies.append(write(*a)) or replies[-1])
    case, sizes = Case("erode_disc_param"), []
    set_lowering_pass(case.pipeline, lambda p: sizes.append(len(p.stmts)) or add_mark(p))
    case.pipeline.compile_to_module(case.arguments, "f")
    # One link for each statement at the top level, and the mark with its constant.
    assert len(list(replies[0].records())) == sizes[0] + 2


@pytest.mark.usefixtures("forget_originals")
@pytest.mark.parametrize("value", [1 / 3, 1.4e-6, 1e-30, -3.0000002])
def test_float_constants_keep_every_bit(value):
    (x,) = variables("x")
    pipeline = hl.Pipeline(func("f", [x], hl.f32(value)))
    set_lowering_pass(pipeline, add_mark)
    assert np.asarray(pipeline.realize([1]))[0] == np.float32(value)


@pytest.mark.usefixtures("forget_originals")
def test_rebuilt_accesses_keep_their_parameter(tmp_path):
    """Without it, LLVM would be told that the caller's buffers are aligned to whole vectors."""
    case = Case("plain_matmul")

    def alignments():
        path = tmp_path / "out.ll"
        target = hl.Target("host-no_runtime")
        case.pipeline.compile_to_llvm_assembly(str(path), case.arguments, "f", target)
        return sorted(re.findall(r"(load|store) <8 x float>.*?align (\d+)", path.read_text()))

    expected = alignments()
    assert ("store", "4") in expected
    set_lowering_pass(case.pipeline, add_mark)
    assert alignments() == expected


def cut_in_two(loop):
    """Run a loop as two, cut at a point that takes the vocabulary of a real trim to find."""
    if loop.kind.is_gpu:
        return loop
    size, cut = ir.Variable(INT64, "size"), ir.Variable(INT32, "cut")
    double = ir.Float(64)
    magnitude = ir.Cast(double, ir.Call(ir.UInt(64), "abs", (ir.Mul(size, number(3, INT64)),)))
    root = ir.Call(double, "floor_f64", (ir.Call(double, "sqrt_f64", (magnitude,)),))
    clamped = ir.Cast(INT32, ir.Min(ir.Cast(INT64, root), size))
    second = loop.replace(min=ir.Add(loop.min, cut), extent=ir.Sub(loop.extent, cut))
    return ir.Block(
        (
            ir.LetStmt("size", ir.Cast(INT64, loop.extent)),
            ir.LetStmt("cut", ir.Select(ir.GT(size, number(0, INT64)), clamped, number(0))),
            loop.replace(extent=cut),
            ir.If(ir.LT(cut, loop.extent), ir.Block((second,))),
        )
    )


@pytest.mark.parametrize(
    "name",
    [
        "trmm_vectorized",
        "atomic_spot_histogram",
        "async_causal_rows",
        "extern_row_source",
        "unusual",
    ],
)
def test_new_lets_ifs_calls_and_copied_bodies_compile(name):
    case = case_named(name)
    expected = case.results()
    set_lowering_pass(case.pipeline, rewriting(ir.For, cut_in_two))
    assert_same_outputs(case.results(), expected)


@pytest.mark.parametrize("target", ["host-cuda", "host-hvx", "arm-64-linux"])
def test_names_that_hide_others_compile_for_other_devices(target, tmp_path):
    x, y, block, thread = variables("x y block thread")
    f = func("f", [x, y], x * y)
    if "hvx" in target:
        f.hexagon(y)
    elif "host" in target:
        f.gpu_tile(y, block, thread, 8)
    pipeline = hl.Pipeline(f)
    cut_inner = rewriting(ir.For, lambda loop: loop if loop.device else cut_in_two(loop))
    set_lowering_pass(pipeline, lambda program: cut_inner(cut_inner(program)))
    path = tmp_path / "f.o"
    pipeline.compile_to_object(str(path), [], "f", hl.Target(f"{target}-no_runtime"))
    assert path.stat().st_size


@pytest.mark.parametrize(
    ("api", "missing"),
    [("opencl", "float64"), ("metal", "int64"), ("webgpu", "int64"), ("d3d12compute", "int64")],
)
def test_types_that_a_gpu_lacks_give_a_warning_and_not_an_error(api, missing, tmp_path):
    case, target = Case("gpu_causal_context"), hl.Target(f"host-{api}-no_runtime")
    set_lowering_pass(case.pipeline, rewriting(ir.For, cut_in_two))
    with pytest.warns(RuntimeWarning, match=f"kernel may have no {missing}"):
        case.pipeline.compile_to_object(str(tmp_path / "f.o"), case.arguments, "f", target)


@pytest.mark.parametrize("api", ["cuda", "opencl"])
def test_int64_compiles_on_the_gpus_where_it_is_let_through(api, tmp_path):
    def widen(loop):
        extent = ir.Cast(INT32, ir.Min(ir.Cast(INT64, loop.extent), number(1 << 30, INT64)))
        return loop if loop.kind.is_gpu else loop.replace(extent=extent)

    case, target = Case("gpu_causal_context"), hl.Target(f"host-{api}-no_runtime")
    set_lowering_pass(case.pipeline, rewriting(ir.For, widen))
    case.pipeline.compile_to_object(str(tmp_path / "f.o"), case.arguments, "f", target)
    assert (tmp_path / "f.o").stat().st_size


def test_the_reply_is_what_runs_and_inner_bindings_win():
    (x,) = variables("x")
    pipeline = hl.Pipeline(func("f", [x], x))
    v = ir.Variable(INT32, "v")

    def bind_twice(store):
        lets = ir.LetStmt("v", store.value), ir.LetStmt("v", ir.Mul(v, number(10)))
        return ir.Block((*lets, store.replace(value=v)))

    set_lowering_pass(pipeline, rewriting(ir.Store, bind_twice))
    assert list(np.asarray(pipeline.realize([3]))) == [0, 10, 20]


def test_deep_replies_reach_halide(tmp_path):
    (x,) = variables("x")
    pipeline = hl.Pipeline(func("f", [x], x))

    def deepen(store):
        lets, value = [], store.value
        for count in range(10_000):
            lets.append(ir.LetStmt(f"v{count}", value))
            value = ir.Variable(INT32, f"v{count}")
        for _ in range(5_000):
            value = ir.Add(value, number(1))
        return ir.Block((*lets, store.replace(value=value)))

    set_lowering_pass(pipeline, rewriting(ir.Store, deepen))
    pipeline.compile_to_lowered_stmt(str(tmp_path / "f.stmt"), [])
    text = (tmp_path / "f.stmt").read_text()
    assert "let v9999 = v9998" in text
    assert text.count("+ 1") >= 5_000
