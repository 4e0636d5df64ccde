"""Text to nodes: tokens, the parsers, and the recovery of types that are not printed."""
