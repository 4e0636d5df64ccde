"""The views of a trace: terminal, JSON and HTML."""
