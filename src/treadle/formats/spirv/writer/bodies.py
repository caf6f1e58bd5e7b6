"""Writes a function: its head, its variables, and its blocks in the order of dominance."""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.loops import Loop, cycle_heads, loops_of
from treadle.errors import LimitError
from treadle.formats.spirv import binary, operators, spaces
from treadle.formats.spirv.operators import DO_NOT_UNROLL, LOOP_HINTS, PARTIAL_COUNT, UNROLL
from treadle.formats.spirv.writer.calls import Calls
from treadle.formats.spirv.writer.code import Code
from treadle.formats.spirv.writer.instructions import write_instruction
from treadle.ir import opcodes as op
from treadle.ir.attributes import Attributes
from treadle.ir.constants import ConstantInt, as_int
from treadle.ir.metadata import NOWHERE, Location, MDNode
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.values import Block, Instruction

MAX_PARAMETERS: Final = 255


class FunctionWriter:
    def __init__(self, code: Code, calls: Calls, function: Function) -> None:
        self.code = code
        self.out = code.out
        self.calls = calls
        self.function = function
        self.edge_casts: dict[Block, list[list[int]]] = {}  # for phis, at the end of the block that the value leaves
        self.phis: dict[Instruction, list[int]] = {}
        self.merges: dict[Block, list[int]] = {}
        self.line: list[int] = []
        self.located: Location = NOWHERE

    def write(self) -> None:
        code, out, function = self.code, self.out, self.function
        out.loc, id = function.loc, code.functions[function]
        if len(function.arguments) > MAX_PARAMETERS:
            raise LimitError(f"{function} is past SPIR-V's limit of {MAX_PARAMETERS} parameters", function.loc.place())
        result, parameters = out.type(function.result_type), [code.type_of(each) for each in function.arguments]
        code.write("Function", [result, id, _control(function), out.declare("TypeFunction", [result, *parameters])])
        code.constants.link(id, function)
        self._describe(id, function.attributes.result, False)
        for argument in function.arguments:
            code.write("FunctionParameter", [parameters[argument.index], code.id(argument)])
            self._describe(code.id(argument), argument.attributes, argument.type.is_pointer)
        if function.first is not None:
            order = dominators_of(function).order
            for block in order:
                for phi in block.phis():
                    self._plan_phi(phi)
            self._plan_loops(order)
            for block in order:
                self._write_block(block)
        code.write("FunctionEnd", [])

    def _describe(self, id: int, attributes: Attributes, is_pointer: bool) -> None:
        out = self.out
        for decoration, name in operators.PARAMETER_ATTRIBUTES.items():
            is_stated = attributes.has(name) and (name != "captures" or attributes.text(name) == "none")
            if is_stated and (is_pointer or "ext" in name):
                out.decorate(id, "FuncParamAttr", [out.enumerant("FunctionParameterAttribute", decoration)])
        if is_pointer and attributes.has("align"):
            out.decorate(id, "Alignment", [min(attributes.number("align"), 1 << 31)])

    def _plan_phi(self, phi: Instruction) -> None:
        code, parents = self.code, set[Block]()
        self.out.loc = phi.loc
        type, words = code.type_of(phi), self.phis.setdefault(phi, [])
        for index, parent in enumerate(phi.incoming):
            if parent.number >= 0 and parent not in parents:
                parents.add(parent)
                value = phi.operands[index]
                if code.needs_cast(value, type):
                    id = self.out.fresh()
                    self.edge_casts.setdefault(parent, []).append([type, id, code.own(value)])
                else:
                    id = code.operand(value, type)
                words += [id, code.id(parent)]

    def _plan_loops(self, order: list[Block]) -> None:
        """A loop's hints need OpLoopMerge, and so one latch, and an exit that the header dominates."""
        if all(block.terminator.attachment("llvm.loop") is None for block in order):
            return
        code, dominators, taken = self.code, dominators_of(self.function), set[Block]()
        for loop in loops_of(self.function).loops:
            header, latch, control = loop.header, loop.latches[0], unrolling_of(loop)
            if len(loop.latches) > 1 or not control or header.terminator.opcode == op.SWITCH:
                continue
            for block in header.successors() + latch.successors():
                if not loop.contains(block) and block not in taken and dominators.dominates(header, block):
                    taken.add(block)
                    self.merges[header] = [code.id(block), code.id(latch), control]
                    break

    def _write_block(self, block: Block) -> None:
        code = self.code
        code.write("Label", [code.id(block)])
        code.casts, self.line, self.located = {}, [], NOWHERE
        if block is self.function.first:
            for inst in self.function.instructions():
                if inst.opcode == op.ALLOCA:
                    self._write_variable(inst)
        for inst in block.instructions():
            self.out.loc = inst.loc
            if inst.opcode == op.PHI:
                code.define(inst, "Phi", self.phis[inst])
            elif inst.opcode != op.ALLOCA:
                self._write_line(inst.loc)
                if inst.opcode == op.CALL:
                    self.calls.write(code, inst)
                elif inst.next is None:
                    self._write_terminator(inst)
                else:
                    write_instruction(code, inst)

    def _write_variable(self, slot: Instruction) -> None:
        out, count = self.out, slot.operands[0]
        out.loc = slot.loc
        if not isinstance(count, ConstantInt) or count.unsigned != 1 or slot.type.space != spaces.PRIVATE:
            raise out.refusal("an alloca whose size is not constant, or that is not private,")
        if slot.block is not self.function.first and self._is_kept(slot) and cycle_heads(self.function):
            raise out.refusal("an alloca that may run again while its address is kept")
        id = self.code.define(slot, "Variable", [out.storage_class(spaces.PRIVATE)])
        out.decorate(id, "Alignment", [min(slot.align, 1 << 31)])

    def _is_kept(self, slot: Instruction) -> bool:
        """Whether its address may outlast a turn of a loop. If not, one variable serves for every turn."""
        for use in slot.uses_through_offsets():
            user = use.user
            assert isinstance(user, Instruction)
            if user.opcode == op.CALL:
                given = user.site.attributes.parameter(use.index)
                is_lent = given.text("captures") == "none" or given.has("byval") or given.has("sret")
                if not is_lent and not intrinsic_name(user) and self.calls.builtin(user) is None:
                    return True
            elif user.opcode != op.LOAD and (user.opcode != op.STORE or use.index == 0):
                return True
        return False

    def _write_line(self, loc: Location) -> None:
        wanted = self.out.settings.line_info
        if loc is self.located or wanted is False or (loc.debug is None and not wanted and not self.line):
            return
        self.located = loc
        place = loc.user_place() if wanted or (loc.debug is not None and loc.debug.number("line")) else None
        line = [] if place is None or not place.line else [self.out.string(place.file), place.line, place.column]
        if line != self.line:
            self.code.write("Line" if line else "NoLine", line)
            self.line = line

    def _write_terminator(self, inst: Instruction) -> None:
        code, opcode, operands, block = self.code, inst.opcode, inst.operands, inst.block
        for words in self.edge_casts.get(block, []):
            code.write("Bitcast", words)
        if block in self.merges:
            code.write("LoopMerge", self.merges[block])
        if opcode == op.BR or (opcode == op.COND_BR and operands[1] is operands[2]):
            code.write("Branch", [code.id(operands[-1])])
        elif opcode == op.COND_BR:
            code.write("BranchConditional", [code.own(operands[0]), code.id(operands[1]), code.id(operands[2])])
        elif opcode == op.SWITCH:
            words = [code.own(operands[0]), code.id(operands[1])]
            for at in range(2, len(operands), 2):
                case = as_int(operands[at])
                words += [*binary.number_words(case.unsigned, case.type.bits), code.id(operands[at + 1])]
            code.write("Switch", words)
        elif opcode == op.RET:
            code.write("ReturnValue" if operands else "Return", [code.plain(each) for each in operands])
        elif opcode == op.UNREACHABLE:
            code.write("Unreachable", [])
        else:
            raise self.out.refusal(f"'{op.TABLE[opcode].name}'")


def _control(function: Function) -> int:
    effects = function.attributes.function.effects()
    inlining = operators.INLINE if function.has_attribute("alwaysinline") else 0
    if function.has_attribute("noinline"):
        inlining = operators.DO_NOT_INLINE
    if effects & (op.WRITES | op.HIDDEN | op.CONVERGENT):
        return inlining
    return inlining | (operators.ONLY_READS if effects & op.READS else operators.NO_MEMORY)


def unrolling_of(loop: Loop) -> int:
    """The loop control that says whether to unroll, or 0. A count would take SPIR-V 1.4."""
    hints = loop.hints()
    for hint in [] if hints is None else hints.operands[1:]:
        if isinstance(hint, MDNode):
            name, count = hint.string_at(0), hint.value_at(1)
            if name == LOOP_HINTS[PARTIAL_COUNT] and isinstance(count, ConstantInt) and count.value == 1:
                return DO_NOT_UNROLL
            if name == LOOP_HINTS[DO_NOT_UNROLL]:
                return DO_NOT_UNROLL
            if name == LOOP_HINTS[UNROLL] or name == "llvm.loop.unroll.full":
                return UNROLL
    return 0
