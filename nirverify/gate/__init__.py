"""Which findings are new, and which are accepted."""
