"""Keeps Python's cycle collector from making a linear pass grow faster than that."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """A pass makes many nodes and no cycles, so each collection in it walks them all for nothing.

    Only the caller that found the collector on turns it on again, so nested and concurrent passes
    leave it as it was.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
