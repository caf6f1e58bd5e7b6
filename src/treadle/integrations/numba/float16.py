"""Float16 arithmetic as IR, in place of the CUDA C++ that Numba would compile for it.

Numba calls `i32 @NAME_nbst(result*, operand*...)`, where NAME is the mangled name of a function of cuda_fp16.h. A
float16 is an `i16` there. A row of the table is the IR that makes `%r` of the operands `%a`, `%b` and `%c`.
"""

from __future__ import annotations

import re
from typing import NamedTuple

_DECLARATION = re.compile(r'(?m)^declare i32 @"(_Z(\w+)_nbst)"\((.*)\)$')


class _Code(NamedTuple):
    result: str
    body: str  # statements, with `|` between them
    operand: str = "half"  # the type of every operand


def _cvt(result: str, instruction: str, operand: str) -> _Code:
    letters = {"half": "h", "i16": "h", "i32": "r", "i64": "l", "float": "f", "double": "d"}
    constraints = f"={letters[result]},{letters[operand]}"
    return _Code(result, f'%r = call {result} asm "cvt.{instruction} $0, $1;", "{constraints}"({operand} %a)', operand)


def _saturated(row: _Code) -> _Code:
    """Clamped from 0 to 1, and 0 for a NaN."""
    clamp = "%p = fcmp ogt half %x, 0.0 | %m = call half @llvm.minnum.f16(half %x, half 1.0)"
    return _Code("half", f"{row.body.replace('%r', '%x')} | {clamp} | %r = select i1 %p, half %m, half 0.0")


def _intrinsic(name: str, operands: str) -> _Code:
    return _Code("half", f"%r = call half @llvm.{name}.f16({', '.join(f'half %{each}' for each in operands)})")


def _in_single(statement: str) -> _Code:
    """`statement` makes %y of %x, as floats."""
    return _Code("half", f"%x = fpext half %a to float | %y = {statement} | %r = fptrunc float %y to half")


def _arithmetic() -> dict[str, _Code]:
    rows = {"__hfma": _intrinsic("fma", "abc"), "__habs": _intrinsic("fabs", "a")}
    for name, operators in {"add": "pl pL", "sub": "mi mI", "mul": "ml mL", "div": "dv dV"}.items():
        row = _Code("half", f"%r = f{name} half %a, %b")
        rows |= dict.fromkeys([f"__h{name}", *operators.split()], row)
        if name != "div":  # `_rn` forbids fusing, which only assembly can
            unfused = f'%r = call half asm "{name}.rn.f16 $0, $1, $2;", "=h,h,h"(half %a, half %b)'
            rows |= {f"__h{name}_rn": _Code("half", unfused), f"__h{name}_sat": _saturated(row)}
    rows |= dict.fromkeys(["__hneg", "ng"], _Code("half", "%r = fneg half %a"))
    rows["ps"] = _Code("half", "%r = bitcast half %a to half")
    rows["__hfma_sat"] = _saturated(rows["__hfma"])
    fused = rows["__hfma"].body.replace("%r", "%x")
    rows["__hfma_relu"] = _Code("half", f"{fused} | %r = call half @llvm.maximum.f16(half %x, half 0.0)")
    for name in ("max", "min"):
        rows |= {f"__h{name}": _intrinsic(f"{name}num", "ab"), f"__h{name}_nan": _intrinsic(f"{name}imum", "ab")}
    rows |= {f"h{name}": _intrinsic(name, "a") for name in "trunc ceil floor rint".split()}
    for name in "sqrt rsqrt log log2 log10 exp exp2 exp10 sin cos tanh".split():
        rows[f"h{name}"] = _in_single(f"call float @__nv_{name}f(float %x)")
    return rows | {"htanh_approx": rows["htanh"], "hrcp": _in_single("fdiv float 1.0, %x")}


def _tests() -> dict[str, _Code]:
    rows = {"__hisnan": _Code("i1", "%r = fcmp uno half %a, %a")}
    for name in "eq ne lt le gt ge".split():
        rows[f"__h{name}"] = _Code("i1", f"%r = fcmp o{name} half %a, %b")
        rows[f"__h{name}u"] = _Code("i1", f"%r = fcmp u{name} half %a, %b")
        rows[name] = rows["__hneu" if name == "ne" else f"__h{name}"]  # C++'s operator
    signs = "%p = fcmp oeq half %a, 0xH7C00 | %n = fcmp oeq half %a, 0xHFC00 | %x = sext i1 %n to i32"
    return rows | {"__hisinf": _Code("i32", f"{signs} | %r = select i1 %p, i32 1, i32 %x")}


def _conversions() -> dict[str, _Code]:
    rows = {"__half2float": _Code("float", "%r = fpext half %a to float")}
    for name, letter in {"float": "f", "double": "d"}.items():
        rows |= dict.fromkeys(
            [f"__{name}2half", f"C1E{letter}"], _Code("half", f"%r = fptrunc {name} %a to half", name)
        )
    same_bits = _Code("i16", "%r = bitcast i16 %a to i16", "i16")
    rows |= dict.fromkeys("__half_as_short __half_as_ushort __short_as_half __ushort_as_half".split(), same_bits)
    integers = {"short": "s16", "ushort": "u16", "int": "s32", "uint": "u32", "ll": "s64", "ull": "u64"}
    for suffix, mode in {"rn": "rn", "rz": "rz", "rd": "rm", "ru": "rp"}.items():
        rows[f"__float2half_{suffix}"] = _cvt("half", f"{mode}.f16.f32", "float")
        for name, type in integers.items():
            rows[f"__half2{name}_{suffix}"] = _cvt(f"i{type[1:]}", f"{mode}i.{type}.f16", "half")
            rows[f"__{name}2half_{suffix}"] = _cvt("half", f"{mode}.f16.{type}", f"i{type[1:]}")
    for name, type in {"char": "s8", "uchar": "u8"}.items():
        wide = _cvt("i16", f"rzi.{type}.f16", "half").body.replace("%r", "%x")
        rows[f"__half2{name}_rz"] = _Code("i8", f"{wide} | %r = trunc i16 %x to i8")
    constructors = dict(zip("stijlmxy", [*integers, "ll", "ull"], strict=True))
    return rows | {f"C1E{letter}": rows[f"__{name}2half_rn"] for letter, name in constructors.items()}


_ROWS = _arithmetic() | _tests() | _conversions()
_ATOMIC_ADD = '%b = load half, ptr %operand1 | %r = atomicrmw fadd ptr %a, half %b syncscope("device") monotonic'


def _name_in(mangled: str) -> str:
    """A function's name in C, an operator's code, or a constructor's with its parameter. Empty if not of float16."""
    if "__half2_" in mangled or "7__half2" in mangled or "bfloat16" in mangled:
        return ""
    if plain := re.match(r"L(\d+)(.*)", mangled):
        name, parameters = plain[2][: int(plain[1])], plain[2][int(plain[1]) :]
        return name if "half" in name + parameters else ""
    special = re.fullmatch(r"N6__half(C1E\w)|(\w\w)RK?6__half\w*", mangled)
    return special[special.lastindex or 0] if special else ""


def _definition(declaration: re.Match[str]) -> str:
    symbol, name, count = declaration[1], _name_in(declaration[2]), declaration[3].count("%")
    if name == "atomicAdd":
        row, operands = _Code("half", _ATOMIC_ADD), ["%a = load ptr, ptr %operand0"]
    elif name not in _ROWS:
        return declaration[0]
    else:
        row, operands = _ROWS[name], []
    results = ["ptr %ignored"] * name.startswith("C1E") + ["ptr %result"]
    count -= len(results)
    operands = operands or [f"%{'abc'[index]} = load {row.operand}, ptr %operand{index}" for index in range(count)]
    store = "%byte = zext i1 %r to i8 | store i8 %byte" if row.result == "i1" else f"store {row.result} %r"
    body = " | ".join([*operands, row.body, f"{store}, ptr %result", "ret i32 0"]).replace(" | ", "\n  ")
    parameters = ", ".join([*results, *(f"ptr %operand{index}" for index in range(count))])
    return f"define linkonce_odr i32 @{symbol}({parameters}) alwaysinline {{\n  {body}\n}}"


def define(module: str) -> str:
    """The module, with a definition for each float16 function that it declares and the table has."""
    if "_nbst" not in module:
        return module
    defined = _DECLARATION.sub(_definition, module)
    called = dict.fromkeys(re.findall(r"call float @(__nv_\w+)\(float %x\)", defined))
    return defined + "".join(f"\ndeclare float @{name}(float)" for name in called if f'@"{name}"' not in module)
