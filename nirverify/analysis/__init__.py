"""Analyses of IR: ranges, bits, uses and boolean resolves."""
