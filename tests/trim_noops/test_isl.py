"""On affine nests, the iterations left in the innermost loop are exactly isl's integer points."""

import islpy as isl
from hypothesis import given
from hypothesis import strategies as st

from halide_ir import interpret, parse
from trim_noops import trim_no_ops

WIDTH, HEIGHT = 24, 9
small = st.integers(-3, 3)


@st.composite
def affine(draw):
    factors = draw(st.tuples(small, small, st.integers(-1, 1), st.integers(-12, 12)))
    return "{}*x + {}*y + {}*p + {}".format(*factors)


comparisons = st.builds("{} {} 0".format, affine(), st.sampled_from(["<", "<=", ">", ">=", "=="]))
holes = st.builds("{} != 0".format, affine())
congruences = st.builds("({}) % {} == {}".format, affine(), st.integers(2, 6), st.integers(0, 1))
regions = st.lists(comparisons, min_size=1, max_size=3).map(" && ".join)
unions = st.lists(regions | holes, min_size=1, max_size=2).map(
    lambda parts: " || ".join(f"({part})" for part in parts)
)


@st.composite
def guards(draw):
    """Strides cut a union, or a stride is one side of it. None needs more ranges than the cap."""
    strides = draw(st.lists(congruences, max_size=2))
    if strides and draw(st.booleans()):
        return f"({' && '.join(strides)}) || ({draw(regions)})"
    return " && ".join([f"({draw(unions)})", *strides])


def isl_points(guard, p):
    text = guard.replace("==", "=").replace("&&", "and").replace("||", "or").replace("+ -", "- ")
    box = f"0 <= y < {HEIGHT} and 0 <= x < {WIDTH} and p = {p}"
    points = []
    isl.Set(f"{{ [y, x, p] : {box} and ({text}) }}").foreach_point(points.append)
    return sorted(
        tuple(point.get_coordinate_val(isl.dim_type.set, axis).to_python() for axis in (0, 1))
        for point in points
    )


@given(guards(), st.integers(-15, 15))
def test_innermost_iterations_are_the_points_of_the_guard(guard, p):
    before = parse(f"""
        for (y, 0, h) {{
         for (x, 0, w) {{
          if ({guard}) {{
           visit(y, x)
          }}
         }}
        }}
    """)
    after = trim_no_ops(before, exact=True)
    run = interpret(after, {}, {"h": HEIGHT, "w": WIDTH, "p": p})
    points = isl_points(guard, p)
    assert [call.args for call in run.calls] == points
    assert sum(count.idle for name, count in run.loops.items() if name.startswith("x")) == 0
