"""Before legalising, rewrites the operations that x86-64 can do faster than their general expansions."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.module import Function, called_function
from treadle.ir.types import DOUBLE, FLOAT, I128
from treadle.ir.values import Instruction
from treadle.passes.legalise.integers import expand_integer_intrinsic
from treadle.passes.legalise.legality import legality_of
from treadle.passes.manager import Context, Pass
from treadle.targets.x86_64.info import fits_xmm

_WIDE_DIVISIONS: Final = {op.UDIV: "__udivti3", op.SDIV: "__divti3", op.UREM: "__umodti3", op.SREM: "__modti3"}
_SELECTIONS: Final = ("llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax", "llvm.abs")
_ROOTS: Final = {"sqrt": DOUBLE, "sqrtf": FLOAT}


def prepare(function: Function, context: Context) -> bool:
    changed = False
    for inst in reversed(function.instructions()):  # so that each cut moves few instructions
        if inst.type is I128 and inst.opcode in _WIDE_DIVISIONS:
            changed |= _divide_in_libgcc(inst)
        callee = called_function(inst) if inst.opcode == op.CALL else None
        if callee is None:
            continue
        if callee.intrinsic is not None and callee.intrinsic.name in _SELECTIONS and fits_xmm(inst.type):
            whole = expand_integer_intrinsic(Expander.before(inst), legality_of(context), callee.intrinsic, inst)
            assert whole is not None
            inst.replace_with(whole)
            changed = True
        elif _is_square_root(inst, callee):
            _try_instruction_first(inst)
            changed = True
    return changed


def _divide_in_libgcc(inst: Instruction) -> bool:
    module, name, divisor = inst.block.function.module, _WIDE_DIVISIONS[inst.opcode], inst.operands[1]
    own = module.symbols.get(name)
    is_shift = isinstance(divisor, ConstantInt) and divisor.unsigned.bit_count() == 1
    if is_shift or (own is not None and not own.is_declaration):
        return False
    signature, callee = module.types.function(I128, [I128, I128]), own or module.add_function(name, I128, [I128, I128])
    inst.replace_with(Expander.before(inst).call_through(signature, callee, inst.operands))
    return True


def _is_square_root(call: Instruction, callee: Function) -> bool:
    if _ROOTS.get(callee.name) is not call.type or not callee.is_declaration or callee.value_type.fields != [call.type]:
        return False
    attributes = call.site.attributes.function
    return not (attributes.has("nobuiltin") or attributes.has("strictfp") or call.flags & op.MUSTTAIL)


def _try_instruction_first(call: Instruction) -> None:
    """C's function is needed only to set errno, and then the result is a NaN."""
    make = Expander.before(call)
    root = make.call_on("llvm.sqrt", [call.operands[0]])
    head, rest = make.block, make.cut()
    slow = make.block_before(rest)
    make.branch_if(make.compare(op.UNO, root, root), slow, rest)
    make.move_to_end(slow)
    again, attributes = make.insert(call.copy(call.operands)), call.site.attributes
    again.site = call.site.with_attributes(attributes.with_function(attributes.function.adding("cold")))
    make.branch(rest)
    make.move_before(call)
    result = make.merge(root, head)
    result.add_incoming(again, slow)
    call.replace_with(result)


PREPARE: Final = Pass("x86-prepare", "choose x86-64's quick ways to divide, take roots and select", prepare)
