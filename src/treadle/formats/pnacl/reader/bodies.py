"""Reads one function's body: its constants, instructions and local names."""

from __future__ import annotations

from typing import Final, final

from treadle.errors import ParseError
from treadle.formats.bitstream.reader import Entry, unrotate
from treadle.formats.pnacl import codes
from treadle.formats.pnacl.intrinsics import ALIGNMENT_ARGUMENT, BY_FULL_NAME
from treadle.formats.pnacl.reader.operands import Operands
from treadle.formats.pnacl.reader.state import ALREADY_REPORTED, State, alignment, expect, rest_as_name, unknown
from treadle.formats.pnacl.subset import restriction
from treadle.ir import opcodes as op
from treadle.ir import types, typing_rules
from treadle.ir.constants import Constant
from treadle.ir.metadata import Location
from treadle.ir.module import Function
from treadle.ir.types import I1, I8, PTR, VOID, Type
from treadle.ir.values import Block, Instruction, Value

_MANY: Final = 1 << 32
# For each instruction's record: what to call it, and the least and the most operands that it has.
_SHAPES: Final = {
    codes.BINARY: ("a binary operator", 3, 4), codes.CAST: ("a cast", 3, 3), codes.EXTRACT: ("extractelement", 2, 2),
    codes.INSERT: ("insertelement", 3, 3), codes.RET: ("ret", 0, 1), codes.BRANCH: ("br", 1, 3),
    codes.SWITCH: ("switch", 4, _MANY), codes.UNREACHABLE: ("unreachable", 0, 0), codes.PHI: ("phi", 1, _MANY),
    codes.ALLOCA: ("alloca", 2, 2), codes.LOAD: ("load", 3, 3), codes.STORE: ("store", 3, 3),
    codes.COMPARE: ("a comparison", 3, 3), codes.SELECT: ("select", 3, 3), codes.CALL: ("a call", 2, _MANY),
    codes.INDIRECT_CALL: ("an indirect call", 3, 3 + codes.MAX_PARAMETERS),
}  # fmt: skip
_TERMINATORS: Final = (codes.RET, codes.BRANCH, codes.SWITCH, codes.UNREACHABLE)


@final
class BodyReader:
    def __init__(self, state: State, function: Function, keeps_names: bool) -> None:
        self._state = state
        self._function = function
        self._keeps_names = keeps_names
        self._operands = Operands(state)
        self._blocks: list[Block] = []
        self._finished = 0  # how many blocks have their terminator
        self._yields = False  # whether the record that is being read defines a value, even if it is faulty
        self._first_local = len(state.values)

    def read(self, block: Entry) -> None:
        state = self._state
        entries = state.entries(block)
        try:
            self._make_blocks(entries, block)
        except ParseError as error:
            state.fault(error, block.position)
            return
        for argument in self._function.arguments:
            state.values.append(argument)
        for entry in entries[1:]:
            if not entry.is_block:
                self._read_record(entry)
            elif entry.code == codes.CONSTANTS_BLOCK:
                self._read_constants(entry)
            elif entry.code == codes.SYMBOLS_BLOCK:
                self._read_names(entry)
            else:
                state.fault(unknown(entry, "a body"), entry.position)
        if self._finished < len(self._blocks):
            error_text = f"the body declares {len(self._blocks)} blocks, and ends {self._finished}"
            state.fault(block.error(error_text), entries[-1].position)
        for awaited, (_, entry) in self._operands.awaited.items():
            state.reject(entry, f"a forward reference names the value {awaited}, which never comes")
        del state.values[self._first_local :]

    def _make_blocks(self, entries: list[Entry], block: Entry) -> None:
        if not entries or entries[0].is_block or entries[0].code != codes.BLOCK_COUNT:
            raise block.error("a body must start with its count of blocks")
        expect(entries[0], "the count of blocks", 1, 1)
        count = entries[0].take()
        if not 0 < count <= len(entries):
            raise block.error(f"a body of {len(entries)} records cannot have {count} blocks")
        self._blocks = [self._function.add_block() for _ in range(count)]

    def _read_record(self, entry: Entry) -> None:
        state, code, defined = self._state, entry.code, len(self._state.values)
        self._yields = False
        try:
            if code == codes.FORWARD:
                expect(entry, "a forward reference", 2, 2)
                self._operands.announce(entry, entry.take(), state.value_type(entry, "a value"))
            else:
                self._read_instruction(entry)
        except ParseError as error:
            state.fault(error, entry.position)
            if self._yields and len(state.values) == defined:
                self._operands.define(entry, Value(VOID))
        if code in _TERMINATORS:
            self._finished += 1

    def _read_names(self, block: Entry) -> None:
        for entry in self._state.entries(block):
            try:
                self._read_name(entry)
            except ParseError as error:
                self._state.fault(error, entry.position)

    def _read_name(self, entry: Entry) -> None:
        values = self._state.values
        if entry.is_block or (entry.code != codes.VALUE_NAME and entry.code != codes.BLOCK_NAME):
            raise unknown(entry, "a symbol table")
        named: Value
        if entry.code == codes.BLOCK_NAME:
            named = self._block(entry)
        else:
            number = entry.take()
            if not self._first_local <= number < len(values) or isinstance(values[number], Constant):
                raise entry.error(f"there is no argument or instruction {number} to name")
            named = values[number]
        name = rest_as_name(entry)
        if self._keeps_names:
            named.name = name

    def _read_constants(self, block: Entry) -> None:
        state = self._state
        type: Type | None = None
        for entry in state.entries(block):
            defined, sets_type = len(state.values), entry.code == codes.SET_TYPE and not entry.is_block
            try:
                if sets_type:
                    type = VOID  # which stays if the record is faulty
                    expect(entry, "the type of constants", 1, 1)
                    type = state.value_type(entry, "a constant")
                elif type is None or type is VOID:
                    raise entry.error("a constant comes before its type" if type is None else ALREADY_REPORTED)
                else:
                    self._operands.define(entry, self._constant(entry, type))
            except ParseError as error:
                state.fault(error, entry.position)
                if not sets_type and len(state.values) == defined:
                    self._operands.define(entry, Value(VOID))

    def _constant(self, entry: Entry, type: Type) -> Constant:
        constants, code = self._state.module.constants, -1 if entry.is_block else entry.code
        if code == codes.UNDEF:
            expect(entry, "undef", 0, 0)
            return constants.undef(type)
        if code != codes.INTEGER and code != codes.REAL:
            raise unknown(entry, "a block of constants")
        expect(entry, "a constant", 1, 1)
        number = entry.take()
        if code == codes.INTEGER and type.is_int:
            return constants.scalar_integer(type, unrotate(number))
        if code == codes.REAL and type.is_float and not number >> type.bits:
            return constants.float_bits(type, number)
        raise entry.error(f"this {'integer' if code == codes.INTEGER else 'float'} cannot be of type {type}")

    def _block(self, entry: Entry) -> Block:
        number = entry.take()
        if number >= len(self._blocks):
            raise entry.error(f"there is no block {number}: the body has {len(self._blocks)}")
        return self._blocks[number]

    def _target(self, entry: Entry) -> Block:
        target = self._block(entry)
        if target is self._blocks[0]:
            raise entry.error("a branch cannot go to the entry block")
        return target

    def _read_instruction(self, entry: Entry) -> None:
        code = entry.code
        if code not in _SHAPES:
            raise unknown(entry, "a body")
        is_call, ends_block = code == codes.CALL or code == codes.INDIRECT_CALL, code in _TERMINATORS
        self._yields = not (is_call or ends_block or code == codes.STORE)
        what, least, most = _SHAPES[code]
        expect(entry, what, least, most)
        if self._finished >= len(self._blocks):
            raise entry.error(f"an instruction follows the last of the {len(self._blocks)} blocks")
        block = self._blocks[self._finished]
        if is_call:
            inst = self._call(entry, block)
        elif ends_block:
            inst = self._terminator(entry)
        elif code == codes.ALLOCA or code == codes.LOAD or code == codes.STORE:
            inst = self._memory(entry, block)
        else:
            inst = self._phi(entry, block) if code == codes.PHI else self._operation(entry)
        problem = typing_rules.problem_with(inst) or restriction(inst)
        if problem:
            raise entry.error(problem)
        inst.loc = Location(entry.source, entry.position)
        block.insert(inst)
        if self._yields:
            self._operands.define(entry, inst)

    def _operation(self, entry: Entry) -> Instruction:
        code, operands = entry.code, self._operands
        first = operands.number(entry)
        if code == codes.CAST:
            type = self._state.value_type(entry, "a cast")
            return Instruction(_operator(entry, codes.CASTS, type), type, [first])
        second = operands.number(entry)
        if code == codes.BINARY:
            table = codes.FLOAT_OPERATORS if first.type.scalar.is_float else codes.INTEGER_OPERATORS
            return Instruction(_operator(entry, table, first.type), first.type, [first, second])
        if code == codes.COMPARE:
            predicate = entry.take()
            if not op.is_predicate(predicate):
                raise entry.error(f"there is no predicate {predicate}")
            inst = Instruction(
                op.FCMP if op.compares_floats(predicate) else op.ICMP, first.type.with_scalar(I1), [first, second]
            )
            inst.predicate = predicate
            return inst
        if code == codes.EXTRACT:
            return Instruction(op.EXTRACT_ELEMENT, first.type.scalar, [first, second])
        third = operands.number(entry)
        if code == codes.INSERT:
            return Instruction(op.INSERT_ELEMENT, first.type, [first, second, third])
        return Instruction(op.SELECT, first.type, [third, first, second])

    def _phi(self, entry: Entry, block: Block) -> Instruction:
        if len(entry.operands) % 2 == 0:
            raise entry.error(f"a phi record must have an odd length, not {len(entry.operands)}")
        phi = Instruction(op.PHI, self._state.value_type(entry, "a phi"), [])
        while entry.left():
            value = self._operands.as_number(self._operands.at(entry, unrotate(entry.take())))
            if value.type is not phi.type:
                raise entry.error(f"a phi of type {phi.type} has an operand of type {value.type}")
            phi.add_incoming(value, self._block(entry))
        if block.last is not None and block.last.opcode != op.PHI:
            raise entry.error("phis must come first in a block")
        return phi

    def _memory(self, entry: Entry, block: Block) -> Instruction:
        operands = self._operands
        if entry.code == codes.ALLOCA:
            inst = Instruction(op.ALLOCA, PTR, [operands.number(entry)])
            inst.source_type, inst.align = I8, alignment(entry) or 1
            return inst
        address = operands.pointer(entry, block)
        if entry.code == codes.STORE:
            inst = Instruction(op.STORE, VOID, [operands.number(entry), address])
            align = alignment(entry)
        else:
            align = alignment(entry)
            inst = Instruction(op.LOAD, self._state.value_type(entry, "a load"), [address])
        if not align:
            raise entry.error("a load or a store must state its alignment")
        inst.align = align
        return inst

    def _terminator(self, entry: Entry) -> Instruction:
        code, count = entry.code, len(entry.operands)
        if code == codes.SWITCH:
            return self._switch(entry)
        if code == codes.UNREACHABLE:
            return Instruction(op.UNREACHABLE, VOID, [])
        if code == codes.RET:
            inst = Instruction(op.RET, VOID, [self._operands.number(entry)] if count else [])
            wanted, given = self._function.result_type, inst.operands[0].type if count else VOID
            if given is not wanted:
                raise entry.error(f"the function returns {wanted}, not {given}")
            return inst
        if count == 2:
            raise entry.error("a record for br must have 1 or 3 operands, not 2")
        if count == 1:
            return Instruction(op.BR, VOID, [self._target(entry)])
        if_true, if_false = self._target(entry), self._target(entry)
        return Instruction(op.COND_BR, VOID, [self._operands.number(entry), if_true, if_false])

    def _switch(self, entry: Entry) -> Instruction:
        type, value = self._state.value_type(entry, "a switch"), self._operands.number(entry)
        if not type.is_int or value.type is not type:
            raise entry.error(f"a switch of type {type} cannot branch on {value.type}")
        inst = Instruction(op.SWITCH, VOID, [value, self._target(entry)])
        count = entry.take()
        if entry.left() != 4 * count:
            raise entry.error(f"a switch with {count} cases must have {4 + 4 * count} operands")
        while entry.left():
            if entry.several(2) != [1, 1]:
                raise entry.error("a switch's case must be a single value")
            inst.add_operand(self._state.module.constants.scalar_integer(type, unrotate(entry.take())))
            inst.add_operand(self._target(entry))
        return inst

    def _call(self, entry: Entry, block: Block) -> Instruction:
        state, operands, flags = self._state, self._operands, entry.take()
        if entry.code == codes.CALL:
            callee = operands.raw(entry)
            if not isinstance(callee, Function):
                raise entry.error("a direct call must name a function")
            signature = callee.value_type
            self._yields = signature.element is not VOID
            inst = Instruction(op.CALL, signature.element, [*self._arguments(entry, callee, block), callee])
        else:
            entry.at = 2  # the result first: it says whether later ids shift, whatever else is wrong
            result = state.type(entry)
            self._yields = result is not VOID
            if result.kind == types.FUNCTION:
                raise entry.error(f"a call cannot be of type {result}")
            arguments = [operands.number(entry) for _ in range(entry.left())]
            signature = state.module.types.function(result, [argument.type for argument in arguments])
            entry.at = 1
            inst = Instruction(op.CALL, result, [*arguments, operands.pointer(entry, block)])
        if flags >> 1:
            raise entry.error(f"PNaCl has no calling convention {flags >> 1}")
        inst.source_type, inst.flags = signature, op.TAIL if flags else 0
        return inst

    def _arguments(self, entry: Entry, callee: Function, block: Block) -> list[Value]:
        row, parameters = BY_FULL_NAME.get(callee.name), callee.value_type.fields
        takes_alignment = row is not None and row.takes_alignment
        wanted = len(parameters) + (1 if takes_alignment else 0)
        if entry.left() != wanted:
            raise entry.error(f"{callee} takes {wanted} arguments, not {entry.left()}")
        found: list[Value] = []
        for parameter in parameters:
            if takes_alignment and len(found) == ALIGNMENT_ARGUMENT:
                self._operands.raw(entry)  # only a hint
            found.append(self._operands.pointer(entry, block) if parameter is PTR else self._operands.number(entry))
        return found


def _operator(entry: Entry, table: dict[int, int], type: Type) -> int:
    number = entry.take()
    if number not in table:
        raise entry.error(f"there is no {'cast' if table is codes.CASTS else 'operator'} {number} for {type}")
    return table[number]
