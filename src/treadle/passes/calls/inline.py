"""Inlining, from the leaves of the call graph up, so that each body is simplified once and then copied."""

from __future__ import annotations

from typing import Final

from treadle.analysis.call_graph import CallGraph
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantInt
from treadle.ir.module import Function, GlobalValue, Module, called_function
from treadle.ir.types import TOKEN, VOID
from treadle.ir.values import InlineAsm, Instruction
from treadle.passes.calls.function_attrs import mark_if_pure
from treadle.passes.manager import Context, Pass
from treadle.passes.modules.globaldce import remove_unused
from treadle.passes.scalar.gvn import GVN
from treadle.passes.utilities.inline_call import inline_call

# Sizes, in instructions.
_THRESHOLDS: Final = [0, 15, 45, 60]  # of a callee, at each level
_CONSTANT_BONUS: Final = 5  # for each constant argument
_GPU_THRESHOLD: Final = 3000  # a call there spills registers, and hides the address space of every pointer
_MAX_CALLER: Final = 20_000
_GROWTH: Final = 100_000  # all the copies together may come to this, and `_GROWTH_FACTOR` times what the module had
_GROWTH_FACTOR: Final = 10
_MAX_ROUNDS: Final = 4  # simplifying may turn an indirect call into a direct one

_MUST_AGREE: Final = ("strictfp", "null_pointer_is_valid", "sanitize_address", "sanitize_memory", "sanitize_thread")
_TIED_TO_A_FRAME: Final = ("naked", "returns_twice", "presplitcoroutine", "noduplicate")
_SPECIAL_PARAMETERS: Final = ("inalloca", "preallocated", "swifterror")
_FRAME_INTRINSICS: Final = (
    "llvm.localescape", "llvm.frameaddress", "llvm.returnaddress", "llvm.addressofreturnaddress", "llvm.sponentry",
    "llvm.icall.branch.funnel", "llvm.experimental.convergence.", "llvm.experimental.deoptimize", "llvm.gcroot",
    "llvm.coro.",
)  # fmt: skip


def _copyable_size(function: Function) -> int:
    """The size of a body that means the same inside another function, or -1."""
    if function.is_interposable or function.value_type.variadic or function.roles or "gc" in function.properties:
        return -1
    if any(function.has_attribute(name) for name in _TIED_TO_A_FRAME):
        return -1
    if any(each.has(name) for each in function.attributes.parameters for name in _SPECIAL_PARAMETERS):
        return -1
    if function.result_type is TOKEN:
        return -1
    size = 0
    for block in function.blocks():
        if block.is_address_taken():
            return -1
        for inst in block.instructions():
            size += 1
            if inst.opcode == op.ALLOCA:
                if block is not function.first or inst.flags or not isinstance(inst.operands[0], ConstantInt):
                    return -1
            elif inst.opcode == op.INDIRECT_BR or (op.is_call(inst.opcode) and not _is_copyable(inst)):
                return -1
    return size


def _is_copyable(call: Instruction) -> bool:
    if call.opcode != op.CALL or call.flags & op.MUSTTAIL or call.site.bundles:
        return False
    callee = call.callee
    for name in ("returns_twice", "noduplicate"):
        if call.site.attributes.function.has(name) or (isinstance(callee, Function) and callee.has_attribute(name)):
            return False
    return not callee.name.startswith(_FRAME_INTRINSICS)


class _Inliner:
    def __init__(self, module: Module, context: Context, cleanup: list[Pass], forced_only: bool) -> None:
        self.module = module
        self.context = context
        self.cleanup = cleanup
        self.forced_only = forced_only
        for function in module.functions():
            function.load_body()
        self.graph = CallGraph(module)
        self.sizes: dict[Function, int] = {}
        self.budget = _GROWTH
        self.indirect: set[Function] = set()  # those that have had a call through a pointer
        self.computing: dict[Function, bool] = {}
        self.repeated: set[Function] = set()  # the callees that wait, in the function in hand
        self.inlined: dict[GlobalValue, None] = {}

    def run(self) -> bool:
        changed = False
        for function in self.graph.order:
            if function.first is None:  # its body has moved into its one caller
                continue
            self._inline_into(function, _GROWTH_FACTOR)
            if self.repeated:  # equal calls are merged while that is easy: their copies would have branches
                changed |= self.context.run_on(function, [*self.cleanup, GVN])
                self._inline_into(function, 0)
            for _ in range(_MAX_ROUNDS):
                changed |= self.context.run_on(function, self.cleanup)
                if function not in self.indirect or self.forced_only or not self._inline_into(function, 0):
                    break
            self.sizes.pop(function, None)
        if self.inlined:
            remove_unused(self.module, list(self.inlined))
        return changed or bool(self.inlined)

    def _inline_into(self, caller: Function, growth: int) -> bool:
        instructions = caller.instructions()
        size = len(instructions)
        self.budget += growth * size
        self.repeated = self._repeated_callees(instructions) if growth and not self.forced_only else set()
        for call in reversed(instructions):  # splitting a block moves what follows the call
            if call.opcode != op.CALL:
                continue
            callee = called_function(call)
            if callee is None:
                if not isinstance(call.callee, InlineAsm):
                    self.indirect.add(caller)
            elif callee.first is not None and callee not in self.repeated and self._should_inline(call, callee, size):
                size += self.sizes[callee]
                self.budget -= self.sizes[callee]
                inline_call(call, callee, self.context.target.shares_stack and not self.forced_only)
                self.inlined[callee] = None
                if callee in self.indirect:
                    self.indirect.add(caller)
        return size > len(instructions)

    def _repeated_callees(self, instructions: list[Instruction]) -> set[Function]:
        """Those that are called more than once here, and that branch but only compute."""
        seen: set[Function] = set()
        found: set[Function] = set()
        for call in instructions:
            callee = called_function(call)
            if callee is not None and callee.first is not callee.last:
                if callee in seen and self._only_computes(callee):
                    found.add(callee)
                seen.add(callee)
        return found

    def _only_computes(self, function: Function) -> bool:
        if function not in self.computing:
            is_candidate = function.result_type is not VOID and function not in self.graph.recursive
            self.computing[function] = is_candidate and mark_if_pure(function, self.context)
        return self.computing[function]

    def _should_inline(self, call: Instruction, callee: Function, caller_size: int) -> bool:
        caller, asked = call.block.function, call.site.attributes.function
        forced = asked.has("alwaysinline") or callee.has_attribute("alwaysinline")
        if asked.has("noinline") or callee is caller or callee in self.graph.recursive:
            return False
        if not forced and (self.forced_only or callee.has_attribute("noinline") or caller.has_attribute("optnone")):
            return False
        if call.flags & op.MUSTTAIL or call.site.bundles or not self._are_compatible(call, caller, callee):
            return False
        if call in call.operands:  # only in unreachable code
            return False
        if callee not in self.sizes:
            self.sizes[callee] = _copyable_size(callee)
        size = self.sizes[callee]
        if size < 0 or size > self.budget:
            return False
        return forced or (caller_size + size <= _MAX_CALLER and size <= self._threshold(call, callee))

    def _threshold(self, call: Instruction, callee: Function) -> int:
        if callee.is_local and len(callee.uses) == 1:
            return _MAX_CALLER  # the original goes
        if self.context.target.is_gpu:
            return _GPU_THRESHOLD
        constants = len([each for each in call.arguments() if isinstance(each, Constant)])
        threshold = _THRESHOLDS[self.context.level or 2] + _CONSTANT_BONUS * constants
        return 2 * threshold if callee.has_attribute("inlinehint") else threshold

    def _are_compatible(self, call: Instruction, caller: Function, callee: Function) -> bool:
        if call.site.convention != callee.convention:
            return False
        ours, theirs = caller.attributes.function, callee.attributes.function
        for name in _MUST_AGREE:
            if ours.has(name) != theirs.has(name):
                return False
        for name in ("denormal-fp-math", "denormal-fp-math-f32"):
            mode = theirs.string(name)
            if mode is not None and "dynamic" not in mode and mode != ours.string(name):
                return False
        features = theirs.string("target-features")
        if features is None or features == ours.string("target-features") or self.context.target.is_gpu:
            return True
        return set(features.split(",")) <= set((ours.string("target-features") or "").split(","))


class BottomUp:
    """The inliner, with the function passes that each function goes through before it is inlined in turn."""

    def __init__(self, cleanup: list[Pass]) -> None:
        self.cleanup = cleanup

    def run(self, module: Module, context: Context) -> bool:
        return _Inliner(module, context, self.cleanup, False).run()


def inline_forced(module: Module, context: Context) -> bool:
    return _Inliner(module, context, [], True).run()


ALWAYS_INLINE: Final = Pass(
    "always-inline", "inline what is marked alwaysinline", on_module=inline_forced, required=True
)
