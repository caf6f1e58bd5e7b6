"""Declarations of registers, variables and parameters, and the signatures that are made of them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

from treadle.errors import LimitError
from treadle.formats.ptx.outline import statements
from treadle.formats.ptx.syntax import SPACES, TYPES, VECTORS, Operand, read_count, read_integer, read_operand
from treadle.formats.ptx.tokens import Tokens
from treadle.formats.ptx.untyped import UNTYPED_NAMES, uses_of
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTES, STRING, AttributeList, Attributes
from treadle.ir.gpu import spaces
from treadle.ir.gpu.launches import UNTYPED
from treadle.ir.limits import MAX_OBJECT_BYTES
from treadle.ir.module import Module
from treadle.ir.terms import width_of
from treadle.ir.types import I1, I8, I32, PTR, VOID, Type

STORAGE = {f".{name}" for name in ("reg", "global", "shared", "const", "local", "param")}
_MAX_STACK_ALIGN = 256  # the most that alignstack can say
_HANDLES = ("texref", "surfref", "samplerref")


@dataclass
class Declaration:
    """`storage` is "reg" or a state space. A dimension of 0 was left open. `series` is the N of `%r<N>`."""

    at: int
    storage: str
    element: Type = VOID
    lanes: int = 1
    given_align: int = 0
    name: str = ""
    dimensions: list[int] = field(default_factory=list)
    series: int | None = None
    initialiser: Operand | None = None
    is_managed: bool = False
    spelt: str = ""  # the name of its type, since `element` is the same for b32 and u32
    pointee: int = spaces.GENERIC  # what `.ptr` says of a kernel's parameter

    @property
    def count(self) -> int:
        return math.prod(self.dimensions) * self.lanes

    @property
    def is_scalar(self) -> bool:
        return not self.dimensions and self.lanes == 1

    @property
    def is_in_memory(self) -> bool:
        return not self.is_scalar and self.storage != "reg"

    @property
    def bits_type(self) -> Type:
        """Of what is not in memory: an integer, or a vector of them."""
        lane = types.integer(width_of(self.element))
        return lane if self.is_scalar else types.vector(lane, self.lanes)

    @property
    def size(self) -> int:
        return self.count * width_of(self.element) // 8

    @property
    def align(self) -> int:
        return self.given_align or max(self.lanes * width_of(self.element) // 8, 1)

    def type_in(self, module: Module) -> Type:
        return self.element if self.is_scalar else module.types.array(self.element, self.count)


def _read_qualifiers(tokens: Tokens) -> Declaration:
    if tokens.peek() not in STORAGE:
        raise tokens.expected("a state space")
    found, pointee = Declaration(tokens.at, tokens.take()[1:]), False
    while tokens.peek().startswith("."):
        at, word = tokens.at, tokens.take()[1:]
        if word == "align":
            align = read_count(tokens)
            if align.bit_count() != 1 or align > 1 << 23:
                raise tokens.error("an alignment must be a power of two, up to 2^23", at)
            found.given_align = found.given_align if pointee else align
        elif word in TYPES:
            found.element, found.spelt = TYPES[word], word
        elif word in VECTORS:
            found.lanes = VECTORS[word]
        elif word == "ptr" or (pointee and (word in SPACES or word in _HANDLES)):
            pointee, found.pointee = True, SPACES.get(word, spaces.GENERIC)
        elif word == "attribute":
            for expected in ("(", ".managed", ")"):
                tokens.expect(expected)
            found.is_managed = True
        else:
            raise tokens.unsupported(f"'.{word}' in a declaration", at)
    if found.element is VOID:
        raise tokens.expected("a type")
    if found.element is I1 and found.storage != "reg":
        raise tokens.error("only a register can be a predicate", found.at)
    return found


def _read_declarator(tokens: Tokens, qualifiers: Declaration) -> Declaration:
    found = replace(qualifiers, at=tokens.at, name=tokens.take_new_name(), dimensions=[])
    if tokens.accept("<"):
        found.series = read_count(tokens)
        tokens.expect(">")
    while tokens.accept("["):
        found.dimensions.append(0 if tokens.peek() == "]" else read_integer(tokens))
        if found.dimensions[-1] < 0:
            raise tokens.error("an array's length cannot be negative", found.at)
        tokens.expect("]")
    if found.size > MAX_OBJECT_BYTES:
        raise LimitError(f"{found.name} is past the limit of {MAX_OBJECT_BYTES} bytes", tokens.place(found.at))
    if found.storage == "reg" and found.dimensions:
        raise tokens.error("a register cannot be an array", found.at)
    if found.storage == "reg" and found.lanes > 4:
        raise tokens.error("a vector register has at most four lanes", found.at)
    if found.series is not None and found.storage != "reg":
        raise tokens.unsupported("a numbered series of anything but registers", found.at)
    if tokens.accept("="):
        if found.storage not in ("global", "const"):
            raise tokens.error(f"a .{found.storage} variable cannot have an initialiser", found.at)
        found.initialiser = read_operand(tokens)
    return found


def read_declarations(tokens: Tokens) -> list[Declaration]:
    """One statement, which may declare several names."""
    qualifiers = _read_qualifiers(tokens)
    found = [_read_declarator(tokens, qualifiers)]
    while tokens.accept(","):
        found.append(_read_declarator(tokens, qualifiers))
    tokens.expect(";")
    return found


def read_parameters(tokens: Tokens) -> list[Declaration]:
    """A list in parentheses, if one comes next."""
    found: list[Declaration] = []
    if tokens.accept("("):
        while not tokens.accept(")"):
            if found:
                tokens.expect(",")
            found.append(_read_declarator(tokens, _read_qualifiers(tokens)))
            last = found[-1]
            if last.storage != "param" and (last.storage != "reg" or last.series is not None):
                raise tokens.error("a parameter must be .param, or one .reg", last.at)
    return found


@dataclass
class Signature:
    """How a function's parameters and results are passed in IR.

    An array goes `byval`, or by a plain pointer if its length is open, as the last one of a variadic function is.
    A device function's scalars are all integers, since a caller may say .b32 where its callee says .f32.
    """

    results: list[Declaration]
    parameters: list[Declaration]
    is_kernel: bool = False

    def result_types(self, module: Module) -> list[Type]:
        found = []
        for result in self.results:
            unit = I8 if result.size % 4 else I32
            array = module.types.array(unit, 8 * result.size // unit.bits)
            found.append(array if result.is_in_memory else result.bits_type)
        return found

    def type_in(self, module: Module) -> Type:
        results = self.result_types(module)
        result = module.types.struct(results) if len(results) > 1 else results[0] if results else VOID
        return module.types.function(result, [self._parameter_type(each, module) for each in self.parameters])

    def _parameter_type(self, parameter: Declaration, module: Module) -> Type:
        if parameter.is_in_memory:
            return PTR
        is_address = self.is_kernel and parameter.element is module.layout.index_type()
        if is_address and parameter.pointee in (spaces.CONSTANT, spaces.SHARED):  # the driver treats these specially
            return types.pointer(parameter.pointee)
        return parameter.element if self.is_kernel else parameter.bits_type

    def with_untyped(self, attributes: AttributeList, words: list[str], body: int) -> AttributeList:
        """Marks a kernel's parameters that are plain bits. `body` is the index of its opening brace among the words."""
        untyped = [each for each in self.parameters if each.is_scalar and each.spelt in UNTYPED_NAMES]
        widths = {each.name: each.element.bits for each in untyped if each.pointee == spaces.GENERIC}
        uses = uses_of(widths, statements(words, body)) if widths and self.is_kernel else {}
        for index, each in enumerate(self.parameters):
            if each.name in uses:
                marked = attributes.parameter(index).adding(STRING + UNTYPED, uses[each.name])
                attributes = attributes.with_parameter(index, marked)
        return attributes

    def attributes_in(self, module: Module) -> AttributeList:
        parameters = [
            Attributes({"byval": module.types.array(I8, each.size), "align": each.align})
            if each.size and each.is_in_memory
            else NO_ATTRIBUTES
            for each in self.parameters
        ]
        result = NO_ATTRIBUTES
        if len(self.results) == 1 and self.results[0].is_in_memory:
            result = Attributes({"alignstack": min(self.results[0].align, _MAX_STACK_ALIGN)})
        return AttributeList(Attributes({"convergent": None, "nounwind": None}), result, parameters)
