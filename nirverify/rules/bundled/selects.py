"""`bcsel`, which passes bits through unchanged."""

NIRVERIFY_DIALECT = "26.2"
a, b, c, d = "a", "b", "c", "d"

optimizations: list[tuple[object, ...]] = [
    (("bcsel", True, a, b), a),
    (("bcsel", False, a, b), b),
    (("bcsel", a, b, b), b),
    (("bcsel", ("inot", a), b, c), ("bcsel", a, c, b)),
    (("bcsel", a, ("bcsel", a, b, c), d), ("bcsel", a, b, d)),
    (("bcsel", a, b, ("bcsel", a, c, d)), ("bcsel", a, b, d)),
    (("bcsel", a, b, ("bcsel(is_used_once)", c, b, d)), ("bcsel", ("ior", a, c), b, d)),
    (("bcsel", a, ("bcsel(is_used_once)", b, c, d), d), ("bcsel", ("iand", a, b), c, d)),
    (("bcsel", a, True, False), a),
    (("bcsel", a, False, True), ("inot", a)),
    (("bcsel", a, True, "b@1"), ("ior", a, b)),
    (("bcsel", a, "b@1", False), ("iand", a, b)),
    (("bcsel@32", a, 1, 0), ("b2i32", a)),
    (("bcsel@32", a, 1.0, 0.0), ("b2f32(preserve_sz)", a)),
    (("bcsel", ("ieq", a, b), a, b), b),
    (("bcsel", ("ine", a, b), a, b), a),
    (("bcsel", ("ilt", a, 0), ("ineg", a), a), ("iabs", a)),
]

for less, least, greatest in (("ilt", "imin", "imax"), ("ult", "umin", "umax")):
    optimizations += [
        (("bcsel", (less, a, b), a, b), (least, a, b)),
        (("bcsel", (less, a, b), b, a), (greatest, a, b)),
    ]
