"""Subtraction, and sums that cancel."""

NIRVERIFY_DIALECT = "26.2"
a, b, c = "a", "b", "c"

optimizations: list[tuple[object, ...]] = [
    (("isub", a, 0), a),
    (("isub", a, a), 0),
    (("isub", 0, a), ("ineg", a)),
    (("isub", -1, a), ("inot", a)),
    (("isub", a, ("ineg", b)), ("iadd", a, b)),
    (("isub", a, ("isub", 0, b)), ("iadd", a, b)),
    (("isub", ("iadd", a, b), b), a),
    (("isub", a, ("iadd", a, b)), ("ineg", b)),
    (("isub", a, ("isub", a, b)), b),
    (("isub", ("iadd", a, b), ("iadd", a, c)), ("isub", b, c)),
    (("isub", "a(is_not_const)", "#b"), ("iadd", a, ("ineg", b))),
    (("iadd", ("isub", a, b), b), a),
    (("iadd", ("ineg", a), a), 0),
    (("iadd", ("ineg", a), ("iadd", a, b)), b),
    (("usub_sat", a, 0), a),
    (("usub_sat", a, a), 0),
    (("ussub_4x8_vc4", a, 0), a),
    (("ussub_4x8_vc4", a, -1), 0),
    (("fsub", a, ("fneg", b)), ("fadd", a, b)),
    (("fsub(is_only_used_as_float)", a, 0.0), a),
    (("fsub", -0.0, a), ("fneg", a)),
    (("fsub(nsz)", 0.0, a), ("fneg", a)),
    (("fsub(nnan)", a, a), 0.0),
    (("~fsub", ("fadd", a, b), b), a),
    (("~fsub", a, ("fsub", a, b)), b),
    (("~fadd", ("fsub", a, b), b), a),
    (("~fsub", 1.0, ("fsat(is_used_once)", a)), ("fsat", ("fsub", 1.0, a))),
    (("isub", a, b), ("iadd", a, ("ineg", b)), "options->lower_sub"),
    (("fsub", a, b), ("fadd", a, ("fneg", b)), "options->lower_sub"),
]
