"""Known bits hold for every input."""

import contextlib
import itertools
import random

from support.evaluator import UndefinedBehaviourError, evaluate
from support.optimising import parsed
from treadle.analysis.known_bits import is_non_negative, known_bits

OPERATORS = "add|add nsw|sub|mul|mul nsw|udiv|sdiv|urem|srem|shl|shl nsw|lshr|ashr|and|or|xor|umin|umax|smin|smax"


def test_every_operator_on_partly_known_operands():
    rng, text = random.Random(1), ""
    for number, name in enumerate(OPERATORS.split("|") * 12):
        masks = [rng.randrange(16) for _ in range(2)] + [rng.randrange(16) & rng.randrange(16) for _ in range(2)]
        right = rng.choice(["%d", "%d", rng.randrange(4)])
        step = f"call i4 @llvm.{name}.i4(i4 %c, i4 {right})" if name[1:] in ("min", "max") else f"{name} i4 %c, {right}"
        text += f"""define i6 @f{number}(i4 %x, i4 %y) {{
  %a = and i4 %x, {masks[0]}\n  %b = and i4 %y, {masks[1]}\n  %c = or i4 %a, {masks[2]}\n  %d = or i4 %b, {masks[3]}
  %e = {step}\n  %r = {rng.choice("sz")}ext i4 %e to i6\n  ret i6 %r\n}}\n"""
    text += "".join(f"declare i4 @llvm.{name}.i4(i4, i4)\n" for name in ("umin", "umax", "smin", "smax"))
    informative = 0
    for function in parsed(text).definitions():
        zeros, ones = known_bits(function.entry.terminator.operands[0])
        informative += bool((zeros | ones) & 15)
        for arguments in itertools.product(range(16), repeat=2):
            with contextlib.suppress(UndefinedBehaviourError):
                value = evaluate(function, arguments)
                assert value is None or (not value & zeros and value & ones == ones), function.name
    assert informative > 100


def test_a_counter_is_not_negative_only_if_it_cannot_wrap():
    loop = "define void @{}() {{ e: br label %l  l: %i = phi i8 [0, %e], [%n, %l]  %n = add {} i8 %i, 4  br label %l }}"
    module = parsed(loop.format("f", "nsw") + loop.format("g", ""))
    bounded, wrapping = (function.last.first for function in module.definitions())
    assert is_non_negative(bounded) and known_bits(wrapping) == (3, 0)
