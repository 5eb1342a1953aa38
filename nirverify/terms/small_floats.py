"""Floats that are only compared, classified and selected, moved to the smallest format that has room for every order.

Such a formula holds or not by how its few values lie among each other and its constants. So a double's query costs a
solver no more than a half's.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from nirverify.terms import bv, core, fp
from nirverify.terms import softfloat as soft
from nirverify.terms.core import FLOATS, Sort, Term
from nirverify.terms.encoding import only_compares


class _Format:
    """Each constant begins a binade, whose other values stand for those up to the next constant."""

    def __init__(self, sort: Sort, magnitudes: set[int], variables: int) -> None:
        self.sort, infinity = sort, soft.infinity(sort)
        nans = sorted({x for x in magnitudes if x > infinity} - {soft.quiet_nan(sort)})
        self._starts = sorted({0, 1 << sort.fraction} | {x for x in magnitudes if x < infinity})
        exponent, fraction = len(self._starts).bit_length(), (variables + len(nans) + 1).bit_length()
        self.small = small = Sort("fp", 1 + exponent + fraction, exponent)
        codes = [x for x in range(soft.infinity(small) + 1, soft.sign_bit(small)) if x != soft.quiet_nan(small)]
        self._codes = {x: place << fraction for place, x in enumerate(self._starts)} | dict(
            zip(nans, codes, strict=False)
        )
        self._codes |= {infinity: soft.infinity(small), soft.quiet_nan(sort): soft.quiet_nan(small)}
        self._magnitudes = {code: x for x, code in self._codes.items()}

    @property
    def is_of_use(self) -> bool:
        """A denormal constant would begin a binade of normal numbers."""
        return self.small.width < self.sort.width and self._starts[1] == 1 << self.sort.fraction

    def narrowed(self, bits: int) -> int:
        return (bits >> self.sort.width - 1) << self.small.width - 1 | self._codes[soft.magnitude(self.sort, bits)]

    def widened(self, bits: int) -> int:
        """In the same order, unless the real format has fewer values between two constants."""
        code, fraction = soft.magnitude(self.small, bits), self.small.fraction
        start = min(code >> fraction, len(self._starts) - 1)
        base = self._magnitudes[soft.infinity(self.small) if code >= soft.infinity(self.small) else start << fraction]
        size = self._magnitudes.get(code, base + code - self._codes[base])
        return (bits >> self.small.width - 1) << self.sort.width - 1 | soft.magnitude(self.sort, size)


def _flips_the_sign(term: Term) -> bool:
    return term.op == "bv.xor" and term.args[1].is_const and bool(term.args[1].value == 1 << term.width - 1)


class SmallFloats:
    """`formula` can hold if the given one can. Every word as wide as one of its floats is taken for a float's bits."""

    def __init__(self, formula: Term) -> None:
        self.formula, self._formats, self._variables = formula, dict[int, _Format](), dict[Term, Term]()
        terms = core.walk(formula)
        for sort in {x.sort for x in terms if x.sort.kind == "fp"} if only_compares(terms) else ():
            own = [x for x in terms if x.width == sort.width]
            on_bits = (x for x in terms if x.op[:3] == "bv." and not _flips_the_sign(x))
            if (
                sort == FLOATS.get(sort.width)
                and all(x.sort == sort for x in own if x.sort.kind == "fp")
                and not any(y.width == sort.width for x in on_bits for y in (x, *x.args))
            ):
                magnitudes = {soft.magnitude(sort, x.value) for x in own if x.is_const}
                found = _Format(sort, magnitudes, sum(x.op == "var" for x in own))
                self._formats |= {sort.width: found} if found.is_of_use else {}
        if self._formats:
            done = {x: self._variable(x, name) for x, name in core.numbered(formula).items()}
            self._variables = {small: x for x, small in done.items()}
            for term in terms:
                if term not in done:
                    done[term] = self._narrowed(term, [done[x] for x in term.args])
            self.formula = done[formula]

    def _variable(self, x: Term, name: str) -> Term:
        return bv.var(name, found.small.width) if (found := self._formats.get(x.width)) else core.var(name, x.sort)

    def _narrowed(self, term: Term, args: list[Term]) -> Term:
        if not (found := self._formats.get(term.width)) or (args and term.op != "fp.from_bits"):
            return core.rebuild(term, args)
        if args:
            return fp.from_bits(args[0], found.small)
        sort = found.small if term.sort.kind == "fp" else core.bits(found.small.width)
        return core.const(sort, found.narrowed(term.value))

    def widened(self, model: Mapping[Term, Any]) -> dict[Term, Any]:
        """A model of the given formula, nearly always."""
        values = {x: model.get(small, 0) for small, x in self._variables.items()}
        return {
            x: self._formats[x.width].widened(bits) if x.width in self._formats else bits for x, bits in values.items()
        }
