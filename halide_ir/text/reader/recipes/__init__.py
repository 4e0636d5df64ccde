"""What each form of expression means: the node to build, and what it tells of types."""
