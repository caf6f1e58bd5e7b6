"""The legalising passes, their order, and the one scan that says which of them a function needs."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import COPIES, FILLS
from treadle.errors import LimitError, UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant
from treadle.ir.limits import MAX_COMPILED_INTEGER_BITS
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import Type
from treadle.ir.values import Instruction
from treadle.passes.legalise.atomics import is_legal_atomic, lower_atomics
from treadle.passes.legalise.constants import expand_constants, holds_expression
from treadle.passes.legalise.legality import Legality, legality_of
from treadle.passes.legalise.memory import lower_transfers
from treadle.passes.legalise.narrow import widen_integers
from treadle.passes.legalise.operations import expand_operations, is_legal_operation
from treadle.passes.legalise.switches import lower_switches
from treadle.passes.legalise.vectors import split_vectors
from treadle.passes.legalise.wide import split_integers
from treadle.passes.manager import Context, Pass

_CONSTANTS: Final = 0
_SWITCHES: Final = 1
_TRANSFERS: Final = 2
_ATOMICS: Final = 3
_VECTORS: Final = 4
_OPERATIONS: Final = 5
_NARROW: Final = 6
_WIDE: Final = 7

STEPS: Final = [
    Pass("legalise-constants", "compute constant expressions with instructions", expand_constants, required=True),
    Pass("legalise-switches", "turn switches into branches", lower_switches, required=True, aliases=("lower-switch",)),
    Pass("legalise-transfers", "turn memcpy, memmove and memset into accesses", lower_transfers, required=True),
    Pass("legalise-atomics", "make missing atomics out of compare-and-swap", lower_atomics, required=True),
    Pass("legalise-vectors", "split vectors and aggregates", split_vectors, required=True),
    Pass(
        "legalise-operations", "expand operations and accesses that the target lacks", expand_operations, required=True
    ),
    Pass("legalise-narrow", "widen integers of odd widths", widen_integers, required=True),
    Pass("legalise-wide", "split integers wider than a register", split_integers, required=True),
]

# A step leaves work only for those after it, save that folding an address can make a new constant expression.
_ORDER: Final = [
    _CONSTANTS, _SWITCHES, _TRANSFERS, _ATOMICS, _VECTORS, _CONSTANTS, _OPERATIONS, _CONSTANTS, _NARROW, _WIDE,
]  # fmt: skip


def legalise(function: Function, context: Context) -> bool:
    legality = legality_of(context)
    if function.module.layout.big_endian:
        raise UnsupportedError("a big-endian data layout is not supported on this target", function.loc.place())
    needs, changed = _scan(function, function.instructions(), legality, True), False
    for step in _ORDER:
        if needs >> step & 1 and context.run_on(function, [STEPS[step]]):
            changed = True
            if step == _CONSTANTS:  # it only adds to the first block
                needs = needs & ~(1 << step) | _scan(function, function.entry.instructions(), legality, False)
            else:
                needs = _scan(function, function.instructions(), legality, False)
    return changed


def _scan(function: Function, instructions: list[Instruction], legality: Legality, check_limits: bool) -> int:
    needs, layout = 0, function.module.layout
    for inst in instructions:
        opcode = inst.opcode
        of_types = _needs_of(inst.type, inst, legality, check_limits)
        for operand in inst.operands:
            if operand.type is not inst.type:
                of_types |= _needs_of(operand.type, inst, legality, check_limits)
            if operand.operands and isinstance(operand, Constant) and holds_expression(operand):
                needs |= 1 << _CONSTANTS
        if of_types and not _is_boundary(inst, of_types) and not _is_held(inst, of_types, legality):
            needs |= of_types
        if opcode == op.SWITCH:
            needs |= 0 if legality.keeps_switch(inst) else 1 << _SWITCHES
        elif op.is_unwinding(opcode) or opcode == op.INDIRECT_BR or opcode == op.CALL_BR:
            raise UnsupportedError(f"'{op.TABLE[opcode].name}' is not supported on this target", inst.loc.place())
        elif inst.atomic is not None:
            if opcode != op.FENCE and not is_legal_atomic(inst, legality):
                needs |= 1 << _ATOMICS
        elif not is_legal_operation(inst, legality, layout):
            name = intrinsic_name(inst)
            needs |= 1 << (_TRANSFERS if name in COPIES or name in FILLS else _OPERATIONS)
    return needs


def _needs_of(type: Type, inst: Instruction, legality: Legality, check_limits: bool) -> int:
    bits = type.bits
    if bits == 32 or bits == 1 or (bits == 0 and not type.is_vector and not type.is_aggregate):
        return 0
    if check_limits:
        _check_width(type, inst)
    if bits == 0:
        return 1 << _VECTORS
    needs = 1 << _WIDE if bits > legality.widths[-1] else 0
    return needs | 1 << _NARROW if type.is_int and legality.container(type) is not type else needs


def _check_width(type: Type, inst: Instruction) -> None:
    if type.bits > MAX_COMPILED_INTEGER_BITS and type.is_int:
        raise LimitError(f"{type} is past the limit of {MAX_COMPILED_INTEGER_BITS} bits", inst.loc.place())
    if type.bits == 0 and (type.is_vector or type.is_aggregate):
        for member in dict.fromkeys(type.fields) if type.element is type else [type.element]:
            _check_width(member, inst)


def _is_held(inst: Instruction, needs: int, legality: Legality) -> bool:
    """Whether the target has the instruction, on whole vectors."""
    if needs != 1 << _VECTORS:
        return False
    for value in [inst, *inst.operands]:
        if value.type.is_aggregate or (value.type.is_vector and not legality.holds(value.type)):
            return False
    return not legality.splits(inst)


def _is_boundary(inst: Instruction, needs: int) -> bool:
    """Whether a pass would leave the instruction as it is, although its types are not legal."""
    opcode = inst.opcode
    if needs == 1 << _NARROW:
        return op.is_resize(opcode) or opcode == op.LOAD or opcode == op.STORE
    if opcode == op.EXTRACT_VALUE:
        return inst.operands[0].opcode == op.CMPXCHG and needs == 1 << _VECTORS
    return opcode == op.CMPXCHG and needs == 1 << _VECTORS


LEGALISE: Final = Pass("legalise", "run the legalising passes that a function needs", legalise, required=True)
