"""Rewrites that need no solver."""

from simplify.cse import cse
from simplify.deduplication import deduplicate
from simplify.rewrite.report import RewriteReport
from simplify.rewrite.rule import Rule, folded, wildcards
from simplify.simplifier import simplify

__all__ = [
    "RewriteReport",
    "Rule",
    "cse",
    "deduplicate",
    "folded",
    "simplify",
    "wildcards",
]
