"""Attention masks, triangular and banded matrices, and dynamic programming."""

import halide as hl

from tests.corpus.pipelines.case import (
    GUARD,
    func,
    in_place,
    pipeline,
    rdom,
    rvariables,
    variables,
)

# Attention masks


@pipeline
def attn_causal_scores(c):
    """Causal attention scores: query . key for keys at or before the query (RDom where)."""
    query = c.input("query", "float32", [8, 24])
    key = c.input("key", "float32", [8, 24])
    n = c.param("n", 24, 17, 1)
    k, q = variables("k q")
    r = rdom("r", query.width(), n)
    r.where(r.y <= q)
    scores = func("scores", [k, q], hl.f32(0))
    scores[r.y, q] += query[r.x, q] * key[r.x, r.y]
    c.output(scores, [24, 24])


@pipeline
def attn_sliding_window(c):
    """Sliding-window attention: float += select(q - window < k <= q, weight * value, 0)."""
    weight = c.input("weight", "float32", [32, 32])
    value = c.input("value", "float32", [6, 32])
    window = c.param("window", 5, 1, 40)
    d, q = variables("d q")
    r = rdom("r", value.height())
    visible = (r.x <= q) & (r.x > q - window)
    context = func("context", [d, q], hl.f32(0))
    context[d, q] += hl.select(visible, weight[r.x, q] * value[d, r.x], hl.f32(0))
    c.output(context, [6, 32])


@pipeline
def attn_block_causal(c):
    """Quantised block-causal attention: a query sees whole blocks of 8 up to its own."""
    weight = c.input("weight", "uint8", [30, 30])
    value = c.input("value", "int8", [4, 30])
    n = c.param("n", 30, 13, 8)
    d, q = variables("d q")
    r = rdom("r", n)
    r.where(r.x // 8 <= q // 8)
    context = func("context", [d, q], 0)
    context[d, q] += hl.i32(weight[r.x, q]) * hl.i32(value[d, r.x])
    c.output(context, [4, 30])


@pipeline
def attn_prefix_softmax(c):
    """Masked softmax for a prefix language model: k < prefix or k <= q."""
    logits = c.input("logits", "float32", [28, 28])
    prefix = c.param("prefix", 6, 0, 28)
    k, q = variables("k q")
    r = rdom("r", logits.width())
    r.where((r.x < prefix) | (r.x <= q))
    peak = func("peak", [q], hl.Float(32).min())
    peak[q] = hl.max(peak[q], logits[r.x, q])
    total = func("total", [q], hl.f32(0))
    total[q] += hl.exp(logits[r.x, q] - peak[q])
    probs = func("probs", [k, q], hl.f32(0))
    probs[r.x, q] = hl.exp(logits[r.x, q] - peak[q]) / total[q]
    peak.compute_root()
    total.compute_root()
    c.output(probs, [28, 28])


# Triangular and banded linear algebra


@pipeline
def trsv_forward(c):
    """In-place forward substitution with a unit lower triangular matrix."""
    lower = c.input("lower", "float32", [24, 24], (-0.25, 0.25))
    n = c.param("n", 24, 9, 1)
    (i,) = variables("i")
    r = rdom("r", n, n)
    r.where(r.x < r.y)
    rhs = in_place("rhs", [i], "float32")
    rhs[r.y] -= lower[r.x, r.y] * rhs[r.x]
    c.output(rhs, [24])


@pipeline
def syrk_lower_tiled(c):
    """Lower triangle of C += alpha * A * A^T, in 8 x 8 tiles with GuardWithIf tails."""
    a = c.input("a", "float32", [6, 27])
    n = c.param("n", 27, 16, 5)
    alpha = c.param("alpha", 0.5, -1.0, 2.0, dtype="float32")
    i, j = variables("i j")
    jo, io, ji, ii = rvariables("jo io ji ii")
    r = rdom("r", a.width(), n, n)
    r.where(r.y <= r.z)
    gram = in_place("gram", [j, i], "float32")
    gram[r.y, r.z] += alpha * a[r.x, r.y] * a[r.x, r.z]
    gram.update().tile(r.y, r.z, jo, io, ji, ii, 8, 8, GUARD)
    c.output(gram, [27, 27])


@pipeline
def cholesky_trailing(c):
    """Trailing updates of an in-place LDL^T factorisation, over the wedge k < j <= i."""
    pivot = c.input("pivot", "float32", [16], (8, 16))
    n = c.param("n", 16, 7, 2)
    i, j = variables("i j")
    r = rdom("r", n, n, n)
    r.where(r.y > r.z)
    r.where(r.x >= r.y)
    mat = in_place("mat", [i, j], "float32")
    mat[r.x, r.y] -= mat[r.x, r.z] * mat[r.y, r.z] / pivot[r.z]
    c.output(mat, [16, 16], (-1, 1))


@pipeline
def gbmv_banded(c):
    """Banded matrix-vector product with kl diagonals below and ku above (int select)."""
    mat = c.input("mat", "int32", [36, 40])
    vec = c.input("vec", "int32", [36])
    kl = c.param("kl", 2, 0, 50)
    ku = c.param("ku", 3, 0, 1)
    (i,) = variables("i")
    r = rdom("r", vec.width())
    out = func("out", [i], 0)
    out[i] += hl.select((r.x >= i - kl) & (r.x <= i + ku), mat[r.x, i] * vec[r.x], 0)
    c.output(out, [40])


# Dynamic programming


@pipeline
def smith_waterman_band(c):
    """Smith-Waterman local alignment restricted to the band abs(i - j) <= band."""
    ref = c.input("ref", "uint8", [40], (0, 3))
    read = c.input("read", "uint8", [32], (0, 3))
    band = c.param("band", 4, 0, 64)
    gap = c.param("gap", 1, 2, 1)
    i, j = variables("i j")
    r = rdom("r", (1, ref.width()), (1, read.width()))
    r.where(hl.abs(r.x - r.y) <= band)
    score = func("score", [i, j], 0)
    diagonal = score[r.x - 1, r.y - 1] + hl.select(ref[r.x - 1] == read[r.y - 1], 2, -1)
    gapped = hl.max(score[r.x - 1, r.y], score[r.x, r.y - 1]) - gap
    score[r.x, r.y] = hl.max(diagonal, gapped, 0)
    c.output(score, [41, 33])


@pipeline
def wavefront_dtw(c):
    """Dynamic time warping swept by anti-diagonals, guarded by 1 <= t - i <= m."""
    a = c.input("a", "int16", [28])
    b = c.input("b", "int16", [20])
    n, m = c.param("n", 28, 5, 1), c.param("m", 20, 20, 1)
    i, j = variables("i j")
    r = rdom("r", (1, n), (2, n + m - 1))
    r.where((r.y - r.x >= 1) & (r.y - r.x <= m))
    col = hl.clamp(r.y - r.x, 1, m)
    cost = func("cost", [i, j], hl.select((i == 0) & (j == 0), 0, 100000))
    best = hl.min(cost[r.x - 1, col], cost[r.x, col - 1], cost[r.x - 1, col - 1])
    cost[r.x, col] = best + hl.i32(hl.absd(a[r.x - 1], b[col - 1]))
    c.output(cost, [29, 21])
