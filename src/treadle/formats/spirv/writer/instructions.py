"""Writes the instructions that neither branch nor call."""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv import operators, spaces
from treadle.formats.spirv.grammar import table
from treadle.formats.spirv.writer.calls import note_atomic
from treadle.formats.spirv.writer.code import Code
from treadle.formats.spirv.writer.constants import space_casts
from treadle.formats.spirv.writer.kernels import numbers_of
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu.scopes import Scope, scope_of
from treadle.ir.metadata import MDNode
from treadle.ir.types import I1, vector
from treadle.ir.values import Atomicity, Instruction, Value

_LOGICAL: Final = {op.AND: "LogicalAnd", op.OR: "LogicalOr", op.XOR: "LogicalNotEqual"}
_ALL_MEMORY: Final = 0x300  # the work-group's, and global


def write_instruction(code: Code, inst: Instruction) -> None:
    opcode, operands = inst.opcode, inst.operands
    if inst.atomic is not None:
        _write_atomic(code, inst, inst.atomic)
    elif opcode == op.LOAD:
        code.define(inst, "Load", [code.pointing(operands[0], code.type_of(inst)), *_access(inst)])
    elif opcode == op.STORE:
        address = code.pointing(operands[1], code.type_of(operands[0]))
        code.write("Store", [address, code.own(operands[0]), *_access(inst)])
    elif opcode == op.GEP:
        words = [
            code.pointing(operands[0], code.out.type(inst.source_type)),
            *[code.own(each) for each in operands[1:]],
        ]
        code.define(inst, "InBoundsPtrAccessChain" if inst.flags & op.INBOUNDS else "PtrAccessChain", words)
    elif op.is_binary(opcode) or opcode == op.FNEG:
        name = _LOGICAL[opcode] if inst.type.scalar is I1 else operators.OPERATOR_NAMES[opcode]
        _write_flags(code, inst, code.define(inst, name, [code.own(each) for each in operands]))
    elif op.is_cast(opcode):
        _write_cast(code, inst)
    elif opcode == op.ICMP or opcode == op.FCMP:
        code.define(inst, operators.COMPARISON_NAMES[inst.predicate], [_as_number(code, each) for each in operands])
    elif opcode == op.SELECT:
        type, condition = code.type_of(inst), code.own(operands[0])
        if inst.type.is_vector and not operands[0].type.is_vector:  # which would take SPIR-V 1.4
            lanes = inst.type.count
            condition = code.temporary("CompositeConstruct", code.out.type(vector(I1, lanes)), [condition] * lanes)
        code.define(inst, "Select", [condition, code.operand(operands[1], type), code.operand(operands[2], type)])
    elif op.is_member_access(opcode):
        _write_member(code, inst)
    else:
        raise code.out.refusal(f"'{op.TABLE[opcode].name}'")


def _access(inst: Instruction) -> list[int]:
    mask = operators.ALIGNED | (operators.VOLATILE if inst.flags & op.VOLATILE else 0)
    return [mask if inst.attachment("nontemporal") is None else mask | operators.NONTEMPORAL, min(inst.align, 1 << 31)]


def _write_flags(code: Code, inst: Instruction, id: int) -> None:
    out, flags = code.out, inst.flags
    if (inst.opcode == op.FADD or inst.opcode == op.FSUB) and not flags & op.CONTRACT:
        code.forbids_contraction = True
    if flags & op.FAST and inst.opcode != op.FNEG:
        mode = sum([bit for bit, wanted in operators.FAST_MATH.items() if flags & wanted == wanted])
        if mode:
            out.decorate(id, "FPFastMathMode", [mode])
    elif flags & (op.NSW | op.NUW) and inst.type.scalar is not I1:
        for flag, name in ((op.NSW, "NoSignedWrap"), (op.NUW, "NoUnsignedWrap")):
            if flags & flag:
                out.write(out.hints, "Decorate", [id, table("Decoration").named(name).number])


def _as_number(code: Code, value: Value) -> int:
    if not value.type.is_pointer:
        return code.own(value)
    return code.temporary("ConvertPtrToU", code.out.type(code.constants.module.layout.index_type()), [code.own(value)])


def _write_cast(code: Code, inst: Instruction) -> None:
    out, opcode, value, type = code.out, inst.opcode, inst.operands[0], inst.type
    constants = code.constants.module.constants
    if opcode == op.ADDRSPACECAST:
        pointee = out.type(code.pointees.of(inst))
        id, steps = code.pointing(value, pointee), space_casts(out, value.type.space, type.space)
        for name, space in steps[:-1]:
            id = code.temporary(name, out.pointer(space, pointee), [id])
        code.define(inst, steps[-1][0] if steps else "CopyObject", [id])
    elif value.type.scalar is I1:
        true = code.own(constants.integer(type, -1 if opcode == op.SEXT else 1))
        code.define(inst, "Select", [code.own(value), true, code.own(constants.zero(type))])
    elif type.scalar is I1:
        one = code.own(constants.integer(value.type, 1))
        code.define(inst, "IEqual", [code.temporary("BitwiseAnd", code.type_of(value), [code.own(value), one]), one])
    else:
        is_same = code.type_of(value) == code.type_of(inst)
        id = code.define(inst, "CopyObject" if is_same else operators.OPERATOR_NAMES[opcode], [code.own(value)])
        _write_rounding(code, inst, id)


def _write_rounding(code: Code, cast: Instruction, id: int) -> None:
    """Of all that `!spirv.Decorations` can say, these two change a result."""
    stated = cast.attachment("spirv.Decorations")
    for node in [] if stated is None else stated.operands:
        numbers = numbers_of(node) if isinstance(node, MDNode) else []
        name = table("Decoration").name_of(numbers[0]) if numbers else ""
        if (name == "FPRoundingMode" and len(numbers) == 2) or (name == "SaturatedConversion" and len(numbers) == 1):
            code.out.decorate(id, name, numbers[1:])


def _write_member(code: Code, inst: Instruction) -> None:
    opcode, operands, whole = inst.opcode, inst.operands, code.own(inst.operands[0])
    index = operands[-1]
    if opcode == op.SHUFFLE:  # any lane will do for an undefined one, and not every consumer takes those
        code.define(inst, "VectorShuffle", [whole, code.own(operands[1]), *[max(lane, 0) for lane in inst.indices]])
    elif opcode == op.EXTRACT_VALUE:
        code.define(inst, "CompositeExtract", [whole, *inst.indices], code.out.type(inst.type))
    elif opcode == op.INSERT_VALUE:
        code.define(inst, "CompositeInsert", [code.plain(operands[1]), whole, *inst.indices])
    elif not isinstance(index, ConstantInt) or index.unsigned >= operands[0].type.count:
        name = "VectorExtractDynamic" if opcode == op.EXTRACT_ELEMENT else "VectorInsertDynamic"
        code.define(inst, name, [code.own(each) for each in operands])
    elif opcode == op.EXTRACT_ELEMENT:
        code.define(inst, "CompositeExtract", [whole, index.unsigned])
    else:
        code.define(inst, "CompositeInsert", [code.own(operands[1]), whole, index.unsigned])


def _semantics(code: Code, ordering: int) -> int:
    return code.word(spaces.ORDERS[ordering] | _ALL_MEMORY if ordering in spaces.ORDERS else 0)


def _write_atomic(code: Code, inst: Instruction, atomic: Atomicity) -> None:
    opcode, operands, out = inst.opcode, inst.operands, code.out
    scope = scope_of(atomic, inst.loc)
    if scope not in spaces.SCOPES:
        raise out.refusal(f'syncscope("{atomic.scope}")')
    ordering = atomic.ordering
    if opcode == op.CMPXCHG:  # in SPIR-V, failure may not be the stronger
        acquires = atomic.failure == op.ACQUIRE and ordering == op.RELEASE
        ordering = op.ACQ_REL if acquires else max(ordering, atomic.failure)
    scope = Scope.BLOCK if scope == Scope.THREAD else scope  # no environment allows Invocation on an atomic
    how = [code.word(spaces.SCOPES[scope]), _semantics(code, ordering)]
    if opcode == op.FENCE:
        code.write("MemoryBarrier", how)
        return
    data = inst if opcode == op.LOAD else operands[0 if opcode == op.STORE else 1]
    words = [code.pointing(inst.address, code.type_of(data)), *how]
    name = operators.ATOMICS[op.RMW_OPERATIONS[inst.predicate] if opcode == op.ATOMIC_RMW else op.TABLE[opcode].name]
    note_atomic(code, name, data.type.bits)
    if opcode == op.STORE:
        code.write(name, [*words, code.own(data)])
    elif opcode == op.CMPXCHG:
        words += [_semantics(code, atomic.failure), code.own(operands[2]), code.own(data)]
        found = code.temporary(name, code.type_of(data), words)
        code.define(
            inst, "CompositeConstruct", [found, code.temporary("IEqual", out.type(I1), [found, code.own(data)])]
        )
    else:
        code.define(inst, name, words if opcode == op.LOAD else [*words, code.own(data)])
