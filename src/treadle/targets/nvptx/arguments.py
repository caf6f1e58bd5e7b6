"""Lowers a function's pointer arguments: `byval` ones to the parameter space, and a kernel's to global memory."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.pointers import COPIES
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt, Undef
from treadle.ir.expander import Expander
from treadle.ir.gpu import spaces
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import I64, PTR, Type, pointer
from treadle.ir.values import Argument, Instruction, Value
from treadle.passes.legalise.memory import MAX_UNROLLED
from treadle.passes.manager import Context, Pass
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.targets.nvptx.abi import shape_of
from treadle.targets.nvptx.calls import copy_unrolled
from treadle.targets.nvptx.info import NvptxInfo

_PARAMETER: Final = pointer(spaces.PARAM)
_GLOBAL: Final = pointer(spaces.GLOBAL)


def lower_arguments(function: Function, context: Context) -> bool:
    info = context.target
    is_cuda_kernel = function.is_kernel and not (isinstance(info, NvptxInfo) and info.subtarget.is_opencl)
    keeps_constants = function.is_kernel and isinstance(info, NvptxInfo) and info.subtarget.has(70, 77)
    changed = False
    copied: list[Argument] = []
    for argument in function.arguments:
        if argument.attributes.has("byval"):
            if not all(_is_cast_to(use.user, _PARAMETER) for use in argument.uses):
                copied.append(argument)
        elif is_cuda_kernel and argument.type is PTR:
            changed |= _mark_global(argument, Builder.before(function.entry.first_non_phi()))
    if not copied:
        return changed
    remove_unreachable(function)
    users = _only_read(copied)
    _read_in_place(function, users, is_cuda_kernel)
    for argument in copied:
        # One that is never written has a generic address, which serves.
        is_constant = keeps_constants and argument.attributes.string("nvvm.grid_constant") is not None
        if argument not in users and not is_constant:
            _copy(argument)
    return True


def _is_cast_to(user: Value, type: Type) -> bool:
    return user.opcode == op.ADDRSPACECAST and user.type is type


def _mark_global(value: Value, builder: Builder) -> bool:
    """A round trip through the global space, from which address-space inference learns where the pointer points."""
    uses = [use for use in value.uses if not _is_cast_to(use.user, _GLOBAL)]
    if uses:
        marked = builder.cast(op.ADDRSPACECAST, builder.cast(op.ADDRSPACECAST, value, _GLOBAL), PTR)
        for use in uses:
            use.user.set_operand(use.index, marked)
    return bool(uses)


def _sources(user: Value) -> list[Value]:
    """The pointers that this one is made from, or none if it is no such instruction."""
    opcode = user.opcode
    if opcode == op.GEP or opcode == op.BITCAST or opcode == op.ADDRSPACECAST:
        return user.operands[:1]
    return user.operands if opcode == op.PHI else user.operands[1:] if opcode == op.SELECT else []


def _only_read(arguments: list[Argument]) -> dict[Value, None]:
    """The arguments that are only read, and all that uses them. One may be chosen from among others that are."""
    each = {argument: _readers(argument) for argument in arguments}
    while True:
        found = {value: None for users in each.values() for value in users}
        mixed = [
            argument
            for argument, users in each.items()
            if not all(source in found or isinstance(source, Undef) for user in users for source in _sources(user))
        ]
        if not mixed:
            return found
        for argument in mixed:
            del each[argument]


def _readers(argument: Argument) -> list[Value]:
    """The argument and all that uses it, or nothing unless those only read it."""
    found: list[Value] = [argument]
    seen: set[Value] = set()
    for value in found:  # which grows meanwhile
        for use in value.uses if value is argument or _sources(value) else []:
            user = use.user
            if not isinstance(user, Instruction) or not _only_reads(user, use.index, argument.function.is_kernel):
                return []
            if user not in seen:
                seen.add(user)
                found.append(user)
    return found


def _only_reads(user: Instruction, index: int, is_kernel: bool) -> bool:
    """A kernel's parameter can be indexed; a device function's has no address, and is read at fixed offsets."""
    opcode = user.opcode
    if opcode == op.GEP:
        fixed = all(isinstance(step, ConstantInt) for step in user.operands[1:])
        return user.type.is_pointer and (is_kernel or fixed)
    if opcode == op.CALL:
        name = intrinsic_name(user)
        if name in COPIES:
            length = user.operands[2]
            return index == 1 and (is_kernel or (isinstance(length, ConstantInt) and length.unsigned <= MAX_UNROLLED))
        return is_kernel and user.site.attributes.parameter(index).has("byval")
    if opcode == op.PHI or opcode == op.SELECT:
        return is_kernel
    return opcode == op.LOAD or opcode == op.ADDRSPACECAST or (opcode == op.BITCAST and user.type.is_pointer)


def _read_in_place(function: Function, users: dict[Value, None], marks_pointers: bool) -> None:
    make = Expander.before(function.entry.first_non_phi())
    moved: dict[Value, Value] = {
        each: make.cast(op.ADDRSPACECAST, each, _PARAMETER) for each in function.arguments if each in users
    }
    undefined = make.constants.undef(_PARAMETER)
    ordered = [inst for block in dominators_of(function).order for inst in block.instructions() if inst in users]
    for user in ordered:
        make.move_before(user)
        sources = [moved.get(source, undefined) for source in _sources(user)]
        if user.opcode == op.LOAD:
            user.set_operand(0, moved[user.address])
            if marks_pointers and user.type is PTR:
                make.move_after(user)
                _mark_global(user, make)
        elif user.opcode == op.CALL:
            _redirect_call(make, user, moved)
        elif user.opcode == op.GEP:
            moved[user] = make.gep(user.source_type, sources[0], user.operands[1:], user.flags)
        elif user.opcode == op.SELECT:
            moved[user] = make.select(user.operands[0], sources[0], sources[1])
        else:
            moved[user] = make.phi(_PARAMETER) if user.opcode == op.PHI else sources[0]
    for user in ordered:
        phi = moved.get(user)
        if user.opcode == op.PHI and isinstance(phi, Instruction):
            for source, block in zip(user.operands, user.incoming, strict=True):
                phi.add_incoming(moved.get(source, undefined), block)
    for user in ordered:
        if user in moved:
            user.erase()


def _redirect_call(make: Expander, call: Instruction, moved: dict[Value, Value]) -> None:
    name = intrinsic_name(call)
    for index, given in enumerate(call.arguments()):
        if given in moved:  # the lowering of a call looks through this cast, to copy from the parameter
            new = moved[given]
            call.set_operand(index, new if name else make.cast(op.ADDRSPACECAST, new, given.type))
    if name:
        callee = make.module.intrinsic(name, [each.type for each in call.operands[:3]])
        call.set_operand(len(call.operands) - 1, callee)
        call.source_type = callee.value_type


def _copy(argument: Argument) -> None:
    function, type = argument.function, argument.attributes.type("byval")
    assert type is not None
    make, layout = Expander.before(function.entry.first_non_phi()), function.module.layout
    align = shape_of(argument.type, argument.attributes, layout, function.loc).align
    copy = make.alloca(type, align, name=argument.name)
    argument.replace_uses(make.cast(op.ADDRSPACECAST, copy, argument.type))
    source, size = make.cast(op.ADDRSPACECAST, argument, _PARAMETER), layout.size_of(type)
    if function.is_kernel:
        make.copy_bytes(copy, source, make.integer(I64, size), align, align)
    else:
        copy_unrolled(make, copy, source, size, align)


LOWER_ARGUMENTS: Final = Pass(
    "nvptx-lower-args",
    "read byval arguments from the parameter space, and mark a kernel's pointers as global",
    lower_arguments,
    required=True,
    aliases=("nvptx-lower-kernel-args",),
)
