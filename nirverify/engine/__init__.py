"""Matching and rewriting, and `opt` around them."""
