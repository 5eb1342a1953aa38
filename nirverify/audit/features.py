"""A tree's version and features. A -devel tree lies between two releases, so its source outranks its VERSION."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nirverify.audit.functions import functions, reachable
from nirverify.audit.source import CONDITIONS, MATCHER, VERSION, Source
from nirverify.c.syntax import tokens
from nirverify.errors import InputError, Place
from nirverify.semantics.dialect import NEWEST, Dialect, Feature, TreeOpcode

# Each pattern is matched against C with all space removed. Its subject is an opcode's result type and expression,
# the whole matcher, or a function of the matcher or the conditions with all that it calls.
# Where the tree lacks the subject, or a feature has no probe, the release decides.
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
    Feature.UNION_OF_CONTROLS: (MATCHER, r"fp_math_ctrl\|=instr->fp_math_ctrl"),
    Feature.INEXACT_PASSES_DOWN: (MATCHER, r"^(?!.*inexact_match).*fp_math_ctrl_exclude"),
    Feature.OPCODE_CONTROLS: (MATCHER, r"valid_fp_math_ctrl"),
    Feature.PRESERVE_MARKS: (MATCHER, r"fp_math_ctrl_add"),
    Feature.SIGNED_ZERO_LITERALS: (MATCHER, r"(dui|signbit)\(val\)"),
    Feature.EVERY_OCCURRENCE: (MATCHER, r"^((?!variables_seen&).)*var->is_constant"),
    Feature.COMPOSED_SWIZZLES: (MATCHER, r"rewrite_uses_with_alu_src"),
    Feature.SEARCH_SWIZZLES: ("match_expression", r"expr->swizzle"),
    Feature.REPLACEMENT_SWIZZLES: ("construct_value", r"expr->swizzle"),
    Feature.FOLDED_REPLACEMENTS: ("construct_value", r"constant_fold"),
    Feature.INT_MIN_EXCLUDED: ("is_neg_power_of_two", r"int_min|intN_min"),
    Feature.WIDE_HALVES: ("is_upper_half_zero", r"uint64_thigh_bits"),
    Feature.ONE_SIGNEDNESS: ("is_16_bits", r"must_be_signed"),
    Feature.ZERO_EXTENDED: ("is_16_bits", r"comp_as_uint"),
    Feature.KNOWN_LOW_ZEROS: ("is_unsigned_multiple_of_4", r"num_lsb_zero"),
    Feature.CLASS_ANALYSIS: ("is_not_negative", r"fp_class"),
    Feature.FLOAT_RANGES: ("is_not_negative", r"nir_analyze_fp_class\([^()]*\.ssa\)"),
    Feature.UNIT_RANGES: ("is_zero_to_one", r"nir_analyze"),
    Feature.RANGES_FOLLOW_CONTROLS: ("is_a_number", r"is_nan_preserve"),
}


def _subjects(source: Source, opcodes: Sequence[TreeOpcode]) -> dict[str, str]:
    """The C of each subject that the tree has."""
    wanted = {subject for subject, _ in _PROBES.values()}
    texts = {opcode.name: f"{opcode.output_type} {opcode.expression}" for opcode in opcodes} | source.texts
    code = {subject: "".join(tokens(text)) for subject, text in texts.items() if subject in wanted}
    for path in (MATCHER, CONDITIONS):
        defined = functions(source.texts.get(path, ""))
        for name in wanted & defined.keys():
            code[name] = "".join(word for called in reachable([name], defined) for word in defined[called].body)
    return code


def probed_dialect(source: Source, opcodes: Sequence[TreeOpcode]) -> Dialect:
    code = _subjects(source, opcodes)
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
