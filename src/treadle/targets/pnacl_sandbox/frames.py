"""A function's frame: its allocas, on the second stack, and its jump records, on the native one."""

from __future__ import annotations

from typing import Final, final

from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, NO_ATTRIBUTES
from treadle.ir.constants import ConstantInt, as_int
from treadle.ir.layout import DataLayout, align_up
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import I8, I32, I64, PTR, VOID
from treadle.ir.values import Instruction, Value
from treadle.targets.pnacl_sandbox import interface
from treadle.targets.pnacl_sandbox.checks import Checks

_STACK_ALIGN: Final = 16


@final
class Frame:
    """Making one writes the function's prologue. `layout` is the program's own."""

    def __init__(self, checks: Checks, instructions: list[Instruction], layout: DataLayout) -> None:
        self._checks = checks
        self._layout = layout
        self._callers_stack: Value | None = None
        self._jumps: list[Value] = []
        self._jump_numbers: dict[Instruction, int] = {}
        self._tokens: Value = checks.make.integer(I64, 0)  # the last token before this frame's
        entry = checks.function.entry
        allocas = [inst for inst in instructions if inst.opcode == op.ALLOCA]
        fixed = [inst for inst in allocas if inst.parent is entry and isinstance(inst.operands[0], ConstantInt)]
        for inst in instructions:
            if inst.opcode == op.CALL and intrinsic_name(inst) == "llvm.nacl.setjmp":
                self._jump_numbers[inst] = len(self._jump_numbers)
        if self._jump_numbers:
            self._link_jumps()
        if allocas:
            self._callers_stack = checks.read(interface.STACK_POINTER)
            if fixed:
                self._allocate_together(fixed, self._callers_stack)

    def _size(self, alloca: Instruction) -> int:
        """Of one element. A size that cannot fit is cut down to one that still cannot, so no sum overflows."""
        return min(self._layout.size_of(alloca.source_type), interface.SPACE - 1)

    def _allocate_together(self, allocas: list[Instruction], stack: Value) -> None:
        make, size, align = self._checks.make, 0, 1
        offsets: list[int] = []
        for alloca in allocas:
            count = as_int(alloca.operands[0])
            offsets.append(align_up(size, alloca.align))
            size, align = offsets[-1] + max(count.unsigned * self._size(alloca), 1), max(align, alloca.align)
        start = self._push(stack, make.integer(I64, min(size, interface.SPACE)), align)
        for alloca, offset in zip(allocas, offsets, strict=True):
            make.move_before(alloca)
            alloca.replace_with(make.immediate(op.ADD, start, offset) if offset else start)

    def _push(self, stack: Value, size: Value, align: int) -> Value:
        checks, make = self._checks, self._checks.make
        lower = make.immediate(op.AND, make.binary(op.SUB, stack, size), -max(align, _STACK_ALIGN))
        checks.fault_if(make.compare(op.SLT, lower, checks.read(interface.STACK_LIMIT)), interface.STACK_OVERFLOW)
        checks.write(interface.STACK_POINTER, lower)
        return make.cast(op.TRUNC, lower, I32)

    def allocate(self, alloca: Instruction) -> Value:
        """An alloca that the prologue could not make."""
        make = self._checks.make
        size = make.cast(op.ZEXT, make.resize(alloca.operands[0], I32), I64)
        if self._size(alloca) != 1:
            size = make.immediate(op.MUL, size, self._size(alloca))
        return self._push(self._checks.read(interface.STACK_POINTER), size, alloca.align)

    def _link_jumps(self) -> None:
        checks, make = self._checks, self._checks.make
        record_type = make.module.types.array(I8, interface.JUMP_BUFFER + interface.JUMP_BUFFER_SIZE)
        for _ in self._jump_numbers:
            self._jumps.append(make.alloca(record_type, _STACK_ALIGN))
        previous = checks.read(interface.JUMPS, PTR)
        for record in self._jumps:
            make.store(previous, make.offset(record, interface.NEXT_JUMP))
            make.store(make.integer(I64, 0), make.offset(record, interface.JUMP_TOKEN))
            previous = record
        checks.write(interface.JUMPS, previous)
        self._tokens = checks.read(interface.LAST_TOKEN)
        checks.write(interface.LAST_TOKEN, make.immediate(op.ADD, self._tokens, len(self._jumps)))

    def setjmp(self, call: Instruction) -> Value:
        """The program's buffer gets only a token. A longjmp looks for that among the records that are still linked."""
        checks, make, number = self._checks, self._checks.make, self._jump_numbers[call]
        record, token = self._jumps[number], make.immediate(op.ADD, self._tokens, number + 1)
        make.store(token, checks.pointer(call.operands[0]), 1)
        make.store(token, make.offset(record, interface.JUMP_TOKEN))
        make.store(checks.read(interface.STACK_POINTER), make.offset(record, interface.JUMP_STACK_POINTER))
        result = checks.call_runtime(interface.SETJMP, I32, [make.offset(record, interface.JUMP_BUFFER)])
        callee, attributes = result.callee, NO_ATTRIBUTE_LIST.with_function(NO_ATTRIBUTES.adding("returns_twice"))
        assert isinstance(callee, Function)
        callee.attributes, result.site = attributes, result.site.with_attributes(attributes)
        checks.write(interface.JUMPS, self._jumps[-1])
        checks.write(interface.STACK_POINTER, make.load(I64, make.offset(record, interface.JUMP_STACK_POINTER)))
        return result

    def longjmp(self, call: Instruction) -> None:
        checks = self._checks
        token = checks.make.load(I64, checks.pointer(call.operands[0]), 1)
        checks.call_runtime(interface.LONGJMP, VOID, [token, call.operands[1], checks.function])

    def leave(self) -> None:
        """The epilogue."""
        checks, make = self._checks, self._checks.make
        if self._callers_stack is not None:
            checks.write(interface.STACK_POINTER, self._callers_stack)
        if self._jumps:
            checks.write(interface.JUMPS, make.load(PTR, make.offset(self._jumps[0], interface.NEXT_JUMP)))
