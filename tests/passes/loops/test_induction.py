"""Strength reduction and induction-variable simplification keep what loops do, and make them cheaper."""

import contextlib
import itertools
import os
import random
import re

import pytest

import treadle
from support.cases import check_case
from support.evaluator import UndefinedBehaviourError
from support.optimising import bodies, gpu, optimised, output_of, parsed, run_passes
from support.oracles import CASES, assemble, llvm_print
from support.random_loops import TooLongError, array_loops, counted_loop, interpret
from treadle.analysis.loops import loops_of
from treadle.analysis.target_info import TargetInfo
from treadle.formats.llvm.printer import print_module
from treadle.targets.amdgpu.info import AmdgpuInfo
from treadle.targets.x86_64.info import X86Info

SEEDS = int(os.environ.get("TREADLE_FUZZ_CASES", "150")) // 2
TARGETS = [X86Info(), TargetInfo(), gpu(), AmdgpuInfo()]


def check_refines(text, passes, target, inputs):
    """The new function does what the old one did, wherever that was defined. Gives its text."""
    before, module = parsed(text).function("f"), run_passes(parsed(text), passes, target)
    after, result = module.function("f"), print_module(module)
    loops_of(before), loops_of(after)
    for arguments in inputs:
        try:
            value, trace = interpret(before, arguments)
        except (UndefinedBehaviourError, TooLongError):
            continue
        try:
            got, accesses = interpret(after, arguments, 1000)
            assert all(old in (None, new) for old, new in zip([value, *trace], [got, *accesses], strict=True))
        except Exception as error:
            error.add_note(f"{passes} on {arguments}\n{text}\n{result}")
            raise
    return result


@pytest.mark.parametrize("passes", ["loop-reduce", "indvars"])
@pytest.mark.fuzz
def test_loops_over_arrays_make_the_same_accesses(passes):
    changed = []
    for seed in range(SEEDS):
        rng, text = random.Random(seed), array_loops(seed)
        size = 1 << int(re.match(r"define i(\d+)", text)[1])
        edges = [0, 1, 2, 5, size - 1, size - 3, size // 2 - 4, size // 2 + 3]
        inputs = [[1 << 40, 3 << 41, rng.choice(edges), rng.randrange(1, 5), rng.choice(edges)] for _ in range(6)]
        result = check_refines(text, passes, TARGETS[seed // 3 % 4], inputs)
        if ("lsr.iv" if passes == "loop-reduce" else "indvars.iv") in result:
            changed.append(re.sub(r"(?m)^(declare|attributes|source_).*", "", result.replace("@f(", f"@f{seed}(")))
    assert len(changed) > SEEDS // (4 if passes == "loop-reduce" else 100)
    llvm_print(re.sub(r" #\d+", "", "".join(changed)))


@pytest.mark.fuzz
@pytest.mark.parametrize("passes", ["loop-reduce", "indvars"])
def test_narrow_loops_with_any_test_and_flags_give_the_same_result(passes):
    for seed in range(SEEDS):
        rng = random.Random(seed)
        inputs = [[rng.randrange(16) for _ in range(3)] for _ in range(16)]
        check_refines(counted_loop(seed), passes, TARGETS[seed % 4], inputs)


def stays_near(text):
    """Whether, on the arguments below, its addresses are close to `p`, and what it loads cannot move them."""
    function, addresses = parsed(text).function("f"), []
    loops_of(function)

    def watch(inst, known, _):
        if inst.type.is_pointer:
            addresses.append(known[inst])

    if "load" in text:
        return False
    with contextlib.suppress(UndefinedBehaviourError, TooLongError):
        result, trace = interpret(function, [1 << 20, (1 << 20) + 512, 2, 3, 1], watch=watch)
        return None not in [result, *trace] and all(at and abs(at - (1 << 20)) < 4000 for at in addresses)
    return False


@pytest.mark.slow
def test_reduced_loops_print_the_same_under_lli():
    seeds = range(30)
    calls = "".join(
        f"  %r{seed} = call i64 @f{seed}(ptr %p, ptr %q, i64 2, i64 3, i64 1)\n  call void @show(i64 %r{seed})\n"
        for seed in seeds
    )
    texts = (array_loops(seed, "f", 64, ["", "", " nsw"]) for seed in itertools.count())
    functions = [
        text.replace("@f(", f"@f{seed}(") for seed, text in zip(seeds, filter(stays_near, texts), strict=False)
    ]
    program = f"""@memory = global [1024 x i64] zeroinitializer
@format = constant [9 x i8] c"%ld %ld\\0A\\00"
declare i32 @printf(ptr, ...)
{"".join(functions)}
define void @show(i64 %result) {{
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i64 [ 0, %entry ], [ %more, %loop ]
  %at = getelementptr inbounds i64, ptr @memory, i64 %i
  %word = load i64, ptr %at
  %mixed = mul i64 %sum, 31
  %more = add i64 %mixed, %word
  %next = add nsw i64 %i, 1
  %go = icmp slt i64 %next, 1024
  br i1 %go, label %loop, label %done
done:
  call i32 (ptr, ...) @printf(ptr @format, i64 %result, i64 %more)
  ret void
}}
define i32 @main() {{
  %p = getelementptr i8, ptr @memory, i64 4096
  %q = getelementptr i8, ptr %p, i64 512
{calls}  ret i32 0
}}
"""
    expected = output_of(program)
    assert len(set(expected.splitlines())) > 20
    for target in TARGETS[:3]:
        assert output_of(optimised(program, "indvars loop-reduce", target)) == expected


@pytest.mark.parametrize("name", ["gemv_int8", "wave3d", "lsr-eight-arrays"])
def test_reduced_kernels_give_their_known_answers(name):
    folder = next(CASES.glob(f"*/{name}*/"))
    module = run_passes(treadle.load(sorted(folder.glob("*.ll"))[0]), "O3 indvars loop-reduce", gpu())
    check_case(module, folder)


def test_a_gpu_loop_is_left_alone_where_reducing_it_takes_more_registers():
    text = (CASES / "edges/lsr-eight-arrays/input.ll").read_text()

    def registers(source):
        ptx = treadle.compile(parsed(source), target="sm_80", opt_level=0).text
        return int(re.search(r"Used (\d+) registers", assemble(ptx))[1])

    assert registers(optimised(text, "loop-reduce", gpu())) <= registers(text)
    assert "phi ptr" not in optimised(text, "loop-reduce", gpu())
    assert " mul " not in loop_of(optimised(text, "loop-reduce", X86Info()))


def loop(body, type="i32", start="0", test="slt", before="", after="ret void", result="void", phis=""):
    return f"""{before}
define {result} @f(ptr %p, {type} %n, {type} %s) {{
entry:
  %enter = icmp sgt {type} %n, 0
  br i1 %enter, label %loop, label %skip
loop:
  %i = phi {type} [ {start}, %entry ], [ %next, %loop ]
  {phis}
  {body}
  %next = add nsw {type} %i, 1
  %go = icmp {test} {type} %next, %n
  br i1 %go, label %loop, label %done
done:
  {after}
skip:
  unreachable
}}
"""


def loop_of(text):
    return re.search(r"(?ms)^loop:.*?^  br ", text)[0]


COLUMN = """%row = mul nsw i32 %i, %s
  %wide = sext i32 %row to i64
  %at = getelementptr inbounds float, ptr %p, i64 %wide
  store float 0.0, ptr %at"""


def test_a_column_is_walked_by_a_pointer():
    body = loop_of(optimised(loop(COLUMN), "loop-reduce", X86Info()))
    assert "phi ptr" in body and not re.search(r"mul|shl|sext", body)


def test_the_exit_test_moves_to_the_pointer_and_the_counter_goes():
    text = loop("%at = getelementptr inbounds [3 x i32], ptr %p, i64 %i\n  store i32 0, ptr %at", "i64")
    body = loop_of(optimised(text, "loop-reduce", X86Info()))
    assert body.count("phi") == 1 and "icmp ne ptr" in body


def test_pointers_of_two_widths_each_get_a_counter():
    layout = 'target datalayout = "p3:32:32"\n@tile = external addrspace(3) global [512 x float]'
    more = "\n  %x = mul nsw i32 %i, %n\n  %to = getelementptr float, ptr addrspace(3) @tile, i32 %x"
    text = loop(COLUMN + more + "\n  store float 1.0, ptr addrspace(3) %to", before=layout, start="%lane")
    text = text.replace("entry:", "entry:\n  %lane = load i32, ptr %p").replace("%row to", "%cell to")
    text = text.replace("%wide =", "%cell = add nsw i32 %row, %lane\n  %wide =")
    result = optimised(text.replace("define void", "define amdgpu_kernel void"), "loop-reduce", AmdgpuInfo())
    assert "phi ptr addrspace(3)" in result and "phi ptr [" in result and "ptrtoint" not in result
    assert not re.search(r"mul|shl|ext|trunc ", loop_of(result).replace("next", ""))


def test_a_wider_counter_is_truncated_only_where_that_is_free():
    body = "store volatile i64 %i, ptr %p\n  store volatile i32 %j, ptr %p\n  %more = add i32 %j, 1"
    text = loop(body, "i64", phis="%j = phi i32 [ 0, %entry ], [ %more, %loop ]")
    for passes in ("loop-reduce", "indvars"):
        assert loop_of(optimised(text, passes, X86Info())).count("phi") == 1
        assert loop_of(optimised(text, passes, TargetInfo())).count("phi") == 2


def test_non_integral_pointers_are_left_alone():
    text = loop(COLUMN, before='target datalayout = "ni:1"').replace("ptr", "ptr addrspace(1)")
    text = text.replace("getelementptr addrspace(1)", "getelementptr")
    assert "phi ptr" not in optimised(text, "indvars loop-reduce", X86Info())


def test_a_counter_is_widened_on_a_cpu_and_not_on_a_gpu():
    text = loop("%wide = sext i32 %i to i64\n  store volatile i64 %wide, ptr %p")
    assert "sext" not in loop_of(optimised(text, "indvars", X86Info()))
    assert "phi i64" not in optimised(text, "indvars", gpu())


def test_a_sum_of_counters_becomes_a_formula_and_its_loop_goes():
    phis = "%sum = phi i32 [ 0, %entry ], [ %more, %loop ]"
    text = loop("%more = add i32 %sum, %i", after="ret i32 %more", result="i32", phis=phis)
    function = parsed(optimised(text, "indvars")).function("f")
    assert not loops_of(function).loops
    for n in (1, 2, 100, 100_001):
        assert interpret(function, [0, n, 0])[0] == sum(range(n)) % (1 << 32)


def test_a_loop_that_may_not_end_stays():
    text = loop("").replace("add nsw i32 %i, 1", "add i32 %i, %s")
    assert "phi" in optimised(text, "indvars")
    assert "phi" not in optimised(text.replace("%s) {", "%s) mustprogress {"), "indvars")


def test_ranges_decide_comparisons_and_remainders():
    body = """%inside = icmp slt i32 %i, %n
  %negative = icmp slt i32 %i, 0
  %open = icmp slt i32 %i, %s
  %rest = srem i32 %i, %n
  store volatile i1 %inside, ptr %p
  store volatile i1 %negative, ptr %p
  store volatile i1 %open, ptr %p
  store volatile i32 %rest, ptr %p"""
    result = bodies(optimised(loop(body), "indvars"))["f"]
    assert re.findall(r"store volatile i\d+ (\S+),", result) == ["true", "false", "%open", "%i"]


def test_a_pointers_scaled_step_is_computed_before_the_loop():
    body = "store float 0.0, ptr %at\n  %on = getelementptr inbounds float, ptr %at, i64 %s"
    text = loop(body, "i64", phis="%at = phi ptr [ %p, %entry ], [ %on, %loop ]")
    assert not re.search(r"shl|getelementptr inbounds float", loop_of(optimised(text, "loop-reduce", X86Info())))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(
            loop(COLUMN.replace("sext i32 %row", "trunc i512 %row").replace("i32", "i512"), "i512"), id="huge"
        ),
        pytest.param(
            loop(COLUMN + "\n  br label %middle\nmiddle:\n  %k = phi i32 [ %i, %loop ], [ 1, %entry ]")
            .replace("label %skip", "label %middle")
            .replace("%next, %loop", "%next, %middle")
            .replace("add nsw i32 %i", "add nsw i32 %k")
            .replace("skip:\n  unreachable\n", ""),
            id="irreducible",
        ),
    ],
)
def test_what_is_not_understood_is_left_alone(text):
    result = optimised(text, "indvars loop-reduce", X86Info())
    assert " mul " in loop_of(result) and ".iv" not in result


def test_nothing_is_put_before_an_exception_pad():
    text = """declare void @g(i64)
declare i32 @__CxxFrameHandler3(...)
define void @f(i64 %s) personality ptr @__CxxFrameHandler3 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %latch ]
  %x = mul i64 %i, %s
  invoke void @g(i64 %x) to label %latch unwind label %dispatch
latch:
  %next = add i64 %i, 1
  br label %loop
dispatch:
  %seen = phi i64 [ %x, %loop ]
  %switch = catchswitch within none [label %handler] unwind to caller
handler:
  %pad = catchpad within %switch []
  call void @g(i64 %seen) [ "funclet"(token %pad) ]
  unreachable
}
"""
    assert re.search(r"%seen = phi.*\n  %switch = catchswitch", optimised(text, "indvars loop-reduce", X86Info()))
