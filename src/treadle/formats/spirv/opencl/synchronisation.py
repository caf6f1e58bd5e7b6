"""The forms of OpenCL's barriers, fences and atomics, whose scopes, orders and flags SPIR-V numbers differently."""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv import spaces
from treadle.formats.spirv.builtins import Builtin, call_exactly, call_named
from treadle.formats.spirv.opencl.forms import CL12, CL20, Call, Entry, Form, Synonym, all_fit, code_for, has_constants
from treadle.formats.spirv.spaces import DEVICE, GENERIC, GLOBAL, LOCAL, SEQUENTIAL, WORKGROUP
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.constants import Constant
from treadle.ir.gpu import mangling, opencl
from treadle.ir.types import I1, I32, VOID
from treadle.ir.values import Value

_ORDER: Final = "12memory_order"
_SCOPE: Final = "12memory_scope"
_ORDER_BITS: Final = sum(spaces.ORDERS.values())
_ONLY_IN_20: Final = ("AtomicLoad", "AtomicStore", "AtomicFlagTestAndSet", "AtomicFlagClear")
# OpenCL's number and SPIR-V's. Those of "fence" are bits.
_PAIRS: Final = {
    "order": [(number, spaces.ORDERS.get(ordering, 0)) for number, ordering in opencl.ORDERS.items()],
    "scope": [(number, spaces.SCOPES[scope]) for number, scope in opencl.SCOPES.items()],
    "fence": [(1, 0x100), (2, 0x200), (4, 0x800)],
}


def _renumber(make: Builder, what: str, given: Value, to_opencl: bool) -> Value:
    """Anything unknown becomes the last of the pairs, which is the strongest."""
    pairs = [(spirv, opencl) if to_opencl else (opencl, spirv) for opencl, spirv in _PAIRS[what]]
    value = make.immediate(op.AND, given, _ORDER_BITS) if what == "order" and to_opencl else given
    result: Value = make.i32(0 if what == "fence" else pairs[-1][1])
    for old, new in pairs:
        if what == "fence":
            is_set = make.compare(op.NE, make.immediate(op.AND, value, old), make.i32(0))
            result = make.select(is_set, make.immediate(op.OR, result, new), result)
        else:
            result = make.select(make.compare(op.EQ, value, make.i32(old)), make.i32(new), result)
    return result


def _from_opencl(make: Builder, what: str, value: Value) -> Value:
    return _renumber(make, what, make.resize(value, I32), False)


def _to_opencl(make: Builder, what: str, given: Value) -> Value:
    """A value that is only known at run time goes through a function, which has llvm-spirv's name."""
    value, module, name = make.resize(given, I32), make.module, f"__translate_spirv_memory_{what}"
    if isinstance(value, Constant):
        return _renumber(make, what, value, True)
    function = module.function(name)
    if function is None or function.value_type is not module.types.function(I32, [I32]):
        function = module.add_function(module.free_name(name), I32, [I32])
        function.linkage, function.convention = "private", "spir_func"
        body = Builder(function.add_block())
        body.ret(_renumber(body, what, function.arguments[0], True))
    return make.call(function, [value])


def _are_scalars(values: list[Value]) -> bool:
    return all(value.type.is_int for value in values)


def _call(make: Builder, it: Builtin, name: str, result: types.Type, arguments: list[Value], codes: list[str]) -> Value:
    return call_named(make, mangling.mangle(name, codes), result, arguments, it.attributes())


class Barrier(Form):
    """(flags[, scope]). The row's constant is the scope of the threads that meet."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        if not _are_scalars(call.arguments):
            return None
        threads = make.i32(row.before[0])
        scope = _from_opencl(make, "scope", call.arguments[1]) if len(call.arguments) > 1 else threads
        semantics = make.immediate(op.OR, _from_opencl(make, "fence", call.arguments[0]), SEQUENTIAL)
        return call_exactly(make, Builtin(row.instruction, VOID, [threads, scope, semantics]))

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        if not has_constants(row, it) or len(it.operands) != 3 or not _are_scalars(it.operands):
            return None
        if len(row.parameters) == 2:
            arguments = [_to_opencl(make, "fence", it.operands[2]), _to_opencl(make, "scope", it.operands[1])]
            return _call(make, it, row.name, VOID, arguments, ["j", _SCOPE])
        if row.name != "barrier" or environment == CL20 or (environment != CL12 and it.number(1) < WORKGROUP):
            return None
        return _call(make, it, row.name, VOID, [_to_opencl(make, "fence", it.operands[2])], ["j"])


class Fence(Form):
    """(flags, order, scope), or only (flags), in which case the row's constant is the order."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        given = call.arguments
        if not _are_scalars(given):
            return None
        order = make.i32(row.after[0]) if row.after else _from_opencl(make, "order", given[1])
        scope = make.i32(WORKGROUP) if row.after else _from_opencl(make, "scope", given[2])
        semantics = make.binary(op.OR, _from_opencl(make, "fence", given[0]), order)
        return call_exactly(make, Builtin(row.instruction, VOID, [scope, semantics]))

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        if len(it.operands) != 2 or not _are_scalars(it.operands):
            return None
        scope, semantics = it.operands
        if not row.after:
            parts = [("fence", semantics), ("order", semantics), ("scope", scope)]
            arguments = [_to_opencl(make, what, value) for what, value in parts]
            return _call(make, it, row.name, VOID, arguments, ["j", _ORDER, _SCOPE])
        is_same = it.number(0) == WORKGROUP and it.number(1) & _ORDER_BITS == row.after[0]
        if environment == CL20 or (environment != CL12 and not is_same):
            return None
        return _call(make, it, row.name, VOID, [_to_opencl(make, "fence", semantics)], ["j"])


def _values(row: Entry, it: Builtin, count: int) -> list[Value] | None:
    """The last operands of an atomic instruction, if all its operands fit the row."""
    start = 4 if "Compare" in it.name else 3
    values = it.operands[start:]
    if not all_fit("p*", it.operands) or len(it.operands) != start + count or not _are_scalars(it.operands[1:start]):
        return None
    data = values[0].type if values else it.type
    if data.is_vector or any(each.type is not data for each in values) or (it.type is not VOID and it.type is not data):
        return None
    letters = row.parameters.removesuffix("*")[-1:] * count
    return values if all_fit(letters, values) and ("Flag" in it.name or code_for("s", data) != "b") else None


class OldAtomic(Form):
    """OpenCL 1.2's: relaxed, and atomic among all the threads that can reach the memory."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        pointer, values = call.arguments[0], call.arguments[:0:-1]
        relaxed: list[Value] = [make.i32(0)] * (2 if len(values) == 2 else 1)
        scope = make.i32(WORKGROUP if pointer.type.space == LOCAL else DEVICE)
        return call_exactly(make, Builtin(row.instruction, call.type, [pointer, scope, *relaxed, *values]))

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        values, pointer, type = _values(row, it, len(row.parameters) - 1), it.operands[0], it.type
        if values is None or environment == CL20 or row.name.startswith("atom_") != (type.bits == 64):
            return None
        is_relaxed = it.number(2) >= 0 and it.number(2) & _ORDER_BITS == 0
        is_same = is_relaxed and it.number(1) > 0 and pointer.type.space in (GLOBAL, LOCAL) and type.bits >= 32
        if type is VOID or (environment != CL12 and not (is_same and type is not types.DOUBLE)):
            return None
        code = code_for(row.parameters[-1], type)
        codes = [mangling.pointer_code(code, pointer.type.space, "V"), *[code] * len(values)]
        # OpenCL 1.2 has no orders, and these fences come nearest.
        fence = Builtin("MemoryBarrier", VOID, [])
        if not is_relaxed:
            _call(make, fence, "mem_fence", VOID, [make.i32(3)], ["j"])
        result = _call(make, it, row.name, type, [pointer, *values[::-1]], codes)
        if not is_relaxed:
            _call(make, fence, "mem_fence", VOID, [make.i32(3)], ["j"])
        return result


class Atomic(Form):
    """OpenCL 2.0's: the row's parameters, then optionally the orders, and then optionally the scope."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        count, orders = len(row.parameters) - 1, 2 if "Compare" in row.instruction else 1
        given, rest = call.arguments[:count], call.arguments[count:]
        if len(rest) not in (0, orders, orders + 1) or not _are_scalars(rest):
            return None
        operands = [given[0], _from_opencl(make, "scope", rest[orders]) if len(rest) > orders else make.i32(DEVICE)]
        operands += [_from_opencl(make, "order", rest[at]) if rest else make.i32(SEQUENTIAL) for at in range(orders)]
        if orders == 1:
            return call_exactly(make, Builtin(row.instruction, call.type, operands + given[1:]))
        bits = types.integer(given[2].type.scalar.bits)
        expected = make.load(bits, given[1])
        operands += [make.cast(op.BITCAST, given[2], bits), expected]
        found = call_exactly(make, Builtin(row.instruction, bits, operands))
        make.store(found, given[1])
        return make.compare(op.EQ, found, expected)

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        values = _values(row, it, len(row.parameters) - 2)
        if values is None or (environment == CL12 and it.name in _ONLY_IN_20):
            return None
        data = I32 if "Flag" in it.name else values[0].type if values else it.type
        code, generic = code_for(row.parameters[-2], data), types.pointer(GENERIC)
        arguments = [make.cast(op.ADDRSPACECAST, it.operands[0], generic), *values[:1]]
        codes = [mangling.pointer_code("U7_Atomic" + code, GENERIC, "V"), *[code] * len(values[:1])]
        orders = [_to_opencl(make, "order", each) for each in it.operands[2 : len(it.operands) - len(values)]]
        arguments += [*orders, _to_opencl(make, "scope", it.operands[1])]
        codes += [_ORDER] * len(orders) + [_SCOPE]
        if len(values) < 2:
            return _call(make, it, row.name + "_explicit", it.type, arguments, codes)
        expected = make.stack_slot(data)
        make.store(values[1], expected)
        arguments.insert(1, make.cast(op.ADDRSPACECAST, expected, generic))
        codes.insert(1, mangling.pointer_code(code, GENERIC))
        _call(make, it, row.name + "_explicit", I1, arguments, codes)
        return make.load(data, expected)


class Initialisation(Synonym):
    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        return make.store(call.arguments[1], call.arguments[0])


def stand_in(make: Builder, it: Builtin) -> Builtin | None:
    """An atomic instruction that does the same, for one that some version of OpenCL has no function for."""
    name, type, operands = it.name, it.type, it.operands
    if name == "AtomicCompareExchangeWeak":
        return Builtin("AtomicCompareExchange", type, operands)
    if name == "AtomicStore" and len(operands) == 4:
        return Builtin("AtomicExchange", operands[3].type, operands)
    if name.startswith("AtomicFlag"):
        return Builtin("AtomicExchange", I32, [*operands, make.i32(int(name != "AtomicFlagClear"))])
    if name in ("AtomicLoad", "AtomicIIncrement", "AtomicIDecrement") and type.bits > 1:
        amount = make.integer(types.integer(type.bits), int(name != "AtomicLoad"))
        return Builtin("AtomicISub" if name == "AtomicIDecrement" else "AtomicIAdd", amount.type, [*operands, amount])
    return None
