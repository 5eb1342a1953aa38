"""Under AS_MESA, the analysis answers as Mesa's own does."""

import math
import random

import pytest

from nirverify.analysis.policy import AS_MESA, PROVED
from nirverify.analysis.ranges import RangeAnalysis, mesa_classes
from nirverify.analysis.ranges.classes import NAN, class_of, named
from nirverify.ir import read_dump
from nirverify.ir.instruction import PRESERVE
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import DEFAULT_MODE
from nirverify.semantics.opcodes import native_opcodes, opcodes_of
from nirverify.terms import FLOATS, softfloat
from tests.support.range_shaders import Line, ask_mesa, build, defined_among, generate, questions
from tests.support.ranges import MODES

NEW, OLD = Dialect.of((26, 2)), Dialect.of((25, 1))
MESA_BITS = [*map(named, "IWOSZzsowin"), mesa_classes.FRACTIONAL]


def in_our_bits(mask):
    return sum(ours for bit, ours in enumerate(MESA_BITS) if mask >> bit & 1)


def compare(mesa, seeds):
    """Returns how many masks and how many conditions agreed."""
    conditions = sorted(mesa.run(defined_among, RangeAnalysis(NEW, AS_MESA).conditions))
    unmodelled = ["ffma_weak", "fcanonicalize", "fdiv", "fmod", "vec3", "iadd", "f2fmp", "fsat_signed", "slt", "flt"]
    names = [*sorted(mesa_classes.TRANSFERS.keys() & native_opcodes(NEW)), *unmodelled]
    names += ["fadd", "fmul", "fmulz", "ffma", "fmin", "fmax", "fsat", "fneg", "bcsel"] * 4
    masks = 0
    for seed in seeds:
        lines, mode = generate(random.Random(seed), names, NEW), MODES[seed % 4]
        values, analysis = build(lines), RangeAnalysis(NEW, AS_MESA, mode)
        answers = mesa.run(ask_mesa, lines, conditions, mode)
        for (place, index, swizzle), (mask, held) in zip(questions(lines), answers, strict=True):
            source = values[place].sources[index].value
            assert analysis.domain.range_of((source, "float", ())) == in_our_bits(mask), (seed, source)
            assert {name for name in conditions if analysis.holds(name, values[place], index, swizzle)} == held
            masks += 1
    return masks, masks * len(conditions)


def test_masks_and_conditions_are_those_of_mesa_26(mesa):
    masks, conditions = compare(mesa, range(400))
    assert masks > 10_000
    assert conditions > 20 * masks


FLUSH, RTZ = MODES[2], MODES[1]
FAULTS = [
    (NEW, 32, DEFAULT_MODE, ("b2i32", True), 0x00000001),
    (NEW, 32, DEFAULT_MODE, ("flrp", 1.0, 1.0, 2.0**30), 0x00000000),
    (NEW, 16, DEFAULT_MODE, ("frsq", 1 - 2**-11), 0x3C00),
    (NEW, 16, RTZ, ("frcp", 1 - 2**-11), 0x3C00),
    (NEW, 16, FLUSH, ("ffma", 1 + 2**-10, 1 - 2**-10, -1.0), 0x8000),
    (NEW, 32, DEFAULT_MODE, ("fsin_normalized_2_pi", 2.0**127), math.nan),
    (NEW, 32, DEFAULT_MODE, ("fcos_normalized_2_pi", 2.0**127), math.nan),
    (OLD, 32, DEFAULT_MODE, ("fmul", 0.0, ("bcsel", True, math.inf, 0.0)), math.nan),
    (OLD, 32, DEFAULT_MODE, ("ffma", 0.0, math.inf, 1.0), math.nan),
    (OLD, 32, DEFAULT_MODE, ("ffmaz", 1.0, math.nan, 1.0), math.nan),
    (OLD, 32, DEFAULT_MODE, ("fpow", -0.0, -1.0), 0xFF800000),
    (OLD, 32, DEFAULT_MODE, ("fsign", math.nan), 0x00000000),
    (OLD, 32, DEFAULT_MODE, ("u2f32", ("flt", 0.0, 1.0)), 0x3F800000),
    (OLD, 32, DEFAULT_MODE, ("frcp", 1e-40), 0x7F800000),
    (OLD, 32, FLUSH, ("fabs", 1e-40), 0x00000000),
]


def fold_into(lines, mesa, tree, bits, mode):
    """Appends the tree's lines, and returns its value by Mesa's constant folder."""
    if not isinstance(tree, tuple):
        value = int(tree) if isinstance(tree, bool) else softfloat.encode(FLOATS[bits], tree)
        lines.append(Line("constant", 1 if isinstance(tree, bool) else bits, 1, (value,)))
        return value
    sources = [(fold_into(lines, mesa, each, bits, mode), len(lines) - 1) for each in tree[1:]]
    operands = tuple((place, (0,)) for _, place in sources)
    size = lines[sources[-1][1]].bits
    lines.append(Line(tree[0], opcodes_of(NEW)[tree[0]].output.bits or bits, 1, operands, PRESERVE))
    (value,), poison = mesa.fold(tree[0], size, *[[value] for value, _ in sources], mode=mode)
    assert not poison
    return value


@pytest.mark.parametrize(("dialect", "bits", "mode", "tree", "expected"), FAULTS, ids=[each[3][0] for each in FAULTS])
def test_mesas_folder_confirms_each_fault(mesa, dialect, bits, mode, tree, expected):
    lines = []
    value = fold_into(lines, mesa, tree, bits, mode)
    found = class_of(value, bits)
    assert found == NAN if expected is math.nan else value == expected
    root = build(lines)[-1]
    assert found & RangeAnalysis(dialect, PROVED, mode).domain.range_of((root, "float", (0,)))
    claimed = RangeAnalysis(dialect, AS_MESA, mode).domain.range_of((root, "float", ()))
    if dialect is OLD:
        assert not found & claimed.classes()
    else:
        reader = Line("fneg", bits, 1, ((len(lines) - 1, (0,)),))
        assert claimed == in_our_bits(mesa.run(ask_mesa, [*lines, reader], [], mode)[-1][0])
        assert mesa_classes.mask_of(found) & ~claimed


@pytest.mark.parametrize(
    ("text", "condition", "expected"),
    [
        ("(float32)tex %0 (coord), %0 (comparator), 0 (texture), 0 (sampler)", "is_zero_to_one", True),
        ("(float32)tex %0 (coord), %0 (comparator), 0 (texture), 0 (sampler)", "is_integral", False),
        ("(float32)tg4 %0 (coord), %0 (comparator), 0 (gather_component), 0 (texture)", "is_integral", True),
        ("(float32)tex %0 (coord), 0 (texture), 0 (sampler)", "is_zero_to_one", False),
        ("@load_front_face_fsign", "is_finite_not_zero", True),
        ("@load_typed_buffer_amd (%0, %0, %0, %0) (base=0, format=r8_unorm)", "is_zero_to_one", True),
        ("@load_typed_buffer_amd (%0, %0, %0, %0) (base=0, format=r8_snorm)", "is_zero_to_one", False),
    ],
)
def test_what_mesa_26_knows_of_loads_is_for_as_mesa_alone(text, condition, expected):
    body = ["block b0:", "32 %0 = undefined", f"32 %1 = {text}", "32 %2 = fneg %1 // preserve:sz,inf,nan"]
    dump = read_dump("\n".join(["shader: MESA_SHADER_FRAGMENT", "impl main {", *body, "}"]), dialect=NEW)
    reader = dump.shaders[0].functions[0].instructions()[-1]
    assert RangeAnalysis(NEW, AS_MESA).holds(condition, reader, 0, (0,)) is expected
    assert RangeAnalysis(NEW, PROVED).holds(condition, reader, 0, (0,)) is False
