"""Matching, rewriting and analyses on IR."""
