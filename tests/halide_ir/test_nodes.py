"""Interning, immutability, type checks, traversal and pickling."""

import copy
import gc
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given

import halide_ir as ir
from halide_ir import Add, Block, Float, Int, IntImm, IRTypeError, UInt, Variable
from halide_ir.strategies import nests
from halide_ir.traversal import fold

X, Y, ONE = Variable(Int(32), "x"), Variable(Int(32), "y"), IntImm(Int(32), 1)
BYTE, REAL = Variable(UInt(8), "byte"), Variable(Float(32), "real")
FLAG = Variable(ir.Bool(), "flag")


def deep_sum(leaf=X):
    for _ in range(5000):
        leaf = Add(leaf, ONE)
    return leaf


def doubled(leaf=X):
    for _ in range(200):
        leaf = Add(leaf, leaf)
    return leaf


def deep_nest(leaf=X):
    body = Block([ir.Store("f", leaf, ONE)])
    for level in range(200):
        body = Block([ir.For(f"i{level}", ONE, ONE, body)])
    return body


def many_lets(leaf=X):
    return Block([ir.LetStmt(f"t{serial}", leaf) for serial in range(10_000)])


large = pytest.mark.parametrize("make", [deep_sum, doubled, deep_nest, many_lets])


def test_equal_nodes_are_one_object_however_they_are_spelt():
    assert Add(X, ONE) is Add(b=IntImm(Int(32), 1), a=Variable(Int(32), "x"))
    assert ir.Load(Int(32), "f", X) is ir.Load(Int(32), "f", X, None, streaming=False)
    assert Block([ir.Free("f")]) is Block((ir.Free("f"),))
    assert len({Add(X, Y), Add(Y, X), ir.Sub(X, Y), Add(X, Y)}) == 3
    assert IntImm(Int(64), 1) != ONE


def test_floats_are_interned_by_their_bits():
    def single(value):
        return ir.FloatImm(Float(32), value)

    assert single(0.0) is not single(-0.0)
    assert single(float("nan")) is single(float("nan"))
    assert single(0.1) is single(0.1 + 1e-12)
    assert ir.FloatImm(Float(64), 0.1) is not ir.FloatImm(Float(64), 0.1 + 1e-12)


@large
def test_a_node_that_nothing_uses_is_forgotten(make):
    leaf = Variable(Int(32), "short-lived")
    watch = weakref.ref(leaf)
    make(leaf)
    del leaf
    gc.collect()
    assert watch() is None


def test_threads_get_the_same_nodes():
    with ThreadPoolExecutor(4) as pool:
        sums = list(pool.map(deep_sum, [Variable(Int(32), "raced")] * 4))
    assert len(set(sums)) == 1


@pytest.mark.parametrize(("record", "field"), [(Add(X, Y), "a"), (X, "other"), (Int(32), "bits")])
def test_nodes_and_types_are_immutable(record, field):
    with pytest.raises(AttributeError, match="immutable"):
        setattr(record, field, ONE)
    with pytest.raises(AttributeError, match="immutable"):
        delattr(record, field)


def test_replace_checks_and_interns_a_new_node():
    assert Add(X, Y).replace(b=ONE) is Add(X, ONE)
    with pytest.raises(IRTypeError):
        Add(X, Y).replace(b=REAL)
    with pytest.raises(TypeError, match="Add takes the arguments a, b"):
        Add(X, Y).replace(c=ONE)


BINARY = [Add, ir.Sub, ir.Mul, ir.Div, ir.Mod, ir.Min, ir.Max, ir.And, ir.Or]


@pytest.mark.parametrize("node", [*BINARY, ir.EQ, ir.NE, ir.LT, ir.LE, ir.GT, ir.GE])
def test_a_mismatch_names_the_operator_and_both_types(node):
    with pytest.raises(IRTypeError) as error:
        node(X, BYTE)
    assert str(error.value) == f"'{node.symbol}' needs operands of one type, not int32 and uint8"


@pytest.mark.parametrize(
    ("node", "args", "message"),
    [
        (ir.And, (X, Y), "'&&' needs uint1 .* int32"),
        (ir.Not, (X,), "'!' .* uint1, not int32"),
        (ir.Select, (FLAG, X, REAL), "select .* int32 and float32"),
        (ir.Select, (X, X, X), "select .* uint1, not int32"),
        (ir.Ramp, (X, BYTE, 4), "ramp .* int32 and uint8"),
        (ir.Cast, (Int(32, 4), X), "cast .* int32 to int32x4"),
        (ir.Reinterpret, (Int(32), BYTE), "reinterpret .* uint8 to int32"),
        (ir.Load, (UInt(8), "f", REAL), "load .* int32, not float32"),
        (ir.Store, ("f", X, ir.Broadcast(X, 4)), "store .* int32x4, not int32"),
        (ir.Call, (Int(32), "bitwise_and", (X, BYTE)), "bitwise_and .* int32 and uint8"),
        (ir.For, ("i", X, BYTE, Block()), "loop .* int32, not uint8"),
        (ir.If, (X, Block()), "if .* uint1, not int32"),
        (ir.Assert, (FLAG, REAL), "assert .* int32, not float32"),
        (ir.Allocate, ("f", Int(32), (REAL,)), "allocate .* int32, not float32"),
        (IntImm, (UInt(8), 256), "256 is not a constant of type uint8"),
        (Add, (X, 1), "Add cannot hold a int"),
        (Block, ([Block()],), "Block cannot hold a Block"),
    ],
)
def test_an_ill_typed_node_is_refused(node, args, message):
    with pytest.raises(IRTypeError, match=message):
        node(*args)


def test_a_term_in_place_of_a_node_gets_a_hint():
    with pytest.raises(TypeError, match=r"its \.expr for a Term"):
        Add(X, ir.Term(X))


def test_walk_gives_each_node_once_and_parents_first():
    shared = Add(X, Y)
    root = ir.Mul(shared, ir.Sub(shared, ONE))
    assert list(ir.walk(root)) == [root, shared, X, Y, root.b, ONE]


@large
def test_traversals_visit_each_node_of_a_large_program_once(make):
    root, visited = make(), []
    assert ir.transform(root, lambda node: visited.append(node) or node) is root
    assert len(visited) == len(set(visited)) == len(list(ir.walk(root)))
    assert ir.transform(root, lambda node: Y if node is X else node) is make(Y)
    assert ir.substitute(root, {"x": Y}) is make(Y)
    assert ir.free_variables(root) == {"x"}


def test_fold_counts_a_shared_node_each_time_that_it_occurs():
    assert fold(doubled(), lambda node, leaves: sum(leaves) or 1) == 2**200


@large
def test_a_large_program_pickles_and_copies_to_itself(make):
    root = make()
    assert pickle.loads(pickle.dumps(root)) is root
    assert copy.copy(root) is copy.deepcopy(root) is root


@given(nests())
def test_any_nest_pickles_to_itself(nest):
    assert pickle.loads(pickle.dumps(nest)) is nest


def test_another_process_reads_a_pickled_pipeline():
    program = ir.read(min((Path(__file__).parents[1] / "corpus").rglob("*.before.stmt"))).program
    script = "import pickle, sys; sys.stdout.write(str(pickle.load(sys.stdin.buffer)))"
    child = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(program), capture_output=True, check=True
    )
    assert child.stdout.decode() == str(program)


def test_a_pickle_of_another_format_is_refused():
    unpickle, (version, rows) = X.__reduce__()
    with pytest.raises(ValueError, match=f"pickled in format {version + 1}"):
        unpickle(version + 1, rows)
