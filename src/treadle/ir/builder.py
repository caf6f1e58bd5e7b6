"""Makes instructions. It checks each one, gives it a location, and folds it if its operands are constants."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from treadle.errors import InvalidIRError, LimitError
from treadle.ir import opcodes as op
from treadle.ir import types, typing_rules
from treadle.ir.attributes import NO_ATTRIBUTES, AttributeList
from treadle.ir.constants import FALSE, TRUE, Constant
from treadle.ir.fold import fold
from treadle.ir.limits import MAX_COMPILED_LANES
from treadle.ir.metadata import NOWHERE, Location
from treadle.ir.module import Function, Module
from treadle.ir.types import I1, I8, I32, VOID, Type
from treadle.ir.values import Atomicity, Block, CallSite, Instruction, Value


def check_scalars(count: int, loc: Location) -> None:
    """Before a vector or an aggregate is taken apart."""
    if count > MAX_COMPILED_LANES:
        raise LimitError(f"a value of {count} scalars is past the limit of {MAX_COMPILED_LANES}", loc.place())


@mypyc_attr(allow_interpreted_subclasses=True)
class Builder:
    """Inserts before `position`, or at the end of `block` if that is None."""

    __slots__ = ("block", "constants", "loc", "module", "position")

    def __init__(self, block: Block, position: Instruction | None = None) -> None:
        self.module: Module = block.function.module
        self.constants = self.module.constants
        self.block = block
        self.position = position
        self.loc: Location = NOWHERE if position is None else position.loc

    @staticmethod
    def before(instruction: Instruction) -> Builder:
        """A builder that inserts before an instruction, with its location."""
        return Builder(instruction.block, instruction)

    def move_before(self, instruction: Instruction) -> None:
        self.block, self.position, self.loc = instruction.block, instruction, instruction.loc

    def move_after(self, instruction: Instruction) -> None:
        """Goes just after an instruction that is no terminator, or after all the phis if it is one of them."""
        position = instruction.next
        while position is not None and position.opcode == op.PHI:
            position = position.next
        self.block, self.position, self.loc = instruction.block, position, instruction.loc

    def move_to_end(self, block: Block) -> None:
        self.block, self.position = block, None

    def insert(self, instruction: Instruction, name: str = "") -> Instruction:
        if name:
            instruction.name = name
        self._check(instruction)
        self.block.insert(instruction, self.position)
        return instruction

    def _check(self, instruction: Instruction) -> None:
        problem = typing_rules.problem_with(instruction)
        if problem:
            instruction.release()
            raise InvalidIRError(problem, self.loc.place())

    def _make(self, opcode: int, type: Type, operands: list[Value], flags: int = 0) -> Instruction:
        made = Instruction(opcode, type, operands, self.loc)
        made.flags = flags
        return made

    def fold_or_insert(self, instruction: Instruction, name: str = "") -> Value:
        """Inserts a detached instruction, unless it is a constant."""
        for operand in instruction.operands:
            if not isinstance(operand, Constant):
                return self.insert(instruction, name)
        self._check(instruction)
        folded = fold(self.module, instruction, instruction.operands)
        if folded is None:
            return self.insert(instruction, name)
        instruction.release()
        return folded

    def integer(self, type: Type, value: int) -> Constant:
        return self.constants.integer(type, value)

    def i32(self, value: int) -> Constant:
        return self.constants.scalar_integer(I32, value)

    # Arithmetic.

    def binary(self, opcode: int, left: Value, right: Value, flags: int = 0, name: str = "") -> Value:
        return self.fold_or_insert(self._make(opcode, left.type, [left, right], flags), name)

    def immediate(self, opcode: int, left: Value, right: int, flags: int = 0, name: str = "") -> Value:
        """An integer operator with a constant on the right."""
        return self.binary(opcode, left, self.integer(left.type, right), flags, name)

    def unary(self, opcode: int, value: Value, flags: int = 0, name: str = "") -> Value:
        """FNEG or FREEZE."""
        return self.fold_or_insert(self._make(opcode, value.type, [value], flags), name)

    def compare(self, predicate: int, left: Value, right: Value, flags: int = 0, name: str = "") -> Value:
        made = self._make(
            op.FCMP if op.compares_floats(predicate) else op.ICMP, left.type.with_scalar(I1), [left, right], flags
        )
        made.predicate = predicate
        return self.fold_or_insert(made, name)

    def select(self, condition: Value, if_true: Value, if_false: Value, flags: int = 0, name: str = "") -> Value:
        return self.fold_or_insert(self._make(op.SELECT, if_true.type, [condition, if_true, if_false], flags), name)

    def cast(self, opcode: int, value: Value, type: Type, flags: int = 0, name: str = "") -> Value:
        """A cast, or the value itself if it has the type already."""
        if value.type is type:
            return value
        return self.fold_or_insert(self._make(opcode, type, [value], flags), name)

    def resize(self, value: Value, type: Type, signed: bool = False, name: str = "") -> Value:
        """Truncates or extends an integer."""
        extension = op.SEXT if signed else op.ZEXT
        return self.cast(op.TRUNC if type.scalar.bits < value.type.scalar.bits else extension, value, type, 0, name)

    def phi(self, type: Type, name: str = "") -> Instruction:
        """An empty phi, after the block's other phis if the builder is among or just after them, or else first."""
        made = self._make(op.PHI, type, [])
        made.name = name
        self._check(made)
        previous = self.block.last if self.position is None else self.position.previous
        self.block.insert(
            made, self.position if previous is not None and previous.opcode == op.PHI else self.block.first
        )
        return made

    # Vectors and aggregates.

    def extract_element(self, vector: Value, index: Value, name: str = "") -> Value:
        return self.fold_or_insert(self._make(op.EXTRACT_ELEMENT, vector.type.scalar, [vector, index]), name)

    def lanes(self, vector: Value) -> list[Value]:
        check_scalars(vector.type.count, self.loc)
        return [self.extract_element(vector, self.i32(index)) for index in range(vector.type.count)]

    def structure(self, type: Type, members: list[Value]) -> Value:
        """A structure, an array or a vector."""
        whole: Value = self.constants.poison(type)
        for index, member in enumerate(members):
            if type.is_vector:
                whole = self.insert_element(whole, member, self.i32(index))
            else:
                whole = self.insert_value(whole, member, [index])
        return whole

    def insert_element(self, vector: Value, element: Value, index: Value, name: str = "") -> Value:
        return self.fold_or_insert(self._make(op.INSERT_ELEMENT, vector.type, [vector, element, index]), name)

    def shuffle(self, first: Value, second: Value, mask: list[int], name: str = "") -> Value:
        made = self._make(op.SHUFFLE, types.vector(first.type.scalar, len(mask), first.type.scalable), [first, second])
        made.indices = mask
        return self.fold_or_insert(made, name)

    def extract_value(self, aggregate: Value, indices: list[int], name: str = "") -> Value:
        made = self._make(op.EXTRACT_VALUE, typing_rules.member_type(aggregate.type, indices) or VOID, [aggregate])
        made.indices = indices
        return self.fold_or_insert(made, name)

    def insert_value(self, aggregate: Value, member: Value, indices: list[int], name: str = "") -> Value:
        made = self._make(op.INSERT_VALUE, aggregate.type, [aggregate, member])
        made.indices = indices
        return self.fold_or_insert(made, name)

    # Memory. An alignment of 0 means the type's own.

    def alloca(self, type: Type, align: int = 0, count: Value | None = None, name: str = "") -> Instruction:
        layout = self.module.layout
        made = self._make(op.ALLOCA, types.pointer(layout.alloca_space), [self.i32(1) if count is None else count])
        made.source_type = type
        made.align = align or (layout.preferred_align(type) if type.is_sized() else 1)
        return self.insert(made, name)

    def stack_slot(self, type: Type, align: int = 0, name: str = "") -> Instruction:
        """An alloca at the start of the function, which runs once wherever the builder is."""
        entry = self.block.function.entry
        at_start = Builder(entry, entry.first)
        at_start.loc = self.loc
        return at_start.alloca(type, align, name=name)

    def gep(self, source: Type, base: Value, indices: list[Value], flags: int = 0, name: str = "") -> Value:
        operands = [base, *indices]
        made = self._make(op.GEP, typing_rules.gep_type(operands), operands, flags)
        made.source_type = source
        return self.fold_or_insert(made, name)

    def offset(self, base: Value, count: int, flags: int = 0, name: str = "") -> Value:
        """The address `count` bytes after `base`."""
        if count == 0:
            return base
        index = self.integer(self.module.layout.index_type(base.type.scalar.space), count)
        return self.gep(I8, base, [index], flags, name)

    def _access(self, made: Instruction, type: Type, align: int, atomic: Atomicity | None, name: str) -> Instruction:
        layout = self.module.layout
        if not align and type.is_sized():
            align = layout.align_of(type) if atomic is None else layout.store_size(type)
        made.align = align
        made.atomic = atomic
        return self.insert(made, name)

    def load(
        self,
        type: Type,
        address: Value,
        align: int = 0,
        flags: int = 0,
        atomic: Atomicity | None = None,
        name: str = "",
    ) -> Instruction:
        return self._access(self._make(op.LOAD, type, [address], flags), type, align, atomic, name)

    def store(
        self, value: Value, address: Value, align: int = 0, flags: int = 0, atomic: Atomicity | None = None
    ) -> Instruction:
        return self._access(self._make(op.STORE, VOID, [value, address], flags), value.type, align, atomic, "")

    def atomic_rmw(
        self, operation: str, address: Value, value: Value, atomic: Atomicity, align: int = 0, name: str = ""
    ) -> Instruction:
        made = self._make(op.ATOMIC_RMW, value.type, [address, value])
        made.predicate = op.RMW_OPERATIONS.index(operation)
        return self._access(made, value.type, align, atomic, name)

    def cmpxchg(
        self, address: Value, expected: Value, new: Value, atomic: Atomicity, align: int = 0, name: str = ""
    ) -> Instruction:
        made = self._make(op.CMPXCHG, self.module.types.struct([new.type, I1]), [address, expected, new])
        return self._access(made, new.type, align, atomic, name)

    def fence(self, atomic: Atomicity) -> Instruction:
        made = self._make(op.FENCE, VOID, [])
        made.atomic = atomic
        return self.insert(made)

    # Calls.

    def call(self, callee: Function, arguments: list[Value], flags: int = 0, name: str = "") -> Instruction:
        """A direct call, under the callee's convention."""
        made = self.call_through(callee.value_type, callee, arguments, flags, name)
        if callee.convention or callee.attributes.parameters:
            made.site = CallSite(callee.attributes.with_function(NO_ATTRIBUTES), callee.convention)
        return made

    def call_through(
        self, signature: Type, callee: Value, arguments: list[Value], flags: int = 0, name: str = ""
    ) -> Instruction:
        """A call of a pointer or of inline assembly."""
        made = self._make(op.CALL, signature.element, [*arguments, callee], flags)
        made.source_type = signature
        return self.insert(made, name)

    def intrinsic(
        self, intrinsic: str, overloads: list[Type], arguments: list[Value], flags: int = 0, name: str = ""
    ) -> Value:
        """`intrinsic("llvm.smax", [I32], [a, b])`."""
        callee = self.module.intrinsic(intrinsic, overloads)
        made = self._make(op.CALL, callee.result_type, [*arguments, callee], flags)
        made.source_type = callee.value_type
        return self.fold_or_insert(made, name)

    def copy_bytes(
        self, target: Value, source: Value, size: Value, target_align: int, source_align: int, is_volatile: bool = False
    ) -> Instruction:
        """A call of `llvm.memcpy`."""
        callee = self.module.intrinsic("llvm.memcpy", [target.type, source.type, size.type])
        made = self.call(callee, [target, source, size, TRUE if is_volatile else FALSE])
        aligns = [NO_ATTRIBUTES.adding("align", target_align), NO_ATTRIBUTES.adding("align", source_align)]
        made.site = CallSite(AttributeList(NO_ATTRIBUTES, NO_ATTRIBUTES, aligns))
        return made

    # Terminators.

    def ret(self, value: Value | None = None) -> Instruction:
        return self.insert(self._make(op.RET, VOID, [] if value is None else [value]))

    def branch(self, target: Block) -> Instruction:
        return self.insert(self._make(op.BR, VOID, [target]))

    def branch_if(self, condition: Value, if_true: Block, if_false: Block) -> Instruction:
        return self.insert(self._make(op.COND_BR, VOID, [condition, if_true, if_false]))

    def switch(self, value: Value, default: Block, cases: list[tuple[int, Block]]) -> Instruction:
        operands: list[Value] = [value, default]
        for number, target in cases:
            operands.append(self.integer(value.type, number))
            operands.append(target)
        return self.insert(self._make(op.SWITCH, VOID, operands))

    def unreachable(self) -> Instruction:
        return self.insert(self._make(op.UNREACHABLE, VOID, []))
