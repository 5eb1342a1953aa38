"""Booleans emulated by 0 and 1, brought back to logic."""

NIRVERIFY_DIALECT = "26.2"
a, b = "a", "b"
int_a, int_b = ("b2i", "a@1"), ("b2i", "b@1")
float_a, float_b = ("b2f", "a@1"), ("b2f", "b@1")

optimizations: list[tuple[object, ...]] = [
    (("imul", int_a, int_b), ("b2i", ("iand", a, b))),
    (("iand", int_a, int_b), ("b2i", ("iand", a, b))),
    (("ior", int_a, int_b), ("b2i", ("ior", a, b))),
    (("ixor", int_a, int_b), ("b2i", ("ixor", a, b))),
    (("iand", int_a, 1), ("b2i", a)),
    (("ixor", int_a, 1), ("b2i", ("inot", a))),
    (("iabs", int_a), ("b2i", a)),
    (("ine", int_a, 0), a),
    (("ieq", int_a, 1), a),
    (("ieq", int_a, 0), ("inot", a)),
    (("ine", int_a, 1), ("inot", a)),
    (("ieq", int_a, int_b), ("ieq", a, b)),
    (("ine", int_a, int_b), ("ine", a, b)),
    (("fmul", float_a, float_b), ("b2f", ("iand", a, b))),
    (("fmin", float_a, float_b), ("b2f", ("iand", a, b))),
    (("fmax", float_a, float_b), ("b2f", ("ior", a, b))),
    (("fsat", ("fadd", float_a, float_b)), ("b2f", ("ior", a, b))),
    (("fsub", 1.0, float_a), ("b2f", ("inot", a))),
    (("fabs", float_a), ("b2f", a)),
    (("fsat", float_a), ("b2f", a)),
    (("fneu", float_a, 0.0), a),
    (("feq", float_a, 0.0), ("inot", a)),
    (("flt", 0.0, float_a), a),
    (("f2i32", float_a), ("b2i32", a)),
    (("f2u32", float_a), ("b2i32", a)),
    (("i2f32", int_a), ("b2f32", a)),
    (("u2f32", int_a), ("b2f32", a)),
    # All ones, masked by the bits of 1.0
    (("iand", ("ineg", ("b2i32", "a@1")), 1.0), ("b2f32(preserve_sz)", a)),
    (("ine", "a@1", False), a),
    (("ieq", "a@1", True), a),
    (("ine", "a@1", True), ("inot", a)),
    (("ieq", "a@1", False), ("inot", a)),
]
