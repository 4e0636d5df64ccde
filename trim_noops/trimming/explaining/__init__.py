"""Turning decisions into the records of a trace."""
