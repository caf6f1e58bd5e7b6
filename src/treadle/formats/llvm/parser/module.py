"""Reads a module: its globals, the bodies of its functions, and its metadata."""

from __future__ import annotations

from typing import Final

from treadle.errors import InvalidIRError, Place
from treadle.formats.llvm import keywords
from treadle.formats.llvm.parser.instructions import InstructionParser
from treadle.formats.llvm.parser.tokens import (
    AT,
    BANG,
    DOLLAR,
    HASH,
    PERCENT,
    is_number,
    key_of,
    name_of,
    small_number,
    starts,
    without_zeros,
)
from treadle.formats.llvm.upgrade import fill_alignment, upgrade_debug_info, upgrade_structors
from treadle.formats.llvm.upgrade.intrinsics import IntrinsicUpgrades, current_name
from treadle.formats.llvm.upgrade.kernels import upgrade_annotations
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import AttributeList, Attributes
from treadle.ir.constants import Constant
from treadle.ir.metadata import DebugRecord, Location, MDNode, Metadata
from treadle.ir.module import LINKAGES, Comdat, Function, GlobalAlias, GlobalValue, GlobalVariable, Module
from treadle.ir.triples import TripleChoice
from treadle.ir.types import VOID, Type
from treadle.ir.values import Block, Value

_PROPERTY_OF: Final = {word: key for key, words in keywords.PREFIX_PROPERTIES.items() for word in words if word}
_VARIABLE_TRAILERS: Final = ["align", "comdat", *keywords.STRING_PROPERTIES, *keywords.SANITIZER_PROPERTIES]
_FUNCTION_TRAILERS: Final = ["align", "comdat", "section", "partition", "gc", *keywords.FUNCTION_OPERANDS]
_ALIAS_TRAILERS: Final = ["partition"]


class ModuleParser(InstructionParser):
    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self._stated = {"triple": "", "datalayout": ""}
        self._next_global = 0
        self._next_local = 0
        self._undefined_comdats: dict[str, int] = {}
        self._blocks: dict[str, dict[str, Value]] = {}  # each function's names, if a block's address is taken
        self._takes_addresses = "blockaddress" in text or "uselistorder_bb" in text

    def parse(self, choice: TripleChoice) -> Module:
        choice.apply(self.module, "", "")
        self.read_groups()
        while self.token:
            self._entity(choice)
        self._resolve_names()
        self.module.types.check_nesting(Place(self.source.name))
        for inst in self.unaligned:
            fill_alignment(inst, self.module.layout)
        for function in self.module.definitions():
            self.expressions.expand(function)
        self.expressions.check_globals()
        upgrade_structors(self.module)
        IntrinsicUpgrades(self.module).rewrite_calls()
        upgrade_annotations(self.module)
        upgrade_debug_info(self.module)
        return self.module

    def _entity(self, choice: TripleChoice) -> None:
        token, start = self.token, self.position
        if starts(token, BANG):
            self._metadata_definition()
        elif token == "define" or token == "declare":
            self._function_definition()
        elif starts(token, AT):
            self._global()
        elif starts(token, PERCENT):
            self.type_definition()
        elif starts(token, DOLLAR):
            self._comdat_definition()
        elif token == "attributes":
            self.seek(self.tokens.index("}", start) + 1)
        elif self.accept("target"):
            if self.token not in self._stated:
                raise self.expected("'triple' or 'datalayout'")
            key = self.take()
            self.expect("=")
            self._stated[key] = self.string()
            try:
                choice.apply(self.module, self._stated["triple"], self._stated["datalayout"])
            except InvalidIRError as error:
                raise self.error(error.message, self.position - 1) from None
        elif self.accept("source_filename"):
            self.expect("=")
            self.module.source_filename = self.string()
        elif self.accept("module"):
            self.expect("asm")
            self.module.assembly += self.string().removesuffix("\n").split("\n")
        elif not self._skip_directive():
            raise self.expected("a global, a function, a type or metadata")

    def _skip_directive(self) -> bool:
        """Steps over what says nothing about the program: use-list orders, summaries, LLVM 3's `deplibs`."""
        token = self.token
        if token.startswith("^"):
            self.take()
            self.expect("=")
            self.take()
            self.bracketed_text() if self.token == "(" else self.number()
            return True
        if self.accept("deplibs"):
            self.expect("=")
            self.expect("[")
            while self.more("]", self.tokens[self.position - 1] == "["):
                self.string()
            return True
        if token == "uselistorder" or token == "uselistorder_bb":
            self._use_list_order()
            return True
        return False

    def _use_list_order(self) -> None:
        start = self.position
        value: Value | None
        if self.take() == "uselistorder":
            value = self.typed_value()
        else:
            function = self.take()
            self.expect(",")
            value = self._blocks.get(key_of(function), {}).get(key_of(self.take()))
            if not isinstance(value, Block):
                raise self.error("expected a function that is defined above, and one of its blocks", start)
        self.expect(",")
        self.expect("{")
        order: list[int] = []
        while self.more("}", not order):
            order.append(self.number(32))
        is_local = value.tracked and not isinstance(value, Constant)
        if (
            sorted(order) != list(range(len(order)))
            or sorted(order) == order
            or (is_local and len(value.uses) > len(order))
        ):
            raise self.error("a use-list order must number each use once, and change their order", start)

    def _resolve_names(self) -> None:
        for key in [key for key in self.undefined_globals if key.startswith("@llvm.")]:
            self._declare_intrinsic(key)
        for address, function, block in self.block_addresses:
            found = self._blocks.get(function, {}).get(block)
            if not isinstance(found, Block) or found.function.type is not address.type:
                raise self.error(f"there is no block {block} in a function {function} of this type", address.position)
            address.replace_uses(self.constants.expression(op.BLOCK_ADDRESS, address.type, [found.function, found]))
        for undefined in (self.undefined_types, self.undefined_globals, self._undefined_comdats, self.undefined_nodes):
            self._refuse_any(undefined)

    def _declare_intrinsic(self, key: str) -> None:
        """An intrinsic needs no declaration, and no suffixes either."""
        stand_in, module = self.globals[key], self.module
        for call in stand_in.users():
            if op.is_call(call.opcode) and call.callee is stand_in:
                name = current_name(key[1:], call.source_type)
                if name not in module.symbols:
                    module.add(Function(module, name, call.source_type))
                    module.symbols[name].loc = call.loc.with_debug(None)
                call.set_operand(len(call.operands) - 1, module.symbols[name])
        if not stand_in.uses:
            del self.undefined_globals[key]

    def _refuse_any(self, undefined: dict[str, int]) -> None:
        for key, position in undefined.items():
            raise self.error(f"{key} is never defined", position)

    def _metadata_definition(self) -> None:
        start, token = self.position, self.token
        if not is_number(token):
            nodes = self.module.named_metadata.setdefault(self.attachment_kind(), [])
            for word in ("=", "!", "{"):
                self.expect(word)
            count = len(nodes)
            while self.more("}", len(nodes) == count):
                nodes.append(self.node())
            return
        if token in self.nodes and self.undefined_nodes.pop(token, -1) < 0:
            raise self.error(f"{token} is defined twice", start)
        node = self.nodes.get(token) or MDNode([])
        self.nodes[self.take()] = node
        self.expect("=")
        self.accept("metadata")
        node.distinct = self.accept("distinct")
        self.node_body(node)

    def _comdat(self, key: str) -> Comdat:
        name = key[1:] if is_number(key) else name_of(key)
        if name not in self.module.comdats:
            self.module.comdats[name] = Comdat(name)
            self._undefined_comdats["$" + name] = self.position
        return self.module.comdats[name]

    def _comdat_definition(self) -> None:
        comdat = self._comdat(self.token)
        if self._undefined_comdats.pop("$" + comdat.name, -1) < 0:
            raise self.error(f"{self.token} is defined twice")
        self.take()
        self.expect("=")
        self.expect("comdat")
        comdat.selection = "nodeduplicate" if self.token == "noduplicates" else self.token
        if comdat.selection not in keywords.COMDAT_SELECTIONS:
            raise self.expected("a selection such as 'any'")
        self.take()

    # Globals.

    def _linkage(self) -> str:
        if self.token in LINKAGES or self.token in keywords.RETIRED_LINKAGES:
            return keywords.RETIRED_LINKAGES.get(self.token, self.take())
        return ""

    def _properties(self, properties: dict[str, str]) -> None:
        while self.token in _PROPERTY_OF:
            start, word = self.position, self.take()
            key = _PROPERTY_OF[word]
            if word == "thread_local" and self.token == "(":
                word = f"{word}({self.bracketed_text()})"
                if word not in _PROPERTY_OF:
                    raise self.error("expected localdynamic, initialexec or localexec", start)
            if word != keywords.PREFIX_PROPERTIES[key][0]:
                properties[key] = word

    def _trailer(self, value: GlobalValue) -> bool:
        """Reads one of the things that may follow a global's definition, if one is next."""
        token, allowed = self.token, _VARIABLE_TRAILERS
        if not isinstance(value, GlobalVariable):
            allowed = _FUNCTION_TRAILERS if isinstance(value, Function) else _ALIAS_TRAILERS
        if starts(token, BANG) and self.peek() != "=":
            value.metadata.append((self.attachment_kind(), self.node()))
        elif token not in allowed or (isinstance(value, Function) and token in value.roles):
            return False
        elif token in keywords.STRING_PROPERTIES or token == "gc":
            self.take()
            text = value.properties[token] = self.string()
            if token == "code_model" and text not in keywords.CODE_MODELS[1:]:
                raise self.error(f"a code model is one of {', '.join(keywords.CODE_MODELS[1:])}", self.position - 1)
        elif token in keywords.SANITIZER_PROPERTIES:
            value.properties[self.take()] = ""
        elif self.accept("align"):
            value.align = self.number()
        elif self.accept("comdat"):
            if self.accept("("):
                value.comdat = self._comdat(self.token)
                self.take()
                self.expect(")")
            elif starts(self.token, DOLLAR) and self.peek() != "=":
                value.comdat = self._comdat(self.take())
            elif value.name:
                value.comdat = self._comdat("$" + types.spell_name(value.name))
            else:
                raise self.error("a global with no name must name its comdat")
        elif isinstance(value, Function):
            value.roles = [*value.roles, self.take()]
            value.add_operand(self.typed_constant())
        return True

    def _add(self, value: GlobalValue, key: str, position: int) -> None:
        if not value.name:
            self._next_global = self._check_number(key, self._next_global, position) + 1
        value.loc = Location(self.source, position)
        self.define(self.globals, self.undefined_globals, key, value, position)
        self.module.add(value)

    def _check_number(self, key: str, least: int, position: int) -> int:
        if not is_number(key) or len(key) > 11 or int(key[1:]) < least:
            raise self.error(f"expected a name, or a number from {key[0]}{least} on", position)
        return int(key[1:])

    def _global_key(self) -> str:
        if not starts(self.token, AT):
            raise self.expected("a name such as @f")
        if "\0" in name_of(self.token):
            raise self.error("a name cannot hold a zero byte")
        return f"@{self._next_global}" if self.token == '@""' and self.take() else key_of(self.take())

    def _global(self) -> None:
        start, key = self.position, self._global_key()
        self.expect("=")
        linkage = self._linkage()
        properties: dict[str, str] = {}
        self._properties(properties)
        value: GlobalValue
        if self.token == "alias" or self.token == "ifunc":
            value, linkage = self._alias(name_of(key), linkage)
            self._add(value, key, start)
        else:
            space = self.address_space()
            self._properties(properties)
            if self.accept("externally_initialized"):
                properties["externally_initialized"] = ""
            if self.token != "global" and self.token != "constant":
                raise self.expected("'global' or 'constant'")
            is_constant = self.take() == "constant"
            value = variable = GlobalVariable(self.module, name_of(key), self.type(), space)
            variable.is_constant = is_constant
            self._add(value, key, start)
            if linkage != "external" and linkage != "extern_weak":
                variable.set_initializer(self.constant(value.value_type))
        value.linkage, value.properties = linkage or "external", properties
        while self.accept(","):
            if not self._trailer(value):
                raise self.expected(f"a property that {value} can have")
        if isinstance(value, GlobalVariable):
            value.attributes = self.function_attributes()

    def _alias(self, name: str, linkage: str) -> tuple[GlobalAlias, str]:
        is_ifunc = self.take() == "ifunc"
        linkage = linkage or self._linkage()  # before LLVM 3.6 it came second, and before 3.8 no type was given
        start, type = self.position, self.type()
        pointee = self.pointee()
        if self.token != "," and pointee is not None:
            type = pointee
            self.seek(start)
        else:
            self.expect(",")
        target = self.expression() or self.typed_constant()
        if not target.type.is_pointer:
            raise self.error("an alias must stand for a pointer", start)
        alias = GlobalAlias(self.module, name, type, target.type.space)
        alias.is_ifunc = is_ifunc
        alias.add_operand(target)
        return alias, linkage

    # Functions.

    def _function_definition(self) -> None:
        has_body = self.take() == "define"
        attachments: list[tuple[str, MDNode]] = []
        while starts(self.token, BANG):
            attachments.append((self.attachment_kind(), self.node()))
        linkage = self._linkage()
        properties: dict[str, str] = {}
        self._properties(properties)
        convention, result_attributes, result = self.convention(), self.value_attributes(None, False), self.type()
        self.check_result(result)
        start, key = self.position, self._global_key()
        names: list[int] = []
        parameters: list[Attributes] = []
        type = self._parameters(result, names, parameters)
        self._properties(properties)
        if "thread_local" in properties:
            raise self.error("a function cannot be thread_local", start)
        function = Function(self.module, name_of(key), type, self.address_space(self.module.layout.program_space))
        function.linkage, function.properties, function.metadata = linkage or "external", properties, attachments
        attributes = self.function_attributes()
        if attributes.has("align"):
            function.align, attributes = attributes.number("align"), attributes.without("align")
        function.convention, function.attributes = convention, AttributeList(attributes, result_attributes, parameters)
        self._add(function, key, start)
        while self._trailer(function):
            pass
        self.locals, self._next_local = {}, 0
        for argument, position in zip(function.arguments, names, strict=True):
            self._define_local(self.tokens[position] if position >= 0 else "", argument, max(position, start))
        if has_body:
            self._function_body(function)
            if self._takes_addresses:
                self._blocks[key] = self.locals
        self.locals = {}

    def _parameters(self, result: Type, names: list[int], attributes: list[Attributes]) -> Type:
        """The function's type. Fills in the position of each parameter's name, or -1, and its attributes."""
        fields: list[Type] = []
        self.expect("(")
        while self.more(")", not fields):
            if self.accept("..."):
                self.expect(")")
                return self.module.types.function(result, fields, True)
            fields.append(self.parameter_type())
            attributes.append(self.value_attributes(self.pointee()))
            names.append(self.position if starts(self.token, PERCENT) else -1)
            if names[-1] >= 0:
                self.take()
        return self.module.types.function(result, fields)

    def _local_key(self, token: str, value: Value, position: int) -> str:
        """Names or numbers a local. `token` is empty if the text gives neither."""
        number = self._next_local
        if small_number(token, 1) == number:
            self._next_local += 1
            return token
        if not token or token == '%""':
            self._next_local += 1
            return f"%{number}"
        if is_number(token):
            self._next_local = self._check_number(token, self._next_local, position) + 1
        value.name = name_of(token)
        if "\0" in value.name:
            raise self.error("a name cannot hold a zero byte", position)
        return self.key(token)

    def _define_local(self, token: str, value: Value, position: int) -> None:
        self.define(self.locals, self.undefined_locals, self._local_key(token, value, position), value, position)

    def _function_body(self, function: Function) -> None:
        self.expect("{")
        self.function = function
        while function.first is None or not self.accept("}"):
            if not self._skip_directive():
                self._instructions(self._block_label(function))
        self._refuse_any(self.undefined_locals)
        self.function = None

    def _block_label(self, function: Function) -> Block:
        start, token = self.position, ""
        if self.token.endswith(":"):
            token = without_zeros("%" + self.take()[:-1])
            if token[1:2].isdecimal() and not is_number(token):
                token = f'%"{token[1:]}"'
        block = Block(function)
        key = self._local_key(token, block, start)
        earlier = self.locals.get(key)
        if isinstance(earlier, Block) and not earlier.placed:
            block = earlier
            del self.undefined_locals[key]
        else:
            self.define(self.locals, self.undefined_locals, key, block, start)
        function.place(block)
        return block

    def _instructions(self, block: Block) -> None:
        while True:
            records = self._records() if starts(self.token, HASH) else None
            start, token = self.position, ""
            if starts(self.token, PERCENT):
                token = self.take()
                self.expect("=")
            inst = self.instruction()
            inst.records = records
            block.insert(inst)
            if inst.type is not VOID:
                self._define_local(token, inst, start)
            elif token:
                raise self.error("this instruction gives no value, and so cannot have a name", start)
            if op.is_terminator(inst.opcode):
                return

    def _records(self) -> list[DebugRecord]:
        records: list[DebugRecord] = []
        while self.token.startswith("#dbg_"):
            start, kind = self.position, self.take()[5:]
            operands: list[Metadata] = []
            self.expect("(")
            while self.more(")", not operands):
                operands.append(self.metadata())
            location = operands.pop() if operands else None
            if not isinstance(location, MDNode) or len(operands) != keywords.RECORD_OPERANDS.get(kind):
                raise self.error(f"#dbg_{kind} is no debug record, or has the wrong operands", start)
            records.append(DebugRecord(kind, operands, location))
        return records
