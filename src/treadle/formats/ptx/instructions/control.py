"""Branches, calls and returns."""

from __future__ import annotations

from typing import Final

from treadle.formats.ptx.declarations import Declaration, Signature
from treadle.formats.ptx.frame import FunctionState, Register, Targets, Variable, lanes_of
from treadle.formats.ptx.operation import Lifting, Operation
from treadle.formats.ptx.syntax import Group, Name, Operand, refuse_extras
from treadle.ir import opcodes as op
from treadle.ir.module import Function, GlobalVariable
from treadle.ir.terms import vector_of
from treadle.ir.types import I32, PTR, Type
from treadle.ir.values import Block, CallSite, Instruction, Value


def _label(o: Operation, operand: Operand) -> Block:
    found = o.symbol(operand)
    if not isinstance(found, Block):
        raise o.error("expected a label", operand)
    return found


def _branch_by_index(o: Operation) -> None:
    targets = o.symbol(o.operands[1])
    if not isinstance(targets, Targets):
        raise o.error("expected the name of a .branchtargets list", o.operands[1])
    cases, beyond = [(index, _label(o, name)) for index, name in enumerate(targets.labels)], Block(o.frame.function)
    o.frame.end_block(o.builder.switch(o.get(0, I32).value, beyond, cases), beyond)
    _stop(o, "llvm.trap")


def _stop(o: Operation, intrinsic: str) -> None:
    o.intrinsic(intrinsic, [])
    o.frame.end_block(o.builder.unreachable())


def leave(frame: FunctionState) -> Instruction:
    """Returns what the function's result variables hold."""
    builder, signature = frame.builder, frame.signatures[frame.function]
    values: list[Value] = []
    for declared, type in zip(signature.results, signature.result_types(frame.module), strict=True):
        symbol = frame.scopes[0].names[declared.name]
        if isinstance(symbol, Variable):
            values.append(builder.load(type, symbol.pointer, declared.align))
        else:
            lanes = [frame.read(register).viewed(type.scalar) for register in lanes_of(symbol)]
            values.append((vector_of(lanes) if type.is_vector else lanes[0]).value)
    if len(values) < 2:
        return builder.ret(values[0] if values else None)
    whole: Value = builder.constants.zero(frame.function.result_type)
    for index, value in enumerate(values):
        whole = builder.insert_value(whole, value, [index])
    return builder.ret(whole)


def _return(o: Operation) -> None:
    if o.frame.function not in o.frame.signatures:
        raise o.tokens.unsupported("ret in inline assembly", o.at)
    o.frame.end_block(leave(o.frame))


def _array(o: Operation, operand: Operand, formal: Declaration) -> Value:
    symbol = o.symbol(operand)
    if not isinstance(symbol, Variable) or symbol.pointer.type is not PTR or symbol.size < formal.size:
        raise o.error(f"expected a .param array of {formal.size} bytes", operand)
    if isinstance(symbol.pointer, Instruction):
        symbol.pointer.align = max(symbol.pointer.align, formal.align)
    return symbol.pointer


def _argument(o: Operation, operand: Operand, formal: Declaration, type: Type) -> Value:
    symbol = None
    if isinstance(operand, Name):
        refuse_extras(o.tokens, operand)
        symbol = o.frame.find(operand.name)
    if formal.is_in_memory:
        return _array(o, operand, formal)
    if type.is_vector:
        return vector_of([o.read(lane, type.element) for lane in o.lanes(operand, formal.lanes)]).value
    if isinstance(symbol, Register):
        return o.frame.read(symbol).fitted(type).value
    if isinstance(symbol, Variable) and symbol.size:
        return o.builder.load(type, _array(o, operand, formal), formal.align)
    return o.read(operand, type).value


def _receive(o: Operation, operand: Operand, formal: Declaration, value: Value) -> None:
    if value.type.is_vector:
        for target, lane in zip(o.lanes(operand, formal.lanes), o.term(value).lanes(), strict=True):
            o.write(target, lane)
    elif isinstance(symbol := o.symbol(operand), Register) and formal.is_scalar:
        o.frame.write(symbol, o.term(value).fitted(symbol.type))
    else:
        o.builder.store(value, _array(o, operand, formal), formal.align)


def _callee(o: Operation, rest: list[Operand]) -> tuple[Value, Signature]:
    """From the operands that are no lists: a function, or a register and then a prototype or a table."""
    target = o.symbol(rest[0])
    if isinstance(target, Variable) and isinstance(target.pointer, Function) and len(rest) == 1:
        if target.pointer not in o.frame.signatures:
            raise o.tokens.unsupported("a direct call in inline assembly", o.at)
        if target.pointer.is_kernel:
            raise o.error("a kernel cannot be called", rest[0])
        return target.pointer, o.frame.signatures[target.pointer]
    prototype = o.symbol(rest[-1])
    if isinstance(prototype, Variable):
        prototype = _signature_in_table(o.frame, prototype.pointer) or prototype
    if not isinstance(target, Register) or not isinstance(prototype, Signature) or len(rest) != 2:
        raise o.error("expected a function, or a register and a prototype", rest[0])
    return o.frame.read(target).as_integer().cast(op.INTTOPTR, PTR).value, prototype


def _signature_in_table(frame: FunctionState, table: Value) -> Signature | None:
    """That of the functions whose addresses a variable starts with."""
    work = table.operands[::-1] if isinstance(table, GlobalVariable) else []
    while work:
        value = work.pop()
        if isinstance(value, Function):
            return frame.signatures.get(value)
        if not isinstance(value, GlobalVariable):
            work += reversed(value.operands)
    return None


def _call(o: Operation) -> None:
    module, first = o.frame.module, o.operands[0]
    results = first.items if isinstance(first, Group) else []
    given = [item for operand in o.operands[1:] if isinstance(operand, Group) for item in operand.items]
    callee, signature = _callee(o, [operand for operand in o.operands if not isinstance(operand, Group)] or [first])
    type, formals = signature.type_in(module), signature.parameters
    spare = len(given) == len(formals) - 1 and not formals[-1].count  # a variadic call with nothing more to pass
    if len(given) + spare != len(formals) or len(results) not in (0, len(signature.results)):
        raise o.error(f"the callee takes {len(formals)} arguments and gives {len(signature.results)} results")
    arguments = [_argument(o, *each) for each in zip(given, formals, type.fields, strict=False)]
    call = o.builder.call_through(type, callee, arguments + [module.constants.zero(PTR)] * spare)
    call.site = CallSite(signature.attributes_in(module))
    for index, (target, formal) in enumerate(zip(results, signature.results, strict=False)):
        _receive(o, target, formal, o.builder.extract_value(call, [index]) if len(results) > 1 else call)


ROWS: Final = [
    Lifting("bra", "", "uni", 1, lambda o: o.frame.end_block(o.builder.branch(_label(o, o.operands[0])))),
    Lifting("brx", "", "idx uni", 2, _branch_by_index),
    Lifting("call", "", "uni", range(1, 5), _call),
    Lifting("ret", "", "uni", 0, _return),
    Lifting("exit", "", "", 0, lambda o: _stop(o, "treadle.exit")),
    Lifting("trap brkpt", "", "", 0, lambda o: _stop(o, "llvm.trap")),
]
