"""The steps that a table of transfer functions covers, and what opcodes are seen to do on members of each class."""

import itertools
from collections import defaultdict
from functools import cache

import numpy as np

from nirverify.analysis.ranges.classes import class_of, lifted
from nirverify.analysis.ranges.proof import Evaluation
from nirverify.analysis.ranges.steps import MULTIPLYING, NARROWING, Factors, Step
from nirverify.semantics.machine import FLOAT_SIZES, FloatMode, Machine
from nirverify.semantics.opcodes import opcodes_of
from nirverify.smt.corners import corner_bits
from nirverify.terms import FLOATS, softfloat
from nirverify.terms.vector import evaluate_lanes

ALL_SIZES = frozenset(FLOAT_SIZES)
MODES = [FloatMode(flush, rtz) for flush in (frozenset(), ALL_SIZES) for rtz in (frozenset(), ALL_SIZES)]
SOURCE_SIZES = {"float": FLOAT_SIZES, "int": (1, 8, 16, 32, 64), "uint": (1, 8, 16, 32, 64), "bool": (1, 32)}


def steps_of(name, dialect):
    """Every size, relation of the factors and reading that the opcode can have; without nsz."""
    opcode = opcodes_of(dialect)[name]
    first, output = opcode.inputs[0], opcode.output
    sizes = [first.bits] if first.bits else SOURCE_SIZES[first.base]
    for size, factors, rtz, reading in itertools.product(
        sizes,
        Factors if name in MULTIPLYING else [Factors.UNRELATED],
        (False, True) if name in NARROWING else [False],
        ["float"] if output.base == "float" else ["float", "int", "uint"],
    ):
        if reading != "float" or (output.bits or size) in FLOATS:
            yield Step(name, output.bits or size, size, factors, False, rtz, reading)


@cache
def members(bits, reading, few):
    if reading != "float":
        return corner_bits(bits, False)
    sort = FLOATS[bits]
    digits = 2.0**sort.fraction
    extra = [0.75, 1 - 1 / digits] + ([] if few else [2 - 1 / digits, 2.5, 4.0, 1 / digits, digits, 2 * digits])
    tiny = [1, (1 << sort.fraction) - 1, 1 << sort.fraction, (1 << sort.fraction) + 1]
    one = softfloat.encode(sort, 1.0)
    plain = [softfloat.encode(sort, x) for x in (0.0, 1.0, 2.0, 0.5, 1.5, 3.0, np.inf, np.nan, digits - 0.5, *extra)]
    sizes = [*plain, *tiny, one - 1, one + 1, softfloat.infinity(sort) - 1]
    return list(dict.fromkeys([size | sign for size in sizes for sign in (0, 1 << bits - 1)]))


@cache
def sightings(step, dialect):
    """For each choice of source classes, each class of result that the folder's choices give, with a witness."""
    seen = defaultdict(dict)
    for mode in MODES:
        if step.opcode in NARROWING and step.rtz != bool(mode.rtz):
            continue
        evaluation = Evaluation(step, dialect, Machine(dialect, mode))
        sources = [source[0] for source in evaluation.sources]
        free = {x: kind for x, kind in zip(sources, evaluation.types, strict=True) if x.op == "var"}
        grids = np.meshgrid(*[np.array(members(x.width, kind, len(free) > 2), np.uint64) for x, kind in free.items()])
        inputs = {x: grid.ravel() for x, grid in zip(free, grids, strict=True)}
        # The components of a vector are all alike.
        inputs |= {x: inputs[s[0]] for s in evaluation.sources for x in s if x.op == "var"}
        terms, readings = [*sources, evaluation.result], [*evaluation.types, step.reading]
        values = evaluate_lanes(terms, inputs, grids[0].size)
        classes = []
        for term, reading in zip(terms, readings, strict=True):
            distinct, places = np.unique(values[term], return_inverse=True)
            classes.append(np.array([class_of(x, term.width, reading) for x in distinct.tolist()])[places])
        keys = sum(column << 15 * index for index, column in enumerate(classes))
        for lane in np.unique(keys, return_index=True)[1].tolist():
            *given, result = [int(column[lane]) for column in classes]
            seen[tuple(given)].setdefault(result, (mode, *[int(values[term][lane]) for term in terms]))
    return seen


@cache
def sighted(step, dialect):
    """A lower bound on every sound transfer function."""
    seen = sightings(step, dialect)
    return lifted(lambda *given: sum(seen.get(given, ())))
