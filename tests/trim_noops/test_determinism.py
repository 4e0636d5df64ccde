"""Same input, same output."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.support.behaviour import TESTS, corpus_cases
from trim_noops import Trace, trim_no_ops

NAMES = ("border_fill", "bayer_white_balance", "dilate_disc_const", "conv_dilated_causal")
EXAMPLES = [example for example in corpus_cases() if example.name in NAMES]


def output(example, **options):
    return str(trim_no_ops(example.before, exact=True, **options))


def test_across_hash_seeds():
    script = f"import {__name__} as t; print(*map(t.output, t.EXAMPLES), sep='', end='')"
    for seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": seed}
        printed = subprocess.check_output(
            [sys.executable, "-c", script], cwd=TESTS.parent, env=environment, text=True
        )
        assert printed == "".join(map(output, EXAMPLES))


def test_from_eight_threads_at_once():
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(output, EXAMPLES * 2)) == list(map(output, EXAMPLES)) * 2


def test_with_and_without_a_trace():
    assert [output(example, trace=Trace()) for example in EXAMPLES] == list(map(output, EXAMPLES))
