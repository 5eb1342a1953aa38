"""Baselines, changes since a revision, repair."""
