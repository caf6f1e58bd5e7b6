"""Rewrites a function until SPIR-V has each of its types and operations.

One scan says which steps are needed. The first of those runs, and then the scan again, so most functions are left as
they are, and vectors stay whole wherever SPIR-V has them.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import COPIES, FILLS
from treadle.errors import LimitError, UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantInt, Undef, as_int
from treadle.ir.expander import Expander
from treadle.ir.limits import MAX_COMPILED_INTEGER_BITS
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import I1, I8, I32, VOID, Type
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.atomics import is_legal_atomic, lower_atomics
from treadle.passes.legalise.constants import expand_constants, holds_expression
from treadle.passes.legalise.memory import lower_transfer
from treadle.passes.legalise.narrow import widen_integers
from treadle.passes.legalise.operations import expand_operation, is_legal_operation
from treadle.passes.legalise.switches import lower_switches
from treadle.passes.legalise.vectors import split_vectors
from treadle.passes.legalise.wide import split_integers
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.targets.spir.info import SpirInfo, info_of, is_number
from treadle.targets.spir.intrinsics import has_own_lowering, lower_intrinsic
from treadle.targets.spir.symbols import bytes_for

# The steps, in order. _OWN is what this file does, and _OPERATIONS the general expansions of scalar operations.
_CONSTANTS: Final = 1
_SWITCHES: Final = 2
_ATOMICS: Final = 4
_OWN: Final = 8
_VECTORS: Final = 16
_OPERATIONS: Final = 32
_NARROW: Final = 64
_WIDE: Final = 128

_SHARED: Final = {
    _CONSTANTS: expand_constants, _SWITCHES: lower_switches, _ATOMICS: lower_atomics, _VECTORS: split_vectors,
    _NARROW: widen_integers, _WIDE: split_integers,
}  # fmt: skip
_SPLITTING: Final = _VECTORS | _NARROW | _WIDE
_MAX_SPLITS: Final = 24
"""Runs of the splitting steps. What is left by then, such as an i128 for inline assembly, the writer refuses."""


def legalise(function: Function, context: Context) -> bool:
    info, changed = info_of(context), remove_unreachable(function)
    splits, waiting = 0, 0  # a splitting step may leave work for later ones, so it waits for them
    while splits < _MAX_SPLITS:
        illegal, needs = list[Instruction](), 0
        for inst in function.instructions():
            own = _needs(inst, info)
            if own:
                illegal.append(inst)
                needs |= own
        if not needs:
            break
        if needs & ~waiting:
            needs &= ~waiting
        else:
            waiting = 0
        step, changed = needs & -needs, True
        if step in _SHARED:
            _SHARED[step](function, context)
        else:
            _rewrite(function, illegal, step, info)
        waiting, splits = (waiting | step, splits + 1) if step & _SPLITTING else (0, splits)
    return changed


def _type_needs(type: Type, inst: Instruction, info: SpirInfo) -> int:
    if info.is_value(type):
        return 0
    if not type.bits:
        return _VECTORS
    if type.is_float:
        raise UnsupportedError(f"the type {type} is not supported in SPIR-V", inst.loc.place())
    if type.bits > MAX_COMPILED_INTEGER_BITS:
        raise LimitError(f"{type} is past the limit of {MAX_COMPILED_INTEGER_BITS} bits", inst.loc.place())
    return _WIDE if info.container(type) is type else _NARROW


def _needs(inst: Instruction, info: SpirInfo) -> int:
    opcode, needs = inst.opcode, _type_needs(inst.type, inst, info)
    for operand in inst.operands:
        if operand.type is not inst.type:
            needs |= _type_needs(operand.type, inst, info)
        if operand.operands and isinstance(operand, Constant) and holds_expression(operand):
            needs |= _CONSTANTS
    if op.is_terminator(opcode):
        return needs | _SWITCHES if opcode == op.SWITCH and not info.keeps_switch(inst) else needs
    if inst.atomic is not None:
        return needs if opcode == op.FENCE or is_legal_atomic(inst, info) else needs | _ATOMICS
    if _is_own(inst, info):
        return needs | _OWN
    layout = inst.block.function.module.layout
    if opcode == op.LOAD or opcode == op.STORE:
        type = accessed_type(inst)
        return needs if info.is_stored(type, layout) else needs | (_OPERATIONS if type.bits else _VECTORS)
    if info.splits(inst) or (opcode == op.SELECT and inst.type.is_aggregate):
        return needs | _VECTORS
    if inst.type.is_vector or (inst.operands and inst.operands[0].type.is_vector) or intrinsic_name(inst) in COPIES:
        return needs
    return needs if is_legal_operation(inst, info, layout) else needs | _OPERATIONS


def _has_plain_bits(type: Type, info: SpirInfo) -> bool:
    return info.is_value(type) and type.scalar is not I1


def _is_own(inst: Instruction, info: SpirInfo) -> bool:
    opcode, type, operands = inst.opcode, inst.type, inst.operands
    if opcode == op.CALL:
        name = intrinsic_name(inst)
        if name in COPIES:
            size = operands[2]
            return name == "llvm.memmove" or not is_number(size.type) or (isinstance(size, Constant) and size.is_zero())
        return name in FILLS or (name != "" and has_own_lowering(name, inst, info))
    if opcode == op.LOAD or opcode == op.STORE:
        accessed = accessed_type(inst)
        return accessed.is_vector and accessed.element is I1 and not accessed.scalable
    if opcode == op.GEP or opcode == op.ALLOCA:
        if type.is_vector:
            return False
        if not info.is_stored(inst.source_type, inst.block.function.module.layout) or len(operands) == 1:
            count = operands[0]
            return opcode == op.GEP or (isinstance(count, ConstantInt) and not _is_plain_slot(inst, count, info))
        return any(not is_number(index.type) for index in operands[1:])
    if opcode == op.BITCAST:
        source = operands[0].type
        is_odd = not (_has_plain_bits(source, info) and _has_plain_bits(type, info))
        return source is type or (is_odd and (source.is_vector or type.is_vector) and not type.scalable)
    if opcode == op.EXTRACT_ELEMENT or opcode == op.INSERT_ELEMENT:
        return not is_number(operands[-1].type)
    return opcode == op.FREEZE or (opcode == op.FCMP and inst.predicate in (op.FALSE, op.TRUE))


def _is_plain_slot(slot: Instruction, count: ConstantInt, info: SpirInfo) -> bool:
    is_one = count.type is I32 and count.value == 1
    return is_one and info.is_stored(slot.source_type, slot.block.function.module.layout)


def _rewrite(function: Function, work: list[Instruction], step: int, info: SpirInfo) -> None:
    if step == _OWN and any(inst.opcode == op.FREEZE for inst in work):
        for inst in function.instructions():  # nothing in SPIR-V stops poison, so none may be made
            inst.flags &= ~op.POISON_FLAGS
    while work:  # from the end, so that each cut moves few instructions
        inst = work.pop()
        if inst.parent is None or not _needs(inst, info) & step:
            continue
        make = Expander.before(inst)
        result = _lower(make, inst, info) if step == _OWN else expand_operation(make, info, inst)
        if result is not None and inst.type is not VOID:
            inst.replace_uses(result)
        inst.erase()
        work += make.made


def _lower(make: Expander, inst: Instruction, info: SpirInfo) -> Value | None:
    opcode, type, operands, first = inst.opcode, inst.type, inst.operands, inst.operands[0]
    if opcode == op.CALL:
        name = intrinsic_name(inst)
        if name not in COPIES and name not in FILLS:
            return lower_intrinsic(make, name, inst, info)
        lower_transfer(inst, name, info)
        return None
    if opcode == op.LOAD:
        return make.cast(op.BITCAST, make.load(make.integer_like(type), first, inst.align, inst.flags), type)
    if opcode == op.STORE:
        return make.store(make.as_integer(first), operands[1], inst.align, inst.flags)
    if opcode == op.GEP:
        return _in_bytes(make, inst)
    if opcode == op.ALLOCA:
        whole = make.module.types.array(inst.source_type, as_int(first).unsigned)
        stored = whole if info.is_stored(whole, make.module.layout) else bytes_for(make.module, whole)
        return make.alloca(stored, inst.align, name=inst.name)
    if opcode == op.FCMP:
        return make.integer(type, int(inst.predicate == op.TRUE))
    if opcode == op.FREEZE:
        return make.constants.zero(type) if isinstance(first, Undef) else first
    if opcode != op.BITCAST:
        return make.insert(inst.copy([*operands[:-1], make.resize(operands[-1], I32)]))
    if first.type is type:
        return first
    lanes = make.repack(make.lanes(first) if first.type.is_vector else [first], [type.scalar] * max(type.count, 1))
    return make.structure(type, lanes) if type.is_vector else lanes[0]


def _in_bytes(make: Expander, gep: Instruction) -> Value:
    steps, word = make.module.layout.offsets(gep), make.module.layout.index_type(gep.type.space)
    if steps is None:
        raise make.refusal(f"the scalable type {gep.source_type}")
    total: Value = make.integer(word, steps.constant)
    for index, scale in zip(steps.indices, steps.scales, strict=True):
        total = make.add(total, make.mul(make.resize(index, word, signed=True), scale))
    return make.gep(I8, gep.operands[0], [total], gep.flags & op.INBOUNDS, gep.name)


LEGALISE: Final = Pass("spir-legalise", "leave only the types and operations that SPIR-V has", legalise, required=True)
