"""Each case pairs an instruction on which a rule fires with one on which it must not."""

import itertools

import pytest

from nirverify.analysis.policy import AS_MESA, PROVED
from nirverify.engine.automaton import CONST_STATE, WILDCARD_STATE, Automaton
from nirverify.rules.extras import When
from nirverify.semantics.dialect import Dialect
from tests.support.nir import INPUTS, fires, rules_of, run

a, b, c = "abc"
FLUSH_26, FLUSH_25, KEEP_NAN_25 = (f"float_controls_execution_mode: {word}\n" for word in ("0x10", "0x2000", "0x80"))


def const(number, bits):
    return f"32 %{number} = load_const (0x{bits:08x})"


def after_const(opcode, bits):
    return f"{const(3, bits)}; 32 %4 = {opcode} %0, %3"


def used(root, user):
    return f"32 %3 = {root}; {user}"


CASES = {
    "commuted": (
        (("iadd", ("ineg", a), a), 0),
        "32 %3 = ineg %0; 32 %4 = iadd %0, %3",
        "32 %3 = ineg %0; 32 %4 = iadd %1, %3",
    ),
    "not commutative": ((("isub", a, 0), a), after_const("isub", 0), f"{const(3, 0)}; 32 %4 = isub %3, %0"),
    "components": (
        (("ixor", a, a), 0),
        "32x2 %3 = @load_d; 32 %4 = ixor %3.y, %3.y",
        "32x2 %3 = @load_d; 32 %4 = ixor %3.x, %3.y",
    ),
    "every component of a literal": (
        (("iadd", a, 0), a),
        "32x2 %3 = load_const (0x00000000, 0x00000001); 32x2 %4 = iadd %0.xx, %3.xx",
        "32x2 %3 = load_const (0x00000000, 0x00000001); 32x2 %4 = iadd %0.xx, %3",
    ),
    "named component": (
        (("ineg", ("unpack_64_2x32.y", a)), 0),
        "64 %3 = @load_d; 32x2 %4 = unpack_64_2x32 %3; 32 %5 = ineg %4.y",
        "64 %3 = @load_d; 32x2 %4 = unpack_64_2x32 %3; 32 %5 = ineg %4.x",
    ),
    "bit size": ((("ineg@32", a), a), "32 %3 = ineg %0", "16 %3 = @load_d; 16 %4 = ineg %3"),
    "unsized conversion": (
        (("ineg", ("f2i", a)), 0),
        "16 %3 = f2i16 %0; 16 %4 = ineg %3",
        "16 %3 = f2u16 %0; 16 %4 = ineg %3",
    ),
    "masked literal": ((("iand", a, -1), a), after_const("iand", 0xFFFFFFFF), after_const("iand", 0xFFFF)),
    "signed zero": ((("fadd", a, -0.0), a), after_const("fadd", 1 << 31), after_const("fadd", 0)),
    "exact below ~": (
        (("~fneg", ("fadd", a, b)), a),
        "32 %3 = fadd %0, %1 // preserve:nan\n32 %4 = fneg %3",
        "32 %3 = fadd %0, %1 // no-reassoc\n32 %4 = fneg %3",
    ),
    "contract": (
        (("fadd(contract)", a, b), a),
        "32 %3 = fadd %0, %1 // no-reassoc",
        "32 %3 = fadd %0, %1 // no-contract",
    ),
    "nsz": (
        (("fadd(nsz)", a, b), a),
        "32 %3 = fadd %0, %1 // exact, preserve:nan",
        "32 %3 = fadd %0, %1 // preserve:sz",
    ),
    "is_used_once": (
        (("ineg", ("inot(is_used_once)", a)), a),
        "32 %3 = inot %0; 32 %4 = ineg %3",
        "32 %3 = inot %0; @store (%3); 32 %4 = ineg %3",
    ),
    "is_not_used_by_if": (
        (("ieq(is_not_used_by_if)", a, a), True),
        "1 %3 = ieq %0, %0",
        "1 %3 = ieq %0, %0; if %3 {; } else {; }",
    ),
    "power of two": ((("imul", a, "#b(is_pos_power_of_two)"), a), after_const("imul", 8), after_const("imul", 1 << 31)),
    "range": (
        (("fabs", "a(is_not_negative)"), a),
        "32 %3 = fsat %0; 32 %4 = fabs %3",
        "32 %3 = fsin %0; 32 %4 = fabs %3",
    ),
    "low zeros": (
        (("ineg", "a(is_unsigned_multiple_of_8)"), a),
        f"{after_const('ishl', 2)}; 32 %5 = imul %4, %3; 32 %6 = ineg %5",
        f"{after_const('ishl', 2)}; 32 %5 = iadd %4, %4; 32 %6 = ineg %5",
    ),
    "bits used": (
        (("inot(only_lower_8_bits_used)", a), a),
        f"32 %3 = inot %0; {const(4, 4)}; 32 %5 = ishl %3, %4; 8 %6 = u2u8 %5",
        f"32 %3 = inot %0; {const(4, 4)}; 32 %5 = ushr %3, %4; 8 %6 = u2u8 %5",
    ),
    "used as float": (
        (("fneg(is_only_used_as_float)", a), a),
        "32 %3 = fneg %0; 32x2 %4 = vec2 %3, %1; 32x4 %5 = (float32)tex %4 (coord), 0 (texture)",
        "32 %3 = fneg %0; 32x2 %4 = vec2 %3, %1; 32x4 %5 = (float32)txf %4 (coord), 0 (texture)",
    ),
    "producer type": ((("ineg", "a@float"), a), "32 %3 = fneg %0; 32 %4 = ineg %3", "32 %3 = inot %0; 32 %4 = ineg %3"),
    "no wrap": ((("iadd(no_signed_wrap)", a, b), a), "32 %3 = iadd.nsw %0, %1", "32 %3 = iadd.nuw %0, %1"),
}


@pytest.mark.parametrize("name", CASES)
def test_a_rule_fires_only_where_it_should(name):
    rule, good, bad = CASES[name]
    assert (fires(rule, good), fires(rule, bad)) == (True, False)


def test_the_matcher_of_2025():
    assert fires((("fadd", a, 0.0), a), after_const("fadd", 1 << 31), "25.1")
    inner = (("fneg", ("~fadd", a, b)), a)
    assert fires(inner, "32 %3 = fadd %0, %1; 32 %4 = fneg %3", "25.1", header=FLUSH_25)
    assert not fires(inner, "32 %3 = fadd %0, %1; 32 %4 = fneg! %3", "25.1")
    assert fires(inner, "32 %3 = fadd %0, %1; 32 %4 = fneg %3 // exact")
    for header in (FLUSH_25, KEEP_NAN_25):
        assert not fires((("~fadd", a, b), a), "32 %3 = fadd %0, %1", "25.1", header=header)
    assert fires((("~fadd", a, b), a), "32 %3 = fadd %0, %1", header=FLUSH_26)
    assert not fires((("fadd(nnan)", a, b), a), "32 %3 = fadd %0, %1", "25.1", header=KEEP_NAN_25)
    assert fires((("flt(nnan)", a, b), False), "1 %3 = flt %0, %1", "25.1", header=KEEP_NAN_25)
    second = (("isub", a, "a(is_odd)"), 0)
    assert (fires(second, "32 %3 = isub %0, %0", "25.1"), fires(second, "32 %3 = isub %0, %0")) == (True, False)


def test_when():
    scalar = "nir_get_scalar(a, a_var->src.swizzle[component])"
    rule = (
        ("iand", a, "#b"),
        0,
        When(f"b < BITFIELD64_BIT(nir_def_num_lsb_zero(state->numlsb_ht, {scalar}))"),
    )
    body = f"{after_const('ishl', 4)}; 32 %5 = load_const ({{}}); 32 %6 = iand %4, %5"
    assert [fires(rule, body.format(mask)) for mask in ("0xf", "0x10")] == [True, False]


def test_options_the_header_and_the_float_mode_decide_a_condition_string():
    def holds(condition, header="", **options):
        return fires((("ineg", a), a, condition), "32 %3 = ineg %0", header=header, options=options)

    assert (holds("options->x"), holds("options->x", x=1), holds("!options->x")) == (False, True, True)
    assert (holds("info->stage == MESA_SHADER_FRAGMENT"), holds("info->stage == MESA_SHADER_VERTEX")) == (True, False)
    flushes = "nir_is_denorm_flush_to_zero(info->float_controls_execution_mode, 32)"
    assert (holds(flushes), holds(flushes, FLUSH_26)) == (False, True)


def test_what_cannot_be_evaluated_is_false_and_counted():
    rules = rules_of((("ineg", "a(is_lucky)"), a), (("ineg(is_blue)", a), a), (("ineg", a), a, "gpu_arch > 6"))
    record, _ = run(rules, f"{INPUTS}; 32 %3 = ineg %0; 32 %4 = ineg %1; @store (%3, %4)", policy=AS_MESA)
    assert (record.fired, record.undecided) == ({}, {"is_lucky": 2, "is_blue": 2, "gpu_arch > 6": 2})


def test_the_first_rule_wins_and_the_replacement_inherits_flags():
    rules = rules_of((("fsub", a, b), ("fadd", a, ("fneg(preserve_sz)", b))), (("fsub", a, b), a))
    _, lines = run(rules, "32x4 %0 = @load_a; 32x2 %1 = fsub %0.wz, %0.xx // exact\n@store (%1)", policy=AS_MESA)
    assert lines[1:3] == ["32x2 %2 = fneg %0.xx // exact, preserve:sz", "32x2 %3 = fadd %0.wz, %2 // exact"]


def test_one_bit_arithmetic_is_not_proved_so_only_mesa_rewrites_it():
    rule, body = (("iadd", a, a), ("ishl", a, 1)), "1 %3 = @load_d; 1 %4 = iadd %3, %3"
    assert (fires(rule, body), fires(rule, body, policy=PROVED)) == (True, False)


def test_the_exported_tables_give_the_states_of_the_lazy_automaton():
    searches = [rule.search for rule in rules_of(*[case[0] for case in CASES.values()])]
    automaton = Automaton(searches, Dialect.of())
    tables, count = automaton.tables(), len(automaton.states)
    for opcode, (filtered, size, table) in tables.items():
        arity = 1 if len(table) == size and size > 1 else 2 if len(table) == size**2 > 1 else 0
        for states in itertools.product(range(count), repeat=arity) if arity else ():
            index = sum(filtered[state] * size**power for power, state in enumerate(reversed(states)))
            assert table[index] == automaton.step(opcode, *states)
    assert len(automaton.states) == count
    found = automaton.candidates(automaton.step("iadd", CONST_STATE, WILDCARD_STATE))
    assert [list(CASES)[index] for index in found] == ["every component of a literal", "no wrap"]


@pytest.mark.parametrize(("release", "matches"), [("26.0", False), ("26.1", True)])
def test_an_inexact_rule_takes_an_instruction_that_preserves_from_26_1(release, matches):
    rule, body = (("~fsub", "a", "a"), 0.0), "32 %3 = fsub %0, %0"
    assert fires(rule, body, rules_release=release)
    assert fires(rule, f"{body} // preserve:nan", rules_release=release) == matches
