"""Gives bodies to the functions of C's string.h, which front ends and LLVM's optimiser call, and no GPU has."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, Attributes
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE
from treadle.ir.module import Function, Module
from treadle.ir.types import I8, VOID, Type
from treadle.ir.values import Value


class _Definition:
    """Builds one function. No byte is read past the one that settles the result."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.builder = Builder(function.add_block())
        self.builder.loc = function.loc
        self.index = function.module.layout.index_type()
        self.no_limit = self.builder.integer(self.index, -1)

    def at(self, pointer: Value, index: Value) -> Value:
        return self.builder.gep(I8, pointer, [index])

    def byte(self, pointer: Value, index: Value) -> Value:
        return self.builder.load(I8, self.at(pointer, index), 1)

    def is_end(self, byte: Value) -> Value:
        return self.builder.compare(op.EQ, byte, self.builder.integer(I8, 0))

    def scan(self, limit: Value, stops: Callable[[Value], Value]) -> Value:
        """The first index below `limit` at which `stops` holds, or else `limit`."""
        b, start = self.builder, self.builder.block
        head, turn, after = self.function.add_block(), self.function.add_block(), self.function.add_block()
        b.branch(head)
        b.move_to_end(head)
        index = b.phi(limit.type)
        b.branch_if(b.compare(op.EQ, index, limit), after, turn)
        b.move_to_end(turn)
        stop = stops(index)
        index.add_incoming(b.integer(limit.type, 0), start)
        index.add_incoming(b.immediate(op.ADD, index, 1), turn)
        b.branch_if(stop, after, head)
        b.move_to_end(after)
        return index

    def give(self, value: Value) -> None:
        b, type = self.builder, self.function.result_type
        if type is VOID:
            b.ret()
        else:
            b.ret(b.cast(op.ADDRSPACECAST, value, type) if type.is_pointer else b.resize(value, type, signed=True))

    def give_zero_if(self, condition: Value) -> None:
        b, zero, rest = self.builder, self.function.add_block(), self.function.add_block()
        b.branch_if(condition, zero, rest)
        b.move_to_end(zero)
        b.ret(b.constants.zero(self.function.result_type))
        b.move_to_end(rest)

    def length(self, text: Value, limit: Value) -> Value:
        return self.scan(limit, lambda index: self.is_end(self.byte(text, index)))

    def compare(self, first: Value, second: Value, limit: Value, is_text: bool) -> Value:
        b, type = self.builder, self.function.result_type

        def stops(index: Value) -> Value:
            byte = self.byte(first, index)
            differs = b.compare(op.NE, byte, self.byte(second, index))
            return b.binary(op.OR, differs, self.is_end(byte)) if is_text else differs

        found = self.scan(limit, stops)
        self.give_zero_if(b.compare(op.EQ, found, limit))
        return b.binary(op.SUB, b.resize(self.byte(first, found), type), b.resize(self.byte(second, found), type))

    def find(self, bytes_: Value, wanted: Value, count: Value, from_end: bool) -> Value:
        b, byte = self.builder, self.builder.resize(wanted, I8)

        def place(index: Value) -> Value:
            return b.binary(op.SUB, b.immediate(op.SUB, count, 1), index) if from_end else index

        found = self.scan(count, lambda index: b.compare(op.EQ, self.byte(bytes_, place(index)), byte))
        self.give_zero_if(b.compare(op.EQ, found, count))
        return self.at(bytes_, place(found))

    def size_of(self, text: Value) -> Value:
        """With its terminator."""
        return self.builder.immediate(op.ADD, self.length(text, self.no_limit), 1)

    def copy(self, target: Value, source: Value, count: Value, intrinsic: str = "llvm.memcpy") -> Value:
        """Gives the end of what it wrote."""
        self.builder.intrinsic(intrinsic, [target.type, source.type, count.type], [target, source, count, FALSE])
        return self.at(target, count)

    def fill(self, target: Value, byte: Value, count: Value) -> Value:
        arguments: list[Value] = [target, self.builder.resize(byte, I8), count, FALSE]
        self.builder.intrinsic("llvm.memset", [target.type, count.type], arguments)
        return self.at(target, count)

    def copy_padded(self, target: Value, text: Value, count: Value) -> Value:
        length = self.length(text, count)
        rest = self.builder.binary(op.SUB, count, length)
        return self.fill(self.copy(target, text, length), self.builder.i32(0), rest)

    def copy_text(self, target: Value, text: Value) -> Value:
        """Gives the terminator's address."""
        return self.builder.offset(self.copy(target, text, self.size_of(text)), -1)


# A signature has a letter for the result and for each parameter: p is a pointer and i an integer. With "=" for its
# result, a function returns its first argument.
_FUNCTIONS: Final[dict[str, tuple[str, Callable[[_Definition, list[Value]], Value]]]] = {
    "memcpy": ("=ppi", lambda body, x: body.copy(x[0], x[1], x[2])),
    "mempcpy": ("pppi", lambda body, x: body.copy(x[0], x[1], x[2])),
    "memmove": ("=ppi", lambda body, x: body.copy(x[0], x[1], x[2], "llvm.memmove")),
    "memset": ("=pii", lambda body, x: body.fill(x[0], x[1], x[2])),
    "memcmp": ("ippi", lambda body, x: body.compare(x[0], x[1], x[2], False)),
    "bcmp": ("ippi", lambda body, x: body.compare(x[0], x[1], x[2], False)),
    "memchr": ("ppii", lambda body, x: body.find(x[0], x[1], x[2], False)),
    "memrchr": ("ppii", lambda body, x: body.find(x[0], x[1], x[2], True)),
    "strlen": ("ip", lambda body, x: body.length(x[0], body.no_limit)),
    "strnlen": ("ipi", lambda body, x: body.length(x[0], x[1])),
    "strcmp": ("ipp", lambda body, x: body.compare(x[0], x[1], body.no_limit, True)),
    "strncmp": ("ippi", lambda body, x: body.compare(x[0], x[1], x[2], True)),
    "strchr": ("ppi", lambda body, x: body.find(x[0], x[1], body.size_of(x[0]), False)),
    "strrchr": ("ppi", lambda body, x: body.find(x[0], x[1], body.size_of(x[0]), True)),
    "strcpy": ("=pp", lambda body, x: body.copy_text(x[0], x[1])),
    "stpcpy": ("ppp", lambda body, x: body.copy_text(x[0], x[1])),
    "strncpy": ("=ppi", lambda body, x: body.copy_padded(x[0], x[1], x[2])),
    "strcat": ("=pp", lambda body, x: body.copy_text(body.at(x[0], body.length(x[0], body.no_limit)), x[1])),
}


def missing_string_functions(module: Module) -> list[Function]:
    """Those that the module uses and only declares, at a type that C could have given them."""
    found: list[Function] = []
    for name, row in _FUNCTIONS.items():
        function = module.symbols.get(name)
        if isinstance(function, Function) and function.is_declaration and function.uses and _fits(function, row[0]):
            found.append(function)
    return found


def _letter(type: Type) -> str:
    return "p" if type.is_pointer else "i" if type.is_int and type.bits >= 16 else "?"


def _fits(function: Function, signature: str) -> bool:
    type = function.value_type
    result = "p" if signature[0] == "=" and type.element is VOID else _letter(type.element)
    letters = result + "".join([_letter(each) for each in type.fields])
    return letters == signature.replace("=", "p") and not type.variadic


def define_string_functions(module: Module) -> None:
    for function in missing_string_functions(module):
        signature, build = _FUNCTIONS[function.name]
        function.linkage, function.properties, function.metadata = "internal", {}, []
        function.attributes = NO_ATTRIBUTE_LIST.with_function(Attributes({"alwaysinline": None, "nounwind": None}))
        body = _Definition(function)
        result = build(body, list(function.arguments))
        body.give(function.arguments[0] if signature[0] == "=" else result)
