"""What an intrinsic's row says, and its signature. The rows are in the tables that `ir.intrinsic_index` lists.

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

from collections.abc import Callable
from typing import Final

from mypy_extensions import mypyc_attr

from treadle.errors import InvalidIRError
from treadle.ir import types
from treadle.ir.types import Type, TypeTable

DEAR: Final = 1000
"""The cost of what is never worth running needlessly."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Intrinsic:
    """One row. A vendor's rows may be of a subclass that says more."""

    def __init__(
        self, name: str, signature: str, effects: int = 0, *, volatile_argument: int = -1, since: int = 0,
        overloaded_since: int = 0, c_name: str = "", needs_library: bool = False, cost: int = DEAR,
        results: range | None = None, opcode: int = -1, is_signed: bool = False, is_hint: bool = False,
        is_identity: bool = False, evaluate: Callable[[list[int], int], int | None] | None = None,
        evaluate_real: Callable[[list[float]], float] | None = None,
    ) -> None:  # fmt: skip
        self.name = name
        self.signature = signature
        self.effects = effects
        self.is_overloaded = signature != signature.lower()
        self.volatile_argument = volatile_argument
        self.since = since  # the first LLVM that has it, where libNVVM counts as 7
        self.overloaded_since = overloaded_since  # the first in which its name has suffixes
        self.c_name = c_name  # its function for doubles, in C's math library or a vendor's
        self.needs_library = needs_library  # whether no GPU has an accurate instruction for it
        self.cost = cost  # in simple instructions, for each lane
        self.results = results  # a range that holds every result, none of which is negative
        self.opcode = opcode  # the operator that it saturates, or checks for overflow
        self.is_signed = is_signed  # whether that operator, or its comparison, takes integers as signed
        self.is_hint = is_hint  # whether a call may be dropped, with zero for its result
        self.is_identity = is_identity  # whether its first argument serves as its result
        self.evaluate = evaluate  # from signed integers and the first one's width; None is poison
        self.evaluate_real = evaluate_real  # only what IEEE 754 fixes, or output would depend on the host

    def words(self) -> list[str]:
        """The result's word, and then each parameter's."""
        return self.signature.replace(":", " ").split()

    def values_for(self, argument: int) -> range | None:
        """All that an argument may be, if it must be a constant and not every one will do."""
        return None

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

    def type_at(self, overloads: list[Type], table: TypeTable) -> Type:
        """Its function type at these overloaded types."""
        variables = _variables(self.signature)
        if len(variables) != len(overloads):
            raise InvalidIRError(f"{self.name} is overloaded on {len(variables)} types, not {len(overloads)}")
        bound = dict(zip(variables, overloads, strict=True))
        found = [_type_of(word, bound, table) for word in self.words() if word != "..."]
        return table.function(found[0], found[1:], self.signature.endswith("..."))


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


def rows_of(prefix: str, families: list[tuple[str, int, str]]) -> list[Intrinsic]:
    """A row for each name of each family: a signature, effects, and the names that share them."""
    return [Intrinsic(prefix + name, words, effects) for words, effects, names in families for name in names.split()]
