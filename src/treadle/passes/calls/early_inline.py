"""Reads the bodies that something needs, callees first, and dissolves the tiny functions as it goes.

Most of a C++ library's template instances come to nothing, or to one address. Each is simplified just after it is
read, so the module never holds them all as they were written. What is left is for `inline`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.constants import Constant
from treadle.ir.module import Comdat, Function, GlobalValue, Module, called_function
from treadle.ir.values import Instruction, Value
from treadle.passes.calls.inlinable import Inlinable
from treadle.passes.manager import Context, Pass
from treadle.passes.memory.sroa import SROA
from treadle.passes.modules.globaldce import delete_globals, roots_of
from treadle.passes.scalar.instcombine.worklist import INSTCOMBINE
from treadle.passes.utilities.inline_call import inline_call

_MAX_TINY: Final = 12  # instructions, so that no chain of calls grows by more than this factor
_CLEANUP: Final = [SROA, INSTCOMBINE]


class NeededBodies:
    """`admit` sees each body once, as it was read."""

    def __init__(self, module: Module, context: Context, admit: Callable[[Function], None] | None = None) -> None:
        self.module = module
        self.context = context
        self.admit = admit
        self.inlinable = Inlinable(context.target.is_gpu)
        self.reached: set[Value] = set()
        self.tiny: dict[Function, None] = {}
        self.changed = False

    def run(self) -> bool:
        module, roots = self.module, roots_of(self.module)
        groups: dict[Comdat, list[GlobalValue]] = {}  # a linker takes a comdat whole
        for member in module.globals:
            if member.comdat is not None and member.comdat.name != member.name:
                groups.setdefault(member.comdat, []).append(member)
        work: list[Value] = [*roots[::-1]]  # with the terminator of each function that waits for what it calls
        while work:
            value = work.pop()
            if isinstance(value, Instruction):
                self._dissolve(value.block.function)
            elif value not in self.reached:
                self.reached.add(value)
                if isinstance(value, Function):
                    self._read(value, work)
                for operand in value.operands:
                    if operand.tracked and isinstance(operand, Constant):
                        work.append(operand)
                if groups and isinstance(value, GlobalValue) and value.comdat is not None and value.comdat in groups:
                    leader = module.symbols.get(value.comdat.name)
                    work += groups[value.comdat] + ([] if leader is None else [leader])
        kept = set(roots)
        dead = [value for value in module.globals if value not in self.reached and not value.is_declaration]
        dead += [each for each in self.tiny if not each.uses and each not in kept and each.comdat not in groups]
        delete_globals(module, dead)
        return self.changed or bool(dead)

    def _read(self, function: Function, work: list[Value]) -> None:
        function.load_body()
        block = function.first
        if block is None:
            return
        if self.admit is not None:
            self.admit(function)
        if block.next is None:
            work.append(block.terminator)
        while block is not None:
            inst = block.first
            while inst is not None:
                for operand in inst.operands:
                    if operand.tracked and isinstance(operand, Constant) and operand not in self.reached:
                        work.append(operand)
                inst = inst.next
            block = block.next

    def _dissolve(self, function: Function) -> None:
        """For a function of one block."""
        is_leaf = True
        following = function.entry.first
        while following is not None:
            call, following = following, following.next
            callee = called_function(call) if call.opcode == op.CALL else None
            if callee in self.tiny and callee is not None and self.inlinable.allows(call, callee):
                inline_call(call, callee, self.context.target.shares_stack)
                self.changed = True
            elif callee is not None and callee.first is not None:
                is_leaf = False
        if is_leaf and function.uses:
            self.changed |= self.context.run_on(function, _CLEANUP)
            if 0 < self.inlinable.size_of(function) <= _MAX_TINY and function.entry.terminator.opcode == op.RET:
                self.tiny[function] = None


def inline_early(module: Module, context: Context) -> bool:
    return NeededBodies(module, context).run()


EARLY_INLINE: Final = Pass("early-inline", "inline the tiny functions, as bodies are read", on_module=inline_early)
