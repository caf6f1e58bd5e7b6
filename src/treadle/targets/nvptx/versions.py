"""The least PTX version that a piece of assembly needs, by the tables of `version_table`."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final

from treadle.targets.nvptx.subtarget import NEWEST_VERSION
from treadle.targets.nvptx.version_table import COMBINATIONS, INSTRUCTIONS, REGISTERS, Combination

_WITHOUT_MEANING: Final = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"|\.(?:loc|file)[ \t]+(?=[\d"])[^\n]*', re.DOTALL)
# Braces, labels and a guard come before a statement's dotted words.
_STATEMENT: Final = re.compile(
    r"(?:[\s{}]|[\w$%]+\s*:(?!:)|@\s*!?\s*[\w$%]+)*+(\.?[\w:]+(?:\s*\.[\w:]+)*)?(.*)", re.DOTALL
)
_REGISTER: Final = re.compile(rf"%({'|'.join(REGISTERS)})\b")


@lru_cache(maxsize=1024)
def version_needed(assembly: str, sm: int) -> int:
    """An instruction or a qualifier that the tables lack is taken to be newer than they are."""
    text, needed = _WITHOUT_MEANING.sub(" ", assembly), 0
    for statement in text.split(";"):
        match = _STATEMENT.match(statement)
        if match is None or match[1] is None:
            continue
        version, by_operands = _judge_words("".join(match[1].split()), sm)
        operands = "".join(match[2].split())
        needed = max([needed, version, *[each.version for each in by_operands if re.search(each.operands, operands)]])
    return max([needed, *[REGISTERS[name] for name in _REGISTER.findall(text)]])


@lru_cache(maxsize=1024)
def _judge_words(words: str, sm: int) -> tuple[int, list[Combination]]:
    """The version for an instruction with its qualifiers, and the combinations that now depend on its operands."""
    name, *qualifiers = words.split(".")
    groups = _groups_of(name)
    if not groups:
        return NEWEST_VERSION, []
    needed = groups[0][0]
    for qualifier in qualifiers:
        found = [version for version, pattern in groups if pattern.fullmatch(qualifier)]
        needed = max(needed, found[0] if found else NEWEST_VERSION)
    fitting = [each for each in COMBINATIONS if name in each.names.split() and _fits(each, f"{words}.", sm)]
    settled = [each.version for each in fitting if not each.operands]
    return max([needed, *settled]), [each for each in fitting if each.operands]


@lru_cache(maxsize=256)
def _groups_of(name: str) -> list[tuple[int, re.Pattern[str]]]:
    groups: list[tuple[int, re.Pattern[str]]] = []
    for names, row in INSTRUCTIONS.items():
        for group in row.split(";") if (name or ".") in names.split() else []:
            version, *patterns = group.split()
            groups.append((int(version), re.compile("|".join(patterns))))
    return groups


def _fits(combination: Combination, words: str, sm: int) -> bool:
    for pattern in combination.qualifiers.split():
        if (re.search(rf"\.(?:{pattern.lstrip('!')})\.", words) is None) != pattern.startswith("!"):
            return False
    return combination.sm in (0, sm)
