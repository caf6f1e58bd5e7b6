"""Moves that all read before any writes, as those of an edge into a block with phis do."""

from __future__ import annotations

from treadle.ir.values import Value
from treadle.targets.nvptx.emit.frame import REGISTER_TYPES, Frame


class Moves:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.sources: dict[str, str] = {}  # of each register that is still to be written
        self._widths: dict[str, int] = {}

    def add(self, register: str, value: Value) -> None:
        source = self.frame.bits(value)
        if source != register:
            self.sources[register], self._widths[register] = source, self.frame.width(value.type)

    def emit(self, condition: str = "", guarded: set[str] | None = None) -> None:
        """Prints them in an order that serves. Those into `guarded` registers are made only on the condition."""
        moves = self.sources
        if not moves:
            return
        guards = dict.fromkeys(guarded or (), f"@{condition} ")
        readers: dict[str, int] = {}
        for origin in moves.values():
            readers[origin] = readers.get(origin, 0) + 1
        for start in list(moves):  # first those that nothing reads, each of which may free its source
            into = start
            while into in moves and not readers.get(into):
                origin = moves.pop(into)
                self._move(into, origin, guards.get(into, ""))
                readers[origin] -= 1
                into = origin
        for start in list(moves):  # only cycles are left
            if start in moves:
                saved, into = self.frame.fresh(self._widths[start]), start
                self._widths[saved] = self._widths[start]
                self._move(saved, start, "")
                while into in moves:
                    origin = moves.pop(into)
                    self._move(into, saved if origin == start else origin, guards.get(into, ""))
                    into = origin

    def _move(self, into: str, origin: str, guard: str) -> None:
        self.frame.put(f"{guard}mov.{REGISTER_TYPES[self._widths[into]]} {into}, {origin};")
