"""Values and their uses; instructions, and the blocks that hold them.

Read `operands` and `uses` freely, and change them only through the methods here, which keep the two in step.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, AttributeList, Attributes
from treadle.ir.metadata import NOWHERE, DebugRecord, Location, MDNode, MDValue, Metadata
from treadle.ir.types import LABEL, METADATA, PTR, VOID, Type

if TYPE_CHECKING:
    from treadle.ir.module import Function


@final
class Use:
    """Operand `index` of `user`. It is entry `slot` of that operand's `uses`, and so is removed in constant time."""

    __slots__ = ("index", "slot", "user")

    def __init__(self, user: Value, index: int) -> None:
        self.user = user
        self.index = index
        self.slot = 0

    def is_address(self) -> bool:
        """Whether it is the pointer that a load, store or atomic operation goes through."""
        opcode = self.user.opcode
        return op.touches_memory(opcode) and self.index == (1 if opcode == op.STORE else 0)


class Value:
    """Anything that can be an operand.

    Every value has an `opcode` (NONE unless it is an instruction or a constant expression), `operands` and `flags`,
    so a pattern is matched with no casts: `x.opcode == op.ADD and x.operands[1] is one`.
    """

    __slots__ = (
        "_first_use", "_later_uses", "_second_use", "flags", "handles", "name", "opcode", "operands", "source_type",
        "tracked", "type", "uses",
    )  # fmt: skip

    def __init__(self, type: Type, name: str = "") -> None:
        self.type = type
        self.name = name  # a hint for a local value: the printer makes it unique
        self.opcode: int = op.NONE
        self.flags = 0
        self.source_type = VOID
        self.operands: list[Value] = _NO_OPERANDS
        # The `Use` of each operand that needs one. Most values have two operands at most, and are spared a list.
        self._first_use: Use | None = None
        self._second_use: Use | None = None
        self._later_uses: list[Use] = _NO_USES
        self.uses: list[Use] = _NO_USES  # in no useful order, and always empty unless `tracked`
        self.tracked = True  # false for constants that hold no global
        self.handles: list[MDValue] | None = None

    @final
    def _use_at(self, index: int) -> Use:
        """Made on first need, since a plain constant needs none."""
        if index == 0:
            use = self._first_use
            if use is None:
                use = self._first_use = Use(self, 0)
            return use
        if index == 1:
            use = self._second_use
            if use is None:
                use = self._second_use = Use(self, 1)
            return use
        if self._later_uses is _NO_USES:
            self._later_uses = [Use(self, 2)]
        later = self._later_uses
        while len(later) < index - 1:
            later.append(Use(self, len(later) + 2))
        return later[index - 2]

    @final
    def add_operand(self, value: Value) -> None:
        if self.operands is _NO_OPERANDS:
            self.operands = []
        if value.tracked:
            _link(value, self._use_at(len(self.operands)))
        self.operands.append(value)

    @final
    def set_operand(self, index: int, value: Value) -> None:
        old = self.operands[index]
        use = self._use_at(index if index >= 0 else index + len(self.operands))
        if old.tracked:
            _unlink(old, use)
        self.operands[index] = value
        if value.tracked:
            _link(value, use)

    def remove_operand(self, index: int) -> None:
        """Removes an operand in constant time: the last one takes its place."""
        if index != len(self.operands) - 1:
            self.set_operand(index, self.operands[-1])
        last = self.operands.pop()
        if last.tracked:
            _unlink(last, self._use_at(len(self.operands)))

    @final
    def drop_operands(self) -> None:
        operands = self.operands
        for index in range(len(operands) - 1, -1, -1):
            operand = operands[index]
            if operand.tracked:
                _unlink(operand, self._use_at(index))
        operands.clear()
        self._forget_own_uses()

    @final
    def _forget_own_uses(self) -> None:
        """Each refers back to this value, which would keep it alive until the collector came."""
        self._first_use = self._second_use = None
        self._later_uses = _NO_USES

    def users(self) -> list[Instruction]:
        """A snapshot of the instructions that use this value, one entry for each use."""
        found: list[Instruction] = []
        for use in self.uses:
            user = use.user
            if isinstance(user, Instruction):
                found.append(user)
        return found

    def uses_through_offsets(self) -> list[Use]:
        """The final uses of a pointer, and of those that getelementptr and addrspacecast make from it."""
        found: list[Use] = []
        pointers: list[Value] = [self]
        for pointer in pointers:  # which grows meanwhile
            for use in pointer.uses:
                if use.user.opcode == op.GEP or use.user.opcode == op.ADDRSPACECAST:
                    pointers.append(use.user)
                else:
                    found.append(use)
        return found

    @final
    def replace_uses(self, new: Value) -> None:
        """Makes everything that refers to this value, metadata included, refer to `new`."""
        if new is self:
            return
        for use in self.uses:
            use.user.operands[use.index] = new
            if new.tracked:
                _link(new, use)
        self.uses.clear()
        if self.handles is not None:
            for handle in self.handles:
                handle.follow(new)
            self.handles = None

    @final
    def forget_links(self) -> None:
        """Only for a value that dies together with all its operands and users, which are not told."""
        self.operands, self.uses, self.handles = _NO_OPERANDS, _NO_USES, None
        self._forget_own_uses()

    @final
    def release(self) -> None:
        """Cuts a value that is being deleted loose from its operands and from metadata."""
        self.drop_operands()
        if self.handles is not None:
            for handle in self.handles:
                handle.value = None
            self.handles = None


# Most values have no operands, or no uses. They share these, and get lists of their own on the first addition.
_NO_OPERANDS: Final[list[Value]] = []
_NO_USES: Final[list[Use]] = []


def _link(value: Value, use: Use) -> None:
    use.slot = len(value.uses)
    if value.uses is _NO_USES:
        value.uses = [use]
    else:
        value.uses.append(use)
    if isinstance(value, Block):
        value.function.cfg_changed()


def _unlink(value: Value, use: Use) -> None:
    last = value.uses.pop()
    if last is not use:
        last.slot = use.slot
        value.uses[use.slot] = last
    if isinstance(value, Block):
        value.function.cfg_changed()


@final
class Argument(Value):
    __slots__ = ("function", "index")

    def __init__(self, type: Type, function: Function, index: int) -> None:
        super().__init__(type)
        self.function = function
        self.index = index

    @property
    def attributes(self) -> Attributes:
        return self.function.attributes.parameter(self.index)


@final
class MetadataOperand(Value):
    """Metadata as the argument of a call."""

    __slots__ = ("metadata",)

    def __init__(self, metadata: Metadata) -> None:
        super().__init__(METADATA)
        self.metadata = metadata
        self.tracked = False


@final
class InlineAsm(Value):
    """The callee of an inline-assembly call. `options` are among sideeffect, alignstack, inteldialect and unwind."""

    __slots__ = ("constraints", "options", "template")

    def __init__(self, template: str, constraints: str, options: list[str]) -> None:
        super().__init__(PTR)
        self.template = template
        self.constraints = constraints
        self.options = options
        self.tracked = False


class Atomicity:
    """How an access or a fence is ordered. `scope` is empty for the whole system. Immutable."""

    __slots__ = ("failure", "ordering", "scope")

    def __init__(self, ordering: int, scope: str = "", failure: int = 0) -> None:
        self.ordering = ordering
        self.scope = scope
        self.failure = failure  # the ordering of a cmpxchg that fails


@final
class CallSite:
    """What a call says besides its operands. Immutable."""

    __slots__ = ("attributes", "bundles", "convention", "trailing")

    def __init__(
        self,
        attributes: AttributeList,
        convention: str = "",
        bundles: list[tuple[str, int]] | None = None,
        targets: int = 0,
    ) -> None:
        self.attributes = attributes
        self.convention = convention  # empty for C's
        self.bundles: list[tuple[str, int]] = [] if bundles is None else bundles  # tags, and their operand counts
        self.trailing = 1 + targets  # how many operands follow the arguments
        for bundle in self.bundles:
            self.trailing += bundle[1]

    def with_attributes(self, attributes: AttributeList) -> CallSite:
        site = CallSite(attributes, self.convention, self.bundles)
        site.trailing = self.trailing
        return site


PLAIN_CALL: Final = CallSite(NO_ATTRIBUTE_LIST)
_NO_BLOCKS: Final[list[Block]] = []
_NO_INDICES: Final[list[int]] = []


@final
class Instruction(Value):
    """Every instruction. `opcodes` says which operands and fields each opcode has; `Builder` makes valid ones."""

    __slots__ = (
        "_order", "align", "atomic", "incoming", "indices", "is_marked", "loc", "metadata", "next", "parent",
        "predicate", "previous", "records", "site",
    )  # fmt: skip

    def __init__(self, opcode: int, type: Type, operands: list[Value], loc: Location = NOWHERE) -> None:
        super().__init__(type)
        self.opcode = opcode
        self.operands = operands.copy()
        self.loc = loc
        self.parent: Block | None = None  # None before insertion and after erasure
        self.previous: Instruction | None = None
        self.next: Instruction | None = None
        self.predicate = 0
        self.align = 0
        self.atomic: Atomicity | None = None
        self.site = PLAIN_CALL
        self.incoming: list[Block] = [] if opcode == op.PHI else _NO_BLOCKS
        self.indices = _NO_INDICES  # shared between copies: assign a new list to change it
        self.metadata: dict[str, MDNode] | None = None  # all but `!dbg`; shared, so never changed in place
        self.records: list[DebugRecord] | None = None  # those that come just before this instruction
        self._order = 0
        self.is_marked = False  # for a pass's own use: it must set this before it reads it
        for index in range(len(operands)):
            operand = operands[index]
            if operand.tracked:
                _link(operand, self._use_at(index))

    @property
    def block(self) -> Block:
        parent = self.parent
        assert parent is not None, "the instruction is in no block"
        return parent

    def attachment(self, kind: str) -> MDNode | None:
        return None if self.metadata is None else self.metadata.get(kind)

    def attach(self, kind: str, node: MDNode) -> None:
        self.metadata = {kind: node} if self.metadata is None else {**self.metadata, kind: node}

    def drop_attachment(self, kind: str) -> MDNode | None:
        found = self.attachment(kind)
        if found is not None and self.metadata is not None:
            self.metadata = {key: node for key, node in self.metadata.items() if key != kind} or None
        return found

    def is_plain_access(self) -> bool:
        """Whether a load or store is neither volatile nor atomic."""
        return self.atomic is None and not self.flags & op.VOLATILE

    @property
    def address(self) -> Value:
        """The pointer that a load, store or atomic operation goes through."""
        return self.operands[1 if self.opcode == op.STORE else 0]

    def set_address(self, pointer: Value) -> None:
        self.set_operand(1 if self.opcode == op.STORE else 0, pointer)

    @property
    def callee(self) -> Value:
        return self.operands[-1]

    def arguments(self) -> list[Value]:
        return self.operands[: len(self.operands) - self.site.trailing]

    def add_incoming(self, value: Value, block: Block) -> None:
        self.add_operand(value)
        self.incoming.append(block)

    def remove_incoming(self, index: int) -> None:
        """Removes a phi's entry: the last one takes its place."""
        self.remove_operand(index)
        self.incoming[index] = self.incoming[-1]
        self.incoming.pop()

    def value_from(self, block: Block) -> Value:
        return self.operands[self.incoming.index(block)]

    def comes_before(self, other: Instruction) -> bool:
        """The order of two instructions of one block. The first query after an insertion renumbers the block."""
        block = self.block
        if not block._numbered:
            at, count = block.first, 0
            while at is not None:
                at._order = count
                at, count = at.next, count + 1
            block._numbered = True
        return self._order < other._order

    def copy(self, operands: list[Value]) -> Instruction:
        """The same instruction on other operands, in no block and without debug records."""
        made = Instruction(self.opcode, self.type, operands, self.loc)
        made.name = self.name
        made.flags = self.flags
        made.source_type = self.source_type
        made.predicate = self.predicate
        made.align = self.align
        made.atomic = self.atomic
        made.site = self.site
        made.indices = self.indices
        if self.opcode == op.PHI:
            made.incoming = self.incoming.copy()
        made.metadata = self.metadata
        return made

    def detach(self) -> None:
        """Takes the instruction out of its block, to be inserted elsewhere. Its debug records stay behind."""
        block, previous, following = self.block, self.previous, self.next
        if previous is None:
            block.first = following
        else:
            previous.next = following
        if following is None:
            block.last = previous
            block.function.cfg_changed()
        else:
            following.previous = previous
            if self.records is not None:
                following.records = self.records + (following.records or [])
        self.parent = self.previous = self.next = None
        self.records = None

    def move_before(self, other: Instruction) -> None:
        self.detach()
        other.block.insert(self, other)

    def erase(self) -> None:
        """Deletes the instruction. Whatever still uses it must be erased too. Read `next` first."""
        self.detach()
        self.release()

    def replace_with(self, new: Value) -> None:
        """Gives all uses to `new`, and erases this instruction. A new instruction inherits the name and location."""
        if isinstance(new, Instruction):
            if not new.name and new.type is not VOID:
                new.name = self.name
            if new.loc is NOWHERE:
                new.loc = self.loc
        self.replace_uses(new)
        self.erase()


@final
class Block(Value):
    """A basic block. Its uses are the terminators that branch to it; phis name it in `incoming`, which is no use."""

    __slots__ = ("_numbered", "first", "function", "last", "next", "number", "placed", "previous")

    def __init__(self, function: Function, name: str = "") -> None:
        super().__init__(LABEL, name)
        self.function = function
        self.placed = False  # whether it is in the function's list
        self.previous: Block | None = None
        self.next: Block | None = None
        self.first: Instruction | None = None
        self.last: Instruction | None = None
        self.number = -1  # belongs to `analysis.dominators`
        self._numbered = False

    @property
    def terminator(self) -> Instruction:
        last = self.last
        assert last is not None, "the block is empty"
        return last

    def instructions(self) -> list[Instruction]:
        """A snapshot, so the block may be changed while it is walked."""
        found: list[Instruction] = []
        at = self.first
        while at is not None:
            found.append(at)
            at = at.next
        return found

    def phis(self) -> list[Instruction]:
        found: list[Instruction] = []
        at = self.first
        while at is not None and at.opcode == op.PHI:
            found.append(at)
            at = at.next
        return found

    def first_non_phi(self) -> Instruction:
        at = self.first
        while at is not None and at.opcode == op.PHI:
            at = at.next
        assert at is not None, "the block has no terminator"
        return at

    def successors(self) -> list[Block]:
        """One entry for each edge, in operand order."""
        found: list[Block] = []
        for operand in self.terminator.operands:
            if isinstance(operand, Block):
                found.append(operand)
        return found

    def predecessors(self) -> list[Block]:
        """One entry for each edge."""
        found: list[Block] = []
        for use in self.uses:
            user = use.user
            if isinstance(user, Instruction) and user.parent is not None:
                found.append(user.parent)
        return found

    def is_address_taken(self) -> bool:
        return any(use.user.opcode == op.BLOCK_ADDRESS for use in self.uses)

    def insert(self, instruction: Instruction, before: Instruction | None = None) -> None:
        """Puts a detached instruction before another, or at the end."""
        previous = self.last if before is None else before.previous
        instruction.parent = self
        instruction.previous = previous
        instruction.next = before
        if previous is None:
            self.first = instruction
        else:
            previous.next = instruction
        if before is None:
            self.last = instruction
            if op.is_terminator(instruction.opcode):
                self.function.cfg_changed()
        else:
            before.previous = instruction
        self._numbered = False

    def take_from(self, start: Instruction) -> None:
        """Moves `start` and all that follows it in its block to the end of this one, with their debug records."""
        source, previous = start.block, start.previous
        at: Instruction | None = start
        while at is not None:
            following = at.next
            self.insert(at)
            at = following
        source.last = previous
        if previous is None:
            source.first = None
        else:
            previous.next = None

    def split(self, at: Instruction, name: str = "") -> Block:
        """Moves `at` and all after it to a new block, which this one then branches to."""
        rest = self.function.add_block(name, self.next)
        rest.take_from(at)
        for successor in dict.fromkeys(rest.successors()):
            successor.rename_predecessor(self, rest)
        self.insert(Instruction(op.BR, VOID, [rest], at.loc))
        return rest

    def rename_predecessor(self, old: Block, new: Block) -> None:
        """Makes the phis take from `new` what they took from `old`."""
        for phi in self.phis():
            incoming = phi.incoming
            for index in range(len(incoming)):
                if incoming[index] is old:
                    incoming[index] = new

    def forget_edge(self, predecessor: Block) -> None:
        """Removes the phis' entries for one edge from `predecessor`."""
        for phi in self.phis():
            phi.remove_incoming(phi.incoming.index(predecessor))

    def erase(self) -> None:
        """Deletes the block and what it holds. The phis of its successors are the caller's to mend."""
        at = self.first
        while at is not None:
            at.release()
            at.parent = at.previous = None
            at = at.next
        self.first = self.last = None
        self.function.unplace(self)
