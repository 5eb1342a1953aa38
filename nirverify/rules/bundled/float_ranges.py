"""What range analysis settles about floats. A range admits NaN unless it says otherwise."""

NIRVERIFY_DIALECT = "26.2"
a = "a"

optimizations: list[tuple[object, ...]] = [
    (("fabs(is_only_used_as_float,nsz)", "a(is_not_negative)"), a),
    (("fsat", "a(is_not_positive)"), 0.0),
    (("ffract(nnan)", "a(is_integral)"), 0.0),
    (("feq", "a(is_not_zero)", 0.0), False),
    (("fneu", "a(is_not_zero)", 0.0), True),
    (("feq", "a(is_a_number)", a), True),
    (("fneu", "a(is_a_number)", a), False),
]

for rounding in ("ffloor", "fceil", "ftrunc", "fround_even"):
    optimizations.append(((f"{rounding}(is_only_used_as_float)", "a(is_integral)"), a))

# NaN makes both comparisons false, so only a result of True needs nnan.
for left, right, holds, fails in (
    ("a(is_not_negative)", "b(is_not_positive)", "fge", "flt"),
    ("a(is_not_positive)", "b(is_gt_zero)", "flt", "fge"),
    ("a(is_lt_zero)", "b(is_not_negative)", "flt", "fge"),
):
    optimizations += [
        ((f"{holds}(nnan)", left, right), True),
        ((fails, left, right), False),
    ]
