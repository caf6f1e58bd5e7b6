"""The table of values. A constant is made when it is first used, since it may refer to later ones."""

from __future__ import annotations

from typing import Final

from treadle.errors import LimitError
from treadle.formats.bitstream.reader import BitReader, Entry, unrotate
from treadle.formats.llvm import keywords
from treadle.formats.llvm.bitcode import codes
from treadle.formats.llvm.bitcode.numbers import read_range, read_wide
from treadle.formats.llvm.bitcode.reader.types import Shape, TypeReader
from treadle.formats.llvm.expressions import Expressions, shuffle_lanes
from treadle.ir import opcodes as op
from treadle.ir import types, typing_rules
from treadle.ir.constants import Constant
from treadle.ir.limits import MAX_NESTING, MAX_SPLAT_LANES
from treadle.ir.metadata import Location
from treadle.ir.module import Function, GlobalValue
from treadle.ir.types import I1, Type
from treadle.ir.values import Block, InlineAsm, Instruction, Value

_GEPS: Final = (codes.C_OLD_GEP, codes.C_OLD_INBOUNDS_GEP, codes.C_OLD_INRANGE_GEP, codes.C_INRANGE_GEP, codes.C_GEP)
_ASSEMBLY: Final = (18, codes.C_UNTYPED_ASSEMBLY, 28, codes.C_ASSEMBLY)


class Slot:
    """An entry of the table: a value, or the record of a constant that has not been made yet."""

    __slots__ = ("depth", "record", "shape", "value")

    def __init__(self, shape: Shape, value: Value | None, record: Entry | None = None) -> None:
        self.shape = shape
        self.value = value
        self.record = record
        self.depth = 0


class ValueReader(TypeReader):
    def __init__(self, stream: BitReader) -> None:
        super().__init__(stream)
        self.constants = self.module.constants
        self.expressions = Expressions(self.module)
        self.slots: list[Slot] = []
        self.blocks: dict[Function, dict[int, Block]] = {}  # by number, those that a blockaddress has named
        self._making: list[Slot] = []

    def read_constants(self, block: Entry) -> None:
        shape = Shape(types.I32, [])
        for record in self.stream.records(block):
            if record.code == codes.SET_TYPE:
                shape = self.shape(record)
            else:
                self.slots.append(Slot(shape, None, record))

    def value_at(self, number: int, user: Entry) -> Value:
        if not 0 <= number < len(self.slots):
            raise user.error(f"there is no value {number}")
        slot = self.slots[number]
        value, record = slot.value, slot.record
        if value is None:
            assert record is not None
            if slot in self._making:
                raise record.error("a constant holds itself")
            self._making.append(slot)
            self._check_depth(len(self._making), record)
            value = slot.value = self._make(slot.shape, record)
            self._making.pop()
            if value.type is not slot.shape.type:
                raise record.error(f"a constant is of type {value.type}, not {slot.shape.type}")
        if self._making:
            outer = self._making[-1]
            outer.depth = max(outer.depth, slot.depth + 1)
            self._check_depth(outer.depth, user)
        return value

    def _check_depth(self, depth: int, record: Entry) -> None:
        if depth > MAX_NESTING:
            raise LimitError(f"constants nest past the limit of {MAX_NESTING} levels", record.place())

    def constant_at(self, number: int, record: Entry) -> Constant:
        found = self.value_at(number, record)
        if not isinstance(found, Constant):
            raise record.error(f"value {number} is no constant")
        return found

    def _block_of(self, function: Function, record: Entry) -> Block:
        """One of a body that is still to be read is made now."""
        number, known = record.take(), self.blocks.setdefault(function, {})
        if number not in known and function.loader is not None:
            known[number] = Block(function)
        elif number not in known:
            known.update(enumerate(function.blocks()))
        if number not in known:
            raise record.error(f"a blockaddress names a block that {function} lacks")
        return known[number]

    def _make(self, shape: Shape, record: Entry) -> Value:
        code, type, constants = record.code, shape.type, self.constants
        if not typing_rules.is_value_type(type):
            raise record.error(f"there is no constant of type {type}")
        if code == codes.C_ZERO:
            return constants.zero(type)
        if code == codes.C_UNDEF or code == codes.C_POISON:
            return constants.undef(type, code == codes.C_POISON)
        if codes.C_INTEGER <= code <= codes.C_FLOAT:
            scalar = self._number(type.scalar, record)
            if type.count > MAX_SPLAT_LANES:
                raise record.error("a constant vector is too long")
            return constants.splat(type, scalar) if type.is_vector else scalar
        if code == codes.C_STRING or code == codes.C_TERMINATED_STRING:
            return constants.string(record.data() + bytes(int(code == codes.C_TERMINATED_STRING)))
        if code == codes.C_AGGREGATE or code == codes.C_DATA:
            return self._aggregate(type, record)
        if code in _ASSEMBLY:
            if code == codes.C_ASSEMBLY:
                record.take()
            bits = record.take()
            options = [option for index, option in enumerate(keywords.ASM_OPTIONS) if bits >> index & 1]
            return InlineAsm(record.text(record.take()), record.text(record.take()), options)
        return self._address(type, record) or self._expression(type, record)

    def _number(self, type: Type, record: Entry) -> Constant:
        if not (type.is_float if record.code == codes.C_FLOAT else type.is_int):
            raise record.error(f"a number cannot be of type {type}")
        if record.code == codes.C_INTEGER:
            return self.constants.scalar_integer(type, unrotate(record.take()))
        if record.code == codes.C_WIDE_INTEGER:
            return self.constants.scalar_integer(type, read_wide(record.rest(), type.bits))
        bits = record.take()
        if type.bits > 64:
            bits = bits << 16 | record.take() & 0xFFFF if type is types.X86_FP80 else bits | record.take() << 64
        return self.constants.float_bits(type, bits & ((1 << type.bits) - 1))

    def _aggregate(self, type: Type, record: Entry) -> Constant:
        constants, element, numbers = self.constants, type.element, record.rest()
        members: list[Constant]
        if record.code == codes.C_AGGREGATE:
            members = [self.constant_at(number, record) for number in numbers]
        elif element.is_int:
            members = [constants.scalar_integer(element, number) for number in numbers]
        elif element.is_float:
            members = [constants.float_bits(element, number & ((1 << element.bits) - 1)) for number in numbers]
        else:
            members = []
        fits = (type.is_aggregate or type.is_vector) and not type.scalable and len(members) == type.member_count
        if not fits or any(member.type is not type.member(index) for index, member in enumerate(members)):
            raise record.error(f"the members of a constant do not fit {type}")
        return constants.aggregate(type, members)

    def _address(self, type: Type, record: Entry) -> Constant | None:
        code = record.code
        if code == codes.C_PTRAUTH or code == codes.C_LONG_PTRAUTH:
            parts: list[Value] = [self.constant_at(number, record) for number in record.rest()]
            if len(parts) < 4:
                raise record.error("ptrauth takes a pointer, a key and two discriminators")
            return self.constants.expression(op.PTRAUTH, type, parts)
        if code not in (codes.C_BLOCK_ADDRESS, codes.C_DSO_LOCAL_EQUIVALENT, codes.C_NO_CFI):
            return None
        target = self._typed_constant(record)
        if code != codes.C_BLOCK_ADDRESS:
            opcode = op.NO_CFI if code == codes.C_NO_CFI else op.DSO_LOCAL_EQUIVALENT
            if not isinstance(target, GlobalValue):
                raise record.error(f"{op.TABLE[opcode].name} must name a global")
            return self.constants.expression(opcode, type, [target])
        if not isinstance(target, Function):
            raise record.error("a blockaddress must name a function")
        return self.constants.expression(op.BLOCK_ADDRESS, type, [target, self._block_of(target, record)])

    def _typed_constant(self, record: Entry) -> Constant:
        record.take()
        return self.constant_at(record.take(), record)

    def binary_opcode(self, type: Type, record: Entry) -> int:
        number = record.take()
        opcode = (codes.FLOAT_OPERATORS if type.scalar.is_float else codes.INTEGER_OPERATORS).get(number, op.NONE)
        if opcode == op.NONE:
            raise record.error(f"there is no operator {number} on {type}")
        return opcode

    def cast_opcode(self, number: int, source: Type, target: Type, record: Entry) -> int:
        if number not in codes.CASTS:
            raise record.error(f"there is no cast {number}")
        changes_space = codes.CASTS[number] == op.BITCAST and typing_rules.can_cast(op.ADDRSPACECAST, source, target)
        return op.ADDRSPACECAST if changes_space else codes.CASTS[number]  # before LLVM 3.4, a bitcast could

    def set_predicate(self, inst: Instruction, record: Entry) -> None:
        type = inst.operands[0].type
        inst.opcode, inst.type = op.FCMP if type.scalar.is_float else op.ICMP, type.with_scalar(I1)
        inst.predicate = record.take()
        if not op.is_predicate(inst.predicate):
            raise record.error(f"there is no predicate {inst.predicate}")

    def set_mask(self, inst: Instruction, mask: Value, record: Entry) -> None:
        lanes, source = shuffle_lanes(self.module, mask), inst.operands[0].type
        if lanes is None or not source.is_vector:
            raise record.error("shufflevector takes two vectors and a constant vector of i32")
        inst.opcode, inst.indices, inst.type = op.SHUFFLE, lanes, mask.type.with_scalar(source.scalar)

    def _expression(self, type: Type, record: Entry) -> Constant:
        code = record.code
        inst = Instruction(op.NONE, type, [], Location(record.source, record.position))
        if code in _GEPS:
            return self._gep(inst, record)
        if code == codes.C_BINARY or code == codes.C_UNARY:
            inst.opcode = self.binary_opcode(type, record) if code == codes.C_BINARY else op.FNEG
            self._add(inst, record, 2 if code == codes.C_BINARY else 1, code == codes.C_UNARY)
            inst.flags = codes.read_flags(inst.opcode, record.optional())
        elif code == codes.C_CAST:
            number = record.take()
            self._add(inst, record, 1, True)
            inst.opcode = self.cast_opcode(number, inst.operands[0].type, type, record)
        elif code == codes.C_SELECT:
            inst.opcode = op.SELECT
            self._add(inst, record, 3, False)
        elif code == codes.C_EXTRACT_ELEMENT or code == codes.C_INSERT_ELEMENT:
            inst.opcode = op.EXTRACT_ELEMENT if code == codes.C_EXTRACT_ELEMENT else op.INSERT_ELEMENT
            self._add(inst, record, 1 if code == codes.C_EXTRACT_ELEMENT else 2, code == codes.C_EXTRACT_ELEMENT)
            self._add(inst, record, 1, record.left() > 1)
        elif code == codes.C_SHUFFLE or code == codes.C_RESIZING_SHUFFLE:
            self._add(inst, record, 2, code == codes.C_RESIZING_SHUFFLE)
            self.set_mask(inst, self.constant_at(record.take(), record), record)
        elif code == codes.C_COMPARE:
            self._add(inst, record, 2, True)
            self.set_predicate(inst, record)
        else:
            raise self.unknown("a constant", record)
        return self.expressions.make(inst)

    def _add(self, inst: Instruction, record: Entry, count: int, skips_one: bool) -> None:
        """Adds operands. The number before them, if there is one, says nothing that they do not."""
        record.several(int(skips_one))
        for number in record.several(count):
            inst.add_operand(self.constant_at(number, record))

    def _gep(self, inst: Instruction, record: Entry) -> Constant:
        code, inrange = record.code, ""
        has_flags = code != codes.C_OLD_GEP and code != codes.C_OLD_INBOUNDS_GEP
        source = self.shape(record) if has_flags or record.left() % 2 else None
        bits = record.take() if has_flags else int(code == codes.C_OLD_INBOUNDS_GEP)
        inst.opcode = op.GEP
        inst.flags = codes.read_flags(op.GEP, bits & 1 if code == codes.C_OLD_INRANGE_GEP else bits)
        if code == codes.C_INRANGE_GEP:
            inrange = read_range(record, record.take())
        base = self.shape(record)
        inst.source_type = (source or base.pointee(record)).type
        self._add(inst, record, 1, False)
        while record.left():
            self._add(inst, record, 1, True)
        return self.expressions.make(inst, inrange)
