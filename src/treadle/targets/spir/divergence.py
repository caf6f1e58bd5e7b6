"""Which blocks of a kernel only some of a work-group's work-items may run, or may run more often than others."""

from __future__ import annotations

from typing import Final

from treadle.analysis.pointers import is_by_value
from treadle.formats.spirv import spaces
from treadle.ir import opcodes as op
from treadle.ir.module import Function, called_function
from treadle.ir.values import Block, Instruction, Value

_SAME_FOR_ALL: Final = ("_Z12get_group_idj", "_Z14get_local_sizej", "_Z14get_num_groupsj")
_SHARED_SPACES: Final = (spaces.GLOBAL, spaces.CONSTANT, spaces.LOCAL)


def divergent_blocks(kernel: Function) -> set[Block]:
    """Every block must be reachable. It errs toward saying that a block is one of them."""
    joins, found, varying = _joins(kernel), set[Block](), set[Value]()
    work = [inst for inst in kernel.instructions() if _varies(inst)]
    while work:
        inst = work.pop()
        if inst in varying:
            continue
        varying.add(inst)
        work += inst.users()
        if inst.opcode == op.COND_BR or inst.opcode == op.SWITCH:
            join = joins.get(inst.block)
            region = _between(inst.block, join)
            work += [each for block in region if block not in found for each in block.instructions()]
            work += [] if join is None else join.phis()
            found.update(region)
    return found


def _varies(inst: Instruction) -> bool:
    """Whether it may differ between work-items that give it the same operands."""
    if inst.opcode == op.LOAD and inst.is_plain_access():
        return inst.address.type.space not in _SHARED_SPACES and not _is_from_the_host(inst.address)
    if inst.opcode == op.CALL:
        callee = called_function(inst)
        return callee is None or not (callee.name in _SAME_FOR_ALL or callee.name.startswith("llvm."))
    return inst.opcode == op.LOAD or inst.atomic is not None


def _is_from_the_host(address: Value) -> bool:
    """Whether it is in a structure that the host passed, and that is only read."""
    while address.opcode == op.GEP or address.opcode == op.ADDRSPACECAST:
        address = address.operands[0]
    return is_by_value(address) and all(use.user.opcode == op.LOAD for use in address.uses_through_offsets())


def _between(branch: Block, join: Block | None) -> list[Block]:
    found, seen = [branch], set[Block]()
    for block in found:
        fresh = [each for each in dict.fromkeys(block.successors()) if each is not join and each not in seen]
        seen.update(fresh)
        found += fresh
    return found[1:]


def _joins(kernel: Function) -> dict[Block, Block | None]:
    """The first block that all ways out of each block pass through, or None if they meet only at the end."""
    blocks = kernel.blocks()
    order = _from_the_end([block for block in blocks if not block.successors()])
    ranks = {block: rank + 1 for rank, block in enumerate(order)}  # the end is 0
    parents, changed = [0] + [-1] * len(order), True
    while changed:
        changed = False
        for block in order:
            known = [ranks[each] for each in block.successors() if each in ranks and parents[ranks[each]] >= 0]
            join = known[0] if known else 0
            for other in known:
                while join != other:
                    join, other = (parents[join], other) if join > other else (join, parents[other])
            changed |= parents[ranks[block]] != join
            parents[ranks[block]] = join
    return {block: order[parents[rank] - 1] if parents[rank] else None for block, rank in ranks.items()}


def _from_the_end(ends: list[Block]) -> list[Block]:
    """Reverse postorder, against the edges."""
    done, seen = list[Block](), set(ends)
    path = [(block, block.predecessors()) for block in ends]
    while path:
        block, left = path[-1]
        if not left:
            done.append(block)
            path.pop()
        elif (earlier := left.pop()) not in seen:
            seen.add(earlier)
            path.append((earlier, earlier.predecessors()))
    return done[::-1]
