"""The walk shared by the passes that replace each value of an illegal type with parts of legal ones.

What a pass does not rewrite, such as an argument or a call, keeps its type. Such a value is opened into parts just
after it is made, and parts are closed into a value just before such an instruction needs them.
"""

from __future__ import annotations

from treadle.analysis.dominators import dominators_of
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, Undef
from treadle.ir.expander import Expander
from treadle.ir.module import Function
from treadle.ir.types import Type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.legality import Legality
from treadle.passes.utilities.cfg import remove_unreachable


class Rewriter:
    def __init__(self, function: Function, legality: Legality) -> None:
        self.function = function
        self.legality = legality
        self.make = Expander.before(function.entry.terminator)
        self.rewritten: dict[Value, list[Value]] = {}
        self._opened: dict[Value, list[Value]] = {}

    def is_illegal(self, type: Type) -> bool:
        raise NotImplementedError

    def part_types(self, type: Type) -> list[Type]:
        raise NotImplementedError

    def open(self, value: Value) -> list[Value]:
        raise NotImplementedError

    def close(self, parts: list[Value], type: Type) -> Value:
        raise NotImplementedError

    def rewrite(self, inst: Instruction) -> list[Value] | None:
        """The parts of an instruction's result, or None to keep it. A legal value is its own only part."""
        raise NotImplementedError

    def parts(self, value: Value) -> list[Value]:
        if not self.is_illegal(value.type):
            return [value]
        found = self.rewritten.get(value)
        if found is None:
            found = self._opened.get(value)
        if found is not None:
            return found
        make = self.make
        if isinstance(value, Undef):
            return [make.constants.undef(type, value.is_poison) for type in self.part_types(value.type)]
        if isinstance(value, Constant):
            return self.open(value)
        block, position, loc = make.block, make.position, make.loc
        if isinstance(value, Instruction):
            make.move_after(value)
        else:
            make.move_before(self.function.entry.first_non_phi())
        found = self._opened[value] = self.open(value)
        make.block, make.position, make.loc = block, position, loc
        return found

    def run(self) -> bool:
        changed = remove_unreachable(self.function)
        work = [inst for block in dominators_of(self.function).order for inst in block.instructions()]
        replaced: list[Instruction] = []
        for inst in work:
            if self._touches(inst):
                self.make.move_before(inst)
                if self._visit(inst):
                    replaced.append(inst)
        for inst in replaced:
            if inst.opcode == op.PHI:
                self._fill(inst)
        for inst in replaced:
            inst.erase()
        for inst in reversed(self.make.made):
            if not inst.uses and not op.TABLE[inst.opcode].effects:
                inst.erase()
        return changed or bool(replaced) or bool(self.make.made)

    def _touches(self, inst: Instruction) -> bool:
        for operand in inst.operands:
            if self.is_illegal(operand.type):
                return True
        return self.is_illegal(inst.type)

    def _visit(self, inst: Instruction) -> bool:
        parts: list[Value] | None
        if inst.opcode == op.PHI:
            parts = [self.make.phi(type, inst.name) for type in self.part_types(inst.type)]
        elif inst.opcode == op.FREEZE:
            parts = [self.make.unary(op.FREEZE, part) for part in self.parts(inst.operands[0])]
        elif inst.opcode == op.SELECT and not inst.operands[0].type.is_vector:
            first, second = self.parts(inst.operands[1]), self.parts(inst.operands[2])
            parts = [self.make.choose(inst.operands[0], first[index], second[index]) for index in range(len(first))]
        else:
            parts = self.rewrite(inst)
        if parts is None:
            for index, operand in enumerate(inst.operands):
                if operand in self.rewritten:
                    inst.set_operand(index, self.close(self.rewritten[operand], operand.type))
            return False
        if self.is_illegal(inst.type):
            self.rewritten[inst] = parts
        elif parts:
            inst.replace_uses(parts[0])
        return True

    def _fill(self, old: Instruction) -> None:
        phis = self.rewritten[old]
        for position, source in enumerate(old.incoming):
            self.make.move_before(source.terminator)
            for index, part in enumerate(self.parts(old.operands[position])):
                phi = phis[index]
                assert isinstance(phi, Instruction)
                phi.add_incoming(part, source)
