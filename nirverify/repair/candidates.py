"""The conditions that a repair may add at each site of a search, weakest first."""

from __future__ import annotations

from functools import cache

from nirverify.semantics.condition import Site
from nirverify.semantics.conditions import all_conditions, variable_conditions
from nirverify.semantics.dialect import Dialect, Feature

COUNT_SOURCES = {
    **dict.fromkeys(("ishl", "ishr", "ushr", "urol", "uror"), (1,)),
    **dict.fromkeys(("ubfe", "ibfe", "ubitfield_extract", "ibitfield_extract"), (1, 2)),
    "bfm": (0, 1),
    "bitfield_insert": (2, 3),
    "shfr": (2,),
}


def _offered(sites: Site, dialect: Dialect) -> list[str]:
    """A tree's dialect leaves out the conditions that the tree lacks."""
    ranked = [
        (offer.rank, condition.name)
        for condition in all_conditions(dialect)
        if (offer := condition.offer) and offer.sites & sites and offer.since <= dialect.version < offer.until
    ]
    return [name for _, name in sorted(ranked)]


@cache
def for_variable(dialect: Dialect, base_type: str, constant: bool, counts_bits: bool = False) -> list[str]:
    """For a variable that its consumer reads in that type. Only a count of bits is worth making a constant."""
    if base_type == "bool":
        return []
    if base_type == "float":
        names = _offered(Site.FLOAT, dialect)
        return [name for name in names if constant or not variable_conditions(dialect)[name].constants_only]
    signed = Site.SIGNED if base_type == "int" and not dialect.has(Feature.FLOAT_RANGES) else Site(0)
    return _offered(Site.CONSTANT | signed if constant else Site.BIT_COUNT if counts_bits else signed, dialect)


def for_float_root(dialect: Dialect) -> list[str]:
    return _offered(Site.FLOAT_ROOT, dialect)


def for_opcode(dialect: Dialect, opcode: str) -> list[str]:
    return _offered(Site.WRAPPING, dialect) if opcode in ("iadd", "isub", "imul", "ishl") else []


def has_when(dialect: Dialect) -> bool:
    """The newest dialect, outside a tree, stands for the main branch, which has it."""
    return dialect.has(Feature.WHEN_CLAUSE) or dialect == Dialect.of()
