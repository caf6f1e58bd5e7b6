"""The outline of PTX text: its functions and their statements, as words. Nothing in them is judged or refused."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from treadle.formats.ptx.tokens import END, is_name

_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass
class Statement:
    """An instruction, a declaration, or with no `parts` a label. `ld.param.b32` has the parts ld, param and b32."""

    parts: list[str] = field(default_factory=list)
    operands: list[list[str]] = field(default_factory=list)
    is_guarded: bool = False

    @property
    def name(self) -> str:
        return self.parts[0] if self.parts else ""


@dataclass
class Definition:
    """A function that has a body. `at` is the index of its name, and `body` that of its opening brace."""

    name: str
    is_kernel: bool
    parameters: list[list[str]]
    directives: list[str]
    at: int
    body: int


def _split(words: list[str], at: int, last: str) -> tuple[list[list[str]], int]:
    """What lies between commas, up to the word `last` outside any brackets; and the index after that word."""
    items: list[list[str]] = [[]]
    depth = 0
    while words[at] != END and (depth or words[at] != last):
        if words[at] == "," and not depth:
            items.append([])
        else:
            depth += (words[at] in _CLOSERS) - (words[at] in _CLOSERS.values())
            items[-1].append(words[at])
        at += 1
    return [item for item in items if item], at + (words[at] != END)


def definitions(words: list[str]) -> Iterator[Definition]:
    for start in [at for at, word in enumerate(words) if word in (".entry", ".func")]:
        at = start + 1
        while words[at] in ("(", ".attribute"):  # results, and attributes
            at = _split(words, at + 1, ")")[1] if words[at] == "(" else at + 1
        if not is_name(words[at]):
            continue
        parameters, after = _split(words, at + 2, ")") if words[at + 1] == "(" else ([], at + 1)
        body = after
        while words[body] not in ("{", END) and (words[body] != ";" or ".pragma" in words[after:body]):
            body += 1
        if words[body] == "{":
            yield Definition(words[at], words[start] == ".entry", parameters, words[after:body], at, body)


def statements(words: list[str], body: int) -> Iterator[Statement]:
    """Those of the body whose opening brace has this index."""
    at, depth = body + 1, 1
    while depth and words[at] != END:
        word = words[at]
        if word in ("{", "}"):
            at, depth = at + 1, depth + (1 if word == "{" else -1)
        elif word == ".loc":
            at = _after_location(words, at + 1)
        elif words[at + 1] == ":":
            at += 2
            yield Statement()
        else:
            found = Statement(is_guarded=word == "@")
            if found.is_guarded:
                at = min(at + (3 if words[at + 1] == "!" else 2), len(words) - 1)
            while words[at] != END and (not found.parts or words[at].startswith(".")):
                found.parts += words[at].removeprefix(".").split(".")
                at += 1
            if found.parts != [";"]:
                found.operands, at = _split(words, at, ";")
                yield found


def _after_location(words: list[str], at: int) -> int:
    """`.loc` has no semicolon."""
    while words[at][:1].isdecimal() or words[at] in (",", "+", "inlined_at", "function_name"):
        at += 2 if words[at] == "function_name" and words[at + 1] != END else 1
    return at
