"""Multiply by the band of a matrix, and let the pass find the band."""

import numpy as np

from halide_ir import Block, Builder, Float, interpret
from trim_noops import trim_no_ops


def band_product(width: int) -> Block:
    b = Builder()
    rows, columns = b.param("rows"), b.param("columns")
    a = b.buffer("a", Float(32), [rows, columns])
    x, y = b.buffer("x", Float(32), [columns]), b.buffer("y", Float(32), [rows])
    with b.loop("i", 0, rows) as i:
        y[i] = 0
        with b.loop("j", 0, columns) as j, b.when(abs(i - j) <= width):
            y[i] += a[i, j] * x[j]
    return b.finish()


def main() -> None:
    a = np.arange(30 * 40, dtype=np.float32).reshape(30, 40)
    arrays = {"a": a, "x": np.ones(40, np.float32), "y": np.zeros(30, np.float32)}
    program = band_product(2)
    trimmed = trim_no_ops(program)
    before, after = (interpret(p, arrays, {"rows": 30, "columns": 40}) for p in (program, trimmed))
    np.testing.assert_array_equal(after.buffers["y"], np.triu(np.tril(a, 2), -2) @ arrays["x"])
    assert after.idle == 0
    print(f"{trimmed}{before.iterations} iterations became {after.iterations}")


if __name__ == "__main__":
    main()
