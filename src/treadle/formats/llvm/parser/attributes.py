"""Reads attributes and calling conventions."""

from __future__ import annotations

import re
from typing import Final

from treadle.formats.llvm import keywords
from treadle.formats.llvm.numbers import read_integer
from treadle.formats.llvm.parser.tokens import HASH, PERCENT, QUOTE, is_number, starts
from treadle.formats.llvm.parser.types import TypeParser
from treadle.formats.llvm.upgrade import upgrade_attributes
from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTES, STRING, Argument, Attributes
from treadle.ir.tables.attributes import ATTRIBUTES, NEWER_ADVICE
from treadle.ir.types import Type

_WORD: Final = re.compile(r"[a-z][a-z_]+")
_ACCESS: Final = "(none|read|write|readwrite)"
_BOUNDS: Final = r"-?\d{1,19}, -?\d{1,19}"
_MODES: Final = r"(ieee|preservesign|positivezero|dynamic)( \| (ieee|preservesign|positivezero|dynamic))?"
_HEXADECIMAL: Final = re.compile(r"\b[us]0x[\da-fA-F]{1,256}\b")
_NEWER: Final = (*NEWER_ADVICE, "denormal_fpenv")
_SHAPES: Final = {  # a pattern, and an example
    "memory": (rf"(\w+: )?{_ACCESS}(, \w+: {_ACCESS})*", "read, argmem: readwrite"),
    "uwtable": ("a?sync", "sync"),
    "allocsize": (r"\d{1,9}(, \d{1,9})?", "0, 1"),
    "vscale_range": (r"\d{1,9}(, \d{1,9})?", "1, 16"),
    "nofpclass": (r"[a-z]+( [a-z]+)*|\d{1,3}|10[01]\d|102[0-3]", "nan inf"),
    "initializes": (rf"\({_BOUNDS}\)(, \({_BOUNDS}\))*", "(0, 4), (8, 12)"),
    "denormal_fpenv": (rf"(float: )?{_MODES}|{_MODES}, float: {_MODES}", "ieee, float: preservesign"),
    "inrange": (_BOUNDS, "-8, 16"),
}
_VALUE_WORDS: Final = frozenset(
    ["true", "false", "null", "none", "undef", "poison", "zeroinitializer", "asm", "inf", "nan", "qnan", "snan"]
    + [row.name for row in op.TABLE]
)


class AttributeParser(TypeParser):
    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self.groups: dict[str, Attributes] = {}
        self._singles: dict[str, Attributes] = {}

    def read_groups(self) -> None:
        """Reads every `attributes #0 = { ... }` ahead of its uses, which come first in a file."""
        for position in range(self.last):
            if len(self.tokens[position]) != 10 or self.tokens[position] != "attributes":
                continue
            self.seek(position + 1)
            if not starts(self.token, HASH) or not is_number(self.token):
                raise self.expected("an attribute group's number")
            key = self.take()
            self.expect("=")
            self.expect("{")
            items = self.groups.get(key, NO_ATTRIBUTES).items.copy()
            while not self.accept("}"):
                if not self._attribute(items, None, True):
                    raise self.expected("an attribute")
            self.groups[key] = upgrade_attributes(items, True)
        self.seek(0)

    def _attribute(self, items: dict[str, Argument], pointee: Type | None, keeps_unknown: bool) -> bool:
        """Reads one attribute, if one is next. An unknown one is taken to be a newer LLVM's where that is safe."""
        token = self.token
        if starts(token, QUOTE):
            key = STRING + self.string()
            items[key] = self.string() if self.accept("=") else ""
            return True
        kind = ATTRIBUTES.get(token)
        if kind is None and (not keeps_unknown or token in _VALUE_WORDS or not _WORD.fullmatch(token)):
            return False
        start = self.position
        self.take()
        argument = "text" if kind is None else kind.argument
        if argument == "number":
            self.accept("=")
            items[token] = self.bracketed_number() if self.token == "(" else self.number()
        elif argument == "type":
            if self.accept("("):
                pointee = self.type()
                self.expect(")")
            if pointee is None:
                raise self.error(f"{token} needs a type, as in {token}(i32)", start)
            items[token] = pointee
        elif argument == "text" and (
            self.token == "(" or (token != "uwtable" and (kind is not None or token in _SHAPES))
        ):
            items[token] = self.argument_of(token)
        else:
            items[token] = None
        return True

    def argument_of(self, word: str) -> str:
        """The text in parentheses after the word that was just taken."""
        start, text = self.position - 1, self.bracketed_text()
        if "0x" in text:
            text = _HEXADECIMAL.sub(lambda match: str(read_integer(match[0])), text)
        if word in _SHAPES and not re.fullmatch(_SHAPES[word][0], text):
            raise self.error(f"expected an argument as in {word}({_SHAPES[word][1]})", start)
        return text

    def value_attributes(self, pointee: Type | None = None, is_parameter: bool = True) -> Attributes:
        """The attributes of a parameter or a result. A typed pointer's `pointee` serves a bare `byval`."""
        token = self.token
        if not token or not (ord(token[0]) >= 97 or ord(token[0]) == QUOTE):
            return NO_ATTRIBUTES
        if token not in ATTRIBUTES and token in self.words:
            return NO_ATTRIBUTES
        following = self.peek()
        if token in self._singles and pointee is None and (following in self.words or starts(following, PERCENT)):
            return self._singles[self.take()]
        start = self.position
        items: dict[str, Argument] = {}
        while self._attribute(items, pointee, is_parameter):
            pass
        if self.position != start + 1 or pointee is not None:
            return upgrade_attributes(items, False) if items else NO_ATTRIBUTES
        found = self._singles.get(token)
        if found is None:
            found = self._singles[token] = upgrade_attributes(items, False)
        return found

    def function_attributes(self) -> Attributes:
        """A group that is never defined is empty, as in LLVM."""
        found = NO_ATTRIBUTES
        while True:
            token = self.token
            if starts(token, HASH) and is_number(token):
                group = self.groups.get(self.take(), NO_ATTRIBUTES)
                found = group if found is NO_ATTRIBUTES else Attributes(found.items | group.items)
            elif token in ATTRIBUTES or token in _NEWER or (starts(token, QUOTE) and token.endswith('"')):
                items = found.items.copy()
                while not self.token.endswith(":") and self._attribute(items, None, self.token in _NEWER):
                    pass
                found = upgrade_attributes(items, True)
            else:
                return found

    def convention(self) -> str:
        token = self.token
        if token in self.words:
            return ""
        number = keywords.CONVENTIONS.get(token, keywords.RETIRED_CONVENTIONS.get(token, -1))
        if number >= 0:
            self.take()
        elif self.accept("cc"):
            number = self.number(10)
        elif token.startswith("cc") and token[2:].isdecimal():
            self.token = token[2:]
            number = self.number(10)
        elif self.accept("riscv_vls_cc"):
            number = 106 + self.bracketed_number(17).bit_length()
        return keywords.convention_name(max(number, 0))
