"""A builder for the sandbox's own code in one function: confined addresses, the thread's record, and faults."""

from __future__ import annotations

from typing import final

from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.metadata import MDNode, MDString
from treadle.ir.module import Function
from treadle.ir.types import I8, I32, I64, PTR, VOID, Type
from treadle.ir.values import Block, Instruction, MetadataOperand, Value
from treadle.targets.pnacl_sandbox import interface


@final
class Checks:
    """`make` is where the code goes."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.make = Builder.before(function.entry.first_non_phi())
        self._registers: dict[str, Value] = {}
        self._faults: dict[int, Block] = {}

    def _register(self, name: str) -> Value:
        found = self._registers.get(name)
        if found is None:
            make = Builder.before(self.function.entry.first_non_phi())
            number = make.intrinsic("llvm.read_register", [I64], [MetadataOperand(MDNode([MDString(name)]))])
            found = self._registers[name] = make.cast(op.INTTOPTR, number, PTR)
        return found

    def pointer(self, address: Value, displacement: int = 0) -> Value:
        """Where one of the program's addresses is."""
        make = self.make
        within = make.gep(I8, self._register(interface.BASE_REGISTER), [make.cast(op.ZEXT, address, I64)])
        return make.offset(within, displacement)

    def pointer_for_access(self, address: Value) -> Value:
        """The same, with small constants added outside the 32 bits, where the instruction adds them for nothing.

        That changes nothing: a sum that should have wrapped into page zero lands in the guard above instead.
        """
        displacement = 0
        for _ in range(4):
            step = address.operands[1] if address.opcode == op.ADD else address
            if step is address or not isinstance(step, ConstantInt):
                break
            if displacement + step.unsigned >= interface.PAGE:
                break
            address, displacement = address.operands[0], displacement + step.unsigned
        return self.pointer(address, displacement)

    def read(self, field: int, type: Type = I64) -> Value:
        """A field of the thread's record."""
        return self.make.load(type, self.make.offset(self._register(interface.THREAD_REGISTER), field))

    def write(self, field: int, value: Value) -> None:
        self.make.store(value, self.make.offset(self._register(interface.THREAD_REGISTER), field))

    def call_runtime(self, name: str, result: Type, arguments: list[Value]) -> Instruction:
        module = self.function.module
        callee = module.function(name) or module.add_function(name, result, [each.type for each in arguments])
        return self.make.call(callee, arguments)

    def fault(self, fault: int) -> None:
        self.call_runtime(interface.FAULT, VOID, [self.make.constants.integer(I32, fault), self.function])

    def fault_if(self, condition: Value, fault: int) -> None:
        """Splits the block, which takes as long as its rest: so work from a block's end to its start."""
        make = self.make
        position, block = make.position, make.block
        assert position is not None
        if isinstance(condition, ConstantInt):
            if condition.value:
                self.fault(fault)
            return
        rest = block.split(position)
        block.terminator.erase()
        target = self._faults.get(fault)
        if target is None:
            target = self._faults[fault] = self.function.add_block()
            make.move_to_end(target)
            self.fault(fault)
            make.unreachable()
        make.move_to_end(block)
        make.branch_if(condition, target, rest)
        make.move_before(position)
