"""Our terms as z3's own expressions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import z3

from nirverify.terms import Term, core
from nirverify.terms.smtlib import application, nan_bits, sort_text

Expr = Any  # of z3


def z3_sort(sort: core.Sort, context: z3.Context) -> Any:
    if sort.kind == "fp":
        return z3.FPSort(sort.exponent, sort.fraction + 1, context)
    if sort.kind == "rounding":
        return z3.RNE(context).sort()
    return z3.BitVecSort(sort.width, context) if sort.kind == "bv" else z3.BoolSort(context)


def z3_terms(roots: Sequence[Term], variables: Mapping[Term, Expr], context: z3.Context) -> list[Expr]:
    """A variable that is not given keeps its name. A hardware function becomes an uninterpreted one: `sin32`."""
    names: dict[Term, str] = {}
    declared: dict[str, Any] = {}
    given, lines = [], []
    for term in core.walk(*roots):
        args, name = [names[arg] for arg in term.args], f"t{len(names)}"
        names[term] = name
        if term.op == "var":
            sort = z3_sort(term.sort, context)
            declared[name] = z3.FreshConst(sort) if term in variables else z3.Const(term.value, sort)
            given += [(declared[name], variables[term])] if term in variables else []
            continue
        if term.op == "fp.hardware":
            function, sorts = f"{term.value}{term.width}", [z3_sort(x.sort, context) for x in (*term.args, term)]
            declared[f"hardware.{function}"] = z3.Function(function, *sorts)
            body = f"(hardware.{function} {' '.join(args)})"
        elif term.op == "fp.to_bits":
            body = f"(ite (fp.isNaN {args[0]}) {nan_bits(term, args[1])} (fp.to_ieee_bv {args[0]}))"
        else:
            body = application(term, args)
        lines.append(f"(define-fun {name} () {sort_text(term.sort)} {body})")
    # The parser returns only assertions, so each root is wrapped in one.
    for index, root in enumerate(roots):
        declared[f"root{index}"] = z3.FreshFunction(z3_sort(root.sort, context), z3.BoolSort(context))
        lines.append(f"(assert (root{index} {names[root]}))")
    parsed = z3.parse_smt2_string("\n".join(lines), decls=declared, ctx=context)
    return [z3.substitute(wrapped.arg(0), *given) for wrapped in parsed]
