"""Tells what a kernel's `.b16`, `.b32` and `.b64` parameters hold, from the instructions that use them.

A value is followed in the order of the text, through the instructions that only move it or mask it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Final

from treadle.formats.ptx.outline import Statement
from treadle.ir.gpu.launches import AS_INTEGER, UNUSED

UNTYPED_NAMES: Final = ("b16", "b32", "b64")

_TYPE: Final = re.compile(r"[bus]\d+(x\d)?|(bf|tf|f)\d+(x\d)?|u?e\dm\d(x\d)?|pred")
_FLOATS: Final = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
_MOVED: Final = {"ld": (1,), "mov": (1,), "shfl": (1,), "selp": (1, 2), "slct": (1, 2)}  # the operands that pass on
_MASKS: Final = ("and", "or", "xor", "not", "lop3", "prmt")
_WITHOUT_RESULT: Final = ("st", "red", "bar", "barrier", "call", "bra", "brx", "nanosleep", "prefetch", "cp")
_STORES: Final = ("st", "atom", "call")
_DOUBT: Final = "?"

_Held = set[tuple[str, bool]]  # the parameters that a register may hold, and whether each has been masked on the way


def uses_of(parameters: dict[str, int], body: Iterable[Statement]) -> dict[str, str]:
    """For each parameter, given with its width, the value of the attribute `bounds.UNTYPED`."""
    walk = _Walk(parameters)
    for statement in body:
        walk.visit(statement)
    return {name: walk.verdict(name) for name in parameters}


class _Walk:
    def __init__(self, parameters: dict[str, int]) -> None:
        self.widths = parameters
        self.mentioned: set[str] = set()
        self.shown: dict[str, set[str]] = {name: set() for name in parameters}
        self.hinted: set[str] = set()  # moved as integers, which floats may be too
        self.held: dict[str, _Held] = {}
        self.fresh: set[str] = set()  # the registers that were last written in this block

    def verdict(self, name: str) -> str:
        if name not in self.mentioned:
            return UNUSED
        shown = self.shown[name] or ({AS_INTEGER} if name in self.hinted else set())
        return next(iter(shown)) if len(shown) == 1 and _DOUBT not in shown else ""

    def visit(self, statement: Statement) -> None:
        name, operands = statement.name, statement.operands
        if name in ("", "bra", "brx"):
            self.fresh.clear()
        types = [part for part in statement.parts[1:] if _TYPE.fullmatch(part)]
        has_result = bool(operands) and name not in _WITHOUT_RESULT and operands[0][0] != "["
        passed: _Held = set()
        for index in range(has_result, len(operands)):
            passed |= self._read(statement, index, types)
        for register in operands[0] if has_result else []:
            if register in self.fresh and not statement.is_guarded:
                self.held.pop(register, None)
            if passed:
                self.held.setdefault(register, set()).update(passed)
                self.fresh.add(register)

    def _read(self, statement: Statement, index: int, types: list[str]) -> _Held:
        """Notes what one operand shows, and gives what passes from it into the result."""
        name, words = statement.name, statement.operands[index]
        held = {each for word in words for each in self.held.get(word, ())}
        self.mentioned.update(named := [word for word in words if word in self.widths])
        if named and name == "ld":
            held = {(named[0], False)}
        elif words[0] == "[":
            self._note(held, "u64")
            return set()
        if not held:
            return held
        is_moved = index in _MOVED.get(name, ())
        is_computed = not is_moved and (name not in _STORES or "add" in statement.parts)
        is_ambiguous = len(types) > 1 and name not in ("cvt", "set") and not is_moved
        type = (types[0] if is_moved else types[-1]) if types else "u32"
        if is_ambiguous or (is_moved and any(each[0] == "{" for each in statement.operands)):
            self._note(held, _DOUBT)
        elif name in _MASKS:
            return {(parameter, True) for parameter, _ in held}
        elif is_computed or "f" in type:
            self._note(held, type)
        elif types and type[0] != "b":
            self.hinted.update(parameter for parameter, _ in held)
        return held if is_moved else set()

    def _note(self, held: _Held, type: str) -> None:
        """A float that masks have made may have come from an integer."""
        for parameter, is_masked in held:
            is_whole = type in _FLOATS and type.endswith(str(self.widths[parameter])) and not is_masked
            is_integer = re.fullmatch(r"[bus]\d+", type)
            self.shown[parameter].add(_FLOATS[type] if is_whole else AS_INTEGER if is_integer else _DOUBT)
