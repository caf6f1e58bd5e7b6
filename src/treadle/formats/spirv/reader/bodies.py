"""Reads a function's body."""

from __future__ import annotations

from typing import Final

from treadle.errors import InvalidIRError
from treadle.formats.spirv import binary
from treadle.formats.spirv.binary import Operation
from treadle.formats.spirv.grammar import OPENCL_STD, table
from treadle.formats.spirv.operators import ALIGNED, LOOP_HINTS, NONTEMPORAL, PARTIAL_COUNT, VOLATILE
from treadle.formats.spirv.reader.declarations import value_type
from treadle.formats.spirv.reader.expressions import Expressions
from treadle.formats.spirv.reader.ids import Ids, checked_alignment
from treadle.formats.spirv.reader.lines import LineTable
from treadle.formats.spirv.shapes import is_callable
from treadle.formats.spirv.variables import check_kept_within
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant
from treadle.ir.metadata import MDNode, MDString, MDValue
from treadle.ir.module import Function
from treadle.ir.types import I32, VOID
from treadle.ir.values import Block, Instruction, Value

_TERMINATORS: Final = ("Branch", "BranchConditional", "Switch", "Return", "ReturnValue", "Unreachable")
_HINTS: Final = ("Nop", "SelectionMerge", "LifetimeStart", "LifetimeStop")
_ROUNDED: Final = "FAdd FSub FMul FDiv FRem FConvert ConvertSToF ConvertUToF VectorTimesScalar".split()
_INPUT: Final = 1  # the storage class
_DEBUG_SETS: Final = ("NonSemantic.", "OpenCL.DebugInfo.", "DebugInfo", "SPIRV.debug")


def is_debug_info(ids: Ids, operation: Operation) -> bool:
    """Whether it is an extended instruction that changes nothing. Those of unknown sets are refused."""
    if operation.row.name != "ExtInst":
        return False
    definition = ids.definitions.get(operation.words[0])
    if definition is None or definition.row.name != "ExtInstImport":
        raise operation.error(f"%{operation.words[0]} is not a set of instructions")
    name = definition.string(0)[0]
    if name != OPENCL_STD and not name.startswith(_DEBUG_SETS):
        raise operation.refusal(f"the instruction set {name}")
    return name != OPENCL_STD


class _Access:
    """The memory operands of one pointer. `end` is the index of the operand after them."""

    def __init__(self, operation: Operation, start: int) -> None:
        self.mask = operation.words[start] if start < len(operation.words) else 0
        self.align = checked_alignment(operation, operation.word(start + 1)) if self.mask & ALIGNED else 0
        self.end = start + (2 if self.mask & ALIGNED else 1)
        other = self.mask & ~(VOLATILE | ALIGNED | NONTEMPORAL)
        if other:
            raise operation.refusal(f"the memory operand {table('MemoryAccess').name_of(other & -other)}")


class BodyReader:
    def __init__(self, ids: Ids, function: Function, lines: LineTable) -> None:
        self.ids = ids
        self.function = function
        self.lines = lines
        self.blocks: dict[int, Block] = {}
        self.phis: list[tuple[Operation, Instruction]] = []
        self.loops: list[tuple[Block, MDNode]] = []
        self.make = Builder(Block(function))
        self.expressions = Expressions(ids, self.make)
        self.is_open = False  # whether a block has begun, and has no terminator yet
        self.no_line: MDNode | None = None
        self.line: MDNode | None = None

    def read(self, operations: list[Operation]) -> None:
        """Takes all between the parameters and OpFunctionEnd."""
        ids = self.ids
        ids.function = self.function
        for operation in operations:
            if operation.row.name == "Label":
                self.blocks[operation.result] = self.function.add_block(ids.names.get(operation.result, ""))
            elif operation.row.name == "Line" and self.no_line is None:
                self.line = self.no_line = self.lines.start(self.function, ids.string(operation, operation.words[0]))
        for operation in operations:
            try:
                self._read(operation)
            except InvalidIRError as error:
                raise operation.error(error.message) from None
        if self.is_open:
            raise operations[-1].error("the function's last block has no terminator")
        for operation, phi in self.phis:
            self._fill(operation, phi)
        self._mark_loops()
        for id in ids.inputs:
            if id in ids.values and not self.function.is_kernel:
                check_kept_within(ids.values[id], ids.inputs[id])
        for id in [operation.result for operation in operations] + list(ids.samplers) + list(ids.inputs):
            ids.values.pop(id, None)

    def _read(self, operation: Operation) -> None:
        name, ids, make = operation.row.name, self.ids, self.make
        if name == "Line":
            self.line = self.lines.location(ids.string(operation, operation.words[0]), *operation.words[1:3])
        elif name == "NoLine":
            self.line = self.no_line
        elif name == "Label":
            if self.is_open:
                raise operation.error("the block before it has no terminator")
            make.move_to_end(self.blocks[operation.result])
            self.is_open = True
        elif name not in _HINTS and not is_debug_info(ids, operation):
            if not self.is_open:
                raise operation.error("it is in no block")
            make.loc = operation.location().with_debug(self.line)
            if operation.row.has_type:
                self._define(operation)
            elif name in _TERMINATORS:
                self._terminate(operation)
                self.is_open, self.line = False, self.no_line
            else:
                self._statement(operation)

    def _define(self, operation: Operation) -> None:
        name, ids, make = operation.row.name, self.ids, self.make
        type = ids.type(operation, operation.type)
        if type is not VOID or (name != "FunctionCall" and name != "ExtInst"):
            value_type(ids, operation)
        value: Value | None
        if name == "Load":
            access = _Access(operation, 1)
            value = self._mark(make.load(type, ids.operand(operation, 0), access.align), operation, access)
        elif name == "Phi":
            phi = value = make.phi(type)
            self.phis.append((operation, phi))
        elif name == "Variable":
            value = self._variable(operation)
        elif name == "FunctionCall":
            value = self._call(operation)
        elif name == "Undef":
            value = make.constants.undef(type)
        elif name == "ExtInst":
            row = table(OPENCL_STD).numbered(operation.words[1])
            if row is None:
                raise operation.refusal(f"{OPENCL_STD}'s instruction {operation.words[1]}")
            value = self.expressions.builtin(operation, row, 2, type)
        else:
            value = self.expressions.compute(operation, type) or self._builtin(operation)
        if type is VOID:
            return
        if value.type is not type:
            raise operation.error(f"it gives {value.type}, not {type}")
        if ids.rounds_otherwise and name in _ROUNDED and isinstance(value, Constant):
            raise operation.refusal("under an execution mode that changes how floats round, arithmetic on constants")
        if isinstance(value, Instruction) and not value.name:
            value.name = ids.names.get(operation.result, "")
        ids.values[operation.result] = value

    def _builtin(self, operation: Operation) -> Value:
        row = operation.row
        if not is_callable(row.name):
            raise operation.refusal("in a kernel's function, this instruction")
        return self.expressions.builtin(
            operation, row, 0, self.ids.type(operation, operation.type) if row.has_type else VOID
        )

    def _statement(self, operation: Operation) -> None:
        name, ids, make = operation.row.name, self.ids, self.make
        if name in ("Store", "CopyMemory", "CopyMemorySized") and ids.inputs and self._is_input(operation.words[0]):
            raise operation.error("a built-in variable can only be read")
        if name == "Store":
            access = _Access(operation, 2)
            self._mark(
                make.store(ids.operand(operation, 1), ids.operand(operation, 0), access.align), operation, access
            )
        elif name == "CopyMemory" or name == "CopyMemorySized":
            self._copy(operation)
        elif name == "LoopMerge":
            self._note_loop(operation)
        elif name == "AssumeTrueKHR":
            make.intrinsic("llvm.assume", [], [ids.operand(operation, 0)])
        else:
            self._builtin(operation)

    def _is_input(self, pointer: int) -> bool:
        definition = self.ids.definitions.get(pointer)
        type = None if definition is None else self.ids.definitions.get(definition.type)
        return type is not None and type.row.name == "TypePointer" and type.words[0] == _INPUT

    def _mark(self, made: Instruction, operation: Operation, access: _Access) -> Instruction:
        if access.mask & VOLATILE or operation.words[0] in self.ids.volatile:
            made.flags |= op.VOLATILE
        if access.mask & NONTEMPORAL:
            made.attach("nontemporal", MDNode([MDValue(self.make.i32(1))]))
        return made

    def _variable(self, operation: Operation) -> Value:
        type = self.ids.pointee(operation, operation.type)
        if table("StorageClass").name_of(operation.words[0]) != "Function":
            raise operation.error("a function's variable must have the storage class Function")
        slot = self.make.alloca(type) if self.make.block is self.function.first else self.make.stack_slot(type)
        slot.align = self.ids.alignment(operation) or slot.align
        if len(operation.words) > 1:
            self.make.store(self.ids.operand(operation, 1), slot, slot.align)
        return slot

    def _call(self, operation: Operation) -> Value:
        callee = self.ids.operand(operation, 0)
        if not isinstance(callee, Function):
            raise operation.error(f"%{operation.words[0]} is no function")
        if self.ids.type(operation, operation.type) is not callee.result_type:
            raise operation.error(f"the function gives {callee.result_type}")
        return self.make.call(callee, [self.ids.value(operation, id) for id in operation.words[1:]])

    def _copy(self, operation: Operation) -> None:
        ids, make, layout = self.ids, self.make, self.function.module.layout
        is_sized, natural = operation.row.name == "CopyMemorySized", 1
        if is_sized:
            size = ids.operand(operation, 2)
        else:
            size = make.integer(layout.index_type(), self.expressions.size_of_pointee(operation, operation.words[0]))
            natural = layout.align_of(ids.pointee_of(operation, operation.words[0]))
        target, source, first = ids.operand(operation, 0), ids.operand(operation, 1), _Access(operation, 2 + is_sized)
        second = _Access(operation, first.end) if first.end < len(operation.words) else first
        if not (target.type.is_pointer and source.type.is_pointer and size.type.is_int):
            raise operation.error("it needs two pointers and a size")
        is_volatile = (first.mask | second.mask) & VOLATILE != 0 or not ids.volatile.isdisjoint(operation.words[:2])
        make.copy_bytes(target, source, size, first.align or natural, second.align or natural, is_volatile)

    def _block(self, user: Operation, id: int) -> Block:
        found = self.blocks.get(id)
        if found is None:
            raise user.error(f"%{id} is not a block of this function")
        return found

    def _terminate(self, operation: Operation) -> None:
        name, ids, make, words = operation.row.name, self.ids, self.make, operation.words
        if name == "Branch":
            make.branch(self._block(operation, words[0]))
        elif name == "BranchConditional":
            make.branch_if(
                ids.operand(operation, 0), self._block(operation, words[1]), self._block(operation, words[2])
            )
        elif name == "Switch":
            selector = ids.operand(operation, 0)
            width = (selector.type.bits + 31) // 32
            if not selector.type.is_int or (len(words) - 2) % (width + 1):
                raise operation.error("the cases do not fit the selector")
            starts = range(2, len(words), width + 1)
            cases = [
                (binary.number_of(words[at : at + width]), self._block(operation, words[at + width])) for at in starts
            ]
            make.switch(selector, self._block(operation, words[1]), cases)
        elif name == "Unreachable":
            make.unreachable()
        else:
            result = ids.operand(operation, 0) if name == "ReturnValue" else None
            if (VOID if result is None else result.type) is not self.function.result_type:
                raise operation.error(f"the function gives {self.function.result_type}")
            make.ret(result)

    def _fill(self, operation: Operation, phi: Instruction) -> None:
        """SPIR-V has an entry for each parent, and IR one for each edge."""
        given: dict[Block, Value] = {}
        for at in range(0, len(operation.words), 2):
            value = given[self._block(operation, operation.word(at + 1))] = self.ids.operand(operation, at)
            if value.type is not phi.type:
                raise operation.error(f"an operand is {value.type}, not {phi.type}")
        for parent in phi.block.predecessors():
            if parent not in given:
                raise operation.error("it has no value for a block that branches to it")
            phi.add_incoming(given[parent], parent)

    def _note_loop(self, operation: Operation) -> None:
        control, hint = operation.words[2], MDNode([None], distinct=True)
        if table("LoopControl").rows_of(control) is None:  # all that are known are hints
            raise operation.refusal(f"the loop control {control:#x}")
        hint.operands[0] = hint
        for bit, name in LOOP_HINTS.items():
            if control & bit:
                hint.operands.append(MDNode([MDString(name)]))
        if control & PARTIAL_COUNT:  # its count follows those of the five bits below it
            count = self.make.constants.integer(I32, operation.word(3 + (control & 0xF8).bit_count()))
            hint.operands[-1] = MDNode([MDString(LOOP_HINTS[PARTIAL_COUNT]), MDValue(count)])
        if len(hint.operands) > 1:
            self.loops.append((self.make.block, hint))

    def _mark_loops(self) -> None:
        """Blocks come in the order of dominance, so an edge from a later block is a loop's way back."""
        order = {block: at for at, block in enumerate(self.blocks.values())} if self.loops else {}
        for header, hint in self.loops:
            for latch in header.predecessors():
                if order[latch] >= order[header]:
                    latch.terminator.attach("llvm.loop", hint)
