"""The keywords of globals and calls, with their numbers in bitcode."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op


def _numbered(entries: str) -> dict[str, int]:
    return {entry.partition(":")[0]: int(entry.partition(":")[2]) for entry in entries.split()}


CONVENTIONS: Final = _numbered(
    "ccc:0 fastcc:8 coldcc:9 ghccc:10 anyregcc:13 preserve_mostcc:14 preserve_allcc:15 swiftcc:16 cxx_fast_tlscc:17 "
    "tailcc:18 cfguard_checkcc:19 swifttailcc:20 preserve_nonecc:21 x86_stdcallcc:64 x86_fastcallcc:65 arm_apcscc:66 "
    "arm_aapcscc:67 arm_aapcs_vfpcc:68 msp430_intrcc:69 x86_thiscallcc:70 ptx_kernel:71 ptx_device:72 spir_func:75 "
    "spir_kernel:76 intel_ocl_bicc:77 x86_64_sysvcc:78 win64cc:79 x86_vectorcallcc:80 hhvmcc:81 hhvm_ccc:82 "
    "x86_intrcc:83 avr_intrcc:84 avr_signalcc:85 amdgpu_vs:87 amdgpu_gs:88 amdgpu_ps:89 amdgpu_cs:90 amdgpu_kernel:91 "
    "x86_regcallcc:92 amdgpu_hs:93 amdgpu_ls:95 amdgpu_es:96 aarch64_vector_pcs:97 aarch64_sve_vector_pcs:98 "
    "amdgpu_gfx:100 aarch64_sme_preservemost_from_x0:102 aarch64_sme_preservemost_from_x2:103 amdgpu_cs_chain:104 "
    "amdgpu_cs_chain_preserve:105 m68k_rtdcc:106 graalcc:107 riscv_vector_cc:110 aarch64_sme_preservemost_from_x1:111 "
    "amdgpu_gfx_whole_wave:124 cheriot_compartmentcallcc:125 cheriot_compartmentcalleecc:126 cheriot_librarycallcc:127"
)
RETIRED_CONVENTIONS: Final = _numbered("webkit_jscc:12 x86_64_win64cc:79")
_CONVENTION_NAMES: Final = {number: name for name, number in CONVENTIONS.items()}


def convention_name(number: int) -> str:
    """A calling convention as the IR holds it."""
    return _CONVENTION_NAMES.get(number, f"cc{number}") if number else ""


def convention_number(name: str) -> int:
    return CONVENTIONS[name] if name in CONVENTIONS else int(name[2:] or "0")


RETIRED_LITERALS: Final = {"DW_CC_LLVM_OpenCLKernel": "DW_CC_LLVM_DeviceKernel"}
RETIRED_LINKAGES: Final = {
    "linker_private": "private",
    "linker_private_weak": "private",
    "linker_private_weak_def_auto": "linkonce_odr",
    "linkonce_odr_auto_hide": "linkonce_odr",
}

PREFIX_PROPERTIES: Final = {
    "preemption": ["dso_preemptable", "dso_local"],
    "visibility": ["default", "hidden", "protected"],
    "dll": ["", "dllimport", "dllexport"],
    "thread_local": [
        "",
        "thread_local",
        "thread_local(localdynamic)",
        "thread_local(initialexec)",
        "thread_local(localexec)",
    ],
    "unnamed_addr": ["", "unnamed_addr", "local_unnamed_addr"],
}
"""The keywords that follow a global's linkage, in their order. Each list is in bitcode's order, the default first."""

CODE_MODELS: Final = ["", "tiny", "small", "kernel", "medium", "large"]
STRING_PROPERTIES: Final = ["section", "partition", "code_model"]
SANITIZER_PROPERTIES: Final = [
    "no_sanitize_address",
    "no_sanitize_hwaddress",
    "sanitize_memtag",
    "sanitize_address_dyninit",
]
COMDAT_SELECTIONS: Final = ["any", "exactmatch", "largest", "nodeduplicate", "samesize"]
TAIL_CALLS: Final = {"tail": op.TAIL, "musttail": op.MUSTTAIL, "notail": op.NOTAIL}
ASM_OPTIONS: Final = ["sideeffect", "alignstack", "inteldialect", "unwind"]
INLINE_NODES: Final = ("DIExpression", "DIArgList", "{}")
"""Kinds of node that are written where they are used. "{}" is a GenericDINode's list of operands."""
RECORD_OPERANDS: Final = {"value": 3, "declare": 3, "declare_value": 3, "assign": 6, "label": 1}
"""How many operands each debug record has before its location."""
FUNCTION_OPERANDS: Final = ("prefix", "prologue", "personality")
