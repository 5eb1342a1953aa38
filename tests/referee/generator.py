"""Near misses of rules, from a seed. Most changes touch only what a rule claims, so the prover often passes them."""

import re
from dataclasses import replace
from random import Random

from nirverify.errors import InputError
from nirverify.rules.parse import parse_text
from nirverify.rules.text import rule_text
from nirverify.rules.tree import Constant, Expression, Variable, nodes
from tests.referee.inputs import DIALECT
from tests.referee.templates import ESCAPES, NAMES, RANGES, TEMPLATES

_CHOICE = re.compile(r"<((?:->|[^<>])*?\|(?:->(?=[lf]o|float_)|[^<>])*)>")
_FAMILIES = [
    family.split()
    for family in (
        *(
            "flt fge fltu fgeu",
            "feq fneu fequ fneo",
            "fmin fmax",
            "fadd fsub",
            "fmul fmulz",
            "ffma ffma_weak fmad ffmaz",
        ),
        *("ffloor fceil ftrunc fround_even", "fabs fneg fcanonicalize fsat", "frcp frsq fsqrt", "fmod frem"),
        *("f2f16 f2f16_rtz f2f16_rtne f2fmp", "f2i f2u", "f2i32 f2u32 f2i32_sat", "i2f u2f", "i2i u2u", "ishr ushr"),
        *("ilt ult", "ige uge", "imin umin", "imax umax", "iadd ior ixor", "udiv idiv", "umod imod irem"),
        *("ubfe ubitfield_extract", "ibfe ibitfield_extract", "extract_u8 extract_i8", "extract_u16 extract_i16"),
    )
]
_USES = ("is_only_used_as_float", "is_only_used_as_float_nsz", "only_lower_8_bits_used", "only_lower_16_bits_used")
_CONSTANT_CONDITIONS = ("is_pos_power_of_two", "is_not_const_zero", "is_odd", "is_ult_32", "is_5lsb_not_zero")
TEMPLATE_SHARE = 0.25


def _expanded(text, random):
    def chosen(text):
        return _CHOICE.sub(lambda match: random.choice(match[1].split("|")), text)

    for name, choices in NAMES.items():
        if name in text:
            text = text.replace(name, chosen(choices))
    text = chosen(text)
    for word, meaning in ESCAPES.items():
        text = text.replace(word, meaning)
    return text


def _swapped(root, old, new):
    if root is old:
        return new
    if isinstance(root, Expression):
        return replace(root, sources=tuple(_swapped(source, old, new) for source in root.sources))
    return root


def _edit(side, kind, change):
    """A change to one node of that kind. `change` gives None where it does not apply."""

    def mutation(rule, random):
        which = side or random.choice(("search", "replace"))
        root = getattr(rule, which)
        candidates = [node for node in nodes(root) if isinstance(node, kind)]
        for node in random.sample(candidates, len(candidates)):
            if (new := change(node, random)) is not None:
                return replace(rule, **{which: _swapped(root, node, new)})
        return rule

    return mutation


def _marked(*marks):
    return lambda node, random: replace(node, marks=node.marks | {random.choice(marks)})


def _unmarked(node, random):
    return replace(node, marks=node.marks - {random.choice(sorted(node.marks))}) if node.marks else None


def _contracted(node, _):
    return replace(node, marks=node.marks - {"~"} | {"contract"}) if "~" in node.marks else None


def _pushed_down(node, _):
    if "~" not in node.marks:
        return None
    sources = tuple(replace(x, marks=x.marks | {"~"}) if isinstance(x, Expression) else x for x in node.sources)
    return replace(node, marks=node.marks - {"~"}, sources=sources)


def _sibling(node, random):
    return next((replace(node, opcode=random.choice(x)) for x in _FAMILIES if node.opcode in x), None)


def _conditioned(node, random):
    names = [None, *RANGES.split("|"), *_CONSTANT_CONDITIONS * node.constant]
    return replace(node, condition=random.choice(names))


def _nudged(node, random):
    x = node.value
    if isinstance(x, bool):
        return Constant(not x)
    if isinstance(x, int):
        return Constant(random.choice((x + 1, x - 1, x ^ 32, x & 0xFFFFFFFF, x & 0xFFFF, float(x))))
    return Constant(random.choice((-x, x * (1 + 2**-11), x * (1 + 2**-24), x * (1 + 2**-40), x * 1.0001, 0)))


def _swizzled(node, random):
    return replace(node, swizzle=random.choice(((0,), (0, 1), (0, 1, 2), (1,), (1, 0), (0, 1, 3, 2))))


def _observed(rule, random):
    return replace(rule, search=replace(rule.search, conditions=random.choice(((), *((use,) for use in _USES)))))


def _guarded(rule, random):
    return replace(rule, condition=_expanded(random.choice(("$OPTION", "$GUARD", "$OPTION && $GUARD", "true")), random))


def _option_for_mark(rule, random):
    return replace(_edit("search", Expression, _unmarked)(rule, random), condition=_expanded("$OPTION", random))


def _with_when(rule, random):
    names = [node.name for node in nodes(rule.search) if isinstance(node, Variable) and node.constant]
    test = random.choice(("{0} == 1.0", "{0} > 0.0", "{0} + 1.0 != {0}", "{0} == {0}", "{0} * {0} < 4.0"))
    return replace(rule, when=test.format(random.choice(names))) if names else rule


def _wrapped(rule, random):
    """Unmarked context around both sides, which may differ a little."""
    family = random.choice([x for x in _FAMILIES if x[0] in ("ffloor", "fabs", "f2f16", "f2i32")])
    search, other = random.choice(family), random.choice(family)
    built = Expression(random.choice((search, other)), (rule.replace,))
    return replace(rule, search=Expression(search, (rule.search,)), replace=built)


MUTATIONS = {
    "mark on the search": _edit("search", Expression, _marked("~", "~", "contract", "nsz", "nnan", "ninf")),
    "mark on the replacement": _edit("replace", Expression, _marked("!", "preserve_sz", "preserve_nan_inf", "nsz")),
    "mark removed": _edit(None, Expression, _unmarked),
    "contract for ~": _edit("search", Expression, _contracted),
    "~ moved inward": _edit("search", Expression, _pushed_down),
    "option for a mark": _option_for_mark,
    "opcode": _edit(None, Expression, _sibling),
    "variable condition": _edit("search", Variable, _conditioned),
    "#": _edit("search", Variable, lambda node, _: replace(node, constant=not node.constant)),
    "bit size": _edit("search", Variable, lambda node, random: replace(node, bits=random.choice((None, 16, 32, 64)))),
    "literal": _edit(None, Constant, _nudged),
    "swizzle": _edit("replace", Variable, _swizzled),
    "opcode condition": _observed,
    "guard": _guarded,
    "when added": _with_when,
    "context": _wrapped,
}


def generate(parents, seed):
    """Yields distinct rules without end, each with the name of the template family or the change that made it."""
    random, seen = Random(seed), set()
    parents = [
        rule for rule in parents if sum(1 for _ in nodes(rule.search)) + sum(1 for _ in nodes(rule.replace)) < 24
    ]
    floats = [rule for rule in parents if "'f" in rule_text(rule).replace("~", "")]
    while True:
        try:
            if random.random() < TEMPLATE_SHARE:
                origin = random.choice(list(TEMPLATES))
                rule = parse_text(_expanded(random.choice(TEMPLATES[origin]), random), DIALECT)
                changes = random.choices(list(MUTATIONS), k=random.choice((0, 0, 1, 1, 2)))
            else:
                rule = random.choice(floats if random.random() < 0.6 else parents)
                changes = random.choices(list(MUTATIONS), k=random.choice((1, 1, 2)))
                origin = f"changed {changes[0]}"
                seen.add(rule_text(rule))
            for name in changes:
                rule = MUTATIONS[name](rule, random)
            text = rule_text(rule)
            if text in seen:
                continue
            seen.add(text)
            rule = parse_text(text, DIALECT)
        except InputError:
            continue
        if rule.assignments:
            yield origin, rule
