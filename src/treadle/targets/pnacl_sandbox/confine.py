"""Rewrites a flattened function so that it stays in the sandbox, and has no undefined behaviour to exploit."""

from __future__ import annotations

from typing import final

from treadle.formats.pnacl.intrinsics import ORDERINGS, RMW_OPERATIONS
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import FALSE, TRUE, ConstantInt, as_int
from treadle.ir.layout import DataLayout
from treadle.ir.module import Function
from treadle.ir.types import I32, I64, PTR, VOID
from treadle.ir.values import Atomicity, Instruction, Value
from treadle.targets.pnacl_sandbox import interface
from treadle.targets.pnacl_sandbox.addresses import Addresses
from treadle.targets.pnacl_sandbox.admission import ARITHMETIC, HINTS, TRANSFERS
from treadle.targets.pnacl_sandbox.checks import Checks
from treadle.targets.pnacl_sandbox.frames import Frame


def confine(function: Function, addresses: Addresses, layout: DataLayout) -> None:
    """`layout` is the program's own."""
    instructions = function.instructions()
    confiner = _Confiner(function, instructions, addresses, layout)
    for inst in reversed(instructions):
        if inst.parent is not None:
            confiner.rewrite(inst)


@final
class _Confiner:
    def __init__(
        self, function: Function, instructions: list[Instruction], addresses: Addresses, layout: DataLayout
    ) -> None:
        self._addresses = addresses
        self._checks = Checks(function)
        self._make = self._checks.make
        self._frame = Frame(self._checks, instructions, layout)

    def rewrite(self, inst: Instruction) -> None:
        opcode, checks = inst.opcode, self._checks
        self._make.move_before(inst)
        if opcode == op.LOAD or opcode == op.STORE:
            inst.set_address(checks.pointer_for_access(inst.address))
            inst.align = 1  # or a vector could be moved by an instruction that insists on more
            if opcode == op.LOAD and not inst.uses:  # it can still be a wild access
                inst.flags = op.VOLATILE
        elif opcode == op.ADD:
            if not inst.uses:  # the accesses that used it have taken its constant
                inst.erase()
        elif opcode == op.CALL:
            self._call(inst)
        elif opcode == op.RET:
            self._frame.leave()
        elif opcode == op.ALLOCA:
            inst.replace_with(self._frame.allocate(inst))
        elif opcode == op.UNREACHABLE:
            checks.fault(interface.UNREACHABLE)
        elif op.is_division(opcode):
            self._division(inst)
        elif op.is_shift(opcode):
            amount = inst.operands[1]
            if not isinstance(amount, ConstantInt) or amount.unsigned >= inst.type.bits:
                self._freeze(inst)
        elif opcode == op.FPTOUI or opcode == op.FPTOSI:
            self._freeze(inst)
        elif opcode == op.EXTRACT_ELEMENT or opcode == op.INSERT_ELEMENT:
            index, count = self._make.resize(inst.operands[-1], I32), inst.operands[0].type.count
            inst.set_operand(len(inst.operands) - 1, self._make.immediate(op.UREM, index, count))
        elif opcode == op.SHUFFLE:
            inst.indices = [max(lane, 0) for lane in inst.indices]

    def _freeze(self, inst: Instruction) -> None:
        """For what may give poison. The zext of poison is poison too, and need not fit in 32 bits."""
        frozen = Instruction(op.FREEZE, inst.type, [], inst.loc)
        inst.replace_uses(frozen)
        frozen.add_operand(inst)
        inst.block.insert(frozen, inst.next)

    def _division(self, inst: Instruction) -> None:
        make, divisor = self._make, inst.operands[1]
        if isinstance(divisor, ConstantInt) and divisor.value != 0 and divisor.value != -1:
            return
        is_zero = make.compare(op.EQ, divisor, make.integer(divisor.type, 0))
        if is_zero.type.is_vector:
            lanes = make.cast(op.BITCAST, is_zero, types.integer(is_zero.type.count))
            is_zero = make.compare(op.NE, lanes, make.integer(lanes.type, 0))
        self._checks.fault_if(is_zero, interface.DIVISION_BY_ZERO)
        self._freeze(inst)

    def _call(self, call: Instruction) -> None:
        callee = call.callee
        if not isinstance(callee, Function):
            self._call_through_table(call)
        elif callee.intrinsic is None:
            if callee.value_type is not call.source_type:
                self._call_at_other_type(call, callee)
        elif callee.intrinsic.name not in ARITHMETIC:
            result = self._intrinsic(call, callee.intrinsic.name)
            if result is None:
                call.erase()
            else:
                call.replace_with(result)
        elif call.type.scalar.is_int:
            self._freeze(call)

    def _call_through_table(self, call: Instruction) -> None:
        checks, make, addresses, index = self._checks, self._make, self._addresses, call.callee
        last = make.i32(addresses.table.value_type.count - 1)
        checks.fault_if(make.compare(op.UGE, make.immediate(op.SUB, index, 1), last), interface.NO_FUNCTION)
        entry = make.gep(addresses.entry_type, addresses.table, [make.cast(op.ZEXT, index, I64)])
        differs = make.compare(op.NE, make.load(I32, entry), addresses.signature(call.source_type))
        checks.fault_if(differs, interface.WRONG_SIGNATURE)
        call.set_operand(len(call.operands) - 1, make.load(PTR, make.offset(entry, 8)))

    def _call_at_other_type(self, call: Instruction, callee: Function) -> None:
        """C lets a caller pass more or fewer arguments than a function takes, and disagree on whether it has a result.

        What is missing is zero. Types that conflict have no such meaning.
        """
        make, parameters, zero = self._make, callee.value_type.fields, self._make.constants.zero
        arguments = call.arguments()[: len(parameters)]
        for parameter in parameters[len(arguments) :]:
            arguments.append(zero(parameter))
        results_fit = call.type is callee.result_type or call.type is VOID or callee.result_type is VOID
        made: Value | None = None
        if results_fit and [argument.type for argument in arguments] == parameters:
            made = make.call(callee, arguments)
        else:
            self._checks.fault(interface.WRONG_SIGNATURE)
        if call.type is not VOID:
            call.replace_uses(made if made is not None and made.type is call.type else zero(call.type))
        call.erase()

    def _intrinsic(self, call: Instruction, name: str) -> Value | None:
        checks, make, operands = self._checks, self._make, call.operands
        if name in TRANSFERS:
            length = make.cast(op.ZEXT, make.resize(operands[2], I32), I64)
            is_fill = name == "llvm.memset"
            arguments = [checks.pointer(operands[0]), operands[1] if is_fill else checks.pointer(operands[1]), length]
            make.intrinsic(name, [PTR, I64] if is_fill else [PTR, PTR, I64], [*arguments, operands[3]])
        elif name == "llvm.trap":
            checks.fault(interface.TRAP)
        elif name == "llvm.stacksave":
            return checks.read(interface.STACK_POINTER, I32)
        elif name == "llvm.stackrestore":
            checks.write(interface.STACK_POINTER, make.cast(op.ZEXT, operands[0], I64))
        elif name == "llvm.nacl.read.tp":
            return checks.read(interface.THREAD_POINTER, I32)
        elif name == "llvm.nacl.setjmp":
            return self._frame.setjmp(call)
        elif name == "llvm.nacl.longjmp":
            self._frame.longjmp(call)
        elif name not in HINTS:
            return self._atomic(call, name.removeprefix("llvm.nacl.atomic."))
        return None

    def _atomic(self, call: Instruction, name: str) -> Value | None:
        make, operands, checks = self._make, call.operands, self._checks
        if name == "is.lock.free":
            return TRUE if as_int(operands[0]).value in (1, 2, 4, 8) else FALSE
        if name == "fence" or name == "fence.all":
            order = max(ORDERINGS[as_int(operands[0]).value], op.ACQUIRE) if name == "fence" else op.SEQ_CST
            make.fence(Atomicity(order))
            return None
        order = ORDERINGS[as_int(operands[-2]).value]
        pointer = checks.pointer_for_access(operands[0 if name == "load" or name == "cmpxchg" else 1])
        if name == "load":
            return make.load(call.type, pointer, 0, 0, Atomicity(order))
        if name == "store":
            make.store(operands[0], pointer, 0, 0, Atomicity(order))
            return None
        if name == "rmw":
            return make.atomic_rmw(RMW_OPERATIONS[as_int(operands[0]).value], pointer, operands[2], Atomicity(order))
        assert name == "cmpxchg", name
        atomicity = Atomicity(ORDERINGS[as_int(operands[3]).value], "", order)
        return make.extract_value(make.cmpxchg(pointer, operands[1], operands[2], atomicity), [0])
