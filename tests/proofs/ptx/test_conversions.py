"""PTX's `cvt`."""

import functools
import itertools

import z3

from proofs.ptx.lifting import (
    INTEGERS,
    PAIRS,
    REALS,
    ROUNDINGS,
    constant,
    exact,
    finish,
    flush,
    lifted,
    same,
    saturated,
    width,
    with_canonical_nan,
)
from support.oracles import assemble
from support.prover.claims import Proofs
from support.prover.values import FORMATS, joined, resized
from support.simulating import HEADER

PROOFS = Proofs()

WHOLE = ["u8", "s8", *INTEGERS]


def integer_conversions(to):
    """Each form that ptxas takes, with its signature and formula. An 8-bit value lies in a wider register."""
    held = f"b{max(width(to), 16)}"
    for source in WHOLE:

        def convert(a, source=source, clamps=False):
            value = exact(resized(a, width(source)), source, 66)
            return exact(saturated(value, to) if clamps else resized(value, width(to)), to, width(held))

        signature = f"{held}: b{max(width(source), 16)}"
        yield f"cvt.{to}.{source}", signature, convert
        if not (width(to) >= width(source) if to[0] == source[0] else to[0] == "s" and width(to) > width(source)):
            yield f"cvt.sat.{to}.{source}", signature, functools.partial(convert, clamps=True)


def packings(to):
    def pack(a, b, rest=None):
        parts = [saturated(each, to) for each in (b, a)]
        return resized(joined(parts if rest is None else [*parts, rest]), 32)

    is_whole = width(to) == 16
    yield f"cvt.pack.sat.{to}.s32" + ".b32" * (not is_whole), same("b32", 2 if is_whole else 3), pack


CONVERSIONS = {to: [*integer_conversions(to)] for to in WHOLE}
CONVERSIONS["pack"] = [form for sign in "us" for bits in (2, 4, 8, 16) for form in packings(f"{sign}{bits}")]


@PROOFS.group(*CONVERSIONS)
def between_integers(to):
    yield from itertools.starmap(lifted, CONVERSIONS[to])


def test_ptxas_takes_each_conversion_between_integers():
    lines = []
    for code, signature, _ in itertools.chain(*CONVERSIONS.values()):
        lines.append(f"{code} {', '.join(f'%{kind}' for kind in signature.replace(':', '').split())};")
    assemble(f"{HEADER}.entry k() {{ .reg .b16 %b16; .reg .b32 %b32; .reg .b64 %b64;\n{''.join(lines)} }}")


def to_integer(x, words):
    to, source = words[-2:]
    n, signed = width(to), to[0] == "s"
    whole = z3.fpRoundToIntegral(ROUNDINGS[words[1][:2]], x)
    wide, end = z3.fpFPToFP(z3.RNE(), whole, z3.Float64()), 1 << n - signed
    inside = (z3.fpToSBV if signed else z3.fpToUBV)(z3.RTZ(), x if words[1] == "rzi" else whole, z3.BitVecSort(n))
    found = z3.If(wide >= float(end), end - 1, z3.If(wide < float(-end * signed), -end * signed, inside))
    return z3.If(z3.fpIsNaN(x), 1 << n - 1 if source == "f64" or n == 64 else 0, found)


def to_real(x, words):
    to, source = words[-2:]
    sort, mode = FORMATS[REALS[to.removesuffix("x2")]], ROUNDINGS.get(words[1][:2], z3.RNE())
    if source not in REALS:
        result = (z3.fpSignedToFP if source[0] == "s" else z3.fpUnsignedToFP)(mode, x, sort)
    else:
        result = z3.fpRoundToIntegral(mode, x) if words[1][2:] == "i" else z3.fpFPToFP(mode, x, sort)
    if "satfinite" in words:
        largest = constant({"f16": 65504.0, "bf16": 255.0 * 2**120}[to.removesuffix("x2")], result)
        result = z3.If(result > largest, largest, z3.If(result < -largest, -largest, result))
    return finish(flush(result) if "ftz" in words and to == "f32" else result, words)


def to_tensor_float(x, words):
    """A float with ten bits of fraction, in the top of a word. A NaN has them all set."""
    sort = z3.FPSort(8, 11)
    result = z3.fpFPToFP({**ROUNDINGS, "rna": z3.RNA()}[words[1]], x, sort)
    if "satfinite" in words:
        largest = z3.FPVal(2047.0 * 2**117, sort)
        result = z3.If(result > largest, largest, z3.If(result < -largest, -largest, result))
    bits = z3.Concat(with_canonical_nan(z3.If(z3.And("relu" in words, result <= 0), 0.0, result)), z3.BitVecVal(0, 13))
    return z3.If(z3.And("relu" in words, z3.fpIsNaN(x)), 0x7FFFFFFF, bits)


CONVERSIONS_OF_REALS = """
rzi.s32.f32 rni.u32.f32 rmi.s16.f16 rpi.ftz.s32.f32 rzi.u64.f32 rzi.sat.s32.f64 rni.s64.f16 rn.f32.s32 rz.f32.u64
rm.f16.s16 rp.f64.s64 rn.sat.f32.u32 f32.f16 f64.f32 ftz.f64.f32 f32.bf16 rn.f32.f64 rp.ftz.f32.f64 rz.f16.f32
rn.bf16.f64 rn.bf16.f16 rn.f16.bf16 rz.bf16.f16 rp.f16.bf16 f16.bf16 rni.f32.f32 rmi.f64.f64 rpi.ftz.f32.f32 rzi.f16.f16
sat.f32.f32 rn.relu.f16.f32 rn.satfinite.f16.f32 rz.relu.satfinite.bf16.f32 rn.f16x2.f32 rn.relu.satfinite.bf16x2.f32
rna.tf32.f32 rn.tf32.f32 rz.relu.tf32.f32 rna.satfinite.tf32.f32
ftz.f32.f16 rn.ftz.f16.f32
""".split()


@PROOFS.group(*CONVERSIONS_OF_REALS)
def conversion(form):
    words = ["cvt", *form.split(".")]
    to, source = words[-2:]
    convert = to_tensor_float if to == "tf32" else to_integer if to in WHOLE else to_real

    def formula(x):
        return convert(flush(x) if "ftz" in words and source == "f32" else x, words)

    if to in PAIRS:
        yield lifted(f"cvt.{form}", f"{to}: f32 f32", lambda a, b: [formula(b), formula(a)])
    else:
        yield lifted(f"cvt.{form}", f"{to.replace('tf', 'b')}: {source}", formula)


test_proof = PROOFS.as_test()
