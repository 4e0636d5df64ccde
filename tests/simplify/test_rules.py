"""Every built-in rule is proved or run, and a user's rule can be checked."""

import itertools
import math

import pytest

from halide_ir import (
    Cast,
    Float,
    Int,
    UInt,
    Variable,
    cast,
    evaluate,
    maximum,
    minimum,
    parse_expr,
    select,
    walk,
)
from halide_ir.types import BOOL
from simplify import Rule, folded, simplify, wildcards
from simplify.rewrite.rule import ANY, Match, instantiate
from simplify.rewrite.tables import RULES
from solver import Proved, Refuted, Unknown, check_rule

x, y, c0, c1, p, q = wildcards("x y c0 c1 p q")


def involves_floats(rule, element):
    casts = [node for node in walk(rule.before) if isinstance(node, Cast)]
    return element.is_float or any(node.type.is_float for node in casts)


def rules_with_types(*, floats):
    split = [(r, [t for t in r.types if involves_floats(r, t) == floats]) for r in RULES]
    return [pytest.param(rule, types, id=rule.name) for rule, types in split if types]


def special_values(of_type):
    if of_type.is_bool:
        return [False, True]
    if of_type.is_integer:
        ends = [of_type.lowest, of_type.lowest + 1, of_type.highest - 1, of_type.highest]
        return [0, 1, *ends, of_type.highest // 3]
    values = [0.0, 1.0, 1 / 3, 6e-8, 1e-40, 5e-324, 65504.0, 3e38, 1e308, math.inf]
    return [math.nan, *(sign * of_type.round(value) for value in values for sign in (1, -1))]


def test_names_are_distinct():
    assert len({rule.name for rule in RULES}) == len(RULES)


@pytest.mark.parametrize(("rule", "types"), rules_with_types(floats=False))
def test_integer_or_boolean_rule_is_proved(rule, types):
    verdict = check_rule(rule, types=types)
    assert isinstance(verdict, Proved), verdict


@pytest.mark.parametrize(("rule", "types"), rules_with_types(floats=True))
def test_float_rule_holds_on_special_values(rule, types):
    for element in types:
        variables = {
            w.name: Variable(element if w.type is ANY else w.type, w.name) for w in rule.wildcards
        }
        before = instantiate(rule.before, Match(variables, element, 1))
        after = rule.apply(before, lambda _: False)
        assert after is not None
        choices = [special_values(variable.type) for variable in variables.values()]
        if len(choices) > 2:
            choices = [values[:5] for values in choices]
        for values in itertools.product(*choices):
            params = dict(zip(variables, values, strict=True))
            old, new = evaluate(before, params), evaluate(after, params)
            if rule.relaxed:
                assert old == new or not all(map(math.isfinite, values)), (element, params)
            else:
                assert repr(old) == repr(new), (element, params)


def test_refutation_can_be_checked_by_hand():
    verdict = check_rule(Rule("unscale-le", x * c0 <= c1, x <= folded(c1 // c0), when=c0 != 0))
    assert isinstance(verdict, Refuted)
    a, scale, limit = (verdict.counterexample[name] for name in ("x", "c0", "c1"))
    assert scale == -1
    assert max(abs(a), abs(limit)) <= 1
    assert [" ".join(line.split()) for line in str(verdict).splitlines()] == [
        'UnsoundRule: "unscale-le" changes the value of an expression',
        "rule: x * c0 <= c1 -> x <= folded(c1 // c0) when c0 != 0",
        "type: int32",
        f"inputs: x = {a}, c0 = -1, c1 = {limit}",
        f"before: {a} * -1 <= {limit} is {-a <= limit}",
        f"after: {a} <= folded({limit} // -1) is {a <= -limit}",
        "hint: strengthen `when` so that it excludes these inputs",
    ]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Rule("r", x + 1 > x, True, types=[Int(32), UInt(8)]), ["type:    uint8", "x = 255"]),
        (Rule("r", (x - y) * c0, x * c0 - y * c0), ["adds an overflow", "overflows\n"]),
        (Rule("r", p & (q | ~p), p), ["p & (q | ~p)  ->  p", "p = True, q = False"]),
        (Rule("r", select(p, x, y), maximum(x, y)), ["select(p, x, y)  ->  maximum(x, y)"]),
        (Rule("r", x * c0 % c1, 0, when=c1 > 0), ["changes the value"]),
        (Rule("r", cast(Int(32), cast(Int(8), x)), cast(Int(32), x)), ["cast(int8, "]),
    ],
)
def test_unsound_rule_is_refuted(rule, expected):
    verdict = check_rule(rule)
    assert isinstance(verdict, Refuted)
    assert all(text in str(verdict) for text in expected), verdict


def test_doubt_is_not_a_refutation():
    rule = Rule("min-self", minimum(x, x), x, types=[Int(32), Float(32)])
    assert isinstance(check_rule(rule), Unknown)
    assert isinstance(check_rule(rule, types=[Int(32), BOOL]), Proved)
    hard = Rule("div-of-tile", (x * c0 + y) // c0, x + y // c0, when=c0 > 0)
    assert isinstance(check_rule(hard, budget=1), Unknown)


def test_rule_applies_only_at_its_types_and_in_every_lane():
    rule = Rule("double", x + x, x * 2, types=[Int(32)])
    for before, after in [
        ("a + a", "a*2"),
        ("ramp(a, 1, 4) + ramp(a, 1, 4)", "ramp(a, 1, 4)*x4(2)"),
        ("(int16)a + (int16)a", "(int16)a + (int16)a"),
        ("next() + next()", "next() + next()"),
    ]:
        assert simplify(parse_expr(before), rules=[rule], built_in_rules=False) is parse_expr(after)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: Rule("r", x + 1, y), ValueError, "uses y"),
        (lambda: Rule("r", x, x + 0), ValueError, "an operation"),
        (lambda: Rule("r", x < y, x), ValueError, "one type"),
        (lambda: Rule("r", "x + 0", x), TypeError, "wildcards"),
        (lambda: Rule("r", x + 0, x, types=["int32"]), ValueError, "scalar number types"),
        (lambda: Rule("r", x * y, x, when=y == 1, types=[Float(32)]), ValueError, "on floats"),
        (lambda: check_rule("x + 0"), TypeError, "expected a Rule"),
        (lambda: check_rule(RULES[0], types=[]), ValueError, "one or more"),
    ],
)
def test_malformed_rule_is_rejected(build, error, message):
    with pytest.raises(error, match=message):
        build()
