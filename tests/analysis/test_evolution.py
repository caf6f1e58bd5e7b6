"""Scalar evolution against running the loop: every expression, range and trip count, at narrow widths."""

import math
import os
import random
import re

import pytest

from support.evaluator import UndefinedBehaviourError, signed
from support.optimising import parsed
from support.oracles import attempt
from support.random_loops import TooLongError, counted_loop, interpret
from treadle.analysis.evolution import Evolution
from treadle.analysis.evolution import expressions as ex
from treadle.analysis.loops import loops_of
from treadle.analysis.verifier import verify_module
from treadle.errors import InvalidIRError
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.passes.loops.print_evolution import describe_evolution
from treadle.passes.utilities.evolution_expander import EvolutionExpander

SEEDS = int(os.environ.get("TREADLE_FUZZ_CASES", "200"))


def value_of(expr, known, visits):
    """An expression's meaning, or None if a value in it is poison."""
    kind = expr.kind
    if kind == ex.CONSTANT:
        return expr.unsigned
    if kind == ex.UNKNOWN:
        return known[expr.value]
    if kind == ex.RECURRENCE:
        header = expr.loop.header
        parts = [value_of(expr.step, known, {**visits, header: n}) for n in range(visits[header])]
        parts.append(value_of(expr.start, known, visits))
    else:
        parts = [value_of(operand, known, visits) for operand in expr.operands]
    if None in parts:
        return 0 if kind == ex.UMIN_SEQ and 0 in parts[: parts.index(None)] else None
    if kind in (ex.SEXT, ex.SMAX, ex.SMIN):
        parts = [signed(part, expr.operands[0].bits) for part in parts]
    if kind == ex.UDIV:
        return parts[0] // max(parts[1], 1)
    combine = {ex.PRODUCT: math.prod, ex.SMAX: max, ex.UMAX: max, ex.SMIN: min, ex.UMIN: min, ex.UMIN_SEQ: min}
    return combine.get(kind, sum)(parts) % (1 << expr.bits)


def check_loop(text, rng, bits):
    """Whether it was counted."""
    module = parsed(text)
    function = module.function("f")
    evolution, (loop,) = Evolution(function), loops_of(function).loops
    values = [inst for inst in function.instructions() if inst.type.is_int]
    for inst in rng.sample(values, rng.choice([0, len(values)])):  # the order of the questions must not matter
        evolution.of(inst)
    count, most = evolution.backedge_count(loop), evolution.max_backedge_count(loop)
    exprs = {inst: evolution.of(inst) for inst in values}
    ranges = {
        inst: [evolution.guards(inst.block).bounds(expr, sign) for sign in (False, True)]
        for inst, expr in exprs.items()
    }
    last = evolution.seen_from(exprs[values[-1]], None)
    end = loop.preheader().terminator
    expanded = None if count is None else EvolutionExpander(evolution).expand(count, end)
    verify_module(module)
    original = parsed(text).function("f")
    loops_of(original)
    for _ in range(24):
        arguments = [rng.randrange(1 << bits) for _ in range(3)]
        try:
            result = interpret(original, arguments, 8 << bits)[0]
        except UndefinedBehaviourError:
            continue
        except TooLongError:
            assert "mustprogress" in text or most is None or most > 3 << bits, arguments
            continue
        state = {}
        defined = defined_values(original, arguments)

        def watch(inst, known, visits, state=state, defined=defined, arguments=arguments):
            state.update(known=known, visits=visits)
            if inst in exprs and defined.pop(0):
                value, ((low, high), (least, greatest)) = known[inst], ranges[inst]
                assert value == value_of(exprs[inst], known, visits), (inst.name, arguments)
                assert low <= value <= high and least <= signed(value, inst.type.bits) <= greatest, (
                    inst.name,
                    arguments,
                )

        interpret(function, arguments, 8 << bits, watch)
        known, visits = state["known"], state["visits"]
        if loop.header in visits:
            taken = visits[loop.header]
            assert most is None or taken <= most, arguments
            if count is not None:
                assert taken == value_of(count, known, visits), arguments
                assert taken == (expanded.unsigned if isinstance(expanded, ConstantInt) else known[expanded]), arguments
            assert result is None or result == value_of(last, known, visits), arguments
    return count is not None


def defined_values(function, arguments):
    """For each integer that a run computes, whether it is not poison."""
    found = []
    interpret(function, arguments, 1 << 12, lambda inst, known, _: inst.type.is_int and found.append(known[inst]))
    return [value is not None for value in found]


@pytest.mark.fuzz
def test_expressions_ranges_and_counts_agree_with_running_the_loop():
    counted = 0
    for seed in range(SEEDS):
        bits = 3 + seed % 2
        text = counted_loop(seed, bits)
        try:
            counted += check_loop(text, random.Random(seed), bits)
        except AssertionError as error:
            error.add_note(f"seed {seed}\n{text}")
            raise
    assert counted > SEEDS // 8


def simple_loop(start="0", step="add nsw i32 %i, 1", test="slt i32 %next, %n", guard="true", more=""):
    return f"""define void @f(i32 %n, i32 %s, ptr %p) mustprogress {{
entry:
  %enter = {"or i1 true, true" if guard == "true" else "icmp " + guard}
  br i1 %enter, label %loop, label %done
loop:
  %i = phi i32 [ {start}, %entry ], [ %next, %loop ]
  %next = {step}
  {more}
  %go = icmp {test}
  br i1 %go, label %loop, label %done
done:
  ret void
}}
"""


def report_of(text):
    return describe_evolution(parsed(text).function("f"))


def count_in(report):
    found = re.search(r"(?m)^Loop %loop: backedge-taken count is (.*)", report)
    return found and re.sub(r"<n\w+>", "", found[1])


@pytest.mark.parametrize(
    "loop",
    [
        {},
        {"guard": "sgt i32 %n, 0"},
        {"test": "ne i32 %next, %n"},
        {"test": "ult i32 %next, 100", "step": "add i32 %i, 7"},
        {"test": "ne i32 %next, 1", "step": "add i32 %i, 3"},
        {"start": "%n", "step": "add nsw i32 %i, -1", "test": "sgt i32 %i, 0", "guard": "sgt i32 %n, 0"},
        {"start": "256", "step": "lshr i32 %i, 1", "test": "ne i32 %next, 0"},
        {"test": "ne i32 %next, %n", "step": "mul i32 %i, %s"},
    ],
)
def test_counts_are_reported_as_llvm_reports_them(loop):
    text = simple_loop(**loop)
    theirs = attempt("opt-22", "-passes=print<scalar-evolution>", "-disable-output", stdin=text).stderr.decode()
    assert "Determining loop execution counts" in theirs
    assert count_in(report_of(text)) == count_in(theirs)


def test_a_grid_stride_loop_is_counted():
    assert "/u %s" in count_in(report_of(simple_loop(step="add nsw i32 %i, %s")))


def test_an_index_that_cannot_wrap_makes_an_affine_address():
    more = "%x = mul nsw i32 %i, %s\n  %at = getelementptr float, ptr %p, i32 %x"
    assert "{%p,+,(4 * (sext i32 %s to i64))}<%loop>" in report_of(simple_loop(more=more))
    assert "{%p,+," not in report_of(simple_loop(more=more.replace(" nsw", "")))


def test_one_values_flags_say_nothing_of_another_with_the_same_expression():
    more = """%safe = add nsw i32 %i, %s
  %free = add i32 %i, %s
  %a = sext i32 %safe to i64
  %b = sext i32 %free to i64"""
    function = parsed(simple_loop(more=more)).function("f")
    evolution = Evolution(function)
    a, b = [evolution.of(inst) for inst in function.instructions() if inst.opcode == op.SEXT]
    assert (a.kind, b.kind) == (ex.RECURRENCE, ex.SEXT)


def test_a_pointer_is_never_extended_truncated_or_scaled():
    function = parsed(simple_loop()).function("f")
    evolution = Evolution(function)
    pointer = evolution.offset(evolution.of(function.arguments[2]), 4)
    assert pointer.is_pointer
    for refused, words in [
        (lambda: evolution.extend(pointer, 128, True), "extended"),
        (lambda: evolution.extension(pointer, 128, False), "extended"),
        (lambda: evolution.truncate(pointer, 32), "truncated"),
        (lambda: evolution.scale(pointer, 2), "multiplied"),
        (lambda: evolution.add(pointer, pointer), "added"),
    ]:
        with pytest.raises(InvalidIRError, match=words):
            refused()


@pytest.mark.parametrize("link", ["add nsw i32 %x{0}, 1", "mul i32 %x{0}, %x{0}", "udiv i32 %x{0}, %s"])
def test_a_long_chain_needs_no_deep_recursion(link):
    chain = "\n  ".join(f"%x{n + 1} = {link.format(n)}" for n in range(3000))
    function = parsed(simple_loop(more=f"%x0 = add i32 %i, %s\n  {chain}", test="slt i32 %x3000, %n")).function("f")
    evolution, (loop,) = Evolution(function), loops_of(function).loops
    assert (evolution.backedge_count(loop) is not None) == link.startswith("add")
    assert max(expr.size for expr in evolution.known.values()) <= ex.MAX_SIZE
