"""Copies a module for another triple, with its address spaces renumbered and every object laid out as before."""

from __future__ import annotations

from treadle.analysis.pointers import LIFETIME_MARKERS
from treadle.errors import UnsupportedError
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.clone import Importer
from treadle.ir.constants import Constant, as_constant
from treadle.ir.intrinsics import full_name
from treadle.ir.metadata import NOWHERE
from treadle.ir.module import Function, GlobalValue, GlobalVariable, Module, intrinsic_name
from treadle.ir.types import I8, Type
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Instruction, Value


def respace(source: Module, triple: str, spaces: dict[int, int], handles: dict[str, Type]) -> Module:
    """`spaces` maps each address space, and `handles` each target type's name. The source is used up."""
    target = Module(source.name)
    target.source_filename = source.source_filename
    target.set_target(triple)
    cloner = _Respacer(source, target, spaces, handles)
    for value in list(source.globals):
        cloner.pin_layout(value)
    cloner.copy_all(source)
    for inst in target.instructions():
        if inst.opcode == op.ADDRSPACECAST and inst.type is inst.operands[0].type:
            inst.replace_with(inst.operands[0])
    return target


class _Respacer(Importer):
    def __init__(self, source: Module, target: Module, spaces: dict[int, int], handles: dict[str, Type]) -> None:
        super().__init__(target)
        self.source = source
        self.spaces = spaces
        self.handles = handles
        self.loc = NOWHERE  # of what is being looked at, for a refusal
        self._kept: dict[Type, bool] = {}

    def _refusal(self, what: str) -> UnsupportedError:
        return UnsupportedError(f"{what} cannot be moved from {self.source.triple} to another target", self.loc.place())

    def type(self, old: Type) -> Type:
        if old.scalar.is_pointer:
            if old.scalar.space not in self.spaces:
                raise self._refusal(f"address space {old.scalar.space}")
            return old.with_scalar(types.pointer(self.spaces[old.scalar.space]))
        if old.kind == types.TARGET:
            if old.name not in self.handles:
                raise self._refusal(f"the type {old}")
            return self.handles[old.name]
        return super().type(old)

    def space_of(self, old: GlobalValue) -> int:
        return self.target.layout.program_space if isinstance(old, Function) else self.type(old.type).space

    def declare(self, old: GlobalValue) -> GlobalValue:
        self.loc = old.loc
        row = old.intrinsic if isinstance(old, Function) else None
        overloads = None if row is None else row.overloads(self.type(old.value_type))
        if row is None or overloads is None:
            return self.add_like(old, old.name)
        name = full_name(row.name, overloads)
        return self.target.function(name) or self.add_like(old, name)

    def constant(self, old: Constant) -> Constant:
        if old.opcode == op.ADDRSPACECAST and self.type(old.type) is self.type(old.operands[0].type):
            return as_constant(self.value(old.operands[0]))
        if old.opcode == op.GEP and not self._keeps_layout(old.source_type):
            raise self._refusal(f"a constant address within {old.source_type}, whose layout would change,")
        return super().constant(old)

    def _keeps_layout(self, old: Type) -> bool:
        found = self._kept.get(old)
        if found is None:
            new, before, after = self.type(old), self.source.layout, self.target.layout
            found = not old.is_sized() or before.size_of(old) == after.size_of(new)
            if old.kind == types.STRUCT and not old.opaque:
                found = found and before.struct(old).offsets == after.struct(new).offsets
            members = old.fields if old.kind == types.STRUCT else [old.element] if old.is_aggregate else []
            found = self._kept[old] = found and all(self._keeps_layout(member) for member in members)
        return found

    def _require_layout(self, type: Type | None) -> None:
        if type is not None and type.is_aggregate and not self._keeps_layout(type):
            raise self._refusal(f"a whole {type}, whose layout would change,")

    def pin_layout(self, value: GlobalValue) -> None:
        """Spells in bytes what depends on a size that changes. Optimised IR mixes such offsets with typed ones."""
        self.loc = value.loc
        if isinstance(value, GlobalVariable):
            self._require_layout(value.value_type)
            value.align = value.align or self.source.layout.align_of(value.value_type)
        if not isinstance(value, Function):
            return
        if self.type(value.type).space != self.space_of(value) and value.is_address_taken():
            raise self._refusal(f"the address of the function {value}")
        for argument in value.arguments if value.is_kernel else []:
            self._require_layout(argument.attributes.type("byval") or argument.type)
        for inst in value.instructions():
            self.loc = inst.loc
            self.type(inst.type)
            if inst.opcode == op.GEP and not self._keeps_layout(inst.source_type):
                inst.replace_with(self._in_bytes(inst))
            elif inst.opcode == op.ALLOCA and not self._keeps_layout(inst.source_type):
                inst.source_type = self.source.types.array(I8, self.source.layout.size_of(inst.source_type))
            elif inst.opcode == op.LOAD or inst.opcode == op.STORE:
                self._require_layout(accessed_type(inst))
            elif intrinsic_name(inst) in LIFETIME_MARKERS:  # these must name the alloca itself, and not a cast of it
                inst.erase()

    def _in_bytes(self, gep: Instruction) -> Value:
        layout, builder = self.source.layout, Builder.before(gep)
        offsets = layout.offsets(gep)
        if offsets is None or gep.type.is_vector:
            raise self._refusal(f"a vector of addresses within {gep.source_type}, whose layout would change,")
        type = layout.index_type(gep.type.space)
        total: Value = builder.integer(type, offsets.constant)
        for index, scale in zip(offsets.indices, offsets.scales, strict=True):
            total = builder.binary(op.ADD, builder.immediate(op.MUL, builder.resize(index, type, True), scale), total)
        return builder.gep(I8, gep.operands[0], [total], gep.flags & op.INBOUNDS)
