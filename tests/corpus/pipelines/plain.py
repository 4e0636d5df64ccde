"""Ordinary pipelines, with nothing to trim."""

import halide as hl

from tests.corpus.pipelines.case import (
    edge_clamped,
    func,
    pipeline,
    rdom,
    variables,
)


@pipeline
def plain_binomial_blur(c):
    """Separable 5-tap binomial blur with clamped edges, vectorized, in parallel strips."""
    image = c.input("image", "uint8", [37, 22])
    x, y, yo, yi = variables("x y yo yi")
    padded = edge_clamped("padded", image, [x, y])
    taps = list(zip(range(-2, 3), [1, 4, 6, 4, 1], strict=True))
    down = func("down", [x, y], sum(w * hl.u16(padded[x, y + d]) for d, w in taps))
    out = func("out", [x, y], hl.u8((sum(w * down[x + d, y] for d, w in taps) + 128) >> 8))
    out.split(y, yo, yi, 8).parallel(yo).vectorize(x, 8)
    down.compute_at(out, yi).vectorize(x, 8)
    c.output(out, [37, 22])


@pipeline
def plain_matmul(c):
    """Dense matrix product with a register tile of 8 x 2 accumulators."""
    a = c.input("a", "float32", [14, 12])
    b = c.input("b", "float32", [16, 14])
    depth = c.param("depth", 14, 5, 1)
    x, y, xo, yo, xi, yi = variables("x y xo yo xi yi")
    r = rdom("r", depth)
    acc = func("acc", [x, y], hl.f32(0))
    acc[x, y] += a[r.x, y] * b[x, r.x]
    out = func("out", [x, y], acc[x, y])
    out.tile(x, y, xo, yo, xi, yi, 8, 2).vectorize(xi).unroll(yi)
    acc.compute_at(out, xo).vectorize(x).unroll(y)
    acc.update().reorder(x, y, r.x).vectorize(x).unroll(y)
    c.output(out, [16, 12])


@pipeline
def plain_summed_area(c):
    """Summed-area table: one scan along the rows and one down the columns."""
    image = c.input("image", "uint8", [30, 20])
    x, y = variables("x y")
    across, down = rdom("across", (1, image.width() - 1)), rdom("down", (1, image.height() - 1))
    table = func("table", [x, y], hl.u32(image[x, y]))
    table[across.x, y] += table[across.x - 1, y]
    table[x, down.x] += table[x, down.x - 1]
    table.update(0).unscheduled()
    table.update(1).reorder(x, down.x)
    c.output(table, [30, 20])


@pipeline
def plain_pyramid_fusion(c):
    """Exposure fusion of four frames through five-level pyramids (the large case)."""
    levels, shape = 5, [24, 16]
    detail = c.param("detail", 1.25, 1.0, dtype="float32")
    x, y = variables("x y")

    def stage(name, value):
        return func(name, [x, y], value).compute_root()

    def shrink(name, f):
        rows = stage(f"{name}_rows", f[x, 2 * y] + f[x, 2 * y + 1])
        return stage(name, (rows[2 * x - 1, y] + 2 * rows[2 * x, y] + rows[2 * x + 1, y]) * 0.125)

    def grow(name, f):
        cols = stage(f"{name}_cols", (f[x // 2, y] + f[(x + 1) // 2, y]) * 0.5)
        return stage(name, (cols[x, y // 2] + cols[x, (y + 1) // 2]) * 0.5)

    def pyramid(name, base):
        stack = [base]
        for level in range(1, levels):
            stack.append(shrink(f"{name}{level}", stack[-1]))
        return stack

    bands, weights = [], []
    for tag in "abcd":
        frame = c.input(f"frame_{tag}", "float32", shape, (0, 1))
        padded = edge_clamped(f"padded_{tag}", frame, [x, y])
        exposure = func(f"exposure_{tag}", [x, y], 1 - hl.abs(padded[x, y] - 0.5))
        smooth = pyramid(f"smooth_{tag}", padded)
        coarse = [grow(f"coarse_{tag}{k}", smooth[k + 1]) for k in range(levels - 1)]
        fine = [(s[x, y] - g[x, y]) * detail for s, g in zip(smooth, coarse, strict=False)]
        bands.append([*fine, smooth[-1][x, y]])
        weights.append([w[x, y] for w in pyramid(f"weight_{tag}", exposure)])

    merged = None
    for k in reversed(range(levels)):
        value = sum(b[k] * w[k] for b, w in zip(bands, weights, strict=True))
        value /= sum(w[k] for w in weights)
        if merged is not None:
            value += grow(f"lifted{k}", merged)[x, y]
        merged = stage(f"merged{k}", value)
    c.output(func("fused", [x, y], hl.u8_sat(merged[x, y] * 255)), shape)
