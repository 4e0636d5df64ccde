"""Merging funcs, in hand-written modules and in those that Halide compiles."""

import numpy as np
import pytest

import halide_ir as ir
from simplify import cse, deduplicate, simplify
from tests.support.behaviour import assert_same_run


def module(*funcs):
    return ir.parse("\n".join(["module name=m, target=host", *funcs]))


def func(name, body, arguments="n", linkage="internal"):
    return f"{linkage} func {name} ({arguments}) {{\n{body}\n}}"


def names(program):
    return [item.name for item in program.items]


def test_merging_callees_makes_callers_equal():
    funcs = [
        func("outer1", "leaf2(n + 1)"),
        func("outer2", "leaf1(k + 1)", "k"),
        func("leaf1", "note(n)"),
        func("leaf2", "note(m)", "m"),
        func("other", "note(n + 1)"),
        func("main", "outer1(n)\nouter2(2)\nother(3)", linkage="external"),
    ]
    before = module(*funcs)
    after = deduplicate(before)
    main = funcs[-1].replace("outer2", "outer1")
    assert after is module(func("outer1", "leaf1(n + 1)"), funcs[2], funcs[4], main)
    assert deduplicate(after) is after
    assert_same_run(before, after, {}, {"n": 5})


def test_exported_funcs_stay():
    program = module(*[func(name, "note(n)", linkage="external") for name in "fg"])
    assert deduplicate(program) is program


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ("n*2 + 1", "1 + 2*n", 1),
        ("(n + 1) + m", "n + (1 + m)", 2),  # One may overflow where the other does not.
        ("n - 1", "1 - n", 2),
        ("a() + b()", "b() + a()", 2),
    ],
)
def test_operands_may_be_swapped_but_not_regrouped(first, second, count):
    program = module(func("f", f"note({first})", "n, m"), func("g", f"note({second})", "n, m"))
    assert len(deduplicate(program).items) == count


def test_recursive_twins_merge():
    twins = [func(name, f"if (0 < n) {{\n{name}(n - 1)\n}}") for name in "fg"]
    main = func("main", "g(n)", linkage="external")
    assert deduplicate(module(*twins, main)) is module(twins[0], main.replace("g(", "f("))


def copying_closures(*allocations):
    """The closures print alike, and unpack their pointers under names that no caller uses."""
    body = """
        let shape = (void *)make_struct(reinterpret<(void *)>((uint64)0))
        let data = (void *)load_typed_struct_member((void *)packed, shape, 0)
        data[i] = data[i + 4]"""
    calls = [
        f"""{allocation.format(f"b{k}")}
        let c{k} = (void *)make_struct(b{k})
        halide_do_par_for((halide_task_t)::copy{k}, 0, 4, (uint8_t *)(c{k}))"""
        for k, allocation in enumerate(allocations)
    ]
    closures = [func(f"copy{k}", body, "context, i, packed") for k in range(len(allocations))]
    return module(*closures, func("main", "\n".join(calls), linkage="external"))


def test_types_come_from_the_callers():
    byte, short = "allocate {}[uint8 * 8]", "allocate {}[int16 * 8]"
    unknown = "let {} = (void *)obtain()"
    merged = deduplicate(copying_closures(byte, short, byte, unknown, unknown, short))
    assert names(merged) == ["copy0", "copy1", "copy3", "copy4", "main"]


def stages(kind, second_type, second_offset):
    hl = pytest.importorskip("halide")
    x, y = hl.Var("x"), hl.Var("y")
    types = {"a": hl.Int(16), "b": hl.Int(16) if second_type == "int16" else hl.UInt(8)}
    images = [hl.ImageParam(of_type, 2, name) for name, of_type in types.items()]
    first, second, out = hl.Func("first"), hl.Func("second"), hl.Func("out")
    for stage, image, offset in zip((first, second), images, (1, second_offset), strict=True):
        stage[x, y] = image[x, y] if kind == "copy" else image[x, y] + offset
        stage.compute_root().parallel(y)
        if kind == "nested":
            stage.parallel(x)
    out[x, y] = hl.i32(first[x, y]) * 1000 + hl.i32(second[x, y])
    return hl, images, out


@pytest.mark.parametrize(
    ("kind", "second_type", "second_offset", "features", "removed"),
    [
        ("add", "int16", 1, "", 1),
        ("nested", "int16", 1, "", 2),
        ("copy", "int16", 1, "-no_asserts-no_bounds_query", 1),
        ("add", "int16", 2, "", 0),
        ("copy", "uint8", 1, "", 0),
        ("copy", "uint8", 1, "-no_asserts-no_bounds_query", 0),
    ],
)
def test_halide_stages(kind, second_type, second_offset, features, removed, tmp_path):
    hl, images, out = stages(kind, second_type, second_offset)
    path, target = tmp_path / "out.stmt", hl.Target(f"host{features}")
    out.compile_to_lowered_stmt(str(path), images, hl.StmtOutputFormat.Text, target)
    before = ir.parse(path.read_text())
    after = deduplicate(before)
    assert len(before.items) - len(after.items) == removed

    counting = np.arange(20).reshape(4, 5)
    arrays = [counting.astype("int16"), (99 - counting).astype(second_type)]
    buffers = {out.name(): np.zeros((4, 5), "int32")}
    for image, array in zip(images, arrays, strict=True):
        image.set(hl.Buffer(array))
        buffers[image.name()] = array
    expected = np.asarray(out.realize([5, 4]))
    for program in (ir.parse(str(after)), deduplicate(cse(simplify(before)))):
        np.testing.assert_array_equal(ir.interpret(program, buffers).buffers[out.name()], expected)
