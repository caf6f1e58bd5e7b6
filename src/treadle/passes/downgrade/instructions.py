"""Instructions, flags, types and constants that an older LLVM lacks."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, ConstantAggregate, ConstantExpr, Undef, as_constant
from treadle.ir.metadata import Location
from treadle.ir.module import GlobalValue, Module
from treadle.ir.types import Type
from treadle.ir.values import Instruction, Value
from treadle.passes.downgrade.refusal import refusal
from treadle.passes.legalise.atomics import lower_atomics
from treadle.passes.legalise.legality import Legality
from treadle.passes.manager import Context

# The flags, the opcodes that they are new on, and the first LLVM that has them there.
_FLAGS: Final = [
    (op.DISJOINT, [op.OR], 18), (op.NNEG, [op.ZEXT], 18), (op.NNEG, [op.UITOFP], 19), (op.SAMESIGN, [op.ICMP], 20),
    (op.NUW | op.NSW, [op.TRUNC], 19), (op.NUW | op.NUSW, [op.GEP], 19), (op.FAST, [op.FPTRUNC, op.FPEXT], 20),
    (op.FAST, [op.SELECT, op.PHI], 10),
]  # fmt: skip
_OPERATIONS: Final = {
    "fadd": 9, "fsub": 9, "fmax": 15, "fmin": 15, "uinc_wrap": 16, "udec_wrap": 16, "usub_cond": 20, "usub_sat": 20,
    "fmaximum": 21, "fminimum": 21,
}  # fmt: skip
_OPCODES: Final = {op.CALL_BR: 15, op.DSO_LOCAL_EQUIVALENT: 12, op.NO_CFI: 14, op.PTRAUTH: 19, op.SPLAT: 19}


class _OldAtomics(Legality):
    def __init__(self, version: int) -> None:
        super().__init__()
        self.version = version
        self.atomic_bits = 8
        self.aligns_atomics = False

    def has_atomic(self, operation: str, type: Type, access: Instruction) -> bool:
        if type.is_vector:
            return self.version >= (19 if operation.startswith("f") else 22)
        if operation == "xchg" and not type.is_int:
            return self.version >= (15 if type.is_pointer else 9)
        return self.version >= _OPERATIONS.get(operation, 0)


def downgrade_atomics(module: Module, version: int) -> None:
    context = Context(module, _OldAtomics(version), 0)
    for function in module.definitions():
        lower_atomics(function, context)


def downgrade_instructions(module: Module, version: int) -> None:
    constants = _Constants(module, version)
    for value in module.globals:
        constants.rewrite(value, value.value_type, value.loc)
    for function in module.definitions():
        for inst in function.instructions():
            constants.rewrite(inst, inst.source_type, inst.loc)
            _downgrade(inst, version)


def _without_new_flags(value: Value, version: int) -> int:
    flags = value.flags
    for mask, opcodes, since in _FLAGS:
        if version < since and value.opcode in opcodes:
            flags &= ~mask
    return flags & ~op.FAST if value.type.is_aggregate and version < 20 else flags


def _downgrade(inst: Instruction, version: int) -> None:
    opcode, builder = inst.opcode, Builder.before(inst)
    inst.flags = _without_new_flags(inst, version)
    if opcode == op.PTRTOADDR:
        inst.opcode = op.PTRTOINT
    elif opcode == op.FNEG and version < 8:
        inst.replace_with(
            builder.binary(op.FSUB, builder.constants.real(inst.type, -0.0), inst.operands[0], inst.flags)
        )
    elif opcode == op.FREEZE and version < 10:
        inst.replace_with(_thawed(builder, inst))
    elif (opcode == op.CMPXCHG or opcode == op.ATOMIC_RMW) and version < 13:
        if inst.align < builder.module.layout.store_size(inst.operands[1].type):
            raise refusal("a misaligned atomic operation", version, inst.loc)
        inst.align = 0
    elif opcode == op.ALLOCA and version < 15 and inst.type.space != builder.module.layout.alloca_space:
        raise refusal("an alloca outside the data layout's address space for them", version, inst.loc)
    if inst.align > 1 << 29 and version < 14:
        inst.align = 1 << 29


def _thawed(builder: Builder, freeze: Instruction) -> Value:
    """With no `freeze`, a volatile trip through memory is what makes a value one fixed value."""
    slot = builder.stack_slot(freeze.type)
    builder.store(freeze.operands[0], slot, slot.align, op.VOLATILE)
    return builder.load(freeze.type, slot, slot.align, op.VOLATILE)


class _Constants:
    """Checks types and opcodes, and rewrites the constants among operands."""

    def __init__(self, module: Module, version: int) -> None:
        self.constants = module.constants
        self.version = version
        self._checked: set[Type] = set()
        self._made: dict[Value, Value] = {}

    def rewrite(self, user: Value, also: Type, loc: Location) -> None:
        self._check(also, loc)
        self._check_value(user, loc)
        for index, operand in enumerate(user.operands):
            made = self._constant(operand, loc)
            if made is not operand:
                user.set_operand(index, made)

    def _check(self, type: Type, loc: Location) -> None:
        if type in self._checked:
            return
        self._checked.add(type)
        added = {16: type.kind == types.TARGET, 12: type.scalable or type is types.X86_AMX, 11: type is types.BFLOAT}
        if any(applies and self.version < since for since, applies in added.items()):
            raise refusal(f"the type {type}", self.version, loc)
        for part in [type.element, *type.fields]:
            self._check(part, loc)

    def _check_value(self, value: Value, loc: Location) -> None:
        self._check(value.type, loc)
        if self.version < _OPCODES.get(value.opcode, 0):
            raise refusal(f"'{op.TABLE[value.opcode].name}'", self.version, loc)

    def _constant(self, value: Value, loc: Location) -> Value:
        if not isinstance(value, Constant) or isinstance(value, GlobalValue):
            return value
        if value not in self._made:
            self._check_value(value, loc)
            self._check(value.source_type, loc)
            self._made[value] = self._rebuilt(value, [self._constant(operand, loc) for operand in value.operands])
        return self._made[value]

    def _rebuilt(self, value: Constant, operands: list[Value]) -> Value:
        if isinstance(value, Undef) and self.version < 12:
            return self.constants.undef(value.type)
        if isinstance(value, ConstantAggregate):
            return self.constants.aggregate(value.type, [as_constant(operand) for operand in operands])
        if not isinstance(value, ConstantExpr):
            return value
        opcode, inrange = op.PTRTOINT if value.opcode == op.PTRTOADDR else value.opcode, value.inrange
        flags = _without_new_flags(value, self.version)
        return self.constants.expression(
            opcode, value.type, operands, flags, value.source_type, inrange if self.version >= 19 else ""
        )
