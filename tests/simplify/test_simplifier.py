"""The rewrite driver, on expressions and on statements."""

import pytest

from halide_ir import minimum, parse, parse_expr
from simplify import RewriteReport, Rule, simplify, wildcards

x, y = wildcards("x y")
both_orders = pytest.mark.parametrize("top_down", [False, True])


def reported(node, **options):
    report = RewriteReport()
    return simplify(node, report=report, **options), report


@both_orders
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("(x + 3) - x", "3"),
        ("-7/2 + 7 % -2 + 5/0", "-3"),
        ("(uint8)250 + (uint8)10", "(uint8)4"),
        ("min(x + 1, x)", "x"),
        ("(x*4 + y)/4", "x + y/4"),
        ("(x*8) % 4", "0"),
        ("!(x < y) || y > x + z*0", "(uint1)1"),
        ("let t = 2 in let u = x in let w = y*y in u*t", "x*2"),
        ("(float32)f + 0.0f", "(float32)f"),
    ],
)
def test_expression(before, after, top_down):
    assert simplify(parse_expr(before), top_down=top_down) is parse_expr(after)


@both_orders
@pytest.mark.parametrize(
    "text",
    [
        "(t - origin)*1000",
        "2147483647 + 1",
        "(uint8)x < (uint8)x + (uint8)1",
        "next()*0",
        "select((uint1)1, x, next())",
        "((float32)f + 1.0f) + 2.0f",
        "(float32)strict_mul((float32)f + 0.0f, 1.0f)",
    ],
)
def test_expression_that_must_stay(text, top_down):
    assert simplify(parse_expr(text), top_down=top_down) is parse_expr(text)


@both_orders
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("let a = 2\nlet b = a*3\nf[b] = a + x", "f[6] = 2 + x"),
        ("let a = x\nlet x = g[0]\nf[a] = x", "let x$1 = g[0]\nf[x] = x$1"),
        ("let a = 1\nif (a < 2) {\nf[0] = 1\n} else {\nf[0] = 2\n}", "f[0] = 1"),
        ("if (c < 0) {\nlet i = 1\nf[i] = 0\n}\nf[i] = 0", "if (c < 0) {\nf[1] = 0\n}\nf[i] = 0"),
        ("let n = 0\nfor (i, 0, n) {\nf[i] = 1\n}", "0"),
        ("for (i, 0, n) {\nlet t = g[i]\nlet u = t*t\n}", "0"),
        ("assert(1 < 2, halide_error())\nf[0] = 1", "f[0] = 1"),
        (
            "let t = next()\nfor (i, 0, next()) {\n0\n}",
            "let t = next()\nfor (i, 0, next()) {\n0\n}",
        ),
        ("if (a < b) {\n0\n} else {\nf[0] = 1\n}", "if (b <= a) {\nf[0] = 1\n}"),
        ("if (a() < b()) {\n0\n} else {\nf[0] = 1\n}", "if (!(a() < b())) {\nf[0] = 1\n}"),
    ],
)
def test_statement(before, after, top_down):
    assert simplify(parse(before), top_down=top_down) is parse(after)


def test_top_down_tries_the_root_first():
    expr = parse_expr("((a + 0)*1 - 0)*0")
    assert reported(expr)[1].counts == {"add-zero": 1, "mul-one": 1, "sub-zero": 1, "mul-zero": 1}
    assert reported(expr, top_down=True)[1].counts == {"mul-zero": 1}


def test_top_down_folds_all_constant_lets_first_and_then_goes_in_order():
    program = parse("f[0] = a*1\nf[1] = a + 0\nlet n = 1 + 1\nf[n] = a")
    fired = list(reported(program, top_down=True)[1].counts)
    assert fired == ["fold-constants", "inline-let", "mul-one", "add-zero"]


def test_own_rules_come_before_the_built_in_ones():
    result, report = reported(parse_expr("(a + 0)*1"), rules=[Rule("mine", x + 0, x)])
    assert result is parse_expr("a")
    assert str(report).split("\n") == [
        "reached a fixed point after 2 rewrites",
        "       1  mine",
        "       1  mul-one",
    ]


@both_orders
def test_budget_is_the_number_of_rewrites(top_down):
    program = parse("let n = 1 + 1\nlet dead = a*a\nif (n < 3) {\nf[n] = a*1\n}")
    finished, full = reported(program, top_down=top_down)
    needed = full.counts.total()
    for budget in range(needed + 1):
        result, report = reported(program, top_down=top_down, budget=budget)
        assert report.counts.total() == budget
        assert report.stopped == ("budget" if budget < needed else "fixed point")
        assert (result is finished) == (budget == needed)
        assert simplify(result) is finished


@both_orders
@pytest.mark.parametrize(
    ("rules", "text", "cycle"),
    [
        ([Rule("swap", minimum(x, y), minimum(y, x))], "min(a, b)", ("swap", "swap")),
        (
            [Rule("in", x - y, x + x), Rule("to", x + x, x * 2), Rule("fro", x * 2, x + x)],
            "a - b",
            ("to", "fro"),
        ),
        ([Rule("wrap", x * y, x * y + 0)], "a*b", ("wrap",)),
    ],
)
def test_cycle_is_named(rules, text, cycle, top_down):
    _, report = reported(parse_expr(text), rules=rules, built_in_rules=False, top_down=top_down)
    assert (report.stopped, report.cycle) == ("cycle", cycle)
    assert " -> ".join(cycle) in str(report)


def test_endless_growth_runs_out_of_the_default_budget():
    grow = Rule("grow", minimum(x, y), minimum(x + 0, y))
    _, report = reported(parse_expr("min(a, b)"), rules=[grow], built_in_rules=False)
    assert report.stopped == "budget"


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"budget": -1}, ValueError),
        ({"budget": 1.5}, TypeError),
        ({"rules": ["add-zero"]}, TypeError),
        ({"rules": Rule("r", x + 0, x)}, TypeError),
        ({"report": True}, TypeError),
    ],
)
def test_bad_option_is_named(options, error):
    with pytest.raises(error, match=next(iter(options))):
        simplify(parse_expr("a"), **options)
