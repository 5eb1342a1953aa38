"""Float arithmetic. Dropping an operation drops its flushing too, which only a float consumer makes up for."""

NIRVERIFY_DIALECT = "26.2"
a, b, c = "a", "b", "c"

optimizations: list[tuple[object, ...]] = [
    (("fneg(is_only_used_as_float)", ("fneg", a)), a),
    (("fadd(is_only_used_as_float)", a, -0.0), a),
    (("fadd(is_only_used_as_float,nsz)", a, 0.0), a),
    (("fmul(is_only_used_as_float)", a, 1.0), a),
    (("fmul", a, -1.0), ("fneg", a)),
    (("fmul(nsz,nnan)", a, 0.0), 0.0),
    (("fadd(nnan)", a, ("fneg", a)), 0.0),
    (("fabs", ("fabs", a)), ("fabs", a)),
    (("fabs", ("fneg", a)), ("fabs", a)),
    (("fmul", ("fneg", a), ("fneg", b)), ("fmul", a, b)),
    (("ffloor", ("ffloor", a)), ("ffloor", a)),
    (("fceil", ("fceil", a)), ("fceil", a)),
    (("ftrunc", ("ftrunc", a)), ("ftrunc", a)),
    (("~fadd", ("fadd", "a(is_not_const)", "#b"), "#c"), ("fadd", a, ("fadd", b, c))),
    (("~fmul", ("fmul", "a(is_not_const)", "#b"), "#c"), ("fmul", a, ("fmul", b, c))),
    (("~fadd", ("fmul(is_used_once)", a, b), ("fmul(is_used_once)", a, c)), ("fmul", a, ("fadd", b, c))),
    (("~flrp", a, b, 0.0), a),
    (("~flrp", a, b, 1.0), b),
    (("~flrp", a, a, b), a),
    (("~fdiv", a, 1.0), a),
    (("~fdiv", 1.0, a), ("frcp", a)),
    (("~frcp", ("frcp", a)), a),
    (("~frcp", ("fsqrt", a)), ("frsq", a)),
    (("~fexp2", ("flog2", a)), a),
    (("~flog2", ("fexp2", a)), a),
    (("~fpow", a, 1.0), a),
    (("~fpow", a, 2.0), ("fmul", a, a)),
]
