"""PTX for addresses, allocas, loads, stores, atomics and fences."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt, wrap
from treadle.ir.gpu import spaces
from treadle.ir.gpu.nvvm.caching import qualifier_of
from treadle.ir.gpu.scopes import Scope, scope_of
from treadle.ir.types import I32
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Atomicity, Instruction, Value
from treadle.passes.legalise.atomics import operation_of
from treadle.targets.nvptx.abi import checked_align, checked_size
from treadle.targets.nvptx.emit.casts import resize, space_name
from treadle.targets.nvptx.emit.folding import is_composite, is_narrow_load, is_widening
from treadle.targets.nvptx.emit.frame import Frame
from treadle.targets.nvptx.info import is_visible_to_others
from treadle.targets.nvptx.selection import atomic_rule

_SCOPES: Final = ["cta", "cta", "cta", "cluster", "gpu", "sys"]  # by `Scope`
_LEVELS: Final = {"sys": "sys", "gpu": "gl", "cluster": "gl", "cta": "cta"}  # what membar calls each scope


def emit_address(frame: Frame, gep: Instruction) -> None:
    steps, bits, source = frame.layout.offsets(gep), frame.width(gep.type), gep.operands[0]
    if steps is None:
        raise frame.refusal(f"the scalable type {gep.source_type}")
    base, offset = frame.bases.get(source, source), wrap(steps.constant + frame.displacements.get(source, 0), bits)
    if gep in frame.folding.displaced:
        frame.displacements[gep], offset = offset, 0
        if not steps.indices:
            frame.bases[gep] = base
            return
    address, count = frame.register(base), len(steps.indices)
    for position in range(count):
        into = frame.result(gep) if position == count - 1 and not offset else frame.fresh(bits)
        _add_scaled(frame, into, address, steps.indices[position], wrap(steps.scales[position], bits), bits)
        address = into
    if offset or not count:
        frame.put(f"add.s{bits} {frame.result(gep)}, {address}, {offset};")


def _add_scaled(frame: Frame, target: str, address: str, index: Value, scale: int, bits: int) -> None:
    sign = "s"
    if is_widening(index) and (scale != 1 or bits == 32 or index in frame.folded):
        sign, index = "s" if index.opcode == op.SEXT else "u", index.operands[0]
    key = (index, sign, scale)
    if bits == 32 or key not in frame.scaled:
        text = frame.register(index)
        is_wide = bits == 64 and index.type is I32 and 1 < scale < 1 << 31
        if not is_wide and index.type.bits != bits:
            text = resize(frame, text, index.type.bits, bits, sign == "s")
        if scale == 1:
            frame.put(f"add.s{bits} {target}, {address}, {text};")
            return
        if not is_wide and (bits == 32 or scale <= 0 or scale & (scale - 1)):
            frame.put(f"mad.lo.s{bits} {target}, {text}, {scale}, {address};")
            return
        # ptxas makes more instructions of mad.wide, and gives a 64-bit mad more registers, than it does the two steps.
        scaled = frame.scaled[key] = frame.fresh(64)
        how, factor = (f"mul.wide.{sign}32", scale) if is_wide else ("shl.b64", scale.bit_length() - 1)
        frame.put(f"{how} {scaled}, {text}, {factor};")
    frame.put(f"add.s64 {target}, {address}, {frame.scaled[key]};")


def emit_alloca(frame: Frame, inst: Instruction) -> None:
    count, bits = inst.operands[0], frame.width(inst.type)
    checked_align(inst.align, inst.loc)
    if isinstance(count, ConstantInt) and inst.block is frame.function.first:
        size = checked_size(frame.function.module.types.array(inst.source_type, count.unsigned), frame.layout, inst.loc)
        name = frame.symbols[inst] = frame.names.fresh(f"__local{len(frame.symbols)}")
        frame.declarations.append(f".local .align {inst.align} .b8 {name}[{max(size, 1)}];")
        return
    frame.require(52, 73, "an alloca of a size that varies, or outside the first block,")
    number, total = frame.register(count), frame.fresh(bits)
    if count.type.bits != bits:
        number = resize(frame, number, count.type.bits, bits, False)
    frame.put(f"mul.lo.u{bits} {total}, {number}, {checked_size(inst.source_type, frame.layout, inst.loc)};")
    frame.put(f"alloca.u{bits} {frame.result(inst)}, {total}, {max(inst.align, 8)};")


def _qualifiers(frame: Frame, inst: Instruction) -> str:
    space, atomic = inst.address.type.space, inst.atomic
    name, qualifier = space_name(frame, space), qualifier_of(inst)
    if qualifier == "mmio" and atomic is not None and atomic.ordering == op.MONOTONIC and name in ("", ".global"):
        frame.require(70, 82, "an access to memory-mapped I/O")
        return ".mmio.relaxed.sys" + name
    if atomic is not None:
        _fence_before(frame, atomic)
        if frame.subtarget.sm < 70:
            return ".volatile" + name
        strong = ".acquire" if inst.opcode == op.LOAD else ".release"
        scope = _scope(frame, atomic, accessed_type(inst).bits)
        return f"{strong if atomic.ordering > op.MONOTONIC else '.relaxed'}.{scope}{name}"
    if inst.flags & op.VOLATILE and is_visible_to_others(space):
        return f"{name}.{qualifier}" if qualifier not in ("", "mmio") else ".volatile" + name
    if inst.metadata is not None and space == spaces.GLOBAL and "invariant.load" in inst.metadata:
        return name + ".nc" if inst.opcode == op.LOAD and frame.subtarget.sm >= 32 else name
    return name


def emit_load(frame: Frame, inst: Instruction) -> None:
    type, address = inst.type, frame.address(inst.operands[0])
    head = "ld" + _qualifiers(frame, inst)
    if is_composite(type):
        lanes = frame.members[inst] = [frame.fresh(frame.width(type.element)) for _ in range(type.count)]
        frame.put(f"{head}.v{type.count}.b{frame.layout.bits_of(type.element)} {{{', '.join(lanes)}}}, {address};")
    elif is_narrow_load(inst):
        user = inst.uses[0].user
        target = frame.registers[inst] = frame.fresh(user.type.bits)
        frame.put(f"{head}.{'s' if user.opcode == op.SEXT else 'u'}{type.bits} {target}, {address};")
    else:
        frame.put(f"{head}.b{type.bits or frame.width(type)} {frame.result(inst)}, {address};")
    if inst.atomic is not None:
        _fence_after(frame, inst.atomic)


def emit_store(frame: Frame, inst: Instruction) -> None:
    value, address = inst.operands[0], frame.address(inst.operands[1])
    type = value.type
    if inst.operands[1].type.space == spaces.CONSTANT:
        raise frame.refusal("a store to constant memory")
    if is_composite(type):
        how, data = f"v{type.count}.b{frame.layout.bits_of(type.element)}", frame.lanes(value)
    else:
        how, data = f"b{type.bits or frame.width(type)}", frame.bits(value)
    frame.put(f"st{_qualifiers(frame, inst)}.{how} {address}, {data};")


def _scope(frame: Frame, atomic: Atomicity, bits: int = 0) -> str:
    scope = _SCOPES[scope_of(atomic, frame.loc)]
    if scope == "cluster":
        frame.require(90, 78, "the scope of a cluster")
    if scope == "sys" and bits == 128:
        frame.require(70, 84, "a 128-bit atomic access for the whole system")
    return scope


def _acquires(atomic: Atomicity) -> bool:
    return op.acquires(atomic.ordering) or op.acquires(atomic.failure)


def _fence(frame: Frame, atomic: Atomicity, is_total: bool) -> None:
    if scope_of(atomic, frame.loc) == Scope.THREAD:
        return
    if frame.subtarget.sm < 70:
        frame.put(f"membar.{_LEVELS[_scope(frame, atomic)]};")
    else:
        frame.put(f"fence.{'sc' if is_total else 'acq_rel'}.{_scope(frame, atomic)};")


def _fence_before(frame: Frame, atomic: Atomicity) -> None:
    """Before sm_70 an access carries no ordering, and fences stand on either side."""
    if op.SEQ_CST in (atomic.ordering, atomic.failure) or (frame.subtarget.sm < 70 and op.releases(atomic.ordering)):
        _fence(frame, atomic, True)


def _fence_after(frame: Frame, atomic: Atomicity) -> None:
    if frame.subtarget.sm < 70 and _acquires(atomic):
        _fence(frame, atomic, True)


def emit_fence(frame: Frame, inst: Instruction) -> None:
    assert inst.atomic is not None
    _fence(frame, inst.atomic, inst.atomic.ordering == op.SEQ_CST)


def emit_atomic(frame: Frame, inst: Instruction) -> None:
    atomic, type, subtarget = inst.atomic, accessed_type(inst), frame.subtarget
    bits = frame.width(type)
    rule = atomic_rule(operation_of(inst), type, bits)
    assert atomic is not None and rule is not None, "the legaliser leaves only what has a rule"
    frame.require(rule.sm, rule.version, f"'atom{rule.tail}'")
    how = "." + _scope(frame, atomic, bits) if subtarget.sm >= 60 else ""
    if subtarget.sm >= 70:
        releases = op.releases(atomic.ordering)
        how = (
            (".acq_rel" if releases else ".acquire") if _acquires(atomic) else ".release" if releases else ".relaxed"
        ) + how
    if how in (".relaxed.gpu", ".gpu"):  # the defaults, which nvcc leaves out too
        how = ""
    operands = [frame.operand(each) for each in inst.operands[1:]]
    address, old = frame.address(inst.address), frame.fresh(bits) if inst.opcode == op.CMPXCHG else frame.result(inst)
    _fence_before(frame, atomic)
    frame.put(
        f"atom{how}{space_name(frame, inst.address.type.space)}{rule.tail} {old}, {address}, {', '.join(operands)};"
    )
    _fence_after(frame, atomic)
    if inst.opcode == op.CMPXCHG:
        wanted = any(user.indices != [0] for user in inst.users())
        frame.members[inst] = [old, _same(frame, old, operands[0], bits) if wanted else ""]


def _same(frame: Frame, first: str, second: str, bits: int) -> str:
    same = frame.fresh(1)
    if bits <= 64:
        frame.put(f"setp.eq.b{bits} {same}, {first}, {second};")
        return same
    a, b, c, d = [frame.fresh(64) for _ in range(4)]
    frame.put(f"mov.b128 {{{a}, {b}}}, {first};")
    frame.put(f"mov.b128 {{{c}, {d}}}, {second};")
    frame.put(f"setp.eq.and.b64 {same}, {a}, {c}, {_same(frame, b, d, 64)};")
    return same
