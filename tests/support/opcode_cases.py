"""Inputs for an opcode at each bit size and float mode, and our results on them."""

import itertools
import math
import re
import zlib
from functools import cache
from typing import NamedTuple

import numpy as np

from nirverify.semantics.machine import DEFAULT_MODE, FLOAT_SIZES, FloatMode, Machine
from nirverify.semantics.opcode import Opcode, apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import bv
from nirverify.terms.vector import evaluate_lanes

SIZES = {"float": FLOAT_SIZES, "bool": (1, 32), "int": (1, 8, 16, 32, 64), "uint": (1, 8, 16, 32, 64)}
EVERY_MODE_ON = FloatMode(frozenset(FLOAT_SIZES), frozenset(FLOAT_SIZES))
EXHAUSTIVE_BITS, CORNER_LANES, RANDOM_LANES = 16, 16384, 16384


def mask(width):
    return np.uint64((1 << width) - 1)


def as_floats(bits, width):
    with np.errstate(invalid="ignore"):
        return bits.astype(f"u{width // 8}").view(f"f{width // 8}").astype(np.float64)


def as_bits(values, width):
    with np.errstate(all="ignore"):
        return np.asarray(values, np.float64).astype(f"f{width // 8}").view(f"u{width // 8}").astype(np.uint64)


def as_signed(bits, width):
    return (bits << np.uint64(64 - width)).view(np.int64) >> (64 - width)


@cache
def float_corners(width):
    info = np.finfo(f"f{width // 8}")
    plain = [0, 0.5, 1, 1.5, 2.5, 3, math.inf, info.max, info.tiny, info.smallest_subnormal, info.eps]
    bounds = [
        2,
        128,
        256,
        448,
        464,
        32768,
        57344,
        61440,
        65504,
        65520,
        65536,
        *np.exp2([-25, -24, -14, 31, 32, 63, 64]),
    ]
    near = [as_bits(values, width) + np.uint64(step % 2**64) for values, step in ((plain, 0), ([1, info.tiny], -1))]
    near += [as_bits(bounds, width) + np.uint64(step % 2**64) for step in (-1, 0, 1)]
    nans = [as_bits([math.nan], width), as_bits([math.inf], width) + np.uint64(1)]
    magnitudes = np.concatenate([*nans, *near]) & mask(width - 1)
    return _distinct(np.stack([magnitudes, magnitudes | np.uint64(1 << width - 1)], 1).ravel())


@cache
def integer_corners(width):
    top = 1 << width - 1
    edges = [(1 << bits) + step for bits in (5, 3, 4, 6, 7, 8, 15, 16, 23, 24, 31, 32) for step in (0, -1, 1)]
    values = [0, 1, -1, top, top - 1, top + 1, 2, 3, 4, 5, -2, *edges, *(-edge for edge in edges), 0x80008000]
    return _distinct(np.array([value % (1 << width) for value in values], np.uint64))


def _distinct(values):
    return values[np.sort(np.unique(values, return_index=True)[1])]


def corners(base, width):
    """The plainest come first."""
    return float_corners(width) if base == "float" else integer_corners(width)


def _random(random, base, width, lanes):
    uniform = random.integers(0, 2**64, lanes, np.uint64)
    kinds = [uniform, uniform % np.uint64(17), random.choice(corners(base, width), lanes)]
    if width >= 16:
        moderate = as_bits(random.standard_normal(lanes) * np.exp2(random.integers(-3, 4, lanes) ** 3), width)
        short = moderate & ~np.uint64(0) << random.integers(0, width * 3 // 4, lanes, np.uint64)  # makes ties
        kinds += [moderate, short, as_bits(random.uniform(-1.1, 1.1, lanes), width)]
        greatest = random.choice([127, 255, 32767, 65535], lanes)
        kinds.append(as_bits((random.integers(-greatest, greatest) + 0.5) / greatest, width))  # between two norm codes
    if base != "float":
        kinds += [uniform >> random.integers(0, 64, lanes, np.uint64), uniform % np.uint64(width + 2)]
        kinds.append(-(uniform % np.uint64(300)))
        for pool, step in ((integer_corners(8), 8), (integer_corners(16), 16), (float_corners(16), 16)):
            kinds.append(sum(random.choice(pool, lanes) << np.uint64(low) for low in range(0, 64, step)))
    return np.choose(random.integers(0, len(kinds), lanes), kinds) & mask(width)


def _grid(pools):
    return [axis.ravel() for axis in np.meshgrid(*pools)]


def inputs(opcode, size):
    """An array [lane, component] for each source: every input where they are few, or else corners and random ones."""
    slots = [(kind.base, kind.bits or size) for kind in opcode.inputs for _ in range(kind.components or 1)]
    if sum(width for _, width in slots) <= EXHAUSTIVE_BITS:
        columns = _grid([np.arange(1 << width, dtype=np.uint64) for _, width in slots])
    else:
        random = np.random.default_rng(zlib.crc32(f"{opcode.name} {size}".encode()))
        lanes = RANDOM_LANES // (1 if len(slots) <= 4 else 8)
        columns = [_random(random, *slot, lanes) for slot in slots]
        half = len(slots) // 2
        if half and slots[:half] == slots[half : 2 * half]:  # equal operands, and neighbours, are rare by chance
            alike = random.random(lanes) < 0.2
            for first, second, (_, width) in zip(columns[:half], columns[half:], slots, strict=False):
                nudge = random.choice(np.array([0] * 4 * half + [1, 1 << width - 1], np.uint64), lanes)
                second[alike] = (first ^ nudge)[alike]
        if len(slots) <= 4:
            each = int(CORNER_LANES ** (1 / len(slots)))
            columns = map(np.concatenate, zip(_grid([corners(*slot)[:each] for slot in slots]), columns, strict=True))
    remaining = iter(columns)
    return [np.stack(list(itertools.islice(remaining, kind.components or 1)), 1) for kind in opcode.inputs]


def sizes(opcode):
    choices = [set(SIZES[kind.base]) for kind in (opcode.output, *opcode.inputs) if not kind.bits]
    return sorted(set.intersection(*choices)) if choices else [32]


def modes(opcode, size):
    """Every mode of the float sizes that it reads or writes, and all modes at once for those that it should ignore."""
    used = {kind.bits or size for kind in (opcode.output, *opcode.inputs) if kind.base == "float"}
    used |= {16} if "half" in opcode.name else set()
    subsets = [frozenset(subset) for count in range(len(used) + 1) for subset in itertools.combinations(used, count)]
    return [*itertools.starmap(FloatMode, itertools.product(subsets, subsets)), EVERY_MODE_ON]


class Case(NamedTuple):
    opcode: Opcode
    size: int
    sources: list  # of arrays [lane, component]
    mode: FloatMode = DEFAULT_MODE

    @property
    def result_width(self):
        return self.opcode.output.bits or self.size

    def width(self, index):
        return self.opcode.inputs[index].bits or self.size

    def bits(self, index):
        return self.sources[index][:, 0]

    def signed(self, index):
        return as_signed(self.bits(index), self.width(index))

    def floats(self, index):
        return as_floats(self.bits(index), self.width(index))

    def terms(self, machine):
        """Our outcomes over variables, and each variable's lanes."""
        variables = [
            [bv.var(f"src{index}.{component}", self.width(index)) for component in range(source.shape[1])]
            for index, source in enumerate(self.sources)
        ]
        lanes = dict(zip(itertools.chain(*variables), itertools.chain(*(x.T for x in self.sources)), strict=True))
        return apply(self.opcode, machine, self.size, variables), lanes

    def ours(self, dialect):
        """Our bits, and whether they are undefined, both [lane, component]."""
        outcomes, lanes = self.terms(Machine(dialect, self.mode))
        values = evaluate_lanes([term for outcome in outcomes for term in outcome[:2]], lanes, len(self.sources[0]))
        return tuple(np.stack([values[term] for term in terms], 1) for terms in list(zip(*outcomes, strict=True))[:2])

    def describe(self, lane):
        sources = ", ".join(" ".join(map(hex, source[lane])) for source in self.sources)
        return f"{self.opcode.name}@{self.size}({sources}) in mode {self.mode}"


def example(fault, dialect):
    """The input that a listed fault names."""
    name, size, sources, rtz = re.fullmatch(r"(\w+)@(\d+) ([^[]+)(?:\[rtz(\d+)\])?", fault.example).groups()
    arrays = [np.array([[int(bits, 16) for bits in source.split()]], np.uint64) for source in sources.split(",")]
    return Case(opcodes_of(dialect)[name], int(size), arrays, FloatMode(rtz=frozenset([int(rtz)] if rtz else [])))


def as_text(bits, undefined):
    """The first lane of a result, as the list of faults writes it."""
    return "undefined" if undefined[0].any() else " ".join(f"{component:x}" for component in bits[0])


def cases(opcode):
    for size in sizes(opcode):
        sources = inputs(opcode, size)
        yield from (Case(opcode, size, sources, mode) for mode in modes(opcode, size))
