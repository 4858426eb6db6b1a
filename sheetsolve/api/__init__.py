"""One function for each command, each returning a frozen result."""
