"""Reads instructions."""

from __future__ import annotations

from typing import Final

from treadle.formats.bitstream.reader import BitReader, Entry, unrotate
from treadle.formats.llvm import keywords
from treadle.formats.llvm.bitcode import codes
from treadle.formats.llvm.bitcode.numbers import read_wide
from treadle.formats.llvm.bitcode.reader.metadata import MetadataReader
from treadle.formats.llvm.bitcode.reader.types import Shape
from treadle.formats.llvm.upgrade import argument_constraints, upgrade_personality
from treadle.ir import opcodes as op
from treadle.ir import types, typing_rules
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, AttributeList
from treadle.ir.layout import field_number
from treadle.ir.types import I1, TOKEN, VOID, Type
from treadle.ir.values import PLAIN_CALL, Atomicity, Block, CallSite, InlineAsm, Instruction, MetadataOperand, Value

_OPCODES: Final = {
    codes.BINARY: op.ADD, codes.CAST: op.TRUNC, codes.UNARY: op.FNEG, codes.FREEZE: op.FREEZE, codes.COMPARE: op.ICMP,
    codes.OLD_COMPARE: op.ICMP, codes.SELECT: op.SELECT, codes.OLD_SELECT: op.SELECT, codes.PHI: op.PHI,
    codes.GEP: op.GEP, codes.OLD_GEP: op.GEP, codes.OLD_INBOUNDS_GEP: op.GEP, codes.ALLOCA: op.ALLOCA,
    codes.LOAD: op.LOAD, codes.ATOMIC_LOAD: op.LOAD, codes.STORE: op.STORE, codes.OLD_STORE: op.STORE,
    codes.ATOMIC_STORE: op.STORE, codes.OLD_ATOMIC_STORE: op.STORE, codes.FENCE: op.FENCE, codes.CMPXCHG: op.CMPXCHG,
    codes.OLD_CMPXCHG: op.CMPXCHG, codes.ATOMIC_RMW: op.ATOMIC_RMW, codes.OLD_ATOMIC_RMW: op.ATOMIC_RMW,
    codes.EXTRACT_ELEMENT: op.EXTRACT_ELEMENT, codes.INSERT_ELEMENT: op.INSERT_ELEMENT, codes.SHUFFLE: op.SHUFFLE,
    codes.EXTRACT_VALUE: op.EXTRACT_VALUE, codes.INSERT_VALUE: op.INSERT_VALUE, codes.VA_ARG: op.VA_ARG,
    codes.RET: op.RET, codes.BR: op.BR, codes.SWITCH: op.SWITCH, codes.INDIRECT_BR: op.INDIRECT_BR,
    codes.UNREACHABLE: op.UNREACHABLE, codes.CALL: op.CALL, codes.INVOKE: op.INVOKE, codes.CALL_BR: op.CALL_BR,
    codes.RESUME: op.RESUME, codes.LANDING_PAD: op.LANDING_PAD, codes.OLD_LANDING_PAD: op.LANDING_PAD,
    codes.CATCH_SWITCH: op.CATCH_SWITCH, codes.CATCH_PAD: op.CATCH_PAD, codes.CLEANUP_PAD: op.CLEANUP_PAD,
    codes.CATCH_RET: op.CATCH_RET, codes.CLEANUP_RET: op.CLEANUP_RET,
}  # fmt: skip
_CASE_RANGES: Final = 0x4B5  # marks the switch of LLVM 3.2 and 3.3
_NEED_ELEMENT_TYPE: Final = [  # the intrinsics that do on their first argument, and on their second
    (
        "preserve.array.access.",
        "preserve.struct.access.",
        "aarch64.ldxr.",
        "aarch64.ldaxr.",
        "arm.ldrex.",
        "arm.ldaex.",
    ),
    ("aarch64.stxr.", "aarch64.stlxr.", "arm.strex.", "arm.stlex."),
]
_NO_BLOCKS: Final[list[Block]] = []
_ANY_TAIL: Final = sum(codes.TAIL_BITS.values())
_VOID: Final = Shape(VOID, [])
_POINTER: Final = Shape(types.PTR, [])


class InstructionReader(MetadataReader):
    """Each method fills in an instruction from a record, and gives the shape of its result."""

    def __init__(self, stream: BitReader) -> None:
        super().__init__(stream)
        self.is_relative = False
        self.scopes = ["singlethread", ""]
        self.body: list[Block] = []
        self.forward: dict[int, Value] = {}
        self.bundles: list[tuple[str, list[Value]]] = []
        self._sites = {NO_ATTRIBUTE_LIST: PLAIN_CALL}  # those that say nothing but their attributes
        self.last_shape = _VOID  # of the operand that was read last

    def operand_at(self, number: int, type: Type, record: Entry) -> Value:
        if type is types.METADATA:
            return MetadataOperand(self.item_at(number, record))
        if number < len(self.slots) or not self.body:
            found = self.value_at(number, record)
            self.last_shape = self.slots[number].shape
        elif typing_rules.is_value_type(type):
            found = self.forward.setdefault(number, Value(type))
            self.last_shape = Shape(type, [])
        else:
            raise record.error(f"an operand cannot be of type {type}")
        if found.type is not type:
            raise record.error(f"value {number} is of type {found.type}, not {type}")
        return found

    def _number_of(self, record: Entry) -> int:
        return (len(self.slots) - record.take() if self.is_relative else record.take()) & 0xFFFFFFFF

    def operand(self, record: Entry) -> Value:
        """An operand whose type follows it if it is not defined yet."""
        number = self._number_of(record)
        if number < len(self.slots):
            slot = self.slots[number]
            self.last_shape, value = slot.shape, slot.value
            return self.value_at(number, record) if value is None else value
        shape = self.shape(record)
        found = self.operand_at(number, shape.type, record)
        self.last_shape = shape
        return found

    def _any(self, inst: Instruction, record: Entry) -> Shape:
        inst.add_operand(self.operand(record))
        return self.last_shape

    def _known(self, inst: Instruction, record: Entry, type: Type) -> None:
        inst.add_operand(self.operand_at(self._number_of(record), type, record))

    def _block(self, record: Entry) -> Block:
        number = record.take()
        if number >= len(self.body):
            raise record.error(f"there is no block {number}")
        return self.body[number]

    def _blocks(self, inst: Instruction, record: Entry, count: int) -> None:
        for _ in range(count):
            inst.add_operand(self._block(record))

    def opcode_of(self, record: Entry) -> int:
        opcode = _OPCODES.get(record.code, op.NONE)
        if opcode == op.NONE:
            raise self.unknown("an instruction", record)
        return opcode

    def fill(self, inst: Instruction, record: Entry) -> Shape:
        opcode = inst.opcode
        if op.is_call(opcode):
            return self._call(inst, record)
        if op.is_lanewise(opcode):
            shape = self._computation(inst, record)
            inst.flags = codes.read_flags(inst.opcode, record.optional())
            return shape
        if op.is_branch(opcode) or opcode in (op.RET, op.INDIRECT_BR, op.UNREACHABLE, op.RESUME):
            self._branch(inst, record)
            return _VOID
        if opcode == op.PHI:
            return self._phi(inst, record)
        if opcode == op.GEP:
            return self._address_of(inst, record)
        if opcode == op.ALLOCA:
            return self._alloca(inst, record)
        if opcode == op.LOAD or opcode == op.STORE:
            return self._load_or_store(inst, record)
        if op.is_always_atomic(opcode):
            return self._atomic(inst, record)
        if op.is_member_access(opcode) or opcode == op.VA_ARG:
            return self._selection(inst, record)
        return self._exception(inst, record)

    def _computation(self, inst: Instruction, record: Entry) -> Shape:
        opcode, first = inst.opcode, self._any(inst, record)
        if opcode == op.TRUNC:
            target = self.shape(record)
            inst.opcode = self.cast_opcode(record.take(), first.type, target.type, record)
            return target
        if opcode == op.FNEG or opcode == op.FREEZE:
            record.optional()
            return first
        self._known(inst, record, first.type)
        if opcode == op.ICMP:
            self.set_predicate(inst, record)
            return Shape(inst.type, [])
        if opcode == op.ADD:
            inst.opcode = self.binary_opcode(first.type, record)
            return first
        if_true, if_false = inst.operands
        inst.drop_operands()
        self._known(inst, record, I1) if record.code == codes.OLD_SELECT else self._any(inst, record)
        inst.add_operand(if_true)
        inst.add_operand(if_false)
        return first

    def _selection(self, inst: Instruction, record: Entry) -> Shape:
        opcode = inst.opcode
        if opcode == op.VA_ARG:
            self._known(inst, record, self.type(record))
            return self.shape(record)
        whole = self._any(inst, record)
        if opcode == op.SHUFFLE:
            self._known(inst, record, whole.type)
            self.set_mask(inst, self.operand(record), record)
            return Shape(inst.type, whole.parts)
        if opcode == op.INSERT_ELEMENT:
            self._known(inst, record, whole.type.scalar)
        if opcode != op.EXTRACT_VALUE:
            self._any(inst, record)
        if opcode == op.EXTRACT_ELEMENT and whole.type.is_vector:
            return whole.member(0)
        if opcode == op.EXTRACT_VALUE or opcode == op.INSERT_VALUE:
            inst.indices = record.rest()
            if typing_rules.member_type(whole.type, inst.indices) is None:
                raise record.error(f"{whole.type} has no member at these indices")
            for index in inst.indices if opcode == op.EXTRACT_VALUE else []:
                whole = whole.member(index)
        return whole

    def _phi(self, inst: Instruction, record: Entry) -> Shape:
        shape = self.shape(record)
        while record.left() > 1:
            number = len(self.slots) - unrotate(record.take()) if self.is_relative else record.take()
            inst.add_incoming(self.operand_at(number, shape.type, record), self._block(record))
        inst.flags = codes.read_flags(op.PHI, record.optional())
        return shape

    def _address_of(self, inst: Instruction, record: Entry) -> Shape:
        is_old = record.code != codes.GEP
        inst.flags = codes.read_flags(op.GEP, int(record.code == codes.OLD_INBOUNDS_GEP) if is_old else record.take())
        stated = None if is_old else self.shape(record)
        base = self._any(inst, record)
        target = stated or base.pointee(record)
        inst.source_type = target.type
        while record.left():
            self._any(inst, record)
        type = typing_rules.gep_type(inst.operands)
        if not base.parts and type is base.type:
            return base
        if not base.parts or typing_rules.indexed_type(target.type, inst.operands) is None:
            return Shape(type, [])
        for index in inst.operands[2:]:
            target = target.member(field_number(index))
        pointer = Shape(type.scalar, [target])
        return Shape(type, [pointer]) if type.is_vector else pointer

    def _alignment(self, exponent: int, record: Entry) -> int:
        if exponent > 33:
            raise record.error("an alignment is past 2^32")
        return 1 << exponent >> 1

    def _alloca(self, inst: Instruction, record: Entry) -> Shape:
        allocated, count_type = self.shape(record), self.type(record)
        inst.add_operand(self.operand_at(record.take(), count_type, record))
        bits = record.take()
        allocated = allocated if bits & codes.ALLOCA_HAS_TYPE else allocated.pointee(record)
        inst.source_type, inst.align = allocated.type, self._alignment(bits & 31 | bits >> 8 << 5, record)
        inst.flags = op.INALLOCA if bits & codes.ALLOCA_INALLOCA else 0
        inst.flags |= op.SWIFTERROR if bits & codes.ALLOCA_SWIFTERROR else 0
        type = types.pointer(record.optional(self.module.layout.alloca_space) & 0xFFFFFF)
        return _POINTER if type is types.PTR and not self.has_typed_pointers else Shape(type, [allocated])

    def _ordering(self, record: Entry) -> int:
        return op.ORDERINGS.index(record.choice(op.ORDERINGS, "ordering"))

    def _atomicity(self, record: Entry) -> Atomicity:
        ordering = self._ordering(record)
        if not ordering:
            raise record.error("an atomic operation has no ordering")
        return Atomicity(ordering, record.choice(self.scopes, "synchronisation scope"))

    def _load_or_store(self, inst: Instruction, record: Entry) -> Shape:
        code, result = record.code, _VOID
        is_atomic = code in (codes.ATOMIC_LOAD, codes.ATOMIC_STORE, codes.OLD_ATOMIC_STORE)
        address, pointer = self.operand(record), self.last_shape
        if inst.opcode == op.LOAD:
            result = self.shape(record) if record.left() > (4 if is_atomic else 2) else pointer.pointee(record)
        elif code == codes.STORE or code == codes.ATOMIC_STORE:
            self._any(inst, record)
        else:
            self._known(inst, record, pointer.pointee(record).type)
        inst.add_operand(address)
        inst.align, inst.flags = self._alignment(record.take(), record), op.VOLATILE if record.take() else 0
        inst.atomic = self._atomicity(record) if is_atomic else None
        return result

    def _atomic(self, inst: Instruction, record: Entry) -> Shape:
        if inst.opcode == op.FENCE:
            inst.atomic = self._atomicity(record)
            return _VOID
        pointer = self._any(inst, record)
        if record.code == codes.OLD_CMPXCHG or record.code == codes.OLD_ATOMIC_RMW:
            result = pointer.pointee(record)
            self._known(inst, record, result.type)
        else:
            result = self._any(inst, record)
        if inst.opcode == op.CMPXCHG:
            self._known(inst, record, result.type)
        else:
            inst.predicate = op.RMW_OPERATIONS.index(record.choice(op.RMW_OPERATIONS, "atomic operation"))
        inst.flags = op.VOLATILE if record.take() else 0
        atomic = inst.atomic = self._atomicity(record)
        if inst.opcode == op.CMPXCHG:
            failure = self._ordering(record) if record.left() else op.failure_ordering(atomic.ordering)
            inst.atomic = Atomicity(atomic.ordering, atomic.scope, failure)
            inst.predicate = int(not record.left())  # tells the caller that this one gave only the old value
            inst.flags |= op.WEAK if record.optional() else 0
            result = Shape(self.module.types.struct([result.type, I1]), [result])
        inst.align = self._alignment(record.optional(), record)
        return result

    def _branch(self, inst: Instruction, record: Entry) -> None:
        opcode = inst.opcode
        if opcode == op.RESUME or (opcode == op.RET and record.left()):
            self._any(inst, record)
        elif opcode == op.BR:
            targets = [self._block(record) for _ in range(min(record.left(), 2) or 1)]
            if len(targets) == 2:
                inst.opcode = op.COND_BR
                self._known(inst, record, I1)
            for target in targets:
                inst.add_operand(target)
        elif opcode == op.SWITCH and record.left() and record.operands[0] >> 16 == _CASE_RANGES:
            self._switch_on_ranges(inst, record)
        elif opcode == op.SWITCH or opcode == op.INDIRECT_BR:
            self._known(inst, record, self.type(record))
            self._blocks(inst, record, 1 if opcode == op.SWITCH else record.left())
            while record.left():
                inst.add_operand(self.constant_at(record.take(), record))
                self._blocks(inst, record, 1)

    def _switch_on_ranges(self, inst: Instruction, record: Entry) -> None:
        record.take()
        type = self.type(record)
        self._known(inst, record, type)
        self._blocks(inst, record, 1)
        for _ in range(record.take()):
            cases: list[int] = []
            for _ in range(record.take()):
                count = 1 if record.take() else 2
                ends = [
                    read_wide(record.several(record.take() if type.bits > 64 else 1), type.bits or 1)
                    for _ in range(count)
                ]
                if not type.is_int or ends[-1] - ends[0] > 1 << 12:
                    raise record.error("a switch has a range of cases that is too long, or not of integers")
                cases += range(ends[0], ends[-1] + 1)
            target = self._block(record)
            for case in cases:
                inst.add_operand(self.constants.scalar_integer(type, case))
                inst.add_operand(target)

    def _call(self, inst: Instruction, record: Entry) -> Shape:
        opcode, listed, bits = inst.opcode, record.take(), record.take()
        targets = _NO_BLOCKS
        if opcode == op.CALL:
            inst.flags = codes.read_flags(op.CALL, record.take() if bits & codes.CALL_HAS_FLAGS else 0)
            if bits & _ANY_TAIL:
                inst.flags |= next(flag for flag, bit in codes.TAIL_BITS.items() if bits & bit)
        else:
            targets = [self._block(record)]
            targets += [self._block(record) for _ in range(1 if opcode == op.INVOKE else record.take())]
        has_type = bits & (codes.INVOKE_HAS_TYPE if opcode == op.INVOKE else codes.CALL_HAS_TYPE)
        stated = self.shape(record) if has_type else None
        callee = self.operand(record)
        signature = stated or self.last_shape.pointee(record)
        if signature.type.kind != types.FUNCTION:
            raise record.error(f"a call's type must be a function's, not {signature.type}")
        inst.source_type = signature.type
        for type in signature.type.fields:
            self._blocks(inst, record, 1) if type is types.LABEL else self._known(inst, record, type)
        number = bits >> int(opcode != op.INVOKE) & 1023
        if number or targets or self.bundles or signature.type.variadic or self.has_typed_pointers:
            self._unusual_site(inst, record, listed, signature, callee, targets, keywords.convention_name(number))
        else:
            attributes = self.attributes_for(listed, record, signature)
            if attributes not in self._sites:
                self._sites[attributes] = CallSite(attributes)
            inst.site = self._sites[attributes]
        inst.add_operand(callee)
        return signature.parts[0]

    def _unusual_site(
        self, inst: Instruction, record: Entry, listed: int, signature: Shape, callee: Value, targets: list[Block],
        convention: str,
    ) -> None:  # fmt: skip
        shapes = signature.parts[1:]
        while signature.type.variadic and record.left():
            shapes.append(self._any(inst, record))
        attributes = self.attribute_list(listed, record, signature.type.element, shapes)
        if not isinstance(callee, Instruction):
            attributes = _with_element_types(callee, attributes, shapes)
        bundles = [(tag, len(operands)) for tag, operands in self.bundles]
        for operand in [*[operand for bundle in self.bundles for operand in bundle[1]], *targets]:
            inst.add_operand(operand)
        self.bundles = []
        is_plain = attributes is NO_ATTRIBUTE_LIST and not (convention or bundles or targets)
        inst.site = PLAIN_CALL if is_plain else CallSite(attributes, convention, bundles, len(targets))

    def _exception(self, inst: Instruction, record: Entry) -> Shape:
        opcode = inst.opcode
        if opcode == op.LANDING_PAD:
            result = self.shape(record)
            if record.code == codes.OLD_LANDING_PAD:
                upgrade_personality(self.body[0].function, self.operand(record))
            inst.flags = op.CLEANUP if record.take() else 0
            for _ in range(record.take()):
                record.take()
                self._any(inst, record)
            return result
        self._known(inst, record, TOKEN)
        if opcode == op.CATCH_PAD or opcode == op.CLEANUP_PAD:
            for _ in range(record.take()):
                self._any(inst, record)
        else:
            self._blocks(inst, record, record.take() if opcode == op.CATCH_SWITCH else int(opcode == op.CATCH_RET))
            if opcode != op.CATCH_RET and record.left():
                inst.flags = op.UNWINDS
                self._blocks(inst, record, 1)
        return Shape(TOKEN, []) if op.is_pad(opcode) else _VOID


def _with_element_types(callee: Value, attributes: AttributeList, arguments: list[Shape]) -> AttributeList:
    """Some operands of inline assembly and of intrinsics now need the type that their pointer used to give."""
    indices: list[int] = []
    if isinstance(callee, InlineAsm):
        constraints = callee.constraints.split(",")
        indices = [index for index, at in enumerate(argument_constraints(constraints)) if "*" in constraints[at][:3]]
    elif callee.name.startswith("llvm."):
        indices = [index for index, starts in enumerate(_NEED_ELEMENT_TYPE) if callee.name.startswith(starts, 5)]
    for index in indices:
        own, parts = attributes.parameter(index), arguments[index].parts if index < len(arguments) else []
        if parts and arguments[index].type.is_pointer and not own.has("elementtype"):
            attributes = attributes.with_parameter(index, own.adding("elementtype", parts[0].type))
    return attributes
