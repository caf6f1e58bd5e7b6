"""Format strings, and the block of arguments that the neutral `vprintf` takes."""

from __future__ import annotations

import re

from treadle.analysis.pointers import Address
from treadle.ir import opcodes as op
from treadle.ir.layout import align_up
from treadle.ir.memory_image import Image
from treadle.ir.module import GlobalVariable
from treadle.ir.terms import Term
from treadle.ir.types import DOUBLE, I32, I64, PTR, Type
from treadle.targets.neutral.calls import Call

CONVERSION = re.compile(
    rb"%(?P<style>[-+ #0]*(?:\*|\d*)(?:\.(?:\*|\d*))?)(?:v(?P<lanes>\d+))?(?P<length>hl|hh?|ll?|[zjt])?(?P<letter>.?)"
)


def literal(call: Call, pointer: Term) -> bytes:
    """The constant string that is pointed to."""
    address = Address(pointer.value, call.module.layout)
    variable = address.base
    if not (isinstance(variable, GlobalVariable) and variable.is_constant and variable.initializer) or address.terms:
        raise call.refusal("must be given a constant string as its format, to be moved to another target")
    return bytes(Image(variable.initializer, call.module.layout).data[address.offset :]).partition(b"\0")[0]


def new_string(call: Call, text: bytes, space: int) -> Term:
    module, contents = call.module, call.module.constants.string(text + b"\0")
    variable = module.add_variable(module.free_name("format"), contents.type, space, contents)
    variable.linkage, variable.is_constant, variable.align = "private", True, 1
    return Term(call.builder, variable)


def pack(call: Call, values: list[Term]) -> Term:
    """Each value lies at the next multiple of its size."""
    if not values:
        return Term(call.builder, call.module.constants.zero(PTR))
    type = call.module.types.struct([value.type for value in values])
    block = call.slot(type)
    for index, value in enumerate(values):
        call.store(value, block.of(call.builder.offset(block.value, call.module.layout.member_offset(type, index))))
    return block


def unpack(call: Call, template: Term, block: Term) -> tuple[bytes, list[Term]]:
    """The format of a call of `vprintf`, with "l" for every 64-bit integer, and its arguments."""
    layout, values, offset = call.module.layout, [], 0

    def take(type: Type) -> Term:
        nonlocal offset
        start = align_up(offset, layout.size_of(type))
        offset = start + layout.size_of(type)
        return call.load(type, block.of(call.builder.offset(block.value, start)))

    def convert(match: re.Match[bytes]) -> bytes:
        letter, length = match["letter"], match["length"] or b""
        if letter == b"%":
            return match[0]
        if not letter or letter not in b"cdiouxXeEfFgGaAp" or b"*" in match[0] or match["lanes"]:
            raise call.refusal(f"cannot print '{match[0].decode(errors='replace')}' on this target")
        if letter in b"eEfFgGaAp":
            values.append(take(PTR if letter == b"p" else DOUBLE))
            return b"%" + match["style"] + letter
        is_wide = length in (b"ll", b"j") or (length in (b"l", b"z", b"t") and layout.pointer_bits() == 64)
        values.append(take(I64 if is_wide else I32))
        return b"%" + match["style"] + (b"l" if is_wide else length.strip(b"lzt")) + letter

    return CONVERSION.sub(convert, literal(call, template)), values


def promoted(value: Term, signed: bool) -> Term:
    """As C passes it to a variadic function."""
    if value.type.is_pointer:
        return value.cast(op.ADDRSPACECAST, PTR)
    return value.cast(op.FPEXT, DOUBLE) if value.type.is_float else value.resized(max(value.bits, 32), signed)
