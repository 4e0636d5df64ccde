"""Loop trimming inside stock Halide 21, as the last of its lowering passes."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import trim_noops
from halide_ir import Block, Expr
from trim_noops.halide_plugin.library import PluginUnavailableError
from trim_noops.halide_plugin.lowering import set_lowering_pass

__all__ = ["PluginUnavailableError", "enable"]


def enable(
    pipeline: Any,
    *,
    exact: bool = False,
    drop_prints: bool = False,
    assume: Iterable[Expr | str] = (),
    budget: int | None = None,
    trace: trim_noops.Trace | None = None,
) -> None:
    """Trim the loops of a `halide.Pipeline` whenever it is compiled, just in time or ahead of it.

    The keywords are those of `trim_no_ops`. `assume` refers to scalar parameters by name, and
    `trace` is filled in when Halide compiles. A second call replaces the keywords of the first.
    If trimming fails, Halide goes on with its own statement, and there is a RuntimeWarning.

    The first call on a machine builds a small C++ library, and keeps it in `$TRIM_NOOPS_CACHE`
    or else the user's cache folder. Raises PluginUnavailableError if that cannot be done.
    """
    if trace is not None and not isinstance(trace, trim_noops.Trace):
        raise TypeError(f"trace must be a trim_noops.Trace, not a {type(trace).__name__}")
    trim = functools.partial(
        trim_noops.trim_no_ops,
        exact=exact,
        drop_prints=drop_prints,
        assume=(assume,) if isinstance(assume, Expr | str) else tuple(assume),
        budget=budget,
    )
    trim(Block())  # Bad keywords fail here, where they can still be raised.
    set_lowering_pass(pipeline, functools.partial(trim, trace=trace))
