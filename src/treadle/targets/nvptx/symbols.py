"""Lowers the kinds of global that PTX lacks: most aliases, tables of shared addresses, and lists of constructors."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function, GlobalAlias, GlobalVariable, Module
from treadle.ir.types import VOID
from treadle.ir.values import Value
from treadle.passes.manager import Context, Pass
from treadle.passes.modules.aliases import resolve_aliases
from treadle.targets.nvptx.shared_tables import localise_shared_tables

# The kernels that a loader is to launch, on one thread, before and after all others.
CONSTRUCTING_KERNEL: Final = "nvptx$device$init"
_LISTS: Final = {"llvm.global_ctors": CONSTRUCTING_KERNEL, "llvm.global_dtors": "nvptx$device$fini"}
# C++ puts these in virtual tables, and the driver has neither.
_NEVER_CALLED: Final = ("__cxa_pure_virtual", "__cxa_deleted_virtual")


def lower_symbols(module: Module, context: Context) -> bool:
    changed = resolve_aliases(module)
    for alias in module.aliases():
        _check_alias(alias)
    changed |= localise_shared_tables(module, context)
    for name in _NEVER_CALLED:
        function = module.function(name)
        if function is not None and function.is_declaration:
            builder = Builder(function.add_block())
            builder.intrinsic("llvm.trap", [], [])
            builder.unreachable()
            function.linkage, changed = "weak", True
    for name, kernel in _LISTS.items():
        listed = module.symbols.get(name)
        if isinstance(listed, GlobalVariable):
            _call_in_order(module, listed, kernel)
            module.remove(listed)
            changed = True
    return changed


def _check_alias(alias: GlobalAlias) -> None:
    target = alias.operands[0]
    if alias.is_ifunc:
        raise UnsupportedError(f"{alias} is an ifunc, which PTX lacks", alias.loc.place())
    if not isinstance(target, Function) or target.linkage != "external":
        message = f"{alias} is a second name for a variable, a part of one or a weak function, which PTX cannot export"
        raise UnsupportedError(message, alias.loc.place())


def _call_in_order(module: Module, listed: GlobalVariable, name: str) -> None:
    contents = listed.initializer
    by_priority: dict[int, list[Value]] = {}
    for entry in [] if contents is None else contents.operands:
        if entry.operands and isinstance(entry.operands[0], ConstantInt) and entry.operands[1].tracked:
            by_priority.setdefault(entry.operands[0].unsigned, []).append(entry.operands[1])
    callees = [callee for priority in sorted(by_priority) for callee in by_priority[priority]]
    if callees:
        if name in module.symbols:
            raise UnsupportedError(f"@{name} has the name of the kernel that runs {listed}", listed.loc.place())
        kernel = module.add_function(name, VOID, [])
        kernel.convention, kernel.linkage, kernel.loc = "ptx_kernel", "weak_odr", listed.loc
        builder = Builder(kernel.add_block())
        builder.loc = listed.loc
        for callee in callees if name.endswith("init") else callees[::-1]:
            builder.call_through(kernel.value_type, callee, [])
        builder.ret()


LOWER_SYMBOLS: Final = Pass(
    "nvptx-lower-symbols",
    "resolve aliases, and make kernels that run the constructors and destructors",
    on_module=lower_symbols,
    required=True,
    aliases=("nvptx-lower-ctor-dtor",),
)
