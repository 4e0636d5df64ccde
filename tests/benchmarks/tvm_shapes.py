"""TVM's poolings and convolutions in random shapes, with the pass against without.

    python -m tests.benchmarks.tvm_shapes [WORD ...]

What LLVM makes of a padded row turns on its very length, which a few fixed shapes cannot show.
Prints each shape that runs too slowly, and then exits with 1.
"""

import random
import statistics
import sys

from tests.benchmarks.tvm_operators import nn, stock
from tests.benchmarks.tvm_racing import LEAST_OF_ANY, chosen, print_heading, print_row, race
from tests.tvm_pass.models import with_inlined

SEEDS = range(3000, 3400)
"""None of them was used in fitting."""
LONGEST_SIDE = {1: 300, 2: 80, 3: 36}
CHANNELS = {1: (64, 256), 2: (8, 32), 3: (4, 8)}
TAPS = {1: (2, 3, 5, 7, 9), 2: (2, 3, 3, 5, 7), 3: (2, 3, 3, 5)}


def drawn(seed):
    """A name, and a function that builds the operator."""
    draw = random.Random(seed)
    rank, kind = draw.choice((1, 2, 2, 3)), draw.choice(("avg_pool", "max_pool", "conv", "conv"))
    taps, channels = draw.choice(TAPS[rank]), draw.choice(CHANNELS[rank])
    shapes = [(1, channels, *[draw.randint(2 * taps, LONGEST_SIDE[rank])] * rank)]
    keywords = {"strides": draw.choice((1, 1, 2, 3)), "padding": draw.randint(1, taps // 2)}
    if kind == "conv":
        groups = draw.choice((1, 2, channels))
        shapes.append((max(groups, 4), channels // groups, *[taps] * rank))
        keywords |= {"groups": groups, "dilation": draw.choice((1, 1, 2))}
    else:
        keywords["pool_size"] = taps
    if kind == "avg_pool":
        keywords["count_include_pad"] = draw.random() < 0.5
    name = f"{kind}{rank}d {shapes} {keywords}"
    build = stock(getattr(nn, f"{kind}{rank}d"), *shapes, **keywords)
    if draw.random() < 0.25:
        return name, build
    return f"{name}, padding inlined", lambda: with_inlined(build(), "pad_temp")


def main():
    print_heading("Operator", "Speed-up")
    gains = []
    for name, build in chosen(dict(map(drawn, SEEDS)), __doc__).items():
        _, without, with_pass = race(build())
        gains.append(without / with_pass)
        if gains[-1] < LEAST_OF_ANY:
            print_row(name, gains[-1])
    print_row(f"Geometric mean of {len(gains)}", statistics.geometric_mean(gains))
    print_row("Least", min(gains))
    return min(gains) < LEAST_OF_ANY


if __name__ == "__main__":
    sys.exit(main())
