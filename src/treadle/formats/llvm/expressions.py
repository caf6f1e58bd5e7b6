"""Constant expressions as readers meet them. Those that LLVM has removed become instructions."""

from __future__ import annotations

from typing import Final

from treadle.errors import InvalidIRError, UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir import rules, types
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, ConstantAggregate, ConstantExpr, ConstantFloat, ConstantInt, as_constant
from treadle.ir.fold import fold
from treadle.ir.module import Function, GlobalValue, Module
from treadle.ir.values import Block, Instruction, Value

_KEPT: Final = (
    op.ADD, op.SUB, op.XOR, op.TRUNC, op.PTRTOINT, op.PTRTOADDR, op.INTTOPTR, op.BITCAST, op.ADDRSPACECAST, op.GEP,
    op.EXTRACT_ELEMENT, op.INSERT_ELEMENT, op.SHUFFLE,
)  # fmt: skip


class _Removed(Constant):
    """Stands for an expression that today's IR lacks, until `Expressions.expand` runs."""

    def __init__(self, template: Instruction) -> None:
        super().__init__(template.type)
        self.tracked = True
        self.template = template


class Expressions:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._any_removed = False

    def make(self, inst: Instruction, inrange: str = "") -> Constant:
        """The constant for a detached instruction whose operands are constants. The instruction is used up."""
        problem = rules.problem_with(inst)
        if problem:
            raise InvalidIRError(problem, inst.loc.place())
        opcode, operands = inst.opcode, inst.operands.copy()
        inst.drop_operands()
        if opcode == op.BITCAST and inst.type is operands[0].type:
            return as_constant(operands[0])
        on_numbers = not inst.flags and all(isinstance(each, (ConstantInt, ConstantFloat)) for each in operands)
        folded = fold(self.module, inst, operands) if on_numbers or opcode not in _KEPT else None
        if folded is not None:
            return folded
        if opcode in _KEPT:
            if opcode == op.SHUFFLE:
                operands.append(shuffle_mask(self.module, inst))
            return self.module.constants.expression(opcode, inst.type, operands, inst.flags, inst.source_type, inrange)
        self._any_removed = True
        removed = _Removed(inst)
        for operand in operands:
            removed.add_operand(operand)
        return removed

    def expand(self, function: Function) -> None:
        """Computes each removed expression in a function just before its use."""
        if not self._any_removed:
            return
        for inst in function.instructions():
            on_edge: dict[Block, Value] = {}
            for index, operand in enumerate(inst.operands):
                if _removed_in(operand) is None:
                    continue
                if inst.opcode != op.PHI:
                    inst.set_operand(index, _materialise(Builder.before(inst), operand))
                    continue
                block = inst.incoming[index]
                if block not in on_edge:
                    on_edge[block] = _materialise(Builder.before(block.terminator), operand)
                inst.set_operand(index, on_edge[block])

    def check_globals(self) -> None:
        """Refuses a removed expression where no instruction can stand."""
        for value in self.module.globals if self._any_removed else ():
            for operand in value.operands:
                found = _removed_in(operand)
                if found is not None:
                    name = op.TABLE[found.template.opcode].name
                    message = f"{value} is defined by the constant expression '{name}', which LLVM has removed"
                    raise UnsupportedError(message, value.loc.place())


def _removed_in(value: Value) -> _Removed | None:
    if isinstance(value, _Removed):
        return value
    if value.tracked and isinstance(value, Constant) and not isinstance(value, GlobalValue):
        for operand in value.operands:
            found = _removed_in(operand)
            if found is not None:
                return found
    return None


def _materialise(builder: Builder, value: Value) -> Value:
    if _removed_in(value) is None:
        return value
    operands = [_materialise(builder, operand) for operand in value.operands]
    if isinstance(value, ConstantAggregate):
        whole: Value = builder.constants.poison(value.type)
        for index, member in enumerate(operands):
            if value.type.is_vector:
                whole = builder.insert_element(whole, member, builder.i32(index))
            else:
                whole = builder.insert_value(whole, member, [index])
        return whole
    if isinstance(value, _Removed):
        made = value.template.copy(operands)
    else:
        assert isinstance(value, ConstantExpr)
        made = Instruction(value.opcode, value.type, operands[:2] if value.opcode == op.SHUFFLE else operands)
        made.flags, made.source_type = value.flags, value.source_type
        if value.opcode == op.SHUFFLE:
            made.indices = shuffle_lanes(builder.module, operands[2]) or []
    made.loc = builder.loc
    return builder.insert(made)


def shuffle_mask(module: Module, shuffle: Instruction) -> Constant:
    """A shufflevector's mask as the constant that files hold."""
    constants, lanes = module.constants, shuffle.indices
    mask = [constants.poison(types.I32) if lane < 0 else constants.integer(types.I32, lane) for lane in lanes]
    return constants.aggregate(shuffle.type.with_scalar(types.I32), mask)


def shuffle_lanes(module: Module, mask: Value) -> list[int] | None:
    """The lanes that a mask names, or None if it is no mask."""
    if not isinstance(mask, Constant) or not mask.type.is_vector or mask.type.element is not types.I32:
        return None
    members = None if mask.tracked or mask.type.count > 1 << 20 else module.constants.members(mask)
    if members is None or mask.opcode != op.NONE or any(member.opcode != op.NONE for member in members):
        return None
    return [member.unsigned if isinstance(member, ConstantInt) else -1 for member in members]
