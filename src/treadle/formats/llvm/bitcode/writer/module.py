"""Writes a module's blocks, and the records of its globals."""

from __future__ import annotations

from typing import Final

from treadle.formats.bitstream.reader import BLOB
from treadle.formats.bitstream.writer import BitWriter
from treadle.formats.llvm import keywords
from treadle.formats.llvm.bitcode import codes
from treadle.formats.llvm.bitcode.writer.bodies import BodyWriter, Names
from treadle.formats.llvm.bitcode.writer.numbering import Numbering, Record, characters
from treadle.ir.attributes import NO_ATTRIBUTE_LIST
from treadle.ir.module import Comdat, Function, GlobalAlias, GlobalValue, GlobalVariable, Module
from treadle.ir.triples import written_triple

_LINKAGES: Final = {name: number for number, name in enumerate(codes.LINKAGES)} | {"external": 0, "private": 9}


class ModuleWriter:
    def __init__(self, module: Module, version: int) -> None:
        self.module = module
        self.numbering = Numbering(module, version)
        self.names = Names()
        self.out = BitWriter()
        self._strings = bytearray()
        self._listed: dict[str, dict[str, int]] = {"section": {}, "gc": {}}
        self._comdats: dict[Comdat, int] = {}

    def write(self) -> bytes:
        module, numbering, out = self.module, self.numbering, self.out
        in_order: list[GlobalValue] = [*module.variables(), *module.functions(), *module.aliases()]
        for value in in_order:
            numbering.values[value] = len(numbering.values)
            numbering.type(value.type)
        globals = [self._global(value) for value in in_order]
        attached = self._named_metadata(in_order)
        bodies = [BodyWriter(numbering, self.names, function) for function in module.definitions()]
        self._block(codes.IDENTIFICATION, [(1, characters("treadle")), (2, [0])])
        out.enter(codes.MODULE)
        out.record(codes.VERSION, [2])
        self._block(codes.TYPES, [(codes.TYPE_COUNT, [len(numbering.types)]), *numbering.type_records])
        groups = [(codes.ATTRIBUTE_GROUP, [number, *group]) for group, number in numbering.groups.items()]
        self._block(codes.ATTRIBUTE_GROUPS, groups)
        self._block(codes.ATTRIBUTE_LISTS, [(codes.ATTRIBUTE_LIST, list(each)) for each in numbering.lists])
        self._records(self._header() + globals)
        self._block(codes.CONSTANTS, self._constants())
        self._block(
            codes.METADATA_KINDS, [(codes.MD_KIND, [n, *characters(kind)]) for kind, n in self.names.kinds.items()]
        )
        self._block(codes.METADATA, self._metadata() + attached)
        self._block(codes.BUNDLE_TAGS, [(1, characters(tag)) for tag in self.names.bundle_tags])
        self._block(codes.SCOPES, [(1, characters(scope)) for scope in self.names.scopes])
        for body in bodies:
            body.write(out)
        out.leave()
        out.enter(codes.STRINGS)
        out.bytes_record(1, bytes(self._strings), BLOB)
        out.leave()
        return codes.MAGIC + out.finish()

    def _records(self, records: list[Record]) -> None:
        """Those that look like text are packed as bytes."""
        for code, operands in records:
            if len(operands) > 8 and max(operands) < 256 and min(operands[:8]) > 31:
                self.out.bytes_record(code, bytes(operands))
            else:
                self.out.record(code, operands)

    def _block(self, block: int, records: list[Record]) -> None:
        if records:
            self.out.enter(block)
            self._records(records)
            self.out.leave()

    def _string(self, text: str) -> list[int]:
        start = len(self._strings)
        self._strings.extend(characters(text))
        return [start, len(self._strings) - start]

    def _header(self) -> list[Record]:
        module = self.module
        texts = [
            (codes.TRIPLE, written_triple(module.triple)),
            (codes.LAYOUT, "" if module.layout.implied else module.layout.text),
            (codes.ASSEMBLY, "".join([line + "\n" for line in module.assembly])),
            (codes.SOURCE_FILENAME, module.source_filename),
            *[(codes.SECTION, name) for name in self._listed["section"]],
            *[(codes.COLLECTOR, name) for name in self._listed["gc"]],
        ]
        comdats = [
            [*self._string(each.name), keywords.COMDAT_SELECTIONS.index(each.selection) + 1] for each in self._comdats
        ]
        return [(code, characters(text)) for code, text in texts if text] + [(codes.COMDAT, each) for each in comdats]

    def _constants(self) -> list[Record]:
        records: list[Record] = []
        last = -1
        for type, record in self.numbering.constant_records:
            records += [record] if type == last else [(codes.SET_TYPE, [type]), record]
            last = type
        return records

    def _metadata(self) -> list[Record]:
        numbering = self.numbering
        for _, encoded in numbering.item_records:
            for index, item in encoded.references:
                encoded.numbers[index] += numbering.items[numbering.key_of(item)]
        return [(code, encoded.numbers) for code, encoded in numbering.item_records]

    def _named_metadata(self, in_order: list[GlobalValue]) -> list[Record]:
        numbering = self.numbering
        records: list[Record] = []
        for name, nodes in self.module.named_metadata.items():
            records += [
                (codes.MD_NAME, characters(name)),
                (codes.MD_NAMED, [numbering.metadata(node) for node in nodes]),
            ]
        for value in in_order:
            if value.metadata and (value.is_declaration or not isinstance(value, Function)):
                pairs = self.names.attachments(numbering, value.metadata)
                records.append((codes.MD_GLOBAL_ATTACHMENT, [numbering.values[value], *pairs]))
        return records

    def _keywords(self, value: GlobalValue, keys: str) -> list[int]:
        numbers: list[int] = []
        for key in keys.split():
            word = value.properties.get(key, "")
            if key == "comdat":
                numbers.append(
                    0 if value.comdat is None else self._comdats.setdefault(value.comdat, len(self._comdats) + 1)
                )
            elif key == "partition":
                numbers += self._string(word)
            elif not word:
                numbers.append(0)
            elif key in self._listed:
                numbers.append(self._listed[key].setdefault(word, len(self._listed[key]) + 1))
            else:
                numbers.append(
                    (keywords.CODE_MODELS if key == "code_model" else keywords.PREFIX_PROPERTIES[key]).index(word)
                )
        return numbers

    def _global(self, value: GlobalValue) -> Record:
        numbering, linkage = self.numbering, _LINKAGES[value.linkage]
        head = [*self._string(value.name), numbering.type(value.value_type)]
        operands = [numbering.constant(operand) + 1 for operand in value.operands]
        if isinstance(value, Function):
            return codes.FUNCTION, head + self._function(value, dict(zip(value.roles, operands, strict=True)))
        if isinstance(value, GlobalAlias):
            rest = [
                value.type.space,
                operands[0] - 1,
                linkage,
                *self._keywords(value, codes.alias_properties(value.is_ifunc)),
            ]
            return codes.IFUNC if value.is_ifunc else codes.ALIAS, head + rest
        assert isinstance(value, GlobalVariable)
        return codes.VARIABLE, [
            *head,
            value.type.space << 2 | 2 | int(value.is_constant),
            operands[0] if operands else 0,
            linkage,
            value.align.bit_length(),
            *self._keywords(value, "section visibility thread_local unnamed_addr"),
            int("externally_initialized" in value.properties),
            *self._keywords(value, "dll comdat"),
            numbering.attribute_list(NO_ATTRIBUTE_LIST.with_function(value.attributes)),
            *self._keywords(value, "preemption partition"),
            sum([1 << at for at, key in enumerate(keywords.SANITIZER_PROPERTIES) if key in value.properties]),
            *self._keywords(value, "code_model"),
        ]

    def _function(self, function: Function, operands: dict[str, int]) -> list[int]:
        return [
            keywords.convention_number(function.convention),
            int(function.is_declaration),
            _LINKAGES[function.linkage],
            self.numbering.attribute_list(function.attributes),
            function.align.bit_length(),
            *self._keywords(function, "section visibility gc unnamed_addr"),
            operands.get("prologue", 0),
            *self._keywords(function, "dll comdat"),
            operands.get("prefix", 0),
            operands.get("personality", 0),
            *self._keywords(function, "preemption"),
            function.type.space,
            *self._keywords(function, "partition"),
        ]
