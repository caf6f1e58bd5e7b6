"""Calls of NVVM's intrinsics whose operands can be traced through the PTX, whoever compiles them."""

import itertools
import re

from treadle.ir.intrinsic_index import instantiate
from treadle.ir.types import I32, VOID, TypeTable, pointer
from treadle.targets.nvptx.subtarget import first_version

_REGISTER = re.compile(r"%[a-z_0-9]+")
_OUT_OF_ORDER = re.compile(r"(\.sat|\.collector[\w:]+)(\.ftz|\.ashift)")  # by LLVM, against the manual


class Call:
    """A row, with a value for each argument that must be a constant, and a space for an overloaded pointer."""

    def __init__(self, row, constants, space):
        self.row, self.constants = row, constants
        self.name, self.type = instantiate(row.name, [pointer(space)] * row.is_overloaded, TypeTable())
        needs = [row, *[each for each in row.immediates if constants[each.argument] in each.values]]
        lists = [each.processors.split() for each in needs if each.processors]
        self.processors = tuple(name for name in lists[0] if all(name in each for each in lists)) if lists else ()
        self.processor = self.processors[0] if lists else f"sm_{max(row.sm, 75)}"
        self.version = max(first_version(self.processor), *[each.version for each in needs])

    def __repr__(self):
        return f"{self.name} {self.constants}"

    def function(self, name, literally=False):
        """It loads each scalar from a place of its own, or takes a literal, and stores each result's scalars."""
        lines, numbers = [], itertools.count()

        def put(text):
            lines.append(f"%v{len(lines)} = {text}")
            return f"%v{len(lines) - 1}"

        def place():
            return put(f"getelementptr i64, ptr addrspace(1) %memory, i32 {next(numbers)}")

        def load(type):
            return put(f"load volatile {type}, ptr addrspace(1) {place()}, align 8")

        def argument(type):
            if literally:
                return "32" if type is I32 else "zeroinitializer"
            if type.bits == 1:
                return put(f"icmp ne i32 {load('i32')}, 0")
            if type.bits == 128:
                low, high = put(f"zext i64 {load('i64')} to i128"), put(f"zext i64 {load('i64')} to i128")
                return put(f"or i128 {low}, {put(f'shl i128 {high}, 64')}")
            if not type.is_vector or type.element.bits < 32:
                return load(type)
            whole = "poison"
            for lane in range(type.count):
                whole = put(f"insertelement {type} {whole}, {type.element} {load(type.element)}, i32 {lane}")
            return whole

        fields, result = self.type.fields, self.type.element
        given = [
            f"{type} {self.constants[at] if at in self.constants else argument(type)}" for at, type in enumerate(fields)
        ]
        call = f"call {result} @{self.name}({', '.join(given)})"
        lines.append(call if result is VOID else f"%r = {call}")
        if result.is_vector and result.element.bits == 32:
            stored = [(result.element, put(f"extractelement {result} %r, i32 {lane}")) for lane in range(result.count)]
        else:
            stored = [(type, put(f"extractvalue {result} %r, {at}")) for at, type in enumerate(result.fields)]
        for type, value in stored or [(result, "%r")] * (result is not VOID):
            lines.append(f"store volatile {type} {value}, ptr addrspace(1) {place()}, align 8")
        body = "\n".join(lines)
        return f"define ptx_kernel void @{name}(ptr addrspace(1) %memory) {{\n{body}\nret void\n}}\n"


def calls_of(row):
    """Enough calls to try each constant, or the ends of a long range, and each address space."""
    choices = {}
    for at, word in enumerate(row.words()[1:]):
        ranges = [each.values for each in row.immediates if each.argument == at]
        listed = [value for each in ranges for value in (each if len(each) <= 4 else (each[0], each[-1]))]
        if word[0] == "#":
            choices[at] = listed or ([0, 1] if word == "#i1" else [2])
    spaces = [space for space in row.spaces if space or "tensormap" not in row.name] if row.is_overloaded else [0]
    turns = range(max(map(len, [spaces, *choices.values()])))
    return [
        Call(row, {at: each[(turn + at) % len(each)] for at, each in choices.items()}, spaces[turn % len(spaces)])
        for turn in turns
    ]


def module_of(calls, literally=False):
    functions = [call.function(f"k{number}", literally) for number, call in enumerate(calls)]
    return 'target triple = "nvptx64-nvidia-cuda"\n' + "".join(functions)


def traced(ptx, calls):
    """Each kernel's instruction, with the places that each operand was loaded from or is stored to."""
    bodies = re.sub(r"//.*", "", ptx).split(".entry")[1:]
    return [_trace(body, call) for body, call in zip(bodies, calls, strict=True)]


def _trace(body, call):
    start = re.search(r"(?:cvt\.r|(?<![.%])\b(?!cvt|reg)[a-z]\w*\.)", call.row.ptx)[0]
    origins, places, found = {}, {}, None
    for statement in body.partition("{")[2].split(";"):
        spelling, _, operands = " ".join(statement.lstrip("{} \t\n").split()).partition(" ")
        registers = _REGISTER.findall(operands)
        place = re.search(r"\[%\w+\+?(\d*)\]", operands)
        if spelling.startswith("ld.volatile"):
            origins |= {each: [int(place[1] or 0)] for each in registers[:-1]}
        elif spelling.startswith("st.volatile"):
            for origin in [origin for each in registers[1:] for origin in origins.get(each, [])]:
                places[origin] = int(place[1] or 0) & -8
        elif spelling.startswith(start) and found is None:
            found = _OUT_OF_ORDER.sub(r"\2\1", spelling), operands.replace(" ", "")
            origins |= {each: [each] for each in registers if each not in origins}
            known = origins.copy()
        elif registers and not spelling.startswith("."):
            count = len(_REGISTER.findall(operands.partition("}")[0])) if operands[0] == "{" else 1
            sources = [origin for each in registers[count:] for origin in origins.get(each, [])]
            origins |= {each: list(dict.fromkeys(sources)) for each in registers[:count]}
    spelling, operands = found
    return spelling, _REGISTER.sub(lambda name: str([places.get(each, each) for each in known[name[0]]]), operands)
