"""A name for a rule that survives moving it, reformatting it and renaming its variables."""

from __future__ import annotations

import hashlib
import re
import struct
from functools import lru_cache

from nirverify.rules.text import opcode_text, variable_suffix
from nirverify.rules.tree import Expression, Node, Rule, Variable

_C_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)
_C_TOKEN = re.compile(r"\w+|->|<<|>>|&&|\|\||\+\+|--|[<>=!]=|\S")
_MATCHED_NAME = re.compile(r"(?<!-> )(?<!\. )\b(\w+?)(_def|_var|_cv)?\b")


def rule_id(rule: Rule) -> str:
    return hashlib.sha256(canonical_text(rule).encode(errors="backslashreplace")).hexdigest()[:12]


def canonical_text(rule: Rule) -> str:
    """The same for two rules just where they say the same. The place, pass, test status and dialect are no part."""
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

    text = f"{spell(rule.search)} => {spell(rule.replace)}"
    if rule.condition is not None:
        text += f"\nif {_respaced(rule.condition)}"
    if rule.when is not None:
        text += f"\nwhen {_MATCHED_NAME.sub(renamed, _respaced(rule.when))}"
    return text


@lru_cache(maxsize=2048)
def _respaced(c_text: str) -> str:
    return " ".join(_C_TOKEN.findall(_C_COMMENT.sub(" ", c_text.replace("\\\n", ""))))
