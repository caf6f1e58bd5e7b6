"""IR that no PTX gives: any width, vectors, aggregates, generic intrinsics, variadic calls; and what is refused."""

import random

import numpy as np
import pytest

from support.oracles import run
from support.simulating import NVPTX, ir_kernel, simulated
from treadle.errors import LimitError, LinkError, UnsupportedError

ROWS = 48
BINARY = "add sub mul and or xor".split()
DIVISIONS = "udiv sdiv urem srem".split()
SHIFTS = "shl lshr ashr".split()
PAIRS = "smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat".split()
OVERFLOWS = [f"{sign}{name}.with.overflow" for sign in "su" for name in ("add", "sub", "mul")]


def integer_program(bits):
    """Lines that compute on %a and %b, and the results' types and names. Past 128 bits, LLVM lacks some."""
    t, lines, results = f"i{bits}", [], []

    def add(text, type=t):
        results.append((type, f"%v{len(results)}"))
        lines.append(f"{results[-1][1]} = {text}")
        return results[-1][1]

    lines += [
        f"%count = urem {t} %b, {bits}" if bits <= 128 else f"%count = and {t} %b, 191",
        f"%half = lshr {t} %b, {min(bits - 1, 1)}",
        f"%divisor = or {t} %half, 1",
    ]
    for name in BINARY:
        add(f"{name} {t} %a, %b")
    for name in DIVISIONS if 1 < bits <= 128 else []:
        add(f"{name} {t} %a, %divisor")
    for name in SHIFTS if bits > 1 else []:
        add(f"{name} {t} %a, %count")
    for name in "eq ult uge slt sge".split():
        add(f"icmp {name} {t} %a, %b", "i1")
    for name in PAIRS:
        add(f"call {t} @llvm.{name}.{t}({t} %a, {t} %b)")
    for name in ("ctpop", "bitreverse", "bswap")[: 2 + (bits % 16 == 0)]:
        add(f"call {t} @llvm.{name}.{t}({t} %a)")
    for name in ("abs", "ctlz", "cttz"):
        add(f"call {t} @llvm.{name}.{t}({t} %a, i1 0)")
    for name in ("fshl", "fshr") if bits <= 128 else []:
        add(f"call {t} @llvm.{name}.{t}({t} %a, {t} %v0, {t} %b)")
    for name in OVERFLOWS if bits <= 128 else []:
        lines.append(f"%{name} = call {{{t}, i1}} @llvm.{name}.{t}({t} %a, {t} %b)")
        add(f"extractvalue {{{t}, i1}} %{name}, 1", "i1")
    for real, size in (("float", 32), ("double", 64)):
        for sign in "su" if bits <= 128 else "":
            lines.append(f"%{sign}{real} = {sign}itofp {t} %a to {real}")
            add(f"bitcast {real} %{sign}{real} to i{size}", f"i{size}")
            add(f"call {t} @llvm.fpto{sign}i.sat.{t}.f{size}({real} %s{real})")
    add(f"sext {t} %a to i256", "i256")
    return [line for line in lines if bits > 1 or "%count" not in line], results


def vector_program():
    lines = [
        "%x = bitcast i128 %a to <4 x i32>",
        "%y = bitcast i128 %b to <4 x i32>",
        "%less = icmp slt <4 x i32> %x, %y",
        "%flags = bitcast <4 x i1> %less to i4",
        "%least = select <4 x i1> %less, <4 x i32> %x, <4 x i32> %y",
        "%mixed = shufflevector <4 x i32> %least, <4 x i32> %y, <3 x i32> <i32 3, i32 5, i32 0>",
        "%odd = bitcast <3 x i32> %mixed to <4 x i24>",
        "%index = trunc i128 %b to i2",
        "%lane = extractelement <4 x i24> %odd, i2 %index",
        "%put = insertelement <4 x i24> %odd, i24 7, i2 %index",
        "%sum = call i24 @llvm.vector.reduce.add.v4i24(<4 x i24> %put)",
        "%cell = alloca {i8, [2 x <4 x i1>], i24, i64}",
        "%first = insertvalue {i8, [2 x <4 x i1>], i24, i64} zeroinitializer, <4 x i1> %less, 1, 1",
        "%second = insertvalue {i8, [2 x <4 x i1>], i24, i64} %first, i24 %lane, 2",
        "store {i8, [2 x <4 x i1>], i24, i64} %second, ptr %cell",
        "%inside = getelementptr i8, ptr %cell, i32 5",
        "%skewed = load i16, ptr %inside, align 1",
        "%again = load {i8, [2 x <4 x i1>], i24, i64}, ptr %cell",
        "%kept = extractvalue {i8, [2 x <4 x i1>], i24, i64} %again, 1, 1",
        "%all = bitcast <4 x i1> %kept to i4",
    ]
    return lines, [("i4", "%flags"), ("i24", "%lane"), ("i24", "%sum"), ("i16", "%skewed"), ("i4", "%all")]


@pytest.mark.parametrize("bits", [1, 5, 8, 16, 24, 32, 47, 64, 65, 128, 200, "vectors"])
def test_agrees_with_llvm(bits):
    """LLVM runs the same function on the host."""
    (lines, results), bits = (vector_program(), 128) if bits == "vectors" else (integer_program(bits), bits)
    generator, top = random.Random(bits), 1 << bits - 1
    numbers = [generator.choice([0, 1, top, top - 1, -1, *[generator.getrandbits(bits)] * 4]) for _ in range(2 * ROWS)]
    for number, (type, name) in enumerate(results):
        lines.append(f"%to{number} = getelementptr [{len(results)} x i256], ptr %out, i32 %row, i32 {number}")
        lines.append(f"%wide{number} = {'bitcast' if type == 'i256' else 'zext'} {type} {name} to i256")
        lines.append(f"store i256 %wide{number}, ptr %to{number}, align 8")
    size, body = ROWS * len(results) * 32, "\n".join(lines)
    common = f"""@in = constant [{2 * ROWS} x i256] [{", ".join(f"i256 {number}" for number in numbers)}]
    define void @row(ptr %out, i32 %row) {{
      %from = getelementptr [2 x i256], ptr @in, i32 %row
      %pair = load [2 x i256], ptr %from, align 8
      %wide.a = extractvalue [2 x i256] %pair, 0
      %wide.b = extractvalue [2 x i256] %pair, 1
      %a = trunc i256 %wide.a to i{bits}
      %b = trunc i256 %wide.b to i{bits}
      {body}
      ret void
    }}"""
    calls = "\n".join(f"call void @row(ptr @out, i32 {row})" for row in range(ROWS))
    host = f"""{common}\n@out = global [{size} x i8] zeroinitializer, align 8\ndeclare i64 @write(i32, ptr, i64)
    define i32 @main() {{\n{calls}\ncall i64 @write(i32 1, ptr @out, i64 {size})\nret i32 0\n}}"""
    out = np.zeros((ROWS, len(results), 4), "u8")
    simulated(ir_kernel("call void @row(ptr %out, i32 %t)", common)).launch(1, ROWS, out)
    wanted = np.frombuffer(run("lli-22", "-O0", stdin=host), "u8").reshape(out.shape)
    assert [results[column][1] for column in np.flatnonzero((out != wanted).any((0, 2)))] == []


def outputs(body, before="", threads=4):
    out = np.zeros(threads, "i4")
    simulated(ir_kernel(f"{body}\nstore i32 %result, ptr %at", before)).launch(1, threads, out)
    return out.tolist()


def test_phis_are_copied_at_once():
    body = """br label %loop
    loop:
      %x = phi i32 [1, %entry], [%result, %loop]
      %result = phi i32 [2, %entry], [%x, %loop]
      %n = phi i32 [0, %entry], [%next, %loop]
      %next = add i32 %n, 1
      %more = icmp ult i32 %n, %t
      br i1 %more, label %loop, label %done
    done:"""
    assert outputs(body) == [2, 1, 2, 1]


def test_loop_with_two_entries():
    body = """%odd = trunc i32 %t to i1
      br i1 %odd, label %a, label %b
    a:
      %x = phi i32 [%t, %entry], [%result, %b]
      %tripled = mul i32 %x, 3
      br label %b
    b:
      %y = phi i32 [%t, %entry], [%tripled, %a]
      %result = add i32 %y, 1
      %more = icmp ult i32 %result, 20
      br i1 %more, label %a, label %done
    done:"""
    assert outputs(body) == [40, 40, 31, 31]


def test_mutual_recursion_through_a_pointer():
    before = """@next = global ptr @down
    define i32 @up(i32 %n) {
      %done = icmp eq i32 %n, 0
      br i1 %done, label %stop, label %go
    stop:
      ret i32 0
    go:
      %f = load ptr, ptr @next
      %inner = call i32 %f(i32 %n)
      %sum = add i32 %inner, %n
      ret i32 %sum
    }
    define i32 @down(i32 %n) {
      %less = sub i32 %n, 1
      %inner = call i32 @up(i32 %less)
      %product = mul i32 %inner, %n
      ret i32 %product
    }"""
    assert outputs("%result = call i32 @up(i32 %t)", before) == [0, 1, 4, 15]


def test_variadic_call():
    before = """define i32 @weigh(i32 %n, ...) {
      %list = alloca ptr
      call void @llvm.va_start.p0(ptr %list)
      %small = va_arg ptr %list, i32
      %real = va_arg ptr %list, double
      %whole = fptosi double %real to i32
      %product = mul i32 %small, %whole
      %sum = add i32 %product, %n
      ret i32 %sum
    }"""
    assert outputs("%result = call i32 (i32, ...) @weigh(i32 1, i32 %t, double 10.0)", before) == [1, 11, 21, 31]


def test_overlapping_copy_of_a_size_for_each_lane():
    body = """%cell = alloca [2 x i32]
      store i32 u0x04030201, ptr %cell
      %to = getelementptr i8, ptr %cell, i32 1
      call void @llvm.memmove.p0.p0.i32(ptr %to, ptr %cell, i32 %t, i1 0)
      %result = load i32, ptr %cell"""
    assert outputs(body) == [0x04030201, 0x04030101, 0x04020101, 0x03020101]


@pytest.mark.parametrize(
    ("operation", "combine"),
    [
        ("add", lambda a, b: a + b), ("sub", lambda a, b: a - b), ("nand", lambda a, b: ~(a & b)), ("max", max),
        ("xchg", lambda a, b: b), ("udec_wrap", lambda a, b: b if a == 0 or a > b else a - 1),
        ("usub_sat", lambda a, b: max(a - b, 0)),
    ],
)  # fmt: skip
@pytest.mark.parametrize("cells", [2, 29])
def test_atomics_take_turns(operation, combine, cells):
    before = f"@cells = global [{cells} x i32] [{', '.join(['i32 40'] * cells)}]"
    body = f"""%index = urem i32 %t, {cells}
      %cell = getelementptr i32, ptr @cells, i32 %index
      %result = atomicrmw {operation} ptr %cell, i32 %t monotonic"""
    memory, wanted = [40] * cells, []
    for thread in range(64):
        wanted.append(memory[thread % cells])
        memory[thread % cells] = combine(wanted[-1], thread)
    assert outputs(body, before, 64) == wanted


def test_narrow_pointers_for_some_spaces():
    text = ir_kernel(
        """%own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
        store i32 %t, ptr addrspace(3) %own
        %flat = addrspacecast ptr addrspace(3) %own to ptr
        %value = load i32, ptr %flat
        store i32 %value, ptr %at""",
        "@tile = addrspace(3) global [4 x i32] undef",
    ).replace(NVPTX, NVPTX + 'target datalayout = "e-p3:32:32-p5:32:32-i64:64"\n')
    out = np.zeros(4, "i4")
    simulated(text).launch(1, 4, out)
    assert out.tolist() == [0, 1, 2, 3]


def test_grid_of_three_dimensions_in_several_batches():
    reads = [f"{register}.{axis}" for register in ("ctaid", "tid") for axis in "zyx"]
    body, extents = "%index0 = add i32 0, 0\n", (7, 9, 11, 2, 3, 5)
    for number, (name, extent) in enumerate(zip(reads, extents, strict=True)):
        body += f"""%{name} = call i32 @llvm.nvvm.read.ptx.sreg.{name}()
        %scaled{number} = mul i32 %index{number}, {extent}
        %index{number + 1} = add i32 %scaled{number}, %{name}\n"""
    body += "%own = getelementptr i32, ptr %out, i32 %index6\natomicrmw add ptr %own, i32 1 monotonic"
    out = np.zeros(extents, "i4")
    simulated(ir_kernel(body)).launch((11, 9, 7), (5, 3, 2), out)
    assert (out == 1).all()


@pytest.mark.parametrize(
    ("body", "before", "error", "word"),
    [
        ("call void @absent()", "declare void @absent()", LinkError, "absent"),
        ("load i32, ptr @absent", "@absent = external global i32", LinkError, "absent"),
        ("call void @free(i8 0)", "declare void @free(i8)", LinkError, "free"),
        ("call void @llvm.novel()", "declare void @llvm.novel()", UnsupportedError, "llvm.novel"),
        ("uitofp i32 %t to fp128", "", UnsupportedError, "fp128"),
        ("zext i32 %t to i2000", "", LimitError, "i2000"),
    ],
)
def test_refusal_has_a_name_and_a_place(body, before, error, word):
    text = ir_kernel(body, before)
    with pytest.raises(error, match=word) as caught:
        simulated(text)
    assert word in text.splitlines()[caught.value.place.line - 1]
