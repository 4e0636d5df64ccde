"""Iterations before, after Halide's pass, after ours, and at the floor, for each corpus case.

python -m tests.benchmarks.idle_iterations
"""

import statistics

from tests.support.behaviour import corpus_cases
from tests.support.iterations import counts, measured_counts


def main():
    print("| Case | Before | Halide | Ours | Ours, `--exact` | Floor |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for example in corpus_cases():
        default, exact = counts(example), counts(example, exact=True)
        row = [example.name, exact.before, exact.halide, default.ours, exact.ours, exact.floor]
        print(f"| {' | '.join(map(str, row))} |")
    print("\n| Pass | Mean share of idle iterations removed | Cases at their floor |")
    print("| --- | ---: | ---: |")
    default, exact = measured_counts(), measured_counts(exact=True)
    for name, rows, column in (
        ("Halide 21", exact, "halide"),
        ("Ours", default, "ours"),
        ("Ours, `--exact`", exact, "ours"),
    ):
        shares = [row.share_removed_by(getattr(row, column)) for row in rows]
        print(f"| {name} | {statistics.mean(shares):.1%} | {shares.count(1)} of {len(shares)} |")


if __name__ == "__main__":
    main()
