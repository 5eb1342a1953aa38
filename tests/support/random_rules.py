"""Random rules with at most 16 input bits. The replacement is the search after some rewrites, most of them sound."""

from hypothesis import strategies as st

from nirverify.rules.parse import PASTED
from nirverify.rules.pasted import evaluate_pasted


def _laws(text):
    return [evaluate_pasted(f"({line})", PASTED) for line in text.strip().splitlines()]


# Each pairs two forms over x, y and z. Some hold only for most values.
INTEGER_LAWS = _laws("""
('iadd', x, y), ('iadd', ('ixor', x, y), ('ishl', ('iand', x, y), 1))
('iadd', x, ('iadd', y, z)), ('isub', ('iadd', z, x), ('ineg', y))
('isub', x, y), ('inot', ('iadd', ('inot', x), y))
('imul', x, ('iadd', y, z)), ('iadd', ('imul', x, y), ('imul', z, x))
('imul', x, y), ('iadd', ('imul', ('iand', x, y), y), ('imul', ('iand', x, ('inot', y)), y))
('iand', x, y), ('inot', ('ior', ('inot', x), ('inot', y)))
('ior', x, y), ('iadd', ('iand', x, ('inot', y)), y)
('ixor', x, y), ('isub', ('ior', x, y), ('iand', x, y))
('ineg', x), ('imul', x, -1)
('iabs', x), ('imul', x, ('isign', x))
('imin', x, y), ('bcsel', ('ilt', x, y), x, y)
('umax', x, y), ('iadd', ('usub_sat', x, y), y)
('umod', x, y), ('bcsel', ('ieq', y, 0), 0, ('isub', x, ('imul', ('udiv', x, y), y)))
('irem', x, y), ('irem', x, ('iabs', y))
('uadd_sat', x, y), ('iadd', ('umin', x, ('inot', y)), y)
('uhadd', x, y), ('iadd', ('iand', x, y), ('ushr', ('ixor', x, y), 1))
('ishl', x, ('u2u32', y)), ('imul', x, ('ishl', 1, ('u2u32', y)))
('ishr', x, ('u2u32', y)), ('inot', ('ishr', ('inot', x), ('u2u32', y)))
('udiv', x, y), ('idiv', x, y)
('imax', x, y), ('ineg', ('imin', ('ineg', x), ('ineg', y)))
('imod', x, y), ('irem', x, y)
('idiv', x, y), ('ineg', ('idiv', ('ineg', x), y))
('imul_high', x, y), ('umul_high', x, y)
('iadd_sat', x, y), ('isub_sat', x, ('ineg', y))
('ushr', x, ('u2u32', y)), ('udiv', x, ('ishl', 1, ('u2u32', y)))
""")
FLOAT_LAWS = _laws("""
('fadd', x, y), ('fsub', x, ('fneg', y))
('fsub', x, y), ('fneg', ('fsub', y, x))
('fmul', x, y), ('fneg', ('fmul', ('fneg', x), y))
('fmul', x, 2.0), ('fadd', x, x)
('fmul', x, ('fmul', y, z)), ('fmul', ('fmul', x, y), z)
('fneg', x), ('fmul', x, -1.0)
('fabs', x), ('fmax', x, ('fneg', x))
('fmin', x, y), ('fneg', ('fmax', ('fneg', x), ('fneg', y)))
('fmax', x, y), ('bcsel', ('flt', x, y), y, x)
('fsat', x), ('fmin', ('fmax', x, 0.0), 1.0)
('ffloor', x), ('fneg', ('fceil', ('fneg', x)))
('ftrunc', x), ('bcsel', ('flt', x, 0.0), ('fceil', x), ('ffloor', x))
('fround_even', x), ('ffloor', ('fadd', x, 0.5))
('fceil', x), ('fround_even', ('fceil', x))
""")


def _match(form, tree, bound):
    if isinstance(form, str):
        return repr(bound.setdefault(form, tree)) == repr(tree)
    if not isinstance(form, tuple) or not isinstance(tree, tuple):
        return repr(form) == repr(tree)
    return form[0] == tree[0] and all(_match(*pair, bound) for pair in zip(form[1:], tree[1:], strict=True))


def _filled(form, value_of):
    if isinstance(form, tuple):
        return form[0], *(_filled(source, value_of) for source in form[1:])
    return value_of(form) if isinstance(form, str) else form


def _sized(tree, width):
    """Literals and shift counts alone would leave some widths open."""
    if not isinstance(tree, tuple):
        return f"{tree}@{width}" if isinstance(tree, str) else tree
    has_width = tree[0] not in ("u2u32", "ieq", "ilt", "flt")
    return f"{tree[0]}@{width}" if has_width else tree[0], *(_sized(source, width) for source in tree[1:])


@st.composite
def rules(draw, laws, width, variables, literals):
    def grown(depth):
        if depth == 0 or (depth < 3 and draw(st.integers(0, 2)) == 0):
            return draw(st.sampled_from(variables) if draw(st.integers(0, 3)) < 3 else literals)
        parts = {}
        return _filled(
            draw(st.sampled_from(laws))[0], lambda x: parts[x] if x in parts else parts.setdefault(x, grown(depth - 1))
        )

    def rewritten(tree):
        if not isinstance(tree, tuple):
            return draw(literals) if not isinstance(tree, str) and draw(st.integers(0, 15)) == 15 else tree
        fitting = [(new, bound) for old, new in laws if _match(old, tree, bound := {})]
        if fitting and draw(st.integers(0, 2)) < 2:
            new, bound = draw(st.sampled_from(fitting))
            return _filled(new, {name: rewritten(part) for name, part in bound.items()}.get)
        return tree[0], *map(rewritten, tree[1:])

    search = grown(3)
    return _sized(search, width), _sized(rewritten(search), width)


def integer_rules(width):
    edges = [0, 1, -1, 2, 3, -4, 7, 8, width - 1, width, 1 << width - 1, (1 << width - 1) - 1]
    return rules(INTEGER_LAWS, width, ["a", "b"][: 16 // width], st.sampled_from(edges) | st.integers(0, 2**width - 1))


def half_rules():
    return rules(
        FLOAT_LAWS, 16, ["a"], st.sampled_from([1.0, 0.0, -0.0, -1.0, 2.0, 0.5, 3.0, 1024.0, 65504.0, 2.0**-14])
    )
