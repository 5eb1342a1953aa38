"""A model, replayed on concrete values and set out as a counterexample."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

from nirverify.errors import InternalError
from nirverify.semantics.choices import NARROWS_TOWARD_ZERO
from nirverify.semantics.machine import FLUSHES, FLUSHES_UNASKED, TOWARD_ZERO, FloatMode
from nirverify.semantics.refinement import Choices, Refinement, SymbolicValue, values_of
from nirverify.smt.query import Model
from nirverify.terms import Term, core
from nirverify.terms.evaluate import evaluate, evaluate_all


@dataclass(frozen=True)
class Value:
    bit_size: int
    bits: tuple[int, ...]  # one for each component
    type: str  # how to decode it: float, int, uint or bool
    undefined: bool = False  # any value is allowed here; `bits` is one of them


@dataclass(frozen=True)
class Trace:
    """One side of a claim, with the value at each node."""

    label: str  # an opcode, an input's name or a literal
    value: Value
    sources: tuple[Trace, ...] = ()


@dataclass(frozen=True)
class Counterexample:
    mode: str  # "default", or Mesa's names of the float controls, joined by commas
    inputs: dict[str, Value]
    search: Trace
    replace: Trace
    remark: str | None = None  # such as the largest error found, or the hardware result that it assumes

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Counterexample:
        def value(fields: dict[str, Any]) -> Value:
            return Value(**{**fields, "bits": tuple(fields["bits"])})

        def trace(fields: dict[str, Any]) -> Trace:
            return Trace(fields["label"], value(fields["value"]), tuple(map(trace, fields["sources"])))

        inputs = {name: value(fields) for name, fields in data["inputs"].items()}
        return cls(data["mode"], inputs, trace(data["search"]), trace(data["replace"]), data["remark"])


def mode_of(model: Model) -> FloatMode:
    return FloatMode(
        *[frozenset(size for size, on in flags.items() if model.get(on)) for flags in (FLUSHES, TOWARD_ZERO)]
    )


def narrows_unasked(model: Model) -> bool:
    return any(
        value and term.op == "var" and term.value.startswith(NARROWS_TOWARD_ZERO) for term, value in model.items()
    )


def _key(value: SymbolicValue) -> object:
    return value.input or value


def _types(claim: Refinement) -> dict[object, str]:
    """The type to show each value in. Moves and selects take their neighbours' type."""
    types: dict[object, str] = {}
    values = values_of(claim.source, claim.target)
    for value in values:
        own = "bool" if value.lanes[0].width == 1 else "float" if isinstance(value.literal, float) else value.type
        if kind := own or (value.read_as if value.read_as != "uint" else None):
            types[_key(value)] = "float" if types.get(_key(value)) == "float" else kind
    links = [(claim.source, claim.target)]
    links += [(x, y) for x in values if x.type is None for y in x.sources if y.lanes[0].sort == x.lanes[0].sort]
    for one, other in (links + links[::-1]) * 2:
        if kind := types.get(_key(one)) or types.get(_key(other)):
            types.setdefault(_key(one), kind)
            types.setdefault(_key(other), kind)
    return types


def _on_the_models_hardware(terms: list[Term], inputs: Model, model: Model) -> Model:
    """Each term's value. A call gives what the model says of any call with the same operands."""
    known = [term for term in model if term.op == "fp.hardware"]
    calls = [term for term in core.walk(*terms) if term.op == "fp.hardware" and known]

    def key(call: Term, values: Model) -> object:
        return call.value, call.sort, *[evaluate(arg, values) for arg in call.args]

    results, inputs = {key(call, model): model[call] for call in known}, dict(inputs)
    for call in calls:
        if (found := key(call, inputs)) in results:
            inputs[call] = results[found]
    return evaluate_all(terms, inputs)


def counterexample(
    claim: Refinement, model: Model, remark: str | None = None, target_values: Model | None = None
) -> Counterexample:
    """The source is shown making the constant folder's choices, though the model defeats all of them.

    `target_values` are shown in the target instead of what its terms give.
    """
    types = _types(claim)
    given = set(core.variables(claim.premise))

    def as_folded(choices: Choices) -> Model:
        made = {choice: value for choice, value in choices.items() if choice not in given and value is not choice}
        rest = {term: value for term, value in model.items() if term not in made}
        return rest | {choice: evaluate(value, rest) for choice, value in made.items()}

    def trace(root: SymbolicValue, inputs: Model) -> Trace:
        terms = [x for value in values_of(root) for x in (*value.lanes, *value.poison, value.undefined)]
        concrete = _on_the_models_hardware(terms, inputs, model)

        @cache
        def visit(value: SymbolicValue) -> Trace:
            bits, kind = tuple(concrete[x] for x in value.lanes), types.get(_key(value), "uint")
            shown = Value(value.lanes[0].width, bits, kind, any(concrete[x] for x in (value.undefined, *value.poison)))
            return Trace(value.label, shown, tuple(map(visit, value.sources)))

        return visit(root)

    source, target = (
        trace(claim.source, as_folded(claim.source_choices)),
        trace(claim.target, model | (target_values or {})),
    )
    values = evaluate_all([claim.premise, *[x for lanes in claim.inputs.values() for x in lanes]], model)
    poisoned = any(evaluate(x, model) for x in claim.target.poison)
    if not values[claim.premise] or (source.value.bits == target.value.bits and not poisoned and not target_values):
        raise InternalError("a counterexample did not replay")
    inputs = {
        name: Value(lanes[0].width, tuple(values[x] for x in lanes), types.get(name, "uint"))
        for name, lanes in claim.inputs.items()
    }
    if poisoned:
        remark = "; ".join(filter(None, [remark, "the replacement is poison here, and the search is not"]))
    elif not remark and trace(claim.target, as_folded(claim.target_choices)).value.bits != target.value.bits:
        remark = (
            "the replacement makes a choice that NIR leaves open "
            "(a NaN's bits, a zero's sign, an undefined result, a rounding that the shader did not ask for)"
        )
    elif not remark and any(model.get(x) and model.get(FLUSHES[size]) for size, x in FLUSHES_UNASKED.items()):
        remark = "the shader asks for no denormal mode, and the hardware flushes"
    if assumed := sorted({term.value for term in model if term.op == "fp.hardware"}):
        remark = f"this needs hardware whose {' and '.join(assumed)} differs from the constant folder's, as NIR allows"
    return Counterexample(str(mode_of(model)), inputs, source, target, remark)
