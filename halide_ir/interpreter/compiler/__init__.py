"""Turns nodes into lists of closures over registers, once, so that loops run quickly."""
