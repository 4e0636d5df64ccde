"""Facts hold where they were learnt, and nowhere else."""

from halide_ir import parse, parse_expr
from solver.proving.facts import Facts
from solver.proving.relevance import MAX_FACTS


def test_each_branch_knows_its_own_side_of_the_test():
    (branching,) = parse("if (k < 3) { f[0] = 1 } else { f[0] = 2 }").stmts
    for branch, (true, false) in enumerate([("k < 3", "3 <= k"), ("3 <= k", "k < 3")]):
        inside = Facts().entering(branching, branch)
        assert inside.holds(parse_expr(true))
        assert not inside.holds(parse_expr(false))


def test_a_loop_may_reach_the_top_of_int32_and_no_further():
    inside = Facts().entering(parse("for (x, a, 3) { f[0] = x }").stmts[0])
    assert inside.holds(parse_expr("a <= 2147483645"))
    assert not inside.holds(parse_expr("x < 2147483647"))


def test_what_was_evaluated_did_not_overflow():
    facts = Facts()
    facts.passing(parse("let t = k + 10; f[0] = t").stmts[0])
    assert facts.holds(parse_expr("k <= 2147483637"))


def test_a_long_chain_does_not_keep_the_facts_of_a_branch_that_it_left():
    outside = Facts()
    for k in range(MAX_FACTS + 1):
        outside.assume(parse_expr(f"p{k} < {k}"))
    goal = outside.term(parse_expr("x != 123456"))
    assert outside.given(outside.term(parse_expr("x < 5"))).proves(goal)
    assert not outside.proves(goal)


def test_an_assertion_holds_from_there_on():
    facts = Facts()
    facts.passing(parse("assert(k < 3, 1)").stmts[0])
    assert facts.holds(parse_expr("k < 4"))


def test_a_guard_may_be_decided_by_true_multiplication():
    facts = Facts()
    facts.assume(parse_expr("2 <= x && x <= 3 && 2 <= y && y <= 3"))
    assert facts.holds(parse_expr("x*y != 7"))


def test_an_example_grants_wishes_even_for_a_name_that_nothing_else_mentions():
    facts, names = Facts(), [parse_expr(name) for name in "xyz"]
    wishes = [[facts.term(parse_expr(text)) for text in ("x == 2", "x == 77")]]
    found = facts.example(facts.term(parse_expr("5 < x && y == -x")), names, wishes)
    assert (found["x"], found["y"], list(found)) == (77, -77, ["x", "y", "z"])
