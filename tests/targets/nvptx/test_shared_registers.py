"""Tied operands, the results of calls and phis share registers, but never while both are needed."""

import itertools
import re

import numpy as np
import pytest

import treadle
from support.nvptx import checked_ptx
from support.simulating import ir_kernel, words_of

STEP = '"add.u32 $0, $0, $4; xor.b32 $1, $1, $0; add.u32 $1, $1, $4;", "=r,=r,0,1,r"'


def loop(inputs, carried, kept, is_inverted=False):
    """Each turn gives three of its values to assembly, and two to the next. One is used after the last turn."""
    test, targets = ("uge", "label %end, label %loop") if is_inverted else ("ult", "label %loop, label %end")
    return ir_kernel(f"""br label %loop
      loop: %x = phi i32 [%t, %entry], [%{carried[0]}, %loop]
        %y = phi i32 [100, %entry], [%{carried[1]}, %loop]
        %i = phi i32 [0, %entry], [%next, %loop]
        %both = call {{i32, i32}} asm {STEP}({", ".join(f"i32 %{name}" for name in inputs)})
        %a = extractvalue {{i32, i32}} %both, 0
        %b = extractvalue {{i32, i32}} %both, 1
        %next = add i32 %i, 1
        %c = icmp {test} i32 %next, %t
        br i1 %c, {targets}
      end: store i32 %{kept}, ptr %at""")


def expected(inputs, carried, kept, t):
    values = {"x": t, "y": 100}
    for values["i"] in range(max(t, 1)):
        first, second, third = (values[name] for name in inputs)
        values["a"], values["b"] = (first + third) % 2**32, ((second ^ first + third) + third) % 2**32
        result = values[kept]
        values["x"], values["y"] = values[carried[0]], values[carried[1]]
    return result


@pytest.mark.parametrize("inputs", ["xyi", "yxi", "xxy", "xyx"])
@pytest.mark.parametrize("carried", ["ab", "ba", "yx", "ax", "bb", "yb"])
def test_assembly_carries_its_values_round_a_loop(inputs, carried):
    for kept, is_inverted in zip("xyab", itertools.cycle([False, True, True]), strict=False):
        found = words_of(treadle.compile(loop(inputs, carried, kept, is_inverted), target="sm_90"), threads=6)
        assert found[:6].view(np.uint32).tolist() == [expected(inputs, carried, kept, t) for t in range(6)], kept


def turn_of(ptx):
    return re.search(r"(?s)(\$L\w+):(.*)bra \1;", ptx)[2]


def test_accumulators_are_never_copied():
    assert "mov" not in turn_of(checked_ptx(loop("xyi", "ab", "b")))


@pytest.mark.parametrize("is_inverted", [False, True])
def test_a_move_before_the_jump_back_is_guarded_only_if_the_exit_needs_the_old_value(is_inverted):
    guarded = [re.findall(r"@\S+ mov", turn_of(checked_ptx(loop("xyi", "yx", kept, is_inverted)))) for kept in "ax"]
    assert [len(each) for each in guarded] == [0, 1]


def test_the_condition_of_the_jump_back_may_be_a_phi_that_the_jump_changes():
    text = ir_kernel("""%is_odd = trunc i32 %t to i1
      br label %loop
      loop: %stays = phi i1 [%is_odd, %entry], [%then, %loop]
        %then = phi i1 [true, %entry], [false, %loop]
        %i = phi i32 [0, %entry], [%next, %loop]
        %next = add i32 %i, 1
        br i1 %stays, label %loop, label %end
      end: store i32 %i, ptr %at""")
    assert words_of(treadle.parse(checked_ptx(text)))[:4].tolist() == [0, 2, 0, 2]


def test_a_switch_that_changes_one_of_many_variables_has_few_moves():
    count = 30
    lines = [f"%r{n} = alloca i32  store i32 {n + 1}, ptr %r{n}" for n in range(count)]
    lines += ["%place = alloca ptr  store ptr %at, ptr %place  br label %head"]
    lines += ["head: %p = load ptr, ptr %place  %code = load i32, ptr %p"]
    lines += ["%q = getelementptr i32, ptr %p, i32 1  store ptr %q, ptr %place"]
    lines += [f"switch i32 %code, label %end [{' '.join(f'i32 {n}, label %c{n}' for n in range(count))}]"]
    for n in range(count):
        lines += [f"c{n}: %x{n} = load i32, ptr %r{(n + 1) % count}  %y{n} = mul i32 %x{n}, {n + 2}"]
        lines += [f"store i32 %y{n}, ptr %r{n}  br label %head"]
    lines += [f"end: %v = load i32, ptr %r{count - 1}  %to = getelementptr i32, ptr %at, i32 64  store i32 %v, ptr %to"]
    program = treadle.compile(ir_kernel("\n".join(lines)), target="sm_90")
    assert program.text.count("mov.") <= 4 * count
    assert words_of(program, threads=3)[64:67].tolist() == [2 * 2 * 31, 31, 31]


@pytest.mark.parametrize(("widening", "n"), [("sext", -3), ("zext", 2)])
@pytest.mark.parametrize("words", [1, 3])
def test_a_narrow_index_is_scaled_once_for_two_arrays(widening, n, words):
    body = f"""%i = {widening} i32 %n to i64
      %from = getelementptr [{words} x i32], ptr %far, i64 %i
      %to = getelementptr [{words} x i32], ptr %near, i64 %i
      %v = load i32, ptr %from
      store i32 %v, ptr %to"""
    bases = "%far = getelementptr i32, ptr %at, i32 100  %near = getelementptr i32, ptr %at, i32 20\n"
    ptx = checked_ptx(ir_kernel(bases + body, parameters="ptr %out, i32 %n"))
    assert "mad.wide" not in ptx and ptx.count("mul.wide") == 2  # the other is the thread's own
    assert words_of(treadle.parse(ptx), np.int32(n), threads=1)[20 + n * words] == 100 + n * words
