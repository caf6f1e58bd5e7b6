"""Checks a launch's arguments against the kernel's parameters, and puts them in the form that devices take."""

from __future__ import annotations

import operator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadle.errors import LaunchError
from treadle.ir import floats, spaces
from treadle.ir.layout import align_up
from treadle.ir.module import Function
from treadle.ir.types import BFLOAT, Type, pointer
from treadle.runtime.device import Argument, Buffer


class Struct:
    """A structure passed by value, some of whose fields point to arrays: `Struct(record, data=array)`.

    `record` is a NumPy structured scalar, in which each named field is an integer as wide as a pointer.
    """

    def __init__(self, record: np.void, /, **arrays: object) -> None:
        self.record = record
        self.arrays = arrays


class Within:
    """A pointer to a byte of a host array, all of which the kernel may reach: `Within(array, 64)`. Not for OpenCL."""

    def __init__(self, array: NDArray[Any], offset: int, /) -> None:
        self.array = array
        self.offset = offset


class Local:
    """Shared memory for one of OpenCL's `__local` pointer parameters: `Local(1024)`, in bytes."""

    def __init__(self, size: int, /) -> None:
        self.size = operator.index(size)


class Marshaller:
    """Makes the arguments of one launch. `shared` grows by each `Local`."""

    def __init__(self, kernel: Function, shared: int) -> None:
        self.shared = shared
        self._kernel = kernel
        self._layout = kernel.module.layout
        self._buffers: dict[int, Buffer] = {}
        self._copies: list[tuple[Buffer, NDArray[np.uint8]]] = []

    def arguments(self, values: tuple[object, ...]) -> list[Argument]:
        parameters = self._kernel.arguments
        if len(values) != len(parameters):
            raise LaunchError(f"{self._kernel} takes {len(parameters)} arguments, and was given {len(values)}")
        return [
            self._argument(
                value, parameter.attributes.type("byval") or parameter.type, f"argument {parameter.index + 1}"
            )
            for value, parameter in zip(values, parameters, strict=True)
        ]

    def check_read_only(self) -> None:
        """A read-only array is run on as a copy, which the kernel must have left as it was."""
        for buffer, original in self._copies:
            if buffer.host is not None and not np.array_equal(buffer.host, original):
                raise LaunchError(f"{self._kernel} wrote to {buffer.label}, which is a read-only array")

    def _argument(self, value: object, type: Type, label: str) -> Argument:
        size = self._layout.store_size(type)
        sizes = (size, self._layout.size_of(type))
        if isinstance(value, Local) or (type is pointer(spaces.SHARED) and self._kernel.convention == "spir_kernel"):
            return self._local(value, type, label)
        if isinstance(value, Struct):
            plain = self._argument(value.record, type, label)
            return Argument(plain.data, dict(self._field(value, name, label) for name in value.arrays), True)
        if isinstance(value, np.generic):
            if value.nbytes not in sizes or not _takes_kind(type, value.dtype.kind):
                raise LaunchError(f"{label} must be {type}, of {size} bytes, and is {value.dtype}, of {value.nbytes}")
            return Argument(value.tobytes()[:size])
        if isinstance(value, int | float):
            return Argument(_number(value, type, label).to_bytes(size, "little"))
        # PTX declares a pointer as an integer.
        if not (type.is_pointer or (type.is_int and type.bits == self._layout.pointer_bits())):
            raise LaunchError(f"{label} must be {type}, and is {_kind(value)}")
        if isinstance(value, Within):
            return Argument(bytes(size), {0: replace(self._host(value.array, label), offset=value.offset)})
        return Argument(bytes(size), {} if value is None else {0: self._buffer(value, label)})

    def _local(self, value: object, type: Type, label: str) -> Argument:
        if not isinstance(value, Local) or value.size < 1:
            raise LaunchError(f"{label} is a __local pointer: give its size in bytes, as in Local(1024)")
        if type is not pointer(spaces.SHARED) and type is not self._layout.index_type():  # PTX takes the offset
            raise LaunchError(f"{label} must be {type}, and is local memory")
        offset = align_up(self.shared, spaces.LOCAL_ARGUMENT_ALIGN)
        self.shared = offset + value.size
        return Argument(offset.to_bytes(self._layout.store_size(type), "little"), local=value.size)

    def _field(self, struct: Struct, name: str, label: str) -> tuple[int, Buffer]:
        field = dict(struct.record.dtype.fields or {}).get(name)
        if field is None or 8 * field[0].itemsize != self._layout.pointer_bits():
            raise LaunchError(f"{label} has no field '{name}' as wide as a pointer")
        return field[1], self._buffer(struct.arrays[name], f"{label}.{name}")

    def _buffer(self, array: object, label: str) -> Buffer:
        if id(array) not in self._buffers:
            on_gpu = getattr(array, "__cuda_array_interface__", None)
            self._buffers[id(array)] = self._host(array, label) if on_gpu is None else _on_gpu(on_gpu, label)
        return self._buffers[id(array)]

    def _host(self, array: object, label: str) -> Buffer:
        if not isinstance(array, np.ndarray):
            raise LaunchError(f"{label} must be a NumPy array, or an array on the GPU, and is {_kind(array)}")
        if not (array.flags.c_contiguous or array.flags.f_contiguous):
            raise LaunchError(f"{label} is not contiguous: pass np.ascontiguousarray(...) of it")
        if array.dtype.hasobject or not array.dtype.isnative:
            raise LaunchError(f"{label} holds {array.dtype}, which a kernel cannot read")
        data = np.asarray(array).reshape(-1, order="A").view(np.uint8)
        if data.flags.writeable:
            return Buffer(label, data)
        self._copies.append((Buffer(label, data.copy()), data))
        return self._copies[-1][0]


def _takes_kind(type: Type, kind: str) -> bool:
    """Whether a NumPy scalar of this kind, if it has the right size, means the same to a parameter."""
    if type is BFLOAT:  # NumPy's float of that size is another format, so this one is given as its bits
        return kind != "f"
    return kind in "fV" if type.is_float else kind in "iu" or not type.is_pointer


def _kind(value: object) -> str:
    return "an array" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"


def _number(value: int | float, type: Type, label: str) -> int:
    """The bits of a Python number, which takes the parameter's type."""
    if type in floats.FRACTION_BITS:
        return floats.round_ratio(type, int(value)) if isinstance(value, int) else floats.to_bits(type, value)
    if not type.is_int or isinstance(value, float):
        hint = ": if PTX declares it as bits, give its type, as in np.float32(2.5)" if type.is_int else ""
        if type.is_aggregate:
            hint = ": give a NumPy scalar of its size, such as a record, np.float16(2.5) or np.void(bytes)"
        raise LaunchError(f"{label} must be {type}, and is the number {value}{hint}")
    if not -(1 << (type.bits - 1)) <= value < 1 << type.bits:
        raise LaunchError(f"{label} is {value}, which does not fit {type}")
    return value % (1 << type.bits)


def _on_gpu(interface: dict[str, Any], label: str) -> Buffer:
    """An array that has `__cuda_array_interface__`, as CuPy's and PyTorch's do."""
    dense = np.dtype(interface["typestr"]).itemsize
    for stride, length in sorted(zip(interface.get("strides") or (), interface["shape"], strict=False)):
        if length > 1 and stride != dense:
            raise LaunchError(f"{label} is not contiguous")
        dense *= length
    return Buffer(label, address=interface["data"][0])
