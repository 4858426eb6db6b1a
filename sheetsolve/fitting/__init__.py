"""Regression: what was fitted, its statistics and checks, and the workbooks of `regress`."""
