"""Lowers a function's pointer arguments: `byval` ones to the parameter space, and a kernel's to global memory."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import COPIES, LIFETIME_MARKERS
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.gpu import spaces
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import I64, PTR, Type, pointer
from treadle.ir.values import Argument, Instruction, Value
from treadle.passes.legalise.memory import MAX_UNROLLED
from treadle.passes.manager import Context, Pass
from treadle.targets.nvptx.abi import shape_of
from treadle.targets.nvptx.calls import copy_unrolled
from treadle.targets.nvptx.info import NvptxInfo

_PARAMETER: Final = pointer(spaces.PARAM)
_GLOBAL: Final = pointer(spaces.GLOBAL)


def lower_arguments(function: Function, context: Context) -> bool:
    info = context.target
    is_cuda_kernel = function.is_kernel and not (isinstance(info, NvptxInfo) and info.subtarget.is_opencl)
    keeps_constants = isinstance(info, NvptxInfo) and info.subtarget.has(70, 77)
    changed = False
    for argument in function.arguments:
        type = argument.attributes.type("byval")
        if type is not None:
            changed |= _ByValue(argument, type, is_cuda_kernel).lower(keeps_constants)
        elif is_cuda_kernel and argument.type is PTR:
            changed |= _mark_global(argument, Builder.before(function.entry.first_non_phi()))
    return changed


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


class _ByValue:
    def __init__(self, argument: Argument, type: Type, marks_pointers: bool) -> None:
        self.argument = argument
        self.type = type
        self.marks_pointers = marks_pointers
        self.function = argument.function
        self.make = Expander.before(self.function.entry.first_non_phi())

    def lower(self, keeps_constants: bool) -> bool:
        argument, function = self.argument, self.function
        if all(_is_cast_to(use.user, _PARAMETER) for use in argument.uses):
            return False
        users = self._readers()
        if users is not None:
            self._read_in_place(users)
        elif keeps_constants and function.is_kernel and argument.attributes.string("nvvm.grid_constant") is not None:
            return False  # it is never written, so its generic address serves
        else:
            self._copy()
        return True

    def _readers(self) -> list[Instruction] | None:
        """Every instruction that uses the argument, each after the pointer that it uses, if they only read it.

        A kernel's parameter can be indexed; a device function's has no address, and is read at fixed offsets.
        """
        found: list[Instruction] = []
        work: list[Value] = [self.argument]
        while work:
            for use in work.pop().uses:
                user = use.user
                if not isinstance(user, Instruction) or not self._only_reads(user, use.index):
                    return None
                if user.opcode == op.GEP or user.opcode == op.BITCAST or user.opcode == op.ADDRSPACECAST:
                    work.append(user)
                found.append(user)
        return list(dict.fromkeys(found))

    def _only_reads(self, user: Instruction, index: int) -> bool:
        opcode, is_kernel = user.opcode, self.function.is_kernel
        if opcode == op.GEP:
            fixed = all(isinstance(step, ConstantInt) for step in user.operands[1:])
            return user.type.is_pointer and (is_kernel or fixed)
        if opcode == op.CALL:
            name = intrinsic_name(user)
            if name in COPIES:
                length = user.operands[2]
                return index == 1 and (
                    is_kernel or (isinstance(length, ConstantInt) and length.unsigned <= MAX_UNROLLED)
                )
            return name in LIFETIME_MARKERS or (is_kernel and user.site.attributes.parameter(index).has("byval"))
        return opcode == op.LOAD or opcode == op.BITCAST or opcode == op.ADDRSPACECAST

    def _read_in_place(self, users: list[Instruction]) -> None:
        make = self.make
        moved: dict[Value, Value] = {self.argument: make.cast(op.ADDRSPACECAST, self.argument, _PARAMETER)}
        for user in users:
            make.move_before(user)
            if user.opcode == op.GEP:
                moved[user] = make.gep(user.source_type, moved[user.operands[0]], user.operands[1:], user.flags)
            elif op.is_cast(user.opcode):
                moved[user] = moved[user.operands[0]]
        for user in reversed(users):
            make.move_before(user)
            if user.opcode == op.LOAD:
                user.set_operand(0, moved[user.address])
                if self.marks_pointers and user.type is PTR:
                    make.move_after(user)
                    _mark_global(user, make)
            elif user.opcode == op.CALL and intrinsic_name(user) not in LIFETIME_MARKERS:
                self._redirect_call(user, moved)
            else:
                user.erase()

    def _redirect_call(self, call: Instruction, moved: dict[Value, Value]) -> None:
        name = intrinsic_name(call)
        for index, given in enumerate(call.arguments()):
            if given in moved:  # the lowering of a call looks through this cast, to copy from the parameter
                new = moved[given]
                call.set_operand(index, new if name else self.make.cast(op.ADDRSPACECAST, new, given.type))
        if name:
            callee = self.make.module.intrinsic(name, [each.type for each in call.operands[:3]])
            call.set_operand(len(call.operands) - 1, callee)
            call.source_type = callee.value_type

    def _copy(self) -> None:
        make, argument, layout = self.make, self.argument, self.function.module.layout
        align = shape_of(argument.type, argument.attributes, layout, self.function.loc).align
        copy = make.alloca(self.type, align, name=argument.name)
        argument.replace_uses(make.cast(op.ADDRSPACECAST, copy, argument.type))
        source, size = make.cast(op.ADDRSPACECAST, argument, _PARAMETER), layout.size_of(self.type)
        if self.function.is_kernel:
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
