"""Reads the module's own block: its target, its globals and their names."""

from __future__ import annotations

from treadle.analysis.verifier.bodies import BodyVerifier
from treadle.errors import InvalidIRError, ParseError, UnsupportedError
from treadle.formats.bitstream.reader import BLOCK_INFO, BitReader, Entry
from treadle.formats.llvm import keywords
from treadle.formats.llvm.bitcode import codes
from treadle.formats.llvm.bitcode.reader.bodies import BodyReader
from treadle.formats.llvm.bitcode.reader.old_debug_info import upgrade_declarations
from treadle.formats.llvm.bitcode.reader.types import Shape
from treadle.formats.llvm.bitcode.reader.values import Slot
from treadle.formats.llvm.upgrade import drop_debug_info, upgrade_debug_info, upgrade_linker_options, upgrade_structors
from treadle.formats.llvm.upgrade.intrinsics import IntrinsicUpgrades
from treadle.formats.llvm.upgrade.kernels import upgrade_annotations
from treadle.ir import types
from treadle.ir.metadata import Location
from treadle.ir.module import Comdat, Function, GlobalAlias, GlobalValue, GlobalVariable, Module
from treadle.ir.triples import TripleChoice


class ModuleReader(BodyReader):
    def __init__(self, stream: BitReader) -> None:
        super().__init__(stream)
        self._version = 0
        self._string_table = b""
        self._listed: dict[int, list[str]] = {codes.SECTION: [""], codes.COLLECTOR: [""]}
        self._comdats: list[Comdat | None] = [None]
        self._operands: list[tuple[GlobalValue, int, Entry]] = []
        self._in_own_comdat: list[GlobalValue] = []
        self._bodies: list[UnreadBody] = []
        self._upgrades: IntrinsicUpgrades | None = None
        self.keeps_debug_info = True
        self.verifier = BodyVerifier()

    def read(self, choice: TripleChoice, lazily: bool) -> Module:
        entries = self.stream.entries(self._find_module())
        records = [entry for entry in entries if not entry.is_block]
        self._read_target(records, choice)
        for block in self._blocks_of(entries, codes.TYPES):
            self.read_types(block)
        for block in self._blocks_of(entries, codes.ATTRIBUTE_GROUPS):
            self.read_attribute_groups(block)
        for block in self._blocks_of(entries, codes.ATTRIBUTE_LISTS):
            self.read_attribute_lists(block)
        for entry in entries:
            self._module_block(entry) if entry.is_block else self._module_record(entry)
        self._finish_globals(self._blocks_of(entries, codes.BODY), lazily)
        for block in self._blocks_of(entries, codes.METADATA_KINDS) + self._blocks_of(entries, codes.METADATA):
            self.read_metadata(block)
        self.expressions.check_globals()
        upgrade_structors(self.module)
        upgrade_linker_options(self.module)
        self._upgrades = IntrinsicUpgrades(self.module)
        if not lazily:
            for body in self._bodies:
                body.function.load_body()
        self.upgrade([] if lazily else self.module.definitions())
        self.keeps_debug_info = upgrade_debug_info(self.module)
        upgrade_annotations(self.module)
        return self.module

    def upgrade(self, functions: list[Function]) -> None:
        assert self._upgrades is not None
        for function in functions:
            self.expressions.expand(function)
        self._upgrades.rewrite_calls()
        for function in functions if self.has_old_expressions else []:
            upgrade_declarations(function)

    def _blocks_of(self, entries: list[Entry], code: int) -> list[Entry]:
        return [entry for entry in entries if entry.is_block and entry.code == code]

    def _find_module(self) -> Entry:
        blocks, start = self.stream.top_level(), self.stream.source.place(32)
        modules = self._blocks_of(blocks, codes.MODULE)
        if len(modules) > 1:
            raise UnsupportedError("the file holds several modules", start)
        if not modules:
            raise ParseError("the file is cut short: it holds no module", start)
        for block in self._blocks_of(blocks, BLOCK_INFO):
            self.stream.entries(block)
        for block in self._blocks_of(blocks, codes.STRINGS):
            self._string_table = b"".join([record.blob for record in self.stream.records(block)])
        return modules[0]

    def _read_target(self, records: list[Entry], choice: TripleChoice) -> None:
        stated = {record.code: record for record in records if record.code in (codes.TRIPLE, codes.LAYOUT)}
        triple, layout = [stated[code].text() if code in stated else "" for code in (codes.TRIPLE, codes.LAYOUT)]
        try:
            choice.apply(self.module, triple, layout)
        except InvalidIRError as error:
            raise stated[codes.LAYOUT].error(error.message) from None

    def _module_block(self, block: Entry) -> None:
        if block.code == codes.CONSTANTS:
            self.read_constants(block)
        elif block.code == codes.BUNDLE_TAGS:
            self.bundle_tags = [record.text() for record in self.stream.records(block)]
        elif block.code == codes.SCOPES:
            self.scopes = [record.text() for record in self.stream.records(block)]
        elif block.code == codes.NAMES and self._version < 2:
            for record in self.stream.records(block):
                if record.code == codes.VALUE_NAME or record.code == codes.FUNCTION_NAME:
                    named = self.value_at(record.several(2 if record.code == codes.FUNCTION_NAME else 1)[0], record)
                    if isinstance(named, GlobalValue):
                        self._name(named, record.text(), record)

    def _name(self, value: GlobalValue, name: str, record: Entry) -> None:
        if "\0" in name or name in self.module.symbols:
            raise record.error(f"the name {types.quote(name)} is taken, or holds a zero byte")
        self.module.rename(value, name)

    def _string(self, record: Entry) -> str:
        """A string of the table that files have had since LLVM 5."""
        start, size = record.optional(), record.optional()
        if start + size > len(self._string_table) and size:
            raise record.error("the file is cut short, or a name lies outside its table of strings")
        return self._string_table[start : start + size].decode("utf-8", "surrogateescape")

    def _module_record(self, record: Entry) -> None:
        code, module = record.code, self.module
        if code == codes.VERSION:
            self._version = record.take()
            self.is_relative = self._version > 0
            if self._version > 2:
                raise UnsupportedError(f"bitcode of version {self._version} is unknown", record.place())
        elif code == codes.ASSEMBLY:
            module.assembly += record.text().removesuffix("\n").split("\n")
        elif code == codes.SOURCE_FILENAME:
            module.source_filename = record.text()
        elif code in self._listed:
            self._listed[code].append(record.text())
        elif code == codes.COMDAT:
            name = self._string(record) if self._version > 1 else ""
            selection = record.choice(["any", *keywords.COMDAT_SELECTIONS], "comdat selection")
            name = name if self._version > 1 else record.text(record.take())
            self._comdats.append(module.comdats.setdefault(name, Comdat(name, selection)))
        elif code in (codes.VARIABLE, codes.FUNCTION, codes.ALIAS, codes.OLD_ALIAS, codes.IFUNC):
            self._global(record)

    def _global(self, record: Entry) -> None:
        name, shape = self._string(record) if self._version > 1 else "", self.shape(record)
        value: GlobalValue
        if record.code == codes.FUNCTION:
            shape = shape if shape.type.kind == types.FUNCTION else shape.pointee(record)
            value = self._function(shape, record)
        elif record.code == codes.VARIABLE:
            bits = record.take()
            space, shape = (bits >> 2 & 0xFFFFFF, shape) if bits & 2 else (shape.type.space, shape.pointee(record))
            value = variable = GlobalVariable(self.module, "", shape.type, space)
            variable.is_constant = bool(bits & 1)
            self._variable(variable, record)
        else:
            is_old = record.code == codes.OLD_ALIAS
            space, shape = (shape.type.space, shape.pointee(record)) if is_old else (record.take() & 0xFFFFFF, shape)
            value = alias = GlobalAlias(self.module, "", shape.type, space)
            alias.is_ifunc = record.code == codes.IFUNC
            self._alias(alias, record)
        if value.properties and value.is_local:
            for key in ("visibility", "dll", "preemption"):
                value.properties.pop(key, None)
        value.loc = Location(record.source, record.position)
        self.module.add(value)
        self._name(value, name, record)
        self.slots.append(Slot(Shape(value.type, [shape]), value))

    def _linkage(self, value: GlobalValue, record: Entry) -> None:
        value.linkage = record.choice(codes.LINKAGES, "linkage")
        number = record.operands[record.at - 1]
        if number == 5 or number == 6:
            value.properties["dll"] = "dllimport" if number == 5 else "dllexport"
        if number in codes.IMPLIES_COMDAT and not isinstance(value, GlobalAlias):
            self._in_own_comdat.append(value)

    def _keywords(self, value: GlobalValue, record: Entry, *keys: str) -> None:
        """Reads these properties in turn. A record may end before any of them."""
        for key in keys:
            if key != "partition" and key != "comdat" and record.left() and not record.operands[record.at]:
                record.at += 1
                continue
            if key == "comdat":
                self._comdat(value, record)
                continue
            if key == "partition":
                word = self._string(record)
            elif key == "section" or key == "gc":
                word = record.choice(self._listed[codes.SECTION if key == "section" else codes.COLLECTOR], key, 0)
            else:
                options = keywords.CODE_MODELS if key == "code_model" else keywords.PREFIX_PROPERTIES[key]
                word = record.choice(options, key, 0)
                word = "" if word == options[0] else word
            if word:
                value.properties[key] = word

    def _comdat(self, value: GlobalValue, record: Entry) -> None:
        if record.left():
            number = record.take()
            if number >= len(self._comdats):
                raise record.error(f"there is no comdat {number}")
            value.comdat = self._comdats[number]
            if self._in_own_comdat and self._in_own_comdat[-1] is value:
                self._in_own_comdat.pop()

    def _operand_later(self, value: GlobalValue, record: Entry, role: str = "") -> None:
        number = record.optional()
        if number:
            self._operands.append((value, number - 1, record))
            if isinstance(value, Function):
                value.roles = [*value.roles, role]

    def _variable(self, variable: GlobalVariable, record: Entry) -> None:
        self._operand_later(variable, record)
        self._linkage(variable, record)
        variable.align = self._alignment(record.take(), record)
        self._keywords(variable, record, "section", "visibility", "thread_local", "unnamed_addr")
        if record.optional():
            variable.properties["externally_initialized"] = ""
        self._keywords(variable, record, "dll", "comdat")
        variable.attributes = self.attribute_list(record.optional(), record, types.VOID, []).function
        self._keywords(variable, record, "preemption", "partition")
        bits = record.optional()
        variable.properties |= {key: "" for at, key in enumerate(keywords.SANITIZER_PROPERTIES) if bits >> at & 1}
        self._keywords(variable, record, "code_model")

    def _function(self, signature: Shape, record: Entry) -> Function:
        if signature.type.kind != types.FUNCTION:
            raise record.error(f"a function cannot be of type {signature.type}")
        function = Function(self.module, "", signature.type)
        function.convention = keywords.convention_name(record.take() & 1023)
        if not record.take():
            self._bodies.append(UnreadBody(self, function, signature, record))
        self._linkage(function, record)
        function.attributes = self.attributes_for(record.take(), record, signature)
        frame = function.attributes.parameter(0)
        if function.convention == "x86_intrcc" and function.arguments and not frame.has("byval"):  # it was implied
            by_value = frame.adding("byval", signature.parts[1].pointee(record).type)
            function.attributes = function.attributes.with_parameter(0, by_value)
        function.align = self._alignment(record.take(), record)
        self._keywords(function, record, "section", "visibility", "gc", "unnamed_addr")
        self._operand_later(function, record, "prologue")
        self._keywords(function, record, "dll", "comdat")
        self._operand_later(function, record, "prefix")
        self._operand_later(function, record, "personality")
        self._keywords(function, record, "preemption")
        function.type = types.pointer(record.optional(self.module.layout.program_space) & 0xFFFFFF)
        self._keywords(function, record, "partition")
        return function

    def _alias(self, alias: GlobalAlias, record: Entry) -> None:
        self._operands.append((alias, record.take(), record))
        self._linkage(alias, record)
        self._keywords(alias, record, *codes.alias_properties(alias.is_ifunc).split())

    def _finish_globals(self, blocks: list[Entry], lazily: bool) -> None:
        if len(blocks) != len(self._bodies):
            message = f"the module defines {len(self._bodies)} functions, and has {len(blocks)} bodies"
            raise ParseError(message, self.stream.source.place(blocks[-1].position if blocks else 32))
        for body, block in zip(self._bodies, blocks, strict=True):
            body.block, body.is_lazy = block, lazily
            body.function.loader = body.load
        for value, number, record in self._operands:
            value.add_operand(self.constant_at(number, record))
        for value in self._in_own_comdat:
            if value.name and not value.is_declaration and "apple" not in self.module.triple:
                value.comdat = self.module.comdats.setdefault(value.name, Comdat(value.name))


class UnreadBody:
    """A function's body, still in the file."""

    def __init__(self, reader: ModuleReader, function: Function, signature: Shape, block: Entry) -> None:
        self.reader = reader
        self.function = function
        self.signature = signature
        self.block = block
        self.is_lazy = False

    def load(self) -> None:
        reader, function = self.reader, self.function
        reader.read_body(function, self.signature, self.block)
        if self.is_lazy:
            reader.upgrade([function])
            if not reader.keeps_debug_info and (reader.has_debug_info or function.metadata):
                drop_debug_info(function)
            reader.verifier.verify(function)
