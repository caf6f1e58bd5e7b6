"""PTX for arguments, calls and returns, NVVM's intrinsics, and inline assembly."""

from __future__ import annotations

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import Attributes
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.gpu.nvvm.core import NvvmIntrinsic
from treadle.ir.gpu.nvvm.templates import constant_in, is_spread, template_of
from treadle.ir.module import Function, called_function
from treadle.ir.types import VOID, pointer
from treadle.ir.values import Argument, InlineAsm, Instruction, Value
from treadle.targets.nvptx import abi
from treadle.targets.nvptx.assembly import IMMEDIATES, Constraints, fill_template
from treadle.targets.nvptx.emit.arithmetic import emit_by_rule
from treadle.targets.nvptx.emit.casts import change_space, resize
from treadle.targets.nvptx.emit.folding import is_composite
from treadle.targets.nvptx.emit.frame import Frame
from treadle.targets.nvptx.emit.headers import parameter_name, result_name
from treadle.targets.nvptx.emit.moves import Moves
from treadle.targets.nvptx.versions import version_needed


def _read(frame: Frame, value: Value, name: str) -> None:
    type = value.type
    if type.bits == 1:
        byte = frame.fresh(32)
        frame.put(f"ld.param.u8 {byte}, [{name}];")
        resize(frame, byte, 8, 1, False, frame.result(value))
    else:
        bits = 8 if 0 < type.bits <= 8 else 16 if 0 < type.bits <= 16 else frame.width(type)
        frame.put(f"ld.param.b{bits} {frame.result(value)}, [{name}];")


def _widened(frame: Frame, value: Value, attributes: Attributes, own: Attributes) -> tuple[int, str]:
    """A scalar as it is passed: its width, and an operand."""
    bits, width = value.type.bits, max(frame.width(value.type), 32)
    if bits == 0 or bits == width:
        return width, frame.bits(value)
    signed = attributes.has("signext") or own.has("signext")
    if isinstance(value, ConstantInt):
        return width, str(value.value if signed else value.unsigned)
    return width, resize(frame, frame.register(value), bits, width, signed)


def emit_argument(frame: Frame, argument: Argument, is_bare_image: bool) -> None:
    name = parameter_name(frame.names, frame.function, argument.index)
    if is_bare_image:
        frame.put(f"mov.u64 {frame.result(argument)}, {name};")
    elif not argument.attributes.has("byval"):
        _read(frame, argument, name)
    elif argument.type.space == spaces.PARAM:
        frame.symbols[argument] = name
    elif any(use.user not in frame.folded or use.user.opcode != op.ADDRSPACECAST for use in argument.uses):
        own = pointer(spaces.PARAM)
        address = frame.fresh(frame.width(own))
        frame.put(f"mov.u{frame.width(own)} {address}, {name};")
        change_space(frame, address, own, argument.type, frame.result(argument))


def emit_return(frame: Frame, inst: Instruction) -> None:
    if inst.operands and abi.is_scalar(inst.operands[0].type):
        attributes = frame.function.attributes.result
        width, text = _widened(frame, inst.operands[0], attributes, attributes)
        frame.put(f"st.param.b{width} [{result_name(frame.names)}], {text};")
    frame.put("ret;")


def emit_call(frame: Frame, call: Instruction) -> None:
    callee = call.operands[-1]
    row = callee.intrinsic if isinstance(callee, Function) else None
    if isinstance(row, NvvmIntrinsic):
        _nvvm(frame, call, row)
    elif row is not None and row.name.startswith("llvm."):
        emit_by_rule(frame, row.name, call)
    elif row is not None:
        raise frame.refusal(f"the builtin {callee}")
    elif isinstance(callee, InlineAsm):
        _assembly(frame, call, callee)
    elif callee.name == abi.SLOT and isinstance(callee, Function):
        frame.symbols[call] = _slot(frame, call)
    else:
        _real_call(frame, call)


def _passed_name(frame: Frame, number: int, index: int) -> str:
    """Of an argument of the function's call with this number or, for index -1, of its result."""
    return frame.names.fresh(f"param{number}_{index}" if index >= 0 else f"retval{number}")


def _slot(frame: Frame, call: Instruction) -> str:
    role, index = call.operands[0], call.operands[1]
    assert isinstance(role, ConstantInt) and isinstance(index, ConstantInt)
    if role.value == abi.INCOMING:
        return parameter_name(frame.names, frame.function, index.value)
    if role.value == abi.RETURNED:
        return result_name(frame.names)
    return (
        _passed_name(frame, frame.calls, index.value)
        if role.value == abi.OUTGOING
        else _passed_name(frame, frame.calls - 1, -1)
    )


def _real_call(frame: Frame, call: Instruction) -> None:
    callee, attributes, number = called_function(call), abi.attributes_of(call), frame.calls
    if isinstance(call.callee, Function) and call.callee.is_kernel:
        raise frame.refusal(f"a call of the kernel {call.callee}")
    frame.calls += 1
    shapes = abi.parameter_shapes(call.source_type, attributes, frame.layout, call.loc)
    passed = [_passed_name(frame, number, index) for index in range(len(shapes))]
    stores: list[str] = []
    for index, shape in enumerate(shapes):
        frame.declarations.append(shape.declare(passed[index]) + ";")
        if not shape.is_array:
            own = call.site.attributes.parameter(index)
            width, text = _widened(frame, call.operands[index], attributes.parameter(index), own)
            stores.append(f"st.param.b{width} [{passed[index]}], {text};")
    frame.lines += stores
    result, before, returns = _passed_name(frame, number, -1), "", ""
    if call.type is not VOID:
        shape = abi.shape_of(call.type, attributes.result, frame.layout, call.loc)
        frame.declarations.append(shape.declare(result) + ";")
        before, returns = f"({result}), ", f"({shape.declare('_')}) "
    if callee is not None:
        frame.put(f"call.uni {before}{frame.symbol(callee)}, ({', '.join(passed)});")
    else:
        prototype = frame.names.fresh(f"prototype{number}")
        frame.declarations.append(
            f"{prototype}: .callprototype {returns}_ ({', '.join([each.declare('_') for each in shapes])});"
        )
        frame.put(f"call {before}{frame.register(call.callee)}, ({', '.join(passed)}), {prototype};")
    if call.uses:
        _read(frame, call, result)


def _results(frame: Frame, call: Instruction) -> list[str]:
    type = call.type
    if type.kind != types.STRUCT:
        return [] if type is VOID else [frame.result(call)]
    found = frame.members[call] = [""] * len(type.fields)
    for user in call.users():  # the coalescer may have chosen some
        if user.opcode == op.EXTRACT_VALUE and user in frame.registers:
            found[user.indices[0]] = frame.registers[user]
    for index, field in enumerate(type.fields):
        found[index] = found[index] or frame.fresh(frame.width(field))
    return found.copy()


def _nvvm(frame: Frame, call: Instruction, row: NvvmIntrinsic) -> None:
    if not row.ptx:
        raise frame.refusal(f"'{row.name}', unless it is resolved first,")
    if 0 < row.dropped_in <= frame.subtarget.sm:
        raise UnsupportedError(f"{row.name} is gone since sm_{row.dropped_in}: use its .sync form", call.loc.place())
    frame.subtarget.require_one_of(row.processors, row.name, call.loc)
    frame.require(row.sm, row.version, row.name)
    for each in row.immediates:
        value = constant_in(call, each.argument)
        if value in each.values:
            what = f"{row.name}, with {value} as argument {each.argument + 1},"
            frame.subtarget.require_one_of(each.processors, what, call.loc)
            frame.require(0, each.version, what)
    type, template = call.type, template_of(row, call)
    is_packed = type.is_vector and is_composite(type) and not is_spread(type)
    if is_spread(type):
        frame.members[call] = [frame.fresh(frame.width(type.element)) for _ in range(type.count)]
    operands = [frame.fresh(32)] if is_packed else [frame.lanes(call)] if is_spread(type) else _results(frame, call)
    for index, argument in enumerate(call.arguments()):
        if is_spread(argument.type):
            operands.append(frame.lanes(argument))
        elif argument.type.is_pointer and argument.type.space == spaces.TENSOR and frame.width(argument.type) > 32:
            operands.append(resize(frame, frame.register(argument), 64, 32, False))
        elif row.takes_literals or (isinstance(argument, ConstantInt) and row.words()[index + 1][0] == "#"):
            operands.append(frame.operand(argument))
        else:
            operands.append(frame.register(argument))
    frame.put(fill_template(template, operands, 0, call.loc))
    if is_packed:
        lanes = frame.members[call] = [operands[0], *[frame.fresh(32) for _ in range(1, type.count)]]
        for index in range(1, type.count):
            frame.put(f"shr.u32 {lanes[index]}, {lanes[0]}, {index * type.element.bits};")


def _assembly(frame: Frame, call: Instruction, assembly: InlineAsm) -> None:
    constraints, operands = Constraints(assembly.constraints, call.loc), _results(frame, call)
    moves = Moves(frame)
    for index, letter in enumerate(constraints.inputs):
        given = call.operands[index]
        if letter.isdecimal():
            operands.append(operands[int(letter)])
            moves.add(operands[-1], given)
        elif letter not in IMMEDIATES:
            operands.append(frame.register(given))
        elif isinstance(given, ConstantInt):
            operands.append(str(given.unsigned if given.type.bits == 1 else given.value))
        elif frame.symbol(given):
            operands.append(frame.symbol(given))
        else:
            raise UnsupportedError(f"the assembly constraint '{letter}' needs a constant", call.loc.place())
    moves.emit()
    text = fill_template(assembly.template, operands, len(frame.lines), call.loc)
    if not frame.subtarget.fixed_version:  # ptxas may know more than the table, so the user is not overruled
        form = (assembly.template, assembly.constraints, tuple([each for each in operands if not each.startswith("%")]))
        if form not in frame.judged:
            frame.judged.add(form)
            frame.require(0, version_needed(text, frame.subtarget.sm), "inline assembly")
    frame.put(text)
