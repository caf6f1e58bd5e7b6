"""Seeded random loops, and an interpreter for them that knows poison. It shares nothing with scalar evolution."""

import random

from support.evaluator import UndefinedBehaviourError, _step, signed
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantInt, Undef

PREDICATES = "eq ne ne ugt uge ult ule sgt sge slt sle".split()
FLAGS = ["", "", " nsw", " nuw", " nuw nsw"]


class TooLongError(Exception):
    pass


def _address(gep, values):
    """Only for pointers of 64 bits, and elements that are integers."""
    if None in values:
        return None
    index = signed(values[1], gep.operands[1].type.bits) * (gep.source_type.bits // 8)
    return None if gep.flags & op.INBOUNDS and (values[0] + index) >> 64 else (values[0] + index) % (1 << 64)


def interpret(function, arguments, limit=400, watch=None):
    """The result, and each access. `watch` gets every instruction, all values, and how often each block has run."""
    known, trace, visits = dict(zip(function.arguments, arguments, strict=True)), [], {}

    def value_of(operand):
        if isinstance(operand, ConstantInt):
            return operand.unsigned
        return None if isinstance(operand, Undef) else known[operand]

    block, previous = function.entry, None
    for _ in range(limit):
        is_back = previous is not None and previous.number >= block.number
        visits[block] = visits[block] + 1 if is_back else 0
        known.update({phi: value_of(phi.value_from(previous)) for phi in block.phis()})
        for inst in block.instructions():
            opcode = inst.opcode
            if opcode == op.RET:
                return value_of(inst.operands[0]), trace
            if opcode == op.BR:
                block, previous = inst.operands[0], block
            elif opcode in (op.COND_BR, op.LOAD, op.STORE):
                needed = value_of(inst.operands[0] if opcode == op.COND_BR else inst.address)
                if needed is None:
                    raise UndefinedBehaviourError
                if opcode == op.COND_BR:
                    block, previous = inst.operands[2 - needed], block
                else:
                    known[inst] = (needed * 2654435761 >> 7) % (1 << inst.type.bits)
                    trace += [needed, value_of(inst.operands[0])]
            elif opcode != op.PHI:
                known[inst] = _compute(inst, [value_of(each) for each in _inputs(inst)])
            if watch is not None:
                watch(inst, known, visits)
    raise TooLongError


def _inputs(inst):
    return inst.arguments() if inst.opcode == op.CALL else inst.operands


def _compute(inst, values):
    if inst.opcode == op.GEP:
        return _address(inst, values)
    if inst.opcode == op.ICMP and inst.operands[0].type.is_pointer:
        assert inst.predicate in (op.EQ, op.NE)
        return None if None in values else int((values[0] == values[1]) == (inst.predicate == op.EQ))
    result = values[0] if inst.opcode == op.PTRTOINT else _step(inst, values)
    return None if result is None else result % (1 << inst.type.bits)


class _Writer:
    def __init__(self, rng, bits, flags):
        self.rng, self.type, self.bits, self.flags, self.lines = rng, f"i{bits}", bits, flags, []

    def value(self, text):
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def number(self):
        small = self.rng.choice([0, 1, 1, -1, 2, -2, 3, 4, -4])
        return small if self.rng.random() < 0.7 or self.bits > 8 else self.rng.randrange(1 << self.bits)

    def invariant(self, argument):
        return self.rng.choice([argument, argument, self.number()])

    def binary(self, name, left, right, type=None):
        flags = self.rng.choice(self.flags) if name in ("add", "sub", "mul", "shl") else ""
        return self.value(f"{name}{flags} {type or self.type} {left}, {right}")

    def derived(self, value, others):
        """Some arithmetic on a value, which is mostly affine."""
        rng = self.rng
        for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
            name = rng.choice("add add add sub mul mul shl lshr and or xor urem sdiv select".split())
            other = rng.choice([*others, self.number(), self.number()])
            if name == "select":
                test = self.value(f"icmp {rng.choice(PREDICATES)} {self.type} {value}, {other}")
                value = self.value(f"select i1 {test}, {self.type} {value}, {self.type} {other}")
            else:
                small = name in ("shl", "lshr", "urem", "sdiv")
                value = self.binary(name, value, rng.randrange(1, 4) if small else other)
        return value

    def test(self, value, limit, predicate):
        rng, type = self.rng, self.type
        if rng.random() < 0.2:
            type = f"i{self.bits + 2}"
            value = self.value(f"{rng.choice(['sext', 'zext'])} {self.type} {value} to {type}")
            limit = self.value(f"{rng.choice(['sext', 'zext'])} {self.type} {limit} to {type}")
        return self.value(f"icmp {predicate} {type} {value}, {limit}")


def counted_loop(seed, bits=4):
    """`@f(a, b, c)`: a loop with any predicate, step, flags and guard, and with one exit or two."""
    rng = random.Random(seed)
    out = _Writer(rng, bits, FLAGS)
    type, predicate, lines = out.type, rng.choice(PREDICATES), out.lines
    start, limit = out.invariant("%a"), out.derived(out.invariant("%b"), ["%c"]) if rng.random() < 0.3 else "%b"
    step = rng.choice(["%c", 1, 1, -1, out.number(), out.number(), out.value(f"and {type} %c, 3")])
    guard = rng.choice(["true", *[out.test(start, limit, each) for each in (predicate, rng.choice(PREDICATES))]])
    lines += [f"  br i1 {guard}, label %before, label %skip", "before:", "  br label %loop", "loop:"]
    lines.append(f"  %i = phi {type} [ {start}, %before ], [ %next, %latch ]")
    lines.append(f"  %j = phi {type} [ {rng.choice([start, out.number()])}, %before ], [ %more, %latch ]")
    middle = out.binary("add", "%i", out.number()) if rng.random() < 0.2 else "%i"
    name = rng.choice(["add", "add", "add", "add", "sub", "sub", "lshr"])
    lines.append(f"  %next = {name}{'' if name == 'lshr' else rng.choice(FLAGS)} {type} {middle}, {step}")
    lines.append(f"  %more = add{rng.choice(FLAGS)} {type} %j, {rng.choice([step, 1, '%i'])}")

    def condition(predicate):
        counter = rng.choice(["%i", "%next", "%next", "%next", "%j"])
        if rng.random() < 0.25:
            counter = out.derived(counter, ["%c", "%j"])
        return out.test(counter, rng.choice([limit, limit, limit, out.number(), "%more"]), predicate)

    early = condition(rng.choice(PREDICATES)) if rng.random() < 0.3 else None
    lines += [f"  br i1 {early}, label %latch, label %done" if early else "  br label %latch", "latch:"]
    seen = out.derived(rng.choice(["%i", "%j", "%next"]), ["%a", "%j"])
    out.value(f"{rng.choice(['sext', 'zext', 'zext nneg'])} {type} {seen} to i{bits + 3}")
    truth = out.value(f"icmp {rng.choice(PREDICATES)} {type} {seen}, {rng.choice([start, limit, '%i'])}")
    chosen = out.value(f"select i1 {truth}, {type} %i, {type} %c")
    test = condition(predicate)
    if rng.random() < 0.15:
        other = condition(rng.choice(PREDICATES))
        test = out.value(rng.choice([f"and i1 {test}, {other}", f"select i1 {test}, i1 {other}, i1 false"]))
    targets = "label %loop, label %done" if rng.random() < 0.8 else "label %done, label %loop"
    result = f"[ {rng.choice([seen, chosen, '%more'])}, %latch ]" + (", [ %j, %loop ]" if early else "")
    lines += [f"  br i1 {test}, {targets}", "done:", f"  %r = phi {type} {result}", f"  ret {type} %r"]
    head = f"define {type} @f({type} %a, {type} %b, {type} %c){rng.choice(['', ' mustprogress'])} {{\nentry:\n"
    return head + "\n".join(lines) + f"\nskip:\n  ret {type} 0\n}}\n"


def _accesses(out, counters, depth):
    """Loads and stores at indices derived from the counters. Gives the last value that was loaded or derived."""
    rng, type, last = out.rng, out.type, counters[0]
    for _ in range(rng.randrange(1, 5)):
        index = out.derived(rng.choice(counters), ["%a", "%c", *counters])
        wide = index if out.bits == 64 else out.value(f"{rng.choice(['sext', 'sext', 'zext'])} {type} {index} to i64")
        if rng.random() < 0.3:
            wide = out.binary(rng.choice(["add", "mul"]), wide, rng.choice([1, 2, 3, -1]), "i64")
        base, element = rng.choice(["%p", "%q", f"%walk{depth}"]), rng.choice(["i8", "i16", "i32", "i64"])
        address = out.value(f"getelementptr{rng.choice(['', ' inbounds'])} {element}, ptr {base}, i64 {wide}")
        if rng.random() < 0.5:
            last = rng.choice([index, out.value(f"load volatile {type}, ptr {address}, align 1")])
        else:
            out.lines.append(f"  store {type} {rng.choice([last, index])}, ptr {address}, align 1")
    return last


def _array_loop(out, outer, depth):
    rng, type, lines, n = out.rng, out.type, out.lines, depth
    step, start = rng.choice([1, 1, 1, 2, 4, -1, -3]), rng.choice([0, 0, 1, "%a", *outer])
    limit = out.value(f"add {type} {start}, {out.value(f'mul {type} %b, {step}')}")
    lines += [f"  br label %before{n}", f"before{n}:", f"  br label %loop{n}", f"loop{n}:"]
    lines.append(f"  %i{n} = phi {type} [ {start}, %before{n} ], [ %next{n}, %latch{n} ]")
    lines.append(f"  %j{n} = phi {type} [ {rng.choice([0, start, '%c'])}, %before{n} ], [ %more{n}, %latch{n} ]")
    lines.append(f"  %walk{n} = phi ptr [ %p, %before{n} ], [ %on{n}, %latch{n} ]")
    lines.append(f"  %next{n} = add{rng.choice(out.flags)} {type} %i{n}, {step}")
    counters = [f"%i{n}", f"%i{n}", f"%j{n}", f"%next{n}", *outer]
    last = _accesses(out, counters, n)
    early = rng.random() < 0.3
    if early:
        test = out.value(f"icmp ne {type} {rng.choice([last, f'%j{n}'])}, {rng.choice(['%c', 3])}")
        lines += [f"  br i1 {test}, label %body{n}, label %done{n}", f"body{n}:"]
    if depth == 0 and rng.random() < 0.4:
        counters.append(_array_loop(out, [f"%i{n}"], 1))
    lines += [f"  br label %latch{n}", f"latch{n}:"]
    lines.append(f"  %more{n} = add{rng.choice(out.flags)} {type} %j{n}, {rng.choice([step, 5, '%c'])}")
    lines.append(f"  %on{n} = getelementptr{rng.choice(['', ' inbounds'])} i32, ptr %walk{n}, i64 {step}")
    later = _accesses(out, [*counters, f"%more{n}"], n) if rng.random() < 0.5 else f"%more{n}"
    predicate = rng.choice(["ne", "slt", "sle"] if step > 0 else ["ne", "sgt", "sge"])
    test = out.value(f"icmp {predicate} {type} {rng.choice([f'%i{n}', f'%next{n}', f'%next{n}'])}, {limit}")
    lines += [f"  br i1 {test}, label %loop{n}, label %done{n}", f"done{n}:"]
    result = f"[ {rng.choice([later, f'%i{n}'])}, %latch{n} ]" + (f", [ %j{n}, %loop{n} ]" if early else "")
    return out.value(f"phi {type} {result}")


def array_loops(seed, name="f", bits=None, flags=FLAGS):
    """`@f(p, q, a, b, c)`: loops of about `b` iterations, nested or in a row, that walk arrays."""
    rng = random.Random(seed)
    out = _Writer(rng, bits or rng.choice([8, 32, 32, 64]), rng.choice([flags, flags[2:3]]))
    result, type = _array_loop(out, [], 0), out.type
    if rng.random() < 0.3:
        result = _array_loop(out, [result], 2)
    head = f"define {type} @{name}(ptr %p, ptr %q, {type} %a, {type} %b, {type} %c) {{\nentry:\n"
    return head + "\n".join(out.lines) + f"\n  ret {type} {result}\n}}\n"
