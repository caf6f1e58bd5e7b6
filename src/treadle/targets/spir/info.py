"""What SPIR-V has, for the optimiser and the legalising passes."""

from __future__ import annotations

from typing import Final, final

from treadle.formats.spirv import handles, spaces
from treadle.formats.spirv.operators import ATOMICS, VECTOR_LENGTHS, WIDTHS
from treadle.formats.spirv.writer.needs import Settings
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.intrinsic_index import math_rows
from treadle.ir.layout import DataLayout
from treadle.ir.module import intrinsic_name
from treadle.ir.triples import default_layout
from treadle.ir.types import BFLOAT, I1, VOID, Type
from treadle.ir.values import Instruction
from treadle.passes.legalise.legality import Legality
from treadle.passes.manager import Context

MAX_MEMBERS: Final = 16383
"""Of a structure, and the cases of a switch."""

LIBRARY: Final = {row.name.removeprefix("llvm."): row.c_name for row in math_rows("llvm.")} | {
    "frexp": "frexp", "modf": "modf", "sincos": "sincos", "nearbyint": "rint", "roundeven": "rint", "fmuladd": "mad",
    "powi": "pown", "abs": "s_max", "smax": "s_max", "smin": "s_min",
    "umax": "u_max", "umin": "u_min", "ctpop": "popcount", "ctlz": "clz", "cttz": "ctz", "sadd.sat": "s_add_sat",
    "uadd.sat": "u_add_sat", "ssub.sat": "s_sub_sat", "usub.sat": "u_sub_sat",
}  # fmt: skip
"""The intrinsics, without "llvm.", that OpenCL.std has an instruction for."""

_FLOAT_ATOMICS: Final = {
    "fadd": "SPV_EXT_shader_atomic_float_add", "fmax": "SPV_EXT_shader_atomic_float_min_max",
    "fmin": "SPV_EXT_shader_atomic_float_min_max",
}  # fmt: skip


def is_number(type: Type) -> bool:
    """Whether SPIR-V computes with this scalar."""
    return type.bits in WIDTHS and type is not BFLOAT


@final
class SpirInfo(Legality):
    def __init__(self, settings: Settings) -> None:
        super().__init__(WIDTHS)
        self.settings = settings
        self.is_gpu = True
        self.flat_space = spaces.GENERIC
        self.fuses_scaling = True
        self.immediate_bits = self.register_bits = 32
        self.access_bytes = 16
        self.needs_alignment = False
        self._values: dict[Type, bool] = {}
        self._stored: dict[Type, bool] = {}
        self._standard: dict[int, DataLayout] = {}

    def spaces_overlap(self, first: int, second: int) -> bool:
        classes = spaces.STORAGE_CLASSES
        if first not in classes or second not in classes or classes[first] == classes[second]:
            return True
        return spaces.GENERIC in (first, second) and spaces.CONSTANT not in (first, second)

    def is_read_only_space(self, space: int) -> bool:
        return space == spaces.CONSTANT

    def is_private_space(self, space: int) -> bool:
        return space == spaces.PRIVATE

    def is_legal_address(self, space: int, has_global: bool, offset: int, has_base: bool, scale: int) -> bool:
        return int(has_global) + int(has_base) + int(scale != 0) <= 1 and scale in (0, 1) and abs(offset) < 1 << 23

    def holds(self, vector: Type) -> bool:
        element = vector.element
        return vector.count in VECTOR_LENGTHS and not vector.scalable and (element is I1 or is_number(element))

    def splits(self, inst: Instruction) -> bool:
        opcode, operands = inst.opcode, inst.operands
        if not operands or not operands[0].type.is_vector:
            return opcode == op.CALL and intrinsic_name(inst).startswith("llvm.vector.reduce.")
        if opcode == op.CALL:
            name = intrinsic_name(inst)
            return name.startswith("llvm.") and not self.supports(name, operands[0].type)
        has_bools = inst.type.scalar is I1 or operands[0].type.scalar is I1
        if (op.is_integer_binary(opcode) and not op.is_logic(opcode)) or op.is_float_conversion(opcode):
            return has_bools
        return opcode == op.ICMP and operands[0].type.scalar is I1

    def keeps_switch(self, switch: Instruction) -> bool:
        return is_number(switch.operands[0].type) and len(switch.operands) // 2 <= MAX_MEMBERS

    def supports(self, operation: str, type: Type, flags: int = 0) -> bool:
        if operation == "llvm.fmuladd" and self.settings.contraction is False:
            return False
        return is_number(type.scalar) and (not operation.startswith("llvm.") or operation[5:] in LIBRARY)

    def converts(self, source: Type, target: Type) -> bool:
        return is_number(source.scalar) and is_number(target.scalar)

    def has_atomic(self, operation: str, type: Type, access: Instruction) -> bool:
        if operation in _FLOAT_ATOMICS and _FLOAT_ATOMICS[operation] not in self.settings.extensions:
            return False
        return operation in ATOMICS and type.bits in (32, 64)

    def is_value(self, type: Type) -> bool:
        """Whether a value may have this type."""
        found = self._values.get(type)
        if found is None:
            if type.kind == types.STRUCT:
                found = len(type.fields) <= MAX_MEMBERS and all(self.is_value(field) for field in type.fields)
            elif type.kind == types.ARRAY:
                found = 0 < type.count <= MAX_MEMBERS and self.is_value(type.element)
            else:
                found = self.holds(type) if type.is_vector else type.bits in WIDTHS or type.bits < 2 or type is VOID
            self._values[type] = found
        return found

    def is_stored(self, type: Type, layout: DataLayout) -> bool:
        """Whether memory may have this type, so that OpenCL lays it out as the module does."""
        found = self._stored.get(type)
        if found is None:
            found = self._stored[type] = self._is_stored(type, layout)
        return found

    def _is_stored(self, type: Type, layout: DataLayout) -> bool:
        if type.kind == types.STRUCT:
            if type.opaque or len(type.fields) > MAX_MEMBERS:
                return False
            if not all(self.is_stored(field, layout) for field in type.fields):
                return False
        elif type.kind == types.ARRAY:
            return type.count > 0 and self.is_stored(type.element, layout)
        elif type.scalar is I1 or not self.is_value(type) or not type.is_sized():
            return False
        bits = layout.pointer_bits()
        if bits not in self._standard:
            self._standard[bits] = default_layout("spir64" if bits == 64 else "spir")
        standard = self._standard[bits]
        is_alike = type.kind != types.STRUCT or standard.struct(type).offsets == layout.struct(type).offsets
        return is_alike and (handles.kind_of(type) != "" or standard.size_of(type) == layout.size_of(type))


def info_of(context: Context) -> SpirInfo:
    """The target's, or the default one if `opt` runs a pass on another target's module."""
    target = context.target
    return target if isinstance(target, SpirInfo) else SpirInfo(Settings())
