"""Two texts side by side, with the checks that Halide puts before the loops folded away."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from halide_ir.nodes import LoopKind

_LOOP = re.compile(rf" *({'|'.join(LoopKind)})(<\w+>)? \(")
_ASSERTION = re.compile(r" *assert\(")
_SHORTEST_FOLD = 3


class Stretch(NamedTuple):
    kind: str
    """"same", "changed", or "folded" for a stretch that is the same and of little interest."""
    before: list[str]
    after: list[str]


def side_by_side(before: str, after: str) -> Iterator[Stretch]:
    """Lines that differ only in their indentation count as the same."""
    old, new = before.split("\n"), after.split("\n")
    is_outside = list(_outside_loops(old))
    matcher = difflib.SequenceMatcher(None, [*map(str.lstrip, old)], [*map(str.lstrip, new)])
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield Stretch("changed", old[start:end], new[new_start:new_end])
            continue
        for outside, group in itertools.groupby(range(start, end), is_outside.__getitem__):
            pairs = [(old[number], new[number - start + new_start]) for number in group]
            checks = [n for n, (line, _) in enumerate(pairs, 1) if _ASSERTION.match(line)]
            folded = checks[-1] if outside and checks and checks[-1] >= _SHORTEST_FOLD else 0
            for kind, part in (("folded", pairs[:folded]), ("same", pairs[folded:])):
                if part:
                    yield Stretch(kind, *map(list, zip(*part, strict=True)))


def _outside_loops(lines: list[str]) -> Iterator[bool]:
    closing = None
    for line in lines:
        if closing is None and _LOOP.match(line):
            closing = line.removesuffix(line.lstrip()) + "}"
        yield closing is None
        closing = None if line == closing else closing
