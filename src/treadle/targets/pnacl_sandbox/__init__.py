"""Turns a PNaCl module into x86-64 IR that stays in its sandbox. `interface` has what it asks of a runtime.

Optimise before this, never after: the checks are ordinary IR, and what they guard against is undefined behaviour. So
every function comes out `optnone`, and only the passes that a back end requires will touch it.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.target_info import TargetInfo
from treadle.formats.pnacl.abi import ENTRY
from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, STRING, Attributes
from treadle.ir.builder import Builder
from treadle.ir.module import Function, Module
from treadle.ir.types import I32, PTR, VOID
from treadle.passes.manager import Context
from treadle.passes.scalar.division import expand_divisions
from treadle.passes.utilities.cfg import remove_unreachable
from treadle.targets.pnacl_sandbox import interface
from treadle.targets.pnacl_sandbox.addresses import Addresses
from treadle.targets.pnacl_sandbox.admission import admit, is_intrinsic
from treadle.targets.pnacl_sandbox.confine import confine
from treadle.targets.pnacl_sandbox.flatten import Flattener

TRIPLE: Final = "x86_64-unknown-linux-gnu"
_CONFINED: Final = NO_ATTRIBUTE_LIST.with_function(
    Attributes({"noinline": None, "optnone": None, STRING + "target-features": interface.FEATURES})
)


def sandbox(module: Module) -> None:
    """Confines a valid le32 module, in place, or refuses it."""
    admit(module)
    _remove_unused_intrinsics(module)
    _choose_names(module)
    _add_entries(module)
    layout, addresses = module.layout, Addresses(module)
    flattener = Flattener(module, addresses.of)
    module.set_target(TRIPLE)
    module.named_metadata.clear()
    for function in module.functions():
        if not is_intrinsic(function):
            flattener.flatten_interface(function)
    context = Context(module, TargetInfo(), 0)
    for function in module.definitions():
        function.attributes = _CONFINED
        remove_unreachable(function)
        expand_divisions(function, context)  # now, since the back end will not
        flattener.flatten_body(function)
        confine(function, addresses, layout)
    addresses.replace_variables()
    _remove_unused_intrinsics(module)


def _remove_unused_intrinsics(module: Module) -> None:
    """Nothing has checked their types, or that the back end knows them."""
    for function in module.functions():
        if is_intrinsic(function) and not function.uses:
            module.remove(function)


def _choose_names(module: Module) -> None:
    """No function of the program may pass for one that the checks or the back end call."""
    for variable in module.variables():
        if variable.name.startswith(interface.PREFIX):
            module.rename(variable, "")
    for number, function in enumerate(module.functions()):
        name = function.name
        is_exported = not function.is_local and not function.is_declaration
        if name.startswith(interface.PREFIX) or (is_exported and name in interface.C_FUNCTIONS):
            module.rename(function, module.free_name(f"program.{name}"))
        elif not name or not name.isprintable():
            module.rename(function, module.free_name(f"function.{number}"))


def _add_entries(module: Module) -> None:
    """The two ways in. They are made as the program's own code, so their calls are checked like any other."""
    start = module.function(ENTRY)
    if start is None:
        return
    entry = module.add_function(interface.START, VOID, [I32])
    make = _builder(entry, start)
    make.call_through(entry.value_type, start, [entry.arguments[0]])
    make.ret()
    entry = module.add_function(interface.RUN_THREAD, VOID, [I32])
    make = _builder(entry, start)
    make.call_through(module.types.function(VOID, []), make.cast(op.INTTOPTR, entry.arguments[0], PTR), [])
    make.ret()


def _builder(entry: Function, start: Function) -> Builder:
    make = Builder(entry.add_block())
    make.loc = entry.loc = start.loc
    return make
