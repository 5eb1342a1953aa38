import ctypes as C
import math
import random
import struct
from dataclasses import replace

import pytest

from nirverify.semantics.condition import Operand
from nirverify.semantics.conditions import expression_conditions, producer_premise, variable_conditions
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import DEFAULT_MODE, FloatMode, Machine
from nirverify.terms import FLOATS, bv, logic, softfloat
from nirverify.terms.core import signed
from tests.support.mesa26 import P, spawn

FLUSHING = FloatMode(flush=frozenset({32}))
NAN, INF, TINY = math.nan, math.inf, 1e-45


def bits_of(value, width=32):
    return bv.const(softfloat.encode(FLOATS[width], value) if isinstance(value, float) else value, width)


def holds(name, *values, version=(25, 1), width=32, base=None, mode=DEFAULT_MODE, whole=True, constant=True):
    dialect = Dialect.of(version)
    base = base or ("float" if isinstance(values[0], float) else "int")
    operand = Operand([bits_of(value, width) for value in values], base, constant, whole)
    return variable_conditions(dialect)[name].premise(Machine(dialect, mode), operand) is logic.TRUE


def ask_mesa(mesa, names, cases):
    """Calls Mesa's own functions on real instructions. The offsets are those of this one build."""
    shader = mesa.call("nir_shader_create", P, 0, 5, mesa.symbols["gallivm_nir_options"][0], 0)
    answers = []
    for opcode, width, values in cases:
        constant = mesa.call("nir_load_const_instr_create", P, shader, len(values), width)
        C.memmove(constant + 0x38, struct.pack(f"<{len(values)}Q", *values), 8 * len(values))
        user = mesa.call("nir_alu_instr_create", P, shader, mesa.opcodes[opcode]["index"])
        C.memmove(user + 0x58, struct.pack("<Q", constant + 0x20), 8)
        known = [name for name in names(width) if name in mesa.symbols]
        answers.append({name: mesa.call(name, C.c_bool, 0, user, 0, len(values), b"\0\1") for name in known})
    return answers


def constant_names(width):
    of_floats = ("is_nan", "is_any_comp_nan", "is_representable_as_f16")
    names = [name for name, condition in variable_conditions(Dialect.of()).items() if condition.constants_only]
    return [name for name in [*names, "is_not_const_zero"] if width >= 16 or name not in of_floats]


def telling_values(width):
    places = [place for place in (0, 1, 4, 5, 7, 8, 14, 15, 16, 17, 31, 32, 33, 63) if place < width]
    values = {sign * (1 << place) + step for place in places for sign in (1, -1) for step in (-1, 0, 1)}
    values |= {0xFFFC07FB, 0xFFFC07FC, 0x70, 0x50}
    floats = (NAN, INF, -0.0, 65504.0, 65536.0, 2.0**-14, 2.0**-15, 1 + 2.0**-10, 1 + 2.0**-11)
    values |= {bits_of(x, width).value for x in floats if width in FLOATS}
    return sorted({value % (1 << width) for value in values})


def test_conditions_on_constants_agree_with_mesas_own_functions(mesa26_prefix):
    pick = random.Random(0).choices
    consumers = {"ineg": "int", "mov": "uint", "fneg": "float"}
    cases = [
        (opcode, width, values)
        for width in (1, 8, 16, 32, 64)
        for opcode in consumers
        if opcode != "fneg" or width in FLOATS
        for values in [*zip(telling_values(width)), *[pick(telling_values(width), k=2) for _ in range(60)]]
    ]
    with spawn(mesa26_prefix) as mesa:
        answers = mesa.run(ask_mesa, constant_names, cases)
    for (opcode, width, values), by_name in zip(cases, answers, strict=True):
        ours = {name: holds(name, *values, version=(26, 2), width=width, base=consumers[opcode]) for name in by_name}
        assert ours == by_name, (opcode, width, values)
    outcomes = {item for by_name in answers for item in by_name.items()}
    assert len(outcomes) == 2 * len(answers[-1]) >= 40


ALL_FLOATS = [-INF, -1.5, -1.0, -0.0, 0.0, 0.5, 1.0, 2.0, INF, NAN]


@pytest.mark.parametrize(
    ("name", "version", "accepted"),
    [
        ("is_lt_zero", (25, 1), "-inf -1.5 -1.0 nan"),
        ("is_gt_zero", (25, 1), "0.5 1.0 2.0 inf nan"),
        ("is_not_negative", (25, 1), "-0.0 0.0 0.5 1.0 2.0 inf nan"),
        ("is_a_number_not_positive", (25, 1), "-inf -1.5 -1.0 -0.0 0.0"),
        ("is_not_zero", (25, 1), "-inf -1.5 -1.0 0.5 1.0 2.0 inf nan"),
        ("is_finite_not_zero", (25, 1), "-1.5 -1.0 0.5 1.0 2.0"),
        ("is_integral", (25, 1), "-inf -1.0 -0.0 0.0 1.0 2.0 inf nan"),
        ("is_zero_to_one", (25, 1), "-0.0 0.0 0.5 1.0"),
        ("is_zero_to_one", (26, 2), "-0.0 0.0 0.5 1.0 nan"),
        ("is_gt_0_and_lt_1", (25, 1), "0.5"),
        ("is_gt_0_and_lt_1", (26, 2), "0.5 nan"),
        ("is_a_number_ge_pos_one", (26, 2), "1.0 2.0 inf"),
        ("is_le_pos_one", (26, 2), "-inf -1.5 -1.0 -0.0 0.0 0.5 1.0 nan"),
        ("is_not_negative_or_negative_zero", (26, 2), "0.0 0.5 1.0 2.0 inf nan"),
        ("is_integral_not_negative", (26, 2), "-0.0 0.0 1.0 2.0 inf nan"),
        ("is_negative_zero", (25, 1), "-0.0"),
    ],
)
def test_the_floats_that_a_condition_admits(name, version, accepted):
    assert [str(x) for x in ALL_FLOATS if holds(name, x, version=version)] == accepted.split()


def test_a_range_holds_before_and_after_flushing_but_a_test_of_a_constant_only_before():
    assert holds("is_gt_zero", TINY)
    assert not holds("is_gt_zero", TINY, mode=FLUSHING)
    assert not holds("is_not_positive", TINY, mode=FLUSHING)
    assert holds("is_not_const_zero", TINY, mode=FLUSHING)
    assert holds("is_created_as_float", TINY)
    assert not holds("is_created_as_float", TINY, mode=FLUSHING)


def test_a_range_is_read_in_the_consumers_type_until_the_analysis_became_one_of_floats():
    least = 1 << 31
    assert not holds("is_not_negative", least)
    assert holds("is_not_negative", least, version=(26, 2))
    assert holds("is_gt_zero", least, base="uint")
    assert not holds("is_gt_zero", 0, base="uint")


@pytest.mark.parametrize(
    ("name", "values", "width", "before", "after"),
    [
        ("is_neg_power_of_two", [1 << 31], 32, (21, 2), (21, 3)),
        ("is_upper_half_zero", [1 << 40], 64, (22, 3), (23, 0)),
        ("is_16_bits", [-1, 0xFFFF], 32, (24, 1), (24, 2)),
        ("is_16_bits", [-1], 32, (25, 2), (26, 1)),
    ],
)
def test_conditions_that_mesa_tightened(name, values, width, before, after):
    assert holds(name, *values, width=width, version=before)
    assert not holds(name, *values, width=width, version=after)


@pytest.mark.parametrize("name", ["is_any_comp_nan", "x_is_zero"])
def test_a_condition_on_some_component_says_nothing_of_one_lane(name):
    assert holds(name, 1.0, whole=False)
    assert not holds(name, 1.0, 2.0)
    assert holds(name, 0.0, NAN)


def test_is_not_const_zero_says_nothing_of_other_sources():
    assert holds("is_not_const_zero", 0, constant=False)
    assert not holds("is_not_const_zero", 0)


@pytest.mark.parametrize("name", ["no_signed_wrap", "no_unsigned_wrap"])
def test_no_wrap_is_that_the_true_result_fits(name):
    premise = expression_conditions(Dialect.of())[name].premise
    number = (lambda x: signed(x, 4)) if name == "no_signed_wrap" else int
    for a in range(16):
        for b in range(16):
            x, y = number(a), number(b)
            for opcode, exact in {"iadd": x + y, "isub": x - y, "imul": x * y, "ishl": x << b % 4}.items():
                sources = [bv.const(a, 4), bv.const(b, 32 if opcode == "ishl" else 4)]
                assert premise(opcode, sources).value == (number(exact % 16) == exact)


@pytest.mark.parametrize(
    ("name", "alike", "unlike"),
    [
        ("only_lower_8_bits_used", (0x101, 1), (0x81, 1)),
        ("only_lower_16_bits_used", (0x10001, 1), (0x8001, 1)),
        ("is_only_used_as_float", (TINY, 0.0), (-0.0, 0.0)),
        ("is_only_used_as_float", (0x7FC00000, 0xFF800001), (NAN, INF)),
        ("is_only_used_as_float_nsz", (-TINY, 0.0), (-1.0, 1.0)),
        ("is_only_used_by_terminate_if", (1.0, 0.25), (1.0, 0.0)),
        ("is_only_used_by_load_ubo_vec4", (2.0, 2.75), (2.0, 1.75)),
    ],
)
def test_what_the_users_of_a_result_can_tell_apart(name, alike, unlike):
    dialect = Dialect.of()

    def seen(value):
        return expression_conditions(dialect)[name].observed(Machine(dialect, FLUSHING), bits_of(value))

    assert seen(alike[0]) is seen(alike[1])
    assert seen(unlike[0]) is not seen(unlike[1])


def test_only_a_boolean_producer_restricts_bits():
    assert [producer_premise("bool", bits_of(x)).value for x in (0, -1, 1)] == [True, True, False]
    assert producer_premise("float", bits_of(1)) is logic.TRUE


def test_stale_conditions_have_no_meaning():
    dialect = replace(Dialect.of(), stale_conditions=frozenset({"is_odd", "no_signed_wrap"}))
    assert "is_odd" not in variable_conditions(dialect)
    assert "no_signed_wrap" not in expression_conditions(dialect)
