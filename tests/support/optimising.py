"""Running the optimiser's passes on text."""

import re

from support.oracles import llvm_print, run
from treadle.analysis.target_info import TargetInfo
from treadle.analysis.verifier import verify_module
from treadle.formats.llvm.parser import parse_module
from treadle.formats.llvm.printer import print_module
from treadle.passes.catalogue import PASSES, pipeline
from treadle.passes.manager import Context, Instruments
from treadle.targets.nvptx.target import create
from treadle.targets.target import Options


def gpu():
    return create("nvptx64-nvidia-cuda", Options("sm_90")).info


def parsed(text):
    module = parse_module(text, "test.ll")
    verify_module(module)
    return module


def run_passes(module, passes, target=None, verify=True):
    """`passes` names passes and levels: "O3 lcssa"."""
    named = {step.name: [step] for step in PASSES} | {f"O{level}": pipeline(level) for level in range(4)}
    context = Context(module, target or TargetInfo(), 3, Instruments(verify_each=verify))
    context.run([step for name in passes.split() for step in named[name]])
    return module


def optimised(text, passes, target=None):
    """The text after these passes. LLVM has verified it."""
    result = print_module(run_passes(parsed(text), passes, target))
    llvm_print(result)
    return result


def bodies(text):
    """Each function's instructions and labels, by name."""
    found = re.findall(r"(?ms)^define [^\n]*?@([\w.]+)\([^\n]*\n(.*?)^}", text)
    return {name: re.sub(r" *; preds.*", "", body) for name, body in found}


def output_of(text):
    """What a program for this machine prints."""
    return run("lli-22", "-O0", "-", stdin=text).decode()
