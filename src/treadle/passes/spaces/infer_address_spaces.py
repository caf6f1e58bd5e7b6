"""Address-space inference: an access through a flat pointer that can only point into one space goes through that space.

The flat addresses form a graph of getelementptrs, phis and selects, whose leaves are casts from a space, pointers whose
space the target knows, and pointers of which nothing is known. Spaces flow from the leaves, and the part of the graph
that has a single space is rebuilt in it.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.pointers import COPIES, FILLS
from treadle.analysis.target_info import TargetInfo
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, Undef
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.passes.utilities.edits import erase_if_unused

_ANY: Final = -1  # nothing has flowed here yet


def infer_address_spaces(function: Function, context: Context) -> bool:
    if context.target.flat_space < 0:
        return False
    changed = remove_unreachable(function)
    return _Inference(function, context.target).run() or changed


def _sources(pointer: Value) -> list[Value]:
    """The pointers that one is computed from. A leaf has none."""
    opcode = pointer.opcode
    if opcode == op.GEP or opcode == op.BITCAST:
        return pointer.operands[:1] if pointer.operands[0].type is pointer.type else []
    return pointer.operands if opcode == op.PHI else pointer.operands[1:] if opcode == op.SELECT else []


def spaces_of(work: list[Value], target: TargetInfo) -> dict[Value, int]:
    """The one space of each of these flat pointers and of their sources, or else the flat space. Uses up the list."""
    spaces: dict[Value, int] = {}
    dependants: dict[Value, list[Value]] = {}
    changed: list[Value] = []
    while work:
        pointer = work.pop()
        if pointer not in spaces:
            sources = _sources(pointer)
            spaces[pointer] = _ANY if sources else _leaf_space(pointer, target)
            if spaces[pointer] != _ANY:
                changed.append(pointer)
            for source in sources:
                dependants.setdefault(source, []).append(pointer)
                work.append(source)
    while changed:
        pointer = changed.pop()
        for dependant in dependants.get(pointer, []):
            old = spaces[dependant]
            if old != spaces[pointer] and old != target.flat_space:
                spaces[dependant] = spaces[pointer] if old == _ANY else target.flat_space
                changed.append(dependant)
    return spaces


def _leaf_space(pointer: Value, target: TargetInfo) -> int:
    if pointer.opcode == op.ADDRSPACECAST:
        return pointer.operands[0].type.space
    if isinstance(pointer, Undef):
        return _ANY
    assumed = -1 if op.is_terminator(pointer.opcode) else target.assumed_space(pointer)
    return target.flat_space if assumed < 0 else assumed


class _Inference:
    def __init__(self, function: Function, target: TargetInfo) -> None:
        self.function = function
        self.module = function.module
        self.target = target
        self.flat = target.flat_space
        self.spaces: dict[Value, int] = {}
        self.rebuilt: dict[Value, Value] = {}

    def run(self) -> bool:
        instructions = [inst for block in dominators_of(self.function).order for inst in block.instructions()]
        uses = self._address_uses(instructions)
        self.spaces = spaces_of([user.operands[index] for user, index in uses], self.target)
        wanted = [(user, index) for user, index in uses if self._can_rewrite(user, index)]
        if not wanted:
            return False
        needed = self._needed([user.operands[index] for user, index in wanted])
        old = [inst for inst in instructions if inst in needed]
        self._rebuild(old)
        for user, index in wanted:
            self._rewrite(user, index)
        for inst in old:
            if inst.opcode == op.PHI and _sources(inst):
                self._retire(inst)
        for inst in [user for user, _ in wanted if user.opcode == op.ADDRSPACECAST] + old[::-1]:
            erase_if_unused(inst)
        return True

    def _address_uses(self, instructions: list[Instruction]) -> list[tuple[Instruction, int]]:
        found: list[tuple[Instruction, int]] = []
        flat = types.pointer(self.flat)
        for inst in instructions:
            opcode, first, last = inst.opcode, 0, 0
            if opcode == op.STORE:
                first = last = 1
            elif opcode == op.CALL:
                name = intrinsic_name(inst)
                last = 1 if name in COPIES else 0 if name in FILLS else -1
            elif opcode != op.LOAD and opcode != op.ATOMIC_RMW and opcode != op.CMPXCHG and opcode != op.ADDRSPACECAST:
                continue
            for index in range(first, last + 1):
                if inst.operands[index].type is flat:
                    found.append((inst, index))
        return found

    def _can_rewrite(self, user: Instruction, index: int) -> bool:
        pointer = user.operands[index]
        space = self.spaces[pointer]
        if space == _ANY or space == self.flat:
            return False
        if user.opcode == op.ADDRSPACECAST:
            return space == user.type.space and (pointer.opcode == op.ADDRSPACECAST or bool(_sources(pointer)))
        return self.target.allows_access(user, space)

    def _needed(self, work: list[Value]) -> set[Value]:
        needed: set[Value] = set()
        while work:
            pointer = work.pop()
            if pointer not in needed and self.spaces[pointer] != _ANY:
                needed.add(pointer)
                work += _sources(pointer)
        return needed

    def _rebuild(self, old: list[Instruction]) -> None:
        """`old` is in reverse postorder, so only a phi can come before one of its sources."""
        phis: list[tuple[Instruction, Instruction]] = []
        for inst in old:
            sources, space = _sources(inst), self.spaces[inst]
            if not sources:
                continue
            operands: list[Value] = [] if inst.opcode == op.PHI else inst.operands.copy()
            if inst.opcode != op.PHI:
                start = 1 if inst.opcode == op.SELECT else 0
                operands[start : start + len(sources)] = [self._in_space(source, space) for source in sources]
            made = inst.copy(operands)
            made.type, made.flags = types.pointer(space), self._flags(inst, space)
            inst.block.insert(made, inst)
            self.rebuilt[inst] = made
            if inst.opcode == op.PHI:
                phis.append((inst, made))
        for inst, made in phis:
            for source in inst.operands:
                made.add_operand(self._in_space(source, made.type.space))

    def _flags(self, gep: Value, space: int) -> int:
        """An offset that does not wrap in a wide pointer may wrap in a narrow one, unless it stays in its object."""
        layout = self.module.layout
        return gep.flags if layout.index_type(space) is layout.index_type(self.flat) else gep.flags & op.INBOUNDS

    def _in_space(self, pointer: Value, space: int) -> Value:
        found = self.rebuilt.get(pointer)
        if found is not None:
            return found
        constants, type = self.module.constants, types.pointer(space)
        if pointer.opcode == op.ADDRSPACECAST:
            return pointer.operands[0]
        if self.spaces[pointer] == _ANY:
            return constants.undef(type)
        if not isinstance(pointer, Constant):
            found = self._cast_after(pointer, type)
        elif _sources(pointer):
            operands = [self._in_space(pointer.operands[0], space), *pointer.operands[1:]]
            found = constants.expression(
                pointer.opcode, type, operands, self._flags(pointer, space), pointer.source_type
            )
        else:
            found = constants.expression(op.ADDRSPACECAST, type, [pointer])
        self.rebuilt[pointer] = found
        return found

    def _cast_after(self, pointer: Value, type: types.Type) -> Value:
        builder = Builder.before(self.function.entry.first_non_phi())
        if isinstance(pointer, Instruction):
            builder.move_after(pointer)
            if builder.position is not None and op.is_pad(builder.position.opcode):
                builder.move_after(builder.position)
        return builder.cast(op.ADDRSPACECAST, pointer, type)

    def _rewrite(self, user: Instruction, index: int) -> None:
        pointer = user.operands[index]
        new = self._in_space(pointer, self.spaces[pointer])
        if user.opcode == op.ADDRSPACECAST:
            user.replace_uses(new)
            return
        user.set_operand(index, new)
        if user.opcode == op.CALL:
            name = intrinsic_name(user)
            overloads = [user.operands[each].type for each in ((0, 1, 2) if name in COPIES else (0, 2))]
            callee = self.module.intrinsic(name, overloads)
            user.set_operand(len(user.operands) - 1, callee)
            user.source_type = callee.value_type
            attributes = user.site.attributes  # zero may be a real address in the new space
            user.site = user.site.with_attributes(
                attributes.with_parameter(index, attributes.parameter(index).without("nonnull"))
            )

    def _retire(self, phi: Instruction) -> None:
        """What still needs a flat phi gets a cast of the new one, so that a loop does not carry both."""
        if phi.parent is None or phi.block.first_non_phi().opcode == op.CATCH_SWITCH:
            return
        cast = self._cast_after(self.rebuilt[phi], phi.type)
        phi.replace_uses(cast)
        erase_if_unused(phi)
        erase_if_unused(cast)


INFER_ADDRESS_SPACES: Final = Pass(
    "infer-address-spaces", "access memory through specific address spaces", infer_address_spaces
)
