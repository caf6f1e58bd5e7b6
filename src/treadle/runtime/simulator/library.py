"""What the device's run time gives a kernel: printing, assertions, the heap, and copying memory."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Final

import numpy as np

from treadle.ir import spaces
from treadle.ir.layout import align_up
from treadle.ir.metadata import Location
from treadle.runtime.simulator.machine import Machine
from treadle.runtime.simulator.numeric.formats import UNSIGNED, Array
from treadle.runtime.simulator.state.races import Access
from treadle.runtime.simulator.state.taint import plain
from treadle.runtime.simulator.state.threads import groups, spread

HEAP_BYTES: Final = 8 << 20  # as CUDA's default
BAD_CALL: Final = "simulator.bad.call"
_CHUNK: Final = 1 << 20  # pieces that are moved at once
_CONVERSION: Final = re.compile(
    rb"%([-+ #0]*)(\*|\d{0,6})(?:\.(\*|\d{0,6}))?(hh|h|ll|l|z|j|t|L)?([%cdiouxXpeEfFgGaAs])"
)


def _pieces(machine: Machine, access: Access, size: Array) -> Iterator[tuple[Access, Array, Array]]:
    """Cuts each lane's bytes into pieces. Gives their access, and for each its lane's position and its offset."""
    size = spread(np.minimum(size.astype(np.uint64), 1 << 48).astype(np.int64), len(machine.lanes))
    bits = int(np.bitwise_or.reduce(size)) | access.align | 8
    unit, step = bits & -bits, max(_CHUNK // len(size), 1)
    for start in range(0, int(size.max()) // unit, step):
        counts = np.clip(size // unit - start, 0, step)
        owners = np.arange(len(size)).repeat(counts)
        offsets = (np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners] + start) * unit
        yield replace(access, size=unit, unit=unit, align=unit), owners, offsets


def _stepped(machine: Machine, address: Array, owners: Array, offsets: Array) -> Array:
    stepped: Array = spread(address, len(machine.lanes))[owners] + offsets.astype(address.dtype)
    return stepped


def copy(machine: Machine, writing: Access, reading: Access, target: Array, source: Array, size: Array) -> None:
    """All is read before anything is written, so the two may overlap."""
    memory, align = machine.memory, min(writing.align, reading.align)
    loaded = [
        (memory.load(access, machine.lanes[owners], _stepped(machine, source, owners, offsets)))
        for access, owners, offsets in _pieces(machine, replace(reading, align=align), size)
    ]
    for (access, owners, offsets), values in zip(
        _pieces(machine, replace(writing, align=align), size), loaded, strict=True
    ):
        memory.store(access, machine.lanes[owners], _stepped(machine, target, owners, offsets), values, copying=True)


def fill(machine: Machine, writing: Access, target: Array, byte: Array, size: Array) -> None:
    for access, owners, offsets in _pieces(machine, writing, size):
        word = spread(byte, len(machine.lanes))[owners].repeat(access.unit).view(UNSIGNED[access.unit])
        machine.memory.store(access, machine.lanes[owners], _stepped(machine, target, owners, offsets), [word])


@dataclass
class _Reader:
    """Reads memory for some lanes, on behalf of a call."""

    machine: Machine
    loc: Location
    lanes: Array

    def numbers(self, address: Array, size: int) -> list[int]:
        access = Access(self.loc, "reads", spaces.GENERIC, size, size, size)
        held = self.machine.memory.load(access, self.lanes, address)[0]
        found: list[int] = spread(
            self.machine.memory.use(held, self.lanes, "the output", self.loc), len(self.lanes)
        ).tolist()
        return found

    def strings(self, address: Array, limits: list[int] | None = None) -> list[bytes]:
        """Each lane's string, which need not end if it has its limit's length."""
        texts = [bytearray() for _ in self.lanes]
        access = Access(self.loc, "reads", spaces.GENERIC, 1, 1, 1)
        address, bounds = spread(address, len(texts)), np.array(limits or [-1] * len(texts))
        going, length = np.flatnonzero(bounds != 0), 0
        while len(going):
            found = plain(self.machine.memory.load(access, self.lanes[going], address[going] + length)[0])
            for position, byte in zip(going.tolist(), found.tolist(), strict=True):
                texts[position].append(byte)
            length += 1
            going = going[(found != 0) & (bounds[going] != length)]
        return [bytes(text).removesuffix(b"\0") for text in texts]


def _format_integer(flags: str, precision: int, letter: str, value: int) -> tuple[str, str]:
    """The prefix and the digits, which zero padding goes between."""
    digits = format(abs(value), letter if letter in "oxX" else "d") if value or precision else ""
    digits = digits.zfill(precision)
    if letter in "di":
        return "-" if value < 0 else "+" if "+" in flags else " " * (" " in flags), digits
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        return "", "0" + digits
    return "0" + letter if "#" in flags and letter in "xX" and value else "", digits


def _hexadecimal(value: float, precision: int, keeps_point: bool) -> str:
    parts = re.fullmatch(r"(-?0x)(\w)\.(\w+)(p.*)", value.hex())
    if parts is None:
        return value.hex()
    start, whole, fraction, exponent = parts.groups()
    if precision < 0:
        fraction = fraction.rstrip("0")
    elif precision < len(fraction):
        digits = f"{round(Fraction(int(whole + fraction, 16), 16 ** (len(fraction) - precision))):0{precision + 1}x}"
        whole, fraction = digits[0], digits[1:]
    fraction = fraction.ljust(precision, "0")
    return f"{start}{whole}{'.' * (keeps_point or bool(fraction))}{fraction}{exponent}"


def _format_real(flags: str, precision: int, letter: str, value: float) -> tuple[str, str]:
    if letter in "aA":
        text = _hexadecimal(value, precision, "#" in flags)
        text = text.upper() if letter == "A" else text
    else:
        text = f"%{'#' * ('#' in flags)}.{6 if precision < 0 else precision}{letter}" % value
    sign, text = "-" if text[0] == "-" else "+" if "+" in flags else " " * (" " in flags), text.removeprefix("-")
    return (sign + text[:2], text[2:]) if text[:2] in ("0x", "0X") else (sign, text)


def _format(flags: str, width: int, precision: int, letter: str, value: int | float | bytes) -> bytes:
    if isinstance(value, bytes):
        text = value
    else:
        if isinstance(value, float):
            prefix, digits = _format_real(flags, precision, letter, value)
            zeros = digits[0].isdigit()
        else:
            prefix, digits = _format_integer(flags, precision, letter, value)
            zeros = precision < 0
        if zeros and "0" in flags and "-" not in flags:
            digits = digits.rjust(width - len(prefix), "0")
        text = (prefix + digits).encode()
    return text.ljust(abs(width)) if "-" in flags or width < 0 else text.rjust(width)


class _Printer:
    """Formats for lanes that have one format string. Each argument lies at the next multiple of its size."""

    def __init__(self, reader: _Reader, arguments: Array) -> None:
        self.reader = reader
        self.arguments = arguments
        self.offset = 0
        self.count = 0

    def _next(self, size: int, bits: int = 0, signed: bool = False) -> list[int]:
        start, bits = align_up(self.offset, size), bits or 8 * size
        self.offset, self.count = start + size, self.count + 1
        top = signed << bits - 1
        return [((n & (1 << bits) - 1) ^ top) - top for n in self.reader.numbers(self.arguments + start, size)]

    def _amount(self, given: bytes | None, default: int) -> list[int]:
        if given == b"*":
            return [max(min(number, 1 << 20), -1 << 20) for number in self._next(4, signed=True)]
        return [default if given is None else int(given or 0)] * len(self.reader.lanes)

    def convert(self, match: re.Match[bytes]) -> list[bytes]:
        flags, length, letter = match[1].decode(), match[4] or b"", match[5].decode()
        if letter == "%":
            return [b"%"] * len(self.reader.lanes)
        widths, precisions, pointer = self._amount(match[2], 0), self._amount(match[3], -1), self.arguments.itemsize
        values: list[int] | list[float] | list[bytes]
        if letter == "s":
            values = self.reader.strings(np.array(self._next(pointer), self.arguments.dtype), precisions)
        elif letter == "c":
            values = [bytes([number]) for number in self._next(4, 8)]
        elif letter == "p":
            values = [f"{number:#x}".encode() if number else b"(nil)" for number in self._next(pointer)]
        elif letter in "diouxX":
            size = 8 if length in (b"ll", b"j") else pointer if length in (b"l", b"z", b"t") else 4
            values = self._next(size, {b"h": 16, b"hh": 8}.get(length, 0), letter in "di")
        else:
            values = [struct.unpack("<d", number.to_bytes(8, "little"))[0] for number in self._next(8)]
        return [_format(flags, widths[at], precisions[at], letter, values[at]) for at in range(len(values))]


def _print(machine: Machine, loc: Location, template: Array, arguments: Array) -> list[Array]:
    count = len(machine.lanes)
    lines, results = [b""] * count, np.zeros(count, np.uint32)
    for address, chosen in groups(spread(template, count)):
        text = _Reader(machine, loc, machine.lanes[chosen[:1]]).strings(np.array([address], template.dtype))[0]
        printer = _Printer(_Reader(machine, loc, machine.lanes[chosen]), spread(arguments, count)[chosen])
        columns, done = [], 0
        for match in _CONVERSION.finditer(text):
            columns += [[text[done : match.start()]] * len(chosen), printer.convert(match)]
            done = match.end()
        for position, *parts in zip(chosen.tolist(), *columns, strict=True):
            lines[position] = b"".join(parts) + text[done:]
        results[chosen] = printer.count
    machine.launch.write(b"".join(lines).decode(errors="replace"))
    return [results]


def _fail_assertion(machine: Machine, loc: Location, text: Array, file: Array, line: Array, *rest: Array) -> None:
    reader = _Reader(machine, loc, machine.lanes[:1])
    condition, name = (reader.strings(address[:1])[0].decode(errors="replace") for address in (text, file))
    raise machine.batch.fault("trap", loc, machine.lanes[0], f"fails the assertion '{condition}' at {name}:{line[0]}")


def _allocate(machine: Machine, loc: Location, sizes: Array) -> list[Array]:
    addresses, found, machine.memory.changed = machine.memory.addresses, [], True
    for lane, size in zip(machine.lanes.tolist(), spread(sizes, len(machine.lanes)).tolist(), strict=True):
        if addresses.heap_bytes + size > HEAP_BYTES:
            found.append(0)
            continue
        label = f"memory that {machine.batch.name(lane)} allocated"
        region = addresses.add(label, spaces.GLOBAL, size, 1, addresses.heap)
        region.hold(np.zeros(size, np.uint8))
        addresses.heap_bytes += size
        addresses.allocations[region.start] = region
        found.append(region.start)
    return [np.array(found, UNSIGNED[addresses.pointer_bits // 8])]


def _free(machine: Machine, loc: Location, pointers: Array) -> None:
    addresses, machine.memory.changed = machine.memory.addresses, True
    for lane, pointer in zip(machine.lanes.tolist(), spread(pointers, len(machine.lanes)).tolist(), strict=True):
        region = addresses.allocations.pop(pointer, None)
        if region is not None:
            addresses.heap_bytes -= region.size
            region.label, region.size = f"freed {region.label}", 0
            region.hold()
        elif pointer:
            what = f"frees address {pointer:#x}, which malloc did not give or which is already freed"
            raise machine.batch.fault("out-of-bounds", loc, lane, what)


def trap(what: str) -> Callable[..., None]:
    def stop(machine: Machine, loc: Location, *ignored: Array) -> None:
        raise machine.batch.fault("trap", loc, machine.lanes[0], what)

    return stop


ROUTINES: Final[dict[str, tuple[str, Callable[..., list[Array] | None]]]] = {
    "vprintf": ("i: p p", _print),
    "printf": ("i: p p", _print),
    "__assertfail": (": p p i p p", _fail_assertion),
    "__assert_fail": (": p p i p", _fail_assertion),
    "malloc": ("p: p", _allocate),
    "free": (": p", _free),
    "abort": (":", trap("calls abort")),
    "__cxa_pure_virtual": (":", trap("calls a pure virtual function")),
    BAD_CALL: (":", trap("calls through a pointer to no function of the call's type")),
}
"""Each has its signature, in which "i" is 32 bits and "p" as wide as a pointer. It takes the machine and the place."""
