"""The SPIR-V instructions that IR has no instruction for, and their spelling as calls of `__spirv_*` functions.

Such a call has the instruction's operands as its arguments, with each literal as an i32. Its name may end in the
result's type and in decorations: `__spirv_ConvertFToU_Ruchar_sat_rte`.
"""

from __future__ import annotations

import re
from typing import Final, final

from treadle.formats.spirv import handles, spaces
from treadle.formats.spirv.grammar import OPENCL_STD, Row, table
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, NO_ATTRIBUTES, Attributes
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import mangling, opencl
from treadle.ir.module import Function, Module
from treadle.ir.types import HALF, I1, I8, I32, VOID, Type
from treadle.ir.values import Instruction, Value

PREFIX: Final = "__spirv_"
ROUNDINGS: Final = list(opencl.ROUNDINGS)  # in the order of FPRoundingMode
SIGN_EXTEND: Final = 0x1000  # these two are image operands
ZERO_EXTEND: Final = 0x2000
C_TYPES: Final = {
    "char": I8, "short": types.I16, "int": I32, "long": types.I64, "half": HALF, "float": types.FLOAT,
    "double": types.DOUBLE,
}  # fmt: skip

CONVERSIONS: Final = (
    "ConvertFToU ConvertFToS ConvertSToF ConvertUToF UConvert SConvert FConvert SatConvertSToU SatConvertUToS"
).split()
TESTS: Final = "IsNan IsInf IsFinite IsNormal SignBitSet LessOrGreater Ordered Unordered".split()
DOT_PRODUCTS: Final = "SDot UDot SUDot SDotAccSat UDotAccSat SUDotAccSat".split()
PAIRS: Final = "IAddCarry ISubBorrow UMulExtended SMulExtended".split()
_ONCE_KHR: Final = DOT_PRODUCTS + [f"BuiltInSubgroup{how}Mask" for how in ("Eq", "Ge", "Gt", "Le", "Lt")]
_PURE: Final = frozenset([*CONVERSIONS, *TESTS, *DOT_PRODUCTS, *PAIRS, "Dot", "Any", "All", "BitCount"])
_NAMES_RESULT: Final = frozenset([
    *CONVERSIONS, *DOT_PRODUCTS, "ImageRead", "ImageSampleExplicitLod", "ImageQuerySize", "ImageQuerySizeLod",
    "ocl_vloadn", "ocl_vload_half", "ocl_vload_halfn", "ocl_vloada_halfn",
])  # fmt: skip
_UNSIGNED_RESULT: Final = ("ConvertFToU", "UConvert", "SatConvertSToU", "UDot", "UDotAccSat")
# The operands that are mangled as unsigned, by a pattern for the instruction's name.
_UNSIGNED: Final = [
    (re.compile(r"ocl_u_\w+|ConvertUToF|UConvert|SatConvertUToS"), [0, 1, 2]),
    (re.compile(r"ocl_s_upsample|EnqueueMarker|GroupNonUniform(InverseBallot|BallotFind\w+)"), [1]),
    (re.compile(r"AtomicUM\w+"), [0, 3]),
    (re.compile(r"GroupNonUniformBallotBitExtract"), [1, 2]),
    (re.compile(r"Group(NonUniform)?UM\w+|GroupNonUniform(Shuffle\w*|Broadcast|BallotBitCount|RotateKHR)"), [2, 3]),
    (re.compile(r"GroupNonUniform\w+"), [3]),
]
_CASTS_TO: Final = {spaces.GLOBAL: "_ToGlobal", spaces.LOCAL: "_ToLocal", spaces.PRIVATE: "_ToPrivate"}
_SYMBOL: Final = re.compile(r"_Z(\d{1,3})__spirv_")
_NAME: Final = re.compile(
    r"(ocl(?:_[a-z\d]+)++|[A-Z][A-Za-z\d]+)(_R[a-z]+\d*)?(_sat)?(?:_(rt[ezpn]))?(?:_To[A-Z][a-z]+)?"
)


@final
class Builtin:
    """One use. `name` is an opcode's, or "ocl_" and that of an OpenCL.std instruction, or "BuiltIn" and a variable's.

    `element` is what its pointers point at, where the instruction itself does not settle that.
    """

    __slots__ = ("element", "is_saturated", "name", "operands", "rounding", "type")

    def __init__(self, name: str, type: Type, operands: list[Value], element: Type = I8) -> None:
        self.name = name
        self.type = type
        self.operands = operands
        self.element = element
        self.is_saturated = False
        self.rounding = ""

    def number(self, index: int) -> int:
        """An operand that is a constant integer, or -1."""
        operand = self.operands[index] if index < len(self.operands) else None
        return operand.unsigned if isinstance(operand, ConstantInt) else -1

    def decorations(self) -> str:
        return ("_sat" if self.is_saturated else "") + ("_" + self.rounding if self.rounding else "")

    def pointee(self, module: Module) -> Type:
        name, operands = self.name, self.operands
        if name.startswith("AtomicFlag") or name in ("ocl_frexp", "ocl_lgamma_r", "ocl_remquo"):
            return self.type.with_scalar(I32)
        if name == "AtomicStore" or name == "Store":
            return operands[min(len(operands) - 1, 1 if name == "Store" else 3)].type
        if name.startswith("Atomic") or name in ("Load", "ocl_fract", "ocl_modf", "ocl_sincos"):
            return self.type
        if name.startswith(("ocl_vload", "ocl_vstore")):
            return HALF if "half" in name else (operands[0].type if self.type is VOID else self.type).scalar
        if name == "GroupWaitEvents" or name == "EnqueueMarker":
            return handles.handle(module.types, "Event" if name == "GroupWaitEvents" else "DeviceEvent")
        return I8 if name == "ocl_printf" else self.element

    def attributes(self) -> Attributes:
        """Those of a function that stands for it."""
        name = self.name
        if name.startswith(("Group", "Subgroup")) or name.endswith("Barrier"):
            return Attributes({"convergent": None, "nounwind": None})
        if name in ("ocl_printf", "ocl_prefetch") or not (name.startswith(("ocl_", "BuiltIn")) or name in _PURE):
            return Attributes({"nounwind": None})
        memory = "none"
        if self.type.kind == types.STRUCT or any(operand.type.is_pointer for operand in self.operands):
            memory = "argmem: read" if name.startswith("ocl_vload") else "argmem: write"
        return Attributes({"nounwind": None, "willreturn": None, "memory": memory})


def row_of(name: str) -> Row | None:
    """The grammar's row for a builtin's name."""
    if name.startswith("ocl_"):
        return table(OPENCL_STD).find(name[4:])
    return table("BuiltIn").find(name[7:]) if name.startswith("BuiltIn") else table("Op").find(name)


def core_name(name: str) -> str:
    """Without the "KHR" that it had before it became core."""
    stem = name.removesuffix("KHR")
    return stem if stem in _ONCE_KHR else name


def c_name(type: Type, unsigned: bool) -> str:
    """Such as "uint4", or "" if OpenCL C has no such type."""
    for name, scalar in C_TYPES.items():
        if type.scalar is scalar:
            return ("u" if unsigned and scalar.is_int else "") + name + (str(type.count) if type.is_vector else "")
    return ""


def declare(module: Module, name: str, signature: Type, attributes: Attributes) -> Function:
    """The declaration with this name and type. Where another has the name, it gets a number after it."""
    free, number = name, 0
    while free in module.symbols:
        found = module.function(free)
        if found is not None and found.value_type is signature and found.is_declaration:
            return found
        number += 1
        free = f"{name}.{number}"
    made = module.add_function(free, signature.element, signature.fields, signature.variadic)
    made.convention, made.attributes = "spir_func", NO_ATTRIBUTE_LIST.with_function(attributes)
    return made


def call_named(make: Builder, name: str, result: Type, arguments: list[Value], attributes: Attributes) -> Instruction:
    signature = make.module.types.function(result, [argument.type for argument in arguments])
    return make.call(declare(make.module, name, signature, attributes), arguments)


def _code(type: Type, pointee: Type, unsigned: bool) -> str:
    if type.is_pointer:
        return mangling.pointer_code(_code(pointee, I8, unsigned), type.space)
    if type.kind == types.TARGET:
        return handles.friendly_code(type)
    if type.kind == types.STRUCT:
        return mangling.named_code(re.sub(r"\W", "_", type.name.removeprefix("struct.")).lstrip("0123456789") or "anon")
    return mangling.code_of(type, unsigned) or "c"


def _symbol(module: Module, it: Builtin) -> str:
    name, unsigned = it.name, next((places for pattern, places in _UNSIGNED if pattern.fullmatch(it.name)), [])
    postfix = ""
    mask = it.number(3 if name == "ImageWrite" else 2)
    extends = name.startswith("Image") and mask >= 0 and mask & ZERO_EXTEND != 0
    if name in _NAMES_RESULT:
        postfix = "_R" + (c_name(it.type, extends or name in _UNSIGNED_RESULT) or "other") + it.decorations()
    elif name == "GenericCastToPtrExplicit":
        postfix = _CASTS_TO.get(it.type.space, "")
    elif extends:
        unsigned = [2]
    pointee = it.pointee(module)
    codes = [_code(operand.type, pointee, at in unsigned) for at, operand in enumerate(it.operands)]
    return mangling.mangle(PREFIX + name + ("KHR" if name in _ONCE_KHR else "") + postfix, codes)


def call_exactly(make: Builder, it: Builtin) -> Instruction:
    """A call with just the instruction's types, which is what the writer takes."""
    return call_named(make, _symbol(make.module, it), it.type, it.operands, it.attributes())


def call_as_c(make: Builder, it: Builtin) -> Value:
    """A call that C could make: it has no vector of i1, and gives a structure through a pointer."""
    type = it.type
    if type.kind == types.STRUCT:
        slot, module = make.stack_slot(type), make.module
        signature = module.types.function(VOID, [slot.type, *[operand.type for operand in it.operands]])
        callee = _returning(module, _symbol(module, it), signature, it)
        make.call(callee, [slot, *it.operands])
        return make.load(type, slot)
    if it.name in TESTS and type.is_vector:
        return make.cast(op.TRUNC, call_exactly(make, Builtin(it.name, type.with_scalar(I8), it.operands)), type)
    if it.name == "Any" or it.name == "All":
        lanes = make.cast(op.SEXT, it.operands[0], it.operands[0].type.with_scalar(I8))
        return call_exactly(make, Builtin(it.name, type, [lanes]))
    return call_exactly(make, it)


def _returning(module: Module, symbol: str, signature: Type, it: Builtin) -> Function:
    """Two structures with the same members need two declarations, since `sret` names the type."""
    number = 0
    while True:
        callee = declare(module, f"{symbol}.{number}" if number else symbol, signature, it.attributes())
        stated = callee.attributes.parameter(0).type("sret")
        if stated is None:
            callee.attributes = callee.attributes.with_parameter(0, NO_ATTRIBUTES.adding("sret", it.type))
        if stated is None or stated is it.type:
            return callee
        number += 1


def builtin_declared(function: Function) -> Builtin | None:
    """What a declaration's name stands for, with no operands yet. None unless it names an instruction."""
    symbol = function.name
    length = _SYMBOL.match(symbol)
    name = symbol.partition(".")[0] if length is None else symbol[length.end(1) :][: int(length[1])]
    parts = _NAME.fullmatch(name, len(PREFIX)) if name.startswith(PREFIX) and function.is_declaration else None
    if parts is None or row_of(parts[1]) is None:
        return None
    found = Builtin(core_name(parts[1]), function.result_type, [])
    found.is_saturated, found.rounding = parts[3] is not None, parts[4] or ""
    found.element = mangling.pointee_of(mangling.demangle(symbol.partition(".")[0])[1]) or I8
    return found


def use_of(declared: Builtin, call: Instruction) -> Builtin:
    found = Builtin(declared.name, call.type, call.arguments(), declared.element)
    found.is_saturated, found.rounding = declared.is_saturated, declared.rounding
    return found


def open_call(make: Builder, declared: Builtin, call: Instruction) -> Builtin:
    """The instruction that a call stands for, in either of the two forms. `close_call` then replaces the call."""
    it, callee = use_of(declared, call), call.callee
    assert isinstance(callee, Function)
    result = call.site.attributes.parameter(0).type("sret") or callee.attributes.parameter(0).type("sret")
    if result is not None:
        it.type, it.operands = result, it.operands[1:]
    elif it.name in TESTS and it.type.scalar.is_int:
        it.type = it.type.with_scalar(I1)
    elif it.name in ("Any", "All") and len(it.operands) == 1 and it.operands[0].type.scalar.bits > 1:
        it.operands = [make.compare(op.NE, it.operands[0], make.constants.zero(it.operands[0].type))]
    return it


def close_call(make: Builder, call: Instruction, result: Value) -> None:
    if call.type is not VOID:
        call.replace_with(result if result.type is call.type else make.resize(result, call.type, call.type.is_vector))
        return
    if result.type is not VOID and call.operands[0].type.is_pointer:
        make.store(result, call.operands[0], call.site.attributes.parameter(0).number("align"))
    call.erase()
