"""Float rules that hold only for numbers, or only without rounding. Each is `needs-flag`."""

NIRVERIFY_DIALECT = "26.2"
a, b, c = "a", "b", "c"

rules = [
    # A range admits NaN, which compares false. These need nnan.
    (("fge", "a(is_not_negative)", "b(is_not_positive)"), True),
    (("flt", "a(is_lt_zero)", "b(is_not_negative)"), True),
    (("inot", ("flt", a, b)), ("fge", a, b)),
    (("ffract", "a(is_integral)"), 0.0),
    # `~` used to cover that, but no longer means anything on a comparison.
    (("~fge", "a(is_not_negative)", "b(is_not_positive)"), True),
    # -0.0 is not negative. This needs nsz.
    (("fabs(is_only_used_as_float)", "a(is_not_negative)"), a),
    # The sum is rounded. This needs `~`.
    (("fsub", ("fadd", a, b), b), a),
]
