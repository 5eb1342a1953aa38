"""The methods of the ladder against each other and against brute force, without testing in front of them."""

import random
from fractions import Fraction

import numpy as np
import pytest

from nirverify.checker.judge import judge
from nirverify.errors import InternalError
from nirverify.prover.exact import ExactProof
from nirverify.rules.encoder import encode
from nirverify.rules.instances import Instance
from nirverify.rules.parse import parse_text
from nirverify.semantics.dialect import Dialect
from nirverify.smt import ladder
from nirverify.smt.context import Context
from nirverify.smt.corners import corner_bits
from nirverify.smt.methods import fixed_point, rings
from nirverify.smt.methods.enumeration import enumeration
from nirverify.smt.methods.integers import translated
from nirverify.smt.query import Answer
from nirverify.smt.sampling import find_model
from nirverify.smt.solvers import ask_solver, ask_z3
from nirverify.terms import BOOL, FLOATS, bv, core, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.core import bits
from nirverify.terms.encoding import without_floats
from nirverify.terms.evaluate import evaluate
from nirverify.terms.plain_reals import less, number, times
from nirverify.terms.polynomial import TooLarge
from nirverify.terms.small_floats import SmallFloats
from nirverify.terms.vector import evaluate_lanes
from tests.support.terms import random_term, simplified

# The rung that must prove it, the search, a replacement that is right and one that is nearly so.
CASES = [
    (
        "selectors",
        "('fsin', ('bcsel', c, 'a@32', b))",
        "('bcsel', c, ('fsin', a), ('fsin', b))",
        "('bcsel', c, ('fsin', a), ('fcos', b))",
    ),
    ("rings", "('imul', 'a@32', ('iadd', b, 1))", "('iadd', ('imul', a, b), a)", "('iadd', ('imul', a, b), b)"),
    (
        "rings",
        "('imul', 'a@32', '#b(is_pos_power_of_two)')",
        "('ishl', a, ('find_lsb', b))",
        "('ishl', a, ('uclz', b))",
    ),
    (
        "enumeration",
        "('ushr', ('ishl', 'a@32', b), b)",
        "('iand', a, ('ushr', -1, b))",
        "('iand', a, ('ushr', 0x7fffffff, b))",
    ),
    (
        "limbs",
        "('udiv', 'a@32', 5)",
        "('ushr', ('umul_high', a, 0xcccccccd), 2)",
        "('ushr', ('umul_high', a, 0xccccccce), 2)",
    ),
    (
        "divisors",
        "('umod', 'a@32', '#b(is_pos_power_of_two)')",
        "('iand', a, ('isub', b, 1))",
        "('iand', a, ('umin', ('isub', b, 1), 0x3fffffff))",
    ),
    (
        "values",
        "('udiv', 'a@16', '#b(is_pos_power_of_two)')",
        "('ushr', a, ('find_lsb', b))",
        "('ishr', a, ('find_lsb', b))",
    ),
    (
        "integers",
        "('amul', ('imul', ('u2u32', 'a@8'), 4), b)",
        "('amul', ('u2u32', a), ('imul', b, 4))",
        "('amul', ('imul', ('u2u32', a), -4), b)",
    ),
    (
        "abstraction",
        "('fsat', ('fmul', ('fsat', 'a@32'), ('fsat', b)))",
        "('fabs', ('fmul', ('fsat', a), ('fsat', b)))",
        "('fmin', ('fsat', a), ('fsat', b))",
    ),
    (
        "orders",
        "('ffloor', ('fmax', 'a@64', b))",
        "('fmax', ('ffloor', a), ('ffloor', b))",
        "('fmax', ('ffloor', a), ('ftrunc', b))",
    ),
    (
        "conditions",
        "('fmul', ('bcsel', ('flt', 'a@16', b), 1.0, -1.0), c)",
        "('bcsel', ('flt', a, b), ('fmul', c, 1.0), ('fneg', c))",
        "('bcsel', ('fge', a, b), ('fneg', c), ('fmul', c, 1.0))",
    ),
    (
        "fixed point",
        "('fadd', ('ffloor', ('fabs', ('fsat', 'a@32'))), ('ffract', ('fsat', a)))",
        "('fsat', a)",
        "('fadd', ('fadd', ('fsat', a), 1.0), -1.0)",
    ),
    (
        "parts",
        "('pack_32_2x16_split', ('iabs', ('ineg', a)), ('imin', a, b))",
        "('pack_32_2x16_split', ('iabs', a), ('inot', ('imax', ('inot', a), ('inot', b))))",
        "('pack_32_2x16_split', ('iabs', a), ('ineg', ('imax', ('ineg', a), ('ineg', b))))",
    ),
    (
        "lanes",
        "('pack_32_2x16_split', ('iabs', ('ineg', a)), ('iabs', ('ineg', b)))",
        "('pack_32_2x16_split', ('iabs', a), ('iabs', b))",
        "('pack_32_2x16_split', ('iabs', a), ('imax', b, ('inot', b)))",
    ),
    (
        "diagrams",
        "('ubfe', ('ubfe', a, b, c), 0, d)",
        "('ubfe', a, b, ('umin', ('iand', c, 31), ('iand', d, 31)))",
        "('ubfe', a, b, ('umin', c, d))",
    ),
    (
        "sweeping",
        "('umul_high', ('iabs', ('ineg', 'a@32')), b)",
        "('umul_high', ('iabs', a), b)",
        "('umul_high', ('imax', a, ('inot', a)), b)",
    ),
    (
        "shift counts",
        "('ishl', ('iadd', 'a@8', b), c)",
        "('iadd', ('ishl', a, c), ('ishl', b, c))",
        "('ior', ('ishl', a, c), ('ishl', b, c))",
    ),
    ("solver", "('ilt', ('imin', 'a@32', b), a)", "('ilt', b, a)", "('ige', a, b)"),
    ("z3", "('fge', ('fabs', 'a@16'), 0.0)", "('feq', a, a)", "True"),
]
TOO_LONG_FOR_A_RULE = ("reciprocals", "long division")  # test_arithmetic.py has their cases


def query(search, replace):
    rule = parse_text(f"({search}, {replace})", Dialect.of())
    return ExactProof(encode(Instance(rule, rule.assignments[0], 1))).formula


@pytest.mark.parametrize(("prover", "search", "right", "wrong"), CASES, ids=[case[0] for case in CASES])
def test_no_method_contradicts_another(prover, search, right, wrong):
    true, false = query(search, right), query(search, wrong)
    assert ladder.satisfy(false, Context(30)).status == "sat"
    for rung in {rung.name: rung for rung in ladder.LADDER}.values():
        seconds = 30 if rung.name == prover else 0.1
        assert rung.method(true, seconds).status in (["unsat"] if rung.name == prover else ["unsat", "unknown"]), (
            rung.name
        )
        refuted = rung.method(false, min(seconds, 1))
        assert refuted.status == "unknown" or (refuted.status == "sat" and evaluate(false, refuted.model)), rung.name


def test_every_rung_has_a_case():
    assert {rung.name for rung in ladder.LADDER} - {"testing", *TOO_LONG_FOR_A_RULE} == {case[0] for case in CASES}


def test_a_model_that_does_not_replay_is_an_internal_error(monkeypatch):
    monkeypatch.setattr(ladder, "LADDER", [ladder.Rung("liar", lambda formula, seconds: Answer("sat", "liar"), 1)])
    monkeypatch.setattr(ladder, "_SMALL", 0)
    rule = parse_text("(('ilt', ('imin', 'a@64', b), a), ('ilt', b, a))", Dialect.of())
    with pytest.raises(InternalError):
        ladder.satisfy(query("('ilt', ('imin', 'a@64', b), a)", "('ilt', b, a)"), Context(1.25))
    judgement = judge(rule, Context(1.25))
    assert judgement.internal_error
    assert judgement.verdict == "unknown"


@pytest.mark.parametrize("width", [8, 16, 32, 64])
def test_a_polynomial_has_the_value_of_its_term(width):
    rng, expanded = random.Random(width), 0
    for _ in range(800):
        term = simplified(random_term(rng, bits(width), 3))
        try:
            polynomial = rings._Expansion(term).of(term, width)
        except TooLarge:
            continue
        expanded += len(polynomial) > 1
        assert find_model(logic.ne(rings._term(polynomial, width), term), 192) is None, term
    assert expanded > 50


def test_integers_stand_for_the_bits():
    rng = random.Random(0)
    a, b = bv.var("a", 8), bv.var("b", 8)
    words = [a + b, a * b, -a, ~a, a << 3, bv.lshr(a, 3), bv.ashr(a, 3), bv.resize(a, 12, True), bv.concat(a, b)]
    words += [bv.extract(a, 5, 2), *[divide(a, b) for divide in (bv.udiv, bv.urem, bv.sdiv, bv.srem)]]
    for term in [*words, bv.ult(a, b), bv.slt(a, b), bv.signed_product_overflows(a, b)]:
        for x, y in [(128, 255), (5, 0), (200, 0), *[(rng.randrange(256), rng.randrange(256)) for _ in range(3)]]:
            right = logic.eq(term, core.const(term.sort, evaluate(term, {a: x, b: y})))
            given = logic.eq(a, x) & logic.eq(b, y)
            assert [ask_z3(translated(given & claim)[0], 30).status for claim in (right, ~right)] == ["sat", "unsat"], (
                term
            )


def test_signed_integers_allow_what_the_bits_do():
    rng = random.Random(0)
    a, b = bv.var("a", 8), bv.var("b", 8)
    words = [a + b, a * b, -a, a << 3, bv.lshr(a, 3), bv.ashr(a, 3), a & 7, a & 127, bv.resize(a, 12, True), a ^ b]
    words += [bv.concat(a, b), bv.extract(a, 5, 2), bv.sdiv(a, b), logic.ite(bv.slt(a, 200), a, b)]
    refuted = 0
    for term in [*words, bv.ult(a, b), bv.slt(a, b), bv.signed_product_overflows(a, b)]:
        for x, y in [(128, 255), (253, 2), (127, 127), (rng.randrange(256), rng.randrange(256))]:
            right = logic.eq(term, core.const(term.sort, evaluate(term, {a: x, b: y})))
            statuses = [
                ask_z3(translated(logic.eq(a, x) & logic.eq(b, y) & claim, True)[0], 30).status
                for claim in (right, ~right)
            ]
            assert statuses[0] == "sat", term
            refuted += statuses[1] == "unsat"
    assert refuted > 50  # all but the products that overflow, and the xor


def test_enumeration_skips_no_input_that_matters():
    rng, outcomes = random.Random(0), set()
    a, b = bv.var("a", 5), bv.var("b", 5)
    everything = {a: np.arange(1024, dtype=np.uint64) % 32, b: np.arange(1024, dtype=np.uint64) // 32}

    def word(depth):
        if not depth:
            return rng.choice([a, a, b, bv.const(rng.randrange(32), 5)])
        x, y = word(depth - 1), word(rng.randrange(depth))
        narrowed = bv.resize(bv.extract(x, 3, 1), 5, rng.random() < 0.5)
        return rng.choice(
            [x & y, x | y, x ^ y, x + y, ~x, x << y, bv.ashr(x, y), narrowed, logic.ite(bv.bit(y, 0), x, ~x)]
        )

    def claim(depth):
        if not depth:
            return logic.eq(word(2), word(1))
        p, q = claim(depth - 1), claim(0)
        return rng.choice([~p, ~p, p & q, p | q, ~p & ~q, logic.ite(q, ~p, ~claim(0))])

    for _ in range(1500):
        formula = claim(rng.randint(1, 2))
        if not formula.is_const:
            holds = evaluate_lanes([formula], everything, 1024)[formula].any()
            outcomes.add(holds)
            assert enumeration(formula, 10).status == ("sat" if holds else "unsat"), formula
    assert outcomes == {True, False}


def test_floats_as_bits_mean_the_same():
    rng, translated = random.Random(0), 0
    for _ in range(4000):
        formula = simplified(random_term(rng, BOOL, rng.randint(1, 3)))
        if (encoded := without_floats(formula)) is not formula:
            translated += 1
            assert find_model(logic.ne(encoded, formula), 768) is None, formula
    assert translated > 300


@pytest.mark.parametrize("width", FLOATS)
def test_a_small_format_has_every_order(width):
    rng, outcomes = random.Random(width), []
    sort = FLOATS[width]
    words = [bv.var(name, width) for name in "abc"]
    for _ in range(120):
        words[3:] = [bv.const(x, sort.width) for x in rng.sample(corner_bits(sort.width, True), 3)]

        def word(depth):
            x = rng.choice(words)
            others = [fp.to_bits(number(depth - 1), x), logic.ite(claim(depth - 1), x, word(0))] if depth else []
            return rng.choice([x, x, x ^ soft.sign_bit(sort), *others])

        def number(depth):
            x = fp.from_bits(word(depth))
            return rng.choice([x, x, -x, fp.abs_(x), fp.flush(core.var("flush", BOOL), x)])

        def claim(depth):
            x, y = number(depth), number(0)
            test = rng.choice([fp.is_nan, fp.is_inf, fp.is_zero, fp.is_subnormal, fp.is_negative])
            return rng.choice(
                [fp.lt(x, y), fp.lt(y, x), fp.eq(x, y), logic.eq(x, y), test(x), logic.eq(word(depth), word(0))]
            )

        formula = logic.all_of(rng.choice([x, x, ~x]) for x in (claim(1) for _ in range(4)))
        if SmallFloats(formula).formula is not formula:
            answer = ask_solver(formula, 30)
            outcomes.append(answer.status)
            assert answer.status == ask_z3(formula, 30).status, formula
            assert answer.status == "unsat" or evaluate(formula, answer.model)
    assert min(outcomes.count("sat"), outcomes.count("unsat")) > 8


@pytest.mark.parametrize("sort", [FLOATS[32], FLOATS[64]], ids=str)
def test_fixed_point_means_the_same(sort):
    rng, outcomes = random.Random(sort.width), []
    variable, toward_zero = bv.var("x", sort.width), core.var("rtz", BOOL)
    x, mode = fp.from_bits(variable), logic.ite(toward_zero, fp.RTZ, fp.RNE)

    def number(depth):
        if not depth:
            return rng.choice([x, x, x, fp.const(rng.choice([0.0, -0.0, 0.5, 1.0, -1.5]), sort)])
        p, q = number(depth - 1), number(rng.randrange(depth))
        whole = fp.integral(rng.choice([fp.RNE, fp.RTZ, fp.RTP, fp.RTN]), p)
        scaled = fp.mul(mode, p, fp.const(rng.choice([0.5, 2.0]), sort))
        sums = [fp.add(mode, p, y) for y in (q, -q, -whole, -fp.integral(fp.RTN, p))]
        return rng.choice([*sums, whole, fp.abs_(p), scaled])

    for _ in range(400):
        formula = rng.choice([logic.eq, fp.eq, fp.lt])(number(3), number(2))
        low, high = rng.choice([(-sort.fraction - 2, 0), (0, sort.fraction + 2)])
        negative = rng.random() < 0.5
        try:
            window = fixed_point._Window(formula, x, low, high, negative)
        except fixed_point._Unsupported:
            continue
        for _ in range(12):
            digits = rng.randint(1, sort.fraction)
            size = (1 + Fraction(rng.getrandbits(digits), 1 << digits)) * Fraction(2) ** rng.randrange(low, high)
            rtz = rng.random() < 0.5
            fixed = {window.input.size: int(size * 2**window.point), toward_zero: rtz}
            outcomes.append(
                evaluate(formula, {variable: soft.encode(sort, -size if negative else size), toward_zero: rtz})
            )
            assert evaluate(window.formula, fixed) == outcomes[-1], formula
    assert min(outcomes.count(True), outcomes.count(False)) > 500


def test_a_root_that_is_no_fraction_is_approximated():
    x, whole = core.var("x", core.REAL), core.var("whole", core.REAL)
    is_root = logic.eq(times(x, x), number(2)) & less(number(0), x)
    model = ask_z3(is_root & logic.eq(whole, core.intern("real.whole_part", core.REAL, (x,))), 30).model
    assert (float(model[x]), model[whole]) == (pytest.approx(2**0.5), 1)


def test_no_rounding_changes_a_huge_number():
    rng, sort = random.Random(0), FLOATS[32]
    x, flush = fp.from_bits(bv.var("x", 32)), core.var("flush", BOOL)
    is_huge, changed = ~fp.lt(fp.abs_(x), fp.const(2.0**25, sort)), 0

    def number(depth):
        if not depth:
            return rng.choice([x, x, x, fp.const(rng.choice([0.0, 0.5, -1.0]), sort)])
        p, q, mode = number(depth - 1), number(rng.randrange(depth)), rng.choice([fp.RNE, fp.RTZ, fp.RTP, fp.RTN])
        whole = fp.integral(mode, p)
        return rng.choice([fp.add(mode, p, q), fp.add(mode, p, -whole), whole, fp.abs_(p), -p, fp.flush(flush, p)])

    for term in (number(3) for _ in range(400)):
        changed += (simpler := fixed_point._for_whole(term, x)) is not term
        assert find_model(is_huge & logic.ne(simpler, term), 384) is None, term
    assert changed > 100
