"""Which PTX instruction serves each float operator and generic intrinsic. The legaliser expands all that has no row."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu import spaces
from treadle.ir.types import BFLOAT, DOUBLE, FLOAT, HALF, I8, I16, I32, I64, PTR, VOID, Type, pointer, vector

HALF2: Final = vector(HALF, 2)
BFLOAT2: Final = vector(BFLOAT, 2)
FLOAT_NAMES: Final = {FLOAT: "f32", DOUBLE: "f64", HALF: "f16", BFLOAT: "bf16", HALF2: "f16x2", BFLOAT2: "bf16x2"}


class Rule:
    """The instruction is `head`, `.ftz` where that applies, and `tail`; then the operands in `order`, and `rest`."""

    __slots__ = ("head", "order", "rest", "sm", "tail", "version")

    def __init__(self, head: str, tail: str, order: list[int], sm: int = 20, version: int = 32, rest: str = "") -> None:
        self.head = head
        self.tail = tail
        self.order = order
        self.sm = sm
        self.version = version
        self.rest = rest


_EXACT: Final[dict[str, dict[Type, Rule]]] = {}
_APPROXIMATE: Final[dict[str, dict[Type, Rule]]] = {}
_FULL_RANGE_DIVISION: Final = Rule("div.full", ".f32", [0, 1])

_ANY: Final = (20, 32)
_NONE: Final = (0, 0)

# operation, instruction, operands; then the least target and version for float and double, for half, for bfloat
_FLOATS: Final = [
    ("fadd", "add.rn", 2, _ANY, (53, 42), (90, 78)),
    ("fsub", "sub.rn", 2, _ANY, (53, 42), (90, 78)),
    ("fmul", "mul.rn", 2, _ANY, (53, 42), (90, 78)),
    ("fdiv", "div.rn", 2, _ANY, _NONE, _NONE),
    ("fneg", "neg", 1, _ANY, (53, 60), (80, 70)),
    ("fcmp", "setp", 2, _ANY, (53, 42), (90, 78)),
    ("llvm.fma", "fma.rn", 3, _ANY, (53, 42), (80, 70)),
    ("llvm.fmuladd", "fma.rn", 3, _ANY, (53, 42), (80, 70)),
    ("llvm.fabs", "abs", 1, _ANY, (53, 65), (80, 70)),
    ("llvm.sqrt", "sqrt.rn", 1, _ANY, _NONE, _NONE),
    ("llvm.minnum", "min", 2, _ANY, (80, 70), (80, 70)),
    ("llvm.maxnum", "max", 2, _ANY, (80, 70), (80, 70)),
    ("llvm.minimumnum", "min", 2, _ANY, (80, 70), (80, 70)),
    ("llvm.maximumnum", "max", 2, _ANY, (80, 70), (80, 70)),
]


def _add(table: dict[str, dict[Type, Rule]], operation: str, type: Type, rule: Rule) -> None:
    table.setdefault(operation, {})[type] = rule


def _add_floats() -> None:
    for type, name in FLOAT_NAMES.items():
        for operation, head, count, wide, half, bfloat in _FLOATS:
            sm, version = half if type.scalar is HALF else bfloat if type.scalar is BFLOAT else wide
            if sm:
                _add(_EXACT, operation, type, Rule(head, f".{name}", list(range(count)), sm, version))
        if type is not DOUBLE:
            for head in ("min", "max"):
                _add(_EXACT, f"llvm.{head}imum", type, Rule(head, f".NaN.{name}", [0, 1], 80, 70))
        if not type.is_vector:
            sm, version = (90, 78) if type is BFLOAT else _ANY
            for operation, mode in (("floor", "rmi"), ("ceil", "rpi"), ("trunc", "rzi"), ("rint", "rni")):
                _add(_EXACT, f"llvm.{operation}", type, Rule(f"cvt.{mode}", f".{name}.{name}", [0], sm, version))
        if type.bits >= 32:
            _add(_EXACT, "llvm.copysign", type, Rule("copysign", f".{name}", [1, 0]))
    for operation, head in (("sqrt", "sqrt"), ("sin", "sin"), ("cos", "cos"), ("exp2", "ex2"), ("log2", "lg2")):
        _add(_APPROXIMATE, f"llvm.{operation}", FLOAT, Rule(f"{head}.approx", ".f32", [0]))
    _add(_APPROXIMATE, "llvm.tanh", FLOAT, Rule("tanh.approx", ".f32", [0], 75, 70))
    _add(_APPROXIMATE, "fdiv", FLOAT, Rule("div.approx", ".f32", [0, 1]))


def _add_others() -> None:
    for type in (I16, I32, I64):
        _add(_EXACT, "llvm.abs", type, Rule("abs", f".s{type.bits}", [0]))
        for name in ("smin", "smax", "umin", "umax"):
            _add(_EXACT, f"llvm.{name}", type, Rule(name[1:], f".{name[0]}{type.bits}", [0, 1]))
    for type in (I32, I64):
        for name, head in (("ctpop", "popc"), ("ctlz", "clz"), ("bitreverse", "brev")):
            _add(_EXACT, f"llvm.{name}", type, Rule(head, f".b{type.bits}", [0]))
    _add(_EXACT, "llvm.bswap", I32, Rule("prmt", ".b32", [0], rest=", 0, 0x0123"))
    _add(_EXACT, "llvm.fshl", I32, Rule("shf.l.wrap", ".b32", [1, 0, 2], 32, 40))
    _add(_EXACT, "llvm.fshr", I32, Rule("shf.r.wrap", ".b32", [1, 0, 2], 32, 40))
    _add(_EXACT, "llvm.sadd.sat", I32, Rule("add.sat", ".s32", [0, 1]))
    _add(_EXACT, "llvm.ssub.sat", I32, Rule("sub.sat", ".s32", [0, 1]))
    _add(_EXACT, "llvm.readcyclecounter", I64, Rule("mov", ".u64", [], rest=", %clock64"))
    _add(_EXACT, "llvm.readsteadycounter", I64, Rule("mov", ".u64", [], 30, rest=", %globaltimer"))
    _add(_EXACT, "llvm.trap", VOID, Rule("trap", "", []))
    _add(_EXACT, "llvm.ubsantrap", I8, Rule("trap", "", []))
    _add(_EXACT, "llvm.debugtrap", VOID, Rule("brkpt", "", []))
    for type in (PTR, pointer(spaces.LOCAL)):  # the emitter adds the pointer's width
        _add(_EXACT, "llvm.stacksave", type, Rule("stacksave", ".u", [], 52, 73))
        _add(_EXACT, "llvm.stackrestore", type, Rule("stackrestore", ".u", [0], 52, 73))


_add_floats()
_add_others()


def rule_for(operation: str, type: Type, flags: int) -> Rule | None:
    if flags & (op.AFN | op.ARCP) and type is FLOAT:
        if flags & op.AFN and operation in _APPROXIMATE:
            return _APPROXIMATE[operation][type]
        if operation == "fdiv":
            return _FULL_RANGE_DIVISION
    rules = _EXACT.get(operation)
    return None if rules is None else rules.get(type)


def conversion_needs(source: Type, target: Type) -> tuple[int, int]:
    """The least target and version with a `cvt` between two types."""
    if source is FLOAT and target is BFLOAT:
        return 80, 70
    return (90, 78) if source is BFLOAT or target is BFLOAT else _ANY


_ATOMICS: Final = {
    "add": "add.u", "and": "and.b", "or": "or.b", "xor": "xor.b", "max": "max.s", "min": "min.s", "umax": "max.u",
    "umin": "min.u", "uinc_wrap": "inc.u", "udec_wrap": "dec.u", "xchg": "exch.b", "cmpxchg": "cas.b",
}  # fmt: skip
_ATOMIC_SUMS: Final = {
    FLOAT: _ANY, DOUBLE: (60, 50), HALF: (70, 63), HALF2: (60, 62), BFLOAT: (90, 78), BFLOAT2: (90, 78),
}  # fmt: skip


def atomic_rule(operation: str, type: Type, bits: int) -> Rule | None:
    """`tail` ends the instruction. `bits` is the type's size."""
    if operation == "load" or operation == "store":
        sm, version = (70, 83) if bits == 128 else _ANY
        return Rule("", f".b{bits}", [], sm, version) if bits <= 128 and not type.is_vector else None
    if operation == "fadd" and type in _ATOMIC_SUMS:
        sm, version = _ATOMIC_SUMS[type]
        return Rule("", f".add{'.noftz' if type.scalar.bits == 16 else ''}.{FLOAT_NAMES[type]}", [], sm, version)
    name = _ATOMICS.get(operation)
    if name is None or bits < 32 or (bits > 32 and operation.endswith("wrap")):
        return None
    if bits > 64:
        return Rule("", f".{name}128", [], 90, 83) if bits == 128 and operation in ("xchg", "cmpxchg") else None
    return Rule("", f".{name}{bits}", [], 20 if bits == 32 or operation in ("add", "xchg", "cmpxchg") else 32)
