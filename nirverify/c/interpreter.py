"""Runs C on terms. Both arms of a branch run and their variables are merged; loops are unrolled."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from nirverify.c import library
from nirverify.c.arithmetic import (
    BOOL,
    UINT64,
    Arithmetic,
    CType,
    CValue,
    Unreadable,
    integer,
    literal,
    truth,
    type_named,
)
from nirverify.c.syntax import Node, kind, parse_expression, source
from nirverify.terms import Term, logic

MAX_STEPS = 50_000
MAX_ARRAY = 256


class _Cell:
    """One scalar object."""

    def __init__(self, type: CType) -> None:
        self.type = type


class _Content(NamedTuple):
    term: Term
    assigned: Term


class _Path(NamedTuple):
    path_condition: Term
    memory: dict[_Cell, _Content]


class Interpreter(Arithmetic):
    """A member or an element is a variable of its own, named `dst.x` or `words[1]`."""

    def __init__(self) -> None:
        super().__init__()
        self._names: ChainMap[str, _Cell] = ChainMap()
        self._memory: dict[_Cell, _Content] = {}
        self._jumps: dict[str, list[_Path]] = {}
        self._steps = 0

    def declare(self, name: str, type: CType, value: CValue | None = None) -> None:
        cell = self._names[name] = _Cell(type)
        initial = self.convert(value or integer(0), type).term
        self._memory[cell] = _Content(initial, logic.truth(value is not None))

    def is_declared(self, name: str) -> bool:
        return name in self._names

    def load(self, name: str) -> CValue:
        if name not in self._names:
            return library.constant(name)
        cell = self._names[name]
        if cell not in self._memory:
            raise Unreadable(f"{name} out of its scope")
        self.undefined_if(~self._memory[cell].assigned)
        return CValue(self._memory[cell].term, cell.type)

    def store(self, name: str, value: CValue) -> CValue:
        if name not in self._names:
            raise Unreadable(f"an assignment to {name}")
        cell = self._names[name]
        value = self.convert(value, cell.type)
        self._memory[cell] = _Content(value.term, logic.TRUE)
        return value

    def name_of(self, node: Node) -> str:
        if kind(node) == "ID":
            return str(node.name)
        if kind(node) == "StructRef":
            return f"{self.name_of(node.name)}{node.type}{node.field.name}"
        if kind(node) == "ArrayRef":
            return f"{self.name_of(node.name)}[{self.known(node.subscript)}]"
        raise Unreadable(source(node))

    def known(self, node: Node) -> int:
        """The value of an integer expression that depends on no input."""
        term = self.convert(self.evaluate(node), UINT64).term
        if not term.is_const:
            raise Unreadable(f"{source(node)}, which is not a constant")
        return int(term.value)

    def evaluate(self, node: Node) -> CValue:
        self._step()
        if kind(node) in ("ID", "StructRef", "ArrayRef"):
            return self.load(self.name_of(node))
        method = getattr(self, f"_value_of_{kind(node)}", None)
        if method is None:
            raise Unreadable(source(node))
        value: CValue = method(node)
        return value

    def run(self, node: Node | None) -> None:
        if node is not None and self.path_condition is not logic.FALSE:
            self._step()
            getattr(self, f"_run_{kind(node)}", self.evaluate)(node)

    def call(self, name: str, arguments: Sequence[Node]) -> CValue:
        if name in library.PRIMITIVES:
            return library.apply(
                self, name, library.PRIMITIVES[name], [self.evaluate(argument) for argument in arguments]
            )
        helper = library.helper(name, len(arguments))
        values = [self.evaluate(argument) for argument in arguments]
        with self._scope(ChainMap()):
            for (parameter, type), value in zip(helper.parameters, values, strict=True):
                self.declare(parameter, type or value.type, value)
            result = self.evaluate(parse_expression(helper.body))
        return self.convert(result, helper.result or result.type)

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise Unreadable("a loop without a small bound")

    @contextmanager
    def _scope(self, names: ChainMap[str, _Cell]) -> Iterator[None]:
        outer, self._names = self._names, names
        try:
            yield
        finally:
            for cell in names.maps[0].values():
                self._memory.pop(cell, None)
            self._names = outer

    def _here(self) -> _Path:
        return _Path(self.path_condition, dict(self._memory))

    def _join(self, condition: Term, other: _Path) -> None:
        """Merges into the current path another one, which is the one taken where the condition holds."""
        if self.path_condition is logic.FALSE:
            self._memory = other.memory
        elif other.path_condition is not logic.FALSE:
            for cell, mine in self._memory.items():
                theirs = other.memory.get(cell, mine)
                if theirs is not mine:
                    self._memory[cell] = _Content(
                        *[logic.ite(condition, a, b) for a, b in zip(theirs, mine, strict=True)]
                    )
        self.path_condition |= other.path_condition

    def _branch(self, condition: Term, then: Node, otherwise: Node | None, valued: bool) -> list[CValue]:
        path_condition, memory = self._here()
        values, ends = [], []
        for guard, arm in ((condition, then), (~condition, otherwise)):
            self.path_condition, self._memory = path_condition & guard, dict(memory)
            if not valued:
                self.run(arm)
            elif arm is not None:
                values.append(self.evaluate(arm))
            ends.append(_Path(self.path_condition, self._memory))
        self._join(condition, ends[0])
        if (
            ends[0].path_condition is path_condition & condition
            and ends[1].path_condition is path_condition & ~condition
        ):
            self.path_condition = path_condition
        return values

    def _value_of_Constant(self, node: Node) -> CValue:
        return literal(node.value)

    def _value_of_Cast(self, node: Node) -> CValue:
        return self.convert(self.evaluate(node.expr), _type(node.to_type.type))

    def _value_of_UnaryOp(self, node: Node) -> CValue:
        if node.op == "sizeof":
            type = _type(node.expr.type) if kind(node.expr) == "Typename" else self.evaluate(node.expr).type
            return integer(type.width // 8, UINT64)
        before = self.evaluate(node.expr)
        if node.op not in ("++", "--", "p++", "p--"):
            return self.unary(node.op, before)
        after = self.store(self.name_of(node.expr), self.binary(node.op[-1], before, integer(1)))
        return before if node.op[0] == "p" else after

    def _value_of_BinaryOp(self, node: Node) -> CValue:
        left = self.evaluate(node.left)
        if node.op not in ("&&", "||"):
            return self.binary(node.op, left, self.evaluate(node.right))
        first = truth(left)
        second = truth(self._branch(first if node.op == "&&" else ~first, node.right, None, valued=True)[0])
        return CValue(first & second if node.op == "&&" else first | second, BOOL)

    def _value_of_TernaryOp(self, node: Node) -> CValue:
        condition = truth(self.evaluate(node.cond))
        return self.select(condition, *self._branch(condition, node.iftrue, node.iffalse, valued=True))

    def _value_of_Assignment(self, node: Node) -> CValue:
        name, value = self.name_of(node.lvalue), self.evaluate(node.rvalue)
        return self.store(name, value if node.op == "=" else self.binary(node.op[:-1], self.load(name), value))

    def _value_of_ExprList(self, node: Node) -> CValue:
        return [self.evaluate(part) for part in node.exprs][-1]

    def _value_of_FuncCall(self, node: Node) -> CValue:
        return self.call(self.name_of(node.name), node.args.exprs if node.args else [])

    def _run_Compound(self, node: Node) -> None:
        with self._scope(self._names.new_child()):
            for item in node.block_items or []:
                self.run(item)

    def _run_EmptyStatement(self, node: Node) -> None:
        pass

    def _run_DeclList(self, node: Node) -> None:
        for declaration in node.decls:
            self.run(declaration)

    def _run_Decl(self, node: Node) -> None:
        if kind(node.type) != "ArrayDecl":
            self.declare(node.name, _type(node.type), None if node.init is None else self.evaluate(node.init))
            return
        if node.init is not None and kind(node.init) != "InitList":
            raise Unreadable(source(node))
        values = [self.evaluate(part) for part in node.init.exprs] if node.init else []
        length = len(values) if node.type.dim is None else self.known(node.type.dim)
        if length > MAX_ARRAY:
            raise Unreadable(f"an array of {length} elements")
        rest = integer(0) if node.init else None
        for index in range(length):
            self.declare(f"{node.name}[{index}]", _type(node.type.type), values[index] if index < len(values) else rest)

    def _run_If(self, node: Node) -> None:
        self._branch(truth(self.evaluate(node.cond)), node.iftrue, node.iffalse, valued=False)

    def _run_Break(self, node: Node) -> None:
        if kind(node) not in self._jumps:
            raise Unreadable("a jump outside a loop")
        self._jumps[kind(node)].append(self._here())
        self.path_condition = logic.FALSE

    _run_Continue = _run_Break

    def _land(self, jump: str) -> None:
        while self._jumps[jump]:
            path = self._jumps[jump].pop()
            self._join(path.path_condition, path)

    def _run_While(self, node: Node) -> None:
        path_condition, outer = self.path_condition, self._jumps
        self._jumps = {"Break": [], "Continue": []}
        while self.path_condition is not logic.FALSE:
            before = dict(self._memory)
            condition = logic.TRUE if node.cond is None else truth(self.evaluate(node.cond))
            self._jumps["Break"].append(_Path(self.path_condition & ~condition, dict(self._memory)))
            self.path_condition &= condition
            self.run(node.stmt)
            self._land("Continue")
            self.run(getattr(node, "next", None))
            if self._memory == before:  # whatever is still in the loop stays there
                self.undefined_if(logic.TRUE)
                self._jumps["Break"].append(self._here())
                self.path_condition = logic.FALSE
        self._land("Break")
        self.path_condition, self._jumps = path_condition, outer

    def _run_For(self, node: Node) -> None:
        with self._scope(self._names.new_child()):
            self.run(node.init)
            self._run_While(node)


def _type(node: Node) -> CType:
    if kind(node) != "TypeDecl" or kind(node.type) != "IdentifierType":
        raise Unreadable("a type that is not a number's")
    return type_named(*node.type.names)
