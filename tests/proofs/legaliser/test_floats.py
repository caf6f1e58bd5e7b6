"""Float operations and conversions."""

import numpy as np

from proofs.legaliser.cases import call, cast, if_legalised, legalised, target
from support.prover.claims import SWEEP, Proofs
from support.prover.exhaustive import for_every_input
from support.prover.shapes import function_text, shapes
from treadle.passes.legalise.pipeline import LEGALISE

PROOFS = Proofs()

SMALL = ["half", "bfloat"]


@PROOFS.group(*SMALL, "float", "double")
def signs_and_classes(t):
    yield from (if_legalised(text, "plain") for text in (call(t, "fabs", t), call(t, "copysign", t, t)))
    yield if_legalised(function_text("fneg x", t), "plain")
    for classes in [1 << index for index in range(10)] + [0, 0x3FF, 0x1F8]:
        yield legalised(call("i1", "is.fpclass", t, f"i32 {classes}"))


@PROOFS.group("half", "float", "double")
def extremes(t):
    for name in ("minimum", "maximum", "minimumnum", "maximumnum"):
        yield if_legalised(call(t, name, t, t), "x86" if name.endswith("num") and t != "half" else "sm_50")


@PROOFS.group("half", "float", *["double"] * bool(SWEEP))
def roundings(t):
    for name in ("round", "nearbyint", "roundeven", "canonicalize"):
        yield if_legalised(call(t, name, t), "x86" if t != "half" and name == "roundeven" else "sm_50")
    yield legalised(call("i32", "lrint", t))
    yield legalised(call("i16", "lround", t) if t == "half" else call("i64", "llrint", t))


@PROOFS.group(*SMALL)
def in_float(t):
    for shape in ["fcmp ult x, y", "fcmp oeq x, y", "floor x", "minnum x, y"] + ["fadd x, y"] * bool(
        t == "bfloat" and SWEEP
    ):
        yield if_legalised(function_text(shape, t), "sm_50")


@PROOFS.group()
def fused():
    yield legalised(function_text("fmuladd x, y, z", "float"), "plain")


@PROOFS.group()
def remainder_of_poison():
    """Only that its loop ends, and is defined whatever the operands are."""
    yield legalised(function_text("frem x, y; fneg z", "float"), turns=7, reduced=True)


# z3 cannot finish these. A half's 0xH3C01 is 1 + 2^-10, and 0xH0001 the least.
ONE_OPERAND = {
    "fadd half %x, 0xH3C01": lambda x: x + (1 + 2**-10),
    "fmul half %x, 0xH3C01": lambda x: x * (1 + 2**-10),
    "fdiv half 3.0, %x": lambda x: 3 / x,
    "call half @llvm.sqrt(half %x)": np.sqrt,
    "call half @llvm.fma(half %x, half 1.5, half 0xH0001)": lambda x: x * 1.5 + 2**-24,
    "call half @llvm.fma(half 0xH3C01, half 1.5, half %x)": lambda x: (1 + 2**-10) * 1.5 + x,
    "frem half %x, 0xH3C01": lambda x: np.fmod(x, 1 + 2**-10),
    "frem bfloat %x, -7.0": lambda x: np.fmod(x, -7),
    "frem bfloat 100.0, %x": lambda x: np.fmod(100, x),
    **{
        f"call afn half @llvm.{name}(half %x)": function
        for name, function in {"exp": np.exp, "exp10": lambda x: 10**x, "log": np.log, "log10": np.log10}.items()
    },
}


@PROOFS.group(*ONE_OPERAND)
def every_operand(code):
    t = "half" if "half" in code else "bfloat"
    yield for_every_input(t, f"%r = {code}", LEGALISE, target("sm_50"), ONE_OPERAND[code], ulps=int("afn" in code))


CONVERSIONS = """
sitofp i8 float sm_90 | uitofp i8 half sm_90 | uitofp i40 double sm_90 | fptosi float i8 sm_90 | fptoui float i40 sm_90
fpext bfloat float sm_50 | fptrunc float bfloat sm_50 | fpext bfloat double sm_50 | fptosi bfloat i32 sm_50
fptrunc double bfloat sm_50 | fptrunc double half x86 | sitofp i32 bfloat sm_50 | uitofp i16 bfloat sm_50
uitofp i72 float sm_90 | fptosi half i72 sm_90 | fptoui float i72 sm_90
"""
SLOW_CONVERSIONS = "uitofp i128 float sm_90 | sitofp i72 double sm_90 | fptoui double i72 sm_90"


@PROOFS.group(*shapes(CONVERSIONS), *shapes(SLOW_CONVERSIONS) * bool(SWEEP))
def conversion(row):
    *words, name = row.split()
    yield legalised(cast(*words), name)


@PROOFS.group(("half", "i32"), ("float", "i8"), ("float", "i32"), ("double", "i32"), ("float", "i64"))
def saturation(source, result):
    for name in ("fptosi.sat", "fptoui.sat"):
        yield legalised(call(result, name, source), "x86")


@PROOFS.group("float", "bfloat")
def halves_as_integers(t):
    yield legalised(call("i16", "convert.to.fp16", t))
    yield legalised(call(t, "convert.from.fp16", "i16"))


test_proof = PROOFS.as_test()
