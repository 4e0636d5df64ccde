"""Checks a transformation by running the program before and after it."""

from trim_noops.verification.api import assert_same_behaviour, verify
from trim_noops.verification.results import Difference, Verification

__all__ = ["Difference", "Verification", "assert_same_behaviour", "verify"]
