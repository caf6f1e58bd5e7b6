"""The instructions that only compute a value, which a constant's operation may be too."""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv.binary import Operation
from treadle.formats.spirv.builtins import CONVERSIONS, ROUNDINGS, Builtin
from treadle.formats.spirv.grammar import OPENCL_STD, Expected, Row, table
from treadle.formats.spirv.opencl import call_builtin
from treadle.formats.spirv.opencl.forms import EXACT, splat
from treadle.formats.spirv.operators import ACCESS_CHAINS, BINARY, CASTS, COMPARISONS, FAST_MATH
from treadle.formats.spirv.reader.ids import Ids
from treadle.formats.spirv.shapes import fits
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, ConstantInt, as_constant
from treadle.ir.limits import MAX_COMPILED_LANES
from treadle.ir.types import I8, I32, Type
from treadle.ir.values import Value

_UNDEFINED_LANE: Final = 0xFFFFFFFF
_ALL_FAST: Final = 16


class Expressions:
    def __init__(self, ids: Ids, make: Builder) -> None:
        self.ids = ids
        self.make = make
        self._copied = 0  # how many members the OpCopyLogical that is being read has moved

    def compute(self, operation: Operation, type: Type) -> Value | None:
        """The value, or None for an instruction of another kind."""
        name, ids, make = operation.row.name, self.ids, self.make
        if name in BINARY:
            opcode, left, right = BINARY[name], ids.operand(operation, 0), ids.operand(operation, 1)
            if op.is_shift(opcode):
                right = make.resize(right, left.type)
            return make.binary(opcode, left, right, self._flags(operation, opcode))
        if name in COMPARISONS:
            predicate = COMPARISONS[name]
            flags = self._flags(operation, op.FCMP) if op.compares_floats(predicate) else 0
            return make.compare(predicate, ids.operand(operation, 0), ids.operand(operation, 1), flags)
        if name in ACCESS_CHAINS:
            return self._address(operation)
        if name in CASTS or name in CONVERSIONS:
            return self._convert(operation, type)
        if name == "Select":
            return make.select(ids.operand(operation, 0), ids.operand(operation, 1), ids.operand(operation, 2))
        if name.startswith(("Composite", "Vector", "Copy")):
            return self._rearrange(operation, type)
        return self._arithmetic(operation, type)

    def _flags(self, operation: Operation, opcode: int) -> int:
        decorations = self.ids.decorations.get(operation.result)
        if decorations is None:
            return 0
        flags = (op.NSW if "NoSignedWrap" in decorations else 0) | (op.NUW if "NoUnsignedWrap" in decorations else 0)
        mode = decorations["FPFastMathMode"].words[2] if "FPFastMathMode" in decorations else 0
        for bit, flag in FAST_MATH.items():
            flags |= flag if mode & (bit | _ALL_FAST) else 0
        if "NoContraction" in decorations:
            flags &= ~(op.CONTRACT | op.REASSOC)
            self.ids.module.named_metadata.pop("opencl.enable.FP_CONTRACT", None)
        return flags & op.TABLE[opcode].flags

    def _arithmetic(self, operation: Operation, type: Type) -> Value | None:
        name, ids, make = operation.row.name, self.ids, self.make
        if name == "FNegate":
            return make.unary(op.FNEG, ids.operand(operation, 0), self._flags(operation, op.FNEG))
        if name == "FMod" and type.scalar.is_float:
            return self._float_modulus(ids.operand(operation, 0), ids.operand(operation, 1))
        if name == "BitCount" and type.scalar.is_int:  # its result may have any width, and that of `popcount` may not
            counted = ids.operand(operation, 0)
            return make.resize(self._call(operation, Builtin(name, counted.type, [counted])), type)
        if name not in ("SNegate", "Not", "LogicalNot", "SMod", "PtrDiff", "BitReverse", "ExpectKHR", "SizeOf"):
            return None
        if not type.scalar.is_int:
            raise operation.error(f"the result cannot be {type}")
        first, zero = ids.operand(operation, 0), make.integer(type, 0)
        if name == "SNegate":
            return make.binary(op.SUB, zero, first, self._flags(operation, op.SUB) & op.NSW)
        if name == "Not" or name == "LogicalNot":
            return make.binary(op.XOR, first, make.integer(type, -1))
        if name == "BitReverse":
            return make.intrinsic("llvm.bitreverse", [type], [first])
        if name == "SizeOf":
            return make.integer(type, self.size_of_pointee(operation, operation.words[0]))
        second = ids.operand(operation, 1)
        if name == "ExpectKHR":
            return make.intrinsic("llvm.expect", [type], [first, second])
        if name == "SMod":  # the remainder takes the divisor's sign
            rest = make.binary(op.SREM, first, second)
            differs = make.compare(op.SLT, make.binary(op.XOR, rest, second), zero)
            wraps = make.binary(op.AND, differs, make.compare(op.NE, rest, zero))
            return make.select(wraps, make.binary(op.ADD, rest, second), rest)
        word, size = make.module.layout.index_type(), self.size_of_pointee(operation, operation.words[0])
        distance = make.binary(op.SUB, make.cast(op.PTRTOINT, first, word), make.cast(op.PTRTOINT, second, word))
        return make.resize(make.immediate(op.SDIV, distance, size), type, signed=True)

    def size_of_pointee(self, operation: Operation, pointer: int) -> int:
        pointee = self.ids.pointee_of(operation, pointer)
        if not pointee.is_sized():
            raise operation.error(f"{pointee} has no size")
        return self.make.module.layout.size_of(pointee)

    def _float_modulus(self, left: Value, right: Value) -> Value:
        make, environment, type = self.make, self.ids.environment, left.type
        rest = call_builtin(make, Builtin("ocl_fmod", type, [left, right]), environment)
        signed = call_builtin(make, Builtin("ocl_copysign", type, [rest, right]), environment)
        return make.select(make.compare(op.ONE, rest, signed), make.binary(op.FADD, rest, right), signed)

    def _convert(self, operation: Operation, type: Type) -> Value:
        name, ids, make = operation.row.name, self.ids, self.make
        value = ids.operand(operation, 0)
        if name in CONVERSIONS:
            it, mode = Builtin(name, type, [value]), ids.decoration(operation.result, "FPRoundingMode")
            if mode is not None and mode.words[2] >= len(ROUNDINGS):
                raise mode.refusal(f"the rounding mode {mode.words[2]}")
            it.rounding = "" if mode is None else ROUNDINGS[mode.words[2]]
            it.is_saturated = ids.decoration(operation.result, "SaturatedConversion") is not None
            as_llvm_spirv = type.is_vector and ids.environment != EXACT and not isinstance(value, Constant)
            if it.decorations() or name not in CASTS or as_llvm_spirv:
                return self._call(operation, it)
        opcode = CASTS[name]
        if opcode == op.BITCAST and value.type.is_pointer != type.is_pointer:
            word = make.module.layout.index_type()
            if type.is_pointer:
                return make.cast(op.INTTOPTR, make.cast(op.BITCAST, value, word), type)
            return make.cast(op.BITCAST, make.cast(op.PTRTOINT, value, word), type)
        if type.scalar.bits < value.type.scalar.bits and opcode in (op.ZEXT, op.SEXT, op.FPEXT):
            opcode = op.FPTRUNC if opcode == op.FPEXT else op.TRUNC
        return make.cast(opcode, value, type)

    def _address(self, operation: Operation) -> Value:
        name, ids, make = operation.row.name, self.ids, self.make
        source = ids.pointee_of(operation, operation.words[0])
        indices = [ids.value(operation, id) for id in operation.words[1:]]
        if "Ptr" not in name:
            indices.insert(0, make.i32(0))
        type = source
        for position in range(1, len(indices)):
            index = indices[position]
            if type.kind != types.STRUCT:
                type = type.element
            elif isinstance(index, ConstantInt) and index.unsigned < len(type.fields):
                indices[position], type = make.i32(index.value), type.fields[index.unsigned]
            else:
                raise operation.error(f"an index names no member of {type}")
        flags = op.INBOUNDS if name.startswith("InBounds") else 0
        return make.gep(source, ids.operand(operation, 0), indices, flags)

    def _rearrange(self, operation: Operation, type: Type) -> Value | None:
        name, ids, make, words = operation.row.name, self.ids, self.make, operation.words
        if name == "CompositeConstruct":
            return self.construct(operation, type)
        first = ids.operand(operation, 0)
        if name == "CompositeExtract":
            return self._extract(first, words[1:])
        if name == "CopyObject":
            return first
        if name == "CopyLogical":
            self._copied = 0
            return self._copy(operation, first, type)
        second = ids.operand(operation, 1)
        if name == "CompositeInsert":
            return self._insert(operation, second, first, words[2:])
        if name == "VectorExtractDynamic":
            return make.extract_element(first, second)
        if name == "VectorInsertDynamic":
            return make.insert_element(first, second, ids.operand(operation, 2))
        if not first.type.is_vector or second.type.scalar is not first.type.scalar or not type.is_vector:
            raise operation.error("the operands' types do not fit")
        if name == "VectorTimesScalar" and second.type.is_float:
            return make.binary(op.FMUL, first, splat(make, second, first.type.count))
        return self._shuffle(operation, first, second) if name == "VectorShuffle" else None

    def _shuffle(self, operation: Operation, first: Value, second: Value) -> Value:
        low, count, given = first.type.count, max(first.type.count, second.type.count), operation.words[2:]
        if not given or any(low + second.type.count <= lane != _UNDEFINED_LANE for lane in given):
            raise operation.error("a component is outside both vectors")
        mask = [-1 if lane == _UNDEFINED_LANE else lane if lane < low else lane - low + count for lane in given]
        return self.make.shuffle(self._lengthen(first, count), self._lengthen(second, count), mask)

    def _lengthen(self, vector: Value, count: int) -> Value:
        own = vector.type.count
        if own == count:
            return vector
        return self.make.shuffle(vector, self.make.constants.poison(vector.type), [*range(own), *[-1] * (count - own)])

    def _extract(self, whole: Value, indices: list[int]) -> Value:
        depth = _aggregate_depth(whole.type, indices)
        found = self.make.extract_value(whole, indices[:depth]) if depth else whole
        for index in indices[depth:]:
            found = self.make.extract_element(found, self.make.i32(index))
        return found

    def _insert(self, operation: Operation, whole: Value, member: Value, indices: list[int]) -> Value:
        make, depth = self.make, _aggregate_depth(whole.type, indices)
        if depth < len(indices) - 1:
            raise operation.error(f"the indices do not fit {whole.type}")
        if depth < len(indices):
            member = make.insert_element(self._extract(whole, indices[:depth]), member, make.i32(indices[depth]))
        return make.insert_value(whole, member, indices[:depth]) if depth else member

    def construct(self, operation: Operation, type: Type) -> Value:
        make, members = self.make, list[Value]()
        for id in operation.words:
            member = self.ids.value(operation, id)
            if type.is_vector and member.type.is_vector:
                members += make.lanes(member)
            else:
                members.append(member)
        fits = (type.is_vector or type.is_aggregate) and type.is_sized() and len(members) == type.member_count
        if not fits or any(member.type is not type.member(at) for at, member in enumerate(members)):
            raise operation.error(f"the constituents do not make up {type}")
        return self._assemble(type, members)

    def _assemble(self, type: Type, members: list[Value]) -> Value:
        make = self.make
        if all(isinstance(member, Constant) for member in members):
            return make.constants.aggregate(type, [as_constant(member) for member in members])
        return make.structure(type, members)

    def _copy(self, operation: Operation, value: Value, type: Type) -> Value:
        if value.type is type:
            return value
        if not type.is_aggregate or value.type.kind != type.kind or value.type.member_count != type.member_count:
            raise operation.error(f"{value.type} does not match {type}")
        self._copied += type.member_count
        if self._copied > MAX_COMPILED_LANES:
            raise operation.past_limit(f"the value is past the limit of {MAX_COMPILED_LANES} scalars")
        members = [self.make.extract_value(value, [at]) for at in range(type.member_count)]
        return self._assemble(type, [self._copy(operation, each, type.member(at)) for at, each in enumerate(members)])

    def builtin(self, operation: Operation, row: Row, start: int, type: Type) -> Value:
        """An instruction that becomes a call. Its operands begin at `start`."""
        ids, expected = self.ids, Expected(row)
        it = Builtin("ocl_" + row.name if row.table == OPENCL_STD else row.name, type, [])
        pointees: list[Type] = []
        for word in operation.words[start:]:
            kind = expected.take()
            if kind == "I":
                it.operands.append(ids.value(operation, word))
                if it.operands[-1].type.is_pointer and ids.definitions[word].row.name != "Function":
                    pointees.append(ids.pointee_of(operation, word))
                continue
            if kind == "":
                raise operation.error("it has too many operands")
            rows = [] if kind == "N" else table(kind).rows_of(word) if len(kind) > 1 else None
            if rows is None:
                raise operation.refusal(f"the operand {word}")
            expected.add_operands_of(rows)
            it.operands.append(self.make.constants.integer(I32, word))
        if not expected.is_complete():
            raise operation.error("an operand is missing")
        it.element = pointees[0] if pointees else I8
        return self._call(operation, it)

    def _call(self, operation: Operation, it: Builtin) -> Value:
        if not fits(it):
            given = ", ".join([str(operand.type) for operand in it.operands])
            raise operation.error(f"it cannot make {it.type} of ({given})")
        return call_builtin(self.make, it, self.ids.environment)


def _aggregate_depth(type: Type, indices: list[int]) -> int:
    """How many of the indices go into structures and arrays, which IR tells apart from vectors."""
    for depth, index in enumerate(indices):
        if not type.is_aggregate:
            return depth
        if index >= type.member_count:
            return depth + 1
        type = type.member(index)
    return len(indices)
