"""The outline of PTX agrees with the reader, and takes any text."""

import random
import re

import pytest

import treadle
from support.launching import RECURSIVE, SCALE, ptx_kernel
from treadle.formats.ptx.calls import calls_of
from treadle.formats.ptx.heads import parse_kernel_heads
from treadle.formats.ptx.tokens import Tokens

PARAMETERS = (
    ".param .u64 .ptr .global .align 4 a, .param .align 8 .b8 b[24], .param .b32 c, .param .f64 d, "
    ".param .u64 .ptr .shared e, .param .b16 f"
)
BODY = "{ .reg .f32 t; .loc 1 2 3 ld.param.b32 t, [c]; L: @!%p0 bra L; abs.f32 t, t; }"
TEXTS = [
    ptx_kernel(PARAMETERS, BODY, ".reqntid 8, 2") + '.file 1 "a.cu"',
    treadle.compile(SCALE, "sm_80").text,
    treadle.compile(RECURSIVE, "sm_80", line_info=True).text,
]


@pytest.mark.parametrize("text", TEXTS, ids=["every kind", "bounds", "calls"])
def test_heads_are_the_readers(text):
    def heads(module):
        return re.findall(r"ptx_kernel .*\)|\"nvvm\.\S+", re.sub(r"%\w+", "", treadle.to_text(module)))

    assert heads(parse_kernel_heads(text, "a.ptx")) == heads(treadle.parse(text)) != []


def test_damaged_text_is_left_for_the_driver_to_refuse():
    chance, kernels = random.Random(1), 0
    for _ in range(200):
        words = Tokens(chance.choice(TEXTS), "").words
        for _ in range(3):
            words[chance.randrange(len(words))] = chance.choice(words)
        text = " ".join(words[: chance.choice([None, chance.randrange(len(words))])])
        for kernel in parse_kernel_heads(text, "a.ptx").functions():
            kernels += 1
            calls_of(text, kernel.name)
    assert kernels > 100
