"""Runs the pasted statements. Both arms of an open `if` run, so that what either sets depends on its condition."""

from __future__ import annotations

import io
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from nirverify.c.arithmetic import BOOL, INT64, Arithmetic, CValue, Unreadable, integer, truth
from nirverify.engine.initialiser.expressions import evaluate, unknown
from nirverify.engine.initialiser.statements import (
    ASSIGNMENTS,
    STRUCT,
    Branch,
    Function,
    Simple,
    Statement,
    calls,
    declared_name,
    parse,
)
from nirverify.engine.initialiser.tokens import Preprocessor, Token, flat, spelled, split
from nirverify.errors import InputError, Place
from nirverify.rules.discovery import read_source
from nirverify.terms import Term, logic

MAX_STEPS = 20_000

_RUST = re.compile(
    r"\bfn \w+ *\(|\blet (?:mut )?\w+ *[:=]|::default\(|^[ \t]*\w+: *[^;:\s][^;\n]*$|\bif [\w.]+ [^\n]*\{$", re.M
)
_IS_RUST = {".rs": True, ".c": False, ".h": False, ".cpp": False}
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|(?://|#)[^\n]*", re.DOTALL)
_INDEX = re.compile(r"\[[^][]*\]")
_PATH = re.compile(r"\w+(?:(?:\.|->)\w+)*", re.ASCII)
_MEMBER = re.compile(r"(.*)(?:\.|->)(\w+)")
_SET_MEMBER = re.compile(r"\b(\w+)(?:\[[^][]*\])?(?:\.|->)(\w+)[|&]?=(?!=)")
_DECLARED = re.compile(rf"\b{STRUCT}(?:[ *&]|const\b)+(\w+)[=;,)]|(\w+):(?:&mut )?{STRUCT}")
_DESIGNATOR = re.compile(r"[{,](?:\.|(?=\w+:))(\w+)[=:]")
_ZEROED = re.compile(r"^&|[dD]efault\(|zeroed\(|(?i:alloc)")
_MARGINS = ("+", "-", ">", ">>")
_FALSE = CValue(logic.FALSE, BOOL)


def last_member(name: str) -> str:
    return re.split(r"\.|->", name)[-1]


def _text(path: Path) -> str:
    source = read_source(path)
    if b"\0" in source:
        raise InputError("cannot read: it has NUL bytes, as UTF-16 has; save it as UTF-8", Place(str(path)))
    return io.TextIOWrapper(io.BytesIO(source), "utf-8-sig", "replace").read()


class Reader:
    """Every variable of the options' type is taken as one and the same."""

    def __init__(self, given: Mapping[str, int], fields: Collection[str]) -> None:
        self.given, self.fields = given, fields
        self.options: dict[str, CValue] = {}
        self.places: dict[str, Place] = {}
        self.rest = _FALSE  # what an option is until it is set
        self.rest_place: Place | None = None
        self.asked: set[str] = set()  # the names that were read
        self._locals: dict[str, CValue] = {}
        self._structs = {"options", "nir_options", "op"}
        self._functions: dict[str, tuple[Function, bool]] = {}
        self._initialised: dict[str, Term] = defaultdict(lambda: logic.FALSE)  # by file
        self._running: list[str] = []
        self._returned, self._is_rust, self._steps = logic.FALSE, False, 0

    def read(self, paths: Sequence[Path]) -> None:
        """A function runs where another calls it, in any of the files, or else where it stands."""
        try:
            files = [self._parse(path) for path in paths]
            setters = {name for name, (x, _) in self._functions.items() if self._sets_options(x.tokens)}
            code = [x for statements, _ in files for x in statements]
            called = {name for x in code for name in self._callees(x, setters)}
            self._functions = {name: self._functions[name] for name in setters}
            for statements, self._is_rust in files:
                for statement in statements:
                    if not isinstance(statement, Function):
                        self._run([statement], logic.TRUE)
                    elif statement.name in setters - called:
                        self._call(statement.name, [], logic.TRUE)
                self._returned = logic.FALSE
        except RecursionError:
            raise InputError("it is nested too deeply", Place(", ".join(map(str, paths)))) from None
        for path, (statements, _) in zip(paths, files, strict=True):
            if statements and not self.options and self.rest is _FALSE:
                raise InputError(f"this sets no member of {STRUCT}", Place(str(path)))

    def _parse(self, path: Path) -> tuple[list[Statement], bool]:
        text = _text(path)
        is_rust = _IS_RUST.get(path.suffix, bool(_RUST.search(_COMMENT.sub("", text))))
        tokens = Preprocessor(lambda line: truth(self._value(line))).read(text, str(path))
        code = spelled(tokens)
        self._structs.update(map("".join, _DECLARED.findall(code)))
        votes = Counter[str]()  # a variable that is declared elsewhere is told by the members that are set
        for base, member in _SET_MEMBER.findall(code):
            votes[base] += 1 if member in self.fields else -1
        self._structs.update(base for base in votes if votes[base] >= 0)
        statements = parse(tokens, is_rust, is_top=True)
        self._functions |= {x.name: (x, is_rust) for x in statements if isinstance(x, Function)}
        return statements, is_rust

    def _sets_options(self, tokens: Sequence[Token]) -> bool:
        """A whole file has other structs that are called `options`."""
        code = spelled(tokens)
        members = [member for base, member in _SET_MEMBER.findall(code) if base in self._structs]
        return bool(members and STRUCT in code) or any(x in self.fields for x in members + _DESIGNATOR.findall(code))

    def _callees(self, statement: Statement, setters: set[str]) -> set[str]:
        if isinstance(statement, Branch):
            return {name for x in statement.then + statement.otherwise for name in self._callees(x, setters)}
        if isinstance(statement, Function):
            body = statement.body if statement.name in setters else []
            return {name for x in body for name in self._callees(x, setters)} - {statement.name}
        return {name for name, _ in calls(statement.tokens)} if not self._is_prototype(statement.tokens) else set()

    @staticmethod
    def _is_prototype(tokens: Sequence[Token]) -> bool:
        return len(tokens) > 2 and all(x.is_name or x.text in "*(" for x in tokens) and tokens[0].text != "return"

    def _look_up(self, name: str) -> CValue | None:
        """An input may be given by its last member, so `gfx_level` serves for each path to it."""
        self.asked.add(name)
        member = _MEMBER.fullmatch(_INDEX.sub("", name))
        for key in (name, last_member(name)):
            if key in self.given:
                value = self.given[key]
                return CValue(logic.truth(bool(value)), BOOL) if value < 2 else integer(value, INT64)
        if member and last_member(member[1]) in self._structs and member[2] in self.fields:
            # Unless it was set, it may be a member of some other struct of that name.
            return self.options.get(member[2])
        listed = None if last_member(name) in self.fields else self.options.get(last_member(name))
        return self._locals.get(name) or self.options.get(name) or listed

    def _value(self, tokens: Sequence[Token]) -> CValue:
        return evaluate(tokens, self._look_up, self._is_rust)

    def _run(self, statements: Sequence[Statement], live: Term, repeats: str = "") -> None:
        """`repeats` names a loop or switch around them: each statement there may run or not, whatever the others do."""
        for statement in statements:
            if isinstance(statement, Function):
                continue
            first = statement.keyword if isinstance(statement, Branch) else statement.tokens[0]
            self._steps += 1
            if self._steps > MAX_STEPS:
                raise InputError(f"this is over the limit of {MAX_STEPS:,} statements", first.place)
            here = live & ~self._returned
            if repeats:
                here &= truth(unknown(f"the {repeats}, at line {first.place.line}.{self._steps}"))
            if isinstance(statement, Branch):
                self._branch(statement, here, repeats)
            elif here & first.guard is not logic.FALSE:
                self._simple(statement, here & first.guard)

    def _branch(self, branch: Branch, live: Term, repeats: str) -> None:
        keyword = branch.keyword
        if keyword.text == "if":
            other_head = truth(unknown(f"the #if around line {keyword.place.line}"))
            holds = logic.ite(keyword.guard, truth(self._value(branch.condition)), other_head)
            self._run(branch.then, live & holds, repeats)
            self._run(branch.otherwise, live & ~holds, repeats)
        else:  # a loop over the stages is run for one of them, whose number is an input
            is_per_stage = keyword.text == "for" and "STAGES" in spelled(branch.condition)
            self._run(branch.then, live, repeats if is_per_stage else keyword.text)

    def _simple(self, statement: Simple, live: Term) -> None:
        tokens, place = statement.tokens, statement.tokens[0].place
        texts = [token.text for token in tokens]
        *targets, value = split(tokens, *ASSIGNMENTS)
        if texts[1:2] == [":"] and self._is_rust:
            self._set_option(texts[0], "=", self._value(tokens[2:]), live, place)
        elif "=>" in texts:  # an arm of a match
            arm = tokens[texts.index("=>") + 1 :]
            self._run(parse(arm, self._is_rust), live, "match")
        elif texts[0] in _MARGINS and (targets or ":" in texts[2:3]):
            raise InputError(f"this line starts with {texts[0]!r}, as in a diff or a mail; paste the code alone", place)
        elif STRUCT in spelled(x for x in tokens if x.text != "{") or self._is_struct(targets[0] if targets else ()):
            self._whole(targets[0] if targets else (), value, live)
        elif targets:
            operators = [text for text in texts if text in ASSIGNMENTS]
            if not value or not all(targets) or (texts[0] == "." and len(targets) > 1):
                raise InputError("cannot read this assignment; is a comma or a value missing?", place)
            if any(name in self._functions for name, _ in calls(value)):
                self._calls(value, live)
            result = self._value(value)
            for target, operator in reversed(list(zip(targets, operators, strict=True))):
                result = self._assign(target, operator, result, live)
        else:
            self._other(statement, live)
        if texts[0] == "return" and texts[1:] not in (["NULL"], ["false"]):  # a failure leaves no options
            self._returned |= live

    def _is_struct(self, tokens: Sequence[Token]) -> bool:
        return last_member(_INDEX.sub("", spelled(tokens)).lstrip("*&").removeprefix("mut ")) in self._structs

    def _whole(self, target: Sequence[Token], value: Sequence[Token], live: Term) -> None:
        """A declaration of the struct, or an assignment to all of it."""
        texts = [token.text for token in value]
        if texts[-1:] == ["{"] and texts[0] not in ("struct", "typedef", "unsafe"):
            self._initialiser(value[-1], live)
        elif any(name in self._functions for name, _ in calls(value)) and not self._is_prototype(value):
            self._calls(value, live)
        elif target and value and "*" not in [x.text for x in target[1:]] and not _ZEROED.search(spelled(value)):
            self._copy(value, live)

    def _copy(self, source: Sequence[Token], live: Term) -> None:
        if not (self.options and self._is_struct(source)):
            self._open_rest(spelled(source), source[0].place, live)

    def _initialiser(self, braces: Token, live: Term) -> None:
        if spelled(braces.inner) in ("", "0"):
            return
        if self._initialised[braces.place.file] & live is not logic.FALSE:
            raise InputError("a second initialiser of the options; keep only the one that you mean", braces.place)
        self._initialised[braces.place.file] |= live
        for entry in parse(braces.inner, self._is_rust):
            if isinstance(entry, Simple) and not any(x.text in ("=", ":", "..") for x in entry.tokens):
                self._entry(entry.tokens, live & entry.tokens[0].guard)
            elif isinstance(entry, Simple) and (macro := self._before_designator(entry.tokens)):
                self._entry(macro, live & macro[0].guard)
                self._run([entry._replace(tokens=entry.tokens[len(macro) :])], live)
            else:
                self._run([entry], live)

    def _before_designator(self, tokens: Sequence[Token]) -> Sequence[Token]:
        """In C that can only be a macro that brings its own comma."""
        first, *rest = split(split(tokens, "=")[0], ".")
        return first if rest and not self._is_rust and tokens[0].text not in _MARGINS else ()

    def _entry(self, tokens: Sequence[Token], live: Term) -> None:
        """One without a value: Rust's shorthand, or a macro."""
        name, place = tokens[0].text, tokens[0].place
        if self._is_rust and len(tokens) == 1:
            self._set_option(name, "=", self._value(tokens), live, place)
        elif name in self._functions:
            self._calls(tokens, live)
        elif name.isupper():
            self._open_rest(name, place, live)
        else:
            raise InputError(f"{spelled(tokens)[:80]!r} is not of the form .NAME = VALUE", place)

    def _other(self, statement: Simple, live: Term) -> None:
        tokens, code, place = statement.tokens, spelled(statement.tokens), statement.tokens[0].place
        if code.startswith(".."):
            if not _ZEROED.search(code):
                self._copy(tokens[1:] or tokens, live)
        elif code.isupper() and code.isidentifier() and statement.end == ",":
            self._open_rest(code, place, live)
        elif _PATH.fullmatch(code.removeprefix(".")) and not self._running and not self._is_struct(tokens):
            if code not in ("return", "break", "continue"):
                self._assign(tokens, "=", integer(1), live)
        elif any(calls(tokens)):
            if not self._is_prototype(tokens):
                self._calls(tokens, live)
        elif not (self._running or statement.end == ";" or tokens[-1].text == "{" or self._is_struct(tokens)):
            raise InputError(f"{code[:80]!r} is not of the form NAME or NAME=VALUE", place)
        elif tokens[0].text in ("++", "--") or tokens[-1].text in ("++", "--"):
            self._locals.pop(declared_name(tokens), None)

    def _calls(self, tokens: Sequence[Token], live: Term) -> None:
        for name, arguments in calls(tokens):
            if name in self._functions and name not in self._running:
                self._call(name, arguments, live)
            elif name not in ("memset", "assert") and any(map(self._is_struct, arguments)):
                self._open_rest(f"{name}()", tokens[0].place, live)
        for ampersand, variable in pairwise(flat(tokens)):
            if ampersand.text == "&":
                self._locals.pop(variable.text, None)

    def _call(self, name: str, arguments: Sequence[Sequence[Token]], live: Term) -> None:
        outer = self._locals, self._returned, self._is_rust
        function, is_rust = self._functions[name]
        bound = {x: self._value(argument) for x, argument in zip(function.parameters, arguments, strict=False)}
        unbound = {x: unknown(x) for x in function.parameters}
        self._locals, self._is_rust = self._locals | unbound | bound, is_rust
        self._running.append(name)
        self._run(function.body, live)
        self._running.pop()
        self._locals, self._returned, self._is_rust = outer

    def _open_rest(self, cause: str, place: Place, live: Term) -> None:
        self.rest, self.rest_place = _merged(self.rest, "=", unknown(cause), live), place

    def _assign(self, target: Sequence[Token], operator: str, value: CValue, live: Term) -> CValue:
        name, place = _INDEX.sub("", spelled(target)), target[0].place
        member = _MEMBER.fullmatch(name)
        if member and (not member[1] or last_member(member[1].strip("(*)")) in self._structs):
            return self._set_option(member[2], operator, value, live, place)
        if not member and " " in name.replace("*", " ").strip():
            self._locals[declared_name(target)] = value
        elif self._is_listed(name, operator == "=" and live is logic.TRUE and value.term.is_const):
            value = self._set_option(name, operator, value, live, place)
        else:
            old = self._locals.get(name) or self.options.pop(name, None) or unknown(name)
            value = self._locals[name] = _merged(old, operator, value, live)
        return value

    def _is_listed(self, name: str, is_plain: bool) -> bool:
        """Whether an assignment is a line of a plain list, which may also set a pass's parameter or an input."""
        return not (self._running or name in self._locals) and (is_plain or name in self.fields)

    def _set_option(self, name: str, operator: str, value: CValue, live: Term, place: Place) -> CValue:
        old = self.options.get(name, self.rest)
        self.options[name], self.places[name] = _merged(old, operator, value, live), place
        return _merged(old, operator, value, logic.TRUE)


def _merged(old: CValue, operator: str, value: CValue, live: Term) -> CValue:
    """A variable after an assignment that is made where `live` holds."""
    c = Arithmetic()
    try:
        new = value if operator == "=" else c.binary(operator[:-1], old, value)
    except Unreadable as error:
        new = unknown(str(error))
    return new if live is logic.TRUE else c.select(live, new, old)
