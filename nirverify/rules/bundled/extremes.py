"""Minimum, maximum and saturation."""

NIRVERIFY_DIALECT = "26.2"
a, b, c = "a", "b", "c"

optimizations: list[tuple[object, ...]] = [
    (("umin", a, 0), 0),
    (("umin", a, -1), a),
    (("umax", a, 0), a),
    (("umax", a, -1), -1),
    (("imax", a, ("ineg", a)), ("iabs", a)),
    (("fmin(is_only_used_as_float)", a, a), a),
    (("fmax(is_only_used_as_float)", a, a), a),
    (("fmax", a, ("fneg", a)), ("fabs", a)),
    (("fmin", ("fmax", a, 0.0), 1.0), ("fsat", a), "!options->lower_fsat"),
    (("fsat", ("fsat", a)), ("fsat", a)),
    (("fmax", ("fsat", a), 0.0), ("fsat", a)),
    (("fmin", ("fsat", a), 1.0), ("fsat", a)),
]

for op, dual in (("imin", "imax"), ("imax", "imin"), ("umin", "umax"), ("umax", "umin")):
    optimizations += [
        ((op, a, a), a),
        ((op, a, (dual, a, b)), a),
        ((op, a, (op, a, b)), (op, a, b)),
    ]
