"""Nests with a guard at each level: milliseconds of processor time by depth.

Seven points cannot prove growth polynomial. The degree is that of the power law through depths 4
and 8, and a time that doubles with each level has degree 4, so the limit lies below that.
"""

import math

from halide_ir import parse
from tests.benchmarks.measuring import cpu_seconds, print_header, print_row
from tests.benchmarks.speed import Target, chosen, shapes
from tests.benchmarks.speed.fresh import in_warm_child, warm_up
from trim_noops import trim_no_ops

MAX_SECONDS = 2
MAX_DEGREE = 3
DEPTHS = range(2, 9)
NESTS = (
    shapes.triangular_nest,
    shapes.banded_nest,
    shapes.boxed_nest,
    shapes.strided_nest,
    shapes.hollow_nest,
)


def trimming_seconds(text):
    return cpu_seconds(trim_no_ops, parse(text))


def guards_left(text):
    """Shows whether speed came from giving up."""
    return str(trim_no_ops(parse(text))).count("if (")


def measure(options):
    nests = {nest.__name__: nest for nest in NESTS}
    if not (names := chosen(nests, options)):
        return
    warm_up()
    print_header("Nest", *map(str, DEPTHS), "Degree", "Guards left at depth 8")
    deepest, degrees = {}, {}
    for name in names:
        texts = [nests[name](depth) for depth in DEPTHS]
        turns = [
            [in_warm_child(trimming_seconds, text) for text in texts]
            for _ in range(options.repeats)
        ]
        seconds = dict(zip(DEPTHS, map(min, zip(*turns, strict=True)), strict=True))
        deepest[name], degrees[name] = seconds[8], math.log2(seconds[8] / seconds[4])
        times = [f"{taken * 1e3:.0f}" for taken in seconds.values()]
        print_row(name, *times, f"{degrees[name]:.1f}", str(in_warm_child(guards_left, texts[-1])))
    slowest, degree = max(deepest, key=deepest.get), max(degrees.values())
    yield Target(
        f"Nests of depth 2 to 8 with a guard at each level, worst of {len(names)} kinds",
        f"polynomial growth (degree at most {MAX_DEGREE}); depth 8 under {MAX_SECONDS} s",
        f"degree {degree:.1f}; {deepest[slowest]:.2f} s ({slowest})",
        degree <= MAX_DEGREE and deepest[slowest] < MAX_SECONDS,
    )
