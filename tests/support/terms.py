"""Random terms, built both as written and through the simplifying constructors."""

from nirverify.smt.corners import corner_bits
from nirverify.terms import BOOL, FLOATS, core, fp
from nirverify.terms.core import ROUNDING, bits, intern

WIDTHS = (1, 8, 16, 32, 64)
MODES = (fp.RNE, fp.RTZ, fp.RTP, fp.RTN)


def shapes(sort):
    """Each way to make the sort: an operator, its operands' sorts and its parameter."""
    yield "ite", (BOOL, sort, sort), None
    if sort == BOOL:
        yield from [("bool.not", (BOOL,), None), ("eq", (BOOL, BOOL), None)]
        yield from [(op, (BOOL, BOOL), None) for op in ("bool.and", "bool.or")]
        for width in (8, 32):
            yield from [(op, (bits(width),) * 2, None) for op in ("eq", "bv.ult", "bv.slt", "bv.smulo")]
        for kind in FLOATS.values():
            yield from [(op, (kind, kind), None) for op in ("eq", "fp.lt", "fp.eq")]
            yield from [(f"fp.is_{name}", (kind,), None) for name in ("nan", "inf", "zero", "negative", "subnormal")]
    elif sort.kind == "bv":
        for name in ["add", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "urem", "sdiv", "srem"]:
            yield f"bv.{name}", (sort, sort), None
        yield from [("bv.neg", (sort,), None), ("bv.not", (sort,), None)]
        if sort.width > 8:
            half = bits(sort.width // 2)
            yield from [("bv.concat", (half, half), None), ("bv.sext", (half,), sort.width)]
            yield "fp.to_bits", (FLOATS[sort.width], sort), None
        for low in (0, 3, sort.width) if sort.width < 64 else ():
            yield "bv.extract", (bits(max(8, 2 * sort.width)),), (low + sort.width - 1, low)
    elif sort.kind == "fp":
        yield from [("fp.neg", (sort,), None), ("fp.abs", (sort,), None), ("fp.flush", (BOOL, sort), None)] * 2
        yield from [(op, (ROUNDING, sort, sort), None) for op in ("fp.add", "fp.mul", "fp.add", "fp.mul", "fp.div")]
        yield from [("fp.fma", (ROUNDING, sort, sort, sort), None), ("fp.integral", (ROUNDING, sort), None)]
        yield "fp.from_bits", (bits(sort.width),), sort
        yield from [("fp.convert", (ROUNDING, other), sort) for other in FLOATS.values() if other != sort]
        yield from [
            ("fp.from_integer", (ROUNDING, bits(w)), (sort, s)) for w, s in ((8, True), (32, False), (64, True))
        ]


def random_term(rng, sort, depth):
    """A term that no constructor has simplified."""
    if depth and rng.random() < 0.85:
        op, sorts, value = rng.choice(list(shapes(sort)))
        return intern(op, sort, tuple(random_term(rng, operand, depth - 1) for operand in sorts), value)
    if sort == ROUNDING:
        return rng.choice(MODES + MODES[:2])
    if sort.kind == "fp":
        encoding = random_term(rng, bits(sort.width), 0)
        if encoding.is_const:
            return fp.from_bits(core.const(encoding.sort, rng.choice(corner_bits(sort.width, True)[:12])))
        return intern("fp.from_bits", sort, (encoding,), sort)
    if rng.random() < 0.7:
        return core.var(f"{rng.choice('ab')}{sort.width}", sort)
    return core.const(sort, rng.random() < 0.5 if sort == BOOL else rng.choice(corner_bits(sort.width, False)[:12]))


def simplified(root):
    done = {}
    for term in core.walk(root):
        args = [done[arg] for arg in term.args] + [term.value] * (term.value is not None)
        done[term] = core.BUILDERS[term.op](*args) if term.args else term
    return done[root]
