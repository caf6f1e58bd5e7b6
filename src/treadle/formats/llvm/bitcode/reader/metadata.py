"""Reads metadata. A node is made empty when its block is entered, so a reference to a later one needs no stand-in."""

from __future__ import annotations

from typing import Final

from treadle.formats.bitstream.reader import BitReader, Entry
from treadle.formats.llvm.bitcode import codes, debug_info
from treadle.formats.llvm.bitcode.reader.old_debug_info import upgrade_nodes
from treadle.formats.llvm.bitcode.reader.values import ValueReader
from treadle.formats.llvm.nodes import is_local, problem_with_node
from treadle.formats.llvm.upgrade import upgrade_loop_hint
from treadle.ir import types
from treadle.ir.metadata import MDNode, MDString, MDValue, Metadata
from treadle.ir.module import GlobalValue
from treadle.ir.tables.debug_info import KIND_OF_CODE, node_kind
from treadle.ir.types import Type
from treadle.ir.values import InlineAsm, Value

_NO_ITEM: Final = (codes.MD_NAME, codes.MD_NAMED, codes.MD_GLOBAL_ATTACHMENT, codes.MD_INDEX, codes.MD_INDEX_OFFSET)


class MetadataReader(ValueReader):
    def __init__(self, stream: BitReader) -> None:
        super().__init__(stream)
        self.items: list[Metadata] = []
        self.has_old_expressions = False
        self.kinds: dict[int, str] = {}
        self._record = Entry(stream.source, 0, 0, [])  # the one being read

    def operand_at(self, number: int, type: Type, record: Entry) -> Value:
        """A value that may not be defined yet."""
        raise NotImplementedError

    def item_at(self, number: int, record: Entry) -> Metadata:
        if not 0 <= number < len(self.items):
            raise record.error(f"there is no metadata {number}")
        return self.items[number]

    def node_at(self, number: int, record: Entry) -> MDNode:
        found = self.item_at(number, record)
        if not isinstance(found, MDNode):
            raise record.error(f"metadata {number} is no node")
        return found

    def as_metadata(self, value: Value, record: Entry) -> MDValue:
        if isinstance(value, InlineAsm):
            raise record.error("metadata cannot hold inline assembly")
        return MDValue(value)

    def _referred(self, number: int) -> Metadata:
        found = self.item_at(number, self._record)
        if is_local(found):
            raise self._record.error("a metadata node cannot hold a local value")
        return found

    def attachments(self, record: Entry) -> list[tuple[str, MDNode]]:
        found: list[tuple[str, MDNode]] = []
        while record.left():
            kind, item = self.kinds.get(record.take()), self.item_at(record.take(), record)
            if not kind:
                raise record.error("an attachment is of a kind that the file does not name")
            if isinstance(item, MDNode):  # LLVM 3 could attach a local value, which is dropped as LLVM drops it
                found.append((kind, item))
        return found

    def read_metadata(self, block: Entry) -> None:
        records, nodes = self.stream.records(block), []
        for record in records:
            item = self._start(record)
            if item is not None:
                self.items.append(item)
                if isinstance(item, MDNode):
                    nodes.append((item, record))
        for node, record in nodes:
            self._record = record
            self._fill(node, record)
        name = ""
        for record in records:
            if record.code == codes.MD_NAME:
                name = record.text()
            elif record.code == codes.MD_NAMED and name:
                self.module.named_metadata.setdefault(name, []).extend([self.node_at(n, record) for n in record.rest()])
            elif record.code == codes.MD_GLOBAL_ATTACHMENT:
                owner = self.value_at(record.take(), record)
                if isinstance(owner, GlobalValue):
                    owner.metadata += self.attachments(record)
        if any(node.keys for node, _ in nodes):
            upgrade_nodes([node for node, _ in nodes], self.module)

    def _start(self, record: Entry) -> Metadata | None:
        """The item that a record defines, if it defines just one."""
        code = record.code
        if code == codes.MD_STRING:
            return MDString(upgrade_loop_hint(record.text()))
        if code == codes.MD_STRINGS:
            self._strings(record)
        elif code == codes.MD_KIND:
            number = record.take()
            self.kinds[number] = record.text()
        elif code == codes.MD_VALUE or (code == codes.MD_OLD_LOCAL_NODE and record.left() == 2):
            type = self.type(record)
            if type is types.VOID or type is types.METADATA:
                return MDNode([])
            return self.as_metadata(self.operand_at(record.take(), type, record), record)
        elif code not in _NO_ITEM:
            kind = "DIArgList" if code == codes.MD_ARGUMENT_LIST else ""
            return MDNode([], kind, None, code == codes.MD_DISTINCT_NODE)
        return None

    def _strings(self, record: Entry) -> None:
        count, start, blob = record.take(), record.take(), record.blob
        if start > len(blob) or count > 2 * start:
            raise record.error("the table of metadata strings is damaged")
        lengths = BitReader(blob, record.source.name, 0, start)
        for _ in range(count):
            end = start + lengths.vbr(6)
            if end > len(blob):
                raise record.error("the table of metadata strings is damaged")
            self.items.append(MDString(blob[start:end].decode("utf-8", "surrogateescape")))
            start = end

    def _fill(self, node: MDNode, record: Entry) -> None:
        code = record.code
        kind = node_kind(KIND_OF_CODE.get(code, ""))
        if kind is not None:
            debug_info.read_node(node, kind, record, self._referred)
        elif code == codes.MD_NODE or code == codes.MD_DISTINCT_NODE:
            node.operands = [self._referred(number - 1) if number else None for number in record.rest()]
        elif code == codes.MD_EXPRESSION:
            debug_info.read_expression(node, record)
            self.has_old_expressions |= record.operands[0] >> 1 < 2
        elif code == codes.MD_ARGUMENT_LIST:
            node.operands = [self.item_at(number, record) for number in record.rest()]
            problem = problem_with_node(node)
            if problem:
                raise record.error(problem)
        elif code == codes.MD_OLD_NODE:
            while record.left():
                type, number = self.type(record), record.take()
                if type is types.METADATA:
                    node.operands.append(self._referred(number))
                else:
                    node.operands.append(None if type is types.VOID else MDValue(self.constant_at(number, record)))
        elif code != codes.MD_OLD_LOCAL_NODE and code != codes.MD_VALUE:
            raise self.unknown("a metadata record", record)
