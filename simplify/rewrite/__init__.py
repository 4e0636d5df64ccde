"""Rewriting by rules: the rules, their tables, and the driver that applies them."""
