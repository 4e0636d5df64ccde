"""Renaming never changes what a name refers to. The interpreter, which renames nothing, judges."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halide_ir import (
    NE,
    Add,
    Allocate,
    Block,
    Call,
    Evaluate,
    For,
    Handle,
    If,
    Int,
    IntImm,
    IRTypeError,
    Let,
    LetStmt,
    Load,
    Realize,
    Store,
    UInt,
    Variable,
    evaluate,
    free_variables,
    interpret,
    parse,
    parse_expr,
    splice,
    substitute,
    transform,
    walk,
)
from halide_ir.bindings import free_buffers, marked, restore_names, unshadow
from halide_ir.nodes import Mul

# Each name is a variable and a buffer, and some are what renaming would choose for others.
NAMES = ["a", "b", "a$1", "a$1$1"]
WORD = UInt(32)
ZERO, ONE = IntImm(Int(32), 0), IntImm(Int(32), 1)


def word(value):
    return IntImm(WORD, value)


@st.composite
def values(draw, numbers, depth=2):
    """An expression. `numbers` are the variables that no pointer hides."""
    kind = draw(st.sampled_from(["variable", "load", *(["sum", "sum", "let"] if depth else [])]))
    name = draw(st.sampled_from(NAMES))
    if kind == "sum":
        left, right = (draw(values(numbers, depth - 1)) for _ in range(2))
        return Add(Mul(left, word(31)), right)
    if kind == "let":
        value = Add(draw(values(numbers, depth - 1)), word(1))
        return Let(name, value, draw(values(numbers | {name}, depth - 1)))
    return (
        Variable(WORD, name) if kind == "variable" and name in numbers else Load(WORD, name, ZERO)
    )


@st.composite
def blocks(draw, numbers=frozenset(NAMES), depth=2):
    kinds = ["let", "let", "pointer", "allocate", "store", "show", *(["loop", "if"] * bool(depth))]
    stmts = []
    for _ in range(draw(st.integers(1, 5))):
        kind, name = draw(st.sampled_from(kinds)), draw(st.sampled_from(NAMES))
        value = Add(draw(values(numbers)), word(draw(st.integers(1, 99))))
        if kind == "let":
            stmts.append(LetStmt(name, value))
            numbers |= {name}
        elif kind == "pointer":
            stmts.append(LetStmt(name, Variable(Handle(), "spare")))
            numbers -= {name}
        elif kind == "allocate":
            stmts += [Allocate(name, WORD), Store(name, ZERO, word(draw(st.integers(1, 99))))]
            numbers -= {name}
        elif kind == "store":
            stmts.append(Store(name, ZERO, value))
        elif kind == "show":
            stmts.append(show(value))
        elif kind == "loop":
            body = draw(blocks(numbers - {name}, depth - 1))
            stmts.append(For(name, ONE, ONE, Block((show(Variable(Int(32), name)), *body.stmts))))
        else:
            stmts.append(If(NE(value, word(0)), draw(blocks(numbers, depth - 1))))
    seen = draw(st.lists(values(numbers, 0), min_size=1, max_size=4))
    return Block((*stmts, show(*seen)))


def show(*args):
    return Evaluate(Call(Int(32), "show", args))


PARAMS = {name: 1000 * (at + 1) for at, name in enumerate(NAMES)}


def inputs():
    return {name: np.array([at + 7], np.uint32) for at, name in enumerate([*NAMES, "spare"])}


def behaviour(program, params=PARAMS):
    run = interpret(program, inputs(), params)
    return run.calls, {name: array.tolist() for name, array in run.buffers.items()}


def scoped(block):
    """The block as a statement that keeps its bindings to itself."""
    return If(NE(ZERO, ONE), block)


def hidden_names(root):
    """The names that a binding hides, found with no help from the code under test."""
    found = []

    def visit(node, visible):
        for child in node.children:
            is_body = isinstance(node, Let | For) and child is node.body
            visit(child, visible | {node.name} if is_body else visible)
            if isinstance(child, LetStmt | Allocate):
                visible = visible | {child.name}
        if isinstance(node, Let | For | LetStmt | Allocate) and node.name in visible:
            found.append(node.name)

    visit(root, free_variables(root) | free_buffers(root))
    return found


@given(blocks(), st.dictionaries(st.sampled_from(NAMES), values(frozenset(NAMES)), min_size=1))
def test_substitute_never_captures(program, replacements):
    # A replacement may load, so the inputs must keep their values: stores become calls.
    program = transform(program, lambda n: show(n.value) if is_computed_store(n) else n)
    computed = {name: evaluate(new, PARAMS, inputs()) for name, new in replacements.items()}
    assert behaviour(substitute(program, replacements)) == behaviour(program, PARAMS | computed)


def is_computed_store(node):
    return isinstance(node, Store) and not isinstance(node.value, IntImm)


@given(st.lists(blocks(depth=1) | st.builds(LetStmt, st.sampled_from(NAMES), values(set(NAMES)))))
def test_splice_never_captures(parts):
    nested = Block([scoped(part) if isinstance(part, Block) else part for part in parts])
    assert behaviour(splice(parts)) == behaviour(nested)


@given(blocks())
def test_transform_flattens_without_capturing(program):
    flat = transform(Block([scoped(program)] * 2), lambda n: n.then if is_scope(n) else n)
    assert behaviour(flat) == behaviour(Block([scoped(program)] * 2))


def is_scope(node):
    return isinstance(node, If) and node.condition is NE(ZERO, ONE)


@given(blocks())
def test_unshadow_leaves_nothing_hidden_and_is_undone_exactly(program):
    apart = unshadow(program)
    assert hidden_names(apart) == []
    assert behaviour(apart) == behaviour(program)
    assert restore_names(apart) is program


@given(blocks(), blocks())
def test_unshadow_copes_with_marks_that_are_there_already(outer, inner):
    program = Block((*unshadow(outer).stmts, scoped(unshadow(inner, NAMES))))
    assert hidden_names(unshadow(program)) == []


@given(st.lists(blocks(depth=1), min_size=2, max_size=3))
def test_restore_names_never_captures_after_scopes_have_been_merged(parts):
    nested = Block([scoped(part) for part in parts])
    # With every binding marked, the blocks can be joined as they are, as passes do.
    merged = Block([stmt for scope in unshadow(nested, NAMES).stmts for stmt in scope.then.stmts])
    restored = restore_names(merged)
    assert behaviour(restored) == behaviour(nested)
    assert not any("\0" in getattr(node, "name", "") for node in walk(restored))


@given(blocks())
def test_free_names_are_all_that_a_program_needs(program):
    variables, buffers = free_variables(program), free_buffers(program)
    arrays = {name: array for name, array in inputs().items() if name in buffers | {"spare"}}
    params = {name: value for name, value in PARAMS.items() if name in variables}
    assert interpret(program, arrays, params).calls == behaviour(program)[0]


@pytest.mark.parametrize(
    ("text", "variables", "buffers"),
    [
        ("f[x] = g[y]", "x y", "f g"),
        ("let x = x + 1; f[0] = x", "x", "f"),
        ("let x = 1; f[0] = x", "", "f"),
        ("if (c > 0) { let x = 1; f[x] = 0 }; f[x] = 0", "c x", "f"),
        ("f[0] = (let t = u in t + v)", "u v", "f"),
        ("for (i, 0, n) { f[i] = 0 }", "n", "f"),
        ("for (i, i, 1) { i[i] = 0 }", "i", "i"),
        ("let f = 1; f[f] = 0", "", "f"),
        ("let f = (void *)p; f[0] = 0", "p", ""),
        ("allocate f[int32 * n]; f[0] = g[0]; use(f); free f", "n", "g"),
        ("free f", "", "f"),
    ],
)
def test_free_names(text, variables, buffers):
    program = parse(text)
    assert free_variables(program) == set(variables.split())
    assert free_buffers(program) == set(buffers.split())


@pytest.mark.parametrize(
    ("before", "replacements", "after"),
    [
        ("f[x] = y", {"x": "y", "y": "x"}, "f[y] = x"),
        ("let x = x; f[x] = 0", {"x": "1"}, "let x = 1; f[x] = 0"),
        ("for (i, 0, n) { f[i] = n }", {"n": "i"}, "for (i$1, 0, i) { f[i$1] = i }"),
        ("let i = n; f[i] = 0", {"n": "i"}, "let i = i; f[i] = 0"),
        ("let g = 1; f[g] = n", {"n": "g[0]"}, "let g = 1; f[g] = g[0]"),
        ("allocate g[int32]; g[0] = n", {"n": "g[0]"}, "allocate g$1[int32]; g$1[0] = g[0]"),
        ("let i = n; let n = 2; f[i] = n", {"n": "i"}, "let i = i; let n = 2; f[i] = n"),
    ],
)
def test_substitute_renames_only_what_would_capture(before, replacements, after):
    replacements = {name: parse_expr(text) for name, text in replacements.items()}
    assert substitute(parse(before), replacements) is parse(after)


def test_substitute_refuses_what_does_not_fit():
    with pytest.raises(IRTypeError, match="cannot substitute uint8 for int32 x"):
        substitute(parse_expr("x"), {"x": parse_expr("(uint8)1")})
    with pytest.raises(TypeError, match="x can be replaced by an Expr, not by a float"):
        substitute(parse_expr("x"), {"x": 1.0})


def test_splice_renames_only_what_a_later_part_would_see():
    parts = [parse("let x = 1; let y = 2; f[x] = y"), parse("let y = 3; f[x] = y")]
    assert splice(parts) is parse("let x$1 = 1; let y = 2; f[x$1] = y; let y = 3; f[x] = y")


def test_a_renamed_realization_takes_its_reads_along():
    program = parse("""
        realize f([0, 2]) {
         f(0) = 1
         realize f([0, 2]) {
          f(1) = f(0)
         }
        }
    """)
    apart = unshadow(program)
    inner = [node for node in walk(apart) if isinstance(node, Realize)][1]
    (store,) = inner.body.stmts
    assert inner.name == store.buffer == store.values[0].name != "f"
    assert restore_names(apart) is program


def test_a_block_in_place_of_a_let_still_binds_its_name():
    replacement = parse("let t = 5; let x = t + 1")
    program = parse("let x = 6; f[x] = t")
    rewritten = transform(program, lambda n: replacement if isinstance(n, LetStmt) else n)
    assert rewritten is parse("let t$1 = 5; let x = t$1 + 1; f[x] = t")


def test_transform_says_when_a_rewrite_returns_no_node():
    with pytest.raises(TypeError, match="gave a NoneType for a Variable"):
        transform(parse_expr("x + 1"), lambda node: None)


X, Y = Variable(Int(32), "x"), Variable(Int(32), "y")


def chain(length):
    return Block([*[LetStmt("x", Add(X, Y))] * length, show(X)])


def all_live(length):
    names = [marked("x", serial) for serial in range(length)]
    uses = [show(Variable(Int(32), name)) for name in names]
    return Block([*(LetStmt(name, Y) for name in names), *uses])


LONG_BLOCKS = {
    "substitute": lambda n: substitute(chain(n), {"y": X}),
    "splice": lambda n: splice([chain(n), show(X)]),
    "splice-closed": lambda n: splice([Block([LetStmt("x", ONE)])] * n),
    "round-trip": lambda n: restore_names(unshadow(chain(n))),
    "all-live": lambda n: restore_names(all_live(n)),
}


def calls_made(function, *args):
    count = 0

    def tally(frame, event, arg):
        nonlocal count
        count += event == "call"

    sys.setprofile(tally)
    try:
        function(*args)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("operation", LONG_BLOCKS.values(), ids=LONG_BLOCKS)
def test_many_lets_of_one_name_take_linear_work(operation):
    assert calls_made(operation, 800) < 5 * calls_made(operation, 200)
    assert len(operation(10_000).stmts) >= 10_000


def test_renaming_goes_to_any_depth():
    expr, body = X, Block([show(X, Y)])
    for _ in range(5000):
        expr = Let("x", Add(X, Y), expr)
    for _ in range(200):
        body = Block([For("x", ZERO, Y, body)])
    for program in (expr, body):
        assert restore_names(unshadow(program)) is program
        assert free_variables(substitute(program, {"y": X})) == {"x"}
    assert evaluate(substitute(expr, {"y": X}), {"x": 2}) == 10_002


def test_substitute_visits_a_shared_node_once():
    def doubled(leaf):
        for _ in range(100):
            leaf = Add(Let("s", ONE, leaf), Let("t", ONE, leaf))
        return leaf

    assert substitute(doubled(X), {"x": Y}) is doubled(Y)
