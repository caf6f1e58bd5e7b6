"""Writes SPIR-V that spirv-val has checked, reads what llvm-spirv writes, and runs either."""

import ctypes
import re
import tempfile
from pathlib import Path

import numpy as np

import treadle
from support import oracles
from support.opencl import run_source
from treadle.driver import pipelines
from treadle.formats.spirv.assembly import disassemble
from treadle.passes.manager import Instruments
from treadle.targets.target import Options

TRIPLE = 'target triple = "spir64-unknown-unknown"\n'
HEAD = """OpCapability Addresses
OpCapability Kernel
OpCapability Linkage
OpCapability Int64
OpMemoryModel Physical64 OpenCL
"""
SLOT = 256  # bytes for each value that a table of operations reads or writes


def validated(data):
    oracles.run("spirv-val", "-", stdin=data)
    return data


def written(source, level=0, features=(), **options):
    """IR, as text or as a module, in valid SPIR-V. At level 0 it is only translated."""
    if isinstance(source, str):
        source = treadle.parse(source if "target triple" in source else TRIPLE + source, "test.ll")
    options = Options("", level, features=list(features), **options)
    return validated(pipelines.generate(source, options, level > 0, Instruments(verify_each=True)).data)


def listing(source, **options):
    return re.sub(r"(?m)^ +", "", disassemble(written(source, **options), "test.spv"))


def opencl_ir(source, *flags, version=22):
    flags = ["-x", "cl", "-cl-std=CL2.0", "-target", "spir64", "-S", "-emit-llvm", "-w", *flags]
    return oracles.run(f"clang-{version}", *flags, "-", "-o", "-", stdin=source).decode()


def peer_written(text, *flags):
    bitcode = oracles.run("llvm-as-19", stdin=text)
    return oracles.run("llvm-spirv-19", *flags, "-o", "-", stdin=bitcode)


def peer_read(data, *flags):
    with tempfile.NamedTemporaryFile(suffix=".spv") as file:  # it cannot read a pipe
        Path(file.name).write_bytes(data)
        return treadle.parse(oracles.run("llvm-spirv-19", "-r", *flags, file.name, "-o", "-"))


def declared(module):
    return {
        function.name for function in module.functions() if function.is_declaration and "llvm." not in function.name
    }


def on_pocl(data, threads, *arguments):
    run_source(data, threads, 1, *arguments)


def on_host(text, *arrays, name="k"):
    """Has LLVM compile IR for this machine, and calls one function of it."""
    text = re.sub(r"(?m)^target .*$|\bspir_(func|kernel) ", "", text)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "a.so")
        oracles.run("clang-22", "-x", "ir", "-", "-shared", "-fPIC", "-w", "-lm", "-o", library, stdin=text)
        getattr(ctypes.CDLL(str(library)), name)(*[ctypes.c_void_p(array.ctypes.data) for array in arrays])


def compare_with_llvm(inputs, rows, operations, prelude="", level=0):
    """Runs a table of operations on rows of bits, as SPIR-V on PoCL and through LLVM on the host, and compares.

    `inputs` are the types of %a, %b and %c. An operation is its result's type, and IR that computes %r.
    """
    space = "ptr addrspace(1)"
    lines = [f"%{name}.at = getelementptr i8, {space} %row, i32 {SLOT * at}" for at, name in enumerate("abc")]
    lines += [f"%{name} = load {type}, {space} %{name}.at, align 8" for name, type in zip("abc", inputs, strict=False)]
    for at, (type, code) in enumerate(operations):
        lines.append(re.sub(r"%([rt])", rf"%\g<1>{at}.", code))
        lines.append(f"%out{at} = getelementptr i8, {space} %slots, i32 {SLOT * at}")
        lines.append(f"store {type} %r{at}., {space} %out{at}, align 8")
    body = "\n".join(lines)
    text = f"""{prelude}
    define internal spir_func void @one({space} %row, {space} %slots) noinline {{
      {body}
      ret void
    }}
    define spir_kernel void @k({space} %in, {space} %out) {{
    entry:
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%next, %loop]
      %row = getelementptr [{3 * SLOT} x i8], {space} %in, i32 %i
      %slots = getelementptr [{len(operations) * SLOT} x i8], {space} %out, i32 %i
      call spir_func void @one({space} %row, {space} %slots)
      %next = add i32 %i, 1
      %again = icmp ult i32 %next, {len(rows)}
      br i1 %again, label %loop, label %done
    done:
      ret void
    }}"""
    data = b"".join(value.to_bytes(SLOT, "little") for row in rows for value in (*row, 0, 0)[:3])
    given = np.frombuffer(data, np.uint8).copy()
    found, wanted = np.zeros((2, len(rows), len(operations), SLOT), np.uint8)
    on_pocl(written(text, level), 1, given, found)
    on_host(text, given, wanted)
    assert wanted.any()
    wrong = {operations[at][1]: [hex(each) for each in rows[row]] for row, at, _ in np.argwhere(found != wanted)}
    assert not wrong, wrong
