"""The command from start to exit, by the wall clock.

Bytecode is cached, as it is after an installation.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.measuring import print_header, print_row
from tests.benchmarks.speed import Target

MAX_HELP_SECONDS = 0.25
MAX_EXAMPLE_SECONDS = 0.5
RUNS_PER_REPEAT = 2
COMMAND = Path(sys.executable).with_name("trim-noops")
EXAMPLE = Path(__file__).parents[3] / "docs" / "examples" / "triangle.stmt"


def run(command, environment):
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def wall_seconds(command, environment):
    start = time.perf_counter()
    run(command, environment)
    return time.perf_counter() - start


def heavy_imports(command, environment):
    log = run(command, environment | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    return [name for name in ("z3", "sympy") if re.search(rf"\| +{name}$", log, re.MULTILINE)]


def measure(options):
    with tempfile.TemporaryDirectory() as bytecode:
        environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}
        # The example is forgiven only the imports that it makes.
        imports = ", ".join(heavy_imports([COMMAND, EXAMPLE], environment)) or "sys"
        commands = {
            "trim-noops --help": [COMMAND, "--help"],
            f"trim-noops {EXAMPLE.name}": [COMMAND, EXAMPLE],
            f"python -c 'import {imports}'": [sys.executable, "-c", f"import {imports}"],
            "python -c pass": [sys.executable, "-c", "pass"],
        }
        turns = [
            [wall_seconds(command, environment) for command in commands.values()]
            for _ in range(options.repeats * RUNS_PER_REPEAT)
        ]
    best = usage, example, importing, starting = [min(times) for times in zip(*turns, strict=True)]
    print_header("Command", "Seconds")
    for label, seconds in zip(commands, best, strict=True):
        print_row(f"`{label}`", f"{seconds:.3f}")
    goal = f"under {MAX_HELP_SECONDS} s"
    yield Target("`trim-noops --help`", goal, f"{usage:.2f} s", usage < MAX_HELP_SECONDS)
    beyond = example - (importing - starting)
    yield Target(
        "The README's example, end to end",
        f"under {MAX_EXAMPLE_SECONDS} s beyond the imports of z3 and sympy",
        f"{beyond:.2f} s; {example:.2f} s with them",
        beyond < MAX_EXAMPLE_SECONDS,
    )
