"""Writes a call of an NVVM intrinsic as inline assembly, from its row's template."""

from __future__ import annotations

import re
from typing import Final

from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.attributes import NO_ATTRIBUTE_LIST, Argument, Attributes
from treadle.ir.expander import Expander
from treadle.ir.gpu import spaces
from treadle.ir.gpu.nvvm.core import NvvmIntrinsic, braced
from treadle.ir.gpu.nvvm.templates import is_spread, template_of
from treadle.ir.layout import DataLayout
from treadle.ir.types import DOUBLE, FLOAT, I1, I16, I32, I64, Type
from treadle.ir.values import CallSite, InlineAsm, Instruction, Value

_CONSTRAINTS: Final = {FLOAT: "f", DOUBLE: "d", I1: "b", I16: "h", I32: "r", I64: "l"}


def _carriers(layout: DataLayout, type: Type) -> list[Type]:
    """The types in which a value enters or leaves assembly. Before LLVM 19 no constraint takes 128 bits."""
    if is_spread(type):
        return [type.element] * type.count
    if type.is_pointer and type.space == spaces.TENSOR:
        return [I32]
    return [type] if type in _CONSTRAINTS else [I64, I64] if type.bits == 128 else [types.integer(layout.bits_of(type))]


def _send(make: Expander, value: Value) -> list[Value]:
    carriers = _carriers(make.module.layout, value.type)
    if len(carriers) > 1:
        return make.lanes(make.cast(op.BITCAST, value, types.vector(carriers[0], len(carriers))))
    return [make.cast(op.PTRTOINT if value.type.is_pointer else op.BITCAST, value, carriers[0])]


def _receive(make: Expander, registers: list[Value], type: Type) -> Value:
    if type.kind == types.STRUCT:
        return make.structure(type, [_receive(make, [each], type.fields[at]) for at, each in enumerate(registers)])
    if is_spread(type):
        return make.structure(type, registers)
    return make.cast(op.INTTOPTR if type.is_pointer else op.BITCAST, registers[0], type)


def _renumber(template: str, operands: list[Type], layout: DataLayout) -> str:
    """The template for assembly whose operands are the carriers of these."""
    spellings: list[str] = []
    joins, first = "", 0
    for type in operands:
        count = len(_carriers(layout, type))
        if type.bits == 128:
            joins += f".reg .b128 %wide{first}; mov.b128 %wide{first}, {braced(first, count)}; "
        spellings.append(f"%wide{first}" if type.bits == 128 else braced(first, count) if count > 1 else f"${first}")
        first += count
    pieces = re.split(r"\$(\d+)", template)
    text = "".join([spellings[int(piece)] if at % 2 else piece for at, piece in enumerate(pieces)])
    return f"{{ {joins}{text} }}" if joins else text


def call_as_assembly(call: Instruction, row: NvvmIntrinsic) -> None:
    make, result = Expander.before(call), call.type
    table, layout = make.module.types, make.module.layout
    results = [] if result is types.VOID else result.fields or [result]
    template = _renumber(template_of(row, call), results + call.source_type.fields, layout)
    outputs = [carrier for type in results for carrier in _carriers(layout, type)]
    letters = [f"={_CONSTRAINTS[type]}" for type in outputs]
    inputs: list[Value] = []
    for word, argument in zip(row.words()[1:], call.arguments(), strict=True):
        for each in _send(make, argument):
            inputs.append(each)
            letters.append("n" if word in ("#i16", "#i32", "#i64") else _CONSTRAINTS[each.type])
    letters += ["~{memory}"] if row.effects & (op.READS | op.WRITES) else []
    is_kept = outputs == results and len(outputs) != 1
    returned = result if is_kept else outputs[0] if len(outputs) == 1 else table.struct(outputs)
    assembly = InlineAsm(template, ",".join(letters), ["sideeffect"] if row.effects else [])
    made = make.call_through(table.function(returned, [each.type for each in inputs]), assembly, inputs)
    items: dict[str, Argument] = dict.fromkeys(["nounwind", *(["convergent"] if row.effects & op.CONVERGENT else [])])
    made.site = CallSite(
        NO_ATTRIBUTE_LIST.with_function(Attributes(items if row.effects else items | {"memory": "none"}))
    )
    if is_kept:
        call.replace_with(made)
    else:
        members: list[Value] = [make.extract_value(made, [at]) for at in range(len(returned.fields))]
        call.replace_with(_receive(make, members or [made], result))
