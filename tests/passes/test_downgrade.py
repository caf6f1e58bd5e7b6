"""What is written for an older LLVM is read by that LLVM, and means the same there."""

import itertools

import pytest

import treadle
from support import oracles
from support.cases import KERNELS, check_case
from support.modules import debug_build
from treadle.driver.saving import serialise

# The exit status depends on every result.
RECENT = """
target triple = "x86_64-unknown-linux-gnu"
%pair = type { ptr, i32 }
@cell = global i32 5
@table = global [2 x %pair] [%pair { ptr @cell, i32 1 }, %pair { ptr @twice, i32 2 }]
define range(i32 0, 100) i32 @twice(ptr captures(none) dead_on_return %p) memory(argmem: read) {
  %x = load i32, ptr %p
  %y = shl nuw i32 %x, 1
  ret i32 %y
}
define i32 @main() {
entry:
  %slot = alloca [2 x i32]
  call void @llvm.lifetime.start.p0(ptr %slot)
  %second = getelementptr inbounds nuw i8, ptr %slot, i64 4
  store i32 3, ptr %second
  %callee = load ptr, ptr getelementptr nuw (i8, ptr @table, i64 16)
  %cell = load ptr, ptr @table
  %old = atomicrmw uinc_wrap ptr %cell, i32 9 monotonic
  %order = call i32 @llvm.scmp.i32.i32(i32 %old, i32 2)
  %is = icmp samesign ugt i32 %old, 1
  br i1 %is, label %more, label %done
more:
  br label %done
done:
  %p = phi ptr [ %second, %entry ], [ %cell, %more ]
  %a = call i32 %callee(ptr %p)
  %b = call i32 @twice(ptr %second)
  %f = uitofp nneg i32 %b to float
  %g = fneg float %f
  %h = call float @llvm.maximumnum.f32(float %g, float -7.0)
  %i = fptosi float %h to i32
  %j = call i32 @llvm.abs.i32(i32 %i, i1 true)
  %k = freeze i32 %j
  %v = insertelement <4 x i32> splat (i32 2), i32 %order, i32 0
  %w = call <4 x i32> @llvm.smax.v4i32(<4 x i32> %v, <4 x i32> zeroinitializer)
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %w)
  %l = or disjoint i32 %a, 64
  %m = add i32 %l, %k
  %n = add i32 %m, %sum
  ret i32 %n
}
"""


@pytest.mark.parametrize("suffix", [".ll", ".bc"])
@pytest.mark.parametrize(("version", "reader"), [(7, 14), (14, 14), (15, 15), (19, 19), (21, 22)])
def test_runs_the_same(version, reader, suffix):
    module = treadle.parse(RECENT)
    text = oracles.llvm_print(serialise(module, suffix, version), reader)
    assert oracles.attempt("lli-22", stdin=oracles.run(f"llvm-as-{reader}", stdin=text)).returncode == 12 + 64 + 6 + 7
    assert treadle.to_text(module) == treadle.to_text(treadle.parse(RECENT))


@pytest.mark.parametrize(("version", "suffix"), [(7, ".bc"), *itertools.product([14, 15, 19], [".ll", ".bc"])])
def test_debug_info_survives(version, suffix):
    reader = max(version, 14)
    text = oracles.llvm_print(serialise(treadle.parse(debug_build("ray_spheres", "-O2")), suffix, version), reader)
    assert "!DILocalVariable(" in text and ("#dbg_value(" if reader == 19 else "call void @llvm.dbg.value(") in text


@pytest.mark.parametrize("folder", KERNELS, ids=lambda folder: folder.name)
@pytest.mark.slow
def test_libnvvm_compiles_it(folder):
    source = oracles.run("opt-22", "-O3", folder / "O0.ll", "-o", "-")
    suffix = ".ll" if KERNELS.index(folder) % 2 else ".bc"
    check_case(oracles.libnvvm_ptx(serialise(treadle.parse(source), suffix, 7)), folder)


@pytest.mark.parametrize("bound", ["64,2", "64, 2"])
def test_launch_bounds_become_annotations(bound):
    source = 'target triple = "nvptx64-nvidia-cuda"\n'
    source += f'define ptx_kernel void @k() "nvvm.maxntid"="{bound}" {{ ret void }}'
    assert ".maxntid 64, 2, 1" in oracles.libnvvm_ptx(serialise(treadle.parse(source), ".bc", 7))
    assert ".maxntid 64, 2, 1" in oracles.run("llc-14", stdin=serialise(treadle.parse(source), ".ll", 14)).decode()


@pytest.mark.parametrize(
    ("text", "version", "name"),
    [
        ("@x = global bfloat 1.0", 7, "the type bfloat"),
        ('declare void @f(target("a"))', 15, "the type target"),
        ("declare void @f() sanitize_type", 19, "the attribute 'sanitize_type'"),
        ("define void @f() {\n%x = call i64 @llvm.readsteadycounter()\nret void\n}", 18, "llvm.readsteadycounter"),
    ],
)
def test_refused_by_name(text, version, name):
    with pytest.raises(treadle.UnsupportedError, match=f":\\d+: error: {name}.* for LLVM {version}"):
        treadle.to_text(treadle.parse(text), llvm=version)


@pytest.mark.parametrize("version", [14, 19, 22])
def test_an_old_name_of_the_kernel_convention_in_debug_info(version):
    flags = "-x", "cl", "-target", "spir64", "-g", "-S", "-emit-llvm", "-", "-o", "-"
    text = oracles.run("clang-14", *flags, stdin="kernel void k() {}").decode()
    assert "DW_CC_LLVM_OpenCLKernel" in text
    written = oracles.run(f"llvm-as-{version}", stdin=treadle.to_text(treadle.parse(text), llvm=version))
    assert b"Kernel, types" in oracles.run(f"llvm-dis-{version}", stdin=written)


def test_a_static_function_does_not_stand_in_for_the_library_s():
    source = """define internal double @exp10(double %x) { ret double 7.0 }
    define i32 @main() {
      %theirs = call double @llvm.exp10.f64(double 2.0)
      %ours = call double @exp10(double 2.0)
      %sum = fadd double %theirs, %ours
      %status = fptosi double %sum to i32
      ret i32 %status
    }"""
    written = oracles.run("llvm-as-15", stdin=treadle.to_text(treadle.parse(source), llvm=15))
    assert oracles.attempt("lli-22", stdin=written).returncode == 107


def test_an_expanded_atomic_stays_volatile():
    source = "define void @f(ptr %p) {\natomicrmw volatile fmax ptr %p, float 1.0 seq_cst\nret void\n}"
    text = oracles.llvm_print(serialise(treadle.parse(source), ".ll", 14), 14)
    assert "load atomic volatile" in text and "cmpxchg volatile" in text


def test_a_misaligned_atomic_stays_one_where_it_can_be_said():
    text = "define i32 @f(ptr %p) {\n %v = atomicrmw usub_sat ptr %p, i32 1 monotonic, align 1\n ret i32 %v\n}"
    old = oracles.llvm_print(treadle.to_text(treadle.parse(text), llvm=19), 19)
    assert "cmpxchg ptr %p" in old and "align 4" not in old
    with pytest.raises(treadle.UnsupportedError, match="a misaligned atomic"):
        treadle.to_text(treadle.parse(text), llvm=7)


@pytest.mark.parametrize(
    "code",
    [
        "%w = call i32 @llvm.lrint.i32.f32(float %x)  store i32 %w, ptr %p",
        "%w = atomicrmw fmaximum ptr %p, float %x monotonic",
    ],
)
def test_what_an_expansion_makes_is_downgraded_too(code):
    text = treadle.to_text(treadle.parse(f"define void @f(ptr %p, float %x) {{ {code}  ret void }}"), llvm=7)
    assert "freeze" not in text and "maximum" not in text
    oracles.llvm_print(text, 14)
