"""A pass of one's own: expand the loops that are marked as unrolled."""

import numpy as np

from halide_ir import (
    Builder,
    For,
    Int,
    IntImm,
    LoopKind,
    Node,
    Term,
    interpret,
    splice,
    substitute,
    transform,
    walk,
)


def unroll(node: Node) -> Node:
    """A start that loads would be read again in each copy, so only a constant one is taken."""
    match node:
        case For(name, IntImm() as start, IntImm(value=count), body, LoopKind.UNROLLED):
            return splice(substitute(body, {name: (Term(start) + k).expr}) for k in range(count))
    return node


def main() -> None:
    b = Builder()
    y = b.buffer("y", Int(32), [4])
    with b.loop("k", 1, 4, kind=LoopKind.UNROLLED) as k:
        y[k] = b.let("square", k * k) + y[k - 1]
    flat = transform(b.finish(), unroll)
    assert not any(isinstance(node, For) for node in walk(flat))
    assert interpret(flat, {"y": np.zeros(4, np.int32)}).buffers["y"].tolist() == [0, 1, 5, 14]
    print(flat, end="")


if __name__ == "__main__":
    main()
