"""Whether a body means the same in the place of a call. Whether it is worth putting there is the caller's to judge."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.attributes import AttributeList, Attributes
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function
from treadle.ir.types import TOKEN
from treadle.ir.values import Instruction

_MUST_AGREE: Final = ("strictfp", "null_pointer_is_valid", "sanitize_address", "sanitize_memory", "sanitize_thread")
_TIED_TO_A_FRAME: Final = ("naked", "returns_twice", "presplitcoroutine", "noduplicate")
_SPECIAL_PARAMETERS: Final = ("inalloca", "preallocated", "swifterror")
_FRAME_INTRINSICS: Final = (
    "llvm.localescape", "llvm.frameaddress", "llvm.returnaddress", "llvm.addressofreturnaddress", "llvm.sponentry",
    "llvm.icall.branch.funnel", "llvm.experimental.convergence.", "llvm.experimental.deoptimize", "llvm.gcroot",
    "llvm.coro.",
)  # fmt: skip


class Inlinable:
    """Most functions and calls share a few sets of attributes, so what those say is remembered."""

    def __init__(self, is_gpu: bool) -> None:
        self.is_gpu = is_gpu
        self._plain: dict[AttributeList, bool] = {}
        self._agreeing: dict[Attributes, dict[Attributes, bool]] = {}

    def size_of(self, function: Function) -> int:
        """The size of a body that means the same inside another function, or -1."""
        if function.is_interposable or function.value_type.variadic or function.roles or "gc" in function.properties:
            return -1
        if function.result_type is TOKEN or not self._is_plain(function.attributes):
            return -1
        size, block = 0, function.first
        while block is not None:
            if block.uses and block.is_address_taken():
                return -1
            inst = block.first
            while inst is not None:
                size += 1
                if inst.opcode == op.ALLOCA:
                    if block is not function.first or inst.flags or not isinstance(inst.operands[0], ConstantInt):
                        return -1
                elif inst.opcode == op.INDIRECT_BR or (op.is_call(inst.opcode) and not _is_copyable(inst)):
                    return -1
                inst = inst.next
            block = block.next
        return size

    def _is_plain(self, attributes: AttributeList) -> bool:
        found = self._plain.get(attributes)
        if found is None:
            is_special = any(each.has(name) for each in attributes.parameters for name in _SPECIAL_PARAMETERS)
            found = not is_special and not any(attributes.function.has(name) for name in _TIED_TO_A_FRAME)
            self._plain[attributes] = found
        return found

    def allows(self, call: Instruction, callee: Function, is_forced_only: bool = False) -> bool:
        """Whether the call and the two functions' attributes do."""
        caller, asked = call.block.function, call.site.attributes.function
        if asked.has("noinline") or callee is caller or call.site.convention != callee.convention:
            return False
        is_unwanted = is_forced_only or callee.has_attribute("noinline") or caller.has_attribute("optnone")
        if (is_unwanted and not is_forced(call, callee)) or call.flags & op.MUSTTAIL or call.site.bundles:
            return False
        for operand in call.operands:
            if operand is call:  # only in unreachable code
                return False
        ours, theirs = caller.attributes.function, callee.attributes.function
        known = self._agreeing.setdefault(ours, {})
        found = known.get(theirs)
        if found is None:
            found = known[theirs] = self._agree(ours, theirs)
        return found

    def _agree(self, ours: Attributes, theirs: Attributes) -> bool:
        for name in _MUST_AGREE:
            if ours.has(name) != theirs.has(name):
                return False
        for name in ("denormal-fp-math", "denormal-fp-math-f32"):
            mode = theirs.string(name)
            if mode is not None and "dynamic" not in mode and mode != ours.string(name):
                return False
        features = theirs.string("target-features")
        if features is None or features == ours.string("target-features") or self.is_gpu:
            return True
        return set(features.split(",")) <= set((ours.string("target-features") or "").split(","))


def is_forced(call: Instruction, callee: Function) -> bool:
    return callee.has_attribute("alwaysinline") or call.site.attributes.function.has("alwaysinline")


def _is_copyable(call: Instruction) -> bool:
    if call.opcode != op.CALL or call.flags & op.MUSTTAIL or call.site.bundles:
        return False
    callee = call.callee
    for name in ("returns_twice", "noduplicate"):
        if call.site.attributes.function.has(name) or (isinstance(callee, Function) and callee.has_attribute(name)):
            return False
    return not callee.name.startswith(_FRAME_INTRINSICS)
