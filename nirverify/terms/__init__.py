"""SMT terms: construction, simplification and evaluation."""

from nirverify.terms import bv, fp, logic, real
from nirverify.terms.core import BOOL, BUILDERS, FLOATS, Sort, Term

BUILDERS.update(logic.CONSTRUCTORS | bv.CONSTRUCTORS | fp.CONSTRUCTORS | real.CONSTRUCTORS)

__all__ = ["BOOL", "FLOATS", "Sort", "Term", "bv", "fp", "logic"]
