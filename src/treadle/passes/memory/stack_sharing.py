"""Lets allocas share memory where their lifetime markers show that they are never alive together.

The lesser of two lies at the end of the greater, so that a checker still finds an access that overruns it.
"""

from __future__ import annotations

from typing import Final

from treadle.analysis.dominators import dominators_of
from treadle.analysis.pointers import LIFETIME_MARKERS, object_size
from treadle.ir import opcodes as op
from treadle.ir.builder import Builder
from treadle.ir.layout import DataLayout
from treadle.ir.module import Function, intrinsic_name
from treadle.ir.values import Block, Instruction, Value
from treadle.passes.manager import Context, Pass
from treadle.passes.memory.sroa import entry_allocas
from treadle.passes.utilities.cfg import remove_unreachable

_START: Final = LIFETIME_MARKERS[0]
_MAX_ALLOCAS: Final = 1024
_MAX_SWEEPS: Final = 32  # loops inside one another, or nearly so


def share_stack(function: Function, context: Context) -> bool:
    layout = function.module.layout
    allocas = [each for each in entry_allocas(function) if object_size(each, layout) > 0 and _has_start(each)]
    if len(allocas) < 2:
        return False
    changed = remove_unreachable(function)
    allocas = [each for each in allocas if _has_start(each)]
    allocas = sorted(allocas, key=lambda each: -object_size(each, layout))[:_MAX_ALLOCAS]
    rivals = _Lives(function, allocas).rivals()
    hosts: dict[int, list[int]] = {}  # with the tenants of each, itself first
    taken = [1 << number for number in range(len(allocas))]  # the same, as bits
    for number, alloca in enumerate(allocas):
        for host, tenants in hosts.items():
            offset = object_size(allocas[host], layout) - object_size(alloca, layout)
            is_free = not rivals[host] >> number & 1 and not rivals[number] & taken[host]
            if is_free and offset % alloca.align == 0 and alloca.type is allocas[host].type:
                rivals[host] |= rivals[number]
                taken[host] |= 1 << number
                tenants.append(number)
                break
        else:
            hosts[number] = [number]
    if len(hosts) == len(allocas):
        return changed
    for tenants in hosts.values():
        if len(tenants) > 1:
            _join([allocas[number] for number in tenants], layout)
    for inst in function.instructions():
        inst.drop_attachment("tbaa")  # one place now holds several types in turn
    return True


def _has_start(alloca: Instruction) -> bool:
    return any(intrinsic_name(use.user) == _START for use in alloca.uses)


def _join(tenants: list[Instruction], layout: DataLayout) -> None:
    host = tenants[0]
    if host.previous is not None:
        host.move_before(host.block.first_non_phi())
    for tenant in tenants:
        for user in tenant.users():
            if intrinsic_name(user) in LIFETIME_MARKERS:
                user.erase()
        if tenant is not host:
            host.align = max(host.align, tenant.align)
            offset = object_size(host, layout) - object_size(tenant, layout)
            tenant.replace_uses(Builder.before(tenant).offset(host, offset, op.INBOUNDS))
            tenant.erase()


class _Lives:
    """An alloca may be alive on any path from one of its starts that passes none of its ends. Sets are bits."""

    def __init__(self, function: Function, allocas: list[Instruction]) -> None:
        self.order = dominators_of(function).order
        self.numbers: dict[Value, int] = {alloca: number for number, alloca in enumerate(allocas)}
        self.markers: dict[Block, list[Instruction]] = {}
        for alloca in allocas:
            for user in alloca.users():
                if intrinsic_name(user) in LIFETIME_MARKERS:
                    self.markers[user.block] = []
        for block in self.markers:
            for inst in block.instructions():
                if intrinsic_name(inst) in LIFETIME_MARKERS and inst.operands[0] in self.numbers:
                    self.markers[block].append(inst)

    def rivals(self) -> list[int]:
        """For each alloca, those that may be alive when it starts."""
        found, entering = [0] * len(self.numbers), [0] * len(self.order)
        for _ in range(_MAX_SWEEPS):
            is_settled = True
            for block in self.order:
                alive = entering[block.number]
                for marker in self.markers.get(block, []):
                    number = self.numbers[marker.operands[0]]
                    if intrinsic_name(marker) == _START:
                        found[number] |= alive
                        alive |= 1 << number
                    else:
                        alive &= ~(1 << number)
                for successor in block.successors():
                    if alive & ~entering[successor.number]:
                        entering[successor.number] |= alive
                        is_settled = is_settled and successor.number > block.number
            if is_settled:
                return found
        return [-1] * len(found)


SHARE_STACK: Final = Pass("stack-coloring", "let allocas that are never alive together share memory", share_stack)
