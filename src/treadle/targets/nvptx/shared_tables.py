"""Constant tables of shared variables' addresses, which no initialiser can hold, since each block has its own.

LLVM makes them from switches and local arrays. Each function that reads one gets a copy on its stack.
"""

from __future__ import annotations

from treadle.analysis.pointers import is_plain_transfer
from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.gpu import spaces
from treadle.ir.module import Function, GlobalValue, GlobalVariable, Module, called_function
from treadle.ir.types import PTR
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.constants import expand_constants
from treadle.passes.manager import Context


def localise_shared_tables(module: Module, context: Context) -> bool:
    shared: list[Value] = [each for each in module.variables() if each.type.space == spaces.SHARED]
    tables = [each for each in _holders(shared) if isinstance(each, GlobalVariable) and _can_be_copied(each)]
    for table in tables:
        for function in _readers(table):
            expand_constants(function, context)
            _copy_into(function, table)
        if not _holders([table]):
            module.remove(table)
    return bool(tables)


def _can_be_copied(table: GlobalVariable) -> bool:
    return table.known_contents() is not None and table.is_discardable and table.type is PTR


def _holders(values: list[Value]) -> list[Value]:
    """The instructions and globals that use these, directly or within a constant."""
    found: dict[Value, None] = {}
    work = values.copy()
    while work:
        for use in work.pop().uses:
            if use.user not in found:
                found[use.user] = None
                if not isinstance(use.user, (Instruction, GlobalValue)):
                    work.append(use.user)
    return [each for each in found if isinstance(each, (Instruction, GlobalValue))]


def _readers(table: GlobalVariable) -> list[Function]:
    return list(dict.fromkeys([each.block.function for each in _holders([table]) if isinstance(each, Instruction)]))


def _copy_into(function: Function, table: GlobalVariable) -> None:
    builder = Builder(function.entry, function.entry.first)
    copy = builder.alloca(table.value_type, table.align)
    for use in table.uses.copy():
        if isinstance(use.user, Instruction) and use.user.block.function is function:
            use.user.set_operand(use.index, copy)
    if _may_be_kept(copy):
        message = f"{table} holds addresses of shared variables, so {function} may not pass its own address on"
        raise UnsupportedError(message, table.loc.place())
    builder.store(table.operands[0], copy, copy.align)


def _may_be_kept(root: Value) -> bool:
    """Whether a pointer could outlive its function, or reach another thread."""
    work, seen = [root], {root}
    while work:
        for use in work.pop().uses:
            user = use.user
            assert isinstance(user, Instruction)
            if user.opcode in (op.GEP, op.ADDRSPACECAST, op.PHI, op.SELECT):
                work += [] if user in seen else [user]
                seen.add(user)
            elif user.opcode == op.CALL:
                if not is_plain_transfer(user) and not _is_borrowed(user, use.index):
                    return True
            elif user.opcode != op.LOAD and user.opcode != op.ICMP:
                return True
    return False


def _is_borrowed(call: Instruction, index: int) -> bool:
    callee = called_function(call)
    given = [call.site.attributes] if callee is None else [call.site.attributes, callee.attributes]
    return any(each.parameter(index).text("captures") == "none" or each.parameter(index).has("byval") for each in given)
