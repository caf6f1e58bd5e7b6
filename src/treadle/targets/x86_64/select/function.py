"""Walks a function from its end, selects each instruction that is needed, and builds the control flow."""

from __future__ import annotations

from typing import final

from treadle.analysis.loops import loops_of
from treadle.ir import opcodes as op
from treadle.ir.effects import is_removable
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.types import HALF, I1, I64
from treadle.ir.values import Block, Instruction, Value
from treadle.targets.x86_64 import forms
from treadle.targets.x86_64.abi import is_single, refusal
from treadle.targets.x86_64.flow import block_order, frequency
from treadle.targets.x86_64.info import case_numbers, lane_bits
from treadle.targets.x86_64.machine import (
    NONE,
    RBP,
    XMM0,
    Inst,
    JumpTable,
    MachineBlock,
    MachineFunction,
    Memory,
    at_symbol,
)
from treadle.targets.x86_64.select import conditions, floats, integers, memory, pieces, vectors
from treadle.targets.x86_64.select.calls import Call, Callee, library_call, refuse_bundles
from treadle.targets.x86_64.select.intrinsics import call_math, select_intrinsic
from treadle.targets.x86_64.select.selector import RESERVABLE, Selector, register_name, word_size
from treadle.targets.x86_64.symbols import Symbols


def select_function(function: Function, symbols: Symbols) -> MachineFunction:
    return _Walk(function, symbols).run()


def _reserve_registers(s: Selector) -> None:
    for feature in (s.function.attributes.function.string("target-features") or "").split(","):
        if feature.startswith("+reserve-"):
            if feature[9:] not in RESERVABLE:
                raise refusal(f"the feature '{feature}'", s.function.loc)
            s.pinned |= 1 << RESERVABLE[feature[9:]]
    s.machine.reserved |= s.pinned
    if s.pinned and s.function.module.function("llvm.write_register.i64") is not None:
        for inst in s.function.instructions():
            if inst.opcode == op.CALL and intrinsic_name(inst) == "llvm.write_register":
                s.pinned &= ~(1 << RESERVABLE.get(register_name(inst), 0))


def _may_write(inst: Instruction) -> bool:
    return inst.opcode == op.CALL or inst.opcode == op.STORE or op.is_always_atomic(inst.opcode)


@final
class _Walk:
    def __init__(self, function: Function, symbols: Symbols) -> None:
        self.s = Selector(function, symbols)
        self.callee = Callee(self.s)
        self.order = block_order(function)
        self.blocks: dict[Block, MachineBlock] = {}
        self.before: dict[Block, list[MachineBlock]] = {}  # blocks made for edges, by the block that they stand beside
        self.after: dict[Block, list[MachineBlock]] = {}
        self.entries: dict[Instruction, dict[Block, Value]] = {}  # of long phis
        self.jumped: Instruction | None = None  # a call that the return after it has made
        innermost = loops_of(function).innermost
        for number, block in enumerate(self.order):
            loop = innermost.get(block)
            made = self.blocks[block] = MachineBlock(frequency(block))
            made.number, made.is_loop_header = number, loop is not None and loop.header is block and not loop.children

    def run(self) -> MachineFunction:
        s, machine = self.s, self.s.machine
        for name in ("naked", "noimplicitfloat", "alignstack"):
            if s.function.has_attribute(name):
                raise refusal(f"the {name} function {s.function}", s.function.loc)
        _reserve_registers(s)
        for block in reversed(self.order):
            self._select_block(block)
        s.code = []
        self.callee.enter()
        self.blocks[self.order[0]].code[:0] = s.code
        for block in self.order:
            machine.blocks += [*self.before.get(block, []), self.blocks[block], *self.after.get(block, [])]
        for number, made in enumerate(machine.blocks):
            made.number = number
        if machine.has_frame_pointer:
            machine.reserved |= 1 << RBP
        return machine

    def _select_block(self, block: Block) -> None:
        s, instructions = self.s, block.instructions()
        s.block, s.epoch = block, 0
        s.epochs.clear()
        for inst in instructions:
            if inst.opcode == op.LOAD and len(inst.uses) == 1 and inst.is_plain_access():
                s.epochs[inst] = s.epoch
            elif _may_write(inst):
                s.epoch += 1
        backwards: list[Inst] = []
        for inst in reversed(instructions):
            if inst.opcode == op.PHI:
                break
            if _may_write(inst):
                s.epoch -= 1
            out = s.registers.get(inst, NONE)
            if out != NONE or self._has_effect(inst):
                s.root, s.code = inst, []
                result = self._select(inst)
                if out != NONE and result != NONE:
                    s.bind(out, result)
                s.code.reverse()
                backwards += s.code
        backwards.reverse()
        self.blocks[block].code = backwards

    def _has_effect(self, inst: Instruction) -> bool:
        opcode = inst.opcode
        if opcode == op.CALL:
            if inst is self.jumped or intrinsic_name(inst) == "llvm.read_register":
                return False
            return inst in self.s.groups or not is_removable(inst)
        if opcode == op.LOAD:
            return not inst.is_plain_access()
        return not (op.is_computation(opcode) or op.is_member_access(opcode) or opcode == op.ALLOCA)

    def _select(self, inst: Instruction) -> int:
        """Gives the register that holds the result, or NONE if there is none or it is in place already."""
        s, opcode = self.s, inst.opcode
        if opcode == op.LOAD:
            return memory.load(s, inst.type, s.address(inst.operands[0]))
        if op.is_computation(opcode):
            return _select_operator(s, inst)
        if opcode == op.STORE:
            memory.select_store(s, inst)
        elif op.is_terminator(opcode):
            self._terminator(inst)
        elif opcode == op.CALL:
            name = intrinsic_name(inst)
            if name:
                refuse_bundles(inst)
                return select_intrinsic(s, self.callee, name, inst)
            if inst.flags & op.MUSTTAIL:
                raise refusal("a musttail call that passes arguments on the stack, or variable ones,", inst.loc)
            Call(s, inst).select()
        elif opcode == op.CMPXCHG:
            memory.select_cmpxchg(s, inst)
        elif opcode == op.FENCE:
            memory.select_fence(s, inst)
        else:
            return _select_other(s, inst)
        return NONE

    def _terminator(self, inst: Instruction) -> None:
        s, opcode, targets = self.s, inst.opcode, inst.block.successors()
        if opcode == op.BR or (opcode == op.COND_BR and targets[0] is targets[1]):
            self._copy_phis(targets[0])
            self._jump(forms.ALWAYS, self.blocks[targets[0]])
        elif opcode == op.COND_BR:
            self._jump(conditions.set_flags(s, inst.operands[0]), self._edge(targets[0]))
            self._jump(forms.ALWAYS, self._edge(targets[1]))
        elif opcode == op.SWITCH:
            self._jump_table(inst, targets)
        elif opcode == op.RET:
            self._return(inst)
        else:
            assert opcode == op.UNREACHABLE, "legalising refuses the other terminators"
            s.emit("ud2", 4, NONE, NONE)

    def _return(self, inst: Instruction) -> None:
        last = inst.previous
        is_passed_on = not inst.operands or inst.operands[0] is last
        if last is not None and last.flags & (op.TAIL | op.MUSTTAIL) and is_passed_on and not intrinsic_name(last):
            self.s.root, call = last, Call(self.s, last)
            if call.can_jump():
                call.select(True)
                self.jumped = last
                return
        self.callee.leave(inst)

    def _jump(self, condition: int, target: MachineBlock) -> None:
        self.s.emit("jump", 4, NONE, NONE, NONE, condition).target = target
        self.blocks[self.s.block].successors.append(target)

    def _edge(self, target: Block) -> MachineBlock:
        """Where to jump, from a block that has other successors too. Phis are copied in a block of the edge's own."""
        s, source, destination = self.s, self.blocks[self.s.block], self.blocks[target]
        if target.first is None or target.first.opcode != op.PHI:
            return destination
        made, outer = MachineBlock(min(source.frequency, destination.frequency)), s.code
        s.code = made.code
        self._copy_phis(target)
        s.emit("jump", 4, NONE, NONE, NONE, forms.ALWAYS).target = destination
        made.successors.append(destination)
        s.code = outer
        if destination.number <= source.number:
            self.after.setdefault(s.block, []).append(made)
        else:
            self.before.setdefault(target, []).append(made)
        return made

    def _incoming(self, phi: Instruction) -> Value:
        if len(phi.incoming) <= 8:
            return phi.value_from(self.s.block)
        if phi not in self.entries:
            self.entries[phi] = {block: phi.operands[index] for index, block in enumerate(phi.incoming)}
        return self.entries[phi][self.s.block]

    def _copy_phis(self, target: Block) -> None:
        s = self.s
        moves: list[int] = []
        late: list[Instruction] = []
        for phi in target.phis():
            if phi.uses:
                value = self._incoming(phi)
                if s.is_recomputed(value):
                    late.append(phi)
                else:
                    moves += [s.reg(phi), s.reg(value)]
        s.move_together(moves)
        for phi in late:
            s.bind(s.reg(phi), s.reg(self._incoming(phi)))

    def _jump_table(self, switch: Instruction, targets: list[Block]) -> None:
        """The bounds are checked even if the default cannot be reached."""
        s, value, numbers = self.s, switch.operands[0], case_numbers(switch)
        edges = {target: self._edge(target) for target in dict.fromkeys(targets)}
        least, size = min(numbers), word_size(value.type)
        table = JumpTable(s.symbols.label(), [edges[targets[0]]] * (max(numbers) - least + 1))
        for position, number in enumerate(numbers):
            table.targets[number - least] = edges[targets[position + 1]]
        s.machine.tables.append(table)
        index = s.extended(value, least < 0, size)
        if least:
            index = s.integer("sub", size, index, s.load_number(least))
        s.emit("cmp.i", size, NONE, NONE, index, len(table.targets))
        self._jump(forms.ABOVE_OR_EQUAL, edges[targets[0]])
        start = s.lea(at_symbol(table.symbol))
        s.emit(
            "jmp", 4, NONE, NONE, s.integer("add", 8, s.integer("movsxd", 8, NONE, Memory(start, 0, index, 4)), start)
        )
        self.blocks[s.block].successors += edges.values()


def _select_operator(s: Selector, inst: Instruction) -> int:
    opcode, type, first = inst.opcode, inst.type, inst.operands[0]
    if op.is_integer_binary(opcode):
        return vectors.select_vector_arithmetic(s, inst) if type.is_vector else integers.select_arithmetic(s, inst)
    if opcode == op.GEP:
        return s.lea(s.sum(inst))
    if opcode == op.ICMP or opcode == op.FCMP:
        return vectors.select_vector_comparison(s, inst) if type.is_vector else conditions.select_comparison(s, inst)
    if opcode == op.SELECT:
        return conditions.select_choice(s, inst)
    if op.is_float_binary(opcode):
        return call_math(s, "frem", inst.operands) if opcode == op.FREM else floats.select_float_arithmetic(s, inst)
    return floats.negated(s, first) if opcode == op.FNEG else _select_cast(s, inst)


def _select_cast(s: Selector, inst: Instruction) -> int:
    opcode, type, first = inst.opcode, inst.type, inst.operands[0]
    if op.is_float_conversion(opcode):
        if type is HALF or first.type is HALF:
            return library_call(s, "__truncsfhf2" if type is HALF else "__extendhfsf2", [s.reg(first)], XMM0)
        return floats.select_conversion(s, inst)
    if is_single(first.type):
        if opcode == op.BITCAST:
            return vectors.select_bitcast(s, inst)
        return vectors.select_vector_resize(s, inst) if type.is_vector else integers.select_resize(s, inst)
    words = pieces.pieces(s, first)
    if opcode == op.BITCAST:
        return vectors.gather(s, [s.sse("movd", NONE, word, 0, 8) for word in words], 64)
    return s.integer("and.i", 4, words[0], NONE, 1) if type is I1 else s.integer("mov", word_size(type), NONE, words[0])


def _select_other(s: Selector, inst: Instruction) -> int:
    opcode = inst.opcode
    if opcode == op.ALLOCA:
        return memory.select_alloca(s, inst)
    if opcode == op.ATOMIC_RMW:
        return memory.select_atomic_update(s, inst)
    if opcode == op.INSERT_ELEMENT:
        return vectors.select_insertion(s, inst)
    if opcode == op.SHUFFLE:
        return vectors.select_shuffle(s, inst)
    if opcode != op.EXTRACT_VALUE and opcode != op.EXTRACT_ELEMENT:
        raise refusal(f"'{op.TABLE[opcode].name}'", inst.loc)
    whole = inst.operands[0]
    if not is_single(whole.type):
        return s.copy(pieces.member(s, inst)[0])
    if inst.type is I64 and whole.opcode == op.BITCAST and whole.operands[0].type.bits == 128:
        return s.copy(pieces.halves(s, whole)[vectors.lane_number(inst)])
    return vectors.lane_of(s, s.reg(whole), vectors.lane_number(inst) * lane_bits(whole.type) // 8, inst.type)
