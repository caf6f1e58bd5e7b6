"""Only `ir.opcodes` knows how opcodes and predicates are numbered."""

import ast
from pathlib import Path

import pytest

import treadle
from treadle.ir import opcodes as op

INTEGER = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor"
FLOAT = "fadd fsub fmul fdiv frem"
CASTS = "trunc zext sext fptoui fptosi uitofp sitofp fptrunc fpext ptrtoint inttoptr bitcast addrspacecast ptrtoaddr"
LANEWISE = f"{INTEGER} {FLOAT} {CASTS} fneg freeze icmp fcmp select"
UNWINDING = "resume catchswitch catchret cleanupret invoke"
KINDS = {
    op.is_terminator: f"ret br switch indirectbr unreachable {UNWINDING} callbr",
    op.is_branch: "br switch",
    op.is_unwinding: UNWINDING,
    op.is_call: "invoke callbr call",
    op.is_binary: f"{INTEGER} {FLOAT}",
    op.is_integer_binary: INTEGER,
    op.is_wrapping: "add sub mul",
    op.is_division: "udiv sdiv urem srem",
    op.is_remainder: "urem srem",
    op.is_shift: "shl lshr ashr",
    op.is_logic: "and or xor",
    op.is_float_binary: FLOAT,
    op.is_cast: CASTS,
    op.is_resize: "trunc zext sext",
    op.is_float_conversion: "fptoui fptosi uitofp sitofp fptrunc fpext",
    op.is_address_cast: "ptrtoint inttoptr addrspacecast ptrtoaddr",
    op.is_unary: f"{CASTS} fneg freeze",
    op.is_lanewise: LANEWISE,
    op.is_computation: f"{LANEWISE} phi getelementptr",
    op.touches_memory: "load store fence cmpxchg atomicrmw",
    op.is_always_atomic: "fence cmpxchg atomicrmw",
    op.is_member_access: "extractelement insertelement shufflevector extractvalue insertvalue",
    op.is_pad: "catchswitch landingpad catchpad cleanuppad",
    op.is_only_constant: "splat blockaddress dso_local_equivalent no_cfi ptrauth",
}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_a_new_opcode_joins_no_kind_by_accident(kind):
    assert {row.name for row in op.TABLE if kind(row.code)} == set(KINDS[kind].split())


def test_no_other_module_compares_the_numbers_for_order():
    numbered = {name for name, value in vars(op).items() if isinstance(value, int)} - {"MONOTONIC"}
    found = [
        f"{path}:{node.lineno}"
        for path in Path(treadle.__file__).parent.rglob("*.py")
        if "op." in (text := path.read_text())
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Compare)
        and any(isinstance(each, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for each in node.ops)
        for side in (node.left, *node.comparators)
        if isinstance(side, ast.Attribute) and ast.unparse(side.value) == "op" and side.attr in numbered
    ]
    assert found == []
