"""Bitwise logic, on booleans and integers alike."""

NIRVERIFY_DIALECT = "26.2"
a, b, c = "a", "b", "c"

optimizations: list[tuple[object, ...]] = [
    (("inot", ("inot", a)), a),
    (("ixor", a, a), 0),
    (("ixor", a, 0), a),
    (("ixor", a, -1), ("inot", a)),
    (("ixor", a, ("inot", a)), -1),
    (("ixor", a, ("ixor", a, b)), b),
    (("ixor", ("inot", a), ("inot", b)), ("ixor", a, b)),
    (("ixor", ("ior", a, b), ("iand", a, b)), ("ixor", a, b)),
    (("ixor", ("ixor", "a(is_not_const)", "#b"), "#c"), ("ixor", a, ("ixor", b, c))),
]

for op, dual, neutral in (("iand", "ior", -1), ("ior", "iand", 0)):
    once = f"{dual}(is_used_once)"
    optimizations += [
        ((op, a, a), a),
        ((op, a, neutral), a),
        ((op, a, ~neutral), ~neutral),
        ((op, a, ("inot", a)), ~neutral),
        ((op, a, (dual, a, b)), a),
        ((op, a, (op, a, b)), (op, a, b)),
        ((op, a, (dual, ("inot", a), b)), (op, a, b)),
        ((op, ("inot(is_used_once)", a), ("inot(is_used_once)", b)), ("inot", (dual, a, b))),
        ((op, (once, a, b), (once, a, c)), (dual, a, (op, b, c))),
        ((op, (op, "a(is_not_const)", "#b"), "#c"), (op, a, (op, b, c))),
    ]
