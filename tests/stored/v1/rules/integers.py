from nir_algebraic import AlgebraicPass, TestStatus, when

a, b = "a", "b"

early = [
    (("iadd", a, 0), a),
    (("ineg", a), a),
    (("inot", a), a, "options->has_not && options->level >= 0x10"),
    (("ushr", a, 8), ("extract_u8", a, 1), "true", TestStatus.XFAIL),
    (("imul", a, 3), ("ishl", a, 1)),
    (("isub", a, b), ("isub", b, a)),
    (("ixor", a, a), 0),
    (("ixor", b, b), 0),
    (("iadd", "#a(is_not_const)", b), b),
    (("iand", "a(is_special)", 1), 1),
    (("ior", a, "#b(uint)"), a, when("b == 0 /* neutral */ && a->bit_size<=32")),
]

late = [
    (("imin", a, b), ("imin", a, b), "options->scale > 1.5e-3 || (options->mask>>2) != \\\n0"),
    (("umax", a, b), ("bcsel", ("ult", a, b), b, a)),
    (("umax", a, 0), a),
]

AlgebraicPass("early", early)
AlgebraicPass("late", late)
