"""The numbers of bitcode's blocks and records, and of what records hold."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types

MAGIC: Final = b"BC\xc0\xde"

# Blocks.
MODULE: Final = 8
ATTRIBUTE_LISTS: Final = 9
ATTRIBUTE_GROUPS: Final = 10
CONSTANTS: Final = 11
BODY: Final = 12
IDENTIFICATION: Final = 13
NAMES: Final = 14
METADATA: Final = 15
ATTACHMENTS: Final = 16
TYPES: Final = 17
BUNDLE_TAGS: Final = 21
METADATA_KINDS: Final = 22
STRINGS: Final = 23
SCOPES: Final = 26

# Records of the module.
VERSION: Final = 1
TRIPLE: Final = 2
LAYOUT: Final = 3
ASSEMBLY: Final = 4
SECTION: Final = 5
VARIABLE: Final = 7
FUNCTION: Final = 8
OLD_ALIAS: Final = 9
COLLECTOR: Final = 11
COMDAT: Final = 12
ALIAS: Final = 14
SOURCE_FILENAME: Final = 16
IFUNC: Final = 18

# Records of names, and of attributes.
VALUE_NAME: Final = 1
BLOCK_NAME: Final = 2
FUNCTION_NAME: Final = 3  # which also says where the body is
OLD_ATTRIBUTE_LIST: Final = 1
ATTRIBUTE_LIST: Final = 2
ATTRIBUTE_GROUP: Final = 3

# Records of types.
TYPE_COUNT: Final = 1
TYPE_OPAQUE: Final = 6
TYPE_INTEGER: Final = 7
TYPE_TYPED_POINTER: Final = 8
TYPE_OLD_FUNCTION: Final = 9
TYPE_ARRAY: Final = 11
TYPE_VECTOR: Final = 12
TYPE_MMX: Final = 17
TYPE_STRUCT: Final = 18
TYPE_NAME: Final = 19
TYPE_NAMED_STRUCT: Final = 20
TYPE_FUNCTION: Final = 21
TYPE_POINTER: Final = 25
TYPE_TARGET: Final = 26
KEYWORD_TYPES: Final = {
    2: types.VOID, 3: types.FLOAT, 4: types.DOUBLE, 5: types.LABEL, 10: types.HALF, 13: types.X86_FP80, 14: types.FP128,
    15: types.PPC_FP128, 16: types.METADATA, 22: types.TOKEN, 23: types.BFLOAT, 24: types.X86_AMX,
}  # fmt: skip

# Records of constants.
SET_TYPE: Final = 1
C_ZERO: Final = 2
C_UNDEF: Final = 3
C_INTEGER: Final = 4
C_WIDE_INTEGER: Final = 5
C_FLOAT: Final = 6
C_AGGREGATE: Final = 7
C_STRING: Final = 8
C_TERMINATED_STRING: Final = 9
C_BINARY: Final = 10
C_CAST: Final = 11
C_OLD_GEP: Final = 12
C_SELECT: Final = 13
C_EXTRACT_ELEMENT: Final = 14
C_INSERT_ELEMENT: Final = 15
C_SHUFFLE: Final = 16
C_COMPARE: Final = 17
C_RESIZING_SHUFFLE: Final = 19
C_OLD_INBOUNDS_GEP: Final = 20
C_BLOCK_ADDRESS: Final = 21
C_DATA: Final = 22
C_OLD_INRANGE_GEP: Final = 24
C_UNARY: Final = 25
C_POISON: Final = 26
C_DSO_LOCAL_EQUIVALENT: Final = 27
C_NO_CFI: Final = 29
C_INRANGE_GEP: Final = 31
C_GEP: Final = 32
C_PTRAUTH: Final = 33
C_LONG_PTRAUTH: Final = 34
C_UNTYPED_ASSEMBLY: Final = 23  # and 18 and 28, which differ only in the options that they may hold
C_ASSEMBLY: Final = 30

# Records of metadata. Those of debug-info nodes are in `ir.tables.debug_info`.
MD_STRING: Final = 1
MD_VALUE: Final = 2
MD_NODE: Final = 3
MD_NAME: Final = 4
MD_DISTINCT_NODE: Final = 5
MD_KIND: Final = 6
MD_OLD_NODE: Final = 8
MD_OLD_LOCAL_NODE: Final = 9
MD_NAMED: Final = 10
MD_ATTACHMENT: Final = 11
MD_EXPRESSION: Final = 29
MD_STRINGS: Final = 35
MD_GLOBAL_ATTACHMENT: Final = 36
MD_INDEX_OFFSET: Final = 38
MD_INDEX: Final = 39
MD_ARGUMENT_LIST: Final = 46

# Records of a body.
BLOCK_COUNT: Final = 1
BINARY: Final = 2
CAST: Final = 3
OLD_GEP: Final = 4
OLD_SELECT: Final = 5
EXTRACT_ELEMENT: Final = 6
INSERT_ELEMENT: Final = 7
SHUFFLE: Final = 8
OLD_COMPARE: Final = 9
RET: Final = 10
BR: Final = 11
SWITCH: Final = 12
INVOKE: Final = 13
UNREACHABLE: Final = 15
PHI: Final = 16
ALLOCA: Final = 19
LOAD: Final = 20
VA_ARG: Final = 23
OLD_STORE: Final = 24
EXTRACT_VALUE: Final = 26
INSERT_VALUE: Final = 27
COMPARE: Final = 28
SELECT: Final = 29
OLD_INBOUNDS_GEP: Final = 30
INDIRECT_BR: Final = 31
SAME_LOCATION: Final = 33
CALL: Final = 34
LOCATION: Final = 35
FENCE: Final = 36
OLD_CMPXCHG: Final = 37
OLD_ATOMIC_RMW: Final = 38
RESUME: Final = 39
OLD_LANDING_PAD: Final = 40
ATOMIC_LOAD: Final = 41
OLD_ATOMIC_STORE: Final = 42
GEP: Final = 43
STORE: Final = 44
ATOMIC_STORE: Final = 45
CMPXCHG: Final = 46
LANDING_PAD: Final = 47
CLEANUP_RET: Final = 48
CATCH_RET: Final = 49
CATCH_PAD: Final = 50
CLEANUP_PAD: Final = 51
CATCH_SWITCH: Final = 52
BUNDLE: Final = 55
UNARY: Final = 56
CALL_BR: Final = 57
FREEZE: Final = 58
ATOMIC_RMW: Final = 59
BLOCK_ADDRESS_USERS: Final = 60
SIMPLE_VALUE_RECORD: Final = 64
DEBUG_RECORDS: Final = {61: "value", 62: "declare", 63: "assign", 64: "value", 65: "label", 66: "declare_value"}

METADATA_IN_BUNDLE: Final = 0x80000000
TAIL_BITS: Final = {op.MUSTTAIL: 1 << 14, op.TAIL: 1, op.NOTAIL: 1 << 16}
ALLOCA_INALLOCA: Final = 1 << 5
ALLOCA_HAS_TYPE: Final = 1 << 6
ALLOCA_SWIFTERROR: Final = 1 << 7
CALL_HAS_TYPE: Final = 1 << 15
CALL_HAS_FLAGS: Final = 1 << 17
INVOKE_HAS_TYPE: Final = 1 << 13

FLOAT_OPERATORS: Final = {0: op.FADD, 1: op.FSUB, 2: op.FMUL, 4: op.FDIV, 6: op.FREM}
INTEGER_OPERATORS: Final = dict(enumerate([
    op.ADD, op.SUB, op.MUL, op.UDIV, op.SDIV, op.UREM, op.SREM, op.SHL, op.LSHR, op.ASHR, op.AND, op.OR, op.XOR,
]))  # fmt: skip
CASTS: Final = dict(enumerate([
    op.TRUNC, op.ZEXT, op.SEXT, op.FPTOUI, op.FPTOSI, op.UITOFP, op.SITOFP, op.FPTRUNC, op.FPEXT, op.PTRTOINT,
    op.INTTOPTR, op.BITCAST, op.ADDRSPACECAST, op.PTRTOADDR,
]))  # fmt: skip
NUMBER_OF: Final = {code: at for kind in [FLOAT_OPERATORS, INTEGER_OPERATORS, CASTS] for at, code in kind.items()}

LINKAGES: Final = (
    "external weak appending internal linkonce external external extern_weak common private weak_odr linkonce_odr "
    "available_externally private private external weak weak_odr linkonce linkonce_odr"
).split()
IMPLIES_COMDAT: Final = (1, 4, 10, 11)  # the linkages from before there were comdats

_FAST_BITS: Final = [op.FAST, op.NNAN, op.NINF, op.NSZ, op.ARCP, op.CONTRACT, op.AFN, op.REASSOC]
_GEP_BITS: Final = [op.INBOUNDS, op.NUSW, op.NUW]


def _flag_bits(opcode: int) -> list[int]:
    allowed = op.TABLE[opcode].flags
    if allowed == op.FAST:
        return _FAST_BITS
    return _GEP_BITS if opcode == op.GEP else [op.NUW, op.NSW] if allowed == op.NUW | op.NSW else [allowed]


def read_flags(opcode: int, bits: int) -> int:
    flags = 0
    if bits:
        for index, flag in enumerate(_flag_bits(opcode)):
            flags |= flag if bits >> index & 1 else 0
    return flags & ~op.NUSW if flags & op.INBOUNDS else flags


def write_flags(opcode: int, flags: int) -> int:
    bits = 0
    if flags:
        for index, flag in enumerate(_flag_bits(opcode)):
            bits |= 1 << index if flags & flag and flag != op.FAST else 0
    return bits


def record_order(count: int) -> list[int]:
    """Where bitcode puts each operand of a debug record: the value third, and an address after its expression."""
    return [0] if count == 1 else [2, 0, 1, 3, 5, 4][:count]


def alias_properties(is_ifunc: bool) -> str:
    """What follows the linkage in the record of an alias or an ifunc."""
    return f"visibility {'' if is_ifunc else 'dll thread_local unnamed_addr '}preemption partition"
