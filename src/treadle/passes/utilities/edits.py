"""Edits to instructions that several passes make, and what each owes to flags, attributes and metadata."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.attributes import AttributeList, Attributes
from treadle.ir.builder import Builder
from treadle.ir.effects import is_removable
from treadle.ir.module import Function
from treadle.ir.types import I64, TOKEN, Type
from treadle.ir.values import Argument, Instruction, Value

_CLAIMS: Final = ("range", "nonnull", "align", "nofpclass", "fpmath", "tbaa", "alias.scope", "noalias")
"""Metadata that makes a result poison or inexact, or lets an access move."""

_TRUE_ANYWHERE: Final = ("range", "nonnull", "align", "fpmath")
_UNDEFINED_IF_FALSE: Final = ("noundef", "dereferenceable", "dereferenceable_or_null")


def erase_if_unused(value: Value) -> None:
    """Erases an instruction that nothing needs, and in turn whatever only it needed."""
    work = [value]
    while work:
        inst = work.pop()
        if not inst.uses and isinstance(inst, Instruction) and inst.parent is not None and is_removable(inst):
            work += inst.operands
            inst.erase()


def merge_into(kept: Instruction, duplicate: Instruction) -> None:
    """Replaces an instruction by an earlier one that does the same, which keeps only the promises that both make."""
    kept.flags &= duplicate.flags
    if kept.metadata is not None:
        for kind in _CLAIMS:
            if kept.attachment(kind) is not duplicate.attachment(kind):
                kept.drop_attachment(kind)
    ours, theirs = kept.site.attributes, duplicate.site.attributes
    if ours is not theirs:
        parameters = [_shared(each, theirs.parameter(index)) for index, each in enumerate(ours.parameters)]
        shared = AttributeList(ours.function, _shared(ours.result, theirs.result), parameters)
        kept.site = kept.site.with_attributes(shared)
    duplicate.replace_uses(kept)
    duplicate.erase()


def _shared(ours: Attributes, theirs: Attributes) -> Attributes:
    return ours.without(*[name for name, given in ours.items.items() if theirs.items.get(name, "") != given])


def speculate(inst: Instruction, before: Instruction) -> None:
    """Moves an instruction to where it may run though the program would not have run it."""
    inst.move_before(before)
    if inst.metadata is not None:
        inst.metadata = {kind: node for kind, node in inst.metadata.items() if kind in _TRUE_ANYWHERE}
    if inst.opcode == op.CALL:
        old = inst.site.attributes
        parameters = [each.without(*_UNDEFINED_IF_FALSE) for each in old.parameters]
        inst.site = inst.site.with_attributes(
            AttributeList(old.function, old.result.without(*_UNDEFINED_IF_FALSE), parameters)
        )


def can_be_copied(inst: Instruction) -> bool:
    """Whether it may stand twice in its function. Whether threads still converge is the caller's to judge."""
    if inst.opcode != op.CALL:
        return inst.opcode != op.ALLOCA and not op.is_pad(inst.opcode)
    callee = inst.callee
    if inst.type is TOKEN or inst.site.bundles or callee.name == "llvm.experimental.noalias.scope.decl":
        return False
    if isinstance(callee, Function) and callee.has_attribute("noduplicate"):
        return False
    return not inst.site.attributes.function.has("noduplicate")


def only_value(phi: Instruction) -> Value | None:
    """The one value, besides itself, that a phi takes."""
    found: Value | None = None
    for operand in phi.operands:
        if operand is not found and operand is not phi:
            if found is not None:
                return None
            found = operand
    return found


def copy_pointee(argument: Argument, type: Type) -> None:
    """Makes a function work on a copy of what an argument points to, as `byval` means."""
    function = argument.function
    builder, layout = Builder(function.entry, function.entry.first), function.module.layout
    align = argument.attributes.number("align") or layout.align_of(type)
    copy = builder.alloca(type, align, name=argument.name)
    argument.replace_uses(builder.cast(op.ADDRSPACECAST, copy, argument.type))
    builder.copy_bytes(copy, argument, builder.integer(I64, layout.size_of(type)), align, align)
