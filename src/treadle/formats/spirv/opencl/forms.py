"""A row of the table of OpenCL's builtins, and the forms that relate a call's arguments to an instruction's operands.

A signature is written "result:parameters", with a letter for each. A number may be a scalar or a vector.

    f           a float                         h r w    a handle, a pipe to read, a pipe to write
    s u         a signed, an unsigned integer   p k      a pointer, a pointer to const
    i j         any integer, written as s, as u P K      the same, written as pointers to unsigned
    x y         any number, written likewise    o O      the same, written as pointers to void
    t           an int in C, a bool in SPIR-V   v        void
    b           a bool                          *        any more arguments, which the form checks
"""

from __future__ import annotations

from typing import Final, final

from treadle.formats.spirv import handles
from treadle.formats.spirv.builtins import Builtin, c_name, call_exactly, call_named, declare
from treadle.ir import opcodes as op
from treadle.ir import types
from treadle.ir.builder import Builder
from treadle.ir.constants import ConstantInt
from treadle.ir.gpu import mangling
from treadle.ir.gpu.opencl import CONVERT
from treadle.ir.types import I1, I8, I32, VOID, Type
from treadle.ir.values import Value

EXACT: Final = "exact"
"""The default environment: OpenCL 1.2's builtin where that means the same, and otherwise 2.0's."""
CL12: Final = "CL1.2"
CL20: Final = "CL2.0"
FRIENDLY: Final = "SPV-IR"


@final
class Call:
    """A call of an OpenCL function. `codes` are its mangled parameters."""

    def __init__(self, name: str, type: Type, arguments: list[Value], codes: list[str]) -> None:
        self.name = name
        self.type = type
        self.arguments = arguments
        self.codes = codes + [""] * (len(arguments) - len(codes))


@final
class Entry:
    """`before` and `after` are constant operands around the arguments. `lanes` is how many the data must have."""

    def __init__(
        self, name: str, instruction: str, signature: str, form: Form, before: list[int], after: list[int], lanes: int
    ) -> None:
        self.name = name
        self.instruction = instruction
        self.result = signature[0]
        self.parameters = signature[2:]
        self.form = form
        self.before = before
        self.after = after
        self.lanes = lanes

    def fits(self, result: Type, given: list[Value], in_c: bool) -> bool:
        if self.lanes and (not given or max(given[0].type.count, 1) != self.lanes):
            return False
        return _fits(self.result, result, in_c) and all_fit(self.parameters, given, in_c)

    def accepts(self, call: Call) -> bool:
        for letter, code in zip(self.parameters, call.codes, strict=False):
            if letter in "su" and mangling.is_unsigned(code) != (letter == "u"):
                return False
        return self.fits(call.type, call.arguments, True)


def all_fit(letters: str, given: list[Value], in_c: bool = False) -> bool:
    fixed = letters.removesuffix("*")
    if len(given) < len(fixed) or (len(given) > len(fixed) and fixed == letters):
        return False
    return all(_fits(letter, given[at].type, in_c) for at, letter in enumerate(fixed))


def _fits(letter: str, type: Type, in_c: bool) -> bool:
    if letter in "pkPKoO":
        return type.is_pointer
    if letter in "hrw":
        return handles.kind_of(type) != "" and (letter == "h" or type.numbers == [int(letter == "w")])
    if letter == "b" or (letter == "t" and not in_c):
        return type.scalar is I1
    if letter == "v":
        return type is VOID
    return c_name(type, False) != "" and (letter in "xy" or type.scalar.is_float == (letter == "f"))


def code_for(letter: str, type: Type, pointee: Type = I8) -> str:
    if type.is_pointer:
        inner = "v" if letter in "oO" else code_for("u" if letter in "PK" else "s", pointee)
        return mangling.pointer_code(inner, type.space, "K" if letter in "kKO" else "")
    return handles.opencl_code(type) if type.kind == types.TARGET else mangling.code_of(type, letter in "ujy") or "c"


def call_opencl(make: Builder, it: Builtin, name: str, result: Type, arguments: list[Value], letters: str) -> Value:
    """Calls an OpenCL function that stands for `it`. One that clang makes up, such as `__to_global`, is not mangled."""
    pointee = it.pointee(make.module)
    codes = [code_for(letters[at], argument.type, pointee) for at, argument in enumerate(arguments)]
    symbol = name if name.startswith("__") else mangling.mangle(name, codes)
    return call_named(make, symbol, result, arguments, it.attributes())


def vector_of(make: Builder, lanes: list[Value]) -> Value:
    return make.structure(types.vector(lanes[0].type, len(lanes)), lanes)


def splat(make: Builder, scalar: Value, count: int) -> Value:
    empty = make.constants.poison(types.vector(scalar.type, count))
    return make.shuffle(make.insert_element(empty, scalar, make.i32(0)), empty, [0] * count)


def _is_true(make: Builder, value: Value) -> Value:
    return make.compare(op.NE, value, make.constants.zero(value.type))


class Form:
    """The arguments are the operands. Each method gives None, having made nothing, if the row does not serve."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        operands: list[Value] = [make.i32(number) for number in row.before]
        for letter, argument in zip(row.parameters, call.arguments, strict=True):
            operands.append(_is_true(make, argument) if letter == "t" else argument)
        operands += [make.i32(number) for number in row.after]
        type = call.type.with_scalar(I1) if row.result == "t" else call.type
        result = call_exactly(make, Builtin(row.instruction, type, operands, mangling.pointee_of(call.codes) or I8))
        return make.resize(result, call.type, signed=type.is_vector) if row.result == "t" else result

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        end = len(it.operands) - len(row.after)
        given = it.operands[len(row.before) : end]
        if not has_constants(row, it) or not row.fits(it.type, given, False):
            return None
        arguments = [make.resize(each, I32) if row.parameters[at] == "t" else each for at, each in enumerate(given)]
        if row.result != "t":
            return call_opencl(make, it, row.name, it.type, arguments, row.parameters)
        type = it.type.with_scalar(types.integer(given[0].type.scalar.bits)) if it.type.is_vector and given else I32
        return _is_true(make, call_opencl(make, it, row.name, type, arguments, row.parameters))


def has_constants(row: Entry, it: Builtin) -> bool:
    end = len(it.operands) - len(row.after)
    if end < len(row.before) or [it.number(at) for at in range(len(row.before))] != row.before:
        return False
    return [it.number(at) for at in range(end, len(it.operands))] == row.after


class Synonym(Form):
    """A function that reading never gives."""

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        return None


class Swapped(Synonym):
    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        call.arguments[:2] = call.arguments[1::-1]
        return super().to_instruction(make, row, call)


class UnitStride(Synonym):
    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        target, source, count, event = call.arguments
        operands = [make.i32(row.before[0]), target, source, count, make.integer(count.type, 1), event]
        return call_exactly(make, Builtin(row.instruction, call.type, operands, mangling.pointee_of(call.codes) or I8))


class EachLane(Form):
    """C lets a scalar stand for a vector that has it in every lane."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        for at, argument in enumerate(call.arguments):
            if call.type.is_vector and (argument.type.is_int or argument.type.is_float):
                call.arguments[at] = splat(make, argument, call.type.count)
        return super().to_instruction(make, row, call)


class Axis(Form):
    """C gives `outside` for an axis past the third."""

    def __init__(self, outside: int) -> None:
        self.outside = outside

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        axis, outside = call.arguments[0], make.integer(call.type, self.outside)
        if isinstance(axis, ConstantInt):
            return super().to_instruction(make, row, call) if axis.unsigned < 3 else outside
        exists = make.compare(op.ULT, axis, make.integer(axis.type, 3))
        safe = make.select(exists, axis, make.integer(axis.type, 0))
        return make.select(exists, call_exactly(make, Builtin(row.instruction, call.type, [safe])), outside)


class Adjusted(Form):
    """C's result is the instruction's, after an operator with a constant."""

    def __init__(self, to_c: int, from_c: int, amount: int) -> None:
        self.to_c = to_c
        self.from_c = from_c
        self.amount = amount

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        result = super().to_instruction(make, row, call)
        return None if result is None else make.immediate(self.to_c, result, self.amount)

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        result = super().to_call(make, row, it, environment)
        return None if result is None else make.immediate(self.from_c, result, self.amount)


class SignBits(Form):
    """`any` and `all` look at each lane's sign."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        signs = make.compare(op.SLT, call.arguments[0], make.constants.zero(call.arguments[0].type))
        result = call_exactly(make, Builtin(row.instruction, I1, [signs])) if signs.type.is_vector else signs
        return make.resize(result, call.type)

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        if not all_fit("b", it.operands):
            return None
        lanes = make.resize(it.operands[0], it.operands[0].type.with_scalar(I8), signed=True)
        return _is_true(make, call_opencl(make, it, row.name, I32, [lanes], "s"))


class Coordinates(Form):
    """The arguments after the first are one vector in SPIR-V."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        if any(each.type is not call.arguments[1].type or each.type.is_vector for each in call.arguments[1:]):
            return None
        operands = [make.i32(row.before[0]), call.arguments[0], vector_of(make, call.arguments[1:])]
        return call_exactly(make, Builtin(row.instruction, call.type, operands))

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        count = len(row.parameters) - 1
        if not has_constants(row, it) or not all_fit("ixi", it.operands) or it.operands[2].type.count != count:
            return None
        return call_opencl(make, it, row.name, it.type, [it.operands[1], *make.lanes(it.operands[2])], row.parameters)


class OneCoordinate(Form):
    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        return None if it.operands[-1].type.is_vector else super().to_call(make, row, it, environment)


class Conversion(Form):
    """The name says the result's type, whether to saturate, and how to round."""

    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        parts, source, type = CONVERT.fullmatch(call.name), call.arguments[0], call.type
        if parts is None or source.type.count != type.count or (row.result == "u") != (parts[1] == "u"):
            return None
        it = Builtin(row.instruction, type, [source])
        if row.result == "f" or row.parameters == "f":
            it.rounding = parts[3] or ""
        elif parts[2] is None:
            return make.resize(source, type, signed=row.parameters == "s")
        if source.type is type and row.result == row.parameters:
            return source
        it.is_saturated = parts[2] is not None and not row.instruction.startswith("Sat") and row.result != "f"
        return call_exactly(make, it)

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        if not row.fits(it.type, it.operands, False):
            return None
        saturates = it.is_saturated or row.instruction.startswith("Sat")
        is_unsigned = row.result == "u" and (saturates or row.parameters == "f")  # otherwise it makes no difference
        name = f"convert_{c_name(it.type, is_unsigned)}{'_sat' * saturates}{it.decorations().removeprefix('_sat')}"
        return call_opencl(make, it, name, it.type, it.operands, row.parameters)


class Printf(Form):
    def to_instruction(self, make: Builder, row: Entry, call: Call) -> Value | None:
        return call_exactly(make, Builtin(row.instruction, call.type, call.arguments))

    def to_call(self, make: Builder, row: Entry, it: Builtin, environment: str) -> Value | None:
        if not row.fits(it.type, it.operands, False):
            return None
        signature = make.module.types.function(it.type, [it.operands[0].type], variadic=True)
        return make.call(declare(make.module, row.name, signature, it.attributes()), it.operands)
