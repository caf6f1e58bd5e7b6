"""PTX's comparisons, selections and moves."""

import functools
import operator

import z3

from proofs.ptx.lifting import (
    flush,
    lifted,
    same,
    word,
)
from support.prover.claims import SWEEP, Proofs
from support.prover.values import bit, cut, is_set, joined

PROOFS = Proofs()

RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def relations(t):
    if t[0] == "s":
        return RELATIONS
    if t[0] == "u":
        unsigned = dict(zip("lt le gt ge lo ls hi hs".split(), [z3.ULT, z3.ULE, z3.UGT, z3.UGE] * 2, strict=True))
        return RELATIONS | unsigned

    def nan(a, b):
        return z3.Or(z3.fpIsNaN(a), z3.fpIsNaN(b))

    ordered = RELATIONS | {"eq": z3.fpEQ, "ne": lambda a, b: z3.Or(a < b, a > b)}
    unordered = {f"{name}u": lambda a, b, f=f: z3.Or(nan(a, b), f(a, b)) for name, f in ordered.items()}
    return ordered | unordered | {"nan": nan, "num": lambda a, b: z3.Not(nan(a, b))}


@PROOFS.group("s16", "u32", "s64", "f32", *["f16", "bf16", "f64"] * bool(SWEEP))
def comparisons(t):
    for name, holds in relations(t).items():
        yield lifted(f"setp.{name}.{t}", f"pred: {t} {t}", lambda a, b, holds=holds: bit(holds(a, b)))


@PROOFS.group()
def selections():
    def both(a, b, c, join):
        return [join(bit(a < b), ~c), join(bit(a >= b), ~c)]

    for name in ("and", "or", "xor"):
        formula = functools.partial(both, join=getattr(operator, f"__{name}__"))
        yield lifted(f"setp.lt.{name}.s32 $0|$1, $2, $3, !$4;", "pred pred: s32 s32 pred", formula)
    yield lifted("setp.gt.ftz.f32", "pred: f32 f32", lambda a, b: bit(flush(a) > flush(b)))
    pairs = "f16x2 f16x2"
    yield lifted("setp.le.f16x2 $0|$1, $2, $3;", f"pred pred: {pairs}", lambda a, b, c, d: [bit(a <= c), bit(b <= d)])
    yield lifted("set.lt.u32.s64", "u32: s64 s64", lambda a, b: z3.If(a < b, word(-1), 0))
    yield lifted("set.ge.f32.f64", "b32: f64 f64", lambda a, b: z3.If(a >= b, word(0x3F800000), 0))
    for t, true in ("u32", 0xFFFF), ("f16x2", 0x3C00):

        def formula(a, b, c, d, true=true):
            return z3.If(a < c, word(true), 0) | z3.If(b < d, word(true << 16), 0)

        yield lifted(f"set.lt.{t}.f16x2", f"b32: {pairs}", formula)
    yield lifted("selp.f64", "f64: f64 f64 pred", lambda a, b, c: z3.If(is_set(c), a, b))
    for t in ("s32", "f32"):
        yield lifted(f"slct.u16.{t}", f"u16: u16 u16 {t}", lambda a, b, c: z3.If(c >= 0, a, b))
    yield lifted("slct.ftz.b64.f32", "b64: b64 b64 f32", lambda a, b, c: z3.If(flush(c) >= 0, a, b))
    yield lifted("mov.b32", same("b32", 1), lambda a: a)
    yield lifted("mov.b64 $0, {$1, $2};", "b64: b32 b32", lambda a, b: joined([a, b]))
    yield lifted("mov.b64 {$0, $1, $2, $3}, $4;", "b16 b16 b16 b16: b64", lambda a: cut(a, 16))


test_proof = PROOFS.as_test()
