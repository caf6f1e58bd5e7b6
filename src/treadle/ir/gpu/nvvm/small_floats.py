"""NVIDIA's conversions to and from the floats that tensor cores take."""

from __future__ import annotations

from treadle.ir.gpu.nvvm.core import ANY_BLACKWELL, NvvmIntrinsic, convert, only_on
from treadle.ir.intrinsics import Intrinsic


def _under_a_byte() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for mode in ("rn", "rn.relu"):
        for kind in ("e2m1x2", "e2m3x2", "e3m2x2"):
            how = f"{mode.replace('rn', 'rn.satfinite')}.{kind}.f32"
            down = convert(f"ff.to.{kind}.{mode}.satfinite", "i16: f32 f32", how, 100, 86)
            up = convert(f"{kind}.to.f16x2.{mode}", "v2f16: i16", f"{mode}.f16x2.{kind}", 100, 86)
            if kind == "e2m1x2":  # PTX wants this pair in a register of 8 bits
                down.ptx = f"{{ .reg .b8 %u; {down.ptx.replace('$0', '%u')} cvt.u16.u8 $0, %u; }}"
                up.ptx = f"{{ .reg .b8 %u; cvt.u8.u16 %u, $1; {up.ptx.replace('$1', '%u')} }}"
            found += [down, up]
    return only_on(ANY_BLACKWELL, found)


def _scales() -> list[NvvmIntrinsic]:
    found = [convert("ue8m0x2.to.bf16x2", "v2bf16: i16", "rn.bf16x2.ue8m0x2", 100, 86)]
    for mode in ("rz", "rp", "rz.satfinite", "rp.satfinite"):
        found.append(convert(f"ff.to.ue8m0x2.{mode}", "i16: f32 f32", f"{mode}.ue8m0x2.f32", 100, 86))
        found.append(convert(f"bf16x2.to.ue8m0x2.{mode}", "i16: v2bf16", f"{mode}.ue8m0x2.bf16x2", 100, 86))
    return only_on(ANY_BLACKWELL, found)


def _stochastic() -> list[NvvmIntrinsic]:
    """The last argument has the random bits."""
    found: list[NvvmIntrinsic] = []
    for mode in ("rs", "rs.relu", "rs.satfinite", "rs.relu.satfinite"):
        for kind in ("f16", "bf16"):
            found.append(convert(f"ff2{kind}x2.{mode}", f"v2{kind}: f32 f32 i32", f"{mode}.{kind}x2.f32", 100, 87))
        for kind in ["e4m3x4", "e5m2x4", "e2m3x4", "e3m2x4", "e2m1x4"] if "satfinite" in mode else []:
            signature = f"{'i16' if kind == 'e2m1x4' else 'v4i8'}: v4f32 i32"
            found.append(convert(f"f32x4.to.{kind}.{mode}", signature, f"{mode}.{kind}.f32", 100, 87))
    for row in found:
        row.takes_literals = False
    return only_on("sm_100a sm_103a", found)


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
    return [*found, *_under_a_byte(), *_scales(), *_stochastic()]
