"""Attribute groups, both ways. The IR holds an attribute's argument as text, and bitcode as numbers."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

from treadle.errors import UnsupportedError
from treadle.formats.bitstream.reader import Entry
from treadle.formats.bitstream.writer import rotate
from treadle.formats.llvm.bitcode.numbers import read_range, write_range
from treadle.ir.attributes import ACCESSES, STRING, Argument, Attributes, memory_accesses
from treadle.ir.constants import wrap
from treadle.ir.tables.attributes import ATTRIBUTES
from treadle.ir.types import Type

FUNCTION_INDEX: Final = 0xFFFFFFFF
_NAMES: Final = {kind.code: kind.name for kind in ATTRIBUTES.values()}
_PLAIN: Final = 0
_NUMBER: Final = 1
_KEY: Final = 3
_KEY_AND_VALUE: Final = 4
_UNTYPED: Final = 5
_TYPED: Final = 6
_RANGE: Final = 7
_RANGES: Final = 8

_LOCATIONS: Final = ["argmem", "inaccessiblemem", "errnomem", "", "target_mem0", "target_mem1"]
_MASKS: Final = {
    "nofpclass": {
        "all": 1023, "nan": 3, "snan": 1, "qnan": 2, "inf": 516, "ninf": 4, "pinf": 512, "zero": 96, "nzero": 32,
        "pzero": 64, "sub": 144, "nsub": 16, "psub": 128, "norm": 264, "nnorm": 8, "pnorm": 256,
    },
    "allockind": {"alloc": 1, "realloc": 2, "free": 4, "uninitialized": 8, "zeroed": 16, "aligned": 32},
    "captures": {"address": 3, "address_is_null": 1, "provenance": 12, "read_provenance": 4, "none": 0},
    "uwtable": {"sync": 1, "async": 2},
}  # fmt: skip
_OLD_BITS: Final = (
    "zeroext signext noreturn inreg sret nounwind noalias byval nest readnone readonly noinline alwaysinline optsize "
    "ssp sspreq - - - - - nocapture noredzone noimplicitfloat naked inlinehint - - - returns_twice uwtable nonlazybind "
    "sanitize_address minsize noduplicate sspstrong sanitize_thread sanitize_memory nobuiltin returned cold"
).split()


def _words(name: str, number: int) -> list[str]:
    words: list[str] = []
    for word, mask in _MASKS[name].items():
        if mask and number & mask == mask:
            words.append(word)
            number &= ~mask
    return words


def _spell_memory(number: int) -> str:
    accesses = [number >> 2 * index & 3 for index in range(len(_LOCATIONS))]
    if number >> 56 == 0:  # before LLVM 21, errno had no bits of its own
        accesses = [*accesses[:3], accesses[2], 0, 0]
    default = accesses[3]
    parts = [
        f"{place}: {ACCESSES[access]}" for place, access in zip(_LOCATIONS, accesses, strict=True) if access != default
    ]
    return ", ".join([ACCESSES[default], *parts] if default or not parts else parts)


def _spell(name: str, number: int) -> Argument:
    high, low = number >> 32, number & 0xFFFFFFFF
    if name == "memory":
        return _spell_memory(number)
    if name == "captures":
        other, result = [", ".join(_words(name, part)) or "none" for part in (number >> 4, number & 15)]
        return other if other == result else f"ret: {result}" if other == "none" else f"{other}, ret: {result}"
    if name == "allocsize":
        return str(high) if low == 0xFFFFFFFF else f"{high}, {low}"
    if name == "vscale_range":
        return f"{high}, {low}"
    if name == "uwtable":
        return "sync" if number == 1 else None
    if name == "allockind":
        return '"' + ",".join(_words(name, number)) + '"'
    return " ".join(_words(name, number)) if name == "nofpclass" else number


def _mask(name: str, text: str) -> int:
    number = 0
    for word in re.findall(r"\w+", text):
        if word in _MASKS[name]:
            number |= _MASKS[name][word]
        elif name == "nofpclass" and word.isdecimal():
            number |= int(word)
        else:
            raise UnsupportedError(f"{name}({text}) has no form in bitcode")
    return number


def _number(name: str, text: str, version: int) -> int:
    if name == "memory":
        accesses = memory_accesses(text)
        if not all(place in _LOCATIONS for place in accesses):
            raise UnsupportedError(f"memory({text}) has no form in bitcode")
        places = _LOCATIONS if version >= 21 else ["argmem", "inaccessiblemem", ""]
        packed = sum([accesses.get(place, accesses[""]) << 2 * index for index, place in enumerate(places)])
        return packed | int(version >= 21) << 56
    if name == "captures":
        other, named, result = text.partition("ret:")
        return _mask(name, other) << 4 | _mask(name, result if named else other)
    if name in _MASKS:
        return _mask(name, text)
    numbers = integers(name, text, (1, 2))
    return numbers[0] << 32 | (numbers[-1] if len(numbers) == 2 or name == "vscale_range" else 0xFFFFFFFF)


def integers(name: str, text: str, counts: tuple[int, ...]) -> list[int]:
    """The numbers in the argument of `name`. `counts` says how many there may be, unless it is empty."""
    numbers = [int(digits) for digits in re.findall(r"-?\d{1,2000}", text)]
    if (counts and len(numbers) not in counts) or (name in ("allocsize", "vscale_range") and min(numbers) < 0):
        raise UnsupportedError(f"{name}({text}) has no form in bitcode")
    return numbers


def _terminated(record: Entry) -> str:
    if 0 not in record.operands[record.at :]:
        raise record.error("an attribute's string has no end")
    return record.text(record.operands.index(0, record.at) + 1 - record.at)[:-1]


def read_group(record: Entry, type_at: Callable[[Entry], Type]) -> dict[str, Argument]:
    """The rest of a group's record. A type attribute from before they had types is left without an argument."""
    items: dict[str, Argument] = {}
    while record.left():
        form = record.take()
        if form == _KEY or form == _KEY_AND_VALUE:
            key = STRING + _terminated(record)
            items[key] = _terminated(record) if form == _KEY_AND_VALUE else ""
            continue
        code = record.take()
        name = _NAMES.get(code)
        if name is None:
            raise UnsupportedError(f"the attribute numbered {code} is unknown", record.place())
        argument = ATTRIBUTES[name].argument
        if (form == _PLAIN and (argument in ("", "type") or name == "uwtable")) or (
            form == _UNTYPED and argument == "type"
        ):
            items[name] = None
        elif form == _NUMBER and argument in ("number", "text") and name not in ("range", "initializes"):
            items[name] = _spell(name, record.take())
        elif form == _TYPED and argument == "type":
            items[name] = type_at(record)
        elif form == _RANGE and name == "range":
            bits = record.take()
            items[name] = f"i{bits} {read_range(record, bits)}"
        elif form == _RANGES and name == "initializes":
            count, bits = record.take(), record.take()
            items[name] = ", ".join([f"({read_range(record, bits)})" for _ in range(count)])
        else:
            raise record.error(f"the attribute '{name}' has an argument of the wrong kind")
    return items


def read_old_group(bits: int) -> dict[str, Argument]:
    """Before LLVM 3.3, a set was one number."""
    align, flags = bits >> 16 & 0xFFFF, bits >> 32 << 21 | bits & 0xFFFF
    items: dict[str, Argument] = {name: None for at, name in enumerate(_OLD_BITS) if flags >> at & 1 and name != "-"}
    if align:
        items["align"] = align
    if flags >> 26 & 7:
        items["alignstack"] = 1 << ((flags >> 26 & 7) - 1)
    return items


def write_group(attributes: Attributes, type_id: Callable[[Type], int], version: int) -> list[int]:
    operands: list[int] = []
    for name, argument in attributes.items.items():
        if name.startswith(STRING):
            strings = [name[1:], str(argument)] if argument else [name[1:]]
            if "\0" in "".join(strings):
                raise UnsupportedError(f"the attribute {name[1:]!r} holds a zero byte, which bitcode cannot")
            operands.append(_KEY_AND_VALUE if argument else _KEY)
            operands += list("\0".join([*strings, ""]).encode("utf-8", "surrogateescape"))
            continue
        kind = ATTRIBUTES.get(name)
        if kind is None:
            raise UnsupportedError(f"the attribute '{name}' is unknown, and so has no number in bitcode")
        if argument is None:
            operands += [_PLAIN, kind.code]
        elif isinstance(argument, Type):
            operands += [_TYPED, kind.code, type_id(argument)]
        elif isinstance(argument, int):
            operands += [_NUMBER, kind.code, argument]
        elif name == "range":
            bits, low, high = integers(name, argument, (3,))
            operands += [_RANGE, kind.code, bits, *write_range(low, high, bits)]
        elif name == "initializes":
            bounds = integers(name, argument, ())
            operands += [_RANGES, kind.code, len(bounds) // 2, 64, *[rotate(wrap(bound, 64)) for bound in bounds]]
        else:
            operands += [_NUMBER, kind.code, _number(name, argument, version)]
    return operands
