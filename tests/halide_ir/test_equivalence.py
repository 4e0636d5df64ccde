"""Equivalence up to bound names. `;` stands for a line break."""

import os
import subprocess
import sys

import pytest
from hypothesis import given

import halide_ir as ir
from halide_ir import equivalent, first_difference, structural_hash
from halide_ir.bindings import unshadow
from halide_ir.strategies import expressions, nests


def parse(text):
    is_func = " func " in text
    text = f"module name=m, target=host;{text}" if is_func else text
    program = ir.parse(text.replace(";", "\n").replace("{", "{\n").replace("}", "\n}"))
    return program.items[0] if is_func else program


def assert_equivalent(a, b):
    assert equivalent(a, b)
    assert structural_hash(a) == structural_hash(b)
    assert first_difference(a, b) is None


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (
            "f[0] = (let a = x in a) + (let a = x in a)",
            "f[0] = (let b = x in b) + (let x = x in x)",
        ),
        ("let a = 1; let a = a + 1; f[a] = 0", "let a = 1; let b = a + 1; f[b] = 0"),
        ("for (i, 0, i) {f[i] = 0}; f[i] = 1", "for (j, 0, i) {f[j] = 0}; f[i] = 1"),
        (
            "allocate g[int32 * 4]; produce g {atomic (g) {g[0] = g[1]}}; free g",
            "allocate h[int32 * 4]; produce h {atomic (h) {h[0] = h[1]}}; free h",
        ),
        ("realize g([0, 4]) {g(0) = 1; f[0] = g(0)}", "realize h([0, 4]) {h(0) = 1; f[0] = h(0)}"),
        ("internal func f (a, n) {a[n] = f(a, n)}", "internal func g (n, a) {n[a] = g(n, a)}"),
        (
            "internal func f (a) {use((void *)a.buffer)}",
            "internal func f (b) {use((void *)b.buffer)}",
        ),
    ],
)
def test_bound_names_do_not_matter(a, b):
    assert_equivalent(parse(a), parse(b))


@pytest.mark.parametrize(
    ("a", "b", "path"),
    [
        ("f[0] = x + y", "f[0] = y + x", "stmts[0].value.a"),
        ("f[0] = x + y", "f[0] = x - y", "stmts[0].value"),
        ("f[0] = 1; f[1] = 2", "f[0] = 1; f[1] = 3", "stmts[1].value"),
        ("f[0] = 0.0f", "f[0] = -0.0f", "stmts[0].value"),
        ("f[0] = int8(x)", "f[0] = uint8(x)", "stmts[0].value"),
        ("f[0] = 1", "g[0] = 1", "stmts[0]"),
        ("f[0] = 1", "f[0] = 1; f[0] = 1", ""),
        ("f[0] = 1", "f[1] = 1; f[0] = 1", "stmts[0].index"),
        ("for (i, 0, 4) {f[i] = 0}", "parallel (i, 0, 4) {f[i] = 0}", "stmts[0]"),
        ("for (i, 0, 4) {f[i] = 0}", "for (j, 0, 4) {f[i] = 0}", "stmts[0].body.stmts[0].index"),
        ("let a = 1; let b = 1; f[a] = 0", "let a = 1; let a = 1; f[a] = 0", "stmts[2].index"),
        ("let f = 1; f[0] = 0", "let g = 1; g[0] = 0", "stmts[1]"),
        (
            "if (x < 0) {a()} else {b()}",
            "if (x < 0) {b()} else {a()}",
            "stmts[0].then.stmts[0].value",
        ),
        ("internal func f (a) {use(a)}", "external func f (a) {use(a)}", ""),
        ("internal func f (a) {use(a)}", "internal func f (a, b) {use(a)}", ""),
        (
            "internal func f (a) {use((void *)a)}",
            "internal func f (a) {use((void *)a.buffer)}",
            "body.stmts[0].value.args[0]",
        ),
    ],
)
def test_all_else_does(a, b, path):
    a, b = parse(a), parse(b)
    assert not equivalent(a, b)
    assert structural_hash(a) != structural_hash(b)
    assert ".".join(first_difference(a, b).path) == path


def test_difference_shows_the_original_names():
    difference = first_difference(parse("let a = 1; f[a] = a*2"), parse("let b = 1; f[b] = b/2"))
    assert str(difference) == "at stmts[1].value, the kinds of node differ: `(a*2)` and `(b/2)`"


@given(expressions() | nests())
def test_renaming_every_binding_keeps_equivalence(node):
    bound = [part.name for part in ir.walk(node) if isinstance(part, ir.Let | ir.LetStmt | ir.For)]
    renamed = unshadow(node, bound)
    assert (renamed is not node) == bool(bound)
    assert_equivalent(node, renamed)


def test_hash_is_the_same_in_another_process():
    code = "import halide_ir as ir; print(ir.structural_hash(ir.parse('f[x] = y')))"
    environment = {**os.environ, "PYTHONHASHSEED": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert int(printed) == structural_hash(ir.parse("f[x] = y"))
