"""NVIDIA's conversions to and from the floats that tensor cores take."""

from __future__ import annotations

from treadle.ir.gpu.nvvm.core import convert
from treadle.ir.intrinsics import Intrinsic


def rows() -> list[Intrinsic]:
    found: list[Intrinsic] = [
        convert("f2tf32.rna", "i32: f32", "rna.tf32.f32", 80, 70),
        convert("f2tf32.rna.satfinite", "i32: f32", "rna.satfinite.tf32.f32", 80, 81),
    ]
    for mode in ("rn", "rn.relu"):
        for kind in ("e4m3x2", "e5m2x2"):
            found.append(convert(f"ff.to.{kind}.{mode}", "i16: f32 f32", f"{mode}.satfinite.{kind}.f32", 89, 81))
            found.append(convert(f"f16x2.to.{kind}.{mode}", "i16: v2f16", f"{mode}.satfinite.{kind}.f16x2", 89, 81))
            found.append(convert(f"{kind}.to.f16x2.{mode}", "v2f16: i16", f"{mode}.f16x2.{kind}", 89, 81))
    for rounding in ("rn", "rz", "rn.relu", "rz.relu"):
        for mode, version, sm, tf32_version in ((rounding, 70, 90, 78), (f"{rounding}.satfinite", 81, 100, 86)):
            found.append(convert(f"f2tf32.{mode}", "i32: f32", f"{mode}.tf32.f32", sm, tf32_version))
            for kind in ("f16", "bf16"):
                found.append(convert(f"f2{kind}.{mode}", f"{kind}: f32", f"{mode}.{kind}.f32", 80, version))
                found.append(convert(f"ff2{kind}x2.{mode}", f"v2{kind}: f32 f32", f"{mode}.{kind}x2.f32", 80, version))
    return found
