"""Generated nests keep their behaviour. HYPOTHESIS_PROFILE=long draws 20,000 of them."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halide_ir import UndefinedBehaviour, parse, to_text
from halide_ir.strategies import inputs_for, nests
from tests.support.behaviour import assert_same_run
from trim_noops import trim_no_ops

# Options, depth, and a weight on the profile's count. Shallow nests are far quicker to try.
MODES = {
    "exact-one-loop": ({"exact": True}, 1, 1.6),
    "default-one-loop": ({}, 1, 0.6),
    "exact-main-dialect-one-loop": ({"exact": True, "dialect": "main"}, 1, 0.5),
    "exact-shallow": ({"exact": True}, 2, 1),
    "exact-main-dialect": ({"exact": True, "dialect": "main"}, 2, 0.1),
    "exact": ({"exact": True}, 3, 0.1),
    "default": ({}, 3, 0.1),
}


@pytest.mark.parametrize("mode", MODES)
def test_trimming_preserves_behaviour(mode):
    options, depth, weight = MODES[mode]
    dialect = options.get("dialect", "21")

    @settings(max_examples=max(round(settings().max_examples * weight), 15))
    @given(nests(max_depth=depth), st.data())
    def check(nest, data):
        after = parse(to_text(trim_no_ops(nest, **options), dialect), dialect=dialect)
        # Reading that dialect works an extent out of the two ends, which can overflow by itself.
        before = parse(to_text(nest, dialect), dialect=dialect)
        for _ in range(4):
            buffers, params = data.draw(inputs_for(before), "inputs")
            with contextlib.suppress(UndefinedBehaviour):  # Only if the original is undefined.
                assert_same_run(before, after, buffers, params, count_idle=False)

    check()
