"""The claim of a rule at one size: whatever the replacement gives, some choice in the search gives the same."""

from __future__ import annotations

import itertools
import math
import random
from collections import Counter

from nirverify.prover.built import subtrees
from nirverify.prover.sides import Sides
from nirverify.smt.corners import corner_bits
from nirverify.smt.ladder import satisfy, test
from nirverify.smt.query import Answer, Model
from nirverify.terms import BOOL, Term, bv, core, fp, logic
from nirverify.terms.evaluate import evaluate_all

Strategy = dict[Term, Term]
"""How the search settles each of its choices, as a term over the inputs and the replacement's choices."""

_MOST_STRATEGIES = 48
_MOST_COMBINATIONS = 4096


def _arms(term: Term) -> tuple[list[Term], list[Term]]:
    """The conditions and the leaves of a tree of selections."""
    conditions, leaves, seen, stack = [], [], set(), [term]
    while stack:
        part = stack.pop()
        if part not in seen:
            seen.add(part)
            if part.op == "ite":
                conditions.append(part.args[0])
                stack += part.args[1:]
            else:
                leaves.append(part)
    return conditions, leaves


def _outermost_choices(lanes: list[Term], choices: set[Term]) -> set[Term]:
    """Choices that are nothing but one lane's result or its NaN, and so can simply follow the replacement."""
    uses: Counter[Term] = Counter()
    elsewhere = []
    for lane in lanes:
        conditions, leaves = _arms(lane)
        elsewhere += conditions + [leaf.args[0] if leaf.op == "fp.to_bits" else leaf for leaf in leaves if leaf.args]
        uses.update({leaf.args[1] if leaf.op == "fp.to_bits" else leaf for leaf in leaves})
    return {choice for choice in choices if uses[choice] == 1}.difference(core.variables(*elsewhere))


def _fields(search: Term, replace: Term) -> list[tuple[Term, Term]]:
    """A packed result with a float's bits in it, taken apart."""
    if search.op != "bv.concat" or not any(term.op == "fp.to_bits" for term in core.walk(search)):
        return [(search, replace)]
    (high, low), split = search.args, search.args[1].width
    return _fields(high, bv.extract(replace, replace.width - 1, split)) + _fields(low, bv.resize(replace, split))


class Obligation:
    """The search's choices are quantified existentially. We guess strategies for them, as counterexamples demand."""

    def __init__(self, sides: Sides) -> None:
        self.sides = sides
        self._given = set(core.variables(sides.premise))
        choices = set(sides.search_choices) - self._given
        pairs = list(zip(sides.search.lanes, sides.replace.lanes, strict=True))
        if sides.observed(pairs[0][1]) is pairs[0][1]:
            pairs = [field for pair in pairs for field in _fields(*pair)]
        self._follows = _outermost_choices([search for search, _ in pairs], choices)
        self._results = {core.var(f"result {i}", x.sort): x for i, (_, x) in enumerate(pairs)}
        # Over placeholders, because the two sides share the variables of their choices.
        self._agrees = logic.all_of(map(self._can_give, [search for search, _ in pairs], self._results))
        self._choices = [term for term in core.variables(self._agrees) if term in choices]
        self._mirror = self._first_strategy() if self._choices else {}
        self.formula = sides.premise & self._differs(self._mirror)

    def _first_strategy(self) -> Strategy:
        """Choose as the replacement does for the same operation or the same NaN, and else as the folder does."""
        theirs = core.walk(*self.sides.replace.lanes)
        payloads = {term.args[0]: term.args[1] for term in theirs if term.op == "fp.to_bits"}
        same_nan = {x.args[1]: payloads.get(x.args[0]) for x in core.walk(self._agrees) if x.op == "fp.to_bits"}
        shared = set(theirs)
        options = (
            (c, c if c in shared else None, same_nan.get(c), self.sides.search_choices[c]) for c in self._choices
        )
        return {choice: next(x for x in ways if x is not None) for choice, *ways in options}

    def _can_give(self, search: Term, result: Term) -> Term:
        known: dict[Term, Term] = {}

        def visit(term: Term) -> Term:
            if term not in known:
                if term.op == "ite":
                    known[term] = logic.ite(term.args[0], visit(term.args[1]), visit(term.args[2]))
                else:
                    known[term] = self._leaf_can_give(term, result)
            return known[term]

        return visit(search) if self._follows else self._leaf_can_give(search, result)

    def _leaf_can_give(self, search: Term, result: Term) -> Term:
        if search in self._follows:
            return logic.TRUE
        if search.op == "fp.to_bits" and search.args[1] in self._follows:
            if self.sides.observed(result) is result:
                return logic.eq(search.args[0], fp.from_bits(result))
            search = fp.to_bits(search.args[0], result)
        return logic.eq(self.sides.observed(search), self.sides.observed(result))

    def _differs(self, strategy: Strategy) -> Term:
        return ~core.substitute(self._agrees, {**strategy, **self._results})

    def decide(self, seconds: float, only_test: bool = False) -> Answer:
        """unsat if the rule holds; sat with a model that defeats every choice of the search."""
        parts = subtrees(self.sides.search) + subtrees(self.sides.replace)
        defined = ~logic.any_of(part.undefined for part in parts)
        # First choice is a counterexample that Mesa's constant folder would confirm.
        choices = set(self.sides.replace_choices).intersection(core.variables(self.formula))
        if self.formula is not logic.FALSE and (choices or defined is not logic.TRUE):
            folded = self.sides.search_choices | self.sides.replace_choices
            as_folded = {choice: value for choice, value in folded.items() if choice not in self._given}
            answer = test(core.substitute(self.formula & defined, as_folded))
            if answer.status == "sat" and self.defeats_search(answer.model, seconds):
                return answer
        for _ in range(_MOST_STRATEGIES):
            answer = test(self.formula) if only_test else satisfy(self.formula, seconds)
            if answer.status != "sat":
                return answer
            status, strategy = self._rescue(answer.model, seconds)
            if status == "unsat":
                return answer
            if status == "unknown":
                break
            self.formula &= self._differs(strategy)
        return Answer("unknown", "choices")

    def defeats_search(self, model: Model, seconds: float) -> bool:
        return self._rescue(model, seconds)[0] == "unsat"

    def _rescue(self, model: Model, seconds: float) -> tuple[str, Strategy]:
        """Whether some choices make the search agree with the replacement on this model, and a strategy that does."""
        values = evaluate_all([*self._results.values(), self._agrees], model)
        fixed = {placeholder: values[result] for placeholder, result in self._results.items()}
        if not self._choices:
            return ("sat" if evaluate_all([self._agrees], {**model, **fixed})[self._agrees] else "unsat"), {}
        open_terms = set(self._choices)
        for term in core.walk(self._agrees):
            if not open_terms.isdisjoint(term.args):
                open_terms.add(term)
            elif term.op in ("var", "fp.hardware") and term not in open_terms:
                fixed.setdefault(term, values[term])
        agrees = core.substitute(self._agrees, {term: core.const(term.sort, value) for term, value in fixed.items()})
        choices = core.variables(agrees)
        if agrees is logic.FALSE:
            return "unsat", {}
        if (strategy := self._guess(agrees, choices, model)) is not None:
            return "sat", {**self._mirror, **strategy}
        if all(choice.sort == BOOL for choice in choices) and 2 ** len(choices) <= _MOST_COMBINATIONS:
            return "unsat", {}  # the guess tried them all
        answer = satisfy(agrees, seconds)
        return answer.status, {**self._mirror, **{c: core.const(c.sort, answer.model.get(c, 0)) for c in choices}}

    def _guess(self, agrees: Term, choices: list[Term], model: Model) -> Strategy | None:
        from nirverify.terms.vector import evaluate_lanes, to_lanes

        offered = [self._offers(choice) for choice in choices]
        values = evaluate_all([term for terms in offered for term in terms], model)
        # Of the offers with one value, the first is the likeliest to serve on other inputs too.
        offers = [sorted({values[x]: x for x in reversed(terms)}.values(), key=terms.index) for terms in offered]
        if math.prod(map(len, offers)) <= _MOST_COMBINATIONS:
            picks = list(itertools.product(*[range(len(terms)) for terms in offers]))
        else:
            rng = random.Random(0)
            picks = [tuple(int(len(terms) * rng.random() ** 3) for terms in offers) for _ in range(_MOST_COMBINATIONS)]
        picks.sort(key=sum)
        inputs = {
            choice: to_lanes(choice.sort, [values[terms[pick[index]]] for pick in picks])
            for index, (choice, terms) in enumerate(zip(choices, offers, strict=True))
        }
        hits = evaluate_lanes([agrees], inputs, len(picks))[agrees]
        if not hits.any():
            return None
        return {choice: terms[i] for choice, terms, i in zip(choices, offers, picks[hits.argmax()], strict=True)}

    def _offers(self, choice: Term) -> list[Term]:
        """What a choice might be set to, the most promising first."""
        if choice.sort == BOOL:
            return [self._mirror[choice], logic.FALSE, logic.TRUE]
        computed = [x for part in subtrees(self.sides.replace) for x in part.lanes if not x.is_const]
        computed += [x for lanes in self.sides.inputs.values() for x in lanes]
        offers = [x for x in (self._mirror[choice], *computed, *self.sides.replace_choices) if x.sort == choice.sort]
        offers += [x ^ 1 << x.width - 1 for x in offers] + [-x for x in offers]
        offers += [bv.resize(x, choice.width) for x in computed if x.width > 1]
        if choice.width in core.FLOATS:
            sort = core.FLOATS[choice.width]
            offers += [
                fp.to_bits(fp.convert(fp.RNE, fp.from_bits(x), sort)) for x in computed if x.width in core.FLOATS
            ]
        plain = corner_bits(choice.width, True)[:14] + corner_bits(choice.width, False)[:6]
        return list(dict.fromkeys([*offers, *[bv.const(value, choice.width) for value in plain]]))
