"""Speed of kernels compiled by TVM's default pipeline, with TrimNoOps before it and without.

    python -m tests.benchmarks.tvm_speed [--side 1000] [--rounds 50] [--native]

The two versions take turns on the same tensors, and each is credited with its least CPU time.
Exits with 1 if the geometric mean speed-up is under 3, or any kernel's is under 0.9.
"""

import argparse
import statistics
import sys
import time

import numpy as np
import tvm

from tests.tvm_pass import kernels
from tests.tvm_pass.running import compiled, trimmed

LEAST_MEAN, LEAST_OF_ANY = 3.0, 0.9


def fastest_runs(funcs, arrays, target, rounds):
    entries = [tvm.compile(func, target=target)["main"] for func in funcs]
    tensors = [tvm.runtime.tensor(array) for array in arrays]
    best = [float("inf")] * len(entries)
    for round_ in range(rounds):
        for which in sorted(range(len(entries)), reverse=round_ % 2):
            start = time.thread_time()
            entries[which](*tensors)
            best[which] = min(best[which], time.thread_time() - start)
    return best


def measure(kernel, side, target, rounds):
    """Seconds for the pass, for the kernel without it, and for the kernel with it."""
    before = kernel(side)
    start = time.thread_time()
    after = trimmed(before)
    spent = time.thread_time() - start
    arrays = kernels.inputs_for(before)
    results = [compiled(func, target)(*arrays) for func in (before, after)]
    for expected, found in zip(*results, strict=True):
        # Where the CPU has them, TVM fuses a multiply and an add that a mask no longer parts.
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    return spent, *fastest_runs([before, after], arrays, target, rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--native", action="store_true", help="compile for this very CPU")
    options = parser.parse_args()
    target = {"kind": "llvm"}
    if options.native:
        target["mcpu"] = tvm.target.codegen.llvm_get_system_cpu()

    print(f"TVM {tvm.__version__}, {target}, side {options.side}\n")
    print("| Kernel | Without (us) | With (us) | Speed-up | The pass (ms) |")
    print("|---|--:|--:|--:|--:|")
    trimmed(kernels.disc(8))  # Pays for the imports.
    ratios = {}
    for kernel in (*kernels.WITH_IDLE_WORK, kernels.dense):
        spent, slow, fast = measure(kernel, options.side, target, options.rounds)
        ratios[kernel] = slow / fast
        times = f"{slow * 1e6:.0f} | {fast * 1e6:.0f} | {slow / fast:.2f} | {spent * 1e3:.0f}"
        print(f"| {kernel.__name__.replace('_', ' ')} | {times} |", flush=True)
    mean = statistics.geometric_mean(ratios[kernel] for kernel in kernels.WITH_IDLE_WORK)
    print(
        f"\nGeometric mean on those with idle work: {mean:.2f}; least: {min(ratios.values()):.2f}"
    )
    return mean < LEAST_MEAN or min(ratios.values()) < LEAST_OF_ANY


if __name__ == "__main__":
    sys.exit(main())
