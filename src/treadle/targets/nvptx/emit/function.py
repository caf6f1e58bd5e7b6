"""Prints a function's body: the one walk over its instructions, its branches, and the copies that phis become."""

from __future__ import annotations

from treadle.analysis.dominators import dominators_of
from treadle.ir import opcodes as op
from treadle.ir.constants import Undef
from treadle.ir.module import Function
from treadle.ir.values import Argument, Block, Instruction
from treadle.passes.loops.unroll.hints import Hints
from treadle.targets.nvptx.emit import arithmetic, calls, casts, memory
from treadle.targets.nvptx.emit.coalescing import Group, coalesce
from treadle.targets.nvptx.emit.folding import is_composite, is_widening
from treadle.targets.nvptx.emit.frame import Frame
from treadle.targets.nvptx.emit.headers import Headers, parameter_name
from treadle.targets.nvptx.emit.lines import Lines
from treadle.targets.nvptx.emit.moves import Moves


def emit_function(function: Function, headers: Headers) -> str:
    bounds = headers.launch_bounds(function) if function.is_kernel else []
    head = "\n".join([headers.of(function, function), *bounds])
    return f"{head}\n{{\n{_BodyEmitter(function, headers).text()}\n}}\n"


def _emit(frame: Frame, inst: Instruction) -> None:
    opcode = inst.opcode
    if opcode == op.GEP:
        memory.emit_address(frame, inst)
    elif inst in frame.folded:
        _share_register(frame, inst)
    elif opcode == op.LOAD:
        memory.emit_load(frame, inst)
    elif opcode == op.STORE:
        memory.emit_store(frame, inst)
    elif opcode == op.CALL:
        calls.emit_call(frame, inst)
    elif op.is_integer_binary(opcode):
        arithmetic.emit_integer(frame, inst)
    elif op.is_float_binary(opcode):
        arithmetic.emit_float(frame, inst)
    elif op.is_cast(opcode):
        casts.emit_cast(frame, inst)
    elif opcode == op.ICMP or opcode == op.FCMP:
        arithmetic.emit_compare(frame, inst)
    elif opcode == op.SELECT:
        arithmetic.emit_select(frame, inst)
    elif opcode == op.FNEG:
        arithmetic.emit_by_rule(frame, "fneg", inst)
    elif opcode == op.ALLOCA:
        memory.emit_alloca(frame, inst)
    elif opcode == op.ATOMIC_RMW or opcode == op.CMPXCHG:
        memory.emit_atomic(frame, inst)
    elif opcode == op.FENCE:
        memory.emit_fence(frame, inst)
    elif opcode == op.EXTRACT_ELEMENT or opcode == op.INSERT_ELEMENT:
        casts.emit_lane(frame, inst)
    else:
        raise frame.refusal(f"'{op.TABLE[opcode].name}'")


def _share_register(frame: Frame, inst: Instruction) -> None:
    """A folded instruction that only renames its operand gets that operand's place."""
    opcode, source = inst.opcode, inst.operands[0]
    if op.is_member_access(opcode):
        if is_composite(source.type):
            casts.alias_member(frame, inst)
    elif opcode == op.ADDRSPACECAST and isinstance(source, Argument):
        frame.symbols[inst] = parameter_name(frame.names, frame.function, source.index)
    elif op.is_unary(opcode) and not is_widening(inst):
        frame.registers[inst] = frame.register(source)


class _BodyEmitter:
    def __init__(self, function: Function, headers: Headers) -> None:
        self.function = function
        self.headers = headers
        self.order = dominators_of(function).order
        self.frame = Frame(function, self.order, headers.subtarget, headers.names)
        self.labels = [""] * len(self.order)  # of the blocks that something jumps to
        self.line_info = headers.subtarget.options.line_info
        self.lines = Lines(self.frame)
        self.entries: dict[Block, dict[Block, int]] = {}  # where each predecessor stands in a block's first phi
        self.groups: dict[str, Group] = {}  # by register
        for group in coalesce(self.order, self.frame.folded, self.frame.folding.assembly):
            register = self.frame.result(group.members[0])
            self.groups[register] = group
            for member in group.members:
                self.frame.registers[member] = register
        self.landings = self.order.copy()  # where a jump to each block may go instead
        for block in reversed(self.order):
            self._look_through(block)

    def _look_through(self, block: Block) -> None:
        branch = block.first
        if branch is None or branch.opcode != op.BR or block.number == 0:
            return
        target = block.successors()[0]
        if target.number <= block.number and target.first is target.last:
            return
        registers = self.frame.registers
        for phi in target.phis():
            value = phi.operands[self._entry(phi, block)]
            if not isinstance(value, Undef) and (phi not in registers or registers.get(value) != registers[phi]):
                return
        self.landings[block.number] = self.landings[target.number]

    def text(self) -> str:
        frame, headers = self.frame, self.headers
        for argument in self.function.arguments:
            if argument.uses:
                is_bare = headers.subtarget.is_opencl and headers.annotations.image_kind(argument) != ""
                calls.emit_argument(frame, argument, is_bare)
        blocks = [block for block in self.order if self.landings[block.number] is block]
        starts: list[int] = []
        for index, block in enumerate(blocks):
            starts.append(len(frame.lines))
            self._block(block, blocks[index + 1] if index + 1 < len(blocks) else None)
        frame.loc, rolled = self.function.loc, self._rolled_loops()
        pieces = ["\t" + "\n\t".join(frame.register_declarations() + frame.declarations) + "\n"]
        opening = frame.prologue + frame.lines[: starts[0]]
        starts.append(len(frame.lines))
        for index, block in enumerate(blocks):
            lines = frame.lines[starts[index] : starts[index + 1]]
            if self.labels[block.number]:
                pieces.append(self.labels[block.number] + (':\n\t.pragma "nounroll";' if block in rolled else ":"))
            if lines or index == 0:
                pieces.append("\t" + "\n\t".join(opening + lines if index == 0 else lines))
        return "\n".join(pieces)

    def _rolled_loops(self) -> set[Block]:
        found: set[Block] = set()
        for block in self.order:
            if block.terminator.metadata is not None and Hints(block.terminator.attachment("llvm.loop")).count == 1:
                found.update([each for each in block.successors() if each.number <= block.number])
        return found

    def _block(self, block: Block, following: Block | None) -> None:
        frame, inst = self.frame, block.first
        frame.scaled.clear()
        while inst is not None:
            if inst.opcode == op.PHI:
                frame.result(inst)
            elif inst is not frame.written:
                frame.loc = inst.loc
                located = self.line_info or (self.line_info is None and inst.loc.debug is not None)
                if located and inst not in frame.folded:
                    self.lines.locate(inst.loc)
                if inst.next is None:
                    self._leave(block, inst, following)
                else:
                    _emit(frame, inst)
            inst = inst.next

    def _label(self, block: Block) -> str:
        if not self.labels[block.number]:
            self.labels[block.number] = self.frame.names.fresh(f"$L{block.number}")
        return self.labels[block.number]

    def _leave(self, block: Block, branch: Instruction, following: Block | None) -> None:
        frame = self.frame
        if branch.opcode == op.RET:
            calls.emit_return(frame, branch)
        elif branch.opcode == op.UNREACHABLE:
            frame.lines += ["trap;", "exit;"]  # older ptxas takes a trap to fall through
        elif branch.opcode == op.BR:
            target = block.successors()[0]
            self._go(self._moves(block, target), target, following)
        else:
            self._choose(block, frame.register(branch.operands[0]), following)

    def _go(self, moves: Moves, target: Block, following: Block | None) -> None:
        moves.emit()
        landing = self.landings[target.number]
        if landing is not following:
            self.frame.put(f"bra.uni {self._label(landing)};")

    def _choose(self, block: Block, condition: str, following: Block | None) -> None:
        """Copies belong to an edge, so the conditional jump takes an edge that has none, if there is one.

        Those of a back edge go before the jump, or ptxas may copy the whole loop to turn it round. So do those
        of another edge if they harm nothing: ptxas serialises asynchronous products if the way round their loop has a
        block of its own that clears the accumulators.
        """
        taken, other = block.successors()
        first, second = self._moves(block, taken), self._moves(block, other)
        if taken.number <= block.number and condition not in first.sources:
            first.emit(condition, self._needed(first, other, second))
        elif other.number <= block.number and condition not in second.sources:
            second.emit(f"!{condition}", self._needed(second, taken, first))
        elif first.sources and self._can_precede(first, condition, other, second):
            first.emit()
        elif second.sources and self._can_precede(second, condition, taken, first):
            second.emit()
        has_first, has_second = bool(first.sources), bool(second.sources)
        if (has_first and not has_second) or (has_first == has_second and self.landings[taken.number] is following):
            taken, other, first, second, condition = other, taken, second, first, f"!{condition}"
        if not first.sources:
            self.frame.put(f"@{condition} bra {self._label(self.landings[taken.number])};")
        else:
            skip = self.frame.names.fresh(f"$L{block.number}_else")
            self.frame.put(f"@{condition[1:] if condition[0] == '!' else '!' + condition} bra {skip};")
            self._go(first, taken, None)
            self.frame.put(f"{skip}:")
        self._go(second, other, following)

    def _can_precede(self, moves: Moves, condition: str, other: Block, others: Moves) -> bool:
        return condition not in moves.sources and self._needed(moves, other, others).isdisjoint(moves.sources)

    def _needed(self, moves: Moves, other: Block, others: Moves) -> set[str]:
        """The registers that these moves write, and whose old values the edge to `other` may need."""
        found = set(others.sources.values())
        for register in moves.sources:
            group = self.groups.get(register)
            if group is None or group.is_live_into(other):
                found.add(register)
        return found

    def _entry(self, phi: Instruction, source: Block) -> int:
        incoming = phi.incoming
        if len(incoming) > 8:  # phis mostly list their blocks in one order
            entries = self.entries.get(phi.block)
            if entries is None:
                entries = self.entries[phi.block] = {block: index for index, block in enumerate(incoming)}
            if incoming[entries[source]] is source:
                return entries[source]
        return incoming.index(source)

    def _moves(self, source: Block, target: Block) -> Moves:
        frame, phi = self.frame, target.first
        moves = Moves(frame)
        while phi is not None and phi.opcode == op.PHI:
            value = phi.operands[self._entry(phi, source)]
            if not isinstance(value, Undef):
                moves.add(frame.result(phi), value)
            phi = phi.next
        return moves
