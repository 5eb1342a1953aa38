"""The reports of `opt`: statistics, diffs, near misses and notes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from nirverify.engine.changes import Measures
from nirverify.engine.faults import Fault
from nirverify.engine.job import LOOPS, MOST_MISSES, DumpResult, Mismatch
from nirverify.errors import Place
from nirverify.ir.read import plain
from nirverify.report.wording import counted, printable
from nirverify.rules.text import rule_text
from nirverify.rules.tree import Rule

_MEASURES = ("Instrs", "ALU", "Copies", "Constants")
_MOST_LISTED = 10


def _named(rule: Rule) -> str:
    text = rule_text(rule)
    return f"{rule.place}  {text if len(text) <= 200 else text[:197] + '...'}"


def _total(counters: Iterable[Counter[int]]) -> Counter[int]:
    total: Counter[int] = Counter()
    for counter in counters:
        total.update(counter)
    return total


def _percent(change: int, base: int) -> str:
    return f"{change / base:+.2%}" if base else "+inf%"


def _totals(pairs: Sequence[tuple[Measures, Measures]]) -> Iterator[str]:
    for index, name in enumerate(_MEASURES):
        changes = [after[index] - before[index] for before, after in pairs]
        if any(changes):
            base = sum(before[index] for before, _ in pairs)
            fewer, more = sum(x for x in changes if x < 0), sum(x for x in changes if x > 0)
            split = f"; split: {_percent(fewer, base)}, {_percent(more, base)}" if fewer and more else ""
            yield f"{name}: {base} -> {base + fewer + more} ({_percent(fewer + more, base)}){split}"


def _helped_and_hurt(shaders: list[tuple[Place, Measures, Measures]]) -> Iterator[str]:
    changes = sorted(
        (after.instructions - before.instructions, place, before.instructions) for place, before, after in shaders
    )
    groups = {"helped": [x for x in changes if x[0] < 0], "HURT": [x for x in reversed(changes) if x[0] > 0]}
    yield from (f"{label}: {len(group)}" for label, group in groups.items())
    for label, group in groups.items():
        for change, place, before in group[:_MOST_LISTED]:
            yield f"  {label} {place}: {before} -> {before + change} ({_percent(change, before)})"


def _line_ranges(lines: Iterable[int]) -> str:
    runs: list[list[int]] = []
    for line in sorted(set(lines)):
        if runs and runs[-1][1] == line - 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    return ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


def _firings(rules: Sequence[Rule], fired: Counter[int]) -> Iterator[str]:
    yield f"Fired: {len(fired):,} of {counted(len(rules), 'rule')}, {counted(fired.total(), 'time')}"
    for number, count in sorted(fired.items(), key=lambda item: (-item[1], item[0])):
        yield f"{count:8,}  {_named(rules[number])}"
    idle = [rule for number, rule in enumerate(rules) if number not in fired]
    yield f"Never fired: {counted(len(idle), 'rule')}"
    if len(idle) <= 5 * _MOST_LISTED:
        yield from (f"{0:8}  {_named(rule)}" for rule in idle)
    else:
        for file in dict.fromkeys(rule.place.file for rule in idle):
            yield f"  {file}, lines {_line_ranges(rule.place.line for rule in idle if rule.place.file == file)}"


def statistics(
    rules: Sequence[Rule], outcomes: Sequence[DumpResult], against: Sequence[DumpResult] | None
) -> Iterator[str]:
    """In the form of Mesa's fossil-db reports. `against` takes the place of the input as the baseline."""
    shaders = [shader for outcome in outcomes for shader in outcome.shaders]
    if against is None:
        compared = [(x.place, x.before, x.after) for x in shaders]
    else:
        others = [shader for outcome in against for shader in outcome.shaders]
        compared = [(x.place, other.cleaned, x.cleaned) for x, other in zip(shaders, others, strict=True)]
    affected = [(place, before, after) for place, before, after in compared if before != after]
    yield f"Totals from {len(affected)} ({len(affected) / len(shaders):.2%} of {len(shaders)}) affected shaders:"
    yield from _totals([(before, after) for _, before, after in affected])
    yield ""
    yield from _helped_and_hurt(affected)
    yield ""
    yield from _firings(rules, _total(outcome.fired for outcome in outcomes))


def diff(rules: Sequence[Rule], outcomes: Sequence[DumpResult]) -> Iterator[str]:
    """A unified diff. Each hunk's header names its rules, and a file's rules are spelled out before it."""
    for outcome in outcomes:
        if outcome.hunks:
            yield from (f"# {count}x {_named(rules[number])}" for number, count in sorted(outcome.fired.items()))
            yield from (f"--- {outcome.name}", f"+++ {outcome.name}")
        for old_start, new_start, lines, numbers in outcome.hunks:
            old, new = (sum(line[0] != other for line in lines) for other in "+-")
            causes = ["constant folding" if number is None else str(rules[number].place) for number in numbers]
            yield f"@@ -{old_start},{old} +{new_start},{new} @@ {', '.join(causes) or 'clean-up'}"
            yield from (line[0] + (plain(line[1:]) if "\x1b" in line or "\r" in line else line[1:]) for line in lines)


def near_misses(rules: Sequence[Rule], watched: Sequence[int], outcomes: Sequence[DumpResult]) -> Iterator[str]:
    fired = _total(outcome.fired for outcome in outcomes)
    yield from (f"{_named(rules[number])}: fired {counted(fired[number], 'time')}" for number in watched)
    misses = sorted(miss for outcome in outcomes for miss in outcome.misses)[:MOST_MISSES]
    if not misses:
        opcodes = " or ".join(dict.fromkeys(rules[number].search.opcode for number in watched))
        yield f"No {'other ' * any(fired[number] for number in watched)}instruction is {opcodes}."
        return
    yield f"Nearest misses ({len(misses)} of {sum(outcome.missed for outcome in outcomes):,}):"
    for miss in misses:
        yield f"{miss.place}: {miss.instruction}"
        yield from (f"    {cause}" for cause in miss.causes)


def _hex(bits: int, values: Sequence[int]) -> str:
    return ", ".join(f"0x{value:0{(bits + 3) // 4}x}" for value in values)


def _mismatch(rules: Sequence[Rule], found: Mismatch) -> Iterator[str]:
    yield f"{found.place}: {found.fault.value}: {' '.join(found.user.split())}"
    if found.fault is Fault.INVALID:
        yield f"    in the replacement, {found.detail}"
    else:
        yield f"    before: {_hex(found.bits, found.before)}"
        yield f"    after:  {'poison' if found.fault is Fault.POISON else _hex(found.bits, found.after)}"
    if found.rule is None:
        yield "    no rule accounts for it, so this is a fault in nirverify"
        return
    yield f"    rewrite: {Place(found.place.file, found.root_line)}: {' '.join(found.root.split())}"
    yield f"    by rule: {_named(rules[found.rule])}"
    if found.fault is not Fault.INVALID:
        yield "    with " + "; ".join(f"{name} = {_hex(*operand)}" for name, operand in found.operands.items())


def notes(rules: Sequence[Rule], outcomes: Sequence[DumpResult], validated: bool) -> Iterator[str]:
    """What the user must know whichever report was asked for."""
    held: Counter[tuple[int, str]] = Counter()
    undecided: Counter[str] = Counter()
    for outcome in outcomes:
        held += outcome.held_back
        undecided += outcome.undecided
    for (number, reason), count in sorted(held.items()):
        if reason != LOOPS:
            yield f"held back at {counted(count, 'instruction')}, since {reason}: {_named(rules[number])}"
    for condition, count in undecided.most_common():
        yield f"taken as false {counted(count, 'time')}, since it cannot be evaluated: {condition}"
    loops = {frozenset(loop.rules): loop for outcome in reversed(outcomes) for loop in outcome.loops}
    for loop in loops.values():
        yield f"{loop.place}: a rewrite loop; its rules are left out of each file in which they loop:"
        yield from (f"    {_named(rules[number])}" for number in loop.rules)
    mismatches = [found for outcome in outcomes for found in outcome.mismatches]
    for found in mismatches:
        yield from _mismatch(rules, found)
    if validated:
        compared = counted(sum(outcome.uses_compared for outcome in outcomes), "value")
        yield f"validated {compared}: {counted(len(mismatches), 'difference')}"
    fired = _total(outcome.fired for outcome in outcomes)
    shaders = counted(sum(len(outcome.shaders) for outcome in outcomes), "shader")
    yield f"{counted(fired.total(), 'rewrite')} by {counted(len(fired), 'rule')} in {shaders}"


def as_text(lines: Iterable[str]) -> str:
    return "".join("\t".join(map(printable, line.split("\t"))) + "\n" for line in lines)
