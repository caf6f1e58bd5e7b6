"""Constant expressions as readers meet them. Those that LLVM has removed become instructions."""

from __future__ import annotations

from typing import Final

from treadle.errors import InvalidIRError, UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir import types, typing_rules
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, ConstantAggregate, ConstantFloat, ConstantInt, as_constant
from treadle.ir.fold import fold
from treadle.ir.layout import is_scalable
from treadle.ir.limits import MAX_SPLAT_LANES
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
        self._removed: list[Value] = []
        self._any_removed = False

    def make(self, inst: Instruction, inrange: str = "") -> Constant:
        """The constant for a detached instruction whose operands are constants. The instruction is used up."""
        problem = typing_rules.problem_with(inst)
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
        if opcode in _KEPT and not is_scalable(inst.source_type):
            if opcode == op.SHUFFLE:
                operands.append(shuffle_mask(self.module, inst))
            return self.module.constants.expression(opcode, inst.type, operands, inst.flags, inst.source_type, inrange)
        self._any_removed = True
        removed = _Removed(inst)
        for operand in operands:
            removed.add_operand(operand)
        self._removed.append(removed)
        return removed

    def expand(self, function: Function) -> None:
        """Computes each removed expression in a function just before its use. In metadata, one becomes poison."""
        if not self._any_removed:
            return
        expander = _Expander(function)
        for inst in function.instructions():
            index = 0
            while index < len(inst.operands):  # splitting an edge can take later entries from a phi
                if _removed_in(inst.operands[index]) is not None:
                    at = inst if inst.opcode != op.PHI else expander.edge(inst.incoming[index], inst.block).terminator
                    expander.replace(inst, index, at)
                index += 1
        seen: set[Value] = set()
        while self._removed:
            holder = self._removed.pop()
            if holder not in seen and isinstance(holder, Constant) and not isinstance(holder, GlobalValue):
                seen.add(holder)
                self._removed += [use.user for use in holder.uses]
                for handle in holder.handles or []:
                    handle.follow(self.module.constants.poison(holder.type))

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


class _Expander:
    """Gives what it makes the names that LLVM does."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._edges: set[Block] = set()
        self._names: set[str] = set()
        self._suffix = 0

    def _name(self, name: str) -> str:
        if name not in self._names:
            self._names.add(name)
            return name
        self._suffix += 1
        return f"{name}{self._suffix}"

    def edge(self, source: Block, target: Block) -> Block:
        """A block that runs only on the way from one to the other, since a division may trap."""
        if source in self._edges or op.is_pad(target.first_non_phi().opcode):
            return source
        edge, branch = self.function.add_block(self._name("phi.constexpr"), target), source.terminator
        self._edges.add(edge)
        for index, operand in enumerate(branch.operands):
            if operand is target:
                branch.set_operand(index, edge)
        for phi in target.phis():
            while phi.incoming.count(source) > 1:
                phi.remove_incoming(len(phi.incoming) - 1 - phi.incoming[::-1].index(source))
        target.rename_predecessor(source, edge)
        edge.insert(Instruction(op.BR, types.VOID, [target]))
        return edge

    def replace(self, user: Instruction, index: int, at: Instruction) -> None:
        builder = Builder.before(at)
        builder.loc = user.loc.with_debug(None)
        user.set_operand(index, self._compute(builder, user.operands[index], {}))

    def _compute(self, builder: Builder, value: Value, done: dict[Value, Value]) -> Value:
        if value in done or _removed_in(value) is None:
            return done.get(value, value)
        operands = [self._compute(builder, operand, done) for operand in value.operands]
        if isinstance(value, ConstantAggregate):
            whole: Value = builder.constants.poison(value.type)
            for index, member in enumerate(operands):
                if value.type.is_vector:
                    step = Instruction(op.INSERT_ELEMENT, value.type, [whole, member, builder.i32(index)], builder.loc)
                else:
                    step = Instruction(op.INSERT_VALUE, value.type, [whole, member], builder.loc)
                    step.indices = [index]
                whole = builder.insert(step, self._name("constexpr.ins"))
            return done.setdefault(value, whole)
        if isinstance(value, _Removed):
            made = value.template.copy(operands)
        else:
            made = Instruction(value.opcode, value.type, operands[:2] if value.opcode == op.SHUFFLE else operands)
            made.flags, made.source_type = value.flags, value.source_type
            if value.opcode == op.SHUFFLE:
                made.indices = shuffle_lanes(builder.module, operands[2]) or []
        made.loc = builder.loc
        return done.setdefault(value, builder.insert(made, self._name("constexpr")))


def shuffle_mask(module: Module, shuffle: Instruction) -> Constant:
    """A shufflevector's mask as the constant that files hold. Every LLVM takes `undef` for a lane that is poison."""
    constants, lanes = module.constants, shuffle.indices
    mask = [constants.undef(types.I32) if lane < 0 else constants.integer(types.I32, lane) for lane in lanes]
    return constants.aggregate(shuffle.type.with_scalar(types.I32), mask)


def shuffle_lanes(module: Module, mask: Value) -> list[int] | None:
    """The lanes that a mask names, or None if it is no mask."""
    if not isinstance(mask, Constant) or not mask.type.is_vector or mask.type.element is not types.I32:
        return None
    members = None if mask.tracked or mask.type.count > MAX_SPLAT_LANES else module.constants.members(mask)
    if members is None or mask.opcode != op.NONE or any(member.opcode != op.NONE for member in members):
        return None
    return [member.unsigned if isinstance(member, ConstantInt) else -1 for member in members]
