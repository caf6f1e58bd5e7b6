"""What the legaliser makes of an instruction, for each kind of target, does only what the instruction might."""

import functools

from support.prover.claims import changed, rewritten
from treadle.passes.legalise.legality import Legality
from treadle.passes.legalise.pipeline import LEGALISE, STEPS
from treadle.targets.nvptx.info import NvptxInfo
from treadle.targets.nvptx.subtarget import Subtarget
from treadle.targets.target import Options
from treadle.targets.x86_64.info import X86Info

STEP = {step.name.removeprefix("legalise-"): step for step in STEPS}


@functools.cache
def target(name):
    if name.startswith("sm_"):
        return NvptxInfo(Subtarget("nvptx64-nvidia-cuda", Options(name)))
    return X86Info() if name == "x86" else Legality()


def function(result, parameters, body):
    """The body leaves its result in %r."""
    named = ", ".join(f"{type} %{name}" for type, name in zip(parameters, "xyzw", strict=False))
    return f"define {result} @f({named}) {{\n{body}\nret {result} {'' if result == 'void' else '%r'} }}"


def call(result, name, *operands):
    """A function of one call. An operand is a constant, or a type for which there is an argument."""
    types, names = [each for each in operands if " " not in each or each[-1] == ">"], iter("xyzw")
    listed = ", ".join(f"{each} %{next(names)}" if each in types else each for each in operands)
    return function(result, types, f"{'' if result == 'void' else '%r = '}call {result} @llvm.{name}({listed})")


def cast(name, source, result):
    return function(result, [source], f"%r = {name} {source} %x to {result}")


def legalised(text, name="sm_90", **options):
    return changed(text, LEGALISE, target(name), **options)


def if_legalised(text, name="sm_90", **options):
    return rewritten(text, LEGALISE, target(name), **options)
