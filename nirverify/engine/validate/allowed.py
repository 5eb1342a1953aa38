"""Whether one rewrite, on concrete values, stays within what its rule allows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from nirverify.checker.lowering import is_loose
from nirverify.engine.validate.evaluation import Components, Inputs, float_lanes
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import Instance, widths_of
from nirverify.rules.lowerings import is_lowering
from nirverify.rules.marks import inexact_roots
from nirverify.rules.tree import Rule, Sizes
from nirverify.semantics.machine import FloatMode
from nirverify.semantics.refinement import values_of
from nirverify.terms import BOOL, FLOATS, Term, bv, core, fp, logic
from nirverify.terms.vector import evaluate_lanes
from nirverify.terms.vector_floats import Lanes

_FEW_DRAWS, _MANY_DRAWS, _MOST_SUSPECTS = 8, 512, 16
_FAR_SHARE, _FAR_INPUTS = 1 / 8, 8


class AllowedResults:
    """The prover's reading of a rule's search: its premises, and the choices that it leaves open."""

    def __init__(self, rule: Rule, sizes: Sizes, mode: FloatMode, components: int) -> None:
        self.claim = claim = encode(
            Instance(rule, sizes, 1 if widths_of(rule).lanewise else components), Encoding(mode=mode)
        )
        self.width = sizes[rule.search.size_class]
        self.results = claim.source.lanes[:components]
        self.old, self.new = (
            [bv.var(f"{age} {i}", self.width) for i in range(len(self.results))] for age in ("old", "new")
        )
        lowering = is_lowering(rule) and is_loose(rule.search.opcode)
        self.is_inexact = lowering or bool(inexact_roots(rule, sizes))
        self.void = ~claim.premise | logic.any_of(
            x for part in values_of(claim.source) for x in (part.undefined, *part.poison)
        )
        self.unseen = self._look_alike(self.old, self.new)
        self.describes_old = logic.all_of(map(logic.eq, self.results, self.old))
        self.gives_new = self._look_alike(self.results, self.new)
        self.spreads_a_nan = self._nan_in_other_bits()

    def _look_alike(self, a: Sequence[Term], b: Sequence[Term]) -> Term:
        return logic.all_of(logic.eq(self.claim.observed(x), self.claim.observed(y)) for x, y in zip(a, b, strict=True))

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

    def broken(
        self, variables: dict[str, Components], old: Components, new: Components, floats: Components, inputs: Inputs
    ) -> Lanes:
        """The lanes on which `new` is no value of the search. `floats` is every float that either side computes."""
        given = {**dict(zip(self.old, old, strict=True)), **dict(zip(self.new, new, strict=True))}
        for name, terms in self.claim.inputs.items():
            for term, lanes in zip(terms, variables[name], strict=False):
                (variable,) = core.variables(term)
                given[variable] = lanes.astype(bool) if variable.sort == BOOL else lanes
        facts = evaluate_lanes([self.void, self.unseen, self.describes_old, self.spreads_a_nan], given, inputs.count)
        covered = ~facts[self.void]
        suspects: Lanes = covered & ~facts[self.unseen] & ~facts[self.spreads_a_nan]
        if self.is_inexact:
            return self._far_apart(suspects, covered, variables, old, new, floats, inputs)
        for draws, most in ((_FEW_DRAWS, inputs.count), (_MANY_DRAWS, _MOST_SUSPECTS)):
            tried = np.flatnonzero(suspects & facts[self.describes_old])
            if len(tried) and self.claim.source_choices:
                suspects[tried[most:]] = False
                suspects[tried[:most]] = ~self._some_choice_gives(given, tried[:most], draws, inputs)
        return suspects

    def _some_choice_gives(self, given: dict[Term, Lanes], tried: Lanes, draws: int, inputs: Inputs) -> Lanes:
        repeated = {term: np.repeat(lanes[tried], draws) for term, lanes in given.items()}
        count = len(tried) * draws
        for choice in self.claim.source_choices:
            if choice.sort == BOOL:
                repeated[choice] = inputs.random.random(count) < 0.5
            else:  # a NaN's payload or an undefined value: most likely it is to be the result, or that negated
                guess = repeated[self.new[0]] if choice.width == self.width else inputs.bits(choice.width, count)
                repeated[choice] = guess ^ inputs.bits(1, count) << np.uint64(choice.width - 1)
                for result in self.new[1:] if choice.width == self.width else ():
                    repeated[choice] = np.where(inputs.random.random(count) < 0.5, repeated[choice], repeated[result])
        gives = evaluate_lanes([self.gives_new], repeated, count)[self.gives_new]
        return np.asarray(gives.reshape(-1, draws).any(axis=1))

    def _far_apart(
        self,
        suspects: Lanes,
        covered: Lanes,
        variables: dict[str, Components],
        old: Components,
        new: Components,
        floats: Components,
        inputs: Inputs,
    ) -> Lanes:
        """Rounding can flip a comparison now and then. A false identity is far off on many well-scaled inputs."""
        terms = core.walk(*self.claim.source.lanes, *self.claim.target.lanes)
        fraction = min((term.sort.fraction for term in terms if term.sort.kind == "fp"), default=52)
        tolerance = 2.0 ** -(fraction // 2)
        with np.errstate(all="ignore"):
            magnitudes = np.abs(np.array([*floats, np.zeros(inputs.count)]))
            largest = magnitudes.max(axis=0)
            smallest = np.where(magnitudes == 0, np.inf, magnitudes).min(axis=0)
            well_scaled = covered & inputs.everyday & np.isfinite(largest) & (largest * tolerance <= smallest)
            far = suspects & well_scaled
            if self.width in FLOATS and self.claim.source.type in ("float", None):
                errors = [
                    np.abs(float_lanes(a, self.width) - float_lanes(b, self.width))
                    for a, b in zip(old, new, strict=True)
                ]
                far &= np.max(errors, axis=0) > largest * tolerance
            else:  # a large integer is rounded on its way through a float
                far &= largest * tolerance <= 1
        distinct = {tuple(row) for row in np.array([x[far] for lanes in variables.values() for x in lanes]).T.tolist()}
        is_false = len(distinct) >= _FAR_INPUTS and far.sum() > _FAR_SHARE * well_scaled.sum()
        result: Lanes = far & is_false
        return result


allowed_results = lru_cache(maxsize=1024)(AllowedResults)
