"""Proof with the costly operations uninterpreted. What holds for every such function holds for the real one."""

from __future__ import annotations

from collections.abc import Callable
from itertools import combinations

from nirverify.prover.methods.lemmas import LEMMAS
from nirverify.prover.query import Answer
from nirverify.prover.solvers import ask_solver
from nirverify.terms import Term, bv, core, fp, logic
from nirverify.terms.evaluate import evaluate


def is_costly(term: Term) -> bool:
    if term.op.startswith("bv."):
        return term.op in LEMMAS and term.width > 8 and not (term.args[1].is_const and term.op == "bv.mul")
    return term.op in LEMMAS and (term.op == "fp.hardware" or fp.is_symmetric(term.args[0]))


def is_hardware(term: Term) -> bool:
    return term.op == "fp.hardware"


def _alike(one: Term, other: Term) -> bool:
    same_mode = one.op.startswith("bv.") or one.args[0] is other.args[0] or is_hardware(one)
    return (one.op, one.sort) == (other.op, other.sort) and same_mode


def abstracted(formula: Term, chosen: Callable[[Term], bool]) -> tuple[Term, dict[Term, Term]]:
    """The formula with lemmas, each chosen operation replaced by a variable; and what stands for each."""
    calls: dict[Term, None] = {}
    lemmas = [formula]
    while new := [term for term in core.walk(*lemmas) if chosen(term) and term not in calls]:
        calls.update(dict.fromkeys(new))
        lemmas += [lemma for call in new for lemma in LEMMAS[call.op][0](call, *call.args)]
    if not calls:
        return formula, {}
    lemmas += [x for one, other in combinations(calls, 2) if _alike(one, other) for x in LEMMAS[one.op][1](one, other)]
    stand_ins = {call: bv.var(f"abstract {index}", call.width) for index, call in enumerate(calls)}
    stand_ins = {call: x if call.sort.kind == "bv" else fp.from_bits(x, call.sort) for call, x in stand_ins.items()}
    return core.substitute(logic.all_of(lemmas), stand_ins), stand_ins


def solve_with(ask: Callable[[Term, float], Answer], formula: Term, seconds: float) -> Answer:
    """Exact, but for hardware functions, of which a solver knows only the stated facts."""
    plain, stand_ins = abstracted(formula, is_hardware)
    answer = ask(plain, seconds)
    if answer.status != "sat":
        return answer
    model = {variable: answer.model.get(variable, 0) for variable in core.variables(formula)}
    if stand_ins and not evaluate(formula, model):
        model |= {call: evaluate(stand_in, answer.model) for call, stand_in in stand_ins.items()}
    return answer._replace(model=model)


def abstraction(formula: Term, seconds: float) -> Answer:
    plain, stand_ins = abstracted(formula, is_costly)
    if all(map(is_hardware, stand_ins)):
        return Answer("unknown", "abstraction")
    answer = ask_solver(plain, seconds)
    if answer.status == "sat":
        model = {variable: answer.model.get(variable, 0) for variable in core.variables(formula)}
        return Answer("sat", "abstraction", model) if evaluate(formula, model) else Answer("unknown", "abstraction")
    return answer._replace(method="abstraction")
