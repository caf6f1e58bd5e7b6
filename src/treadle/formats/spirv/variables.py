"""Turns the reads of `__spirv_BuiltIn*` variables into calls, which take an index where the variable has three axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final

from treadle.errors import TreadleError, UnsupportedError
from treadle.formats.spirv.builtins import PREFIX, Builtin, core_name, row_of
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantExpr, ConstantInt
from treadle.ir.metadata import Location
from treadle.ir.module import GlobalVariable, Module
from treadle.ir.types import I32
from treadle.ir.values import Instruction, Value

_HAS_AXES: Final = (
    "BuiltInGlobalInvocationId BuiltInLocalInvocationId BuiltInWorkgroupId BuiltInGlobalOffset BuiltInGlobalSize "
    "BuiltInWorkgroupSize BuiltInEnqueuedWorkgroupSize BuiltInNumWorkgroups"
).split()


def _builtins(module: Module) -> dict[GlobalVariable, str]:
    found: dict[GlobalVariable, str] = {}
    for variable in module.variables():
        name = core_name(variable.name[len(PREFIX) :].partition(".")[0])
        if variable.name.startswith(PREFIX + "BuiltIn") and row_of(name) is not None:
            found[variable] = name
    return found


def replace_variables(module: Module, call: Callable[[Builder, Builtin], Value]) -> None:
    """`call` makes the call for a builtin."""
    for variable, name in _builtins(module).items():
        _Reads(variable, name, call).replace()
        module.remove(variable)


def are_only_read(module: Module) -> bool:
    """Whether each use of a built-in variable is a load of it, or of its elements."""
    for variable in _builtins(module):
        for use in variable.uses_through_offsets():
            is_read = use.user.opcode == op.LOAD and use.user.type.scalar is variable.value_type.scalar
            if isinstance(use.user, Instruction) and not is_read:
                return False
    return True


def check_kept_within(copy: Value, variable: GlobalVariable) -> None:
    """A function's copy of a built-in variable ends with the function, so its address may not leave."""
    pointers, seen = [copy], {copy}
    for pointer in pointers:
        for user in pointer.users():
            is_stored = user.opcode == op.STORE and user.operands[0] is pointer
            if user.opcode == op.RET or (is_stored and user.operands[1].opcode != op.ALLOCA):
                message = f"the address of {variable} leaves {user.block.function}, which is not supported"
                raise UnsupportedError(message, user.loc.place())
            made = user.operands[1].users() if is_stored else [] if user.opcode == op.LOAD else [user]
            fresh = [each for each in made if each.type.is_pointer and each not in seen]
            seen.update(fresh)
            pointers += fresh


class _Reads:
    def __init__(self, variable: GlobalVariable, name: str, call: Callable[[Builder, Builtin], Value]) -> None:
        self.variable = variable
        self.name = name
        self.call = call
        self.type = variable.value_type
        self.lane = self.type.element
        self.has_axes = name in _HAS_AXES

    def _refusal(self, loc: Location) -> TreadleError:
        return UnsupportedError(f"{self.variable} can only be read, whole or an element at a time", loc.place())

    def replace(self) -> None:
        if not self.lane.is_int:
            raise UnsupportedError(f"{self.variable} cannot have the type {self.type}", self.variable.loc.place())
        pointers: list[Value] = [self.variable]
        for pointer in pointers:
            for user in [use.user for use in pointer.uses]:
                if user.opcode == op.GEP or user.opcode == op.ADDRSPACECAST:
                    pointers.append(user)
                elif isinstance(user, Instruction):
                    if user.opcode != op.LOAD or user.type.scalar is not self.lane:
                        raise self._refusal(user.loc)
                    self._replace_load(user)
                elif user.uses or not isinstance(user, ConstantExpr):
                    raise self._refusal(self.variable.loc)
        for pointer in reversed(pointers):
            if isinstance(pointer, Instruction):
                pointer.erase()

    def _first_lane(self, make: Builder, load: Instruction) -> Value:
        layout, pointer = make.module.layout, load.operands[0]
        size, lane = layout.size_of(self.lane), make.integer(I32, 0)
        total: Value = lane
        while pointer is not self.variable:
            if pointer.opcode == op.GEP:
                steps = layout.offsets(pointer)
                if steps is None or any(amount % size for amount in [steps.constant, *steps.scales]):
                    raise self._refusal(load.loc)
                total = make.immediate(op.ADD, total, steps.constant // size)
                for index, scale in zip(steps.indices, steps.scales, strict=True):
                    total = make.binary(op.ADD, total, make.immediate(op.MUL, make.resize(index, I32), scale // size))
            pointer = pointer.operands[0]
        return total

    def _read_lane(self, make: Builder, index: Value) -> Value:
        if self.has_axes:
            return self.call(make, Builtin(self.name, self.lane, [make.resize(index, I32)]))
        whole = self.call(make, Builtin(self.name, self.type, []))
        return make.extract_element(whole, index) if self.type.is_vector else whole

    def _replace_load(self, load: Instruction) -> None:
        make = Builder.before(load)
        first = self._first_lane(make, load)
        if load.type is self.type and not self.has_axes:
            load.replace_with(self.call(make, Builtin(self.name, self.type, [])))
            return
        if not load.type.is_vector:
            load.replace_with(self._read_lane(make, first))
            return
        if not isinstance(first, ConstantInt) or not 0 <= first.value <= self.type.count - load.type.count:
            raise self._refusal(load.loc)
        for user in load.users():
            if user.opcode == op.EXTRACT_ELEMENT and first.value == 0:
                user.replace_with(self._read_lane(Builder.before(user), user.operands[1]))
        whole: Value = make.constants.poison(load.type)
        for lane in range(load.type.count if load.uses else 0):
            whole = make.insert_element(whole, self._read_lane(make, make.i32(first.value + lane)), make.i32(lane))
        load.replace_with(whole)
