"""Lifts OpenCL IR, as clang and the SPIR-V reader make it, to neutral IR."""

from __future__ import annotations

import re

from treadle.analysis.call_graph import CallGraph
from treadle.errors import UnsupportedError
from treadle.ir.attributes import NO_ATTRIBUTES, STRING
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import spaces
from treadle.ir.gpu.builtins import WARP_SIZE
from treadle.ir.gpu.launches import required_threads
from treadle.ir.gpu.mangling import demangle
from treadle.ir.gpu.scopes import NEUTRAL, Scope
from treadle.ir.module import Function, Module
from treadle.ir.terms import Term, vector_of
from treadle.ir.types import I8, I32, PTR, pointer
from treadle.ir.values import Argument
from treadle.passes.spaces.renumbering import respace
from treadle.targets.neutral import kernels, printf
from treadle.targets.neutral.calls import CONVERGENT, Call, Rule, Rules, calls_of, declarations
from treadle.targets.spir.opencl import atomics, groups, integers, maths, vectors, work_items

# Private pointers become generic, as NVPTX's are. A __constant argument is a buffer, so it is global.
_SPACES = {0: spaces.GENERIC, 1: spaces.GLOBAL, 2: spaces.GLOBAL, 3: spaces.SHARED, 4: spaces.GENERIC}
_CONSTANT = pointer(2)
_SCOPES = {**NEUTRAL, Scope.WARP: NEUTRAL[Scope.BLOCK]}  # llc has no scope for a warp of NVIDIA's
_TAKE_SCALARS = frozenset("fmax fmin max min clamp mix step smoothstep ldexp".split())  # in place of vectors


def _print(c: Call, template: Term, *given: Term) -> Term:
    """CUDA's printf has no vectors, so each lane gets a conversion of its own."""
    arguments = list(given)
    values: list[Term] = []

    def convert(match: re.Match[bytes]) -> bytes:
        letter, length = match["letter"], (match["length"] or b"").replace(b"hl", b"")
        if letter == b"%":
            return match[0]
        if not arguments or b"*" in match[0] or arguments[0].type.count != int(match["lanes"] or 0):
            raise c.refusal(f"has no argument that fits '{match[0].decode(errors='replace')}'")
        lanes = arguments.pop(0).lanes()
        values.extend(printf.promoted(lane, letter in b"di") for lane in lanes)
        length = b"" if lanes[0].type.is_float else b"ll" if length == b"l" else length
        return b",".join([b"%" + match["style"] + length + letter] * len(lanes))

    text = printf.new_string(c, printf.CONVERSION.sub(convert, printf.literal(c, template)), spaces.GENERIC)
    printed = c.external("vprintf", I32, [text, printf.pack(c, values)], CONVERGENT.without("convergent"))
    return printed.call("llvm.smin", 0)  # OpenCL's result is 0 or -1


LIBRARY = Rules(
    [
        *(row for chapter in (work_items, maths, integers, vectors, atomics, groups) for row in chapter.RULES),
        Rule("printf", "", _print),
    ]
)


def lift(source: Module) -> Module:
    if any("__spirv_" in name for name in source.symbols):  # most modules need not load SPIR-V's tables
        from treadle.formats.spirv.opencl import to_opencl

        to_opencl(source)
    kernels.tidy(source)
    _check_requirements(source)
    for function in source.definitions():
        for argument in function.arguments if function.is_kernel else []:
            if argument.type is _CONSTANT:
                unchanging = argument.attributes.adding("noalias").without("readnone", "writeonly").adding("readonly")
                function.attributes = function.attributes.with_parameter(argument.index, unchanging)
    triple = "nvptx64-nvidia-cuda" if source.layout.pointer_bits() == 64 else "nvptx-nvidia-cuda"
    module = respace(source, triple, _SPACES, {"spirv.Event": PTR})
    kernels.restyle(module, "ptx_kernel", "", _SCOPES)
    for function in declarations(module):
        _lift_calls(function)
    for function in module.definitions():
        if function.is_kernel:
            _lift_kernel(function)
    for variable in module.variables():
        if variable.is_declaration and variable.uses and variable.name.startswith("__spirv_"):
            raise UnsupportedError(f"the builtin {variable} has no equal outside SPIR-V", variable.loc.place())
    kernels.tidy(module)
    return module


def _check_requirements(module: Module) -> None:
    """Refuses what a kernel asks of OpenCL's driver, since no other would give it."""
    if "spirv.ExecutionMode" in module.named_metadata:
        from treadle.formats.spirv.modes import refuse_modes

        refuse_modes(module, None, "which only SPIR-V has")
    graph = CallGraph(module)
    builtins = [each for each in declarations(module) if "sub_group" in each.name]
    users = graph.with_callers({call.block.function for each in builtins for call in calls_of(each)})
    for function in graph.order:
        node = function.attachment("intel_reqd_sub_group_size")
        size = None if node is None else node.value_at(0)
        if function in users and isinstance(size, ConstantInt) and size.value != WARP_SIZE:
            message = f"{function} requires sub-groups of {size.value}, and outside SPIR-V they have {WARP_SIZE}"
            raise UnsupportedError(message, function.loc.place())


def _lift_calls(function: Function) -> None:
    name, codes = demangle(function.name)
    if not name and function.name != "printf" and not function.name.startswith("__"):
        return
    for inst in calls_of(function):
        call = Call(inst, name or function.name, codes)
        if vectors.stem_of(call.name) not in LIBRARY:
            raise call.refusal("has no definition, and is not among the OpenCL functions that treadle can retarget")
        if name in _TAKE_SCALARS and call.type.is_vector:
            call.arguments = [x if x.type.is_vector else vector_of([x] * call.type.count) for x in call.arguments]
        LIBRARY.replace(call, vectors.stem_of(call.name))


def _lift_kernel(kernel: Function) -> None:
    if sizes := required_threads(kernel):
        kernel.add_attribute(STRING + "nvvm.reqntid", ",".join(map(str, sizes)))
        kernel.metadata = [each for each in kernel.metadata if each[0] == "dbg"]
    for argument in kernel.arguments:
        if argument.type is pointer(spaces.SHARED):
            _lift_local(argument)


def _lift_local(argument: Argument) -> None:
    """A __local argument becomes an offset into dynamic shared memory."""
    module, name = argument.function.module, "treadle.shared"
    if name not in module.symbols:
        module.add_variable(name, module.types.array(I8, 0), spaces.SHARED).align = spaces.LOCAL_ARGUMENT_ALIGN
    base = module.symbols[name]
    kernels.retype(argument, module.layout.index_type(), NO_ATTRIBUTES, lambda build: build.gep(I8, base, [argument]))
