"""A piglit `.shader_test` that computes a rule's search, and fails on a driver that applies the rule.

The counterexample of the verdict may need a float mode or a value that GLSL does not promise, so another is sought.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from nirverify.checker.results import Result, Verdict
from nirverify.prover.counterexample import Counterexample, counterexample
from nirverify.prover.exact import ExactProof
from nirverify.report.glsl import Code, Inexpressible, Program, limits, literal, operation_of
from nirverify.report.values import value_entry
from nirverify.report.wording import printable
from nirverify.rules.encoder import Encoding, encode
from nirverify.rules.instances import instances
from nirverify.rules.marks import FINE_MARKS, INEXACT_MARKS, expressions
from nirverify.rules.text import rule_text
from nirverify.rules.tree import Expression, Rule, Sizes
from nirverify.semantics.machine import DEFAULT_MODE
from nirverify.semantics.refinement import Refinement, SymbolicValue, values_of
from nirverify.smt.context import Context
from nirverify.smt.query import Model
from nirverify.terms import FLOATS, Term, fp, logic
from nirverify.terms import softfloat as soft
from nirverify.terms.evaluate import evaluate

_FAILING = (Verdict.WRONG, Verdict.NEEDS_FLAG)
_ROUNDING = 2.0**-8  # more than GLSL allows any one function, relative to 1 or to the result
_SPECIALS = "It needs NaN, infinity or a zero's sign, which NIR defines and GLSL does not promise."
_DOMAIN = "It needs an operand for which NIR defines the result and GLSL does not."
_LOOSE = "GLSL leaves some of its rounding to the driver."

_TEST = """\
{comments}

[require]
GL >= 4.3
GLSL >= 4.30
{requirements}
[compute shader]
#version 430
{extensions}layout(local_size_x = 1) in;
layout(std430, binding = 0) readonly buffer Inputs {{ uint words[]; }};
layout(std430, binding = 1) writeonly buffer Output {{ {result_type} result; }};

void main()
{{
{statements}
}}

[test]
{commands}
"""


def reproducer(result: Result, context: Context) -> str:
    """Raises `Inexpressible`, with the cause at the most usual size, where there is none."""
    failing = [size.sizes for size in result.judgement.sizes if size.verdict in _FAILING]
    if not failing:
        raise Inexpressible(f"the rule is {result.verdict.value}, and only one that fails has a reproducer")
    usable = [sizes for sizes in failing if sizes in result.rule.assignments and {1, 32, 64}.issuperset(sizes)]
    causes = []
    for sizes in sorted(usable, key=sum):
        try:
            return _test_at(result.rule, sizes, context)
        except Inexpressible as cause:
            causes.append(cause)
    raise causes[0] if causes else Inexpressible("it fails only at bit sizes that GLSL lacks")


def _test_at(rule: Rule, sizes: Sizes, context: Context) -> str:
    claim = encode(instances(rule, sizes)[-1], Encoding(mode=DEFAULT_MODE))
    parts = values_of(claim.source)
    operations = [(part, operation_of(rule, sizes, part)) for part in parts if isinstance(part.origin, Expression)]
    # `precise` keeps inexact rules from taking the expression first; it would keep a marked rule off too.
    precise = all(node.marks.isdisjoint({*FINE_MARKS, *INEXACT_MARKS}) for _, node in expressions(rule.search))
    loose = any(operation.loose or (part.type == "float" and not precise) for part, operation in operations)
    floats = [fp.from_bits(x) for part in parts if "float" in (part.type, part.read_as) for x in part.lanes]
    required = logic.all_of(limit for part in parts for limit in limits(part))
    required &= ~logic.any_of(map(fp.is_subnormal, floats))
    inexact_result = loose and claim.source.type == "float"
    if inexact_result:
        required &= _far_apart(claim.source, claim.target)
    replaced = [fp.from_bits(x) for x in claim.target.lanes if claim.source.type == "float"]
    wishes = {
        _DOMAIN: logic.all_of(
            operation.defined(*operands)
            for part, operation in operations
            if operation.defined
            for operands in zip(*[source.lanes for source in part.sources], strict=False)
        ),
        _SPECIALS: logic.all_of(fp.is_finite(x) & ~(fp.is_zero(x) & fp.is_negative(x)) for x in floats + replaced),
    }
    model = _model(claim, required, list(wishes.values()), context)
    example = counterexample(claim, model)
    if example.remark:
        raise Inexpressible(example.remark)
    program = Program(rule, sizes, claim.source, example.search, precise and bool(floats))
    if not program.words:
        raise Inexpressible("the search holds only constants, which Mesa folds before any rule sees them")
    caveats = [text for text, wish in wishes.items() if not evaluate(wish, model)]
    caveats += [_LOOSE] * loose
    return _layout(program, sizes, example, [*_description(rule, example), *caveats], inexact_result)


def _far_apart(search: SymbolicValue, replace: SymbolicValue) -> Term:
    """No rounding turns one result into the other."""
    x, y = fp.from_bits(search.lanes[0]), fp.from_bits(replace.lanes[0])
    scale = fp.add(fp.RNE, fp.abs_(x), fp.const(1.0, x.sort))
    near = fp.lt(fp.abs_(fp.add(fp.RNE, x, -y)), fp.mul(fp.RNE, scale, fp.const(2 * _ROUNDING, x.sort)))
    return logic.ite(fp.is_finite(x), ~near, ~logic.eq(x, y))


def _model(claim: Refinement, required: Term, wishes: list[Term], context: Context) -> Model:
    for wished in dict.fromkeys([logic.all_of(wishes), *wishes, logic.TRUE]):
        if (answer := ExactProof(claim, required & wished).decide(context)).status == "sat":
            return answer.model
    if answer.status == "unknown":
        raise Inexpressible(f"no input that suits GLSL was found within {context.seconds:g} s")
    raise Inexpressible("it fails only in a float mode, or on values and roundings that GLSL leaves to the driver")


def _description(rule: Rule, example: Counterexample) -> Iterator[str]:
    yield f"Written by nirverify. Fails on a driver that applies this rule of {rule.place}:"
    yield f"  {rule_text(rule)}"
    rows = [*example.inputs.items(), ("the search", example.search.value), ("the replacement", example.replace.value)]
    for name, value in rows:
        entry = value_entry(value)
        yield f"{name} = {', '.join(map('{} = {}'.format, entry['bits'], entry['decoded']))}"
    if rule.condition is not None:
        yield "The rule's condition must hold for the driver under test."


def _check(result: Code, example: Counterexample, inexact: bool) -> tuple[Code, list[str]]:
    """What the shader stores, and the probes of it."""
    value = example.search.value
    lane = 0 if inexact else [x != y for x, y in zip(value.bits, example.replace.value.bits, strict=True)].index(True)
    bits, width = value.bits[lane], value.bit_size
    if result.lanes > 1:
        result = result._replace(text=f"{result.text}[{lane}]", lanes=1)
    stored = result.read_as("uint")
    if result.base == "float":
        sort = FLOATS[width]
        expected = soft.decode(sort, bits)
        if math.isnan(expected):
            mask, infinity = literal(soft.sign_bit(sort) - 1, width), literal(soft.infinity(sort), width)
            stored, bits = Code(f"({stored.text} & {mask}) > {infinity}", "bool", 1, 1), 1
        elif inexact and math.isfinite(expected):
            margin = (abs(expected) + 1) * _ROUNDING
            return result, [f"{result.type} 1 0 > {expected - margin!r}", f"{result.type} 1 0 < {expected + margin!r}"]
    if stored.width == 64:
        return stored, [f"uint64 1 0 == {bits}"]
    return Code(f"uint({stored.text})", "uint", 32, 1) if stored.width == 1 else stored, [f"uint 1 0 == {bits:#010x}"]


def _layout(program: Program, sizes: Sizes, example: Counterexample, comments: list[str], inexact: bool) -> str:
    stored, probes = _check(program.result, example, inexact)
    signed = [word - (word >> 31 << 32) for word in program.words]
    commands = [
        f"ssbo 0 {4 * len(signed)}",
        *[f"ssbo 0 subdata int {4 * index} {word}" for index, word in enumerate(signed)],
        "ssbo 1 8",
        "compute 1 1 1",
        *[f"probe ssbo {probe}" for probe in probes],
    ]
    extensions = ["GL_ARB_gpu_shader_int64"] * (64 in sizes)
    return _TEST.format(
        comments="\n".join(f"# {printable(comment)}" for comment in comments),
        requirements="".join(f"{name}\n" for name in extensions),
        extensions="".join(f"#extension {name} : require\n" for name in extensions),
        result_type=stored.type,
        statements="\n".join(f"\t{line}" for line in [*program.statements, f"result = {stored.text};"]),
        commands="\n".join(commands),
    )
