"""A name for a rule that survives moving it, reformatting it and renaming its variables."""

from __future__ import annotations

import hashlib
import re
import struct
from functools import lru_cache

from nirverify.c.syntax import tokens
from nirverify.rules.text import opcode_text, variable_suffix
from nirverify.rules.tree import Expression, Node, Rule, Variable

_WORD_OR_CHARACTER = re.compile(r"\w+|<<|>>|\S")
_KEPT_WHOLE = frozenset(("->", "&&", "||", "++", "--", "<=", ">=", "==", "!="))
_MATCHED_NAME = re.compile(r"(?<!-> )(?<!\. )\b(\w+?)(_def|_var|_cv)?\b")


def rule_id(rule: Rule) -> str:
    return _id(rule.search, rule.replace, rule.condition, rule.when)


@lru_cache(maxsize=1 << 14)  # a checkout at two revisions, which share the nodes of what did not change
def _id(search: Expression, replace: Node, condition: str | None, when: str | None) -> str:
    return hashlib.sha256(_text(search, replace, condition, when).encode(errors="backslashreplace")).hexdigest()[:12]


def canonical_text(rule: Rule) -> str:
    """The text that a rule's id is a hash of. It leaves out the place, pass, test status and dialect."""
    return _text(rule.search, rule.replace, rule.condition, rule.when)


def unconditional_text(rule: Rule) -> str:
    """The same for rules that differ only in their C condition."""
    return _text(rule.search, rule.replace, None, rule.when)


def _text(search: Expression, replace: Node, condition: str | None, when: str | None) -> str:
    names: dict[str, str] = {}

    def spell(node: Node) -> str:
        if isinstance(node, Expression):
            return f"({node.ignore_exact * '?'}{opcode_text(node)} {' '.join(map(spell, node.sources))})"
        if isinstance(node, Variable):
            name = names.get(node.name) or names.setdefault(node.name, f"${len(names)}")
            return node.constant * "#" + name + variable_suffix(node)
        # NaNs differ in their bits, and print alike.
        return repr(node.value) if node.value == node.value else "nan:" + struct.pack(">d", node.value).hex()

    def renamed(match: re.Match[str]) -> str:
        if match[0] in names:
            return names[match[0]]
        return names[match[1]] + match[2] if match[1] in names else match[0]

    text = f"{spell(search)} => {spell(replace)}"
    if condition is not None:
        text += f"\nif {_respaced(condition)}"
    if when is not None:
        text += f"\nwhen {_MATCHED_NAME.sub(renamed, _respaced(when))}"
    return text


@lru_cache(maxsize=2048)
def _respaced(c_text: str) -> str:
    """Stored baselines hold hashes of this spelling, so it must not change: `1.5` is `1 . 5`, and `|=` is `| =`."""
    words = tokens(c_text.replace("\\\n", ""), knows_strings=False)
    return " ".join(word if word in _KEPT_WHOLE else " ".join(_WORD_OR_CHARACTER.findall(word)) for word in words)
