"""Seeded random programs as a front end writes them: variables in allocas, punned memory, and any control flow."""

import random

_SCALARS = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "<2 x i16>": 4, "<4 x i32>": 16, "{i32, i32}": 8}
_VARIABLES = ["%v0", "%v1", "%v2", "%v3", "%flag"]
_PRELUDE = """
@format = private constant [4 x i8] c"%x\\0A\\00"
@memory = global [8 x i32] zeroinitializer, align 16
%record = type {i32, i16, i64, [4 x i32]}
declare i32 @printf(ptr, ...)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define internal i32 @digest(ptr byval(%record) align 8 %r) {
  %a = load i32, ptr %r
  %p = getelementptr i8, ptr %r, i64 20
  %b = load i32, ptr %p
  %c = mul i32 %a, 31
  %d = add i32 %c, %b
  ret i32 %d
}
define internal i32 @spoil(ptr byval(%record) align 8 %copy, ptr %other) {
  store i32 77, ptr %other
  %old = load i32, ptr %copy
  store i32 5, ptr %copy
  ret i32 %old
}
define internal void @bump(ptr %p, i32 %by) {
  %old = load i32, ptr %p
  %odd = trunc i32 %by to i1
  br i1 %odd, label %yes, label %no
yes:
  %new = add i32 %old, %by
  store i32 %new, ptr %p
  ret void
no:
  ret void
}
"""


class _Function:
    def __init__(self, rng):
        self.rng, self.lines = rng, []
        self.count = rng.randint(2, 9)
        self.indexes = rng.random() < 0.2

    def value(self, text):
        self.lines.append(f"  %t{len(self.lines)} = {text}")
        return f"%t{len(self.lines) - 1}"

    def do(self, text):
        self.lines.append(f"  {text}")

    def operand(self):
        if self.rng.random() < 0.3:
            return self.rng.choice(["0", "1", "2", "7", "%x", "%x"])
        return self.value(f"load i32, ptr {self.rng.choice(_VARIABLES)}")

    def place(self, size, bases=("%a", "%b", "@memory", "%p")):
        base, step = self.rng.choice(bases), min(size & -size, 4)
        if self.indexes and size <= 4 and self.rng.random() < 0.5:
            return self.value(f"getelementptr i32, ptr {base}, i32 {self.value(f'and i32 {self.operand()}, 7')}")
        return self.value(f"getelementptr i8, ptr {base}, i64 {self.rng.randrange(0, 33 - size, step)}")

    def statement(self):
        rng, variable = self.rng, self.rng.choice(_VARIABLES[:4])
        kind = rng.randrange(11)
        if kind < 3:
            name = rng.choice(["add", "sub", "mul", "xor", "and"])
            self.do(f"store i32 {self.value(f'{name} i32 {self.operand()}, {self.operand()}')}, ptr {variable}")
        elif kind == 3:
            self.do(f"store i32 {self.value(f'load i32, ptr {self.place(4)}, align 1')}, ptr {variable}")
        elif kind == 4:
            self.do(f"store i32 {self.operand()}, ptr {self.place(4)}, align 1")
        elif kind == 5:
            type, size = rng.choice(list(_SCALARS.items()))
            loaded = self.value(f"load {type}, ptr {self.place(size)}, align 1")
            self.do(f"store {type} {loaded}, ptr {self.place(size)}, align 1")
        elif kind == 6:
            size, (target, source) = rng.choice([3, 8, 12, 32]), rng.sample(["%a", "%b", "%p"], 2)
            pointers = f"ptr {self.place(size, [target])}, ptr {self.place(size, [source])}"
            if size > 4 or not self.indexes:
                self.do(f"call void @llvm.memcpy.p0.p0.i64({pointers}, i64 {size}, i1 false)")
        elif kind == 7:
            byte = self.value(f"trunc i32 {self.operand()} to i8")
            self.do(f"call void @llvm.memset.p0.i64(ptr {self.place(6)}, i8 {byte}, i64 6, i1 false)")
        elif kind == 8:
            self.do(f"call void @bump(ptr {rng.choice([variable, '%a', '%p'])}, i32 {self.operand()})")
        elif kind == 9:
            call = f"call i32 @spoil(ptr byval(%record) align 8 %a, ptr {rng.choice(['%a', '%b', '%p'])})"
            self.do(f"store i32 {self.value(call)}, ptr {variable}")
        else:
            self.do(f"store i32 {rng.randrange(3)}, ptr %flag")

    def target(self, number):
        """Only a block that burns fuel is entered backwards."""
        if self.rng.random() < 0.2:
            return f"label %again{self.rng.randint(0, number)}"
        return f"label %b{self.rng.randint(number + 1, min(number + 3, self.count))}"

    def block(self, number):
        self.lines.append(f"again{number}:")
        left = self.value(f"add i32 {self.value('load i32, ptr %fuel')}, -1")
        self.do(f"store i32 {left}, ptr %fuel")
        self.do(f"br i1 {self.value(f'icmp sgt i32 {left}, 0')}, label %b{number}, label %b{self.count}")
        self.lines.append(f"b{number}:")
        for _ in range(self.rng.choice([0, 0, 1, 1, 2, 4])):
            self.statement()
        kind, targets = self.rng.randrange(5), [self.target(number) for _ in range(3)]
        if kind == 0:
            self.do(f"br {targets[0]}")
        elif kind == 1:
            flag = self.value("load i32, ptr %flag")
            self.do(f"switch i32 {flag}, {targets[0]} [i32 0, {targets[1]} i32 1, {targets[2]}]")
        else:
            test = self.value(f"icmp {self.rng.choice(['eq', 'slt', 'ugt'])} i32 {self.operand()}, {self.operand()}")
            self.do(f"br i1 {test}, {targets[0]}, {targets[1]}")

    def text(self, name):
        for variable, start in zip([*_VARIABLES, "%fuel"], ["%x", 1, "%x", 3, 0, 12], strict=True):
            self.do(f"{variable} = alloca i32")
            self.do(f"store i32 {start}, ptr {variable}")
        self.do("%a = alloca %record, align 8\n  %b = alloca [8 x i32], align 8")
        self.do("call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %p, i64 32, i1 false)")
        self.do("call void @llvm.memset.p0.i64(ptr %b, i8 3, i64 32, i1 false)")
        self.do("br label %b0")
        for number in range(self.count):
            self.block(number)
        self.lines.append(f"b{self.count}:")
        total = self.value("call i32 @digest(ptr byval(%record) align 8 %a)")
        for place in [*_VARIABLES, self.place(4, ["%b"]), self.place(4, ["%p"]), self.place(4, ["%p"])]:
            total = self.value(f"add i32 {self.value(f'mul i32 {total}, 33')}, {self.value(f'load i32, ptr {place}')}")
        return "\n".join([f"define i32 @{name}(i32 %x, ptr %p) noinline {{", *self.lines, f"  ret i32 {total}", "}"])


def random_program(seed, functions=30):
    """A program that prints what each of its functions returns for a few arguments."""
    rng = random.Random(seed)
    parts = [_PRELUDE, *[_Function(rng).text(f"f{number}") for number in range(functions)], "define i32 @main() {"]
    for number in range(functions):
        for x in (0, 1, 2, 305419896):
            parts.append(f"  %r{number}.{x} = call i32 @f{number}(i32 {x}, ptr @memory)")
            parts.append(f"  call i32 (ptr, ...) @printf(ptr @format, i32 %r{number}.{x})")
    return "\n".join([*parts, "  ret i32 0", "}", ""])
