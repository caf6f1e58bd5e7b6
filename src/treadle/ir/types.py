"""Types. They are interned, so compare them with `is`.

Scalars, pointers and vectors are shared by the whole process. Arrays, structures, functions and target types belong
to a module's `TypeTable`, and die with it.
"""

from __future__ import annotations

import re
from typing import Final, final

from treadle.errors import InvalidIRError, LimitError, Place
from treadle.ir.limits import MAX_NESTING

INTEGER: Final = 0
FLOATING: Final = 1
POINTER: Final = 2
VECTOR: Final = 3
ARRAY: Final = 4
STRUCT: Final = 5
FUNCTION: Final = 6
TARGET: Final = 7
SPECIAL: Final = 8  # void, label, metadata, token, x86_amx


@final
class Type:
    """One flat record for every kind of type. Fields that a kind does not use are zero or empty."""

    __slots__ = (
        "_sized", "bits", "count", "element", "fields", "is_aggregate", "is_float", "is_int", "is_pointer", "is_vector",
        "kind", "name", "numbers", "opaque", "packed", "scalable", "scalar", "space", "variadic",
    )  # fmt: skip

    def __init__(self, kind: int, name: str = "", bits: int = 0) -> None:
        self.kind = kind
        self.name = name  # a keyword, or the name of a structure or target type
        self.bits = bits  # of an integer or a float
        self.space = 0  # of a pointer
        self.count = 0  # of a vector or an array
        self.fields: list[Type] = []  # of a structure; the parameters of a function or target type
        self.numbers: list[int] = []  # the integer parameters of a target type
        self.packed = False
        self.opaque = False
        self.scalable = False
        self.variadic = False
        self._sized = False
        self.is_int = kind == INTEGER
        self.is_float = kind == FLOATING
        self.is_pointer = kind == POINTER
        self.is_vector = kind == VECTOR
        self.is_aggregate = kind == ARRAY or kind == STRUCT
        self.element: Type = self  # of a vector or an array; the result of a function
        self.scalar: Type = self  # a vector's element, and otherwise the type itself

    @property
    def member_count(self) -> int:
        """How many members a vector, array or structure has."""
        return len(self.fields) if self.kind == STRUCT else self.count

    def member(self, index: int) -> Type:
        return self.fields[index] if self.kind == STRUCT else self.element

    def with_scalar(self, scalar: Type) -> Type:
        """A type of this one's shape: `scalar`, or as long a vector of it."""
        return vector(scalar, self.count, self.scalable) if self.is_vector else scalar

    def is_sized(self) -> bool:
        if self.kind == STRUCT:
            if not self._sized:  # remembered, or structures that share members would take exponential time
                self._sized = not self.opaque and all(field.is_sized() for field in self.fields)
            return self._sized
        if self.kind == ARRAY:
            return self.element.is_sized()
        return self.kind != FUNCTION and (self.kind != SPECIAL or self is X86_AMX)

    def body(self) -> str:
        """A structure's members, as LLVM spells them."""
        if self.opaque:
            return "opaque"
        inner = "{ " + ", ".join([str(field) for field in self.fields]) + " }" if self.fields else "{}"
        return f"<{inner}>" if self.packed else inner

    def __str__(self) -> str:
        kind = self.kind
        if kind == VECTOR:
            return f"<{'vscale x ' if self.scalable else ''}{self.count} x {self.element}>"
        if kind == ARRAY:
            return f"[{self.count} x {self.element}]"
        if kind == STRUCT:
            if not self.name:
                return self.body()
            return "%" + (self.name[1:] if self.name.startswith(UNNAMED) else spell_name(self.name))
        if kind == FUNCTION:
            parameters = [str(field) for field in self.fields] + (["..."] if self.variadic else [])
            return f"{self.element} ({', '.join(parameters)})"
        if kind == TARGET:
            parts = [quote(self.name)] + [str(field) for field in self.fields] + [str(n) for n in self.numbers]
            return f"target({', '.join(parts)})"
        return self.name

    def __repr__(self) -> str:
        return f"<Type {self}>"


UNNAMED: Final = "\0"
"""Starts the name of a structure that has an identity and only a number: `%3` is named "\\0" + "3"."""

_PLAIN_NAME: Final = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*")
_ESCAPES: Final = [chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in range(256)]


def quote_bytes(data: bytes) -> str:
    return '"' + "".join([_ESCAPES[byte] for byte in data]) + '"'


def quote(text: str) -> str:
    """A string in LLVM's quotes. Bytes that are not UTF-8 travel in a `str` as surrogate escapes."""
    return quote_bytes(text.encode("utf-8", "surrogateescape"))


def spell_name(name: str) -> str:
    """A name as it follows `%` or `@`."""
    return name if _PLAIN_NAME.fullmatch(name) else quote(name)


_INTEGERS: Final[dict[int, Type]] = {}
_POINTERS: Final[dict[int, Type]] = {}
_VECTORS: Final[dict[tuple[Type, int, bool], Type]] = {}


def integer(bits: int) -> Type:
    found = _INTEGERS.get(bits)
    if found is not None:
        return found
    return _INTEGERS.setdefault(bits, Type(INTEGER, f"i{bits}", bits))


def pointer(space: int = 0) -> Type:
    found = _POINTERS.get(space)
    if found is not None:
        return found
    made = Type(POINTER, f"ptr addrspace({space})" if space else "ptr")
    made.space = space
    return _POINTERS.setdefault(space, made)


def vector(element: Type, count: int, scalable: bool = False) -> Type:
    key = (element, count, scalable)
    found = _VECTORS.get(key)
    if found is not None:
        return found
    made = Type(VECTOR)
    made.element = made.scalar = element
    made.count = count
    made.scalable = scalable
    return _VECTORS.setdefault(key, made)


VOID: Final[Type] = Type(SPECIAL, "void")
LABEL: Final[Type] = Type(SPECIAL, "label")
METADATA: Final[Type] = Type(SPECIAL, "metadata")
TOKEN: Final[Type] = Type(SPECIAL, "token")
X86_AMX: Final[Type] = Type(SPECIAL, "x86_amx", 8192)
HALF: Final[Type] = Type(FLOATING, "half", 16)
BFLOAT: Final[Type] = Type(FLOATING, "bfloat", 16)
FLOAT: Final[Type] = Type(FLOATING, "float", 32)
DOUBLE: Final[Type] = Type(FLOATING, "double", 64)
X86_FP80: Final[Type] = Type(FLOATING, "x86_fp80", 80)
FP128: Final[Type] = Type(FLOATING, "fp128", 128)
PPC_FP128: Final[Type] = Type(FLOATING, "ppc_fp128", 128)
I1: Final[Type] = integer(1)
I8: Final[Type] = integer(8)
I16: Final[Type] = integer(16)
I32: Final[Type] = integer(32)
I64: Final[Type] = integer(64)
I128: Final[Type] = integer(128)
PTR: Final[Type] = pointer(0)

KEYWORD_TYPES: Final = {
    type.name: type
    for type in (VOID, LABEL, METADATA, TOKEN, X86_AMX, HALF, BFLOAT, FLOAT, DOUBLE, X86_FP80, FP128, PPC_FP128)
}


@final
class TypeTable:
    """The compound types of one module."""

    __slots__ = ("_interned", "named")

    def __init__(self) -> None:
        self._interned: dict[object, Type] = {}
        self.named: dict[str, Type] = {}

    def copy(self) -> TypeTable:
        """A table with the same types, whose additions stay its own."""
        table = TypeTable()
        table._interned = self._interned.copy()
        table.named = self.named.copy()
        return table

    def array(self, element: Type, count: int) -> Type:
        key = (element, count)
        found = self._interned.get(key)
        if found is None:
            found = self._interned[key] = Type(ARRAY)
            found.element = element
            found.count = count
        return found

    def struct(self, fields: list[Type], packed: bool = False) -> Type:
        key = (STRUCT, packed, tuple(fields))
        found = self._interned.get(key)
        if found is None:
            found = self._interned[key] = Type(STRUCT)
            found.fields = list(fields)
            found.packed = packed
        return found

    def function(self, result: Type, parameters: list[Type], variadic: bool = False) -> Type:
        key = (FUNCTION, result, variadic, tuple(parameters))
        found = self._interned.get(key)
        if found is None:
            found = self._interned[key] = Type(FUNCTION)
            found.element = result
            found.fields = list(parameters)
            found.variadic = variadic
        return found

    def target(self, name: str, types: list[Type], numbers: list[int]) -> Type:
        key = (TARGET, name, tuple(types), tuple(numbers))
        found = self._interned.get(key)
        if found is None:
            found = self._interned[key] = Type(TARGET, name)
            found.fields = list(types)
            found.numbers = list(numbers)
        return found

    def new_struct(self, name: str) -> Type:
        """An opaque structure with an identity of its own. A taken name gets a suffix, and an empty one a number."""
        free, number = name, len(self.named)
        while not free or free in self.named:
            free = f"{name}.{number}" if name and not name.startswith(UNNAMED) else f"{UNNAMED}{number}"
            number += 1
        made = self.named[free] = Type(STRUCT, free)
        made.opaque = True
        return made

    def check_nesting(self, place: Place) -> None:
        """Refuses a named structure that holds itself or lies too deep. Readers call this before they use sizes."""
        depths: dict[Type, int] = {}
        for type in self.named.values():
            depth_of(type, 0, depths, place)


def depth_of(type: Type, above: int, depths: dict[Type, int], place: Place) -> int:
    """Refuses as `check_nesting` does. `depths` remembers what is known, until a structure gets its members."""
    if not type.is_aggregate:
        return 0
    depth = depths.get(type, 0)
    if depth < 0:
        raise InvalidIRError(f"the type {type} holds itself", place)
    if depth == 0 and above < MAX_NESTING:
        depths[type] = -1
        members = type.fields if type.kind == STRUCT else [type.element]
        depth = depths[type] = 1 + max([depth_of(each, above + 1, depths, place) for each in members], default=0)
    if above + max(depth, 1) > MAX_NESTING:
        raise LimitError(f"types nest past the limit of {MAX_NESTING} levels", place)
    return depth


def define_struct(struct: Type, fields: list[Type], packed: bool = False) -> None:
    """Gives an opaque structure its members."""
    struct.fields = list(fields)
    struct.packed = packed
    struct.opaque = False
