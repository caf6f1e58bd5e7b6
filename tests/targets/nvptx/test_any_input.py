"""Whatever the verifier accepts, each target compiles or refuses by name. Nothing is a fault of treadle's own."""

import itertools
import random

import numpy as np
import pytest

import treadle
from support.oracles import assemble, llvm_print
from treadle.driver.saving import serialise
from treadle.ir import types
from treadle.ir.intrinsic_index import instantiate, table_of
from treadle.ir.intrinsics import _variables
from treadle.ir.module import Module

TARGETS = ["sm_90", "spirv64", "gfx90a", "x86-64"]
CUDA = 'target triple = "nvptx64-nvidia-cuda"\n'
SCALARS = {
    "I": [types.I1, types.I8, types.integer(24), types.I32, types.integer(128)],
    "F": [types.HALF, types.BFLOAT, types.FLOAT, types.DOUBLE, types.FP128],
    "P": [types.PTR, types.pointer(3)],
}
ROWS = [row for row in table_of("llvm.").values() if row.is_overloaded and "metadata" not in row.signature]


def function(body, declarations=""):
    return f"{declarations}\ndefine void @f(ptr %p) {{\n{body}\nret void\n}}\n"


def choices(letter):
    scalars = SCALARS.get(letter) or [each for kind in SCALARS.values() for each in kind]
    vectors = [types.vector(each, count) for each in scalars for count in (2, 3)]
    return vectors if letter == "V" else scalars + vectors


def calls_of(row):
    """Modules that call the intrinsic, at every mix of types, in a seeded order."""
    mixes = list(itertools.product(*[choices(word[0]) for word in _variables(row.signature)]))
    random.Random(row.name).shuffle(mixes)
    for overloads in mixes:
        name, type = instantiate(row.name, list(overloads), Module().types)
        lines, arguments = [], []
        for at, (field, word) in enumerate(zip(type.fields, row.words()[1:], strict=True)):
            lines.append(f"%a{at} = load {field}, ptr %p")
            arguments.append(f"{field} {'zeroinitializer' if word[0] == '#' else f'%a{at}'}")
        call = f"call {type.element} @{name}({', '.join(arguments)})"
        lines.append(call if type.element is types.VOID else f"%r = {call}\nstore {type.element} %r, ptr %p")
        yield function("\n".join(lines))


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except treadle.TreadleError as error:
        assert error.message
        return None


@pytest.mark.parametrize("signature", sorted({row.signature for row in ROWS}))
def test_intrinsics_at_any_types(signature):
    for row in [row for row in ROWS if row.signature == signature]:
        accepted = filter(None, (outcome(treadle.parse, text) for text in calls_of(row)))
        for module in itertools.islice(accepted, 4):
            for target in TARGETS:
                program = outcome(treadle.compile, module, target)
                assert program is None or program.data
            outcome(serialise, module, ".bc", 7)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("name", "owner"),
    [("llvm.amdgcn.workitem.id.x", "gfx90a"), ("llvm.nvvm.read.ptx.sreg.tid.x", "sm_90"), ("treadle.lane.id", "sm_90")],
)
def test_an_intrinsic_in_a_module_with_no_triple_is_for_its_own_target(name, owner, target):
    text = function(f"%x = call i32 @{name}()\nstore i32 %x, ptr %p", f"declare i32 @{name}()")
    if target == owner:
        assert treadle.compile(text, target).data
    else:
        with pytest.raises(treadle.UnsupportedError, match=rf":3:\d+: error: @{name} is for the triple"):
            treadle.compile(text, target)


def test_pointers_of_another_width_are_named():
    with pytest.raises(treadle.UnsupportedError, match="its pointers have 32 bits"):
        treadle.compile('target triple = "spir"\n', "spirv64")


def test_amdgpu_refuses_a_call_of_a_kernel_that_is_only_declared():
    text = 'target triple = "spir64"\n' + function("call spir_kernel void @k()", "declare spir_kernel void @k()")
    with pytest.raises(treadle.UnsupportedError, match="@k is only declared"):
        treadle.compile(text, "gfx90a")


def test_a_target_s_own_type_is_not_cut_into_bytes():
    with pytest.raises(treadle.UnsupportedError, match="opaque"):
        treadle.compile(function('%x = load volatile target("opaque"), ptr %p, align 1'), "sm_90")


def test_an_atomic_pair_of_pointers():
    text = function("%x = load atomic <2 x ptr>, ptr %p acquire, align 16\nstore volatile <2 x ptr> %x, ptr %p")
    ptx = treadle.compile(text, "sm_90").text
    assert "ld.acquire.sys.b128" in ptx and assemble(ptx, "-c") is not None


def test_bfloat_goes_to_half_and_back():
    body = """%x = load bfloat, ptr %p
    %h = call i16 @llvm.convert.to.fp16(bfloat %x)
    %q = getelementptr i16, ptr %p, i32 1
    store i16 %h, ptr %q
    %y = call bfloat @llvm.convert.from.fp16(i16 %h)
    %r = getelementptr i16, ptr %p, i32 2
    store bfloat %y, ptr %r"""
    program = treadle.compile(CUDA + function(body).replace("define", "define ptx_kernel"), "sm_90")
    bits = np.array([0x3FC0, 0, 0], np.uint16)
    treadle.Kernel(program, device="sim").launch(1, 1, bits)
    assert bits[1:2].view(np.float16)[0] == 1.5 and bits[2] == 0x3FC0


HUGE = "<1073741824 x float>"


@pytest.mark.parametrize(
    ("operation", "type", "action"),
    [
        (f"frem {HUGE} %a, %a", HUGE, lambda module: treadle.compile(module, "gfx90a")),
        (f"bitcast {HUGE} %a to <1073741824 x i32>", "<1073741824 x i32>", lambda m: treadle.compile(m, "spirv64")),
        (f"fcmp true {HUGE} %a, %a", "<1073741824 x i1>", lambda module: treadle.compile(module, "sm_90")),
        (f"fneg {HUGE} %a", HUGE, lambda module: serialise(module, ".bc", 7)),
        (f"call {HUGE} @llvm.roundeven({HUGE} %a)", HUGE, lambda module: serialise(module, ".bc", 7)),
        (f"atomicrmw fadd ptr %p, {HUGE} %a monotonic", HUGE, lambda module: serialise(module, ".bc", 7)),
    ],
)
def test_a_huge_vector_is_refused_before_it_is_taken_apart(operation, type, action):
    module = treadle.parse(CUDA + function(f"%a = load {HUGE}, ptr %p\n%r = {operation}\nstore {type} %r, ptr %p"))
    with pytest.raises(treadle.LimitError, match="past the limit"):
        action(module)


def test_the_widest_integer_goes_through_bitcode():
    text = "@g = global i8388608 -2\n@h = global i200 -36893488147419103233\n"
    again = treadle.parse(serialise(treadle.parse(text), ".bc"))
    assert [each.initializer.value for each in again.variables()] == [-2, -(2**65) - 1]
    assert "i200 -36893488147419103233" in llvm_print(serialise(treadle.parse(text.split("\n")[1] + "\n"), ".bc"))


@pytest.mark.parametrize("type", ["i7", "float", "{ i32 }"])
def test_nvvm_s_atomics_are_refused_at_other_types(type):
    text = function(f"call {type} @llvm.nvvm.atomic.max.gen.i.cta(ptr %p, {type} poison)")
    with pytest.raises(treadle.UnsupportedError, match=r"atomic\.max\.gen\.i\.cta is not supported on"):
        treadle.compile(text, "sm_90")
