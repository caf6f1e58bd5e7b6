"""Whole programs print what LLVM's code for them prints."""

import os
import random

import pytest

import treadle
from support.csmith import csmith_program
from support.native import clang_ir, clang_object, llc, output, translate
from support.oracles import CASES
from support.random_programs import random_program

CSMITH_CASES = int(os.environ.get("TREADLE_FUZZ_CASES", "150")) // 50
PROGRAMS = sorted(CASES.glob("native/*.c"))


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_c_programs(path):
    source = path.read_text()
    plain = clang_ir(source, "-DTURNS=1", "-O2", "-Xclang", "-disable-llvm-passes")
    want = output(clang_object(source, "-DTURNS=1", "-O2"))
    assert output(translate(plain, 0)) == want
    assert output(treadle.compile(plain, "x86-64").data) == want
    assert output(translate(clang_ir(source, "-DTURNS=1", "-O2", "-fPIC"))) == want


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(1, 1 + CSMITH_CASES))
def test_csmith_programs(seed, tmp_path):
    text, want = csmith_program(seed, tmp_path)
    for level in (0, 3):
        assert output(treadle.compile(text, "x86-64", opt_level=level).data) == want


def test_a_square_root_still_sets_errno():
    source = """#include <errno.h>
    int printf(const char *, ...); double sqrt(double); volatile double x = 6.25;
    int main() {
      for (double kept = x * 3; x > -9; x -= 10) {
        errno = 0; double y = sqrt(x); printf("%d %g ", errno, y == y ? y : kept);
      }
    }"""
    assert output(translate(clang_ir(source, "-O1"))) == "0 2.5 33 18.75 "


def test_random_control_flow():
    text = random_program(3)
    assert output(translate(text)) == output(llc(text))


def crowded_step(rng, t, new, left, right):
    kind = rng.choice(["fadd", "fsub"] if t == "double" else ["add", "sub", "xor", "mul", "shl", "urem", "load"])
    call = "call i32 @getpid()\n" if rng.random() < 0.1 else ""
    if kind == "load" and t == "i64":
        place = f"{new}.i = and i64 {right}, 3\n{new}.p = getelementptr i64, ptr %table, i64 {new}.i"
        return f"{place}\n{new} = load i64, ptr {new}.p\nstore i64 {left}, ptr {new}.p"
    if kind in ("shl", "urem") and t[0] == "i":
        return f"{new}.m = {'and' if kind == 'shl' else 'or'} {t} {right}, 3\n{new} = {kind} {t} {left}, {new}.m"
    return f"{call}{new} = {'add' if kind in ('shl', 'urem', 'load') else kind} {t} {left}, {right}"


def crowded_function(rng, name):
    """More values than registers go round a maze of blocks, and are permuted on every edge."""
    types = rng.choices(["i64", "i32", "i8", "double", "<4 x i32>"], [5, 3, 1, 4, 1], k=rng.choice([6, 20, 45]))
    blocks, exits, bodies = 5, [], []
    for block in range(blocks):
        values, lines = [f"%p{block}.{at}" for at in range(len(types))], []
        for step in range(rng.randrange(12)):
            at = rng.randrange(len(types))
            t, new = types[at], f"%t{block}.{step}"
            other = rng.choice([value for value, type in zip(values, types, strict=True) if type == t])
            lines.append(crowded_step(rng, t, new, values[at], other))
            values[at] = new
        targets = rng.sample(range(blocks), 2)
        lines.append(f"%n{block} = add i32 %turn{block}, 1\n%k{block} = urem i32 %n{block}, 97")
        cases = " ".join(f"i32 {at}, label %b{targets[1]}" for at in (1, 2, 4, 7))
        lines.append(f"switch i32 %k{block}, label %b{targets[0]} [i32 0, label %end {cases}]")
        bodies.append("\n".join(lines))
        for target, edges in ((targets[0], 1), (targets[1], 4), (blocks, 1)):
            passed = values.copy()
            for _ in range(rng.choice([0, 2, 30])):
                first, second = rng.randrange(len(types)), rng.randrange(len(types))
                if types[first] == types[second]:
                    passed[first], passed[second] = passed[second], passed[first]
            exits += [(target, f"%b{block}", f"%n{block}", passed)] * edges
    starts = [
        f"{at}.5" if t == "double" else f"splat (i32 {at})" if t[0] == "<" else str(at + 1)
        for at, t in enumerate(types)
    ]
    exits += [(block, "%entry", "0", starts) for block in range(blocks)]
    cases = " ".join(f"i32 {block}, label %b{block}" for block in range(1, blocks))
    text = f"define internal void @{name}(ptr %table, i32 %first) {{\nentry:\nswitch i32 %first, label %b0 [{cases}]\n"
    for block in range(blocks + 1):
        entries = [each for each in exits if each[0] == block]
        text += f"b{block}:\n" if block < blocks else "end:\n"
        text += f"%turn{block} = phi i32 " + ", ".join(f"[{each[2]}, {each[1]}]" for each in entries) + "\n"
        for at, t in enumerate(types):
            text += f"%p{block}.{at} = phi {t} " + ", ".join(f"[{each[3][at]}, {each[1]}]" for each in entries) + "\n"
        text += bodies[block] + "\n" if block < blocks else ""
    for at, t in enumerate(types):
        text += f"store {t} %p{blocks}.{at}, ptr %table, align 8\n%r{at} = load i64, ptr %table\n"
        text += f"call i32 (ptr, ...) @printf(ptr @line, i64 %r{at})\n"
    return text + "ret void\n}\n"


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.slow
def test_more_values_than_registers(level):
    rng, count = random.Random(level), 24
    text = '@line = constant [5 x i8] c"%lx\\0A\\00"\n@table = global [4 x i64] zeroinitializer\n'
    text += "declare i32 @printf(ptr, ...)\ndeclare i32 @getpid()\n"
    text += "".join(crowded_function(rng, f"f{number}") for number in range(count))
    calls = "".join(f"call void @f{number}(ptr @table, i32 {number % 5})\n" for number in range(count))
    text += f"define i32 @main() {{\n{calls}ret i32 0\n}}\n"
    assert output(translate(text, level)) == output(llc(text))
