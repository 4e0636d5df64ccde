"""Rewrites that need no solver."""

from simplify.rewrite.rule import Rule, folded, wildcards
from simplify.simplifier import simplify

__all__ = ["Rule", "folded", "simplify", "wildcards"]
