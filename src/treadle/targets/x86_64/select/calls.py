"""Both sides of a call: passing and receiving arguments and results, as `abi` places them."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.attributes import NO_ATTRIBUTES, Attributes
from treadle.ir.module import Function, GlobalValue, called_function
from treadle.ir.types import I1, I32, Type
from treadle.ir.values import InlineAsm, Instruction, Value
from treadle.targets.x86_64 import abi
from treadle.targets.x86_64.abi import Piece, Signature, in_xmm, is_single, refusal
from treadle.targets.x86_64.machine import NONE, R11, RAX, RDI, XMM0, Memory, Slot, at_symbol, in_slot
from treadle.targets.x86_64.objects import CALL_32
from treadle.targets.x86_64.select.memory import load, store
from treadle.targets.x86_64.select.pieces import pieces
from treadle.targets.x86_64.select.selector import Selector, stripped
from treadle.targets.x86_64.select.vectors import mask_from_low_bits

MAX_INLINE_BYTES: Final = 128  # of a copy or a fill

_RETURN_TWICE: Final = ("setjmp", "_setjmp", "sigsetjmp", "__sigsetjmp", "vfork", "getcontext")


def library_call(s: Selector, name: str, arguments: list[int], result: int = NONE) -> int:
    """Calls a function of the C library whose arguments all travel in registers."""
    moves: list[int] = []
    general, vector = 0, 0
    for register in arguments:
        if s.machine.is_xmm[register]:
            moves += [XMM0 + vector, register]
            vector += 1
        else:
            moves += [abi.ARGUMENTS[general], register]
            general += 1
    s.move_together(moves)
    call = s.emit("call.i", 4, NONE, NONE, at_symbol(s.symbols.library_function(name), CALL_32))
    call.reads = sum([1 << register for register in moves[::2]])
    call.writes = 0 if result == NONE else 1 << result
    s.machine.has_calls = True
    return result


def chunks(size: int) -> list[tuple[int, int]]:
    """The offset and size of each access of a short copy. The last may overlap the one before it."""
    unit = min(1 << max(size.bit_length() - 1, 0), 16)
    return [(min(offset, size - unit), unit) for offset in range(0, size, unit)]


def copy_memory(s: Selector, target: Memory, source: Memory, size: int, may_overlap: bool = False) -> None:
    if size > MAX_INLINE_BYTES:
        library_call(s, "memmove" if may_overlap else "memcpy", [s.lea(target), s.lea(source), s.load_number(size)])
        return
    waiting: list[tuple[int, int, int]] = []
    for offset, unit in chunks(size):
        place = source.plus(offset)
        if unit == 16:
            waiting.append((s.sse("movups", NONE, place), offset, unit))
        else:
            held = s.integer("mov", 8, NONE, place) if unit == 8 else s.extend(place, 8 * unit, False, 4)
            waiting.append((held, offset, unit))
        if not may_overlap or offset + unit == size:
            for register, start, width in waiting:
                store_chunk(s, register, target.plus(start), width)
            waiting.clear()


def store_chunk(s: Selector, register: int, memory: Memory, size: int) -> None:
    s.emit("movups.m" if size == 16 else "mov.m", 4 if size == 16 else size, NONE, register, memory)


def _received(s: Selector, register: int, type: Type) -> int:
    """The other side promises nothing of the bits outside a value's own."""
    if type is I32:
        return s.integer("mov", 4, NONE, register)
    if type is I1:
        return s.integer("and.i", 4, register, NONE, 1)
    return mask_from_low_bits(s, register, type) if type.scalar is I1 else register


def _receive(s: Selector, places: list[Piece], outs: list[int], memory: Memory, by_offset: bool) -> None:
    """Takes pieces from their registers, and the rest from memory."""
    moves: list[int] = []
    arrived: list[int] = []
    for piece in places:
        arrived.append(NONE if piece.register == NONE else s.machine.new_register(in_xmm(piece.type)))
        if piece.register != NONE:
            moves += [arrived[-1], piece.register]
    s.move_together(moves)
    for index, piece in enumerate(places):
        register = arrived[index]
        if register == NONE:
            register = load(s, piece.type, memory.plus(piece.offset if by_offset else piece.stack))
        s.bind(outs[index], _received(s, register, piece.type))


def _registers_asked_for(s: Selector, value: Value) -> list[int] | None:
    return [s.registers[value]] if value in s.registers else s.groups.get(value)


def _passed(s: Selector, value: Value, attributes: Attributes) -> list[int]:
    if value.type.is_int and value.type.bits < 32 and (attributes.has("signext") or attributes.has("zeroext")):
        return [s.extended(value, attributes.has("signext"), 4)]
    return [s.low(value)] if is_single(value.type) else pieces(s, value)


def _attributes(call: Instruction, index: int) -> Attributes:
    """Those of a call's argument, with those of the callee's parameter."""
    own, callee = call.site.attributes.parameter(index), called_function(call)
    declared = NO_ATTRIBUTES if callee is None else callee.attributes.parameter(index)
    return own if not declared.items or declared is own else Attributes(declared.items | own.items)


def returns_twice(call: Instruction) -> bool:
    callee = call.callee
    if isinstance(callee, Function) and (callee.has_attribute("returns_twice") or callee.name in _RETURN_TWICE):
        return True
    return call.site.attributes.function.has("returns_twice")


def refuse_bundles(call: Instruction) -> None:
    if call.site.bundles:
        raise refusal(f"the operand bundle '{call.site.bundles[0][0]}'", call.loc)


class Call:
    """A call of anything but an intrinsic."""

    def __init__(self, s: Selector, inst: Instruction) -> None:
        if isinstance(inst.callee, InlineAsm):
            raise refusal("inline assembly", inst.loc)
        refuse_bundles(inst)
        if inst.callee.name.startswith("llvm.") and isinstance(inst.callee, Function):
            raise refusal(f"'{inst.callee.name}'", inst.loc)
        self.s = s
        self.inst = inst
        self.signature = Signature(inst.site.convention, inst.type, s.layout, inst.loc)
        self.arguments = inst.arguments()
        self.attributes = [_attributes(inst, index) for index in range(len(self.arguments))]
        self.places = [
            self.signature.add_argument(argument.type, self.attributes[index])
            for index, argument in enumerate(self.arguments)
        ]

    def can_jump(self) -> bool:
        """Whether it may leave the caller's frame first, if the caller has nothing more to do."""
        signature, caller, inst = self.signature, self.s.function, self.inst
        if signature.stack_bytes or signature.is_in_memory or returns_twice(inst):
            return False
        for extension in ("signext", "zeroext"):
            if caller.attributes.result.has(extension) and not inst.site.attributes.result.has(extension):
                return False
        if inst.flags & op.MUSTTAIL:
            return not caller.value_type.variadic
        return not any(argument.attributes.has("sret") for argument in caller.arguments)

    def _pass_arguments(self, result: Slot | None) -> int:
        """Gives the set of registers that hold them."""
        s, outgoing = self.s, self.s.machine.outgoing
        outgoing.size = max(outgoing.size, self.signature.stack_bytes)
        for index, argument in enumerate(self.arguments):  # first, since a long copy is a call itself
            copied = self.attributes[index].type("byval")
            if copied is not None:
                target = in_slot(outgoing, self.places[index][0].stack)
                copy_memory(s, target, s.address(argument), s.layout.size_of(copied))
        moves: list[int] = [] if result is None else [RDI, s.lea(in_slot(result))]
        late: list[int] = []  # these are made in their registers, from no other
        for index, argument in enumerate(self.arguments):
            places = self.places[index]
            if self.attributes[index].has("byval"):
                continue
            if is_single(argument.type) and places[0].register != NONE and s.is_recomputed(argument):
                late.append(index)
                continue
            for position, register in enumerate(_passed(s, argument, self.attributes[index])):
                piece = places[position]
                if piece.register != NONE:
                    moves += [piece.register, register]
                elif in_xmm(piece.type):
                    store(s, piece.type, register, in_slot(outgoing, piece.stack))
                else:
                    s.emit("mov.m", 8, NONE, register, in_slot(outgoing, piece.stack))
        s.move_together(moves)
        used = sum([1 << register for register in moves[::2]])
        for index in late:
            s.bind(self.places[index][0].register, _passed(s, self.arguments[index], self.attributes[index])[0])
            used |= 1 << self.places[index][0].register
        if self.inst.source_type.variadic:
            s.bind(RAX, s.load_number(self.signature.vector))
            used |= 1 << RAX
        return used

    def select(self, as_jump: bool = False) -> None:
        s, inst, signature = self.s, self.inst, self.signature
        callee = stripped(inst.callee)
        result = s.machine.new_slot(s.layout.size_of(inst.type), 16) if signature.is_in_memory else None
        is_direct = isinstance(callee, GlobalValue) and "thread_local" not in callee.properties
        register = NONE if is_direct else s.reg(callee)
        used = self._pass_arguments(result)
        if as_jump:
            if not is_direct:
                s.move(R11, register)
                register = R11
            s.emit("leave", 4, NONE, NONE)
        name = "jmp" if as_jump else "call"
        if isinstance(callee, GlobalValue) and is_direct:
            call = s.emit(name + ".i", 4, NONE, NONE, at_symbol(s.symbols.of(callee), CALL_32))
        else:
            call = s.emit(name, 4, NONE, NONE, register)
        call.reads = used
        s.machine.has_calls |= not as_jump
        s.machine.returns_twice |= returns_twice(inst)
        outs = _registers_asked_for(s, inst)
        if outs is not None:
            call.writes = sum([1 << piece.register for piece in signature.result if piece.register != NONE])
            _receive(s, signature.result, outs, Memory(NONE) if result is None else in_slot(result), True)


class Callee:
    """The function that is being selected, as its callers see it."""

    def __init__(self, s: Selector) -> None:
        function = s.function
        self.s = s
        self.signature = Signature(function.convention, function.result_type, s.layout, function.loc)
        self.places = [self.signature.add_argument(each.type, each.attributes) for each in function.arguments]
        self.result_address = s.machine.new_register(False) if self.signature.is_in_memory else NONE
        self.save_area: Slot | None = None
        s.machine.incoming.size = self.signature.stack_bytes

    def enter(self) -> None:
        """Comes last, when it is known which arguments are needed."""
        s, incoming = self.s, self.s.machine.incoming
        if self.save_area is not None:
            for index in range(self.signature.general, len(abi.ARGUMENTS)):
                store_chunk(s, abi.ARGUMENTS[index], in_slot(self.save_area, 8 * index), 8)
            for index in range(self.signature.vector, abi.XMM_ARGUMENTS):
                store_chunk(s, XMM0 + index, in_slot(self.save_area, 8 * len(abi.ARGUMENTS) + 16 * index), 16)
        if self.result_address != NONE:
            s.move(self.result_address, RDI)
        places: list[Piece] = []
        outs: list[int] = []
        copies: list[tuple[int, int]] = []
        for argument in s.function.arguments:
            registers = _registers_asked_for(s, argument)
            if registers is not None and argument.attributes.has("byval"):
                copies.append((registers[0], self.places[argument.index][0].stack))
            elif registers is not None:
                places += self.places[argument.index]
                outs += registers
        _receive(s, places, outs, in_slot(incoming), False)
        for register, offset in copies:
            s.bind(register, s.lea(in_slot(incoming, offset)))

    def leave(self, inst: Instruction) -> None:
        s, signature = self.s, self.signature
        moves: list[int] = []
        if inst.operands:
            for index, register in enumerate(_passed(s, inst.operands[0], s.function.attributes.result)):
                piece = signature.result[index]
                if signature.is_in_memory:
                    store(s, piece.type, register, Memory(self.result_address, piece.offset))
                else:
                    moves += [piece.register, register]
        if signature.is_in_memory:
            moves = [RAX, self.result_address]
        for argument in s.function.arguments[:2]:
            if argument.attributes.has("sret") and not inst.operands:
                moves = [RAX, s.reg(argument)]
        s.move_together(moves)
        s.emit("leave", 4, NONE, NONE)
        s.emit("ret", 4, NONE, NONE).reads = sum([1 << register for register in moves[::2]])

    def start_variable_arguments(self, state: Memory) -> None:
        """Fills in a va_list, which `expansions` describes."""
        s, signature = self.s, self.signature
        if self.save_area is None:
            self.save_area = s.machine.new_slot(abi.SAVE_AREA_BYTES, 16)
        s.emit("mov.mi", 4, NONE, NONE, state, 8 * signature.general)
        s.emit("mov.mi", 4, NONE, NONE, state.plus(4), 8 * len(abi.ARGUMENTS) + 16 * signature.vector)
        store_chunk(s, s.lea(in_slot(s.machine.incoming, signature.stack_bytes)), state.plus(8), 8)
        store_chunk(s, s.lea(in_slot(self.save_area)), state.plus(16), 8)
