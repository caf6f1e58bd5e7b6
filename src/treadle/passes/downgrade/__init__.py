"""Rewrites a module for an older LLVM.

What has an older form is translated, what only promises something is dropped, and the rest is refused by name. The
result is fit only for a writer: before LLVM 15 its pointers have types, which nothing else in treadle understands.
"""

from __future__ import annotations

from typing import Final

from treadle.errors import OptionError
from treadle.ir.clone import copy_module
from treadle.ir.module import Module
from treadle.ir.triples import architecture
from treadle.passes.downgrade.attributes import downgrade_attributes
from treadle.passes.downgrade.debug_info import downgrade_debug_info
from treadle.passes.downgrade.globals import downgrade_globals
from treadle.passes.downgrade.instructions import downgrade_atomics, downgrade_instructions
from treadle.passes.downgrade.intrinsics import downgrade_intrinsics, restore_old_signatures
from treadle.passes.downgrade.nvvm import downgrade_kernels, downgrade_nvvm_calls
from treadle.passes.downgrade.pointers import give_pointers_types

VERSIONS: Final = [7, *range(14, 22)]


def downgrade(source: Module, version: int) -> Module:
    """A copy of the module that LLVM `version` reads."""
    if version not in VERSIONS:
        raise OptionError(f"treadle writes for LLVM 7 and 14 to 22, not {version}")
    module = copy_module(source, own_types=version < 15)
    downgrade_nvvm_calls(module, version)
    downgrade_atomics(module, version)  # each of these three makes work for the next
    downgrade_intrinsics(module, version)
    downgrade_instructions(module, version)
    if architecture(module.triple).startswith("nvptx") or any(
        each.convention == "ptx_kernel" for each in module.functions()
    ):
        downgrade_kernels(module, version)
    downgrade_debug_info(module, version)
    restore_old_signatures(module, version)
    downgrade_globals(module, version)
    if version < 15:
        give_pointers_types(module, version)
    downgrade_attributes(module, version)
    return module
