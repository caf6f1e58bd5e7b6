"""A damaged file is a valid module or a `TreadleError`, and never anything else. `make fuzz` tries many more."""

import os
import random
import re

import pytest

import treadle
from support import oracles
from support.modules import SAMPLES, debug_build
from treadle.driver.saving import serialise
from treadle.formats.bitstream.writer import BitWriter
from treadle.formats.llvm.bitcode import codes
from treadle.ir import opcodes as op
from treadle.ir.types import PTR

CASES = int(os.environ.get("TREADLE_FUZZ_CASES", "150"))
SOURCES = {
    "language": lambda: (SAMPLES / "language.ll").read_text(),
    "typed": lambda: (SAMPLES / "typed.ll").read_text(),
    "debug": lambda: debug_build("kdtree_nearest", "-O1"),
}


def survives(data):
    """Whether it is still a module. If so, it can be written again in every way, or is refused."""
    try:
        module = treadle.parse(data)
    except treadle.TreadleError as error:
        assert error.place is not None, error
        return False
    treadle.to_text(module)
    for version in (22, 14):
        try:
            serialise(module, ".bc", version)
        except treadle.UnsupportedError:
            break
    return True


def mutated_text(words, generator):
    words, at = list(words), generator.randrange(len(words))
    alike = [word for word in words if word[0] == words[at][0]]
    words[at : at + generator.choice([0, 1, 1, 1, 2])] = generator.choice(
        [[], generator.choices(words), generator.choices(alike)]
    )
    return "".join(words)


@pytest.mark.fuzz
@pytest.mark.parametrize("name", SOURCES)
def test_mutated_text(name):
    words = re.findall(r"[-\w.%@!$#]+\s*|\S\s*", SOURCES[name]())
    outcomes = {survives(mutated_text(words, random.Random(seed))) for seed in range(CASES)}
    assert outcomes == {True, False}


@pytest.mark.fuzz
@pytest.mark.parametrize("name", SOURCES)
def test_mutated_bitcode(name):
    original = oracles.run("llvm-as-14" if name == "typed" else "llvm-as-22", stdin=SOURCES[name]())
    outcomes = set()
    for seed in range(CASES):
        generator, data = random.Random(seed), bytearray(original)
        data[generator.randrange(4, len(data))] ^= 1 << generator.randrange(8)
        outcomes.add(survives(bytes(data)))
    assert outcomes == {True, False}


def test_cut_bitcode_names_the_offset():
    data = oracles.run("llvm-as-22", SAMPLES / "language.ll", "-o", "-")
    for size in range(4, len(data) - 16, 97):
        with pytest.raises(treadle.ParseError, match=r"byte \d+: error: the file is cut short"):
            treadle.parse(data[:size])


@pytest.mark.parametrize("opcode, name", [(op.NO_CFI, "no_cfi"), (op.DSO_LOCAL_EQUIVALENT, "dso_local_equivalent")])
def test_bitcode_whose_constant_names_no_global(opcode, name):
    module = treadle.parse("@x = global ptr null\n")
    (variable,) = module.variables()
    variable.set_initializer(module.constants.expression(opcode, PTR, [variable.initializer]))
    with pytest.raises(treadle.ParseError, match=rf"byte \d+: error: {name} must name a global"):
        treadle.parse(serialise(module, ".bc"))


def test_bitcode_whose_metadata_holds_assembly():
    pointer, signature = 0, 1
    blocks = {
        codes.TYPES: [(codes.TYPE_POINTER, [0]), (codes.TYPE_FUNCTION, [0, pointer])],
        codes.CONSTANTS: [(codes.SET_TYPE, [pointer]), (codes.C_ASSEMBLY, [signature, 0, 0, 2, *b"=r"])],
        codes.METADATA: [(codes.MD_VALUE, [pointer, 0])],
    }
    out = BitWriter()
    out.enter(codes.MODULE)
    for block, records in blocks.items():
        out.enter(block)
        for record in records:
            out.record(*record)
        out.leave()
    out.leave()
    with pytest.raises(treadle.ParseError, match=r"byte \d+: error: metadata cannot hold inline assembly"):
        treadle.parse(codes.MAGIC + out.finish())
