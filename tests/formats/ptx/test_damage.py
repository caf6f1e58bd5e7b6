"""Damaged PTX is a valid module or a `TreadleError`, and never anything else. `make fuzz` tries many more."""

import contextlib
import functools
import os
import random
import re

import pytest

import treadle
from support import oracles

CASES = int(os.environ.get("TREADLE_FUZZ_CASES", "150"))
ODD_WORDS = [
    "0",
    "-1",
    "4294967296",
    "1" * 30,
    "1e999",
    "0f7FC00000",
    "_",
    "!",
    "|",
    "{",
    "}",
    "[",
    "(",
    "é",
    "\0",
    '"',
]


@functools.cache
def parts():
    """The head of nvcc's PTX with all that is not a kernel, and then each kernel."""
    text = oracles.nvcc_ptx(oracles.CASES.parent / "kernels/device.cu", "-w", "-std=c++17", "-lineinfo")
    kernel = re.compile(r"(?ms)^\.visible \.entry.*?^\tret;\n\s*^}\n")
    return kernel.sub("", text), kernel.findall(text)


def sample(number):
    head, kernels = parts()
    return head + kernels[number % len(kernels)]


def survives(data):
    """Whether it is still a module. If so, it can be compiled and loaded, or is refused."""
    try:
        module = treadle.parse(data)
    except treadle.TreadleError as error:
        assert error.place is not None, error
        return False
    for use in (lambda: treadle.compile(module, "sm_90"), lambda: treadle.Kernel(module, device="sim")):
        with contextlib.suppress(treadle.TreadleError):
            use()
    return True


def mutated(text, generator):
    text = re.sub(r"(?<!\S)//.*|\.b8 \d+(,\d+)*\n", "", text)
    words = re.findall(r"[%.$]?\w+\s*|\S\s*", text)
    at = generator.randrange(len(words))
    alike = [word for word in words if word[0] == words[at][0]]
    choices = [[], generator.choices(words), generator.choices(ODD_WORDS), *[generator.choices(alike)] * 3]
    words[at : at + generator.choice([0, 1, 1, 1, 2])] = generator.choice(choices)
    return "".join(words)


@pytest.mark.fuzz
def test_mutated():
    assert {survives(mutated(sample(seed), random.Random(seed))) for seed in range(CASES)} == {True, False}


@pytest.mark.fuzz
def test_cut_short():
    head = len(parts()[0])
    for seed in range(CASES // 3):
        text = sample(seed)
        assert not survives(text[: random.Random(seed).randrange(head + 1, len(text) - 2)])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        str.rstrip,
    ],
)
def test_a_file_as_people_save_it(change):
    text = sample(0)
    assert treadle.compile(change(text).encode(), "sm_90").text == treadle.compile(text.encode(), "sm_90").text


def test_utf_16_is_named():
    with pytest.raises(treadle.ParseError, match="UTF-"):
        treadle.parse(sample(0).encode("utf-16"))
