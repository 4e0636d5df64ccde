"""Case files, and the examples in the interpreter's manual."""

import doctest
import json

import numpy as np
import pytest

import halide_ir as ir
from halide_ir.interpreter.runtime.arrays import ELEMENT_TYPES
from tests.support.behaviour import TESTS


@pytest.fixture
def load(tmp_path):
    def load(content, encoding="utf-8"):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "case.json").write_text(text, encoding)
        return ir.load_case(tmp_path / "case.json")

    return load


def buffer(**fields):
    return {"buffers": {"f": {"type": "uint8", "shape": [2], **fields}}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_are_in_memory_order(load, encoding):
    document = buffer(type="float32", shape=[3, 2], values=[1, 2, 3, "inf", "-inf", 0.5])
    case = load(document | {"version": 1, "params": [{"n": 3, "on": True}]}, encoding)
    assert case.types == {"f": ir.Float(32)}
    assert case.params == ({"n": 3, "on": True},)
    assert case.arrays()["f"].tolist() == [[1, 2, 3], [np.inf, -np.inf, 0.5]]


@pytest.mark.parametrize("name", ELEMENT_TYPES)
def test_random_contents_are_seeded_in_range_and_of_the_type(load, name):
    case = load(buffer(type=name, shape=[64], range=[0, 1]))
    first, again, other = (case.arrays(seed)["f"].tolist() for seed in (0, 0, 1))
    assert first == again != other
    of = case.types["f"]
    lanes = ir.Load(of.with_lanes(64), "f", ir.parse_expr("ramp(0, 1, 64)"))
    assert all(0 <= value <= 1 for value in ir.evaluate(lanes, buffers=case.arrays()))
    code = ir.parse_expr("(uint32)_halide_buffer_get_type((void *)f.buffer)")
    kind = {"int": 0, "uint": 1, "float": 2, "bfloat": 4}[of.kind]
    assert ir.evaluate(code, buffers=case.arrays()) == kind + 256 * of.bits + 65536


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n "params": [,]}', "case.json:2:13: bad JSON"),
        ("", "case.json:1:1: bad JSON"),
        pytest.param("[" * 100000, "not a JSON file", id="deep"),
        ("[]", "the case must be an object"),
        ('{"buffers": {"f": {}, "f": {}}}', '"f" is given twice'),
        ({"version": 2, "new": 1}, "version 2 is not supported"),
        ({"param": []}, 'unknown key "param"'),
        ({"params": {"n": 1}}, '"params" must be a list'),
        ({"params": [{}, {"n": "x"}]}, "parameter n of entry 2 is 'x'"),
        ({"buffers": {"f": {"shape": [1]}}}, 'buffer f has no "type"'),
        (buffer(type="int"), "buffer f has the type 'int'"),
        (buffer(shape=[-1]), "buffer f has the shape [-1]"),
        (buffer(shape=[2**15, 2**15], type="int32"), "buffer f takes the case over"),
        (buffer(role="in"), "buffer f has the role 'in'"),
        (buffer(range=[3, 2]), "buffer f has an empty"),
        (buffer(values=[1]), '"values" of buffer f has 1 items, not 2'),
        (buffer(values=[1, 256]), "buffer f is 256, which is not a value of type uint8"),
        (buffer(values=[1, 0.5]), "buffer f is 0.5"),
    ],
)
def test_a_wrong_file_names_the_fault(load, content, message):
    with pytest.raises(ir.InputError, match=r"case\.json") as raised:
        load(content)
    assert message in str(raised.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ir.InputError, match=r"absent\.json: No such file"):
        ir.load_case(tmp_path / "absent.json")


def test_the_manuals_examples():
    manual = (TESTS.parent / "docs" / "interpreter.md").read_text().replace("```", "\n")
    examples = doctest.DocTestParser().get_doctest(manual, {}, "interpreter.md", None, 0)
    failed, attempted = doctest.DocTestRunner().run(examples)
    assert attempted > 0
    assert failed == 0
