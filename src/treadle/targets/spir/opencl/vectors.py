"""Conversions, vector loads and stores, and shuffles. Their names hold options, so the rows are named by stems."""

from __future__ import annotations

import re

from treadle.ir import opcodes as op
from treadle.ir.gpu.builtins import DOWNWARD, NEAREST, TOWARD_ZERO, UPWARD
from treadle.ir.gpu.opencl import CONVERT, ROUNDINGS
from treadle.ir.terms import Term, vector_of
from treadle.ir.types import HALF, Type
from treadle.targets.neutral.calls import Call, Rule
from treadle.targets.spir.opencl.integers import saturated

_ACCESS = re.compile(r"(v(?:load|store)(?:a?_half)?)\d*(?:_rt[ezpn])?")
_TO_WHOLE = {NEAREST: "llvm.rint", UPWARD: "llvm.ceil", DOWNWARD: "llvm.floor"}


def stem_of(name: str) -> str:
    if access := _ACCESS.fullmatch(name):
        return access[1]
    return "convert" if CONVERT.fullmatch(name) else name


def _to_float(c: Call, x: Term, type: Type) -> Term:
    rounding = ROUNDINGS.get(c.name.rpartition("_")[2], NEAREST)
    if x.type.scalar.is_float and x.bits <= type.scalar.bits:
        return x.cast(op.FPEXT, type)
    opcode = op.FPTRUNC if x.type.scalar.is_float else op.SITOFP if c.is_signed else op.UITOFP
    if rounding == NEAREST:
        return x.cast(opcode, type)
    return c.intrinsic(f"treadle.rounded.{op.TABLE[opcode].name}", [type, x.type], x, rounding)


def _convert(c: Call, x: Term) -> Term:
    if c.type.scalar.is_float:
        return _to_float(c, x, c.type)
    bits, to_signed = c.type.scalar.bits, not c.name.startswith("convert_u")
    if x.type.scalar.is_int:
        return saturated(x, c.is_signed, bits, to_signed) if "_sat" in c.name else x.resized(bits, c.is_signed)
    to_whole = _TO_WHOLE.get(ROUNDINGS.get(c.name.rpartition("_")[2], TOWARD_ZERO))
    # Without _sat, a number that is out of range gives any value, and never poison.
    name = "llvm.fptosi.sat" if to_signed else "llvm.fptoui.sat"
    return c.intrinsic(name, [c.type, x.type], x.call(to_whole) if to_whole else x)


def _place(c: Call, type: Type, index: Term, address: Term) -> tuple[Term, int]:
    """The address of a vector, and its alignment. The forms with an "a" are aligned, and take three lanes for four."""
    is_aligned, layout = "a_half" in c.name, c.module.layout
    if is_aligned:
        return c.element(type, address, index), layout.size_of(type)
    return c.element(type.scalar, address, index * max(type.count, 1)), layout.size_of(type.scalar)


def _load(c: Call, index: Term, address: Term) -> Term:
    type = c.type.with_scalar(HALF) if "half" in c.name else c.type
    return c.load(type, *_place(c, type, index, address)).cast(op.FPEXT, c.type)


def _store(c: Call, x: Term, index: Term, address: Term) -> None:
    stored = _to_float(c, x, x.type.with_scalar(HALF)) if "half" in c.name else x
    c.store(stored, *_place(c, stored.type, index, address))


def _shuffle(c: Call, *operands: Term) -> Term:
    *sources, mask = operands
    every = vector_of([lane for source in sources for lane in source.lanes()])
    indices = (mask & every.type.count - 1).lanes()
    return vector_of([every.of(c.builder.extract_element(every.value, index.value)) for index in indices])


RULES = [
    Rule("convert", "T2: T", _convert),
    Rule("vload", "T: I P", _load),
    Rule("vload_half vloada_half", "F: I P", _load),
    Rule("vstore", "void: T I P", _store),
    Rule("vstore_half vstorea_half", "void: F I P", _store),
    Rule("shuffle", "V2: V I", _shuffle),
    Rule("shuffle2", "V2: V V I", _shuffle),
]
