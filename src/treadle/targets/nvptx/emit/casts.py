"""PTX for casts, and for putting vectors together and taking them apart."""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.types import FLOAT, Type
from treadle.ir.values import Instruction, Value
from treadle.targets.nvptx.emit.folding import is_composite
from treadle.targets.nvptx.emit.frame import Frame
from treadle.targets.nvptx.info import CLUSTER_SHARED, SPACE_NAMES
from treadle.targets.nvptx.selection import FLOAT_NAMES, conversion_needs


def space_name(frame: Frame, space: int) -> str:
    """With its dot. The generic space has none."""
    if space == spaces.GENERIC:
        return ""
    if space not in SPACE_NAMES:
        raise frame.refusal(f"address space {space}")
    if space == CLUSTER_SHARED:
        frame.require(90, 78, "the shared memory of a cluster")
    return "." + SPACE_NAMES[space]


def resize(frame: Frame, source: str, bits: int, width: int, signed: bool, target: str = "") -> str:
    """Brings an integer of `bits` to a register of `width`, which is `target` or else a new one."""
    target, sign = target or frame.fresh(width), "s" if signed else "u"
    own = bits if bits == 16 else 32 if bits <= 32 else 64
    if bits == 1:
        frame.put(f"selp.b{width} {target}, {-1 if signed else 1}, 0, {source};")
    elif width == 1:
        low = frame.fresh(own)
        frame.put(f"and.b{own} {low}, {source}, 1;")
        frame.put(f"setp.ne.b{own} {target}, {low}, 0;")
    elif width <= bits:
        frame.put(f"cvt.u{width}.u{own} {target}, {source};")
    elif bits == 8 or bits == own:
        frame.put(f"cvt.{sign}{width}.{sign}{bits} {target}, {source};")
    else:
        field = target if own == width else frame.fresh(own)
        frame.put(f"bfe.{sign}{own} {field}, {source}, 0, {bits};")
        if own != width:
            frame.put(f"cvt.{sign}{width}.{sign}{own} {target}, {field};")
    return target


def emit_cast(frame: Frame, inst: Instruction) -> None:
    opcode, source = inst.opcode, inst.operands[0]
    if op.is_float_conversion(opcode):
        _convert(frame, inst)
    elif opcode == op.ADDRSPACECAST:
        change_space(frame, frame.register(source), source.type, inst.type, frame.result(inst))
    elif opcode == op.BITCAST:
        _join_or_split(frame, inst)
    else:
        bits = source.type.bits or frame.width(source.type)
        resize(frame, frame.register(source), bits, frame.width(inst.type), opcode == op.SEXT, frame.result(inst))


def _convert(frame: Frame, inst: Instruction) -> None:
    opcode, source, type = inst.opcode, inst.operands[0].type, inst.type
    sign = "s" if opcode == op.FPTOSI or opcode == op.SITOFP else "u"
    to, start = FLOAT_NAMES.get(type) or f"{sign}{type.bits}", FLOAT_NAMES.get(source) or f"{sign}{source.bits}"
    mode = ".rzi" if type.is_int else "" if opcode == op.FPEXT else ".rn"
    sm, version = conversion_needs(source, type)
    if sm > 20:
        frame.require(sm, version, f"'cvt.{to}.{start}'")
    elif source is FLOAT or (type is FLOAT and source.is_float):
        mode += frame.ftz
    frame.put(f"cvt{mode}.{to}.{start} {frame.result(inst)}, {frame.register(inst.operands[0])};")


def change_space(frame: Frame, address: str, source: Type, type: Type, target: str) -> None:
    """Goes by way of the generic space, whose pointers may be wider than either end's."""
    flat = frame.layout.pointer_bits()
    if source.space == spaces.PARAM or type.space == spaces.PARAM:
        frame.require(70, 77, "the generic address of a parameter")
    if frame.width(source) != flat:
        address = resize(frame, address, frame.width(source), flat, False)
    steps = [f"cvta{space_name(frame, source.space)}"] if source.space != spaces.GENERIC else []
    steps += [f"cvta.to{space_name(frame, type.space)}"] if type.space != spaces.GENERIC else []
    for step in steps:
        into = target if step is steps[-1] and frame.width(type) == flat else frame.fresh(flat)
        frame.put(f"{step}.u{flat} {into}, {address};")
        address = into
    if address != target:
        resize(frame, address, flat, frame.width(type), False, target)


def _join_or_split(frame: Frame, inst: Instruction) -> None:
    """Between a 128-bit register and its halves."""
    source = inst.operands[0]
    if is_composite(source.type):
        frame.put(f"mov.b128 {frame.result(inst)}, {frame.lanes(source)};")
    else:
        low, high = frame.members[inst] = [frame.fresh(64), frame.fresh(64)]
        frame.put(f"mov.b128 {{{low}, {high}}}, {frame.register(source)};")


def _position(inst: Value) -> int:
    if isinstance(inst, Instruction) and inst.indices:
        return inst.indices[0]
    index = inst.operands[-1]
    assert isinstance(index, ConstantInt), "the legaliser leaves only constant lanes"
    return index.value


def alias_member(frame: Frame, inst: Instruction) -> None:
    """An extraction from, or an insertion into, something that lies in several registers."""
    whole = inst.operands[0]
    if inst.opcode == op.EXTRACT_ELEMENT or inst.opcode == op.EXTRACT_VALUE:
        frame.registers[inst] = frame.members_of(whole)[_position(inst)] or frame.undefined(inst.type)
        return
    members = frame.members_of(whole).copy()
    members[_position(inst)] = frame.register(inst.operands[1])
    frame.members[inst] = members


def emit_lane(frame: Frame, inst: Instruction) -> None:
    """An extraction from, or an insertion into, a packed pair."""
    whole, lane, following = inst.operands[0], _position(inst), inst.next
    halves = ["", ""]
    if inst.opcode == op.EXTRACT_ELEMENT:
        halves[lane] = frame.result(inst)
        is_twin = following is not None and following.opcode == inst.opcode and following.operands[0] is whole
        if is_twin and following is not None and _position(following) != lane:
            halves[1 - lane] = frame.result(following)
            frame.written = following
        frame.put(
            f"mov.b32 {{{halves[0] or frame.fresh(16)}, {halves[1] or frame.fresh(16)}}}, {frame.register(whole)};"
        )
        return
    if whole.opcode == op.INSERT_ELEMENT and whole in frame.folded:
        halves[1 - lane] = frame.register(whole.operands[1])
    else:
        halves = [frame.fresh(16), frame.fresh(16)]
        frame.put(f"mov.b32 {{{halves[0]}, {halves[1]}}}, {frame.register(whole)};")
    halves[lane] = frame.register(inst.operands[1])
    frame.put(f"mov.b32 {frame.result(inst)}, {{{halves[0]}, {halves[1]}}};")
