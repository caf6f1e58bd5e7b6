"""Csmith's random C programs, as IR with the output that LLVM's interpreter gives."""

import signal
import subprocess

from support.oracles import remembered, run, tool


def csmith_program(seed, folder, *flags):
    return remembered("clang-22", (tool("csmith"), seed, flags), lambda: _generate(seed, folder, *flags))


def _generate(seed, folder, *flags):
    """Some of its programs never end, so one that takes five seconds of the processor gives way to another."""
    command = [tool("csmith"), "--seed", str(seed), "--max-funcs", "3"]
    source = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
    unoptimised = "-w", "-O2", "-Xclang", "-disable-llvm-passes", "-I/usr/include/csmith", "-S", "-emit-llvm"
    text = run("clang-22", *unoptimised, *flags, "-x", "c", "-", "-o", "-", stdin=source).decode()
    result = subprocess.run(["prlimit", "--cpu=5", tool("lli-22"), "-O0"], input=text, capture_output=True, text=True)
    if result.returncode == -signal.SIGKILL:
        return _generate(seed + 1_000_000, folder, *flags)
    assert "checksum" in result.stdout, result.stderr
    return text, result.stdout
