"""Facts about one pointer: what it points into, at what offset, and what is done through it."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.layout import DataLayout, is_scalable
from treadle.ir.module import GlobalVariable, intrinsic_name
from treadle.ir.values import Argument, Instruction, Value

_MAX_STEPS: Final = 24
_MAX_USES: Final = 1024

COPIES: Final = ("llvm.memcpy", "llvm.memmove", "llvm.memcpy.inline")
FILLS: Final = ("llvm.memset", "llvm.memset.inline")
LIFETIME_MARKERS: Final = ("llvm.lifetime.start", "llvm.lifetime.end")


class Address:
    """A pointer as `base + offset + sum(index * scale)`, with each index sign-extended."""

    __slots__ = ("base", "offset", "terms")

    def __init__(self, pointer: Value, layout: DataLayout) -> None:
        self.offset = 0
        self.terms: list[tuple[Value, int]] = []
        for _ in range(_MAX_STEPS):
            if pointer.opcode == op.GEP:
                steps = layout.offsets(pointer)
                if steps is None:
                    break
                self.offset += steps.constant
                for position in range(len(steps.indices)):
                    width = layout.index_type(pointer.type.space).bits
                    self._add_term(steps.indices[position], steps.scales[position], width)
            elif pointer.opcode != op.ADDRSPACECAST:
                break
            pointer = pointer.operands[0]
        self.base = pointer

    def _add_term(self, index: Value, scale: int, width: int) -> None:
        if index.opcode == op.SEXT or (index.opcode == op.ZEXT and index.flags & op.NNEG):
            index = index.operands[0]
        if index.opcode == op.ADD and (index.flags & op.NSW or index.type.bits >= width):
            step = index.operands[1]
            if isinstance(step, ConstantInt):
                self.offset += step.value * scale
                index = index.operands[0]
        self.terms.append((index, scale))


def object_of(pointer: Value) -> Value | None:
    """The one value that a pointer is derived from by offsets, casts, phis and selects, if there is one."""
    found: Value | None = None
    work = [pointer]
    seen: list[Value] = []
    for _ in range(_MAX_STEPS):
        if not work:
            return found
        value = work.pop()
        opcode = value.opcode
        if opcode == op.GEP or opcode == op.ADDRSPACECAST or opcode == op.BITCAST:
            work.append(value.operands[0])
        elif opcode == op.PHI or opcode == op.SELECT:
            if len(value.operands) > _MAX_STEPS:
                return None
            if value not in seen:
                seen.append(value)
                work += value.operands[1:] if opcode == op.SELECT else value.operands
        elif found is None or found is value:
            found = value
        else:
            return None
    return None


def is_by_value(value: Value) -> bool:
    """Whether it is an argument that points to the function's own copy of something."""
    return isinstance(value, Argument) and value.attributes.has("byval")


def is_in_frame(base: Value) -> bool:
    """Whether it is an alloca or a `byval` argument: memory that ends with the call."""
    return base.opcode == op.ALLOCA or is_by_value(base)


def object_size(base: Value, layout: DataLayout) -> int:
    """The size of an alloca, variable or `byval` argument, or -1."""
    count = 1
    if base.opcode == op.ALLOCA:
        length, type = base.operands[0], base.source_type
        if not isinstance(length, ConstantInt):
            return -1
        count = length.unsigned
    elif isinstance(base, GlobalVariable) and not base.is_interposable:
        type = base.value_type
    else:
        copied = base.attributes.type("byval") if isinstance(base, Argument) else None
        if copied is None:
            return -1
        type = copied
    return count * layout.size_of(type) if type.is_sized() and not is_scalable(type) else -1


def known_alignment(address: Address) -> int:
    base, bits = address.base, 1
    if isinstance(base, GlobalVariable):
        bits = base.align or 1
    elif isinstance(base, Argument):
        bits = base.attributes.number("align") or 1
    elif isinstance(base, Instruction) and base.opcode == op.ALLOCA:
        bits = base.align
    bits |= address.offset
    for term in address.terms:
        bits |= term[1]
    return bits & -bits


def is_safe_to_load(pointer: Value, size: int, align: int, layout: DataLayout) -> bool:
    """Whether a load that the program might not make can neither fault nor race with another thread."""
    address = Address(pointer, layout)
    base = address.base
    if address.terms or (isinstance(base, GlobalVariable) and not base.is_constant):
        return False
    return 0 <= address.offset <= object_size(base, layout) - size and known_alignment(address) >= align


# What `usage_of` finds.
READ: Final = 1
WRITTEN: Final = 2
COMPARED: Final = 4
ESCAPES: Final = 8  # and so anything may be done to it
_EVERYTHING: Final = READ | WRITTEN | COMPARED | ESCAPES


def usage_of(root: Value, ignored: Instruction | None = None) -> int:
    """What instructions other than `ignored` do with a pointer, and with those derived from it."""
    usage, budget = 0, _MAX_USES
    work, seen = [root], {root}
    while work:
        uses = work.pop().uses
        budget -= len(uses)
        if budget < 0:
            return _EVERYTHING
        for use in uses:
            user = use.user
            if not isinstance(user, Instruction):
                return _EVERYTHING
            opcode = user.opcode
            if opcode == op.GEP or opcode == op.ADDRSPACECAST or opcode == op.PHI or opcode == op.SELECT:
                if user not in seen:
                    seen.add(user)
                    work.append(user)
            elif user is not ignored:
                usage |= _usage_by(user, use.index)
                if usage & ESCAPES:
                    return usage
    return usage


def _usage_by(user: Instruction, index: int) -> int:
    opcode = user.opcode
    if opcode == op.LOAD or (opcode == op.STORE and index == 1):
        return _EVERYTHING if not user.is_plain_access() else READ if opcode == op.LOAD else WRITTEN
    if opcode == op.ICMP:
        return COMPARED
    if opcode == op.CALL:
        if intrinsic_name(user) in LIFETIME_MARKERS:
            return 0
        if is_plain_transfer(user):
            return READ if index else WRITTEN
        if user.site.attributes.parameter(index).has("byval"):
            return READ
    return _EVERYTHING


def is_plain_transfer(call: Value) -> bool:
    """Whether it is a memcpy, memmove or memset that is not volatile."""
    name = intrinsic_name(call)
    if name not in COPIES and name not in FILLS:
        return False
    volatile = call.operands[3]
    return isinstance(volatile, ConstantInt) and volatile.value == 0


def transfer_size(call: Value) -> int:
    """The length of a memcpy, memmove or memset, or -1 if it is not a constant."""
    length = call.operands[2]
    return length.unsigned if isinstance(length, ConstantInt) else -1
