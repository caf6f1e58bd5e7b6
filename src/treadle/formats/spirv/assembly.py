"""SPIR-V's assembly text, in the syntax of spirv-as and spirv-dis."""

from __future__ import annotations

import math
import re
from typing import Final

from treadle.errors import LimitError, ParseError, Place, TreadleError
from treadle.formats.spirv import binary
from treadle.formats.spirv.binary import Binary, Operation, WordSource
from treadle.formats.spirv.grammar import LATEST_VERSION, Expected, Row, extended_set, table
from treadle.formats.spirv.numbers import NumberType, read_number, write_number
from treadle.formats.spirv.reader import read_binary
from treadle.ir.metadata import Source
from treadle.ir.module import Module

_TOKEN: Final = re.compile(r';[^\r\n]*|("(?:[^"\\]++|\\.)*+"|[^\s;"]+|")', re.DOTALL)
_VERSION: Final = re.compile(r"(?m)^\s*;\s*Version: 1\.([0-6])\b")
_ID: Final = re.compile(r"%[\w.-]+", re.ASCII)
_WORD: Final = NumberType(32)


def assemble(text: str, name: str) -> bytes:
    """The version is that of a comment such as `; Version: 1.2`, and otherwise the latest."""
    return _Assembler(_Text(name, text)).run()


def read_assembly(text: str, name: str) -> Module:
    source = _Text(name, text)
    return read_binary(Binary(_Assembler(source).run(), source))


def disassemble(data: bytes, name: str) -> str:
    module = Binary(data, WordSource(name))
    if module.unknown is not None:
        raise module.unknown
    return _Disassembler(module).run()


class _Text(Source):
    """A position is the offset of an instruction's first word, and `starts` finds that in the text."""

    __slots__ = ("starts", "text")

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name)
        self.text = text
        self.starts: dict[int, int] = {}

    def place(self, position: int) -> Place:
        return self.place_of(self.starts.get(position, len(self.text.rstrip())))

    def place_of(self, index: int) -> Place:
        start = self.text.rfind("\n", 0, index) + 1
        line = self.text[start:].partition("\n")[0].rstrip("\r")
        return Place(self.name, self.text.count("\n", 0, start) + 1, index - start + 1, line)


class _Known:
    """What earlier instructions say about how later operands are spelt."""

    def __init__(self) -> None:
        self.numbers: dict[int, NumberType] = {}  # by a type, and by each value of it
        self.sets: dict[int, str] = {}

    def note(self, operation: Operation) -> None:
        name = operation.row.name
        if name == "TypeInt":
            self.numbers[operation.result] = NumberType(operation.words[0], is_signed=operation.words[1] == 1)
        elif name == "TypeFloat":
            self.numbers[operation.result] = NumberType(operation.words[0], is_float=True)
        elif name == "ExtInstImport":
            self.sets[operation.result] = operation.string(0)[0]
        elif operation.type in self.numbers:
            self.numbers[operation.result] = self.numbers[operation.type]


class _Assembler:
    def __init__(self, source: _Text) -> None:
        self.source = source
        found = [match for match in _TOKEN.finditer(source.text) if match[1]]
        self.tokens: list[str] = [match[1] for match in found] + ["", ""]
        self.offsets: list[int] = [match.start() for match in found] + [len(source.text.rstrip())]
        self.at = 0
        self.ids: dict[str, int] = {}
        self.known = _Known()
        self.words: list[int] = [0] * binary.HEADER_WORDS

    def _error(self, message: str) -> TreadleError:
        return ParseError(message, self.source.place_of(self.offsets[self.at]))

    def run(self) -> bytes:
        while self.tokens[self.at]:
            self._instruction()
        stated = _VERSION.search(self.source.text)
        head = binary.header(LATEST_VERSION if stated is None else int(stated[1]), len(self.ids) + 1)
        return binary.pack(head + self.words[binary.HEADER_WORDS :])

    def _is_at_operand(self) -> bool:
        token = self.tokens[self.at]
        return token != "" and self.tokens[self.at + 1] != "=" and not (token[:2] == "Op" and token[2:3].isupper())

    def _instruction(self) -> None:
        words, start, first = self.words, len(self.words), self.at
        self.source.starts[start] = self.offsets[first]
        has_result = self.tokens[first + 1] == "="
        self.at += 2 if has_result else 0
        token = self.tokens[self.at]
        row = table("Op").find(token[2:]) if token.startswith("Op") else None
        if row is None:
            raise self._error(f"the instruction '{token}' is not supported" if token else "expected an instruction")
        if has_result != row.has_result:
            raise self._error(f"{row} has no result" if has_result else f"{row} needs a result: %name = {row} ...")
        self.at += 1
        words.append(0)
        if row.has_type:
            self._operand("I", Expected(row), start)
        if has_result:
            resume, self.at = self.at, first
            words.append(self._id())
            self.at = resume
        expected = Expected(row)
        while self._is_at_operand():
            self._operand(expected.take(), expected, start)
        if not expected.is_complete():
            raise ParseError(f"{row} lacks an operand", self.source.place(start))
        if len(words) - start > binary.MAX_WORDS:
            raise LimitError(f"{row} is past the limit of {binary.MAX_WORDS} words", self.source.place(start))
        words[start] = (len(words) - start) << 16 | row.number
        self.known.note(Operation(row, words, start, len(words), self.source))

    def _id(self) -> int:
        token = self.tokens[self.at]
        if token not in self.ids and not _ID.fullmatch(token):
            raise self._error("expected an id, such as %name")
        return self.ids.setdefault(token, len(self.ids) + 1)

    def _operand(self, kind: str, expected: Expected, start: int) -> None:
        token, words = self.tokens[self.at], self.words
        if kind == "I":
            words.append(self._id())
        elif kind == "":
            raise self._error(f"expected an instruction, not '{token}'")
        elif kind == "S":
            if len(token) < 2 or token[0] != '"' or "\0" in token:
                raise self._error("expected a string in quotes")
            words += binary.string_words(re.sub(r"(?s)\\(.)", r"\1", token[1:-1]))
        elif kind == "N" or kind == "C" or kind == "W":
            self._number(_WORD if kind == "N" else self.known.numbers.get(words[start + 1]))
        elif kind == "X" or kind == "O":
            self._operation(kind, expected)
        else:
            enumerants = table(kind)
            rows = [self._named(kind, part) for part in (token.split("|") if enumerants.is_mask else [token])]
            words.append(sum({row.number for row in rows}))
            expected.add_operands_of(enumerants.rows_of(words[-1]) or [])
        self.at += 1

    def _named(self, kind: str, name: str) -> Row:
        row = table(kind).find(name)
        if row is None:
            raise self._error(f"{kind} '{name}' is not supported")
        return row

    def _operation(self, kind: str, expected: Expected) -> None:
        token, name = self.tokens[self.at], "Op" if kind == "O" else self.known.sets.get(self.words[-1], "")
        if kind == "X" and (token.isdecimal() or extended_set(name) is None):
            self._number(_WORD)
            return
        row = self._named(name, token)
        self.words.append(row.number)
        expected.continue_as(row)

    def _number(self, type: NumberType | None) -> None:
        if type is None:
            raise self._error("the type of this number is no integer or float")
        try:
            self.words += read_number(self.tokens[self.at], type, has_octal=True)
        except ValueError as error:
            raise self._error(str(error)) from None


class _Disassembler:
    def __init__(self, module: Binary) -> None:
        self.module = module
        self.known = _Known()
        self.names: dict[int, str] = {}
        taken: set[str] = set()
        for operation in module.operations:
            if operation.row.name == "Name":
                name = re.sub(r"\W|^(?=\d)|^$", "_", operation.string(1)[0], flags=re.ASCII)
                while name in taken:
                    name += f"_{operation.words[0]}"
                taken.add(name)
                self.names[operation.words[0]] = "%" + name

    def run(self) -> str:
        module = self.module
        lines = ["; SPIR-V", f"; Version: 1.{module.version}", f"; Bound: {module.bound}"]
        for operation in module.operations:
            row = operation.row
            head = f"{self._id(operation.result):>12} = {row}" if row.has_result else f"{'':15}{row}"
            lines.append(" ".join([head, *self._operands(operation)]))
            self.known.note(operation)
        return "\n".join(lines) + "\n"

    def _id(self, id: int) -> str:
        return self.names.get(id) or f"%{id}"

    def _operands(self, operation: Operation) -> list[str]:
        texts = [self._id(operation.type)] if operation.row.has_type else []
        words, expected, at = operation.words, Expected(operation.row), 0
        while at < len(words):
            kind, word, end = expected.take(), words[at], at + 1
            if kind == "I":
                text = self._id(word)
            elif kind == "N":
                text = str(word)
            elif kind == "S":
                text, end = operation.string(at)
                text = '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
            elif kind == "C" or kind == "W":
                type = self.known.numbers.get(operation.type if kind == "C" else words[0])
                end = at + (0 if type is None else math.ceil(type.bits / 32))
                if type is None or not type.is_supported() or end > len(words):
                    raise operation.error("the number does not fit its type")
                text = write_number(binary.number_of(words[at:end]), type)
            else:
                text = self._name(operation, kind, word, expected)
            texts.append(text)
            at = end
        if not expected.is_complete():
            raise operation.error("an operand is missing")
        return texts

    def _name(self, operation: Operation, kind: str, word: int, expected: Expected) -> str:
        if not kind:
            raise operation.error("it has too many operands")
        if kind == "X":
            names = extended_set(self.known.sets.get(operation.words[0], ""))
        else:
            names = table("Op" if kind == "O" else kind)
        rows = None if names is None else names.rows_of(word)
        if rows is None and kind == "X":
            return str(word)
        if rows is None:
            raise operation.refusal(f"{'the opcode' if kind == 'O' else kind} {word}")
        if kind == "X" or kind == "O":
            expected.continue_as(rows[0])
        else:
            expected.add_operands_of(rows)
        return "|".join([row.name for row in rows])
