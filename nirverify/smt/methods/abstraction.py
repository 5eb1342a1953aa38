"""Proof with the costly operations uninterpreted. What holds for every such function holds for the real one."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain, combinations, count

from nirverify.smt.methods.lemmas import LEMMAS, ROUNDINGS
from nirverify.smt.methods.trivial_steps import without_trivial_steps
from nirverify.smt.query import Answer, Method, Model
from nirverify.smt.solvers import ask_solver
from nirverify.terms import Term, bv, core, fp, logic
from nirverify.terms.encoding import only_compares
from nirverify.terms.evaluate import evaluate, evaluate_all

_MOST_LEMMAS = 120
_LAZY_ROUNDS = 2


def is_costly(term: Term) -> bool:
    if term.op.startswith("bv."):
        return term.op in LEMMAS and term.width > 8 and not (term.args[1].is_const and term.op == "bv.mul")
    return term.op in LEMMAS and term.op not in ROUNDINGS and (is_hardware(term) or fp.is_symmetric(term.args[0]))


def is_arithmetic(term: Term) -> bool:
    """Without these, a formula only compares its floats."""
    return is_costly(term) or term.op in ROUNDINGS


def is_hardware(term: Term) -> bool:
    return term.op == "fp.hardware"


def _alike(one: Term, other: Term) -> bool:
    if one.op != other.op or one.op.startswith("bv."):
        return one.op == other.op
    if one.op in ROUNDINGS and one.args[-1].sort != other.args[-1].sort:
        return False
    return one.sort == other.sort and (one.args[0] is other.args[0] or is_hardware(one))


class _Abstraction:
    def __init__(self, formula: Term, chosen: Callable[[Term], bool]) -> None:
        self._chosen = chosen
        self.stand_ins: dict[Term, Term] = {}
        self.formula = logic.TRUE
        self._known = set(core.walk(formula))
        self.assume([formula])

    def assume(self, facts: list[Term]) -> None:
        for term in core.walk(*facts):
            if self._chosen(term) and term not in self.stand_ins:
                bits = bv.var(f"abstract {len(self.stand_ins)}", term.width)
                self.stand_ins[term] = bits if term.sort.kind == "bv" else fp.from_bits(bits, term.sort)
        self.formula &= core.substitute(logic.all_of(facts), self.stand_ins)

    def only_compares(self, lemma: Term) -> bool:
        seen, waiting = set(), [lemma]
        for x in waiting:
            if x not in seen and x not in self._known and x not in self.stand_ins:
                if x.op.startswith("fp.") and not only_compares([x]):
                    return False
                seen.add(x)
                waiting += x.args
        return True

    def single_lemmas(self) -> dict[tuple[str, int], list[Term]]:
        """By kind: where one lemma is needed, its like for the other operations usually is too."""
        kinds: dict[tuple[str, int], list[Term]] = {}
        for call in self.stand_ins:
            for index, lemma in enumerate(_lemmas_of(call)):
                kinds.setdefault((call.op, index), []).append(lemma)
        return kinds

    def pair_lemmas(self) -> list[Term]:
        return [x for pair in combinations(self.stand_ins, 2) if _alike(*pair) for x in _lemmas_of(*pair)]


@lru_cache(maxsize=1024)
def _lemmas_of(*calls: Term) -> list[Term]:
    single, pair = LEMMAS[calls[0].op]
    return list(pair(*calls) if len(calls) > 1 else single(calls[0], *calls[0].args))


def abstracted(formula: Term, chosen: Callable[[Term], bool]) -> tuple[Term, dict[Term, Term]]:
    """The formula with all lemmas, each chosen operation replaced by a variable; and what stands for each."""
    if not any(map(chosen, core.walk(formula))):
        return formula, {}
    result = _Abstraction(formula, chosen)
    result.assume([*chain(*result.single_lemmas().values()), *result.pair_lemmas()])
    return result.formula, result.stand_ins


def solve_with(ask: Method, formula: Term, seconds: float) -> Answer:
    """Exact, but for hardware functions, of which a solver knows only the stated facts."""
    plain, stand_ins = abstracted(formula, is_hardware)
    answer = ask(plain, seconds)
    if answer.status != "sat":
        return answer
    model = {variable: answer.model.get(variable, 0) for variable in core.variables(formula)}
    if stand_ins and not evaluate(formula, model):
        model |= {call: evaluate(stand_in, answer.model) for call, stand_in in stand_ins.items()}
    return answer._replace(model=model)


def abstraction(formula: Term, seconds: float, chosen: Callable[[Term], bool] = is_costly) -> Answer:
    """Lemmas that only compare keep the query in a small format. Those about one operation are in it from the start.

    The others come as the solver's models break them.
    """
    deadline = time.process_time() + seconds
    if all(is_hardware(term) for term in core.walk(formula) if chosen(term)):
        return Answer("unknown", "abstraction")
    state = _Abstraction(without_trivial_steps(formula), chosen)
    state.assume(list(filter(state.only_compares, chain(*state.single_lemmas().values()))))
    for attempt in count():
        left = deadline - time.process_time()
        if (answer := ask_solver(state.formula, left) if left > 0 else Answer("unknown", "")).status != "sat":
            return answer._replace(method="abstraction")
        model = {variable: answer.model.get(variable, 0) for variable in core.variables(formula)}
        if evaluate(formula, model):
            return Answer("sat", "abstraction", model)
        assumed = model | {call: evaluate(stand_in, answer.model) for call, stand_in in state.stand_ins.items()}
        groups = [*state.single_lemmas().values(), *[[x] for x in state.pair_lemmas()]]
        if not (broken := _broken(groups, assumed)):
            break
        cheap = list(filter(state.only_compares, chain(*groups))) if attempt > _LAZY_ROUNDS else []
        state.assume(broken + cheap * (len(cheap) <= _MOST_LEMMAS))
    return Answer("unknown", "abstraction")


def orders(formula: Term, seconds: float) -> Answer:
    """Abstraction that leaves only the order of floats."""
    has_more = any(term.op in ROUNDINGS for term in core.walk(formula))
    return abstraction(formula, seconds, is_arithmetic) if has_more else Answer("unknown", "abstraction")


def _broken(groups: Iterable[list[Term]], model: Model) -> list[Term]:
    groups = list(groups)
    values = evaluate_all(list(chain(*groups)), model)
    return [lemma for group in groups if not all(values[x] for x in group) for lemma in group]
