"""The one cloner: for duplicating blocks, inlining, copying a module and linking."""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import Argument, AttributeList, Attributes
from treadle.ir.constants import (
    Constant,
    ConstantAggregate,
    ConstantBytes,
    ConstantExpr,
    ConstantFloat,
    ConstantInt,
    Undef,
    as_constant,
)
from treadle.ir.layout import DataLayout
from treadle.ir.metadata import DebugRecord, Location, MDNode, MDValue, Metadata
from treadle.ir.module import Comdat, Function, GlobalAlias, GlobalValue, GlobalVariable, Module
from treadle.ir.types import Type
from treadle.ir.values import Block, Instruction, MetadataOperand, Value


class Cloner:
    """Copies blocks within one module. `values` maps old to new; what it does not hold stands for itself."""

    def __init__(self) -> None:
        self.values: dict[Value, Value] = {}

    def value(self, old: Value) -> Value:
        if old.tracked:
            found = self.values.get(old)
            return old if found is None else found
        if isinstance(old, MetadataOperand):
            return MetadataOperand(self.metadata(old.metadata))
        return old

    def block(self, old: Block) -> Block:
        found = self.values.get(old)
        return found if isinstance(found, Block) else old

    def location(self, old: Location) -> Location:
        return old

    def node(self, old: MDNode) -> MDNode:
        """The node for an attachment or a debug record's location."""
        return old

    def metadata(self, old: Metadata) -> Metadata:
        if isinstance(old, MDValue):
            return old if old.value is None else MDValue(self.value(old.value))
        if not isinstance(old, MDNode):
            return old
        if old.kind == "DIArgList":
            return MDNode([None if item is None else self.metadata(item) for item in old.operands], old.kind)
        return self.node(old)

    def adapt(self, made: Instruction) -> None:
        """Finishes a new instruction whose operands are already mapped."""
        made.loc = self.location(made.loc)
        if made.metadata is not None:
            for kind, node in made.metadata.items():
                copy = self.node(node)
                if copy is not node:
                    made.attach(kind, copy)

    def clone_blocks(self, blocks: list[Block], function: Function, before: Block | None = None) -> list[Block]:
        """Copies blocks, in any order, into a function. Phis outside the copies are the caller's to extend."""
        values = self.values
        copies: list[Block] = []
        for block in blocks:
            copy = function.add_block(block.name, before)
            values[block] = copy
            copies.append(copy)
        unfinished: list[tuple[Instruction, Instruction]] = []
        for block, copy in zip(blocks, copies, strict=True):
            old = block.first
            while old is not None:
                operands: list[Value] = []
                waits = old.records is not None or old.opcode == op.PHI
                for operand in old.operands:
                    found = values.get(operand)
                    if found is None:
                        if isinstance(operand, MetadataOperand) or (
                            isinstance(operand, Instruction) and operand.block in values
                        ):
                            waits = True
                        else:
                            found = self.value(operand)
                    if found is not None:
                        operands.append(found)
                made = old.copy([] if waits else operands)
                if waits:
                    unfinished.append((old, made))
                self.adapt(made)
                copy.insert(made)
                values[old] = made
                old = old.next
        for original, made in unfinished:
            self._finish(original, made)
        return copies

    def _finish(self, old: Instruction, made: Instruction) -> None:
        """Fills in what may refer to an instruction that was copied later."""
        for operand in old.operands:
            made.add_operand(self.value(operand))
        if old.opcode == op.PHI:
            made.incoming = [self.block(block) for block in old.incoming]
        if old.records is not None:
            made.records = self.debug_records(old.records)

    def debug_records(self, old: list[DebugRecord]) -> list[DebugRecord] | None:
        return [
            DebugRecord(record.kind, [self.metadata(item) for item in record.operands], self.node(record.location))
            for record in old
        ]


class ModuleCloner(Cloner):
    """Copies globals into another module that shares the source's types and plain constants.

    A global is declared on first need, by `declare`, and then waits in `pending` for `finish` to give it its contents.
    """

    def __init__(self, target: Module) -> None:
        super().__init__()
        self.target = target
        self.pending: list[tuple[GlobalValue, GlobalValue]] = []
        self._nodes: dict[MDNode, MDNode] = {}
        self._unfilled: list[MDNode] = []

    def type(self, old: Type) -> Type:
        return old

    def attributes(self, old: AttributeList) -> AttributeList:
        return old

    def space_of(self, old: GlobalValue) -> int:
        return old.type.space

    def value(self, old: Value) -> Value:
        found = self.values.get(old)
        if found is not None:
            return found
        if isinstance(old, GlobalValue):
            found = self.declare(old)
        elif isinstance(old, Constant):
            found = self.constant(old)
        elif isinstance(old, Block):  # in a blockaddress, before its function is copied
            found = Block(old.function, old.name)
        else:
            return super().value(old)
        self.values[old] = found
        return found

    def constant(self, old: Constant) -> Constant:
        return self._rebuild(old) if old.tracked else old

    def _rebuild(self, old: Constant) -> Constant:
        constants, type = self.target.constants, self.type(old.type)
        operands = [self.value(operand) for operand in old.operands]
        if isinstance(old, ConstantExpr):
            return constants.expression(old.opcode, type, operands, old.flags, self.type(old.source_type), old.inrange)
        return constants.aggregate(type, [as_constant(operand) for operand in operands])

    def location(self, old: Location) -> Location:
        return old if old.debug is None else old.with_debug(self.node(old.debug))

    def node(self, old: MDNode) -> MDNode:
        found = self._nodes.get(old)
        if found is None:
            found = self._nodes[old] = old.copy()
            self._unfilled.append(found)
        return found

    def declare(self, old: GlobalValue) -> GlobalValue:
        """The global that stands for `old`."""
        return self.add_like(old, old.name)

    def add_like(self, old: GlobalValue, name: str) -> GlobalValue:
        """Adds a global like `old`, to be given its contents by `finish`."""
        target, type, space = self.target, self.type(old.value_type), self.space_of(old)
        made: GlobalValue
        if isinstance(old, Function):
            made = Function(target, name, type, space)
            made.convention, made.attributes, made.roles = old.convention, self.attributes(old.attributes), old.roles
        elif isinstance(old, GlobalVariable):
            made = GlobalVariable(target, name, type, space)
            made.is_constant, made.attributes = old.is_constant, old.attributes
        else:
            made = GlobalAlias(target, name, type, space)
            made.is_ifunc = isinstance(old, GlobalAlias) and old.is_ifunc
        made.linkage, made.align, made.loc, made.properties = old.linkage, old.align, old.loc, old.properties.copy()
        if old.comdat is not None:
            made.comdat = target.comdats.setdefault(old.comdat.name, Comdat(old.comdat.name, old.comdat.selection))
        target.add(made)
        self.pending.append((old, made))
        return made

    def copy_all(self, source: Module) -> None:
        for value in source.globals:
            self.value(value)
        for name, nodes in source.named_metadata.items():
            self.target.named_metadata[name] = [self.node(node) for node in nodes]
        self.finish()

    def finish(self) -> None:
        """Copies the contents of every pending global, and of all that they refer to."""
        done = 0
        while done < len(self.pending) or self._unfilled:
            if done < len(self.pending):
                self._fill(self.pending[done][0], self.pending[done][1])
                done += 1
            else:
                node = self._unfilled.pop()
                node.operands = [None if item is None else self.metadata(item) for item in node.operands]
        self.pending.clear()

    def _fill(self, old: GlobalValue, made: GlobalValue) -> None:
        if isinstance(old, Function) and isinstance(made, Function):
            old.load_body()
            for argument, copy in zip(old.arguments, made.arguments, strict=True):
                copy.name = argument.name
                self.values[argument] = copy
            blocks = old.blocks()
            promised = [(block, self.values[block]) for block in blocks if block in self.values]
            self.clone_blocks(blocks, made)
            for block, stand_in in promised:
                stand_in.replace_uses(self.values[block])
        for operand in old.operands:
            made.add_operand(self.value(operand))
        made.metadata = [(kind, self.node(node)) for kind, node in old.metadata]


class Importer(ModuleCloner):
    """Copies globals from an unrelated module, and so makes each type and constant anew."""

    def __init__(self, target: Module) -> None:
        super().__init__(target)
        self._types: dict[Type, Type] = {}

    def type(self, old: Type) -> Type:
        if old.kind <= types.VECTOR or old.kind == types.SPECIAL:
            return old
        found = self._types.get(old)
        if found is None:
            found = self._types[old] = self._import_type(old)
        return found

    def _import_type(self, old: Type) -> Type:
        table, fields = self.target.types, [self.type(field) for field in old.fields]
        if old.kind == types.ARRAY:
            return table.array(self.type(old.element), old.count)
        if old.kind == types.FUNCTION:
            return table.function(self.type(old.element), fields, old.variadic)
        if old.kind == types.TARGET:
            return table.target(old.name, fields, old.numbers)
        if not old.name:
            return table.struct(fields, old.packed)
        namesake = table.named.get(old.name)
        if namesake is not None and (
            old.opaque or (not namesake.opaque and namesake.fields == fields and namesake.packed == old.packed)
        ):
            return namesake
        made = table.new_struct(old.name)
        if not old.opaque:
            types.define_struct(made, fields, old.packed)
        return made

    def attributes(self, old: AttributeList) -> AttributeList:
        if not old.parameters:
            return old
        return AttributeList(old.function, old.result, [self._parameter(each) for each in old.parameters])

    def _parameter(self, old: Attributes) -> Attributes:
        items: dict[str, Argument] = {}
        for name, argument in old.items.items():
            items[name] = self.type(argument) if isinstance(argument, Type) else argument
        return Attributes(items)

    def constant(self, old: Constant) -> Constant:
        constants, type = self.target.constants, self.type(old.type)
        if isinstance(old, (ConstantAggregate, ConstantExpr)):
            return self._rebuild(old)
        if isinstance(old, ConstantInt):
            return constants.scalar_integer(type, old.value)
        if isinstance(old, ConstantFloat):
            return constants.float_bits(type, old.bits)
        if isinstance(old, ConstantBytes):
            return constants.string(old.data)
        return constants.undef(type, old.is_poison) if isinstance(old, Undef) else constants.zero(type)

    def adapt(self, made: Instruction) -> None:
        super().adapt(made)
        made.type, made.source_type = self.type(made.type), self.type(made.source_type)
        if made.site.attributes.parameters:
            made.site = made.site.with_attributes(self.attributes(made.site.attributes))


def copy_module(source: Module, own_types: bool = False) -> Module:
    """A copy that can be changed without touching the source. It shares the source's types unless `own_types`."""
    target = Module(source.name)
    target.source_filename, target.assembly = source.source_filename, source.assembly.copy()
    target.triple, target.layout = source.triple, DataLayout(source.layout.text, source.layout.implied)
    if not own_types:
        target.types = source.types.copy()
        target.constants = source.constants.copy(target.types)
    cloner = Importer(target) if own_types else ModuleCloner(target)
    cloner.copy_all(source)
    return target
