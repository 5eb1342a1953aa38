"""Where each tuple of a rule file is written.

Equal constant tuples become one object when Python compiles them, so a tuple's identity says nothing of its line.
The file's syntax tree is therefore compiled with each tuple display turned into a call that builds a new tuple and
notes its site.
"""

from __future__ import annotations

import ast
from typing import Any

from nirverify.rules.extras import IgnoreExact
from nirverify.rules.spelling import name_of, search_of

Extent = tuple[int, int, int, int]
"""The line and column at which some text starts, and those at which it ends."""
Site = tuple[int, tuple[tuple[int, int, int] | None, ...], Extent]
"""A line, the span of each element, and the extent of the whole; no spans where they cannot be known."""

_LEAVES = (ast.Constant, ast.Name)
_TUPLE, _CALL = (ast.Name(f"__nirverify_{x}__", ast.Load(), lineno=1, col_offset=0) for x in ("tuple", "call"))


class Origins:
    def __init__(self) -> None:
        self.sites: list[Site] = []
        # Both hold their objects, so that no id is used twice.
        self.written: dict[int, tuple[object, Site]] = {}
        self.derived: dict[int, tuple[object, int]] = {}
        self.rules: dict[int, tuple[int, int]] = {}  # by site, the line and column of each tuple shaped like a rule
        self.built: dict[int, tuple[object, ...]] = {}  # the sites that were reached, each with its latest tuple
        self.templates: dict[int, int] = {}  # by the site of a call, that of the first tuple among its arguments
        self.pass_calls: list[ast.Call] = []
        self._replaced: list[tuple[ast.AST, str, object]] = []  # each field that `instrument` changed, as it was
        self.hooks = {_TUPLE.id: self._tuple, _CALL.id: self._call}

    def instrument(self, parent: ast.AST) -> None:
        for field in parent._fields:
            child = getattr(parent, field, None)
            if isinstance(child, list):
                new = [x if isinstance(x, _LEAVES) else self._instrumented(x) for x in child]
            elif isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                new = self._instrumented(child)
            else:
                continue
            if new != child:
                self._replaced.append((parent, field, child))
                setattr(parent, field, new)

    def restore(self) -> None:
        """Gives the syntax tree back as it was parsed."""
        for parent, field, child in self._replaced:
            setattr(parent, field, child)

    def line_of(self, rule: object) -> int | None:
        """The line of the rule's tuple or, where code put that together, of the text that it was made from."""
        parts = [rule, *rule[:1]] if isinstance(rule, tuple | list) else []
        lines = [self.written[id(part)][1][0] for part in parts if id(part) in self.written]
        lines += [self.derived[id(part)][1] for part in parts if id(part) in self.derived]
        return next(iter(lines), None)

    def _instrumented(self, node: Any) -> Any:
        if isinstance(node, _LEAVES) or not isinstance(node, ast.AST):
            return node
        if isinstance(node, ast.Tuple) and isinstance(node.ctx, ast.Load):
            site = self._site(node, node.lineno, node.elts)
            if search_of(node):
                self.rules[site] = node.lineno, node.col_offset
            elements = [x if isinstance(x, _LEAVES) else self._instrumented(x) for x in node.elts]
            return _hook(_TUPLE, node, site, elements)
        if isinstance(node, ast.Call) and name_of(node.func) == "AlgebraicPass":
            self.pass_calls.append(node)
        if isinstance(node, ast.Call) and (line := _line_of_result(node)):
            site = self._site(node, line, node.args)
            patterns = [index for index, argument in enumerate(node.args) if isinstance(argument, ast.Tuple)]
            self.instrument(node)
            if patterns:
                hook: Any = node.args[patterns[0]]
                self.templates[site] = hook.args[0].value
            return _hook(_CALL, node, site, [node])
        self.instrument(node)
        return node

    def _site(self, node: ast.expr, line: int, elements: list[ast.expr]) -> int:
        spans = () if ast.Starred in map(type, elements) else tuple(map(_span, elements))
        self.sites.append((line, spans, (node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)))
        return len(self.sites) - 1

    def _tuple(self, site: int, *elements: object) -> tuple[object, ...]:
        self.written[id(elements)] = elements, self.sites[site]
        self.built[site] = elements
        return elements

    def _call(self, site: int, result: object) -> object:
        line, spans, _ = self.sites[site]
        if isinstance(result, IgnoreExact) and len(spans) == len(result.expression):
            self.written.setdefault(id(result), (result, self.sites[site]))
        for item in result if isinstance(result, list) else [result]:
            if isinstance(item, tuple):
                self.derived[id(item)] = item, line
                if site in self.templates:
                    self._trace(item, self.built[self.templates[site]])
        return result

    def _trace(self, copy: object, template: object) -> None:
        """A helper such as `add_fabs_fneg` copies a pattern. What it left as it was is still written there."""
        if not (isinstance(copy, tuple) and isinstance(template, tuple) and len(copy) == len(template) > 1):
            return
        if id(copy) in self.written or id(template) not in self.written:
            return
        kept = [isinstance(x, str) and x == y for x, y in zip(copy, template, strict=True)]
        if kept[0] or (isinstance(copy[0], tuple) and isinstance(template[0], tuple)):
            line, spans, extent = self.written[id(template)][1]
            spans = tuple(span if same else None for span, same in zip(spans, kept, strict=False))
            self.written[id(copy)] = copy, (line, spans, extent)
            for part, original in zip(copy, template, strict=True):
                self._trace(part, original)


def _line_of_result(call: ast.Call) -> int | None:
    """For a call that may build a rule or an expression, the line that a reader would look for it on."""
    patterns = [argument for argument in call.args if isinstance(argument, ast.Tuple)]
    if patterns:
        return patterns[0].lineno
    return call.lineno if name_of(call.func) in ("tuple", "ignore_exact") else None


def _span(node: ast.expr) -> tuple[int, int, int] | None:
    if isinstance(node, ast.Tuple):  # too common to go through the cases
        return None
    if not isinstance(node, _LEAVES):
        match node:
            case ast.Call(ast.Attribute(ast.Constant() as template, "format")):
                node = template
            case ast.BinOp(ast.Constant(str()) as template, ast.Mod()):
                node = template
            case ast.BinOp(_, ast.Add()) | ast.Subscript() | ast.Attribute():
                pass
            case _ if not isinstance(node, ast.JoinedStr):
                return None
    return (node.lineno, node.col_offset, node.end_col_offset or 0) if node.lineno == node.end_lineno else None


def _hook(name: ast.Name, original: ast.expr, site: int, arguments: list[ast.expr]) -> ast.Call:
    number = ast.Constant(site)
    call = ast.Call(name, [number, *arguments], [])
    call.lineno = number.lineno = original.lineno
    call.col_offset = number.col_offset = original.col_offset
    return call
