"""Rotation, unrolling and the promotion of stores: what is done, what is left, and that the turns stay the same."""

import itertools
import re

import pytest

from support.optimising import bodies, gpu, optimised, output_of

DECLARATIONS = """
declare void @effect(i32) nounwind willreturn
declare void @barrier() convergent
declare void @once() noduplicate
"""


def loop(body="call void @effect(i32 %i)", start="0", test="slt i32 %i, %n", step="add nsw i32 %i, 1", **options):
    hint = options.get("hint")
    return f"""define i32 @f(i32 %n, ptr {options.get("noalias", "")} %p, ptr %q) {{
entry:
  {options.get("before", "")}
  br label %head
head:
  %i = phi i32 [{start}, %entry], [%next, %body]
  {options.get("head", "")}
  %stays = icmp {test}
  br i1 %stays, label %body, label %exit
body:
  {body.replace("; ", chr(10))}
  %next = {step}
  br label %head{", !llvm.loop !0" if hint else ""}
exit:
  ret i32 %i
}}
!0 = distinct !{{!0, !1}}
!1 = !{{!"llvm.loop.unroll.{hint or 'enable"'}}}
{DECLARATIONS}"""


def after(passes, text):
    return bodies(optimised(text, passes, gpu()))["f"]


def effects(body):
    return re.findall(r"@effect\(i32 (\S+)\)", body)


def test_a_rotated_loop_has_one_branch_a_turn():
    body = after("loop-rotate simplifycfg", loop(hint='disable"'))
    assert re.search(r"br i1 %\S+, label %body, label %exit, !llvm.loop", body)
    assert body.count("br ") == 2


def test_a_header_with_a_convergent_call_is_not_copied():
    assert after("loop-rotate", loop(head="call void @barrier()")).count("@barrier") == 1


@pytest.mark.parametrize(
    ("shape", "turns", "result"),
    [
        ({"test": "slt i32 %i, 3"}, ["0", "1", "2"], 3),
        ({"start": "16", "test": "sgt i32 %i, 0", "step": "ashr i32 %i, 2"}, ["16", "4", "1"], 0),
        ({"test": "slt i32 %i, 0"}, [], 0),
    ],
)
def test_a_counted_loop_becomes_its_turns(shape, turns, result):
    body = after("loop-unroll-full", loop(**shape))
    assert effects(body) == turns and f"ret i32 {result}" in body and "phi" not in body


@pytest.mark.parametrize(("flags", "tests"), [("nsw", 0), ("", 3)])
def test_a_window_keeps_its_tests_only_if_its_bound_may_wrap(flags, tests):
    text = loop(start="%n", before=f"%end = add {flags} i32 %n, 3", test="slt i32 %i, %end")
    body = after("loop-unroll-full", text)
    assert len(effects(body)) == 3 and body.count("br i1") == tests


@pytest.mark.parametrize(
    "shape",
    [
        {"test": "slt i32 %i, 3", "hint": 'disable"'},
        {"test": "slt i32 %i, 3", "hint": 'count", i32 1'},
        {"test": "slt i32 %i, 1000"},
        {"test": "slt i32 %i, 100000", "hint": 'full"'},
        {"test": "slt i32 %i, 3", "head": "call void @once()"},
        {},
    ],
)
def test_these_loops_are_left(shape):
    assert len(effects(after("loop-rotate loop-unroll", loop(**shape)))) == 1


def test_a_hint_raises_the_budget():
    assert len(effects(after("loop-unroll", loop(test="slt i32 %i, 500", hint='enable"')))) == 500


def test_a_count_that_divides_the_turns_leaves_one_test():
    body = after("loop-rotate simplifycfg loop-unroll", loop(test="slt i32 %i, 64", hint='count", i32 4'))
    assert len(effects(body)) == 4 and body.count("br i1") == 1


def test_a_convergent_call_is_never_put_in_a_remainder():
    assert len(effects(after("loop-rotate loop-unroll", loop(hint='count", i32 4')))) == 4 + 1
    body = after("loop-rotate loop-unroll", loop("call void @barrier()", hint='count", i32 4'))
    assert body.count("@barrier") == 4 and body.count("br i1") == 4 + 1


def test_unrolling_at_run_time_keeps_every_turn_near_the_ends_of_the_range():
    functions, calls = [], []
    shapes = [("slt", 1), ("sle", 3), ("ult", 5), ("ule", 1), ("ne", 1), ("ne", -1), ("sgt", -2), ("uge", -7)]
    for number, (predicate, step) in enumerate(shapes):
        for stride in (step, "%step"):
            name = f"@f{number}{str(stride)[-1]}"
            functions.append(f"""define void {name}(i16 %start, i16 %bound, i16 %step) {{
entry:
  br label %body
body:
  %i = phi i16 [%start, %entry], [%next, %body]
  %turns = phi i32 [0, %entry], [%more, %body]
  %more = add i32 %turns, 1
  %next = add i16 %i, {stride}
  %stays = icmp {predicate} i16 %next, %bound
  br i1 %stays, label %body, label %exit, !llvm.loop !0
exit:
  call i32 (ptr, ...) @printf(ptr @format, i32 %more)
  ret void
}}""")
            for bound, distance in itertools.product((-32750, -20, 20, 32750), (-17, -8, -5, -4, -3, -1, 0, 1, 4, 17)):
                calls.append(f"call void {name}(i16 {bound + distance}, i16 {bound}, i16 {step})")
    text = "\n".join([
        '@format = constant [4 x i8] c"%d\\0A\\00"', "declare i32 @printf(ptr, ...)", *functions,
        "define i32 @main() {", *calls, "ret i32 0 }", '!0 = distinct !{!0, !{!"llvm.loop.unroll.count", i32 4}}',
    ])  # fmt: skip
    unrolled = optimised(text, "loop-unroll")
    assert unrolled.count("freeze") >= len(shapes) and output_of(unrolled) == output_of(text)


SUM = "%a = load i32, ptr %p; %at = getelementptr i32, ptr %q, i32 %i; %b = load i32, ptr %at; %s = add i32 %a, %b; "


@pytest.mark.parametrize(
    ("extra", "noalias", "moves"), [("", "noalias", True), ("", "", False), ("call void @barrier()", "noalias", False)]
)
def test_a_sum_stays_in_a_register_unless_another_access_may_see_it(extra, noalias, moves):
    body = after("O3", loop(f"{SUM}store i32 %s, ptr %p; {extra}", noalias=noalias))
    [turn] = re.findall(r"(?ms)^body:.*?br i1", body)
    assert ("store" not in turn) == moves and body.count("store") == 1


def test_a_loop_may_take_its_bound_from_one_that_is_unrolled_with_it():
    def turns(name, source, bound, target, hint):
        return f"""{name}:
  %{name}.i = phi i32 [0, %{source}], [%{name}.next, %{name}]
  call i32 (ptr, ...) @printf(ptr @format, i32 %{name}.i)
  %{name}.next = add i32 %{name}.i, 1
  %{name}.stays = icmp slt i32 %{name}.next, {bound}
  br i1 %{name}.stays, label %{name}, label %{target}, !llvm.loop !{hint}"""

    loops = [turns("a", "entry", "%bound", "b", 0), turns("b", "a", "%a.next", "c", 1)]
    loops.append(turns("c", "b", "%b.next", "exit", 2))
    text = "\n".join([
        '@format = constant [4 x i8] c"%d\\0A\\00"', "declare i32 @printf(ptr, ...)", "define i32 @main(i32 %count) {",
        "entry:", "%bound = add i32 %count, 5", "br label %a", *loops, "exit:", "ret i32 0 }",
        *[f'!{n} = distinct !{{!{n}, !{{!"llvm.loop.unroll.count", i32 2}}}}' for n in range(3)],
    ])  # fmt: skip
    unrolled = optimised(text, "loop-unroll")
    assert unrolled.count("@printf(ptr @format") == 3 * 3 and output_of(unrolled) == output_of(text)
