"""Makes a module's globals into ones that SPIR-V has."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.formats.spirv import spaces
from treadle.formats.spirv.binary import MAX_WORDS
from treadle.formats.spirv.opencl import calls_of
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, ConstantAggregate, ConstantBytes, Undef
from treadle.ir.memory_image import Image
from treadle.ir.module import Function, GlobalValue, GlobalVariable, Module
from treadle.ir.types import I8, Type
from treadle.ir.values import CallSite, Instruction, Value
from treadle.passes.legalise.constants import expand_constants
from treadle.passes.manager import Context, Pass
from treadle.passes.modules.globaldce import remove_unused
from treadle.targets.spir.info import info_of

_MAX_CONSTITUENTS: Final = MAX_WORDS - 3  # what one instruction holds
_REMARKS: Final = ("llvm.used", "llvm.compiler.used", "llvm.global.annotations")
_ENQUEUEING: Final = ("__enqueue_kernel", "__get_kernel_", "_Z10ndrange_")


def bytes_for(module: Module, type: Type) -> Type:
    """An array as large as a type that SPIR-V lacks. No array is empty."""
    return module.types.array(I8, max(module.layout.size_of(type), 1) if type.is_sized() else 1)


def _refusal(what: str, value: GlobalValue) -> UnsupportedError:
    return UnsupportedError(f"{what} is not supported in SPIR-V", value.loc.place())


def lower_symbols(module: Module, context: Context) -> bool:
    if module.assembly or module.layout.big_endian:
        raise UnsupportedError(
            f"{'module asm' if module.assembly else 'a big-endian layout'} is not supported in SPIR-V"
        )
    _drop_annotations(module)
    for alias in module.aliases():
        if alias.is_ifunc or not alias.is_discardable:
            raise _refusal(f"the alias {alias}, which other modules can see,", alias)
        alias.replace_uses(alias.operands[0])
        module.remove(alias)
    remove_unused(module, [each for each in module.globals if each.is_declaration or isinstance(each, GlobalVariable)])
    for function in module.functions():
        if function.is_declaration and function.name.startswith(_ENQUEUEING):
            raise _refusal(f"{function}, which enqueues kernels from the device,", function)
        if function.linkage == "available_externally":
            function.linkage = "internal"
        if function.is_kernel and not function.is_declaration and calls_of(function):
            _move_body_out(function)
    for variable in module.variables():
        _lower_variable(variable, context)
    return True


def _drop_annotations(module: Module) -> None:
    for variable in module.variables():
        if variable.name in _REMARKS:
            module.remove(variable)


def _move_body_out(kernel: Function) -> None:
    """Nothing may call an entry point."""
    module, calls = kernel.module, calls_of(kernel)
    body = module.add_function(module.free_name(kernel.name + ".body"), kernel.result_type, kernel.value_type.fields)
    body.linkage, body.convention, body.attributes, body.loc = "internal", "spir_func", kernel.attributes, kernel.loc
    body.metadata = [entry for entry in kernel.metadata if entry[0] == "dbg"]
    kernel.metadata = [entry for entry in kernel.metadata if entry[0] != "dbg"]
    for block in kernel.blocks():
        body.place(block)
    for old, new in zip(kernel.arguments, body.arguments, strict=True):
        new.name = old.name
        old.replace_uses(new)
    for call in calls:
        call.set_operand(len(call.operands) - 1, body)
        call.site = CallSite(call.site.attributes, body.convention)
    make = Builder(kernel.add_block())
    make.loc = kernel.loc
    make.call(body, list(kernel.arguments))
    make.ret()


def _lower_variable(variable: GlobalVariable, context: Context) -> None:
    module, space, initial = variable.module, variable.type.space, variable.initializer
    if variable.name.startswith("llvm.") or "thread_local" in variable.properties:
        raise _refusal(
            f"the {'special' if variable.name.startswith('llvm.') else 'thread-local'} variable {variable}", variable
        )
    if variable.linkage == "available_externally":
        variable.linkage, initial = "external", None
        variable.set_initializer(None)
    if not info_of(context).is_stored(variable.value_type, module.layout) or (
        initial is not None and _is_long(initial)
    ):
        _reshape(variable)
    if space == spaces.PRIVATE and _is_used(variable):
        _copy_to_stacks(variable, context)
    elif space == spaces.PRIVATE or space == spaces.GENERIC:
        moved = GlobalVariable(module, "", variable.value_type, spaces.GLOBAL)
        variable.replace_uses(moved)
        variable.type = moved.type
        moved.replace_uses(module.constants.cast_address(variable, types.pointer(space)))


def _is_used(value: Value) -> bool:
    return any(
        not isinstance(use.user, Constant) or isinstance(use.user, GlobalValue) or _is_used(use.user)
        for use in value.uses
    )


def _is_long(constant: Value) -> bool:
    if isinstance(constant, ConstantBytes):
        return len(constant.data) > _MAX_CONSTITUENTS
    if not isinstance(constant, ConstantAggregate):
        return False
    return len(constant.operands) > _MAX_CONSTITUENTS or any(
        _is_long(each) for each in dict.fromkeys(constant.operands)
    )


def _reshape(variable: GlobalVariable) -> None:
    """Gives a variable the same bytes under a type that SPIR-V has."""
    module, old, initial = variable.module, variable.value_type, variable.initializer
    constants, type = module.constants, bytes_for(module, old)
    variable.align = variable.align or (module.layout.preferred_align(old) if old.is_sized() else 1)
    if isinstance(initial, Undef):
        variable.set_initializer(constants.undef(type))
    elif initial is not None and initial.is_zero():
        variable.set_initializer(constants.zero(type))
    elif initial is not None:
        pieces = _pieces(module, Image(initial, module.layout))
        type = module.types.struct([piece.type for piece in pieces], packed=True)
        variable.set_initializer(constants.aggregate(type, pieces))
    variable.value_type = type


def _pieces(module: Module, image: Image) -> list[Constant]:
    constants, word, pieces, at = module.constants, module.layout.index_type(), list[Constant](), 0
    for relocation in [*image.relocations, None]:
        end = len(image.data) if relocation is None else relocation.offset
        for start in range(at, end, _MAX_CONSTITUENTS):
            pieces.append(constants.string(bytes(image.data[start : min(start + _MAX_CONSTITUENTS, end)])))
        if relocation is not None:
            symbol, at = relocation.symbol, end + relocation.size
            addend = constants.integer(word, relocation.addend)
            address = constants.expression(op.GEP, symbol.type, [symbol, addend], 0, I8)
            address = constants.cast_address(address, types.pointer(relocation.space))
            pieces.append(constants.expression(op.PTRTOINT, types.integer(8 * relocation.size), [address]))
    return pieces


def _copy_to_stacks(variable: GlobalVariable, context: Context) -> None:
    """Only a function can have private memory, so each that reads a private constant gets a copy."""
    module, contents = variable.module, variable.known_contents()
    if contents is None:
        raise _refusal(f"{variable}, a variable in the private address space,", variable)
    is_in_constant = any(isinstance(use.user, Constant) and _is_used(use.user) for use in variable.uses)
    for function in module.definitions() if is_in_constant else []:
        expand_constants(function, context)
    source = module.add_variable("", variable.value_type, spaces.CONSTANT, contents)
    source.linkage, source.is_constant, source.align, source.loc = "private", True, variable.align, variable.loc
    copies: dict[Function, Instruction] = {}
    for use in variable.uses.copy():
        user = use.user
        if isinstance(user, Instruction):
            function = user.block.function
            if function not in copies:
                copies[function] = _copy_at_start(function, source)
            user.set_operand(use.index, copies[function])
    if _is_used(variable):
        raise _refusal(f"the address of {variable}, which is private, in an initialiser", variable)
    module.remove(variable)


def _copy_at_start(function: Function, source: GlobalVariable) -> Instruction:
    make, layout = Builder.before(function.entry.first_non_phi()), function.module.layout
    slot = make.alloca(source.value_type, source.align)
    size = make.integer(layout.index_type(), layout.size_of(source.value_type))
    make.copy_bytes(slot, source, size, source.align or 1, source.align or 1)
    return slot


LOWER_SYMBOLS: Final = Pass(
    "spir-lower-symbols", "make variables, aliases and kernels fit SPIR-V", on_module=lower_symbols, required=True
)
