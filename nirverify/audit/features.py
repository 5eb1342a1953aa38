"""A tree's version and features. A -devel tree lies between two releases, so its source outranks its VERSION."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nirverify.audit.source import MATCHER, VERSION, Source
from nirverify.c.syntax import tokens
from nirverify.errors import InputError, Place
from nirverify.semantics.dialect import NEWEST, Dialect, Feature, TreeOpcode

# Each pattern is matched against C with all space removed: an opcode's result type and expression, or the matcher.
_PROBES = {
    Feature.ONE_BIT_BOOLEANS: ("flt", r"^bool1"),
    Feature.MASKED_SHIFTS: ("ushr", r"src1[&%]"),
    Feature.MASKED_BITFIELDS: ("bfm", r"src0&"),
    Feature.FSAT_CLEARS_NAN: ("fsat", r"fmax|max_num|SATURATE"),
    Feature.DOT_FROM_LAST: ("fdot2", r"\.y.*\.x"),
    Feature.SIGN_KEEPS_ZERO: ("fsign", r"isnan"),
    Feature.ORDERED_ZEROS: ("fmin", r"MIN2|min_num"),
    Feature.HALF_UNPACK_FLUSHES: ("unpack_half_2x16", r"nir_is_denorm_flush_to_zero"),
    Feature.DEFINED_QUOTIENT: ("idiv", r"u_intN_min"),
    Feature.RANGE_BEFORE_TRUNCATION: ("f2u32", r"poison"),
    Feature.FLOAT_MODES: (MATCHER, r"nir_is_denorm_flush_to_zero|fp_math_ctrl"),
    Feature.NODE_MARKS: (MATCHER, r"expr->nsz|fp_math_ctrl_exclude"),
    Feature.CONTRACT_MARK: (MATCHER, r"expr->contract|fp_math_ctrl_exclude"),
    Feature.FP_MATH_CTRL: (MATCHER, r"fp_math_ctrl_exclude"),
    Feature.SIGNED_ZERO_LITERALS: (MATCHER, r"(dui|signbit)\(val\)"),
    Feature.EVERY_OCCURRENCE: (MATCHER, r"^((?!variables_seen&).)*var->is_constant"),
}


def era_of(source: Source, opcodes: Sequence[TreeOpcode]) -> Dialect:
    wanted = {subject for subject, _ in _PROBES.values()}
    texts = {opcode.name: f"{opcode.output_type} {opcode.expression}" for opcode in opcodes} | source.texts
    code = {subject: "".join(tokens(text)) for subject, text in texts.items() if subject in wanted}
    probed = {
        feature: bool(re.search(pattern, code[subject]))
        for feature, (subject, pattern) in _PROBES.items()
        if subject in code
    }
    if VERSION in source.texts:
        try:
            release = Dialect.parse(source.texts[VERSION])
        except InputError as error:
            raise InputError(error.cause, Place(str(source.root / VERSION))) from None
    else:
        # The last release before the first feature that is missing.
        year, quarter = min((feature.value[0] for feature in probed if not probed[feature]), default=(0, 0))
        release = Dialect.of(NEWEST if not year else (year, quarter - 1) if quarter else (year - 1, 3))
    return Dialect(
        release.version, frozenset(feature for feature in Feature if probed.get(feature, release.has(feature)))
    )
