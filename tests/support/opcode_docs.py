"""Writes the tables of docs/opcodes.md: python -m tests.support.opcode_docs"""

import re
from pathlib import Path

from nirverify.semantics.dialect import NEWEST, Dialect
from nirverify.semantics.machine import Machine
from nirverify.semantics.opcode import apply
from nirverify.semantics.opcodes.faults import FAULTS
from nirverify.semantics.opcodes.registry import DEFINITIONS, OLDEST, STILL_THERE
from nirverify.terms import BOOL, bv, core, logic
from tests.support.opcode_cases import sizes

PAGE = Path(__file__).parents[2] / "docs" / "opcodes.md"


class _Probe(Machine):
    def choose(self, label, sort, operands):
        return core.var("choice", sort) if sort == BOOL else super().choose(label, sort, operands)


def _notes(opcode, version):
    if not opcode.meaning:
        return "no meaning"
    size = sizes(opcode)[-1]
    sources = [
        [bv.var(f"{index}.{lane}", kind.bits or size) for lane in range(kind.components or 1)]
        for index, kind in enumerate(opcode.inputs)
    ]
    outcomes = apply(opcode, _Probe(Dialect.of(version)), size, sources)
    terms = core.walk(*(outcome.bits for outcome in outcomes))
    notes = {
        "commutative": opcode.commutative,
        "partial": outcomes[0].undefined not in (logic.FALSE, outcomes[0].poison),
        "poison": outcomes[0].poison is not logic.FALSE,
        "choice": core.var("choice", BOOL) in terms,
        "hardware": any(term.op == "fp.hardware" for term in terms),
        "mediump": opcode.full_precision,
    }
    return ", ".join(note for note, applies in notes.items() if applies)


def _type(kind):
    return f"{kind.base}{kind.bits or ''}" + f"[{kind.components}]" * bool(kind.components)


def _version(version):
    return "" if version in (OLDEST, STILL_THERE) else "{}.{}".format(*version)


def _names(names):
    return " ".join(f"`{name}`" for name in names)


def _table(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def _opcodes(wanted):
    groups = {}
    for name, history in sorted(DEFINITIONS.items()):
        for opcode, since, until in filter(wanted, history):
            signature = f"{', '.join(map(_type, opcode.inputs))} → {_type(opcode.output)}"
            notes = _notes(opcode, NEWEST if until == STILL_THERE else since)
            groups.setdefault((signature, _version(since), _version(until), notes), []).append(name)
    rows = [(_names(names), f"`{signature}`", *rest) for (signature, *rest), names in groups.items()]
    return _table(("Opcodes", "Signature", "Since", "Gone in", "Notes"), rows)


def _faults():
    rows = [
        (_names(fault.opcodes.split()), fault.description, f"`{fault.example}`", fault.intended, _version(fault.until))
        for fault in FAULTS.values()
    ]
    return _table(("Opcodes", "Fault", "Input", "Intended", "Gone in"), rows)


def regenerate(text):
    tables = {
        "faults": _faults(),
        "current": _opcodes(lambda entry: entry.until == STILL_THERE),
        "former": _opcodes(lambda entry: entry.until != STILL_THERE),
    }
    return re.sub(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", lambda m: f"{m[1]}\n{tables[m[2]]}\n{m[3]}", text, flags=re.S)


if __name__ == "__main__":
    PAGE.write_text(regenerate(PAGE.read_text("utf-8")), "utf-8")
