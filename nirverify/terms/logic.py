"""Truth values, equality and selection."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce

from nirverify.terms.core import BOOL, Term, const, intern, ordered

TRUE, FALSE = const(BOOL, True), const(BOOL, False)


def truth(value: bool) -> Term:
    return TRUE if value else FALSE


def not_(a: Term) -> Term:
    if a.op == "const":
        return truth(not a.value)
    return a.args[0] if a.op == "bool.not" else intern("bool.not", BOOL, (a,))


def _opposite(a: Term, b: Term) -> bool:
    return (a.op == "bool.not" and a.args[0] is b) or (b.op == "bool.not" and b.args[0] is a)


def _connect(op: str, absorbing: Term, a: Term, b: Term) -> Term:
    if a.rank > b.rank:
        a, b = b, a
    if b.is_const:
        return absorbing if absorbing is a or absorbing is b else a
    return a if a is b else absorbing if _opposite(a, b) else intern(op, BOOL, (a, b))


and_, or_ = partial(_connect, "bool.and", FALSE), partial(_connect, "bool.or", TRUE)


def all_of(terms: Iterable[Term]) -> Term:
    return reduce(and_, terms, TRUE)


def any_of(terms: Iterable[Term]) -> Term:
    return reduce(or_, terms, FALSE)


def conjuncts_of(formula: Term) -> list[Term]:
    found: dict[Term, None] = {}
    seen, waiting = set(), [formula]
    while waiting:
        if (term := waiting.pop()) not in seen:
            seen.add(term)
            if term.op == "bool.and":
                waiting += term.args[::-1]
            elif term.op == "bool.not" and term.args[0].op == "bool.or":
                waiting += [~x for x in term.args[0].args[::-1]]
            else:
                found[term] = None
    return list(found)


def implies(premise: Term, conclusion: Term) -> Term:
    return or_(not_(premise), conclusion)


def ite(condition: Term, a: Term, b: Term) -> Term:
    if a.sort != b.sort or condition.sort != BOOL:
        raise TypeError(f"ite of {condition.sort}, {a.sort} and {b.sort}")
    if condition.op == "const":
        return a if condition.value else b
    if condition.op == "bool.not":
        condition, a, b = condition.args[0], b, a
    if a.op == "ite" and a.args[0] is condition:
        a = a.args[1]
    if b.op == "ite" and b.args[0] is condition:
        b = b.args[2]
    if a is b:
        return a
    if a.sort == BOOL:
        if a.op == "const":
            return or_(condition, b) if a.value else and_(not_(condition), b)
        if b.op == "const":
            return or_(not_(condition), a) if b.value else and_(condition, a)
    return intern("ite", a.sort, (condition, a, b))


def selects_constants(term: Term) -> bool:
    return term.op == "ite" and term.args[1].op == "const" and term.args[2].op == "const"


def eq(a: Term, b: Term | int) -> Term:
    """Identity of values: for floats, NaN equals NaN and the zeros differ. An int is read as bits."""
    a, b = ordered(a, b if isinstance(b, Term) else const(a.sort, b % (1 << a.width)))
    if a.sort != b.sort:
        raise TypeError(f"equality of {a.sort} and {b.sort}")
    if a is b:
        return TRUE
    if a.op == "const":
        return truth(a.value == b.value)
    if a.sort == BOOL:
        if b.op == "const":
            return a if b.value else not_(a)
        if _opposite(a, b):
            return FALSE
    for one, other in ((a, b), (b, a)):
        if selects_constants(one) and (other.op == "const" or selects_constants(other)):
            return ite(one.args[0], eq(one.args[1], other), eq(one.args[2], other))
    return intern("eq", BOOL, (a, b))


def ne(a: Term, b: Term | int) -> Term:
    return not_(eq(a, b))


CONSTRUCTORS: dict[str, Callable[..., Term]] = {
    "ite": ite,
    "eq": eq,
    "bool.not": not_,
    "bool.and": and_,
    "bool.or": or_,
    "bool.xor": ne,
}
