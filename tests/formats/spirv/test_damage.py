"""A damaged file is a valid module or a `TreadleError`, and never anything else. `make fuzz` tries many more."""

import contextlib
import functools
import os
import random
import re
from pathlib import Path

import numpy as np
import pytest

import treadle
from support import oracles
from support.spirv import opencl_ir, written
from treadle.analysis.verifier import verify_module
from treadle.driver.saving import serialise
from treadle.formats.spirv.assembly import disassemble
from treadle.formats.spirv.binary import Binary, WordSource
from treadle.formats.spirv.reader import read_spirv

CASES = int(os.environ.get("TREADLE_FUZZ_CASES", "150")) // 5
SOURCES = {"builtins": Path(__file__).with_name("builtins.cl"), "kernel": oracles.CASES / "opencl/nbody/kernel.cl"}


@functools.cache
def sample(name):
    return written(opencl_ir(SOURCES[name].read_text(), "-O1", "-gline-tables-only"))


def survives(read):
    """Whether it is still a module. If so, it can be written again, or is refused."""
    try:
        module = read()
        verify_module(module)
    except treadle.TreadleError as error:
        assert error.place is not None, error
        return False
    treadle.to_text(module)
    with contextlib.suppress(treadle.UnsupportedError, treadle.LimitError):
        serialise(module, ".spv")
    return True


def test_every_cut_is_found():
    data = sample("kernel")
    operations = Binary(data, WordSource("a.spv")).operations
    first = next(at for at, each in enumerate(operations) if each.row.name == "EntryPoint")
    ends = [4 * each.at for each in operations[first + 1 :: 7]]
    for end in [4, 19, len(data) - 4, len(data) - 1, *ends, *[end + 4 for end in ends]]:
        with pytest.raises(treadle.ParseError, match="cut short") as caught:
            treadle.parse(data[:end])
        assert 0 <= caught.value.place.offset <= end


@pytest.mark.fuzz
@pytest.mark.parametrize("name", SOURCES)
def test_mutated_words(name):
    words, generator = np.frombuffer(sample(name), "<u4"), random.Random(1)
    starts = [each.at for each in Binary(sample(name), WordSource("a.spv")).operations]
    outcomes = set()
    for _ in range(CASES):
        changed, at = words.copy(), generator.randrange(1, len(words))
        if at in starts:  # another instruction of the same length
            changed[at] = generator.choice([words[start] for start in starts if words[start] >> 16 == words[at] >> 16])
        else:
            near = words[max(at - generator.randrange(40), 0)]
            changed[at] = generator.choice([near, near, generator.choice(words), 0, 2**32 - 1, words[at] ^ 1])
        environment = generator.choice(["exact", "CL1.2", "CL2.0", "SPV-IR"])
        outcomes.add(survives(functools.partial(read_spirv, changed.tobytes(), "a.spv", environment)))
        with contextlib.suppress(treadle.TreadleError):
            disassemble(changed.tobytes(), "a.spv")
    assert outcomes == {False, True}


@pytest.mark.fuzz
def test_mutated_text():
    tokens, generator = re.findall(r"\S+\s*", disassemble(sample("kernel"), "a.spv")), random.Random(2)
    outcomes = set()
    for _ in range(CASES):
        changed, at = list(tokens), generator.randrange(len(tokens))
        alike = [token for token in tokens if token[0] == tokens[at][0]]
        changed[at : at + generator.choice([0, 1, 1, 1, 2])] = generator.choice([[], *[generator.choices(alike)] * 3])
        outcomes.add(survives(functools.partial(treadle.parse, "".join(changed))))
    assert outcomes == {False, True}
