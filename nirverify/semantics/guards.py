"""A rule's C conditions: the string over driver options, and `when(...)` over the matched values."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from nirverify.c import library
from nirverify.c.arithmetic import BOOL, DOUBLE, INT64, UNSIGNED, CValue, Unreadable, integer, truth, type_of
from nirverify.c.interpreter import Interpreter
from nirverify.c.options import can_hold
from nirverify.c.syntax import Node, kind, parse_expression, source
from nirverify.semantics.dialect import Dialect, Feature
from nirverify.semantics.machine import (
    ASKS_FOR_NEAREST,
    ASKS_TO_PRESERVE,
    DEFAULT_MODE,
    FLOAT_SIZES,
    FLUSHES,
    FLUSHES_UNASKED,
    TOWARD_ZERO,
    FloatMode,
)
from nirverify.terms import FLOATS, Term, bv, core, fp, logic

_INT64_FLAGS = """imul64 isign64 divmod64 imul_high64 bcsel64 icmp64 iadd64 iabs64 ineg64 logic64 minmax64 shift64
    imul_2x32_64 extract64 ufind_msb64 bit_count64 subgroup_shuffle64 scan_reduce_bitwise64 scan_reduce_iadd64
    vote_ieq64 usub_sat64 iadd_sat64 find_lsb64 conv64 uadd_sat64 iadd3_64 bitfield_reverse64 bitfield_extract64"""
_DOUBLE_FLAGS = """drcp dsqrt drsq dtrunc dfloor dceil dfract dround_even dmod dsub ddiv dsign dminmax dsat
    fp64_full_software"""
_STAGES = "VERTEX TESS_CTRL TESS_EVAL GEOMETRY FRAGMENT COMPUTE TASK MESH"
ENUMERATORS = {
    **{
        f"nir_lower_{name}": 1 << bit
        for names in (_INT64_FLAGS, _DOUBLE_FLAGS)
        for bit, name in enumerate(names.split())
    },
    **{f"MESA_SHADER_{name}": value for value, name in enumerate(_STAGES.split())},
}


_MODE_TESTS: dict[str, Mapping[int, Term]] = {
    "nir_is_denorm_flush_to_zero": {size: FLUSHES[size] & ~FLUSHES_UNASKED[size] for size in FLOAT_SIZES},
    "nir_is_denorm_preserve": {size: ~FLUSHES[size] & ASKS_TO_PRESERVE[size] for size in FLOAT_SIZES},
    "nir_is_rounding_mode_rtz": TOWARD_ZERO,
    "nir_is_rounding_mode_rtne": {size: ~TOWARD_ZERO[size] & ASKS_FOR_NEAREST[size] for size in FLOAT_SIZES},
}
_MODES = [
    x for kind in (FLUSHES, TOWARD_ZERO, FLUSHES_UNASKED, ASKS_TO_PRESERVE, ASKS_FOR_NEAREST) for x in kind.values()
]
_OF_THE_SHADER = re.compile(r"(shader->)?info(->|\.)\w|nir_is_\w+\(")
_SHADER_MODE = re.compile(r"(info->|shader->info\.)float_controls_execution_mode")
_ONE_OPTION = re.compile(r"(!?)(options->\w+)", re.ASCII)


def _free(name: str) -> CValue:
    return CValue(bv.var(name, 64), INT64)


class _ConditionReader(Interpreter):
    """A name that it does not know is a free value, and so is whatever it cannot read."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__()
        self.mode_tests = _MODE_TESTS if dialect.has(Feature.FLOAT_MODES) else {}
        self.unreadable: list[str] = []

    def read(self, text: str) -> Term:
        """Where C gives the condition no value, it may be true."""
        value = truth(self.evaluate(parse_expression(text)))
        return value | self.undefined

    def unknown(self, text: str) -> CValue:
        self.unreadable.append(text)
        return _free(text)

    def evaluate(self, node: Node) -> CValue:
        path_condition = self.path_condition
        try:
            return super().evaluate(node)
        except Unreadable:
            self.path_condition = path_condition
            return self.unknown(source(node))

    def _value_of_ExprList(self, node: Node) -> CValue:
        """Mesa assigns a condition without parentheses, so a comma does not mean what it would within them."""
        raise Unreadable("a comma")

    def load(self, name: str) -> CValue:
        try:
            return integer(ENUMERATORS[name]) if name in ENUMERATORS else super().load(name)
        except Unreadable:
            return self.outside(name.replace("shader->options->", "options->"))

    def outside(self, name: str) -> CValue:
        return _free(name)

    def call(self, name: str, arguments: Sequence[Node]) -> CValue:
        if name in self.mode_tests and len(arguments) == 2 and _SHADER_MODE.fullmatch(source(arguments[0])):
            return CValue(self.mode_tests[name].get(self.known(arguments[1]), logic.FALSE), BOOL)
        return super().call(name, arguments)


def _settle(formula: Term, value_of: Callable[[str], int | None]) -> Term:
    """The formula with a value for each variable whose name has one."""
    values = {variable: value_of(variable.value) for variable in core.variables(formula)}
    constants = {
        variable: bv.const(value, variable.width) if variable.width else logic.truth(bool(value))
        for variable, value in values.items()
        if value is not None
    }
    return core.substitute(formula, constants)


def _member(name: str) -> str:
    return re.sub(r"^(\w+(->|\.))+(?=\w+$)", "", name)


@dataclass(frozen=True)
class Guard:
    """`formula` is over the float modes and 64-bit variables that are named as in C, such as `options->has_bfe`."""

    formula: Term

    @cached_property
    def modes(self) -> Term:
        """Holds in the float modes, and with the requests for them, in which the condition can be true."""

        def project(formula: Term) -> Term:
            for mode in (variable for variable in _MODES if variable in core.variables(formula)):
                on, off = (project(core.substitute(formula, {mode: x})) for x in (logic.TRUE, logic.FALSE))
                return logic.ite(mode, on, off)
            return logic.truth(can_hold(formula))

        return project(self.formula)

    @property
    def satisfiable(self) -> bool:
        return self.modes is not logic.FALSE

    @cached_property
    def tests_an_option(self) -> bool:
        """Whether it depends on the driver, and not just on the shader."""
        tested = [x for x in core.variables(self.formula) if x not in _MODES and not _OF_THE_SHADER.match(x.value)]
        return bool(tested) and self.satisfiable and can_hold(~self.formula)

    def holds(self, options: Mapping[str, int | None], mode: FloatMode = DEFAULT_MODE) -> bool | None:
        """None where that depends on something not given. A member of `options` that is not given is 0.

        A key is a name as in C or its last member (`has_bfe`, `gpu_arch`, `stage`). `denorm_preserve32`, `rtne32`
        and their like say that the shader asks for that mode.
        """
        given: dict[str, int | None] = {FLUSHES[size].value: int(size in mode.flush) for size in FLOAT_SIZES}
        given |= {TOWARD_ZERO[size].value: int(size in mode.rtz) for size in FLOAT_SIZES}
        given |= options

        def value_of(name: str) -> int | None:
            unset = 0 if re.fullmatch(r"options->\w+|(denorm_preserve|rtne|flush_unasked)\d+", name) else None
            return given.get(name, given.get(_member(name), unset))

        rest = _settle(self.formula, value_of)
        return bool(rest.value) if rest.is_const else None


@lru_cache(maxsize=1 << 17)
def _guard(text: str, dialect: Dialect) -> Guard:
    if text == "true":
        return Guard(logic.TRUE)
    if simple := _ONE_OPTION.fullmatch(text):  # most conditions are this, and need no parser
        is_set = truth(_free(simple[2]))
        return Guard(~is_set if simple[1] else is_set)
    return Guard(_ConditionReader(dialect).read(text))


def read_guard(text: str | None, dialect: Dialect) -> Guard:
    return _guard("true" if text is None else text, dialect)


Matched = tuple[Term, bool, str]
"""One lane's bits, whether the variable is marked `#`, and its type: int, uint, float or bool."""


class When(NamedTuple):
    premise: Term  # over the matched bits, FLUSHES, TOWARD_ZERO and free variables
    unreadable: tuple[str, ...]  # the parts taken as free values, so that a counterexample may never match


class _WhenReader(_ConditionReader):
    def __init__(self, dialect: Dialect, variables: Mapping[str, Matched]) -> None:
        super().__init__(dialect)
        self.definitions = {name + "_def" * constant: name for name, (_, constant, _) in variables.items()}
        self.variables = variables
        self.lane = hash(tuple(bits.rank for bits, _, _ in variables.values()))
        for definition, name in self.definitions.items():
            bits, constant, base = variables[name]
            self.declare(f"{definition}->bit_size", type_of("uint", 8), integer(bits.width))
            if constant and base == "float" and bits.width in FLOATS:
                self.declare(name, DOUBLE, CValue(fp.convert(fp.RNE, fp.from_bits(bits), FLOATS[64]), DOUBLE))
            elif constant and base != "float":
                wide = CValue(bv.resize(bits, 64, base == "int"), INT64)
                self.declare(name, type_of(base, 64), wide)

    def unknown(self, text: str) -> CValue:
        """Each lane gets a value of its own."""
        super().unknown(text)
        return _free(f"{text} in lane {self.lane:x}")

    def outside(self, name: str) -> CValue:
        return _free(name) if re.match(r"(options|info|shader)->", name) else self.unknown(name)

    def call(self, name: str, arguments: Sequence[Node]) -> CValue:
        if name != "nir_def_num_lsb_zero" or not arguments or kind(arguments[-1]) != "FuncCall":
            return super().call(name, arguments)
        scalar = re.fullmatch(
            r"nir_get_scalar\((?:\(nir_def \*\) )?(\w+), (\w+)_var->src\.swizzle\[component\]\)", source(arguments[-1])
        )
        if not scalar or self.definitions.get(scalar[1]) != scalar[2]:
            raise Unreadable(name)
        bits, constant, _ = self.variables[scalar[2]]
        actual = library.trailing_zeros(bits)
        found = bv.var(f"known low zeros of {scalar[2]} in lane {self.lane:x}", 32)  # the analysis may fall short
        return CValue(actual if constant else logic.ite(bv.ult(found, actual), found, actual), UNSIGNED)


def when_premise(text: str, dialect: Dialect, variables: Mapping[str, Matched]) -> When:
    """What `when(text)` guarantees of one lane. Mesa tests it on every lane of the constants."""
    reader = _WhenReader(dialect, variables)
    return When(reader.read(text), tuple(dict.fromkeys(reader.unreadable)))
