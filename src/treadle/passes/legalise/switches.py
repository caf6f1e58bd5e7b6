"""Turns each switch into a binary search over runs of cases."""

from __future__ import annotations

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt
from treadle.ir.expander import Expander
from treadle.ir.module import Function
from treadle.ir.values import Block, Instruction
from treadle.passes.legalise.legality import legality_of
from treadle.passes.manager import Context


class _Run:
    """The signed values from `low` to `high` all go to `target`."""

    def __init__(self, low: int, high: int, target: Block) -> None:
        self.low = low
        self.high = high
        self.target = target


def lower_switches(function: Function, context: Context) -> bool:
    edges: dict[Block, dict[Block, list[Block]]] = {}  # by target and then by old source: the new sources
    for block in function.blocks():
        switch = block.terminator
        if switch.opcode == op.SWITCH and not legality_of(context).keeps_switch(switch):
            for target in block.successors():
                edges.setdefault(target, {})[block] = []
            for source, target in _Search(switch).build():
                edges[target][block].append(source)
    for target, sources in edges.items():
        for phi in target.phis():
            _mend(phi, sources)
    return bool(edges)


def _mend(phi: Instruction, sources: dict[Block, list[Block]]) -> None:
    values, blocks = phi.operands.copy(), phi.incoming.copy()
    phi.drop_operands()
    phi.incoming.clear()
    done: set[Block] = set()
    for index, block in enumerate(blocks):
        if block not in sources:
            phi.add_incoming(values[index], block)
        elif block not in done:
            done.add(block)
            for source in sources[block]:
                phi.add_incoming(values[index], source)


def _runs(switch: Instruction) -> list[_Run]:
    targets: dict[int, Block] = {}
    for index in range(2, len(switch.operands), 2):
        case, target = switch.operands[index], switch.operands[index + 1]
        assert isinstance(case, ConstantInt) and isinstance(target, Block)
        if target is not switch.operands[1]:
            targets[case.value] = target
    runs: list[_Run] = []
    for number in sorted(targets):
        if runs and runs[-1].high + 1 == number and runs[-1].target is targets[number]:
            runs[-1].high = number
        else:
            runs.append(_Run(number, number, targets[number]))
    return runs


class _Search:
    def __init__(self, switch: Instruction) -> None:
        self.switch = switch
        self.value = switch.operands[0]
        self.default = switch.block.successors()[0]
        self.has_default = self.default.first_non_phi().opcode != op.UNREACHABLE
        self.make = Expander.before(switch)
        self.after = switch.block.next
        self.edges: list[tuple[Block, Block]] = []

    def build(self) -> list[tuple[Block, Block]]:
        """Replaces the switch, and gives the edges that now reach its targets."""
        block, runs, half = self.switch.block, _runs(self.switch), 1 << (self.value.type.bits - 1)
        self.switch.erase()
        self.make.move_to_end(block)
        self._search(runs, -half, half - 1)
        return self.edges

    def _search(self, runs: list[_Run], low: int, high: int) -> None:
        """The value is known to lie between `low` and `high`. The depth is the logarithm of the number of runs."""
        make, function = self.make, self.default.function
        if len(runs) > 3:
            middle = len(runs) // 2
            pivot = runs[middle].low
            below, above = function.add_block("", self.after), function.add_block("", self.after)
            make.branch_if(make.test(op.SLT, self.value, pivot), below, above)
            make.move_to_end(below)
            self._search(runs[:middle], low, pivot - 1)
            make.move_to_end(above)
            self._search(runs[middle:], pivot, high)
            return
        covered = sum([run.high - run.low + 1 for run in runs]) == high - low + 1
        exhaustive = bool(runs) and (covered or not self.has_default)
        last = runs.pop().target if exhaustive else self.default
        if not runs:
            make.branch(last)
        for run in runs:
            otherwise = last if run is runs[-1] else function.add_block("", self.after)
            if run.low == run.high:
                inside = make.test(op.EQ, self.value, run.low)
            else:
                inside = make.test(op.ULE, make.sub(self.value, run.low), run.high - run.low)
            make.branch_if(inside, run.target, otherwise)
            self.edges.append((make.block, run.target))
            if otherwise is not last:
                make.move_to_end(otherwise)
        self.edges.append((make.block, last))
