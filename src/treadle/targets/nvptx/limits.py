"""What ptxas and the driver allow a kernel of parameters, shared memory and constants, and how much it takes."""

from __future__ import annotations

from typing import Final

from treadle.errors import LimitError
from treadle.ir.gpu import spaces
from treadle.ir.layout import align_up
from treadle.ir.metadata import Location
from treadle.ir.module import Function, GlobalVariable, Module
from treadle.ir.values import Instruction, Value
from treadle.targets.nvptx import abi
from treadle.targets.nvptx.subtarget import Subtarget

MAX_PARAMETER_BYTES: Final = 32764  # from sm_70 and PTX 8.1
MAX_CONSTANT_BYTES: Final = 64 << 10  # in a module
MAX_STATIC_SHARED_BYTES: Final = 48 << 10  # on a processor without the suffix `a`
MAX_SHARED_BYTES: Final = 227 << 10  # static and dynamic together, on the GPUs that have the most

_OLD_DRIVER_PARAMETER_BYTES: Final = 4096
_OLD_PTXAS_PARAMETER_BYTES: Final = 4352
_SMALLER_SHARED_BYTES: Final = {120: 99 << 10, 121: 99 << 10}


def parameter_bytes(kernel: Function) -> int:
    total = 0
    for shape in abi.parameter_shapes(kernel.value_type, kernel.attributes, kernel.module.layout, kernel.loc):
        total = align_up(total, shape.align) + shape.size
    return total


def constant_bytes(module: Module) -> int:
    return _bytes_in(spaces.CONSTANT, module.variables())


def static_shared_bytes(kernel: Function) -> int:
    """Of the variables that it can reach. The padding between them is the assembler's choice, and is left out."""
    reached: dict[Value, None] = {kernel: None}
    work: list[Value] = [kernel]
    while work:
        value = work.pop()
        users: list[Value] = [value, *value.instructions()] if isinstance(value, Function) else [value]
        for operand in [operand for user in users for operand in user.operands]:
            if operand.tracked and not isinstance(operand, Instruction) and operand not in reached:
                reached[operand] = None
                work.append(operand)
    return _bytes_in(spaces.SHARED, [each for each in reached if isinstance(each, GlobalVariable)])


def _bytes_in(space: int, variables: list[GlobalVariable]) -> int:
    held = [each for each in variables if each.type.space == space and each.is_emitted]
    return sum([abi.checked_size(each.value_type, each.module.layout, each.loc) for each in held])


def check_limits(module: Module, subtarget: Subtarget) -> None:
    """Refuses what ptxas would, and raises the PTX version for large parameters."""
    total = 0
    for variable in module.variables():
        total += _bytes_in(spaces.CONSTANT, [variable])
        _check(f"with {variable}, the module", total, "constant memory", MAX_CONSTANT_BYTES, subtarget, variable.loc)
    most = MAX_STATIC_SHARED_BYTES
    if subtarget.processor.endswith("a"):
        most = _SMALLER_SHARED_BYTES.get(subtarget.sm, MAX_SHARED_BYTES)
    may_be_too_much = _bytes_in(spaces.SHARED, module.variables()) > most
    for kernel in [each for each in module.definitions() if each.is_kernel and each.is_emitted]:
        size = parameter_bytes(kernel)
        _check(str(kernel), size, "parameters", MAX_PARAMETER_BYTES, subtarget, kernel.loc)
        if size > _OLD_PTXAS_PARAMETER_BYTES or (size > _OLD_DRIVER_PARAMETER_BYTES and subtarget.has(70, 81)):
            subtarget.require(70, 81, f"{kernel}, with {size} bytes of parameters,", kernel.loc)
        if may_be_too_much:
            _check(str(kernel), static_shared_bytes(kernel), "static shared memory", most, subtarget, kernel.loc)


def _check(who: str, size: int, what: str, most: int, subtarget: Subtarget, loc: Location) -> None:
    if size > most:
        message = f"{who} has {size} bytes of {what}, past the limit of {most} on {subtarget.processor}"
        raise LimitError(message, loc.place())
