"""The IR that the PTX reader makes of an instruction gives what the PTX ISA manual says, and is never poison.

The formulas here are the manual's, in z3. Where it leaves a result open, they say which one the reader must choose.
"""

import operator

import z3

from support.optimising import parsed
from support.prover.claims import Claim
from support.prover.refinement import prove_formula
from support.prover.values import cut, joined, resized
from treadle.formats.llvm.printer import print_function
from treadle.formats.ptx.inline import expand_assembly

REALS = {"f16": "half", "bf16": "bfloat", "f32": "float", "f64": "double"}
PAIRS = {"f16x2": "<2 x half>", "bf16x2": "<2 x bfloat>"}
INTEGERS = ["u16", "s16", "u32", "s32", "u64", "s64"]
ROUNDINGS = {"rn": z3.RNE(), "rz": z3.RTZ(), "rm": z3.RTN(), "rp": z3.RTP()}


def width(kind):
    return 1 if kind == "pred" else int(kind.lstrip("bfsu").removesuffix("x2")) << kind.endswith("x2")


def lifted(code, signature, formula):
    """`signature` has the results' types, a colon, and the operands' types. They are $0, $1 and so on, in order."""
    results, operands = (part.split() for part in signature.split(":"))
    types = [(REALS | PAIRS).get(kind, f"i{width(kind)}") for kind in results + operands]
    letters = [{1: "b", 8: "h", 16: "h", 32: "r", 64: "l"}[width(kind)] for kind in results + operands]
    if ";" not in code:
        code += " " + ", ".join(f"${index}" for index in range(len(types))) + ";"
    result = types[0] if len(results) == 1 else f"{{{', '.join(types[: len(results)])}}}"
    given = ", ".join(f"{type} %{name}" for type, name in zip(types[len(results) :], "abcde", strict=False))
    constraints = ",".join("=" * (index < len(results)) + letter for index, letter in enumerate(letters))
    text = (
        f'define {result} @f({given}) {{ %r = call {result} asm "{code}", "{constraints}"({given})  ret {result} %r }}'
    )
    [function] = parsed(text).definitions()
    expand_assembly(function)
    return Claim(f"{code}\n{print_function(function)}", lambda solver: prove_formula(function, formula, solver))


def same(kind, count):
    return f"{kind}: " + f"{kind} " * count


def word(number):
    return z3.BitVecVal(number, 32)


def exact(a, kind, bits=130):
    return resized(a, bits, kind[0] == "s")


def less(kind):
    return operator.lt if kind[0] == "s" else z3.ULT


def saturated(value, kind):
    """A signed value that has room to spare, brought into a type's range."""
    bits = width(kind)
    least, most = (-(1 << bits - 1), (1 << bits - 1) - 1) if kind[0] == "s" else (0, (1 << bits) - 1)
    return resized(z3.If(value < least, least, z3.If(value > most, most, value)), bits)


def bit_at(a, index):
    return resized(z3.LShR(a, resized(index, a.size())), 1)


def halfwise(formula):
    return lambda *operands: joined(
        [formula(*pair) for pair in zip(*(cut(each, 16) for each in operands), strict=True)]
    )


def constant(number, like):
    return z3.FPVal(number, like.sort())


def flush(x):
    return z3.If(z3.fpIsSubnormal(x), z3.If(z3.fpIsNegative(x), constant(-0.0, x), constant(0.0, x)), x)


def with_canonical_nan(x):
    """The bits."""
    return z3.If(z3.fpIsNaN(x), (1 << x.ebits() + x.sbits() - 1) - 1, z3.fpToIEEEBV(x))


def finish(x, words):
    if "sat" in words:
        return z3.If(x > 1, constant(1, x), z3.If(x > 0, x, constant(0.0, x)))
    return with_canonical_nan(z3.If(x <= 0, constant(0.0, x), x)) if "relu" in words else x
