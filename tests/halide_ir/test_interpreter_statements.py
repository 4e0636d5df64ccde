"""Memory, calls, assertions, concurrency, counts and budgets."""

import subprocess
import sys

import numpy as np
import pytest

import halide_ir as ir
from halide_ir import interpret, parse
from halide_ir.types import INT32
from tests.support.behaviour import TESTS, assert_same_run


def run(text, params=None, out=(0, 0, 0, 0), **options):
    buffers = {"out": np.array(out, np.int32), "a": np.array([0, 1, 0, 1], np.int32)}
    return interpret(parse(text), buffers, params, **options)


def out(text, *args, **options):
    return run(text, *args, **options).buffers["out"].tolist()


def test_the_callers_arrays_are_copied_whatever_their_layout():
    array = np.arange(6, dtype=np.int32).reshape(3, 2).T
    program = parse("f[1] = _halide_buffer_get_extent((struct halide_buffer_t *)f.buffer, 0)")
    assert interpret(program, {"f": array}).buffers["f"].tolist() == [[0, 3, 4], [1, 3, 5]]
    assert array.tolist() == [[0, 2, 4], [1, 3, 5]]


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3)])
def test_arrays_without_dimensions_or_elements(shape):
    assert interpret(parse("0"), {"f": np.ones(shape)}).buffers["f"].shape == shape


def test_bounds_and_lets_are_evaluated_once():
    text = "let t = out[0]\nfor (x, 0, out[0]) {\n out[0] = 9\n out[x + 1] = t\n}"
    assert out(text, out=[2, 0, 0, 0]) == [9, 2, 2, 0]


def test_a_vector_store_reads_before_it_writes():
    assert out("out[ramp(1, 1, 3)] = out[ramp(0, 1, 3)]", out=[1, 2, 3, 4]) == [1, 1, 2, 3]


def test_undef_leaves_memory_alone():
    text = "for (x, 0, 4) {\n out[x] = select(x < 2, undef(), 7) + 1\n}"
    assert out(text, out=[1, 2, 3, 4]) == [1, 2, 8, 8]


def test_an_allocation_may_be_read_at_another_type():
    assert out("allocate t[float32 * 1]\nt[0] = 1.0f\nout[0] = reinterpret<int32>(t[0])")[0] == (
        0x3F800000
    )
    allocate, zero = ir.Allocate("t", INT32), ir.IntImm(INT32, 0)
    byte = ir.Cast(INT32, ir.Load(ir.UInt(8), "t", ir.IntImm(INT32, 1)))
    stores = ir.Store("t", zero, ir.IntImm(INT32, 0x0500)), ir.Store("out", zero, byte)
    result = interpret(ir.Block((allocate, *stores)), {"out": np.zeros(1, np.int32)})
    assert result.buffers["out"][0] == 5


def test_loads_of_unknown_type_take_that_of_the_array():
    host = "let {0} = (void *)_halide_buffer_get_host((struct halide_buffer_t *){0}.buffer)\n"
    program = parse(host.format("f") + host.format("g") + "f[0] = g[1]")
    for dtype in ("uint8", "float16", "float64", "bool"):
        result = interpret(program, {"f": np.zeros(1, dtype), "g": np.array([0, 1], dtype)})
        assert result.buffers["f"].tolist() == [1]


def test_junk_depends_on_seed_and_name_alone():
    def junk(name, before="", size=4, seed=0):
        text = (
            f"{before}allocate {name}[int32 * {size}]\nout[ramp(0, 1, 4)] = {name}[ramp(0, 1, 4)]"
        )
        return out(text, seed=seed)

    assert junk("t") == junk("t$1", before="allocate u[int32 * 9]\n", size=999)
    assert junk("u") != junk("t") != junk("t", seed=1)
    assert all(0 < value < 10 for value in junk("t"))


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("for (x, 0, 5) {\n out[x] = 1\n}", ir.OutOfBounds, "in:   out[x] = 1\n  when: x = 4"),
        ("for (x, 2147483647, 2) {\n 0\n}", ir.IntegerOverflow, "for (x, 2147483647, 2)"),
        ("allocate t[int32 * 2]\nt[0] = 1\nfree t\nout[0] = t[0]", ir.UseAfterFree, "t[0]"),
        ("allocate t[int32 * 2]\nfree t\nfree t", ir.UseAfterFree, "free t"),
        ("allocate t[int32 * 2] if (1 < 0)\nt[0] = 1", ir.OutOfBounds, "0 elements"),
        ("allocate t[int32 * -2 * -2]\nt[0] = 1", ir.OutOfBounds, "0 elements"),
        ("allocate t[int32 * 99999 * 99999]", ir.BudgetExceeded, "the allocation t"),
        ("out[0] = 1.0f", ir.InputError, "out is accessed as float32 but holds int32"),
        ("realize f([0, 1]) {\n f(0) = 1\n}", ir.InterpreterError, "storage flattening"),
    ],
)
def test_error(text, error, message):
    with pytest.raises(error) as raised:
        run(text)
    assert message in str(raised.value)


@pytest.mark.parametrize("bad", [[1], np.zeros(1, complex), np.zeros(1, ">i4")])
def test_a_buffer_that_is_no_array_of_ours_is_named(bad):
    with pytest.raises(ir.InputError, match="buffer f"):
        interpret(parse("0"), {"f": bad})


def test_a_loop_may_end_at_the_last_int32():
    assert out("for (x, 2147483646, 2) {\n out[0] = x\n}")[0] == 2**31 - 1


def test_budgets():
    with pytest.raises(ir.BudgetExceeded, match="max_steps = 1000 "):
        run("for (x, 0, 2147483647) {\n 0\n}", max_steps=1000)
    allocating = "for (x, 0, 50) {\n allocate t[uint8 * 1000]\n}"
    assert run(allocating, max_memory=1100).iterations == 50
    with pytest.raises(ir.BudgetExceeded, match="max_memory is 900"):
        run(allocating, max_memory=900)


def test_an_assertion_ends_the_run():
    result = run('for (x, 0, 4) {\n assert(x < 2, halide_error_x("f", x))\n out[x] = 1\n}')
    assert result.buffers["out"].tolist() == [1, 1, 0, 0]
    assert result.calls == (result.failure.report,) == (("halide_error_x", ("f", 2)),)
    assert result.failure.code != 0


def test_require_reports_only_when_it_fails():
    text = "out[0] = require(n < 2, n, halide_error_x(n))"
    passed, failed = run(text, {"n": 1}), run(text, {"n": 2})
    assert (passed.failure, passed.buffers["out"][0]) == (None, 1)
    assert (failed.failure.report, failed.buffers["out"][0]) == (("halide_error_x", (2,)), 0)


def test_printing():
    text = 'halide_print((char const *)stringify(1, " ", 1.5f, " ", 1.5, " ", 1 < 2, "\\n"))'
    assert run(text).printed == "1 1.500000 1.500000e+00 true\n"


def test_each_occurrence_of_an_impure_call_is_made():
    result = run(
        "out[0] = (tick(1) + tick(1)) + select(0 < 1, 0, tick(2)) + if_then_else(1 < 0, tick(3))\n"
        "out[ramp(0, 1, 4)] = (int32x4)if_then_else("
        "ramp(0, 1, 4) < x4(2), (int32x4)tock(ramp(5, 1, 4)))"
    )
    assert " ".join(map(str, result.calls)) == "tick(1) tick(1) tick(2) tock(5) tock(6)"


def test_unknown_externs_vary_with_seed_and_history_but_not_with_prints():
    text = "for (x, 0, 4) {\n out[x] = tick(0)\n}"
    assert len(set(out(text))) > 1
    assert out(text) == out('halide_print("hello")\n' + text) != out(text, seed=1)


def test_an_extern_may_write_memory_between_two_loads():
    def bump(array, by):
        array[0] += by

    text = "out[1] = (out[0] + bump((void *)out, 5)) + out[0]"
    assert out(text, out=[1, 0], externs={"bump": bump}) == [6, 7]
    with pytest.raises(ir.InputError, match="the result of bump"):
        run(text, externs={"bump": lambda *_: "text"})


def test_an_extern_answers_a_bounds_query_and_fills_a_crop():
    def stage(buffer):
        if buffer.array is None:
            buffer.dims[0] = (1, 2, 1)
        else:
            buffer.array[:] = buffer.dims[0].min + 6

    text = """
        let null = reinterpret<(void *)>((uint64)0)
        let q = (void *)alloca(size_of_halide_buffer_t())
        let s = (void *)make_struct(0, 9, 1, 0)
        (void *)_halide_buffer_init(q, s, null, (uint64)0, null, 0, 32, 1, s, (uint64)0)
        stage(q)
        let mins = (void *)make_struct(_halide_buffer_get_min(q, 0))
        let extents = (void *)make_struct(_halide_buffer_get_extent(q, 0))
        stage((void *)_halide_buffer_crop(q, s, (void *)out.buffer, mins, extents))
    """
    assert out(text, externs={"stage": stage}) == [0, 7, 7, 0]


PING_PONG = """
    let full = (void *)alloca(16)
    let empty = (void *)alloca(16)
    halide_semaphore_init(full, 0)
    halide_semaphore_init(empty, room)
    allocate slot[int32]
    fork {
     for (x, 0, 4) {
      acquire (full, 1) {
       out[x] = slot[0]
      }
      halide_semaphore_release(empty, 1)
     }
    } {
     for (x, 0, 4) {
      acquire (empty, 1) {
       slot[0] = x*x
      }
      halide_semaphore_release(full, 1)
     }
    }
"""


def test_branches_of_a_fork_wait_for_each_other():
    assert out(PING_PONG, {"room": 1}) == [0, 1, 4, 9]
    with pytest.raises(ir.Deadlock, match=r"acquire of full waits for 1 .*; acquire of empty"):
        run(PING_PONG, {"room": 0})


def test_gpu_threads_meet_at_a_barrier():
    text = """
        gpu_block<CUDA> (b, 0, 1) {
         allocate shared[int32 * 4] in GPUShared
         gpu_thread<CUDA> (y, 0, 2) {
          gpu_thread<CUDA> (x, 0, 2) {
           for (round, 0, 2) {
            shared[y*2 + x] = y*2 + x + round
            gpu_thread_barrier(2)
            out[y*2 + x] = out[y*2 + x]*10 + shared[3 - (y*2 + x)]
            gpu_thread_barrier(2)
           }
          }
         }
        }
    """
    assert out(text) == [34, 23, 12, 1]


@pytest.mark.parametrize(
    ("body", "idle"),
    [
        ("out[x] = out[x]", 4),
        ("out[x] = 0", 0),
        ("out[x] = out[3 - x]", 0),
        ("out[x] = out[x] + a[x]", 0),
        ("out[x] = a[x]*select(x < 1, 1, 0) + out[x]", 3),
        ("out[x] = 0 - out[x]", 0),
        ("out[x] = max(out[x], -2147483648)", 4),
        ("out[x] = max(out[x], -1)", 0),
        ("out[x] = int32(int64(out[x])*(int64)1)", 4),
        ("out[x] = int32(int8(out[x]))", 0),
        ("out[x] = select(a[x] == 1, 5, out[x])", 2),
        ("out[x] = select(out[x] < 0, 5, out[x])", 0),
        ("out[x] = select(x < 1 && out[x] < 0, 5, out[x])", 3),
        ("let t = out[x]\n out[x] = likely(t)", 4),
        ("if (out[x] < 0) {\n out[x] = 5\n }", 0),
        ("if (a[x] < 0) {\n out[x] = 5\n }", 4),
        ("out[ramp(0, 1, 2)] = out[ramp(0, 1, 2)] + max(ramp(x - 3, 1, 2), x2(0))", 3),
        ("predicate (ramp(x, 1, 2) < x2(1))\n  out[ramp(x, 1, 2)] = x2(5)", 3),
        ("out[x] = return_second(tick(), out[x])", 0),
    ],
)
def test_idle_is_by_construction_not_by_luck(body, idle):
    assert run(f"for (x, 0, 4) {{\n {body}\n}}").loops == {"x": (4, idle)}


def test_the_hook_sees_each_iteration():
    text = "for (y, 0, 2) {\n for (x, 0, 2) {\n  if (x < y) {\n   out[x] = 1\n  }\n }\n}"
    seen = []
    result = run(text, on_iteration=lambda *event: seen.append(event))
    assert seen == [
        ("x", {"y": 0, "x": 0}, False),
        ("x", {"y": 0, "x": 1}, False),
        ("y", {"y": 0}, False),
        ("x", {"y": 1, "x": 0}, True),
        ("x", {"y": 1, "x": 1}, False),
        ("y", {"y": 1}, True),
    ]
    assert (result.iterations, result.idle) == (6, 4)
    assert run(text, count_idle=False).idle is None


def test_deep_blocks_and_long_chains_of_lets():
    zero, one, t = ir.IntImm(INT32, 0), ir.IntImm(INT32, 1), ir.Variable(INT32, "t")
    lets = [ir.LetStmt("t", ir.Load(INT32, "f", zero)), *[ir.LetStmt("t", ir.Mul(t, one))] * 10000]
    body = ir.Block((*lets, ir.Store("f", zero, t)))
    for level in range(1000):
        body = ir.Block((ir.For(f"x{level}", zero, one, body),))
    assert interpret(body, {"f": np.ones(1, np.int32)}).idle == 1000


def test_the_sign_of_zero_matters_only_to_strict_programs():
    buffers = {"f": np.array([-0.0], np.float32)}
    old, new = assert_same_run(parse("f[0] = (float32)f[0] + 0.0f"), parse("0"), buffers, {})
    assert np.signbit(old.buffers["f"]) != np.signbit(new.buffers["f"])
    with pytest.raises(AssertionError, match=r"f\[0\] was 0.0 and is now -0.0"):
        assert_same_run(
            parse("f[0] = (float32)strict_add((float32)f[0], 0.0f)"), parse("0"), buffers, {}
        )


def test_numpy_is_imported_only_for_arrays():
    script = (
        "import sys, halide_ir as ir; ir.interpret(ir.parse('0')); print('numpy' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=TESTS.parent)
    assert output == "False\n"
