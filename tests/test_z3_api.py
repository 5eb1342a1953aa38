"""The z3 expressions that users get, against our own evaluator and prover."""

import numpy as np
import pytest
import z3

import nirverify
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.machine import DEFAULT_MODE, Machine
from nirverify.semantics.opcodes import opcodes_of
from nirverify.terms import core, fp
from nirverify.terms import softfloat as soft
from nirverify.terms.evaluate import evaluate
from tests.support import opcode_cases as cases

DIALECT = Dialect.of()
MODELLED = [name for name, opcode in opcodes_of(DIALECT).items() if opcode.meaning]
ROWS = 12
a, b = z3.BitVecs("a b", 32)


def valid(claim, *facts):
    solver = z3.Solver()
    solver.add(*facts, z3.Not(claim))
    status = solver.check()
    assert status != z3.unknown
    return status == z3.unsat


def as_folded(expression):
    """With the folder's value for each call of a hardware function, whose operands must be constant."""
    calls, waiting = {}, [expression]
    while waiting:
        waiting += (part := waiting.pop()).children()
        if part.decl().kind() == z3.Z3_OP_UNINTERPRETED and z3.is_fp(part):
            calls[part.get_id()] = part
    for call in calls.values():
        mode, *operands = call.children()
        sort = core.FLOATS[call.ebits() + call.sbits()]
        bits = [z3.simplify(z3.If(z3.fpIsNaN(x), soft.quiet_nan(sort), z3.fpToIEEEBV(x))).as_long() for x in operands]
        name = call.decl().name().removesuffix(str(sort.width))
        ours = fp.hardware(name, fp.RTZ if mode.eq(z3.RTZ()) else fp.RNE, *[core.const(sort, x) for x in bits])
        value = z3.fpBVToFP(z3.BitVecVal(evaluate(ours, {}), sort.width), call.sort())
        expression = z3.substitute(expression, (call, value))
    return z3.simplify(expression)


def corner_case(opcode, size, mode):
    """Each column goes through its corners in an order of its own."""
    random = np.random.default_rng([size, len(mode.flush), *opcode.name.encode()])
    pools = [[cases.corners(kind.base, kind.bits or size)] * (kind.components or 1) for kind in opcode.inputs]
    columns = [[x[(random.random(ROWS) ** 2 * len(x)).astype(int)] for x in source] for source in pools]
    return cases.Case(opcode, size, [np.stack(source, 1) for source in columns], mode)


@pytest.mark.parametrize("name", MODELLED)
def test_an_opcode_agrees_with_the_evaluator_on_corners(name):
    opcode = opcodes_of(DIALECT)[name]
    for size in cases.sizes(opcode):
        for mode in (DEFAULT_MODE, cases.EVERY_MODE_ON):
            case = corner_case(opcode, size, mode)
            sources = [
                [z3.BitVec(f"s{i}.{j}", case.width(i)) for j in range(x.shape[1])] for i, x in enumerate(case.sources)
            ]
            found = nirverify.to_z3(name, *sources, mode=str(mode), bit_size=case.result_width)
            value = found.value if isinstance(found.value, list) else [found.value]
            folded = [(x, z3.BoolVal(False) if z3.is_bool(x) else z3.BitVecVal(0, x.size())) for x in found.choices]
            ours = [term for component in case.terms(Machine(DIALECT, mode))[0] for term in component]
            is_hardware = any(term.op == "fp.hardware" for term in core.walk(*ours))
            assert bool(found.facts) == is_hardware
            for row, (bits, undefined) in enumerate(zip(*case.ours(DIALECT), strict=True)):
                given = [
                    (x, z3.BitVecVal(int(lanes[row, j]), x.size()))
                    for source, lanes in zip(sources, case.sources, strict=True)
                    for j, x in enumerate(source)
                ]
                same = z3.And([x == int(y) for x, y in zip(value, bits, strict=True)])
                is_poison = name in ("idiv", "udiv", "imod", "umod", "irem") and not case.sources[1][row].any()
                is_open = is_poison or undefined.any()
                agrees = z3.And(z3.Not(found.defined) if is_open else z3.And(found.defined, same), *found.facts)
                for choice in reversed(folded):
                    agrees = z3.substitute(agrees, choice)
                agrees = z3.simplify(z3.substitute(agrees, *given))
                assert z3.is_true(as_folded(agrees) if is_hardware else agrees), case.describe(row)


def test_vectors_go_lane_by_lane():
    x, y = nirverify.to_z3("iadd", [a, b], [b, b]).value
    assert valid(z3.And(x == a + b, y == 2 * b))
    assert valid(nirverify.to_z3("ball_iequal2", [a, b], [a, b]).value == 1)
    assert valid(nirverify.to_z3("bcsel", a < b, a, b).value == nirverify.to_z3("imin", a, b).value)


def test_any_mode_leaves_flushing_open():
    tiny = z3.BitVecVal(1, 32)
    product = nirverify.to_z3("fmul", tiny, z3.BitVecVal(0x3F800000, 32), mode="any").value
    assert valid(product == z3.If(z3.Bool("flush32"), 0, tiny))


def test_a_choice_is_open_and_made_once():
    nan = z3.BitVecVal(0x7FC00000, 32)
    one, again = (nirverify.to_z3("fadd", nan, b).value for _ in range(2))
    assert valid(z3.fpIsNaN(z3.fpBVToFP(one, z3.Float32()))) and valid(one == again)
    assert not valid(one == nan)
    assert not valid(nirverify.to_z3("fabs", a, marks=["nsz"]).value != 0x80000000)
    assert valid(nirverify.to_z3("fabs", a).value != 0x80000000)


def test_a_hardware_function_is_known_by_its_facts_alone():
    x = z3.BitVec("x", 16)
    one, other = nirverify.to_z3("fcos", x), nirverify.to_z3("fcos", x ^ 0x8000)
    alike = z3.fpBVToFP(one.value, z3.Float16()) == z3.fpBVToFP(other.value, z3.Float16())
    assert valid(alike, *one.facts, *other.facts) and not valid(alike)


def test_the_dialect_and_the_context_count():
    context = z3.Context()
    nan = z3.BitVecVal(0x7FC00000, 32, context)
    old, new = (z3.simplify(nirverify.to_z3("fsat", nan, dialect=x).value == 0) for x in ("19.2", "26.1"))
    assert z3.is_true(new) and not z3.is_true(old)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (("iaddd", a, b), {}, "did you mean 'iadd'"),
        (("iadd", a), {}, "takes 2 sources"),
        (("iadd", a, 1), {}, "source 1 of iadd must be a z3 bit vector"),
        (("iadd", a, z3.BitVec("h", 16)), {}, "source 1 of iadd is 1 x 16 bits, and must be 1 x 32"),
        (("fdot3", [a, b], [a, b]), {}, "must be 3 x 32"),
        (("fneg", z3.BitVec("q", 8)), {}, "does not exist at 8 bits"),
        (("fneg", a), {"mode": "ftz"}, "not a float mode"),
        (("fneg", a), {"marks": "nsz"}, "must be a list"),
        (("fddx", a), {}, "no model"),
    ],
)
def test_a_bad_call_names_its_cause(arguments, options, cause):
    with pytest.raises(nirverify.InputError, match=cause):
        nirverify.to_z3(*arguments, **options)


@pytest.mark.parametrize(
    "rule",
    [
        "(('ishl', a, 32), a)",
        "(('iand', 'a@1', ('ior', a, b)), a)",
        "(('fadd@16', a, 0.0), ('fcanonicalize', a))",
        "(('fadd@16(nsz)', a, 0.0), ('fcanonicalize', a))",
        "(('fabs', ('fexp2@16', a)), ('fexp2', a))",
        "(('fmul@16(is_only_used_as_float)', a, 1.0), a)",
        "(('fmul@16', a, 1.0), a)",
        "(('umod', 'a@8', '#b(is_pos_power_of_two)'), ('iand', a, ('isub', b, 1)))",
        "(('pack_32_2x16', ('unpack_32_2x16', ('pack_32_2x16', a))), ('pack_32_2x16', 'a.yx'))",
    ],
)
def test_a_claim_is_valid_just_where_the_rule_is_proved(rule):
    proved = [size.verdict == "proved" for size in nirverify.prove(rule).judgement.sizes]
    assert [valid(claim.holds) for claim in nirverify.rule_to_z3(rule)] == proved


def test_a_claim_names_its_inputs():
    (claim,) = nirverify.rule_to_z3("(('iadd', 'a@32', '#b(is_odd)'), ('ixor', a, b))")
    assert valid(z3.And(claim.search == a + b, claim.replace == a ^ b, claim.premise == (b & 1 == 1)))
    assert claim.inputs["a"].eq(a)
    with pytest.raises(nirverify.InputError, match="no model of the condition is_new"):
        nirverify.rule_to_z3("(('ineg', 'a(is_new)'), a)")
