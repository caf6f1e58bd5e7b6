"""Intrinsics that become the same plain IR on every target, and on the simulator. They go before all else is done."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Final

from treadle.errors import InvalidIRError
from treadle.ir import opcodes as op
from treadle.ir.builder import check_scalars
from treadle.ir.constants import TRUE, ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.module import Module, called_function, intrinsic_name
from treadle.ir.types import VOID, Type, integer
from treadle.ir.values import Instruction, Value

Expansion = Callable[[Expander, Instruction], Value | None]

_FRAMES: Final = ("llvm.returnaddress", "llvm.frameaddress")
_WEAVES: Final = re.compile(r"llvm\.(?:experimental\.)?vector\.((?:de)?interleave)[2-8](?:\.|$)")
"""These have no rows, since no signature can say that one vector is a fraction of another."""


def expand_portable(module: Module, has_frames: bool = False) -> None:
    """Without `has_frames`, the address of a frame or of its return is null, which means that it is not known."""
    for function in module.functions():
        row, weave = function.intrinsic, _WEAVES.match(function.name)
        name = row.name if row is not None else f"llvm.vector.{weave[1]}" if weave else ""
        if name in EXPANSIONS or (name in _FRAMES and not has_frames):
            for call in reversed(function.users()):  # so that each cut moves few instructions
                if call.opcode == op.CALL and called_function(call) is function:
                    found = EXPANSIONS.get(name, _zero)(Expander.before(call), call)
                    if found is not None:
                        call.replace_uses(found)
                    call.erase()


def _zero(make: Expander, call: Instruction) -> Value:
    return make.constants.zero(call.type)


def _misfit(call: Instruction) -> InvalidIRError:
    return InvalidIRError(f"the arguments do not fit {call.callee}", call.loc.place())


def _immediate(call: Instruction, most: int) -> int:
    last = call.arguments()[-1]
    if not isinstance(last, ConstantInt) or last.unsigned > most:
        raise _misfit(call)
    return last.unsigned


def _fixed_point(make: Expander, call: Instruction) -> Value:
    """Exact at twice the width. It rounds down, as LLVM does."""
    name, bits = intrinsic_name(call), call.type.scalar.bits
    signed, wide = name.startswith("llvm.s"), call.type.with_scalar(integer(2 * bits))
    scale = _immediate(call, bits - signed)
    left, right = [make.resize(each, wide, signed) for each in call.operands[:2]]
    if "mul" in name:
        result = make.apply(op.ASHR if signed else op.LSHR, make.mul(left, right), scale)
    else:
        left = make.shl(left, scale)
        result = make.binary(op.SDIV if signed else op.UDIV, left, right)
        if signed:
            rest = make.sub(left, make.mul(result, right))
            went_up = make.and_(make.test(op.NE, rest, 0), make.test(op.SLT, make.xor(rest, right), 0))
            result = make.sub(result, make.resize(went_up, wide))
    if name.endswith(".sat"):
        most = (1 << bits - signed) - 1
        result = make.call_on("llvm.smin" if signed else "llvm.umin", [result, make.like(result, most)])
        result = make.at_least(result, ~most) if signed else result
    return make.resize(result, call.type)


def _count(make: Expander, call: Instruction, vector: Type) -> int:
    if not vector.is_vector:
        raise _misfit(call)
    if vector.scalable:
        raise make.refusal(f"the scalable vector {vector}")
    check_scalars(vector.count, call.loc)
    return vector.count


def _lanes(make: Expander, call: Instruction, vector: Value) -> list[Value]:
    _count(make, call, vector.type)
    return make.lanes(vector)


def _vector(make: Expander, call: Instruction, type: Type, lanes: list[Value]) -> Value:
    if len(lanes) != _count(make, call, type) or any(lane.type is not type.element for lane in lanes):
        raise _misfit(call)
    return make.structure(type, lanes)


def _extract(make: Expander, call: Instruction) -> Value:
    lanes = _lanes(make, call, call.operands[0])
    return _vector(make, call, call.type, lanes[_immediate(call, len(lanes)) :][: call.type.count])


def _insert(make: Expander, call: Instruction) -> Value:
    lanes, part = _lanes(make, call, call.operands[0]), _lanes(make, call, call.operands[1])
    start = _immediate(call, len(lanes))
    return _vector(make, call, call.type, lanes[:start] + part + lanes[start + len(part) :])


def _interleave(make: Expander, call: Instruction) -> Value:
    parts = [_lanes(make, call, each) for each in call.arguments()]
    return _vector(make, call, call.type, [lane for group in zip(*parts, strict=False) for lane in group])


def _deinterleave(make: Expander, call: Instruction) -> Value:
    lanes, fields = _lanes(make, call, call.operands[0]), call.type.fields
    if not fields:
        raise _misfit(call)
    parts = [_vector(make, call, field, lanes[at :: len(fields)]) for at, field in enumerate(fields)]
    return make.structure(call.type, parts)


def _steps(make: Expander, call: Instruction) -> Value:
    if not call.type.scalar.is_int:
        raise _misfit(call)
    lanes: list[Value] = [make.integer(call.type.element, at) for at in range(_count(make, call, call.type))]
    return make.structure(call.type, lanes)


def _active_lanes(make: Expander, call: Instruction) -> Value:
    """Lane i says whether base + i < limit, where the sum does not wrap."""
    base, limit = call.operands[:2]
    if not base.type.is_int:
        raise _misfit(call)
    room, most = make.call_on("llvm.usub.sat", [limit, base]), (1 << base.type.bits) - 1
    lanes = [make.test(op.UGT, room, min(at, most)) for at in range(_count(make, call, call.type))]
    return _vector(make, call, call.type, lanes)


def _masked(make: Expander, call: Instruction) -> Value | None:
    """A branch round each lane's access, lowest lane first."""
    name, stores, layout = intrinsic_name(call), int(call.type is VOID), make.module.layout
    address, mask, vector = call.operands[stores], call.operands[stores + 1], call.operands[0 if stores else 2]
    lanes, switches, element = _lanes(make, call, vector), make.lanes(mask), vector.type.element
    is_dense, is_spread = name.endswith(("expandload", "compressstore")), name.endswith(("gather", "scatter"))
    if address.type.count != (len(lanes) if is_spread else 0):
        raise _misfit(call)
    if not is_dense and not is_spread and layout.bits_of(element) % 8:
        raise make.refusal(f"'{name}' on {vector.type}, whose lanes have no addresses,")
    stride = layout.size_of(element) if is_dense else layout.store_size(element)
    align = min(call.site.attributes.parameter(stores).number("align") or 1, stride & -stride)
    rest, step = make.cut(), make.integer(layout.index_type(address.type.scalar.space), stride)
    for at, is_on in enumerate(switches):
        place = make.extract_element(address, make.i32(at)) if is_spread else address
        head, access, following = make.block, make.block_before(rest), make.block_before(rest)
        make.branch_if(is_on, access, following)
        make.move_to_end(access)
        moved = make.store(lanes[at], place, align) if stores else make.load(element, place, align)
        make.branch(following)
        make.move_to_end(following)
        if not stores:
            lanes[at] = merged = make.merge(lanes[at], head)
            merged.add_incoming(moved, access)
        if not is_spread:
            address = make.advance(address, make.choose(is_on if is_dense else TRUE, step, 0))
    make.branch(rest)
    make.move_before(call)
    return None if stores else make.structure(call.type, lanes)


_TABLE: Final[list[tuple[str, Expansion]]] = [
    ("var.annotation codeview.annotation fake.use", lambda make, call: None),
    ("annotation ptr.annotation", lambda make, call: call.operands[0]),
    ("allow.runtime.check allow.ubsan.check", lambda make, call: TRUE),
    ("smul.fix umul.fix sdiv.fix udiv.fix smul.fix.sat umul.fix.sat sdiv.fix.sat udiv.fix.sat", _fixed_point),
    ("masked.load masked.store masked.gather masked.scatter masked.expandload masked.compressstore", _masked),
    ("vector.reverse", lambda make, call: make.structure(call.type, _lanes(make, call, call.operands[0])[::-1])),
    ("vector.extract", _extract),
    ("vector.insert", _insert),
    ("vector.interleave", _interleave),
    ("vector.deinterleave", _deinterleave),
    ("stepvector", _steps),
    ("get.active.lane.mask", _active_lanes),
]
EXPANSIONS: Final = {f"llvm.{name}": expansion for names, expansion in _TABLE for name in names.split()}
