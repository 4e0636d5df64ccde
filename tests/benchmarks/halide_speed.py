"""Speed of the corpus's pipelines with the plug-in, against stock Halide.

    python -m tests.benchmarks.halide_speed [CASE ...] [--exact] [--dump FOLDER]

The two versions take turns on the same buffers. A speed-up is the median, over the turns, of the
ratio of their times, so that a burst of load which slows both, or only a few turns, drops out.
"""

import argparse
import csv
import statistics
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import halide as hl
import numpy as np

from tests.benchmarks.measuring import hardware, print_header, print_row
from tests.corpus.pipelines import CPU_CASES, Case
from tests.corpus.pipelines.case import assert_same_outputs
from tests.corpus.pipelines.sizes import SIZES
from trim_noops import halide_plugin
from trim_noops.halide_plugin import enable

BASELINE = Path(__file__).parents[1] / "corpus" / "baseline.tsv"
MOSTLY_IDLE = 0.25
LEAST_TURNS = 7
TURN_SECONDS = 0.002
COMPILES = 2


@dataclass
class Result:
    name: str
    changed: bool
    stock_seconds: float
    plugin_seconds: float
    ratios: list[float]
    stock_compile_seconds: float
    plugin_compile_seconds: float

    @property
    def speed_up(self):
        return statistics.median(self.ratios)


def idle_shares():
    """The share of the iterations that Halide's own trimming leaves which do nothing."""
    with BASELINE.open() as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {row["case"]: max(0, 1 - int(row["floor"]) / int(row["halide"])) for row in rows}


def timed(action):
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def compile_once(name, keywords):
    """Returns the seconds taken, the callable, and what the pass got and gave, if it ran."""
    case, programs = Case(name, large=True), []
    trim = halide_plugin.trim_program

    def watched(program, **options):
        programs[:] = program, trim(program, **options)
        return programs[1]

    if keywords is not None:
        with mock.patch.object(halide_plugin, "trim_program", watched):
            enable(case.pipeline, **keywords)
    with warnings.catch_warnings(record=True) as failures:
        warnings.simplefilter("always", RuntimeWarning)
        seconds, compiled = timed(case.compile)
    if failures:
        raise SystemExit(f"{name}: {failures[0].message}")
    return seconds, compiled, programs


def take_turns(case, stock, plugin, seconds):
    """Check that the two agree, and return the seconds per call of each in every turn."""
    inputs, outputs = case.contents()
    initial = [array.copy() for array in outputs]
    arguments = [*map(hl.Buffer, inputs), *case.param_sets[0].values(), *map(hl.Buffer, outputs)]

    def call(compiled):
        # Some pipelines work in place, and would drift to infinities or denormals.
        for array, contents in zip(outputs, initial, strict=True):
            np.copyto(array, contents)
        return timed(lambda: compiled(*arguments))[0]

    first = call(stock)
    expected = [array.copy() for array in outputs]
    call(plugin)
    try:
        assert_same_outputs(outputs, expected)
    except AssertionError as difference:
        raise SystemExit(f"{case.name}: the outputs differ{difference}") from None

    calls = min(20, max(1, round(TURN_SECONDS / first)))
    times, deadline = {stock: [], plugin: []}, time.perf_counter() + seconds
    order = [stock, plugin]
    while len(times[stock]) < LEAST_TURNS or time.perf_counter() < deadline:
        for compiled in order:
            times[compiled].append(min(call(compiled) for _ in range(calls)))
        order.reverse()
    return times[stock], times[plugin]


def measure(name, options):
    keywords = {"exact": options.exact}
    builds = [(compile_once(name, None), compile_once(name, keywords)) for _ in range(COMPILES)]
    (_, stock, _), (_, plugin, (before, after)) = builds[0]
    if options.dump:
        options.dump.mkdir(parents=True, exist_ok=True)
        (options.dump / f"{name}.before.stmt").write_text(str(before))
        (options.dump / f"{name}.after.stmt").write_text(str(after))
    without, with_plugin = take_turns(Case(name, large=True), stock, plugin, options.seconds)
    return Result(
        name,
        after is not before,
        statistics.median(without),
        statistics.median(with_plugin),
        [a / b for a, b in zip(without, with_plugin, strict=True)],
        min(stock_build[0] for stock_build, _ in builds),
        min(plugin_build[0] for _, plugin_build in builds),
    )


def print_sizes(names):
    print_row("Case", "Buffers and parameters")
    print_row("---", "---")
    for name in names:
        sizes = [
            f"{key} {'x'.join(map(str, value)) or 'scalar'}"
            if isinstance(value, list)
            else f"{key} = {value}"
            for key, value in SIZES[name].items()
        ]
        print_row(name, ", ".join(sizes))


def print_result(result, idle):
    low, _, high = statistics.quantiles(result.ratios)
    print_row(
        result.name,
        f"{idle[result.name]:.0%}" if result.name in idle else "",
        "yes" if result.changed else "no",
        f"{result.stock_seconds * 1e3:.3f}",
        f"{result.plugin_seconds * 1e3:.3f}",
        f"**{result.speed_up:.2f}**",
        f"{low:.2f} to {high:.2f}",
        f"{result.stock_compile_seconds * 1e3:.0f}",
        f"{result.plugin_compile_seconds * 1e3:.0f}",
    )


def print_summary(results, idle):
    if chosen := [r.speed_up for r in results if idle.get(r.name, 0) >= MOSTLY_IDLE]:
        print(
            f"Geometric mean speed-up, on the {len(chosen)} cases with at least {MOSTLY_IDLE:.0%} "
            f"of Halide's iterations idle: **{statistics.geometric_mean(chosen):.2f}**"
        )
    slowest = min(results, key=lambda result: result.speed_up)
    print(f"Least speed-up: **{slowest.speed_up:.2f}** ({slowest.name})")
    compiles = {r.name: r.plugin_compile_seconds / r.stock_compile_seconds for r in results}
    worst = max(compiles, key=compiles.get)
    print(
        f"JIT compile time, with over without: median {statistics.median(compiles.values()):.2f}, "
        f"at most {compiles[worst]:.2f} ({worst})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all that run on a CPU")
    parser.add_argument("--exact", action="store_true", help="make every cut that can be proved")
    parser.add_argument("--dump", type=Path, metavar="FOLDER", help="write the IR before and after")
    parser.add_argument("--seconds", type=float, default=1.5, help="time to measure each case for")
    options = parser.parse_args()
    if unknown := sorted(set(options.cases) - set(CPU_CASES)):
        parser.error(f"no such case: {', '.join(unknown)}")
    names, idle = options.cases or CPU_CASES, idle_shares()

    print(f"{hardware()}; target {hl.get_host_target()}; exact={options.exact}\n")
    print_sizes(names)
    columns = ["Idle", "Trimmed", "Stock ms", "Plug-in ms", "Speed-up", "Quartiles"]
    columns += ["Stock compile ms", "Plug-in compile ms"]
    print_header("Case", *columns)
    results = []
    for name in names:
        results.append(measure(name, options))
        print_result(results[-1], idle)
    print()
    print_summary(results, idle)


if __name__ == "__main__":
    main()
