"""The values of each variable that are worth trying: if a formula holds anywhere, it holds at some of these."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from nirverify.terms import Term, bv

_BITWISE = ("bv.not", "bv.and", "bv.or", "bv.xor")
_CARRYING = ("bv.add", "bv.mul", "bv.neg")


class Domain(NamedTuple):
    bits: tuple[int, ...]  # the positions that matter; the others stay 0
    one_at_a_time: bool  # it is enough to set none of them, or one

    @property
    def size(self) -> int:
        return len(self.bits) + 1 if self.one_at_a_time else 1 << len(self.bits)


def _demanded(terms: Sequence[Term]) -> dict[Term, int]:
    """A mask of each term's bits on which the last term depends."""
    masks = dict.fromkeys(terms, 0) | {terms[-1]: -1}
    for term in reversed(terms):
        mask, args = masks[term] & (1 << term.width) - 1, term.args
        wanted = [-1] * len(args)
        if term.op == "bv.extract":
            wanted = [mask << term.value[1]]
        elif term.op == "bv.concat":
            wanted = [mask >> args[1].width, mask]
        elif term.op == "bv.and" and args[1].is_const:
            wanted = [mask & args[1].value, 0]
        elif term.op in _BITWISE:
            wanted = [mask] * len(args)
        elif term.op in _CARRYING:
            wanted = [(1 << mask.bit_length()) - 1] * len(args)
        elif term.op == "ite" and term.sort.kind == "bv":
            wanted = [-1, mask, mask]
        for arg, bits in zip(args, wanted, strict=True):
            masks[arg] |= bits
    return masks


class _Role(Enum):
    """How a term depends on one variable, whose bits are taken as a vector over the field of two elements."""

    AFFINE = auto()
    EQUATIONS = auto()  # says that some affine functions are all zero
    DENIAL = auto()  # the negation of that


_OPPOSITE = {_Role.EQUATIONS: _Role.DENIAL, _Role.DENIAL: _Role.EQUATIONS}


def _role(term: Term, roles: list[_Role | None]) -> _Role | None:
    """From the operands' roles, in which None means no dependence. Here None means no useful role."""
    used = [role for role in roles if role]
    role = used[0]
    if any(other is not role for other in used):
        return None
    if term.op == "ite":
        return None if roles[0] else role
    if role is not _Role.AFFINE:
        joins = "bool.and" if role is _Role.EQUATIONS else "bool.or"
        keeps = term.op == joins or (term.op in ("bool.and", "bool.or") and len(used) == 1)
        return _OPPOSITE[role] if term.op == "bool.not" else role if keeps else None
    affine = (
        term.op in ("bv.not", "bv.xor", "bv.extract", "bv.concat", "bv.sext")
        or (term.op in _BITWISE and len(used) == 1)
        or (term.op in bv.SHIFTS and not roles[1])
    )
    return _Role.EQUATIONS if term.op == "eq" else role if affine else None


def _is_denied_affinely(variable: Term, terms: Sequence[Term]) -> bool:
    """An affine function that is zero at 0 and at each single bit is zero everywhere."""
    roles = {variable: _Role.AFFINE}
    for term in terms:
        if any(arg in roles for arg in term.args):
            if (role := _role(term, [roles.get(arg) for arg in term.args])) is None:
                return False
            roles[term] = role
    return roles[terms[-1]] is _Role.DENIAL


def domains(terms: Sequence[Term]) -> dict[Term, Domain]:
    """`terms` is a formula's walk."""
    masks = _demanded(terms)
    return {
        term: Domain(
            tuple(bit for bit in range(term.width or 1) if masks[term] >> bit & 1),
            term.width > 1 and _is_denied_affinely(term, terms),
        )
        for term in terms
        if term.op == "var"
    }
