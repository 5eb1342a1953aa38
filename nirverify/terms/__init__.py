"""SMT terms: construction, simplification and evaluation."""

from nirverify.terms import bv, fp, logic
from nirverify.terms.core import BOOL, FLOATS, Sort, Term

__all__ = ["BOOL", "FLOATS", "Sort", "Term", "bv", "fp", "logic"]
