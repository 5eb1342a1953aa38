"""Takes the components of a vector, or the fields of a packed word, one at a time. Most are the same query again."""

from __future__ import annotations

import time

from nirverify.smt.methods.cases import claims_of
from nirverify.smt.query import Answer, Method
from nirverify.terms import BOOL, Term, core, logic

_UNDECIDED = Answer("unknown", "lanes")


def _words(term: Term) -> frozenset[Term]:
    return frozenset(x for x in core.variables(term) if x.sort != BOOL)


def _lanes(disjunction: Term) -> dict[frozenset[Term], Term]:
    """Its alternatives, joined where they read the same word."""
    lanes: dict[frozenset[Term], Term] = {}
    for claim in claims_of(~disjunction):
        words, lane = _words(claim), ~claim
        for other in [x for x in lanes if x & words or x == words]:
            words, lane = words | other, lanes.pop(other) | lane
        lanes[words] = lane
    return lanes


def split(formula: Term) -> list[Term]:
    """One of these holds if the formula does. Each leaves out the conjuncts that read another's words."""
    conjuncts = logic.conjuncts_of(formula)
    largest = sorted(conjuncts, key=lambda x: -len(core.walk(x)))[:2]
    for chosen, lanes in zip(largest, map(_lanes, largest), strict=True):
        if sum(map(bool, lanes)) > 1 and 2 * len(core.walk(chosen)) > len(core.walk(largest[0])):
            others = [(x, _words(x)) for x in conjuncts if x is not chosen]
            return [logic.all_of([lane, *[x for x, read in others if read <= own]]) for own, lane in lanes.items()]
    return []


def _shape(formula: Term, shapes: dict[object, int]) -> int:
    """Equal for formulas that differ only in names, and in how their conjunctions and disjunctions nest."""
    numbers, parts = dict[Term, int](), dict[Term, frozenset[int]]()
    names = core.numbered(formula)
    for term in core.walk(formula):
        operands: object = tuple(numbers[x] for x in term.args)
        if term.op in ("eq", "fp.eq"):
            operands = frozenset(numbers[x] for x in term.args)
        elif term.op in ("bool.and", "bool.or"):
            operands = parts[term] = frozenset[int]().union(
                *[parts[x] if x.op == term.op else [numbers[x]] for x in term.args]
            )
        number = numbers[term] = shapes.setdefault(
            (term.op, term.sort, names.get(term, term.value), operands), len(shapes)
        )
    return number


def lanes(decide: Method) -> Method:
    def method(formula: Term, seconds: float) -> Answer:
        deadline, proved, shapes = time.process_time() + seconds, set(), dict[object, int]()
        for lane in split(formula):
            if (key := _shape(lane, shapes)) in proved:
                continue
            answer = decide(lane, deadline - time.process_time())
            if answer.status == "unsat":
                proved.add(key)
                continue
            if answer.status == "unknown" or any(x.op != "var" for x in answer.model):
                return _UNDECIDED
            # The other lanes may have inputs to go with these.
            found = {x: answer.model.get(x, 0) for x in core.variables(lane)}
            rest = core.substitute(formula, {x: core.const(x.sort, value) for x, value in found.items()})
            answer = decide(rest, (deadline - time.process_time()) / 4)
            is_model = answer.status == "sat" and all(x.op == "var" for x in answer.model)
            return answer._replace(model=answer.model | found) if is_model else _UNDECIDED
        return Answer("unsat", "lanes") if proved else _UNDECIDED

    return method
