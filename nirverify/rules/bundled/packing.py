"""Packing, unpacking and changes of width."""

NIRVERIFY_DIALECT = "26.2"
a, b = "a", "b"

optimizations: list[tuple[object, ...]] = [
    (("unpack_64_2x32", ("pack_64_2x32", a)), a),
    (("pack_64_2x32", ("unpack_64_2x32", a)), a),
    (("u2u32", ("u2u64", "a@32")), a),
    (("i2i32", ("i2i64", "a@32")), a),
    (("u2u16", ("u2u32", "a@16")), a),
    (("i2i16", ("i2i32", "a@16")), a),
    (("u2u32", ("u2u16", "a@8")), ("u2u32", a)),
    (("i2i32", ("i2i16", "a@8")), ("i2i32", a)),
    (("f2i32", ("ftrunc", "a@32")), ("f2i32", a)),
    (("extract_u8", ("iand", "a@32", 0xFF), 0), ("extract_u8", a, 0)),
    (("extract_u16", ("iand", "a@32", 0xFFFF), 0), ("extract_u16", a, 0)),
    (("iand", ("ushr", "a@32", 24), 0xFF), ("ushr", a, 24)),
    (("iand", ("ushr", "a@32", 16), 0xFFFF), ("ushr", a, 16)),
    # Masking before unpacking
    (("u2u8", ("iand", "a@32", 0xFF)), ("u2u8", a)),
    (("u2u16", ("iand", "a@32", 0xFFFF)), ("u2u16", a)),
]

for half in (16, 32):
    pack, unpack = f"pack_{2 * half}_2x{half}_split", f"unpack_{2 * half}_2x{half}_split"
    low = (1 << half) - 1
    optimizations += [
        ((f"{unpack}_x", (pack, a, b)), a),
        ((f"{unpack}_y", (pack, a, b)), b),
        ((pack, (f"{unpack}_x", a), (f"{unpack}_y", a)), a),
        ((f"{unpack}_x", ("iand", a, low)), (f"{unpack}_x", a)),
        ((f"{unpack}_y", ("iand", a, low << half)), (f"{unpack}_y", a)),
    ]
