"""From a rule's tuple to its tree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from nirverify.errors import InputError, Place
from nirverify.rules import limits
from nirverify.rules.extras import IgnoreExact, TestStatus, When
from nirverify.rules.grammar import OpcodeText, quote, read_opcode, read_variable
from nirverify.rules.pasted import evaluate_pasted, unquoted
from nirverify.rules.signatures import signatures_of, unknown_opcode
from nirverify.rules.sizes import infer_sizes
from nirverify.rules.tree import Constant, Expression, Node, Rule, Span, Variable
from nirverify.semantics.dialect import Dialect, Feature

Spans = Mapping[int, Sequence[tuple[int, int, int] | None]]
"""By the `id` of a tuple, where each of its elements is written."""

PASTED = Place("<rule>")


def parse_text(text: str, dialect: Dialect) -> Rule:
    """One rule as people paste it. Nothing in it is executed."""
    return parse_rule(evaluate_pasted(text, PASTED), dialect, source=unquoted(text))


def parse_rule(
    raw: object,
    dialect: Dialect,
    place: Place = PASTED,
    pass_name: str = "",
    spans: Spans | None = None,
    source: str = "",
) -> Rule:
    try:
        if not isinstance(raw, tuple | list) or len(raw) < 2 or not isinstance(raw[0], tuple | IgnoreExact):
            raise InputError(f"{quote(raw)} is not a rule, which has the form ((opcode, source...), replacement)")
        builder = _Builder(dialect, spans or {})
        search = builder.expression(raw[0], 0)
        builder.searching = False
        written = builder.spans.get(id(raw))
        replace = builder.node(raw[1], written[1] if written else None, 0)
        condition, when, status = _extras(raw[2:])
        assignments, fixed, unbuildable = infer_sizes(search, replace, dialect)
    except InputError as error:
        raise InputError(error.cause, place) from None
    return Rule(
        search,
        replace,
        dialect,
        assignments,
        condition,
        when,
        status,
        place,
        pass_name,
        fixed,
        unbuildable,
        source=source,
    )


def _extras(extras: Sequence[object]) -> tuple[str | None, str | None, str | None]:
    if not extras:
        return None, None, None
    conditions = [extra for extra in extras if isinstance(extra, str)]
    whens = [extra.expr for extra in extras if isinstance(extra, When) and isinstance(extra.expr, str)]
    statuses = [extra.name for extra in extras if isinstance(extra, TestStatus)]
    found = (conditions, whens, statuses)
    if sum(map(len, found)) < len(extras) or max(map(len, found)) > 1:
        raise InputError(
            f"{quote(tuple(extras))} follows the replacement, where one condition string, one when('...') "
            "and one TestStatus may stand; is a parenthesis misplaced?"
        )
    return (
        next((text for text in conditions if text.strip() != "true"), None),
        next(iter(whens), None),
        next((name for name in statuses if name != "PASS"), None),
    )


class _Builder:
    def __init__(self, dialect: Dialect, spans: Spans) -> None:
        self.dialect = dialect
        self.signatures = signatures_of(dialect)
        self.has_exact_mark = dialect.has(Feature.EXACT_MARK)
        self.spans = spans
        self.searching = True
        self.bound: dict[str, None] = {}
        self.nodes = 0

    def node(self, raw: object, span: tuple[int, int, int] | None, depth: int) -> Node:
        if isinstance(raw, str):
            return self.variable(raw, span and Span(*span))
        if isinstance(raw, (tuple, IgnoreExact)):
            return self.expression(raw, depth + 1)
        if not isinstance(raw, (int, float)):
            raise InputError(f"{quote(raw)} is not a tuple, a variable's name or a number")
        if isinstance(raw, int) and not -(1 << 63) <= raw < 1 << 64:
            raise InputError(f"a constant of {raw.bit_length()} bits does not fit in a 64-bit integer")
        return Constant(raw)

    def variable(self, text: str, span: Span | None) -> Variable:
        name, constant, bits, producer_type, constant_type, condition, swizzle = read_variable(text)
        if self.searching:
            self.bound[name] = None
            if swizzle:
                raise InputError(f"Mesa's matcher ignores the swizzle of {quote(text)}; only a replacement may have it")
        elif name not in self.bound:
            bound = f", which binds {', '.join(self.bound)}" if self.bound else ""
            raise InputError(f"variable {quote(name)} of the replacement is not in the search{bound}")
        elif constant or producer_type or condition:
            raise InputError(f"{quote(text)} in the replacement cannot have a '#', a type or a condition")
        return Variable(name, 0, constant, bits, producer_type, constant_type, condition, swizzle, span)

    def expression(self, raw: tuple[object, ...] | IgnoreExact, depth: int) -> Expression:
        items = raw.expression if isinstance(raw, IgnoreExact) else raw
        self.nodes += len(items) - 1
        if depth > limits.RULE_DEPTH or self.nodes > limits.RULE_NODES:
            raise InputError(f"the rule is over the limit of {limits.RULE_DEPTH} levels or {limits.RULE_NODES:,} nodes")
        if not items or not isinstance(items[0], str):
            raise InputError(f"{quote(items)} does not start with an opcode")
        head = read_opcode(items[0], self.has_exact_mark)
        self.check(head, items)
        spans = self.spans.get(id(raw)) or (None,) * len(items)
        sources = tuple([self.node(items[index], spans[index], depth) for index in range(1, len(items))])
        name, bits, marks, conditions, swizzle, components = head
        span = spans[0] and Span(*spans[0])
        return Expression(name, sources, 0, bits, marks, conditions, swizzle, components, items is not raw, span)

    def check(self, head: OpcodeText, items: tuple[object, ...]) -> None:
        signature = self.signatures.get(head.name)
        if signature is None:
            raise unknown_opcode(head.name, self.dialect)
        wanted = len(signature.inputs)
        if len(items) - 1 != wanted:
            raise InputError(
                f"{head.name} takes {wanted} operand{'s' * (wanted != 1)}, but {quote(items)} has {len(items) - 1}"
            )
        if head.bits and signature.result_sizes is not None:
            raise InputError(
                f"the unsized conversion {head.name} takes no @{head.bits}; write '{head.name}{head.bits}'"
            )
        if head.components and self.searching:
            raise InputError(f"(vec{head.components}) on {head.name} belongs in a replacement")
        swizzles = Feature.SEARCH_SWIZZLES if self.searching else Feature.REPLACEMENT_SWIZZLES
        if head.swizzle is not None and not self.dialect.has(swizzles):
            raise InputError(f"Mesa {self.dialect} ignores the swizzle of {quote(items[0])} here")
