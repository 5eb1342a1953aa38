"""Obligations, the ladder of methods, verdicts, cache and workers."""
