"""Writes calls: of functions, of `llvm.memcpy`, and of the `__spirv_*` that stand for instructions."""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv import binary, builtins, handles, spaces
from treadle.formats.spirv.builtins import Builtin, builtin_declared, row_of, use_of
from treadle.formats.spirv.grammar import OPENCL_STD, Expected, Row
from treadle.formats.spirv.operators import ALIGNED, VOLATILE
from treadle.formats.spirv.shapes import fits
from treadle.formats.spirv.writer.code import Code
from treadle.ir.constants import FALSE, Constant, ConstantFloat, ConstantInt
from treadle.ir.module import Function, called_function
from treadle.ir.types import I1, I8, VOID, vector
from treadle.ir.values import InlineAsm, Instruction, Value

_RELAXED_PRINTF: Final = "SPV_EXT_relaxed_printf_string_address_space"
_FLOAT_ATOMICS: Final = {"AtomicFAddEXT": "AddEXT", "AtomicFMinEXT": "MinMaxEXT", "AtomicFMaxEXT": "MinMaxEXT"}


def note_atomic(code: Code, name: str, bits: int) -> None:
    """The capabilities that depend on the type."""
    if name in _FLOAT_ATOMICS and bits in (16, 32, 64):
        code.out.capability(f"AtomicFloat{bits}{_FLOAT_ATOMICS[name]}")
    elif bits == 64:
        code.out.capability("Int64Atomics")


class Calls:
    def __init__(self) -> None:
        self._declared: dict[Function, Builtin | None] = {}

    def builtin(self, call: Value) -> Builtin | None:
        callee = called_function(call)
        if callee is None or not isinstance(call, Instruction):
            return None
        if callee not in self._declared:
            self._declared[callee] = builtin_declared(callee)
        declared = self._declared[callee]
        return None if declared is None else use_of(declared, call)

    def write(self, code: Code, call: Instruction) -> None:
        out, callee, it = code.out, called_function(call), self.builtin(call)
        if callee is None:
            raise out.refusal("inline assembly" if isinstance(call.callee, InlineAsm) else "an indirect call")
        if it is not None:
            self._write_builtin(code, call, it)
        elif callee.name.startswith("llvm.memcpy."):
            _write_copy(code, call)
        elif callee.name == handles.SAMPLER_INITIALISER and len(call.operands) == 2:
            _write_sampler(code, call)
        elif callee not in code.functions:
            raise out.refusal(f"the {'variadic function' if callee.value_type.variadic else 'intrinsic'} {callee}")
        else:
            code.callees[callee] = None
            arguments = [code.operand(call.operands[each.index], code.type_of(each)) for each in callee.arguments]
            code.define(call, "FunctionCall", [code.functions[callee], *arguments], out.type(call.type))

    def _write_builtin(self, code: Code, call: Instruction, it: Builtin) -> None:
        out, name, row = code.out, it.name, row_of(it.name)
        assert row is not None
        if name.startswith("BuiltIn"):
            _write_input(code, call, it)
        elif name.startswith("SpecConstant"):
            self._write_specialised(code, call, it)
        elif not fits(it):
            raise out.refusal(f"{row} as a call of the type {call.source_type}")
        elif name == "SampledImage" and all(self.builtin(user) is not None for user in call.users()):
            return  # each of those makes it
        elif row.table == OPENCL_STD:
            code.define(call, "ExtInst", [out.library(), row.number, *self._operands(code, row, it)])
        elif not row.has_type:
            code.write(name, self._operands(code, row, it))
        else:
            natural = out.pointer(it.type.space, out.type(it.element)) if it.type.is_pointer else 0
            id = code.define(call, name, self._operands(code, row, it), natural)
            if it.is_saturated:
                out.decorate(id, "SaturatedConversion", [])
            if it.rounding:
                out.decorate(id, "FPRoundingMode", [builtins.ROUNDINGS.index(it.rounding)])
        _note_needs(code, it)

    def _operands(self, code: Code, row: Row, it: Builtin) -> list[int]:
        out, expected, words = code.out, Expected(row), list[int]()
        for at, operand in enumerate(it.operands):
            kind, number = expected.take(), it.number(at)
            if kind == "I":
                words.append(self._operand(code, it, operand))
                continue
            if not 0 <= number < 1 << 32 or (len(kind) < 2 and kind != "N"):
                raise out.refusal(f"{row} with this as operand {at + 1}")
            if kind == "ImageOperands" and out.settings.max_version < 4:  # before then, the image's format says
                number &= ~(builtins.SIGN_EXTEND | builtins.ZERO_EXTEND)
            if kind != "N":
                expected.add_operands_of(out.numbered(kind, number))
            words.append(number)
        if not expected.is_complete():
            raise out.refusal(f"{row} with only {len(words)} operands")
        return words

    def _operand(self, code: Code, it: Builtin, operand: Value) -> int:
        if operand.type.is_pointer:
            return code.pointing(operand, code.out.type(it.pointee(code.constants.module)))
        maker = self.builtin(operand) if handles.kind_of(operand.type) == "SampledImage" else None
        if maker is not None and isinstance(operand, Instruction) and maker.name == "SampledImage":
            # It must be made in the block that uses it, wherever passes have left it.
            return code.temporary(maker.name, code.type_of(operand), [code.own(each) for each in maker.operands])
        return code.own(operand)

    def _write_specialised(self, code: Code, call: Instruction, it: Builtin) -> None:
        out, type = code.out, code.type_of(call)
        if it.name == "SpecConstantComposite":
            for operand in it.operands:
                member = self.builtin(operand)
                if not isinstance(operand, Constant) and (member is None or not member.name.startswith("SpecConstant")):
                    raise out.refusal("a specialisation constant with a member that is no constant")
            out.write(out.declarations, it.name, [type, code.id(call), *[code.own(each) for each in it.operands]])
            return
        default = it.operands[-1] if len(it.operands) == 2 and 0 <= it.number(0) < 1 << 32 else None
        if it.name != "SpecConstant" or not isinstance(default, (ConstantInt, ConstantFloat)) or not it.type.bits:
            raise out.refusal("a specialisation constant whose number or default is no constant")
        bits = default.bits if isinstance(default, ConstantFloat) else default.unsigned
        if it.type is I1:
            out.write(out.declarations, "SpecConstantTrue" if bits else "SpecConstantFalse", [type, code.id(call)])
        else:
            out.write(out.declarations, it.name, [type, code.id(call), *binary.number_words(bits, it.type.bits)])
        out.decorate(code.id(call), "SpecId", [it.number(0)])


def _note_needs(code: Code, it: Builtin) -> None:
    """Those that the grammar leaves to the operands."""
    name, out = it.name, code.out
    if name.startswith("Atomic"):
        note_atomic(code, name, it.pointee(code.constants.module).bits)
    elif name == "ocl_printf" and it.operands[0].type.space != spaces.CONSTANT:
        out.extension(_RELAXED_PRINTF, "a format for printf outside the constant address space")
    elif name.startswith(("ocl_vload", "ocl_vstore", "ocl_prefetch")):
        count = it.operands[int(it.type is VOID)].type
        if count is not code.constants.module.layout.index_type():
            raise out.refusal(f"{name[4:]} with {count} for size_t, which is not the width of the layout's pointers,")
    elif name in builtins.DOT_PRODUCTS:
        type = it.operands[0].type
        out.capability(
            "DotProductInput" + ("4x8BitPacked" if type.is_int else "4x8Bit" if type is vector(I8, 4) else "All")
        )
    elif name in ("GroupNonUniformBroadcast", "GroupNonUniformQuadBroadcast") and it.number(2) < 0:
        out.version(5, f"Op{name} from a lane that is no constant")
    elif name.startswith("GroupNonUniform") and len(it.operands) == 3:
        row = row_of(name)
        if row is not None and "GroupNonUniformArithmetic" in row.capabilities:
            out.capability("GroupNonUniformArithmetic")
    elif name in ("ImageQueryLevels", "ImageSampleExplicitLod", "ImageRead", "ImageWrite"):
        mask = 3 if name == "ImageWrite" else 2
        level = it.operands[mask + 1] if len(it.operands) > mask + 1 and it.number(mask) & 6 else None
        if name == "ImageQueryLevels" or not (level is None or (isinstance(level, Constant) and level.is_zero())):
            out.capability("ImageMipmap")


def _write_input(code: Code, call: Instruction, it: Builtin) -> None:
    if not it.type.scalar.is_int or len(it.operands) > int(it.type.is_int) or (it.operands and it.number(0) > 2):
        raise code.out.refusal(f"this way of reading {it.name}")
    type = vector(it.type, 3) if it.operands else it.type
    variable = code.constants.input(it.name.removeprefix("BuiltIn"), type)
    code.inputs[variable] = None
    if not it.operands:
        code.define(call, "Load", [variable])
        return
    whole = code.temporary("Load", code.out.type(type), [variable])
    if it.number(0) >= 0:
        code.define(call, "CompositeExtract", [whole, it.number(0)])
    else:
        code.define(call, "VectorExtractDynamic", [whole, code.own(it.operands[0])])


def _write_copy(code: Code, call: Instruction) -> None:
    attributes, (target, source, size, volatile) = call.site.attributes, call.operands[:4]
    align = min(attributes.parameter(0).number("align"), attributes.parameter(1).number("align"), 1 << 31)
    access = [ALIGNED | (0 if volatile is FALSE else VOLATILE), max(align, 1)]
    code.write("CopyMemorySized", [code.plain(target), code.plain(source), code.own(size), *access])


def _write_sampler(code: Code, call: Instruction) -> None:
    out, given = code.out, call.operands[0]
    if not isinstance(given, ConstantInt) or given.value >> 4 not in (0, 1, 2) or given.value >> 1 & 7 > 4:
        raise out.refusal("a sampler that is no valid constant")
    words = [given.value >> 1 & 7, given.value & 1, int(given.value >> 4 == 2)]
    out.write(out.declarations, "ConstantSampler", [code.type_of(call), code.id(call), *words])
