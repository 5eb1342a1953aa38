"""How rules look in a file's syntax tree."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache

_OPCODE = re.compile(r"[~%!]*(\w+)(?:[@(.{%]\S*)?")
VARIES = "its text depends on an argument or on the environment; give the argument `choices`"
_SURROUNDINGS = {"argv", "environ", "getenv"}
_UNGUESSED = "it depends on an argument or on the environment; give the argument `choices`"


@cache
def _opcodes() -> Collection[str]:
    from nirverify.rules.signatures import signatures_of
    from nirverify.semantics.dialect import Dialect

    return signatures_of(Dialect.of())


def is_opcode(text: object) -> bool:
    match = isinstance(text, str) and _OPCODE.fullmatch(text)
    return bool(match and match[1] in _opcodes())


def name_of(node: ast.AST) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", None) or ""


def search_of(node: ast.AST) -> list[ast.expr]:
    """The opcode and sources, if the node has the shape of a rule."""
    if isinstance(node, ast.Tuple) and len(node.elts) > 1 and isinstance(first := node.elts[0], ast.Tuple):
        head = first.elts[0] if len(first.elts) > 1 and isinstance(node.ctx, ast.Load) else first
        if not isinstance(head, (ast.Tuple, ast.Constant)) or isinstance(getattr(head, "value", None), str):
            return first.elts
    return []


def _children(node: ast.AST) -> Iterable[ast.AST]:
    if isinstance(node, ast.Tuple):
        return [x for x in node.elts if not isinstance(x, ast.Constant)]
    return () if isinstance(node, ast.Name) else ast.iter_child_nodes(node)


def walk(root: ast.AST) -> list[ast.AST]:
    """As `ast.walk`, but without the constants in tuples, which are most of a rule file."""
    nodes = [root]
    for node in nodes:  # which grows
        nodes += _children(node)
    return nodes


def withheld(module: ast.Module, arguments: Collection[str], in_functions: bool) -> Iterator[tuple[ast.AST, str]]:
    """The code that a real build may run though we do not, each part with the reason."""
    nodes: list[ast.AST] = [module]
    parents: dict[ast.AST, ast.AST] = {}
    by_name = defaultdict(list)
    for node in nodes:  # which grows
        if name := name_of(node):
            by_name[name].append(node)
        for child in _children(node):
            nodes.append(child)
            parents[child] = node
    inputs: set[str] = set()
    readers: set[ast.AST] = set()  # the nodes with the name of an input in them
    reads_input = readers.__contains__

    def add_inputs(names: Iterable[str]) -> None:
        for name in set(names) - inputs:
            inputs.add(name)
            for node in by_name.get(name, ()):
                # Each argument counts by its own name, and not as part of the call that parses them.
                while node not in readers and not _parses_arguments(node):
                    readers.add(node)
                    node = parents.get(node, node)

    add_inputs([*arguments, *_SURROUNDINGS])
    functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    flows: list[ast.AST] = [node for node in nodes if isinstance(node, (ast.Assign, ast.Call))]
    known = 0
    while known < len(inputs):
        known = len(inputs)
        for node in flows:
            match node:
                case ast.Assign(targets, value) if reads_input(value):
                    add_inputs(x.id for target in targets for x in walk(target) if isinstance(x, ast.Name))
                case ast.Call(ast.Name(name)) if name in functions and reads_input(node):
                    add_inputs(x.arg for x in walk(functions[name].args) if isinstance(x, ast.arg))

    def depends(node: ast.AST) -> bool:
        match node:
            case ast.If(test) | ast.IfExp(test) | ast.While(test) | ast.For(_, test) | ast.Match(test):
                return reads_input(test)
            case ast.ListComp(_, loops) | ast.GeneratorExp(_, loops) | ast.SetComp(_, loops):
                return any(map(reads_input, loops))
            case ast.Subscript(_, key):
                return reads_input(key)
        return isinstance(node, ast.BoolOp) and reads_input(node)

    for node in nodes:
        if isinstance(node, (ast.Name, ast.Tuple)):
            if reads_input(node) and search_of(node):
                yield node, VARIES
            continue
        if depends(node):
            yield node, _UNGUESSED
        elif isinstance(node, ast.Try) and node.handlers:
            yield from ((statement, "the file caught an error before it") for statement in node.body[1:])
        elif isinstance(node, ast.FunctionDef) and in_functions and node.name not in by_name:
            yield node, f"nothing calls {node.name}(); put its rules in a top-level list"
        body = getattr(node, "body", None)
        statements = body if isinstance(body, list) else []
        for index, statement in enumerate(statements):
            if depends(statement) and any(map(_leaves, walk(statement))):
                yield from ((later, _UNGUESSED) for later in statements[index + 1 :])


def rules_by_name(module: ast.Module, names: Collection[str]) -> dict[str, list[ast.AST]]:
    """For each of these variables, the rules that are written where it is assigned or added to."""
    found: dict[str, list[ast.AST]] = defaultdict(list)
    for node in (node for node in walk(module) if not isinstance(node, (ast.Name, ast.Tuple))):
        match node:
            case ast.Assign([ast.Name(name), *_]) | ast.AugAssign(ast.Name(name)) | ast.AnnAssign(ast.Name(name)):
                found[name] += filter(search_of, walk(node) if name in names else ())
            case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "insert")):
                found[name] += filter(search_of, walk(node) if name in names else ())
    return found


def _parses_arguments(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and name_of(node.func) in ("parse_args", "parse_known_args")


def _leaves(node: ast.AST) -> bool:
    return isinstance(node, ast.Return | ast.Continue | ast.Break) or name_of(node) == "exit"
