"""Writing ranges out as code."""
