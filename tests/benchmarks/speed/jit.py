"""Halide's JIT compile, with the plug-in and without, in processor time."""

import statistics
import warnings

import halide as hl

from tests.benchmarks.measuring import cpu_seconds, print_header, print_row
from tests.benchmarks.speed import Target, chosen
from tests.benchmarks.speed.fresh import in_warm_child, warm_up
from tests.corpus.pipelines import CPU_CASES, Case
from tests.corpus.pipelines.case import func, rdom
from trim_noops.halide_plugin import enable

MAX_RATIO = 1.5


def rehearsal(case):
    """A pipeline that is not in the corpus, and shares no name with it."""
    at, taps = hl.Var("rehearsal_at"), rdom("rehearsal_taps", 1000)
    total = func("rehearsal", [at], 0)
    total[at] += hl.select(taps.x * 3 < at, taps.x, 0)
    case.output(total, [8])


def compile_seconds(case, *, plugin):
    def build():
        if plugin:
            enable(case.pipeline)
        case.compile()

    with warnings.catch_warnings(record=True) as failures:
        warnings.simplefilter("always", RuntimeWarning)
        seconds = cpu_seconds(build)
    if failures:
        raise SystemExit(f"{case.name}: {failures[0].message}")
    return seconds


def rehearse():
    compile_seconds(Case("rehearsal", build=rehearsal), plugin=True)


def both_compiles(name, plugin_first):
    """Without and with. They take turns to go first, as the second finds the processor warmer."""
    rehearse()
    order = plugin_first, not plugin_first
    seconds = {plugin: compile_seconds(Case(name), plugin=plugin) for plugin in order}
    return seconds[False], seconds[True]


def measure(options):
    if not (names := chosen(CPU_CASES, options)):
        return
    warm_up()
    rehearse()
    print_header("Case", "Without ms", "With ms", "Ratio")
    ratios = {}
    for name in names:
        runs = [in_warm_child(both_compiles, name, k % 2 == 0) for k in range(options.repeats)]
        stock, plugin = map(min, zip(*runs, strict=True))
        ratios[name] = plugin / stock
        print_row(name, f"{stock * 1e3:.0f}", f"{plugin * 1e3:.0f}", f"{ratios[name]:.2f}")
    median, worst = statistics.median(ratios.values()), max(ratios, key=ratios.get)
    yield Target(
        f"Halide's JIT compile with the plug-in against without, median of {len(ratios)} cases",
        f"at most {MAX_RATIO}x",
        f"{median:.2f}x; at worst {ratios[worst]:.2f}x ({worst})",
        median <= MAX_RATIO,
    )
