"""Integer arithmetic, which wraps."""

NIRVERIFY_DIALECT = "26.2"
a, b, c = "a", "b", "c"

optimizations: list[tuple[object, ...]] = [
    (("iadd", a, 0), a),
    (("imul", a, 0), 0),
    (("imul", a, 1), a),
    (("imul", a, -1), ("ineg", a)),
    (("ineg", ("ineg", a)), a),
    (("iabs", ("iabs", a)), ("iabs", a)),
    (("iabs", ("ineg", a)), ("iabs", a)),
    (("isign", ("isign", a)), ("isign", a)),
    (("iadd", ("inot", a), 1), ("ineg", a)),
    (("iadd", ("inot", a), a), -1),
    (("inot", ("iadd(is_used_once)", a, -1)), ("ineg", a)),
    (("imul", ("ineg", a), ("ineg", b)), ("imul", a, b)),
    (("iadd", ("imul(is_used_once)", a, b), ("imul(is_used_once)", a, c)), ("imul", a, ("iadd", b, c))),
    (("iadd", ("iand", a, b), ("ior", a, b)), ("iadd", a, b)),
    (("iadd", ("iand", a, b), ("ixor", a, b)), ("ior", a, b)),
    # Constants that meet are folded.
    (("iadd", ("iadd", "a(is_not_const)", "#b"), "#c"), ("iadd", a, ("iadd", b, c))),
    (("imul", ("imul", "a(is_not_const)", "#b"), "#c"), ("imul", a, ("imul", b, c))),
    (("imul", ("ineg", "a(is_not_const)"), "#b"), ("imul", a, ("ineg", b))),
    # Division
    (("udiv", a, 1), a),
    (("idiv", a, 1), a),
    (("umod", a, 1), 0),
    (("imod", a, 1), 0),
    (("irem", a, 1), 0),
    (("imul@32", a, "#b(is_pos_power_of_two)"), ("ishl", a, ("find_lsb", b)), "!options->lower_bitops"),
    (("udiv@32", a, "#b(is_pos_power_of_two)"), ("ushr", a, ("find_lsb", b)), "!options->lower_bitops"),
    (("umod@32", a, "#b(is_pos_power_of_two)"), ("iand", a, ("iadd", b, -1)), "!options->lower_bitops"),
    # Saturation
    (("uadd_sat", a, 0), a),
    (("iadd_sat", a, 0), a),
    (("uadd_sat", a, -1), -1),
]
