"""`.loc` directives, with the calls that each instruction was inlined at."""

from __future__ import annotations

from treadle.ir.limits import MAX_NESTING
from treadle.ir.metadata import Location, MDNode, file_of
from treadle.targets.nvptx.emit.frame import Frame
from treadle.targets.nvptx.emit.names import Names


def _function_name(location: MDNode) -> str:
    scope = location.node("scope")
    for _ in range(MAX_NESTING):
        if scope is None or scope.kind == "DISubprogram":
            break
        scope = scope.node("scope")
    return "" if scope is None else scope.text("linkageName") or scope.text("name")


class Lines:
    """For one function. PTX names a call by the place of an earlier `.loc`, so the callers' come first."""

    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self._debug: MDNode | None = None
        self._last: list[str] = []
        self._chains: dict[MDNode, list[str]] = {}

    def locate(self, loc: Location) -> None:
        debug, last = loc.debug, self._last
        if debug is None:
            place = loc.place()
            if place is None or not place.line:
                return
            chain = [f".loc {self.frame.names.file_number(place.file)} {place.line} {place.column}"]
        elif debug is self._debug:
            return
        else:
            chain = self._chains.get(debug) or self._chains.setdefault(debug, self._chain(debug))
        if chain and chain != last:
            same = 0
            while same < len(chain) - 1 and same < len(last) and chain[same] == last[same]:
                same += 1
            self.frame.lines += chain[same:]
            self._debug, self._last = debug, chain

    def _chain(self, debug: MDNode) -> list[str]:
        frame, names, nodes = self.frame, self.frame.names, [debug]
        if not debug.number("line"):
            return []
        caller = debug.node("inlinedAt") if frame.subtarget.has(0, 72) else None
        while caller is not None and caller.number("line") and len(nodes) < MAX_NESTING:
            nodes.append(caller)
            caller = caller.node("inlinedAt")
        chain: list[str] = []
        site = ""
        for node in reversed(nodes):
            point = f"{names.file_number(file_of(node))} {node.number('line')} {node.number('column')}"
            if site:
                frame.require(0, 72, "an inlined call's line")
                label = names.inlined.setdefault(_function_name(node), names.fresh(f"$Lname{len(names.inlined)}"))
                chain.append(f".loc {point}, function_name {label}, inlined_at {site}")
            else:
                chain.append(f".loc {point}")
            site = point
        return chain


def names_section(names: Names) -> list[str]:
    """The names of the inlined functions, if there are any."""
    entries = [
        f"{label}:\n.b8 {', '.join([str(byte) for byte in name.encode('utf-8', 'surrogateescape') + bytes(1)])}"
        for name, label in names.inlined.items()
    ]
    return [".section .debug_str\n{\n" + "\n".join(entries) + "\n}\n"] if entries else []
