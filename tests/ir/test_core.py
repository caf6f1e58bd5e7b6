"""The builder, use lists, layouts, floats and folding."""

import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import treadle
from support import oracles
from treadle.ir import floats, types
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.fold import fold
from treadle.ir.module import Module


def new_function():
    function = Module().add_function("f", types.I32, [types.I32, types.PTR])
    return Builder(function.add_block()), *function.arguments


@pytest.mark.parametrize(
    "mistake",
    [
        lambda b, n, p: b.cast(op.ZEXT, p, types.I128),
        lambda b, n, p: b.extract_value(p, [0]),
        lambda b, n, p: b.intrinsic("llvm.trap", [], [], name="x"),
        lambda b, n, p: b.binary(op.ADD, n, b.integer(types.I64, 1)),
        lambda b, n, p: b.load(types.I8, n),
    ],
)
def test_the_builder_refuses_and_leaves_nothing_behind(mistake):
    builder, number, pointer = new_function()
    with pytest.raises(treadle.InvalidIRError):
        mistake(builder, number, pointer)
    assert builder.block.first is None and not number.uses and not pointer.uses


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 99), st.integers(0, 99))))
def test_uses_stay_in_step_with_operands(edits):
    builder, number, _ = new_function()
    values = [number]
    for kind, first, second in edits:
        a, b = values[first % len(values)], values[second % len(values)]
        if kind < 2:
            values.append(builder.binary(op.ADD, a, b))
        elif kind == 2:
            a.replace_uses(b)
        elif a is not number and a is not b:
            a.replace_with(b)
            values.remove(a)
    for value in values:
        wanted = {(user, at) for user in values for at, operand in enumerate(user.operands) if operand is value}
        assert len(value.uses) == len(wanted) and {(use.user, use.index) for use in value.uses} == wanted


@pytest.mark.parametrize("layout", ["e-i64:64-i128:128-v16:16-p3:32:32", "e-p:32:32-f64:32:64-f80:32-a:16", "e"])
def test_sizes_are_llvms(layout):
    spelt = ["i24", "i65", "x86_fp80", "<3 x float>", "<5 x i1>", "{ i8, double, ptr addrspace(3) }", "<{ i8, i64 }>"]
    spelt += ["[3 x { i16, i8 }]", "{ i8, <2 x i8>, i128 }", "{}"]
    body = "".join(
        f"define i32 @f{at}() {{\n%p = getelementptr {type}, ptr null, i32 1\n%n = ptrtoint ptr %p to i32\n"
        "ret i32 %n\n}\n"
        for at, type in enumerate(spelt)
    )
    text = f'target datalayout = "{layout}"\n{body}'
    module = treadle.parse(text)
    ours = [module.layout.size_of(function.entry.first.source_type) for function in module.functions()]
    folded = oracles.run("opt-22", "-S", "-passes=instcombine", stdin=text).decode()
    assert ours == [int(size) for size in re.findall(r"ret i32 (\d+)", folded)]


@given(st.floats(allow_nan=False) | st.floats(-1e5, 1e5) | st.floats(-1e-4, 1e-4) | st.floats(-1e-37, 1e-37))
def test_rounding_is_numpys(value):
    with np.errstate(over="ignore"):
        assert floats.to_bits(types.FLOAT, value) == np.float32(value).view(np.uint32)
        assert floats.to_bits(types.HALF, value) == np.float16(value).view(np.uint16)


def constant_expressions():
    numbers = ["0", "1", "-1", "-128", "127", "7"]
    reals = ["0.0", "-0.0", "1.5", "-2.5", "0x3FB99999A0000000", "0x7FF0000000000000", "0x36A0000000000000"]
    for a, b in itertools.product(numbers, repeat=2):
        for name in ("add nsw", "sub nuw", "mul nsw", "shl nuw", "ashr exact", "lshr", "xor"):
            yield "i8", f"{name} i8 {a}, {b}"
        for name in ("sdiv", "srem", "udiv") if b != "0" and (a, b) != ("-128", "-1") else ():
            yield "i8", f"{name} i8 {a}, {b}"
        yield from (("i1", f"icmp {predicate} i8 {a}, {b}") for predicate in op.INT_PREDICATES)
        yield from (("i8", f"call i8 @llvm.{name}(i8 {a}, i8 {b})") for name in ("umax", "sadd.sat", "usub.sat"))
        yield "i8", f"call i8 @llvm.fshl(i8 {a}, i8 {b}, i8 11)"
        yield "{ i8, i1 }", f"call {{ i8, i1 }} @llvm.smul.with.overflow(i8 {a}, i8 {b})"
        yield "i16", f"bitcast <2 x i8> <i8 {a}, i8 {b}> to i16"
    for a, b in itertools.product(reals, repeat=2):
        yield from (("float", f"{name} float {a}, {b}") for name in ("fadd", "fmul", "fdiv", "frem"))
        yield from (("i1", f"fcmp {predicate} float {a}, {b}") for predicate in ("ole", "ugt", "one"))
        yield "float", f"call float @llvm.fma(float {a}, float {b}, float 1.0)"
        yield "float", f"call float @llvm.minimum(float {a}, float {b})"
    for a in reals:
        yield from [("i8", f"fptoui float {a} to i8"), ("half", f"fptrunc float {a} to half")]
        yield from (("float", f"call float @llvm.{name}(float {a})") for name in ("round", "rint", "ceil"))


def test_folding_is_llvms():
    cases = list(constant_expressions())
    text = "".join(
        f"define {type} @f{at}() {{\n%x = {body}\nret {type} %x\n}}\n" for at, (type, body) in enumerate(cases)
    )
    module = treadle.parse(text)
    for function in module.definitions():
        inst = function.entry.first
        inst.replace_with(fold(module, inst, inst.operands))
    theirs = oracles.run("opt-22", "-S", "-passes=instsimplify", stdin=text).decode().replace("0xFFF8", "0x7FF8")
    results = [re.findall(r"(?m)^  ret .*", each) for each in (oracles.llvm_print(treadle.to_text(module)), theirs)]
    for (_, body), ours, llvms in zip(cases, *results, strict=True):
        is_flagged = re.search("nsw|nuw|exact", body)  # LLVM's folder may ignore a flag, and give the wrapped result
        assert ours == llvms or (is_flagged and ours.endswith("poison")), body
