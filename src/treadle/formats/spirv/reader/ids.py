"""What the ids of a module that is being read stand for."""

from __future__ import annotations

from typing import Final, final

from treadle.formats.spirv import handles, spaces
from treadle.formats.spirv.binary import Operation
from treadle.formats.spirv.builtins import call_named
from treadle.formats.spirv.grammar import table
from treadle.ir.attributes import Attributes
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant, ConstantInt
from treadle.ir.module import Function, GlobalVariable, Module
from treadle.ir.types import Type
from treadle.ir.values import Value

_SPACES: Final = {name: space for space, name in reversed(spaces.STORAGE_CLASSES.items())}
_INTERNAL: Final = 0x7FFFFFFE  # no linkage type of SPIR-V's, but llvm-spirv marks its own helpers with it


@final
class Ids:
    """With `copies_inputs`, each function reads a built-in variable into private memory, and uses that copy."""

    def __init__(self, module: Module, environment: str, copies_inputs: bool) -> None:
        self.copies_inputs = copies_inputs
        self.module = module
        self.environment = environment
        self.definitions: dict[int, Operation] = {}
        self.names: dict[int, str] = {}
        self.decorations: dict[int, dict[str, Operation]] = {}  # a parameter's attribute goes by its own name
        self.types: dict[int, Type] = {}
        self.values: dict[int, Value] = {}
        self.samplers: dict[int, int] = {}  # constant ones, as OpenCL numbers them
        self.inputs: dict[int, GlobalVariable] = {}  # the built-in variables, where they are copied
        self.volatile: set[int] = set()  # pointers
        self.rounds_otherwise = False  # whether an execution mode changes the results of float arithmetic
        self.function: Function | None = None  # whose body is being read

    def type(self, user: Operation, id: int) -> Type:
        found = self.types.get(id)
        if found is None:
            raise user.error(f"%{id} is not a type that is defined before it")
        return found

    def value(self, user: Operation, id: int) -> Value:
        found = self.values.get(id)
        if found is not None:
            return found
        if (id not in self.samplers and id not in self.inputs) or self.function is None or self.function.first is None:
            raise user.error(f"%{id} is not a value that is defined before it")
        make = Builder(self.function.entry, self.function.entry.first)
        if id in self.inputs:
            make.loc = user.location()
            copy = self.values[id] = make.alloca(self.inputs[id].value_type)
            make.store(make.load(self.inputs[id].value_type, self.inputs[id]), copy)
            return copy
        sampler, pure = handles.handle(self.module.types, "Sampler"), Attributes({"nounwind": None})
        made = self.values[id] = call_named(
            make, handles.SAMPLER_INITIALISER, sampler, [make.i32(self.samplers[id])], pure
        )
        return made

    def operand(self, user: Operation, index: int) -> Value:
        return self.value(user, user.word(index))

    def constant(self, user: Operation, id: int) -> Constant:
        found = self.value(user, id)
        if not isinstance(found, Constant):
            raise user.error(f"%{id} is not a constant")
        return found

    def number(self, user: Operation, id: int) -> int:
        found = self.value(user, id)
        if not isinstance(found, ConstantInt):
            raise user.error(f"%{id} is not a constant integer")
        return found.unsigned

    def pointee(self, user: Operation, type: int) -> Type:
        """What the pointer type with this id points at."""
        definition = self.definitions.get(type)
        if definition is None or definition.row.name != "TypePointer":
            raise user.error(f"%{type} is not a pointer type")
        return self.type(user, definition.words[1])

    def pointee_of(self, user: Operation, pointer: int) -> Type:
        if not self.value(user, pointer).type.is_pointer:
            raise user.error(f"%{pointer} is not a pointer")
        return self.pointee(user, self.definitions[pointer].type)

    def space(self, user: Operation, storage_class: int) -> int:
        name = table("StorageClass").name_of(storage_class)
        if name not in _SPACES:
            raise user.refusal(f"the storage class {name}")
        return spaces.PRIVATE if self.copies_inputs and name == "Input" else _SPACES[name]

    def string(self, user: Operation, id: int) -> str:
        definition = self.definitions.get(id)
        if definition is None or definition.row.name != "String":
            raise user.error(f"%{id} is not a string")
        return definition.string(0)[0]

    def decoration(self, id: int, name: str) -> Operation | None:
        found = self.decorations.get(id)
        return None if found is None else found.get(name)

    def decorate(self, operation: Operation) -> None:
        row = table("Decoration").numbered(operation.words[1])
        if row is None:
            raise operation.refusal(f"the decoration {operation.words[1]}")
        operation.word(1 + row.least)  # raises if the last operand is missing
        name = (
            table("FunctionParameterAttribute").name_of(operation.words[2]) if row.name == "FuncParamAttr" else row.name
        )
        self.decorations.setdefault(operation.words[0], {})[name] = operation

    def stated_number(self, id: int, name: str) -> int:
        """The number of a decoration such as Alignment, or of its twin that takes an id. 0 if there is neither."""
        literal, indirect = self.decoration(id, name), self.decoration(id, name + "Id")
        if literal is not None:
            return literal.words[2]
        return 0 if indirect is None else self.number(indirect, indirect.words[2])

    def alignment(self, user: Operation) -> int:
        return checked_alignment(user, self.stated_number(user.result, "Alignment"))

    def linkage(self, id: int) -> tuple[str, str]:
        """The name and the linkage type, or two empty strings."""
        found = self.decoration(id, "LinkageAttributes")
        if found is None:
            return "", ""
        name, end = found.string(2)
        if found.word(end) == _INTERNAL:
            return "", ""
        row = table("LinkageType").numbered(found.word(end))
        if row is None:
            raise found.refusal(f"the linkage type {found.words[end]}")
        return name, row.name


def checked_alignment(user: Operation, align: int) -> int:
    if align & (align - 1):
        raise user.error(f"the alignment {align} is not a power of two")
    return align
