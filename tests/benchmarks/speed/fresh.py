"""Runs in a process that is warm, but has never seen the program.

The parent warms up on programs that no section measures, and each run is a fork of it. Renaming a
program would not do: a cache keyed on constants, shapes or solver text would still be hit.
"""

import random
import re

from halide_ir import parse
from tests.benchmarks.measuring import copy_inherited_pages, in_child
from tests.support.guards import CHOICES, TEMPLATES
from trim_noops import trim_no_ops


def read_and_trim(text):
    return trim_no_ops(parse(text))


def numbered_program(number):
    """A guarded nest with names and a constant of its own. The kinds of guard take turns."""
    choose = random.Random(number).choice
    guard = "".join(choose(CHOICES.get(c, c)) for c in TEMPLATES[number % len(TEMPLATES)])
    text = f"""
        let n = max(w, {number})
        for (b, 0, h) {{
         for (x, 0, n) {{
          f[b*w + x] = f[b*w + x] + select({guard}, g[x], 0)
         }}
        }}"""
    return re.sub(r"\b[a-z]\b", rf"\g<0>_{number}", text)


def warm_up():
    """Pay for the imports, and for whatever is built on first use."""
    for number in range(len(TEMPLATES)):
        read_and_trim(numbered_program(number))


def in_warm_child(action, *arguments):
    """As `in_child`, once the fork has its own heap and has run the libraries' code again."""

    def settled():
        copy_inherited_pages()
        for number in range(2):
            read_and_trim(numbered_program(len(TEMPLATES) + number))
        return action(*arguments)

    return in_child(settled)
