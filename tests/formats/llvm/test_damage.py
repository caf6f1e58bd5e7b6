"""A damaged file is a valid module or a `TreadleError`, and never anything else. `make fuzz` tries many more."""

import os
import random
import re

import pytest

import treadle
from support import oracles
from support.modules import SAMPLES, debug_build
from treadle.driver.files import serialise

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
