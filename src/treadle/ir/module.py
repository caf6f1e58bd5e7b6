"""Modules, and the globals that they hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, final

from treadle.errors import InvalidIRError
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, NO_ATTRIBUTES
from treadle.ir.constants import Constant, ConstantTable, as_constant
from treadle.ir.intrinsic_index import find_intrinsic, instantiate
from treadle.ir.intrinsics import Intrinsic
from treadle.ir.layout import DataLayout
from treadle.ir.metadata import NOWHERE, MDNode
from treadle.ir.triples import default_layout
from treadle.ir.types import Type, TypeTable
from treadle.ir.values import Argument, Block, Instruction, Value

LINKAGES: Final = (
    "external private internal available_externally linkonce linkonce_odr weak weak_odr common appending extern_weak"
).split()
KERNEL_CONVENTIONS: Final = ("ptx_kernel", "spir_kernel", "amdgpu_kernel")


class Comdat:
    __slots__ = ("name", "selection")

    def __init__(self, name: str, selection: str = "any") -> None:
        self.name = name
        self.selection = selection


class GlobalValue(Constant):
    """A function, variable, alias or ifunc. As a value it is a pointer; `value_type` is what lies there."""

    __slots__ = ("align", "comdat", "linkage", "loc", "metadata", "module", "properties", "value_type")

    def __init__(self, module: Module, name: str, value_type: Type, space: int) -> None:
        super().__init__(types.pointer(space))
        self.tracked = True
        self.name = name  # empty for a numbered one; change it with `Module.rename`
        self.module = module
        self.value_type = value_type
        self.linkage = "external"
        self.align = 0
        self.comdat: Comdat | None = None
        self.metadata: list[tuple[str, MDNode]] = []
        self.loc = NOWHERE
        # What passes seldom look at, as LLVM spells it. These hold their keyword: "preemption" (dso_local),
        # "visibility", "dll", "thread_local", "unnamed_addr". These hold a string: "section", "partition",
        # "code_model", "gc". Any other key is a keyword that stands alone, such as "externally_initialized".
        self.properties: dict[str, str] = {}

    @property
    def is_declaration(self) -> bool:
        return not self.operands

    @property
    def is_emitted(self) -> bool:
        """Whether this module's code or data holds its definition."""
        return not self.is_declaration and self.linkage != "available_externally"

    @property
    def is_local(self) -> bool:
        """Whether only this module can refer to it."""
        return self.linkage == "internal" or self.linkage == "private"

    @property
    def is_discardable(self) -> bool:
        """Whether the definition may be dropped once nothing in the module refers to it."""
        return self.is_local or self.linkage in ("linkonce", "linkonce_odr", "available_externally")

    @property
    def is_interposable(self) -> bool:
        """Whether a linker may put a definition with another meaning in its place."""
        return self.linkage in ("weak", "linkonce", "common", "extern_weak")

    def attachment(self, kind: str) -> MDNode | None:
        for key, node in self.metadata:
            if key == kind:
                return node
        return None

    def __str__(self) -> str:
        return "@" + (types.spell_name(self.name) if self.name else "<unnamed>")


@final
class GlobalVariable(GlobalValue):
    __slots__ = ("attributes", "is_constant")

    def __init__(self, module: Module, name: str, value_type: Type, space: int = 0) -> None:
        super().__init__(module, name, value_type, space)
        self.is_constant = False
        self.attributes = NO_ATTRIBUTES

    @property
    def initializer(self) -> Constant | None:
        return as_constant(self.operands[0]) if self.operands else None

    def set_initializer(self, initializer: Constant | None) -> None:
        self.drop_operands()
        if initializer is not None:
            self.add_operand(initializer)

    def known_contents(self) -> Constant | None:
        """The initializer, if the variable is certain to hold it for ever."""
        fixed = self.is_constant and not self.is_interposable and "externally_initialized" not in self.properties
        return self.initializer if fixed else None


class GlobalAlias(GlobalValue):
    """An alias of its one operand or, if `is_ifunc`, the function that its operand resolves."""

    __slots__ = ("is_ifunc",)

    def __init__(self, module: Module, name: str, value_type: Type, space: int = 0) -> None:
        super().__init__(module, name, value_type, space)
        self.is_ifunc = False


@final
class Function(GlobalValue):
    """`roles` says what each operand is: "prefix", "prologue" or "personality"."""

    __slots__ = ("arguments", "attributes", "cfg_facts", "convention", "first", "intrinsic", "last", "loader", "roles")

    def __init__(self, module: Module, name: str, value_type: Type, space: int = 0) -> None:
        super().__init__(module, name, value_type, space)
        self.convention = ""  # as LLVM spells it, and empty for C's
        self.attributes = NO_ATTRIBUTE_LIST
        self.roles: list[str] = []
        self.intrinsic: Intrinsic | None = find_intrinsic(name)
        self.first: Block | None = None
        self.last: Block | None = None
        self.loader: Callable[[], None] | None = None  # reads a body that is still in its file
        self.cfg_facts: dict[str, object] | None = None  # analyses that hold until a block or an edge changes
        self.arguments: list[Argument] = []
        for index, parameter in enumerate(value_type.fields):
            self.arguments.append(Argument(parameter, self, index))

    @property
    def is_declaration(self) -> bool:
        return self.first is None and self.loader is None

    @property
    def is_kernel(self) -> bool:
        return self.convention in KERNEL_CONVENTIONS

    @property
    def result_type(self) -> Type:
        return self.value_type.element

    @property
    def entry(self) -> Block:
        first = self.first
        assert first is not None, "the function has no body"
        return first

    def has_attribute(self, name: str) -> bool:
        return self.attributes.function.has(name)

    def add_attribute(self, name: str, text: str | None = None) -> None:
        self.attributes = self.attributes.with_function(self.attributes.function.adding(name, text))

    def drop_attribute(self, name: str) -> None:
        self.attributes = self.attributes.with_function(self.attributes.function.without(name))

    def mend_signature(self) -> None:
        """After its arguments have changed. It may now reach other memory through them."""
        self.value_type = self.module.types.function(self.result_type, [each.type for each in self.arguments])
        self.drop_attribute("memory")

    def is_address_taken(self) -> bool:
        """Whether anything uses it but as a callee, of any type."""
        for use in self.uses:
            if not op.is_call(use.user.opcode) or use.index != len(use.user.operands) - 1:
                return True
        return False

    def is_only_called(self) -> bool:
        """Whether every use is a direct call at its own type, so that nothing has its address."""
        return not self.is_address_taken() and all(called_function(use.user) is self for use in self.uses)

    def load_body(self) -> None:
        loader, self.loader = self.loader, None
        if loader is not None:
            loader()

    def cfg_changed(self) -> None:
        self.cfg_facts = None

    def blocks(self) -> list[Block]:
        """A snapshot, in layout order."""
        found: list[Block] = []
        at = self.first
        while at is not None:
            found.append(at)
            at = at.next
        return found

    def instructions(self) -> list[Instruction]:
        """A snapshot, in layout order. One that has since been erased has no `parent`."""
        found: list[Instruction] = []
        block = self.first
        while block is not None:
            at = block.first
            while at is not None:
                found.append(at)
                at = at.next
            block = block.next
        return found

    def add_block(self, name: str = "", before: Block | None = None) -> Block:
        block = Block(self, name)
        self.place(block, before)
        return block

    def place(self, block: Block, before: Block | None = None) -> None:
        """Puts or moves a block before another, or at the end."""
        if block.placed:
            block.function.unplace(block)
        previous = self.last if before is None else before.previous
        block.function, block.placed, block.previous, block.next = self, True, previous, before
        if previous is None:
            self.first = block
        else:
            previous.next = block
        if before is None:
            self.last = block
        else:
            before.previous = block
        self.cfg_changed()

    def unplace(self, block: Block) -> None:
        previous, following = block.previous, block.next
        if previous is None:
            self.first = following
        else:
            previous.next = following
        if following is None:
            self.last = previous
        else:
            following.previous = previous
        block.placed = False
        block.previous = block.next = None
        self.cfg_changed()

    def dispose(self) -> None:
        for block in self.blocks():
            inst = block.first
            while inst is not None:
                following = inst.next
                inst.forget_links()
                inst.parent = inst.previous = inst.next = None
                inst = following
            block.forget_links()
            block.first = block.last = None
            block.previous = block.next = None
        for argument in self.arguments:
            argument.forget_links()
        self.first = self.last = None
        self.arguments, self.cfg_facts = [], None

    def drop_body(self) -> None:
        self.loader = None
        for block in self.blocks():
            block.erase()


@final
class Module:
    """A unit of IR. `globals` is an ordered set, and `symbols` finds the named ones."""

    def __init__(self, name: str = "") -> None:
        self.name = name  # of the file that it was read from
        self.source_filename = ""
        self.triple = ""
        self.layout = DataLayout()
        self.assembly: list[str] = []  # the lines of `module asm`
        self.types = TypeTable()
        self.constants = ConstantTable(self.types)
        self.globals: dict[GlobalValue, None] = {}
        self.symbols: dict[str, GlobalValue] = {}
        self.comdats: dict[str, Comdat] = {}
        self.named_metadata: dict[str, list[MDNode]] = {}
        # Whether it is as a reader verified it. Any method that changes it, or hands out a part of it, clears this.
        self.is_untouched = False

    def dispose(self) -> None:
        """Frees a module that nothing will use again, by cutting its cycles, which takes the collector far longer."""
        for value in self.globals:
            if isinstance(value, Function):
                value.dispose()
            value.forget_links()
        self.constants.dispose()
        self.globals, self.symbols = {}, {}

    def set_target(self, triple: str, layout: str = "") -> None:
        """Sets the triple, and the layout, which is the triple's own unless one is given."""
        self.triple, self.is_untouched = triple, False
        self.layout = DataLayout(layout) if layout else default_layout(triple)

    def functions(self) -> list[Function]:
        self.is_untouched = False
        return [value for value in self.globals if isinstance(value, Function)]

    def definitions(self) -> list[Function]:
        """The functions whose bodies are here."""
        self.is_untouched = False
        return [value for value in self.globals if isinstance(value, Function) and value.first is not None]

    def instructions(self) -> list[Instruction]:
        """A snapshot of those of every definition."""
        return [inst for function in self.definitions() for inst in function.instructions()]

    def variables(self) -> list[GlobalVariable]:
        self.is_untouched = False
        return [value for value in self.globals if isinstance(value, GlobalVariable)]

    def aliases(self) -> list[GlobalAlias]:
        self.is_untouched = False
        return [value for value in self.globals if isinstance(value, GlobalAlias)]

    def function(self, name: str) -> Function | None:
        self.is_untouched = False
        found = self.symbols.get(name)
        return found if isinstance(found, Function) else None

    def free_name(self, name: str) -> str:
        """`name`, with a suffix if it is taken."""
        free, number = name, len(self.symbols)
        while free in self.symbols:
            free, number = f"{name}.{number}", number + 1
        return free

    def add(self, value: GlobalValue) -> None:
        self._claim(value, value.name)
        self.globals[value] = None

    def rename(self, value: GlobalValue, name: str) -> None:
        old = value.name
        if name != old:
            self._claim(value, name)
            self.symbols.pop(old, None)
            if isinstance(value, Function):
                value.intrinsic = find_intrinsic(name)

    def _claim(self, value: GlobalValue, name: str) -> None:
        self.is_untouched = False
        if name and self.symbols.setdefault(name, value) is not value:
            raise InvalidIRError(f"@{types.spell_name(name)} is defined twice", value.loc.place())
        value.name = name

    def remove(self, value: GlobalValue) -> None:
        """Deletes a global. Whatever still uses it must be deleted too."""
        if isinstance(value, Function):
            value.drop_body()
        value.release()
        del self.globals[value]
        self.symbols.pop(value.name, None)

    def add_function(self, name: str, result: Type, parameters: list[Type], variadic: bool = False) -> Function:
        made = Function(self, name, self.types.function(result, parameters, variadic), self.layout.program_space)
        self.add(made)
        return made

    def add_variable(self, name: str, type: Type, space: int = 0, contents: Constant | None = None) -> GlobalVariable:
        made = GlobalVariable(self, name, type, space)
        made.set_initializer(contents)
        self.add(made)
        return made

    def intrinsic(self, name: str, overloads: list[Type]) -> Function:
        """Declares an intrinsic at these types, if it is not declared yet: `intrinsic("llvm.smax", [I32])`."""
        full_name, type = instantiate(name, overloads, self.types)
        return self.function(full_name) or self.add_function(full_name, type.element, type.fields, type.variadic)

    def flag(self, name: str) -> Value | None:
        """The value of an entry of `!llvm.module.flags`."""
        for node in self.named_metadata.get("llvm.module.flags", []):
            if node.string_at(1) == name:
                return node.value_at(2)
        return None


def called_function(call: Value) -> Function | None:
    """The function that a call calls directly, and at its own type. None for any other value."""
    if not op.is_call(call.opcode):
        return None
    callee = call.operands[-1]
    return callee if isinstance(callee, Function) and callee.value_type is call.source_type else None


def intrinsic_of(call: Value) -> Intrinsic | None:
    callee = called_function(call)
    return None if callee is None else callee.intrinsic


def intrinsic_name(call: Value) -> str:
    """The name, without type suffixes, of the known intrinsic that a value calls; otherwise ""."""
    intrinsic = intrinsic_of(call)
    return "" if intrinsic is None else intrinsic.name
