"""Spindle, a small GPU language: `@kernel` turns a Python function into a kernel for any of treadle's devices.

It has int (32 bits) and float (32 bits), arrays of them, `if`, `while`, `for ... in range`, and the functions in
BUILTINS. docs/tutorial.md walks through this file. spindle_demo.py has a kernel.
"""

import ast
import functools
import inspect
import textwrap
from dataclasses import dataclass

import treadle
from treadle import lang
from treadle.lang import FLOAT, I1, I32, PTR, op

SCALARS = {"int": I32, "float": FLOAT}
ARITHMETIC = {  # for integers, and for floats
    ast.Add: (op.ADD, op.FADD),
    ast.Sub: (op.SUB, op.FSUB),
    ast.Mult: (op.MUL, op.FMUL),
    ast.BitAnd: (op.AND, None),
    ast.BitOr: (op.OR, None),
    ast.BitXor: (op.XOR, None),
    ast.LShift: (op.SHL, None),
    ast.RShift: (op.ASHR, None),
}
COMPARISONS = {
    ast.Eq: (op.EQ, op.OEQ),
    ast.NotEq: (op.NE, op.F_UNE),
    ast.Lt: (op.SLT, op.OLT),
    ast.LtE: (op.SLE, op.OLE),
    ast.Gt: (op.SGT, op.OGT),
    ast.GtE: (op.SGE, op.OGE),
}


def _expand_modulo(builder, x, y):
    """Python's remainder takes the divisor's sign, and LLVM's the dividend's."""
    rest, zero = builder.binary(op.SREM, x, y), builder.integer(x.type, 0)
    signs_differ = builder.compare(op.SLT, builder.binary(op.XOR, rest, y), zero)
    is_wrong = builder.binary(op.AND, signs_differ, builder.compare(op.NE, rest, zero))
    return builder.select(is_wrong, builder.binary(op.ADD, rest, y), rest)


MODULO = lang.Intrinsic("spindle.modulo", "I: I I", _expand_modulo)


@lang.function_pass
def mask_powers_of_two(function):
    """x % 8 is x & 7 for any x, which is plain here and hidden once the intrinsic is expanded."""
    for call in function.instructions():
        if MODULO.is_call(call):
            x, y = call.arguments()
            if isinstance(y, lang.ConstantInt) and y.value > 0 and y.value.bit_count() == 1:
                call.replace_with(lang.Builder.before(call).immediate(op.AND, x, y.value - 1))


def _of_floats(name):
    return lambda t, *x: t.builder.intrinsic(name, [FLOAT], [t.convert(each, FLOAT) for each in x])


def _extreme(integer, real):
    def build(t, x, y):
        x, y = t.unify(x, y)
        return t.builder.intrinsic(real if x.type is FLOAT else integer, [x.type], [x, y])

    return build


def _position(read):
    return lambda t, axis=None: read(t.builder, 0 if axis is None else t.constant(axis))


def _atomic_add(t, array, index, x):
    how, relaxed = "fadd" if array.element is FLOAT else "add", lang.Atomicity(op.MONOTONIC, "device")
    return t.builder.atomic_rmw(how, t.element(array, index), t.convert(x, array.element), relaxed)


def _shared(t, element, count):
    return Array(lang.add_shared(t.module, "shared", element, t.constant(count)), element)


BUILTINS = {
    **{read.__name__: _position(read) for read in (lang.thread_id, lang.block_id, lang.block_size, lang.grid_size)},
    **{name: _of_floats(f"llvm.{name}") for name in ("sqrt", "exp", "log", "sin", "cos", "floor")},
    "min": _extreme("llvm.smin", "llvm.minnum"),
    "max": _extreme("llvm.smax", "llvm.maxnum"),
    "int": lambda t, x: t.convert(x, I32),
    "float": lambda t, x: t.convert(x, FLOAT),
    "barrier": lambda t: lang.barrier(t.builder),
    "atomic_add": _atomic_add,
    "shared": _shared,
}


@dataclass
class Array:
    pointer: lang.Value
    element: lang.Type


class Translator(ast.NodeVisitor):
    """Each visit of an expression gives its value. Variables live in allocas, which the optimiser removes."""

    def __init__(self, function):
        lines, self.first_line = inspect.getsourcelines(function)
        self.file, self.line = inspect.getsourcefile(function), self.first_line
        self.module = lang.new_module(self.file)
        self.names = dict(SCALARS)  # types, arrays and the slots of variables
        self.visit_kernel(ast.parse(textwrap.dedent("".join(lines))).body[0])

    def refuse(self, message):
        raise SyntaxError(message, (self.file, self.line, None, None))

    def visit(self, node):
        self.line = self.first_line + node.lineno - 1
        lang.set_line(self.builder, self.file, self.line)
        return super().visit(node)

    def generic_visit(self, node):
        self.refuse(f"Spindle has no {type(node).__name__}")

    def visit_kernel(self, node):
        kinds = [ast.unparse(parameter.annotation or ast.Constant(None)) for parameter in node.args.args]
        if not all(kind.removesuffix("[:]") in SCALARS for kind in kinds):
            self.refuse("each parameter must be an int, a float, an int[:] or a float[:]")
        self.function = lang.add_kernel(self.module, node.name, [SCALARS.get(kind, PTR) for kind in kinds])
        self.builder = lang.Builder(self.function.add_block("entry"))
        for parameter, kind, argument in zip(node.args.args, kinds, self.function.arguments, strict=True):
            argument.name = parameter.arg
            self.assign(parameter.arg, argument if kind in SCALARS else Array(argument, SCALARS[kind[:-3]]))
        self.visit_all(node.body)
        self.builder.ret()

    # Values.

    def convert(self, value, type):
        if not isinstance(value, lang.Value):
            self.refuse("a number is needed here")
        if type is I1 and value.type is not I1:
            return self.builder.compare(op.F_UNE if value.type is FLOAT else op.NE, value, self.zero(value.type))
        if value.type is I1 and type is not I1:
            value = self.builder.cast(op.ZEXT, value, I32)
        return self.builder.cast(op.SITOFP if type is FLOAT else op.FPTOSI, value, type)

    def zero(self, type):
        return self.module.constants.zero(type)

    def unify(self, x, y):
        type = FLOAT if any(isinstance(each, lang.Value) and each.type is FLOAT for each in (x, y)) else I32
        return self.convert(x, type), self.convert(y, type)

    def constant(self, value):
        return value.value if isinstance(value, lang.ConstantInt) else self.refuse("a constant is needed here")

    def element(self, array, index):
        if not isinstance(array, Array):
            self.refuse("only an array can be indexed")
        return self.builder.gep(array.element, array.pointer, [self.convert(index, I32)])

    def assign(self, name, value):
        """A variable has the type of the first value that it is given."""
        if isinstance(value, Array) and name not in self.names:
            self.names[name] = value
            return
        if name not in self.names and isinstance(value, lang.Value):
            entry = self.function.entry
            self.names[name] = lang.Builder(entry, entry.first).alloca(value.type, name=name)
        slot = self.names.get(name)
        if not isinstance(slot, lang.Instruction):
            self.refuse(f"{name} cannot be given this value")
        self.builder.store(self.convert(value, slot.source_type), slot)

    # Expressions.

    def visit_Constant(self, node):
        if isinstance(node.value, float):
            return self.module.constants.real(FLOAT, node.value)
        return self.builder.i32(node.value) if isinstance(node.value, int) else None  # a docstring has no value

    def visit_Name(self, node):
        found = self.names.get(node.id) or self.refuse(f"{node.id} is not defined")
        return self.builder.load(found.source_type, found) if isinstance(found, lang.Instruction) else found

    def visit_Subscript(self, node):
        array = self.visit(node.value)
        address = self.element(array, self.visit(node.slice))
        return self.builder.load(array.element, address)

    def visit_BinOp(self, node):
        x, y = self.unify(self.visit(node.left), self.visit(node.right))
        if isinstance(node.op, ast.Div):
            return self.builder.binary(op.FDIV, self.convert(x, FLOAT), self.convert(y, FLOAT))
        if isinstance(node.op, ast.Mod | ast.FloorDiv) and x.type is I32:
            rest = MODULO.call(self.builder, [x, y])
            whole = self.builder.binary(op.SUB, x, rest)
            return rest if isinstance(node.op, ast.Mod) else self.builder.binary(op.SDIV, whole, y)
        opcode = ARITHMETIC.get(type(node.op), (None, None))[x.type is FLOAT]
        return self.builder.binary(opcode or self.refuse(f"{x.type} has no {type(node.op).__name__}"), x, y)

    def visit_UnaryOp(self, node):
        if isinstance(node.op, ast.Not):
            return self.builder.immediate(op.XOR, self.convert(self.visit(node.operand), I1), 1)
        if not isinstance(node.op, ast.USub):
            self.generic_visit(node.op)
        x, minus_one = self.unify(self.visit(node.operand), self.builder.i32(-1))
        return self.builder.binary(ARITHMETIC[ast.Mult][x.type is FLOAT], x, minus_one)

    def visit_Compare(self, node):
        if len(node.ops) > 1 or type(node.ops[0]) not in COMPARISONS:
            self.refuse("a comparison is one of == != < <= > >=")
        x, y = self.unify(self.visit(node.left), self.visit(node.comparators[0]))
        return self.builder.compare(COMPARISONS[type(node.ops[0])][x.type is FLOAT], x, y)

    def visit_BoolOp(self, node):
        """`i < n and a[i]` must not load when i is too large, so each operand has a block."""
        done, results = self.function.add_block("decided"), []
        for operand in node.values:
            results.append((self.convert(self.visit(operand), I1), self.builder.block))
            undecided = done if operand is node.values[-1] else self.function.add_block("undecided")
            if undecided is done:
                self.builder.branch(done)
            else:
                ways = (undecided, done) if isinstance(node.op, ast.And) else (done, undecided)
                self.builder.branch_if(results[-1][0], *ways)
            self.builder.move_to_end(undecided)
        phi = self.builder.phi(I1)
        for value, block in results:
            phi.add_incoming(value, block)
        return phi

    def visit_Call(self, node):
        build = BUILTINS.get(ast.unparse(node.func)) or self.refuse(f"there is no function {ast.unparse(node.func)}")
        return build(self, *map(self.visit, node.args))

    # Statements.

    def visit_all(self, statements):
        for statement in statements:
            self.visit(statement)

    def visit_Expr(self, node):
        self.visit(node.value)

    def visit_Assign(self, node):
        value = self.visit(node.value)
        for target in node.targets:
            if isinstance(target, ast.Name):
                self.assign(target.id, value)
            elif isinstance(target, ast.Subscript):
                array = self.visit(target.value)
                address = self.element(array, self.visit(target.slice))
                self.builder.store(self.convert(value, array.element), address)
            else:
                self.generic_visit(target)

    def visit_AugAssign(self, node):
        value = ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)
        self.visit_Assign(ast.Assign([node.target], value))

    def visit_If(self, node):
        then, otherwise, done = (self.function.add_block(name) for name in ("then", "else", "done"))
        self.builder.branch_if(self.convert(self.visit(node.test), I1), then, otherwise)
        for block, statements in ((then, node.body), (otherwise, node.orelse)):
            self.builder.move_to_end(block)
            self.visit_all(statements)
            self.builder.branch(done)
        self.builder.move_to_end(done)

    def loop(self, node, test, enter=lambda: None):
        head, body, done = (self.function.add_block(name) for name in ("head", "body", "done"))
        self.builder.branch(head)
        self.builder.move_to_end(head)
        self.builder.branch_if(self.convert(test(), I1), body, done)
        self.builder.move_to_end(body)
        enter()
        self.visit_all(node.body)
        self.builder.branch(head)
        self.builder.move_to_end(done)
        self.visit_all(node.orelse)

    def visit_While(self, node):
        self.loop(node, lambda: self.visit(node.test))

    def visit_For(self, node):
        if not (isinstance(node.iter, ast.Call) and ast.unparse(node.iter.func) == "range" and len(node.iter.args) < 4):
            self.refuse("a loop goes over a range")
        given, builder = [self.convert(self.visit(each), I32) for each in node.iter.args], self.builder
        start, stop, step = [*[self.zero(I32)][len(given) - 1 :], *given, builder.i32(1)][:3]
        counter = ast.copy_location(ast.Name(f"counter.{node.lineno}"), node)
        self.assign(counter.id, start)

        def test():
            at, goes_up = self.visit(counter), builder.compare(op.SGT, step, self.zero(I32))
            return builder.select(goes_up, builder.compare(op.SLT, at, stop), builder.compare(op.SGT, at, stop))

        def enter():
            self.visit_Assign(ast.Assign([node.target], counter))
            self.assign(counter.id, builder.binary(op.ADD, self.visit(counter), step))

        self.loop(node, test, enter)

    def visit_Return(self, node):
        if node.value is not None:
            self.refuse("a kernel returns nothing")
        self.builder.ret()
        self.builder.move_to_end(self.function.add_block("unreached"))


class kernel:  # noqa: N801
    """The decorator. `k[blocks, threads](arguments)` launches, and `k[blocks, threads, device]` picks a device."""

    def __init__(self, function):
        self.module = Translator(function).module
        lang.optimise(self.module, [mask_powers_of_two])
        self.on = functools.cache(lambda device="auto": treadle.Kernel(self.module, device=device))

    def __getitem__(self, shape):
        return functools.partial(self.on(*shape[2:]).launch, *shape[:2])
