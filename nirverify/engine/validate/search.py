"""Which results a rule's search can give on concrete values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from nirverify.engine.validate.evaluation import Components, Inputs
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance
from nirverify.rules.marks import opcode_of
from nirverify.rules.tree import Expression
from nirverify.semantics.machine import Machine
from nirverify.semantics.poison import picks_first_arm
from nirverify.semantics.refinement import SymbolicValue
from nirverify.terms import BOOL, FLOATS, Term, bv, core, fp, logic
from nirverify.terms.vector import evaluate_lanes
from nirverify.terms.vector_floats import Lanes

Given = dict[Term, Lanes]
_FEW_DRAWS, _MANY_DRAWS, _MOST_SUSPECTS = 8, 512, 16


class SearchResults:
    """The prover's reading of a rule's search: its premises, its poison, and the choices that it leaves open."""

    def __init__(self, instance: Instance, how: Encoding) -> None:
        self.instance, self._machine = instance, Machine(instance.rule.dialect, how.mode)
        self.claim = claim = encode(instance, how)
        source = claim.source
        self.width = source.lanes[0].width
        self.old, self.new = (
            [bv.var(f"{age} {i}", self.width) for i in range(len(source.lanes))] for age in ("old", "new")
        )
        self.void = ~claim.premise | self._undefined(source)
        self._unseen = logic.all_of(self._look_alike(i, x) for i, x in enumerate(self.old))
        self._describes_old = logic.all_of(
            logic.eq(x, self.old[i]) | source.poison_in(i) for i, x in enumerate(source.lanes)
        )
        self._gives_new = [self._look_alike(i, x) for i, x in enumerate(source.lanes)]
        self._spreads_a_nan = self._nan_in_other_bits()

    def _look_alike(self, lane: int, bits: Term) -> Term:
        claim = self.claim
        return logic.eq(claim.observed(bits), claim.observed(self.new[lane])) | claim.source.poison_in(lane)

    def _undefined(self, value: SymbolicValue) -> Term:
        """Where a value that may be anything, and is not poison, reaches this one."""
        below = [self._undefined(source) for source in value.sources]
        rule, sizes, _ = self.instance
        if isinstance(value.origin, Expression) and (opcode := opcode_of(rule, sizes, value.origin)).selection:
            picks = [picks_first_arm(opcode, self._machine, value.sources, i) for i in range(len(value.lanes))]
            below = [below[0], *[logic.ite(first, below[1], below[2]) for first in picks]]
        is_poison = logic.all_of(value.poison) if len(value.lanes) > 1 and value.poison else value.poison_in(0)
        if len(value.lanes) > 1 and not any(source.poison for source in value.sources):
            is_poison = logic.any_of(value.poison)  # `undefined` is of all lanes, and includes the opcode's own poison
        return (value.undefined & ~is_poison) | logic.any_of(below)

    def _nan_in_other_bits(self) -> Term:
        """A computed NaN has any payload. Where integer operations take that apart, no draw would hit the result."""
        search = self.claim.source
        if search.type == "float":
            return logic.FALSE
        encoded = [term for term in core.walk(*search.lanes) if term.op == "fp.to_bits"]
        is_whole_nan = (
            logic.all_of(fp.is_nan(fp.from_bits(x)) for x in self.old) if self.width in FLOATS else logic.FALSE
        )
        return logic.any_of(fp.is_nan(term.args[0]) for term in encoded) & ~is_whole_nan

    def given(self, variables: Mapping[str, Components], old: Components, new: Components) -> Given:
        given = {**dict(zip(self.old, old, strict=True)), **dict(zip(self.new, new, strict=True))}
        for name, terms in self.claim.inputs.items():
            for term, lanes in zip(terms, variables[name], strict=False):
                (variable,) = core.variables(term)
                given[variable] = lanes.astype(bool) if variable.sort == BOOL else lanes
        return given

    def suspects(self, given: Given, count: int) -> tuple[Lanes, Lanes]:
        """The inputs on which the search is defined, and those of them on which the new result is another."""
        facts = evaluate_lanes([self.void, self._unseen, self._spreads_a_nan], given, count)
        covered = ~facts[self.void]
        return covered, covered & ~facts[self._unseen] & ~facts[self._spreads_a_nan]

    def out_of_reach(self, given: Given, suspects: Lanes, inputs: Inputs, goals: Sequence[Term] = ()) -> Lanes:
        """The suspects on which no choice of the search is found to meet each goal: by default, the new result."""
        if not self.claim.source_choices or not suspects.any():
            return suspects
        suspects = suspects.copy()
        describes_old = evaluate_lanes([self._describes_old], given, inputs.count)[self._describes_old]
        for draws, most in ((_FEW_DRAWS, inputs.count), (_MANY_DRAWS, _MOST_SUSPECTS)):
            if len(tried := np.flatnonzero(suspects & describes_old)):
                suspects[tried[most:]] = False
                suspects[tried[:most]] = ~self._some_choice_meets(
                    goals or self._gives_new, given, tried[:most], draws, inputs
                )
        return suspects

    def _some_choice_meets(
        self, goals: Sequence[Term], given: Given, tried: Lanes, draws: int, inputs: Inputs
    ) -> Lanes:
        """Each component may take its own draw, since one draw would seldom suit all of a wide vector."""
        repeated = {term: np.repeat(lanes[tried], draws) for term, lanes in given.items()}
        count = len(tried) * draws
        results = np.array([repeated[x] for x in self.new])
        for choice in self.claim.source_choices:
            if choice.sort == BOOL:
                repeated[choice] = inputs.random.random(count) < 0.5
            else:  # a NaN's payload or an undefined value: most likely it is to be a result, or that negated
                result = results[inputs.random.integers(0, len(results), count), np.arange(count)]
                guess = result if choice.width == self.width else inputs.bits(choice.width, count)
                repeated[choice] = guess ^ inputs.bits(1, count) << np.uint64(choice.width - 1)
        met = evaluate_lanes(list(goals), repeated, count)
        return np.asarray(np.all([met[x].reshape(-1, draws).any(axis=1) for x in goals], axis=0))
