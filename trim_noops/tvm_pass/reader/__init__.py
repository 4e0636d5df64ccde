"""Reads the body of a TVM function into our IR, by what it means."""
