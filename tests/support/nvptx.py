"""Generates PTX with no optimiser in front, has ptxas assemble it, and runs it on the simulator."""

import numpy as np

import treadle
from support.oracles import assemble
from treadle.passes.manager import Context, Instruments
from treadle.targets.nvptx.target import create
from treadle.targets.target import Options

TRIPLES = {64: "nvptx64-nvidia-cuda", 32: "nvptx-nvidia-cuda"}
THREAD = "declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
SLOT = 128  # bytes for each value that a table of operations reads or writes


def ptx_of(text, processor="sm_90", bits=64, level=2, **options):
    triple = "" if "target triple" in text else f'target triple = "{TRIPLES[bits]}"\n'
    module = treadle.parse(triple + text, "test.ll")
    target = create(module.triple, Options(processor, level, **options))
    Context(module, target.info, level, Instruments(verify_each=True)).run(target.lowering())
    return target.emit(module).text


def checked_ptx(text, processor="sm_90", bits=64, **options):
    ptx = ptx_of(text, processor, bits, **options)
    if bits == 64:
        assemble(ptx, "-c", "-O0")
    return ptx


def launch(ptx, threads, *arguments, name="k"):
    treadle.Kernel(treadle.parse(ptx), name, device="sim").launch(1, threads, *arguments)


def run(text, threads, *arguments, **options):
    """Runs @k on one block, and gives the PTX."""
    ptx = checked_ptx(text, **options)
    launch(ptx, threads, *arguments)
    return ptx


def check_operations(inputs, rows, operations, **options):
    """Runs a table of operations with a thread for each row of bits, and compares every result.

    `inputs` are the types of %a, %b and %c. An operation is its result's type, IR that computes %r, and a function that
    gives the result's bits from a row's: or None where any will do, or a predicate of the bits.
    """
    lines = [f"%{name}.at = getelementptr i8, ptr %row, i32 {SLOT * at}" for at, name in enumerate("abc")]
    lines += [f"%{name} = load {type}, ptr %{name}.at, align 16" for name, type in zip("abc", inputs, strict=False)]
    for at, (type, code, _) in enumerate(operations):
        lines.append(code.replace("%r", f"%r{at}").replace("%t", f"%t{at}."))
        lines.append(f"%to{at} = getelementptr i8, ptr %results, i32 {SLOT * at}")
        lines.append(f"store {type} %r{at}, ptr %to{at}, align 16")
    body = "\n".join(lines)
    text = f"""{THREAD}define ptx_kernel void @k(ptr %in, ptr %out) {{
      %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %row = getelementptr [{3 * SLOT} x i8], ptr %in, i32 %id
      %results = getelementptr [{len(operations) * SLOT} x i8], ptr %out, i32 %id
      {body}
      ret void
    }}"""
    data = b"".join(value.to_bytes(SLOT, "little") for row in rows for value in (*row, 0, 0)[:3])
    out = np.zeros((len(rows), len(operations), SLOT), np.uint8)
    ptx = run(text, len(rows), np.frombuffer(data, np.uint8).copy(), out, **options)
    wrong = []
    for at, (_, code, reference) in enumerate(operations):
        for row, results in zip(rows, out, strict=True):
            found, wanted = int.from_bytes(results[at].tobytes(), "little"), reference(*row)
            if wanted is not None and not (wanted(found) if callable(wanted) else found == wanted):
                shown = wanted if callable(wanted) else hex(wanted)
                wrong.append(f"{code} on {[hex(each) for each in row]} gives {found:#x}, not {shown}")
                break
    assert not wrong, "\n".join(wrong)
    return ptx
