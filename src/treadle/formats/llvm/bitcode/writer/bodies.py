"""Writes the body of a function."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.formats.bitstream.writer import BitWriter, rotate
from treadle.formats.llvm import keywords
from treadle.formats.llvm.bitcode import codes
from treadle.formats.llvm.bitcode.writer.numbering import Numbering, Record, characters
from treadle.formats.llvm.expressions import shuffle_mask
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import Constant
from treadle.ir.metadata import DebugRecord, MDNode, MDValue, Metadata
from treadle.ir.module import Function
from treadle.ir.types import VOID
from treadle.ir.values import Block, InlineAsm, Instruction, MetadataOperand, Value

# The record's code; and how its first operands go: "t" with a type if it is defined later, "v" without.
_PLAIN: Final = {
    op.RET: (codes.RET, "t"), op.UNREACHABLE: (codes.UNREACHABLE, ""), op.RESUME: (codes.RESUME, "t"),
    op.FREEZE: (codes.FREEZE, "t"), op.EXTRACT_ELEMENT: (codes.EXTRACT_ELEMENT, "tt"), op.BR: (codes.BR, "v"),
    op.INSERT_ELEMENT: (codes.INSERT_ELEMENT, "tvt"), op.EXTRACT_VALUE: (codes.EXTRACT_VALUE, "t"),
    op.INSERT_VALUE: (codes.INSERT_VALUE, "tt"), op.CATCH_RET: (codes.CATCH_RET, "vv"),
    op.CLEANUP_RET: (codes.CLEANUP_RET, "vv"),
}  # fmt: skip
_RECORD_CODES: Final = {kind: code for code, kind in codes.DEBUG_RECORDS.items() if code != codes.SIMPLE_VALUE_RECORD}


class Names:
    """The strings that bodies refer to by number."""

    def __init__(self) -> None:
        self.kinds: dict[str, int] = {}
        self.bundle_tags: dict[str, int] = {}
        self.scopes = {"singlethread": 0, "": 1}

    def attachments(self, numbering: Numbering, attached: list[tuple[str, MDNode]]) -> list[int]:
        pairs = [(self.kinds.setdefault(kind, len(self.kinds)), numbering.metadata(node)) for kind, node in attached]
        return [number for pair in pairs for number in pair]


class BodyWriter:
    """Making one numbers what the body needs from the module's tables. `write` comes once those are complete."""

    def __init__(self, numbering: Numbering, names: Names, function: Function) -> None:
        self.numbering = numbering
        self.names = names
        self.function = function
        self.instructions = function.instructions()
        self.blocks = {block: number for number, block in enumerate(function.blocks())}
        self.locals: dict[Value, int] = {}
        self.local_items: dict[object, int] = {}  # values and argument lists
        self.next_value = 0
        names.attachments(numbering, function.metadata)
        for inst in self.instructions:
            self._survey(inst)

    def _survey(self, inst: Instruction) -> None:
        numbering, names, location = self.numbering, self.names, inst.loc.debug
        numbering.type(inst.type)
        numbering.type(inst.source_type)
        for operand in (
            [*inst.operands, shuffle_mask(numbering.module, inst)] if inst.opcode == op.SHUFFLE else inst.operands
        ):
            if isinstance(operand, Constant):
                numbering.constant(operand)
            elif isinstance(operand, InlineAsm):
                numbering.assembly(operand, inst.source_type)
            elif isinstance(operand, MetadataOperand):
                self._survey_item(operand.metadata)
        if op.is_call(inst.opcode):
            numbering.attribute_list(inst.site.attributes)
            for tag, _ in inst.site.bundles:
                names.bundle_tags.setdefault(tag, len(names.bundle_tags))
        if inst.atomic is not None:
            names.scopes.setdefault(inst.atomic.scope, len(names.scopes))
        if inst.metadata is not None:
            names.attachments(numbering, list(inst.metadata.items()))
        for item in [] if location is None else [location.node("scope"), location.node("inlinedAt")]:
            if item is not None:
                numbering.metadata(item)
        for record in inst.records or []:
            for part in [record.location, *record.operands]:
                self._survey_item(part)

    def _survey_item(self, item: Metadata | None) -> None:
        assert item is not None
        if isinstance(item, MDNode) and item.kind == "DIArgList":
            for operand in item.operands:
                self._survey_item(operand)
        elif not isinstance(item, MDValue) or isinstance(self.numbering.held(item), Constant):
            self.numbering.metadata(item)
            return
        self.local_items.setdefault(self.numbering.key_of(item), len(self.local_items))

    def write(self, out: BitWriter) -> None:
        function, first = self.function, len(self.numbering.values)
        for value in [*function.arguments, *[inst for inst in self.instructions if inst.type is not VOID]]:
            self.locals[value] = first + len(self.locals)
        self.next_value = first + len(function.arguments)
        out.enter(codes.BODY)
        out.record(codes.BLOCK_COUNT, [len(self.blocks)])
        self._block(out, codes.METADATA, [self._local_item(key) for key in self.local_items])
        last_location: MDNode | None = None
        for inst in self.instructions:
            at = len(inst.operands) - inst.site.trailing
            for tag, count in inst.site.bundles:
                out.record(codes.BUNDLE, [self.names.bundle_tags[tag], *self._bundled(inst.operands[at : at + count])])
                at += count
            code, operands = self._instruction(inst)
            out.record(code, operands)
            self.next_value += int(inst.type is not VOID)
            location = inst.loc.debug
            if location is not None:
                is_same = location is last_location
                out.record(
                    codes.SAME_LOCATION if is_same else codes.LOCATION, [] if is_same else self._location(location)
                )
                last_location = location
            for record in inst.records or []:
                out.record(_RECORD_CODES[record.kind], self._debug_record(record))
        self._block(out, codes.NAMES, self._names())
        self._block(out, codes.ATTACHMENTS, self._attachments())
        out.leave()

    def _block(self, out: BitWriter, block: int, records: list[Record]) -> None:
        if records:
            out.enter(block)
            for code, operands in records:
                out.record(code, operands)
            out.leave()

    def _names(self) -> list[Record]:
        values = [(codes.VALUE_NAME, [at, *characters(each.name)]) for each, at in self.locals.items() if each.name]
        blocks = [(codes.BLOCK_NAME, [at, *characters(each.name)]) for each, at in self.blocks.items() if each.name]
        return values + blocks

    def _attachments(self) -> list[Record]:
        own = self.names.attachments(self.numbering, self.function.metadata)
        records = [(codes.MD_ATTACHMENT, own)] if own else []
        for number, inst in enumerate(self.instructions):
            if inst.metadata:
                pairs = self.names.attachments(self.numbering, list(inst.metadata.items()))
                records.append((codes.MD_ATTACHMENT, [number, *pairs]))
        return records

    def _item(self, item: Metadata | None) -> int:
        assert item is not None
        key = self.numbering.key_of(item)
        return (
            len(self.numbering.items) + self.local_items[key] if key in self.local_items else self.numbering.items[key]
        )

    def _local_item(self, key: object) -> Record:
        if isinstance(key, MDNode):
            return codes.MD_ARGUMENT_LIST, [self._item(item) for item in key.operands]
        assert isinstance(key, Value)
        if isinstance(key, Block):
            raise UnsupportedError("a label as metadata has no form in bitcode", self.function.loc.place())
        return codes.MD_VALUE, [self.numbering.types[key.type], self.locals[key]]

    def _location(self, location: MDNode) -> list[int]:
        operands = [location.number("line"), location.number("column")]
        for item in (location.node("scope"), location.node("inlinedAt")):
            operands.append(0 if item is None else self._item(item) + 1)
        rest = [
            int(location.text("isImplicitCode") == "true"),
            location.number("atomGroup"),
            location.number("atomRank"),
        ]
        return operands + rest[: 3 if rest[1] or rest[2] else rest[0]]

    def _debug_record(self, record: DebugRecord) -> list[int]:
        ordered = sorted(
            zip(codes.record_order(len(record.operands)), [self._item(item) for item in record.operands], strict=True)
        )
        return [self._item(record.location), *[pair[1] for pair in ordered]]

    # Operands.

    def _absolute(self, value: Value) -> int:
        if isinstance(value, MetadataOperand):
            return self._item(value.metadata)
        found = self.locals.get(value)
        return self.numbering.values[value] if found is None else found

    def _untyped(self, value: Value) -> int:
        return (
            self.blocks[value] if isinstance(value, Block) else (self.next_value - self._absolute(value)) & 0xFFFFFFFF
        )

    def _typed(self, value: Value) -> list[int]:
        if self._absolute(value) < self.next_value:
            return [self._untyped(value)]
        return [self._untyped(value), self.numbering.types[value.type]]

    def _operands(self, values: list[Value], pattern: str) -> list[int]:
        """The pattern's last letter serves for all the rest."""
        found: list[int] = []
        for index, value in enumerate(values):
            found += self._typed(value) if pattern[min(index, len(pattern) - 1)] == "t" else [self._untyped(value)]
        return found

    def _bundled(self, values: list[Value]) -> list[int]:
        found: list[int] = []
        for value in values:
            found += (
                [codes.METADATA_IN_BUNDLE, self._untyped(value)] if value.type is types.METADATA else self._typed(value)
            )
        return found

    # Instructions.

    def _instruction(self, inst: Instruction) -> Record:
        opcode, operands, type_of = inst.opcode, inst.operands, self.numbering.types
        if opcode in _PLAIN:
            return _PLAIN[opcode][0], self._operands(operands, _PLAIN[opcode][1]) + inst.indices
        if op.is_call(opcode):
            return self._call(inst)
        if opcode == op.ALLOCA or op.touches_memory(opcode):
            return self._memory(inst)
        flags = codes.write_flags(opcode, inst.flags)
        if opcode == op.GEP:
            return codes.GEP, [flags, type_of[inst.source_type], *self._operands(operands, "t")]
        if op.is_lanewise(opcode) or opcode == op.PHI:
            code, numbers = self._computation(inst)
            return code, [*numbers, flags] if flags else numbers
        if opcode == op.SHUFFLE:
            return codes.SHUFFLE, self._operands([*operands, shuffle_mask(self.numbering.module, inst)], "tv")
        if opcode == op.VA_ARG:
            return codes.VA_ARG, [type_of[operands[0].type], self._untyped(operands[0]), type_of[inst.type]]
        if opcode == op.COND_BR:
            return codes.BR, self._operands([*operands[1:], operands[0]], "v")
        if opcode == op.SWITCH or opcode == op.INDIRECT_BR:
            rest = [self.blocks[each] if isinstance(each, Block) else self._absolute(each) for each in operands[1:]]
            code = codes.SWITCH if opcode == op.SWITCH else codes.INDIRECT_BR
            return code, [type_of[operands[0].type], self._untyped(operands[0]), *rest]
        return self._pad(inst)

    def _computation(self, inst: Instruction) -> Record:
        opcode, operands = inst.opcode, inst.operands
        if op.is_binary(opcode):
            return codes.BINARY, [*self._operands(operands, "tv"), codes.NUMBER_OF[opcode]]
        if op.is_cast(opcode):
            return codes.CAST, [*self._typed(operands[0]), self.numbering.types[inst.type], codes.NUMBER_OF[opcode]]
        if opcode == op.FNEG:
            return codes.UNARY, [*self._typed(operands[0]), 0]
        if opcode == op.SELECT:
            return codes.SELECT, self._operands([*operands[1:], operands[0]], "tvt")
        if opcode != op.PHI:
            return codes.COMPARE, [*self._operands(operands, "tv"), inst.predicate]
        numbers = [self.numbering.types[inst.type]]
        for value, block in zip(operands, inst.incoming, strict=True):
            numbers += [rotate(self.next_value - self._absolute(value)), self.blocks[block]]
        return codes.PHI, numbers

    def _memory(self, inst: Instruction) -> Record:
        opcode, operands, atomic, type_of = inst.opcode, inst.operands, inst.atomic, self.numbering.types
        align, volatile = inst.align.bit_length(), int(inst.flags & op.VOLATILE != 0)
        if opcode == op.ALLOCA:
            bits = align & 31 | align >> 5 << 8 | codes.ALLOCA_HAS_TYPE
            bits |= codes.ALLOCA_INALLOCA if inst.flags & op.INALLOCA else 0
            bits |= codes.ALLOCA_SWIFTERROR if inst.flags & op.SWIFTERROR else 0
            numbers = [type_of[inst.source_type], type_of[operands[0].type], self._absolute(operands[0]), bits]
            if inst.type.space != self.numbering.module.layout.alloca_space:
                numbers.append(inst.type.space)
            return codes.ALLOCA, numbers
        order = [] if atomic is None else [atomic.ordering, self.names.scopes[atomic.scope]]
        if opcode == op.LOAD:
            numbers = [*self._typed(operands[0]), type_of[inst.type], align, volatile, *order]
            return codes.ATOMIC_LOAD if order else codes.LOAD, numbers
        if opcode == op.STORE:
            numbers = [*self._operands(operands[::-1], "t"), align, volatile, *order]
            return codes.ATOMIC_STORE if order else codes.STORE, numbers
        if atomic is None or opcode == op.FENCE:
            return codes.FENCE, order
        stated = [align] if self.numbering.version >= 13 else []
        if opcode == op.CMPXCHG:
            weak = int(inst.flags & op.WEAK != 0)
            return codes.CMPXCHG, [*self._operands(operands, "ttv"), volatile, *order, atomic.failure, weak, *stated]
        numbers = [*self._operands(operands, "t" if stated else "tv"), inst.predicate, volatile, *order, *stated]
        return codes.ATOMIC_RMW if stated else codes.OLD_ATOMIC_RMW, numbers

    def _call(self, inst: Instruction) -> Record:
        site, signature, arguments = inst.site, inst.source_type, inst.arguments()
        listed, convention = self.numbering.attribute_list(site.attributes), keywords.convention_number(site.convention)
        rest = [self.numbering.types[signature], *self._typed(inst.callee)]
        rest += self._operands(arguments, "v" * len(signature.fields) + "t")
        bits = convention << 1 | codes.CALL_HAS_TYPE
        if inst.opcode == op.CALL:
            flags = codes.write_flags(op.CALL, inst.flags & op.FAST)
            tail = inst.flags | op.TAIL if inst.flags & op.MUSTTAIL else inst.flags
            bits |= sum([bit for flag, bit in codes.TAIL_BITS.items() if tail & flag])
            return codes.CALL, [listed, bits | codes.CALL_HAS_FLAGS, flags, *rest] if flags else [listed, bits, *rest]
        targets = [self.blocks[block] for block in inst.block.successors()]
        if inst.opcode == op.INVOKE:
            return codes.INVOKE, [listed, convention | codes.INVOKE_HAS_TYPE, *targets, *rest]
        return codes.CALL_BR, [listed, bits, targets[0], len(targets) - 1, *targets[1:], *rest]

    def _pad(self, inst: Instruction) -> Record:
        opcode, operands = inst.opcode, inst.operands
        if opcode == op.LANDING_PAD:
            numbers = [self.numbering.types[inst.type], int(inst.flags & op.CLEANUP != 0), len(operands)]
            for clause in operands:
                numbers += [int(clause.type.kind == types.ARRAY), *self._typed(clause)]
            return codes.LANDING_PAD, numbers
        head = [self._untyped(operands[0]), len(operands) - 1 - int(inst.flags & op.UNWINDS != 0)]
        if opcode == op.CATCH_SWITCH:
            return codes.CATCH_SWITCH, head + self._operands(operands[1:], "v")
        code = codes.CATCH_PAD if opcode == op.CATCH_PAD else codes.CLEANUP_PAD
        return code, head + self._operands(operands[1:], "t")
