"""Merging two shifts into one, as Mesa did from 2019 to 2022. The mask should be `s - 1`."""

NIRVERIFY_DIALECT = "19.2"
a, b, c = "a", "b", "c"

rules = []
for s in (8, 16, 32, 64):
    mask = (1 << s) - 1
    total = ("iadd", ("iand", b, mask), ("iand", c, mask))
    in_bounds = ("ult", total, s)
    rules += [
        ((f"ishl@{s}", ("ishl", a, "#b"), "#c"), ("bcsel", in_bounds, ("ishl", a, ("iadd", b, c)), 0)),
        ((f"ushr@{s}", ("ushr", a, "#b"), "#c"), ("bcsel", in_bounds, ("ushr", a, ("iadd", b, c)), 0)),
        ((f"ishr@{s}", ("ishr", a, "#b"), "#c"), ("ishr", a, ("imin", total, s - 1))),
    ]
