"""Gives images, samplers and events their own types again, in IR from before LLVM 17, where they are pointers.

A kernel's metadata and the builtins' mangled names say which values they are, and the rest follows from the copies.
"""

from __future__ import annotations

import re
from typing import Final

from treadle.analysis.pointers import object_of
from treadle.errors import UnsupportedError
from treadle.formats.spirv import handles
from treadle.formats.spirv.builtins import builtin_declared, call_named, declare
from treadle.formats.spirv.opencl import calls_of, opencl_name, rows_named
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, NO_ATTRIBUTES
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, ConstantInt, Undef, as_constant
from treadle.ir.fold import fold_load
from treadle.ir.gpu import mangling
from treadle.ir.module import Function, Module, called_function
from treadle.ir.types import Type
from treadle.ir.values import Argument, Instruction, Value
from treadle.passes.manager import Context, Pass

_RESULTS: Final = {"GroupAsyncCopy": "Event", "CreateUserEvent": "DeviceEvent", "GetDefaultQueue": "Queue"}
_ACCESSES: Final = {"write_only": "wo", "read_write": "rw"}
_IMAGE_IN_NAME: Final = re.compile(r"ocl_image\w+?_(?:ro|wo|rw)|__spirv_Image__[a-z]+(?:_\d){7}")


def restore_handles(module: Module, context: Context) -> bool:
    return _Retyper(module).run()


class _Retyper:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.found: dict[Value, Type] = {}  # a function stands for its result, and an alloca for its contents
        self.calls: dict[Instruction, None] = {}

    def run(self) -> bool:
        functions = self.module.functions()
        for function in functions:
            if function.is_kernel:
                self._seed_kernel(function)
        for function in functions:
            if function.is_declaration and function.uses:
                self._seed_builtin(function)
        if not self.found and not self.calls:
            return False
        links, work = self._links(), list(self.found)
        for value in work:
            for other in links.get(value, []):
                if other not in self.found:
                    self.found[other] = self.found[value]
                    work.append(other)
        self._retype()
        return True

    def _seed_kernel(self, kernel: Function) -> None:
        names = kernel.attachment("kernel_arg_base_type") or kernel.attachment("kernel_arg_type")
        accesses, table = kernel.attachment("kernel_arg_access_qual"), self.module.types
        if names is None:
            return
        for argument in kernel.arguments:
            if argument.type.kind != types.TARGET:
                access = _ACCESSES.get("" if accesses is None else accesses.string_at(argument.index), "ro")
                type = handles.handle_named(table, names.string_at(argument.index), access)
                if type is not None and (argument.type.is_pointer or handles.kind_of(type) == "Sampler"):
                    self.found[argument] = type

    def _seed_builtin(self, function: Function) -> None:
        table, (name, codes), friendly = self.module.types, opencl_name(function), builtin_declared(function)
        count = len(function.arguments)
        rows = [row for row in rows_named(name) if row.parameters.endswith("*") or len(row.parameters) == count]
        if friendly is None and not rows and name != handles.SAMPLER_INITIALISER:
            return
        instruction = friendly.name if friendly is not None else rows[0].instruction if rows else ""
        wanted: dict[int, Type | None] = {}
        for at, letter in enumerate(rows[0].parameters if rows and not codes else ""):  # a pipe's function
            pipe = f"__spirv_Pipe__{int(letter == 'w')}"
            wanted[at] = handles.handle_named(
                table, pipe if letter in "rw" else "ocl_reserveid" if letter == "h" else ""
            )
        for at, code in enumerate(codes):
            inner = mangling.innermost(code).lstrip("0123456789")
            if code.count("P", 0, len(code) - len(inner)) == int(inner.startswith("__spirv")):
                wanted[at] = handles.handle_named(table, inner, "wo" if name.startswith("write") else "ro")
        image = _IMAGE_IN_NAME.search(function.name)
        if not codes and image is not None and instruction != "ImageSampleExplicitLod":  # the name is a template's
            wanted[0] = handles.handle_named(table, image[0])
        result = _RESULTS.get(instruction, "ReserveId" if "Reserve" in instruction and "Packets" in instruction else "")
        type = handles.handle(table, result or "Sampler") if result or not instruction else None
        if instruction == "SampledImage":
            first, wanted[1] = wanted.get(0), handles.handle(table, "Sampler")
            type = None if first is None else handles.sampled(table, first)
        for call in calls_of(function):
            if type is not None and call.type.is_pointer:
                self.found.setdefault(call, type)
            for at, each in wanted.items():
                if each is not None and at < count:
                    self._seed_argument(call, at, each)

    def _seed_argument(self, call: Instruction, at: int, type: Type) -> None:
        value = call.operands[at]
        if value.type.kind == types.TARGET:
            return
        self.calls[call] = None
        if value.opcode == op.LOAD and isinstance(value.operands[0], Constant):
            value = fold_load(self.module, as_constant(value.operands[0]), value.type) or value
        if isinstance(value, ConstantInt) and handles.kind_of(type) == "Sampler":  # as SPIR 1.2 has them
            call.set_operand(
                at, call_named(Builder.before(call), handles.SAMPLER_INITIALISER, type, [value], NO_ATTRIBUTES)
            )
        elif isinstance(value, Constant):
            call.set_operand(at, self._constant(value, type, call))
        else:
            self.found.setdefault(value, type)

    def _constant(self, value: Value, type: Type, user: Instruction) -> Value:
        if isinstance(value, Undef):
            return self.module.constants.undef(type)
        if not isinstance(value, Constant) or not value.is_zero():
            raise UnsupportedError(f"this value cannot be used as {type}", user.loc.place())
        return self.module.constants.zero(type)

    def _copies(self, inst: Instruction) -> list[tuple[Value, int]]:
        """For each operand that is copied somewhere, where it goes."""
        opcode, callee = inst.opcode, called_function(inst)
        if opcode == op.PHI or opcode == op.SELECT:
            return [(inst, at) for at in range(int(opcode == op.SELECT), len(inst.operands))]
        if opcode == op.RET and inst.operands:
            return [(inst.block.function, 0)]
        if opcode == op.STORE:
            return [(_slot(inst.operands[1], inst.operands[0].type) or inst, 0)]
        if callee is not None and not callee.is_declaration:
            return [(argument, argument.index) for argument in callee.arguments]
        return []

    def _links(self) -> dict[Value, list[Value]]:
        pairs: list[tuple[Value, Value | None]] = []
        for inst in self.module.instructions():
            for target, at in self._copies(inst):
                if not isinstance(inst.operands[at], Constant) and inst.operands[at].opcode != op.ALLOCA:
                    pairs.append((inst.operands[at], target))
            callee = called_function(inst)
            if callee is not None and not callee.is_declaration:
                pairs.append((inst, callee))
            elif inst.opcode == op.LOAD:
                pairs.append((inst, _slot(inst.operands[0], inst.type)))
        links: dict[Value, list[Value]] = {}
        for first, second in pairs:
            if second is not None:
                links.setdefault(first, []).append(second)
                links.setdefault(second, []).append(first)
        return links

    def _retype(self) -> None:
        changed: dict[Function, None] = {}
        for value, type in self.found.items():
            if isinstance(value, Function):
                changed[value] = None
            elif value.opcode == op.ALLOCA:
                value.source_type = type if not value.source_type.is_aggregate else value.source_type
            elif value.opcode != op.STORE:
                self._retype_value(value, type)
                if isinstance(value, Argument):
                    changed[value.function] = None
        for function in changed:
            result = self.found.get(function, function.result_type)
            for call in calls_of(function):
                self.calls[call] = None
            function.value_type = self.module.types.function(result, [each.type for each in function.arguments])
            for argument in function.arguments:
                if argument in self.found:
                    function.attributes = function.attributes.with_parameter(argument.index, NO_ATTRIBUTES)
        for call in self.calls:
            self._retype_call(call)
        for inst in self.module.instructions():
            for target, at in self._copies(inst):
                if target in self.found and inst.operands[at].type is not self.found[target]:
                    inst.set_operand(at, self._constant(inst.operands[at], self.found[target], inst))

    def _retype_value(self, value: Value, type: Type) -> None:
        if isinstance(value, Instruction):
            if value.opcode not in (op.CALL, op.LOAD, op.PHI, op.SELECT):
                raise UnsupportedError(f"'{op.TABLE[value.opcode].name}' cannot give {type}", value.loc.place())
            if value.opcode == op.CALL:
                self.calls[value] = None
        value.type = type
        for use in value.uses:
            user = use.user
            assert isinstance(user, Instruction)
            if user.opcode == op.CALL:
                self.calls[user] = None
            elif user.opcode not in (op.PHI, op.SELECT, op.RET) and (user.opcode != op.STORE or use.index):
                raise UnsupportedError(f"'{op.TABLE[user.opcode].name}' cannot take {type}", user.loc.place())

    def _retype_call(self, call: Instruction) -> None:
        callee = call.callee
        if not isinstance(callee, Function):
            raise UnsupportedError("an indirect call is not supported in SPIR-V", call.loc.place())
        if callee.is_declaration:
            signature = self.module.types.function(call.type, [each.type for each in call.arguments()])
            if len(callee.uses) == 1:  # so that the new declaration may have the name
                self.module.remove(callee)
            callee = declare(self.module, callee.name, signature, callee.attributes.function)
            call.set_operand(len(call.operands) - 1, callee)
        call.source_type, call.site = callee.value_type, call.site.with_attributes(NO_ATTRIBUTE_LIST)


def _slot(address: Value, type: Type) -> Value | None:
    """The alloca that an access goes to, if that holds only values of its type."""
    base = object_of(address)
    if base is None or base.opcode != op.ALLOCA:
        return None
    held = base.source_type
    while held.kind == types.ARRAY:
        held = held.element
    return base if held is type or held.kind == types.TARGET or type.kind == types.TARGET else None


RESTORE_HANDLES: Final = Pass(
    "spir-restore-handles", "give images, samplers and events their types", on_module=restore_handles, required=True
)
