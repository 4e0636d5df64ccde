"""The sections of `pass_speed`. Each has a `measure(options)` that prints and yields `Target`s."""

from typing import NamedTuple


class Target(NamedTuple):
    measure: str
    goal: str
    found: str
    met: bool


def chosen(names, options):
    return [name for name in names if any(part in name for part in options.only)]
