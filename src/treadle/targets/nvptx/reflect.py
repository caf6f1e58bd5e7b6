"""Answers `__nvvm_reflect`, and deletes the code that the answers rule out, which may not be legal for the target."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import Address
from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantBytes, ConstantInt
from treadle.ir.fold import fold
from treadle.ir.module import Function, GlobalVariable, Module, intrinsic_name
from treadle.ir.values import Instruction, Value
from treadle.passes.utilities.cfg import remove_unreachable, replace_terminator, taken_successor

_NAMES: Final = ("__nvvm_reflect", "__nvvm_reflect_ocl", "llvm.nvvm.reflect", "llvm.nvvm.reflect.p0")


def resolve_reflection(module: Module, answers: dict[str, int]) -> bool:
    """A question that `answers` lacks has the answer 0."""
    touched: dict[Function, None] = {}
    for name in _NAMES:
        reflect = module.function(name)
        if reflect is None or not reflect.is_declaration:
            continue
        for call in reflect.users():
            touched[call.block.function] = None
            answer = answers.get(_question(call, reflect), 0)
            _propagate(module, call, module.constants.integer(call.type, answer))
        if not reflect.uses:
            module.remove(reflect)
    for function in touched:
        remove_unreachable(function)
    return bool(touched)


def _question(call: Instruction, reflect: Function) -> str:
    text = Address(call.operands[0], reflect.module.layout)
    start = text.offset
    while not text.terms and intrinsic_name(text.base).startswith("llvm.nvvm.ptr."):
        text = Address(text.base.operands[0], reflect.module.layout)
        start += text.offset
    variable = text.base
    contents = variable.initializer if isinstance(variable, GlobalVariable) and not text.terms and start >= 0 else None
    if call.opcode != op.CALL or call.callee is not reflect or not call.type.is_int or contents is None:
        raise UnsupportedError(f"{reflect} must be called with a constant string", call.loc.place())
    return contents.data[start:].partition(b"\0")[0].decode("latin-1") if isinstance(contents, ConstantBytes) else ""


def _propagate(module: Module, call: Instruction, answer: Value) -> None:
    work = call.users()
    call.replace_with(answer)
    while work:
        user = work.pop()
        if user.parent is None or not user.operands:  # a phi may have lost all its edges
            continue
        condition = user.operands[0]
        if user.opcode in (op.COND_BR, op.SWITCH) and isinstance(condition, ConstantInt):
            replace_terminator(user.block, op.BR, [taken_successor(user, condition)])
            continue
        folded = fold(module, user, user.operands)
        if folded is not None:
            work += user.users()
            user.replace_with(folded)
