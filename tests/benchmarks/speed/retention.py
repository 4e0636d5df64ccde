"""The resident set, which includes Z3's memory, over many different programs in one process.

A cache that empties when it is full makes a saw-tooth, so peaks are compared: memory levels off if
the second half of the run peaks hardly above the first. Nothing here calls the collector.
"""

import time

from tests.benchmarks.measuring import print_header, print_row, resident_bytes
from tests.benchmarks.speed import Target
from tests.benchmarks.speed.fresh import numbered_program, read_and_trim

PROGRAMS = 10_000
STAGES = 10
MAX_GROWTH = 0.02


def measure(options):
    step, peaks = max(1, PROGRAMS // options.shrink // STAGES), []
    print_header("Programs", "Resident MB", "Peak so far, MB", "ms a program")
    for first in range(0, step * STAGES, step):
        start = time.process_time()
        for number in range(first, first + step):
            read_and_trim(numbered_program(number))
        each = (time.process_time() - start) / step
        peaks.append(resident_bytes(peak=True) / 1e6)
        sizes = f"{resident_bytes() / 1e6:.1f}", f"{peaks[-1]:.1f}"
        print_row(str(first + step), *sizes, f"{each * 1e3:.1f}")
    halfway, end = peaks[STAGES // 2 - 1], peaks[-1]
    yield Target(
        f"{step * STAGES:,} different programs in one process",
        f"memory levels off (the second half adds at most {MAX_GROWTH:.0%})",
        f"{halfway:.0f} MB halfway, {end:.0f} MB at the end ({end / halfway - 1:+.1%})",
        end <= halfway * (1 + MAX_GROWTH),
    )
