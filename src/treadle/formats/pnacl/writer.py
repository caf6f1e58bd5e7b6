"""Writes PNaCl bitcode."""

from __future__ import annotations

from treadle.formats.bitstream.writer import BitWriter, rotate
from treadle.formats.pnacl import codes, subset
from treadle.formats.pnacl.intrinsics import ALIGNMENT_ARGUMENT, BY_FULL_NAME
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantBytes, ConstantFloat, ConstantInt, ConstantTable, Undef, as_int
from treadle.ir.module import Function, GlobalValue, GlobalVariable, Module
from treadle.ir.types import DOUBLE, FLOAT, I32, PTR, VOID, Type, TypeTable
from treadle.ir.values import Block, Instruction, Value


def write_pexe(module: Module, local_names: bool = False) -> bytes:
    """The module as a pexe. `local_names` keeps the names of arguments, instructions and blocks."""
    for error in subset.misfits(module):
        raise error
    functions = [each for each in module.functions() if each.name in BY_FULL_NAME or not each.name.startswith("llvm.")]
    variables = module.variables()
    ids: dict[Value, int] = {}
    for function in functions:
        ids[function] = len(ids)
    for variable in variables:
        ids[variable] = len(ids)
    bits = BitWriter()
    bits.enter(codes.MODULE_BLOCK)
    bits.record(codes.VERSION, [1])
    _write_declarations(bits, functions)
    bits.enter(codes.VARIABLES_BLOCK)
    bits.record(codes.VARIABLE_COUNT, [len(variables)])
    for variable in variables:
        _write_variable(bits, variable, ids)
    bits.leave()
    bits.enter(codes.SYMBOLS_BLOCK)
    for value, number in ids.items():
        row = BY_FULL_NAME.get(value.name)
        _write_name(bits, codes.VALUE_NAME, number, value.name if row is None else row.frozen_name)
    bits.leave()
    for function in module.definitions():
        _BodyWriter(bits, ids).write(function, local_names)
    bits.leave()
    return codes.HEADER + bits.finish()


def _takes_alignment(callee: Value) -> bool:
    row = BY_FULL_NAME.get(callee.name) if isinstance(callee, Function) else None
    return row is not None and row.takes_alignment


def _signature(type: Type) -> list[int]:
    return [subset.TYPE_NUMBERS[part] for part in [type.element, *type.fields]]


def _write_declarations(bits: BitWriter, functions: list[Function]) -> None:
    """Every plain type is written, used or not, so that its number is always the same."""
    signatures: dict[tuple[int, ...], int] = {}
    records: list[list[int]] = []
    for function in functions:
        signature = _signature(function.value_type)
        if _takes_alignment(function):
            signature.insert(1 + ALIGNMENT_ARGUMENT, subset.TYPE_NUMBERS[I32])
        number = signatures.setdefault(tuple(signature), len(subset.TYPES) + len(signatures))
        linkage = codes.INTERNAL if function.is_local else codes.EXTERNAL
        records.append([number, 0, int(function.is_declaration), linkage])
    bits.enter(codes.TYPES_BLOCK)
    bits.record(codes.TYPE_COUNT, [len(subset.TYPES) + len(signatures)])
    for type in subset.TYPES:
        if type.is_vector:
            bits.record(codes.VECTOR_TYPE, [type.count, subset.TYPE_NUMBERS[type.element]])
        elif type.is_int:
            bits.record(codes.INTEGER_TYPE, [type.bits])
        else:
            bits.record({VOID: codes.VOID_TYPE, FLOAT: codes.FLOAT_TYPE, DOUBLE: codes.DOUBLE_TYPE}[type], [])
    for parts in signatures:
        bits.record(codes.FUNCTION_TYPE, [0, *parts])
    bits.leave()
    for record in records:
        bits.record(codes.FUNCTION, record)


def _write_variable(bits: BitWriter, variable: GlobalVariable, ids: dict[Value, int]) -> None:
    bits.record(codes.VARIABLE, [variable.align.bit_length(), int(variable.is_constant)])
    parts = subset.initialisers(variable)
    if subset.is_compound(variable.value_type):
        bits.record(codes.COMPOUND, [len(parts)])
    for part in parts:
        address = subset.relocation(part)
        if address is not None:
            bits.record(codes.RELOCATION, [ids[address[0]], address[1]] if address[1] else [ids[address[0]]])
        elif isinstance(part, ConstantBytes):
            bits.bytes_record(codes.DATA, part.data)
        else:
            bits.record(codes.ZEROS, [part.type.count])


def _write_name(bits: BitWriter, code: int, number: int, name: str) -> None:
    if name:
        bits.record(code, [number, *name.encode("utf-8", "surrogateescape")])


class _BodyWriter:
    def __init__(self, bits: BitWriter, global_ids: dict[Value, int]) -> None:
        self._bits = bits
        self._global_ids = global_ids
        self._ids: dict[Value, int] = {}
        self._blocks: dict[Value, int] = {}
        self._announced: set[Value] = set()
        self._next = 0  # the id of the next value that a record defines
        self._constants = ConstantTable(TypeTable())  # its own, so that the module stays as it is

    def write(self, function: Function, local_names: bool) -> None:
        bits = self._bits
        instructions = [inst for inst in function.instructions() if not subset.is_pointer_cast(inst)]
        for block in function.blocks():
            self._blocks[block] = len(self._blocks)
        bits.enter(codes.FUNCTION_BLOCK)
        bits.record(codes.BLOCK_COUNT, [len(self._blocks)])
        for argument in function.arguments:
            self._number(argument)
        self._write_constants(instructions)
        self._next = len(self._global_ids) + len(self._ids)
        for inst in instructions:
            if inst.type is not VOID:
                self._number(inst)
        for inst in instructions:
            self._write_instruction(inst)
            if inst.type is not VOID:
                self._next += 1
        if local_names:
            bits.enter(codes.SYMBOLS_BLOCK)
            for value, number in self._ids.items():
                _write_name(bits, codes.VALUE_NAME, number, value.name)
            for value, number in self._blocks.items():
                _write_name(bits, codes.BLOCK_NAME, number, value.name)
            bits.leave()
        bits.leave()

    def _number(self, value: Value) -> None:
        self._ids[value] = len(self._global_ids) + len(self._ids)

    def _frozen(self, operand: Value) -> Value:
        """The value that stands for an operand in the file."""
        value = subset.uncast(operand)
        if isinstance(value, Undef):
            return self._constants.undef(I32 if value.type is PTR else value.type)
        if isinstance(value, ConstantInt):
            return self._constants.scalar_integer(value.type, value.value)
        is_null = isinstance(value, Constant) and value.type is PTR and value.is_zero()
        return self._constants.zero(I32) if is_null else value

    def _operands(self, inst: Instruction) -> list[Value]:
        """Those that the record gives by id."""
        if inst.opcode == op.SWITCH:
            return [self._frozen(inst.operands[0])]
        found = [self._frozen(operand) for operand in inst.operands if not isinstance(operand, Block)]
        if inst.opcode == op.CALL and _takes_alignment(inst.callee):
            found.insert(ALIGNMENT_ARGUMENT, self._constants.scalar_integer(I32, 1))
        return found

    def _write_constants(self, instructions: list[Instruction]) -> None:
        by_type: dict[Type, dict[Value, None]] = {}
        for inst in instructions:
            for value in self._operands(inst):
                if isinstance(value, Constant) and not isinstance(value, GlobalValue):
                    by_type.setdefault(value.type, {})[value] = None
        if not by_type:
            return
        bits = self._bits
        bits.enter(codes.CONSTANTS_BLOCK)
        for type, constants in by_type.items():
            bits.record(codes.SET_TYPE, [subset.TYPE_NUMBERS[type]])
            for constant in constants:
                self._number(constant)
                if isinstance(constant, ConstantInt):
                    bits.record(codes.INTEGER, [rotate(constant.value)])
                elif isinstance(constant, ConstantFloat):
                    bits.record(codes.REAL, [constant.bits])
                else:
                    bits.record(codes.UNDEF, [])
        bits.leave()

    def _distance(self, value: Value) -> int:
        """How far back a value is. The type of one that lies ahead is announced first."""
        number = self._global_ids[value] if isinstance(value, GlobalValue) else self._ids[value]
        if number >= self._next and value not in self._announced:
            self._announced.add(value)
            self._bits.record(codes.FORWARD, [number, subset.TYPE_NUMBERS[value.type]])
        return self._next - number

    def _write_instruction(self, inst: Instruction) -> None:
        distances = [self._distance(value) for value in self._operands(inst)]
        if inst.opcode == op.PHI:
            fields = [subset.TYPE_NUMBERS[inst.type]]
            for distance, block in zip(distances, inst.incoming, strict=True):
                fields += [rotate(distance), self._blocks[block]]
            self._bits.record(codes.PHI, fields)
            return
        v = [distance & codes.WORD for distance in distances]
        code, fields = self._terminator(inst, v) if op.is_terminator(inst.opcode) else _operation(inst, v)
        self._bits.record(code, fields)

    def _terminator(self, inst: Instruction, v: list[int]) -> tuple[int, list[int]]:
        opcode, operands = inst.opcode, inst.operands
        if opcode == op.RET or opcode == op.UNREACHABLE:
            return codes.RET if opcode == op.RET else codes.UNREACHABLE, v
        targets = [self._blocks[target] for target in inst.block.successors()]
        if opcode != op.SWITCH:
            return codes.BRANCH, targets + v
        fields = [subset.TYPE_NUMBERS[operands[0].type], v[0], targets[0], len(targets) - 1]
        for case, target in zip(operands[2::2], targets[1:], strict=True):
            fields += [1, 1, rotate(as_int(case).value), target]
        return codes.SWITCH, fields


def _operation(inst: Instruction, v: list[int]) -> tuple[int, list[int]]:
    opcode, type = inst.opcode, subset.TYPE_NUMBERS[inst.type]
    if op.is_binary(opcode):
        return codes.BINARY, [*v, codes.OPERATOR_NUMBERS[opcode]]
    if op.is_cast(opcode):
        return codes.CAST, [v[0], type, codes.OPERATOR_NUMBERS[opcode]]
    if opcode == op.ICMP or opcode == op.FCMP:
        return codes.COMPARE, [*v, inst.predicate]
    if opcode == op.SELECT:
        return codes.SELECT, [v[1], v[2], v[0]]
    if opcode == op.ALLOCA:
        return codes.ALLOCA, [v[0], inst.align.bit_length()]
    if opcode == op.LOAD:
        return codes.LOAD, [v[0], inst.align.bit_length(), type]
    if opcode == op.STORE:
        return codes.STORE, [v[1], v[0], inst.align.bit_length()]
    if opcode != op.CALL:
        return codes.EXTRACT if opcode == op.EXTRACT_ELEMENT else codes.INSERT, v
    callee, is_tail = subset.uncast(inst.callee), 1 if inst.flags & op.TAIL else 0
    if isinstance(callee, Function) and _signature(callee.value_type) == _signature(inst.source_type):
        return codes.CALL, [is_tail, v[-1], *v[:-1]]
    return codes.INDIRECT_CALL, [is_tail, v[-1], type, *v[:-1]]
