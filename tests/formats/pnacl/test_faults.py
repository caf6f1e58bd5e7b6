"""Each fault that the reader finds."""

import re

import pytest

import treadle
from support.pexes import HEADER, Nested, from_records
from treadle.formats.pnacl.reader import read_pexe

VOID, I1, I32, I64, FLOAT, LANES, SIGNATURE, I8 = range(8)
TYPES = [(2,), (7, 1), (7, 32), (7, 64), (3,), (12, 4, I32), (21, 0, VOID, I32, I64, FLOAT, I1, LANES), (7, 8)]
FUNCTION, RET = (8, SIGNATURE, 0, 0, 3), (10,)
SELF, INT, LONG, REAL, BIT, VECTOR = 6, 5, 4, 3, 2, 1  # relative ids, at the start of the body


def names(*pairs):
    return Nested(14, [(1, number, *name.encode()) for number, name in pairs])


def with_body(*entries, blocks=2):
    body = Nested(12, [(1, blocks), *entries])
    return from_records((1, 1), Nested(17, TYPES), FUNCTION, names((0, "f")), body)


def constants(*records):
    return Nested(11, list(records))


BODIES = [
    ([(16, I32, 2 * INT)], "a phi record must have an odd length, not 2"),
    ([(16, VOID, 2 * INT, 0)], "a phi cannot be of type void"),
    ([(16, I32, 2 * LONG, 0)], "a phi of type i32 has an operand of type i64"),
    ([(16, I32, 2 * INT, 9)], "there is no block 9: the body has 2"),
    ([(2, INT, INT, 0), (16, I32, 2, 0)], "phis must come first in a block"),
    ([(43, 6, VOID)], "a value cannot be of type void"),
    ([(43, 2, I32)], "a forward reference names the value 2, which is defined already"),
    ([(43, 7, I32), (43, 7, I64)], "two forward references give the value 7 different types"),
    ([(43, 6, I64), (2, INT, INT, 0)], "the value 6 is i32, and a forward reference said i64"),
    ([(43, 9, I32), RET, RET], "a forward reference names the value 9, which never comes"),
    ([(2, 7, INT, 0)], "the relative id 7 is out of range: 6 values are defined"),
    ([(2, 2**40, INT, 0)], "the relative id 1099511627776 is out of range"),
    ([(2, 2**32 - 1, INT, 0)], "the value 7 is used before it is defined, with no forward reference"),
    ([(2, INT, LONG, 0)], "invalid add: the operands differ in type: i32 and i64"),
    ([(2, BIT, BIT, 2)], "mul cannot work on i1"),
    ([(2, REAL, REAL, 10)], "there is no operator 10 for float"),
    ([(2, INT)], "a record for a binary operator must have at least 3 operands, not 1"),
    ([(3, INT, I64, 0)], "invalid trunc: it cannot make i64 of i32"),
    ([(3, INT, I64, 9)], "there is no cast 9 for i64"),
    ([(3, INT, 99, 1)], "there is no type 99"),
    ([(28, INT, INT, 20)], "there is no predicate 20"),
    ([(28, INT, INT, 1)], "invalid fcmp: it cannot compare i32"),
    ([(29, INT, INT, INT)], "invalid select: the condition must be i1"),
    ([(6, INT, INT)], "invalid extractelement: it needs a vector"),
    ([(6, VECTOR, LONG)], "a vector's index must be i32, not i64"),
    ([(6, VECTOR, INT)], "a vector's index must be a constant below 4"),
    ([constants((1, I32), (4, 8)), (6, VECTOR + 1, 1)], "a vector's index must be a constant below 4"),
    ([(7, VECTOR, REAL, INT)], "invalid insertelement: the element must be i32"),
    ([(19, LONG, 1)], "an alloca's size must be i32, not i64"),
    ([(19, INT, 31)], "an alignment of 2^30 is past the limit of 536870912"),
    ([(20, LONG, 1, I32)], "an address must be i32, not i64"),
    ([(20, INT, 1, VOID)], "a load cannot be of type void"),
    ([(20, INT, 1, I1)], "i1 cannot be loaded or stored"),
    ([(20, INT, 3, I32)], "a load of i32 must have alignment 1, not 4"),
    ([(20, INT, 0, I32)], "a load or a store must state its alignment"),
    ([(24, INT, REAL, 2)], "a store of float must have alignment 1 or 4, not 2"),
    ([(24, INT, VECTOR, 5)], "a store of <4 x i32> must have alignment 4, not 16"),
    ([(11, 0)], "a branch cannot go to the entry block"),
    ([(11, 1, 1)], "a record for br must have 1 or 3 operands, not 2"),
    ([(11, 1, 1, INT)], "invalid br: the condition must be i1, not i32"),
    ([(10, INT)], "the function returns void, not i32"),
    ([(12, I64, INT, 1, 0)], "a switch of type i64 cannot branch on i32"),
    ([(12, I1, BIT, 1, 0)], "a switch cannot branch on i1"),
    ([(12, I32, INT, 1, 1)], "a switch with 1 cases must have 8 operands"),
    ([(12, I32, INT, 1, 1, 2, 1, 0, 1)], "a switch's case must be a single value"),
    ([(12, I32, INT, 1, 2, 1, 1, 0, 1, 1, 1, 0, 1)], "invalid switch: two cases have the same value"),
    ([(34, 0, INT)], "a direct call must name a function"),
    ([(34, 0, SELF, INT)], "@f takes 5 arguments, not 1"),
    ([(34, 0, SELF, INT, INT, REAL, BIT, VECTOR)], "invalid call: argument 2 must be i64, not i32"),
    ([(44, 16, INT, VOID)], "PNaCl has no calling convention 8"),
    ([(44, 0, REAL, VOID)], "an address must be i32, not float"),
    ([(44, 0, INT, SIGNATURE)], "a call cannot be of type void (i32"),
    ([(5,)], "a body cannot hold a record with the code 5"),
    ([Nested(15, [])], "a body cannot hold a block with the code 15"),
    ([RET, RET, RET], "an instruction follows the last of the 2 blocks"),
    ([RET], "the body declares 2 blocks, and ends 1"),
    ([], "a body of 1 records cannot have 2 blocks"),
    ([constants((4, 0))], "a constant comes before its type"),
    ([constants((1, VOID))], "a constant cannot be of type void"),
    ([constants((1, LANES), (4, 0))], "this integer cannot be of type <4 x i32>"),
    ([constants((1, FLOAT), (6, 2**32))], "this float cannot be of type float"),
    ([constants((1, I32), (2,))], "a block of constants cannot hold a record with the code 2"),
    ([RET, RET, names((0, "x"))], "there is no argument or instruction 0 to name"),
    ([RET, RET, names((1, ""))], "a name cannot be empty"),
]


@pytest.mark.parametrize(("entries", "message"), BODIES, ids=[message for _, message in BODIES])
def test_a_fault_in_a_body(entries, message):
    with pytest.raises(treadle.ParseError) as caught:
        read_pexe(with_body(*entries), "a.pexe")
    parts = re.fullmatch(r"a\.pexe: byte (\d+): error: in @f, at bit (\d+): (.*)", str(caught.value))
    assert parts[3].startswith(message) and int(parts[1]) == int(parts[2]) // 8


def types(*records):
    return [Nested(17, [*TYPES, *records])]


def variables(*records):
    return [Nested(19, list(records))]


MODULES = [
    ([(1, 2)], "the module's version must be 1"),
    ([(2, 120)], "the module cannot hold a record with the code 2"),
    (types((7, 33)), "PNaCl has no type i33"),
    (types((12, 2, I32)), "PNaCl has no type <2 x i32>"),
    (types((8, I32)), "the table of types cannot hold a record with the code 8"),
    (types((21, 1, VOID)), "PNaCl has no variadic functions"),
    (types((21, 0, VOID, VOID)), "a parameter cannot be of type void"),
    (types((21, 0, SIGNATURE)), "a function cannot return a function"),
    ([Nested(17, [(1, 2), (2,)])], "the count of types is wrong: 1 follow"),
    ([*types(), (8, I32, 0, 1, 0)], "a function cannot be of type i32"),
    ([*types(), (8, SIGNATURE, 8, 1, 0)], "PNaCl has no calling convention 8"),
    ([*types(), (8, SIGNATURE, 0, 1, 2)], "PNaCl has no linkage 2"),
    ([*types(), FUNCTION], "the module defines 1 functions, and has 0 bodies"),
    ([*types(), FUNCTION, Nested(12, [RET])], "in the unnamed function with body 0, at bit"),
    ([*types(), FUNCTION, names((0, "llvm.trap"))], "the intrinsic @llvm.trap cannot be defined"),
    ([*types(), (8, SIGNATURE, 0, 1, 0), names((0, "llvm.trap"))], "@llvm.trap must be of type void (), not"),
    ([names((0, "llvm.read_register.i64"))], "PNaCl has no intrinsic @llvm.read_register.i64"),
    ([names((0, "a"), (0, "b"))], "the value 0 has two names"),
    ([names((0, "a"), (1, "a"))], "two values are named @a"),
    ([names((3, "a"))], "there is no global 3 to name"),
    ([*variables((0, 0, 0), (2, 1)), names((0, "llvm.trap"))], "a variable cannot be named @llvm.trap"),
    (variables((5, 2), (0, 0, 0), (2, 1)), "the count of variables is wrong: 1 follow"),
    (variables((2, 1)), "an initialiser belongs to no variable"),
    (variables((0, 0, 0)), "must have 1 initialisers, not 0"),
    (variables((0, 0, 0), (1, 3), (2, 1)), "must have 3 initialisers, not 1"),
    (variables((0, 0, 0), (3, 256)), "256 is no byte"),
    (variables((0, 0, 0), (2, 2**32)), "4294967296 bytes do not fit in 32-bit addresses"),
    (variables((0, 0, 0), (4, 1)), "a relocation names the global 1, and there are 1"),
]


@pytest.mark.parametrize(("entries", "message"), MODULES, ids=[message for _, message in MODULES])
def test_a_fault_outside_the_bodies(entries, message):
    with pytest.raises(treadle.ParseError, match=re.escape(message)):
        read_pexe(from_records(*entries), "a.pexe")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"BC\xc0\xde", "this is no PNaCl bitcode"),
        (HEADER[:12] + b"\1\0\0\0", "this is PNaCl version 1, and only 2 is supported"),
        (b"PEXE\2" + HEADER[5:], "the header has other fields than the version"),
        (HEADER, "one module must follow the header"),
    ],
)
def test_a_fault_in_the_header(data, message):
    with pytest.raises(treadle.TreadleError, match=message):
        read_pexe(data, "a.pexe")


def test_recovery_lists_each_fault_once_and_still_fails():
    wrong_add, uses_it, wrong_branch = (2, INT, LONG, 0), (2, 1, 1, 0), (11, 0)
    data, errors = with_body(wrong_add, uses_it, wrong_branch, (20, LONG + 2, 1, I32), RET), []
    with pytest.raises(treadle.ParseError, match="the file has 3 errors"):
        read_pexe(data, "a.pexe", report=errors.append)
    assert [error.message.split(": ", 1)[1] for error in errors] == [
        "invalid add: the operands differ in type: i32 and i64",
        "a branch cannot go to the entry block",
        "an address must be i32, not i64",
    ]


def test_a_use_that_its_value_does_not_reach_is_found_too():
    data = with_body((11, 1, 2, BIT), (2, INT, INT, 0), (11, 2), (2, 1, 1, 0), RET, blocks=3)
    with pytest.raises(treadle.InvalidIRError, match=r"byte \d+: error: in @f: an operand is not computed on every"):
        treadle.parse(data)
