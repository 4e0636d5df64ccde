"""How the TVM benchmarks time code: on one thread of this very CPU, in turns, by least CPU time."""

import argparse
import os
import time

import numpy as np
import tvm

from trim_noops.tvm_pass import TrimNoOps

os.environ["TVM_NUM_THREADS"] = "1"
NATIVE = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
LEAST_OF_ANY = 0.9
_LEAST_ROUNDS, _LEAST_SECONDS = 9, 1.0


def chosen(kernels, description):
    """Those whose names hold one of the words on the command line; by default, all."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("words", nargs="*", default=[""])
    words = parser.parse_args().words
    return {name: each for name, each in kernels.items() if any(word in name for word in words)}


def timed(action, *arguments):
    start = time.process_time()
    result = action(*arguments)
    return result, time.process_time() - start


def trimmed(module):
    with NATIVE:
        return TrimNoOps(no_nans=True)(module)


def least_seconds(actions, rounds=_LEAST_ROUNDS):
    spent, until = [[] for _ in actions], time.process_time() + _LEAST_SECONDS
    while len(spent[0]) < rounds or time.process_time() < until:
        for action, times in zip(actions, spent, strict=True):
            times.append(timed(action)[1])
    # Among thousands of readings of a virtual machine's clock, a few are too short.
    return [sorted(times)[len(times) // 100] for times in spent]


def race(func, *rivals):
    """Seconds in the pass; then the time of `func`, of `func` trimmed, and of each rival.

    All must give the same result, in their last parameter.
    """
    after, spent = timed(trimmed, tvm.IRModule({"main": func}))
    funcs = [each.with_attr("global_symbol", "main") for each in (func, after["main"], *rivals)]
    entries = [tvm.compile(each, target=NATIVE).jit()["main"] for each in funcs]
    random = np.random.default_rng(0)
    arrays = [_random_array(random, param) for param in func.params]
    tensors, results = [tvm.runtime.tensor(array) for array in arrays], []
    for entry in entries:
        tensors[-1].copyfrom(arrays[-1])
        entry(*tensors)
        results.append(tensors[-1].numpy())
        np.testing.assert_allclose(results[-1], results[0], rtol=1e-3, atol=1e-3, equal_nan=False)
    return spent, *least_seconds([lambda entry=entry: entry(*tensors) for entry in entries])


def _random_array(random, param, dynamic_size=384):
    shape = [getattr(size, "value", dynamic_size) for size in param.ty.shape]
    dtype = str(param.ty.dtype)
    values = random.integers(0, 1000, shape) if "int" in dtype else random.uniform(-1, 1, shape)
    return values.astype(dtype)


def print_row(*cells):
    texts = (f"{cell:.2f}" if isinstance(cell, float) else cell for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_heading(*titles):
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))
