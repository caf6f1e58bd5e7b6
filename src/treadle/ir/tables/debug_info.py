"""Every kind of debug-info node: its fields, their types, and the forms that its record has had in bitcode.

A field is written `name:type`, then `=default` if that is not zero, and `!` if text must give it. The types are:

    (none)          metadata                    s       a string
    u16 u32 u64     an unsigned number          i32     a signed one
    bound size      metadata, or a number       int     a signed or unsigned number of any width
    a family of `dwarf`, such as tag or bool    other   see `formats.llvm.bitcode.debug_info`

A form lists the fields in the order of its record. A later mention of a field leaves out what an earlier one said, or
gives another type for that form alone. `-` is a slot that holds nothing, and records may end anywhere after `/`.
"""

from __future__ import annotations

from typing import Final

_PLACE: Final = "file line:u32"
_SIZED: Final = "size:u64 align:u32"
_DERIVED: Final = f"tag:tag! name:s {_PLACE} scope baseType! {_SIZED} offset:u64 flags:flags extraData / "
_DERIVED_REST: Final = "dwarfAddressSpace:optional annotations ptrAuthKey:ptrauth"
_COMPOSITE: Final = (
    f"tag:tag! name:s {_PLACE} scope baseType {_SIZED} offset:u64 flags:flags elements runtimeLang:language "
    "vtableHolder templateParams identifier:s / discriminator dataLocation associated allocated rank:bound annotations "
    "num_extra_inhabitants:u32 specification enumKind:enumKind=4294967295 bitStride"
)
_BASIC: Final = f"tag:tag=36 name:s {_SIZED} encoding:encoding / flags:flags num_extra_inhabitants:u32 dataSize:u32"
_STRING: Final = (
    f"tag:tag=18 name:s stringLength stringLengthExpression stringLocationExpression {_SIZED} encoding:encoding"
)
_NAMED: Final = f"scope name:s linkageName:s {_PLACE} type"
_OLD_SUBPROGRAM: Final = (
    f"{_NAMED} isLocal:bool isDefinition:bool=1 scopeLine:u32 containingType virtuality:virtuality virtualIndex:u32 "
    "flags:flags isOptimized:bool"
)
_SUBPROGRAM_REST: Final = "templateParams declaration retainedNodes"
_GLOBAL: Final = f"{_NAMED} isLocal:bool isDefinition:bool=1"
_LOCAL: Final = f"scope! name:s {_PLACE} type arg:u16 flags:flags"
_MODULE: Final = "scope! name:s! configMacros:s includePath:s apinotes:s"
_BOUNDS: Final = "lowerBound:bound upperBound:bound stride:bound"


def _sizes_as_metadata(fields: str) -> str:
    return fields.replace("size:u64", "size:size").replace("offset:u64", "offset:size")


# The kind; its record's code; and its forms, oldest first. A form is the version bits of the record's first number
# (the lowest bit says `distinct`), the first LLVM that reads it or -1 if it is never written, and the fields.
_KINDS: Final[dict[str, tuple[int, list[tuple[int, int, str]]]]] = {
    "DILocation": (
        7,
        [(0, 0, "line:u32 column:u16 scope:direct! inlinedAt / isImplicitCode:bool atomGroup:u64 atomRank:u16")],
    ),
    "GenericDINode": (12, [(0, 0, "tag:tag! - header:s / operands:list")]),
    "DISubrange": (
        13,
        [
            (0, -1, "count:i64 lowerBound:rotated"),
            (2, 0, "count:bound lowerBound:rotated"),
            (4, 11, f"count:bound {_BOUNDS}"),
        ],
    ),
    "DIEnumerator": (
        14,
        [(0, 0, "isUnsigned:bit1 value:rotated! name:s!"), (4, 11, "isUnsigned:bit1 -:width name value:int")],
    ),
    "DIBasicType": (15, [(0, 0, _BASIC), (2, 21, _sizes_as_metadata(_BASIC))]),
    "DIFile": (16, [(0, 0, "filename:s! directory:s! / checksumkind:checksum checksum:s source:s")]),
    "DIDerivedType": (17, [(0, 0, _DERIVED + _DERIVED_REST), (2, 21, _sizes_as_metadata(_DERIVED) + _DERIVED_REST)]),
    "DICompositeType": (18, [(0, -1, _COMPOSITE), (2, 0, _COMPOSITE), (6, 21, _sizes_as_metadata(_COMPOSITE))]),
    "DISubroutineType": (19, [(0, -1, "flags:flags types! / cc:convention"), (2, 0, "flags types / cc")]),
    "DICompileUnit": (
        20,
        [
            (
                0,
                0,
                "language:languages file! producer:s isOptimized:bool flags:s runtimeVersion:u32 splitDebugFilename:s "
                "emissionKind:emission enums retainedTypes subprograms globals imports / dwoId:u64 macros "
                "splitDebugInlining:bool=1 debugInfoForProfiling:bool nameTableKind:nameTable rangesBaseAddress:bool "
                "sysroot:s sdk:s sourceLanguageVersion:u32",
            )
        ],
    ),
    "DISubprogram": (
        21,
        [
            (0, -1, f"{_OLD_SUBPROGRAM} {_SUBPROGRAM_REST}"),
            (0, -1, f"{_OLD_SUBPROGRAM} function {_SUBPROGRAM_REST}"),
            (2, 0, f"{_OLD_SUBPROGRAM} unit {_SUBPROGRAM_REST} / thisAdjustment:i32 thrownTypes"),
            (
                6,
                8,
                f"{_NAMED} scopeLine containingType spFlags:spFlags virtualIndex flags unit {_SUBPROGRAM_REST} "
                "thisAdjustment thrownTypes / annotations targetFuncName:s keyInstructions:bool",
            ),
        ],
    ),
    "DILexicalBlock": (22, [(0, 0, f"scope! {_PLACE} column:u16")]),
    "DILexicalBlockFile": (23, [(0, 0, "scope! file discriminator:u32!")]),
    "DINamespace": (24, [(0, 0, "exportSymbols:bit1 scope! name:s"), (0, -1, "exportSymbols:bit1 scope - name -")]),
    "DITemplateTypeParameter": (25, [(0, 0, "name:s type! / defaulted:bool")]),
    "DITemplateValueParameter": (
        26,
        [(0, 0, "tag:tag=48 name:s type value!"), (0, 11, "tag name type defaulted:bool value")],
    ),
    "DIGlobalVariable": (
        27,
        [
            (0, -1, f"{_GLOBAL} variable declaration / align:u32"),
            (2, 0, f"{_GLOBAL} - declaration align"),
            (4, 8, f"{_GLOBAL} declaration templateParams align / annotations"),
        ],
    ),
    "DILocalVariable": (28, [(0, -1, _LOCAL), (0, -1, f"- {_LOCAL} / -"), (2, 0, f"{_LOCAL} align:u32 / annotations")]),
    "DIObjCProperty": (30, [(0, 0, f"name:s {_PLACE} setter:s getter:s attributes:u32 type")]),
    "DIImportedEntity": (
        31,
        [(0, -1, "tag:tag! scope! entity - name:s"), (0, 0, "tag scope entity line:u32 name file / elements")],
    ),
    "DIModule": (32, [(0, 0, _MODULE), (0, -1, f"{_MODULE} -"), (0, 11, f"file {_MODULE} line:u32 / isDecl:bool")]),
    "DIMacro": (33, [(0, 0, "type:macro! line:u32 name:s! value:s")]),
    "DIMacroFile": (34, [(0, 0, "type:macro=3 line:u32 file! nodes")]),
    "DIGlobalVariableExpression": (37, [(0, 0, "var! expr!")]),
    "DILabel": (
        40,
        [
            (
                0,
                0,
                "isArtificial:bit1 scope! name:s! file! line:u32! / column:u32 coroSuspendIdx:u64=18446744073709551615",
            )
        ],
    ),
    "DIStringType": (
        41,
        [
            (0, 12, _STRING.replace(" stringLocationExpression", "")),
            (0, 14, _STRING),
            (2, 21, _sizes_as_metadata(_STRING)),
        ],
    ),
    "DICommonBlock": (44, [(0, 9, f"scope! declaration name:s {_PLACE}")]),
    "DIGenericSubrange": (45, [(0, 12, "count:constant lowerBound:constant upperBound:constant stride:constant")]),
    "DIAssignID": (47, [(0, 16, "")]),
    "DISubrangeType": (
        48,
        [
            (2, 21, f"name:s {_PLACE} scope size:size align:u32 flags:flags baseType {_BOUNDS} bias:bound"),
        ],
    ),
    "DIFixedPointType": (
        49,
        [
            (
                2,
                21,
                "tag:tag=36 name:s size:size align:u32 encoding:encoding flags:flags kind:fixedPoint factor:i32 "
                "numerator:counted denominator:counted",
            )
        ],
    ),
}

# The fields that came after LLVM 7.
_ADDED: Final = {
    8: "isImplicitCode debugInfoForProfiling nameTableKind rangesBaseAddress DIGlobalVariable.templateParams",
    11: "sysroot sdk apinotes defaulted dataLocation upperBound stride DIModule.file DIModule.line",
    12: "associated allocated rank isDecl",
    14: "annotations DIImportedEntity.elements stringLocationExpression",
    15: "targetFuncName",
    19: "ptrAuthKey ptrAuthIsAddressDiscriminated ptrAuthExtraDiscriminator ptrAuthIsaPointer "
    "ptrAuthAuthenticatesNullValues",
    20: "num_extra_inhabitants specification",
    21: "enumKind bitStride atomGroup atomRank keyInstructions isArtificial coroSuspendIdx DILabel.column",
    22: "dataSize sourceLanguageVersion",
}
_SINCE: Final = {field: version for version, fields in _ADDED.items() for field in fields.split()}


class Field:
    def __init__(self, name: str, type: str, default: int, required: bool, since: int) -> None:
        self.name = name
        self.type = type
        self.default = default
        self.required = required
        self.since = since


class Form:
    def __init__(self, version: int, since: int, fields: list[Field], least: int) -> None:
        self.version = version
        self.since = since
        self.fields = fields
        self.least = least  # how many of the fields every record has


class NodeKind:
    """`fields` describes each field as the newest form that has it does."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.code = _KINDS[name][0]
        self.fields: dict[str, Field] = {}
        self.forms: list[Form] = []
        for version, since, text in _KINDS[name][1]:
            fields = [self._field(word) for word in text.split() if word != "/"]
            self.forms.append(Form(version, since, fields, len(text.partition("/")[0].split())))

    def _field(self, word: str) -> Field:
        name, _, rest = word.removesuffix("!").partition(":")
        type, _, default = rest.partition("=")
        known = self.fields.get(name, Field(name, "", 0, False, 0))
        since = _SINCE.get(f"{self.name}.{name}", _SINCE.get(name, 0))
        field = Field(
            name, type or known.type, int(default or known.default), word.endswith("!") or known.required, since
        )
        if name != "-":
            self.fields[name] = field
        return field


_MADE: Final[dict[str, NodeKind]] = {}
KIND_OF_CODE: Final = {row[0]: name for name, row in _KINDS.items()}


def node_kind(name: str) -> NodeKind | None:
    if name not in _KINDS:
        return None
    return _MADE.get(name) or _MADE.setdefault(name, NodeKind(name))
