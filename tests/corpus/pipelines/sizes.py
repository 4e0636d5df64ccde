"""The sizes at which the benchmark runs the pipelines. They were fixed before any tuning.

Images have about a megapixel (a quarter or a half where each pixel costs hundreds of steps), and
sequences 1,000 elements or more. A list is the shape of a buffer, dimension 0 first.
"""

MEGAPIXEL = [1024, 1024]

# fmt: off
SIZES = {
    "attn_causal_scores": {"query": [64, 1024], "key": [64, 1024], "scores": MEGAPIXEL, "n": 1024},
    "attn_sliding_window": {
        "weight": [2048, 2048], "value": [64, 2048], "context": [64, 2048], "window": 128,
    },
    "attn_block_causal": {
        "weight": MEGAPIXEL, "value": [64, 1024], "context": [64, 1024], "n": 1024,
    },
    "attn_prefix_softmax": {"logits": MEGAPIXEL, "probs": MEGAPIXEL, "prefix": 128},
    "trsv_forward": {"lower": MEGAPIXEL, "rhs": [1024], "n": 1024},
    "syrk_lower_tiled": {"a": [32, 1000], "gram": [1000, 1000], "n": 1000, "alpha": 0.5},
    "cholesky_trailing": {"pivot": [256], "mat": [256, 256], "n": 256},
    "gbmv_banded": {"mat": [1000, 1000], "vec": [1000], "out": [1000], "kl": 16, "ku": 16},
    "smith_waterman_band": {
        "ref": [1000], "read": [1000], "score": [1001, 1001], "band": 32, "gap": 1,
    },
    "wavefront_dtw": {"a": [1000], "b": [1000], "cost": [1001, 1001], "n": 1000, "m": 1000},
    "dilate_disc_const": {"image": [1032, 1032], "out": MEGAPIXEL},
    "erode_disc_param": {"image": [512, 512], "out": [512, 512], "radius": 7},
    "annulus_background": {"image": [1036, 1036], "sky": MEGAPIXEL, "inner": 4, "outer": 6},
    "diamond_stencil": {"field": [1032, 1032], "taps": [9, 9], "out": MEGAPIXEL, "reach": 3},
    # The corners are (100, 80), (950, 200) and (400, 930): a third of the canvas.
    "raster_triangle": {
        "canvas": MEGAPIXEL, "a0": -120, "b0": 850, "c0": -56000, "a1": -730, "b1": -550,
        "c1": 803500, "a2": 850, "b2": -300, "c2": -61000, "colour": 200,
    },
    "roi_brighten": {"image": MEGAPIXEL, "left": 200, "top": 300, "width": 512, "height": 384},
    "border_fill": {"image": MEGAPIXEL, "w": 1024, "h": 1024, "thickness": 8},
    "red_black_relax": {"source": MEGAPIXEL, "grid": MEGAPIXEL, "w": 1024, "h": 1024},
    "bayer_white_balance": {"raw": MEGAPIXEL, "red": 300, "blue": 410},
    "conv_transposed": {"image": [512, 512], "kernel": [4, 4], "out": MEGAPIXEL, "pad": 1},
    "conv_dilated_causal": {
        "signal": [4096, 32], "kernel": [7, 32], "out": [4096], "dilation": 256,
    },
    "conv_zero_padded": {"image": MEGAPIXEL, "kernel": [7, 7], "out": MEGAPIXEL, "half": 3},
    "hist_tiled_clamp": {"image": [1020, 1020], "hist": [16, 128, 128], "w": 1020, "h": 1020},
    "ragged_row_sum": {"rows": MEGAPIXEL, "length": [1024], "out": [1024], "limit": 1024},
    "scatter_cache_append": {"token": [64, 16], "cache": [64, 1024, 16], "position": 500},
    "select_product": {
        "rate": [1000], "size": [1000], "discount": [1001], "pitch": [1000], "start": 100,
    },
    "select_max_or": {
        "level": [1000], "price": [1000], "flags": [1000], "peak": [1000], "high": [1000],
        "alarms": [1000], "span": 32,
    },
    "strict_masked_sum": {"data": [1000], "plus": [1000], "minus": [1000], "skip": 4},
    "fused_pair_distances": {"points": [2, 1000], "dist": [1000, 1000], "n": 1000},
    "trmm_vectorized": {"lower": MEGAPIXEL, "dense": [128, 1024], "out": [128, 1024], "n": 1024},
    "specialize_optional_mask": {
        "mix": MEGAPIXEL, "tokens": [64, 1024], "out": [64, 1024], "causal": True,
    },
    "compute_with_planes": {
        "logo": MEGAPIXEL, "luma": MEGAPIXEL, "alpha": MEGAPIXEL, "banner": 128, "footer": 896,
    },
    "rfactor_pair_energy": {"charge": [2000], "energy": [], "n": 2000},
    "tuple_best_disparity": {
        "left": [1024, 512], "right": [1024, 512], "best": [1024, 512], "depth": 64,
    },
    "atomic_spot_histogram": {"image": MEGAPIXEL, "hist": [32], "cx": 512, "cy": 512, "half": 128},
    "async_causal_rows": {"data": [64, 1024], "out": [64, 1024], "lag": 3},
    "print_masked_sum": {"data": [1000], "inner": [1000], "outer": [1000], "watch": -1},
    "extern_row_source": {"frame": MEGAPIXEL, "first": 256, "count": 256},
    "plain_binomial_blur": {"image": MEGAPIXEL, "out": MEGAPIXEL},
    "plain_matmul": {"a": [512, 512], "b": [512, 512], "out": [512, 512], "depth": 512},
    "plain_summed_area": {"image": MEGAPIXEL, "table": MEGAPIXEL},
    "plain_pyramid_fusion": {
        "frame_a": MEGAPIXEL, "frame_b": MEGAPIXEL, "frame_c": MEGAPIXEL, "frame_d": MEGAPIXEL,
        "fused": MEGAPIXEL, "detail": 1.25,
    },
}
# fmt: on

RANGES = {
    "trsv_forward": {"lower": (-0.001, 0.001)},
    "cholesky_trailing": {"pivot": (512, 1024)},
    "ragged_row_sum": {"length": (0, 1024)},
    "select_product": {"rate": (0.99, 1.01), "size": (1, 1)},
}
"""The contents of buffers where those of the corpus would overflow, or not fit the size."""
