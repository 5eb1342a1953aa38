"""Near misses of sound integer rules. Each is `wrong`."""

NIRVERIFY_DIALECT = "25.1"
a, b = "a", "b"

rules = [
    # The sum may wrap, so only ieq and ine can drop it.
    (("ilt", ("iadd", a, b), a), ("ilt", b, 0)),
    (("ige", ("iadd", a, b), a), ("ige", b, 0)),
    # Both may be zero.
    (("ilt", "a(is_not_positive)", "b(is_not_negative)"), True),
    # Only a boolean is 0 or all ones.
    (("iand", "a@32", 1.0), ("b2f32", ("ine", a, 0))),
    # 1 + 1 is no boolean.
    (("iadd", ("b2i", "a@1"), ("b2i", "b@1")), ("b2i", ("ior", a, b))),
    # The mask keeps the other half.
    (("unpack_32_2x16_split_y", ("iand", a, 0xFFFF)), ("unpack_32_2x16_split_y", a)),
]
