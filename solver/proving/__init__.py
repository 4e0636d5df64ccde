"""Proofs: the facts in scope, their encoding, and the one place that talks to Z3."""
