"""Identity elements, schedules, side effects and GPUs."""

import halide as hl

from tests.corpus.pipelines.case import (
    GUARD,
    func,
    gpu_pipeline,
    in_place,
    pipeline,
    rdom,
    rvariables,
    variables,
)

# Identity elements


@pipeline
def select_product(c):
    """Products with 1 in the other arm: float discount factors and int tensor strides."""
    rate = c.input("rate", "float32", [20], (0.75, 1.25))
    size = c.input("size", "int32", [12], (1, 3))
    start = c.param("start", 3, 0, 25)
    (t,) = variables("t")
    r, s = rdom("r", rate.width()), rdom("s", size.width())
    discount = func("discount", [t], hl.f32(1))
    discount[t] *= hl.select((r.x >= start) & (r.x < t), rate[r.x], hl.f32(1))
    pitch = func("pitch", [t], 1)
    pitch[t] *= hl.select(s.x < t, size[s.x], 1)
    c.output(discount, [21])
    c.output(pitch, [12])


@pipeline
def select_max_or(c):
    """Trailing-window max= (uint8 with 0, float with -inf) and |= (uint8 with 0)."""
    level = c.input("level", "uint8", [40])
    price = c.input("price", "float32", [40])
    flags = c.input("flags", "uint8", [40])
    span = c.param("span", 3, 1, 64)
    (t,) = variables("t")
    r = rdom("r", level.width())
    recent = (r.x <= t) & (r.x > t - span)
    peak = func("peak", [t], hl.u8(0))
    peak[t] = hl.max(peak[t], hl.select(recent, level[r.x], hl.u8(0)))
    high = func("high", [t], hl.Float(32).min())
    high[t] = hl.max(high[t], hl.select(recent, price[r.x], hl.Float(32).min()))
    alarms = func("alarms", [t], hl.u8(0))
    alarms[t] |= hl.select(recent, flags[r.x], hl.u8(0))
    for f in (peak, high, alarms):
        c.output(f, [40])


@pipeline
def strict_masked_sum(c):
    """strict_float suffix sums in place: adding +0.0 changes -0.0, adding -0.0 changes nothing."""
    data = c.input("data", "float32", [24])
    skip = c.param("skip", 4, 0, 30)
    (t,) = variables("t")
    r = rdom("r", data.width())
    for name, zero in [("plus", 0.0), ("minus", -0.0)]:
        f = in_place(name, [t], "float32")
        f[t] = hl.strict_float(f[t] + hl.select(r.x >= t + skip, data[r.x], hl.f32(zero)))
        c.output(f, [24])


# Schedules


@pipeline
def fused_pair_distances(c):
    """Upper triangle of a distance matrix, with its two loops fused into one."""
    points = c.input("points", "int32", [2, 26])
    n = c.param("n", 26, 11, 1)
    i, j = variables("i j")
    (pair,) = rvariables("pair")
    r = rdom("r", n, n)
    r.where(r.x > r.y)
    dx, dy = (points[d, r.x] - points[d, r.y] for d in range(2))
    dist = func("dist", [j, i], 0)
    dist[r.x, r.y] = dx * dx + dy * dy
    dist.update().fuse(r.x, r.y, pair)
    c.output(dist, [26, 26])


@pipeline
def trmm_vectorized(c):
    """Lower triangular times dense matrix: reordered, vectorized, unrolled and parallel."""
    lower = c.input("lower", "int32", [22, 22])
    dense = c.input("dense", "int32", [19, 22])
    n = c.param("n", 22, 9, 1)
    i, j, jo, ji = variables("i j jo ji")
    ko, ki = rvariables("ko ki")
    r = rdom("r", n)
    r.where(r.x <= i)
    out = func("out", [j, i], 0)
    out[j, i] += lower[r.x, i] * dense[j, r.x]
    stage = out.update().split(j, jo, ji, 8, GUARD).split(r.x, ko, ki, 2, GUARD)
    stage.reorder(ji, ki, jo, ko, i).vectorize(ji).unroll(ki).parallel(i)
    c.output(out, [19, 22])


@pipeline
def specialize_optional_mask(c):
    """Token mixing with a run-time causal flag, specialized on the flag."""
    mix = c.input("mix", "int32", [24, 24])
    tokens = c.input("tokens", "int32", [4, 24])
    causal = c.param("causal", True, False, dtype="bool")
    d, q = variables("d q")
    r = rdom("r", tokens.height())
    out = func("out", [d, q], 0)
    out[d, q] += hl.select(hl.logical_not(causal) | (r.x <= q), mix[r.x, q] * tokens[d, r.x], 0)
    out.update().specialize(causal)
    c.output(out, [4, 24])


@pipeline
def compute_with_planes(c):
    """Overlay different row ranges of two planes, their row loops merged by compute_with."""
    logo = c.input("logo", "uint8", [20, 36])
    banner, footer = c.param("banner", 5, 30, 0), c.param("footer", 30, 10, 36)
    x, y = variables("x y")
    luma, alpha = in_place("luma", [x, y], "uint8"), in_place("alpha", [x, y], "uint8")
    luma[x, y] = hl.select(y < banner, logo[x, y], luma[x, y])
    alpha[x, y] = hl.select(y >= footer, logo[x, y] // 2, alpha[x, y])
    alpha.compute_with(luma, y)
    alpha.update().compute_with(luma.update(), y)
    c.output(luma, [20, 36])
    c.output(alpha, [20, 36])


@pipeline
def rfactor_pair_energy(c):
    """Total energy over pairs i < j, with rfactor across parallel strips of 8 rows."""
    charge = c.input("charge", "int32", [37])
    n = c.param("n", 37, 16, 2)
    (strip,) = variables("strip")
    jo, ji = rvariables("jo ji")
    r = rdom("r", n, n)
    r.where(r.x < r.y)
    energy = func("energy", [], 0)
    energy[()] += charge[r.x] * charge[r.y]
    partial = energy.update().split(r.y, jo, ji, 8, GUARD).rfactor(jo, strip)
    partial.compute_root().update().parallel(strip)
    c.output(energy, [])


@pipeline
def tuple_best_disparity(c):
    """Stereo winner-takes-all as a Tuple (cost, disparity), only where x - d is in the image."""
    left = c.input("left", "uint8", [24, 8])
    right = c.input("right", "uint8", [24, 8])
    depth = c.param("depth", 16, 1, 30)
    x, y = variables("x y")
    r = rdom("r", depth)
    cost = hl.absd(left[x, y], right[hl.max(x - r.x, 0), y])
    best = func("best", [x, y], (hl.u8(255), -1))
    better = (r.x <= x) & (cost < best[x, y][0])
    best[x, y] = (hl.select(better, cost, best[x, y][0]), hl.select(better, r.x, best[x, y][1]))
    c.output(best, [24, 8])


@pipeline
def atomic_spot_histogram(c):
    """Spot-metering histogram of a window, with parallel rows and atomic increments."""
    image = c.input("image", "uint8", [36, 28])
    cx, cy = c.param("cx", 20, 0, 90), c.param("cy", 12, 27, 5)
    half = c.param("half", 6, 4, 3)
    (b,) = variables("b")
    r = rdom("r", image.width(), image.height())
    r.where((r.x >= cx - half) & (r.x <= cx + half) & (r.y >= cy - half) & (r.y <= cy + half))
    hist = func("hist", [b], 0)
    hist[hl.i32(image[r.x, r.y]) // 8] += 1
    hist.update().atomic().parallel(r.y)
    c.output(hist, [32])


@pipeline
def async_causal_rows(c):
    """An async producer of causal row sums feeding a consumer through a folded buffer."""
    data = c.input("data", "int32", [6, 24])
    lag = c.param("lag", 3, 0, 30)
    x, y = variables("x y")
    r = rdom("r", data.height())
    r.where(r.x <= y - lag)
    running = func("running", [x, y], 0)
    running[x, y] += data[x, r.x]
    out = func("out", [x, y], running[x, y] + running[x, y + 1])
    running.store_root().compute_at(out, y).fold_storage(y, 4).async_()
    c.output(out, [6, 24])


# Side effects


@pipeline
def print_masked_sum(c):
    """A prefix sum with a debug print inside the mask, and another with one outside it."""
    data = c.input("data", "int32", [10])
    watch = c.param("watch", 7, 0, -1)
    (t,) = variables("t")
    r, s = rdom("r", data.width()), rdom("s", data.width())
    r.where(r.x <= t)
    inner = func("inner", [t], 0)
    inner[t] += hl.print_when(t == watch, data[r.x], "added at", r.x)
    outer = func("outer", [t], 0)
    outer[t] += hl.print_when(s.x == watch, hl.select(s.x <= t, data[s.x], 0), "seen by", t)
    c.output(inner, [10])
    c.output(outer, [10])


@pipeline
def extern_row_source(c):
    """Patch a band of rows from the extern stage decode_row, which fills in x + 3 * y."""
    first, count = c.param("first", 4, 0, 20), c.param("count", 6, 16, 3)
    x, y = variables("x y")
    decoded = hl.Func("decoded")
    decoded.define_extern("decode_row", [], hl.Int(32), [x, y], hl.NameMangling.C)
    c.c_source = """
        #include "HalideRuntime.h"
        int decode_row(struct halide_buffer_t *out) {
            const halide_dimension_t *d = out->dim;
            for (int y = 0; out->host && y < d[1].extent; y++)
                for (int x = 0; x < d[0].extent; x++)
                    ((int *)out->host)[x + y * d[1].stride] = x + d[0].min + 3 * (y + d[1].min);
            return 0;
        }
    """
    frame = in_place("frame", [x, y], "int32")
    frame[x, y] = hl.select((y >= first) & (y < first + count), decoded[x, y], frame[x, y])
    decoded.compute_at(frame, y)
    c.output(frame, [12, 16])


# GPU


@gpu_pipeline("host-cuda")
def gpu_causal_context(c):
    """Causal attention context in 8 x 8 CUDA tiles, with a serial key loop in each thread."""
    weight = c.input("weight", "float32", [28, 28])
    value = c.input("value", "float32", [12, 28])
    n = c.param("n", 28, 10)
    d, q, bd, bq, td, tq = variables("d q bd bq td tq")
    r = rdom("r", n)
    r.where(r.x <= q)
    context = func("context", [d, q], hl.f32(0))
    context[d, q] += weight[r.x, q] * value[d, r.x]
    context.gpu_tile(d, q, bd, bq, td, tq, 8, 8, GUARD)
    context.update().gpu_tile(d, q, bd, bq, td, tq, 8, 8, GUARD)
    c.output(context, [12, 28])


@gpu_pipeline("host-opencl")
def gpu_roi_invert(c):
    """Invert a rectangle in place in 16 x 8 OpenCL tiles; most blocks have nothing to do."""
    x0, x1 = c.param("x0", 18, 0), c.param("x1", 30, 70)
    y0, y1 = c.param("y0", 9, 35), c.param("y1", 20, 36)
    x, y, bx, by, tx, ty = variables("x y bx by tx ty")
    image = in_place("image", [x, y], "uint8")
    inside = (x >= x0) & (x < x1) & (y >= y0) & (y < y1)
    image[x, y] = hl.select(inside, 255 - image[x, y], image[x, y])
    image.update().gpu_tile(x, y, bx, by, tx, ty, 16, 8, GUARD)
    c.output(image, [60, 36])
