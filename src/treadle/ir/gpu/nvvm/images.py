"""NVIDIA's intrinsics for textures and surfaces. An image or a sampler is an i64 handle."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu.nvvm.core import LIBNVVM, ORDERS, NvvmIntrinsic, since
from treadle.ir.intrinsics import Intrinsic

_READS: Final = op.READS | op.UNSAFE
_CUBE_GRADIENTS: Final = 43  # the PTX version. Older LLVMs lack these alone

# name, PTX's name, coordinates, whether a layer comes before them
_GEOMETRIES: Final = [
    ("1d", "1d", 1, False),
    ("1d.array", "a1d", 1, True),
    ("2d", "2d", 2, False),
    ("2d.array", "a2d", 2, True),
    ("3d", "3d", 3, False),
    ("cube", "cube", 3, False),
    ("cube.array", "acube", 3, True),
]


def _vector(first: int, count: int) -> str:
    """Operands in braces. PTX has no vector of three, and ignores a fourth."""
    numbers = list(range(first, first + count)) + [first + 2] * (count == 3)
    return "{" + ", ".join([f"${number}" for number in numbers]) + "}"


def _fetch(name: str, instruction: str, texel: str, handles: int, place: list[str], extra: int) -> NvvmIntrinsic:
    """`place` has the coordinates' types. `extra` floats follow them: a level of detail, or two gradients."""
    word, at = "f32" if texel == "f32" else "i32", 4 + handles + len(place)
    signature = f"{{{word},{word},{word},{word}}}: " + " ".join(["i64"] * handles + place + ["f32"] * extra)
    rest = f", ${at}" if extra == 1 else ""
    if extra > 1:
        rest = f", {_vector(at, extra // 2)}, {_vector(at + extra // 2, extra // 2)}"
    image = "$4" if handles == 1 else "$4, $5"
    ptx = f"{instruction} {_vector(0, 4)}, [{image}, {_vector(4 + handles, len(place))}]{rest};"
    return NvvmIntrinsic(name, signature, ptx, _READS, 30, _CUBE_GRADIENTS if "grad" in name and "cube" in name else 32)


def _textures() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for mode, handles in (("", 2), (".unified", 1)):
        for texel in ("f32", "s32", "u32"):
            for name, geometry, count, layered in _GEOMETRIES:
                forms = [("", "s32", 0), ("", "f32", 0), (".level", "f32", 1), (".grad", "f32", 2 * count)]
                for how, type, extra in forms[1:] if "cube" in name else forms:
                    place = ["i32"] * layered + ["f32" if type == "f32" else "i32"] * count
                    instruction = f"tex{how}.{geometry}.v4.{texel}.{type}"
                    found.append(
                        _fetch(f"tex{mode}.{name}{how}.v4{texel}.{type}", instruction, texel, handles, place, extra)
                    )
            for channel in "rgba":
                name, instruction = f"tld4{mode}.{channel}.2d.v4{texel}.f32", f"tld4.{channel}.2d.v4.{texel}.f32"
                found.append(_fetch(name, instruction, texel, handles, ["f32", "f32"], 0))
    return found


def _surface(name: str, geometry: str, coordinates: int, lanes: int, bits: int, edge: str) -> list[NvvmIntrinsic]:
    words = [f"i{max(bits, 16)}"] * lanes
    suffix = f"{name}.{f'v{lanes}' if lanes > 1 else ''}i{bits}.{edge}"
    form = f"{geometry}{f'.v{lanes}' if lanes > 1 else ''}.b{bits}.{edge}"
    place, result = "i64" + " i32" * coordinates, "{" + ",".join(words) + "}" if lanes > 1 else words[0]
    load = f"suld.b.{form} {_vector(0, lanes)}, [${lanes}, {_vector(lanes + 1, coordinates)}];"
    found = [NvvmIntrinsic(f"suld.{suffix}", f"{result}: {place}", load, _READS, 30)]
    for how in "bp" if edge == "trap" and bits == 32 else "b":
        store = f"sust.{how}.{form} [$0, {_vector(1, coordinates)}], {_vector(1 + coordinates, lanes)};"
        found.append(NvvmIntrinsic(f"sust.{how}.{suffix}", f"void: {place} {' '.join(words)}", store, ORDERS, 30))
    return found


def rows() -> list[Intrinsic]:
    found = _textures()
    for name, geometry, count, layered in _GEOMETRIES[:5]:
        for lanes in (1, 2, 4):
            for bits in (8, 16, 32) if lanes == 4 else (8, 16, 32, 64):
                for edge in ("clamp", "trap", "zero"):
                    found += _surface(name, geometry, count + layered, lanes, bits, edge)
    shared = "width height depth array.size channel.order channel.data.type"
    for how, queries in (("suq", shared), ("txq", f"{shared} num.samples num.mipmap.levels")):
        for query in queries.split():
            ptx = f"{how}.{query.replace('.', '_')}.b32 $0, [$1];"
            found.append(NvvmIntrinsic(f"{how}.{query}", "i32: i64", ptx, op.UNSAFE, 30, 41))
    for name, type in (("texture", "texref"), ("surface", "surfref"), ("sampler", "samplerref")):
        found.append(NvvmIntrinsic(f"istypep.{name}", "i1: i64", f"istypep.{type} $0, $1;", 0, 30, 40))
    since(LIBNVVM, [row for row in found if row.version < _CUBE_GRADIENTS])
    return [*found]
