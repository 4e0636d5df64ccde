"""Programs in which every loop plainly works."""

import subprocess
import sys

from halide_ir import parse
from tests.benchmarks.measuring import cpu_seconds, print_header, print_row
from tests.benchmarks.speed import Target
from tests.benchmarks.speed.fresh import in_warm_child, warm_up
from tests.support.behaviour import corpus_cases

LEAST_MB_PER_SECOND = 1
LARGEST = "plain_pyramid_fusion"
_TRIM_AND_NAME_IMPORTS = """
import sys, halide_ir, trim_noops
trim_noops.trim_no_ops(halide_ir.parse(sys.stdin.read()))
print(*(name for name in ("z3", "sympy") if name in sys.modules))
"""


def heavy_imports(text):
    """In a new interpreter. Without z3 among them, there was no call to Z3."""
    command = [sys.executable, "-c", _TRIM_AND_NAME_IMPORTS]
    return subprocess.check_output(command, input=text, text=True).split()


def measure(options):
    warm_up()
    print_header("Case", "kB", "Reading, MB/s", "Imports")
    speeds, importers = {}, []
    for example in corpus_cases():
        if example.name.startswith("plain_"):
            text = example.path("before.stmt").read_text()
            seconds = min(in_warm_child(cpu_seconds, parse, text) for _ in range(options.repeats))
            speed = speeds[example.name] = len(text) / seconds / 1e6
            if imports := ", ".join(heavy_imports(text)):
                importers.append(f"{example.name} imports {imports}")
            print_row(example.name, f"{len(text) / 1e3:.0f}", f"{speed:.2f}", imports or "neither")
    yield Target(
        "A program in which every loop plainly works",
        "no Z3 call, and neither z3 nor sympy imported",
        "; ".join(importers) or f"neither imported, in {len(speeds)} cases",
        not importers,
    )
    yield Target(
        f"Reading `{LARGEST}.before.stmt`",
        f"at least {LEAST_MB_PER_SECOND} MB/s",
        f"{speeds[LARGEST]:.2f} MB/s",
        speeds[LARGEST] >= LEAST_MB_PER_SECOND,
    )
