"""Opcodes and rules as z3 expressions. docs/python.md describes this interface."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import z3

from nirverify.api import StrPath, dialect_of, parsed_rule
from nirverify.checker.cases import effective_grants
from nirverify.errors import InputError
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.grammar import COMPONENT_LETTERS
from nirverify.rules.instances import Instance, instances, widths_of
from nirverify.rules.marks import FINE_MARKS
from nirverify.rules.shapes import shape_of
from nirverify.semantics.choices import FreshVariables, OpenMachine
from nirverify.semantics.machine import FloatMode
from nirverify.semantics.opcode import Opcode, Type, apply
from nirverify.semantics.opcodes import opcodes_of
from nirverify.smt.context import Context
from nirverify.smt.z3_terms import Expr, z3_sort, z3_terms
from nirverify.terms import BOOL, FLOATS, Term, bv, core, fp, hardware, logic
from nirverify.workers.settings import DEFAULT_TIMEOUT

_SIZES = {"float": tuple(FLOATS), "bool": (1, 8, 16, 32), "int": (1, 8, 16, 32, 64), "uint": (1, 8, 16, 32, 64)}


@dataclass(frozen=True)
class Z3Opcode:
    value: Expr  # a bit vector, or a list of them for a vector result
    defined: Expr
    facts: list[Expr]
    choices: list[Expr]


@dataclass(frozen=True)
class Z3Claim:
    inputs: dict[str, Expr]  # a bit vector for each variable, or a list of them for a vector
    premise: Expr
    search: Expr
    replace: Expr
    search_choices: list[Expr]
    facts: list[Expr]
    holds: Expr  # valid just if the rule holds bit for bit at these sizes


def _mode(text: str) -> FloatMode | None:
    return None if text == "any" else FloatMode.parse(text)


def _hardware_facts(roots: Iterable[Term]) -> list[Term]:
    """With each call tied to the one on its operands' magnitudes, so that symmetry holds across expressions."""
    calls = [term for term in core.walk(*roots) if term.op == "fp.hardware"]
    facts = [hardware.facts(call) for call in calls]
    for call in calls:
        if hardware.FUNCTIONS[call.value].parity:
            facts.append(hardware.relation(call, fp.hardware(call.value, call.args[0], *map(fp.abs_, call.args[1:]))))
    return facts


def _components(source: object, where: str) -> list[Expr]:
    parts: list[Expr] = list(source) if isinstance(source, (list, tuple)) else [source]
    if not parts or not all(z3.is_bv(x) or z3.is_bool(x) for x in parts):
        raise InputError(f"{where} must be a z3 bit vector or a list of them; a float is given as its bits")
    parts = [z3.If(x, z3.BitVecVal(1, 1, x.ctx), z3.BitVecVal(0, 1, x.ctx)) if z3.is_bool(x) else x for x in parts]
    if len({x.size() for x in parts}) > 1:
        raise InputError(f"the components of {where} differ in size")
    return parts


def _shape(opcode: Opcode, sources: list[list[Expr]], bit_size: int | None) -> tuple[int, int]:
    """The size of the unsized operands, and the number of components that the opcode is applied to."""
    size = None if opcode.output.bits else bit_size
    count = None
    for index, (kind, source) in enumerate(zip(opcode.inputs, sources, strict=True)):
        size = size or (None if kind.bits else source[0].size())
        count = count or (None if kind.components else len(source))
        if (len(source), source[0].size()) != (expected := (kind.components or count, kind.bits or size)):
            found = f"{len(source)} x {source[0].size()}"
            raise InputError(
                f"source {index} of {opcode.name} is {found} bits, and must be {expected[0]} x {expected[1]}"
            )
    unsized: list[Type] = [kind for kind in (*opcode.inputs, opcode.output) if not kind.bits]
    if unsized and size is None:
        raise InputError(f"{opcode.name} needs bit_size, since no source gives it")
    if any(size not in _SIZES[kind.base] for kind in unsized):
        raise InputError(f"{opcode.name} does not exist at {size} bits")
    if opcode.output.bits and bit_size not in (None, opcode.output.bits):
        raise InputError(f"{opcode.name} gives {opcode.output.bits} bits, not {bit_size}")
    return size or 32, count or 1


def to_z3(
    opcode: str,
    *sources: object,
    dialect: str | None = None,
    mesa: StrPath | None = None,
    mode: str = "default",
    marks: Sequence[str] = (),
    bit_size: int | None = None,
) -> Z3Opcode:
    """One opcode applied to z3 bit vectors. A vector source is a list of them."""
    chosen = dialect_of(dialect, mesa)
    known = opcodes_of(chosen)
    if opcode not in known:
        nearest = get_close_matches(opcode, known, 1)
        raise InputError(f"there is no opcode {opcode!r}" + "".join(f"; did you mean {x!r}?" for x in nearest))
    definition = known[opcode]
    if definition.meaning is None:
        raise InputError(f"there is no model of {opcode}")
    if len(sources) != len(definition.inputs):
        raise InputError(f"{opcode} takes {len(definition.inputs)} sources, not {len(sources)}")
    if not set(marks) <= set(FINE_MARKS):
        raise InputError(f"marks must be a list of some of {', '.join(FINE_MARKS)}")
    given = [_components(source, f"source {index} of {opcode}") for index, source in enumerate(sources)]
    size, count = _shape(definition, given, bit_size)
    operands = [[bv.var(f"source {i}.{j}", x.size()) for j, x in enumerate(source)] for i, source in enumerate(given)]
    bound = {
        term: x for terms, source in zip(operands, given, strict=True) for term, x in zip(terms, source, strict=True)
    }
    fresh, context = FreshVariables(), given[0][0].ctx
    result = apply(
        definition, OpenMachine(chosen, _mode(mode), fresh), size, operands, count, dict.fromkeys(marks, logic.TRUE)
    )
    roots = [*[x.bits for x in result], ~logic.any_of(x.undefined | x.poison for x in result)]
    roots += _hardware_facts(roots)

    # A choice is a function of the operands, so that one instruction gives one result wherever it is written.
    choices = []
    for variable, label, arguments in fresh.behind(core.variables(*roots)):
        values = z3_terms(arguments, bound, context)
        function = z3.Function(label, *[x.sort() for x in values], z3_sort(variable.sort, context))
        choices.append(bound.setdefault(variable, function(*values)))
    terms = z3_terms(roots, bound, context)
    value, (defined, *facts) = terms[: len(result)], terms[len(result) :]
    per_lane = (source for kind, source in zip(definition.inputs, sources, strict=True) if not kind.components)
    is_vector = len(value) > 1 or any(isinstance(source, (list, tuple)) for source in per_lane)
    return Z3Opcode(value if is_vector else value[0], defined, facts, choices)


def _claim(instance: Instance, mode: FloatMode | None) -> Z3Claim:
    claim = encode(instance, Encoding(effective_grants(instance, Context(DEFAULT_TIMEOUT)), mode))
    if claim.unmodelled:
        raise InputError(f"there is no model of {' or '.join(claim.unmodelled)}")
    inputs, bound, context = {}, {}, z3.main_ctx()
    for name, lanes in claim.inputs.items():
        names = [f"{name}.{letter}" for letter in COMPONENT_LETTERS] if len(lanes) > 1 else [name]
        inputs[name] = [z3.BitVec(label, x.width) for label, x in zip(names, lanes, strict=False)]
        for term, x in zip(lanes, inputs[name], strict=True):
            (variable,) = core.variables(term)
            bound[variable] = x == 1 if variable.sort == BOOL else x

    # Both sides share the variables of their choices, and only the search's are existential.
    given = set(core.variables(claim.premise))
    own = {
        x: core.var(f"search's {x.value}", x.sort)
        for x in core.variables(*claim.source.lanes, *claim.source.poison)
        if x in claim.source_choices and x not in given
    }
    search, replace = [core.substitute(x, own) for x in claim.source.lanes], claim.target.lanes
    alike = logic.all_of(
        core.substitute(claim.source.poison_in(lane), own)
        | (logic.eq(claim.observed(x), claim.observed(y)) & ~claim.target.poison_in(lane))
        for lane, (x, y) in enumerate(zip(search, replace, strict=True))
    )
    groups = [
        [claim.premise, alike],
        search,
        replace,
        [*own.values()],
        _hardware_facts([claim.premise, *search, *replace]),
    ]
    (premise, agree), source, target, choices, facts = (z3_terms(group, bound, context) for group in groups)
    holds = z3.Implies(z3.And(premise, *facts), agree)

    def shaped(lanes: list[Expr]) -> Expr:
        return lanes if len(lanes) > 1 else lanes[0]

    return Z3Claim(
        {name: shaped(lanes) for name, lanes in inputs.items()},
        premise,
        shaped(source),
        shaped(target),
        choices,
        facts,
        z3.Exists(choices, holds) if choices else holds,
    )


def rule_to_z3(
    rule: str | tuple[object, ...], *, dialect: str | None = None, mesa: StrPath | None = None, mode: str = "any"
) -> list[Z3Claim]:
    """A rule's bit-for-bit claim at each assignment of bit sizes, and each vector width that differs."""
    parsed = parsed_rule(rule, dialect, mesa)
    shape = shape_of(parsed, widths_of(parsed).checked[-1])
    if fault := shape.mismatch or shape.overread or next((x.reason for x in parsed.unbuildable), None):
        raise InputError(f"the rule has no claim: {fault}")
    if not parsed.assignments:
        raise InputError("the rule has no claim: no bit size suits every node of the search")
    return [_claim(instance, _mode(mode)) for sizes in parsed.assignments for instance in instances(parsed, sizes)]
