"""Runs in a process that is warm, but has never seen the program.

The parent warms up on programs that no section measures, and each run is a fork of it. Renaming a
program would not do: a cache keyed on constants, shapes or solver text would still be hit.
"""

import gc
import re
import sys

from halide_ir import parse
from tests.benchmarks.measuring import copy_inherited_pages, in_child
from trim_noops import trim_no_ops

GUARDS = (
    "x*3 <= y + a",
    "(x + y) % 3 == 1",
    "(x < a) || (b <= x)",
    "x/4 == y",
    "int32((uint32)abs(x - y)) < min(a, 7)",
    "s[y] <= x",
    "x*x < y",
    "a*x < b",
)


def read_and_trim(text):
    return trim_no_ops(parse(text))


def numbered_program(number):
    """A guarded nest with names and a constant of its own. The kinds of guard take turns."""
    text = f"""
        let n = max(w, {number})
        assert(0 < w, fail())
        for (y, 0, h) {{
         for (x, 0, n) {{
          f[y*w + x] = f[y*w + x] + select({GUARDS[number % len(GUARDS)]}, g[x], 0)
         }}
        }}"""
    return re.sub(r"\b[a-z]\b", rf"\g<0>_{number}", text)


def warm_up():
    """Pay for the imports, and for whatever is built on first use."""
    for number in range(len(GUARDS)):
        read_and_trim(numbered_program(number))
        gc.collect()  # Keeps the heap small, as each fork copies it.


def in_warm_child(action, *arguments):
    """As `in_child`, once the fork has its own heap and has run the libraries' code again."""

    def settled():
        copy_inherited_pages()
        read_and_trim(numbered_program(len(GUARDS)))
        known = set(sys.modules)
        result = action(*arguments)
        if late := sorted({name.partition(".")[0] for name in sys.modules} - known):
            print(f"The warm-up did not import {', '.join(late)}", file=sys.stderr)
        return result

    return in_child(settled)
