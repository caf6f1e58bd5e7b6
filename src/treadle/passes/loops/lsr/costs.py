"""What a formula needs of the target: registers, instructions in each iteration, and some before the loop."""

from __future__ import annotations

from typing import Final

from treadle.analysis.evolution.expressions import Expr
from treadle.analysis.target_info import TargetInfo
from treadle.ir import opcodes as op
from treadle.ir.constants import Constant, ConstantInt
from treadle.ir.values import Argument, Instruction, Value
from treadle.passes.loops.lsr.formulae import Formula
from treadle.passes.loops.lsr.uses import ADDRESS, EXIT_TEST, OUTSIDE, Group, LoopUses

# Prices, for an operand that fits one register.
_ADD: Final = 16
_SHIFT: Final = 20
_MULTIPLY: Final = 48
_REGISTER: Final = 12
_UNIFORM_REGISTER: Final = 6
_SCALED_MODE: Final = 3
_OFFSET: Final = 2  # a constant in an instruction, which may make it longer
_SETUP: Final = 1  # an instruction outside the loop

GPU_MARGIN: Final = _ADD
"""What a rewrite must save on a GPU, whose assembler does the small ones itself, knowing its registers."""

_MAX_CHAIN: Final = 96
_MAX_USES: Final = 32


class Need:
    """A register or an instruction. However many formulae need it, it is paid for once."""

    __slots__ = ("bit", "price", "registers")

    def __init__(self, bit: int, price: int, registers: int) -> None:
        self.bit = bit
        self.price = price
        self.registers = registers


class Option:
    """A formula for a group, or None for the code as it stands, and what that needs."""

    __slots__ = ("formula", "needs")

    def __init__(self, formula: Formula | None) -> None:
        self.formula = formula
        self.needs: list[Need] = []

    def add(self, need: Need) -> None:
        if need not in self.needs:
            self.needs.append(need)


class Costs:
    def __init__(self, uses: LoopUses, target: TargetInfo) -> None:
        self.uses = uses
        self.evolution = uses.evolution
        self.target = target
        self._needs: dict[object, Need] = {}
        self._steps = {phi.value_from(uses.latch) for phi in uses.loop.header.phis() if phi in uses.derived}

    def _need(self, key: object, price: int, registers: int = 0) -> Need:
        found = self._needs.get(key)
        if found is None:
            found = self._needs[key] = Need(1 << len(self._needs), price + _REGISTER * registers, registers)
        return found

    def _words(self, expr: Expr) -> int:
        return self.target.registers_for(expr.bits)

    def _scaling(self, scale: int) -> int:
        """The price of multiplying by a constant."""
        return {1: 0, -1: _ADD}.get(scale, _MULTIPLY if scale & (scale - 1) else _SHIFT)

    def _temporary(self, option: Option, expr: Expr) -> None:
        """A GPU holds each address that it computes in registers, though one after another may use the same."""
        if self.target.is_gpu:
            for word in range(self._words(expr)):
                option.add(self._need(word, 0, 1))

    def _counter(self, option: Option, key: object, register: Expr) -> None:
        found = self._needs.get(key)
        if found is None:
            words = self._words(register)
            setup = 0 if key is not register or register in self.uses.counters else 1 + self._setup(register.start)
            found = self._need(key, _ADD * words + _SETUP * setup, words)
        option.add(found)
        self._invariant(option, register.step, True)
        if key is register and register not in self.uses.counters:
            self._outer_counters(option, register.start)

    def _outer_counters(self, option: Option, expr: Expr) -> None:
        """A GPU's registers for the counters that an invariant adds to the loops around this one."""
        if expr.evolves and self.target.is_gpu:
            for recurrence in self.uses.expander.new_counters(expr, self.uses.entry):
                option.add(self._need((recurrence,), 0, self._words(recurrence)))

    def _setup(self, expr: Expr) -> int:
        return self.uses.expander.cost(expr, self.uses.entry)

    def _invariant(self, option: Option, expr: Expr, may_be_immediate: bool) -> None:
        if expr.is_constant and may_be_immediate and self.target.is_legal_immediate(expr.number):
            return
        found = self._needs.get(expr)
        if found is None:
            setup = self._setup(expr)
            if self.target.is_gpu and _is_uniform(expr):
                found = self._need(expr, _SETUP * setup + (_UNIFORM_REGISTER if setup else 0))
            else:
                found = self._need(expr, _SETUP * setup, 0 if self._is_live_anyway(expr) else self._words(expr))
        option.add(found)

    def _is_live_anyway(self, expr: Expr) -> bool:
        header = self.uses.loop.header
        for value in expr.values[:2]:
            if isinstance(value, Constant) or (isinstance(value, Instruction) and value.block.number >= header.number):
                continue
            for use in value.uses[:_MAX_USES]:
                user = use.user
                if isinstance(user, Instruction) and user not in self.uses.derived:
                    is_start = user.opcode == op.PHI and user.block is header
                    if user.block.number >= header.number and not is_start:
                        return True
        return False

    def of_formula(self, group: Group, formula: Formula) -> Option | None:
        """None if the target cannot use it."""
        option, register, base, expr = Option(formula), formula.register, formula.base, group.expr
        self._counter(option, register, register)
        if group.kind == OUTSIDE:
            setup = (formula.scale != 1) + (formula.offset != 0) + (0 if base is None else 1 + self._setup(base))
            option.add(self._need(formula, _SETUP * (1 + setup)))
            if base is not None and not base.is_constant:
                self._invariant(option, base, True)
            return option
        if base is not None:
            self._invariant(option, base, group.kind != ADDRESS)
            self._outer_counters(option, base)
        if group.kind == EXIT_TEST:
            option.add(self._need(group, _ADD * self._words(register)))
            return option
        scale, has_symbol, words = formula.scale, formula.symbol is not None, self._words(expr)
        if formula.offset:
            option.add(self._need(formula, _OFFSET))
        if group.kind == ADDRESS and self._is_mode(group, has_symbol, formula.offset, base is not None, scale):
            if scale != 1:
                option.add(self._need(group, _SCALED_MODE))
            return option
        if has_symbol:
            return None
        if scale != 1 and not (base is not None and (scale == -1 or self.target.fuses_scaling)):
            option.add(self._need((register, scale, expr.bits), self._scaling(scale) * words))
            scale = 1
        is_indexed = group.kind == ADDRESS and scale == 1 and self._is_mode(group, False, formula.offset, True, 1)
        if base is not None and not is_indexed:
            option.add(self._need((register, formula.scale, base), _ADD * words))
        if base is not None or formula.scale != 1:
            self._temporary(option, expr)
        self._offsets(option, group, formula)
        return option

    def _is_mode(self, group: Group, has_symbol: bool, offset: int, has_base: bool, scale: int) -> bool:
        if scale == 1 and not has_base:
            has_base, scale = True, 0
        space, target = group.expr.type.space, self.target
        is_legal = target.is_legal_address(space, has_symbol, offset, has_base, scale)
        return is_legal and target.is_legal_address(space, has_symbol, offset + group.reach, has_base, scale)

    def _offsets(self, option: Option, group: Group, formula: Formula) -> None:
        """An addition for each constant that no access takes in."""
        expr, target = group.expr, self.target
        for site in group.sites:
            offset = formula.offset + site.offset
            if offset and not (
                group.kind == ADDRESS and target.is_legal_address(expr.type.space, False, offset, True, 0)
            ):
                option.add(self._need((group, site.offset), _ADD * self._words(expr)))
                self._invariant(option, self.evolution.constant(expr.bits, offset), True)
                self._temporary(option, expr)

    def of_original(self, group: Group) -> Option | None:
        """What the instructions behind a group need now. None if they are too many to tell."""
        evolution, loop, option = self.evolution, self.uses.loop, Option(None)
        work = [site.value for site in group.sites]
        ends = set(work) if group.kind == ADDRESS else set()
        seen: set[Value] = set()
        while work:
            value = work.pop()
            if value in seen or not evolution.describes(value.type):
                continue
            seen.add(value)
            if len(seen) > _MAX_CHAIN + 4 * len(group.sites):
                return None
            if not isinstance(value, Instruction) or not loop.contains(value.block):
                self._invariant(option, evolution.of(value), True)
            elif value.opcode == op.PHI and value in self.uses.derived:
                register = evolution.of(value)
                self._counter(option, register if self.uses.counters.get(register) is value else value, register)
                work.append(value.value_from(self.uses.latch))
            elif value in self.uses.derived or (value.opcode != op.PHI and evolution.of(value).value is not value):
                price = self._price(value, value in ends)
                if value in self._steps:  # one addition is paid for with the counter
                    price = max(price - _ADD * self._words(evolution.of(value)), 0)
                option.add(self._need(group if group.kind == EXIT_TEST and len(seen) == 1 else value, price))
                if price > _SCALED_MODE and value.opcode != op.ICMP:
                    self._temporary(option, evolution.of(value))
                work += self._inputs(value)
        return option

    def _inputs(self, inst: Instruction) -> list[Value]:
        """Its operands, but for the step of a counter, which is paid for with that."""
        operands = inst.operands[:-1] if inst.opcode == op.CALL else inst.operands
        return [each for each in operands if each in self.uses.derived] if inst in self._steps else operands

    def _price(self, inst: Instruction, is_address: bool) -> int:
        opcode, target, operands = inst.opcode, self.target, inst.operands
        words = self._words(self.evolution.of(operands[0] if opcode == op.ICMP else inst))
        if opcode == op.GEP:
            return self._price_of_address(inst, is_address, words)
        if opcode == op.TRUNC:
            return 0 if target.is_truncation_free(operands[0].type, inst.type) else _ADD
        if opcode == op.SEXT or opcode == op.ZEXT:
            return 0 if target.fuses_scaling and inst.uses[0].user.opcode == op.GEP else _ADD
        if opcode == op.MUL:
            factor = operands[1]
            return words * (self._scaling(factor.value) if isinstance(factor, ConstantInt) else _MULTIPLY)
        return words * (_SHIFT if opcode == op.SHL else _ADD)

    def _price_of_address(self, gep: Instruction, is_address: bool, words: int) -> int:
        offsets, target, space = self.evolution.layout.offsets(gep), self.target, gep.type.space
        assert offsets is not None
        scales = offsets.scales
        if is_address and len(scales) <= 1:
            scale = scales[0] if scales else 0
            if target.is_legal_address(space, False, offsets.constant, True, scale):
                return _SCALED_MODE + 1 if scale > 1 else 0
        is_folded = is_address and target.is_legal_address(space, False, offsets.constant, True, 0)
        price = 0 if offsets.constant == 0 or is_folded else _ADD * words
        for position, index in enumerate(offsets.indices):
            is_narrow = index.opcode == op.SEXT or index.opcode == op.ZEXT or index.type.bits <= 32
            if target.fuses_scaling:
                price += _ADD * (1 if is_narrow else words)
            else:
                price += (_ADD + self._scaling(scales[position])) * words
        return price


def _is_uniform(expr: Expr) -> bool:
    """Whether all threads have the same value, which a GPU keeps outside their registers."""
    value = expr.value
    if value is not None:
        if value.opcode == op.ADDRSPACECAST:
            value = value.operands[0]
        return isinstance(value, Constant) or (isinstance(value, Argument) and value.function.is_kernel)
    return expr.loop is None and all(_is_uniform(operand) for operand in expr.operands)
