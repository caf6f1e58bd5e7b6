"""Reads a module's types, constants and variables."""

from __future__ import annotations

from typing import Final

from treadle.errors import OptionError
from treadle.formats.spirv import binary, handles, spaces
from treadle.formats.spirv.binary import Operation
from treadle.formats.spirv.builtins import PREFIX
from treadle.formats.spirv.grammar import table
from treadle.formats.spirv.numbers import FLOATS, MAX_BITS
from treadle.formats.spirv.operators import VECTOR_LENGTHS
from treadle.formats.spirv.reader.expressions import Expressions
from treadle.formats.spirv.reader.ids import Ids
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.constants import FALSE, TRUE, Constant
from treadle.ir.limits import MAX_NESTING
from treadle.ir.module import Function, GlobalValue
from treadle.ir.types import I1, VOID, Type
from treadle.ir.values import Block, Instruction, Value

_LINKAGES: Final = {"": "internal", "Export": "external", "Import": "external", "LinkOnceODR": "linkonce_odr"}
_CONSTANT_OPCODES: Final = (
    op.ADD, op.SUB, op.XOR, op.TRUNC, op.PTRTOINT, op.INTTOPTR, op.BITCAST, op.ADDRSPACECAST, op.GEP,
)  # fmt: skip


class Declarations:
    """`specialisations` gives constants, by their SpecId, a type and its bits in place of their defaults."""

    def __init__(self, ids: Ids, specialisations: dict[int, tuple[Type, int]], reserved: set[str]) -> None:
        self.ids = ids
        self.module = module = ids.module
        self.specialisations = specialisations
        self.reserved = reserved  # the names that linking or the host will ask for
        self.depths: dict[int, int] = {}
        scratch = Function(module, "", module.types.function(VOID, []))
        self.expressions = Expressions(ids, Builder(Block(scratch)))
        scratch.place(self.expressions.make.block)

    def read(self, operation: Operation) -> bool:
        """Whether it is a declaration."""
        name, ids = operation.row.name, self.ids
        if name == "TypeForwardPointer":
            ids.types[operation.words[0]] = types.pointer(ids.space(operation, operation.words[1]))
        elif name.startswith("Type"):
            type = self._type(operation)
            if ids.types.setdefault(operation.result, type) is not type:
                raise operation.error("it does not match its forward declaration")
        elif name == "ConstantSampler":
            addressing, normalised, filter = operation.words[:3]
            ids.samplers[operation.result] = normalised | addressing << 1 | (filter + 1) << 4
        elif name == "Variable":
            self._variable(operation)
        elif "Constant" in name or name == "Undef":
            type = value_type(ids, operation)
            value = ids.values[operation.result] = self._constant(operation, type)
            if value.type is not type:
                raise operation.error(f"it gives {value.type}, not {type}")
        else:
            return False
        return True

    def _nest(self, operation: Operation, inner: list[int]) -> None:
        depth = self.depths[operation.result] = 1 + max([self.depths.get(id, 0) for id in inner], default=0)
        if depth >= MAX_NESTING:
            raise operation.past_limit(f"it nests past the limit of {MAX_NESTING} levels")

    def _members(self, operation: Operation, given: list[int]) -> list[Type]:
        members = [self.ids.type(operation, id) for id in given]
        for member in members:
            if not member.is_sized():
                raise operation.error(f"{member} has no size")
        self._nest(operation, given)
        return members

    def _type(self, operation: Operation) -> Type:
        kind, words, ids, own = operation.row.name[4:], operation.words, self.ids, self.module.types
        if kind == "Void" or kind == "Bool":
            return VOID if kind == "Void" else I1
        if kind == "Int" and 1 < words[0] <= MAX_BITS:
            return types.integer(words[0])
        if kind == "Float" and words[0] in FLOATS and len(words) == 1:
            return FLOATS[words[0]]
        if kind == "Pointer":
            return types.pointer(ids.space(operation, words[0]))
        if kind == "Vector":
            element = ids.type(operation, words[0])
            if not element.bits or words[1] not in VECTOR_LENGTHS:
                raise operation.refusal(f"a vector of {words[1]} of {element}")
            return types.vector(element, words[1])
        if kind == "Array":
            return own.array(self._members(operation, words[:1])[0], ids.number(operation, words[1]))
        if kind == "Struct":
            made = own.new_struct(ids.names.get(operation.result) or "structtype")
            types.define_struct(
                made, self._members(operation, words), ids.decoration(operation.result, "CPacked") is not None
            )
            return made
        if kind == "Opaque":
            return own.new_struct(operation.string(0)[0] or "opaque")
        if kind == "Function":
            result = VOID if ids.type(operation, words[0]) is VOID else self._members(operation, words[:1])[0]
            return own.function(result, self._members(operation, words[1:]))
        return self._handle(operation, kind)

    def _handle(self, operation: Operation, kind: str) -> Type:
        words, own = operation.words, self.module.types
        if kind in handles.PLAIN or kind == "Pipe":
            return own.target("spirv." + kind, [], words[:1] if kind == "Pipe" else [])
        if kind != "Image" and kind != "SampledImage":
            raise operation.refusal(f"a number of {words[0]} bits" if kind == "Int" or kind == "Float" else "this type")
        inner = self.ids.type(operation, words[0])
        if kind == "Image" and (inner is VOID or inner.bits):
            return own.target("spirv.Image", [inner], [*words[1:8], 0][:7])
        if kind == "Image" or handles.kind_of(inner) != "Image":
            raise operation.error(f"it cannot be made of {inner}")
        return handles.sampled(own, inner)

    def _constant(self, operation: Operation, type: Type) -> Value:
        name, constants = operation.row.name.removeprefix("Spec"), self.module.constants
        self.expressions.make.loc = operation.location()
        if name == "Undef":
            return constants.undef(type)
        if name == "ConstantNull":
            return constants.zero(type)
        if name == "ConstantComposite" or name == "ConstantOp":
            self._nest(operation, operation.words)
            return self._computed(operation, type)
        if name == "ConstantTrue" or name == "ConstantFalse":
            return TRUE if self._specialised(operation, type, int(name == "ConstantTrue")) else FALSE
        if name != "Constant":
            raise operation.refusal("this constant")
        if type.bits < 2 or len(operation.words) != (type.bits + 31) // 32:
            raise operation.error(f"the number does not fit {type}")
        bits = self._specialised(operation, type, binary.number_of(operation.words)) & ((1 << type.bits) - 1)
        return constants.integer(type, bits) if type.is_int else constants.float_bits(type, bits)

    def _specialised(self, operation: Operation, type: Type, default: int) -> int:
        number = self.ids.decoration(operation.result, "SpecId")
        if number is None or number.words[2] not in self.specialisations:
            return default
        given, bits = self.specialisations[number.words[2]]
        if given is not type and not (type is I1 and given is types.I8):
            raise OptionError(f"the specialisation constant {number.words[2]} has the type {type}, not {given}")
        return bits

    def _computed(self, operation: Operation, type: Type) -> Value:
        value: Value | None
        if operation.row.name.endswith("Composite"):
            value = self.expressions.construct(operation, type)
        else:
            row = table("Op").numbered(operation.words[0])
            if row is None or not row.has_type or len(operation.words) <= row.least:
                raise operation.error("its operation is unknown, or lacks an operand")
            words = [0, operation.type, operation.result, *operation.words[1:]]
            inner = Operation(row, words, 0, len(words), operation.source)
            inner.at = operation.at
            value = self.expressions.compute(inner, type)
        if isinstance(value, Instruction) and value.opcode in _CONSTANT_OPCODES:
            made, operands = value, value.operands.copy()
            if all(isinstance(operand, Constant) for operand in operands):
                value = self.module.constants.expression(made.opcode, type, operands, made.flags, made.source_type)
                made.erase()
        if not isinstance(value, Constant):
            raise operation.refusal("a constant that is computed in this way")
        return value

    def place(self, value: GlobalValue, operation: Operation) -> None:
        """Adds a variable or a function to the module."""
        linked, linkage = self.ids.linkage(operation.result)
        value.linkage, value.loc = _LINKAGES[linkage], operation.location()
        if linkage and linked in self.module.symbols:
            raise operation.error(f"the name '{linked}' is given twice")
        if not linkage:
            linked = self.ids.names.get(operation.result, "")
            if linked in self.reserved or linked.startswith(("llvm.", "treadle.")):
                linked = "_" + linked + ".local"
        value.name = ""
        self.module.add(value)
        self.module.rename(value, linked and self.module.free_name(linked))

    def _variable(self, operation: Operation) -> None:
        ids, id, constants = self.ids, operation.result, self.module.constants
        space, type = ids.space(operation, operation.words[0]), ids.pointee(operation, operation.type)
        builtin = ids.decoration(id, "BuiltIn")
        if ids.type(operation, operation.type).space != space or not type.is_sized():
            raise operation.error("its type does not fit it")
        if builtin is not None and table("BuiltIn").numbered(builtin.words[2]) is None:
            raise builtin.refusal(f"BuiltIn {builtin.words[2]}")
        if builtin is None and table("StorageClass").name_of(operation.words[0]) == "Input":
            raise operation.refusal("an Input variable that is no BuiltIn")
        variable = self.module.add_variable("", type, space)
        if builtin is not None and ids.copies_inputs and space == spaces.PRIVATE:
            ids.inputs[id] = variable
        else:
            ids.values[id] = variable
        if builtin is not None:
            name = f"{PREFIX}BuiltIn{table('BuiltIn').name_of(builtin.words[2])}"
            self.module.rename(variable, self.module.free_name(name))
            variable.loc = operation.location()
            return
        self.place(variable, operation)
        variable.align = ids.alignment(operation)
        variable.is_constant = space == spaces.CONSTANT or ids.decoration(id, "Constant") is not None
        if len(operation.words) > 1:
            initial = ids.constant(operation, operation.words[1])
            if initial.type is not type:
                raise operation.error(f"the initialiser is {initial.type}, not {type}")
            variable.set_initializer(initial)
        elif ids.linkage(id)[1] != "Import":
            variable.set_initializer(constants.undef(type) if space == spaces.LOCAL else constants.zero(type))


def value_type(ids: Ids, operation: Operation) -> Type:
    type = ids.type(operation, operation.type)
    if not type.is_sized():
        raise operation.error(f"a value cannot have the type {type}")
    return type
