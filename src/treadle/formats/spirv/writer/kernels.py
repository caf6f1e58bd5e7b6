"""Writes entry points and their execution modes."""

from __future__ import annotations

from treadle.formats.spirv.operators import HINTED_TYPES, KERNEL_SIZES
from treadle.formats.spirv.writer.code import Code
from treadle.ir.constants import ConstantInt
from treadle.ir.metadata import MDNode
from treadle.ir.module import Function, GlobalVariable


def numbers_of(node: MDNode) -> list[int]:
    values = [node.value_at(at) for at in range(len(node.operands))]
    return [value.unsigned & 0xFFFFFFFF for value in values if isinstance(value, ConstantInt)]


class EntryPoint:
    """A kernel, and what all the functions that it reaches use. Making one writes its modes."""

    def __init__(self, kernel: Function, written: dict[Function, Code], stated: list[MDNode], modes: list[int]) -> None:
        self.kernel = kernel
        self.code = code = written[kernel]
        self.modes = modes
        self.inputs: dict[int, None] = {}
        self.variables: dict[GlobalVariable, None] = {}
        reached, seen, forbids_contraction = [kernel], {kernel}, False
        for function in reached:
            self.inputs.update(written[function].inputs)
            self.variables.update(written[function].variables)
            forbids_contraction |= written[function].forbids_contraction
            reached += [callee for callee in written[function].callees if callee not in seen]
            seen.update(written[function].callees)
        code.out.loc, allowed = kernel.loc, code.out.settings.contraction
        if allowed is None:
            allowed = not forbids_contraction or "opencl.enable.FP_CONTRACT" in kernel.module.named_metadata
        self.written: set[object] = set()
        if not allowed:
            self._mode(code.out.enumerant("ExecutionMode", "ContractionOff"), [])
        self._modes_from_metadata()
        for numbers in [numbers_of(node) for node in stated]:
            self._mode(numbers[0] if numbers else -1, numbers[1:])

    def _mode(self, number: int, operands: list[int]) -> None:
        out = self.code.out
        row = out.numbered("ExecutionMode", number)[0]
        if len(operands) != row.least or "I" in row.kinds:
            raise out.refusal(f"{row} with the operands {operands}")
        if (number, tuple(operands)) not in self.written:
            self.written.add((number, tuple(operands)))
            out.write(self.modes, "ExecutionMode", [self.code.functions[self.kernel], number, *operands])

    def _modes_from_metadata(self) -> None:
        out = self.code.out
        for name, kind in KERNEL_SIZES.items():
            node = self.kernel.attachment(kind)
            if node is not None:
                sizes = (numbers_of(node) + [1, 1, 1])[: 1 if name == "SubgroupSize" else 3]
                self._mode(out.enumerant("ExecutionMode", name), sizes)
        node = self.kernel.attachment("vec_type_hint")
        hint = None if node is None else node.value_at(0)
        if hint is not None and hint.type.scalar in HINTED_TYPES:
            word = hint.type.count << 16 | HINTED_TYPES.index(hint.type.scalar)
            self._mode(out.enumerant("ExecutionMode", "VecTypeHint"), [word & 0xFFFFFFFF])

    def write(self, section: list[int], version: int) -> None:
        """From version 1.4, the interface has every variable, and not only the inputs."""
        out, constants, interface = self.code.out, self.code.constants, list(self.inputs)
        out.loc = self.kernel.loc
        if not self.kernel.name:
            raise out.refusal("a kernel without a name")
        work = list(self.variables) if version >= 4 else []
        for variable in work:
            interface.append(constants.variables[variable])
            for held in constants.held[variable]:
                if held not in self.variables:
                    self.variables[held] = None
                    work.append(held)
        head = [out.enumerant("ExecutionModel", "Kernel"), self.code.functions[self.kernel]]
        out.write(section, "EntryPoint", [*head, *out.text(self.kernel.name), *interface])
