"""Whether one rewrite, on concrete values, stays within what its rule allows."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from nirverify.engine.validate.evaluation import Components, Inputs, float_lanes
from nirverify.engine.validate.latitude import Excused, claims_latitude, excused
from nirverify.engine.validate.search import SearchResults
from nirverify.rules.encoder import Encoding
from nirverify.rules.instances import Instance
from nirverify.semantics.machine import FloatMode
from nirverify.terms import FLOATS, core, logic
from nirverify.terms.vector import evaluate_lanes
from nirverify.terms.vector_floats import Lanes

_FAR_SHARE, _FAR_INPUTS = 1 / 8, 8


class AllowedResults:
    """With `is_checked` the rule has passed `check`, so its marks are known to cover it."""

    def __init__(self, instance: Instance, mode: FloatMode, is_checked: bool) -> None:
        self.search = search = SearchResults(instance, Encoding(mode=mode))
        self.claim, self.width, self.is_checked = search.claim, search.width, is_checked
        self.is_inexact = claims_latitude(instance)
        source, target = self.claim.source, self.claim.target
        poison = [core.substitute(x, self.claim.target_choices) for x in target.poison]
        self._no_new_poison = [~x | source.poison_in(lane) for lane, x in enumerate(poison)]
        self._poisons = ~logic.all_of(self._no_new_poison) & ~search.void

    def _excused(self) -> Excused:
        if not self.is_inexact:
            return Excused.NOTHING
        return Excused.EVERYTHING if self.is_checked else excused(self.search.instance)

    def poisoned(self, variables: dict[str, Components], old: Components, new: Components, inputs: Inputs) -> Lanes:
        """The lanes on which a component of the replacement is poison, and that of the search is not."""
        if self._poisons is logic.FALSE:
            return np.zeros(inputs.count, bool)
        given = self.search.given(variables, old, new)
        lanes = evaluate_lanes([self._poisons], given, inputs.count)[self._poisons]
        lanes = self.search.out_of_reach(given, lanes, inputs, self._no_new_poison)
        return np.asarray(lanes & (lanes.any() and self._excused() is not Excused.EVERYTHING))

    def broken(
        self, variables: dict[str, Components], old: Components, new: Components, floats: Components, inputs: Inputs
    ) -> Lanes:
        """The lanes on which `new` is no value of the search. `floats` is every float that either side computes."""
        given = self.search.given(variables, old, new)
        covered, suspects = self.search.suspects(given, inputs.count)
        if self.is_inexact and suspects.any():
            far = self._far_apart(suspects, covered, variables, old, new, floats, inputs)
            if far.any() or self._excused() is Excused.EVERYTHING:
                return far
            if self._excused() is Excused.ORDINARY_VALUES:
                suspects &= self._special(old, new, floats)
        return self.search.out_of_reach(given, suspects, inputs)

    def _special(self, old: Components, new: Components, floats: Components) -> Lanes:
        """Where an infinity or a NaN takes part, or the results are zeros of opposite signs."""
        special = [~np.isfinite(x) for x in floats]
        if self.width in FLOATS:
            special += [(a != b) & (float_lanes(a | b, self.width) == 0) for a, b in zip(old, new, strict=True)]
        return np.asarray(np.any(special, axis=0))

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
