"""Ranges and phases against Python's sets. The obligations of every cut are made of these."""

import itertools

import pytest

from halide_ir import parse_expr
from halide_ir.nodes import FALSE, TRUE, Cast
from halide_ir.types import EXACT
from simplify.integers.intervals import constant_bounds
from simplify.integers.polynomial import Polynomial
from simplify.logic import all_of
from solver.ranges.algebra import substituted
from solver.ranges.ordering import Range
from solver.ranges.phase import Phase, from_residues, intersection, union

number = Polynomial.constant
LINE = range(-30, 30)


def truth(condition):
    return {0: False, 1: True}[constant_bounds(condition).value]


def members(values, among=LINE):
    return {x for x in among if truth(values.contains(number(x)))}


RANGES = {
    Range(number(first), number(last), guard=guard): set(range(first, last + 1)) if is_on else set()
    for first, last in itertools.product(range(3), repeat=2)
    for guard, is_on in [(TRUE, True), (FALSE, False)]
}


def test_relations_between_ranges():
    for (a, in_a), (b, in_b) in itertools.product(RANGES.items(), repeat=2):
        assert members(a, range(-1, 4)) == in_a
        assert truth(a.lies_within(b)) == (in_a <= in_b), (a, b)
        assert truth(a.equals(b)) == (in_a == in_b), (a, b)
        assert truth(a.precedes(b)) == all(x < y for x in in_a for y in in_b), (a, b)


PATTERNS = [(2, [1]), (3, [2]), (4, [0]), (4, [1, 2]), (6, [0, 1, 5]), (6, [1, 3, 4])]
PHASES = {
    from_residues(period, number(0), residues): {x for x in LINE if x % period in residues}
    for period, residues in PATTERNS
}


@pytest.mark.parametrize("phase", PHASES)
def test_a_phase_counts_its_members(phase):
    assert members(phase) == PHASES[phase]
    for x in range(-8, 8):
        assert phase.next_from(number(x)).value == min(m for m in PHASES[phase] if m >= x)
    onwards = sorted(m - phase.offset.value for m in PHASES[phase] if m >= phase.offset.value)
    for rank, distance in enumerate(onwards):
        assert phase.member(number(rank)).value == distance
        assert phase.rank(number(distance)).value == rank


def test_constant_phases_combine_exactly():
    for (a, in_a), (b, in_b) in itertools.combinations(PHASES.items(), 2):
        either = union(a, b)
        assert (members(either) if either else set(LINE)) == in_a | in_b
        both, condition = intersection(a, b, number(0), [])
        assert (members(both) if truth(condition) else set()) == in_a & in_b


@pytest.mark.parametrize("width", [-1, 0, 2, 9])
def test_a_window_of_any_width_is_made_countable(width):
    phase = Phase(number(4), number(1), ((0, number(width)),))
    mended = phase.well_formed(truth)
    assert members(mended) == members(phase)
    assert mended.count.value == len(members(phase, range(4)))


K, S = (Cast(EXACT, parse_expr(name)) for name in "ks")
k, s = Polynomial.atom(K), Polynomial.atom(S)
SYMBOLIC = [
    Phase(number(3), k),
    Phase(number(4), number(0), ((0, number(2)),)),
    Phase(number(4), -k, ((0, k),)),
    Phase(number(5), number(0), ((0, k),)),
    Phase(s, number(1)),
]


def test_phases_with_parameters_combine_soundly():
    def where(condition, values):
        return truth(substituted(condition, values))

    for a, b in itertools.permutations(SYMBOLIC, 2):
        either, found = union(a, b), intersection(a, b, number(0), [])
        for shift, x in itertools.product([-1, 2], map(number, range(12))):
            values = {K: number(shift).to_expr(), S: number(6).to_expr()}
            in_a, in_b = where(a.contains(x), values), where(b.contains(x), values)
            if either and (in_a or in_b):
                assert where(either.contains(x), values), (a, b)
            if found:
                assert where(all_of([found[0].contains(x), found[1]]), values) == (in_a and in_b)
