"""Splits vectors and aggregates into scalars, and into pairs where the target packs two lanes in a register."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import check_scalars
from treadle.ir.constants import ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.module import Function, called_function, intrinsic_name
from treadle.ir.types import Type
from treadle.ir.values import Instruction, Value
from treadle.passes.legalise.accesses import Access, is_regular
from treadle.passes.legalise.legality import Legality, legality_of
from treadle.passes.legalise.portable import EXPANSIONS
from treadle.passes.legalise.rewriter import Rewriter
from treadle.passes.manager import Context

_REDUCE: Final = "llvm.vector.reduce."
_OPERATORS: Final = {
    "add": op.ADD, "mul": op.MUL, "and": op.AND, "or": op.OR, "xor": op.XOR, "fadd": op.FADD, "fmul": op.FMUL,
}  # fmt: skip
_EXTREMES: Final = {"fmax": "maxnum", "fmin": "minnum", "fmaximum": "maximum", "fminimum": "minimum"}


def split_vectors(function: Function, context: Context) -> bool:
    return _Splitter(function, legality_of(context)).run()


def reduce_lanes(make: Expander, call: Instruction, lanes: list[Value]) -> Value:
    """What a call of a reduction gives on these lanes."""
    how, total = intrinsic_name(call)[len(_REDUCE) :], lanes[0]
    for lane in lanes[1:]:
        if how in _OPERATORS:
            total = make.binary(_OPERATORS[how], total, lane, call.flags & op.FAST)
        else:
            total = make.call_on(f"llvm.{_EXTREMES.get(how, how)}", [total, lane])
    return total


def _is_unpacked(call: Instruction) -> bool:
    """Whether its only users take its scalars in order, straight after it, as opening it would."""
    user, index = call.next, -1
    for _ in range(len(call.uses)):
        if user is None or user.opcode != op.EXTRACT_VALUE or user.operands[0] is not call:
            return False
        if len(user.indices) > 1 or user.indices[0] <= index or user.type.is_aggregate or user.type.is_vector:
            return False
        index = user.indices[0]
        user = user.next
    return True


class _Splitter(Rewriter):
    def __init__(self, function: Function, legality: Legality) -> None:
        super().__init__(function, legality)
        self._types: dict[Type, list[Type]] = {}
        self._halves: dict[Value, list[Value]] = {}  # the lanes of the pairs and whole vectors made here
        self._unpacked: set[Value] = set()  # the calls that stay, and whose results need no opening
        self._starts: dict[Type, list[int]] = {}  # where each field of a structure begins among its parts

    def is_illegal(self, type: Type) -> bool:
        return type.is_aggregate or (type.is_vector and not self.legality.holds(type))

    def _touches(self, inst: Instruction) -> bool:
        if inst.opcode == op.EXTRACT_VALUE and inst.operands[0] in self._unpacked:
            return False
        return super()._touches(inst) or self.legality.splits(inst)

    def _is_packed(self, type: Type) -> bool:
        return type.is_vector and type.count % 2 == 0 and self.legality.packs(type.element)

    def part_types(self, type: Type) -> list[Type]:
        if not self.is_illegal(type):
            return [type]
        found = self._types.get(type)
        if found is not None:
            return found
        if type.scalable:
            raise self.make.refusal(f"the scalable vector {type}")
        found = []
        if type.kind == types.STRUCT:
            for field in type.fields:
                found += self.part_types(field)
                check_scalars(len(found), self.make.loc)
        else:
            each = self.part_types(type.element)
            check_scalars(max(len(each), 1) * type.count, self.make.loc)
            found = [types.vector(type.element, 2)] * (type.count // 2) if self._is_packed(type) else each * type.count
        self._types[type] = found
        return found

    def open(self, value: Value) -> list[Value]:
        type, make = value.type, self.make
        wanted = self.part_types(type)
        if type.is_aggregate:
            found: list[Value] = []
            for index in range(type.member_count):
                member = make.extract_value(value, [index])
                found += self.open(member) if self.is_illegal(member.type) else [member]
            return found
        if wanted[0] is type:
            return [value]
        return self._from_lanes(type, make.lanes(value))

    def close(self, parts: list[Value], type: Type) -> Value:
        if not self.is_illegal(type) or (len(parts) == 1 and parts[0].type is type):
            return parts[0]
        if type.is_vector:
            return self.make.structure(type, self._unpack(parts))
        members: list[Value] = []
        start = 0
        for index in range(type.member_count):
            count = len(self.part_types(type.member(index)))
            members.append(self.close(parts[start : start + count], type.member(index)))
            start += count
        return self.make.structure(type, members)

    def _unpack(self, parts: list[Value]) -> list[Value]:
        if not parts[0].type.is_vector:
            return parts
        return [lane for pair in parts for lane in self._halves.get(pair) or self.make.lanes(pair)]

    def _lanes(self, vector: Value) -> list[Value]:
        return self._unpack(self.parts(vector))

    def _from_lanes(self, type: Type, lanes: list[Value]) -> list[Value]:
        if self.legality.holds(type):
            whole = self.make.structure(type, lanes)
            self._halves[whole] = lanes
            return [whole]
        if not self._is_packed(type):
            return lanes
        return [self._pair(lanes[index], lanes[index + 1]) for index in range(0, len(lanes), 2)]

    def _pair(self, low: Value, high: Value) -> Value:
        type, make = types.vector(low.type, 2), self.make
        if low.opcode == op.EXTRACT_ELEMENT == high.opcode and low.operands[0].type is type:
            whole = low.operands[0]
            if high.operands[0] is whole and low.operands[1] is make.i32(0) and high.operands[1] is make.i32(1):
                return whole
        pair = make.structure(type, [low, high])
        self._halves[pair] = [low, high]
        return pair

    def rewrite(self, inst: Instruction) -> list[Value] | None:
        opcode, operands = inst.opcode, inst.operands
        self.part_types(inst.type)
        if opcode == op.LOAD or opcode == op.STORE:
            return None if inst.atomic is not None else self._load(inst) if opcode == op.LOAD else self._store(inst)
        if opcode == op.EXTRACT_VALUE or opcode == op.INSERT_VALUE:
            return self._member(inst)
        if opcode == op.EXTRACT_ELEMENT or opcode == op.INSERT_ELEMENT:
            return self._element(inst)
        if opcode == op.SHUFFLE:
            lanes = self._lanes(operands[0]) + self._lanes(operands[1]) + [self.make.constants.undef(inst.type.scalar)]
            return self._from_lanes(inst.type, [lanes[index] for index in inst.indices])
        if opcode == op.BITCAST:
            return self.make.repack(self.parts(operands[0]), self.part_types(inst.type))
        if opcode == op.CALL:
            parts = self._call(inst)
            if parts is None and _is_unpacked(inst):
                self._unpacked.add(inst)
            return parts
        return self._each_lane(inst, op.TABLE[opcode].name) if op.is_computation(opcode) else None

    def _editable(self, whole: Value) -> list[Value]:
        """Parts to change. The only user takes them over, so that a chain of insertions is not quadratic."""
        parts = self.parts(whole)
        is_last = len(whole.uses) == 1 and whole.opcode in (op.INSERT_VALUE, op.INSERT_ELEMENT)
        return parts if is_last else parts.copy()

    def _field_starts(self, type: Type) -> list[int]:
        found = self._starts.get(type)
        if found is None:
            found = self._starts[type] = [0]
            for field in type.fields:
                found.append(found[-1] + len(self.part_types(field)))
        return found

    def _member(self, inst: Instruction) -> list[Value]:
        type, start = inst.operands[0].type, 0
        for index in inst.indices:
            if type.kind == types.STRUCT:
                start += self._field_starts(type)[index]
            else:
                start += index * len(self.part_types(type.element))
            type = type.member(index)
        end = start + len(self.part_types(type))
        if inst.opcode == op.EXTRACT_VALUE:
            return self.parts(inst.operands[0])[start:end]
        parts = self._editable(inst.operands[0])
        parts[start:end] = self.parts(inst.operands[1])
        return parts

    def _element(self, inst: Instruction) -> list[Value]:
        make, whole, index = self.make, inst.operands[0], inst.operands[-1]
        if isinstance(index, ConstantInt):
            if index.unsigned >= whole.type.count:
                return self.parts(make.constants.poison(inst.type))
            part, lane = divmod(index.unsigned, 2 if self._is_packed(whole.type) else 1)
            lanes = self._unpack([self.parts(whole)[part]])
            if inst.opcode == op.EXTRACT_ELEMENT:
                return [lanes[lane]]
            parts, lanes[lane] = self._editable(whole), inst.operands[1]
            parts[part] = self._from_lanes(whole.type, lanes)[0]
            return parts
        lanes = self._lanes(whole).copy()
        found = lanes[0]
        for lane in range(min(len(lanes), 1 << min(index.type.bits, 30))):
            chosen = make.test(op.EQ, index, lane)
            if inst.opcode == op.EXTRACT_ELEMENT:
                found = make.choose(chosen, lanes[lane], found)
            else:
                lanes[lane] = make.choose(chosen, inst.operands[1], lanes[lane])
        return [found] if inst.opcode == op.EXTRACT_ELEMENT else self._from_lanes(whole.type, lanes)

    def _call(self, call: Instruction) -> list[Value] | None:
        callee = called_function(call)
        row = None if callee is None else callee.intrinsic
        if row is None or row.effects or not row.is_overloaded or not row.name.startswith("llvm."):
            return None
        if row.name.startswith(_REDUCE):
            return [reduce_lanes(self.make, call, [lane for each in call.arguments() for lane in self._lanes(each)])]
        is_by_lane = call.operands[0].type.is_vector and row.name not in EXPANSIONS
        return self._each_lane(call, row.name) if is_by_lane else None

    def _each_lane(self, inst: Instruction, name: str) -> list[Value]:
        type = inst.type
        given = inst.arguments() if inst.opcode == op.CALL else inst.operands
        by_pairs = self._is_packed(type) and self.legality.supports(name, self.part_types(type)[0], inst.flags)
        columns = [self.parts(each) if by_pairs else self._lanes(each) for each in given]
        results: list[Value] = []
        made: dict[tuple[Value, ...], Value] = {}  # a shuffle may have put the same values in many lanes
        for index in range(max([len(column) for column in columns])):
            operands = [column[index if len(column) > 1 else 0] for column in columns]
            key = tuple(operands)
            if key not in made:
                made[key] = self._one_lane(inst, operands, operands[0].type if by_pairs else None)
            results.append(made[key])
        if type.kind != types.STRUCT:
            return results if by_pairs else self._from_lanes(type, results)
        found: list[Value] = []
        for index, field in enumerate(type.fields):
            found += self._from_lanes(field, [self.make.extract_value(result, [index]) for result in results])
        return found

    def _one_lane(self, inst: Instruction, operands: list[Value], pair: Type | None) -> Value:
        callee = called_function(inst)
        if callee is None or callee.intrinsic is None:
            made = inst.copy(operands)
            made.type = pair or inst.type.scalar
            return self.make.fold_or_insert(made)
        overloads = [pair or type.scalar for type in callee.intrinsic.overloads(callee.value_type) or []]
        return self.make.intrinsic(callee.intrinsic.name, overloads, operands, inst.flags & op.FAST)

    def _places(self, type: Type, offset: int, members: list[Type], offsets: list[int]) -> None:
        """Lists what lies in memory. A vector whose lanes have no addresses of their own counts as one member."""
        layout = self.make.module.layout
        if type.is_aggregate:
            for index in range(type.member_count):
                self._places(type.member(index), offset + layout.member_offset(type, index), members, offsets)
        elif type.is_vector and layout.bits_of(type.element) % 8 == 0:
            for part in self.part_types(type):
                members.append(part)
                offsets.append(offset)
                offset += layout.store_size(part)
        else:
            members.append(type)
            offsets.append(offset)

    def _in_memory(self, member: Type) -> Type:
        layout = self.make.module.layout
        return self.make.integer_like(member) if member.is_vector and not is_regular(member.element, layout) else member

    def _load(self, inst: Instruction) -> list[Value]:
        members: list[Type] = []
        offsets: list[int] = []
        self._places(inst.type, 0, members, offsets)
        found: list[Value] = []
        values = Access(self.make, self.legality, inst).load([self._in_memory(each) for each in members], offsets)
        for index, value in enumerate(values):
            found += (
                [value] if value.type is members[index] else self.make.repack([value], self.part_types(members[index]))
            )
        return found

    def _store(self, inst: Instruction) -> list[Value]:
        members: list[Type] = []
        offsets: list[int] = []
        parts, start = self.parts(inst.operands[0]), 0
        self._places(inst.operands[0].type, 0, members, offsets)
        values: list[Value] = []
        for member in members:
            own, type = parts[start : start + len(self.part_types(member))], self._in_memory(member)
            values += own if type is member else self.make.repack(own, [type])
            start += len(own)
        Access(self.make, self.legality, inst).store(values, offsets)
        return []
