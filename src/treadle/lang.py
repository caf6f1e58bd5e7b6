"""The public interface for language authors: building IR, changing it, and adding passes and intrinsics.

docs/lang.md lists the members of these classes that are public. The others may change.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeVar

from treadle.analysis.verifier import verify_function
from treadle.analysis.verifier import verify_module as verify
from treadle.driver import pipelines
from treadle.driver.targets import NVPTX
from treadle.errors import InvalidIRError, OptionError
from treadle.ir import intrinsic_index, intrinsics
from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, Attributes
from treadle.ir.builder import Builder
from treadle.ir.constants import TRUE, Constant, ConstantFloat, ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.metadata import Location, Source
from treadle.ir.module import Function, GlobalVariable, Module, called_function
from treadle.ir.types import (
    BFLOAT,
    DOUBLE,
    FLOAT,
    HALF,
    I1,
    I8,
    I16,
    I32,
    I64,
    PTR,
    VOID,
    Type,
    integer,
    pointer,
    vector,
)
from treadle.ir.values import Argument, Atomicity, Block, CallSite, InlineAsm, Instruction, Value
from treadle.passes import catalogue
from treadle.passes.manager import Context, Pass
from treadle.targets.target import Options

__all__ = [
    "BFLOAT", "DOUBLE", "FLOAT", "HALF", "I1", "I8", "I16", "I32", "I64", "PTR", "VOID", "Argument", "Atomicity",
    "Block", "Builder", "Constant", "ConstantFloat", "ConstantInt", "Function", "GlobalVariable", "Instruction",
    "Intrinsic", "Module", "Pass", "Type", "Value", "add_kernel", "add_shared", "barrier", "block_id", "block_size",
    "called_function", "function_pass", "grid_size", "integer", "module_pass", "new_module", "op", "optimise",
    "pipeline", "pointer", "set_line", "spaces", "thread_id", "vector", "verify",
]  # fmt: skip

Axis = Literal[0, 1, 2]
_Unit = TypeVar("_Unit", Function, Module)


def new_module(name: str = "") -> Module:
    """An empty module of neutral GPU IR, which compiles for every GPU target and runs on every device."""
    module = Module(name)
    module.set_target(NVPTX.triple)
    return module


def add_kernel(module: Module, name: str, parameters: Sequence[Type]) -> Function:
    """A kernel with no blocks yet."""
    kernel = module.add_function(name, VOID, list(parameters))
    kernel.convention = "ptx_kernel"
    return kernel


def add_shared(module: Module, name: str, element: Type, count: int) -> GlobalVariable:
    """An uninitialised array, of which each block has its own."""
    type = module.types.array(element, count)
    variable = module.add_variable(module.free_name(name), type, spaces.SHARED, module.constants.undef(type))
    variable.linkage, variable.align = "internal", module.layout.align_of(element)
    return variable


def set_line(builder: Builder, file: str, line: int) -> None:
    """Errors and the simulator's reports about what is built from now on will name this place."""
    builder.loc = Location(Source(file), line)


def _position(builder: Builder, name: str, axis: Axis) -> Value:
    if axis not in (0, 1, 2):
        raise InvalidIRError(f"an axis is 0, 1 or 2, not {axis}", builder.loc.place())
    return builder.intrinsic(f"treadle.{name}", [], [builder.i32(axis)])


def thread_id(builder: Builder, axis: Axis = 0) -> Value:
    return _position(builder, "thread.id", axis)


def block_id(builder: Builder, axis: Axis = 0) -> Value:
    return _position(builder, "block.id", axis)


def block_size(builder: Builder, axis: Axis = 0) -> Value:
    return _position(builder, "block.size", axis)


def grid_size(builder: Builder, axis: Axis = 0) -> Value:
    return _position(builder, "grid.size", axis)


def barrier(builder: Builder) -> None:
    """Waits for the whole block, and orders its accesses to memory."""
    builder.intrinsic("treadle.barrier", [], [builder.i32(0), builder.i32(0), TRUE])


def _run_verified(change: Callable[[_Unit], object], check: Callable[[_Unit], None], unit: _Unit, _: Context) -> bool:
    change(unit)
    check(unit)
    return True


def _name_of(change: object) -> str:
    return getattr(change, "__name__", type(change).__name__)


def function_pass(change: Callable[[Function], object]) -> Pass:
    """A pass that calls `change` on each function that has a body, and then verifies that function."""
    run = functools.partial(_run_verified, change, verify_function)
    return Pass(_name_of(change), change.__doc__ or "", run, required=True, is_own=False)


def module_pass(change: Callable[[Module], object]) -> Pass:
    """A pass that calls `change` on the module, and then verifies it."""
    run = functools.partial(_run_verified, change, verify)
    return Pass(_name_of(change), change.__doc__ or "", on_module=run, required=True, is_own=False)


def pipeline(opt_level: int = 3) -> list[Pass]:
    """A new list of the passes of an optimisation level, for `optimise` or for `compile(passes=...)`."""
    pipelines.check_level(opt_level)
    return catalogue.pipeline(opt_level)


def optimise(module: Module, passes: Iterable[Pass | str]) -> None:
    """Verifies a module, and runs passes on it in place. A string is a list for `opt -passes=`."""
    verify(module)
    pipelines.optimise(module, passes if isinstance(passes, str) else list(passes), Options())


class Intrinsic:
    """An operation of your own, with a typed signature such as "F: F F F" or "i32: i32".

    Its meaning is `expand(builder, *arguments) -> result`, or a template of `ptx`, in which $0 is the result. That is
    put in the module as a function that is always inlined, so the module can be saved, and runs on every device. Until
    then a pass finds its calls with `is_call`.
    """

    def __init__(
        self, name: str, signature: str, expand: Callable[..., Value | None] | None = None, *, ptx: str = ""
    ) -> None:
        if (
            (expand is None) == (not ptx)
            or intrinsic_index.find_intrinsic(name)
            or name.startswith(("llvm.", "treadle."))
        ):
            raise OptionError(f"{name} needs a name of its own, and either a function that expands it or its PTX")
        self.name = name
        self._row = intrinsics.Intrinsic(name, signature)
        self._expand, self._ptx = expand, ptx

    def call(self, builder: Builder, arguments: Sequence[Value], result: Type | None = None) -> Instruction:
        """`result` is needed only where the arguments' types do not settle it."""
        module, given = builder.module, [argument.type for argument in arguments]
        signature = module.types.function(result or self._row.result_for(given, module.types) or VOID, given)
        overloads = self._row.overloads(signature)
        if overloads is None:
            raise InvalidIRError(f"{self.name} is {self._row.signature!r}, not {signature}", builder.loc.place())
        name = intrinsics.full_name(self.name, overloads)
        callee = module.function(name) or module.add_function(name, signature.element, given)
        if callee.is_declaration:
            self._give_body(callee, builder.loc)
        return builder.call(callee, list(arguments))

    def is_call(self, value: Value) -> bool:
        callee = called_function(value)
        return callee is not None and self._is_instance(callee)

    def define(self, module: Module) -> None:
        """Gives a body to each declaration of it in a module that was read, such as `@name.f32`."""
        for function in module.functions():
            if function.is_declaration and self._is_instance(function):
                self._give_body(function, function.loc)

    def _is_instance(self, function: Function) -> bool:
        overloads = self._row.overloads(function.value_type) if function.name.startswith(self.name) else None
        return overloads is not None and function.name == intrinsics.full_name(self.name, overloads)

    def _give_body(self, function: Function, loc: Location) -> None:
        function.linkage = "internal"
        function.attributes = NO_ATTRIBUTE_LIST.with_function(Attributes({"alwaysinline": None, "convergent": None}))
        builder = Builder(function.add_block())
        builder.loc = loc.with_debug(None)
        try:
            result = (self._expand or self._assemble)(builder, *function.arguments)
            builder.ret(None if function.result_type is VOID else result)
            verify_function(function)
        except BaseException:
            function.drop_body()
            function.linkage = "external"
            raise

    def _assemble(self, builder: Builder, *arguments: Value) -> Value:
        signature, layout = builder.block.function.value_type, builder.module.layout
        results = [] if signature.element is VOID else signature.element.fields or [signature.element]
        letters = [_constraint(type, layout.bits_of(type)) for type in (*results, *signature.fields)]
        constraints = ["=" * (at < len(results)) + letter for at, letter in enumerate(letters)] + ["~{memory}"]
        call = builder.call_through(
            signature, InlineAsm(self._ptx, ",".join(constraints), ["sideeffect"]), [*arguments]
        )
        call.site = CallSite(NO_ATTRIBUTE_LIST.with_function(Attributes({"convergent": None})))
        return call


def _constraint(type: Type, bits: int) -> str:
    letter = {FLOAT: "f", DOUBLE: "d"}.get(type) or {1: "b", 16: "h", 32: "r", 64: "l"}.get(bits)
    if letter is None:
        raise InvalidIRError(f"PTX has no register for {type}")
    return letter
