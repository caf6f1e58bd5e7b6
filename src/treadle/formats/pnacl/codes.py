"""The numbers of PNaCl bitcode, version 2. A comment lists a record's operands; `v` is a relative value id."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op

MAGIC: Final = b"PEXE"
HEADER: Final = MAGIC + bytes.fromhex("0100 0800 1100 0400 02000000")  # one field, the version

MODULE_BLOCK: Final = 8
CONSTANTS_BLOCK: Final = 11
FUNCTION_BLOCK: Final = 12
SYMBOLS_BLOCK: Final = 14
TYPES_BLOCK: Final = 17
VARIABLES_BLOCK: Final = 19

VERSION: Final = 1  # 1
FUNCTION: Final = 8  # type, convention, is a declaration, linkage
EXTERNAL: Final = 0
INTERNAL: Final = 3

TYPE_COUNT: Final = 1  # count
VOID_TYPE: Final = 2
FLOAT_TYPE: Final = 3
DOUBLE_TYPE: Final = 4
INTEGER_TYPE: Final = 7  # width
VECTOR_TYPE: Final = 12  # count, element
FUNCTION_TYPE: Final = 21  # is variadic, result, parameter...

VARIABLE: Final = 0  # alignment, is constant
COMPOUND: Final = 1  # how many initialisers follow
ZEROS: Final = 2  # size
DATA: Final = 3  # byte...
RELOCATION: Final = 4  # value id, and perhaps an addend
VARIABLE_COUNT: Final = 5  # count

VALUE_NAME: Final = 1  # value id, character...
BLOCK_NAME: Final = 2  # block, character...

SET_TYPE: Final = 1  # type
UNDEF: Final = 3
INTEGER: Final = 4  # the value, sign-rotated
REAL: Final = 6  # bits

BLOCK_COUNT: Final = 1  # count
BINARY: Final = 2  # v, v, operator, and perhaps flags
CAST: Final = 3  # v, type, operator
EXTRACT: Final = 6  # v vector, v index
INSERT: Final = 7  # v vector, v element, v index
RET: Final = 10  # perhaps v
BRANCH: Final = 11  # block; or block, block, v
SWITCH: Final = 12  # type, v, default, count, and for each case: 1, 1, value, block
UNREACHABLE: Final = 15
PHI: Final = 16  # type, and for each edge: sign-rotated v, block
ALLOCA: Final = 19  # v size, alignment
LOAD: Final = 20  # v address, alignment, type
STORE: Final = 24  # v address, v value, alignment
COMPARE: Final = 28  # v, v, predicate
SELECT: Final = 29  # v if true, v if false, v condition
CALL: Final = 34  # convention << 1 | is tail, v function, v argument...
FORWARD: Final = 43  # the absolute id of a value that is defined later, its type
INDIRECT_CALL: Final = 44  # convention << 1 | is tail, v address, result type, v argument...

INTEGER_OPERATORS: Final = {
    0: op.ADD, 1: op.SUB, 2: op.MUL, 3: op.UDIV, 4: op.SDIV, 5: op.UREM, 6: op.SREM, 7: op.SHL, 8: op.LSHR, 9: op.ASHR,
    10: op.AND, 11: op.OR, 12: op.XOR,
}  # fmt: skip
FLOAT_OPERATORS: Final = {0: op.FADD, 1: op.FSUB, 2: op.FMUL, 4: op.FDIV, 6: op.FREM}
CASTS: Final = {
    0: op.TRUNC, 1: op.ZEXT, 2: op.SEXT, 3: op.FPTOUI, 4: op.FPTOSI, 5: op.UITOFP, 6: op.SITOFP, 7: op.FPTRUNC,
    8: op.FPEXT, 11: op.BITCAST,
}  # fmt: skip
OPERATOR_NUMBERS: Final = {
    opcode: number for table in (INTEGER_OPERATORS, FLOAT_OPERATORS, CASTS) for number, opcode in table.items()
}

WORD: Final = (1 << 32) - 1  # relative ids and addends wrap at this
MAX_ALIGN: Final = 1 << 29
MAX_PARAMETERS: Final = 1024
