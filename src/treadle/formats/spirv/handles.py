"""OpenCL's opaque types, such as images and events. In IR they are `target("spirv.Image", ...)` and its kin.

An image's numbers are the operands of OpTypeImage: dim, depth, arrayed, multisampled, sampled, format and access.
"""

from __future__ import annotations

import re
from typing import Final

from treadle.formats.spirv.spaces import CONSTANT, GLOBAL
from treadle.ir import types
from treadle.ir.gpu import mangling
from treadle.ir.types import Type, TypeTable

DIM: Final = 0
DEPTH: Final = 1
ARRAYED: Final = 2
MULTISAMPLED: Final = 3
FORMAT: Final = 5
ACCESS: Final = 6
BUFFER: Final = 5  # a dim

SAMPLER_INITIALISER: Final = "__translate_sampler_initializer"
"""Makes a sampler of a constant: normalised | addressing << 1 | (filter + 1) << 4."""

PLAIN: Final = {
    "Sampler": "sampler", "Event": "event", "DeviceEvent": "clkevent", "ReserveId": "reserveid", "Queue": "queue",
    "PipeStorage": "pipe_storage", "NamedBarrier": "named_barrier",
}  # fmt: skip
"""Those with no operands, and OpenCL's names for them."""

_DIMS: Final = {0: "1d", 1: "2d", 2: "3d", BUFFER: "1d_buffer"}
_ACCESSES: Final = ["ro", "wo", "rw"]
_SPACES: Final = {"Image": GLOBAL, "SampledImage": GLOBAL, "Pipe": GLOBAL, "Sampler": CONSTANT}  # as pointers, once
_SAMPLED: Final = {"void": types.VOID, "half": types.HALF, "float": types.FLOAT, "int": types.I32, "uint": types.I32}
_OPENCL_IMAGE: Final = re.compile(
    r"(?:ocl_)?image(1d_?buffer|[123]d)(_?array)?(_?msaa)?(_?depth)?(?:_(ro|wo|rw))?(?:_t)?"
)
_FRIENDLY_IMAGE: Final = re.compile(r"__spirv_(Image|SampledImage)__([a-z]+)((?:_\d\d?){7})")


def kind_of(type: Type) -> str:
    """ "Image", "Event" and so on, or "" for a type that is no handle."""
    return type.name[6:] if type.kind == types.TARGET and type.name.startswith("spirv.") else ""


def handle(table: TypeTable, kind: str) -> Type:
    return table.target("spirv." + kind, [], [])


def is_image(type: Type) -> bool:
    """Whether it is an image that OpenCL has."""
    numbers = type.numbers
    return kind_of(type) == "Image" and len(numbers) == 7 and numbers[DIM] in _DIMS and numbers[ACCESS] < 3


def sampled(table: TypeTable, image: Type) -> Type:
    return table.target("spirv.SampledImage", image.fields, image.numbers)


def image_stem(image: Type) -> str:
    """Such as "image2d_array"."""
    marks = [("_array", ARRAYED), ("_msaa", MULTISAMPLED), ("_depth", DEPTH)]
    return f"image{_DIMS[image.numbers[DIM]]}" + "".join([mark for mark, at in marks if image.numbers[at] == 1])


def opencl_code(type: Type) -> str:
    """How OpenCL C mangles a handle."""
    if is_image(type):
        return mangling.named_code(f"ocl_{image_stem(type)}_{_ACCESSES[type.numbers[ACCESS]]}")
    return mangling.named_code("ocl_" + PLAIN.get(kind_of(type), kind_of(type).lower()))


def friendly_code(type: Type) -> str:
    """How a `__spirv_*` function's name mangles a handle."""
    parts = ["int" if field.is_int else str(field) for field in type.fields] + [str(n) for n in type.numbers]
    name = f"__spirv_{kind_of(type)}" + ("__" + "_".join(parts) if parts else "")
    return mangling.pointer_code(mangling.named_code(name), _SPACES.get(kind_of(type), 0))


def handle_named(table: TypeTable, name: str, access: str = "ro") -> Type | None:
    """The handle with a name such as "ocl_image2d_wo", "sampler_t" or "__spirv_Event"."""
    found = _OPENCL_IMAGE.fullmatch(name)
    if found is not None:
        dim = BUFFER if "buffer" in found[1] else int(found[1][0]) - 1
        marks = [int(found[group] is not None) for group in (4, 2, 3)]
        return table.target("spirv.Image", [types.VOID], [dim, *marks, 0, 0, _ACCESSES.index(found[5] or access)])
    found = _FRIENDLY_IMAGE.fullmatch(name)
    if found is not None and found[2] in _SAMPLED:
        return table.target("spirv." + found[1], [_SAMPLED[found[2]]], [int(n) for n in found[3].split("_")[1:]])
    if name in ("__spirv_Pipe__0", "__spirv_Pipe__1"):
        return table.target("spirv.Pipe", [], [int(name[-1])])
    for kind, spelt in PLAIN.items():
        if name in (f"ocl_{spelt}", f"{spelt}_t", f"__spirv_{kind}"):
            return handle(table, kind)
    return None
