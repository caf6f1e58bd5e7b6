"""Puts a copy of a function's body in the place of one call. `inline` decides which."""

from __future__ import annotations

from typing import Final

from treadle.analysis import pointers
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.clone import Cloner
from treadle.ir.metadata import DebugRecord, Location, MDLiteral, MDNode
from treadle.ir.module import Function, GlobalVariable, intrinsic_name
from treadle.ir.types import VOID, Type
from treadle.ir.values import Argument, Block, Instruction, Value
from treadle.passes.utilities.edits import only_value
from treadle.passes.utilities.ssa import new_slot

_PER_CALL: Final = ("alias.scope", "noalias", "callsite", "memprof")
"""Metadata that holds within one call, and so not between two copies of the body."""


def inline_call(call: Instruction, callee: Function, is_marking: bool = False, is_moving: bool = False) -> None:
    """With `is_marking`, the body's allocas get lifetime markers, so that they can share memory with others. With
    `is_moving`, the callee may lose its body, which is quicker than copying it: the caller then deletes the callee.
    """
    caller = call.block.function
    subprogram = caller.attachment("dbg") if caller.metadata else None
    if call.loc.debug is None and subprogram is not None:  # the calls in the body will need a location
        call.loc = call.loc.with_debug(MDNode([MDLiteral("0"), subprogram], "DILocation", ["line", "scope"]))
    if _forwards(call, callee):
        return
    cloner = _BodyCloner(call.loc)
    for parameter in callee.arguments:
        copied = parameter.attributes.type("byval")
        given = call.operands[parameter.index]
        cloner.values[parameter] = given if copied is None else _pass_by_value(call, parameter, copied)
    # Debug records are only rewritten by copying.
    is_moving = is_moving and callee.handles is None and callee.attachment("dbg") is None
    blocks = (
        _take_body(callee, cloner, call.block)
        if is_moving
        else cloner.clone_blocks(callee.blocks(), caller, call.block.next)
    )
    for inst in blocks[0].instructions():
        if inst.opcode == op.ALLOCA:
            inst.move_before(caller.entry.first_non_phi())
            if is_marking and not any(intrinsic_name(use.user) in pointers.LIFETIME_MARKERS for use in inst.uses):
                _mark_life(inst, call)
    if len(blocks) == 1 and blocks[0].terminator.opcode == op.RET:
        _splice(call, blocks[0])
    else:
        _connect(call, blocks)


def _forwards(call: Instruction, callee: Function) -> bool:
    """Replaces the call if the body only returns: nothing, a constant, or an argument. Templates make many such."""
    ret = callee.entry.first
    if ret is None or ret.opcode != op.RET:
        return False
    if ret.operands:
        value = ret.operands[0]
        if isinstance(value, Argument):
            if value.attributes.has("byval"):
                return False
            value = call.operands[value.index]
        call.replace_uses(value)
    call.erase()
    return True


def _mark_life(alloca: Instruction, call: Instruction) -> None:
    builder = Builder.before(call)
    builder.intrinsic(pointers.LIFETIME_MARKERS[0], [alloca.type], [alloca])
    builder.move_after(call)
    builder.intrinsic(pointers.LIFETIME_MARKERS[1], [alloca.type], [alloca])


def _take_body(callee: Function, cloner: _BodyCloner, after: Block) -> list[Block]:
    blocks, following = callee.blocks(), after.next
    for parameter in callee.arguments:
        parameter.replace_uses(cloner.values[parameter])
    callee.linkage, callee.comdat, is_located = "external", None, cloner.is_located
    for block in blocks:
        after.function.place(block, following)
        inst = block.first
        while inst is not None:
            if is_located or inst.metadata is not None or inst.opcode == op.CALL or inst.loc.debug is not None:
                cloner.adapt(inst)
            inst.records, inst = None, inst.next
    return blocks


def _splice(call: Instruction, body: Block) -> None:
    """A body of one block goes straight before the call."""
    instructions = body.instructions()
    instructions[0].records = (call.records or []) + (instructions[0].records or []) or None
    call.records = None
    for inst in instructions:
        call.block.insert(inst, call)
    body.first = body.last = None
    body.erase()
    ret = instructions[-1]
    if ret.operands:
        call.replace_uses(ret.operands[0])
    ret.erase()
    call.erase()


def _connect(call: Instruction, blocks: list[Block]) -> None:
    before = call.block
    after = before.split(call)
    before.function.place(after, blocks[-1].next)
    before.terminator.set_operand(0, blocks[0])
    before.terminator.records, call.records = call.records, None
    result = None if call.type is VOID else Builder.before(call).phi(call.type, call.name)
    for block in blocks:
        ret = block.terminator
        if ret.opcode == op.RET:
            if result is not None:
                result.add_incoming(ret.operands[0], block)
            branch = Instruction(op.BR, VOID, [after], ret.loc)
            branch.records = ret.records
            ret.erase()
            block.insert(branch)
    if result is not None:
        call.replace_uses(result)
        value = only_value(result) if result.operands else before.function.module.constants.poison(call.type)
        if value is not None:
            result.replace_with(value)
    call.erase()


def _pass_by_value(call: Instruction, parameter: Argument, type: Type) -> Value:
    """What the body uses for a `byval` parameter: a copy, unless nobody could tell the original from one."""
    builder, source = Builder.before(call), call.operands[parameter.index]
    layout = builder.module.layout
    align = parameter.attributes.number("align") or layout.align_of(type)
    source_align = pointers.known_alignment(pointers.Address(source, layout))
    if source_align >= align and not pointers.usage_of(parameter) & ~pointers.READ and _is_out_of_reach(source):
        return source
    slot = new_slot(call.block.function, type, parameter.name, max(align, layout.align_of(type)))
    source_align = max(source_align, call.site.attributes.parameter(parameter.index).number("align"))
    builder.copy_bytes(slot, source, builder.integer(types.I64, layout.store_size(type)), slot.align, source_align)
    return builder.cast(op.ADDRSPACECAST, slot, parameter.type)


def _is_out_of_reach(pointer: Value) -> bool:
    """Whether the callee has no way to write this memory. Passing it in any way but `byval` would be an escape."""
    base = pointers.object_of(pointer)
    if isinstance(base, GlobalVariable):
        return base.is_constant
    return base is not None and pointers.is_in_frame(base) and not pointers.usage_of(base) & pointers.ESCAPES


class _BodyCloner(Cloner):
    """Marks each location as inlined at the call's. Without one there, the copy has no debug info."""

    def __init__(self, site: Location) -> None:
        super().__init__()
        self._site = site
        self.is_located = site.debug is not None
        self._inlined_at: MDNode | None = None
        if site.debug is not None:
            self._inlined_at = site.debug.copy()
            self._inlined_at.distinct = True  # two calls in one column must stay two
        self._nodes: dict[MDNode, MDNode] = {}

    def location(self, old: Location) -> Location:
        if old.debug is None:
            return old if self._site.debug is None else self._site
        return old.with_debug(None if self._inlined_at is None else self.node(old.debug))

    def node(self, old: MDNode) -> MDNode:
        found = self._nodes.get(old)
        if found is not None:
            return found
        if old.kind == "DILocation":
            return self._chain(old)
        if old.kind != "DIAssignID" and not (old.operands and old.operands[0] is old and not old.kind):
            return old
        found = self._nodes[old] = old.copy()  # an identity, or a loop's hints with its locations
        found.operands = []
        for item in old.operands:
            if not isinstance(item, MDNode) or not (item is old or item.kind == "DILocation"):
                found.operands.append(item)
            elif item is old or self._inlined_at is not None:
                found.operands.append(self.node(item))
        return found

    def _chain(self, location: MDNode) -> MDNode:
        fresh: list[MDNode] = []
        at: MDNode | None = location
        while at is not None and at not in self._nodes:
            self._nodes[at] = at.copy()
            fresh.append(at)
            at = at.node("inlinedAt")
        for old in fresh:
            outer = old.node("inlinedAt")
            self._nodes[old].set_field("inlinedAt", self._inlined_at if outer is None else self._nodes[outer])
        return self._nodes[location]

    def adapt(self, made: Instruction) -> None:
        made.flags &= ~op.TAIL  # its arguments may now be the caller's allocas
        metadata = made.metadata
        if metadata is None or (len(metadata) == 1 and "tbaa" in metadata):
            made.loc = self.location(made.loc)
            return
        for kind in _PER_CALL:
            made.drop_attachment(kind)
        if self._inlined_at is None:
            made.drop_attachment("DIAssignID")
        super().adapt(made)

    def debug_records(self, old: list[DebugRecord]) -> list[DebugRecord] | None:
        return super().debug_records(old) if self.is_located else None
