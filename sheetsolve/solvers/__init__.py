"""Optimisers that see arrays and callables, never cells."""

# The name of a thread that may be left running in compiled code when a time limit is reached.
LEFT_RUNNING = "sheetsolve: left running"
