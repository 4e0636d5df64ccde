"""Generated nests keep their behaviour. HYPOTHESIS_PROFILE=long draws 20,000 of them."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from halide_ir import UndefinedBehaviour, parse, to_text
from halide_ir.strategies import inputs_for, nests
from tests.support.behaviour import assert_same_run
from trim_noops import trim_no_ops

MODES = {
    "default": ({}, nests()),
    "exact": ({"exact": True}, nests()),
    "exact-shallow": ({"exact": True}, nests(max_depth=2)),
    "exact-main-dialect": ({"exact": True, "dialect": "main"}, nests(max_depth=2)),
}


@pytest.mark.parametrize("mode", MODES)
@given(data=st.data())
def test_trimming_preserves_behaviour(mode, data):
    options, strategy = MODES[mode]
    dialect = options.get("dialect", "21")
    before = data.draw(strategy, "nest")
    after = parse(to_text(trim_no_ops(before, **options), dialect), dialect=dialect)
    # Reading that dialect works an extent out of the two ends, which can overflow by itself.
    before = parse(to_text(before, dialect), dialect=dialect)
    for _ in range(4):
        buffers, params = data.draw(inputs_for(before), "inputs")
        with contextlib.suppress(UndefinedBehaviour):  # Raised only if the original is undefined.
            assert_same_run(before, after, buffers, params, count_idle=False)
