"""The bundled rules: plain rule files, one to a family.

`nirverify opt` runs them to a fixed point, so each must shrink an expression or move it toward one normal form:
constants outward, negations outward, and no rule that undoes another.
"""
