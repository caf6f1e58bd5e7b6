"""Reads the body of a function: its blocks, names, locations, debug records and attachments."""

from __future__ import annotations

from typing import Final

from treadle.analysis.verifier.attachments import weights_fit
from treadle.formats.bitstream.reader import BitReader, Entry
from treadle.formats.llvm import keywords
from treadle.formats.llvm.bitcode import codes
from treadle.formats.llvm.bitcode.reader.instructions import InstructionReader
from treadle.formats.llvm.bitcode.reader.types import Shape
from treadle.formats.llvm.bitcode.reader.values import Slot
from treadle.formats.llvm.upgrade import fill_alignment, upgrade_callbr
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import Constant
from treadle.ir.metadata import DebugRecord, Location, MDLiteral, MDNode, Metadata
from treadle.ir.module import Function
from treadle.ir.types import VOID
from treadle.ir.values import Block, InlineAsm, Instruction, MetadataOperand, Value

_FIRST_DEBUG_RECORD: Final = min(codes.DEBUG_RECORDS)
_NO_BLOCKS: Final[dict[int, Block]] = {}


class BodyReader(InstructionReader):
    def __init__(self, stream: BitReader) -> None:
        super().__init__(stream)
        self.bundle_tags: list[str] = []
        self._instructions: list[Instruction] = []
        self._finished = 0  # how many blocks have their terminator
        self._location: MDNode | None = None
        self.has_debug_info = False  # whether an instruction has had any
        self._shared_items = 0  # how many items of metadata are the module's, and not the body's
        self._attached: dict[int, dict[str, MDNode]] = {}  # the metadata of accesses that have only this type's tag

    def read_body(self, function: Function, signature: Shape, block: Entry) -> None:
        slot_count, self._shared_items = len(self.slots), len(self.items)
        for argument in function.arguments:
            self.slots.append(Slot(signature.parts[argument.index + 1], argument))
        self._instructions, self._finished, self._location, self.body, self.forward = [], 0, None, [], {}
        entries = self.stream.entries(block)
        for entry in entries:
            if entry.is_block:
                self._inner_block(function, entry)
            elif entry.code == codes.BLOCK_COUNT and not self.body:
                count = entry.take()
                if not 0 < count <= len(entries):
                    raise entry.error(f"a function cannot have {count} blocks")
                promised = self.blocks.get(function, _NO_BLOCKS)
                if promised and max(promised) >= count:
                    raise entry.error(f"a blockaddress names a block that {function} lacks")
                for number in range(count):
                    self.body.append(promised.get(number) or Block(function))
                    function.place(self.body[-1])
            else:
                self._record_of_body(entry)
        if self.forward:
            raise block.error(f"{function} uses value {next(iter(self.forward))}, and never defines it")
        if not self.body or self._finished < len(self.body):
            raise block.error(f"a block of {function} has no terminator")
        del self.slots[slot_count:]
        del self.items[self._shared_items :]
        self.body = []

    def _inner_block(self, function: Function, block: Entry) -> None:
        if block.code == codes.CONSTANTS:
            self.read_constants(block)
        elif block.code == codes.METADATA:
            self.read_metadata(block)
        elif block.code == codes.NAMES:
            for record in self.stream.records(block):
                named = self._block(record) if record.code == codes.BLOCK_NAME else self.value_at(record.take(), record)
                if not isinstance(named, (Constant, InlineAsm)):
                    named.name = record.text()
        elif block.code == codes.ATTACHMENTS:
            for record in self.stream.records(block):
                self._attach(function, record)

    def _attach(self, function: Function, record: Entry) -> None:
        if record.left() % 2 == 0:
            function.metadata += self.attachments(record)
            return
        number = record.take()
        if number >= len(self._instructions):
            raise record.error(f"there is no instruction {number}")
        inst = self._instructions[number]
        key = record.operands[2] if record.left() == 2 and self.kinds.get(record.operands[1]) == "tbaa" else -1
        known = self._attached.get(key)
        if known is not None and inst.metadata is None:
            inst.metadata = known
            return
        for kind, node in self.attachments(record):
            if kind != "dbg" and (kind != "prof" or weights_fit(inst, node)):  # older LLVMs did not check those
                inst.attach(kind, node)
        if 0 <= key < self._shared_items and inst.metadata is not None and list(inst.metadata) == ["tbaa"]:
            self._attached[key] = inst.metadata

    def _last(self, record: Entry) -> Instruction:
        if not self._instructions:
            raise record.error("debug info comes before any instruction")
        return self._instructions[-1]

    def _record_of_body(self, record: Entry) -> None:
        code = record.code
        if code == codes.LOCATION or code == codes.SAME_LOCATION:
            if code == codes.LOCATION:
                self._location = self._read_location(record)
            last = self._last(record)
            last.loc = last.loc.with_debug(self._location)
        elif code >= _FIRST_DEBUG_RECORD and code in codes.DEBUG_RECORDS:
            last = self._last(record)
            last.records = [*(last.records or []), self._debug_record(record)]
        elif code == codes.BUNDLE:
            self._bundle(record)
        elif code != codes.BLOCK_ADDRESS_USERS:
            self._instruction(record)

    def _read_location(self, record: Entry) -> MDNode | None:
        line, column, scope, inlined_at = record.several(4)
        if not scope:
            return None
        operands: list[Metadata | None] = [
            MDLiteral(str(line)),
            MDLiteral(str(column)),
            self.node_at(scope - 1, record),
        ]
        self.has_debug_info = True
        location = MDNode(operands, "DILocation", ["line", "column", "scope"])
        if inlined_at:
            location.set_field("inlinedAt", self.node_at(inlined_at - 1, record))
        for key in ("isImplicitCode", "atomGroup", "atomRank"):
            number = record.optional()
            if number:
                location.set_field(key, MDLiteral("true" if key == "isImplicitCode" else str(number)))
        return location

    def _debug_record(self, record: Entry) -> DebugRecord:
        kind, location = codes.DEBUG_RECORDS[record.code], self.node_at(record.take(), record)
        self.has_debug_info = True
        is_simple = record.code == codes.SIMPLE_VALUE_RECORD
        items = [
            self.item_at(number, record) for number in record.several(keywords.RECORD_OPERANDS[kind] - int(is_simple))
        ]
        if is_simple:
            items.append(self.as_metadata(self.operand(record), record))
        return DebugRecord(kind, [items[index] for index in codes.record_order(len(items))], location)

    def _bundle(self, record: Entry) -> None:
        tag = record.choice(self.bundle_tags, "operand bundle")
        operands: list[Value] = []
        while record.left():
            if record.operands[record.at] == codes.METADATA_IN_BUNDLE:
                record.take()
                operands.append(MetadataOperand(self.item_at(self._number_of(record), record)))
            else:
                operands.append(self.operand(record))
        if operands or tag != "clang.arc.attachedcall":  # its old form, with no operand, is only a hint
            self.bundles.append((tag, operands))

    def _instruction(self, record: Entry) -> None:
        if self._finished >= len(self.body):
            raise record.error("an instruction is in no block")
        inst = Instruction(self.opcode_of(record), VOID, [], Location(record.source, record.position))
        shape, block = self.fill(inst, record), self.body[self._finished]
        inst.type = shape.type
        if self.bundles or inst.type.kind == types.FUNCTION:
            raise record.error("an instruction has operand bundles or a type that it cannot have")
        if not inst.align and (inst.opcode == op.ALLOCA or op.touches_memory(inst.opcode)) and inst.opcode != op.FENCE:
            fill_alignment(inst, self.module.layout)
        if inst.opcode == op.CALL_BR:
            upgrade_callbr(inst, self.module)
        block.insert(inst)
        self._instructions.append(inst)
        self._finished += int(op.is_terminator(inst.opcode))
        if inst.opcode == op.CMPXCHG and inst.predicate:  # before LLVM 3.5, it gave only the old value
            inst.predicate, shape = 0, shape.parts[0]
            inst = self._instructions[-1] = Instruction(op.EXTRACT_VALUE, shape.type, [inst], inst.loc)
            inst.indices = [0]
            block.insert(inst)
        if inst.type is not VOID:
            stand_in = self.forward.pop(len(self.slots), None) if self.forward else None
            if stand_in is not None:
                if stand_in.type is not inst.type:
                    raise record.error(f"a value of type {inst.type} was used as {stand_in.type}")
                stand_in.replace_uses(inst)
            self.slots.append(Slot(shape, inst))
