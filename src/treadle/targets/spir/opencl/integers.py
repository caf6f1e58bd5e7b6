"""The integer and relational functions, and the instructions of SPIR-V that give a pair of integers."""

from __future__ import annotations

import functools

from treadle.ir import opcodes as op
from treadle.ir.terms import Term
from treadle.ir.types import I1, integer
from treadle.targets.neutral.calls import Call, Rule

_PREDICATES = {
    "isequal": op.OEQ, "isnotequal": op.F_UNE, "isgreater": op.OGT, "isgreaterequal": op.OGE, "isless": op.OLT,
    "islessequal": op.OLE, "islessgreater": op.ONE, "isordered": op.ORD, "isunordered": op.UNO,
}  # fmt: skip
_CLASSES = {"isnan": 0x3, "isinf": 0x204, "isfinite": 0x1F8, "isnormal": 0x108}  # the bits of llvm.is.fpclass


def _signed_call(c: Call, name: str, x: Term, y: Term) -> Term:
    return x.call(f"llvm.{'s' if c.is_signed else 'u'}{name}", y)


def saturated(x: Term, signed: bool, bits: int, to_signed: bool) -> Term:
    """The nearest integer of another width and signedness."""
    least, most = (-(1 << bits - 1), (1 << bits - 1) - 1) if to_signed else (0, (1 << bits) - 1)
    if signed and least > -(1 << x.bits - 1):
        x = x.call("llvm.smax", least)
    if most < (1 << x.bits - signed) - 1:
        x = x.call("llvm.smin" if signed else "llvm.umin", most)
    return x.resized(bits, signed)


def _product(x: Term, y: Term, signed: bool) -> Term:
    return x.resized(2 * x.bits, signed) * y.resized(2 * x.bits, signed)


def _high_product(c: Call, x: Term, y: Term) -> Term:
    return (_product(x, y, c.is_signed) >> x.bits).resized(x.bits)


def _mad_sat(c: Call, x: Term, y: Term, z: Term) -> Term:
    signed = c.is_signed
    return saturated(_product(x, y, signed) + z.resized(2 * x.bits, signed), signed, x.bits, signed)


def _half(c: Call, x: Term) -> Term:
    return x.binary(op.ASHR if c.is_signed else op.LSHR, 1)


def _truth(c: Call, condition: Term) -> Term:
    """True is 1 for a scalar, and all ones in a vector."""
    return condition.resized(c.type.scalar.bits, c.type.is_vector)


def as_bits(x: Term) -> Term:
    """Each lane as an integer."""
    return x.viewed(x.type.with_scalar(integer(x.bits)))


def _top_bit(x: Term) -> Term:
    return as_bits(x).compare(op.SLT, 0)


def _any_or_all(c: Call, x: Term) -> Term:
    return _truth(c, _top_bit(functools.reduce(Term.__or__ if c.name == "any" else Term.__and__, x.lanes())))


def _with_carry(c: Call, results: Term, x: Term, y: Term) -> None:
    if c.name.endswith("MulExtended"):
        product = _product(x, y, c.name == "__spirv_SMulExtended")
        pair = [product.resized(x.bits), (product >> x.bits).resized(x.bits)]
    elif c.name == "__spirv_IAddCarry":
        pair = [x + y, (x + y).compare(op.ULT, x).resized(x.bits)]
    else:
        pair = [x - y, x.compare(op.ULT, y).resized(x.bits)]
    for index, value in enumerate(pair):
        c.store(value, c.element(x.type, results, c.number(index)))


RULES = [
    Rule("abs", "I: I", lambda c, x: x.call("llvm.abs", c.number(0, I1)) if c.is_signed else x),
    Rule("abs_diff", "I: I I", lambda c, x, y: _signed_call(c, "max", x, y) - _signed_call(c, "min", x, y)),
    Rule("add_sat sub_sat", "I: I I", lambda c, x, y: _signed_call(c, c.name.replace("_", "."), x, y)),
    Rule("max min", "I: I I", lambda c, x, y: _signed_call(c, c.name, x, y)),
    Rule("clamp", "I: I I I", lambda c, x, low, high: _signed_call(c, "min", _signed_call(c, "max", x, low), high)),
    Rule("hadd", "I: I I", lambda c, x, y: (x & y) + _half(c, x ^ y)),
    Rule("rhadd", "I: I I", lambda c, x, y: (x | y) - _half(c, x ^ y)),
    Rule("clz", "I: I", lambda c, x: x.call("llvm.ctlz", c.number(0, I1))),
    Rule("ctz", "I: I", lambda c, x: x.call("llvm.cttz", c.number(0, I1))),
    Rule("popcount", "I: I", lambda c, x: x.call("llvm.ctpop")),
    Rule("bit_reverse", "I: I", lambda c, x: x.call("llvm.bitreverse")),
    Rule("rotate", "I: I I", lambda c, x, count: x.call("llvm.fshl", x, count)),
    Rule("mul_hi", "I: I I", _high_product),
    Rule("mad_hi", "I: I I I", lambda c, x, y, z: _high_product(c, x, y) + z),
    Rule("mad_sat", "I: I I I", _mad_sat),
    Rule("mul24", "I: I I", lambda c, x, y: x * y),  # the operands must fit 24 bits
    Rule("mad24", "I: I I I", lambda c, x, y, z: x * y + z),
    Rule(
        "upsample", "I2: I I", lambda c, high, low: high.resized(2 * low.bits) << low.bits | low.resized(2 * low.bits)
    ),
    Rule(" ".join(_PREDICATES), "I: F F", lambda c, x, y: _truth(c, x.compare(_PREDICATES[c.name], y))),
    Rule(" ".join(_CLASSES), "I: F", lambda c, x: _truth(c, x.call("llvm.is.fpclass", c.number(_CLASSES[c.name])))),
    Rule("signbit", "I: F", lambda c, x: _truth(c, _top_bit(x))),
    Rule("any all", "I2: I", _any_or_all),
    Rule(
        "bitselect", "T: T T T", lambda c, x, y, z: (as_bits(x) & ~as_bits(z) | as_bits(y) & as_bits(z)).viewed(x.type)
    ),
    Rule("select", "T: T T I", lambda c, x, y, z: y.where(_top_bit(z) if z.type.is_vector else z.compare(op.NE, 0), x)),
    Rule("__spirv_IAddCarry __spirv_ISubBorrow __spirv_UMulExtended __spirv_SMulExtended", "void: P I I", _with_carry),
]
