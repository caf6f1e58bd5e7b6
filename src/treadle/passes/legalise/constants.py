"""Turns the constant expressions that instructions use into instructions at the start of the function."""

from __future__ import annotations

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantAggregate, ConstantExpr
from treadle.ir.expander import Expander
from treadle.ir.module import Function
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context


def holds_expression(value: Value) -> bool:
    if isinstance(value, ConstantAggregate):
        for member in value.operands:
            if holds_expression(member):
                return True
    return isinstance(value, ConstantExpr)


def expand_constants(function: Function, context: Context) -> bool:
    make = Expander.before(function.entry.first_non_phi())
    known: dict[Value, Value] = {}
    for inst in function.instructions():
        for index, operand in enumerate(inst.operands):
            if isinstance(operand, Constant) and holds_expression(operand):
                make.loc = inst.loc
                inst.set_operand(index, _compute(make, operand, known))
    return bool(known)


def _compute(make: Expander, constant: Value, known: dict[Value, Value]) -> Value:
    found = known.get(constant)
    if found is not None:
        return found
    if not holds_expression(constant):
        return constant
    opcode, type = constant.opcode, constant.type
    if opcode == op.DSO_LOCAL_EQUIVALENT or opcode == op.NO_CFI:
        found = constant.operands[0]
    elif op.is_only_constant(opcode):
        raise UnsupportedError(f"'{op.TABLE[opcode].name}' is not supported on this target", make.loc.place())
    elif opcode == op.NONE:
        found = make.structure(type, [_compute(make, member, known) for member in constant.operands])
    else:
        made = Instruction(opcode, type, [_compute(make, operand, known) for operand in constant.operands], make.loc)
        made.flags, made.source_type = constant.flags, constant.source_type
        found = make.insert(made)
    known[constant] = found
    return found
