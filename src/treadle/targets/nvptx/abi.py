"""How arguments and results lie in the parameter space, as nvcc and LLVM lay them out."""

from __future__ import annotations

from typing import Final

from treadle.errors import LimitError, UnsupportedError
from treadle.ir.attributes import NO_ATTRIBUTES, AttributeList, Attributes
from treadle.ir.constants import ConstantInt
from treadle.ir.layout import DataLayout, power_of_two_above
from treadle.ir.limits import MAX_OBJECT_BYTES
from treadle.ir.metadata import Location
from treadle.ir.module import called_function
from treadle.ir.types import Type
from treadle.ir.values import Instruction

SLOT: Final = "treadle.ptx.slot"
"""`ptr addrspace(101) (i32 role, i32 index)`: the parameter that holds something which is not passed as a scalar."""

INCOMING: Final = 0  # an argument of this function
RETURNED: Final = 1  # its result
OUTGOING: Final = 2  # an argument of the next call
RECEIVED: Final = 3  # the result of the last call

_MAX_ALIGN: Final = 1 << 23
_MAX_PARAMETER_ALIGN: Final = 128


class Shape:
    """A scalar of `size` bytes or, if `is_array`, that many bytes at an alignment."""

    __slots__ = ("align", "is_array", "size")

    def __init__(self, size: int, align: int, is_array: bool) -> None:
        self.size = size
        self.align = align
        self.is_array = is_array

    def declare(self, name: str) -> str:
        """As a device function has it: there, a scalar fills at least 32 bits."""
        if self.is_array:
            return f".param .align {self.align} .b8 {name}[{max(self.size, 1)}]"
        return f".param .b{8 * max(self.size, 4)} {name}"


def is_scalar(type: Type) -> bool:
    return type.is_pointer or (type.is_int and type.bits <= 64) or (type.is_float and 32 <= type.bits <= 64)


def checked_size(type: Type, layout: DataLayout, loc: Location) -> int:
    if not type.is_sized():
        raise UnsupportedError(f"{type} has no size", loc.place())
    size = layout.size_of(type)
    if size > MAX_OBJECT_BYTES:
        raise LimitError(f"an object of {size} bytes is past the limit of {MAX_OBJECT_BYTES}", loc.place())
    return size


def checked_align(align: int, loc: Location) -> int:
    if align > _MAX_ALIGN:
        raise LimitError(f"an alignment of {align} bytes is past PTX's limit of {_MAX_ALIGN}", loc.place())
    return align


def shape_of(type: Type, attributes: Attributes, layout: DataLayout, loc: Location) -> Shape:
    copied = attributes.type("byval")
    if copied is None and is_scalar(type):
        size = power_of_two_above(layout.store_size(type))
        return Shape(size, size, False)
    size = checked_size(copied or type, layout, loc)
    align = attributes.number("alignstack") or min(layout.align_of(copied or type), _MAX_PARAMETER_ALIGN)
    return Shape(size, align if copied is None else max(align, attributes.number("align")), True)


def attributes_of(call: Instruction) -> AttributeList:
    """Those that settle a call's shapes: the callee's own, or else the call's, with the alignments in `!callalign`."""
    callee, found = called_function(call), call.site.attributes
    if callee is not None:
        return callee.attributes
    node = call.attachment("callalign")
    for position in range(0 if node is None else len(node.operands)):
        entry = None if node is None else node.value_at(position)
        if isinstance(entry, ConstantInt) and entry.unsigned >> 16 <= len(call.operands):
            index, align = (entry.unsigned >> 16) - 1, entry.unsigned & 0xFFFF
            if index < 0:
                found = found.with_result(found.result.adding("alignstack", align))
            else:
                found = found.with_parameter(index, found.parameter(index).adding("alignstack", align))
    return found


def parameter_shapes(signature: Type, attributes: AttributeList, layout: DataLayout, loc: Location) -> list[Shape]:
    """A variadic function takes one more: a pointer to the rest of its arguments."""
    found = [shape_of(type, attributes.parameter(index), layout, loc) for index, type in enumerate(signature.fields)]
    return [*found, shape_of(layout.index_type(), NO_ATTRIBUTES, layout, loc)] if signature.variadic else found
