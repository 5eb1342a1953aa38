"""A model, replayed on concrete values and set out as a counterexample."""

from __future__ import annotations

from nirverify.checker.results import Counterexample, Trace, Value
from nirverify.errors import InternalError
from nirverify.prover.built import Built, subtrees
from nirverify.prover.sides import Sides
from nirverify.rules.grammar import COMPONENT_LETTERS
from nirverify.rules.text import source_text
from nirverify.rules.tree import Constant, Expression, Variable
from nirverify.semantics.machine import FLUSHES, TOWARD_ZERO, FloatMode
from nirverify.smt.query import Model
from nirverify.terms import Term, core
from nirverify.terms.evaluate import evaluate, evaluate_all


def mode_of(model: Model) -> FloatMode:
    return FloatMode(
        *[frozenset(size for size, on in flags.items() if model.get(on)) for flags in (FLUSHES, TOWARD_ZERO)]
    )


def _types(sides: Sides) -> dict[str | int, str]:
    """How to show each variable, by name, and each node, by id. Moves and selects take their neighbours' type."""
    types: dict[str | int, str] = {}
    parts = subtrees(sides.search) + subtrees(sides.replace)

    def key(part: Built) -> str | int:
        return part.node.name if isinstance(part.node, Variable) else id(part)

    for part in parts:
        is_float_literal = isinstance(part.node, Constant) and isinstance(part.node.value, float)
        own = "bool" if part.lanes[0].width == 1 else "float" if is_float_literal else part.type
        if kind := own or (part.read_as if part.read_as != "uint" else None):
            types[key(part)] = "float" if types.get(key(part)) == "float" else kind
    links = [(sides.search, sides.replace)]
    links += [
        (part, x) for part in parts if part.type is None for x in part.sources if x.lanes[0].sort == part.lanes[0].sort
    ]
    for one, other in (links + links[::-1]) * 2:
        if kind := types.get(key(one)) or types.get(key(other)):
            types.setdefault(key(one), kind)
            types.setdefault(key(other), kind)
    return types


def _literal(node: Constant) -> str:
    return hex(node.value) if isinstance(node.value, int) and node.value > 9999 else source_text(node)


def counterexample(sides: Sides, model: Model, remark: str | None = None) -> Counterexample:
    """The search is shown making the constant folder's choices, though the model defeats all of them."""
    types = _types(sides)
    given = set(core.variables(sides.premise))

    def as_folded(choices: dict[Term, Term]) -> Model:
        made = {choice: value for choice, value in choices.items() if choice not in given and value is not choice}
        rest = {term: value for term, value in model.items() if term not in made}
        return rest | {choice: evaluate(value, rest) for choice, value in made.items()}

    def trace(root: Built, inputs: Model) -> Trace:
        values = evaluate_all([x for part in subtrees(root) for x in (*part.lanes, part.undefined)], inputs)

        def visit(part: Built) -> Trace:
            node = part.node
            if isinstance(node, Variable):
                label = node.name + "." * bool(node.swizzle) + "".join(COMPONENT_LETTERS[i] for i in node.swizzle or ())
            else:
                label = node.opcode if isinstance(node, Expression) else _literal(node)
            kind = types.get(node.name if isinstance(node, Variable) else id(part), "uint")
            value = Value(part.lanes[0].width, tuple(values[x] for x in part.lanes), kind, bool(values[part.undefined]))
            return Trace(label, value, tuple(map(visit, part.sources)))

        return visit(root)

    search, replace = trace(sides.search, as_folded(sides.search_choices)), trace(sides.replace, model)
    values = evaluate_all([sides.premise, *[x for lanes in sides.inputs.values() for x in lanes]], model)
    if not values[sides.premise] or search.value.bits == replace.value.bits:
        raise InternalError("a counterexample did not replay")
    inputs = {
        name: Value(lanes[0].width, tuple(values[x] for x in lanes), types.get(name, "uint"))
        for name, lanes in sides.inputs.items()
    }
    if trace(sides.replace, as_folded(sides.replace_choices)).value.bits != replace.value.bits:
        remark = (
            "the replacement makes a choice that NIR leaves open (a NaN's bits, a zero's sign, an undefined result)"
        )
    if assumed := sorted({term.value for term in model if term.op == "fp.hardware"}):
        remark = f"this needs hardware whose {' and '.join(assumed)} differs from the constant folder's, as NIR allows"
    return Counterexample(sides.sizes, str(mode_of(model)), inputs, search, replace, remark)
