"""Prints src/treadle/formats/spirv/grammar_table.py, made from Khronos's grammar files (Debian's spirv-headers).

python tools/spirv_grammar.py [FOLDER] > src/treadle/formats/spirv/grammar_table.py
"""

import json
import sys
import textwrap
from pathlib import Path

FOLDER = Path("/usr/include/spirv/unified1")
SETS = {
    "OpenCL.std": "opencl.std.100",
    "OpenCL.DebugInfo.100": "opencl.debuginfo.100",
    "NonSemantic.Shader.DebugInfo.100": "nonsemantic.shader.debuginfo.100",
    "GLSL.std.450": "glsl.std.450",
}
VENDORS = ("AMD", "INTEL", "NV")  # their instructions are half of the grammar, and are left out
FIRST_EXTENDED = 4096  # the numbers that are given out to extensions start here
LETTERS = {
    "IdResultType": "T", "IdResult": "R", "IdRef": "I", "IdScope": "I", "IdMemorySemantics": "I",
    "LiteralInteger": "N", "LiteralString": "S", "LiteralContextDependentNumber": "C", "LiteralExtInstInteger": "X",
    "LiteralSpecConstantOpInteger": "O", "PairLiteralIntegerIdRef": "W,I", "PairIdRefLiteralInteger": "I,N",
    "PairIdRefIdRef": "I,I",
}  # fmt: skip
HEAD = '''"""SPIR-V {version}'s instructions and enumerants, as `grammar.py` reads them. Made by tools/spirv_grammar.py.

The facts are those of the machine-readable grammar in SPIRV-Headers: Copyright (c) 2014-2020 The Khronos Group Inc.,
under the MIT licence.
"""

from typing import Final
'''


def row(name: str, number: int | str, entry: dict) -> str:
    words = [str(int(str(number), 0)), name]
    for operand in entry.get("operands", entry.get("parameters", [])):
        words.append(LETTERS.get(operand["kind"], operand["kind"]) + operand.get("quantifier", ""))
    words += ["+" + capability for capability in entry.get("capabilities", [])]
    words += ["@" + extension.removeprefix("SPV_") for extension in entry.get("extensions", [])]
    version = entry.get("version", "None" if "extensions" in entry and int(words[0]) >= FIRST_EXTENDED else "1.0")
    return " ".join(words if version == "1.0" else [*words, "=" + version.removeprefix("1.").replace("None", "9")])


def table(name: str, rows: list[str]) -> str:
    lines = textwrap.wrap("; ".join(rows), 120, break_long_words=False, break_on_hyphens=False)
    if len(lines) == 1 and len(name) + len(lines[0]) < 110:
        return f'    "{name}": "{lines[0]}",'
    return f'    "{name}": """\n' + "\n".join(lines) + '\n""",'


def instructions(grammar: dict, prefix: str = "") -> list[str]:
    shared = [each for each in grammar["instructions"] if not each["opname"].endswith(VENDORS)]
    return [row(each["opname"].removeprefix(prefix), each["opcode"], each) for each in shared]


def generate(folder: Path = FOLDER) -> str:
    core = json.loads((folder / "spirv.core.grammar.json").read_text())
    sets = {name: json.loads((folder / f"extinst.{file}.grammar.json").read_text()) for name, file in SETS.items()}
    kinds = [kind for grammar in (core, sets["OpenCL.DebugInfo.100"]) for kind in grammar["operand_kinds"]]
    tables = [table("Op", instructions(core, "Op"))]
    tables += [table(name, instructions(grammar)) for name, grammar in sets.items()]
    for kind in kinds:
        if "enumerants" in kind:
            tables.append(table(kind["kind"], [row(e["enumerant"], e["value"], e) for e in kind["enumerants"]]))
    masks = textwrap.fill(" ".join(kind["kind"] for kind in kinds if kind["category"] == "BitEnum"), 120)
    head = HEAD.format(version=f"{core['major_version']}.{core['minor_version']}")
    return "\n".join([head, f'MASKS: Final = """\n{masks}\n""".split()', "", "TABLES: Final = {", *tables, "}", ""])


if __name__ == "__main__":
    sys.stdout.write(generate(*map(Path, sys.argv[1:])))
