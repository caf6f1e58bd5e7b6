"""Reads types."""

from __future__ import annotations

from treadle.errors import LimitError
from treadle.formats.llvm.parser.tokens import PERCENT, QUOTE, Cursor, is_number, key_of, name_of, starts
from treadle.ir import types, typing_rules
from treadle.ir.limits import MAX_INTEGER_BITS
from treadle.ir.module import Module
from treadle.ir.types import VOID, Type


class TypeParser(Cursor):
    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self.module = Module(name)
        self.words: dict[str, Type] = {**types.KEYWORD_TYPES, "ptr": types.PTR, "x86_mmx": types.vector(types.I64, 1)}
        self.undefined_types: dict[str, int] = {}  # with the position of the first use
        self.depths: dict[Type, int] = {}  # of the types that were measured since the last definition
        self._pointee = VOID
        self._recent: list[tuple[list[str], Type]] = []  # structures, with their tokens

    def type(self) -> Type:
        found = self.words.get(self.token)
        if found is None:
            found = self._compound()
        else:
            self.take()
        token = self.token
        return self._suffixes(found) if token == "*" or token == "(" or token == "addrspace" else found

    def pointee(self) -> Type | None:
        """What the type just read points to, if it was written as a typed pointer or a vector of them."""
        before = self.tokens[self.position - 1]
        return self._pointee if before == "*" or (before == ">" and self.tokens[self.position - 2] == "*") else None

    def _suffixes(self, type: Type) -> Type:
        if self.tokens[self.position - 1] == "ptr":
            type = types.pointer(self.address_space())
            if self.token == "*":
                raise self.error("'ptr*' is no type: write 'ptr'")
        while True:
            if self.token == "(":
                type = self._function(type)
            elif self.token == "*" or self.token == "addrspace":
                if type.kind == types.SPECIAL:
                    raise self.error(f"nothing can point to {type}")
                space = self.address_space()
                self.expect("*")
                self._pointee, type = type, types.pointer(space)
            else:
                return type

    def address_space(self, default: int = 0) -> int:
        if not self.accept("addrspace"):
            return default
        if not starts(self.peek(), QUOTE):
            return self.bracketed_number(24)
        layout, start = self.module.layout, self.position
        named = {'"A"': layout.alloca_space, '"G"': layout.global_space, '"P"': layout.program_space}
        space = named.get(self.bracketed_text())
        if space is None:
            raise self.error('a named address space is "A", "G" or "P"', start)
        return space

    def _function(self, result: Type) -> Type:
        self.check_result(result)
        self.descend()
        self.take()
        parameters: list[Type] = []
        variadic = False
        while self.more(")", not parameters):
            if self.accept("..."):
                variadic = True
                self.expect(")")
                break
            parameters.append(self.parameter_type())
        self.depth -= 1
        return self.module.types.function(result, parameters, variadic)

    def check_result(self, type: Type) -> None:
        if type is not VOID and not typing_rules.is_value_type(type):
            raise self.error(f"a function cannot return {type}")

    def parameter_type(self) -> Type:
        start, type = self.position, self.type()
        if type is VOID or type.kind == types.FUNCTION:
            raise self.error(f"a parameter cannot be of type {type}", start)
        return type

    def _compound(self) -> Type:
        token = self.token
        if starts(token, PERCENT):
            return self._named()
        if token.startswith("i") and is_number(token):
            if len(token) > 9 or not 0 < int(token[1:]) <= MAX_INTEGER_BITS:
                message = f"an integer's width must be from 1 up to the limit of {MAX_INTEGER_BITS} bits"
                raise LimitError(message, self.source.place(self.position))
            type = self.words[self.take()] = types.integer(int(token[1:]))
            return type
        if token == "{" and self.depth == 0:
            return self._outer_structure()
        self.descend()
        if token == "{" or (token == "<" and self.peek() == "{"):
            type = self.module.types.struct(self.fields(), token == "<")
        elif token == "[" or token == "<":
            type = self._sequence()
        elif token == "target":
            type = self._target()
        else:
            raise self.expected("a type")
        self.depth -= 1
        return type

    def _outer_structure(self) -> Type:
        """llvmlite spells the same few structures out in every other instruction."""
        start = self.position
        for spelling, known in self._recent:
            end = start + len(spelling)
            if end <= self.last and self.tokens[end - 1] == "}" and self.tokens[start:end] == spelling:
                self.seek(end)
                return known
        self.descend()
        type = self.module.types.struct(self.fields(), False)
        self.depth -= 1
        self._recent = [(self.tokens[start : self.position], type), *self._recent[:7]]
        return type

    def _named(self) -> Type:
        key = key_of(self.token)
        if key not in self.words:
            self.undefined_types[key] = self.position
            self.words[key] = self.module.types.new_struct(name_of(key) or types.UNNAMED + key[1:])
        self.take()
        return self.words[key]

    def _member(self) -> Type:
        start, type = self.position, self.type()
        if type.kind == types.FUNCTION or type.kind == types.SPECIAL:
            raise self.error(f"a member cannot be of type {type}", start)
        return type

    def fields(self) -> list[Type]:
        packed = self.accept("<")
        self.expect("{")
        fields: list[Type] = []
        while self.more("}", not fields):
            fields.append(self._member())
        if packed:
            self.expect(">")
        return fields

    def _sequence(self) -> Type:
        start, is_array = self.position, self.take() == "["
        scalable = not is_array and self.accept("vscale")
        if scalable:
            self.expect("x")
        is_joined = self.token.endswith("x")  # as in [11x i8]
        self.token = self.token.removesuffix("x")
        count = self.number(64 if is_array else 32)
        if not is_joined:
            self.expect("x")
        element = self._member()
        self.expect("]" if is_array else ">")
        if is_array:
            return self.module.types.array(element, count)
        if count == 0 or (element.kind > types.POINTER and element.kind != types.TARGET):
            raise self.error("a vector holds one or more integers, floats or pointers", start)
        return types.vector(element, count, scalable)

    def _target(self) -> Type:
        self.take()
        self.expect("(")
        name = self.string()
        parameters: list[Type] = []
        numbers: list[int] = []
        while self.more(")", False):
            if numbers or self.token.isdecimal():
                numbers.append(self.number(32))
            else:
                parameters.append(self.type())
        return self.module.types.target(name, parameters, numbers)

    def type_definition(self) -> None:
        """`%name = type ...`"""
        start, key = self.position, key_of(self.token)
        if key in self.words and key not in self.undefined_types:
            raise self.error(f"the type {key} is defined twice")
        self.take()
        self.expect("=")
        self.expect("type")
        body = self.position
        if self.token not in ("opaque", "{") and (self.token != "<" or self.peek() != "{"):
            alias = self.type()
            if key in self.words:
                raise self.error(f"{key} is used before it is defined, which only a structure may be", start)
            self.words[key] = alias
            return
        self.seek(start)
        struct = self._named()
        del self.undefined_types[key]
        self.seek(body)
        if not self.accept("opaque"):
            packed = self.token == "<"
            types.define_struct(struct, self.fields(), packed)
            self.depths.clear()
