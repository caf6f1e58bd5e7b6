"""What `nvvm.annotations` once said of a kernel is now its calling convention and its attributes."""

from __future__ import annotations

from typing import Final

from treadle.ir.attributes import STRING, Argument
from treadle.ir.constants import ConstantInt
from treadle.ir.metadata import MDNode
from treadle.ir.module import Function, Module

_SCALAR_ANNOTATIONS: Final = {
    "maxclusterrank": "nvvm.maxclusterrank",
    "cluster_max_blocks": "nvvm.maxclusterrank",
    "minctasm": "nvvm.minctasm",
    "maxnreg": "nvvm.maxnreg",
}
_AXIS_ANNOTATIONS: Final = {"maxntid": "nvvm.maxntid", "reqntid": "nvvm.reqntid", "cluster_dim_": "nvvm.cluster_dim"}


def upgrade_annotations(module: Module) -> None:
    """Those that describe something else, such as a texture, stay."""
    nodes = module.named_metadata.get("nvvm.annotations")
    if nodes is None:
        return
    kept: list[MDNode] = []
    for node in dict.fromkeys(nodes):
        function = node.value_at(0)
        rest = node.operands[:1]
        for index in range(1, len(node.operands), 2):
            if not isinstance(function, Function) or not _apply_annotation(function, node, index):
                rest += node.operands[index : index + 2]
        if len(rest) > 1 and function is not None:
            kept.append(node if len(rest) == len(node.operands) else MDNode(rest))
    module.named_metadata["nvvm.annotations"] = kept


def _apply_annotation(function: Function, node: MDNode, index: int) -> bool:
    key, value, attributes = node.string_at(index), node.value_at(index + 1), function.attributes
    listed = node.operands[index + 1] if index + 1 < len(node.operands) else None
    if key == "grid_constant" and isinstance(listed, MDNode):
        for position in range(len(listed.operands)):
            number = listed.value_at(position)
            if isinstance(number, ConstantInt) and 0 < number.value <= len(function.arguments):
                _add_to_parameter(function, number.value - 1, STRING + "nvvm.grid_constant", "")
        return True
    if not isinstance(value, ConstantInt):
        return False
    count = value.unsigned
    if key == "kernel":
        function.convention = "ptx_kernel" if count else function.convention
    elif key == "align" and count >> 16 == 0:
        function.attributes = attributes.with_result(attributes.result.adding("alignstack", count))
    elif key == "align" and count >> 16 <= len(function.arguments):
        _add_to_parameter(function, (count >> 16) - 1, "alignstack", count & 0xFFFF)
    elif key in _SCALAR_ANNOTATIONS:
        name = STRING + _SCALAR_ANNOTATIONS[key]
        function.attributes = attributes.with_function(attributes.function.adding(name, str(count)))
    elif key[:-1] in _AXIS_ANNOTATIONS and key[-1] in "xyz":
        name, axis = STRING + _AXIS_ANNOTATIONS[key[:-1]], "xyz".index(key[-1])
        sizes = (attributes.function.text(name) or "1").split(",")
        sizes += ["1"] * (axis + 1 - len(sizes))
        sizes[axis] = str(count)
        function.attributes = attributes.with_function(attributes.function.adding(name, ",".join(sizes)))
    else:
        return False
    return True


def _add_to_parameter(function: Function, index: int, name: str, argument: Argument) -> None:
    attributes = function.attributes
    function.attributes = attributes.with_parameter(index, attributes.parameter(index).adding(name, argument))
