"""What an intrinsic's row says, and how a function's name finds it. The rows are in `ir/tables/`.

A signature is written "result: parameter parameter". Its words are:

    void i1 i32 f16 bf16 f32 f64 v2f16 p0 p3 metadata token    that type
    I F P V T, with a digit if there are several               an overloaded type: integer or vector of them, float or
                                                               vector of them, pointer, vector, anything
    ?I                                                         i1, or a vector of it, in the shape of I
    *V                                                         V's element
    {I,?I}                                                     a structure
    #i1                                                        a parameter that must be a constant
    ...                                                        any more arguments

The overloaded types, in the order in which they first appear, are the suffixes of the function's name.
"""

from __future__ import annotations

import importlib
from functools import lru_cache
from typing import Final

from treadle.errors import InvalidIRError
from treadle.ir import types
from treadle.ir.types import Type, TypeTable


class Intrinsic:
    """One row. A vendor's rows may be of a subclass that says more."""

    def __init__(self, name: str, signature: str, effects: int = 0, volatile_argument: int = -1) -> None:
        self.name = name
        self.signature = signature
        self.effects = effects
        self.volatile_argument = volatile_argument
        self.is_overloaded = signature != signature.lower()

    def words(self) -> list[str]:
        """The result's word, and then each parameter's."""
        return self.signature.replace(":", " ").split()

    def overloads(self, type: Type) -> list[Type] | None:
        """The overloaded types of a function of this type, or None if it does not fit the signature."""
        words = self.words()
        variadic = words[-1] == "..."
        actual = [type.element, *type.fields]
        if variadic != type.variadic or len(words) - variadic != len(actual):
            return None
        bound = _bind(words, actual)
        return None if bound is None else list(bound.values())

    def result_for(self, parameters: list[Type], table: TypeTable) -> Type | None:
        """The result's type, if parameters of these types fit and settle it."""
        result, *words = self.words()
        bound = _bind(words, parameters) if len(words) == len(parameters) else None
        if bound is None:
            return None
        return _type_of(result, bound, table) if all(each in bound for each in _variables(self.signature)) else None


def _bind(words: list[str], actual: list[Type]) -> dict[str, Type] | None:
    """The overloaded types, in the order in which they appear, if each type fits its word."""
    bound: dict[str, Type] = {}
    for takes_derived in (False, True):
        for at in range(len(actual)):
            if (words[at][0] in "?*") == takes_derived and not _fits(words[at], actual[at], bound):
                return None
    return bound


def _variables(signature: str) -> list[str]:
    words = signature.replace(":", " ").replace(",", " ").split()
    return [word for word in dict.fromkeys([word.strip("#{}") for word in words]) if word[:1].isupper()]


_KINDS: Final = {"I": types.INTEGER, "F": types.FLOATING, "P": types.POINTER}


def _fits(word: str, type: Type, bound: dict[str, Type]) -> bool:
    word = word.lstrip("#")
    if word[0] == "{":
        words = word[1:-1].split(",")
        if type.kind != types.STRUCT or len(words) != len(type.fields):
            return False
        return all(_fits(inner, field, bound) for inner, field in zip(words, type.fields, strict=True))
    if word[0].isupper() and word not in bound:
        bound[word] = type
        kind = _KINDS.get(word[0])
        return type.scalar.kind == kind if kind is not None else word[0] == "T" or type.is_vector
    return type is _simple_type(word, bound)


_SUFFIXES: Final = {
    types.HALF: "f16", types.BFLOAT: "bf16", types.FLOAT: "f32", types.DOUBLE: "f64", types.X86_FP80: "f80",
    types.FP128: "f128", types.PPC_FP128: "ppcf128", types.VOID: "isVoid", types.METADATA: "Metadata",
    types.X86_AMX: "x86amx",
}  # fmt: skip
_WORDS: Final = {suffix: type for type, suffix in _SUFFIXES.items()} | types.KEYWORD_TYPES


def _simple_type(word: str, bound: dict[str, Type]) -> Type:
    if word in bound:
        return bound[word]
    if word in _WORDS:
        return _WORDS[word]
    head, rest = word[0], word[1:]
    if head == "?":
        return bound[rest].with_scalar(types.I1)
    if head == "*":
        return bound[rest].scalar
    if head == "v":
        element = rest.lstrip("0123456789")
        return types.vector(_simple_type(element, bound), int(rest[: -len(element)]))
    return types.pointer(int(rest)) if head == "p" else types.integer(int(rest))


def _type_of(word: str, bound: dict[str, Type], table: TypeTable) -> Type:
    if word[0] == "{":
        return table.struct([_simple_type(inner, bound) for inner in word[1:-1].split(",")])
    return _simple_type(word.lstrip("#"), bound)


def suffix_of(type: Type) -> str:
    """A type as it is spelt in the name of an overloaded intrinsic."""
    kind = type.kind
    if kind == types.POINTER:
        return f"p{type.space}" + ("" if type.element is type else suffix_of(type.element))
    if kind == types.VECTOR:
        return f"{'nx' if type.scalable else ''}v{type.count}{suffix_of(type.element)}"
    if kind == types.ARRAY:
        return f"a{type.count}{suffix_of(type.element)}"
    if kind == types.STRUCT and type.name:
        return f"s_{type.name}s"
    fields = [suffix_of(field) for field in type.fields]
    if kind == types.STRUCT:
        return f"sl_{''.join(fields)}s"
    if kind == types.FUNCTION:
        return f"f_{suffix_of(type.element)}{''.join(fields)}{'vararg' if type.variadic else ''}f"
    if kind == types.TARGET:
        return "_".join([f"t{type.name}", *fields, *[str(number) for number in type.numbers]]) + "t"
    return _SUFFIXES.get(type, type.name)


def full_name(name: str, overloads: list[Type]) -> str:
    return ".".join([name, *[suffix_of(type) for type in overloads]])


def instantiate(name: str, overloads: list[Type], table: TypeTable) -> tuple[str, Type]:
    """The full name and the function type of an intrinsic at these overloaded types."""
    intrinsic = find_intrinsic(name)
    if intrinsic is None or intrinsic.name != name:
        raise InvalidIRError(f"there is no intrinsic named {name}")
    variables = _variables(intrinsic.signature)
    if len(variables) != len(overloads):
        raise InvalidIRError(f"{name} is overloaded on {len(variables)} types, not {len(overloads)}")
    bound = dict(zip(variables, overloads, strict=True))
    found = [_type_of(word, bound, table) for word in intrinsic.words() if word != "..."]
    return full_name(name, overloads), table.function(found[0], found[1:], intrinsic.signature.endswith("..."))


TABLES: Final = {
    "llvm.nvvm.tex.": "treadle.ir.gpu.nvvm.images",
    "llvm.nvvm.tld4.": "treadle.ir.gpu.nvvm.images",
    "llvm.nvvm.txq.": "treadle.ir.gpu.nvvm.images",
    "llvm.nvvm.suld.": "treadle.ir.gpu.nvvm.images",
    "llvm.nvvm.sust.": "treadle.ir.gpu.nvvm.images",
    "llvm.nvvm.suq.": "treadle.ir.gpu.nvvm.images",
    "llvm.nvvm.istypep.": "treadle.ir.gpu.nvvm.images",
    "llvm.nvvm.mma.": "treadle.ir.gpu.nvvm.matrices",
    "llvm.nvvm.wmma.": "treadle.ir.gpu.nvvm.matrices",
    "llvm.nvvm.ldmatrix.": "treadle.ir.gpu.nvvm.matrices",
    "llvm.nvvm.stmatrix.": "treadle.ir.gpu.nvvm.matrices",
    "llvm.nvvm.cp.async.bulk.": "treadle.ir.gpu.nvvm.bulk_copies",
    "llvm.nvvm.cp.": "treadle.ir.gpu.nvvm.asynchronous",
    "llvm.nvvm.mbarrier.": "treadle.ir.gpu.nvvm.asynchronous",
    "llvm.nvvm.": "treadle.ir.gpu.nvvm.core",
    "llvm.nvvm": "treadle.ir.gpu.nvvm.recent",  # a second table for the same names
    "llvm.amdgcn.": "treadle.ir.gpu.amdgcn",
    "llvm.nacl.": "treadle.ir.tables.nacl",
    "llvm.": "treadle.ir.tables.generic",
    "treadle.x86.": "treadle.ir.tables.x86",
    "treadle.": "treadle.ir.gpu.builtins",
}
"""The module whose `rows()` describe the names with each prefix. The prefixes that fit are tried in turn.

A table is imported when a name first needs it, so a family of many rows does well to have its own.
"""

_LOADED: Final[dict[str, dict[str, Intrinsic]]] = {}


def table_of(prefix: str) -> dict[str, Intrinsic]:
    """The rows for one of the prefixes in `TABLES`, by name."""
    path = TABLES[prefix]
    found = _LOADED.get(path)
    if found is None:
        rows: list[Intrinsic] = importlib.import_module(path).rows()
        found = _LOADED.setdefault(path, {row.name: row for row in rows})
    return found


def find_intrinsic(name: str) -> Intrinsic | None:
    """The row for a function's name, which may end in type suffixes."""
    return _search(name) if "." in name else None


@lru_cache(maxsize=1024)
def _search(name: str) -> Intrinsic | None:
    for prefix in TABLES:
        if name.startswith(prefix):
            table, stem = table_of(prefix), name
            while len(stem) >= len(prefix) - 1:
                found = table.get(stem)
                if found is not None and (stem == name or (found.is_overloaded and _is_suffix(name[len(stem) + 1 :]))):
                    return found
                stem = stem.rpartition(".")[0]
    return None


def _is_suffix(text: str) -> bool:
    """Whether this starts as a type's suffix does, and so is not the rest of a longer name."""
    for start in ("i", "f", "bf", "p", "v", "nxv", "a", "ppcf"):
        if text.startswith(start) and text[len(start) : len(start) + 1].isdigit():
            return True
    return text.startswith(("s_", "sl_", "tspirv", "taarch64", "triscv", "tdx"))
