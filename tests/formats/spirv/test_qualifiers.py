"""Every decoration, execution mode, memory operand and control is honoured, harmless or refused by name."""

import numpy as np
import pytest

import treadle
from support.spirv import HEAD, on_pocl, validated
from treadle.formats.spirv.assembly import assemble, disassemble
from treadle.formats.spirv.grammar import table

BODY = """
%v = OpVariable %own Function
%a = OpLoad %int %p {access}
%f = OpConvertUToF %float %a
%g = OpFMul %float %f %f
%sum = OpFAdd %float %g %f
%b = OpConvertFToU %int %sum
%c = OpIAdd %int %b %seven
OpStore %v %c
OpBranch %loop
%loop = OpLabel
OpLoopMerge %end %loop {loop}
OpBranchConditional %false %loop %end
%end = OpLabel
%d = OpLoad %int %v
OpStore %p %d
"""


def module_text(annotations="", body=BODY, declarations="", control="None", functions="", access="", loop="None"):
    return f"""{HEAD}OpEntryPoint Kernel %k "k" {"%gid" * ("%gid" in declarations)}
    {annotations}
    %void = OpTypeVoid  %bool = OpTypeBool  %int = OpTypeInt 32 0  %long = OpTypeInt 64 0  %float = OpTypeFloat 32
    %pair = OpTypeStruct %int %long  %out = OpTypePointer CrossWorkgroup %int  %own = OpTypePointer Function %int
    %signature = OpTypeFunction %void %out  %false = OpConstantFalse %bool
    %zero = OpConstant %int 0  %one = OpConstant %int 1  %seven = OpSpecConstant %int 7  %half = OpConstant %float 0.5
    {declarations}
    {functions}
    %k = OpFunction %void {control} %signature
    %p = OpFunctionParameter %out
    %entry = OpLabel
    {body.format(access=access, loop=loop)}
    OpReturn
    OpFunctionEnd
    """


def ir(*arguments, **parts):
    return treadle.to_text(treadle.parse(module_text(*arguments, **parts)))


def rows(kind):
    return list({table(kind).numbered(table(kind).named(name).number) for name in table(kind).names()})


def spelt(row):
    """With some operands that the assembler takes."""
    words = [row.name]
    for kind in [each for each in row.kinds if each[-1] not in "?*"]:
        words.append({"I": "%one", "N": "4", "S": '"text"'}.get(kind) or table(kind).names()[0])
    return " ".join(words)


def refusal(text):
    with pytest.raises(treadle.UnsupportedError) as caught:
        treadle.parse(text)
    return caught.value.message


GLOBAL = "%global = OpVariable %out CrossWorkgroup"
HONOURED = {
    "SpecId": None,  # by the tests of specialisation
    "BuiltIn": None,  # below
    "CPacked": ("%pair CPacked", "<{ i32, i64 }>"),
    "Volatile": ("%v Volatile", "store volatile"),
    "Coherent": ("%p Coherent", "load volatile"),
    "Constant": ("%global Constant", "constant i32 0"),
    "SaturatedConversion": ("%b SaturatedConversion", "convert_uint_sat"),
    "FuncParamAttr": ("%p FuncParamAttr NoAlias", "noalias"),
    "FPRoundingMode": ("%f FPRoundingMode RTZ", "convert_float_rtz"),
    "FPFastMathMode": ("%g FPFastMathMode NotNaN", "fmul nnan"),
    "LinkageAttributes": ('%global LinkageAttributes "seen" Export', "@seen = addrspace(1) global"),
    "NoContraction": ("%g NoContraction  OpDecorate %g FPFastMathMode Fast", "fmul nnan ninf nsz arcp afn float"),
    "Alignment": ("%v Alignment 64", "alloca i32, align 64"),
    "AlignmentId": ("%v AlignmentId %one", "alloca i32, align 1\n"),
    "NoSignedWrap": ("%c NoSignedWrap", "add nsw"),
    "NoUnsignedWrap": ("%c NoUnsignedWrap", "add nuw"),
}
# Each promises something, permits something, or is a remark.
HARMLESS = (
    "RelaxedPrecision Restrict Aliased NonWritable NonReadable Uniform UniformId NonUniform MaxByteOffset "
    "MaxByteOffsetId CounterBuffer UserSemantic UserTypeGOOGLE Binding DescriptorSet Location"
).split()


def test_every_decoration():
    declarations = GLOBAL + " %pairs = OpTypePointer CrossWorkgroup %pair  %both = OpVariable %pairs CrossWorkgroup"
    plain = ir(declarations=declarations)
    for row in rows("Decoration"):
        if row.name in HARMLESS:
            assert ir(f"OpDecorate %p {spelt(row)}", declarations=declarations) == plain
        elif row.name not in HONOURED:
            assert row.name in refusal(module_text(f"OpDecorate %p {spelt(row)}"))
            assert row.name in refusal(module_text(f"OpMemberDecorate %pair 0 {spelt(row)}"))
        elif HONOURED[row.name]:
            decoration, effect = HONOURED[row.name]
            assert effect in ir(f"OpDecorate {decoration}", declarations=declarations) and effect not in plain


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ("OpDecorate %sum FPRoundingMode RTZ", "FPRoundingMode on OpFAdd"),
        ("OpDecorate %c SaturatedConversion", "SaturatedConversion on OpIAdd"),
        ("OpDecorate %seven BuiltIn WorkgroupSize", "BuiltIn on OpSpecConstant"),
        ("OpDecorate %v BuiltIn WorkDim", "BuiltIn on OpVariable"),
        ("OpMemberDecorate %pair 0 BuiltIn WorkDim", "BuiltIn on a member"),
        ("OpDecorate %p FuncParamAttr RuntimeAlignedINTEL", "RuntimeAlignedINTEL"),
        ("OpDecorate %all FPRoundingMode RTP  %all = OpDecorationGroup  OpGroupDecorate %all %g", "on OpFMul"),
    ],
)
def test_a_decoration_in_a_place_where_it_would_be_lost(annotation, message):
    assert message in refusal(module_text(annotation))


READER = """%gives = OpTypeFunction %int %out
%read = OpFunction %int None %gives  %from = OpFunctionParameter %out  %only = OpLabel
%got = OpLoad %int %from  OpReturnValue %got  OpFunctionEnd"""


@pytest.mark.parametrize(
    ("annotation", "body"),
    [
        ("OpDecorate %p Volatile", "%q = OpPtrAccessChain %out %p %one  %x = OpLoad %int %q"),
        ("OpDecorate %p Volatile", "%q = OpSelect %out %false %global %p  %x = OpLoad %int %q"),
        ("OpDecorate %p Volatile", "%x = OpFunctionCall %int %read %p"),
        ("OpDecorate %p Volatile", "%s = OpVariable %slot Function OpStore %s %p %q = OpLoad %out %s OpStore %q %one"),
        ("OpDecorate %global Volatile", "OpCopyMemory %p %global"),
        ("OpMemberDecorate %pair 0 Volatile", "%q = OpAccessChain %out %both %zero  OpStore %q %one"),
    ],
)
def test_volatile_memory_is_so_through_every_pointer(annotation, body):
    declarations = f"""{GLOBAL} %slot = OpTypePointer Function %out
    %pairs = OpTypePointer CrossWorkgroup %pair  %both = OpVariable %pairs CrossWorkgroup"""
    texts = [ir(each, body, declarations, functions=READER) for each in ("", annotation)]
    counts = [text.count(" volatile ") + text.count("i1 true") for text in texts]
    assert counts == [0, 1]


def test_every_memory_operand():
    effects = {"None": "align 4", "Volatile": "load volatile", "Aligned": "align 4", "Nontemporal": "!nontemporal"}
    for row in rows("MemoryAccess"):
        if row.name in effects:
            assert effects[row.name] in ir(access=spelt(row))
        else:
            assert row.name in refusal(module_text(access=spelt(row)))
    assert "align 1" in ir(access="Aligned 1")


def test_every_control_of_loops_and_functions():
    """Those with no effect here are hints."""
    loops = {"Unroll": "unroll.enable", "DontUnroll": "unroll.disable", "PartialCount": 'unroll.count", i32 4'}
    functions = {"Inline": "alwaysinline", "DontInline": "noinline", "Pure": "memory(read)", "Const": "memory(none)"}
    plain = ir()
    for part, kind, effects in (("loop", "LoopControl", loops), ("control", "FunctionControl", functions)):
        for row in rows(kind):
            text = ir(**{part: spelt(row)})
            assert effects[row.name] in text if row.name in effects else text == plain


@pytest.mark.parametrize(("opcode", "operand"), [(246, 3), (54, 3)])
def test_an_unknown_control_is_refused(opcode, operand):
    words, at = np.frombuffer(assemble(module_text(), "a.spvasm"), "<u4").copy(), 5
    while words[at] & 0xFFFF != opcode:
        at += int(words[at]) >> 16
    words[at + operand] = 1 << 30
    assert "control 0x40000000" in refusal(words.tobytes())


IN_METADATA = {
    "LocalSize": "reqd_work_group_size", "LocalSizeHint": "work_group_size_hint", "VecTypeHint": "vec_type_hint",
    "SubgroupSize": "intel_reqd_sub_group_size",
}  # fmt: skip
AS_IN_IR = ("DenormPreserve", "SignedZeroInfNanPreserve", "RoundingModeRTE")
CHANGING_RESULTS = ("DenormFlushToZero", "RoundingModeRTZ")
FOR_THE_DRIVER = ("Initializer", "Finalizer", "SubgroupsPerWorkgroup")


def test_every_execution_mode():
    for row in rows("ExecutionMode"):
        name, text = row.name.removesuffix("Id"), module_text(f"OpExecutionMode %k {spelt(row)}")
        if name in IN_METADATA:
            assert IN_METADATA[name] in treadle.to_text(treadle.parse(text))
        elif name == "ContractionOff":
            assert name in treadle.compile(text, "spirv64").text
            assert name not in treadle.compile(module_text(), "spirv64").text
        elif name not in AS_IN_IR + CHANGING_RESULTS + FOR_THE_DRIVER:
            assert name in refusal(text)
        else:
            assert name in treadle.compile(text, "spirv64", opt_level=0).text
            for target in ["sm_80"] * (name not in AS_IN_IR) + ["spirv64"] * (name in CHANGING_RESULTS):
                with pytest.raises(treadle.UnsupportedError, match=name):
                    treadle.compile(text, target)
            if name in AS_IN_IR:
                assert "ftz" not in treadle.compile(text, "sm_80").text


def test_constants_are_not_folded_with_the_wrong_rounding():
    text = module_text("OpExecutionMode %k RoundingModeRTZ 32", "%x = OpFDiv %float %half %half")
    assert "arithmetic on constants" in refusal(text)


def test_a_size_of_sub_groups_is_kept_or_refused():
    declarations = "%in = OpTypePointer Input %int  %gid = OpVariable %in Input"
    body = "%x = OpLoad %int %gid  OpStore %p %x"
    text = module_text("OpExecutionMode %k SubgroupSize 16  OpDecorate %gid BuiltIn SubgroupId", body, declarations)
    with pytest.raises(treadle.UnsupportedError, match="requires sub-groups of 16"):
        treadle.Kernel(text, device="sim")
    out = np.ones(1, np.int32)
    treadle.Kernel(text.replace("Size 16", "Size 32"), device="sim").launch(1, 1, out)
    assert out[0] == 0


INPUTS = """%long3 = OpTypeVector %long 3  %in3 = OpTypePointer Input %long3  %in = OpTypePointer Input %long
%slot = OpTypePointer Function %in3
%gid = OpVariable %in3 Input  %size = OpVariable %in3 Input
%takes = OpTypeFunction %long %in3  %gives = OpTypeFunction %in3  %seven64 = OpConstant %long 7"""
FIRST = """%first = OpFunction %long None %takes  %of = OpFunctionParameter %in3  %only = OpLabel
%lane = OpAccessChain %in %of %zero  %got = OpLoad %long %lane  OpReturnValue %got  OpFunctionEnd"""
FROM_IDS = "%x = OpAccessChain %in %ids %zero  %id = OpLoad %long %x"
PASSED = {
    "phi": "OpBranch %next  %next = OpLabel  %ids = OpPhi %in3 %gid %entry " + FROM_IDS,
    "select": "%a = OpLoad %int %p  %no = OpIEqual %bool %a %seven  %ids = OpSelect %in3 %no %size %gid " + FROM_IDS,
    "copy": "%ids = OpCopyObject %in3 %gid " + FROM_IDS,
    "variable": "%s = OpVariable %slot Function  OpStore %s %gid  %ids = OpLoad %in3 %s " + FROM_IDS,
    "argument": "%id = OpFunctionCall %long %first %gid",
    "bytes": "%t = OpVariable %own Function  OpCopyMemorySized %t %gid %four  %low = OpLoad %int %t "
    "%id = OpUConvert %long %low",
}
BUILTINS = "OpDecorate %gid BuiltIn GlobalInvocationId  OpDecorate %size BuiltIn GlobalSize"


@pytest.mark.parametrize("way", PASSED)
def test_the_address_of_a_builtin_variable_may_be_passed_about(way):
    body = PASSED[way] + " %at = OpPtrAccessChain %out %p %id  %short = OpUConvert %int %id  OpStore %at %short"
    text = module_text(BUILTINS, body, INPUTS + " %four = OpConstant %long 4", functions=FIRST * (way == "argument"))
    for source in (text, treadle.compile(text, "sm_80")):
        out = np.zeros(6, np.int32)
        treadle.Kernel(source, device="sim", checks=False).launch(2, 3, out)
        assert out.tolist() == list(range(6))
    out[:] = 0
    on_pocl(validated(treadle.compile(text, "spirv64").data), 6, out)
    assert out.tolist() == list(range(6))


def test_a_builtin_variable_is_not_written_and_its_copy_does_not_dangle():
    with pytest.raises(treadle.TreadleError, match="can only be read"):
        ir(BUILTINS, "%x = OpAccessChain %in %gid %zero  OpStore %x %seven64", INPUTS)
    gives = "%f = OpFunction %in3 None %gives  %only = OpLabel  OpReturnValue %gid  OpFunctionEnd"
    assert "BuiltInGlobalInvocationId leaves" in refusal(module_text(BUILTINS, "", INPUTS, functions=gives))


@pytest.mark.parametrize(("token", "value"), [("0x.8p1", "1"), ("-0X.Cp+2", "-3"), ("0x1.p1", "2")])
def test_a_hexadecimal_float_may_lack_digits_on_one_side(token, value):
    text = disassemble(assemble(module_text(declarations=f"%x = OpConstant %float {token}"), "a.spvasm"), "a.spv")
    assert [line.split()[-1] for line in text.splitlines() if "OpConstant " in line][-1] == value
