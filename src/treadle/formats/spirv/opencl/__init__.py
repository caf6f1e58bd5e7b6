"""Translates between calls of OpenCL C's builtins and SPIR-V's instructions. `table.py` relates them."""

from __future__ import annotations

from treadle.formats.spirv import builtins
from treadle.formats.spirv.builtins import Builtin, builtin_declared, close_call, open_call
from treadle.formats.spirv.opencl.forms import EXACT, FRIENDLY, Call, Entry
from treadle.formats.spirv.opencl.synchronisation import stand_in
from treadle.formats.spirv.opencl.table import CATALOGUE
from treadle.formats.spirv.shapes import fits
from treadle.formats.spirv.variables import replace_variables
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.gpu import mangling
from treadle.ir.gpu.opencl import CONVERT
from treadle.ir.module import Function, Module, called_function
from treadle.ir.types import I1, VOID
from treadle.ir.values import Instruction, Value


def _as_opencl(make: Builder, it: Builtin, environment: str) -> Value | None:
    if environment == FRIENDLY:
        return None
    for row in CATALOGUE.by_instruction.get(it.name, []):
        result = row.form.to_call(make, row, it, environment)
        if result is not None:
            return result
    other = stand_in(make, it)
    found = None if other is None else _as_opencl(make, other, environment)
    if found is None or it.type is VOID:
        return found
    return make.compare(op.NE, found, make.i32(0)) if it.type is I1 else make.cast(op.BITCAST, found, it.type)


def call_builtin(make: Builder, it: Builtin, environment: str = EXACT) -> Value:
    """Calls OpenCL's function for an instruction if the environment has one, and otherwise its `__spirv_*`."""
    return _as_opencl(make, it, environment) or builtins.call_as_c(make, it)


def calls_of(function: Function) -> list[Instruction]:
    return [user for user in dict.fromkeys(function.users()) if called_function(user) is function]


def drop_unused_sampling(module: Module) -> None:
    """OpenCL takes an image and its sampler apart, which leaves the calls that joined them unused."""
    for function in module.functions():
        declared = builtin_declared(function) if "SampledImage" in function.name else None
        if declared is not None:
            for call in calls_of(function) if declared.name == "SampledImage" else []:
                if not call.uses:
                    call.erase()
            if not function.uses:
                module.remove(function)


def to_opencl(module: Module) -> None:
    """Rewrites each `__spirv_*` call and `__spirv_BuiltIn*` variable that has an equal in OpenCL C 2.0 as that."""
    replace_variables(module, builtins.call_exactly)
    for function in module.functions():
        declared = builtin_declared(function)
        if declared is None:
            continue
        for call in calls_of(function):
            make = Builder.before(call)
            it = open_call(make, declared, call)
            result = _as_opencl(make, it, EXACT) if fits(it) else None
            if result is not None:
                close_call(make, call, result)
        if not function.uses:
            module.remove(function)
    drop_unused_sampling(module)


def opencl_name(function: Function) -> tuple[str, list[str]]:
    """The name and the mangled parameters of a declaration that may be one of OpenCL's builtins."""
    symbol = function.name
    if symbol == "printf" or symbol.startswith("__"):
        return symbol, []
    return mangling.demangle(symbol.partition(".")[0])


def rows_named(name: str) -> list[Entry]:
    return CATALOGUE.by_name.get("convert" if CONVERT.fullmatch(name) else name.removesuffix("_explicit"), [])


def from_opencl(module: Module) -> None:
    """Rewrites OpenCL's builtins, and all that is spelt `__spirv_*`, as calls with just their instructions' types."""
    work = [(function, calls_of(function)) for function in module.functions() if function.is_declaration]
    for function, calls in work:
        declared = builtin_declared(function)
        name, codes = opencl_name(function)
        rows = rows_named(name)
        for call in calls:
            make = Builder.before(call)
            if declared is not None:
                _make_exact(make, declared, call)
            elif rows:
                _replace_call(make, rows, Call(name, call.type, call.arguments(), codes), call)
    replace_variables(module, builtins.call_exactly)


def _make_exact(make: Builder, declared: Builtin, call: Instruction) -> None:
    it = open_call(make, declared, call)
    if it.type is not call.type or it.operands != call.arguments():
        close_call(make, call, builtins.call_exactly(make, it))


def _replace_call(make: Builder, rows: list[Entry], given: Call, call: Instruction) -> None:
    for row in rows:
        result = row.form.to_instruction(make, row, given) if row.accepts(given) else None
        if result is not None:
            close_call(make, call, result)
            return
