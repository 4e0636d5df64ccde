"""The C itself: how it reads, what it refuses, and what compilers make of it."""

import ctypes
import os
import shutil
import subprocess

import numpy as np
import pytest

import halide_ir as ir
from halide_ir import parse
from halide_ir.types import INT32
from tests.benchmarks.native_nests import NESTS, built
from tests.native.running import IS_LONG, STRICT, strictly_compiled
from tests.support import large_programs
from tests.support.behaviour import corpus_cases
from trim_noops import CompileError, KernelError, to_c, trim_no_ops

TRIANGLE = parse("for (i, 0, n) { for (j, 0, i + 1) { y[i] = y[i] + x[i*n + j] / 2 } }")
NEVER_READ = "allocate t[int32 * 4]\nt[0] = 1\nlet x = t[1]\nlet y = if_then_else(n > 0, g(), 0)"
ZERO = ir.constant(INT32, 0)


def compiler_says(compiler, source, *flags):
    command = [compiler, *flags, "-xc", "-"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_a_nest_reads_as_it_would_by_hand():
    assert to_c(TRIANGLE, "sums").endswith("""
int32_t sums(const int32_t *restrict x, int32_t *restrict y, int32_t n) {
    for (int32_t i = 0; i < n; i++) {
        int32_t j_stop = i + 1;
        for (int32_t j = 0; j < j_stop; j++) {
            y[i] = y[i] + (x[(int64_t)i * n + j] >> 1);
        }
    }
    return 0;
}
""")


def test_the_file_is_all_that_a_c_program_needs(tmp_path):
    compiler_says("cc", to_c(TRIANGLE, "sums"), "-shared", "-fPIC", "-o", tmp_path / "sums.so")
    x, y = (ctypes.c_int32 * 4)(-3, 100, 4, 6), (ctypes.c_int32 * 2)()
    assert ctypes.CDLL(tmp_path / "sums.so").sums(x, y, 2) == 0
    assert list(y) == [-2, 5]


@pytest.fixture(scope="module")
def sources():
    names = ("async_causal_rows", "extern_row_source", "print_masked_sum", "trmm_vectorized")
    chosen = [each for each in corpus_cases() if IS_LONG or each.name in names]
    programs = [each.before for each in chosen if not each.name.startswith("gpu_")]
    return list(map(to_c, [*programs, parse(NEVER_READ)]))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_no_warnings(sources, compiler):
    if not shutil.which(compiler) and os.environ.get("CI") != "true":
        pytest.skip(f"needs {compiler}")
    for source in sources:
        assert not compiler_says(compiler, source, *STRICT, "-fopenmp", "-fsyntax-only")


def test_gcc_knows_the_range_of_a_parallel_loop():
    program = parse("""
        allocate t[float32 * 16]
        allocate u[float32 * 16]
        for (i, 0, 16) { t[i] = (float32)x[i] }
        parallel (i, 0, 4) { for (j, 0, 4) { u[i*4 + j] = select(j <= i, t[i*4 + j], 0f) } }
        parallel (i, -2147483648, n) { y[0] = u[i % 16] }
    """)
    strictly_compiled(program)


@pytest.mark.parametrize(
    ("condition", "written"),
    [
        ("n <= 0 && 1 <= n", "false"),
        ("n == 1 && n != 1", "false"),
        ("n != 1 || n != 2", "true"),
        ("(uint32)0 <= (uint32)abs(n*2 - 1)", "true"),
        ("(uint32)0 > (uint32)abs(n*2 - 1)", "false"),
        ("(uint32)0 < (uint32)abs(n)", "0u < tn_abs_i32_u32(n)"),
        ("int64(max(n - m, m - n)) < (int64)2147483648", "true"),
        (
            "int64(max(n - m, m - n)) < (int64)2147483647",
            "(int64_t)__builtin_abs(n - m) < INT64_C(2147483647)",
        ),
        ("-2 >= max(n, 0 - n)", "false"),
        ("uint32(int8(n)) == (uint32)128", "false"),
        ("int64(uint64(int8(n))) > (int64)127", "false"),
        ("uint32(int8(n)) == (uint32)4294967168", "(uint32_t)(int8_t)n == 4294967168u"),
        ("int64(uint32(int8(n))) > (int64)127", "(int64_t)(uint32_t)(int8_t)n > INT64_C(127)"),
        ("n % 2 != 0 && n % 4 == 0", "false"),
        ("n % 4 == 2 && n % 8 < 2", "false"),
        ("n == 1 && n % 2 < 1", "false"),
        ("n % 4 == 2 && n % 8 < 3", "(n & 3) == 2 && (n & 7) < 3"),
        ("n % 2 == 1 && n % 4 == 0", "false"),
        ("n % 2 != 1 || n % 4 != 2", "true"),
        ("n % 2 == 1 && n % 4 == 3", "(n & 1) == 1 && (n & 3) == 3"),
        ("n % 2 == 1 && m % 4 == 0", "(n & 1) == 1 && (m & 3) == 0"),
        ("n <= 1 && 1 <= n", "n <= 1 && 1 <= n"),
        ("n == 1 && n != 2", "n == 1 && n != 2"),
        ("n < 1 || 1 < n", "n < 1 || 1 < n"),
    ],
)
def test_foregone_comparisons_are_folded_as_compilers_warn_of_them(condition, written):
    assert f"if ({written})" in to_c(parse(f"if ({condition}) {{ f[0] = 1 }}"))


def test_names_and_strings_stay_text(capfd):
    names = ["int", "a.b", "a_b", "a$b", "tn_fault", "NULL", "größe", "x; }", "*/", "a\nb", "{0}"]
    names += ["safe", "given", "free", "a_size", "a", "__int128", "int8_t", "9", '"', "\\"]
    names += ["P_tmpdir"]
    text = ir.StringImm(b'"); ??/ */ %s \\\n')
    stmts = [ir.Store(name, ZERO, ir.Variable(INT32, f"{name}'")) for name in names]
    stmts += [ir.Evaluate(ir.Call(INT32, "halide_print", (text,)))]
    stmts += [ir.Assert(ir.Variable(ir.Bool(), "{limit}\n#error"), ZERO)]
    kernel = strictly_compiled(ir.Block(tuple(stmts)))
    arrays = {name: np.zeros(1, np.int32) for name in names}
    numbers = {f"{name}'": at for at, name in enumerate(names)}
    with pytest.raises(KernelError, match=r"\{limit}"):
        kernel(**arrays, **numbers, **{"{limit}\n#error": False})
    assert [array[0] for array in arrays.values()] == list(range(len(names)))
    assert capfd.readouterr().out == text.value.decode()


@pytest.mark.parametrize("name", ["", "int", "a b", "f(void); int g", "main"])
def test_a_function_needs_a_name_of_cs(name):
    with pytest.raises(ValueError, match="not a name"):
        to_c(TRIANGLE, name)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("f[0] = bfloat16(x)", "the type bfloat16"),
        ("f(x, y) = 1", "a Provide"),
        ("f[0] = stringify(1)", "stringify as int32"),
        ("f[0] = undef()", "undef"),
        ("f[0] = a.b(1)", "the call of 'a.b'"),
        ("g(1)\ng(1f)", "the call of g"),
        ("allocate t[int32 * n]\nfree t\nt[0] = 1", "t after it is freed"),
        ("let p = (void *)g()\np[0] = 1", "the access to p"),
    ],
)
def test_what_c_cannot_say_is_refused_by_name(text, named):
    with pytest.raises(CompileError, match=f"{named}.* cannot be compiled to C"):
        to_c(parse(text))


@pytest.mark.parametrize("make", [large_programs.deep_expression, large_programs.deep_blocks])
def test_depth_is_no_limit(make):
    assert max(len(line.strip()) for line in to_c(parse(make())).splitlines()) < 250


VECTOR_LOOPS = [
    "o[y*n + (x - 1)] = f[(y + 1)*n + (x + 1)] * 2f",
    "o[y*n + x] = select(x < y, f[x] * f[x], 1f / f[x])",
    "o[y*n + x] = (float32)sqrt_f32(max(f[x], 0f))",
    "p[y*n + x] = q[x]/3 + q[x] % 5 + shift_right(q[x], y)",
    "p[y] = p[y] + q[y*n + x]",
]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("body", VECTOR_LOOPS)
def test_loops_become_vectors(body, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "gcc")
    types = {"f": ir.Float(32), "q": INT32}
    program = parse(f"for (y, 0, n) {{ for (x, y + 1, m) {{ {body} }} }}", types=types)
    strictly_compiled(program, flags=[f"-fopt-info-vec-optimized={tmp_path / 'log'}"])
    assert "loop vectorized" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("nest", NESTS)
def test_arrays_that_just_suffice_need_no_tests_inside_the_loops(nest):
    program, _ = built(nest)
    for each in (program, trim_no_ops(program, exact=True)):
        kernel = strictly_compiled(each, level="-O0")
        for n in (3, 4, 20):
            a, k, o = np.ones((3, n, n), np.float32)
            kernel(a=a, k=k, o=o, n=n)
        assert kernel.tested_calls == 0


@pytest.mark.parametrize(
    ("rows", "row", "is_unrolled"),
    [
        ("9", "for (j, 0, i + 1)", True),
        ("9", "let w = 9 - i\nfor (j, x0, w)", True),
        ("9", "for (j, i, 4)", False),
        ("9", "for (j, 0, i + n)", False),
        ("9", "let w = widths[i]\nfor (j, 0, w)", False),
        ("9", "parallel (j, 0, i + 1)", False),
        ("33", "for (j, 0, i + 1)", False),
        ("n", "for (j, 0, i + 1)", False),
    ],
)
def test_a_short_loop_is_unrolled_if_that_gives_its_rows_constant_extents(rows, row, is_unrolled):
    program = parse(f"for (i, 0, {rows}) {{\n{row} {{ y[j] = y[j] + x[i] }}\n}}")
    assert ("#pragma GCC unroll" in to_c(program)) == is_unrolled
