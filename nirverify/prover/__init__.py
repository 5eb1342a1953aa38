"""Decides a Refinement, bit for bit or over the reals."""
