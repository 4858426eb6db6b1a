"""The one pipeline from a model to a checked answer. Solves, sweeps, rows and verify all use it."""
