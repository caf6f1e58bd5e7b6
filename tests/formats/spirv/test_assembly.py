"""Assembly text, against spirv-as and spirv-dis; and the grammar that both rest on."""

import runpy
from pathlib import Path

import pytest

from support import oracles
from support.spirv import HEAD, opencl_ir, peer_written
from treadle import ParseError
from treadle.formats.spirv import grammar_table
from treadle.formats.spirv.assembly import assemble, disassemble

LITERALS = HEAD + r"""
%name = OpString "a \"quoted\" \\ näme; not a comment
on two lines"  ; a comment
%char = OpTypeInt 8 1   %long = OpTypeInt 64 1   %word = OpTypeInt 32 0
%half = OpTypeFloat 16  %float = OpTypeFloat 32  %double = OpTypeFloat 64
%1 = OpConstant %char -128    %2 = OpConstant %char 0xFF    %3 = OpConstant %long -5000000000
%4 = OpConstant %word 4294967295    %5 = OpConstant %half 0x1.8p-15    %6 = OpConstant %half -1.5
%7 = OpConstant %float 0.1    %8 = OpConstant %float 0x1p+128    %9 = OpConstant %float -0x1.8p+128
%10 = OpConstant %float 0x1p-149    %11 = OpConstant %double 1e-300    %12 = OpConstant %double -0
%13 = OpSpecConstantOp %word VectorShuffle %4 %4 1 0
%14 = OpConstant %word 010    %15 = OpConstant %long -017    %16 = OpConstant %float 010
OpStore %4 %4 Volatile|Aligned 4
OpSwitch %3 %a -1 %b 5000000000 %c
OpDecorate %4 LinkageAttributes "four" Export
"""  # fmt: skip


def test_the_grammar_table_is_current():
    script = runpy.run_path(str(oracles.CASES.parents[1] / "tools/spirv_grammar.py"))
    if not script["FOLDER"].exists():
        pytest.skip("needs the grammar: apt install spirv-headers")
    assert script["generate"]() == Path(grammar_table.__file__).with_name("grammar_table.py").read_text()


def agree(text):
    ours = assemble(text, "a.spvasm")
    assert ours[12:] == oracles.run("spirv-as", "-", "-o", "-", stdin=text)[12:]  # all but the version and generator
    return ours


def test_literals():
    data = agree(LITERALS)
    assert agree(disassemble(data, "a.spv")) == data == assemble(LITERALS.replace("; a comment\n", ";\r\n"), "a")


def test_a_whole_module_with_debug_info():
    source = (oracles.CASES / "opencl/nbody/kernel.cl").read_text()
    data = peer_written(opencl_ir(source, "-O1", "-g", version=14), "--spirv-max-version=1.2")
    text = disassemble(data, "a.spv")
    assert "DebugFunction" in text and " rsqrt " in text
    ours, theirs = agree(text), agree(oracles.run("spirv-dis", "-", stdin=data).decode())
    assert ours == theirs and len(ours) == len(data) and ours[4:8] == data[4:8]


@pytest.mark.parametrize(
    ("text", "message", "column"),
    [
        ("%a = OpTypeFlaot 32", "'OpTypeFlaot' is not supported", 6),
        ("OpTypeVoid", "needs a result", 1),
        ("%a = OpTypeInt 32", "lacks an operand", 1),
        ("%a = OpTypeInt 32 0 1", "expected an instruction", 21),
        ("OpCapability Kernal", "Capability 'Kernal'", 14),
        ('OpName %a "open', "a string in quotes", 11),
        ("OpName a b", "expected an id", 8),
        ("%a = OpTypeInt 8 0 %b = OpConstant %a 256", "does not fit", 39),
        ("%a = OpTypeFloat 32 %b = OpConstant %a 1e39", "does not fit", 40),
        ("%a = OpTypeInt 08 0", "no octal number", 16),
        ("%b = OpConstant %a 1", "no integer or float", 20),
    ],
)
def test_errors_have_a_line_and_a_column(text, message, column):
    with pytest.raises(ParseError, match=message) as caught:
        assemble(f"; first\n{text}\n", "a.spvasm")
    assert (caught.value.place.line, caught.value.place.column) == (2, column)
