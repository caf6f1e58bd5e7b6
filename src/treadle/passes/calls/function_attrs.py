"""Attribute inference: says of each function what its body can be seen not to do."""

from __future__ import annotations

from typing import Final

from treadle.analysis.call_graph import CallGraph
from treadle.analysis.loops import cycle_heads
from treadle.analysis.pointers import object_of
from treadle.ir import opcodes as op
from treadle.ir.attributes import ACCESSES
from treadle.ir.effects import effects_of
from treadle.ir.module import Function, Module, called_function
from treadle.ir.values import Argument, Instruction, Value
from treadle.passes.manager import Context, Pass

_MEMORY: Final = op.READS | op.WRITES


def infer_attributes(module: Module, context: Context) -> bool:
    graph, changed = CallGraph(module), False
    for function in graph.order:
        if function.uses and _is_transparent(function, context):
            changed |= _annotate(function, _Summary(function, function in graph.recursive))
    return changed


def mark_if_pure(function: Function, context: Context) -> bool:
    """For a function that is not recursive: whether it touches no memory, which its attributes then say."""
    for inst in function.instructions():
        if effects_of(inst) & (_MEMORY | op.HIDDEN):
            return False
    if _is_transparent(function, context):
        _annotate(function, _Summary(function, False))
    return not function.attributes.function.effects() & (_MEMORY | op.HIDDEN)


def _is_transparent(function: Function, context: Context) -> bool:
    # Another unit's copy of a linkonce_odr function may be less optimised, and so do more.
    is_exact = function.linkage == "external" or function.is_local or context.target.is_gpu
    is_opaque = function.is_interposable or function.has_attribute("optnone") or function.has_attribute("naked")
    return is_exact and not is_opaque and not function.has_attribute("presplitcoroutine")


class _Summary:
    def __init__(self, function: Function, is_recursive: bool) -> None:
        self.effects = op.MAY_STOP if is_recursive or cycle_heads(function) else 0
        self.through_arguments = 0  # READS and WRITES that `effects` does not have
        self.may_unwind = False
        for inst in function.instructions():
            effects = effects_of(inst)
            if effects & op.MAY_STOP and _may_unwind(inst):
                self.may_unwind = True
            if inst.opcode == op.CALL and called_function(inst) is function:
                effects &= ~op.CONVERGENT
            if effects & op.ARGUMENTS_ONLY:
                for operand in inst.arguments() if inst.opcode == op.CALL else [inst.address]:
                    self._access(operand, effects & _MEMORY)
                effects &= ~_MEMORY
            for index, attributes in enumerate(inst.site.attributes.parameters):
                if attributes.has("byval"):
                    self._access(inst.operands[index], op.READS)
            self.effects |= effects

    def _access(self, pointer: Value, access: int) -> None:
        if pointer.type.scalar.is_pointer:
            base = object_of(pointer)
            if isinstance(base, Argument):
                self.through_arguments |= access
            elif base is None or base.opcode != op.ALLOCA:
                self.effects |= access


def _may_unwind(inst: Instruction) -> bool:
    callee = called_function(inst)
    if inst.opcode != op.CALL:
        return True
    if inst.site.attributes.function.has("nounwind") or callee is inst.block.function:
        return False
    return callee is None or not callee.has_attribute("nounwind")


def _annotate(function: Function, summary: _Summary) -> bool:
    old = new = function.attributes.function
    if not summary.may_unwind:
        new = new.adding("nounwind")
    if not summary.effects & op.MAY_STOP and not new.has("noreturn"):
        new = new.adding("willreturn")
    anywhere = summary.effects & _MEMORY
    writable = any(each.has("writable") for each in function.attributes.parameters)
    if not summary.effects & (op.HIDDEN | op.WRITES) and not new.has("memory") and not writable:
        words = [ACCESSES[anywhere]] if anywhere or not summary.through_arguments else []
        if summary.through_arguments & ~anywhere:
            words.append(f"argmem: {ACCESSES[summary.through_arguments | anywhere]}")
        new = new.adding("memory", ", ".join(words))
    if new.has("convergent") and not summary.effects & op.CONVERGENT:
        new = new.without("convergent")
        for call in function.users():
            if called_function(call) is function and not call.site.bundles:
                attributes = call.site.attributes
                call.site = call.site.with_attributes(
                    attributes.with_function(attributes.function.without("convergent"))
                )
    function.attributes = function.attributes.with_function(new)
    return new.items != old.items


FUNCTION_ATTRS: Final = Pass("function-attrs", "infer the effects of functions", on_module=infer_attributes)
