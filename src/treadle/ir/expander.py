"""The builder that expands one operation into others. `terms.py` gives its values Python's operators."""

from __future__ import annotations

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder, check_scalars
from treadle.ir.constants import FALSE, TRUE, ConstantInt, Undef
from treadle.ir.types import I8, TARGET, Type, integer
from treadle.ir.values import Block, Instruction, Value


def is_zero(value: Value) -> bool:
    return isinstance(value, ConstantInt) and value.value == 0


class Expander(Builder):
    """An `int` may stand for a right operand, and operations that do nothing are left out. `made` lists the rest."""

    __slots__ = ("made",)

    def __init__(self, block: Block, position: Instruction | None = None) -> None:
        super().__init__(block, position)
        self.made: list[Instruction] = []

    @staticmethod
    def before(instruction: Instruction) -> Expander:
        return Expander(instruction.block, instruction)

    def insert(self, instruction: Instruction, name: str = "") -> Instruction:
        self.made.append(instruction)
        return super().insert(instruction, name)

    def refusal(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{what} is not supported on this target", self.loc.place())

    def like(self, model: Value, value: Value | int) -> Value:
        return value if isinstance(value, Value) else self.integer(model.type, value)

    def apply(self, opcode: int, left: Value, given: Value | int) -> Value:
        right = self.like(left, given)
        if is_zero(left) and opcode in (op.ADD, op.OR, op.XOR):
            return right
        if is_zero(left) and opcode != op.SUB:
            return left
        if isinstance(right, ConstantInt):
            if right.value == 0:
                return right if opcode == op.AND or opcode == op.MUL else left
            if (opcode == op.AND and right.value == -1) or (opcode == op.MUL and right.value == 1):
                return left
        return self.binary(opcode, left, right)

    def add(self, left: Value, right: Value | int) -> Value:
        return self.apply(op.ADD, left, right)

    def sub(self, left: Value, right: Value | int) -> Value:
        return self.apply(op.SUB, left, right)

    def mul(self, left: Value, right: Value | int) -> Value:
        return self.apply(op.MUL, left, right)

    def and_(self, left: Value, right: Value | int) -> Value:
        return self.apply(op.AND, left, right)

    def or_(self, left: Value, right: Value | int) -> Value:
        return self.apply(op.OR, left, right)

    def xor(self, left: Value, right: Value | int) -> Value:
        return self.apply(op.XOR, left, right)

    def shl(self, left: Value, right: Value | int) -> Value:
        return self.apply(op.SHL, left, right)

    def lshr(self, left: Value, right: Value | int) -> Value:
        return self.apply(op.LSHR, left, right)

    def ashr(self, left: Value, right: Value | int) -> Value:
        return self.apply(op.ASHR, left, right)

    def subtract_from(self, number: int, value: Value) -> Value:
        return self.sub(self.like(value, number), value)

    def test(self, predicate: int, left: Value, given: Value | int) -> Value:
        right = self.like(left, given)
        if predicate == op.ULT and (left is right or is_zero(right)):
            return FALSE
        return self.compare(predicate, left, right)

    def choose(self, condition: Value, if_true: Value, given: Value | int) -> Value:
        if_false = self.like(if_true, given)
        if condition is TRUE or if_true is if_false:
            return if_true
        return if_false if condition is FALSE else self.select(condition, if_true, if_false)

    def call_on(self, name: str, arguments: list[Value]) -> Value:
        """An intrinsic that is overloaded on its first argument's type."""
        return self.intrinsic(name, [arguments[0].type], arguments)

    def at_most(self, value: Value, limit: int) -> Value:
        return self.call_on("llvm.smin", [value, self.like(value, limit)])

    def at_least(self, value: Value, limit: int) -> Value:
        return self.call_on("llvm.smax", [value, self.like(value, limit)])

    def leading_zeros(self, value: Value) -> Value:
        return self.call_on("llvm.ctlz", [value, FALSE])

    def advance(self, address: Value, count: Value) -> Value:
        """The address a variable number of bytes further on."""
        return self.gep(I8, address, [count])

    # The same bits under other types.

    def integer_like(self, type: Type) -> Type:
        if type.kind == TARGET:
            raise self.refusal(f"the type {type}")
        check_scalars(type.count, self.loc)
        return integer(self.module.layout.bits_of(type))

    def as_integer(self, value: Value) -> Value:
        if value.type.scalar.is_pointer:
            value = self.cast(op.PTRTOINT, value, self._addresses(value.type))
        return self.cast(op.BITCAST, value, self.integer_like(value.type))

    def from_integer(self, value: Value, type: Type) -> Value:
        if type.is_vector and type.element.is_pointer:
            value = self.cast(op.BITCAST, value, self._addresses(type))
        return self.cast(op.INTTOPTR if type.scalar.is_pointer else op.BITCAST, value, type)

    def _addresses(self, pointers: Type) -> Type:
        return pointers.with_scalar(self.integer_like(pointers.scalar))

    def repack(self, sources: list[Value], types: list[Type]) -> list[Value]:
        """Lays values end to end, lowest bits first, and cuts them into others. Bits past the end are zero."""
        bits_of = self.module.layout.bits_of
        found: list[Value] = []
        index, start = 0, 0  # `start` is where sources[index] begins, counted from the value being made
        for type in types:
            holder = self.integer_like(type)
            total: Value = self.integer(holder, 0)
            while index < len(sources) and start < holder.bits:
                source = sources[index]
                if not isinstance(source, Undef):
                    piece = self.resize(self.lshr(self.as_integer(source), max(-start, 0)), holder)
                    total = self.or_(total, self.shl(piece, max(start, 0)))
                if start + bits_of(source.type) > holder.bits:
                    break
                index, start = index + 1, start + bits_of(source.type)
            found.append(self.from_integer(total, type))
            start -= holder.bits
        return found

    # Control flow.

    def cut(self) -> Block:
        """Splits the block here, and gives the second half. The first is left open, with this at its end."""
        head, position = self.block, self.position
        assert position is not None
        rest = head.split(position)
        head.terminator.erase()
        self.move_to_end(head)
        if head is head.function.first:  # only there does an alloca have a fixed place in the frame
            for inst in rest.instructions():
                if inst.opcode == op.ALLOCA and isinstance(inst.operands[0], ConstantInt):
                    inst.detach()
                    head.insert(inst)
        return rest

    def block_before(self, other: Block) -> Block:
        return other.function.add_block("", other)

    def merge(self, value: Value, source: Block) -> Instruction:
        """A phi with its first entry."""
        phi = self.phi(value.type)
        phi.add_incoming(value, source)
        return phi

    def begin_loop(self, starts: list[Value], guard: Value = TRUE) -> list[Instruction]:
        """Opens a loop of one block, which runs at least once if `guard` holds. Gives a phi for each start."""
        head, rest = self.block, self.cut()
        body = self.block_before(rest)
        if guard is TRUE:
            self.branch(body)
        else:
            self.branch_if(guard, body, rest)
        self.move_to_end(body)
        return [self.merge(start, head) for start in starts]

    def end_loop(self, phis: list[Instruction], updates: list[Value], again: Value) -> None:
        body, rest = self.block, self.block.next
        assert rest is not None
        for index, phi in enumerate(phis):
            phi.add_incoming(updates[index], body)
        self.branch_if(again, body, rest)
        self.move_before(rest.first_non_phi())
