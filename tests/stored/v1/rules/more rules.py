rules = [
    (("fadd", "a", 0.0), "a"),
    (("~fmul", "a", 0.0), 0.0),
    (("ior", "a", "a"), "a", 'is_named("a//b")'),
    (("fsub@32", "a", "b"), ("fadd", "a", "b")),
]
