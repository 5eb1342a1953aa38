"""Mesa's constant folder computes in wider float formats. This narrows such terms back to the instruction's size."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

from nirverify.terms import Sort, Term, core, fp, logic, softfloat

_EXACT = ("fp.neg", "fp.abs", "fp.integral", "ite")
_ROUNDING = ("fp.add", "fp.mul", "fp.fma")


@lru_cache(maxsize=1 << 12)
def narrowed(x: Term, sort: Sort) -> Term | None:
    """The same value in the given narrower or equal format, if the term's structure shows that it fits."""
    if x.sort == sort or x.sort.kind != "fp":
        return x
    if x.is_const:
        candidate = fp.const(softfloat.decode(x.sort, x.value), sort)
        return candidate if fp.convert(fp.RNE, candidate, x.sort) is x else None
    if x.op == "fp.convert" and x.args[1].width < x.width:
        inner = x.args[1]
        return fp.convert(fp.RNE, inner, sort) if inner.width <= sort.width else narrowed(inner, sort)
    operands = all_narrowed(x.args, sort) if x.op in _EXACT else None
    return core.rebuild(x, operands) if operands else None


def all_narrowed(operands: Sequence[Term], sort: Sort) -> list[Term] | None:
    found = [y for x in operands if (y := narrowed(x, sort)) is not None]
    return found if len(found) == len(operands) else None


@lru_cache(maxsize=1 << 12)
def rounded(mode: Term, x: Term, sort: Sort, as_one_step: bool) -> Term:
    """`x` in a narrower format. The mode is to nearest or toward zero.

    One wide operation on narrow operands becomes the narrow operation where that is the same: the product was exact,
    or both roundings go toward zero. With `as_one_step` it does so whenever the wide one rounded as C does by default.
    """
    if (exact := narrowed(x, sort)) is not None:
        return exact
    if x.op == "ite":
        return logic.ite(x.args[0], *[rounded(mode, arm, sort, as_one_step) for arm in x.args[1:]])
    if x.op == "fp.neg":
        return -rounded(mode, x.args[0], sort, as_one_step)
    if x.op == "fp.convert" and (x.args[1].width < x.width or x.args[0] is mode is fp.RTZ):
        return rounded(mode, x.args[1], sort, as_one_step)
    if x.op in _ROUNDING and (operands := all_narrowed(x.args[1:], sort)):
        wide_mode = x.args[0]
        if x.op == "fp.mul" or wide_mode is mode is fp.RTZ or (as_one_step and wide_mode is fp.RNE):
            return core.rebuild(x, [mode, *operands])
    return fp.convert(mode, x, sort)
