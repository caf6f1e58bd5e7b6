"""Reading SPIR-V: what its instructions mean, and what is refused."""

import math
import re

import numpy as np
import pytest

import treadle
from support import oracles
from support.spirv import HEAD, on_host, validated
from treadle.formats.spirv.assembly import assemble
from treadle.formats.spirv.reader import read_spirv
from treadle.ir.types import I1, I32

TYPES = """
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 0
%long = OpTypeInt 64 0
%float = OpTypeFloat 32
%int2 = OpTypeVector %int 2
%int3 = OpTypeVector %int 3
%out = OpTypePointer CrossWorkgroup %int
%own = OpTypePointer Function %int
%signature = OpTypeFunction %void %out
""" + "".join(f"%c{number} = OpConstant %int {number}\n" for number in range(20))


def module_text(body, declarations="", annotations="", head=HEAD):
    return f"""{head}OpEntryPoint Kernel %k "k"
    {annotations}{TYPES}{declarations}
    %k = OpFunction %void None %signature
    %p = OpFunctionParameter %out
    %entry = OpLabel
    {body}
    OpReturn
    OpFunctionEnd"""


def results(body, names, given=(), specialisations=None, **parts):
    """Runs a body in which %a and %b are the first words of the buffer, and gives the values with these names."""
    loads = "%a = OpLoad %int %p\n%q = OpPtrAccessChain %out %p %c1\n%b = OpLoad %int %q\n"
    variables = "".join(re.findall(r".*OpVariable.*\n", body))
    stores = "".join(
        f"\n%at{n} = OpPtrAccessChain %out %p %c{n}\nOpStore %at{n} %{name}" for n, name in enumerate(names)
    )
    data = validated(
        assemble(module_text(variables + loads + body.replace(variables, "") + stores, **parts), "a.spvasm")
    )
    buffer = np.array([*given, *[0] * 20], np.int32)
    text = treadle.to_text(read_spirv(data, "a.spv", specialisations=specialisations))
    on_host(text.replace("@_Z4fmodff", "@fmodf").replace("@_Z8copysignff", "@copysignf"), buffer)
    return buffer[: len(names)].tolist()


@pytest.mark.parametrize(("a", "b"), [(7, 3), (-7, 3), (7, -3), (-6, -3)])
def test_remainders_take_the_right_sign(a, b):
    body = """%mod = OpSMod %int %a %b
    %rem = OpSRem %int %a %b
    %x = OpConvertSToF %float %a
    %y = OpConvertSToF %float %b
    %fmod = OpFMod %float %x %y
    %frem = OpFRem %float %x %y
    %m = OpConvertFToS %int %fmod
    %r = OpConvertFToS %int %frem"""
    assert results(body, ["mod", "rem", "m", "r"], [a, b]) == [a % b, math.fmod(a, b)] * 2


def test_composites():
    declarations = """%inner = OpTypeArray %int2 %c2
    %one = OpTypeStruct %int %inner
    %two = OpTypeStruct %int %inner
    %none = OpConstantNull %one
    %slot = OpTypePointer Function %two"""
    body = """%kept = OpVariable %slot Function
    %v = OpCompositeConstruct %int2 %a %b
    %w = OpCompositeConstruct %int3 %c9 %v
    %s = OpVectorShuffle %int3 %v %w 4 0xFFFFFFFF 2
    %s0 = OpCompositeExtract %int %s 0
    %s2 = OpVectorExtractDynamic %int %s %c2
    %t = OpCompositeInsert %one %b %none 1 1 0
    %u = OpCopyLogical %two %t
    OpStore %kept %u
    %wide = OpUConvert %long %c1
    %lane = OpAccessChain %own %kept %c1 %wide %c0
    %back = OpLoad %int %lane
    %shifted = OpShiftLeftLogical %int %a %wide
    %far = OpPtrAccessChain %out %p %c5
    %apart = OpPtrDiff %int %p %far"""
    found = results(body, ["s0", "s2", "back", "shifted", "apart"], [3, 4], declarations=declarations)
    assert found == [4, 9, 4, 6, -5]


@pytest.mark.parametrize(("a", "expected"), [(1, 7), (2, 7), (3, 8)])
def test_a_phi_has_one_entry_for_two_edges(a, expected):
    body = """%wide = OpUConvert %long %a
    OpSwitch %wide %other 1 %join 2 %join 0x100000003 %join
    %other = OpLabel
    OpBranch %join
    %join = OpLabel
    %r = OpPhi %int %c7 %entry %c8 %other"""
    assert results(body, ["r"], [a]) == [expected]


SPECIALISED = {
    "annotations": "OpDecorate %n SpecId 1\nOpDecorate %on SpecId 2",
    "declarations": """%n = OpSpecConstant %int 5
    %on = OpSpecConstantFalse %bool
    %twice = OpSpecConstantOp %int IMul %n %c2
    %pair = OpSpecConstantComposite %int2 %twice %n
    %first = OpSpecConstantOp %int CompositeExtract %pair 0
    %r = OpSpecConstantOp %int Select %on %c1 %first
    %array = OpTypeArray %int %twice""",
}


def test_specialisation_constants():
    assert results("", ["r"], **SPECIALISED) == [10]
    assert results("", ["r"], specialisations={1: (I32, 8)}, **SPECIALISED) == [16]
    assert results("", ["r"], specialisations={2: (I1, 1)}, **SPECIALISED) == [1]


def test_decorations_in_groups_and_either_byte_order():
    annotations = "OpDecorate %g Alignment 64\nOpDecorate %g FuncParamAttr NoAlias\n%g = OpDecorationGroup\n"
    data = validated(assemble(module_text("", annotations=annotations + "OpGroupDecorate %g %p"), "a.spvasm"))
    text = treadle.to_text(treadle.parse(data))
    assert "@k(ptr addrspace(1) noalias align 64" in text
    assert treadle.to_text(treadle.parse(np.frombuffer(data, "<u4").astype(">u4").tobytes())) == text


def test_a_function_may_be_two_entry_points_and_keep_its_own_name():
    annotations = 'OpEntryPoint Kernel %k "other"\nOpExecutionMode %k LocalSize 4 1 1\nOpName %k "body"'
    module = treadle.parse(validated(assemble(module_text("OpStore %p %c7", annotations=annotations), "a.spvasm")))
    sized = {each.name: each.attachment("reqd_work_group_size") is not None for each in module.definitions()}
    assert sized == {"body": False, "k": True, "other": True}
    found = np.zeros(1, np.int32)
    on_host(treadle.to_text(module), found, name="other")
    assert found == 7


def test_lines_become_debug_info():
    body = "OpLine %file 12 3\nOpStore %p %c1\nOpLine %other 40 0\nOpStore %p %c2\nOpNoLine\nOpStore %p %c3"
    module = treadle.parse(
        module_text(body, annotations='%file = OpString "a.cl"\n%other = OpString "b.h"'), "k.spvasm"
    )
    places = [str(inst.loc.user_place()) for inst in module.function("k").instructions()]
    assert places[:2] == ["a.cl:12:3", "b.h:40"] and places[2].startswith("k.spvasm:")
    assert "DISubprogram" in oracles.run("opt-22", "-S", stdin=treadle.to_text(module)).decode()


SHADER = """OpCapability Shader
OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main"
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SHADER, "GLCompute shader, for Vulkan"),
        ("OpCapability Shader\nOpMemoryModel Logical GLSL450", "Logical addressing with the GLSL450"),
        (module_text("", head='OpExtension "SPV_INTEL_loops"\n' + HEAD), "the extension SPV_INTEL_loops"),
        (
            module_text("%r = OpExtInst %int %set SAbs %c1", head='%set = OpExtInstImport "GLSL.std.450"\n' + HEAD),
            "GLSL.std.450",
        ),
        (module_text("OpKill"), "OpKill"),
        (module_text("", "%ptr = OpTypePointer PushConstant %int"), "the storage class PushConstant"),
        (module_text("%r = OpIAdd %int %c1 %later"), "OpIAdd at word 145: %"),
        (module_text("%r = OpIAdd %long %c1 %c1"), "it gives i32, not i64"),
        (module_text("%r = OpFAdd %int %c1 %c1"), "OpFAdd at word 145: invalid fadd: it needs floats"),
        (module_text("%r = OpIsNan %bool %c1"), "it cannot make i1 of (i32)"),
        (module_text("OpBranch %c1"), "is not a block"),
        (module_text("OpReturn"), "it is in no block"),
        (module_text("").removesuffix("OpFunctionEnd"), "cut short"),
        (
            module_text(
                "", "%t0 = OpTypeStruct %int\n" + "".join(f"%t{n + 1} = OpTypeStruct %t{n}\n" for n in range(200))
            ),
            "limit of 128",
        ),
    ],
    ids=lambda value: value[-40:],
)
def test_errors_name_the_cause_and_the_place(text, message):
    with pytest.raises(treadle.TreadleError, match=re.escape(message)) as caught:
        treadle.parse(assemble(text, "a.spvasm"))
    assert caught.value.place.offset >= 20


def test_an_error_in_assembly_has_its_line():
    text = module_text("%r = OpFAdd %int %c1 %c1")
    with pytest.raises(treadle.ParseError, match="it needs floats") as caught:
        treadle.parse(text)
    assert "OpFAdd" in text.splitlines()[caught.value.place.line - 1] and caught.value.place.column == 5


def test_a_count_of_bits_may_be_narrower_than_its_operand():
    body = "%a = OpLoad %int %p\n%wide = OpSConvert %long %a\n%count = OpBitCount %int %wide\nOpStore %p %count"
    text = treadle.to_text(read_spirv(validated(assemble(module_text(body), "a.spvasm")), "a.spv"))
    buffer = np.array([-2], np.int32)
    on_host(text.replace("@_Z8popcountl", "@llvm.ctpop.i64"), buffer)
    assert buffer[0] == 63
