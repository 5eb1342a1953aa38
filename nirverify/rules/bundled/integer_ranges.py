"""What range analysis settles about integers. From 2026 it reads every value as a float."""

NIRVERIFY_DIALECT = "25.1"
a = "a"

optimizations: list[tuple[object, ...]] = [
    (("iabs", "a(is_not_negative)"), a),
    (("ieq", "a(is_not_zero)", 0), False),
    (("ine", "a(is_not_zero)", 0), True),
    (("ult", 0, "a(is_gt_zero)"), True),
]

for left, right, holds, fails in (
    ("a(is_not_negative)", "b(is_not_positive)", "ige", "ilt"),
    ("a(is_not_positive)", "b(is_gt_zero)", "ilt", "ige"),
    ("a(is_lt_zero)", "b(is_not_negative)", "ilt", "ige"),
):
    optimizations += [
        ((holds, left, right), True),
        ((fails, left, right), False),
    ]
