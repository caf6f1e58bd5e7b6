"""A short spelling of small functions, with holes for constants, predicates and flags.

A shape is a few instructions with "; " between, whose results are a, b, d, e and f. They take x, y and z, of the
shape's type, and the i1 c. An instruction on another type names it. An unknown word is an intrinsic.

    K  a boundary constant       S  a shift count       P  an integer predicate      Q  a float predicate
    N  the type                  W  twice as wide       H  half as wide              {n - 1}  a sum on the width
"""

import random
import re

from treadle.ir import opcodes as op

FLAGS = dict.fromkeys(["add", "sub", "mul", "shl", "trunc"], ("", "nsw", "nuw", "nuw nsw"))
FLAGS |= dict.fromkeys(["udiv", "sdiv", "lshr", "ashr"], ("", "exact"))
FLAGS |= {"or": ("", "disjoint"), "zext": ("", "nneg"), "icmp": ("", "samesign")}
FLAGS |= dict.fromkeys(["fadd", "fsub", "fmul", "fdiv", "fneg", "fcmp"], ("", "", "nnan", "ninf", "nsz"))
_OPCODES = {row.name for row in op.TABLE}
_TYPE = r"i\d+|half|bfloat|float|double"
_LINE = re.compile(rf"((?:(?!(?:{_TYPE}) |true,|false,|poison)[a-z][\w.]* )+)(?:({_TYPE}) )?(.*)")


def shapes(text):
    return [shape.strip() for shape in re.split(r"[|\n]", text) if shape.strip()]


def boundaries(bits):
    half = 1 << bits - 1
    return [0, 1, 2, 3, -1, -2, -4, half - 1, half - 2, -half, 1 - half, half // 2, -half // 2, (1 << bits // 2) - 1]


def instances(shape, type, flags=True):
    """Without end: the shape with its holes filled, and with flags on the instructions that have none."""
    rng, bits = random.Random(f"{shape} {type}"), int(type[1:]) if type[0] == "i" else 0
    holes = {
        "P": op.INT_PREDICATES,
        "Q": op.FLOAT_PREDICATES,
        "N": [type],
        "W": [f"i{2 * bits}"],
        "H": [f"i{bits // 2}"],
    }
    if bits:
        holes |= {"K": boundaries(bits), "S": [0, 1, 1, 2, bits // 2, bits // 2, bits - 1, bits - 1, bits]}
    shape = re.sub(r"\{(.*?)\}", lambda match: str(eval(match[1], {"n": bits})), shape)

    def flagged(match):
        return f"{match[0]} {rng.choice(FLAGS.get(match[0], ['']))}".strip()

    while True:
        filled = re.sub(r"\b[A-Z]\b", lambda match: str(rng.choice(holes[match[0]])), shape)
        yield re.sub(rf"(?:^|(?<=; ))\w+(?= (?!(?:{'|'.join(op.FLAGS)}) ))", flagged, filled) if flags else filled


def with_one_change(shape, rng):
    """Another integer operator, argument or number in one place. A new operator has no flags."""
    operators = "add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split()
    pattern = rf"\b(?:{'|'.join(operators)})(?: (?:{'|'.join(op.FLAGS)}))*\b|\b[xy]\b|(?<= )-?\d+"
    place = rng.choice([*re.finditer(pattern, shape)])
    others = "xyz" if place[0] in "xy" else operators if place[0][0].isalpha() else [int(place[0]) ^ 1, 0, -1]
    return f"{shape[: place.start()]}{rng.choice(others)}{shape[place.end() :]}"


def function_text(shape, default):
    lines, type = [], default
    for result, line in zip("abdef", shape.split("; "), strict=False):
        words, given, rest = _LINE.fullmatch(re.sub(r"\b([a-fxyz])\b", r"%\1", line)).groups()
        opcode, type, operands = words.split()[0], given or default, rest.split(", ")
        typed = [each if " " in each else f"{type} {each}" for each in operands]
        if opcode == "select":
            line = f"{words}i1 {operands[0]}, {typed[1]}, {typed[2]}"
        elif opcode in _OPCODES:
            line = f"{words}{type} {rest}"
        else:
            line = f"call {type} @llvm.{opcode}({', '.join(typed)})"
        lines.append(f"  %{result} = {line}")
        type = "i1" if opcode in ("icmp", "fcmp") else rest.partition(" to ")[2] or type
    head = f"define {type} @f({default} %x, {default} %y, {default} %z, i1 %c) {{"
    return "\n".join([head, *lines, f"  ret {type} %{'abdef'[len(lines) - 1]}", "}"])
