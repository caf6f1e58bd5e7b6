"""Runs a function on z3's terms, as the LangRef says it runs. This shares nothing with treadle's folder."""

import functools

import z3

from support.prover import floats, integers, memory
from support.prover.values import (
    NO,
    YES,
    Scalar,
    all_of,
    any_of,
    bit,
    built,
    by_lane,
    decided,
    either,
    is_set,
    resized,
    scalar_of,
    scalars,
)
from treadle.analysis.dominators import dominators_of
from treadle.ir import opcodes as op
from treadle.ir.constants import ConstantAggregate, ConstantExpr, ConstantFloat, ConstantInt, ConstantZero, Undef
from treadle.ir.module import GlobalValue, intrinsic_name
from treadle.ir.types import I32

_HINTS = "lifetime.start lifetime.end invariant.start sideeffect donothing prefetch".split()
_IDENTITIES = "expect expect.with.probability arithmetic.fence launder.invariant.group strip.invariant.group".split()
_REDUCTIONS = {"fmax": "maxnum", "fmin": "minnum", "fmaximum": "maximum", "fminimum": "minimum"}
_UPDATES = {**_REDUCTIONS, "max": "smax", "min": "smin", "usub_sat": "usub.sat"}
_INTEGER_UPDATES = {
    "nand": lambda old, value: ~(old & value),
    "uinc_wrap": lambda old, value: z3.If(z3.UGE(old, value), 0, old + 1),
    "udec_wrap": lambda old, value: z3.If(z3.Or(old == 0, z3.UGT(old, value)), value, old - 1),
    "usub_cond": lambda old, value: z3.If(z3.UGE(old, value), old - value, old),
}
# The most that each of PTX's special registers holds.
_REGISTERS = {"tid": 1023, "ntid": 1024, "ctaid": 2**31 - 2, "nctaid": 2**31 - 1, "laneid": 31, "warpsize": 32}


def flags_of(inst):
    return {name for name, flag in op.FLAGS.items() if inst.flags & flag == flag}


def arguments_of(function, may_be_poison=True):
    """Unknown values, named after the arguments."""

    def argument(each):
        names = (f"{each.name}.{index}" if index else each.name for index in range(1 << 16))

        def unknown(type):
            name = next(names)
            poison = z3.Bool(f"{name} is poison") if may_be_poison else NO
            return scalar_of(type, z3.BitVec(name, function.module.layout.bits_of(type)), poison)

        return built(each.type, unknown)

    return [argument(each) for each in function.arguments]


class Run:
    """One call of a function.

    `result` and `memory` hold what it leaves, and `undefined` says when its behaviour is. `choices` are the unknowns
    that freeze, undef and NaNs bring in. A block runs up to `turns` times, and `unfinished` says when that is too few.
    With `takes_liberties`, arcp may also multiply by the reciprocal.
    """

    def __init__(self, function, arguments, turns=1, is_clean=False, takes_liberties=False):
        self.layout, self.takes_liberties = function.module.layout, takes_liberties
        self.memory = memory.Memory(self.layout, is_clean)
        self.result, self.undefined, self.unfinished, self.choices = None, NO, NO, []
        self.guard, self.known = YES, dict(zip(function.arguments, arguments, strict=True))
        self._waiting = {function.entry: [(YES, self.known)]}  # the edges that have come to each block
        order, visits = dominators_of(function).order, dict.fromkeys(function.blocks(), 0)
        while self._waiting:
            block = next(block for block in order if block in self._waiting)
            self._join(self._waiting.pop(block))
            visits[block] += 1
            if visits[block] > turns:
                self.unfinished = any_of(self.unfinished, self.guard)
                continue
            for inst in block.instructions()[len(block.phis()) : -1]:
                self.known[inst] = self._compute(inst)
            self._leave(block.terminator)

    def choose(self, sort):
        self.choices.append(z3.FreshConst(sort, "choice"))
        return self.choices[-1]

    def _forbid(self, *conditions):
        self.undefined = any_of(self.undefined, all_of(self.guard, any_of(*conditions)))

    def _any(self, type):
        return scalar_of(type, self.choose(z3.BitVecSort(self.layout.bits_of(type))))

    def _number(self, type, number, poison=NO):
        return scalar_of(type, z3.BitVecVal(number, self.layout.bits_of(type)), poison)

    def _poison(self, type):
        return built(type, lambda each: self._number(each, 0, YES))

    def value(self, value):
        if isinstance(value, ConstantInt | ConstantFloat):
            return self._number(value.type, value.value if value.type.is_int else value.bits)
        if isinstance(value, Undef):
            return self._poison(value.type) if value.is_poison else built(value.type, self._any)
        if isinstance(value, ConstantZero):
            return built(value.type, lambda each: self._number(each, 0))
        if isinstance(value, ConstantAggregate):
            return [self.value(member) for member in value.operands]
        if isinstance(value, GlobalValue):
            return Scalar(z3.BitVec(f"@{value.name}", self.layout.bits_of(value.type)))
        return self._compute(value) if isinstance(value, ConstantExpr) else self.known[value]

    # Control flow.

    def _join(self, edges):
        (self.guard, self.known), *others = edges
        for guard, known in others:
            self.known = {key: either(guard, known[key], each) for key, each in self.known.items() if key in known}
            self.guard = any_of(self.guard, guard)

    def _go(self, source, target, condition):
        if target.phis() and decided(condition) is NO:  # a loop that counts to a constant ends here
            return
        phis = {phi: self._flagged(phi, self.value(phi.value_from(source))) for phi in target.phis()}
        self._waiting.setdefault(target, []).append((all_of(self.guard, condition), self.known | phis))

    def _leave(self, inst):
        operands = inst.operands
        if inst.opcode == op.RET:
            value = self.value(operands[0]) if operands else []
            self.result = value if self.result is None else either(self.guard, value, self.result)
        elif inst.opcode == op.UNREACHABLE:
            self._forbid(YES)
        elif inst.opcode == op.BR:
            self._go(inst.block, operands[0], YES)
        else:
            tested = self.value(operands[0])
            self._forbid(tested.poison)
            if inst.opcode == op.COND_BR:
                cases, default = [(is_set(tested.bits), operands[1])], operands[2]
            else:
                pairs = zip(operands[2::2], operands[3::2], strict=True)
                cases, default = [(tested.bits == case.value, target) for case, target in pairs], operands[1]
            for condition, target in [*cases, (z3.Not(any_of(*(case for case, _ in cases))), default)]:
                self._go(inst.block, target, condition)

    # Values.

    def _flagged(self, inst, value):
        flags = flags_of(inst)
        return by_lane(lambda each: floats.loosened(self, flags, each), value) if flags else value

    def _compute(self, inst):
        if inst.opcode in (op.DSO_LOCAL_EQUIVALENT, op.NO_CFI):
            return self.value(inst.operands[0])
        given = [self.value(each) for each in (inst.arguments() if inst.opcode == op.CALL else inst.operands)]
        name, type, flags = op.TABLE[inst.opcode].name, inst.type, flags_of(inst)
        match name:
            case "call":
                return self._call(inst, intrinsic_name(inst).partition(".")[2], given)
            case "select":
                chosen = by_lane(lambda c, a, b: either(is_set(c.bits), a, b).spoilt(c.poison), *given)
                return self._flagged(inst, chosen)
            case "freeze":
                return self._frozen(type, given[0])
            case "bitcast":
                return memory.reinterpreted(scalars(given[0]), type, self.layout.bits_of(type.scalar))
            case "addrspacecast":
                spaces = inst.operands[0].type.scalar.space, type.scalar.space
                return by_lane(lambda a: memory.moved(a, *spaces, self.layout.bits_of(type.scalar)), *given)
            case "getelementptr":
                return by_lane(lambda a, *rest: memory.stepped(self.layout, inst.source_type, flags, a, rest), *given)
            case "alloca":
                return Scalar(z3.BitVec(f"%{inst.name}", self.layout.bits_of(type)) & -inst.align)
            case "load" | "store" | "cmpxchg" | "atomicrmw":
                return self._access(inst, name, given)
            case "extractvalue":
                return functools.reduce(list.__getitem__, inst.indices, given[0])
            case "insertvalue":
                return _with_member(given[0], inst.indices, given[1])
            case "shufflevector":
                lanes = [*given[0], *given[1], self._poison(type.element)]
                return [lanes[index] for index in inst.indices]
            case "extractelement" | "insertelement":
                return self._element(given)
            case "icmp" | "fcmp":
                name = f"{name} {op.predicate_name(inst.predicate)}"
        return by_lane(lambda *lanes: self._operate(name, flags, type.scalar, lanes), *given)

    def _frozen(self, type, value):
        def frozen(a, other):
            chosen = either(a.poison, other, a)
            return Scalar(lambda: chosen.bits, NO, chosen.number)

        return by_lane(frozen, value, built(type, self._any))

    def _element(self, given):
        lanes, index = given[0], resized(given[-1].bits, max(given[-1].bits.size(), 32))
        outside = any_of(given[-1].poison, decided(z3.UGE(index, len(lanes))))
        if len(given) == 3:
            return [either(decided(index == at), given[1], lane).spoilt(outside) for at, lane in enumerate(lanes)]
        found = lanes[0]
        for at, lane in enumerate(lanes):
            found = either(decided(index == at), lane, found)
        return found.spoilt(outside)

    def _operate(self, name, flags, type, given):
        """An operator or intrinsic on scalars, whose result is poison if any operand is."""
        given = [floats.loosened(self, flags, each) for each in given]
        kind, _, predicate = name.partition(" ")
        if kind == "fcmp":
            result = Scalar(bit(floats.compare(predicate, given[0].number, given[1].number)))
        elif type.is_float or given[0].number is not None:
            result = floats.checked(flags, floats.operate(self, name, flags, type, given))
        else:
            if "div.fix" in name:
                self._forbid(given[0].poison, given[1].poison, given[1].bits == 0)
            if name in integers.DIVISIONS:
                self._forbid(integers.division_is_undefined(name, *given))
            result = Scalar(*self._on_integers(kind, predicate, flags, type, [each.bits for each in given]))
        return result.spoilt(*(each.poison for each in given))

    def _on_integers(self, name, predicate, flags, type, given):
        if name == "icmp":
            return integers.compare(predicate, flags, *given)
        if name in integers.OPERATORS:
            return integers.binary(name, flags, *given)
        if name in ("trunc", "zext", "sext", "ptrtoint", "ptrtoaddr", "inttoptr"):
            return integers.cast(name, flags, *given, self.layout.bits_of(type))
        bits, poison = integers.INTRINSICS[name](*given)
        return resized(bits, self.layout.bits_of(type), True), poison

    def _call(self, call, name, given):
        flags, type = flags_of(call), call.type
        if name in _HINTS:
            return self._any(type) if type.is_pointer else []
        if name in _IDENTITIES:
            return given[0]
        if name == "assume":
            return self._forbid(given[0].poison, z3.Not(is_set(given[0].bits))) or []
        if name == "is.constant":
            return self._any(type)
        if name == "objectsize":  # the answer that means "unknown"
            return either(is_set(given[1].bits), self._number(type, 0), self._number(type, -1))
        if name.startswith("nvvm.read.ptx.sreg."):
            register = z3.BitVec(name, 32)
            self._forbid(z3.UGT(register, _REGISTERS[name.split(".")[4]]))
            return Scalar(register)
        if name.startswith("mem"):
            return self._transfer(call, name, *given[:3])
        if name.startswith("masked."):
            return self._masked(call, name, given)
        if name == "load.relative":
            self._forbid(given[0].poison, given[1].poison)
            place = given[0].bits + resized(given[1].bits, 64, True)
            self._forbid(place & 3 != 0)
            offset = self.memory.load(I32, memory.Place.of(place))
            return Scalar(given[0].bits + resized(offset.bits, 64, True), offset.poison)
        if name.startswith("vector.reduce."):
            how = _REDUCTIONS.get(last := name.rpartition(".")[2], last)
            return functools.reduce(lambda *pair: self._operate(how, flags, type, pair), scalars(given))
        if name.endswith(".with.overflow"):
            result = by_lane(lambda *pair: self._operate(name[1:4], flags, type.fields[0].scalar, pair), *given)

            def overflow(a, b):
                flag = integers.overflows(name[1:4], a.bits, b.bits, name[0] == "s")
                return Scalar(bit(flag), any_of(a.poison, b.poison))

            return [result, by_lane(overflow, *given)]
        return by_lane(lambda *lanes: self._operate(name, flags, type.scalar, lanes), *given)

    # Memory.

    def _transfer(self, call, name, target, source, length):
        target = memory.moved(target, call.operands[0].type.space, 0, 64)
        source = source if name.startswith("memset") else memory.moved(source, call.operands[1].type.space, 0, 64)
        pointers = [target] if name.startswith("memset") else [target, source]
        faults = [
            any_of(pointer.poison, pointer.bits & max(call.site.attributes.parameter(at).number("align"), 1) - 1 != 0)
            for at, pointer in enumerate(pointers)
        ]
        size = resized(length.bits, 65)
        faults += [z3.UGE(resized(pointer.bits, 65) + size, 1 << 64) for pointer in pointers]  # no object wraps round
        if name.startswith("memcpy"):
            gap = z3.If(z3.ULT(target.bits, source.bits), source.bits - target.bits, target.bits - source.bits)
            faults.append(z3.And(gap != 0, z3.ULT(resized(gap, 65), size)))
        self._forbid(length.poison, z3.And(length.bits != 0, any_of(*faults)))
        self.memory.transfer(self.guard, memory.Place.of(target.bits), source, length.bits)
        return []

    def _masked(self, call, name, given):
        at = int(name.endswith(("store", "scatter")))
        lanes, element = list(given[0 if at else 2]), call.operands[0 if at else 2].type.element
        align, size = call.site.attributes.parameter(at).number("align") or 1, self.layout.size_of(element)
        is_spread, is_dense, before = isinstance(given[at], list), "pand" in name or "press" in name, 0
        for index, mask in enumerate(given[at + 1]):
            pointer, on = given[at][index] if is_spread else given[at], is_set(mask.bits)
            self._forbid(mask.poison, z3.And(on, any_of(pointer.poison, pointer.bits & align - 1 != 0)))
            place = memory.Place.of(pointer.bits + size * (before if is_dense else 0 if is_spread else index))
            before += resized(mask.bits, 64)
            if at:
                self.memory.store(all_of(self.guard, on), element, place, lanes[index])
            else:
                lanes[index] = either(on, self.memory.load(element, place), lanes[index])
        return [] if at else lanes

    def _access(self, inst, name, given):
        pointer = memory.moved(given[1 if name == "store" else 0], inst.address.type.space, 0, 64)
        type = inst.type if name == "load" else inst.operands[0 if name == "store" else 1].type
        self._forbid(pointer.poison, pointer.bits & inst.align - 1 != 0)
        place = memory.Place.of(pointer.bits)
        if name == "store":
            return self.memory.store(self.guard, type, place, given[0]) or []
        old = self.memory.load(type, place)
        if name == "load":
            return old
        if name == "atomicrmw":
            self.memory.store(self.guard, type, place, self._updated(inst, type, old, given[1]))
            return old
        swaps = old.bits == given[1].bits
        swaps = z3.And(swaps, self.choose(z3.BoolSort())) if inst.flags & op.WEAK else swaps
        self._forbid(old.poison, given[1].poison)  # it branches on the comparison
        self.memory.store(all_of(self.guard, swaps), type, place, given[2])
        return [old, Scalar(bit(swaps))]

    def _updated(self, inst, type, old, value):
        name = op.RMW_OPERATIONS[inst.predicate]
        if name == "xchg":
            return value
        if name in _INTEGER_UPDATES:
            return Scalar(_INTEGER_UPDATES[name](old.bits, value.bits), any_of(old.poison, value.poison))
        return by_lane(lambda *pair: self._operate(_UPDATES.get(name, name), set(), type.scalar, pair), old, value)


def _with_member(whole, path, member):
    inner = _with_member(whole[path[0]], path[1:], member) if path[1:] else member
    return [inner if index == path[0] else each for index, each in enumerate(whole)]
