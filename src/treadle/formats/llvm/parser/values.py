"""Reads operands: names, constants and metadata."""

from __future__ import annotations

from typing import Final

from treadle.formats.llvm import keywords, numbers
from treadle.formats.llvm.expressions import Expressions
from treadle.formats.llvm.nodes import is_local, problem_with_node
from treadle.formats.llvm.parser.attributes import AttributeParser
from treadle.formats.llvm.parser.tokens import (
    AT,
    BANG,
    PERCENT,
    QUOTE,
    is_number,
    key_of,
    name_of,
    small_number,
    starts,
    unquote,
    unquote_bytes,
)
from treadle.formats.llvm.upgrade import upgrade_loop_hint
from treadle.ir import opcodes as op
from treadle.ir import types, typing_rules
from treadle.ir.constants import FALSE, TRUE, Constant, ConstantInt
from treadle.ir.metadata import MDLiteral, MDNode, MDString, MDValue, Metadata
from treadle.ir.module import Function
from treadle.ir.types import I1, LABEL, METADATA, Type
from treadle.ir.values import Block, InlineAsm, MetadataOperand, Value

_WRAPPERS: Final = {"dso_local_equivalent": op.DSO_LOCAL_EQUIVALENT, "no_cfi": op.NO_CFI}


class Forward(Constant):
    """Stands for a global, or a block's address, that is used before it is defined."""

    def __init__(self, type: Type, position: int) -> None:
        super().__init__(type)
        self.tracked = True
        self.position = position


class ValueParser(AttributeParser):
    """Names are kept under their `key_of`, sigil and all. The `undefined_` tables hold each name's first use."""

    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self.constants = self.module.constants
        self.expressions = Expressions(self.module)
        self.function: Function | None = None
        self.locals: dict[str, Value] = {}
        self.globals: dict[str, Value] = {}
        self.nodes: dict[str, MDNode] = {}
        self.undefined_locals: dict[str, int] = {}
        self.undefined_globals: dict[str, int] = {}
        self.undefined_nodes: dict[str, int] = {}
        self.block_addresses: list[tuple[Forward, str, str]] = []

    def typed_value(self) -> Value:
        return self.value(self.type())

    def value(self, type: Type) -> Value:
        found = self.locals.get(self.token)
        if found is not None and found.type is type:
            self.take()
            return found
        if type is METADATA:
            return MetadataOperand(self.metadata())
        if starts(self.token, PERCENT):
            return self._reference(self.locals, self.undefined_locals, type)
        return self._inline_asm() if self.token == "asm" else self.constant(type)

    def _reference(self, known: dict[str, Value], undefined: dict[str, int], type: Type) -> Value:
        key, function = self.key(self.token), self.function
        found = known.get(key)
        if found is None:
            if known is self.locals and function is None:
                raise self.error(f"{key} is a local name, outside any function")
            if not (type.is_pointer if known is self.globals else type is LABEL or typing_rules.is_value_type(type)):
                raise self.error(f"{key} cannot be of type {type}")
            undefined[key] = self.position
            if function is None or known is self.globals:
                found = Forward(type, self.position)
            else:
                found = Block(function, name_of(key)) if type is LABEL else Value(type)
            known[key] = found
        elif found.type is not type:
            raise self.error(f"{key} is of type {found.type}, not {type}")
        self.take()
        return found

    def define(self, known: dict[str, Value], undefined: dict[str, int], key: str, value: Value, position: int) -> None:
        earlier = known.get(key)
        if earlier is not None:
            used_at = undefined.pop(key, -1)
            if used_at < 0:
                raise self.error(f"{key} is defined twice", position)
            if earlier.type is not value.type:
                raise self.error(f"{key} is of type {value.type}, not {earlier.type}", used_at)
            earlier.replace_uses(value)
        known[key] = value

    def block(self) -> Block:
        start, found = self.position, self.value(LABEL)
        if not isinstance(found, Block):
            raise self.error("expected the name of a block", start)
        return found

    def label(self) -> Block:
        self.expect("label")
        return self.block()

    def _inline_asm(self) -> InlineAsm:
        self.take()
        options = [option for option in keywords.ASM_OPTIONS if self.accept(option)]
        template = self.string()
        self.expect(",")
        return InlineAsm(template, self.string(), options)

    # Constants.

    def typed_constant(self) -> Constant:
        return self.constant(self.type())

    def constant(self, type: Type) -> Constant:
        token, start = self.token, self.position
        if starts(token, AT):
            found = self._reference(self.globals, self.undefined_globals, type)
            assert isinstance(found, Constant)
            return found
        if type.is_int and (number := small_number(token, 0)) >= 0:
            self.take()
            return self.constants.scalar_integer(type, number)
        if not typing_rules.is_value_type(type):
            raise self.error(f"there is no constant of type {type}")
        self.descend()
        found = self._compound_constant(type) or self._simple_constant(type)
        self.depth -= 1
        if found.type is not type:
            raise self.error(f"this constant is of type {found.type}, not {type}", start)
        return found

    def _simple_constant(self, type: Type) -> Constant:
        token, constants, start = self.token, self.constants, self.position
        if token.startswith('c"') and token.endswith('"'):
            return constants.string(unquote_bytes(self.take()[2:-1]))
        if type is I1 and token in ("true", "false"):
            return TRUE if self.take() == "true" else FALSE
        if token == "undef" or token == "poison":
            return constants.undef(type, self.take() == "poison")
        is_null = token == "null" if type.is_pointer else token == "none" and type is types.TOKEN
        if is_null or token == "zeroinitializer":
            self.take()
            return constants.zero(type)
        if starts(token, PERCENT):
            raise self.error(f"expected a constant, found the local {token}")
        if not token or not (type.is_int or type.is_float):
            raise self.expected(f"a value of type {type}")
        self.take()
        try:
            if type.is_int:
                return constants.scalar_integer(type, numbers.read_integer(token))
            payload = int(self.bracketed_text(), 0) if token.endswith("nan") and self.token == "(" else 0
            return constants.float_bits(type, numbers.read_float(token, type, payload))
        except ValueError as reason:
            raise self.error(f"{reason}, found {token[:40]!r}" if type.is_int else str(reason), start) from None

    def _compound_constant(self, type: Type) -> Constant | None:
        token, start = self.token, self.position
        if token == "[" or token == "{" or token == "<":
            return self._aggregate(type)
        if token in _WRAPPERS:
            self.take()
            if not starts(self.token, AT):
                raise self.expected("a name such as @f")
            return self.constants.expression(_WRAPPERS[token], type, [self.constant(type)])
        if self.accept("blockaddress"):
            address = Forward(type, start)
            self.expect("(")
            function = self.take()
            self.expect(",")
            self.block_addresses.append((address, key_of(function), key_of(self.take())))
            self.expect(")")
            return address
        if token != "splat" and token != "ptrauth":
            return self.expression()
        self.take()
        self.expect("(")
        items = self._constants_until(")")
        if token == "splat":
            if len(items) != 1 or not type.is_vector or items[0].type is not type.element:
                raise self.error(f"this is no splat of type {type}", start)
            return self.constants.splat(type, items[0])
        wanted = [type, types.I32, types.I64, *[each.type for each in items[3:5] if each.type.is_pointer]]
        fits = len(items) >= 2 and [item.type for item in items] == wanted[: len(items)]
        if not fits or not all(isinstance(item, ConstantInt) for item in items[1:3]):
            raise self.error("ptrauth takes a pointer, an i32 key, an i64 discriminator and pointers", start)
        return self.constants.expression(op.PTRAUTH, type, list(items))

    def expression(self) -> Constant | None:
        """A constant that is written as an instruction is, if one is next."""
        raise NotImplementedError

    def _constants_until(self, closer: str) -> list[Constant]:
        found: list[Constant] = []
        while self.more(closer, not found):
            found.append(self.typed_constant())
        return found

    def _aggregate(self, type: Type) -> Constant:
        start, opener = self.position, self.take()
        packed = opener == "<" and self.accept("{")
        kind = types.ARRAY if opener == "[" else types.STRUCT if packed or opener == "{" else types.VECTOR
        members = self._constants_until("]" if kind == types.ARRAY else "}" if kind == types.STRUCT else ">")
        if packed:
            self.expect(">")
        if kind != type.kind or packed != type.packed or type.scalable or type.opaque:
            raise self.error(f"this is not how a constant of type {type} is written", start)
        if len(members) != type.member_count:
            raise self.error(f"{type} has {type.member_count} members, not {len(members)}", start)
        for index, member in enumerate(members):
            if member.type is not type.member(index):
                raise self.error(f"member {index} must be of type {type.member(index)}, not {member.type}", start)
        return (
            self.constants.aggregate(type, members) if members or kind != types.ARRAY else self.constants.poison(type)
        )

    # Metadata.

    def metadata(self) -> Metadata:
        token = self.token
        if token.startswith('!"') and token.endswith('"'):
            return MDString(unquote(self.take()[2:-1]))
        if token.startswith("!"):
            return self.node()
        if token == "metadata" and self.peek().startswith("!"):  # before LLVM 3.6, metadata had a type
            self.take()
            found = self.metadata()
            return MDString(upgrade_loop_hint(found.text)) if isinstance(found, MDString) else found
        start, type = self.position, self.type()
        if type is METADATA or self.token == "asm":
            raise self.error("metadata cannot hold metadata or inline assembly as a value", start)
        return MDValue(self.value(type))

    def node(self) -> MDNode:
        """A reference to a node, or one written in place."""
        token = self.token
        found = self.nodes.get(token)
        if found is None:
            found = MDNode([])
            if not starts(token, BANG) or not is_number(token):
                self.node_body(found)
                return found
            self.nodes[token] = found
            self.undefined_nodes[token] = self.position
        self.take()
        return found

    def node_body(self, node: MDNode) -> None:
        self.descend()
        start = self.position
        if self.accept("!"):
            self.expect("{")
            self._tuple(node)
        elif self.token.startswith(("!DI", "!GenericDI", "!MD")) and self.peek() == "(":
            node.kind = self.take()[1:].replace("MD", "DI", 1)
            self.take()
            self._fields(node)
            problem = problem_with_node(node)
            if problem:
                raise self.error(problem, start)
        else:
            raise self.expected("a metadata node")
        self.depth -= 1
        if node.kind == "DIArgList":
            if self.function is None:
                raise self.error("a DIArgList can stand only in a function", start)
        elif self.function is not None and any(is_local(item) for item in node.operands):
            raise self.error("a metadata node cannot hold a local value", start)

    def _tuple(self, node: MDNode) -> None:
        while self.more("}", not node.operands):
            node.operands.append(None if self.accept("null") else self.metadata())

    def _fields(self, node: MDNode) -> None:
        has_keys = node.kind not in keywords.INLINE_NODES
        while self.more(")", not node.operands):
            if has_keys:
                key = self.token[:-1]
                if not self.token.endswith(":"):
                    raise self.expected("a field such as 'line:'")
                if key in node.keys:
                    raise self.error(f"the field '{key}' is given twice")
                node.keys.append(key)
                self.take()
            node.operands.append(self._field())

    def _field(self) -> Metadata | None:
        token = self.token
        if self.accept("null"):
            return None
        if starts(token, QUOTE):
            return MDString(self.string())
        if token == "{" and self.tokens[self.position - 1] == "operands:":
            self.take()
            operands = MDNode([], "{}")
            self._tuple(operands)
            return operands
        if token.startswith("!") or self.peek() not in (",", ")", "|"):
            return self.metadata()
        words = [self._literal()]
        while self.accept("|"):
            words.append(self._literal())
        return MDLiteral(" | ".join(words))

    def _literal(self) -> str:
        token = self.token.removeprefix("-")
        if not token.isascii() or not (token.isidentifier() or token.isdecimal()) or len(token) > numbers.MAX_DIGITS:
            raise self.expected("a field's value")
        return keywords.RETIRED_LITERALS.get(self.token, self.take())

    def attachment_kind(self) -> str:
        if not starts(self.token, BANG) or is_number(self.token) or self.token.endswith('"'):
            raise self.expected("an attachment such as !dbg")
        return unquote(self.take()[1:])
