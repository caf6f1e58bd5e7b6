"""Reads instructions, and the constant expressions that are written like them."""

from __future__ import annotations

from typing import Final

from treadle.errors import Place
from treadle.formats.llvm.expressions import shuffle_lanes
from treadle.formats.llvm.keywords import TAIL_CALLS
from treadle.formats.llvm.parser.tokens import BANG, is_number, starts
from treadle.formats.llvm.parser.values import ValueParser
from treadle.formats.llvm.upgrade import upgrade_callbr, upgrade_personality
from treadle.ir import opcodes as op
from treadle.ir import types, typing_rules
from treadle.ir.attributes import NO_ATTRIBUTES, AttributeList, Attributes
from treadle.ir.constants import Constant
from treadle.ir.metadata import Location, MDNode
from treadle.ir.module import Function
from treadle.ir.types import I1, I32, TOKEN, VOID, Type
from treadle.ir.values import PLAIN_CALL, Atomicity, CallSite, Instruction, Value

_OPCODES: Final = {row.name: row.code for row in op.TABLE[op.RET : op.SPLAT] if row.code != op.COND_BR}


class InstructionParser(ValueParser):
    def __init__(self, text: str, name: str) -> None:
        super().__init__(text, name)
        self.unaligned: list[Instruction] = []  # those that get their type's alignment at the end
        self._in_constant = False
        self._has_old_accesses = False
        self._attachments: dict[str, tuple[str, dict[str, MDNode]]] = {}  # by the tokens of node and kind
        self._sites: dict[object, CallSite] = {("", NO_ATTRIBUTES, NO_ATTRIBUTES, ()): PLAIN_CALL}

    def instruction(self) -> Instruction:
        """From the opcode to the last attachment."""
        start = self.position
        opcode, flags = _OPCODES.get(self.token, op.NONE), 0
        if opcode == op.NONE:
            flags = op.VOLATILE if self.token == "volatile" else TAIL_CALLS.get(self.token, 0)
            if flags:
                self.take()
                opcode = _OPCODES.get(self.token, op.NONE)
            if opcode not in ((op.LOAD, op.STORE) if flags == op.VOLATILE else (op.CALL,)):
                raise self.expected("an instruction")
        self.take()
        inst = Instruction(opcode, VOID, [], Location(self.source, start))
        inst.flags = flags
        if opcode == op.LOAD or opcode == op.STORE:
            self._load_or_store(inst)
        else:
            self._flags(inst)
            self._body(inst)
        while self.accept(","):
            self._attachment(inst)
        return inst

    def _attachment(self, inst: Instruction) -> None:
        """Instructions with the same single attachment share its table."""
        if self.accept("!dbg"):
            inst.loc = inst.loc.with_debug(self.node())
            return
        kind, name = self.token, self.peek()
        last = self._attachments.get(name) if inst.metadata is None else None
        if last is not None and last[0] == kind:
            inst.metadata = last[1]
            self.seek(self.position + 2)
            return
        inst.attach(self.attachment_kind(), self.node())
        if inst.metadata is not None and len(inst.metadata) == 1 and is_number(name):
            self._attachments[name] = (kind, inst.metadata)

    def expression(self) -> Constant | None:
        opcode = _OPCODES.get(self.token, op.NONE)
        if not (op.is_computation(opcode) or op.is_member_access(opcode)) or opcode == op.PHI:
            return None
        inst = Instruction(opcode, VOID, [], Location(self.source, self.position))
        self.take()
        self._flags(inst)
        inrange = self.argument_of("inrange") if opcode == op.GEP and self.accept("inrange") else ""
        self._predicate(inst)
        self.expect("(")
        outer, self._in_constant = self._in_constant, True
        self._computation(inst)
        self._in_constant = outer
        self.expect(")")
        types.depth_of(inst.source_type, 0, self.depths, Place(self.source.name))  # its size is needed at once
        return self.expressions.make(inst, inrange)

    def _flags(self, inst: Instruction) -> None:
        allowed = op.TABLE[inst.opcode].flags
        while allowed:
            flag = op.FLAGS.get(self.token, 0)
            if not flag & allowed:
                break
            inst.flags |= flag
            self.take()
        if inst.flags & op.INBOUNDS:
            inst.flags &= ~op.NUSW

    def _choice(self, words: list[str], what: str) -> int:
        if not self.token or self.token not in words:
            raise self.expected(what)
        return words.index(self.take())

    def _predicate(self, inst: Instruction) -> None:
        if inst.opcode == op.ICMP:
            inst.predicate = op.INT_PREDICATE_NUMBERS[self._choice(op.INT_PREDICATES, "a predicate such as 'eq'")]
        elif inst.opcode == op.FCMP:
            inst.predicate = self._choice(op.FLOAT_PREDICATES, "a predicate such as 'oeq'")

    def _operand(self, inst: Instruction, type: Type) -> Value:
        value = self.constant(type) if self._in_constant else self.value(type)
        inst.add_operand(value)
        return value

    def _operands(self, inst: Instruction, count: int) -> None:
        for index in range(count):
            if index:
                self.expect(",")
            self._operand(inst, self.type())

    def _comma(self) -> bool:
        """Takes a comma, unless it is the one before an attachment."""
        return self.token == "," and not starts(self.peek(), BANG) and self.accept(",")

    def _body(self, inst: Instruction) -> None:
        opcode = inst.opcode
        if op.is_call(opcode):
            self._call(inst)
            if opcode == op.CALL_BR:
                upgrade_callbr(inst, self.module)
        elif op.is_terminator(opcode) and not op.is_unwinding(opcode):
            self._branch(inst)
        elif opcode == op.ALLOCA:
            self._alloca(inst)
        elif opcode == op.PHI:
            self._phi(inst)
        elif op.is_always_atomic(opcode):
            self._atomic(inst)
        elif opcode == op.VA_ARG:
            self._operands(inst, 1)
            self.expect(",")
            inst.type = self.type()
        elif op.is_computation(opcode) or op.is_member_access(opcode) or op.touches_memory(opcode):
            self._predicate(inst)
            self._computation(inst)
        else:
            self._exception(inst)

    def _computation(self, inst: Instruction) -> None:
        opcode = inst.opcode
        if opcode == op.GEP:
            self._gep(inst)
            return
        first = inst.type = self.type()
        self._operand(inst, first)
        if op.is_cast(opcode):
            self.expect("to")
            inst.type = self.type()
        elif op.is_binary(opcode) or opcode == op.ICMP or opcode == op.FCMP:
            self.expect(",")
            self._operand(inst, self.type() if self._in_constant else first)
            if not op.is_binary(opcode):
                inst.type = first.with_scalar(I1)
        elif not op.is_unary(opcode):
            self._selection(inst, first)

    def _selection(self, inst: Instruction, first: Type) -> None:
        """select, and what picks from vectors and aggregates."""
        opcode = inst.opcode
        if opcode != op.EXTRACT_VALUE:
            self.expect(",")
            self._operands(inst, 2 if opcode == op.SELECT or opcode == op.INSERT_ELEMENT else 1)
        if opcode == op.SELECT:
            inst.type = inst.operands[1].type
        elif opcode == op.EXTRACT_ELEMENT:
            inst.type = first.scalar
        elif opcode == op.SHUFFLE:
            self.expect(",")
            start, mask = self.position, self.typed_constant()
            lanes = shuffle_lanes(self.module, mask)
            if lanes is None or not first.is_vector or mask.type.scalable != first.scalable:
                raise self.error("shufflevector takes two vectors and a constant vector of i32", start)
            inst.indices, inst.type = lanes, mask.type.with_scalar(first.scalar)
        elif opcode == op.EXTRACT_VALUE or opcode == op.INSERT_VALUE:
            inst.indices = []
            while self._comma():
                inst.indices.append(self.number(32))
            if opcode == op.EXTRACT_VALUE:
                inst.type = typing_rules.member_type(first, inst.indices) or first

    def _accessed_type(self, inst: Instruction) -> Type:
        """`i32, ptr %p`, or `i32* %p` as before LLVM 3.7. Adds the pointer as an operand."""
        type = self.type()
        if self.accept(","):
            self._operand(inst, self.type())
            return type
        pointee = self.pointee()
        if pointee is None:
            raise self.expected("','")
        self._has_old_accesses = True
        self._operand(inst, type)
        return pointee

    def _gep(self, inst: Instruction) -> None:
        inst.source_type = self._accessed_type(inst)
        while self._comma():
            self.accept("inrange")  # the form before LLVM 19, which that drops too
            self._operand(inst, self.type())
        inst.type = typing_rules.gep_type(inst.operands)

    def _align(self, inst: Instruction) -> None:
        if self.token == "," and self.peek() == "align":
            self.seek(self.position + 2)
            inst.align = self.number()
        if not inst.align:
            self.unaligned.append(inst)

    def _atomicity(self, orderings: int = 1) -> Atomicity:
        scope = "singlethread" if self.accept("singlethread") else ""
        if self.accept("syncscope"):
            self.expect("(")
            scope = self.string()
            self.expect(")")
        ordering = self._choice(op.ORDERINGS, "an ordering such as 'monotonic'")
        if orderings == 1:
            return Atomicity(ordering, scope)
        if self.token and self.token in op.ORDERINGS:
            return Atomicity(ordering, scope, self._choice(op.ORDERINGS, ""))
        return Atomicity(ordering, scope, op.failure_ordering(ordering))

    def _load_or_store(self, inst: Instruction) -> None:
        is_atomic = self.accept("atomic")
        if self.accept("volatile"):
            inst.flags = op.VOLATILE
        if inst.opcode == op.LOAD:
            inst.type = self._accessed_type(inst)
        else:
            self._operands(inst, 2)
        if is_atomic:
            inst.atomic = self._atomicity()
        self._align(inst)
        if is_atomic and not inst.align:
            raise self.error("an atomic load or store must give its alignment", inst.loc.position)

    def _atomic(self, inst: Instruction) -> None:
        if inst.opcode == op.FENCE:
            inst.atomic = self._atomicity()
            return
        if inst.opcode == op.CMPXCHG:
            self._operands(inst, 3)
            inst.atomic = self._atomicity(2)
            inst.type = self.module.types.struct([inst.operands[1].type, I1])
        else:
            inst.predicate = self._choice(op.RMW_OPERATIONS, "an operation such as 'add'")
            self._operands(inst, 2)
            inst.atomic = self._atomicity()
            inst.type = inst.operands[1].type
        self._align(inst)

    def _alloca(self, inst: Instruction) -> None:
        inst.source_type = self.type()
        if self.peek() != "align" and self.peek() != "addrspace" and self._comma():
            self._operands(inst, 1)
        else:
            inst.add_operand(self.constants.scalar_integer(I32, 1))
        self._align(inst)
        inst.type = types.pointer(self.address_space()) if self.peek() == "addrspace" and self._comma() else types.PTR

    def _phi(self, inst: Instruction) -> None:
        inst.type = self.type()
        while self.token == "[" or (inst.operands and self._comma()):
            self.expect("[")
            value = self.value(inst.type)
            self.expect(",")
            inst.add_incoming(value, self.block())
            self.expect("]")

    def _labels(self, inst: Instruction) -> None:
        self.expect("[")
        count = len(inst.operands)
        while self.more("]", len(inst.operands) == count):
            inst.add_operand(self.label())

    def _branch(self, inst: Instruction) -> None:
        opcode = inst.opcode
        if opcode == op.RET:
            type = self.type()
            if type is not VOID:
                self._operand(inst, type)
        elif opcode == op.BR and self.token == "label":
            inst.add_operand(self.label())
        elif opcode == op.BR:
            inst.opcode = op.COND_BR
            self._operands(inst, 3)
        elif opcode == op.SWITCH:
            self._operands(inst, 2)
            self.expect("[")
            while not self.accept("]"):
                self._operands(inst, 2)
        elif opcode == op.INDIRECT_BR:
            self._operands(inst, 1)
            self.expect(",")
            self._labels(inst)

    def _call(self, inst: Instruction) -> None:
        convention, result = self.convention(), self.value_attributes(None, False)
        space = self.address_space(self.module.layout.program_space)
        type, pointee = self.type(), self.pointee()
        callee = self.value(types.pointer(space))
        parameters = self._arguments(inst)
        given = [operand.type for operand in inst.operands]
        if pointee is not None and pointee.kind == types.FUNCTION and self._spells_signature(pointee, given, callee):
            type = pointee
        if type.kind != types.FUNCTION:
            self.check_result(type)
            type = self.module.types.function(type, given)
        inst.source_type, inst.type = type, type.element
        attributes = self.function_attributes()
        bundles = self._bundles(inst) if self.token == "[" else None
        count = len(inst.operands)
        if inst.opcode != op.CALL:
            self.expect("to")
            inst.add_operand(self.label())
            if inst.opcode == op.INVOKE:
                self.expect("unwind")
                inst.add_operand(self.label())
            else:
                self._labels(inst)
        targets = len(inst.operands) - count
        inst.add_operand(callee)
        if bundles or targets:
            inst.site = CallSite(AttributeList(attributes, result, parameters), convention, bundles, targets)
            return
        key = (convention, attributes, result, tuple(parameters))
        site = self._sites.get(key)
        if site is None:
            site = self._sites[key] = CallSite(AttributeList(attributes, result, parameters), convention)
        inst.site = site

    def _spells_signature(self, pointee: Type, given: list[Type], callee: Value) -> bool:
        """Whether `call T* @f(...)` gives the callee's type, as before LLVM 3.7, and not that of its result."""
        if isinstance(callee, Function):
            return callee.value_type is pointee
        wanted = pointee.fields
        fits = given[: len(wanted)] == wanted and (pointee.variadic or len(given) == len(wanted))
        return fits and (self._has_old_accesses or (pointee.variadic and bool(wanted)))

    def _arguments(self, inst: Instruction) -> list[Attributes]:
        parameters: list[Attributes] = []
        self.expect("(")
        while self.more(")", not inst.operands):
            if inst.flags & op.MUSTTAIL and self.accept("..."):
                self.expect(")")
                break
            type = self.parameter_type()
            attributes = NO_ATTRIBUTES if type is types.METADATA else self.value_attributes(self.pointee())
            if attributes is not NO_ATTRIBUTES:
                while len(parameters) < len(inst.operands):
                    parameters.append(NO_ATTRIBUTES)
                parameters.append(attributes)
            self._operand(inst, type)
        return parameters

    def _bundles(self, inst: Instruction) -> list[tuple[str, int]]:
        bundles: list[tuple[str, int]] = []
        self.take()
        while not bundles or self.more("]", False):
            tag, count = self.string(), len(inst.operands)
            self.expect("(")
            while self.more(")", len(inst.operands) == count):
                self._operands(inst, 1)
            bundles.append((tag, len(inst.operands) - count))
        return bundles

    def _exception(self, inst: Instruction) -> None:
        opcode = inst.opcode
        if opcode == op.RESUME:
            self._operands(inst, 1)
            return
        if opcode == op.LANDING_PAD:
            self._landing_pad(inst)
            return
        is_return = opcode == op.CATCH_RET or opcode == op.CLEANUP_RET
        self.expect("from" if is_return else "within")
        self._operand(inst, TOKEN)
        inst.type = VOID if is_return else TOKEN
        if opcode == op.CATCH_RET:
            self.expect("to")
            inst.add_operand(self.label())
        elif opcode == op.CATCH_PAD or opcode == op.CLEANUP_PAD:
            self.expect("[")
            while self.more("]", len(inst.operands) == 1):
                self._operands(inst, 1)
        else:
            if opcode == op.CATCH_SWITCH:
                self._labels(inst)
            self.expect("unwind")
            if self.accept("to"):
                self.expect("caller")
            else:
                inst.flags = op.UNWINDS
                inst.add_operand(self.label())

    def _landing_pad(self, inst: Instruction) -> None:
        inst.type, function = self.type(), self.function
        if self.accept("personality"):
            personality = self.typed_constant()
            if function is not None:
                upgrade_personality(function, personality)
        if self.accept("cleanup"):
            inst.flags = op.CLEANUP
        while self.token == "catch" or self.token == "filter":
            start, is_filter = self.position, self.take() == "filter"
            clause = self.typed_constant()
            if is_filter != (clause.type.kind == types.ARRAY):
                raise self.error("a filter clause takes an array, and a catch clause anything else", start)
            inst.add_operand(clause)
