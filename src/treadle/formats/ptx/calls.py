"""What a kernel's calls ask of the stack, told from the outline of its PTX."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field

from treadle.formats.ptx.heads import loose_declaration
from treadle.formats.ptx.outline import Statement, definitions, statements
from treadle.formats.ptx.tokens import Tokens
from treadle.ir.layout import align_up


@dataclass
class Calls:
    """Of one kernel, and the functions that it can reach."""

    local_bytes: dict[str, int] = field(default_factory=dict)  # of each one's variables
    recursive: set[str] = field(default_factory=set)  # those on a cycle of calls, or between two cycles
    has_alloca: bool = False
    has_indirect_call: bool = False


def calls_of(text: str, kernel: str) -> Calls:
    """An indirect call is taken to reach every function whose address is taken."""
    if "call" not in text and "alloca" not in text:
        return Calls()
    words = Tokens(text, "").words
    bodies = {
        each.name: list(statements(words, each.body))
        for each in definitions(words)
        if not each.is_kernel or each.name == kernel
    }
    pointed_at = (_pointed_at(words) & bodies.keys()) - {kernel}
    found, callees, work = Calls(), dict[str, set[str]](), [kernel]
    while work:
        name = work.pop()
        if name in callees or name not in bodies:
            continue
        callees[name] = set()
        found.local_bytes[name] = sum(_bytes_of(each) for each in bodies[name] if each.name == "local")
        found.has_alloca |= any(each.name == "alloca" for each in bodies[name])
        for targets in _targets(bodies[name]):
            found.has_indirect_call |= len(targets) > 1  # a register, and its prototype
            callees[name] |= pointed_at if len(targets) > 1 else {each for each in targets if each in bodies}
        work += callees[name]
    found.recursive = _on_cycles(callees)
    return found


def _targets(body: list[Statement]) -> list[list[str]]:
    """Of each call, the operands other than its results and its arguments."""
    return [[words[0] for words in each.operands if words[0] != "("] for each in body if each.name == "call"]


def _pointed_at(words: list[str]) -> set[str]:
    """The names that come after the first operand of an instruction, or in a list or an initialiser."""
    found, is_call = set[str](), False
    for before, word in itertools.pairwise(words):
        is_call = word.partition(".")[0] == "call" or (is_call and word != ";")
        if before in (",", "{", "=", "(", ".calltargets") and not is_call:
            found.add(word)
    return found


def _bytes_of(declaration: Statement) -> int:
    qualifiers = ["." + part for part in declaration.parts]
    qualifiers += [word for words in declaration.operands[:1] for word in words if word.startswith(".")]
    return sum(align_up(loose_declaration(qualifiers + words).size, 16) for words in declaration.operands)


def _on_cycles(callees: dict[str, set[str]]) -> set[str]:
    left = set(callees)
    while ends := {name for name in left if not callees[name] & left}:
        left -= ends
    while starts := left - {callee for name in left for callee in callees[name]}:
        left -= starts
    return left
