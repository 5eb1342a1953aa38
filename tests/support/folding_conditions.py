"""What a rule's conditions promise, on arrays of bits. Written apart from nirverify.semantics, to check it."""

import re

import numpy as np

from tests.support.opcode_cases import as_floats, as_signed, mask

NEVER_CONSTANT = re.compile(r"is_not_const|is_not_const_and_not_fsign|is_fmul|is_created_as_float")
SILENT = re.compile(
    r"is_(not_)?(only_)?used_(by|once|more|in)\w*|is_not_const|is_not_const_and_not_fsign|is_(not_)?fmul|is_undef"
    r"|has_multiple_uses|can(not)?_add_output_modifier|xz_components_unused"
)
"""Conditions that say nothing of values, but for r300's two that name a consumer."""

_RELATIONS = {
    "lt_zero": lambda x: x < 0,
    "gt_zero": lambda x: x > 0,
    "not_zero": lambda x: x != 0,
    "not_negative": lambda x: x >= 0,
    "not_positive": lambda x: x <= 0,
    "not_negative_or_negative_zero": lambda x: ~np.signbit(x),
    "zero_to_one": lambda x: (x >= 0) & (x <= 1),
    "gt_0_and_lt_1": lambda x: (x > 0) & (x < 1),
    "le_pos_one": lambda x: x <= 1,
    "ge_pos_one": lambda x: x >= 1,
    "integral": lambda x: np.floor(x) == x,
    "integral_not_negative": lambda x: (np.floor(x) == x) & (x >= 0),
}
_NUMBERS = {
    **{f"is_a_number_{name}": relation for name, relation in _RELATIONS.items()},
    "is_a_number": lambda x: x == x,
    "is_finite": np.isfinite,
    "is_finite_not_zero": lambda x: np.isfinite(x) & (x != 0),
}


def _ones(x):
    return np.bitwise_count(x)


_CONSTANTS = {
    "is_pos_power_of_two": lambda x, n, base: (
        (_ones(x) == 1) & ((base == "uint") | (base == "int") & (x >> n - 1 == 0))
    ),
    "is_neg_power_of_two": lambda x, n, base: (_ones(-x & mask(n)) == 1) & (x > 1 << n - 1) & (base == "int"),
    "is_bitcount2": lambda x, n, base: _ones(x) == 2,
    "is_odd": lambda x, n, base: (x & 1 == 1) & (base in ("int", "uint")),
    "is_ult_32": lambda x, n, base: x < 32,
    "is_5lsb_not_zero": lambda x, n, base: x & 31 != 0,
    "is_first_5_bits_uge_2": lambda x, n, base: x & 31 >= 2,
    "is_upper_half_zero": lambda x, n, base: x >> n // 2 == 0,
    "is_lower_half_zero": lambda x, n, base: x & mask(n // 2) == 0,
    "is_upper_half_negative_one": lambda x, n, base: x >> n // 2 == mask(n // 2),
    "is_lower_half_negative_one": lambda x, n, base: ~x & mask(n // 2) == 0,
    "is_const_bitmask": lambda x, n, base: (x & x + 1 == 0) & (x != mask(n)),
    "is_not_uint_zero": lambda x, n, base: x != 0,
    "is_not_uint_max": lambda x, n, base: x != mask(n),
    "is_not_int_min": lambda x, n, base: x != 1 << n - 1,
    "is_nan": lambda x, n, base: np.isnan(as_floats(x, n)) if n >= 16 else x != x,
    **{f"is_unsigned_multiple_of_{2**k}": lambda x, n, base, k=k: x % 2**k == 0 for k in range(1, 7)},
}


def flushed(bits, width, mode):
    if width not in mode.flush:
        return bits
    return np.where(abs(as_floats(bits, width)) < np.finfo(f"f{width // 8}").tiny, bits & ~mask(width - 1), bits)


def is_constant(variable):
    return variable.constant or (variable.condition in _CONSTANTS and "multiple" not in variable.condition)


def premise(name, bits, width, base, mode, version):
    """Where each component meets a variable's condition. None if we do not know the condition."""
    relation = _RELATIONS.get(name.removeprefix("is_"))
    if name in _CONSTANTS:
        return _CONSTANTS[name](bits, width, base)
    if SILENT.fullmatch(name):
        return np.True_
    if base != "float" and version < (26, 1):
        return relation(as_signed(bits, width)) if relation and base == "int" else None
    if width < 16 or not (relation or name in _NUMBERS):
        return None
    tests_a_constant = version < (26, 1) and name in ("is_zero_to_one", "is_gt_0_and_lt_1")
    seen = [as_floats(x, width) for x in (bits, bits if tests_a_constant else flushed(bits, width, mode))]
    holds = np.all([(relation or _NUMBERS[name])(x) for x in seen], 0)
    admits_nan = relation and not tests_a_constant
    return np.where(np.isnan(seen[0]), bool(admits_nan), holds)
