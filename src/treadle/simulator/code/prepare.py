"""Copies a kernel and what it reaches, and rewrites the copy into the few forms that are translated.

No rewrite removes or reorders an access that the kernel makes.
"""

from __future__ import annotations

from treadle.analysis.requests import refuse_unmet_requests
from treadle.analysis.target_info import TargetInfo
from treadle.errors import LaunchError, UnsupportedError
from treadle.formats.ptx.inline import expand_assembly
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.clone import ModuleCloner
from treadle.ir.gpu import spaces
from treadle.ir.module import Function, Module, called_function
from treadle.ir.types import PTR, VOID
from treadle.ir.values import CallSite, InlineAsm, Instruction, Value
from treadle.passes.legalise.portable import expand_portable
from treadle.passes.manager import Context
from treadle.passes.utilities.edits import copy_pointee
from treadle.simulator.code.subnormals import flush_subnormals
from treadle.simulator.library import BAD_CALL, ROUTINES
from treadle.targets.nvptx.assembly import remove_empty_assembly
from treadle.targets.nvptx.cuda_atomics import relax_wrappers
from treadle.targets.nvptx.plain_intrinsics import expand_dialect


def prepare(source: Module, name: str) -> Function:
    """The kernel of that name, in a module of its own."""
    kernel = _extract(source, name)
    module = kernel.module
    if module.layout.big_endian:
        raise UnsupportedError("the simulator does not support a big-endian data layout")
    refuse_unmet_requests(module)
    for alias in module.aliases():
        if alias.is_ifunc:
            raise UnsupportedError(f"the simulator does not support the ifunc {alias}", alias.loc.place())
        alias.replace_uses(alias.operands[0])
        module.remove(alias)
    expand_portable(module)
    context = Context(module, TargetInfo(), 0)
    relax_wrappers(module, context)
    expand_dialect(module, context)
    pointed_at = [function for function in module.functions() if _may_be_called_indirectly(function)]
    for function in module.definitions():
        flush_subnormals(function)
        remove_empty_assembly(function)
        expand_assembly(function)
        _copy_byval_arguments(function, function is kernel)
        for instruction in function.instructions():
            if instruction.opcode == op.VA_ARG:
                _expand_va_arg(instruction)
            elif instruction.opcode == op.CALL and not isinstance(instruction.callee, InlineAsm):
                if instruction.source_type.variadic:
                    _pack_variadic_arguments(instruction)
                if called_function(instruction) is None:
                    _call_each(instruction, pointed_at)
    return kernel


def _extract(source: Module, name: str) -> Function:
    original = source.function(name)
    if original is None or original.is_declaration:
        raise LaunchError(f"{source.name} defines no kernel named {name}")
    module = Module(source.name)
    module.set_target(source.triple, source.layout.text)
    module.types = source.types.copy()
    module.constants = source.constants.copy(module.types)
    cloner = ModuleCloner(module)
    kernel = cloner.value(original)
    for variable in source.variables():  # the host may read and set these, whether or not the kernel does
        contents, is_visible = variable.initializer, not variable.is_local and variable.type.space != spaces.SHARED
        if is_visible and contents is not None and not contents.tracked:
            cloner.value(variable)
    cloner.finish()
    assert isinstance(kernel, Function)
    return kernel


def _may_be_called_indirectly(function: Function) -> bool:
    runnable = not function.is_declaration or function.name in ROUTINES
    return runnable and not function.is_only_called()


def _is_only_read(pointer: Value) -> bool:
    work = [pointer]
    while work:
        for user in work.pop().users():
            if user.opcode == op.GEP or user.opcode == op.ADDRSPACECAST:
                work.append(user)
            elif user.opcode != op.LOAD:
                return False
    return True


def _copy_byval_arguments(function: Function, is_kernel: bool) -> None:
    for argument in function.arguments:
        type = argument.attributes.type("byval")
        if type is not None and not (is_kernel and _is_only_read(argument)):
            copy_pointee(argument, type)


def _pack_variadic_arguments(call: Instruction) -> None:
    """Replaces the extra arguments with one pointer to all of them, each at its own alignment."""
    function, fixed, builder = call.block.function, len(call.source_type.fields), Builder.before(call)
    extra: list[Value] = []
    for index, argument in enumerate(call.arguments()[fixed:], fixed):
        by_value = call.site.attributes.parameter(index).type("byval")
        extra.append(argument if by_value is None else builder.load(by_value, argument))
    type = function.module.types.struct([value.type for value in extra])
    area = Builder(function.entry, function.entry.first).alloca(type, 16, name="the variadic arguments")
    for index, value in enumerate(extra):
        builder.store(value, builder.offset(area, function.module.layout.member_offset(type, index)))
    operands = [*call.operands[:fixed], builder.cast(op.ADDRSPACECAST, area, PTR), call.callee]
    call.drop_operands()
    call.site = CallSite(call.site.attributes, call.site.convention)
    for operand in operands:
        call.add_operand(operand)


def _expand_va_arg(instruction: Instruction) -> None:
    builder, cursor = Builder.before(instruction), instruction.operands[0]
    layout, type = builder.module.layout, instruction.type
    address = builder.load(layout.index_type(), cursor)
    start = builder.immediate(
        op.AND, builder.immediate(op.ADD, address, layout.align_of(type) - 1), -layout.align_of(type)
    )
    builder.store(builder.immediate(op.ADD, start, layout.size_of(type)), cursor)
    instruction.replace_with(builder.load(type, builder.cast(op.INTTOPTR, start, PTR)))


def _call_each(call: Instruction, candidates: list[Function]) -> None:
    """Turns an indirect call into a choice among direct ones."""
    block, function, following = call.block, call.block.function, call.next
    assert following is not None
    module, builder = function.module, Builder.before(call)
    after = block.split(following)
    block.terminator.erase()
    builder.move_to_end(block)
    results = []
    for callee in candidates:
        if callee.value_type is call.source_type and callee.type is call.callee.type:
            chosen, other = function.add_block("", after), function.add_block("", after)
            builder.branch_if(builder.compare(op.EQ, call.callee, callee), chosen, other)
            builder.move_to_end(chosen)
            results.append(builder.insert(call.copy([*call.operands[:-1], callee])))
            builder.branch(after)
            builder.move_to_end(other)
    builder.call(module.function(BAD_CALL) or module.add_function(BAD_CALL, VOID, []), [])
    builder.unreachable()
    if call.type is not VOID:
        phi = Builder.before(following).phi(call.type)
        for result in results:
            phi.add_incoming(result, result.block)
        call.replace_uses(phi)
    call.erase()
