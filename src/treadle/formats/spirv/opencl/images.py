"""The forms of OpenCL's image functions."""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv import handles
from treadle.formats.spirv.builtins import SIGN_EXTEND, ZERO_EXTEND, Builtin, builtin_declared, call_exactly
from treadle.formats.spirv.opencl.forms import Call, Entry, Form, all_fit, call_opencl, vector_of
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant
from treadle.ir.module import called_function
from treadle.ir.types import FLOAT, HALF, I32, VOID, Type
from treadle.ir.values import Value

# Image operands.
_LOD: Final = 2
_GRAD: Final = 4
_SAMPLE: Final = 0x40


def _extension(row: Entry) -> int:
    """Signed is what readers assume, and saying so would take SPIR-V 1.4."""
    return ZERO_EXTEND if row.name.endswith("ui") else 0


def _serves(row: Entry, texel: Type, mask: int) -> bool:
    integer = "ui" if mask & ZERO_EXTEND else "i"
    return row.name.endswith("image" + ("f" if texel.scalar is FLOAT else "h" if texel.scalar is HALF else integer))


def _is_texel(type: Type) -> bool:
    return type.scalar in (FLOAT, HALF, I32) and type.count in (0, 4)


class Sample(Form):
    """(image, sampler, coordinates[, level of detail | two gradients])"""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        image, sampler, coordinates = call.arguments[:3]
        rest = call.arguments[3:] or [make.constants.zero(FLOAT)]
        if not handles.is_image(image.type) or not (all_fit("f", rest) or all_fit("ff", rest)):
            return None
        both = Builtin("SampledImage", handles.sampled(make.module.types, image.type), [image, sampler])
        mask = make.i32((_LOD if len(rest) == 1 else _GRAD) | _extension(row))
        operands: list[Value] = [call_exactly(make, both), coordinates, mask, *rest]
        texel = call_exactly(make, Builtin(row.instruction, types.vector(call.type.scalar, 4), operands))
        return texel if call.type.is_vector else make.extract_element(texel, make.i32(0))

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        both, mask, rest = it.operands[0], it.number(2), it.operands[3:]
        maker = called_function(both)
        declared = None if maker is None else builtin_declared(maker)
        if declared is None or declared.name != "SampledImage" or not all_fit("hh", both.operands[:-1]):
            return None
        letters = {_LOD: "f", _GRAD: "ff"}.get(mask & ~(ZERO_EXTEND | SIGN_EXTEND), "")
        image = both.operands[0]
        if not letters or not all_fit("hxi" + letters, it.operands) or not handles.is_image(image.type):
            return None
        if not _is_texel(it.type) or not _serves(row, it.type, mask):
            return None
        is_first_level = len(rest) == 1 and isinstance(rest[0], Constant) and rest[0].is_zero()
        arguments = [image, both.operands[1], it.operands[1], *([] if is_first_level else rest)]
        return _read(make, row, it, arguments)


def _read(make: Builder, row: Entry, it: Builtin, arguments: list[Value]) -> Value:
    type = it.type.scalar if arguments[0].type.numbers[handles.DEPTH] == 1 else types.vector(it.type.scalar, 4)
    texel = call_opencl(make, it, row.name, type, arguments, "x" * len(arguments))
    if type is it.type:
        return texel
    if type.is_vector:
        return make.extract_element(texel, make.i32(0))
    return make.insert_element(make.constants.zero(it.type), texel, make.i32(0))


class Texel(Form):
    """(image, coordinates[, sample or level of detail]), and last the texel if this is a write."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        image, end = call.arguments[0], len(call.arguments) - int(call.type is VOID)
        rest = call.arguments[2:end]
        if not handles.is_image(image.type) or (rest and not all_fit("i", rest)):
            return None
        mask = _extension(row) | (0 if not rest else _SAMPLE if image.type.numbers[handles.MULTISAMPLED] else _LOD)
        operands = call.arguments[:2] + call.arguments[end:] + ([make.i32(mask), *rest] if mask else [])
        return call_exactly(make, Builtin(row.instruction, call.type, operands))

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        end = 3 if row.result == "v" else 2
        if not all_fit("hix*" if end == 3 else "hi*", it.operands) or not handles.is_image(it.operands[0].type):
            return None
        mask, rest = it.number(end) if len(it.operands) > end else 0, it.operands[end + 1 :]
        own = _SAMPLE if it.operands[0].type.numbers[handles.MULTISAMPLED] else _LOD
        texel = it.operands[2].type if end == 3 else it.type
        if mask & ~(ZERO_EXTEND | SIGN_EXTEND | own) or not all_fit("i" if mask & own else "", rest):
            return None
        if not _is_texel(texel) or not _serves(row, texel, mask):
            return None
        if end == 2:
            return _read(make, row, it, it.operands[:2] + rest)
        letters = "hi" + "i" * len(rest) + ("u" if mask & ZERO_EXTEND else "s")
        return call_opencl(make, it, row.name, VOID, [*it.operands[:2], *rest, it.operands[2]], letters)


def _axes(image: Type) -> int:
    dim = image.numbers[handles.DIM]
    return 1 if dim == handles.BUFFER else dim + 1


class Size(Form):
    """SPIR-V gives the axes and the number of layers together. `lane` is -1 for that number, and 3 for all axes."""

    def __init__(self, lane: int) -> None:
        self.lane = lane

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        image = call.arguments[0]
        if not handles.is_image(image.type):
            return None
        numbers, axes = image.type.numbers, _axes(image.type)
        count, lane = axes + int(numbers[handles.ARRAYED] == 1), axes if self.lane < 0 else self.lane
        if call.type.is_vector != (self.lane == 3) or (1 if self.lane == 3 else lane) >= count:
            return None
        type = types.vector(call.type.scalar, count) if count > 1 else call.type
        has_levels = numbers[handles.DIM] != handles.BUFFER and not numbers[handles.MULTISAMPLED]
        operands = [image, make.i32(0)] if has_levels else [image]
        sizes = call_exactly(make, Builtin("ImageQuerySizeLod" if has_levels else "ImageQuerySize", type, operands))
        if self.lane == 3:
            mask = [at if at < axes else count for at in range(call.type.count)]
            return make.shuffle(sizes, make.constants.zero(type), mask)
        return make.extract_element(sizes, make.i32(lane)) if count > 1 else sizes

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        image = it.operands[0]
        if not handles.is_image(image.type) or not it.type.scalar.is_int or (len(it.operands) > 1 and it.number(1)):
            return None
        axes, has_layers = _axes(image.type), image.type.numbers[handles.ARRAYED] == 1
        if max(it.type.count, 1) != axes + int(has_layers):
            return None
        if axes == 1:
            lanes = [call_opencl(make, it, "get_image_width", I32, [image], "h")]
        else:
            sizes = call_opencl(make, it, "get_image_dim", types.vector(I32, 2 * axes - 2), [image], "h")
            lanes = [make.extract_element(sizes, make.i32(lane)) for lane in range(axes)]
        if has_layers:
            lanes.append(call_opencl(make, it, "get_image_array_size", make.module.layout.index_type(), [image], "h"))
        lanes = [make.resize(lane, it.type.scalar) for lane in lanes]
        return vector_of(make, lanes) if it.type.is_vector else lanes[0]
