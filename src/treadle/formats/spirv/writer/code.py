"""The instructions of one function that is being written, and the ids and types of its values.

Each pointer has the type that `Pointees` guesses for it, and is cast wherever a use wants another.
"""

from __future__ import annotations

from typing import final

from treadle.analysis.pointees import Pointees
from treadle.formats.spirv.writer.constants import Constants, variables_in
from treadle.formats.spirv.writer.output import Output
from treadle.ir.constants import Constant, Undef
from treadle.ir.module import Function, GlobalVariable
from treadle.ir.types import HALF, I8, I32
from treadle.ir.values import Argument, Instruction, Value


@final
class Code:
    def __init__(self, out: Output, constants: Constants, pointees: Pointees, functions: dict[Function, int]) -> None:
        self.out = out
        self.constants = constants
        self.pointees = pointees
        self.functions = functions
        self.words: list[int] = []
        self.casts: dict[int, int] = {}  # those of the current block, by operand and type
        self._ids: dict[Value, int] = {}
        # What an entry point has to say about the functions that it reaches.
        self.callees: dict[Function, None] = {}
        self.variables: dict[GlobalVariable, None] = {}
        self.inputs: dict[int, None] = {}
        self.forbids_contraction = False

    def write(self, name: str, words: list[int]) -> None:
        self.out.write(self.words, name, words)

    def temporary(self, name: str, type: int, operands: list[int]) -> int:
        id = self.out.fresh()
        self.out.write(self.words, name, [type, id, *operands])
        return id

    def id(self, value: Value) -> int:
        """That of an instruction, an argument or a block, which need not be written yet."""
        found = self._ids.get(value)
        if found is None:
            found = self._ids[value] = self.out.fresh()
            self.out.name(found, value.name)
        return found

    def type_of(self, value: Value) -> int:
        type, out = value.type, self.out
        if type.is_pointer and isinstance(value, (Instruction, Argument, GlobalVariable)):
            pointee = self.pointees.of(value)
            return out.pointer(type.space, out.type(pointee if pointee.is_sized() else I8))
        if type.scalar is HALF:
            out.capability("Float16")
        return out.type(type)

    def define(self, inst: Instruction, name: str, operands: list[int], natural: int = 0) -> int:
        """Writes an instruction's result. `natural` is the type that it must have there, if that may not be its own."""
        own = self.type_of(inst)
        if natural and natural != own:
            name, operands = "Bitcast", [self.temporary(name, natural, operands)]
        id = self.id(inst)
        self.out.write(self.words, name, [own, id, *operands])
        return id

    def own(self, value: Value) -> int:
        """A value's id, at the type that `type_of` gives."""
        found = self._ids.get(value)
        if found is not None:
            return found
        if isinstance(value, (Instruction, Argument)):
            return self.id(value)
        if isinstance(value, GlobalVariable):
            self.variables[value] = None
            return self.constants.variables[value]
        self.type_of(value)
        for variable in variables_in(value) if value.tracked else []:
            self.variables[variable] = None
        return self.constants.of(value)

    def needs_cast(self, value: Value, wanted: int) -> bool:
        return value.type.is_pointer and not _has_any_type(value) and self.type_of(value) != wanted

    def operand(self, value: Value, wanted: int) -> int:
        if not value.type.is_pointer:
            return self.own(value)
        if _has_any_type(value):
            return self.out.constant("Undef" if isinstance(value, Undef) else "ConstantNull", wanted, [])
        id = self.own(value)
        if self.type_of(value) == wanted:
            return id
        key = id << 32 | wanted
        if key not in self.casts:
            self.casts[key] = self.temporary("Bitcast", wanted, [id])
        return self.casts[key]

    def plain(self, value: Value) -> int:
        """A value's id, at the type that it has as a member or a result."""
        return self.operand(value, self.out.type(value.type))

    def pointing(self, pointer: Value, pointee: int) -> int:
        return self.operand(pointer, self.out.pointer(pointer.type.space, pointee))

    def word(self, number: int) -> int:
        """The id of a constant i32."""
        return self.out.number(I32, number)


def _has_any_type(value: Value) -> bool:
    return isinstance(value, Undef) or (isinstance(value, Constant) and value.is_zero())
