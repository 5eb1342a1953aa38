"""Reads the lines of one function, in any of Mesa's print dialects."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache

from nirverify.errors import InputError, Place
from nirverify.ir import syntax
from nirverify.ir.era import Style
from nirverify.ir.instruction import ALU, CONSTANT, EXACT, IDENTITY, PARALLEL_COPY, Instruction, Kind, Source, Swizzle
from nirverify.ir.shader import Function

BIT_SIZES = {str(bits): bits for bits in (1, 8, 16, 32, 64)}
COMPONENT_COUNTS = {None: 1} | {str(count): count for count in (1, 2, 3, 4, 5, 8, 16)}

_OPCODE = re.compile(r"([a-z]\w*)(!?)((?:\.nsw)?(?:\.nuw)?)")
_OPERAND = re.compile(r"(?:%|ssa_)(\d{1,9})(?: \([^()]*\))?(?:\.([a-z]{1,16}))?(?:, *(?=\S)|$)")
_OLD_OPERANDS = re.compile(r"(?:^|, )(?:-(?:%|ssa_)|-?abs\(|-?r\d)")
_CONSTANT = re.compile(r"\(((?:0x *[0-9a-f]{1,16}|true|false)(?:, (?:0x *[0-9a-f]{1,16}|true|false))*)(?: = [^()]*)?\)")
_OLD_COMMENT = re.compile(r" /\* [^*]* \*/")
_NAME = re.compile(r"(?:@|intrinsic |\(\w+\))?([a-z]\w*)")
_BLOCK = re.compile(r"(?:div |con )?block (\w+):")
_REGISTER = re.compile(r"(?:div |con )?r\d+\S*(?: \+ \S+)? = ")
_OPENS = re.compile(r"(?:div |con )?loop\b.*\{$")
_MARKUP = ("//", "/*", "decl_var ", "decl_reg ", "preamble ")
_STATEMENT = re.compile(r"(?:break|continue|return|halt|abort)(?:$| +//)|(?:goto|\w*call|cmat_call_\w+) ")
_COPIED = re.compile(r"\*?(?:%|ssa_)\d|r\d+(?:$|[;\[])")
_TEXTURE = re.compile(r"\(\w+\)|(?:tex|tx[a-z]|txf_\w+|tg4|lod|query_levels|texture_samples|samples_identical) ")


@lru_cache(maxsize=4096)
def _swizzle(letters: str, components: int) -> Swizzle:
    alphabet = syntax.WIDE_LETTERS if components > 4 else syntax.NARROW_LETTERS
    return tuple(alphabet[:components].find(letter) for letter in letters)


@lru_cache(maxsize=256)
def _comment_flags(comment: str) -> int:
    known = syntax.EXACTNESS | syntax.PRESERVATION
    return sum({known.get(word, 0) for word in re.split(r"[ ,:]+", comment)})


@lru_cache(maxsize=4096)
def _opcode(word: str) -> tuple[str, int] | None:
    match = _OPCODE.fullmatch(word)
    if not match:
        return None
    return match[1], EXACT * len(match[2]) + sum(flag for mark, flag in syntax.WRAPPING.items() if mark in match[3])


class BodyReader:
    """Give it each line between `impl` and its closing brace, until `read` returns False."""

    def __init__(self, function: Function, file: str, style: Style) -> None:
        self.function = function
        self.file = file
        self.line = 0
        self.depth = 0
        self.block = ""
        self.values: dict[str, Instruction] = {}
        self.phis: list[Instruction] = []
        self.literal_indices: dict[Instruction, int] = {}
        self.style = style

    def error(self, cause: str) -> InputError:
        return InputError(cause, Place(self.file, self.line))

    def read(self, text: str, line: int) -> bool:
        self.line = line
        code = syntax.PASS_FLAGS.sub("", text) if "(pass_flags" in text else text
        definition = syntax.DEFINITION.match(code)
        rest = code[definition.end() :] if definition else code
        if self.function.debug_names:
            rest = syntax.without_debug_names(rest, self.function.debug_names)
        if _COPIED.match(rest) if definition else rest.startswith(("*%", "*ssa_")) or _REGISTER.match(rest):
            instruction = self._copies(code)
        elif definition:
            instruction = self._definition(definition, rest)
        elif text == "}" and not self.depth:
            self._finish()
            return False
        else:
            instruction = self._statement(rest)
        instruction.text = text
        self._append(instruction)
        return True

    def _append(self, instruction: Instruction) -> None:
        end = self.function.end
        instruction.line = self.line
        instruction.block = self.block
        instruction.previous = end.previous
        instruction.next = end
        end.previous.next = instruction
        end.previous = instruction

    def _new_value(self, definition: re.Match[str], kind: Kind, opcode: str) -> Instruction:
        divergence, bits, components, sigil, old_components, old_bits, old_divergence, number, name = (
            definition.groups()
        )
        if old_bits:
            divergence, bits, components, sigil = old_divergence, old_bits, old_components, "ssa_"
            self.function.old_style = True
        self.function.sigil = sigil
        if bits not in BIT_SIZES or components not in COMPONENT_COUNTS:
            raise self.error(f"NIR has no value of {components or 1} components of {bits} bits")
        if number in self.values:
            raise self.error(f"{self._name(number)} is already defined on line {self.values[number].line}")
        instruction = Instruction(kind, opcode, BIT_SIZES[bits], COMPONENT_COUNTS[components], int(number))
        if divergence:
            instruction.divergence = divergence
        if name:
            self.function.debug_names[instruction.number] = name
        return instruction

    def _copies(self, code: str) -> Instruction:
        """A parallel copy, or a write to a register. The values that it defines come before it, without a text.

        They count among its sources, so that every name in its text is one.
        """
        for entry in code.split("; "):
            if definition := syntax.DEFINITION.match(entry):
                value = self.values[definition[8]] = self._new_value(definition, Kind.OPAQUE, PARALLEL_COPY)
                self._append(value)
        instruction = Instruction(Kind.OPAQUE, PARALLEL_COPY)
        self._link(instruction, self._code(code))
        return instruction

    def _code(self, text: str) -> str:
        return syntax.code_of(syntax.without_debug_names(text, self.function.debug_names))

    def _definition(self, definition: re.Match[str], rest: str) -> Instruction:
        word, _, operands = rest.partition(" ")
        instruction = self._new_value(definition, ALU, word)
        if word == "load_const":
            self._constant(instruction, operands)
        elif word == "phi":
            instruction.kind = Kind.PHI
            self.phis.append(instruction)
        elif word == "undefined":
            instruction.kind = Kind.UNDEFINED
        elif rest.startswith(("@", "intrinsic ")):
            self._unmodelled(instruction, Kind.INTRINSIC, rest)
        elif word.startswith("deref_"):
            self._deref(instruction, rest)
        elif _TEXTURE.match(rest):
            self._unmodelled(instruction, Kind.TEXTURE, rest)
        elif ".sat" in word or _OLD_OPERANDS.search(operands):
            self._unmodelled(instruction, Kind.OPAQUE, rest)
        else:
            self._alu(instruction, operands)
        self.values[definition[8]] = instruction
        return instruction

    def _constant(self, instruction: Instruction, operands: str) -> None:
        match = _CONSTANT.match(_OLD_COMMENT.sub("", operands) if "/*" in operands else operands)
        if not match:
            raise self.error(f"cannot read the constant {operands[:60]!r}")
        limit = (1 << instruction.bits) - 1
        words = match[1].split(", ")
        values = [int(word[2:], 16) if word[0] == "0" else limit * (word == "true") for word in words]
        if len(values) != instruction.components or max(values) > limit:
            raise self.error(f"the constant is not {instruction.components} components of {instruction.bits} bits")
        instruction.kind = CONSTANT
        instruction.values = tuple(values)

    def _alu(self, instruction: Instruction, operands: str) -> None:
        opcode = _opcode(instruction.opcode)
        if not opcode:
            raise self.error(f"cannot read the opcode {instruction.opcode[:60]!r}")
        instruction.opcode, instruction.flags = opcode
        if opcode[1] & EXACT:
            self.style.exact_marks = True
        if "/" in operands:
            operands, _, comment = operands.partition(" //")
            if flags := _comment_flags(comment):
                instruction.flags |= flags
                self.style.flag_comments = True
        position, end = 0, len(operands)
        while position < end or not position:
            operand = _OPERAND.match(operands, position)
            if not operand:
                raise self.error(f"cannot read {operands[position:][:60]!r} as a source of {instruction.opcode}")
            number, letters = operand.groups()
            value = self.values.get(number) or self._value(number)
            swizzle = _swizzle(letters, value.components) if letters else IDENTITY[value.components]
            if letters and -1 in swizzle:
                raise self.error(f"{self._name(number)} has {value.components} components, so no .{letters}")
            instruction.sources.append(Source(instruction, value, swizzle))
            position = operand.end()

    def _deref(self, instruction: Instruction, rest: str) -> None:
        instruction.kind = Kind.DEREF
        if instruction.opcode == "deref_var":
            return
        code = syntax.code_of(rest)
        self._link(instruction, code)
        if instruction.opcode.endswith("array") and len(instruction.sources) == 1:
            literal = syntax.LITERAL_INDEX.search(code, code.find(str(instruction.sources[0].value.number)))
            if literal:
                self.literal_indices[instruction] = int(literal[1])

    def _unmodelled(self, instruction: Instruction, kind: Kind, text: str) -> Instruction:
        name = _NAME.match(text)
        code = syntax.code_of(_OLD_COMMENT.sub("", text) if "wrmask" in text else text)
        if not name or (code.count("(") != code.count(")") and kind is not Kind.OPAQUE and "/*" not in text):
            raise self.error(f"cannot read the instruction {text[:60]!r}")
        instruction.kind, instruction.opcode = kind, name[1]
        self._link(instruction, syntax.code_of(text))
        return instruction

    def _statement(self, text: str) -> Instruction:
        if not text or text.startswith(_MARKUP):
            return Instruction(Kind.MARKUP, "")
        if block := _BLOCK.match(text):
            self.block = block[1]
            return Instruction(Kind.BLOCK, block[1])
        if text in ("}", "} else {", "} continue {") and self.depth:
            self.depth -= text == "}"
            return Instruction(Kind.MARKUP, text)
        if text.startswith(("@", "intrinsic ")):
            return self._unmodelled(Instruction(Kind.INTRINSIC, ""), Kind.INTRINSIC, text)
        if text.startswith("if ") and text.endswith("{"):
            self.depth += 1
            return self._unmodelled(Instruction(Kind.IF, ""), Kind.IF, text)
        if _OPENS.match(text):
            self.depth += 1
            return Instruction(Kind.MARKUP, "loop")
        if _STATEMENT.match(text):
            return self._unmodelled(Instruction(Kind.OPAQUE, ""), Kind.OPAQUE, text)
        function = self.function
        raise self.error(f"cannot read {text[:60]!r} in {function.name}, which began on line {function.first_line}")

    def _link(self, instruction: Instruction, code: str) -> None:
        for number, _ in syntax.REFERENCE.findall(code):
            instruction.sources.append(Source(instruction, self._value(number)))

    def _value(self, number: str) -> Instruction:
        if number not in self.values:
            raise self.error(f"{self._name(number)} is used but not defined")
        return self.values[number]

    def _name(self, number: str) -> str:
        return self.function.sigil + number

    def _finish(self) -> None:
        self.function.end.line = self.line
        self.function.next_number = max((value.number for value in self.values.values()), default=-1) + 1
        for phi in self.phis:
            self.line = phi.line
            self._link(phi, self._code(phi.text.partition(" = phi")[2]))
        if self.literal_indices:
            self._link_literal_indices()

    def _link_literal_indices(self) -> None:
        """A deref prints a constant index as a number. Take it to use the last such constant that seems unused,
        or failing that the last in scope, so that the constant stays for as long as the deref does.
        """
        unused: dict[int, list[Instruction]] = defaultdict(list)
        in_scope: dict[int, list[Instruction]] = defaultdict(list)
        scopes: list[list[int]] = [[]]
        for line in self.function.lines():
            if line.kind is CONSTANT and line.components == 1 and line.bits > 1:
                sign = 1 << (line.bits - 1)
                index = (line.values[0] ^ sign) - sign
                in_scope[index].append(line)
                scopes[-1].append(index)
                if not line.uses:
                    unused[index].append(line)
            elif line in self.literal_indices:
                index = self.literal_indices[line]
                if unused[index] or in_scope[index]:
                    line.sources.append(Source(line, unused[index].pop() if unused[index] else in_scope[index][-1]))
            elif line.kind is Kind.IF or line.opcode == "loop":
                scopes.append([])
            elif line.opcode.startswith("}"):
                for index in scopes.pop():
                    in_scope[index].pop()
                if line.opcode != "}":
                    scopes.append([])
