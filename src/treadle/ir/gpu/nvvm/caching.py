"""PTX's qualifiers that say at which cache an access meets other threads.

Programs poll with them, and ptxas neither moves nor merges such an access. So it is volatile in IR, and carries its
qualifier as metadata. Where that is lost, a volatile access is slower and still right.
"""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.metadata import MDNode, MDString
from treadle.ir.values import Instruction

ATTACHMENT: Final = "ptx.qualifier"
QUALIFIERS: Final = {op.LOAD: ("ca", "cg", "cv", "mmio"), op.STORE: ("wb", "cg", "wt", "mmio")}
_ALSO_FOR_SPEED: Final = ("ca", "cg", "wb")


def set_qualifier(access: Instruction, qualifier: str) -> None:
    access.flags |= op.VOLATILE
    access.attach(ATTACHMENT, MDNode([MDString(qualifier)]))


def qualifier_of(access: Instruction) -> str:
    node = access.attachment(ATTACHMENT)
    word = "" if node is None or not access.flags & op.VOLATILE else node.string_at(0)
    return word if word in QUALIFIERS.get(access.opcode, ()) else ""


def is_meant_to_race(access: Instruction) -> bool:
    """Whether it is atomic or volatile, and not merely by a qualifier that ordinary data is often given."""
    return access.atomic is not None or (not access.is_plain_access() and qualifier_of(access) not in _ALSO_FOR_SPEED)
