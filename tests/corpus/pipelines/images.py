"""Shaped neighbourhoods, regions, convolutions and histograms."""

import halide as hl

from tests.corpus.pipelines.case import (
    edge_clamped,
    func,
    in_place,
    pipeline,
    rdom,
    variables,
)

# Shaped neighbourhoods


@pipeline
def dilate_disc_const(c):
    """Grey dilation by a disc of constant radius 4."""
    image = c.input("image", "uint8", [24, 20])
    x, y = variables("x y")
    r = rdom("r", (-4, 9), (-4, 9))
    r.where(r.x * r.x + r.y * r.y <= 16)
    out = func("out", [x, y], hl.u8(0))
    out[x, y] = hl.max(out[x, y], image[x + r.x + 4, y + r.y + 4])
    c.output(out, [16, 12])


@pipeline
def erode_disc_param(c):
    """Grey erosion by a disc of parameter radius, with clamped edges."""
    image = c.input("image", "uint8", [16, 14])
    radius = c.param("radius", 3, 0, 5)
    x, y = variables("x y")
    padded = edge_clamped("padded", image, [x, y])
    r = rdom("r", (-radius, 2 * radius + 1), (-radius, 2 * radius + 1))
    r.where(r.x * r.x + r.y * r.y <= radius * radius)
    out = func("out", [x, y], hl.u8(255))
    out[x, y] = hl.min(out[x, y], padded[x + r.x, y + r.y])
    c.output(out, [16, 14])


@pipeline
def annulus_background(c):
    """Sky background around each pixel: the sum over a ring with parameter radii."""
    image = c.input("image", "uint16", [24, 22])
    inner, outer = c.param("inner", 4, 0, 2), c.param("outer", 6, 3, 2)
    x, y = variables("x y")
    r = rdom("r", (-6, 13), (-6, 13))
    distance = r.x * r.x + r.y * r.y
    r.where((distance >= inner * inner) & (distance <= outer * outer))
    sky = func("sky", [x, y], hl.u32(0))
    sky[x, y] += hl.u32(image[x + r.x + 6, y + r.y + 6])
    c.output(sky, [12, 10])


@pipeline
def diamond_stencil(c):
    """Weighted stencil over the diamond abs(dx) + abs(dy) <= reach."""
    field = c.input("field", "int32", [24, 20])
    taps = c.input("taps", "int32", [9, 9])
    reach = c.param("reach", 4, 1, 0)
    x, y = variables("x y")
    r = rdom("r", (-4, 9), (-4, 9))
    r.where(hl.abs(r.x) + hl.abs(r.y) <= reach)
    out = func("out", [x, y], 0)
    out[x, y] += taps[r.x + 4, r.y + 4] * field[x + r.x + 4, y + r.y + 4]
    c.output(out, [16, 12])


# Rasterising


@pipeline
def raster_triangle(c):
    """Fill a triangle given by three edge functions with parameter coefficients."""
    edges = [
        (c.param("a0", -4, 1, 0), c.param("b0", 30, 0, 1), c.param("c0", -48, -5, -50)),
        (c.param("a1", -22, 0, 1), c.param("b1", -20, 1, 0), c.param("c1", 846, -3, 0)),
        (c.param("a2", 26, -1, -1), c.param("b2", -10, -1, -1), c.param("c2", -58, 30, 90)),
    ]
    colour = c.param("colour", 200, 7, 255, dtype="uint8")
    x, y = variables("x y")
    canvas = in_place("canvas", [x, y], "uint8")
    frame = canvas.output_buffer()
    r = rdom("r", frame.width(), frame.height())
    for a, b, offset in edges:
        r.where(a * r.x + b * r.y + offset >= 0)
    canvas[r.x, r.y] = colour
    c.output(canvas, [40, 32])


# Regions, borders and strides


@pipeline
def roi_brighten(c):
    """Brighten a rectangle in place, selecting the old value everywhere else."""
    left, top = c.param("left", 5, -4, 10), c.param("top", 7, 20, 3)
    width, height = c.param("width", 12, 60, 0), c.param("height", 9, 30, 5)
    x, y = variables("x y")
    inside = (x >= left) & (x < left + width) & (y >= top) & (y < top + height)
    image = in_place("image", [x, y], "uint8")
    image[x, y] = hl.select(inside, hl.saturating_add(image[x, y], hl.u8(40)), image[x, y])
    c.output(image, [40, 30])


@pipeline
def border_fill(c):
    """Overwrite only a frame of given thickness: a union of four strips."""
    w, h = c.param("w", 40, 25, 40), c.param("h", 30, 30, 6)
    thickness = c.param("thickness", 2, 0, 4)
    x, y = variables("x y")
    r = rdom("r", w, h)
    r.where((r.x < thickness) | (r.x >= w - thickness) | (r.y < thickness) | (r.y >= h - thickness))
    image = in_place("image", [x, y], "uint8")
    image[r.x, r.y] = hl.u8(0)
    c.output(image, [40, 30])


@pipeline
def red_black_relax(c):
    """One red and one black Gauss-Seidel sweep, guarded by (x + y) % 2."""
    source = c.input("source", "float32", [26, 22])
    w, h = c.param("w", 26, 13, 3), c.param("h", 22, 8, 3)
    x, y = variables("x y")
    grid = in_place("grid", [x, y], "float32")
    for parity, name in enumerate(["red", "black"]):
        r = rdom(name, (1, w - 2), (1, h - 2))
        r.where((r.x + r.y) % 2 == parity)
        around = grid[r.x - 1, r.y] + grid[r.x + 1, r.y] + grid[r.x, r.y - 1] + grid[r.x, r.y + 1]
        grid[r.x, r.y] = (around - source[r.x, r.y]) * 0.25
    c.output(grid, [26, 22])


@pipeline
def bayer_white_balance(c):
    """Scale the red and the blue sites of a Bayer mosaic in place (x % 2 and y % 2)."""
    red, blue = c.param("red", 300, 256, 512), c.param("blue", 410, 128, 0)
    x, y = variables("x y")
    raw = in_place("raw", [x, y], "uint16")
    for parity, gain in enumerate([red, blue]):
        site = (x % 2 == parity) & (y % 2 == parity)
        raw[x, y] = hl.select(site, hl.u16((hl.i32(raw[x, y]) * gain) >> 8), raw[x, y])
    c.output(raw, [33, 22], (0, 1023))


# Convolutions


@pipeline
def conv_transposed(c):
    """Stride-2 transposed convolution as a gather, with divisibility and range guards."""
    image = c.input("image", "float32", [10, 8])
    kernel = c.input("kernel", "float32", [4, 4])
    pad = c.param("pad", 1, 0, 2)
    x, y = variables("x y")
    r = rdom("r", kernel.width(), kernel.height())
    u, v = x + pad - r.x, y + pad - r.y
    r.where((u % 2 == 0) & (v % 2 == 0))
    r.where((u >= 0) & (u < 2 * image.width()) & (v >= 0) & (v < 2 * image.height()))
    tap = image[hl.clamp(u // 2, 0, image.width() - 1), hl.clamp(v // 2, 0, image.height() - 1)]
    out = func("out", [x, y], hl.f32(0))
    out[x, y] += kernel[r.x, r.y] * tap
    c.output(out, [20, 16])


@pipeline
def conv_dilated_causal(c):
    """Causal 1-D convolution with parameter dilation: taps before time 0 add nothing."""
    signal = c.input("signal", "int32", [48, 3])
    kernel = c.input("kernel", "int32", [7, 3])
    dilation = c.param("dilation", 4, 1, 16)
    (t,) = variables("t")
    r = rdom("r", kernel.width(), kernel.height())
    past = t - r.x * dilation
    tap = signal[hl.clamp(past, 0, signal.width() - 1), r.y]
    out = func("out", [t], 0)
    out[t] += hl.select(past >= 0, kernel[r.x, r.y] * tap, 0)
    c.output(out, [48])


@pipeline
def conv_zero_padded(c):
    """Same-size int8 convolution, where a select supplies the zero padding."""
    image = c.input("image", "int8", [18, 14])
    kernel = c.input("kernel", "int8", [7, 7])
    half = c.param("half", 3, 1, 0)
    x, y = variables("x y")
    r = rdom("r", 2 * half + 1, 2 * half + 1)
    u, v = x + r.x - half, y + r.y - half
    inside = (u >= 0) & (u < image.width()) & (v >= 0) & (v < image.height())
    tap = image[hl.clamp(u, 0, image.width() - 1), hl.clamp(v, 0, image.height() - 1)]
    out = func("out", [x, y], 0)
    out[x, y] += hl.i32(kernel[r.x, r.y]) * hl.select(inside, hl.i32(tap), 0)
    c.output(out, [18, 14])


# Histograms, ragged data and scatters


@pipeline
def hist_tiled_clamp(c):
    """A 16-bin histogram for each 8 x 8 tile; clamped reads past the edge count zero."""
    image = c.input("image", "uint8", [29, 21])
    w, h = c.param("w", 29, 16, 3), c.param("h", 21, 9, 21)
    b, tx, ty = variables("b tx ty")
    r = rdom("r", 8, 8)
    u, v = tx * 8 + r.x, ty * 8 + r.y
    bucket = hl.i32(image[hl.clamp(u, 0, w - 1), hl.clamp(v, 0, h - 1)]) // 16
    hist = func("hist", [b, tx, ty], 0)
    hist[bucket, tx, ty] += hl.select((u < w) & (v < h), 1, 0)
    c.output(hist, [16, 4, 3])


@pipeline
def ragged_row_sum(c):
    """Sum the padded rows of a batch, each up to its own length(y)."""
    rows = c.input("rows", "float32", [32, 20])
    length = c.input("length", "int32", [20], (0, 32))
    limit = c.param("limit", 32, 10, 0)
    (y,) = variables("y")
    r = rdom("r", limit)
    r.where(r.x < length[y])
    out = func("out", [y], hl.f32(0))
    out[y] += rows[r.x, y]
    c.output(out, [20])


@pipeline
def scatter_cache_append(c):
    """Write one token into a key cache with an equality guard, slot == position."""
    token = c.input("token", "float32", [8, 3])
    position = c.param("position", 11, 0, 40)
    d, slot, head = variables("d slot head")
    cache = in_place("cache", [d, slot, head], "float32")
    cache[d, slot, head] = hl.select(slot == position, token[d, head], cache[d, slot, head])
    c.output(cache, [8, 24, 3])
