"""Every option, declared once for the command line, the Python functions and batches.

Nothing here imports NumPy, so that `--help` need not wait for it.
"""
