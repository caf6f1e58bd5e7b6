"""Brings what another LLVM wrote into the form of LLVM 22. Both readers use it, so no pass meets another."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.attributes import ACCESSES, STRING, Argument, AttributeList, Attributes
from treadle.ir.constants import ConstantInt, as_constant
from treadle.ir.layout import DataLayout
from treadle.ir.metadata import MDNode
from treadle.ir.module import Function, GlobalValue, GlobalVariable, Module
from treadle.ir.types import ARRAY, PTR, STRUCT
from treadle.ir.typing_rules import accessed_type
from treadle.ir.values import Block, InlineAsm, Instruction, Value

_OLD_ACCESSES: Final = {"readnone": 0, "readonly": op.READS, "writeonly": op.WRITES}
_OLD_LOCATIONS: Final = {
    "argmemonly": ["argmem"],
    "inaccessiblememonly": ["inaccessiblemem"],
    "inaccessiblemem_or_argmemonly": ["argmem", "inaccessiblemem"],
}
_DENORMAL_MODES: Final = {"preservesign": "preserve-sign", "positivezero": "positive-zero"}
_VECTORIZER: Final = "llvm.vectorizer."


def upgrade_attributes(items: dict[str, Argument], of_function: bool) -> Attributes:
    """Makes a set of these attributes, in which `memory` and `captures` have replaced their forerunners."""
    if not of_function:
        if "nocapture" in items:
            del items["nocapture"]
            items["captures"] = "none"
        return Attributes(items)
    if "denormal_fpenv" in items:
        _spell_denormal_modes(items)
    access, locations, is_old = op.READS | op.WRITES, [""], False
    for name in [name for name in items if name in _OLD_ACCESSES or name in _OLD_LOCATIONS]:
        del items[name]
        access &= _OLD_ACCESSES.get(name, access)
        locations, is_old = _OLD_LOCATIONS.get(name, locations), True
    if is_old:
        parts = [f"{location}: {ACCESSES[access]}" if location else ACCESSES[access] for location in locations]
        items["memory"] = ", ".join(parts) if access else "none"
    return Attributes(items)


def _spell_denormal_modes(items: dict[str, Argument]) -> None:
    """LLVM 23 has one attribute where the IR has two strings."""
    for part in str(items.pop("denormal_fpenv")).split(", "):
        kind, _, modes = part.rpartition(": ")
        words = [_DENORMAL_MODES.get(mode, mode) for mode in modes.split(" | ")]
        items[STRING + ("denormal-fp-math-f32" if kind else "denormal-fp-math")] = f"{words[0]},{words[-1]}"


def upgrade_loop_hint(text: str) -> str:
    """For a metadata string in the form of LLVM 3, whose vectoriser's hints had other names."""
    if not text.startswith(_VECTORIZER):
        return text
    hint = text[len(_VECTORIZER) :]
    return "llvm.loop.interleave.count" if hint == "unroll" else f"llvm.loop.vectorize.{hint}"


def upgrade_debug_info(module: Module) -> bool:
    """Whether debug info is kept. As in LLVM, the module must say that it is in the format of LLVM 3.7 and later."""
    version = module.flag("Debug Info Version")
    if isinstance(version, ConstantInt) and version.value == 3:
        return True
    for name in [name for name in module.named_metadata if name.startswith("llvm.dbg.")]:
        del module.named_metadata[name]
    for value in module.globals:
        drop_debug_info(value)
    return False


def drop_debug_info(value: GlobalValue) -> None:
    if value.metadata:
        value.metadata = [attachment for attachment in value.metadata if attachment[0] != "dbg"]
    if isinstance(value, Function) and value.first is not None:
        for inst in value.instructions():
            inst.records = None
            if inst.loc.debug is not None:
                inst.loc = inst.loc.with_debug(None)


def fill_alignment(inst: Instruction, layout: DataLayout) -> None:
    """Gives an alloca or an access that states no alignment that of its type."""
    type = inst.source_type if inst.opcode == op.ALLOCA else accessed_type(inst)
    if not type.is_sized():
        inst.align = 1  # the verifier refuses it
    elif inst.opcode == op.ALLOCA:
        inst.align = layout.preferred_align(type)
    else:
        inst.align = layout.align_of(type) if inst.atomic is None else layout.store_size(type)


def upgrade_structors(module: Module) -> None:
    """The entries of the lists of constructors and destructors have gained a third field."""
    constants = module.constants
    for name in ("llvm.global_ctors", "llvm.global_dtors"):
        listed = module.symbols.get(name)
        if not isinstance(listed, GlobalVariable) or listed.is_declaration:
            continue
        type = listed.value_type
        if type.kind != ARRAY or type.element.kind != STRUCT or len(type.element.fields) != 2:
            continue
        entry = module.types.struct([*type.element.fields, PTR])
        old = [constants.members(as_constant(each)) for each in listed.operands[0].operands]
        entries = [constants.aggregate(entry, [*fields, constants.zero(PTR)]) for fields in old if fields]
        listed.value_type = module.types.array(entry, len(entries))
        listed.set_operand(0, constants.aggregate(listed.value_type, entries))


def upgrade_linker_options(module: Module) -> None:
    """They were a module flag before LLVM 5."""
    for flag in module.named_metadata.get("llvm.module.flags", []):
        options = flag.operands[-1] if flag.string_at(1) == "Linker Options" else None
        if isinstance(options, MDNode):
            listed = [option for option in options.operands if isinstance(option, MDNode)]
            module.named_metadata.setdefault("llvm.linker.options", listed)


def upgrade_personality(function: Function, personality: Value) -> None:
    """Before LLVM 3.7, each landing pad named it."""
    if "personality" not in function.roles:
        function.roles = [*function.roles, "personality"]
        function.add_operand(personality)


def argument_constraints(constraints: list[str]) -> list[int]:
    """Which of inline assembly's constraints have an argument: the inputs, and the outputs through a pointer."""
    return [at for at, each in enumerate(constraints) if "*" in each[:3] or not each.startswith(("=", "~", "!"))]


def upgrade_callbr(call: Instruction, module: Module) -> None:
    """Before LLVM 15, the address of each of a callbr's other targets was also one of its last arguments."""
    assembly, arguments, site = call.callee, call.arguments(), call.site
    count = len([operand for operand in call.operands if isinstance(operand, Block)]) - 1
    kept = len(arguments) - count
    if not isinstance(assembly, InlineAsm) or "!" in assembly.constraints or not 0 <= kept < len(arguments):
        return
    constraints = assembly.constraints.split(",")
    for at in argument_constraints(constraints)[kept:]:
        constraints[at] = "!" + constraints[at]
    operands = arguments[:kept] + call.operands[len(arguments) : -1]
    call.drop_operands()
    for operand in [*operands, InlineAsm(assembly.template, ",".join(constraints), assembly.options)]:
        call.add_operand(operand)
    call.source_type = module.types.function(call.type, call.source_type.fields[:kept])
    old = site.attributes
    call.site = site.with_attributes(AttributeList(old.function, old.result, old.parameters[:kept]))
