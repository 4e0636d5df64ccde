"""The built-in rules. Z3 proves each at every integer type that it lists, in the tests.

Every rule shrinks the expression, or else leaves its size and moves towards a canonical form
(`<` for `>`, constants outwards), so rewriting ends.
"""

from __future__ import annotations

from halide_ir.nodes import Call, Purity
from halide_ir.term import Operand, Term, as_expr, cast, maximum, minimum, select
from halide_ir.types import BOOL, Float, Type
from simplify.integers.exact import holds_all
from simplify.rewrite.rule import (
    ANY,
    FLOATS,
    INTEGERS,
    NUMBERS,
    Rule,
    folded,
    named_constant,
    wildcards,
)

x, y, z, c0, c1, p, q = wildcards("x y z c0 c1 p q")
lowest, highest = named_constant("lowest"), named_constant("highest")
all_ones, minus_zero = named_constant("all_ones"), named_constant("minus_zero")
true, false = Term(as_expr(True)), Term(as_expr(False))


def _call(name: str, *args: Operand) -> Term:
    return Term(Call(ANY, name, tuple(as_expr(arg, ANY) for arg in args), Purity.PURE))


def _up_to(bits: int) -> list[Type]:
    return [integer for integer in INTEGERS if integer.bits <= bits]


# An operation with its neutral or absorbing element.
IDENTITIES = (
    Rule("add-zero", x + 0, x, types=NUMBERS, relaxed=True),
    Rule("add-minus-zero", x + minus_zero, x, types=FLOATS),
    Rule("sub-zero", x - 0, x, types=NUMBERS),
    Rule("sub-minus-zero", x - minus_zero, x, types=FLOATS, relaxed=True),
    Rule("sub-self", x - x, 0, types=NUMBERS, relaxed=True),
    Rule("mul-one", x * 1, x, types=NUMBERS),
    Rule("mul-zero", x * 0, 0, types=NUMBERS, relaxed=True),
    Rule("div-one", x // 1, x, types=NUMBERS),
    Rule("div-by-zero", x // 0, 0, types=INTEGERS),
    Rule("div-of-zero", 0 // x, 0, types=INTEGERS),
    Rule(
        "div-undoes-mul",
        x * c0 // c0,
        x,
        when=(c0 > 0) & (lowest <= x * c0) & (x * c0 <= highest),
        types=INTEGERS[2:],
    ),
    Rule("div-of-multiple", x * c0 // c1, x * folded(c0 // c1), when=(c1 > 0) & (c0 % c1 == 0)),
    Rule("mod-self", x % x, 0, types=INTEGERS),
    Rule("min-self", minimum(x, x), x, types=NUMBERS),
    Rule("max-self", maximum(x, x), x, types=NUMBERS),
    Rule("min-highest", minimum(x, highest), x, types=NUMBERS, relaxed=True),
    Rule("max-lowest", maximum(x, lowest), x, types=NUMBERS, relaxed=True),
    Rule("and-zero", _call("bitwise_and", x, 0), 0, types=INTEGERS),
    Rule("and-all-ones", _call("bitwise_and", x, all_ones), x, types=INTEGERS),
    Rule("and-self", _call("bitwise_and", x, x), x, types=INTEGERS),
    Rule("or-zero", _call("bitwise_or", x, 0), x, types=INTEGERS),
    Rule("or-self", _call("bitwise_or", x, x), x, types=INTEGERS),
    Rule("xor-zero", _call("bitwise_xor", x, 0), x, types=INTEGERS),
    Rule("shift-left-zero", _call("shift_left", x, 0), x, types=INTEGERS),
    Rule("shift-right-zero", _call("shift_right", x, 0), x, types=INTEGERS),
    Rule("saturating-add-zero", _call("saturating_add", x, 0), x, types=INTEGERS),
    Rule("saturating-sub-zero", _call("saturating_sub", x, 0), x, types=INTEGERS),
    Rule("strict-add-minus-zero", _call("strict_add", x, minus_zero), x, types=FLOATS),
    Rule("strict-sub-zero", _call("strict_sub", x, 0), x, types=FLOATS),
    Rule("strict-mul-one", _call("strict_mul", x, 1), x, types=FLOATS),
    Rule("strict-div-one", _call("strict_div", x, 1), x, types=FLOATS),
    Rule("strict-min-highest", _call("strict_min", highest, x), x, types=FLOATS),
    Rule("strict-max-lowest", _call("strict_max", lowest, x), x, types=FLOATS),
    Rule("cast-to-own-type", cast(ANY, x), x, types=NUMBERS),
    *[
        Rule(f"cast-via-{wide}", cast(ANY, cast(wide, x)), x, types=narrow)
        for family in (INTEGERS, FLOATS[1:3])
        for wide in family
        if (narrow := [t for t in family if t.bits <= wide.bits and t is not wide])
    ],
    *[
        Rule(f"saturate-via-{wide}", _call("saturating_cast", cast(wide, x)), x, types=narrow)
        for wide in INTEGERS
        if (narrow := [t for t in INTEGERS if holds_all(wide, t) and t is not wide])
    ],
    Rule("integer-via-float32", cast(ANY, cast(Float(32), x)), x, types=_up_to(16)),
    Rule("integer-via-float64", cast(ANY, cast(Float(64), x)), x, types=_up_to(32)),
    Rule("float-lerp-at-zero", _call("lerp", x, y, 0), x, types=FLOATS, relaxed=True),
    Rule("above-highest", highest < x, false, types=NUMBERS),
    Rule("below-lowest", x < lowest, false, types=NUMBERS),
    Rule("select-same", select(p, x, x), x, types=NUMBERS),
    Rule("and-true", p & true, p),
    Rule("and-false", p & false, false),
    Rule("or-true", p | true, true),
    Rule("or-false", p | false, p),
)

# What the values in play decide. These are only as strong as the driver's knowledge.
DECISIONS = (
    *[
        rule
        for name, test in {
            "lt": x < y, "le": x <= y, "gt": x > y, "ge": x >= y, "eq": x == y, "ne": x != y,
        }.items()
        for rule in (
            Rule(f"{name}-holds", test, true, when=test, types=INTEGERS),
            Rule(f"{name}-fails", test, false, when=~test, types=INTEGERS),
        )
    ],
    Rule("and-implied", p & q, p, when=~p | q),
    Rule("and-impossible", p & q, false, when=~(p & q)),
    Rule("or-certain", p | q, true, when=p | q),
    Rule("or-implied", p | q, p, when=~q | p),
    Rule("min-decided", minimum(x, y), x, when=x <= y, types=INTEGERS),
    Rule("max-decided", maximum(x, y), x, when=y <= x, types=INTEGERS),
    Rule("mod-in-range", x % y, x, when=(x >= 0) & (x < y), types=INTEGERS),
    Rule("div-in-range", x // y, 0, when=(x >= 0) & (x < y), types=INTEGERS),
)  # fmt: skip

LOGIC = (
    Rule("not-not", ~~p, p),
    Rule("and-itself", p & p, p),
    Rule("or-itself", p | p, p),
    Rule("and-opposite", p & ~p, false),
    Rule("or-opposite", p | ~p, true),
    Rule("and-absorbs", p & (p | q), p),
    Rule("or-absorbs", p | (p & q), p),
    Rule("and-repeats", (p & q) & p, p & q),
    Rule("or-repeats", (p | q) | p, p | q),
    Rule("select-is-condition", select(p, true, false), p),
    Rule("select-is-and", select(p, q, false), p & q),
    Rule("select-is-or", select(p, true, q), p | q),
)

COMPARISONS = (
    Rule("gt-to-lt", x > y, y < x, types=NUMBERS),
    Rule("ge-to-le", x >= y, y <= x, types=NUMBERS),
    Rule("not-lt", ~(x < y), y <= x, types=INTEGERS),
    Rule("not-le", ~(x <= y), y < x, types=INTEGERS),
    Rule("not-eq", ~(x == y), x != y, types=NUMBERS),
    Rule("not-ne", ~(x != y), x == y, types=NUMBERS),
    Rule("lt-or-ge", (x < y) | (y <= x), true, types=INTEGERS),
    Rule("lt-and-ge", (x < y) & (y <= x), false, types=INTEGERS),
    Rule("le-and-ge", (x <= y) & (y <= x), x == y, types=INTEGERS),
    Rule("succ-le", x + 1 <= y, x < y),
    Rule("lt-succ", x < y + 1, x <= y),
    Rule("unscale-le", x * c0 <= c1, x <= folded(c1 // c0), when=c0 > 0),
    Rule("unscale-lt", x * c0 < c1, x <= folded((c1 - 1) // c0), when=c0 > 0),
    Rule("unscale-ge", c1 <= x * c0, folded((c1 - 1) // c0) < x, when=c0 > 0),
    Rule("unscale-gt", c1 < x * c0, folded(c1 // c0) < x, when=c0 > 0),
    Rule("undivide-lt", x // c0 < c1, x < folded(c1 * c0), when=c0 > 0),
    Rule("undivide-ge", c1 <= x // c0, folded(c1 * c0) <= x, when=c0 > 0),
    Rule("min-le-operand", minimum(x, y) <= x, true, types=INTEGERS),
    Rule("operand-le-max", x <= maximum(x, y), true, types=INTEGERS),
    Rule("operand-lt-min", x < minimum(x, y), false, types=INTEGERS),
    Rule("max-lt-operand", maximum(x, y) < x, false, types=INTEGERS),
)

MIN_AND_MAX = (
    Rule("min-repeats", minimum(minimum(x, y), x), minimum(x, y), types=INTEGERS),
    Rule("max-repeats", maximum(maximum(x, y), x), maximum(x, y), types=INTEGERS),
    Rule("min-absorbs", minimum(maximum(x, y), x), x, types=INTEGERS),
    Rule("max-absorbs", maximum(minimum(x, y), x), x, types=INTEGERS),
    Rule(
        "min-of-constants",
        minimum(minimum(x, c0), c1),
        minimum(x, folded(minimum(c0, c1))),
        types=INTEGERS,
    ),
    Rule(
        "max-of-constants",
        maximum(maximum(x, c0), c1),
        maximum(x, folded(maximum(c0, c1))),
        types=INTEGERS,
    ),
    Rule("min-of-sums", minimum(x + y, x + z), x + minimum(y, z)),
    Rule("max-of-sums", maximum(x + y, x + z), x + maximum(y, z)),
    Rule("min-of-differences", minimum(x - y, x - z), x - maximum(y, z)),
    Rule("max-of-differences", maximum(x - y, x - z), x - minimum(y, z)),
    Rule("min-less-same", minimum(y - x, z - x), minimum(y, z) - x),
    Rule("max-less-same", maximum(y - x, z - x), maximum(y, z) - x),
)

DIVISION = (
    Rule("div-of-div", x // c0 // c1, x // folded(c0 * c1), when=(c0 > 0) & (c1 > 0)),
    Rule("div-of-tile", (x * c0 + y) // c0, x + y // c0, when=c0 > 0),
    Rule("mod-of-tile", (x * c0 + y) % c0, y % c0, when=c0 > 0),
    Rule("mod-of-multiple", x * c0 % c1, 0, when=c0 % c1 == 0),
    Rule("mod-of-mod", x % y % y, x % y, types=INTEGERS),
    Rule("quotient-and-remainder", x // c0 * c0 + x % c0, x, when=c0 != 0),
    Rule("remainder-by-hand", x - x // c0 * c0, x % c0, when=c0 != 0),
)

SELECTS = (
    Rule("select-not", select(~p, x, y), select(p, y, x), types=NUMBERS),
    Rule("select-in-true-arm", select(p, select(p, x, y), z), select(p, x, z), types=NUMBERS),
    Rule("select-in-false-arm", select(p, x, select(p, y, z)), select(p, x, z), types=NUMBERS),
    Rule("select-is-min", select(x < y, x, y), minimum(x, y), types=INTEGERS),
    Rule("select-is-max", select(x < y, y, x), maximum(x, y), types=INTEGERS),
    Rule("select-le-is-min", select(x <= y, x, y), minimum(x, y), types=INTEGERS),
    Rule("select-le-is-max", select(x <= y, y, x), maximum(x, y), types=INTEGERS),
    Rule("select-of-equals", select(x == y, x, y), y, types=INTEGERS),
    Rule("cast-of-condition", cast(BOOL, cast(ANY, p)), p, types=INTEGERS),
)

RULES = (*IDENTITIES, *DECISIONS, *LOGIC, *COMPARISONS, *MIN_AND_MAX, *DIVISION, *SELECTS)
