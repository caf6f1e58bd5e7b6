"""Declares a module's functions, makes kernels of its entry points, and has the bodies read."""

from __future__ import annotations

from treadle.formats.spirv.binary import Operation
from treadle.formats.spirv.grammar import table
from treadle.formats.spirv.operators import DO_NOT_INLINE, INLINE, NO_MEMORY, ONLY_READS, PARAMETER_ATTRIBUTES
from treadle.formats.spirv.reader.bodies import BodyReader, is_debug_info
from treadle.formats.spirv.reader.declarations import Declarations
from treadle.formats.spirv.reader.ids import Ids
from treadle.formats.spirv.reader.kernels import describe_arguments
from treadle.formats.spirv.reader.lines import LineTable
from treadle.ir import types
from treadle.ir.attributes import Argument, AttributeList, Attributes
from treadle.ir.builder import Builder
from treadle.ir.module import Function
from treadle.ir.types import VOID, Type


class _Definition:
    """The instructions of one function."""

    def __init__(self, head: Operation) -> None:
        self.head = head
        self.parameters: list[Operation] = []
        self.body: list[Operation] = []
        self.entry_names: list[str] = []
        self.is_kernel = False  # otherwise each entry point is a kernel that calls it

    def has_blocks(self) -> bool:
        return any(operation.row.name == "Label" for operation in self.body)


class Functions:
    def __init__(self, ids: Ids, declarations: Declarations, entries: list[Operation]) -> None:
        self.ids = ids
        self.declarations = declarations
        self.entries = entries
        self.definitions: dict[int, _Definition] = {}
        self.calls: dict[int, int] = {}
        self.kernels: dict[int, list[Function]] = {}  # by the function that OpEntryPoint names

    def read(self, operations: list[Operation]) -> None:
        ids, lines = self.ids, LineTable(self.ids.module)
        self._cut(operations)
        wrappers = self._find_kernels()
        functions = [self._declare(definition) for definition in self.definitions.values()]
        for wrapper, inner in wrappers.items():
            ids.values[wrapper], self.kernels[wrapper] = ids.values[inner], self.kernels[inner]
        for function, definition in zip(functions, self.definitions.values(), strict=True):
            for argument, parameter in zip(function.arguments, definition.parameters, strict=True):
                ids.values[parameter.result] = argument
            if definition.has_blocks():
                BodyReader(ids, function, lines).read(definition.body)
            for parameter in definition.parameters:
                del ids.values[parameter.result]

    def _cut(self, operations: list[Operation]) -> None:
        current: _Definition | None = None
        for operation in operations:
            name = operation.row.name
            if current is None:
                if name == "Function":
                    current = self.definitions[operation.result] = _Definition(operation)
                elif name not in ("Line", "NoLine", "Nop") and not is_debug_info(self.ids, operation):
                    raise operation.error("it cannot stand between functions")
            elif name == "FunctionEnd":
                current = None
            elif name == "FunctionParameter":
                current.parameters.append(operation)
            else:
                current.body.append(operation)
                if name == "FunctionCall":
                    self.calls[operation.words[0]] = self.calls.get(operation.words[0], 0) + 1
        if current is not None:
            raise current.head.error("it has no OpFunctionEnd: the module is cut short")

    def _find_kernels(self) -> dict[int, int]:
        """llvm-spirv wraps each kernel in an entry point of the same name. Such a pair becomes one function again."""
        ids, wrappers, names = self.ids, dict[int, int](), set[str]()
        for entry in self.entries:
            name, own = entry.string(2)[0], self.definitions.get(entry.words[1])
            if not name or name in names or own is None or not own.has_blocks():
                raise entry.error(f"the name '{name}' is empty or given twice, or the function has no body")
            names.add(name)
            own.entry_names.append(name)
        for id, own in list(self.definitions.items()):
            inner = self._wrapped(own) if own.entry_names and id not in self.calls else 0
            callee = self.definitions.get(inner)
            is_free = callee is not None and callee.has_blocks() and not callee.entry_names
            if callee is not None and is_free and self.calls[inner] == 1 and [self._name_of(inner)] == own.entry_names:
                wrappers[id], callee.entry_names = inner, own.entry_names
                del self.definitions[id], self.calls[inner]
        for id, own in self.definitions.items():
            is_one = len(own.entry_names) == 1 and id not in self.calls
            own.is_kernel = is_one and self._name_of(id) in ("", own.entry_names[0])
            if ids.linkage(id)[0] in names:  # the kernel has the better claim to the name
                del ids.decorations[id]["LinkageAttributes"]
        return wrappers

    def _name_of(self, id: int) -> str:
        return self.ids.linkage(id)[0] or self.ids.names.get(id, "")

    def _wrapped(self, definition: _Definition) -> int:
        """The function to which this one only hands its parameters, or 0."""
        body = [each for each in definition.body if "Line" not in each.row.name and not is_debug_info(self.ids, each)]
        if [each.row.name for each in body] != ["Label", "FunctionCall", "Return"]:
            return 0
        return body[1].words[0] if body[1].words[1:] == [each.result for each in definition.parameters] else 0

    def _declare(self, definition: _Definition) -> Function:
        ids, head, module = self.ids, definition.head, self.ids.module
        signature = ids.type(head, head.words[1])
        given = [ids.type(parameter, parameter.type) for parameter in definition.parameters]
        if (
            signature.kind != types.FUNCTION
            or signature.element is not ids.type(head, head.type)
            or signature.fields != given
        ):
            raise head.error("its result and parameters do not fit its type")
        if definition.has_blocks() == (ids.linkage(head.result)[1] == "Import"):
            raise head.error("a function must either have a body or be imported")
        if table("FunctionControl").rows_of(head.words[0]) is None:
            raise head.refusal(f"the function control {head.words[0]:#x}")
        function = Function(module, "", signature)
        ids.values[head.result] = function
        self.declarations.place(function, head)
        for argument, parameter in zip(function.arguments, definition.parameters, strict=True):
            argument.name = ids.names.get(parameter.result, "")
        parameters = [self._attributes(each, given[at]) for at, each in enumerate(definition.parameters)]
        result = self._attributes(head, signature.element) if signature.element.is_int else Attributes({})
        function.attributes = AttributeList(_control(head.words[0]), result, parameters)
        function.convention = "" if function.name.startswith("llvm.") else "spir_func"
        self.kernels[head.result] = [self._kernel(definition, function, name) for name in definition.entry_names]
        return function

    def _kernel(self, definition: _Definition, function: Function, name: str) -> Function:
        module, kernel = function.module, function
        if function.result_type is not VOID or name in module.symbols:
            raise definition.head.error("an entry point must give no result, and have a name of its own")
        if not definition.is_kernel:
            kernel = module.add_function("", VOID, function.value_type.fields)
            kernel.attributes, kernel.loc = function.attributes, function.loc
            make = Builder(kernel.add_block())
            make.loc = function.loc
            make.call(function, list(kernel.arguments))
            make.ret()
        module.rename(kernel, name)
        kernel.linkage, kernel.convention = "external", "spir_kernel"
        describe_arguments(self.ids, kernel, definition.parameters)
        return kernel

    def _attributes(self, operation: Operation, type: Type) -> Attributes:
        ids, id = self.ids, operation.result
        items: dict[str, Argument] = {}
        for decoration, name in PARAMETER_ATTRIBUTES.items():
            if ids.decoration(id, decoration) is not None and (type.is_int if "ext" in name else type.is_pointer):
                is_typed = name == "byval" or name == "sret"
                items[name] = (
                    ids.pointee(operation, operation.type) if is_typed else "none" if name == "captures" else None
                )
        if type.is_pointer and ids.alignment(operation):
            items["align"] = ids.alignment(operation)
        if "readnone" in items:
            items.pop("readonly", None)
        return Attributes(items)


def _control(bits: int) -> Attributes:
    """SPIR-V does not say which functions reach a barrier, so all are taken to, as in OpenCL C."""
    items: dict[str, Argument] = {"convergent": None, "nounwind": None}
    if bits & (INLINE | DO_NOT_INLINE):
        items["noinline" if bits & DO_NOT_INLINE else "alwaysinline"] = None
    if bits & (ONLY_READS | NO_MEMORY):
        items["memory"] = "none" if bits & NO_MEMORY else "read"
    return Attributes(items)
