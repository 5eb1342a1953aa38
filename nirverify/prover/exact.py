"""Decides a Refinement bit for bit."""

from __future__ import annotations

import itertools
import math
import time
from collections import Counter

from nirverify.semantics.machine import MODE_VARIABLES
from nirverify.semantics.refinement import Refinement, values_of
from nirverify.smt.context import Context, Goal
from nirverify.smt.corners import corner_bits
from nirverify.smt.ladder import proved_at_once, satisfy, test, test_more
from nirverify.smt.methods.abstraction import is_costly, is_hardware
from nirverify.smt.query import Answer, Model
from nirverify.terms import BOOL, Term, bv, core, fp, logic
from nirverify.terms.evaluate import evaluate, evaluate_all
from nirverify.terms.hardware import by_symmetry

Strategy = dict[Term, Term]
"""How the source settles each of its choices, as a term over the inputs and the target's choices."""

_MOST_STRATEGIES = 48
_MOST_COMBINATIONS = 4096
_FEW_OPERATIONS = 6  # with more, a solver takes longer to find a model than a long test does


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
    """Choices that are nothing but one lane's result or its NaN, and so can simply follow the target."""
    uses: Counter[Term] = Counter()
    elsewhere = []
    for lane in lanes:
        conditions, leaves = _arms(lane)
        elsewhere += conditions + [leaf.args[0] if leaf.op == "fp.to_bits" else leaf for leaf in leaves if leaf.args]
        uses.update({leaf.args[1] if leaf.op == "fp.to_bits" else leaf for leaf in leaves})
    return {choice for choice in choices if uses[choice] == 1}.difference(core.variables(*elsewhere))


def _fields(source: Term, target: Term) -> list[tuple[Term, Term]]:
    """A packed result with a float's bits in it, taken apart."""
    if source.op != "bv.concat" or not any(term.op == "fp.to_bits" for term in core.walk(source)):
        return [(source, target)]
    (high, low), split = source.args, source.args[1].width
    return _fields(high, bv.extract(target, target.width - 1, split)) + _fields(low, bv.resize(target, split))


def _with_known_calls(root: Term, formula: Term, model: Model) -> Term:
    """A call whose operands hang on choices must agree with the model's calls, by equal operands or by symmetry."""
    if not any(map(is_hardware, core.walk(root))):
        return root
    calls = list(filter(is_hardware, core.walk(formula)))
    values, done = evaluate_all(calls, model), dict[Term, Term]()
    known = {x: core.rebuild(x, [core.const(y.sort, values[y]) for y in x.args]) for x in calls}
    for term in core.walk(root):
        done[term] = call = core.rebuild(term, [done[arg] for arg in term.args])
        for other in (x for x in calls if is_hardware(term) and (x.value, x.sort) == (term.value, term.sort)):
            is_settled, value = by_symmetry(call, known[other], core.const(other.sort, values[other]))
            done[term] = logic.ite(is_settled, value, done[term])
    return done[root]


def _difference(formula: Term, context: Context, is_likely: bool) -> Answer:
    """Once one strategy was lacking, it is likely that another is, and testing finds that sooner."""
    is_hard = sum(map(is_costly, core.walk(formula))) > _FEW_OPERATIONS
    answers = (attempt(formula) for attempt in (test, test_more)[: 1 + is_hard] if is_likely)
    return next((x for x in answers if x.status == "sat"), None) or satisfy(formula, context)


class ExactProof:
    """The source's choices are existential. Each counterexample that some choice answers adds that as a strategy.

    `formula` holds where the claim fails under all the strategies so far.
    """

    def __init__(self, claim: Refinement, wanted: Term = logic.TRUE, hint: Strategy | None = None) -> None:
        """Looks only for counterexamples of which `wanted` holds. The first strategy follows the `hint`."""
        self.claim = claim
        self._given = set(core.variables(claim.premise))
        choices = set(claim.source_choices) - self._given
        distinct = {
            (*pair, claim.source.poison_in(lane), claim.target.poison_in(lane)): lane
            for lane, pair in enumerate(zip(claim.source.lanes, claim.target.lanes, strict=True))
        }
        lanes = [[(source, target)] for source, target, _, _ in distinct]
        if claim.observed(claim.target.lanes[0]) is claim.target.lanes[0]:
            lanes = [_fields(*pair) for (pair,) in lanes]
        free = choices.difference(core.variables(*claim.source.poison))
        self._follows = _outermost_choices([source for fields in lanes for source, _ in fields], free)
        # Over placeholders for the target's results, because the two sides share the variables of their choices.
        self._results: dict[Term, Term] = {}
        self._parts: list[Term] = []
        for lane, fields in zip(distinct.values(), lanes, strict=True):
            same = [self._can_give(source, self._placeholder(target)) for source, target in fields]
            if claim.target.poison:
                same[0] &= ~self._placeholder(claim.target.poison[lane])
            self._parts += [claim.source.poison_in(lane) | x for x in same]
        self._agrees = logic.all_of(self._parts)
        self._choices = [term for term in core.variables(self._agrees) if term in choices]
        self._mirror = self._first_strategy(hint or {}) if self._choices else {}
        uses = Counter(x for part in self._parts for x in core.variables(part)) if self._choices else Counter()
        self._shared = [x for x in self._choices if uses[x] > 1]
        self._answered: dict[tuple[Term, ...], list[Term]] = {}  # by the shared choices, where each part can agree
        self._wanted = claim.premise & wanted
        self._add(self._mirror)

    def _placeholder(self, result: Term) -> Term:
        placeholder = core.var(f"result {len(self._results)}", result.sort)
        self._results[placeholder] = result
        return placeholder

    def _first_strategy(self, hint: Strategy) -> Strategy:
        """Choose as the target does for the same operation or the same NaN, and else as the folder does."""
        theirs = core.walk(*self.claim.target.lanes, *self.claim.target.poison)
        payloads = {term.args[0]: term.args[1] for term in theirs if term.op == "fp.to_bits"}
        same_nan = {x.args[1]: payloads.get(x.args[0]) for x in core.walk(self._agrees) if x.op == "fp.to_bits"}
        shared = set(theirs)

        def first(choice: Term) -> Term:
            ways = [choice if choice in shared else None, same_nan.get(choice), hint.get(choice)]
            namesakes = self._namesakes(choice)
            ways += namesakes[:1] if len(namesakes) == 1 or choice in namesakes else []
            return next(x for x in (*ways, self.claim.source_choices[choice]) if x is not None)

        return {choice: first(choice) for choice in self._choices}

    def _namesakes(self, choice: Term) -> list[Term]:
        """The target's truth values for the same choice of the same opcode, on any operands."""
        label = choice.value.rpartition(" ")[0]
        theirs = sorted(self.claim.target_choices, key=lambda x: x is not choice) if choice.sort == BOOL else []
        return [x for x in theirs if x.sort == BOOL and x.value.rpartition(" ")[0] == label]

    def _can_give(self, source: Term, result: Term) -> Term:
        known: dict[Term, Term] = {}

        def visit(term: Term) -> Term:
            if term not in known:
                if term.op == "ite":
                    known[term] = logic.ite(term.args[0], visit(term.args[1]), visit(term.args[2]))
                else:
                    known[term] = self._leaf_can_give(term, result)
            return known[term]

        return visit(source) if self._follows else self._leaf_can_give(source, result)

    def _leaf_can_give(self, source: Term, result: Term) -> Term:
        if source in self._follows:
            return logic.TRUE
        if source.op == "fp.to_bits" and source.args[1] in self._follows:
            if self.claim.observed(result) is result:
                return logic.eq(source.args[0], fp.from_bits(result))
            source = fp.to_bits(source.args[0], result)
        return logic.eq(self.claim.observed(source), self.claim.observed(result))

    def _add(self, strategy: Strategy) -> None:
        """Each lane may follow another strategy, among those that agree on the choices that lanes share."""
        key, given = tuple(strategy.get(x, x) for x in self._shared), {**strategy, **self._results}
        earlier = self._answered.get(key, [logic.FALSE] * len(self._parts))
        self._answered[key] = [x | core.substitute(part, given) for x, part in zip(earlier, self._parts, strict=True)]
        self.formula = self._wanted & logic.all_of(~logic.all_of(parts) for parts in self._answered.values())

    def decide(self, context: Context, only_test: bool = False, seconds: float = math.inf) -> Answer:
        """unsat if the claim holds; sat with a model that defeats every choice of the source.

        No further strategy is tried after `seconds` of CPU time.
        """
        answer = self._decide(context, only_test, time.process_time() + seconds)
        return context.record(Goal.DIFFERENCE, self.formula, answer)

    def _decide(self, context: Context, only_test: bool, deadline: float) -> Answer:
        if not only_test and (proof := proved_at_once(self.formula, context)):
            return proof
        defined = ~logic.any_of(value.undefined for value in values_of(self.claim.source, self.claim.target))
        # First choice is a counterexample that Mesa's constant folder would confirm.
        choices = set(self.claim.target_choices).intersection(core.variables(self.formula))
        if self.formula is not logic.FALSE and (choices or defined is not logic.TRUE):
            folded = {**self.claim.source_choices, **self.claim.target_choices}
            as_folded = {choice: value for choice, value in folded.items() if choice not in self._given}
            answer = test(core.substitute(self.formula & defined, as_folded))
            if answer.status == "sat" and self.defeats_source(answer.model, context):
                return answer
        for attempt in range(_MOST_STRATEGIES):
            answer = test(self.formula) if only_test else _difference(self.formula, context, is_likely=attempt > 0)
            if answer.status != "sat":
                return answer
            status, strategy = self._matching_choices(answer.model, context)
            if status == "unsat":
                return self._in_default_mode(answer, context)
            if status == "unknown" or time.process_time() > deadline:
                break
            self._add(strategy)
        return Answer("unknown", "choices")

    def _in_default_mode(self, answer: Answer, context: Context) -> Answer:
        """A solver sets modes that play no part, and a reader would take them for the cause."""
        plain = {x: 0 if x in MODE_VARIABLES else value for x, value in answer.model.items()}
        plain = {x: value for x, value in plain.items() if not is_hardware(x)}
        if any(map(answer.model.get, MODE_VARIABLES)) and evaluate(self.formula, plain):
            return answer._replace(model=plain) if self.defeats_source(plain, context.unlogged()) else answer
        return answer

    def defeats_source(self, model: Model, context: Context) -> bool:
        return self._matching_choices(model, context)[0] == "unsat"

    def _matching_choices(self, model: Model, context: Context) -> tuple[str, Strategy]:
        """Whether some choices make the source agree with the target on this model, and a strategy that does."""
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
        agrees = _with_known_calls(agrees, self.formula, model)
        choices = core.variables(agrees)
        if agrees is logic.FALSE:
            return "unsat", {}
        if (strategy := self._guess(agrees, choices, model)) is not None:
            return "sat", {**self._mirror, **strategy}
        if all(choice.sort == BOOL for choice in choices) and 2 ** len(choices) <= _MOST_COMBINATIONS:
            answer = Answer("unsat", "enumeration")  # the guess tried them all
        else:
            answer = satisfy(agrees, context)
        if answer.status == "unsat":
            context.record(Goal.SOURCE_CHOICE, agrees, answer)
        return answer.status, {**self._mirror, **{c: core.const(c.sort, answer.model.get(c, 0)) for c in choices}}

    def _guess(self, agrees: Term, choices: list[Term], model: Model) -> Strategy | None:
        import numpy as np

        from nirverify.terms.vector import evaluate_lanes, to_lanes

        candidates = [self._candidates(choice) for choice in choices]
        values = evaluate_all([term for terms in candidates for term in terms], model)
        # Of the options with one value, the first is the likeliest to serve on other inputs too.
        options = [sorted({values[x]: x for x in reversed(terms)}.values(), key=terms.index) for terms in candidates]
        if math.prod(map(len, options)) <= _MOST_COMBINATIONS:
            picks = np.array(list(itertools.product(*[range(len(terms)) for terms in options])), int)
        else:
            drawn = np.random.default_rng(0).random((_MOST_COMBINATIONS, len(options)))
            picks = (drawn**3 * list(map(len, options))).astype(int)
        picks = picks[picks.sum(axis=1).argsort(kind="stable")]
        inputs = {
            choice: to_lanes(choice.sort, [values[term] for term in terms])[column]
            for choice, terms, column in zip(choices, options, picks.T, strict=True)
        }
        hits = evaluate_lanes([agrees], inputs, len(picks))[agrees]
        if not hits.any():
            return None
        return {choice: terms[i] for choice, terms, i in zip(choices, options, picks[hits.argmax()], strict=True)}

    def _candidates(self, choice: Term) -> list[Term]:
        """What a choice might be set to, the most promising first."""
        if choice.sort == BOOL:
            results = [logic.eq(x, value) for x in self.claim.target.lanes if x.width == 1 for value in (1, 0)]
            ways = [self._mirror[choice], *self._namesakes(choice), *results * ("undefined" in choice.value)]
            return list(dict.fromkeys([*ways, logic.FALSE, logic.TRUE]))
        computed = [x for part in values_of(self.claim.target) for x in part.lanes if not x.is_const]
        computed += [x for lanes in self.claim.inputs.values() for x in lanes]
        options = [x for x in (self._mirror[choice], *computed, *self.claim.target_choices) if x.sort == choice.sort]
        options += [x ^ 1 << x.width - 1 for x in options] + [-x for x in options]
        if any(term.op == "bv.add" and choice in core.variables(term) for term in core.walk(self._agrees)):
            # What an addend must be for the sum to come out as the target's.
            others = [x for value in values_of(self.claim.source) for x in value.lanes if x.sort == choice.sort]
            wanted = [x for x in self.claim.target.lanes if x.sort == choice.sort]
            options += [x - core.substitute(other, self._mirror) for x in wanted for other in others]
        options += [bv.resize(x, choice.width) for x in computed if x.width > 1]
        if choice.width in core.FLOATS:
            sort = core.FLOATS[choice.width]
            options += [
                fp.to_bits(fp.convert(fp.RNE, fp.from_bits(x), sort)) for x in computed if x.width in core.FLOATS
            ]
        plain = corner_bits(choice.width, True)[:14] + corner_bits(choice.width, False)[:6]
        return list(dict.fromkeys([*options, *[bv.const(value, choice.width) for value in plain]]))


def prove(claim: Refinement, context: Context, only_test: bool = False) -> Answer:
    return ExactProof(claim).decide(context, only_test)
