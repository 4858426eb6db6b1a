"""Documents, where they are written, other formats, and tables of data."""
