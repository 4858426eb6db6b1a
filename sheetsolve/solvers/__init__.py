"""Optimisers that see arrays and callables, never cells."""
