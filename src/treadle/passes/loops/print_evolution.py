"""Reports what scalar evolution finds, in the words of LLVM's `print<scalar-evolution>`."""

from __future__ import annotations

from typing import Final

from treadle.analysis.evolution import Evolution
from treadle.analysis.evolution import expressions as kinds
from treadle.analysis.evolution.expressions import Expr
from treadle.analysis.loops import Loop, loops_of
from treadle.formats.llvm.spelling import Speller
from treadle.formats.llvm.statements import spell_instruction
from treadle.ir import opcodes as op
from treadle.ir.constants import wrap
from treadle.ir.module import Function
from treadle.ir.values import Instruction

_CASTS: Final = {kinds.PTRTOINT: "ptrtoint", kinds.TRUNC: "trunc", kinds.ZEXT: "zext", kinds.SEXT: "sext"}
_OPERATORS: Final = {
    kinds.SUM: "+", kinds.PRODUCT: "*", kinds.UDIV: "/u", kinds.SMAX: "smax", kinds.SMIN: "smin",
    kinds.UMAX: "umax", kinds.UMIN: "umin", kinds.UMIN_SEQ: "umin_seq",
}  # fmt: skip


class _Report:
    def __init__(self, function: Function) -> None:
        self.evolution = Evolution(function)
        self.speller = Speller(function.module)
        self.speller.enter(function)

    def spell(self, expr: Expr) -> str:
        value, loop = expr.value, expr.loop
        if expr.kind == kinds.CONSTANT:
            return str(expr.number) if expr.bits > 1 else "true" if expr.number else "false"
        if value is not None:
            return self.speller.value(value)
        if loop is not None:
            flags = ("<nuw>" if expr.flags & op.NUW else "") + ("<nsw>" if expr.flags & op.NSW else "")
            parts: list[str] = []
            while expr.loop is loop:
                parts.append(self.spell(expr.start))
                expr = expr.step
            return f"{{{',+,'.join(parts)},+,{self.spell(expr)}}}{flags}<{self.speller.value(loop.header)}>"
        operands = [self.spell(operand) for operand in expr.operands]
        if expr.kind in _CASTS:
            return f"({_CASTS[expr.kind]} {expr.operands[0].type} {operands[0]} to {expr.type})"
        return "(" + f" {_OPERATORS[expr.kind]} ".join(operands) + ")"

    def _typed(self, count: Expr) -> str:
        return f"{count.type} {self.spell(count)}" if count.kind == kinds.CONSTANT else self.spell(count)

    def _range(self, expr: Expr, signed: bool) -> str:
        low, high = self.evolution.bounds(expr, signed)
        return "full-set" if (high + 1 - low) >> expr.bits else f"[{wrap(low, expr.bits)},{wrap(high + 1, expr.bits)})"

    def classify(self, inst: Instruction, loop: Loop | None) -> str:
        expr = self.evolution.of(inst)
        ranges = f"U: {self._range(expr, False)} S: {self._range(expr, True)}"
        text = f"  {spell_instruction(self.speller, inst).strip()}\n  -->  {self.spell(expr)} {ranges}"
        if loop is None:
            return text + "\n"
        last = self.evolution.seen_from(expr, loop.parent)
        kind = "Invariant" if expr.is_invariant(loop) else "Computable" if expr.loop is loop else "Variant"
        exits = self.spell(last) if last.is_invariant(loop) else "<<Unknown>>"
        return f"{text}\t\tExits: {exits}\t\tLoopDispositions: {{ {self.speller.value(loop.header)}: {kind} }}\n"

    def count(self, loop: Loop) -> str:
        evolution, head = self.evolution, f"Loop {self.speller.value(loop.header)}: "
        leaving = list(dict.fromkeys([edge[0] for edge in loop.exit_edges()]))
        exact, most = evolution.backedge_count(loop), evolution.max_backedge_count(loop)
        text = head + ("" if len(leaving) == 1 else "<multiple exits> ")
        if exact is None:
            text += "Unpredictable backedge-taken count.\n"
        else:
            text += f"backedge-taken count is {self._typed(exact)}\n"
        for block in leaving if len(leaving) > 1 else []:
            count = evolution.exit_count(loop, block)
            text += (
                f"  exit count for {block.name}: {'***COULDNOTCOMPUTE***' if count is None else self._typed(count)}\n"
            )
        if most is None:
            return f"{text}{head}Unpredictable constant max backedge-taken count.\n"
        bits = max(32, most.bit_length()) if exact is None else exact.bits
        return f"{text}{head}constant max backedge-taken count is {self._typed(evolution.constant(bits, most))}\n"


def describe_evolution(function: Function) -> str:
    report, loops = _Report(function), loops_of(function)
    name = report.speller.value(function)
    counts = [report.count(loop) for loop in reversed(loops.loops)]
    lines = [f"Printing analysis 'Scalar Evolution Analysis' for function '{function.name}':\n"]
    lines.append(f"Classifying expressions for: {name}\n")
    for inst in function.instructions():
        if report.evolution.describes(inst.type) and inst.opcode != op.ICMP and inst.opcode != op.FCMP:
            lines.append(report.classify(inst, loops.innermost.get(inst.block)))
    return "".join([*lines, f"Determining loop execution counts for: {name}\n", *counts])
