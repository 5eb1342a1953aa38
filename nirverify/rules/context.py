"""Turns the facts about a rule's context into terms over its encoded search."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce

from nirverify.errors import InputError
from nirverify.rules.facts import Fact, Path, Taken
from nirverify.rules.grammar import quote
from nirverify.rules.parse import PASTED, parse_rule
from nirverify.rules.pasted import evaluate_pasted
from nirverify.rules.premises import constant_names
from nirverify.rules.signatures import signatures_of
from nirverify.rules.sizes import resolve
from nirverify.rules.text import source_text
from nirverify.rules.tree import Constant, Expression, Node, Rule, Sizes, Variable, nodes
from nirverify.semantics.choices import OpenMachine, Unasked
from nirverify.semantics.condition import Operand
from nirverify.semantics.conditions import variable_conditions
from nirverify.semantics.dialect import Dialect
from nirverify.semantics.literals import literal_bits
from nirverify.semantics.machine import FLOAT_SIZES, FLUSHES, FLUSHES_UNASKED, TOWARD_ZERO, Machine
from nirverify.semantics.opcode import NO_FREEDOMS, Component, Freedoms, Opcode, apply
from nirverify.semantics.refinement import Choices, SymbolicValue, values_of
from nirverify.terms import BOOL, FLOATS, Term, bv, core, fp, logic

VALUES: dict[str, Callable[[Term], Term]] = {
    "nan": fp.is_nan,
    "infinity": fp.is_inf,
    "negative-zero": lambda x: fp.is_zero(x) & fp.is_negative(x),
    "denormal": fp.is_subnormal,
}
_Pairs = list[tuple[Node, SymbolicValue]]
"""Each node of a pattern, with the value that it lies on."""
_Bound = Mapping[str, Sequence[Term]]
"""The components of each variable that one component of the result reads."""


def _reduced(rule: Rule) -> dict[str, int]:
    """The width of each operand, if the search reduces vectors to one component."""
    output, inputs, _ = signatures_of(rule.dialect)[rule.search.opcode]
    if output.components != 1 or max(x.components for x in inputs) <= 1:
        return {}
    return {
        x.name: kind.components for x, kind in zip(rule.search.sources, inputs, strict=True) if isinstance(x, Variable)
    }


def _pattern(text: str, dialect: Dialect, wrap: Callable[[object], object], may_reduce: bool = False) -> Rule:
    raw = evaluate_pasted(text, PASTED)
    if not isinstance(raw, tuple) or len(raw) != 2:
        raise InputError(f"{quote(text)} is not a pair of a search and an expression")
    if not isinstance(raw[0], tuple):
        raise InputError(f"{quote(raw[0])} is no operation, such as ('iadd', a, b)")
    rule = parse_rule((raw[0], wrap(raw[1])), dialect)
    widths = _reduced(rule) if may_reduce else {}
    for node in (*nodes(rule.search), *nodes(rule.replace)):
        if isinstance(node, Expression):
            output, inputs, _ = signatures_of(dialect)[node.opcode]
            is_scalar = max(x.components for x in (output, *inputs)) <= 1 or (node is rule.search and bool(widths))
            is_plain = is_scalar and not (node.marks or node.conditions or getattr(node, "swizzle", None))
        elif isinstance(node, Variable):
            is_plain = not (node.constant or node.condition or node.producer_type)
            if node.name in widths and node not in rule.search.sources:
                if node.swizzle is None or len(node.swizzle) != 1 or node.swizzle[0] >= widths[node.name]:
                    raise InputError(
                        f"{source_text(node)}: name one of its {widths[node.name]} components, as in 'a.x'"
                    )
            elif node.swizzle is not None:
                is_plain = False
        else:
            is_plain = True
        if not is_plain:
            raise InputError(
                f"{source_text(node)}: a fact takes scalar opcodes, variables, literals and bit sizes only"
            )
    if not rule.assignments:
        raise InputError(f"no bit size suits {quote(text)}")
    return rule


@lru_cache(maxsize=256)
def assumption(text: str, dialect: Dialect) -> Rule:
    """The boolean is the selector of the replacement, which must have the search's size."""
    return _pattern(text, dialect, lambda holds: ("bcsel", holds, 0, 0))


@lru_cache(maxsize=256)
def stated_meaning(text: str, dialect: Dialect) -> Rule:
    rule = _pattern(text, dialect, lambda meaning: meaning, may_reduce=True)
    if len({x.name for x in rule.search.sources if isinstance(x, Variable)}) < len(rule.search.sources):
        raise InputError(f"{source_text(rule.search)} is not one opcode on distinct variables")
    return rule


def _is_spelt_out(meaning: Rule) -> bool:
    """A reduction as sums and products of its operands. A backend gives each such step the instruction's controls."""
    steps = (
        x.opcode if isinstance(x, Expression) else "" for x in nodes(meaning.replace) if not isinstance(x, Variable)
    )
    return bool(_reduced(meaning)) and set(steps) <= {"fadd", "fmul", "ffma"}


def _of_zero_signs(freedoms: Freedoms) -> Freedoms:
    return {mark: where for mark, where in freedoms.items() if mark == "nsz"}


def _computed(
    rule: Rule, sizes: Sizes, node: Node, bound: _Bound, machine: Machine, freedoms: Freedoms = NO_FREEDOMS
) -> Component:
    """The root has the freedoms. Every step may lose a zero's sign if the root may, and a sum's has them all."""
    if isinstance(node, Variable):
        return Component(bound[node.name][node.swizzle[0] if node.swizzle else 0])
    if isinstance(node, Constant):
        bits = bv.const(literal_bits(node.value, sizes[node.size_class]), sizes[node.size_class])
        is_number = machine.over_reals and isinstance(node.value, float)
        return Component(fp.to_bits(fp.literal(node.value, fp.from_bits(bits)), bits) if is_number else bits)
    opcode, size = resolve(node, sizes, rule.dialect)
    if opcode.meaning is None:
        raise InputError(f"a fact uses {opcode.name}, of which there is no model")
    of_steps = freedoms if _is_spelt_out(rule) else _of_zero_signs(freedoms)
    sources = [_computed(rule, sizes, source, bound, machine, of_steps) for source in node.sources]
    (result,) = apply(opcode, machine, size, [[x.bits] for x in sources], 1, freedoms)
    return result._replace(poison=logic.any_of(x.poison for x in (result, *sources)))


def _sizes_for(pattern: Rule, widths: Sequence[tuple[Node, int]]) -> Sizes | None:
    return next((x for x in pattern.assignments if all(x[node.size_class] == bits for node, bits in widths)), None)


def _meanings(
    texts: Iterable[str], dialect: Dialect, opcode: Opcode, width: int, operands: Sequence[Sequence[Term]]
) -> Iterator[tuple[Rule, Sizes]]:
    """Those that are stated of this opcode at these sizes."""
    for meaning in (stated_meaning(text, dialect) for text in texts):
        search = meaning.search
        if search.opcode not in (opcode.name, opcode.name.removesuffix(str(width))):
            continue
        sizes = _sizes_for(
            meaning, [(search, width), *zip(search.sources, (x[0].width for x in operands), strict=True)]
        )
        if sizes and resolve(search, sizes, dialect)[0] is opcode:
            yield meaning, sizes


def _lanes(
    meaning: Rule, sizes: Sizes, operands: Sequence[Sequence[Term]], machine: Machine, freedoms: Freedoms
) -> list[Component]:
    names = [x.name for x in meaning.search.sources if isinstance(x, Variable)]
    reads = [operands] if _reduced(meaning) else [[[x] for x in lane] for lane in zip(*operands, strict=True)]
    lanes = (dict(zip(names, read, strict=True)) for read in reads)
    return [_computed(meaning, sizes, meaning.replace, bound, machine, freedoms) for bound in lanes]


def as_the_backend_computes(
    rule: Rule, opcode: Opcode, width: int, operands: Sequence[Sequence[Term]], machine: Machine, freedoms: Freedoms
) -> list[Component] | None:
    """The lanes of an opcode of the replacement, if a fact gives it a meaning of its own."""
    meanings = _meanings((text for fact in rule.facts for text in fact.backend), rule.dialect, opcode, width, operands)
    return next((_lanes(*meant, operands, machine, freedoms) for meant in meanings), None)


@lru_cache(maxsize=256)
def _is_symmetric(meaning: Rule) -> bool:
    """Whether swapping its first two operands gives the very same terms, in every mode and with every choice."""
    search, machine = meaning.search, OpenMachine(meaning.dialect, None)
    for sizes in meaning.assignments:
        kinds = zip(search.sources, resolve(search, sizes, meaning.dialect)[0].inputs, strict=True)
        first, second, *rest = (
            [bv.var(f"{source_text(x)} {lane}", sizes[x.size_class]) for lane in range(kind.components or 1)]
            for x, kind in kinds
        )
        orders = [first, second, *rest], [second, first, *rest]
        if len({_lanes(meaning, sizes, operands, machine, NO_FREEDOMS)[0] for operands in orders}) > 1:
            return False
    return True


def depends_on_order(rule: Rule, opcode: Opcode) -> bool:
    """Whether a fact gives this commutative opcode an alternative that may not be commutative."""
    meanings = (stated_meaning(text, rule.dialect) for fact in rule.facts for text in fact.may_be)
    return any(x.search.opcode == opcode.name and not _is_symmetric(x) for x in meanings)


def with_alternatives(
    rule: Rule,
    opcode: Opcode,
    operands: Sequence[Sequence[Term]],
    result: list[Component],
    machine: Machine,
    freedoms: Freedoms,
) -> list[Component]:
    """The lanes of an opcode of the search, each with a choice of what else the facts let it compute."""
    texts = (text for fact in rule.facts for text in fact.may_be)
    for number, meant in enumerate(_meanings(texts, rule.dialect, opcode, result[0].bits.width, operands)):
        others = _lanes(*meant, operands, machine, freedoms if _is_spelt_out(meant[0]) else _of_zero_signs(freedoms))
        reads = [tuple(itertools.chain(*operands))] if len(result) == 1 else zip(*operands, strict=True)
        lanes, result = zip(result, others, reads, strict=True), []
        for own, other, read in lanes:
            chosen = machine.choose(f"{opcode.name} alternative {number}", BOOL, read)
            # An alternative gives a value, never the licence of poison.
            result.append(own._replace(bits=logic.ite(chosen & ~other.poison, other.bits, own.bits)))
    return result


def of_modes(fact: Fact) -> Term:
    parts = [~FLUSHES[size] for size in sorted(fact.no_modes.flush)]
    parts += [~TOWARD_ZERO[size] for size in sorted(fact.no_modes.rtz)]
    parts += [~FLUSHES[size] | FLUSHES_UNASKED[size] for size in sorted(fact.never_asked.flush)]
    parts += [~TOWARD_ZERO[size] for size in sorted(fact.never_asked.rtz)]
    return logic.all_of(parts)


def left_to_the_hardware(unasked: Unasked, facts: Sequence[Fact]) -> Unasked:
    """Without the narrowings toward zero that this hardware never makes of its own accord."""
    known = {size for x in facts for size in (FLOAT_SIZES if x.nearest_unless_asked else x.no_modes.rtz)}
    return unasked._replace(rounding={**unasked.rounding, **dict.fromkeys(known, logic.FALSE)})


class SearchFacts:
    """What each fact guarantees of one encoded search."""

    def __init__(self, rule: Rule, sizes: Sizes, root: SymbolicValue, choices: Choices, machine: Machine) -> None:
        self._rule, self._root, self._choices, self._machine = rule, root, choices, machine
        self._opcodes = {
            x: resolve(x.origin, sizes, rule.dialect)[0] for x in values_of(root) if isinstance(x.origin, Expression)
        }

    def premise(self, fact: Fact, missing: Freedoms, lacking: Mapping[Node, Freedoms]) -> Term:
        """A choice in the premise would no longer be the search's to make, so it speaks of the folder's."""
        parts = [logic.truth(not any(self._is_lowered(fact, value) for value in self._opcodes))]
        parts += [~VALUES[name](x) for name in fact.no_values for x in self._floats(name == "negative-zero")]
        parts += [x for text in fact.assume for x in self._assumed(assumption(text, self._rule.dialect), fact)]
        parts += [~x for x in self._disclaimed(lacking)] if fact.no_disclaimed_values else []
        return core.substitute(logic.all_of(parts), self._choices) & ~self._is_taken(fact.taken, missing)

    def _always_used(self) -> list[SymbolicValue]:
        """The operations whose results no select, and no vector that is read in part, can leave aside."""
        moves = [x for x, op in self._opcodes.items() if op.selection or (op.moves and not _is_read_whole(x))]
        arms = values_of(*[arm for x in moves for arm in x.sources[self._opcodes[x].selection :]])
        return [value for value in self._opcodes if value not in arms]

    def _in_both_arms(self) -> list[SymbolicValue]:
        """The operations that a select at the root computes whichever way it goes, with no other select in between."""
        if not self._opcodes[self._root].selection:
            return []
        arms = [values_of(arm) for arm in self._root.sources[1:]]
        if any(self._opcodes[x].selection or self._opcodes[x].moves for arm in arms for x in arm if x in self._opcodes):
            return []
        if any(x.origin.swizzle for arm in arms for x in arm if x in self._opcodes):
            return []  # each arm may read another lane
        in_other = set(map(_computation, arms[1]))
        return [x for x in arms[0] if x in self._opcodes and _computation(x) in in_other]

    def _disclaimed(self, lacking: Mapping[Node, Freedoms]) -> Iterator[Term]:
        """Not under a select: its condition may read the very value that it is there to keep away."""
        selected = values_of(*[x for x, opcode in self._opcodes.items() if opcode.selection])
        for value in (*[x for x in self._always_used() if x not in selected], *self._in_both_arms()):
            floats = [x for x in value.sources if x.read_as == "float"] + [value] * (value.type == "float")
            for mark, name in (("nnan", "nan"), ("ninf", "infinity")):
                if (lacks := lacking[value.origin].get(mark)) is not None:
                    yield from (lacks & VALUES[name](fp.from_bits(x)) for y in floats for x in y.lanes)

    def _floats(self, only_inputs: bool) -> Iterator[Term]:
        for value in values_of(self._root):
            if value.is_float and value.lanes[0].width in FLOATS and not (only_inputs and value.sources):
                yield from (fp.from_bits(x) for x in value.lanes if not x.is_const)

    def _is_lowered(self, fact: Fact, value: SymbolicValue) -> bool:
        """Moves, selects and packs are what a lowering leaves of a size."""
        opcode = self._opcodes[value]
        if opcode.moves or opcode.name.removeprefix("un").startswith(("pack_32_", "pack_64_")):
            return False
        absent = {"float": fact.no_floats, "int": fact.no_integers, "uint": fact.no_integers, "bool": ()}
        typed = zip((opcode.output, *opcode.inputs), (value, *value.sources), strict=True)
        return any(x.lanes[0].width in absent[kind.base] for kind, x in typed)

    def _pairings(self, node: Node, value: SymbolicValue) -> Iterator[_Pairs]:
        if not isinstance(node, Expression):
            yield [(node, value)]
        elif value in self._opcodes and len(value.sources) == len(node.sources) and _is_lanewise(value):
            opcode, sources = self._opcodes[value], value.sources
            if node.opcode in (opcode.name, opcode.name.removesuffix(str(value.lanes[0].width))):
                for order in [sources, *[(*sources[1::-1], *sources[2:])] * opcode.commutative]:
                    for parts in itertools.product(*map(self._pairings, node.sources, order)):
                        yield [(node, value), *itertools.chain(*parts)]

    def _assumed(self, pattern: Rule, fact: Fact) -> Iterator[Term]:
        assert isinstance(pattern.replace, Expression)
        places = self._always_used() if fact.only_where_used else list(self._opcodes)
        for pairs in (x for value in places for x in self._pairings(pattern.search, value)):
            sizes = _sizes_for(pattern, [(node, value.lanes[0].width) for node, value in pairs])
            if sizes and _is_written_alike(pairs, self._rule):
                for lane in range(len(pairs[0][1].lanes)):
                    bound = {node.name: [x.lanes[lane]] for node, x in pairs if isinstance(node, Variable)}
                    literals = [(node, x.lanes[lane]) for node, x in pairs if isinstance(node, Constant)]
                    occurs = logic.all_of(logic.eq(x, literal_bits(node.value, x.width)) for node, x in literals)
                    holds = _computed(pattern, sizes, pattern.replace.sources[0], bound, Machine(pattern.dialect))
                    yield ~occurs | logic.ne(holds.bits, 0)

    def _at(self, path: Path) -> SymbolicValue:
        return reduce(lambda value, index: value.sources[index], path, self._root)

    def _surely_passes(self, name: str, operand: Operand) -> Term:
        """A premise may say less than its condition tests, and is then no proof of a match."""
        condition = variable_conditions(self._rule.dialect)[name]
        assert condition.premise is not None
        anything = operand._replace(components=[bv.var(f"any {i}", x.width) for i, x in enumerate(operand.components)])
        if condition.doubt(operand) or condition.premise(self._machine, anything) is logic.TRUE:
            return logic.FALSE
        return condition.premise(self._machine, operand)

    def _is_taken(self, taken: Taken | None, missing: Freedoms) -> Term:
        if taken is None or not all(self._at(path).lanes[0].width in sizes for path, sizes in taken.sizes):
            return logic.FALSE
        tests = [
            logic.any_of(logic.eq(x, bits) for size, bits in encodings if size == x.width)
            for path, encodings in taken.literals
            for x in self._at(path).lanes
        ]
        for path, name, whole in taken.conditions:
            value = self._at(path)
            tests.append(self._surely_passes(name, Operand(value.lanes, value.read_as, True, whole)))
        return logic.all_of([*tests, *(missing.get(mark, logic.FALSE) for mark in taken.marks)])


def _computation(value: SymbolicValue) -> tuple[object, ...]:
    """The same text may stand for other bit sizes or widths."""
    return source_text(value.origin), len(value.lanes), value.lanes[0].width, *map(_computation, value.sources)


def _is_read_whole(vector: SymbolicValue) -> bool:
    return vector.origin.swizzle is None and len(vector.lanes) == len(vector.sources)


def _is_lanewise(value: SymbolicValue) -> bool:
    return value.origin.swizzle is None and all(len(x.lanes) == len(value.lanes) for x in value.sources)


def _is_written_alike(pairs: _Pairs, rule: Rule) -> bool:
    """A literal lies only on a constant, and a repeated variable only on one variable."""
    constants, seen = constant_names(rule), dict[str, SymbolicValue]()
    for node, value in pairs:
        if isinstance(node, Constant) and value.literal is None and value.input not in constants:
            return False
        if isinstance(node, Variable) and seen.setdefault(node.name, value).lanes != value.lanes:
            return False
    return True
