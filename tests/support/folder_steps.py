"""Compound opcodes composed from single calls of Mesa's folder, so that each step rounds and flushes on its own."""

from functools import partial, reduce

import numpy as np

from nirverify.semantics.machine import DEFAULT_MODE, FloatMode
from tests.support.opcode_cases import as_bits, as_floats


class Steps:
    """Arithmetic on arrays of bits of one size. It goes around the folder's own faults in sums."""

    def __init__(self, mesa, size, mode):
        self.mesa, self.size, self.mode = mesa, size, mode

    def fold(self, name, *sources, size=None, mode=None):
        sources = np.broadcast_arrays(*sources)
        return self.mesa.fold_lanes(name, size or self.size, sources, mode or self.mode)[0][:, 0]

    def number(self, value):
        return as_bits([value], self.size)

    def _through_doubles(self, name, *sources):
        wide = [self.fold("f2f64", x, mode=FloatMode(self.mode.flush - {64})) for x in sources]
        rounding = FloatMode(rtz=frozenset({64} if self.size in self.mode.rtz else ()))
        return self.fold(f"f2f{self.size}", self.fold(name, *wide, size=64, mode=rounding), size=64)

    def _sum(self, name, sources, through_doubles):
        nearest = self.fold(name, *sources, mode=FloatMode(self.mode.flush))
        result = self._through_doubles(name, *sources) if through_doubles else self.fold(name, *sources)
        return np.where((as_floats(result, self.size) == 0) & (as_floats(nearest, self.size) == 0), nearest, result)

    def add(self, a, b):
        return self._sum("fadd", (a, b), self.size == 32 and 32 in self.mode.rtz)

    def fma(self, a, b, c):
        return self._sum("ffma", (a, b, c), self.size == 16 and 16 not in self.mode.rtz)

    def sub(self, a, b):
        return self.add(a, self.fold("fneg", b))

    def mul(self, a, b):
        return self.fold("fmul", a, b)

    def widen(self, x, source_size):
        return self.fold(f"f2f{self.size}", x, size=source_size)

    def dot(self, a, b):
        return reduce(self.add, reversed(list(map(self.mul, a.T, b.T))))

    def homogeneous_dot(self, a, b):
        return reduce(self.add, [*map(self.mul, a.T, b.T), b.T[3]])

    def remainder(self, a, b, rounding):
        return self.sub(a, self.mul(b, self.fold(rounding, self.fold("fdiv", a, b))))

    def accumulate(self, a, b, total):
        return reduce(lambda total, pair: self.fma(*pair, total), zip(a, b, strict=True), total)

    def from_bytes(self, word, decoder):
        return [self.fold(decoder, word >> np.uint64(low) & np.uint64(0xFF)) for low in range(0, 32, 8)]

    def byte_dot(self, a, b, c, left, right):
        return self.accumulate(self.from_bytes(a, left), self.from_bytes(b, right), c)

    def cube(self, direction):
        """Only twice the major axis is computed."""
        result = self.mesa.fold_lanes("cube_amd", 32, [direction], self.mode)[0]
        overflowed = np.isinf(as_floats(result[:, 2], 32)) & np.isfinite(as_floats(direction, 32)).all(1)
        result[:, 2] -= overflowed & (32 in self.mode.rtz)
        return result


def _bfloat_dot(steps, a, b):
    single = Steps(steps.mesa, 32, DEFAULT_MODE)
    return single.fold("f2bf", single.dot(a << np.uint64(16), b << np.uint64(16)))


def _bfloat_accumulate(steps, a, b, total):
    """The sums are flushed, and the bfloat16 factors are not."""
    unflushed = Steps(steps.mesa, 32, FloatMode(rtz=steps.mode.rtz))
    for x, y in zip(a.T << np.uint64(16), b.T << np.uint64(16), strict=True):
        total = unflushed.fma(x, y, steps.fold("fcanonicalize", total))
    return steps.fold("fcanonicalize", total)


def _pack(steps, parts, signed):
    width, wide = 32 // parts.shape[1], Steps(steps.mesa, max(steps.size, 32), steps.mode)
    packed = 0
    for index, part in enumerate(parts.T):
        x = wide.widen(part, steps.size)
        x = wide.fold("fsat_signed" if signed else "fsat", wide.fold("fadd", x, wide.number(0), mode=DEFAULT_MODE))
        code = wide.fold("f2i32", wide.fold("fround_even", wide.mul(x, wide.number((1 << width - signed) - 1))))
        packed |= (code & np.uint64((1 << width) - 1)) << np.uint64(index * width)
    return packed


def _unpack(steps, word, width, signed):
    codes = word.astype("<u4").view(f"<{'i' if signed else 'u'}{width // 8}").reshape(len(word), -1)
    quotients = as_bits(np.maximum(codes / ((1 << width - signed) - 1), -1), 64)
    return np.stack([steps.fold("f2f32", column, size=64) for column in quotients.T], 1)


def _zeroing_fma(steps, a, b, c):
    zero = (as_floats(steps.fold("fcanonicalize", a), 32) == 0) | (as_floats(steps.fold("fcanonicalize", b), 32) == 0)
    return np.where(zero, steps.add(steps.number(0), c), steps.fma(a, b, c))


def _scaled(function, factor):
    return lambda s, x: s.fold(function, s.fold("fmul", x, s.number(factor), mode=FloatMode(s.mode.flush)))


COMPOSED = {
    "fadd": Steps.add,
    "fsub": Steps.sub,
    "ffma": Steps.fma,
    "ffma_weak": Steps.fma,
    "ffmaz": _zeroing_fma,
    "fmad": lambda s, a, b, c: s.add(s.mul(a, b), c),
    "fmadz": lambda s, a, b, c: s.add(s.fold("fmulz", a, b), c),
    "flrp": lambda s, a, b, t: s.add(s.mul(a, s.sub(s.number(1), t)), s.mul(b, t)),
    "ffract": lambda s, x: s.sub(x, s.fold("ffloor", x)),
    "fmod": partial(Steps.remainder, rounding="ffloor"),
    "frem": partial(Steps.remainder, rounding="ftrunc"),
    "fdph": Steps.homogeneous_dot,
    "fdph_replicated": Steps.homogeneous_dot,
    "cube_amd": Steps.cube,
    "f16dot2_fadd": lambda s, a, b, c: s.accumulate(*([s.widen(x, 16) for x in v.T] for v in (a, b)), c),
    "bfdot2_fadd": _bfloat_accumulate,
    "e4m3fn_dot4_fadd": partial(Steps.byte_dot, left="e4m3fn2f", right="e4m3fn2f"),
    "e5m2_dot4_fadd": partial(Steps.byte_dot, left="e5m22f", right="e5m22f"),
    "e4m3fn_e5m2_dot4_fadd": partial(Steps.byte_dot, left="e4m3fn2f", right="e5m22f"),
    "fexp2": lambda s, x: s.fold("fpow", s.number(2), x),
    "fsin_normalized_2_pi": _scaled("fsin", 6.2831853),
    "fcos_normalized_2_pi": _scaled("fcos", 6.2831853),
    "fsin_mdg": _scaled("fsin", np.pi),
    "fcos_mdg": _scaled("fcos", np.pi),
    "fsin_agx": _scaled("fsin", 6.2831853 / 4),
}
COMPOSED |= {f"fsum{count}": lambda s, parts: reduce(s.add, parts.T) for count in (2, 3, 4)}
for count in (2, 3, 4, 5, 8, 16):
    COMPOSED |= {f"fdot{count}": Steps.dot, f"fdot{count}_replicated": Steps.dot, f"bfdot{count}": _bfloat_dot}
for kind, signed in (("snorm", True), ("unorm", False)):
    for shape, width in (("2x16", 16), ("4x8", 8)):
        COMPOSED[f"pack_{kind}_{shape}"] = partial(_pack, signed=signed)
        COMPOSED[f"unpack_{kind}_{shape}"] = partial(_unpack, width=width, signed=signed)


def composed(mesa, case):
    sources = [source if source.shape[1] > 1 else source[:, 0] for source in case.sources]
    return COMPOSED[case.opcode.name](Steps(mesa, case.size, case.mode), *sources)
