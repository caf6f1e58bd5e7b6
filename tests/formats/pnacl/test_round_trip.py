"""The writer and the reader, with LLVM to say what came back and what the bits are."""

import os
import random
import re
from pathlib import Path

import pytest

import treadle
from support import oracles
from support.pexes import HEADER, Nested, freeze, from_records
from treadle.driver.saving import serialise
from treadle.formats.bitstream.writer import BitWriter
from treadle.formats.pnacl.abi import violations
from treadle.formats.pnacl.reader import read_pexe
from treadle.formats.pnacl.writer import write_pexe
from treadle.targets.pnacl_sandbox import sandbox

SUBSET = (Path(__file__).parent / "subset.ll").read_text()
CASES = int(os.environ.get("TREADLE_FUZZ_CASES", "150"))


def as_llvm_prints(module):
    return re.sub(r"(?m)^(; ModuleID|source_filename).*", "", oracles.llvm_print(module)).strip()


@pytest.mark.parametrize("suffix", [".ll", ".bc"])
def test_everything_comes_back(suffix):
    module = treadle.parse(freeze(SUBSET, local_names=True))
    assert module.triple == "le32-unknown-nacl" and violations(module) == []
    thawed = serialise(module, suffix)
    assert as_llvm_prints(thawed) == as_llvm_prints(SUBSET)
    assert treadle.parse(thawed).triple == "le32-unknown-nacl"


def test_writing_changes_nothing_and_repeats():
    module = treadle.parse(SUBSET)
    before, frozen = treadle.to_text(module), write_pexe(module)
    assert treadle.to_text(module) == before
    assert write_pexe(treadle.parse(frozen)) == frozen
    assert "%twice" not in treadle.to_text(treadle.parse(frozen))


def test_the_records_are_those_of_the_format(tmp_path):
    frozen = freeze("""
        @v = internal global i32 add (i32 ptrtoint (ptr @f to i32), i32 -1), align 4
        define internal i1 @f(ptr %p) {
          br label %loop
        loop:
          %a = phi i1 [ true, %0 ], [ %b, %loop ]
          %b = icmp eq ptr %p, @v
          br i1 %b, label %loop, label %end
        end:
          ret i1 %a
        }""")
    (tmp_path / "bits").write_bytes(frozen[:4] + frozen[16:])
    dump = oracles.run("llvm-bcanalyzer-22", "-dump", tmp_path / "bits").decode()
    records = [[int(n) for n in re.findall(r"(?:Code|op\d+=)(\d+)", line)] for line in dump.splitlines()]
    assert frozen.startswith(HEADER) and "<UnknownBlock19 " in dump
    # Values: @f 0, @v 1, %p 2, true 3, %a 4, %b 5.
    for record in (
        [0, 3, 0],
        [4, 0, 2**32 - 1],
        [4, 3],
        [43, 5, 1],
        [16, 1, 2, 0, 3, 1],
        [28, 3, 4, 32],
        [11, 1, 2, 1],
    ):
        assert record in records


def test_old_intrinsics_and_hints():
    frozen = freeze("""
        declare void @llvm.memmove.p0i8.p0i8.i32(i8*, i8*, i32, i32, i1)
        define internal i32 @f(i8* %p, i32* %q) nounwind {
          %r = bitcast i32* %q to i8*
          call void @llvm.memmove.p0i8.p0i8.i32(i8* %p, i8* %r, i32 4, i32 1, i1 false)
          %n = ptrtoint i8* %p to i32
          %m = add nsw i32 %n, 1
          ret i32 %m
        }""")
    text = oracles.llvm_print(treadle.to_text(treadle.parse(frozen)))
    assert "define internal i32 @f(i32 %0, i32 %1) {" in text and "add i32 %0, 1" in text
    assert "call void @llvm.memmove.p0.p0.i32(ptr %3, ptr %4, i32 4, i1 false)" in text


def test_a_binary_record_may_have_flags():
    data = from_records(
        Nested(17, [(7, 32), (21, 0, 0, 0)]), (8, 1, 0, 0, 3), Nested(12, [(1, 1), (2, 1, 1, 0, 2), (10, 1)])
    )
    assert "%2 = add i32 %0, %0\n" in treadle.to_text(treadle.parse(data))


def test_an_abbreviation_may_be_one_array():
    bits = BitWriter()
    bits.enter(8)
    bits.enter(17)
    bits.record(2, [])
    bits.record(21, [0, 0])
    bits.leave()
    for number, width in [(2, 3), (2, 5), (3 << 1, 4), (1 << 1, 4), (4, 5), (4, 3), (5, 6)]:  # array of 4-bit numbers
        bits.fixed(number, width)
    for number in (8, 1, 0, 1, 0):
        bits.fixed(number, 4)
    bits.leave()
    assert "declare void @0()" in treadle.to_text(treadle.parse(HEADER + bits.finish()))


def test_every_cut_is_an_error():
    frozen = freeze(SUBSET)
    for size in range(4, len(frozen), 3):
        with pytest.raises(treadle.ParseError, match=r"byte \d+: error: the file is cut short"):
            treadle.parse(frozen[:size])


@pytest.mark.fuzz
def test_mutated_pexes():
    """What is still a module can be written in every way, and confined."""
    frozen, outcomes = freeze(SUBSET, local_names=True), set()
    for seed in range(CASES):
        generator, data = random.Random(seed), bytearray(frozen)
        for _ in range(generator.choice([1, 1, 3])):
            data[generator.randrange(4, len(data))] ^= 1 << generator.randrange(8)
        errors = []
        try:
            read_pexe(bytes(data), "a.pexe", report=errors.append)
            module = treadle.parse(bytes(data))
            violations(module)
            treadle.parse(serialise(module, ".bc"))
            treadle.parse(write_pexe(module))
            sandbox(module)
        except treadle.TreadleError as error:
            assert all(each.place is not None for each in [error, *errors]), error
            outcomes.add(False)
        else:
            treadle.parse(treadle.to_text(module))
            outcomes.add(True)
    assert outcomes == {True, False}
