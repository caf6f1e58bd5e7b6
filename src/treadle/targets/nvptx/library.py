"""NVIDIA's libdevice: where it is, which operations become calls of it, and what the math options change."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Final

from treadle.errors import LinkError
from treadle.ir import opcodes as op
from treadle.ir.attributes import STRING, AttributeList
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.module import Function, Module, intrinsic_name, intrinsic_of
from treadle.ir.types import DOUBLE, FLOAT, I32, Type
from treadle.ir.values import Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.targets.nvptx.reflect import resolve_reflection
from treadle.targets.nvptx.subtarget import DEFAULT_PROCESSOR
from treadle.targets.target import MathLibrary, Options

_FILE: Final = "nvvm/libdevice/libdevice.10.bc"
_SYSTEMS_WITH_WHEEL: Final = ("linux", "win32")  # named, or mypyc would settle the test as it compiles
_ADVICE: Final = "install treadle's extra 'cuda' (or just: pip install nvidia-nvvm), or set CUDA_HOME"
_ADVICE_ELSEWHERE: Final = (
    "NVIDIA has no wheel for this system, but Linux's file serves. Run 'pip install --platform manylinux2014_aarch64"
    " --no-deps --target FOLDER nvidia-nvvm==13.0.88', and set CUDA_HOME to FOLDER/nvidia/cu13"
)
_DENORMALS: Final = STRING + "denormal-fp-math-f32"
_HAS_FAST_FORM: Final = ("tan", "pow")
_HAS_INSTRUCTION: Final = frozenset("exp exp2 exp10 log log2 log10 sin cos".split())  # an approximate one, for float
_COMPOSITES: Final = ("llvm.sincos", "llvm.sincospi", "llvm.frexp", "llvm.modf")


def create(options: Options) -> MathLibrary:
    return Libdevice(options)


class Libdevice(MathLibrary):
    def __init__(self, options: Options) -> None:
        super().__init__("__nv_", [], [])
        self.math = options.math
        processor = options.processor or DEFAULT_PROCESSOR
        self.architecture = 10 * int("0" + "".join([digit for digit in processor if digit.isdecimal()]))
        self.before_linking = [Pass("nvptx-math-calls", "", on_module=self.call_library, required=True)]
        self.after_linking = [Pass("nvvm-reflect", "", on_module=self.settle_options, required=True)]

    def path(self) -> str:
        """Asking cuda-pathfinder takes longer than a whole compile, so the two usual places are tried first."""
        homes = [os.path.join(folder, "nvidia", "cu13") for folder in sys.path] + [os.environ.get("CUDA_HOME", "")]
        for home in homes:
            if home and os.path.isfile(os.path.join(home, _FILE)):
                return os.path.join(home, _FILE)
        try:
            return str(importlib.import_module("cuda.pathfinder").find_bitcode_lib("device"))
        except (ImportError, RuntimeError):
            return ""

    def missing(self, needed: Function) -> LinkError:
        advice = _ADVICE if sys.platform in _SYSTEMS_WITH_WHEEL else _ADVICE_ELSEWHERE
        place = needed.users()[0].loc.place() if needed.users() else needed.loc.place()
        return LinkError(f"{needed} is in NVIDIA's libdevice, which was not found: {advice}", place)

    def call_library(self, module: Module, context: Context) -> bool:
        """Whether it made any call."""
        changed = False
        for function in module.definitions():
            for inst in function.instructions():
                if inst.opcode == op.CALL or inst.opcode == op.FDIV:
                    changed |= self._lower(inst)
        return changed

    def _lower(self, inst: Instruction) -> bool:
        row, intrinsic, scalar = intrinsic_of(inst), intrinsic_name(inst), inst.type.scalar
        name = row.c_name if row is not None and (row.needs_library or intrinsic == "llvm.ldexp") else ""
        if scalar is FLOAT:
            if inst.opcode == op.FDIV and not self.math.prec_div:
                inst.flags |= op.AFN | op.ARCP
            elif (intrinsic == "llvm.sqrt" and not self.math.prec_sqrt) or (name and self.math.fast):
                inst.flags |= op.AFN
        if intrinsic in _COMPOSITES:
            return _split(inst, intrinsic)
        if not name or scalar.bits > 64 or inst.type.scalable:
            return False
        is_fast = inst.flags & op.AFN != 0 and scalar is not DOUBLE
        if is_fast and name in _HAS_INSTRUCTION:
            return False
        name = f"fast_{name}" if is_fast and name in _HAS_FAST_FORM else name
        inst.replace_with(_call_by_lane(Builder.before(inst), name, inst.type, inst.arguments()))
        return True

    def prepare(self, module: Module) -> None:
        flushing: dict[AttributeList, AttributeList] = {}
        for function in module.functions() if self.math.ftz else []:
            old = function.attributes
            if old not in flushing:
                flushing[old] = old.with_function(old.function.adding(_DENORMALS, "preserve-sign,preserve-sign"))
            if not function.is_declaration:
                function.attributes = flushing[old]

    def settle_options(self, module: Module, context: Context) -> bool:
        math, flag = self.math, module.flag("nvvm-reflect-ftz")
        self.prepare(module)
        answers = {
            "__CUDA_ARCH": self.architecture,
            "__CUDA_FTZ": int(math.ftz or (isinstance(flag, ConstantInt) and flag.value != 0)),
            "__CUDA_PREC_DIV": int(math.prec_div),
            "__CUDA_PREC_SQRT": int(math.prec_sqrt),
        }
        return resolve_reflection(module, answers) or math.ftz


def _call_by_lane(builder: Builder, name: str, type: Type, arguments: list[Value]) -> Value:
    if not type.is_vector:
        return _call(builder, name, type, arguments)
    columns = [builder.lanes(each) if each.type.is_vector else [each] * type.count for each in arguments]
    return builder.structure(
        type, [_call(builder, name, type.element, list(row)) for row in zip(*columns, strict=True)]
    )


def _call(builder: Builder, name: str, type: Type, arguments: list[Value]) -> Value:
    """half and bfloat are computed as float."""
    wide = DOUBLE if arguments[0].type is DOUBLE else FLOAT
    given = [builder.cast(op.FPEXT, each, wide) if each.type.is_float else _as_i32(builder, each) for each in arguments]
    module, result = builder.module, wide if type.is_float else I32
    symbol = f"__nv_{name}" if wide is DOUBLE else f"__nv_{name}f"
    callee = module.symbols.get(symbol) or module.add_function(symbol, result, [each.type for each in given])
    value = builder.call_through(module.types.function(result, [each.type for each in given]), callee, given)
    return builder.cast(op.FPTRUNC, value, type) if type.is_float else builder.resize(value, type, signed=True)


def _as_i32(builder: Builder, exponent: Value) -> Value:
    type = exponent.type
    if type.bits > 32:
        exponent = builder.intrinsic("llvm.smin", [type], [exponent, builder.integer(type, (1 << 31) - 1)])
        exponent = builder.intrinsic("llvm.smax", [type], [exponent, builder.integer(type, -(1 << 31))])
    return builder.resize(exponent, I32, signed=True)


def _split(call: Instruction, intrinsic: str) -> bool:
    """An intrinsic with two results, which libdevice gives through a pointer, as two computations."""
    builder, x = Builder.before(call), call.operands[0]
    type, constants = x.type, builder.constants
    if type.scalar.bits > 64 or type.scalable:
        return False
    if intrinsic.startswith("llvm.sincos"):
        results = [_call_by_lane(builder, name + intrinsic[len("llvm.sincos") :], type, [x]) for name in ("sin", "cos")]
    else:
        size = builder.intrinsic("llvm.fabs", [type], [x])
        is_finite = builder.compare(op.F_UNE, size, constants.real(type, float("inf")))
        if intrinsic == "llvm.modf":
            whole = builder.intrinsic("llvm.trunc", [type], [x])
            rest = builder.select(is_finite, builder.binary(op.FSUB, x, whole), constants.zero(type))
            results = [builder.intrinsic("llvm.copysign", [type], [rest, x]), whole]
        else:
            integer = call.type.fields[1]
            has_exponent = builder.binary(op.AND, is_finite, builder.compare(op.ONE, x, constants.zero(type)))
            exponent = builder.immediate(op.ADD, _call_by_lane(builder, "ilogb", integer, [x]), 1)
            exponent = builder.select(has_exponent, exponent, constants.zero(integer))
            negated = builder.binary(op.SUB, constants.zero(integer), exponent)
            results = [_call_by_lane(builder, "ldexp", type, [x, negated]), exponent]
    pair = builder.insert_value(constants.poison(call.type), results[0], [0])
    call.replace_with(builder.insert_value(pair, results[1], [1]))
    return intrinsic != "llvm.modf"
