"""Terms as SMT-LIB 2 text, which both solvers and `explain` take."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import cache

from nirverify.terms import softfloat as soft
from nirverify.terms.core import Sort, Term, walk


@cache
def sort_text(sort: Sort) -> str:
    if sort.kind == "fp":
        return f"(_ FloatingPoint {sort.exponent} {sort.fraction + 1})"
    return {"bool": "Bool", "real": "Real", "integer": "Int", "rounding": "RoundingMode"}.get(
        sort.kind
    ) or f"(_ BitVec {sort.width})"


def _to_fp(sort: Sort, suffix: str = "") -> str:
    return f"(_ to_fp{suffix} {sort.exponent} {sort.fraction + 1})"


def _real(value: Fraction) -> str:
    return f"(- {_real(-value)})" if value < 0 else f"(/ {value.numerator}.0 {value.denominator}.0)"


_CONSTANTS: dict[str, Callable[[Term], str]] = {
    "bool": lambda t: "true" if t.value else "false",
    "bv": lambda t: f"(_ bv{t.value} {t.width})",
    "fp": lambda t: f"({_to_fp(t.sort)} (_ bv{t.value} {t.width}))",
    "rounding": lambda t: str(t.value).upper(),
    "integer": lambda t: f"(- {-t.value})" if t.value < 0 else str(t.value),
    "real": lambda t: _real(t.value),
}

_RENAMED = {
    "eq": "=",
    "bool.not": "not",
    "bool.and": "and",
    "bool.or": "or",
    "bv.concat": "concat",
    "fp.integral": "fp.roundToIntegral",
    "fp.is_nan": "fp.isNaN",
    "fp.is_inf": "fp.isInfinite",
    "fp.is_zero": "fp.isZero",
    "fp.is_negative": "fp.isNegative",
    "fp.is_subnormal": "fp.isSubnormal",
    "real.add": "+",
    "real.mul": "*",
    "real.neg": "-",
    "real.lt": "<",
    "real.from_integer": "to_real",
}


def _flush(t: Term, on: str, x: str) -> str:
    shape = f"{t.sort.exponent} {t.sort.fraction + 1}"
    return f"(ite (and {on} (fp.isSubnormal {x})) (ite (fp.isNegative {x}) (_ -zero {shape}) (_ +zero {shape})) {x})"


_SPELLED_OUT: dict[str, Callable[..., str]] = {
    "bv.extract": lambda t, x: f"((_ extract {t.value[0]} {t.value[1]}) {x})",
    "bv.sext": lambda t, x: f"((_ sign_extend {t.width - t.args[0].width}) {x})",
    "fp.from_bits": lambda t, x: f"({_to_fp(t.sort)} {x})",
    **dict.fromkeys(("fp.convert", "fp.quantize"), lambda t, mode, x: f"({_to_fp(t.sort)} {mode} {x})"),
    "fp.from_integer": lambda t, mode, x: f"({_to_fp(t.sort, '' if t.value[1] else '_unsigned')} {mode} {x})",
    "fp.to_integer": lambda t, x: f"((_ fp.to_{'s' if t.value[1] else 'u'}bv {t.width}) RTZ {x})",
    "fp.flush": _flush,
    "real.whole_part": lambda t, x: f"(to_real (to_int {x}))",
}


def application(term: Term, args: list[str]) -> str:
    """A constant, or an operator that SMT-LIB has, on the given operands."""
    if term.is_const:
        return _CONSTANTS[term.sort.kind](term)
    if term.op in _SPELLED_OUT:
        return _SPELLED_OUT[term.op](term, *args)
    return f"({_RENAMED.get(term.op) or term.op.replace('bv.', 'bv')} {' '.join(args)})"


def nan_bits(t: Term, payload: str) -> str:
    """What `fp.to_bits` makes of a NaN."""
    sort = t.args[0].sort
    return f"(ite (fp.isNaN ({_to_fp(sort)} {payload})) {payload} (_ bv{soft.quiet_nan(sort)} {t.width}))"


def _encoding(t: Term, name: str, x: str, payload: str) -> str:
    """SMT-LIB has no way from a float to its bits, so they are a variable that decodes to it."""
    return (
        f"(declare-const {name} {sort_text(t.sort)})\n"
        f"(assert (ite (fp.isNaN {x}) (= {name} {nan_bits(t, payload)}) (= ({_to_fp(t.args[0].sort)} {name}) {x})))"
    )


def script(formula: Term) -> tuple[str, dict[Term, str]]:
    """Declarations and assertions, and each variable's symbol. Formulas that differ only in names give equal text."""
    names: dict[Term, str] = {}
    symbols: dict[Term, str] = {}
    lines: list[str] = []
    for term in walk(formula):
        if term.is_const:
            names[term] = application(term, [])
            continue
        args = [names[arg] for arg in term.args]
        name = names[term] = f"t{len(lines)}"
        if term.op == "var":
            symbols[term] = name
            lines.append(f"(declare-const {name} {sort_text(term.sort)})")
        elif term.op == "fp.to_bits":
            lines.append(_encoding(term, name, *args))
        else:
            lines.append(f"(define-fun {name} () {sort_text(term.sort)} {application(term, args)})")
    lines.append(f"(assert {names[formula]})\n")
    return "\n".join(lines), symbols
