"""The head of a function: its linkage, its parameters, and a kernel's launch bounds."""

from __future__ import annotations

from typing import Final

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.gpu.launches import BLOCKS_ARE_CLUSTERS, UNTYPED, stated_numbers
from treadle.ir.module import Function, GlobalValue, Module
from treadle.ir.types import VOID
from treadle.ir.values import Argument, Value
from treadle.targets.nvptx import abi
from treadle.targets.nvptx.emit.names import Names
from treadle.targets.nvptx.subtarget import Subtarget

_IMAGES: Final = {"rdoimage": ".texref", "wroimage": ".surfref", "rdwrimage": ".surfref", "sampler": ".samplerref"}
_POINTED_INTO: Final = (spaces.GLOBAL, spaces.SHARED, spaces.CONSTANT, spaces.LOCAL)

# attribute, directive, how many numbers it may have
_BOUNDS: Final = [
    ("nvvm.reqntid", ".reqntid", 3), ("nvvm.maxntid", ".maxntid", 3), ("nvvm.minctasm", ".minnctapersm", 1),
    ("nvvm.maxnreg", ".maxnreg", 1), ("nvvm.cluster_dim", ".reqnctapercluster", 3),
    ("nvvm.maxclusterrank", ".maxclusterrank", 1),
]  # fmt: skip


class Annotations:
    """What `!nvvm.annotations` still says once the reader has turned most of it into attributes."""

    def __init__(self, module: Module) -> None:
        self._entries: dict[Value, list[tuple[str, int]]] = {}
        for node in module.named_metadata.get("nvvm.annotations", []):
            subject = node.value_at(0)
            while subject is not None and subject.opcode == op.ADDRSPACECAST:
                subject = subject.operands[0]
            for index in range(1, len(node.operands), 2):
                number = node.value_at(index + 1)
                if subject is not None and isinstance(number, ConstantInt):
                    self._entries.setdefault(subject, []).append((node.string_at(index), number.value))

    def has(self, subject: Value, key: str) -> bool:
        return (key, 1) in self._entries.get(subject, [])

    def image_kind(self, argument: Argument) -> str:
        """ ".texref" or its kin, or "" for an ordinary argument."""
        for key, index in self._entries.get(argument.function, []):
            if index == argument.index and key in _IMAGES and argument.function.is_kernel:
                return _IMAGES[key]
        return ""


def linkage_of(value: GlobalValue) -> str:
    if not value.is_emitted:
        return ".extern "
    if value.linkage == "appending":
        raise UnsupportedError(f"{value} has appending linkage, which PTX lacks", value.loc.place())
    return "" if value.is_local else ".visible " if value.linkage == "external" else ".weak "


def parameter_name(names: Names, function: GlobalValue, index: int) -> str:
    return names.fresh(f"{names.of(function)}_param_{index}")


def result_name(names: Names) -> str:
    return names.fresh("func_retval0")


class Headers:
    def __init__(self, module: Module, subtarget: Subtarget, names: Names) -> None:
        self.layout = module.layout
        self.subtarget = subtarget
        self.names = names
        self.annotations = Annotations(module)

    def of(self, function: Function, named: GlobalValue) -> str:
        """`named` is the function, or an alias of it."""
        names, attributes = self.names, function.attributes
        shapes = abi.parameter_shapes(function.value_type, attributes, self.layout, function.loc)
        parameters: list[str] = []
        for index, shape in enumerate(shapes):
            name = parameter_name(names, named, index)
            is_plain = shape.is_array or not function.is_kernel or index == len(function.arguments)
            parameters.append(
                shape.declare(name) if is_plain else self._scalar(function.arguments[index], shape) + name
            )
        start = ".entry " if function.is_kernel else ".func "
        if function.result_type is not VOID:
            if function.is_kernel:
                raise UnsupportedError(f"the kernel {function} returns a value", function.loc.place())
            result = abi.shape_of(function.result_type, attributes.result, self.layout, function.loc)
            start += f"({result.declare(result_name(names))}) "
        listed = "\n\t" + ",\n\t".join(parameters) + "\n" if parameters else ""
        return f"{linkage_of(named)}{start}{names.of(named)}({listed})"

    def _scalar(self, argument: Argument, shape: abi.Shape) -> str:
        type, bits, image = argument.type, 8 * shape.size, self.annotations.image_kind(argument)
        if image:
            return f".param {image} " if self.subtarget.is_opencl else f".param .u64 .ptr {image} "
        if type.is_pointer and type.space in _POINTED_INTO:
            return (
                f".param .u{bits} .ptr .{spaces.NAMES[type.space]} .align {argument.attributes.number('align') or 1} "
            )
        is_untyped = argument.attributes.string(UNTYPED) is not None
        return f".param .{'f' if type.is_float else 'b' if is_untyped else 'u'}{bits} "

    def launch_bounds(self, kernel: Function) -> list[str]:
        found: list[str] = []
        for key, directive, most in _BOUNDS:
            numbers = stated_numbers(kernel, key, most)
            if not numbers:
                continue
            if key == "nvvm.cluster_dim":
                self.subtarget.require(90, 78, f'"{key}"', kernel.loc)
                found.append(".explicitcluster")
            is_implied = directive == ".maxntid" and bool(found)  # PTX allows only one of the first two
            is_idle = directive == ".maxclusterrank" and (self.subtarget.sm < 90 or ".explicitcluster" in found)
            if numbers[0] and not is_implied and not is_idle:
                found.append(f"{directive} {', '.join([str(number) for number in numbers])}")
        if kernel.attributes.function.string(BLOCKS_ARE_CLUSTERS) is not None:
            self.subtarget.require(90, 90, f'"{BLOCKS_ARE_CLUSTERS}"', kernel.loc)
            if not {".reqntid", ".reqnctapercluster"} <= {each.split()[0] for each in found}:
                message = f'{kernel} is "{BLOCKS_ARE_CLUSTERS}", which needs "nvvm.reqntid" and "nvvm.cluster_dim"'
                raise UnsupportedError(message, kernel.loc.place())
            found.append(".blocksareclusters")
        return found
