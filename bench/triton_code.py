"""Triton's kernels at the sizes that are tuned for: their machine code, and the step that treadle replaces."""

from functools import partial
from statistics import geometric_mean, mean
from typing import NamedTuple

import triton
from machine_code import Assembled, assemble, longest_loop
from peers import best_times
from triton.backends.nvidia.compiler import CUDABackend, get_ptx_version_from_options, get_ptxas
from triton.compiler import make_backend

from support import triton_kernels as kernels
from support.triton_catalogue import compile_kernel
from treadle.integrations.triton.compiler import to_ptx

OWN_STEP = CUDABackend.make_ptx  # before treadle takes its place
PRODUCT, ATTENTION = (kernels.grouped_matmul, "*fp16 " * 3 + "i32 " * 6), (kernels.attention, "*fp16 " * 4 + "i32 fp32")
TUNED = {
    "product 128x128x32": (*PRODUCT, {"BM": 128, "BN": 128, "BK": 32, "num_warps": 4, "num_stages": 4}),
    "product 128x256x64": (*PRODUCT, {"BM": 128, "BN": 256, "BK": 64, "num_warps": 8, "num_stages": 3}),
    "attention, D=64": (*ATTENTION, {"D": 64, "BM": 128, "BN": 64, "num_warps": 4, "num_stages": 3}),
    "attention, D=128": (*ATTENTION, {"D": 128, "BM": 128, "BN": 64, "num_warps": 8, "num_stages": 3}),
}
PTXAS_FLAGS = "-lineinfo", "--regAllocOptLevel=2"  # as Triton runs it


class Side(NamedTuple):
    seconds: float  # from IR to PTX
    code: Assembled
    loop: int


def code_generation(compiled, turns=7):
    """The times of treadle's step from IR to PTX, and of Triton's own."""
    backend = make_backend(compiled.metadata.target)
    own = partial(OWN_STEP, backend, compiled.asm["llir"], {}, backend.parse_options({}), backend.target.arch)
    return best_times(partial(treadles_ptx, compiled), own, turns=turns)


def treadles_ptx(compiled):
    capability = compiled.metadata.target.arch
    version = get_ptx_version_from_options(compiled.metadata, capability)
    return to_ptx(compiled.asm["llir"], capability, version, True, False)


def own_compile(case, capability):
    """Triton's own kernel, and the least seconds of each stage."""
    turns = []
    with triton.knobs.compilation.scope():
        triton.knobs.compilation.always_compile = True
        triton.knobs.compilation.listener = lambda *, times, **_: turns.append(
            {"start": times.ir_initialization, **dict(times.lowering_stages)}
        )
        compiled = [compile_kernel(*case, capability) for _ in range(2)][-1]
    return compiled, {stage: min(turn[stage] for turn in turns) / 1e6 for stage in turns[0]}


def sides(compiled):
    ptxas, texts = get_ptxas(compiled.metadata.target.arch).path, [treadles_ptx(compiled), compiled.asm["ptx"]]
    turns = [[assemble(text, ptxas, *PTXAS_FLAGS) for text in texts] for _ in range(3)]
    codes = [min(side, key=lambda code: code.seconds) for side in zip(*turns, strict=True)]
    loops = [longest_loop(code.cubin, triton.knobs.nvidia.nvdisasm.path) for code in codes]
    return [Side(*each) for each in zip(code_generation(compiled, 3), codes, loops, strict=True)]


COLUMNS = {
    "registers": lambda side: side.code.registers,
    "spilt bytes": lambda side: side.code.spills,
    "instructions": lambda side: side.code.instructions,
    "in the loop": lambda side: side.loop,
    "ms to PTX": lambda side: 1000 * side.seconds,
    "ms in ptxas": lambda side: 1000 * side.code.seconds,
}


def report_on_code():
    """It must run before treadle is installed."""
    print("treadle / Triton's own LLVM, and the share of a whole compile of Triton's own that its step to PTX takes")
    print(f"{'':25}", *[f"{name:>12}" for name in COLUMNS], f"{'share':>6}")
    pairs, shares, gains = [], [], []
    for name, case in TUNED.items():
        for capability in (80, 90):
            compiled, stages = own_compile(case, capability)
            ours, theirs = sides(compiled)
            rest = sum(stages.values()) - stages["ptx"] - stages["cubin"]
            totals = [rest + side.seconds + side.code.seconds for side in (ours, theirs)]
            pairs.append((ours, theirs))
            shares.append(theirs.seconds / totals[1])
            gains.append(totals[1] / totals[0])
            cells = [f"{figure(ours):.0f} / {figure(theirs):.0f}".rjust(12) for figure in COLUMNS.values()]
            print(f"{name:19} sm_{capability}", *cells, f"{shares[-1]:6.0%}", flush=True)
    means = []
    for figure in COLUMNS.values():
        ratios = [figure(ours) / figure(theirs) for ours, theirs in pairs if figure(ours) and figure(theirs)]
        means.append(f"{geometric_mean(ratios):12.2f}" if len(ratios) == len(pairs) else " " * 12)
    print(f"{'the mean ratio':25}", *means, f"{mean(shares):6.0%}")
    ours, theirs = (sum(side.code.serialised for side in each) for each in zip(*pairs, strict=True))
    print(f"kernels whose asynchronous products ptxas serialises: {ours} / {theirs}")
    print(f"a whole compile is {geometric_mean(gains):.2f} times as fast with treadle\n")
