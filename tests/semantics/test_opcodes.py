"""What the folder of 26.2.3 cannot show: other eras, open choices, the reading over the reals, the terms' shape."""

import itertools
import math

import numpy as np
import pytest

from nirverify.semantics.dialect import NEWEST, Dialect
from nirverify.semantics.machine import FloatMode, Machine
from nirverify.semantics.opcode import apply
from nirverify.semantics.opcodes import C_FAULTS, boolean_selects, native_opcodes, opcodes_of
from nirverify.semantics.opcodes.faults import FAULTS
from nirverify.semantics.opcodes.registry import DEFINITIONS
from nirverify.terms import BOOL, FLOATS, bv, core, softfloat
from nirverify.terms.evaluate import evaluate_all
from tests.support.opcode_cases import Case, as_text, example, inputs, modes, sizes

NAN, INF, UNDEFINED = math.nan, math.inf, "undefined"
DIALECT = Dialect.of()
FLUSH_HALVES = FloatMode(flush=frozenset({16}))
MODELLED = [opcode for opcode in opcodes_of(DIALECT).values() if opcode.meaning]


class Open(Machine):
    """Leaves each yes-or-no choice to a variable."""

    def choose(self, label, sort, operands):
        return core.var(label, sort) if sort == BOOL else super().choose(label, sort, operands)


class Real(Machine):
    over_reals = True


def encode(value, width):
    return softfloat.encode(FLOATS[width], value) if isinstance(value, float) else value % (1 << width)


def run(machine, name, size, *sources):
    """The result under every setting of the open choices, as a set of tuples of bits."""
    opcode = opcodes_of(machine.dialect)[name]
    terms = [
        [bv.const(encode(x, kind.bits or size), kind.bits or size) for x in (xs if isinstance(xs, list) else [xs])]
        for kind, xs in zip(opcode.inputs, sources, strict=True)
    ]
    outcomes = apply(opcode, machine, size, terms)
    roots = [outcomes[0].undefined, *(outcome.bits for outcome in outcomes)]
    choices, results = core.variables(*roots), set()
    for setting in itertools.product((False, True), repeat=len(choices)):
        undefined, *bits = map(evaluate_all(roots, dict(zip(choices, setting, strict=True))).get, roots)
        results.add(UNDEFINED if undefined else tuple(bits))
    return results


def expect(machine, name, size, *results):
    width = opcodes_of(machine.dialect)[name].output.bits or size
    return {
        x if x == UNDEFINED else tuple(encode(part, width) for part in (x if isinstance(x, list) else [x]))
        for x in results
    }


@pytest.mark.parametrize(
    ("name", "size", "sources", "results"),
    [
        ("ishl", 32, (1, 33), {(19, 0): UNDEFINED, (19, 1): 2}),
        ("ushr", 32, (-1, 31), {(17, 0): 1}),
        ("flt", 32, (1.0, 2.0), {(17, 0): 0xFFFFFFFF, (19, 0): 1}),
        ("bfm", 32, (32, 0), {(19, 1): UNDEFINED, (19, 2): 0}),
        ("bfm", 32, (8, 28), {(19, 1): UNDEFINED, (19, 2): 0xF0000000}),
        ("ubfe", 32, (0xF0, 4, 32), {(19, 1): 0xF, (19, 2): 0}),
        ("ibfe", 32, (-16, 2, 40), {(19, 1): -4}),
        ("ibfe", 32, (-16, -1, 1), {(19, 1): UNDEFINED, (19, 2): -1}),
        ("fsat", 32, (NAN,), {(20, 1): NAN, (20, 2): 0.0}),
        ("fsat", 32, (-0.0,), {(20, 1): 0.0}),
        ("fsign", 32, (NAN,), {(20, 3): -1.0, (21, 0): 0.0}),
        ("fsign", 32, (-0.0,), {(20, 3): 0.0, (21, 0): -0.0}),
        ("fdot3", 32, ([1.0, 1e30, -1e30], [1.0] * 3), {(20, 2): 0.0, (20, 3): 1.0}),
        ("f2u32", 32, (-0.5,), {(25, 1): 0, (26, 2): UNDEFINED}),
        ("f2u32", 32, (-1.0,), {(25, 1): UNDEFINED}),
        ("f2i8", 32, (-128.5,), {(25, 1): -128, (26, 2): UNDEFINED}),
        ("f2i32", 32, (-(2.0**31),), {(25, 1): -(2**31)}),
        ("f2i32", 32, (-(2.0**31) - 256,), {(25, 1): UNDEFINED}),
        ("f2i32", 16, (-INF,), {(25, 1): UNDEFINED}),
        ("f2i", 32, (NAN,), {(17, 0): UNDEFINED}),
        ("idiv", 32, (-(2**31), -1), {(25, 1): UNDEFINED, (26, 2): 0}),
        ("idiv", 8, (-128, -1), {(25, 1): -128, (26, 2): 0}),
        ("extract_u8", 32, (1, 4), {(19, 2): UNDEFINED}),
        ("b2f", 32, (-1,), {(17, 0): 1.0}),
        ("b2f", 64, (-1,), {(18, 0): 1.0}),
        ("b2i", 64, (-1,), {(18, 0): 1}),
        ("i2d", 32, (-3,), {(17, 0): -3.0}),
        ("d2b", 32, (-0.0,), {(17, 0): 0}),
        ("f2b1", 32, (NAN,), {(19, 2): 1}),
        ("i2b16", 8, (2,), {(20, 0): 0xFFFF}),
        ("fne", 32, (NAN, NAN), {(19, 2): 1}),
        ("fnot", 32, (-0.0,), {(19, 0): 1.0}),
        ("fand", 32, (2.0, NAN), {(19, 0): 1.0}),
        ("for", 32, (0.0, -0.0), {(19, 0): 0.0}),
        ("fxor", 32, (2.0, 3.0), {(19, 0): 0.0}),
        ("fmin3", 32, (NAN, 2.0, 1.0), {(19, 2): 1.0}),
        ("fmed3", 32, (3.0, 1.0, 2.0), {(19, 2): 2.0}),
        ("imed3", 32, (-1, 5, 2), {(19, 2): 2}),
        ("umed3", 32, (-1, 5, 2), {(19, 2): 5}),
        ("imin3", 32, (1, -5, 2), {(19, 2): -5}),
        ("umax3", 32, (1, -5, 2), {(19, 2): -5}),
        ("fall_equal2", 32, ([0.0, 1.0], [-0.0, 1.0]), {(25, 1): 1.0}),
        ("fany_nequal2", 32, ([0.0, NAN], [0.0, NAN]), {(25, 1): 1.0}),
        ("fdot_replicated2", 32, ([1.0, 2.0], [3.0, 4.0]), {(19, 2): [11.0] * 4}),
        ("fisfinite32", 32, (1.0,), {(22, 0): 1, (22, 2): -1}),
        ("sad_u8x4", 32, (0x0100FF00, 0x03020001, 10), {(22, 3): 270}),
        ("cube_face_coord", 32, ([2.0, 1.0, -1.0],), {(19, 2): [0.75, 0.25]}),
        ("cube_face_index", 32, ([0.0, -3.0, 1.0],), {(19, 2): 3.0}),
        ("unpack_half_2x16_flush_to_zero", 32, (0x3C008001,), {(22, 3): [-0.0, 1.0]}),
        ("unpack_half_2x16_split_y", 32, (0x3C000000,), {(25, 1): 1.0}),
        ("uadd_with_carry_out", 8, (255, 2), {(26, 3): [1, 1]}),
        ("usub_with_borrow_out", 8, (1, 2), {(26, 3): [255, 1]}),
        ("umad_2x32_64", 32, (2**31, 4, 1), {(26, 3): 2**33 + 1}),
        ("isub_sat_intel", 8, (0, -128), {(26, 3): UNDEFINED}),
        ("imad_32x16_intel", 32, (2, 0x1FFFF, 5), {(26, 3): 3}),
        ("fma_rscale_pan", 32, (2.0**100, 2.0**100, 0.0, -199), {(26, 3): 2.0}),
    ],
)
def test_value_in_each_era(name, size, sources, results):
    for version, result in results.items():
        machine = Machine(Dialect.of(version))
        assert run(machine, name, size, *sources) == expect(machine, name, size, result), version


@pytest.mark.parametrize(("version", "result"), [((24, 1), 2.0**-24), ((24, 2), 0.0)])
def test_unpacking_halves_follows_the_mode_from_24_2(version, result):
    machine, name = Machine(Dialect.of(version), FLUSH_HALVES), "unpack_half_2x16_split_x"
    assert run(machine, name, 32, 1) == expect(machine, name, 32, result)


@pytest.mark.parametrize(
    ("version", "name", "sources", "results"),
    [
        (NEWEST, "ffma_weak", (1 + 2.0**-12, 1 + 2.0**-12, -1 - 2.0**-11), (0.0, 2.0**-24)),
        ((25, 1), "ffma", (1 + 2.0**-12, 1 + 2.0**-12, -1 - 2.0**-11), (2.0**-24,)),
        (NEWEST, "fsign", (0.0,), (0.0, -0.0)),
        (NEWEST, "fsign", (NAN,), (0.0, -0.0, 1.0, -1.0)),
        ((19, 2), "fsign", (NAN,), (0.0, -0.0, 1.0, -1.0)),
        (NEWEST, "fsign", (-3.0,), (-1.0,)),
        ((24, 1), "fmin", (0.0, -0.0), (0.0, -0.0)),
        ((24, 1), "fmax", (-0.0, 0.0), (0.0, -0.0)),
        ((24, 1), "fmax", (-0.0, -0.0), (-0.0,)),
        ((24, 1), "fmax", (-0.0, NAN), (-0.0,)),
        ((24, 2), "fmin", (0.0, -0.0), (-0.0,)),
        (NEWEST, "ldexp", (-1.5, -149), (-0.0, -(2.0**-148))),
        (NEWEST, "ldexp", (2.0**-149, 150), (2.0,)),
    ],
)
def test_choices_allow_exactly_these_results(version, name, sources, results):
    machine = Open(Dialect.of(version))
    assert run(machine, name, 32, *sources) == expect(machine, name, 32, *results)


@pytest.mark.parametrize("size", [16, 32, 64])
def test_ldexp_that_keeps_denormals_rounds_once(size):
    class Keeping(Machine):
        def choose(self, label, sort, operands):
            return core.const(BOOL, True) if sort == BOOL else super().choose(label, sort, operands)

    unit = softfloat.decode(FLOATS[size], 1)
    least = math.frexp(unit)[1] - 1
    for value, units in ((0.5, 0), (0.5 + 2.0**-10, 1), (1.5, 2), (2.5, 2), (2.5 + 2.0**-9, 3), (2.0**-13, 0)):
        assert run(Keeping(DIALECT), "ldexp", size, value, least) == {(units,)}


@pytest.mark.parametrize(
    ("name", "sources"), [("ldexp", (1.5, -3)), ("frexp_exp", (-12.0,)), ("frexp_sig", (-12.0,)), ("frexp_sig", (0.0,))]
)
def test_the_form_over_the_reals_has_the_same_value_and_no_bit_tricks(name, sources):
    assert run(Real(DIALECT), name, 32, *sources) == run(Machine(DIALECT), name, 32, *sources)
    (outcome,), _ = sample(opcodes_of(DIALECT)[name], 32).terms(Real(DIALECT))
    assert not [term for term in core.walk(*outcome.bits.args) if term.op in ("fp.to_bits", "bv.extract")]


@pytest.mark.parametrize(("name", "kept"), [("fquantize2f16", True), ("pack_half_2x16", True), ("f2f16", False)])
def test_only_explicit_quantisation_stays_over_the_reals(name, kept):
    (outcome,), _ = sample(opcodes_of(DIALECT)[name], 32).terms(Real(DIALECT))
    assert any(term.op == "fp.quantize" for term in core.walk(outcome.bits)) == kept


def sample(opcode, size):
    return Case(opcode, size, inputs(opcode, size))


@pytest.mark.parametrize("opcode", MODELLED, ids=lambda opcode: opcode.name)
def test_terms_are_well_formed_and_mean_the_same_on_every_path(opcode):
    """The array evaluator is tied to Mesa; this ties to it the scalar one, symbolic modes and constant folding."""
    random = np.random.default_rng(0)
    for size in sizes(opcode):
        case = sample(opcode, size)
        chosen = random.integers(0, len(case.sources[0]), 4)
        every_mode = modes(opcode, size)
        case = Case(opcode, size, [x[chosen] for x in case.sources], every_mode[random.integers(len(every_mode))])
        bits, undefined = case.ours(DIALECT)
        outcomes, lanes = case.terms(Machine(DIALECT, None))
        roots = [term for outcome in outcomes for term in outcome]
        assert [outcome.bits.sort for outcome in outcomes] == [core.bits(case.result_width)] * (
            opcode.output.components or 1
        )
        for term in core.walk(*roots):
            assert term.width <= 64
            assert term.sort.kind != "fp" or term.sort in FLOATS.values()
        mode = {variable: truth.value for variable, truth in case.mode.as_terms().items()}
        for lane in range(len(chosen)):
            values = evaluate_all(roots, mode | {variable: int(column[lane]) for variable, column in lanes.items()})
            assert [(values[x.bits], values[x.undefined]) for x in outcomes] == [
                *zip(bits[lane], undefined[lane], strict=True)
            ]
            folded = run(Machine(DIALECT, case.mode), opcode.name, size, *(x[lane].tolist() for x in case.sources))
            assert folded == {UNDEFINED if undefined[lane, 0] else tuple(bits[lane])}


def test_commutative_opcodes_commute():
    lopsided = set()
    for opcode in (opcode for opcode in MODELLED if opcode.commutative):
        case = sample(opcode, sizes(opcode)[-1])
        swapped = case._replace(sources=[case.sources[1], case.sources[0], *case.sources[2:]])
        if not all(map(np.array_equal, case.ours(DIALECT), swapped.ours(DIALECT))):
            lopsided.add(opcode.name)
    assert lopsided == {"fmin_agx", "fmax_agx"}  # as in Mesa, a tie goes to the second source


@pytest.mark.parametrize("name", ["fmin", "fmax", "umin", "imax", "imul_high", "iadd_sat", "uadd_sat"])
def test_swapped_sources_give_the_very_same_term(name):
    a, b, opcode = bv.var("a", 64), bv.var("b", 64), opcodes_of(DIALECT)[name]
    assert apply(opcode, Machine(DIALECT), 64, [[a], [b]]) == apply(opcode, Machine(DIALECT), 64, [[b], [a]])


def test_mediump_conversions_name_their_unrounded_form():
    opcodes = opcodes_of(DIALECT)
    pairs = {name: opcodes[name].full_precision for name in native_opcodes(DIALECT) if opcodes[name].full_precision}
    assert pairs == {"f2fmp": "mov", "i2imp": "mov"} | {
        f"{kind}mp": f"{kind}32" for kind in ("f2i", "f2u", "i2f", "u2f")
    }


def test_only_derivatives_and_noise_lack_a_meaning():
    missing = {name for name, opcode in opcodes_of(DIALECT).items() if not opcode.meaning}
    assert missing == {name for name in DEFINITIONS if name.startswith(("fdd", "fnoise"))}


def test_no_name_is_defined_twice_in_one_release():
    for name, history in DEFINITIONS.items():
        bounds = [version for entry in history for version in (entry.since, entry.until)]
        assert bounds == sorted(bounds), name


@pytest.mark.parametrize("key", FAULTS)
def test_we_give_the_intended_value_where_mesa_is_at_fault(key):
    fault = FAULTS[key]
    dialect = Dialect.of(min(NEWEST, (fault.until[0] - 1, 0)))
    case = example(fault, dialect)
    assert as_text(*case.ours(dialect)) == fault.intended
    assert case.opcode.name in fault.opcodes.split()
    assert all(name in DEFINITIONS and fault.description in C_FAULTS[name] for name in fault.opcodes.split())


def test_the_selects_are_those_that_pass_bits_through():
    opcodes = opcodes_of(Dialect.of())
    plain = {"bcsel", "b8csel", "b16csel", "b32csel"}
    assert boolean_selects() == plain
    assert {name for name, opcode in opcodes.items() if opcode.selects} == plain | {"bcsel_pan", "b32fcsel_mdg"}
    assert [opcodes[name].moves for name in ("bcsel", "mov", "vec4", "fcsel", "fmov")] == [True] * 3 + [False] * 2
