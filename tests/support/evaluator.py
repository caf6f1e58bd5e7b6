"""A reference evaluator for one block of scalar arithmetic, from the LangRef. It shares nothing with the folder.

Integers are unsigned, floats are doubles, and None is poison.
"""

import math
import operator
import struct

from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantFloat, ConstantInt, Undef


class UndefinedBehaviourError(Exception):
    pass


def signed(value, bits):
    return value - (1 << bits) if value >> (bits - 1) else value


def _integer(name, flags, a, b, bits):
    if name in ("udiv", "urem", "sdiv", "srem"):
        if not b or (name[0] == "s" and b == (1 << bits) - 1 and a in (None, 1 << (bits - 1))):
            raise UndefinedBehaviourError
        if a is None:
            return None
        x, y = (signed(a, bits), signed(b, bits)) if name[0] == "s" else (a, b)
        quotient = abs(x) // abs(y) * (-1 if x * y < 0 else 1)
        if flags & op.EXACT and quotient * y != x:
            return None
        return quotient if name.endswith("div") else x - quotient * y
    if a is None or b is None or (name in ("shl", "lshr", "ashr") and b >= bits):
        return None
    if name in ("lshr", "ashr"):
        return None if flags & op.EXACT and a % (1 << b) else (a if name == "lshr" else signed(a, bits)) >> b
    apply = getattr(operator, {"shl": "lshift", "and": "and_", "or": "or_"}.get(name, name))
    exact, as_signed = apply(a, b), apply(signed(a, bits), b if name == "shl" else signed(b, bits))
    if (flags & op.NUW and exact >> bits) or (flags & op.DISJOINT and a & b):
        return None
    return None if flags & op.NSW and as_signed >> (bits - 1) not in (0, -1) else exact


def _cast(name, flags, a, source, bits):
    if name == "trunc":
        lost = (flags & op.NUW and a >> bits) or (flags & op.NSW and signed(a, source) >> (bits - 1) not in (0, -1))
        return None if lost else a
    if flags & op.NNEG and a >> (source - 1):
        return None
    value = signed(a, source) if name[0] == "s" else a
    return float(value) if name.endswith("fp") else value


def _compare(predicate, flags, a, b, bits):
    if flags & op.SAMESIGN and (a ^ b) >> (bits - 1):
        return None
    if predicate[0] == "s":
        a, b = signed(a, bits), signed(b, bits)
    return int(getattr(operator, predicate[-2:])(a, b))


def _float(name, flags, values):
    a, b = values[0], values[-1]
    if name == "fdiv":
        result = a / b if b else a * math.copysign(math.inf, b)
    else:
        result = {"fadd": a + b, "fsub": a - b, "fmul": a * b, "fneg": -a}[name]
    seen = [*values, result]
    if (flags & op.NNAN and any(map(math.isnan, seen))) or (flags & op.NINF and any(map(math.isinf, seen))):
        return None
    return result


def _float_compare(predicate, a, b):
    if predicate in ("false", "true"):
        return int(predicate == "true")
    if math.isnan(a) or math.isnan(b) or predicate in ("ord", "uno"):
        return int((math.isnan(a) or math.isnan(b)) == (predicate[0] == "u"))
    return int(getattr(operator, predicate[1:])(a, b))


def _call(name, values, bits):
    a, b = values[0], values[-1]
    if name == "fabs":
        return abs(a)
    if name == "abs":
        return None if b and a == 1 << (bits - 1) else abs(signed(a, bits))
    if name == "fshl":
        return (a << bits | values[1]) << b % bits >> bits
    if name == "ctpop":
        return a.bit_count()
    if name == "expect":
        return a
    return {"min": min, "max": max}[name[1:]](a, b, key=lambda x: signed(x, bits) if name[0] == "s" else x)


def _step(inst, values):
    name, bits, source = op.TABLE[inst.opcode].name, inst.type.bits, inst.operands[0].type.bits
    if op.ADD <= inst.opcode <= op.XOR:
        return _integer(name, inst.flags, *values, bits)
    if name == "select":
        return None if values[0] is None else values[2 - values[0]]
    if name == "freeze":
        return values[0] or 0
    if None in values:
        return None
    if name == "icmp":
        return _compare(op.predicate_name(inst.predicate), inst.flags, *values, source)
    if name == "fcmp":
        return _float_compare(op.predicate_name(inst.predicate), *values)
    if name == "call":
        return _call(inst.callee.name.split(".")[1], values, bits)
    return (
        _cast(name, inst.flags, values[0], source, bits)
        if op.is_cast(inst.opcode)
        else _float(name, inst.flags, values)
    )


def evaluate(function, arguments):
    known = dict(zip(function.arguments, arguments, strict=True))

    def value_of(operand):
        if isinstance(operand, ConstantInt):
            return operand.value % (1 << operand.type.bits)
        if isinstance(operand, ConstantFloat):
            return struct.unpack("<d", struct.pack("<Q", operand.bits))[0]
        return None if isinstance(operand, Undef) and operand.is_poison else known[operand]

    for inst in function.instructions():
        values = [value_of(operand) for operand in (inst.arguments() if inst.opcode == op.CALL else inst.operands)]
        if inst.opcode == op.RET:
            return values[0]
        result = _step(inst, values)
        known[inst] = result % (1 << inst.type.bits) if inst.type.is_int and result is not None else result
    raise AssertionError("the block does not return")
