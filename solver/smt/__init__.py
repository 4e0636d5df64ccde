"""Exact terms as SMT-LIB text, and the conversation with Z3."""
