"""A trace as HTML: the report, and the cell that a notebook shows."""
