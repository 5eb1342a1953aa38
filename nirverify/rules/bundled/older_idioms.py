"""Rules that the grammar and the opcodes of 2026 can no longer state."""

NIRVERIFY_DIALECT = "25.1"
a = "a"

optimizations: list[tuple[object, ...]] = [
    # A 32-bit boolean is 0 or all ones.
    (("iand", "a@bool32", 1.0), ("b2f32", a)),
    (("iand", "a@bool32", 1), ("b2i32", a)),
    # Masking before unpacking
    (("unpack_half_2x16_split_x", ("iand", a, 0xFFFF)), ("unpack_half_2x16_split_x", a)),
    (("unpack_half_2x16_split_y", ("iand", a, 0xFFFF0000)), ("unpack_half_2x16_split_y", a)),
]
