"""Counterexamples from concrete values, which spare Z3 most questions whose answer is no."""
