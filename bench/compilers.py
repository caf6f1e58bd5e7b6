"""Both of treadle's builds beside LLVM 22, llvmlite, libNVVM and NVRTC, each in process, on the same kernels."""

import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from peers import KERNELS, Llvm, best_times

import treadle

# Those that need no libdevice, and that clang 14 compiles to the typed pointers that libNVVM wants.
CHOSEN = [path for path in KERNELS if "@__nv_" not in path.read_text() and path.with_name("typed.ll").exists()]
WORK = """Each parses, optimises at its highest level and writes PTX for sm_90. The work differs:
  NVRTC also parses C++, with its built-in headers;
  libNVVM reads the same IR as bitcode for LLVM 7, where the others read text;
  llvmlite reads it as LLVM 19's text;
  treadle also verifies it, and unrolls fewer loops than the others do."""


def with_llvmlite():
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine("sm_90", "+ptx80", opt=3)

    def compile(text):
        module = llvm.parse_assembly(text, llvm.create_context())
        builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
        builder.getModulePassManager().run(module, builder)
        assert ".entry" in machine.emit_assembly(module)

    return [partial(compile, treadle.to_text(treadle.load(path), llvm=19)) for path in CHOSEN]


def with_libnvvm():
    from cuda.bindings import nvvm

    def compile(data):
        program = nvvm.create_program()
        nvvm.add_module_to_program(program, data, len(data), "kernel")
        nvvm.compile_program(program, 1, ["-arch=compute_90"])
        nvvm.destroy_program(program)

    from treadle.driver.saving import serialise

    return [partial(compile, serialise(treadle.load(path), ".bc", 7)) for path in CHOSEN]


def with_nvrtc():
    from cuda.bindings import nvrtc

    def compile(source):
        _, program = nvrtc.nvrtcCreateProgram(source, b"kernel.cu", 0, [], [])
        options = [b"-arch=compute_90", b"--no-cache", b"--device-int128"]
        [status] = nvrtc.nvrtcCompileProgram(program, len(options), options)
        assert not status, status
        nvrtc.nvrtcDestroyProgram(program)

    sources = [re.sub(rb'#include ".*prelude.h"', b"", path.with_name("kernel.cu").read_bytes()) for path in CHOSEN]
    return [partial(compile, b"#define INFINITY __int_as_float(0x7f800000)\n" + source) for source in sources]


def with_treadle():
    return [partial(treadle.compile, path.read_bytes(), "sm_90") for path in CHOSEN]


def with_llvm():
    llvm = Llvm()
    return [partial(llvm.compile, path.read_bytes()) for path in CHOSEN]


COMPILERS = {
    "treadle": with_treadle, "treadle, interpreted": with_treadle, "LLVM 22": with_llvm, "llvmlite": with_llvmlite,
    "libNVVM": with_libnvvm, "NVRTC": with_nvrtc,
}  # fmt: skip


def measure(name):
    """In a process of its own, since two LLVMs do not share one well, and nor do two builds."""
    source = {"PYTHONPATH": str(Path(__file__).parents[1] / "src")} if "interpreted" in name else {}
    return json.loads(subprocess.check_output([sys.executable, __file__, name], env=os.environ | source))


def main():
    times = {name: measure(name) for name in COMPILERS}
    print(f"{WORK}\n\n{'milliseconds':20}" + "".join(f"{name.split()[-1 if ',' in name else 0]:>13}" for name in times))
    for at, path in enumerate(CHOSEN):
        print(f"{path.parent.name:20}" + "".join(f"{1000 * each[at]:13.1f}" for each in times.values()))
    means = [geometric_mean(each) for each in times.values()]
    print(f"{'geometric mean':20}" + "".join(f"{1000 * mean:13.1f}" for mean in means))
    print(f"{'times treadle':20}" + "".join(f"{mean / means[0]:13.2f}" for mean in means))


if __name__ == "__main__":
    print(json.dumps(best_times(*COMPILERS[sys.argv[1]](), turns=5))) if sys.argv[1:] else main()
