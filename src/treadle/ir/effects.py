"""What an instruction may do, in the effect bits of `opcodes`."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function
from treadle.ir.values import InlineAsm, Instruction

_ORDERED: Final = op.READS | op.WRITES | op.HIDDEN | op.UNSAFE
_MEMORY: Final = op.READS | op.WRITES


def effects_of(instruction: Instruction) -> int:
    """Volatile and atomic accesses count as touching all memory, so that nothing is moved across them."""
    opcode = instruction.opcode
    if opcode == op.CALL:
        return _call_effects(instruction)
    if instruction.atomic is not None or instruction.flags & op.VOLATILE:
        return _ORDERED
    if op.is_division(opcode):
        divisor = instruction.operands[1]
        unsigned = opcode == op.UDIV or opcode == op.UREM
        if isinstance(divisor, ConstantInt) and divisor.value != 0 and (unsigned or divisor.value != -1):
            return 0
    elif opcode == op.INVOKE or opcode == op.CALL_BR:
        return op.ANYTHING | _call_effects(instruction) & op.CONVERGENT
    return op.TABLE[opcode].effects


def _call_effects(call: Instruction) -> int:
    callee, site = call.callee, call.site
    own = site.attributes.function.effects()
    if site.bundles:
        return op.ANYTHING | op.CONVERGENT
    if isinstance(callee, InlineAsm):
        return own | op.ANYTHING if "sideeffect" in callee.options else own & ~op.MAY_STOP
    if not isinstance(callee, Function):
        return own
    intrinsic = callee.intrinsic
    if intrinsic is not None:
        if intrinsic.volatile_argument >= 0:
            volatile = call.operands[intrinsic.volatile_argument]
            if not isinstance(volatile, ConstantInt) or volatile.value:
                return _ORDERED
        return intrinsic.effects
    declared = callee.attributes.function.effects()
    if callee.name.startswith("llvm.") and declared & op.WRITES:
        declared |= op.CONVERGENT  # an unknown intrinsic's declaration need not say that it is
    both = own & declared | (own | declared) & op.CONVERGENT
    return both | (own | declared) & op.ARGUMENTS_ONLY if both & _MEMORY else both


def is_removable(instruction: Instruction) -> bool:
    """Whether the instruction may be deleted once nothing uses its result."""
    if op.is_terminator(instruction.opcode):
        return False
    return not effects_of(instruction) & (op.WRITES | op.MAY_STOP | op.HIDDEN)


def is_speculatable(instruction: Instruction) -> bool:
    """Whether it may run anywhere that its operands are known, needed or not."""
    return effects_of(instruction) == 0
