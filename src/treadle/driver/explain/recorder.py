"""Keeps each function's text after every pass that changed it."""

from __future__ import annotations

import difflib
from dataclasses import dataclass, field

from treadle.formats.llvm.spelling import Speller
from treadle.formats.llvm.statements import spell_instruction
from treadle.ir.metadata import Location
from treadle.ir.module import Function, Module
from treadle.ir.values import Instruction, Value

Line = tuple[str, str]
"""Its text, and its origin: the "file:line" that it shares with its relatives, or ""."""


def origin_of(loc: Location) -> str:
    place = None if loc.debug is not None and not loc.debug.number("line") else loc.user_place()
    return f"{place.file}:{place.line}" if place is not None and place.line else ""


@dataclass
class Snapshot:
    lines: list[Line]
    blocks: list[tuple[str, list[int]]]  # each one's name, and the indices of its successors


@dataclass
class Stage:
    """One function as one pass left it. Each row is a mark (" ", "+" or "-"), a text and an origin."""

    name: str
    function: str
    seconds: float
    rows: list[tuple[str, str, str]]
    blocks: list[tuple[str, list[int]]]


@dataclass
class Recorder:
    stages: list[Stage] = field(default_factory=list)
    latest: dict[str, Snapshot] = field(default_factory=dict)
    remaining: list[Function] = field(default_factory=list)  # those that the last pass left
    _labels: dict[Value, str] = field(default_factory=dict)
    _counts: dict[tuple[str, str], int] = field(default_factory=dict)

    def record(self, name: str, module: Module, only: Function | None, seconds: float) -> None:
        if only is None:
            self.remaining = module.definitions()
        for function in self.remaining if only is None else [only]:
            before, after = self.latest.get(function.name), self._snapshot(function)
            self.latest[function.name] = after
            if before is None or [text for text, _ in before.lines] != [text for text, _ in after.lines]:
                rows = _difference(before.lines, after.lines) if before else [(" ", *line) for line in after.lines]
                self.stages.append(Stage(name, function.name, seconds, rows, after.blocks))

    def _label(self, value: Value, function: Function) -> str:
        """A name that the value keeps, since the printer's numbers would shift and show every line as changed."""
        if value not in self._labels:
            key = function.name, value.name
            count = self._counts[key] = self._counts.get(key, 0) + 1
            self._labels[value] = f"{value.name or 'v'}.{count}" if count > 1 or not value.name else value.name
        return self._labels[value]

    def _snapshot(self, function: Function) -> Snapshot:
        blocks, speller = function.blocks(), Speller(function.module)
        names = {value: value.name for value in (*function.arguments, *blocks, *function.instructions())}
        for value, label in [(value, self._label(value, function)) for value in names]:
            value.name = label
        speller.enter(function)
        for value, name in names.items():
            value.name = name
        parameters = ", ".join(speller.typed(argument) for argument in function.arguments)
        lines = [(f"define {function.result_type} {function}({parameters}) {{", "")]
        for block in blocks:
            lines.append((speller.value(block)[1:] + ":", ""))
            lines += [(f"  {_spell(speller, inst)}", origin_of(inst.loc)) for inst in block.instructions()]
        numbers = {block: number for number, block in enumerate(blocks)}
        graph = [(speller.value(each)[1:], [numbers[to] for to in dict.fromkeys(each.successors())]) for each in blocks]
        return Snapshot([*lines, ("}", "")], graph)


def _spell(speller: Speller, inst: Instruction) -> str:
    """Without the numbers of its metadata and attribute group, which the page does not define."""
    kept = inst.loc, inst.metadata
    inst.loc, inst.metadata = inst.loc.with_debug(None), None
    text = spell_instruction(speller, inst)
    inst.loc, inst.metadata = kept
    head, mark, group = text.rpartition(" #")
    return head if mark and group.isdecimal() else text


def _difference(before: list[Line], after: list[Line]) -> list[tuple[str, str, str]]:
    rows: list[tuple[str, str, str]] = []
    matcher = difflib.SequenceMatcher(None, [text for text, _ in before], [text for text, _ in after])
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            rows += [("-", *line) for line in before[old_start:old_end]]
        rows += [(" " if kind == "equal" else "+", *line) for line in after[new_start:new_end]]
    return rows
