"""The interface for language authors."""

import re
from pathlib import Path

import numpy as np
import pytest
from llvmlite import ir

import treadle
from support.cases import EVERY_DEVICE, ready
from support.oracles import llvm_print
from treadle import lang
from treadle.lang import FLOAT, I32, PTR, op

MANUAL = (Path(__file__).parents[2] / "docs/lang.md").read_text()
CLAMP = lang.Intrinsic(
    "test.clamp",
    "I: I I I",
    lambda b, x, low, high: b.intrinsic("llvm.smin", [x.type], [b.intrinsic("llvm.smax", [x.type], [x, low]), high]),
)
TOP_BIT = lang.Intrinsic("test.top", "i32: i32", ptx="bfind.u32 $0, $1;")


class Strided(lang.Builder):
    def own(self, array):
        return self.gep(I32, array, [lang.thread_id(self)])


def mapping(compute):
    module = lang.new_module("mine")
    kernel = lang.add_kernel(module, "k", [PTR])
    builder = Strided(kernel.add_block())
    lang.set_line(builder, "mine.py", 7)
    address = builder.own(kernel.arguments[0])
    builder.store(compute(builder, builder.load(I32, address)), address)
    builder.ret()
    return module


def results(code, device="sim"):
    values = np.array([-5, 1, 6, 300], "i4")
    treadle.Kernel(code, device=ready(device)).launch(1, 4, values)
    return values.tolist()


@pytest.mark.parametrize("device", EVERY_DEVICE)
def test_intrinsics_of_one_s_own_run_on_every_device(device):
    module = mapping(lambda b, x: TOP_BIT.call(b, [CLAMP.call(b, [x, b.i32(0), b.i32(99)])]))
    llvm_print(treadle.to_text(module))
    assert results(module, device) == [-1, 0, 2, 6]


def test_an_intrinsic_is_checked_and_can_be_declared_in_text():
    with pytest.raises(treadle.InvalidIRError, match=r"mine\.py:7.*test\.clamp is 'I: I I I'"):
        mapping(lambda b, x: CLAMP.call(b, [x, x, b.constants.real(FLOAT, 1)]))
    module = treadle.parse("""declare i32 @test.clamp.i32(i32, i32, i32)
        define ptx_kernel void @k(ptr %p) {
          %x = call i32 @test.clamp.i32(i32 50, i32 0, i32 9)
          store atomic i32 %x, ptr %p monotonic, align 4
          ret void
        }""")
    CLAMP.define(module)
    assert results(treadle.compile(module, "sm_90"))[0] == 9


def test_a_pass_takes_its_place_in_the_pipeline():
    @lang.function_pass
    def add_to_subtract(function):
        for inst in function.instructions():
            if inst.opcode == op.ADD and isinstance(inst.operands[1], lang.ConstantInt):
                inst.replace_with(lang.Builder.before(inst).binary(op.SUB, *inst.operands))

    module = mapping(lambda b, x: b.binary(op.ADD, x, CLAMP.call(b, [b.i32(3), b.i32(0), b.i32(2)])))
    early, late = [add_to_subtract, *lang.pipeline()], ["default<O1>", add_to_subtract, "dce"]
    assert results(treadle.compile(module, "sm_90", passes=early)) == [-3, 3, 8, 302]
    assert results(treadle.compile(module, "sm_90", passes=late)) == [-7, -1, 4, 298]


def test_a_pass_may_be_any_callable():
    class Census(list):
        def __call__(self, unit):
            self.append(type(unit).__name__)

    seen = Census()
    passes = [lang.function_pass(seen), lang.module_pass(seen)]
    lang.optimise(mapping(lambda b, x: x), passes)
    assert seen == ["Function", "Module"] and passes[0].name == "Census"


def test_invalid_ir_from_a_pass_is_the_user_s_error():
    @lang.module_pass
    def careless(module):
        module.function("k").entry.terminator.erase()

    with pytest.raises(treadle.InvalidIRError, match="pass careless on the module made invalid IR"):
        treadle.compile(mapping(lambda b, x: x), "sm_90", passes=[careless])


def test_an_unfinished_module_is_refused_and_a_fault_names_the_line():
    module = mapping(lambda b, x: x)
    with pytest.raises(treadle.KernelFault, match=r"mine\.py:7"):
        treadle.Kernel(module, device="sim").launch(1, 4, np.zeros(3, "i4"))
    module.function("k").add_block("empty")
    for use in (
        lambda: treadle.compile(module, "sm_90"),
        lambda: treadle.Kernel(module),
        lambda: treadle.to_text(module, llvm=14),
    ):
        with pytest.raises(treadle.InvalidIRError):
            use()


def test_a_parsed_module_is_verified_again_once_it_is_touched():
    module = treadle.parse("define void @f() {\n  ret void\n}")
    module.function("f").entry.terminator.erase()
    with pytest.raises(treadle.InvalidIRError):
        treadle.compile(module, "sm_90")


def test_llvmlite_s_modules_are_taken_as_they_are():
    module, word = ir.Module("theirs"), ir.IntType(32)
    kernel = ir.Function(module, ir.FunctionType(ir.VoidType(), [word.as_pointer()]), "k")
    module.add_named_metadata("nvvm.annotations", [kernel, "kernel", word(1)])
    builder = ir.IRBuilder(kernel.append_basic_block())
    index = builder.call(ir.Function(module, ir.FunctionType(word, []), "llvm.nvvm.read.ptx.sreg.tid.x"), [])
    builder.store(builder.mul(index, index), builder.gep(kernel.args[0], [index]))
    builder.ret_void()
    assert results(treadle.compile(module, "sm_90")) == results(module) == [0, 1, 4, 9]
    with pytest.raises(treadle.OptionError, match="not a int"):
        treadle.compile(3, "sm_90")


def test_the_manual_names_what_is_there():
    assert all(re.search(rf"`(\w+ )*{name}\b", MANUAL) and hasattr(lang, name) for name in lang.__all__)
    module = mapping(lambda b, x: x)
    function = module.function("k")
    samples = {
        "Module": module, "Function": function, "Block": function.entry, "Instruction": function.entry.first,
        "Value": function, "Type": I32, "Builder": lang.Builder(function.entry), "module.types": module.types,
        "module.constants": module.constants, "GlobalVariable": lang.add_shared(module, "s", I32, 1),
    }  # fmt: skip
    rows = dict(re.findall(r"(?m)^\| `([\w.]+)` \| (.*) \|$", MANUAL))
    for name, sample in samples.items():
        members = re.findall(r"`(\w+)", rows[name])
        assert members and all(hasattr(sample, member) for member in members), name
