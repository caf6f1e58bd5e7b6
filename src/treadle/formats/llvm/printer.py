"""Writes LLVM's text."""

from __future__ import annotations

from treadle.formats.llvm import keywords
from treadle.formats.llvm.spelling import Speller, spell_attributes, spell_metadata_name
from treadle.formats.llvm.statements import spell_instruction, spell_record
from treadle.ir.module import Function, GlobalAlias, GlobalValue, GlobalVariable, Module
from treadle.ir.triples import written_triple
from treadle.ir.types import quote, spell_name


def print_module(module: Module) -> str:
    speller = Speller(module)
    for function in module.functions():
        function.load_body()
    header = [
        f"{keyword} = {quote(text)}"
        for keyword, text in [
            ("source_filename", module.source_filename),
            ("target datalayout", "" if module.layout.implied else module.layout.text),
            ("target triple", written_triple(module.triple)),
        ]
        if text
    ]
    comdats = dict.fromkeys([value.comdat for value in module.globals])
    sections = [
        header,
        [f"module asm {quote(line)}" for line in module.assembly],
        [f"{type} = type {type.body()}" for type in module.types.named.values()],
        [f"${spell_name(comdat.name)} = comdat {comdat.selection}" for comdat in comdats if comdat is not None],
        [_variable(speller, variable) for variable in module.variables()],
        [_alias(speller, alias) for alias in module.aliases()],
        *[_function(speller, function) for function in module.functions()],
        [f"attributes #{number} = {{ {text} }}" for text, number in speller.groups.items()],
        [
            f"!{spell_metadata_name(name)} = !{{{', '.join([speller.metadata(node) for node in nodes])}}}"
            for name, nodes in module.named_metadata.items()
        ],
        speller.node_definitions(),
    ]
    return "\n".join(["\n".join(lines) + "\n" for lines in sections if lines])


def print_function(function: Function) -> str:
    """One function, for a person to read: its attribute groups and metadata are left undefined."""
    return "\n".join(_function(Speller(function.module), function)) + "\n"


def _words(words: list[str]) -> str:
    return " ".join([word for word in words if word])


def _prefix(value: GlobalValue, keys: list[str]) -> str:
    is_implied = value.linkage == "external" and not (isinstance(value, GlobalVariable) and value.is_declaration)
    return _words(["" if is_implied else value.linkage, *[value.properties.get(key, "") for key in keys]])


def _trailers(value: GlobalValue) -> list[str]:
    properties, comdat = value.properties, value.comdat
    found = [f"{key} {quote(properties[key])}" for key in keywords.STRING_PROPERTIES if key in properties]
    found += [key for key in keywords.SANITIZER_PROPERTIES if key in properties]
    if comdat is not None:
        found.append("comdat" if comdat.name == value.name else f"comdat(${spell_name(comdat.name)})")
    return [*found, f"align {value.align}"] if value.align else found


def _attachments(speller: Speller, value: GlobalValue) -> list[str]:
    return [f"!{spell_metadata_name(kind)} {speller.metadata(node)}" for kind, node in value.metadata]


def _variable(speller: Speller, variable: GlobalVariable) -> str:
    initializer, space = variable.initializer, variable.type.space
    head = [
        f"{speller.value(variable)} =",
        _prefix(variable, list(keywords.PREFIX_PROPERTIES)),
        f"addrspace({space})" if space else "",
        "externally_initialized" if "externally_initialized" in variable.properties else "",
        "constant" if variable.is_constant else "global",
        str(variable.value_type) if initializer is None else speller.typed(initializer),
    ]
    parts = [_words(head), *_trailers(variable), *_attachments(speller, variable)]
    return _words([", ".join(parts), speller.group(variable.attributes)])


def _alias(speller: Speller, alias: GlobalAlias) -> str:
    target, kind = alias.operands[0], "ifunc" if alias.is_ifunc else "alias"
    head = [f"{speller.value(alias)} =", _prefix(alias, list(keywords.PREFIX_PROPERTIES)), kind, str(alias.value_type)]
    is_bare = speller.value(target).startswith(("bitcast", "getelementptr", "addrspacecast", "inttoptr"))
    spelt = speller.value(target) if is_bare else speller.typed(target)
    return ", ".join([_words(head), spelt, *_trailers(alias), *_attachments(speller, alias)])


def _function(speller: Speller, function: Function) -> list[str]:
    function.load_body()
    attributes, has_body, space = function.attributes, function.first is not None, function.type.space
    speller.enter(function)
    parameters = [
        _words([str(each.type), spell_attributes(each.attributes), speller.value(each) if has_body else ""])
        for each in function.arguments
    ]
    attachments, operands = _attachments(speller, function), dict(zip(function.roles, function.operands, strict=True))
    head = [
        *(["define"] if has_body else ["declare", *attachments]),
        _prefix(function, ["preemption", "visibility", "dll"]),
        function.convention,
        spell_attributes(attributes.result),
        str(function.result_type),
        f"{speller.value(function)}({', '.join(parameters + ['...'] * function.value_type.variadic)})",
        function.properties.get("unnamed_addr", ""),
        f"addrspace({space})" if space or function.module.layout.program_space else "",
        speller.group(attributes.function),
        *_trailers(function),
        f"gc {quote(function.properties['gc'])}" if "gc" in function.properties else "",
        *[f"{role} {speller.typed(operands[role])}" for role in keywords.FUNCTION_OPERANDS if role in operands],
    ]
    if not has_body:
        return [_words(head)]
    lines = [_words([*head, *attachments, "{"])]
    for block in function.blocks():
        if block.previous is not None:
            lines.append("")
        if block.previous is not None or block.name:
            lines.append(speller.value(block)[1:] + ":")
        for inst in block.instructions():
            if inst.records is not None:
                lines += ["    " + spell_record(speller, record) for record in inst.records]
            lines.append("  " + spell_instruction(speller, inst))
    lines.append("}")
    return lines
