"""Lifts NVVM IR to neutral IR: its intrinsics by way of their PTX, and libdevice's functions by their names."""

from __future__ import annotations

from treadle.analysis.target_info import TargetInfo
from treadle.errors import UnsupportedError
from treadle.formats.ptx.inline import expand_assembly
from treadle.ir import opcodes as op
from treadle.ir.intrinsic_index import by_c_name
from treadle.ir.module import GlobalValue, Module
from treadle.ir.terms import Term
from treadle.ir.values import Instruction
from treadle.passes.manager import Context
from treadle.targets.neutral import kernels
from treadle.targets.neutral.calls import Call, Rule, Rules, calls_of, declarations
from treadle.targets.nvptx.assembly import remove_empty_assembly
from treadle.targets.nvptx.plain_intrinsics import EXPAND_DIALECT
from treadle.targets.nvptx.shared_tables import localise_shared_tables

_UNARY, _BINARY = by_c_name("F: F"), by_c_name("F: F F")
_INTRINSICS = _UNARY | _BINARY | by_c_name("F: F F F")
_IMAGES = ("texture", "surface", "sampler", "rdoimage", "wroimage", "rdwrimage")


def _apply(c: Call, x: Term, *others: Term) -> Term:
    result = x.call(_INTRINSICS[c.name.removeprefix("fast_")], *others)
    if c.name.startswith("fast_") and isinstance(result.value, Instruction):
        result.value.flags |= op.AFN
    return result


def _sine_and_cosine(c: Call, x: Term, sine: Term, cosine: Term) -> None:
    for name, address in (("sin", sine), ("cos", cosine)):
        c.store(x.call(_INTRINSICS[name + "pi" * c.name.endswith("pi")]), address)


_LIBDEVICE = Rules(
    [
        Rule(" ".join(_UNARY), "F: F", _apply),
        Rule("fast_sin fast_cos fast_tan fast_exp fast_exp10 fast_log fast_log2 fast_log10", "F: F", _apply),
        Rule(" ".join([*_BINARY, "fast_pow"]), "F: F F", _apply),
        Rule("fma", "F: F F F", _apply),
        Rule("fmod", "F: F F", lambda c, x, y: x.binary(op.FREM, y)),
        Rule("sincos sincospi fast_sincos", "void: F P P2", _sine_and_cosine),
    ]
)


def lift_library_calls(module: Module) -> None:
    """The functions that every vendor has. The driver then links the rest from libdevice, whose bodies are IR."""
    localise_shared_tables(module, Context(module, TargetInfo(), 0))
    kernels.tidy(module)
    for function in declarations(module):
        name = function.name.removeprefix("__nv_")
        name = name if name in _LIBDEVICE else name.removesuffix("f")
        if function.name.startswith("__nv_") and name in _LIBDEVICE:
            for inst in calls_of(function):
                _LIBDEVICE.replace(Call(inst, name, []), name)


def lift(module: Module) -> Module:
    kernels.run(module, EXPAND_DIALECT)
    for function in module.definitions():
        remove_empty_assembly(function)
        expand_assembly(function)
    for function in declarations(module):
        if function.name.startswith(("llvm.nvvm.", "__nv", "__assert", "cuda")) or function.name in ("malloc", "free"):
            loc = function.users()[0].loc if function.users() else function.loc
            raise UnsupportedError(f"{function} has no equal outside CUDA", loc.place())
    for node in module.named_metadata.get("nvvm.annotations", []):
        subject = node.value_at(0)
        for key in map(node.string_at, range(1, len(node.operands), 2)):
            if key in _IMAGES:
                place = subject.loc.place() if isinstance(subject, GlobalValue) else None
                raise UnsupportedError(f"{subject} is or takes a {key}, which only NVPTX has", place)
    kernels.tidy(module)
    return module
