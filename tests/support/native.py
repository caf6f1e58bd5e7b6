"""Makes x86-64 objects with treadle and with LLVM, links them with gcc, and runs them."""

import subprocess
import tempfile
from pathlib import Path

import treadle
from support.oracles import run
from treadle.driver import pipelines
from treadle.targets.target import Options

TRIPLE = 'target triple = "x86_64-unknown-linux-gnu"\n'


def translate(text, level=2):
    """treadle's object for the IR as it stands, as llc would make it."""
    module = treadle.parse(text if "target triple" in text else TRIPLE + text)
    return pipelines.generate(module, Options("x86-64", level), optimising=False).data


def llc(text):
    return run(
        "llc-22", "-O0", "-fast-isel=0", "-relocation-model=pic", "-filetype=obj", "-mtriple=x86_64-linux", stdin=text
    )


def clang_ir(source, *flags):
    return run("clang-22", "-w", "-x", "c", "-S", "-emit-llvm", *flags, "-", "-o", "-", stdin=source).decode()


def clang_object(source, *flags):
    return run("clang-22", "-w", "-x", "c", "-c", *flags, "-", "-o", "-", stdin=source)


def link(folder, objects, name, *flags):
    """The linker must have nothing to warn of."""
    paths = [Path(folder, f"{name}{index}.o") for index in range(len(objects))]
    for path, data in zip(paths, objects, strict=True):
        path.write_bytes(data)
    run("gcc", *paths, "-o", Path(folder, name), "-Wl,--fatal-warnings", "-lm", "-pthread", *flags)
    return Path(folder, name)


def execute(*objects, timeout=60):
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run([link(folder, objects, "program")], capture_output=True, text=True, timeout=timeout)


def output(*objects):
    result = execute(*objects)
    assert result.returncode == 0, f"status {result.returncode} after: {result.stdout[-300:]} {result.stderr}"
    return result.stdout


def objdump(data, *flags):
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(data)
        return run("objdump", *flags, file.name).decode()


def disassemble(data):
    """The instructions of an object, in Intel's syntax."""
    lines = objdump(data, "-d", "-Mintel", "--no-show-raw-insn").splitlines()
    return [" ".join(line.split("\t", 1)[1].partition("#")[0].split()) for line in lines if ":\t" in line]
