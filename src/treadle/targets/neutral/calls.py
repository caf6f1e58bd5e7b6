"""Replaces the calls of one vendor's functions by a table of rules."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, Attributes
from treadle.ir.expander import Expander
from treadle.ir.gpu.mangling import is_unsigned
from treadle.ir.intrinsics import Intrinsic
from treadle.ir.module import Function, Module
from treadle.ir.terms import Term, vector_of
from treadle.ir.types import DOUBLE, FLOAT, I32, VOID, Type
from treadle.ir.values import Atomicity, Instruction

PURE = Attributes({"nounwind": None, "willreturn": None, "memory": "none"})
CONVERGENT = Attributes({"nounwind": None, "convergent": None})


class Call:
    """A call that is being replaced. `name` is its callee's, unmangled, and `codes` are the mangled parameters."""

    def __init__(self, inst: Instruction, name: str, codes: list[str]) -> None:
        self.inst = inst
        self.name = name
        self.codes = codes
        self.type = inst.type
        self.builder = Expander.before(inst)
        self.module = self.builder.module
        self.arguments = [
            Term(self.builder, argument) for argument in (inst.arguments() if inst.opcode == op.CALL else inst.operands)
        ]

    @property
    def is_signed(self) -> bool:
        """Whether the first parameter is, or points to, anything but unsigned integers."""
        return not (self.codes and is_unsigned(self.codes[0]))

    def refusal(self, reason: str) -> UnsupportedError:
        return UnsupportedError(f"{self.name} {reason}", self.inst.loc.place())

    def number(self, value: float, type: Type = I32) -> Term:
        return Term(self.builder, self.builder.constants.zero(type)).like(value)

    def intrinsic(self, name: str, overloads: list[Type], *arguments: Term | int) -> Term:
        """A plain number stands for an i32."""
        values = [(self.number(each) if isinstance(each, int) else each).value for each in arguments]
        return Term(self.builder, self.builder.intrinsic(name, overloads, values))

    def external(self, symbol: str, result: Type, arguments: list[Term], attributes: Attributes = PURE) -> Term:
        """Calls a library's function, which is declared on first need."""
        signature = self.module.types.function(result, [each.type for each in arguments])
        callee = declare(self.module, symbol, signature, attributes)
        return Term(self.builder, self.builder.call(callee, [each.value for each in arguments]))

    def load(self, type: Type, address: Term, align: int = 0, atomic: Atomicity | None = None) -> Term:
        return address.of(self.builder.load(type, address.value, align, atomic=atomic))

    def store(self, value: Term, address: Term, align: int = 0, atomic: Atomicity | None = None) -> None:
        self.builder.store(value.value, address.value, align, atomic=atomic)

    def element(self, type: Type, address: Term, index: Term) -> Term:
        return address.of(self.builder.gep(type, address.value, [index.value]))

    @contextlib.contextmanager
    def only_if(self, condition: Term) -> Iterator[None]:
        rest = self.builder.cut()
        body = self.builder.block_before(rest)
        self.builder.branch_if(condition.value, body, rest)
        self.builder.move_to_end(body)
        yield
        self.builder.branch(rest)
        self.builder.move_before(self.inst)

    def slot(self, type: Type) -> Term:
        """Room in the function's frame."""
        return Term(self.builder, self.builder.stack_slot(type))


Formula = Callable[..., Term | None]
"""Takes the `Call` and then each argument, and gives the result."""


class Rule(NamedTuple):
    names: str
    signature: str  # as `ir/intrinsics.py` describes; empty for any
    formula: Formula


class Rules:
    """Rules by name. Of a name's rows, the first whose signature fits is taken."""

    def __init__(self, rows: list[Rule]) -> None:
        self._rows: dict[str, list[Rule]] = {}
        for row in rows:
            for name in row.names.split():
                self._rows.setdefault(name, []).append(row)

    def __contains__(self, name: str) -> bool:
        return name in self._rows

    def replace(self, call: Call, key: str) -> None:
        signature = call.module.types.function(call.type, [each.type for each in call.arguments])
        for row in self._rows[key]:
            if not row.signature or Intrinsic(key, row.signature).overloads(signature) is not None:
                result = row.formula(call, *call.arguments)
                if call.type is VOID:
                    return call.inst.erase()
                if result is not None and result.type is call.type:
                    return call.inst.replace_with(result.value)
        raise call.refusal(f"is not supported at the type {call.inst.source_type}")


def declare(module: Module, symbol: str, signature: Type, attributes: Attributes) -> Function:
    found = module.symbols.get(symbol)
    if found is None:
        found = module.add_function(symbol, signature.element, signature.fields, signature.variadic)
        found.attributes = NO_ATTRIBUTE_LIST.with_function(attributes)
    if not isinstance(found, Function) or found.value_type is not signature:
        raise UnsupportedError(f"{found} has the name of a function in the target's library", found.loc.place())
    return found


def declarations(module: Module) -> list[Function]:
    return [function for function in module.functions() if function.is_declaration and function.uses]


def calls_of(function: Function) -> list[Instruction]:
    """All the uses of a builtin, which has no address."""
    calls = function.users()
    if not function.is_only_called() or any(call.opcode != op.CALL for call in calls):
        raise UnsupportedError(f"{function} must be called directly, at its own type", function.loc.place())
    return calls


def by_lane(compute: Callable[..., Term], *operands: Term) -> Term:
    """A function of scalars, applied to each lane if the operands are vectors."""
    if not operands[0].type.is_vector:
        return compute(*operands)
    count = operands[0].type.count
    columns = [each.lanes() if each.type.is_vector else [each] * count for each in operands]
    return vector_of([compute(*row) for row in zip(*columns, strict=False)])


def in_float(compute: Callable[..., Term], *operands: Term) -> Term:
    """A function of floats or doubles, applied also to narrower ones."""
    type = operands[0].type
    if type.scalar is FLOAT or type.scalar is DOUBLE:
        return compute(*operands)
    widened = [each.cast(op.FPEXT, type.with_scalar(FLOAT)) if each.type is type else each for each in operands]
    return compute(*widened).cast(op.FPTRUNC, type)
