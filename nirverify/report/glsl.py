"""A rule's search as GLSL that Mesa's front end turns back into those very instructions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from nirverify.prover.counterexample import Trace
from nirverify.rules.sizes import resolve
from nirverify.rules.tree import Expression, Rule, Sizes, Variable
from nirverify.semantics.conditions import variable_conditions
from nirverify.semantics.dialect import Feature
from nirverify.semantics.refinement import SymbolicValue
from nirverify.terms import Term, bv, fp, logic


class Inexpressible(Exception):
    """Says why no shader can show the finding."""


class Operation(NamedTuple):
    text: str  # {0}, {1}...: the sources; {type}: the result's
    loose: bool = False  # GLSL leaves its rounding to the driver, even under `precise`
    defined: Callable[..., Term] | None = None  # of the sources' bits, where GLSL defines less than NIR


def _spelled(
    form: str, loose: bool = False, defined: Callable[..., Term] | None = None, **names: str
) -> dict[str, Operation]:
    return {opcode: Operation(form.replace("?", name), loose, defined) for opcode, name in names.items()}


def _field_fits(offset: Term, count: Term) -> Term:
    return bv.ult(offset, 33) & bv.ult(count, 33) & bv.ult(offset + count, 33)


def _positive(x: Term, *others: Term) -> Term:
    return fp.lt(fp.const(0.0, fp.from_bits(x).sort), fp.from_bits(x))


_CONVERSIONS = [f"{source}2{result}{size}" for source in "bfiu" for result in "fiu" for size in (32, 64)]
OPERATIONS = {
    **_spelled("?{0}", fneg="-", ineg="-", inot="~"),
    **_spelled("{0} ? {1}", fadd="+", fsub="-", fmul="*", iadd="+", isub="-", imul="*", iand="&", ior="|", ixor="^"),
    **_spelled("{0} ? {1}", flt="<", ilt="<", ult="<", fge=">=", ige=">=", uge=">="),
    **_spelled("{0} ? {1}", feq="==", ieq="==", fneu="!=", fne="!=", ine="!="),
    **_spelled("{0} ? {1}", defined=lambda a, b: bv.ult(b, a.width), ishl="<<", ishr=">>", ushr=">>"),
    **_spelled("{0} ? {1}", defined=lambda a, b: logic.ne(b, 0), udiv="/", idiv="/", umod="%"),
    **_spelled("{0} ? {1}", defined=lambda a, b: bv.slt(-1, a) & bv.slt(0, b), irem="%"),
    **_spelled("?({0})", fabs="abs", iabs="abs", fsign="sign", isign="sign", ffract="fract"),
    **_spelled("?({0})", ffloor="floor", fceil="ceil", ftrunc="trunc", fround_even="roundEven"),
    **_spelled("?({0})", bitfield_reverse="bitfieldReverse"),
    **_spelled("{type}(?({0}))", bit_count="bitCount", find_lsb="findLSB", ifind_msb="findMSB", ufind_msb="findMSB"),
    **_spelled("?({0})", pack_half_2x16="packHalf2x16", unpack_half_2x16="unpackHalf2x16"),
    **_spelled("?({0})", pack_64_2x32="packUint2x32", unpack_64_2x32="unpackUint2x32"),
    **_spelled("?({0})", loose=True, fsin="sin", fcos="cos", fexp2="exp2"),
    **_spelled("?({0})", loose=True, defined=_positive, flog2="log2", fsqrt="sqrt", frsq="inversesqrt"),
    **_spelled("?({0}, {1})", fmin="min", imin="min", umin="min", fmax="max", imax="max", umax="max"),
    **_spelled("?({0}, {1})", loose=True, fmod="mod", fdot2="dot", fdot3="dot", fdot4="dot"),
    **_spelled("?({0}, {1}, {2})", loose=True, ffma="fma", ffma_weak="fma", flrp="mix"),
    **dict.fromkeys(
        ("ibitfield_extract", "ubitfield_extract"),
        Operation("bitfieldExtract({0}, {1}, {2})", defined=lambda a, offset, count: _field_fits(offset, count)),
    ),
    "bitfield_insert": Operation(
        "bitfieldInsert({0}, {1}, {2}, {3})", defined=lambda a, b, *field: _field_fits(*field)
    ),
    "bcsel": Operation("{0} ? {1} : {2}"),
    "fdiv": Operation("{0} / {1}", loose=True),
    "fpow": Operation("pow({0}, {1})", loose=True, defined=_positive),
    "frcp": Operation("1.0 / {0}", loose=True),
    "fsat": Operation("clamp({0}, 0.0, 1.0)"),
    "vec2": Operation("{type}({0}, {1})"),
    "vec3": Operation("{type}({0}, {1}, {2})"),
    "vec4": Operation("{type}({0}, {1}, {2}, {3})"),
    **dict.fromkeys([*_CONVERSIONS, "i2b1", "f2b1"], Operation("{type}({0})")),
}
_ON_BOOLEANS = {
    "inot": Operation("!{0}"),
    **_spelled("{0} ? {1}", iand="&&", ior="||", ixor="^^", ieq="==", ine="!="),
    "bcsel": OPERATIONS["bcsel"],
}
_SINGLE_ONLY = frozenset(("fsin", "fcos", "fexp2", "flog2", "fpow", "ifind_msb", "ufind_msb", "find_lsb", "bit_count"))

# What a value that is loaded from memory and used once satisfies, and what makes range analysis see a sign.
_TRUE_OF_LOADS = frozenset(("is_not_const", "is_not_const_and_not_fsign", "is_not_const_zero", "is_not_fmul"))
_TRUE_OF_NODES = frozenset(
    ("is_used_once", "is_not_used_by_if", "is_not_used_by_conditional", "is_not_used_in_single_if")
)
_SHOWN_BY = {"is_not_negative": "abs({})", "is_not_positive": "-abs({})", "is_integral": "floor({})"}
_SIGNS = {"is_not_negative": 0, "is_not_positive": 1}

_TYPES = {  # scalar, and the prefix of its vectors
    ("bool", 1): ("bool", "bvec"),
    ("float", 32): ("float", "vec"),
    ("int", 32): ("int", "ivec"),
    ("uint", 32): ("uint", "uvec"),
    ("float", 64): ("double", "dvec"),
    ("int", 64): ("int64_t", "i64vec"),
    ("uint", 64): ("uint64_t", "u64vec"),
}
_FLOAT_CASTS = {32: ("floatBitsToUint", "uintBitsToFloat"), 64: ("doubleBitsToUint64", "uint64BitsToDouble")}


class Code(NamedTuple):
    text: str
    base: str
    width: int
    lanes: int

    @property
    def type(self) -> str:
        if (self.base, self.width) not in _TYPES or self.lanes > (1 if self.width == 1 else 4):
            raise Inexpressible(f"GLSL has no {self.width}-bit {self.base}" + f" x{self.lanes}" * (self.lanes > 1))
        scalar, vector = _TYPES[self.base, self.width]
        return scalar if self.lanes == 1 else f"{vector}{self.lanes}"

    def read_as(self, base: str) -> Code:
        """The same bits in another type, which is no instruction in NIR."""
        if base == self.base or self.width == 1:
            return self
        if self.width not in _FLOAT_CASTS:
            raise Inexpressible(f"GLSL has no {self.width}-bit {base}")
        if "uint" not in (base, self.base):
            return self.read_as("uint").read_as(base)
        cast = self._replace(base=base)
        function = _FLOAT_CASTS[self.width][base == "float"] if "float" in (base, self.base) else cast.type
        return cast._replace(text=f"{function}({self.text})")


def literal(bits: int, width: int) -> str:
    return ("true" if bits else "false") if width == 1 else f"{bits:#x}{'ul' if width == 64 else 'u'}"


def _gathered(parts: list[str], width: int) -> Code:
    code = Code(parts[0], "bool" if width == 1 else "uint", width, len(parts))
    return code._replace(text=f"{code.type}({', '.join(parts)})") if len(parts) > 1 else code


def operation_of(rule: Rule, sizes: Sizes, part: SymbolicValue) -> Operation:
    assert isinstance(part.origin, Expression)
    opcode, size = resolve(part.origin, sizes, rule.dialect)
    on_booleans = size == 1 and all(kind.base != "bool" or opcode.name == "bcsel" for kind in opcode.inputs)
    operation = (_ON_BOOLEANS if on_booleans else OPERATIONS).get(opcode.name)
    if operation is None or (size == 64 and (opcode.name in _SINGLE_ONLY or "bitfield" in opcode.name)):
        raise Inexpressible(f"nirverify knows no GLSL for {opcode.name}" + f" at {size} bits" * bool(operation))
    if unmet := set(part.origin.conditions) - _TRUE_OF_NODES:
        raise Inexpressible(f"nirverify cannot make a shader meet {min(unmet)}")
    return operation


def limits(part: SymbolicValue) -> Iterator[Term]:
    """What a node must keep to, for a right driver to compute the same as we do."""
    node = part.origin
    yield ~part.undefined
    if isinstance(node, Variable) and node.condition in _SIGNS:
        # `abs` yields no -0, though `is_not_negative` admits it.
        yield from (logic.eq(bv.lshr(x, x.width - 1), _SIGNS[node.condition]) for x in part.lanes)
    if isinstance(node, Expression) and node.opcode in ("fsin", "fcos"):
        # Drivers lose all accuracy on large angles.
        angles = map(fp.from_bits, part.sources[0].lanes)
        yield from (fp.lt(fp.abs_(x), fp.const(math.pi, x.sort)) for x in angles)


class Program:
    """Statements that compute the search of a counterexample, from `words[]` where the rule allows any value."""

    def __init__(self, rule: Rule, sizes: Sizes, root: SymbolicValue, search: Trace, precise: bool) -> None:
        self._rule, self._sizes, self._precise = rule, sizes, precise
        self._variables: dict[str, Code] = {}
        self._demands: dict[str, set[str | None]] = {}
        self.statements: list[str] = []
        self.words: list[int] = []
        self.result = self._node(root, search)

    def _named(self, code: Code, comment: str) -> Code:
        name = f"t{len(self.statements)}"
        qualifier = "precise " * self._precise
        self.statements.append(f"{qualifier}{code.type} {name} = {code.text}; // {ascii(comment)[1:-1]}")
        return code._replace(text=name)

    def _node(self, part: SymbolicValue, trace: Trace) -> Code:
        node, width = part.origin, trace.value.bit_size
        if isinstance(node, Expression):
            return self._expression(part, node, trace)
        if not isinstance(node, Variable):
            return _gathered([literal(bits, width) for bits in trace.value.bits], width)
        demands = {node.condition, "#" if node.constant else None} - {None}
        if node.name not in self._variables:
            self._variables[node.name] = self._named(self._variable(part, node, trace), node.name)
            self._demands[node.name] = demands
        if self._rule.dialect.has(Feature.EVERY_OCCURRENCE) and not demands <= self._demands[node.name]:
            raise Inexpressible(f"{node.name} has a condition after its first occurrence")
        if self._variables[node.name].lanes != len(part.lanes):
            raise Inexpressible(f"{node.name} is read with different numbers of components")
        return self._variables[node.name]

    def _variable(self, part: SymbolicValue, node: Variable, trace: Trace) -> Code:
        width = trace.value.bit_size
        condition = variable_conditions(self._rule.dialect).get(node.condition or "")
        if node.constant or (condition and condition.constants_only):
            return _gathered([literal(bits, width) for bits in trace.value.bits], width)
        if node.producer_type and width > 1:
            raise Inexpressible(f"nirverify cannot make a shader meet @{node.producer_type}")
        loaded = _gathered([self._load(bits, width) for bits in trace.value.bits], width)
        if node.condition is None or node.condition in _TRUE_OF_LOADS:
            return loaded
        if node.condition not in _SHOWN_BY or part.read_as != "float":
            raise Inexpressible(f"nirverify cannot make a shader meet {node.condition}")
        loaded = loaded.read_as("float")
        return loaded._replace(text=_SHOWN_BY[node.condition].format(loaded.text))

    def _load(self, bits: int, width: int) -> str:
        index = len(self.words)
        self.words += [bits & 0xFFFFFFFF, bits >> 32] if width == 64 else [bits]
        forms = {1: "words[{}] != 0u", 64: "packUint2x32(uvec2(words[{}], words[{}]))"}
        return forms.get(width, "words[{}]").format(index, index + 1)

    def _expression(self, part: SymbolicValue, node: Expression, trace: Trace) -> Code:
        opcode, _ = resolve(node, self._sizes, self._rule.dialect)
        operation, width = operation_of(self._rule, self._sizes, part), trace.value.bit_size
        sources = [
            self._node(source, source_trace).read_as(kind.base).text
            for source, source_trace, kind in zip(part.sources, trace.sources, opcode.inputs, strict=True)
        ]
        code = Code(
            "", "bool" if width == 1 else opcode.output.base, width, opcode.output.components or len(part.lanes)
        )
        code = self._named(code._replace(text=operation.text.format(*sources, type=code.type)), node.opcode)
        if code.lanes == len(part.lanes):
            return code
        picked = "xyzw"[: len(part.lanes)] if node.swizzle is None else "xyzw"[node.swizzle]
        return code._replace(text=f"{code.text}.{picked}", lanes=len(picked))
