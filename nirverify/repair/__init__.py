"""Marks, guards and the edits that apply them."""
