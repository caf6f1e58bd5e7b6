"""Inlining, from the leaves of the call graph up, so that each body is simplified once and then copied."""

from __future__ import annotations

from typing import Final

from treadle.analysis.call_graph import CallGraph
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant
from treadle.ir.module import Function, GlobalValue, Module, called_function
from treadle.ir.types import VOID
from treadle.ir.values import InlineAsm, Instruction
from treadle.passes.calls.function_attrs import mark_if_pure
from treadle.passes.calls.inlinable import Inlinable, is_forced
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
_MAX_WRAPPING: Final = 4  # a function is only a wrapper if what it calls is this many times its own size
_MIN_WRAPPED: Final = 200
_MAX_UNROLLED: Final = 150  # of a callee whose loops are unrolled before it is copied
_MAX_DISCOUNT: Final = 16
_NO_FUNCTIONS: Final[set[Function]] = set()


class _Inliner:
    def __init__(self, module: Module, context: Context, cleanup: list[Pass], unrolling: list[Pass]) -> None:
        """With no `cleanup`, it inlines only what is forced."""
        self.module = module
        self.context = context
        self.cleanup = cleanup
        self.unrolling = unrolling if context.target.is_gpu and context.level > 1 else []
        self.forced_only = not cleanup
        self.unrolled: dict[Function, int] = {}  # how many of its instructions came of that
        for function in module.functions():
            function.load_body()
        self.graph = CallGraph(module)
        self.inlinable = Inlinable(context.target.is_gpu)
        self.sizes: dict[Function, int] = {}
        self.budget = _GROWTH
        self.indirect: set[Function] = set()  # those that have had a call through a pointer
        self.computing: dict[Function, bool] = {}
        self.inlined: dict[GlobalValue, None] = {}

    def run(self) -> bool:
        changed = False
        for function in self.graph.order:
            if function.first is not None:  # or its body has moved into its one caller
                changed |= self._finish(function)
        if self.inlined:
            remove_unused(self.module, list(self.inlined))
        return changed or bool(self.inlined)

    def _finish(self, function: Function) -> bool:
        """A wrapper that will itself move into its one caller is simplified before it takes in its callees, or a chain
        of wrappers would simplify the same large body again at every link.
        """
        context, cleanup = self.context, self.cleanup
        instructions, changed = function.instructions(), False
        self.budget += _GROWTH_FACTOR * len(instructions)
        if self._is_wrapper(function, instructions):
            changed = context.run_on(function, cleanup)
            own = self.inlinable.size_of(function)
            added = self._inline_into(function, function.instructions(), _NO_FUNCTIONS)
            self.sizes[function] = own + added if own >= 0 else -1
            return changed
        repeated = _NO_FUNCTIONS if self.forced_only else self._repeated_callees(instructions)
        self._inline_into(function, instructions, repeated)
        if repeated:  # equal calls are merged while that is easy: their copies would have branches
            changed = context.run_on(function, [*cleanup, GVN])
            self._inline_into(function, function.instructions(), _NO_FUNCTIONS)
        for _ in range(_MAX_ROUNDS):
            changed |= context.run_on(function, cleanup)
            if function not in self.indirect or self.forced_only:
                break
            if not self._inline_into(function, function.instructions(), _NO_FUNCTIONS):
                break
        self.sizes.pop(function, None)
        if self.unrolling and function.uses and function.first is not function.last:
            before = self._size_of(function)
            if 0 < before < _MAX_UNROLLED and context.run_on(function, self.unrolling):
                self.unrolled[function] = max(len(function.instructions()) - before, 0)
                changed = True
        return changed

    def _is_wrapper(self, function: Function, instructions: list[Instruction]) -> bool:
        if not self.cleanup or not self._will_move(function) or function.has_attribute("noinline"):
            return False
        size = 0
        for callee in self.graph.callees[function]:
            if callee in self.indirect or callee in self.graph.recursive:
                return False
            size += self._size_of(callee)
        return size > max(_MAX_WRAPPING * len(instructions), _MIN_WRAPPED) and function not in self.graph.recursive

    def _will_move(self, function: Function) -> bool:
        """Whether nothing needs the body once its one call has it. On a GPU, no other unit counts on a comdat."""
        if len(function.uses) != 1 or function.is_kernel or not function.is_discardable:
            return False
        return self.context.target.is_gpu or (function.is_local and function.comdat is None)

    def _size_of(self, function: Function) -> int:
        """What unrolling added does not count: it would have been added after inlining too."""
        size = self.sizes.get(function)
        if size is None:
            size = self.inlinable.size_of(function)
            if size > 0:
                size = max(size - self.unrolled.get(function, 0), size // _MAX_DISCOUNT + 1)
            self.sizes[function] = size
        return size

    def _inline_into(self, caller: Function, instructions: list[Instruction], waiting: set[Function]) -> int:
        """Gives the size of what it took in."""
        added, is_marking = 0, self.context.target.shares_stack and not self.forced_only
        for call in reversed(instructions):  # splitting a block moves what follows the call
            if call.opcode != op.CALL:
                continue
            callee = called_function(call)
            if callee is None:
                if not isinstance(call.callee, InlineAsm):
                    self.indirect.add(caller)
            elif callee not in waiting and self._should_inline(call, callee, len(instructions) + added):
                added += self.sizes[callee]
                is_moving = self._will_move(callee)
                self.budget -= 0 if is_moving else self.sizes[callee]
                inline_call(call, callee, is_marking, is_moving)
                self.inlined[callee] = None
                if callee in self.unrolled:
                    self.unrolled[caller] = self.unrolled.get(caller, 0) + self.unrolled[callee]
                if callee in self.indirect:
                    self.indirect.add(caller)
        return added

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
        if callee.first is None or callee in self.graph.recursive:
            return False
        if not self.inlinable.allows(call, callee, self.forced_only):
            return False
        size = self._size_of(callee)
        if size < 0 or size > self.budget:
            return False
        return is_forced(call, callee) or (caller_size + size <= _MAX_CALLER and size <= self._threshold(call, callee))

    def _threshold(self, call: Instruction, callee: Function) -> int:
        if self._will_move(callee) or (callee.is_local and len(callee.uses) == 1):
            return _MAX_CALLER  # the original goes
        if self.context.target.is_gpu:
            return _GPU_THRESHOLD
        constants = len([each for each in call.arguments() if isinstance(each, Constant)])
        threshold = _THRESHOLDS[self.context.level or 2] + _CONSTANT_BONUS * constants
        return 2 * threshold if callee.has_attribute("inlinehint") else threshold


class BottomUp:
    """The inliner, with the function passes that each function goes through before it is inlined in turn."""

    def __init__(self, cleanup: list[Pass], unrolling: list[Pass]) -> None:
        self.cleanup = cleanup
        self.unrolling = unrolling  # for a small function on a GPU

    def run(self, module: Module, context: Context) -> bool:
        return _Inliner(module, context, self.cleanup, self.unrolling).run()


def inline_forced(module: Module, context: Context) -> bool:
    return _Inliner(module, context, [], []).run()


ALWAYS_INLINE: Final = Pass(
    "always-inline", "inline what is marked alwaysinline", on_module=inline_forced, required=True
)
