"""Control flow: what is simplified, the forms of loops, and what convergent operations forbid."""

import pytest

from support.optimising import bodies, gpu, optimised, parsed, run_passes
from support.random_programs import random_program
from treadle.analysis.loops import loops_of
from treadle.passes.utilities.ssa import use_point

DECLARATIONS = """
declare void @effect(i32)
declare i32 @vote() convergent nounwind willreturn memory(none)
declare void @llvm.nvvm.barrier.cta.sync.aligned.all(i32)
"""


def after(passes, body):
    text = f"define i32 @f(i32 %x, i32 %y, i1 %c) {{\nentry:\n{body.replace('; ', chr(10))}\n}}"
    return bodies(optimised(text + DECLARATIONS, passes, gpu()))["f"]


CLEANUP = (
    "br i1 %c, label %a, label %b; a:; call void @effect(i32 1); br label %m; b:; call void @effect(i32 2); "
    "br label %m; m:; %to = phi i32 [0, %a], [4, %b]; {}; switch i32 %to, label %u [i32 0, label %p i32 4, label %q]; "
    "p:; call void @effect(i32 3); ret i32 %x; q:; ret i32 %y; u:; unreachable"
)


def test_a_cleanup_destination_is_threaded_away():
    body = after("simplifycfg", CLEANUP.format(""))
    assert "phi" not in body and body.count("br ") == 1


@pytest.mark.parametrize("call", ["call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)", "%v = call i32 @vote()"])
def test_a_convergent_call_is_not_copied(call):
    body = after("simplifycfg", CLEANUP.format(call))
    assert body.count(call.partition("call ")[2]) == 1 and "phi" in body


def test_a_convergent_call_is_not_moved_or_merged_across_a_branch():
    body = "%a = call i32 @vote(); br i1 %c, label %t, label %e; t:; %b = call i32 @vote(); br label %e; e:; "
    body = after("O3", body + "%r = phi i32 [%a, %entry], [%b, %t]; ret i32 %r")
    assert body.index("%a = call") < body.index("br i1") < body.index("%b = call")


@pytest.mark.parametrize(("operator", "is_converted"), [("add nsw", True), ("sdiv", False)])
def test_only_harmless_arms_become_selects(operator, is_converted):
    arm = f"br i1 %c, label %t, label %e; t:; %v = {operator} i32 %x, %y; br label %e; e:; "
    assert ("select" in after("simplifycfg", arm + "%r = phi i32 [%v, %t], [0, %entry]; ret i32 %r")) == is_converted


def test_two_tests_become_one_that_hides_poison():
    body = "br i1 %c, label %t, label %e; t:; %d = icmp eq i32 %x, %y; br i1 %d, label %u, label %e; "
    body = after("simplifycfg", body + "u:; call void @effect(i32 0); br label %e; e:; ret i32 0")
    assert "select i1 %c, i1 %d, i1 false" in body and body.count("br i1") == 1


def test_a_tested_condition_is_known():
    body = "%a = icmp slt i32 %x, %y; br i1 %a, label %t, label %e; t:; %b = icmp sge i32 %x, %y; "
    assert "ret i32 0" in after("gvn instcombine", body + "%r = zext i1 %b to i32; ret i32 %r; e:; ret i32 5")


def test_a_constant_survives_a_loop_that_could_only_change_it_if_it_changed():
    body = (
        "br label %l; l:; %v = phi i32 [1, %entry], [%w, %m]; %t = icmp ne i32 %v, 1; br i1 %t, label %z, label %m; "
        "z:; br label %m; m:; %w = phi i32 [2, %z], [%v, %l]; br i1 %c, label %l, label %e; e:; ret i32 %w"
    )
    assert "ret i32 1" in after("sccp", body)


def test_a_cycle_of_dead_phis_goes():
    body = "br label %l; l:; %i = phi i32 [0, %entry], [%n, %l]; %n = add i32 %i, 1; br i1 %c, label %l, label %e; e:; "
    assert "phi" not in after("dce", body + "ret i32 0")


def test_unreachable_code_that_uses_itself_is_harmless():
    body = "ret i32 0; l:; %a = add i32 %a, 1; %p = getelementptr i8, ptr %p, i32 1; store i32 %a, ptr %p; br label %l"
    for passes in ("instcombine", "gvn", "dse O3", "function-attrs sccp", "licm"):
        assert after(passes, body) == "entry:\n  ret i32 0\n"


def test_exceptions_and_block_addresses_are_left_whole():
    text = """
declare i32 @personality(...)
declare void @throws()
define ptr @f(i1 %c) personality ptr @personality {
  %slot = alloca ptr
  store ptr blockaddress(@f, %never), ptr %slot
  invoke void @throws() to label %next unwind label %pad
next:
  store ptr blockaddress(@f, %end), ptr %slot
  invoke void @throws() to label %end unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } cleanup
  %where = load ptr, ptr %slot
  indirectbr ptr %where, [label %end]
never:
  br label %end
end:
  ret ptr null
}
"""
    body = bodies(optimised(text, "O3 loop-simplify lcssa sccp"))["f"]
    assert body.count("invoke") == 2 and "alloca" not in body and "never:" in body and "indirectbr" in body


def test_loops_come_out_simplified_and_closed():
    module = run_passes(parsed(random_program(3)), "sroa simplifycfg loop-simplify lcssa", verify=False)
    loops = [loop for function in module.definitions() for loop in loops_of(function).loops]
    assert len(loops) > 10
    for loop in loops:
        assert loop.preheader() is not None and len(loop.latches) == 1
        assert all(loop.contains(source) for block in loop.exits() for source in block.predecessors())
        uses = [use for block in loop.blocks() for inst in block.instructions() for use in inst.uses]
        assert all(loop.contains(use_point(use).block) for use in uses)
