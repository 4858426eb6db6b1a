"""The expression graph of a model, and the passes that read it."""
