"""Takes the constants out of addresses, where the access itself can add them.

`a[i + 1]` and `a[i + 2]` become `p + 4` and `p + 8` with one `p`. Of the terms that remain, those that loops can hoist
are added first, and then those that most addresses share. Where a pointer takes one register, as in shared memory, an
index is also parted into what its loop changes and what it does not.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.known_bits import is_non_negative, known_bits
from treadle.analysis.pointers import object_of
from treadle.analysis.variance import loop_depths
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt, wrap
from treadle.ir.module import Function
from treadle.ir.types import I8
from treadle.ir.values import Instruction, Use, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.edits import erase_if_unused

_MAX_DEPTH: Final = 6
_MAX_TERMS: Final = 8
_MAX_ALIKE: Final = 4
_MAX_SCALE: Final = 1 << 30

# How an integer is widened to an address.
_WHOLE: Final = 0
_SIGNED: Final = 1
_UNSIGNED: Final = 2
_NO_WRAP: Final = [0, op.NSW, op.NUW]


class _Sum:
    """`constant`, plus for each term its value, widened in that way, times its scale."""

    __slots__ = ("constant", "terms")

    def __init__(self, constant: int, terms: list[tuple[Value, int, int]]) -> None:
        self.constant = constant
        self.terms = terms

    def times(self, factor: int) -> _Sum:
        return _Sum(self.constant * factor, [(value, how, scale * factor) for value, how, scale in self.terms])

    def plus(self, other: _Sum) -> _Sum:
        terms = self.terms.copy()
        for value, how, scale in other.terms:
            for index in range(len(terms)):
                if terms[index][0] is value and terms[index][1] == how:
                    scale += terms.pop(index)[2]
                    break
            if scale:
                terms.append((value, how, scale))
        return _Sum(self.constant + other.constant, terms)


def split_offsets(function: Function, context: Context) -> bool:
    if not context.target.is_gpu:
        return False
    changed = remove_unreachable(function)
    return _Splitting(function, context).run() or changed


class _Splitting:
    def __init__(self, function: Function, context: Context) -> None:
        self.target = context.target
        self.module = function.module
        self.dominators = dominators_of(function)
        self.order: dict[Instruction, int] = {}  # of the addresses, within each block
        self.depths = loop_depths(function)
        self.is_parting = False  # whether the address in hand is parted by loops too
        self.sums: dict[tuple[Value, int, bool], _Sum] = {}
        self.shares: dict[object, int] = {}  # how many addresses have each base and term
        self.addresses: dict[Value, tuple[Value, _Sum]] = {}  # each getelementptr, as a base and what is added to it
        self.made: dict[object, list[Instruction]] = {}  # by base and term

    def run(self) -> bool:
        accessed: list[Instruction] = []
        for block in self.dominators.preorder():
            inst = block.first
            while inst is not None:
                if inst.opcode == op.GEP:
                    self.order[inst] = len(self.order)
                    if self._analyse(inst) and any(_is_final(use) for use in inst.uses):
                        accessed.append(inst)
                inst = inst.next
        for gep in accessed:
            base, total = self.addresses[gep]
            for term in total.terms if len(total.terms) > 1 else []:
                self.shares[base, term] = self.shares.get((base, term), 0) + 1
        for gep in accessed:
            self._rewrite(gep)
        for gep in accessed:
            erase_if_unused(gep)
        return bool(accessed)

    def _analyse(self, gep: Value) -> bool:
        """Says whether the address could be better than it is."""
        layout = self.module.layout
        steps = None if gep.type.is_vector else layout.offsets(gep)
        if steps is None:
            return False
        width, total = layout.index_type(gep.type.space).bits, _Sum(steps.constant, [])
        is_tidy = True
        self.is_parting = bool(steps.indices) and gep in self.depths and self._is_small(gep)
        for position in range(len(steps.indices)):
            index = steps.indices[position]
            if index.type.bits > width:
                return False
            part = self._sum(index, _WHOLE if index.type.bits == width else _SIGNED, 0)
            total = total.plus(part.times(steps.scales[position]))
            is_tidy = is_tidy and len(part.terms) == 1 and part.terms[0][2] == 1
        is_tidy = is_tidy and (total.constant == 0 or not total.terms)
        base = gep.operands[0]
        if base.opcode == op.GEP and base not in self.addresses and not isinstance(base, Instruction):
            self._analyse(base)
        inner = self.addresses.get(base)
        if inner is not None:
            is_tidy = is_tidy and (inner[1].constant == 0 or not (total.terms or inner[1].terms))
            base, total = inner[0], inner[1].plus(total)
        if len(total.terms) > _MAX_TERMS or not all(abs(term[2]) <= _MAX_SCALE for term in total.terms):
            return False
        total.constant = wrap(total.constant, width)
        self.addresses[gep] = (base, total)
        if is_tidy and len(steps.indices) == 1 == len(total.terms) and not total.constant and inner is None:
            value, how, scale = total.terms[0]
            if isinstance(gep, Instruction) and _only_widens(steps.indices[0], value):
                self.made.setdefault((base, value, how, scale), []).append(gep)
        return not is_tidy and self.target.is_legal_address(gep.type.space, False, total.constant, True, 0)

    def _is_small(self, pointer: Value) -> bool:
        base = object_of(pointer)
        return base is not None and self.target.is_small_object(base)

    def _mixes_loops(self, first: _Sum, second: _Sum) -> bool:
        return self.is_parting and len({self.depths.get(term[0], 0) for term in first.terms + second.terms}) > 1

    def _sum(self, value: Value, how: int, depth: int) -> _Sum:
        """It is taken apart only as far as there is something to gain."""
        if isinstance(value, ConstantInt):
            return _Sum(value.unsigned if how == _UNSIGNED else value.value, [])
        found = self.sums.get((value, how, self.is_parting))
        if found is None:
            found = self._parts(value, how, depth + 1) if depth < _MAX_DEPTH else None
            if found is None or len(found.terms) > _MAX_TERMS:
                is_either = how == _UNSIGNED and is_non_negative(value)
                found = _Sum(0, [(value, _SIGNED if is_either else how, 1)])
            self.sums[value, how, self.is_parting] = found
        return found

    def _parts(self, value: Value, how: int, depth: int) -> _Sum | None:
        opcode = value.opcode
        if opcode == op.ZEXT or (opcode == op.SEXT and how != _UNSIGNED):
            source = value.operands[0]
            if opcode == op.ZEXT and value.flags & op.NNEG and source.flags & op.NSW:
                return self._sum(source, _SIGNED, depth)
            return self._sum(source, _SIGNED if opcode == op.SEXT else _UNSIGNED, depth)
        if opcode == op.SUB:
            subtracted = value.operands[1]
            if not (isinstance(subtracted, ConstantInt) or self.is_parting):
                return None
            first, second = self._sum(value.operands[0], how, depth), self._sum(subtracted, how, depth)
            gains = not second.terms or self._mixes_loops(first, second)
            return first.plus(second.times(-1)) if gains and (how == _WHOLE or value.flags & _NO_WRAP[how]) else None
        if opcode != op.ADD and opcode != op.OR and opcode != op.MUL and opcode != op.SHL:
            return None
        left, right = value.operands[0], value.operands[1]
        if opcode == op.ADD or opcode == op.OR:
            first, second = self._sum(left, how, depth), self._sum(right, how, depth)
            gains = first.constant != 0 or second.constant != 0 or self._mixes_loops(first, second)
            return first.plus(second) if gains and _distributes(value, how) else None
        if not isinstance(right, ConstantInt) or right.value <= 0 or (opcode == op.SHL and right.value > 30):
            return None
        inner = self._sum(left, how, depth)
        if (not inner.constant and len(value.uses) > 1 and how == _WHOLE) or not _distributes(value, how):
            return None
        return inner.times(right.value if opcode == op.MUL else 1 << right.value)

    def _rewrite(self, gep: Instruction) -> None:
        address, total = self.addresses[gep]
        builder, index_type = Builder.before(gep), self.module.layout.index_type(gep.type.space)
        terms = total.terms
        if len(terms) > 1:
            keys = [(self.depths.get(term[0], 0), -self.shares[address, term], _age(term[0])) for term in terms]
            terms = [terms[index] for index in sorted(range(len(terms)), key=keys.__getitem__)]
        for value, how, scale in terms:
            alike = self.made.setdefault((address, value, how, scale), [])
            known = self._available(alike, gep)
            if known is not None:
                known.flags, address = 0, known  # it may now be out of bounds until the constant is added
                continue
            index = builder.resize(value, index_type) if how == _UNSIGNED else value
            if scale < 0:
                index = builder.binary(op.SUB, builder.integer(index_type, 0), builder.resize(index, index_type, True))
            address = builder.gep(self.module.types.array(I8, abs(scale)) if abs(scale) > 1 else I8, address, [index])
            if isinstance(address, Instruction):
                alike.append(address)
                self.order[address] = self.order[gep]
        gep.replace_uses(builder.offset(address, total.constant, 0, gep.name))

    def _available(self, alike: list[Instruction], at: Instruction) -> Instruction | None:
        for other in alike[-_MAX_ALIKE:]:
            if self.order[other] <= self.order[at] and self.dominators.dominates(other.block, at.block):
                return other
        return None


def _is_final(use: Use) -> bool:
    """Whether it is an access, or hands the address to assembly or an intrinsic, where a constant is as free."""
    opcode = use.user.opcode
    return use.is_address() or opcode == op.CALL or opcode == op.ADDRSPACECAST or opcode == op.PTRTOINT


def _age(value: Value) -> int:
    return value.block.number if isinstance(value, Instruction) else -1


def _only_widens(index: Value, value: Value) -> bool:
    """Whether an index is poison only where the value is."""
    if index.opcode == op.SEXT or index.opcode == op.ZEXT:
        return index.operands[0] is value and (not index.flags or is_non_negative(value))
    return index is value


def _distributes(value: Value, how: int) -> bool:
    """Whether widening the result gives the same as a sum or product of the widened operands."""
    opcode, bits = value.opcode, value.type.bits
    if value.flags & op.DISJOINT:
        return True
    if opcode != op.OR and (how == _WHOLE or value.flags & _NO_WRAP[how]):
        return True
    mask = (1 << bits) - 1
    left, right = ~known_bits(value.operands[0])[0] & mask, ~known_bits(value.operands[1])[0] & mask
    if opcode == op.OR:
        return not left & right
    most = left + right if opcode == op.ADD else left * right if opcode == op.MUL else left << right
    return most <= (mask >> 1 if how == _SIGNED else mask)


SPLIT_OFFSETS: Final = Pass(
    "separate-const-offset-from-gep", "leave the constant parts of addresses to their accesses", split_offsets
)
