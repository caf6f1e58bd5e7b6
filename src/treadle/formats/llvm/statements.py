"""How instructions and debug records are spelt in LLVM's text."""

from __future__ import annotations

from typing import Final

from treadle.formats.llvm.expressions import shuffle_mask
from treadle.formats.llvm.keywords import TAIL_CALLS
from treadle.formats.llvm.spelling import Speller, spell_attributes, spell_flags, spell_metadata_name
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.constants import ConstantInt
from treadle.ir.metadata import DebugRecord
from treadle.ir.types import I32, VOID, quote
from treadle.ir.values import Instruction

_TAIL_PREFIXES: Final = {flag: word + " " for word, flag in TAIL_CALLS.items()}


def spell_record(speller: Speller, record: DebugRecord) -> str:
    return f"#dbg_{record.kind}({', '.join([speller.metadata(item) for item in [*record.operands, record.location]])})"


def spell_instruction(speller: Speller, inst: Instruction) -> str:
    opcode = inst.opcode
    text = _TAIL_PREFIXES.get(inst.flags & (op.TAIL | op.MUSTTAIL | op.NOTAIL), "") + op.TABLE[opcode].name
    if inst.type is not VOID:
        text = f"{speller.value(inst)} = {text}"
    if inst.atomic is not None and (opcode == op.LOAD or opcode == op.STORE):
        text += " atomic"
    text = f"{text}{spell_flags(inst.flags)} {_body(speller, inst)}".rstrip()
    if inst.loc.debug is not None:
        text += f", !dbg {speller.metadata(inst.loc.debug)}"
    if inst.metadata is not None:
        for kind, node in inst.metadata.items():
            text += f", !{spell_metadata_name(kind)} {speller.metadata(node)}"
    return text


def _body(speller: Speller, inst: Instruction) -> str:
    opcode, operands = inst.opcode, inst.operands
    if op.is_binary(opcode) or opcode == op.ICMP or opcode == op.FCMP:
        predicate = "" if op.is_binary(opcode) else op.predicate_name(inst.predicate) + " "
        return f"{predicate}{speller.typed(operands[0])}, {speller.value(operands[1])}"
    if op.is_call(opcode):
        return _call(speller, inst)
    if opcode == op.ALLOCA or op.touches_memory(opcode):
        return _memory(speller, inst)
    if opcode == op.PHI:
        pairs = zip(operands, inst.incoming, strict=True)
        return f"{inst.type} " + ", ".join([f"[ {speller.value(v)}, {speller.value(b)} ]" for v, b in pairs])
    if opcode == op.SWITCH:
        cases = [f"    {speller.typed_list(operands[at : at + 2])}\n" for at in range(2, len(operands), 2)]
        return f"{speller.typed_list(operands[:2])} [\n{''.join(cases)}  ]"
    if opcode == op.INDIRECT_BR:
        return f"{speller.typed(operands[0])}, [{speller.typed_list(operands[1:])}]"
    if op.is_pad(opcode) or opcode == op.CATCH_RET or opcode == op.CLEANUP_RET:
        return _exception(speller, inst)
    text = speller.typed_list(operands)
    if op.is_cast(opcode):
        return f"{text} to {inst.type}"
    if opcode == op.GEP:
        return f"{inst.source_type}, {text}"
    if opcode == op.SHUFFLE:
        return f"{text}, {speller.typed(shuffle_mask(speller.module, inst))}"
    if opcode == op.VA_ARG:
        return f"{text}, {inst.type}"
    if opcode == op.RET and not operands:
        return "void"
    return text + "".join([f", {index}" for index in inst.indices])


def _memory(speller: Speller, inst: Instruction) -> str:
    opcode, atomic, text = inst.opcode, inst.atomic, speller.typed_list(inst.operands)
    if opcode == op.ALLOCA:
        count, space = inst.operands[0], inst.type.space
        is_single = isinstance(count, ConstantInt) and count.type is I32 and count.value == 1
        text = f"{inst.source_type}{'' if is_single else ', ' + text}, align {inst.align}"
        return f"{text}, addrspace({space})" if space else text
    if opcode == op.LOAD:
        text = f"{inst.type}, {text}"
    elif opcode == op.ATOMIC_RMW:
        text = f"{op.RMW_OPERATIONS[inst.predicate]} {text}"
    if atomic is not None:
        scope = f" syncscope({quote(atomic.scope)})" if atomic.scope else ""
        text = f"{text}{scope} {op.ORDERINGS[atomic.ordering]} {op.ORDERINGS[atomic.failure]}".strip()
    return f"{text}, align {inst.align}" if inst.align else text


def _call(speller: Speller, inst: Instruction) -> str:
    site, signature, operands, space = inst.site, inst.source_type, inst.operands, inst.callee.type.space
    arguments: list[str] = []
    for index, argument in enumerate(inst.arguments()):
        attributes = spell_attributes(site.attributes.parameter(index))
        arguments.append(f"{argument.type} {attributes}{' ' if attributes else ''}{speller.value(argument)}")
    at = len(arguments)
    if inst.flags & op.MUSTTAIL and inst.block.function.value_type.variadic:
        arguments.append("...")
    bundles: list[str] = []
    for tag, count in site.bundles:
        bundles.append(f"{quote(tag)}({speller.typed_list(operands[at : at + count])})")
        at += count
    words = [
        site.convention,
        spell_attributes(site.attributes.result),
        f"addrspace({space})" if space or speller.module.layout.program_space else "",
        str(signature if signature.variadic else inst.type),
        f"{speller.value(inst.callee)}({', '.join(arguments)})",
        speller.group(site.attributes.function),
        f"[ {', '.join(bundles)} ]" if bundles else "",
    ]
    text = " ".join([word for word in words if word])
    if inst.opcode == op.CALL:
        return text
    others = speller.typed_list(operands[at + 1 : -1])
    ending = f"unwind {others}" if inst.opcode == op.INVOKE else f"[{others}]"
    return f"{text}\n          to {speller.typed(operands[at])} {ending}"


def _exception(speller: Speller, inst: Instruction) -> str:
    opcode, operands = inst.opcode, inst.operands
    if opcode == op.LANDING_PAD:
        clauses = [
            f"{'filter' if each.type.kind == types.ARRAY else 'catch'} {speller.typed(each)}" for each in operands
        ]
        return "\n          ".join([str(inst.type), *(["cleanup"] if inst.flags & op.CLEANUP else []), *clauses])
    pad = speller.value(operands[0])
    if opcode == op.CATCH_RET:
        return f"from {pad} to {speller.typed(operands[1])}"
    unwinds = inst.flags & op.UNWINDS
    unwind = f"unwind {speller.typed(operands[-1]) if unwinds else 'to caller'}"
    if opcode == op.CLEANUP_RET:
        return f"from {pad} {unwind}"
    text = f"within {pad} [{speller.typed_list(operands[1:-1] if unwinds else operands[1:])}]"
    return f"{text} {unwind}" if opcode == op.CATCH_SWITCH else text
