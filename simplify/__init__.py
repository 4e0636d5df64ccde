"""Rewrites that need no solver."""

from simplify.cse import cse
from simplify.rewrite.rule import Rule, folded, wildcards
from simplify.simplifier import simplify

__all__ = ["Rule", "cse", "folded", "simplify", "wildcards"]
