"""The rules of a function's body: blocks, phis, dominance and exception pads."""

from __future__ import annotations

from treadle.analysis.dominators import Dominators, dominators_of
from treadle.analysis.verifier.attachments import check_attachments
from treadle.analysis.verifier.calls import check_callee, check_site
from treadle.errors import InvalidIRError
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantZero
from treadle.ir.metadata import MDNode
from treadle.ir.module import Function, GlobalValue
from treadle.ir.types import VOID, Type, spell_name
from treadle.ir.typing_rules import problem_with
from treadle.ir.values import Argument, Block, CallSite, Instruction, Value


def _failure(function: Function, inst: Instruction | None, problem: str) -> InvalidIRError:
    place = None if inst is None else inst.loc.place()
    return InvalidIRError(f"in {function}: {problem}", place or function.loc.place())


def _called(value: Value) -> str:
    return f"%{spell_name(value.name)}" if value.name else "a block" if isinstance(value, Block) else "an operand"


class BodyVerifier:
    def __init__(self) -> None:
        self._sound: set[MDNode] = set()  # shared metadata that has been checked already
        self._sites: dict[CallSite, set[Type]] = {}  # with the signatures that each has been checked for

    def _check_site(self, call: Instruction) -> str:
        known = self._sites.get(call.site)
        if known is None:
            known = self._sites[call.site] = set()
        if call.source_type in known and not call.source_type.variadic:
            return ""
        known.add(call.source_type)
        return check_site(call)

    def verify(self, function: Function) -> None:
        blocks = function.blocks()
        for block in blocks:
            last = block.last
            if last is None or not op.is_terminator(last.opcode):
                raise _failure(function, last, f"{_called(block)} does not end in a terminator")
            for operand in last.operands:
                if isinstance(operand, Block) and (operand.function is not function or not operand.placed):
                    raise _failure(function, last, "a branch goes to a block that is not in the function")
        for use in function.entry.uses:
            user = use.user
            raise _failure(
                function, user if isinstance(user, Instruction) else None, "nothing may name the entry block"
            )
        dominators = dominators_of(function) if len(blocks) > 1 else None
        for block in blocks:
            inst = block.first
            while inst is not None:
                problem = problem_with(inst) or _check_operands(inst, dominators) or _check_position(inst)
                if not problem and op.is_call(inst.opcode):
                    problem = self._check_site(inst) or check_callee(inst)
                if not problem and (
                    inst.metadata is not None or inst.records is not None or inst.loc.debug is not None
                ):
                    problem = check_attachments(inst, self._sound)
                if problem:
                    raise _failure(function, inst, problem)
                inst = inst.next


def _check_operands(inst: Instruction, dominators: Dominators | None) -> str:
    """A function of one block needs no dominators."""
    block, operands = inst.block, inst.operands
    function = block.function
    for index in range(len(operands)):
        operand = operands[index]
        if isinstance(operand, Instruction):
            home = operand.parent
            if home is None or home.function is not function:
                return f"{_called(operand)} is an instruction that is not in this function"
            if dominators is None:
                available = operand.comes_before(inst)
            elif inst.opcode != op.PHI:
                available = dominators.available_at(operand, inst)
            else:
                edge = inst.incoming[index].last
                is_own_edge = operand is edge and (operand.opcode != op.INVOKE or home.successors()[0] is block)
                available = edge is None or is_own_edge or dominators.available_at(operand, edge)
            if not available:
                return f"{_called(operand)} is not computed on every path to this use"
        elif isinstance(operand, Argument):
            if operand.function is not function:
                return f"{_called(operand)} is an argument of another function"
        elif isinstance(operand, GlobalValue):
            if operand not in function.module.globals:
                return f"{operand} is not in this module"
            is_called = op.is_call(inst.opcode) and index >= len(operands) - inst.site.trailing
            if not is_called and isinstance(operand, Function) and operand.name.startswith("llvm."):
                return f"the intrinsic {operand} has no address"
    return ""


def _check_position(inst: Instruction) -> str:
    opcode, previous = inst.opcode, inst.previous
    if opcode == op.PHI:
        return _check_phi(inst) if previous is None or previous.opcode == op.PHI else "phis must come first in a block"
    if op.is_terminator(opcode):
        if inst.next is not None:
            return "a terminator must be the last instruction of its block"
        if opcode == op.RET:
            wanted, given = inst.block.function.result_type, inst.operands[0].type if inst.operands else VOID
            return "" if given is wanted else f"the function returns {wanted}, not {given}"
    if op.is_pad(opcode) or op.is_unwinding(opcode):
        return _check_exceptions(inst)
    return ""


def _check_phi(phi: Instruction) -> str:
    edges: dict[Block, int] = {}
    for predecessor in phi.block.predecessors():
        edges[predecessor] = edges.get(predecessor, 0) + 1
    values: dict[Block, Value] = {}
    for index, block in enumerate(phi.incoming):
        if not edges.get(block, 0):
            return f"a phi has an entry for {_called(block)} with no edge to match it"
        edges[block] -= 1
        if values.setdefault(block, phi.operands[index]) is not phi.operands[index]:
            return f"a phi has two values for {_called(block)}"
    for block, missing in edges.items():
        if missing:
            return f"a phi has no entry for the edge from {_called(block)}"
    return ""


def _unwind_target(inst: Instruction) -> Value | None:
    if inst.opcode == op.INVOKE:
        return inst.operands[-2]
    return inst.operands[-1] if inst.flags & op.UNWINDS else None


def _check_exceptions(inst: Instruction) -> str:
    opcode, block, name = inst.opcode, inst.block, op.TABLE[inst.opcode].name
    target = _unwind_target(inst)
    if isinstance(target, Block):
        pad = target.first_non_phi().opcode
        if not op.is_pad(pad) or pad == op.CATCH_PAD or (pad == op.LANDING_PAD and opcode != op.INVOKE):
            return f"{name} must unwind to a block that starts with a fitting pad"
    if opcode == op.INVOKE:
        return ""
    if "personality" not in block.function.roles:
        return f"{name} needs the function to have a personality"
    parents = {op.CATCH_PAD: op.CATCH_SWITCH, op.CATCH_RET: op.CATCH_PAD, op.CLEANUP_RET: op.CLEANUP_PAD}
    if opcode in parents and inst.operands[0].opcode != parents[opcode]:
        return f"{name} must name a {op.TABLE[parents[opcode]].name}"
    if opcode == op.CATCH_SWITCH or opcode == op.CLEANUP_PAD:
        parent = inst.operands[0]
        if not isinstance(parent, ConstantZero) and parent.opcode not in (op.CATCH_PAD, op.CLEANUP_PAD):
            return f"{name} must be within a catchpad, a cleanuppad or none"
    if opcode == op.CATCH_SWITCH:
        handlers = [each for each in block.successors() if each is not target]
        if not handlers or any(handler.first_non_phi().opcode != op.CATCH_PAD for handler in handlers):
            return "catchswitch needs handlers that each start with a catchpad"
    if opcode == op.LANDING_PAD and not inst.operands and not inst.flags & op.CLEANUP:
        return "landingpad needs a clause, or to be a cleanup"
    return _check_pad_entries(inst) if op.is_pad(opcode) else ""


def _check_pad_entries(pad: Instruction) -> str:
    block, name = pad.block, op.TABLE[pad.opcode].name
    if block.first_non_phi() is not pad or block.previous is None:
        return f"{name} must start its block, which cannot be the entry"
    for predecessor in block.predecessors():
        edge = predecessor.terminator
        if pad.opcode == op.CATCH_PAD:
            fits = edge is pad.operands[0]
        else:
            fits = _unwind_target(edge) is block and predecessor.successors().count(block) == 1
        if not fits:
            return f"a block that starts with {name} can only be entered by an exception"
    return ""
