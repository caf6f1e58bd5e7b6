"""What OpenCL's environment asks of a module beyond SPIR-V's own rules, and what the runtime asks of a device."""

import re
import types

import numpy as np
import pytest

import treadle
from support.cases import ready
from support.launching import SCALE
from support.simulating import NVPTX
from support.spirv import TRIPLE, listing, validated
from treadle.runtime import opencl

LEAST = ["-cross-device", "-ordered-atomics", "-device-fences", "-seq-cst-fences"]


def kernel_with(body, parameter="i32"):
    return f"{TRIPLE}define spir_kernel void @k(ptr addrspace(1) %p, {parameter} %x) {{\n{body}\nret void\n}}"


def compiled(source, **options):
    program = treadle.compile(source, "spirv64", **options)
    validated(program.data)
    return program


def synchronisation(body, features=()):
    """Each atomic instruction and fence, with its scope and its order."""
    text = listing(kernel_with(body), features=list(features))
    numbers = dict(re.findall(r"(%\w+) = OpConstant %\w+ (\d+)", text))
    found = re.findall(r"Op(MemoryBarrier|AtomicStore(?= %)|AtomicIAdd(?= %))((?: %\w+)+)", text)
    skipped = {"MemoryBarrier": 0, "AtomicStore": 1, "AtomicIAdd": 2}
    operands = [(name, words.split()[skipped[name] :]) for name, words in found]
    return [(name, int(numbers[words[0]]), int(numbers[words[1]]) & 0xFF) for name, words in operands]


def test_atomics_keep_to_what_a_device_has():
    add = "atomicrmw add ptr addrspace(1) %p, i32 1 "
    assert synchronisation(add + "seq_cst") == [("AtomicIAdd", 0, 16)]
    assert synchronisation(add + "seq_cst", LEAST[:1]) == [("AtomicIAdd", 1, 16)]
    assert synchronisation(add + "monotonic", LEAST) == [("AtomicIAdd", 1, 0)]
    for features, fence in ((LEAST[:2], (1, 16)), (LEAST[:3], (2, 16)), (LEAST, (2, 8))):
        around = ("MemoryBarrier", *fence)
        assert synchronisation(add + "seq_cst", features) == [around, ("AtomicIAdd", 1, 0), around]
    assert synchronisation(add + 'syncscope("singlethread") monotonic') == [("AtomicIAdd", 2, 0)]


@pytest.mark.parametrize("body", ["fence seq_cst", "store atomic i32 1, ptr addrspace(1) %p release, align 4"])
def test_an_order_that_a_device_cannot_give(body):
    with pytest.raises(treadle.UnsupportedError, match="between work-groups"):
        synchronisation(body, LEAST)


def device(**queries):
    return types.SimpleNamespace(**{"name": "some", "type": 2, "version": "OpenCL 3.0"} | queries)


def test_devices_are_asked_what_they_take():
    core, none = device(il_version="SPIR-V_1.0 SPIR-V_1.2", extensions=""), device(il_version="", type=4)
    assert opencl.choose_device([none, core, device()]) is core
    with pytest.raises(treadle.DeviceError, match="no OpenCL device takes SPIR-V"):
        opencl.choose_device([none])
    least = device(il_version="SPIR-V_1.4", atomic_memory_capabilities=17, atomic_fence_capabilities=19)
    assert opencl.features_of(least) == ["+spirv1.4", *LEAST]
    assert opencl.features_of(device(il_version="SPIR-V_1.0", version="OpenCL 1.2")) == ["+spirv1.0", *LEAST[:3]]
    assert opencl.features_of(device(il_version="SPIR-V_1.2", version="OpenCL 2.1")) == ["+spirv1.2"]


def test_a_program_that_is_too_new_for_the_device():
    data = bytearray(compiled(kernel_with("")).data)
    data[5] = 6
    with pytest.raises(treadle.DeviceError, match=r"this is SPIR-V 1\.6, and the OpenCL device"):
        treadle.Kernel(bytes(data), device=ready("opencl"))


def test_a_module_is_built_for_the_device_and_with_exact_division(monkeypatch):
    ready("opencl")
    import pyopencl as cl

    built, build = [], cl.Program.build
    monkeypatch.setattr(cl.Program, "build", lambda self, options: built.append(options) or build(self, options))
    monkeypatch.setattr(opencl, "features_of", lambda device: LEAST)
    count = np.zeros(1, np.int32)
    treadle.Kernel(kernel_with("atomicrmw add ptr addrspace(1) %p, i32 %x seq_cst"), device="opencl").launch(
        4, 8, count, 2
    )
    assert count[0] == 64 and built == [["-cl-fp32-correctly-rounded-divide-sqrt"]]
    with pytest.raises(treadle.UnsupportedError, match="between work-groups"):
        treadle.Kernel(kernel_with("fence seq_cst"), device="opencl")


def test_views_that_overlap_need_shared_virtual_memory(monkeypatch):
    kernel, whole = treadle.Kernel(NVPTX + SCALE, device=ready("opencl")), np.ones(4, np.float32)
    monkeypatch.setattr(opencl, "_query", lambda device, name, otherwise: otherwise)
    kernel.launch(1, 2, whole, whole[:2], 2, 2)
    assert whole.tolist() == [2, 2, 1, 1]
    with pytest.raises(treadle.LaunchError, match="argument 1 and argument 2 overlap in part"):
        kernel.launch(1, 1, whole, whole[1:], 2, 1)


def test_an_address_in_a_structure_needs_the_systems_memory(monkeypatch):
    body = "%to = load ptr addrspace(1), ptr %x\nstore i32 7, ptr addrspace(1) %to"
    kernel = treadle.Kernel(kernel_with(body, "ptr byval({ptr addrspace(1)})"), device=ready("opencl"))
    out = np.zeros(1, np.int32)
    structure = treadle.Struct(np.zeros((), [("to", "u8")])[()], to=out)
    kernel.launch(1, 1, None, structure)
    assert out[0] == 7
    monkeypatch.setattr(opencl, "_query", lambda device, name, otherwise: 1)
    with pytest.raises(treadle.LaunchError, match=r"argument 2\.to is passed in an integer or a structure"):
        kernel.launch(1, 1, None, structure)


def parameter_kind(text):
    """The second parameter's type, and what it points to."""
    definitions = dict(re.findall(r"(%\w+) = (OpType.*)", text))
    words = definitions[re.findall(r"OpFunctionParameter (%\w+)", text)[1]].split()
    return " ".join([*words[:2], definitions[words[2]].split()[0]]) if words[0] == "OpTypePointer" else words[0]


BY_VALUE = "OpTypePointer Function OpTypeStruct"


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize(
    ("parameter", "body", "value", "kind"),
    [
        ("i1", "%r = select i1 %x, i32 7, i32 0", True, "OpTypeInt"),
        ("[2 x i32]", "%r = extractvalue [2 x i32] %x, 1", np.int32([0, 7]), BY_VALUE),
        ("<5 x i32>", "%r = extractelement <5 x i32> %x, i32 4", np.int32([0, 0, 0, 0, 7, 0, 0, 0]), BY_VALUE),
        ("{i32, i1}", "%b = extractvalue {i32, i1} %x, 1\n%r = select i1 %b, i32 7, i32 0", np.int32([0, 1]), BY_VALUE),
        ("<4 x i1>", "%b = bitcast <4 x i1> %x to i4\n%r = zext i4 %b to i32", np.uint8([7]), BY_VALUE),
        ("ptr byval([2 x i32])", "%r = load i32, ptr %x", np.int32([7, 0]), BY_VALUE),
        ("ptr addrspace(4)", "%r = load i32, ptr addrspace(4) %x", None, "OpTypePointer CrossWorkgroup OpTypeInt"),
    ],
)
def test_kernels_have_only_parameters_that_opencl_can_pass(parameter, body, value, kind, level):
    source = kernel_with(body + "\nstore i32 %r, ptr addrspace(1) %p", parameter)
    program, out = compiled(source, opt_level=level), np.zeros(1, np.int32)
    assert parameter_kind(program.text) == kind
    given = np.int32([7]) if value is None else value if value is True else np.void(value.tobytes())
    treadle.Kernel(program if level == 0 else source, device=ready("opencl")).launch(1, 1, out, given)
    assert out[0] == 7


def test_what_opencl_forbids_is_refused_for_a_device_and_still_translated():
    calls = kernel_with("call spir_func void @again(ptr addrspace(1) %p)")
    calls += """define spir_func void @again(ptr addrspace(1) %p) noinline {
      call spir_func void @again(ptr addrspace(1) %p)
      store volatile i32 1, ptr addrspace(1) %p
      ret void
    }"""
    for source, message in ((calls, "@again is recursive"), (kernel_with("", "ptr"), "points to private memory")):
        with pytest.raises(treadle.UnsupportedError, match=message):
            treadle.compile(source, "spirv64")
        assert "OpEntryPoint" in listing(source)


@pytest.mark.parametrize("level", [0, 3])
@pytest.mark.parametrize("lanes", [1, 4])
def test_halves_that_stay_in_memory_need_no_half_arithmetic(lanes, level):
    half, wide = (f"<{lanes} x {name}>" if lanes > 1 else name for name in ("half", "float"))
    body = f"""%h = load {half}, ptr addrspace(1) %p
      %f = fpext {half} %h to {wide}
      %square = fmul {wide} %f, %f
      %narrow = fptrunc {wide} %square to {half}
      store {half} %narrow, ptr addrspace(1) %p
      store {half} %h, ptr addrspace(1) %x
      %last = getelementptr half, ptr addrspace(1) %x, i32 4
      store half 1.0, ptr addrspace(1) %last"""
    program = compiled(kernel_with(body, "ptr addrspace(1)"), opt_level=level)
    assert re.findall(r"OpCapability (Float16\w*)", program.text) == ["Float16Buffer"]
    given = np.float16([1.001, -3.3, 1e-3, 300])
    values, copies = given.copy(), np.zeros(5, np.float16)
    treadle.Kernel(program, device=ready("opencl")).launch(1, 1, values, copies)
    with np.errstate(over="ignore"):
        assert values[:lanes].tolist() == (given.astype("f4") ** 2).astype("f2")[:lanes].tolist()
    assert copies[:lanes].tolist() == given[:lanes].tolist() and copies[4] == 1
