"""Comparisons and selections, for each width of boolean."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial

from nirverify.semantics.dialect import Version
from nirverify.semantics.opcode import Call
from nirverify.semantics.opcodes.registry import OLDEST, STILL_THERE, define, formerly, plain
from nirverify.terms import FLOATS, Term, bv, fp, logic
from nirverify.terms.logic import ite

Relation = Callable[[Term, Term], Term]

BOOLEAN_RELEASES = {1: (OLDEST, STILL_THERE), 8: ((20, 0), (26, 2)), 16: ((20, 0), (26, 2)), 32: ((19, 0), STILL_THERE)}
REDUCTION_SINCE = {2: OLDEST, 3: OLDEST, 4: OLDEST, 5: (21, 0), 8: (20, 2), 16: (20, 2)}


def unordered(a: Term, b: Term) -> Term:
    return fp.is_nan(a) | fp.is_nan(b)


def unequal(a: Term, b: Term) -> Term:
    return ~fp.eq(a, b)


def at_least(a: Term, b: Term) -> Term:
    return fp.le(b, a)


def as_float(condition: Term, size: int) -> Term:
    return ite(condition, fp.const(1.0, FLOATS[size]), fp.const(0.0, FLOATS[size]))


def _controls(base: str) -> str:
    return "nnan ninf" if base == "float" else ""


def _comparison(
    name: str,
    base: str,
    relation: Relation,
    commutative: bool = False,
    since: Version = OLDEST,
    until: Version = STILL_THERE,
) -> None:
    form = partial(define, commutative=commutative, controls=_controls(base))
    for bits, (first, gone) in BOOLEAN_RELEASES.items():
        signature = f"{base}, {base} -> bool{bits}"
        form(name + str(bits) * (bits > 1), signature, plain(relation), since=max(since, first), until=min(until, gone))
    if until == STILL_THERE:
        signature = f"{base}, {base} -> uint"
        form(f"{name}_pan", signature, lambda call, a, b: bv.from_bool(relation(a, b), a.width), since=(26, 2))


_comparison("flt", "float", fp.lt)
_comparison("fge", "float", at_least)
_comparison("feq", "float", fp.eq, True)
_comparison("fne", "float", unequal, True, until=(20, 3))
_comparison("fneu", "float", unequal, True, (20, 3))
_comparison("fltu", "float", lambda a, b: ~at_least(a, b), False, (24, 2))
_comparison("fgeu", "float", lambda a, b: ~fp.lt(a, b), False, (24, 2))
_comparison("fequ", "float", lambda a, b: unordered(a, b) | fp.eq(a, b), True, (24, 2))
_comparison("fneo", "float", lambda a, b: ~(unordered(a, b) | fp.eq(a, b)), True, (24, 2))
_comparison("funord", "float", unordered, True, (24, 2))
_comparison("ford", "float", lambda a, b: ~unordered(a, b), True, (24, 2))
_comparison("ilt", "int", bv.slt)
_comparison("ige", "int", lambda a, b: bv.sle(b, a))
_comparison("ieq", "int", logic.eq, True)
_comparison("ine", "int", logic.ne, True)
_comparison("ult", "uint", bv.ult)
_comparison("uge", "uint", lambda a, b: bv.ule(b, a))

define(
    "fisnormal", "float -> bool1", lambda call, x: fp.is_finite(x) & ~fp.is_zero(x) & ~fp.is_subnormal(x), since=(20, 3)
)
define("fisfinite", "float -> bool1", plain(fp.is_finite), since=(20, 3))
define("fisfinite32", "float -> bool32", plain(fp.is_finite), since=(21, 3))
formerly("fisfinite32", (22, 2), "float -> int32", meaning=lambda call, x: bv.from_bool(fp.is_finite(x), 32, 1))


def _reduction(
    name: str, base: str, combine: Callable[[Iterable[Term]], Term], relation: Relation, as_floats: str | None = None
) -> None:
    def holds(call: Call, a: list[Term], b: list[Term]) -> Term:
        return combine(map(relation, a, b))

    for count, since in REDUCTION_SINCE.items():
        for bits, (first, gone) in BOOLEAN_RELEASES.items():
            define(
                f"b{str(bits) * (bits > 1)}{name}{count}",
                f"{base}[{count}], {base}[{count}] -> bool{bits}[1]",
                holds,
                since=max(since, first),
                until=gone,
                commutative=True,
                controls=_controls(base),
            )
        if as_floats:
            define(
                f"{as_floats}{count}",
                f"float32[{count}], float32[{count}] -> float32[1]",
                lambda call, a, b: as_float(holds(call, a, b), 32),
                since=since,
                until=(26, 1),
                commutative=True,
            )


_reduction("all_fequal", "float", logic.all_of, fp.eq, "fall_equal")
_reduction("any_fnequal", "float", logic.any_of, unequal, "fany_nequal")
_reduction("all_iequal", "int", logic.all_of, logic.eq)
_reduction("any_inequal", "int", logic.any_of, logic.ne)


def _set_on(relation: Relation, call: Call, a: Term, b: Term) -> Term:
    return as_float(relation(a, b), a.width)


for name, relation, commutative, unsized_since in (
    ("slt", fp.lt, False, (22, 1)),
    ("sge", at_least, False, (17, 2)),
    ("seq", fp.eq, True, (22, 1)),
    ("sne", unequal, True, (22, 1)),
):
    define(name, "float, float -> float", partial(_set_on, relation), commutative=commutative, controls="nsz nnan ninf")
    formerly(name, unsized_since, "float32, float32 -> float32")


def _float_logic(connective: Relation, call: Call, a: Term, b: Term) -> Term:
    return as_float(connective(~fp.is_zero(a), ~fp.is_zero(b)), 32)


define("fnot", "float -> float", lambda call, x: as_float(fp.is_zero(x), x.width), until=(19, 2))
for name, connective in (("fand", logic.and_), ("for", logic.or_), ("fxor", logic.ne)):
    define(name, "float32, float32 -> float32", partial(_float_logic, connective), until=(19, 2), commutative=True)


def _selection(name: str, kind: str, test: Callable[[Term], Term], since: Version) -> None:
    define(
        name,
        f"{kind}, {kind}, {kind} -> {kind}",
        lambda call, selector, a, b: ite(test(selector), a, b),
        since=since,
        controls="nsz nnan ninf" if kind == "float32" else "",
        selection=True,
    )


for bits, (since, until) in BOOLEAN_RELEASES.items():
    select = f"b{str(bits) * (bits > 1)}csel"
    define(select, f"bool{bits}, uint, uint -> uint", plain(ite), since=since, until=until, selection=True)
_selection("bcsel_pan", "uint", lambda x: logic.ne(x, 0), (26, 2))
_selection("icsel_eqz", "int", lambda x: logic.eq(x, 0), (25, 0))
_selection("i32csel_gt", "int32", lambda x: bv.slt(0, x), (21, 1))
_selection("i32csel_ge", "int32", lambda x: bv.sle(0, x), (21, 1))
_selection("fcsel", "float32", lambda x: ~fp.is_zero(x), OLDEST)
_selection("fcsel_gt", "float32", lambda x: fp.lt(fp.const(0.0, x.sort), x), (21, 1))
_selection("fcsel_ge", "float32", lambda x: fp.le(fp.const(0.0, x.sort), x), (21, 1))
