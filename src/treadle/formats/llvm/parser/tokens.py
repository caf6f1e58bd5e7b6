"""Splits text into tokens, which are plain strings, and steps through them."""

from __future__ import annotations

import re
from bisect import bisect_right
from typing import Final, final

from treadle.errors import LimitError, ParseError, Place
from treadle.ir.limits import MAX_NESTING
from treadle.ir.metadata import Source
from treadle.ir.types import spell_name

PERCENT: Final = 37
AT: Final = 64
BANG: Final = 33
HASH: Final = 35
QUOTE: Final = 34
DOLLAR: Final = 36
COLON: Final = 58
SEMICOLON: Final = 59
SLASH: Final = 47
STAR: Final = 42
ZERO: Final = 48

_IN_WORD: Final = 1
_IN_NAME: Final = 2  # after a sigil
_SIGIL: Final = 4
_SPACE: Final = 8
_PREFIX: Final = 16  # of a string


def _class_of(character: str) -> int:
    found = _IN_WORD | _IN_NAME if character.isalnum() or character in "-_$." else 0
    found |= {"+": _IN_WORD, "\\": _IN_NAME}.get(character, 0) | (_SPACE if character in " \t\r\n" else 0)
    return found | (_SIGIL if character in "%@!#^" else 0) | (_PREFIX if character in "%@!#^$c" else 0)


_CLASSES: Final = bytes([_class_of(chr(code)) for code in range(128)])
_ESCAPE: Final = re.compile(rb"\\([0-9a-fA-F]{2}|\\)")


def _scan(text: str, offsets: list[int] | None) -> list[str]:
    """The tokens, and in `offsets` where each starts. Compiled, this loop is faster than `re`."""
    tokens: list[str] = []
    codes, classes = text.encode("ascii", "replace") + b"\0\0", _CLASSES  # a byte for each character
    at, end = 0, len(text)
    while at < end:
        start, code = at, codes[at]
        kind = classes[code]
        at += 1
        if kind & _SPACE:
            continue
        if code == QUOTE or (kind & _PREFIX and codes[at] == QUOTE):
            at = max(at, codes.find(b'"', at if code == QUOTE else at + 1) + 1)
            at += int(codes[at] == COLON)
        elif kind & _SIGIL:
            while classes[codes[at]] & _IN_NAME:
                at += 1
        elif kind & _IN_WORD:
            while classes[codes[at]] & _IN_WORD:
                at += 1
            at += int(codes[at] == COLON)
        elif code == SEMICOLON:
            while at < end and codes[at] != 10 and codes[at] != 13:
                at += 1
            continue
        elif code == SLASH and codes[at] == STAR:
            at = codes.find(b"*/", at + 1) + 2
            if at > start + 2:
                continue
            at = end
        has_zeros = codes[start + 1] == ZERO and kind & _SIGIL != 0
        tokens.append(without_zeros(text[start:at]) if has_zeros else text[start:at])
        if offsets is not None:
            offsets.append(start)
    return tokens


def without_zeros(name: str) -> str:
    """`%007` is `%7`."""
    return name[0] + (name[1:].lstrip("0") or "0") if name[1:].isdecimal() else name


class TokenSource(Source):
    """Text in which a position is a token's index. Offsets are found only when a place is asked for."""

    def __init__(self, name: str, text: str) -> None:
        super().__init__(name)
        self._text = text
        self._offsets: list[int] = []
        self._lines: list[int] = []

    def place(self, position: int) -> Place:
        text = self._text
        if not self._offsets:
            self._lines = [0, *[match.end() for match in re.finditer("\n", text)], len(text) + 1]
            offsets: list[int] = []
            _scan(text, offsets)
            self._offsets = [*offsets, len(text)]
        offset = min(self._offsets[min(position, len(self._offsets) - 1)], len(text.rstrip()))
        line = bisect_right(self._lines, offset)
        start = self._lines[line - 1]
        return Place(self.name, line, offset - start + 1, text[start : self._lines[line] - 1].rstrip("\r"))


def _unescape(match: re.Match[bytes]) -> bytes:
    return b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)])


def unquote_bytes(text: str) -> bytes:
    """The bytes that the text between two quotes stands for."""
    data = text.encode("utf-8", "surrogateescape")
    return _ESCAPE.sub(_unescape, data) if "\\" in text else data


def unquote(text: str) -> str:
    return unquote_bytes(text).decode("utf-8", "surrogateescape") if "\\" in text else text


def small_number(token: str, start: int) -> int:
    """The number that at most 15 decimal digits spell, from `start` to the end; otherwise -1."""
    if not start < len(token) <= start + 15:
        return -1
    number = 0
    for at in range(start, len(token)):
        digit = ord(token[at]) - 48
        if not 0 <= digit <= 9:
            return -1
        number = 10 * number + digit
    return number


def is_number(token: str) -> bool:
    """Whether a name such as `%12` is a number."""
    return len(token) > 1 and 48 <= ord(token[1]) <= 57 and (small_number(token, 1) >= 0 or token[1:].isdecimal())


def name_of(token: str) -> str:
    """What `%x` or `@"x y"` is called, which is nothing if it is a number."""
    if is_number(token):
        return ""
    return unquote(token[2:-1]) if _is_quoted(token) else token[1:]


def key_of(token: str) -> str:
    """The one spelling of a name under which it is looked up."""
    return token[0] + spell_name(name_of(token)) if _is_quoted(token) else token


def _is_quoted(token: str) -> bool:
    return len(token) > 0 and ord(token[len(token) - 1]) == QUOTE


def starts(token: str, character: int) -> bool:
    return len(token) > 1 and ord(token[0]) == character


class Cursor:
    """`token` is the next one, and empty at the end."""

    def __init__(self, text: str, name: str) -> None:
        self.source = TokenSource(name, text)
        self.tokens = _scan(text, None)
        self.last = len(self.tokens)
        self.tokens += ["", "", "", ""]
        self.position = 0
        self.token = self.tokens[0]
        self.depth = 0
        self._keys: dict[str, str] = {}

    @final
    def key(self, token: str) -> str:
        """`key_of`, remembered for quoted names, since llvmlite quotes every one."""
        if not _is_quoted(token):
            return token
        found = self._keys.get(token)
        if found is None:
            found = self._keys[token] = key_of(token)
        return found

    def seek(self, position: int) -> None:
        self.position = position
        self.token = self.tokens[position]

    @final
    def take(self) -> str:
        token = self.token
        if self.position < self.last:
            self.position += 1
            self.token = self.tokens[self.position]
        return token

    @final
    def peek(self) -> str:
        """The token after the next."""
        return self.tokens[self.position + 1]

    @final
    def accept(self, token: str) -> bool:
        if self.token != token:
            return False
        self.take()
        return True

    @final
    def expect(self, token: str) -> None:
        if self.token != token:
            raise self.expected(f"'{token}'")
        self.take()

    @final
    def more(self, closer: str, is_first: bool) -> bool:
        """Whether a list has another item. Takes the comma before it, or else the closing bracket."""
        if self.accept(closer):
            return False
        if not is_first and not self.accept(","):
            raise self.expected(f"',' or '{closer}'")
        return True

    def error(self, message: str, position: int = -1) -> ParseError:
        return ParseError(message, self.source.place(self.position if position < 0 else position))

    def expected(self, what: str) -> ParseError:
        token = self.token
        if '"' in (token, self.peek()) or token.startswith("/*"):
            return self.error(f"this {'comment' if token.startswith('/*') else 'string'} is never closed")
        return self.error(f"expected {what}, found {repr(token[:40]) if token else 'the end of the file'}")

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            raise LimitError(f"nesting is past the limit of {MAX_NESTING} levels", self.source.place(self.position))

    def number(self, bits: int = 64) -> int:
        """An unsigned decimal number."""
        token = self.token
        if len(token) == 1 and 48 <= ord(token[0]) <= 57:
            return ord(self.take()[0]) - 48
        if not token.isdecimal() or not token.isascii() or len(token) > 20 or int(token) >> bits:
            raise self.expected(f"a number of at most {bits} bits")
        return int(self.take())

    def bracketed_number(self, bits: int = 64) -> int:
        self.expect("(")
        number = self.number(bits)
        self.expect(")")
        return number

    def string(self) -> str:
        if not starts(self.token, QUOTE) or not self.token.endswith('"'):
            raise self.expected("a string")
        return unquote(self.take()[1:-1])

    def bracketed_text(self) -> str:
        """The tokens between two parentheses, spaced as LLVM spaces them."""
        self.expect("(")
        text, depth = "", 0
        while depth or self.token != ")":
            if not self.token:
                raise self.expected("')'")
            token = self.take()
            depth += int(token == "(") - int(token == ")")
            text += token if not text or token in (",", ")", ":") or text.endswith("(") else " " + token
        self.take()
        return text
