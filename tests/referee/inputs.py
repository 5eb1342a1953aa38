"""Corner and random values for a shader's inputs."""

import math
from functools import cache

import numpy as np

from nirverify.rules.parse import parse_rule
from nirverify.semantics.dialect import Dialect
from tests.referee.library import user_of
from tests.referee.shader import FLOAT_SIZES, Instance, Value, float_bits
from tests.referee.tables import Table

DIALECT = Dialect.of((26, 2))
_SMALL = (0.0, 0.0, 1.0, 1.0, 2.0, 0.5, 3.0, 4.0, 1.5, 0.25, 0.75, 2.5, 5.0, 8.0)
_EDGES = (0.1, 1 / 3, 1.0007, 0.99999999, 127.5, 255.0, 256.0, 1e3, 2049.0, 65504.0, 65520.0, 1e-7, 1e30, 1e-30)
_READERS = {"float": "fmul", "int": "imin", "uint": "umin", "bool": "umin"}
PRODUCED = ("is_fmul", "is_created_as_float")


def _patterns(numbers, bits):
    with np.errstate(over="ignore"):
        return np.asarray(numbers, f"f{bits // 8}").view(f"u{bits // 8}").astype(np.uint64)


def floats_of(patterns, bits):
    return patterns.astype(f"u{bits // 8}").view(f"f{bits // 8}")


@cache
def corners(bits, is_float):
    if is_float:
        limits = np.finfo(f"f{bits // 8}")
        tiny, least, eps = float(limits.tiny), float(limits.smallest_subnormal), float(limits.eps)
        numbers = [
            *_SMALL,
            *_EDGES,
            0.0,
            tiny,
            least,
            tiny - least,
            1.5 * tiny,
            float(limits.max),
            1 + eps,
            1 - eps / 2,
        ]
        numbers += [eps / 2, 0.5 / eps + 0.5, 1 / eps, 2 / eps, 2.0**15, 2.0**31, 2.0**32, 2.0**63]
        numbers += [math.inf] * 4 + [math.nan] * 2
        return _patterns([*numbers, *(-x for x in numbers)], bits)
    numbers = [0, 0, 1, *range(9), 12, 24, 200, 0x55555555_55555555, 0xFF00, 0xFFFF0000, 0xFF << 24]
    numbers += [
        (1 << shift) + step for shift in (4, 5, 6, 7, 8, 15, 16, 23, 24, 31, 32, bits - 1) for step in (-1, 0, 1)
    ]
    return np.array([x % (1 << bits) for x in (*numbers, *(-x for x in numbers[2:]))], np.uint64)


@cache
def _pool(bits, is_float):
    random = np.random.default_rng(bits)
    parts = [np.resize(corners(bits, is_float), 600), random.integers(0, 1 << bits, 100, np.uint64)]
    if is_float:
        parts += [_patterns(random.normal(0, 3, 150), bits), _patterns(random.integers(-8, 9, 150) / 2, bits)]
    else:
        parts.append(random.integers(0, min(1 << bits, 66), 150, np.uint64))
        parts += [corners(bits, True)] if bits in FLOAT_SIZES else []
    return np.concatenate(parts)


def near(literals, bits):
    """The literals of a rule and their neighbours, at one size."""
    patterns = [
        float_bits(x, bits) if isinstance(x, float) else int(x)
        for x in literals
        if bits in FLOAT_SIZES or not isinstance(x, float)
    ]
    return np.array([(x + step) % (1 << bits) for x in patterns for step in (0, 0, 1, -1)], np.uint64)


@cache
def admitted(library, condition, base, controls, bits):
    """The constants that Mesa's own condition accepts under such a reader. None if it accepts an unknown value."""
    rule = parse_rule(((_READERS[base], f"a({condition})", "b"), "b"), DIALECT)
    table = Table(library, rule)
    instance = Instance(library.opcodes, rule, (bits,), 1, lambda _: controls)
    user, operand = user_of(instance.root, ""), instance.inputs["a"].value
    if condition in PRODUCED or library.rewrite(table, user):
        return None
    return np.array(
        [
            x
            for x in np.concatenate([corners(bits, base == "float"), _pool(bits, base == "float")[600::12]]).tolist()
            if library.rewrite(table, user, 0, {operand: Value("constant", bits, 1, constants=(x,))})
        ],
        np.uint64,
    )


def draw(random, shape, bits, base, literals, earlier):
    """Some inputs repeat or negate an earlier one, since cancellation and equality are rare by chance."""
    if base == "bool" or bits == 1:
        return random.integers(0, 2, shape, np.uint64) * np.uint64((1 << bits) - 1)
    pool = _pool(bits, base == "float")
    if len(literals):
        pool = np.concatenate([pool, literals[np.arange(160) % len(literals)]])
    values = pool[random.integers(0, len(pool), shape)]
    if earlier:
        other, share = earlier[random.integers(len(earlier))][0], shape[1] // 10
        start = random.integers(shape[1] - 2 * share)
        same, opposite = slice(start, start + share), slice(start + share, start + 2 * share)
        values[:, same] = other[same]
        values[:, opposite] = other[opposite] ^ np.uint64(1 << bits - 1) if base == "float" else -other[opposite]
    return values & np.uint64((1 << bits) - 1)


def tamed(random, values, bits, infinite, nan):
    """Replaces what real arithmetic says nothing about with small numbers."""
    numbers = np.abs(floats_of(values, bits))
    with np.errstate(invalid="ignore"):
        wild = (numbers > 0) & (numbers < np.finfo(numbers.dtype).tiny)
        wild |= np.isinf(numbers) & (not infinite) | np.isnan(numbers) & (not nan)
    return np.where(wild, _patterns(random.integers(-8, 9, values.shape) / 2, bits), values)


def ordinary(random, count, bits):
    return random.integers(0, 2, count, np.uint64) if bits == 1 else _patterns(random.normal(0.8, 2, count), bits)
