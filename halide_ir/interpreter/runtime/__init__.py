"""The state of a run: memory, buffer descriptors, calls and concurrent tasks."""
