"""Shifts, which read only the low bits of their count, and `bitfield_reverse`."""

NIRVERIFY_DIALECT = "26.2"
a, b, c = "a", "b", "c"

optimizations: list[tuple[object, ...]] = [
    (("ishr", -1, a), -1),
    (("ushr@32", ("ishl", a, "#b"), b), ("iand", a, ("ushr", -1, b))),
    (("ishl@32", ("ushr", a, "#b"), b), ("iand", a, ("ishl", -1, b))),
    (("ushr@32", ("ishr", a, b), 31), ("ushr", a, 31)),
    # In an address, these bring the constants together.
    (("ishl@32", ("imul", "a(is_not_const)", "#b"), "#c"), ("imul", a, ("ishl", b, c))),
    (("ishl@32", ("iadd(is_used_once)", "a(is_not_const)", "#b"), "#c"), ("iadd", ("ishl", a, c), ("ishl", b, c))),
]

for shift in ("ishl", "ishr", "ushr"):
    optimizations += [
        ((shift, a, 0), a),
        ((shift, 0, a), 0),
        ((f"{shift}@32", a, ("iand", b, 31)), (shift, a, b)),
    ]

# Two shifts may add up to the width or more, which one shift cannot express.
for width in (8, 16, 32, 64):
    total = ("iadd", ("iand", b, width - 1), ("iand", c, width - 1))
    in_bounds = ("ult", total, width)
    for shift in ("ishl", "ushr"):
        merged = ("bcsel", in_bounds, (shift, a, ("iadd", b, c)), 0)
        optimizations.append(((f"{shift}@{width}", (shift, a, "#b"), "#c"), merged))
    optimizations.append(((f"ishr@{width}", ("ishr", a, "#b"), "#c"), ("ishr", a, ("imin", total, width - 1))))


def reversed_by_hand(name: str) -> tuple[object, ...]:
    """Swaps the halves, then the bytes, nibbles, pairs and bits."""
    word: tuple[object, ...] = ("ior", ("ishl", name, 16), ("ushr", name, 16))
    for step, low in ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        word = ("ior", ("ishl", ("iand", word, low), step), ("ushr", ("iand", word, low << step), step))
    return ("ior(many-comm-expr)", *word[1:])


optimizations += [
    (reversed_by_hand("a@32"), ("bitfield_reverse", a), "!options->lower_bitfield_reverse"),
    (("bitfield_reverse@32", ("bitfield_reverse", a)), a),
]
