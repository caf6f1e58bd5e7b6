"""Whatever a program does, it is refused, stopped or served, and the runtime never fails. `make fuzz` tries more."""

import os
import random

import pytest

import treadle
from support.pexes import CALLS, OUT, Word, host_calls, program, run

CASES = int(os.environ.get("TREADLE_FUZZ_CASES", "150"))
BODY = """
  %buffer = alloca i8, i32 1024, align 8
  %turn = call i32 @llvm.nacl.setjmp(ptr %buffer)
  %wide = sext i32 %turn to i64
  %ratio = sdiv i64 1000, 7
  %sum = add i64 %wide, %ratio
  %real = sitofp i64 %sum to float
  %lanes = insertelement <4 x float> undef, float %real, i32 1
  %whole = fptoui <4 x float> %lanes to <4 x i32>
  %lane = extractelement <4 x i32> %whole, i32 1
  %size = lshr i32 %lane, %argc
  %copy = alloca i8, i32 %size
  call void @llvm.memcpy.p0.p0.i32(ptr %copy, ptr %buffer, i32 %size, i1 false)
  switch i32 %turn, label %done [ i32 0, label %again  i32 1, label %again  i32 2, label %again  i32 3, label %again ]
again:
  %next = add i32 %turn, 1
  call void @llvm.nacl.longjmp(ptr %buffer, i32 %next)
  unreachable
done:
  ret i32 %turn"""


@pytest.mark.fuzz
def test_mutated_programs():
    original = program(BODY, "declare i32 @llvm.nacl.setjmp(ptr)\ndeclare void @llvm.nacl.longjmp(ptr, i32)")
    assert run(original).status == 4
    outcomes = set()
    for seed in range(CASES):
        generator, data = random.Random(seed), bytearray(original)
        data[generator.randrange(16, len(data))] ^= 1 << generator.randrange(8)
        try:
            result = run(bytes(data), level=generator.choice([0, 2]), timeout=0.2, memory=1 << 24)
        except treadle.TreadleError:
            outcomes.add("refused")
        else:
            assert "by a signal" not in result.message, seed
            outcomes.add("ran")
    assert outcomes == {"refused", "ran"}


@pytest.mark.fuzz
def test_host_calls_with_any_arguments(tmp_path):
    """Left out are the calls that would wait, end the program, or take away the means to report."""
    barred = "exit thread_exit thread_create nanosleep wait_abs close dup2 seek write mmap munmap mprotect tls_get"
    names = [name for name in CALLS if name not in barred.split()]
    values = [0, 1, 3, 3, 4, 0o102, 0o777, 2**31 - 1, -(2**31), -1, 65535, OUT, OUT, Word(0), b"a", b"a", b"b", b"a/b"]
    values += [b"", b".", b"\xff" * 8 + b"\0" * 24, b"x" * 300]
    for seed in range(CASES // 50):
        generator, folder = random.Random(seed), tmp_path / str(seed)
        folder.mkdir()
        calls = [("open", b".", 0, 0, OUT)]
        for name in generator.choices(names, k=100):
            arguments = generator.choices(values, k=CALLS[name][2])
            calls.append((name, *arguments[:-1], -1) if name.endswith("truncate") else (name, *arguments))
        answers = host_calls(*calls, folder=folder)
        assert len(answers) == len(calls) and len({answer.errno for answer in answers}) > 3
