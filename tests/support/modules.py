"""Compares modules as LLVM 22 sees them."""

import re
from pathlib import Path

from support import oracles

SAMPLES = Path(__file__).resolve().parents[1] / "formats/llvm/samples"


def canonical(module):
    """The entities of text or bitcode as LLVM prints them, free of order and of attribute groups' numbers."""
    text = oracles.llvm_print(oracles.run("opt-22", "-o", "-", stdin=module))
    groups = dict(re.findall(r"(?m)^attributes (#\d+) = (.*)$", text))
    text = re.sub(r"(?m)^(;|source_filename = \"<stdin>|attributes #).*$| *; preds = .*$", "", text)
    text = re.sub(r"(?<= )#\d+\b", lambda match: groups[match[0]], text)
    for declaration, name in re.findall(r"(?m)^(declare [^@]*(@llvm\.[\w.]+\().*)$", text):
        if text.count(name) == 1:  # LLVM's upgrade leaves intrinsics that nothing calls
            text = text.replace(declaration, "")
    return sorted(re.findall(r"(?ms)^define .*?^}$|^\S[^\n]*", text))


def debug_build(name, *flags, version=22):
    flags += ("--cuda-noopt-device-debug",)  # without this, an optimised build has only line tables
    return oracles.clang_cuda(
        (oracles.CASES / "kernels" / name / "kernel.cu").read_text(), "-g", *flags, version=version
    )
