"""Families of rules, some right and some nearly so. `<a|b>` is a choice, and `$NAME` is one made once in a rule."""

MODE = "(info->float_controls_execution_mode, $SIZE)"
RANGES = (
    "is_finite|is_a_number|is_finite_not_zero|is_not_negative|is_a_number_not_negative|is_gt_zero|is_not_zero|"
    "is_a_number_gt_zero|is_not_positive|is_lt_zero|is_zero_to_one|is_a_number_zero_to_one|is_integral"
)
MODE_TESTS = "denorm_flush_to_zero|denorm_preserve|rounding_mode_rtz|rounding_mode_rtne"
NAMES = {
    "$GUARD": f"<|!>nir_is_<{MODE_TESTS}>{MODE}",
    "$OPTION": "options->lower_<fsub|fdiv|fpow|flrp32|ldexp>",
    "$RANGE": f"<is_finite|is_a_number|{RANGES}>",
    "$SIZE": "<16|32|32|64>",
    "$KEPT": "<|(preserve_sz)|(preserve_nan_inf)|(preserve_nan_inf_sz)>",
    "$LESS": "<flt|fge|feq|fneu>",
    "$SAME": "<fadd|fmul>",
    "$EXACT": "<|!>",
}

TEMPLATES = {
    "lowering": [
        "(('u2f32', 'a@32'), ('fadd', ('i2f32', ('iadd', a, 0x80000000)), 2147483648.0), '$OPTION')",
        "(('<f2f16_rtz|f2f16_rtne|f2f16>', 'a@32'), ('<f2f16_rtz|f2f16_rtne|f2f16>', a), '$OPTION')",
        "(('$LESS', 'a@32', b), ('$LESS', ('f2f$SIZE', a), ('f2f$SIZE', b)), '$OPTION')",
        "(('$SAME', ('$SAME', a, b), c), ('$SAME', a, ('$SAME', b, c)), '$OPTION')",
        "(('<fdiv|fadd|fmul>', 'a@32', b), ('f2f32', ('<fdiv|fadd|fmul>', ('f2f16', a), ('f2f16', b))), '$OPTION')",
        "(('fdiv', a, b), ('fmul', a, ('<frcp|frcp|frsq>', b)), '$OPTION')",
        "(('ldexp', 'a@32', b), ('fmul', a, ('fexp2', ('i2f32', b))), '$OPTION')",
        "(('flrp', a, b, c), ('fadd', ('fmul', c, ('fsub', b, a)), <a|a|b>), '$OPTION')",
    ],
    "replacement marks": [
        "(('ult', 0x7f800000, ('iand', 'a@32', 0x7fffffff)), ('fneu$KEPT', a, a))",
        "(('bcsel@$SIZE', 'p@1', -1.0, -0.0), ('fneg$KEPT', ('b2f$KEPT', 'p')))",
        "(('bcsel@$SIZE', 'p@1', 1.0, 0<|.0>), ('b2f$KEPT', 'p'))",
        "(('fround_even@32(nsz)', a), ('bcsel', ('flt', ('fabs', a), 8388608.0), ('fmul', ('fsign', a), "
        "('$EXACTfadd', ('$EXACTfadd', ('fabs', a), 8388608.0), -8388608.0)), a), "
        "'!nir_is_rounding_mode_rtz(info->float_controls_execution_mode, 32)')",
    ],
    "contract": [
        "(('$SAME(contract)', ('$SAME', a, b), c), ('$SAME', <a|b>, ('$SAME', <b|a>, c)))",
        "(('fadd@$SIZE(contract)', ('fmul', a, b), c), ('<ffma|ffma_weak|fmad>', a, b, c))",
        "(('fadd(contract)', ('fmul', a, b), ('fmul', a, c)), ('fmul', a, ('fadd', b, c)))",
        "(('fmul(contract<|,nnan|,nnan,nsz>)', a, 0.0), 0.0)",
        "(('$SAME(contract)', 'a@32', b), ('f2f32', ('$SAME', ('f2f16', a), ('f2f16', b))))",
    ],
    "scope of ~": [
        "(('<f2f16_rtz|f2f16_rtne>', ('~fadd', 'a@32', 0.0)), ('<f2f16_rtz|f2f16_rtne>', a))",
        "(('<ffma|fmad>', a, b, ('~fmul', c, 1.0)), ('<ffma|fmad>', a, b, c))",
        "(('<|~>fcanonicalize', ('bcsel', c, ('~fadd', a, 0.0), d)), ('bcsel', c, a, d))",
        "(('vec2', ('~fadd', a, 0.0), b), ('vec2', a, <b|('fcanonicalize', b)>))",
        "(('<|~>$SAME', ('~$SAME', a, b), c), ('$SAME', a, ('$SAME', b, c)))",
    ],
    "infinite constants": [
        "(('$LESS', ('~fadd', a, '#b<|(is_finite)>'), '#c<|(is_finite)>'), ('$LESS', a, ('fadd', c, ('fneg', b))))",
        "(('~fmul', ('fadd', a, '#b'), '#c<|(is_finite)>'), ('fadd', ('fmul', a, c), ('fmul', b, c)))",
    ],
    "range conditions": [
        "(('bcsel(is_only_used_as_float_nsz)', ('feq', a, 0.0), 0.0, ('fmul', a, 'b($RANGE)')), ('fmul', a, b))",
        "(('bcsel', c, ('$LESS', 'a@$SIZE($RANGE)', b), ('fneu', a, a)), ('iand', c, ('$LESS', a, b)))",
        "(('$LESS', 'a($RANGE)', <0.0|1.0|a>), <True|False>)",
        "(('<fabs|fsat|ffloor><|(nsz)>', 'a($RANGE)'), ('fcanonicalize', a))",
        "(('inot', ('flt', 'a($RANGE)', 'b($RANGE)')), ('fge', a, b))",
    ],
    "vectors": [
        "(('ineg', ('vec4', a, b, c, d)), <('vec3', |('vec4', ('ineg', a), >('ineg', <a|b>), ('ineg', <b|c>), "
        "('ineg', <c|d>)))",
        "(('u2u32', 'a@64'), ('unpack_64_2x32<.x|_split_x|.y>', a))",
        "(('<iadd|ior|imul>', a, <0|1>), 'a<|.x|.xy|.xyz|.xyzw|.xzy>')",
        "(('fdot2<|_replicated>', a, b), ('fadd', ('fmul', 'a.y<|yyy>', 'b.y<|yyy>'), ('fmul', 'a.x', 'b.x')))",
        "(('iadd', ('vec3', a, b, c), 0), ('iadd', ('vec3', a, b, <a|c>), <0|('vec2', 0, 0)>))",
    ],
    "unspecified mode": [
        "(('ieq', ('iand', 'a@32', 0x7fffffff), 0), ('feq(preserve_nan_inf)', a, 0.0), "
        "'<!nir_is_denorm_flush_to_zero|nir_is_denorm_preserve>(info->float_controls_execution_mode, 32)')",
        "(('<f2f16_rtne|f2f16>', 'a@32'), ('<f2f16|f2f16_rtz>', a), "
        "'<|!>nir_is_rounding_mode_<rtz|rtne>(info->float_controls_execution_mode, 16)')",
        "(('fcanonicalize', 'a@$SIZE'), a, '$GUARD')",
        "(('f2f32', ('f2f64', 'a@32')), <a|('fcanonicalize', a)>, '$GUARD')",
    ],
    "poison": [
        "(('<iand|imul>', 'a@32', 0), ('iand', ('<f2i32|f2u32|udiv_aligned_4|ineg>', a), 0))",
        "(('bcsel', ('ieq', b, 0), 0, ('<udiv|umod|idiv>', a, b)), ('<udiv|umod|idiv>', a, b))",
        "(('<f2u|f2i>', ('ftrunc', a)), ('<f2u|f2i>', a))",
        "(('<f2f16|f2fmp>', 'a@32'), ('<f2fmp|f2f16>', a))",
        "(('<ubfe|ubitfield_extract>', 'a@32', b, c), ('<ubfe|ubitfield_extract>', a, b, c))",
    ],
    "when": [
        f"(('~fmul', 'a@$SIZE', '#b'), a, when('b == 1.0 <&&|OR> <|!>nir_is_<{MODE_TESTS}>{MODE}'))",
        "(('~fmul', 'a@$SIZE', '#b'), a, when('b == 1.0<| OR b + 1.0 == b| OR b * b == 1.0| OR b != b>'))",
        "(('~fmul', 'a@32', '#b'), a, when('b == 1.0 OR 1e<15|30> ABOVE b && b ABOVE 0.0 && b + 1.0 == b'))",
        "(('umin', ('iand', 'a@32', 15), '#b(uint)'), ('iand', a, 15), when('b ABOVE <13|14|15>'))",
    ],
    "marks on integers": [
        "(('<|~>bcsel<|(nnan)|(nsz)|(ninf)>', ('ilt', 'a@32', 0), <-1|0|0x7f800000>, a), a)",
        "(('~bcsel', 'c@1', 'a@32', 0.0), ('fmul', ('b2f', c), a))",
        "(('<|~>iand<|(nsz)|(nnan)>', 'a@32', 0x7fffffff), <a|('fabs', a)>)",
    ],
    "fpow -0": [
        "(('~fpow', ('<ftrunc|fceil>', a), 2.0), ('fmul', ('<ffloor|ftrunc>', a), ('<ffloor|ftrunc>', a)))",
        "(('~fpow', a, <2.0|0.5|1.0|-1.0>), <('fmul', a, a)|('fsqrt', a)|a|('frcp', a)>)",
    ],
    "literals": [
        "(('~fmul', 'a@64', 3.141592653589793), ('fmul', a, <3.1415900001|3.1415927410125732|3.141592653589793>))",
        "(('fmul', 'a@16', 1.0009765625), ('fmul', a, <1.0004882821813226|1.0005|1.001>))",
        "(('ior', ('iand', 'a@32', 0), 0x<7|f>fc00000), <|->float('nan'))",
        "(('~fdiv', 'a@$SIZE', 3.0), ('fmul', a, <0.3333333333333333|0.33333|0.333>))",
    ],
}
ESCAPES = {"OR": "||", "ABOVE": ">"}  # these would end a choice
