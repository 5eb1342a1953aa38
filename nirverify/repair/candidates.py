"""The conditions that a repair may use, weakest first, and the releases of Mesa that have each."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from nirverify.semantics.conditions import expression_conditions, variable_conditions
from nirverify.semantics.dialect import NEWEST, Dialect, Version
from nirverify.semantics.range_conditions import FLOAT_CLASSES


class Word(NamedTuple):
    name: str
    since: Version
    until: Version = (99, 0)  # the first release that is not known to have it


_OF_FLOATS = (
    Word("is_a_number", (21, 1)),
    Word("is_not_zero", (19, 2)),
    Word("is_finite", (21, 0)),
    Word("is_a_number_not_zero", (21, 2)),
    Word("is_finite_not_zero", (22, 0)),
    Word("is_le_pos_one", (26, 2)),
    Word("is_not_negative", (19, 2)),
    Word("is_not_positive", (19, 2)),
    Word("is_not_negative_or_negative_zero", (26, 2)),
    Word("is_a_number_not_negative", (21, 2)),
    Word("is_a_number_not_positive", (21, 2)),
    Word("is_gt_zero", (19, 2)),
    Word("is_lt_zero", (19, 2)),
    Word("is_a_number_gt_zero", (21, 2)),
    Word("is_a_number_lt_zero", (21, 2)),
    Word("is_integral", (19, 2)),
    Word("is_integral_not_negative", (26, 2)),
    Word("is_ge_pos_one", (26, 2)),
    Word("is_a_number_ge_pos_one", (26, 2)),
    Word("is_zero_to_one", (18, 3)),
    Word("is_a_number_zero_to_one", (26, 2)),
    Word("is_gt_0_and_lt_1", (19, 2), (26, 0)),
    Word("is_a_number_gt_0_and_lt_1", (26, 2)),
)
_OF_SIGNED = tuple(Word(f"is_{name}", (19, 2)) for name in ("not_negative", "not_positive", "gt_zero", "lt_zero"))
_OF_COUNTS = (Word("is_5lsb_not_zero", (24, 3)), Word("is_ult_32", (22, 3)))
_OF_CONSTANTS = (
    Word("is_not_const_zero", (19, 1)),
    Word("is_not_uint_max", (26, 2)),
    _OF_COUNTS[0],
    Word("is_first_5_bits_uge_2", (22, 0), (26, 0)),
    Word("is_odd", (23, 2)),
    *[Word(f"is_unsigned_multiple_of_{factor}", (20, 0)) for factor in (2, 4, 8, 16, 32, 64)],
    Word("is_16_bits", (23, 2)),
    Word("is_upper_half_zero", (19, 2)),
    Word("is_lower_half_zero", (19, 2)),
    Word("is_const_bfm", (25, 1)),
    _OF_COUNTS[1],
    Word("is_pos_power_of_two", (18, 3)),
    Word("is_neg_power_of_two", (18, 3)),
    Word("is_const_bitmask", (24, 3)),
)
_OF_ROOTS = (Word("is_only_used_as_float", (21, 1)), Word("is_only_used_as_float_nsz", (26, 2)))
_OF_SUMS = (Word("no_signed_wrap", (19, 2)), Word("no_unsigned_wrap", (19, 2), (26, 0)))

COUNT_SOURCES = {
    **dict.fromkeys(("ishl", "ishr", "ushr", "urol", "uror"), (1,)),
    **dict.fromkeys(("ubfe", "ibfe", "ubitfield_extract", "ibitfield_extract"), (1, 2)),
    "bfm": (0, 1),
    "bitfield_insert": (2, 3),
    "shfr": (2,),
}


def _available(words: tuple[Word, ...], dialect: Dialect) -> list[str]:
    """A tree's dialect has no meaning for a condition that the tree lacks."""
    known = {*variable_conditions(dialect), *expression_conditions(dialect)}
    return [name for name, since, until in words if name in known and since <= dialect.version < until]


@cache
def for_variable(dialect: Dialect, base_type: str, constant: bool, counts_bits: bool = False) -> list[str]:
    """For a variable that its consumer reads in that type. Only a count of bits is worth making a constant."""
    if base_type == "float":
        names = _available(_OF_FLOATS, dialect)
        return [name for name in names if constant or not variable_conditions(dialect)[name].constants_only]
    signed = _OF_SIGNED if base_type == "int" and dialect.version < FLOAT_CLASSES else ()
    words = _OF_CONSTANTS[:4] + signed + _OF_CONSTANTS[4:] if constant else _OF_COUNTS if counts_bits else signed
    return [] if base_type == "bool" else _available(words, dialect)


def for_float_root(dialect: Dialect) -> list[str]:
    return _available(_OF_ROOTS, dialect)


def for_opcode(dialect: Dialect, opcode: str) -> list[str]:
    return _available(_OF_SUMS, dialect) if opcode in ("iadd", "isub", "imul", "ishl") else []


def has_when(dialect: Dialect) -> bool:
    """It came after the release of 26.2. The newest dialect, outside a tree, stands for the main branch."""
    return dialect.version > NEWEST or dialect == Dialect.of()
