"""Opcodes, their flags and predicates, and the one table that describes them.

The comment beside an opcode lists its operands in order, then the other fields of `Instruction` that it uses.
"""

from __future__ import annotations

from typing import Final

NONE: Final = 0  # a value that is not computed: an argument, a block, a global or a plain constant

RET: Final = 1  # [value] or []
BR: Final = 2  # [target]
COND_BR: Final = 3  # [condition, if true, if false]
SWITCH: Final = 4  # [value, default, constant, target, constant, target, ...]
INDIRECT_BR: Final = 5  # [address, target, ...]
UNREACHABLE: Final = 6
RESUME: Final = 7  # [exception]
CATCH_SWITCH: Final = 8  # [parent pad, handler, ...], and last the unwind target if UNWINDS
CATCH_RET: Final = 9  # [pad, target]
CLEANUP_RET: Final = 10  # [pad] or [pad, unwind target]
INVOKE: Final = 11  # [argument, ..., bundle operand, ..., normal target, unwind target, callee]; as CALL
CALL_BR: Final = 12  # [argument, ..., bundle operand, ..., default target, other target, ..., callee]; as CALL
CALL: Final = 13  # [argument, ..., bundle operand, ..., callee]; source_type is the function type; site

ADD: Final = 14  # every binary operator: [left, right]
SUB: Final = 15
MUL: Final = 16
UDIV: Final = 17
SDIV: Final = 18
UREM: Final = 19
SREM: Final = 20
SHL: Final = 21
LSHR: Final = 22
ASHR: Final = 23
AND: Final = 24
OR: Final = 25
XOR: Final = 26
FADD: Final = 27
FSUB: Final = 28
FMUL: Final = 29
FDIV: Final = 30
FREM: Final = 31

TRUNC: Final = 32  # every cast: [value]
ZEXT: Final = 33
SEXT: Final = 34
FPTOUI: Final = 35
FPTOSI: Final = 36
UITOFP: Final = 37
SITOFP: Final = 38
FPTRUNC: Final = 39
FPEXT: Final = 40
PTRTOINT: Final = 41
INTTOPTR: Final = 42
BITCAST: Final = 43
ADDRSPACECAST: Final = 44
PTRTOADDR: Final = 45

FNEG: Final = 46  # [value]
FREEZE: Final = 47  # [value]
ICMP: Final = 48  # [left, right]; predicate
FCMP: Final = 49  # [left, right]; predicate
SELECT: Final = 50  # [condition, if true, if false]
PHI: Final = 51  # [value, ...]; incoming has the block of each, one entry for each edge
GEP: Final = 52  # [base, index, ...]; source_type is what the first index steps over
ALLOCA: Final = 53  # [count]; source_type is what is allocated; align
LOAD: Final = 54  # [address]; align; atomic
STORE: Final = 55  # [value, address]; align; atomic
FENCE: Final = 56  # atomic
CMPXCHG: Final = 57  # [address, expected, new]; align; atomic
ATOMIC_RMW: Final = 58  # [address, value]; predicate is the operation; align; atomic
EXTRACT_ELEMENT: Final = 59  # [vector, index]
INSERT_ELEMENT: Final = 60  # [vector, element, index]
SHUFFLE: Final = 61  # [first, second]; indices is the mask, with -1 for poison
EXTRACT_VALUE: Final = 62  # [aggregate]; indices
INSERT_VALUE: Final = 63  # [aggregate, member]; indices
VA_ARG: Final = 64  # [list]
LANDING_PAD: Final = 65  # [clause, ...]: an array is a filter, and anything else a catch
CATCH_PAD: Final = 66  # [catchswitch, argument, ...]
CLEANUP_PAD: Final = 67  # [parent pad, argument, ...]

# Only constant expressions have these.
SPLAT: Final = 68  # [element], for a scalable vector
BLOCK_ADDRESS: Final = 69  # [function, block]
DSO_LOCAL_EQUIVALENT: Final = 70  # [function]
NO_CFI: Final = 71  # [function]
PTRAUTH: Final = 72  # [pointer, key, ...]

# Flags.
NUW: Final = 1
NSW: Final = 1 << 1
EXACT: Final = 1 << 2
DISJOINT: Final = 1 << 3
NNEG: Final = 1 << 4
SAMESIGN: Final = 1 << 5
INBOUNDS: Final = 1 << 6
NUSW: Final = 1 << 7  # INBOUNDS implies it, and is stored without it
REASSOC: Final = 1 << 8
NNAN: Final = 1 << 9
NINF: Final = 1 << 10
NSZ: Final = 1 << 11
ARCP: Final = 1 << 12
CONTRACT: Final = 1 << 13
AFN: Final = 1 << 14
WEAK: Final = 1 << 15
VOLATILE: Final = 1 << 16
TAIL: Final = 1 << 17
MUSTTAIL: Final = 1 << 18
NOTAIL: Final = 1 << 19
INALLOCA: Final = 1 << 20
SWIFTERROR: Final = 1 << 21
CLEANUP: Final = 1 << 22
UNWINDS: Final = 1 << 23

FAST: Final = REASSOC | NNAN | NINF | NSZ | ARCP | CONTRACT | AFN
POISON_FLAGS: Final = NUW | NSW | EXACT | DISJOINT | NNEG | SAMESIGN | INBOUNDS | NUSW | NNAN | NINF

FLAGS: Final = {
    "inbounds": INBOUNDS, "nusw": NUSW, "nuw": NUW, "nsw": NSW, "exact": EXACT, "disjoint": DISJOINT, "nneg": NNEG,
    "samesign": SAMESIGN, "fast": FAST, "reassoc": REASSOC, "nnan": NNAN, "ninf": NINF, "nsz": NSZ, "arcp": ARCP,
    "contract": CONTRACT, "afn": AFN, "weak": WEAK, "volatile": VOLATILE, "inalloca": INALLOCA,
    "swifterror": SWIFTERROR,
}  # fmt: skip
"""The flags that follow an opcode's name, in the order in which they are written."""

# Predicates, numbered as in bitcode. The four bits of a float predicate are: equal, greater, less, unordered.
FALSE: Final = 0
OEQ: Final = 1
OGT: Final = 2
OGE: Final = 3
OLT: Final = 4
OLE: Final = 5
ONE: Final = 6
ORD: Final = 7
UNO: Final = 8
F_UEQ: Final = 9
F_UGT: Final = 10
F_UGE: Final = 11
F_ULT: Final = 12
F_ULE: Final = 13
F_UNE: Final = 14
TRUE: Final = 15
EQ: Final = 32
NE: Final = 33
UGT: Final = 34
UGE: Final = 35
ULT: Final = 36
ULE: Final = 37
SGT: Final = 38
SGE: Final = 39
SLT: Final = 40
SLE: Final = 41

FLOAT_PREDICATES: Final = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split()
INT_PREDICATES: Final = "eq ne ugt uge ult ule sgt sge slt sle".split()
INT_PREDICATE_NUMBERS: Final = [EQ, NE, UGT, UGE, ULT, ULE, SGT, SGE, SLT, SLE]


def is_predicate(number: int) -> bool:
    return FALSE <= number <= TRUE or EQ <= number <= SLE


def compares_floats(predicate: int) -> bool:
    return predicate < EQ


# These take a predicate of integers.


def is_equality(predicate: int) -> bool:
    return predicate == EQ or predicate == NE


def is_signed(predicate: int) -> bool:
    return predicate >= SGT


def is_greater(predicate: int) -> bool:
    return predicate == UGT or predicate == UGE or predicate == SGT or predicate == SGE


def is_strict(predicate: int) -> bool:
    return predicate == ULT or predicate == UGT or predicate == SLT or predicate == SGT


def as_signed(predicate: int) -> int:
    return predicate + SGT - UGT if UGT <= predicate <= ULE else predicate


def as_unsigned(predicate: int) -> int:
    return predicate - SGT + UGT if is_signed(predicate) else predicate


def as_strict(predicate: int) -> int:
    """`<` for `<=`, and `>` for `>=`."""
    return predicate if is_equality(predicate) or is_strict(predicate) else predicate - 1


def predicate_name(predicate: int) -> str:
    return FLOAT_PREDICATES[predicate] if predicate < EQ else INT_PREDICATES[predicate - EQ]


def inverse(predicate: int) -> int:
    """The predicate that holds exactly when this one does not."""
    if predicate < EQ:
        return predicate ^ 15
    return predicate ^ 1 if predicate <= NE else UGT + ((predicate - UGT) ^ 3)


def swapped(predicate: int) -> int:
    """The predicate that gives the same answer with the operands exchanged."""
    if predicate < EQ:
        return predicate & 9 | (predicate & 2) << 1 | (predicate & 4) >> 1
    return predicate if predicate <= NE else UGT + ((predicate - UGT) ^ 2)


RMW_OPERATIONS: Final = (
    "xchg add sub and nand or xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap usub_cond usub_sat "
    "fmaximum fminimum"
).split()
"""An ATOMIC_RMW's predicate indexes this list, which is in bitcode's order."""

# Atomic orderings, numbered as in bitcode.
UNORDERED: Final = 1
MONOTONIC: Final = 2
ACQUIRE: Final = 3
RELEASE: Final = 4
ACQ_REL: Final = 5
SEQ_CST: Final = 6
ORDERINGS: Final = ["", "unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"]


def acquires(ordering: int) -> bool:
    return ordering == ACQUIRE or ordering >= ACQ_REL


def releases(ordering: int) -> bool:
    return ordering >= RELEASE


def failure_ordering(success: int) -> int:
    """The strongest ordering that a cmpxchg can have when it fails, and so only reads."""
    return MONOTONIC if success == RELEASE else ACQUIRE if success == ACQ_REL else success


# Effects: what running an instruction may do, besides giving its result.
READS: Final = 1
WRITES: Final = 2
ARGUMENTS_ONLY: Final = 4  # narrows READS and WRITES to what the pointer operands point into
CONVERGENT: Final = 8  # the set of threads that run it together matters
MAY_STOP: Final = 16  # it may throw, exit or never return
UNSAFE: Final = 32  # it must not run where the program would not have run it
HIDDEN: Final = 64  # it reads or changes state that no pointer reaches, so it stays, and in order with its like
ANYTHING: Final = READS | WRITES | MAY_STOP | UNSAFE | HIDDEN


class Opcode:
    """One row of the table."""

    __slots__ = ("code", "commutative", "effects", "flags", "name")

    def __init__(self, code: int, name: str, flags: int = 0, effects: int = 0, commutative: bool = False) -> None:
        self.code = code
        self.name = name
        self.flags = flags  # those that it may carry
        self.effects = effects  # in the plain case: see `effects.effects_of`
        self.commutative = commutative


_ACCESS: Final = UNSAFE | ARGUMENTS_ONLY
TABLE: Final = [
    Opcode(NONE, ""),
    Opcode(RET, "ret", 0, UNSAFE),
    Opcode(BR, "br", 0, UNSAFE),
    Opcode(COND_BR, "br", 0, UNSAFE),
    Opcode(SWITCH, "switch", 0, UNSAFE),
    Opcode(INDIRECT_BR, "indirectbr", 0, UNSAFE),
    Opcode(UNREACHABLE, "unreachable", 0, UNSAFE),
    Opcode(RESUME, "resume", 0, ANYTHING),
    Opcode(CATCH_SWITCH, "catchswitch", 0, ANYTHING),
    Opcode(CATCH_RET, "catchret", 0, ANYTHING),
    Opcode(CLEANUP_RET, "cleanupret", 0, ANYTHING),
    Opcode(INVOKE, "invoke", 0, ANYTHING),
    Opcode(CALL_BR, "callbr", 0, ANYTHING),
    Opcode(CALL, "call", FAST, ANYTHING),
    Opcode(ADD, "add", NUW | NSW, commutative=True),
    Opcode(SUB, "sub", NUW | NSW),
    Opcode(MUL, "mul", NUW | NSW, commutative=True),
    Opcode(UDIV, "udiv", EXACT, UNSAFE),
    Opcode(SDIV, "sdiv", EXACT, UNSAFE),
    Opcode(UREM, "urem", 0, UNSAFE),
    Opcode(SREM, "srem", 0, UNSAFE),
    Opcode(SHL, "shl", NUW | NSW),
    Opcode(LSHR, "lshr", EXACT),
    Opcode(ASHR, "ashr", EXACT),
    Opcode(AND, "and", commutative=True),
    Opcode(OR, "or", DISJOINT, commutative=True),
    Opcode(XOR, "xor", commutative=True),
    Opcode(FADD, "fadd", FAST, commutative=True),
    Opcode(FSUB, "fsub", FAST),
    Opcode(FMUL, "fmul", FAST, commutative=True),
    Opcode(FDIV, "fdiv", FAST),
    Opcode(FREM, "frem", FAST),
    Opcode(TRUNC, "trunc", NUW | NSW),
    Opcode(ZEXT, "zext", NNEG),
    Opcode(SEXT, "sext"),
    Opcode(FPTOUI, "fptoui"),
    Opcode(FPTOSI, "fptosi"),
    Opcode(UITOFP, "uitofp", NNEG),
    Opcode(SITOFP, "sitofp"),
    Opcode(FPTRUNC, "fptrunc", FAST),
    Opcode(FPEXT, "fpext", FAST),
    Opcode(PTRTOINT, "ptrtoint"),
    Opcode(INTTOPTR, "inttoptr"),
    Opcode(BITCAST, "bitcast"),
    Opcode(ADDRSPACECAST, "addrspacecast"),
    Opcode(PTRTOADDR, "ptrtoaddr"),
    Opcode(FNEG, "fneg", FAST),
    Opcode(FREEZE, "freeze"),
    Opcode(ICMP, "icmp", SAMESIGN),
    Opcode(FCMP, "fcmp", FAST),
    Opcode(SELECT, "select", FAST),
    Opcode(PHI, "phi", FAST, UNSAFE),
    Opcode(GEP, "getelementptr", INBOUNDS | NUSW | NUW),
    Opcode(ALLOCA, "alloca", INALLOCA | SWIFTERROR, UNSAFE),
    Opcode(LOAD, "load", VOLATILE, READS | _ACCESS),
    Opcode(STORE, "store", VOLATILE, WRITES | _ACCESS),
    Opcode(FENCE, "fence", 0, READS | WRITES | HIDDEN | UNSAFE),
    Opcode(CMPXCHG, "cmpxchg", WEAK | VOLATILE, READS | WRITES | _ACCESS),
    Opcode(ATOMIC_RMW, "atomicrmw", VOLATILE, READS | WRITES | _ACCESS),
    Opcode(EXTRACT_ELEMENT, "extractelement"),
    Opcode(INSERT_ELEMENT, "insertelement"),
    Opcode(SHUFFLE, "shufflevector"),
    Opcode(EXTRACT_VALUE, "extractvalue"),
    Opcode(INSERT_VALUE, "insertvalue"),
    Opcode(VA_ARG, "va_arg", 0, READS | WRITES | UNSAFE),
    Opcode(LANDING_PAD, "landingpad", 0, ANYTHING),
    Opcode(CATCH_PAD, "catchpad", 0, ANYTHING),
    Opcode(CLEANUP_PAD, "cleanuppad", 0, ANYTHING),
    Opcode(SPLAT, "splat"),
    Opcode(BLOCK_ADDRESS, "blockaddress"),
    Opcode(DSO_LOCAL_EQUIVALENT, "dso_local_equivalent"),
    Opcode(NO_CFI, "no_cfi"),
    Opcode(PTRAUTH, "ptrauth"),
]


# The kinds of opcode. Only these depend on the order of the numbers, and a test holds each to a list of names.


def is_terminator(opcode: int) -> bool:
    return RET <= opcode <= CALL_BR


def is_branch(opcode: int) -> bool:
    """A jump to one of the blocks that it names: `br` or `switch`."""
    return BR <= opcode <= SWITCH


def is_unwinding(opcode: int) -> bool:
    """A terminator that throws, or says where an exception goes."""
    return RESUME <= opcode <= INVOKE


def is_call(opcode: int) -> bool:
    return INVOKE <= opcode <= CALL


def is_binary(opcode: int) -> bool:
    return ADD <= opcode <= FREM


def is_integer_binary(opcode: int) -> bool:
    return ADD <= opcode <= XOR


def is_wrapping(opcode: int) -> bool:
    """A sum, difference or product of integers."""
    return ADD <= opcode <= MUL


def is_division(opcode: int) -> bool:
    """Of integers, for the quotient or the remainder."""
    return UDIV <= opcode <= SREM


def is_remainder(opcode: int) -> bool:
    return UREM <= opcode <= SREM


def is_shift(opcode: int) -> bool:
    return SHL <= opcode <= ASHR


def is_logic(opcode: int) -> bool:
    return AND <= opcode <= XOR


def is_float_binary(opcode: int) -> bool:
    return FADD <= opcode <= FREM


def is_cast(opcode: int) -> bool:
    return TRUNC <= opcode <= PTRTOADDR


def is_resize(opcode: int) -> bool:
    """A cast between integers."""
    return TRUNC <= opcode <= SEXT


def is_float_conversion(opcode: int) -> bool:
    return FPTOUI <= opcode <= FPEXT


def is_address_cast(opcode: int) -> bool:
    return PTRTOINT <= opcode <= PTRTOADDR and opcode != BITCAST


def is_unary(opcode: int) -> bool:
    """A cast, `fneg` or `freeze`."""
    return TRUNC <= opcode <= FREEZE


def is_lanewise(opcode: int) -> bool:
    """An operator, a cast, a comparison or `select`."""
    return ADD <= opcode <= SELECT


def is_computation(opcode: int) -> bool:
    """What is lanewise, `phi` or `getelementptr`."""
    return ADD <= opcode <= GEP


def touches_memory(opcode: int) -> bool:
    """A load, a store, a fence or an atomic update."""
    return LOAD <= opcode <= ATOMIC_RMW


def is_always_atomic(opcode: int) -> bool:
    return FENCE <= opcode <= ATOMIC_RMW


def is_member_access(opcode: int) -> bool:
    """What takes from, puts into or shuffles a vector or an aggregate."""
    return EXTRACT_ELEMENT <= opcode <= INSERT_VALUE


def is_pad(opcode: int) -> bool:
    """Whether it starts a block that only an exception enters."""
    return LANDING_PAD <= opcode <= CLEANUP_PAD or opcode == CATCH_SWITCH


def is_only_constant(opcode: int) -> bool:
    return opcode >= SPLAT
