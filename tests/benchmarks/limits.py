"""Seconds of processor time that the pass takes on programs at the limits of the input.

python -m tests.benchmarks.limits
"""

import time

from halide_ir import parse
from tests.support import large_programs
from trim_noops import trim_no_ops

if __name__ == "__main__":
    for make in large_programs.ALL:
        start = time.process_time()
        before = parse(make())
        outcome = "kept" if trim_no_ops(before) is before else "changed"
        print(f"{make.__name__:22} {time.process_time() - start:5.1f} s  {outcome}")
