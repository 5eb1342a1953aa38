"""The lemmas hold in every format alike. Each is proved in a small one, and tested in the real ones."""

import pytest

from nirverify.smt.methods.lemmas import LEMMAS, ROUNDINGS
from nirverify.smt.sampling import find_model
from nirverify.smt.solvers import ask_solver
from nirverify.terms import BOOL, FLOATS, Sort, bv, core, fp, logic
from nirverify.terms.core import bits, intern

MODE = logic.ite(core.var("toward zero", BOOL), fp.RTZ, fp.RNE)
OPERATORS = [op for op in LEMMAS if op not in ("fp.hardware", *ROUNDINGS)]  # hardware's facts are stated


def application(op, sort, names):
    if sort.kind == "bv":
        return intern(op, sort, tuple(core.var(name, sort) for name in names[:2]))
    operands = [fp.from_bits(bv.var(name, sort.width), sort) for name in names[: 3 if op == "fp.fma" else 2]]
    return intern(op, sort, (MODE, *operands))


def lemmas(op, sort, other_sort):
    one, other = application(op, sort, "abc"), application(op, other_sort, "xyz")
    single, pair = LEMMAS[op]
    return [*single(one, *one.args), *pair(one, other)]


@pytest.mark.parametrize("op", OPERATORS)
def test_each_lemma_is_proved_in_a_small_format(op):
    tiny = Sort("fp", 6, 3)
    sorts = [(tiny, tiny)] if op.startswith("fp.") else [(bits(4), bits(4)), (bits(4), bits(7))]
    for lemma in (lemma for pair in sorts for lemma in lemmas(op, *pair)):
        assert ask_solver(~lemma, 60).status == "unsat", lemma


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize("width", FLOATS)
def test_each_lemma_survives_testing_at_full_size(op, width):
    sort = FLOATS[width] if op.startswith("fp.") else bits(width)
    assert find_model(~logic.all_of(lemmas(op, sort, sort)), 6 * 2048) is None


@pytest.mark.parametrize("width", [4, 7])
def test_the_lemmas_of_a_divided_product_are_proved(width):
    quotient = intern("bv.sdiv", bits(width), (application("bv.mul", bits(width), "ab"), bv.var("c", width)))
    found = list(LEMMAS["bv.sdiv"][0](quotient, *quotient.args))
    assert found and ask_solver(~logic.all_of(found), 60).status == "unsat"


@pytest.mark.parametrize("op", ROUNDINGS)
def test_the_lemmas_of_a_rounding_are_proved_at_full_size(op):
    def mode(name):
        return logic.ite(
            core.var(f"{name} directed", BOOL), logic.ite(core.var(f"{name} up", BOOL), fp.RTP, fp.RTN), MODE
        )

    single, pair = LEMMAS[op]
    for source, result in [(16, 16), (32, 32)] if op == "fp.integral" else [(32, 16), (16, 32), (64, 32)]:
        sort = FLOATS[result]
        one, other = (
            intern(op, sort, (mode(x), fp.from_bits(bv.var(x, source))), sort if op == "fp.convert" else None)
            for x in "ab"
        )
        for lemma in [*single(one, *one.args), *pair(one, other)]:
            assert not lemma.is_const
            assert ask_solver(~lemma, 60).status == "unsat", lemma


@pytest.mark.parametrize(
    ("first", "second", "width"), [(4, 4, 8), (3, 5, 9), (2, 2, 4), (1, 1, 2), (1, 4, 8), (5, 5, 8)]
)
def test_the_lemmas_of_a_product_of_narrow_numbers_are_proved(first, second, width):
    factors = [bv.resize(bv.var(name, size), width, True) for name, size in (("a", first), ("b", second))]
    product = intern("bv.mul", bits(width), tuple(factors))
    assert ask_solver(~logic.all_of(LEMMAS["bv.mul"][0](product, *factors)), 30).status == "unsat"


def test_a_false_lemma_would_be_caught():
    r = application("fp.add", Sort("fp", 6, 3), "ab")
    assert ask_solver(~logic.implies(fp.is_zero(r.args[2]), logic.eq(r, r.args[1])), 60).status == "sat"
