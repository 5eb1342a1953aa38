"""The audit of a tree's C definitions; the C tables."""
