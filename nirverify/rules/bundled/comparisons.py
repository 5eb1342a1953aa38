"""Comparisons, and moving constants across them."""

NIRVERIFY_DIALECT = "26.2"
a, b, c = "a", "b", "c"

optimizations: list[tuple[object, ...]] = [
    (("ult", a, 0), False),
    (("uge", a, 0), True),
    (("ult", 0, a), ("ine", a, 0)),
    (("uge", 0, a), ("ieq", a, 0)),
    (("ult", a, 1), ("ieq", a, 0)),
    (("flt", a, a), False),
    (("flt", ("fabs", a), 0.0), False),
    (("flt", 0.0, ("fabs(nnan)", a)), ("fneu", a, 0.0)),
    (("fge", 0.0, ("fabs", a)), ("feq", a, 0.0)),
    # A comparison with NaN is false, so a test for NaN beside it adds nothing.
    (("iand", ("feq", a, a), ("flt", a, b)), ("flt(preserve_nan_inf)", a, b)),
    (("iand", ("feq", a, a), ("fge", a, b)), ("fge(preserve_nan_inf)", a, b)),
    (("inot", ("flt(is_used_once,nnan)", a, b)), ("fge", a, b)),
    (("inot", ("fge(is_used_once,nnan)", a, b)), ("flt", a, b)),
]

for test, opposite in (("ieq", "ine"), ("ilt", "ige"), ("ult", "uge"), ("feq", "fneu")):
    optimizations += [
        (("inot", (f"{test}(is_used_once)", a, b)), (opposite, a, b)),
        (("inot", (f"{opposite}(is_used_once)", a, b)), (test, a, b)),
    ]

for test in ("ieq", "ine", "ilt", "ige", "ult", "uge"):
    optimizations.append(((test, a, a), test in ("ieq", "ige", "uge")))

# Sums wrap, so only equality survives taking a term across.
for test in ("ieq", "ine"):
    optimizations += [
        ((test, ("iadd", a, b), a), (test, b, 0)),
        ((test, ("isub", a, b), 0), (test, a, b)),
        ((test, ("ixor", a, b), 0), (test, a, b)),
        ((test, ("ineg", a), 0), (test, a, 0)),
        ((test, ("iabs", a), 0), (test, a, 0)),
        ((test, ("iadd(is_used_once)", "a(is_not_const)", "#b"), "#c"), (test, a, ("isub", c, b))),
    ]

for test in ("flt", "fge", "feq", "fneu"):
    optimizations += [
        ((test, ("fneg", a), ("fneg", b)), (test, b, a)),
        ((test, ("fneg", "a(is_not_const)"), "#b"), (test, ("fneg", b), a)),
        (
            (test, ("~fadd(is_used_once)", "a(is_not_const)", "#b(is_finite)"), "#c(is_finite)"),
            (test, a, ("fsub", c, b)),
        ),
    ]
