"""Random kernels with loops, divergence, barriers and shared memory, as a front end emits them before any pass.

A kernel k(in, out, n) is free of races and of undefined behaviour, so every correct compiler gives the same `out`.
"""

import random

THREADS, BLOCKS, OWN, INPUTS = 32, 2, 16, 1024  # each thread writes OWN words of `out`
VARIABLES, LOCAL = 4, 8
HINTS = [None] * 4 + [f'"llvm.loop.unroll.{word}"' for word in ("enable", "disable", "full", "runtime.disable")]
HINTS += [f'"llvm.loop.unroll.count", i32 {count}' for count in (2, 3, 4)]

FRAME = """target triple = "nvptx64-nvidia-cuda"
@shared = internal addrspace(3) global [{words} x i32] undef, align 4
define internal i32 @far(ptr %p, ptr byval([2 x i32]) align 4 %pair) noinline {{
  %second = getelementptr i32, ptr %pair, i64 1
  %a = load i32, ptr %pair
  %b = load i32, ptr %second
  %c = load i32, ptr %p
  %d = sub i32 %a, %b
  %e = xor i32 %c, %d
  ret i32 %e
}}
define ptx_kernel void @k(ptr {noalias} align 16 %in, ptr {noalias} align 16 %out, i32 %n) {{
entry:
  %local = alloca [{local} x i32], align 4
  %pair = alloca [2 x i32], align 4
{allocas}
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %first = mul nsw i32 %block, {threads}
  %id = add nsw i32 %first, %tid
  %shared = addrspacecast ptr addrspace(3) @shared to ptr
{body}
  ret void
}}
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
declare i32 @llvm.nvvm.shfl.sync.bfly.i32(i32, i32, i32, i32) convergent
declare void @llvm.nvvm.barrier0() convergent
{hints}
"""


def random_kernel(seed):
    return Writer(seed).text()


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.hints, self.count = [], [], 0
        self.slots = [f"%v{number}" for number in range(VARIABLES)]
        self.counters = []  # of the loops around: (slot, the most that it holds)
        self.jumps = []  # where a `break` and a `continue` may go; empty for a loop that holds a barrier

    def text(self):
        for slot in self.slots:
            self.store(self.load(self.element("%in", self.let(f"add nsw i32 %id, {self.pick(range(64))}"))), slot)
        for index in range(LOCAL):
            self.store(self.pick(["%tid", "%n", index]), self.element("%local", index))
        self.statements(self.pick([3, 4, 5]), 0, True)
        for index in range(VARIABLES):
            word = self.let(f"xor i32 {self.load(self.slots[index])}, {self.load(self.own(index))}")
            self.store(word, self.own(index))
        return FRAME.format(
            words=4 * THREADS, noalias=self.pick(["", "noalias"]), local=LOCAL, threads=THREADS,
            allocas="\n".join(f"  {slot} = alloca i32" for slot in self.slots),
            body="\n".join(self.lines), hints="\n".join(self.hints),
        )  # fmt: skip

    def pick(self, choices):
        return self.random.choice(choices)

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def put(self, line):
        self.lines.append(f"  {line}")

    def let(self, text):
        name = self.name("%t")
        self.put(f"{name} = {text}")
        return name

    def load(self, address):
        return self.let(f"load i32, ptr {address}, align 4")

    def store(self, value, address):
        self.put(f"store i32 {value}, ptr {address}, align 4")

    def label(self, name):
        self.lines.append(f"{name}:")

    # Addresses.

    def element(self, base, index):
        how = self.pick(["sext", "zext", ""])
        typed = f"i64 {self.let(f'{how} i32 {index} to i64')}" if how else f"i32 {index}"
        return self.let(f"getelementptr inbounds i32, ptr {base}, {typed}")

    def index(self, limit):
        """Below `limit`, which is a power of two."""
        fitting = [counter for counter in self.counters if counter[1] < limit]
        if fitting and self.random.random() < 0.7:
            slot, most = self.pick(fitting)
            flags = self.pick(["", "nsw", "nuw"])
            return self.let(f"add {flags} i32 {self.load(slot)}, {self.pick(range(min(limit - most, 5)))}")
        if self.random.random() < 0.7:
            return self.pick(range(min(limit, 8)))
        return self.let(f"and i32 {self.load(self.pick(self.slots[:VARIABLES]))}, {limit - 1}")

    def row(self, base, row, width, column):
        """base[row * width + column], spelt in one of several ways, some of which wrap around on the way."""
        flags, way = self.pick(["", "nsw", "nuw"]), self.pick(range(5))
        start = self.let(f"mul {flags} i32 {row}, {width}")
        if way == 0:
            return self.element(self.element(base, start), column)
        if way == 1:
            return self.element(base, self.let(f"or i32 {start}, {column}"))
        if way == 2:
            flags, bias = self.pick([("nsw", 7), ("nsw", -7), ("", 2**31 - 9), ("", -3)])
            moved = self.let(f"add {flags} i32 {self.let(f'sub {flags} i32 {start}, {bias}')}, {column}")
            return self.element(base, self.let(f"add {flags} i32 {moved}, {bias}"))
        return self.element(base, self.let(f"add {flags} i32 {start}, {column}"))

    def own(self, column):
        return self.row("%out", "%id", OWN, column)

    def readable(self):
        kind = self.pick(range(5))
        if kind == 4:
            first, second = self.element("%local", self.pick(range(LOCAL))), self.pick(self.slots[:VARIABLES])
            return self.let(f"select i1 {self.let(f'icmp slt i32 {self.load(second)}, 9')}, ptr {first}, ptr {second}")
        if kind == 0:
            return self.element("%local", self.index(LOCAL))
        if kind == 1:
            return self.own(self.index(OWN))
        if kind == 2:
            row = self.let(f"add nsw i32 {self.let('and i32 %tid, 7')}, {self.index(16)}")
            pitch = self.let(f"mul nsw i32 {row}, %n")
            return self.element("%in", self.let(f"add nsw i32 {pitch}, %id"))
        return self.row("%in", self.pick(["%id", "%n", self.index(16)]), 16, self.index(16))

    # Expressions.

    def value(self, depth=0):
        kind = self.pick(range(4 if depth > 1 else 10))
        if kind == 0:
            return self.pick([0, 1, 3, -1, 255, "%tid", "%n"])
        if kind <= 2:
            return self.load(self.pick(self.slots[:VARIABLES] + [counter[0] for counter in self.counters]))
        if kind <= 4:
            return self.load(self.readable())
        if kind == 5:
            operator = self.pick(["udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr"])
            return self.let(f"{operator} i32 {self.value(depth + 1)}, {self.pick([2, 3, 7, 8, 10, 31])}")
        operator = self.pick(["add", "add", "sub", "mul", "xor", "and", "or"])
        return self.let(f"{operator} i32 {self.value(depth + 1)}, {self.value(depth + 1)}")

    def condition(self):
        if self.random.random() < 0.5:
            return self.let(f"icmp {self.pick(['eq', 'ne'])} i32 {self.let(f'and i32 {self.value(1)}, 3')}, 1")
        return self.let(f"icmp {self.pick(['slt', 'ugt', 'sge'])} i32 {self.value(1)}, {self.value(2)}")

    # Statements. Where `together` holds, all the threads of a block are there.

    def statements(self, count, depth, together):
        for _ in range(count):
            kinds = [self.assign, self.assign, self.write, self.write, self.pick([self.call, self.assign])]
            kinds += [self.loop, self.loop, self.loop, self.branch] if depth < 3 else []
            kinds += [self.loop] * 6 if depth == 0 else []
            kinds += [self.exchange, self.shuffle] if together else []
            kinds += [self.jump] if self.jumps and self.jumps[-1] else []
            self.pick(kinds)(depth, together)

    def accumulate(self, value):
        slot = self.pick(self.slots[:VARIABLES])
        self.store(self.let(f"add i32 {self.let(f'mul i32 {self.load(slot)}, 5')}, {value}"), slot)

    def assign(self, depth, together):
        if self.random.random() < 0.25:
            self.store(self.value(), self.pick(self.slots[:VARIABLES]))
        else:
            self.accumulate(self.value())

    def write(self, depth, together):
        for _ in range(self.pick([1, 1, 2, 4])):
            address = self.own(self.index(OWN)) if self.pick([0, 1, 1]) else self.element("%local", self.index(LOCAL))
            self.store(self.let(f"add i32 {self.pick([self.load(address), 1])}, {self.value(1)}"), address)

    def call(self, depth, together):
        for index in range(2):
            self.store(self.value(2), self.element("%pair", index))
        self.accumulate(self.let(f"call i32 @far(ptr {self.readable()}, ptr byval([2 x i32]) align 4 %pair)"))

    def exchange(self, depth, together):
        for column in self.random.sample(range(4), 4):
            self.store(self.value(2), self.row("%shared", "%tid", 4, column))
        self.put("call void @llvm.nvvm.barrier0()")
        other = self.let(f"xor i32 %tid, {self.pick(range(THREADS))}")
        for _ in range(self.pick([1, 3, 5])):
            self.accumulate(self.load(self.row("%shared", other, 4, self.index(4))))
        self.put("call void @llvm.nvvm.barrier0()")

    def shuffle(self, depth, together):
        arguments = f"i32 -1, i32 {self.value(1)}, i32 {self.index(32)}, i32 31"
        self.accumulate(self.let(f"call i32 @llvm.nvvm.shfl.sync.bfly.i32({arguments})"))

    def branch(self, depth, together):
        arms, end = [self.name("then"), self.name("else")], self.name("end")
        self.put(f"br i1 {self.condition()}, label %{arms[0]}, label %{arms[1]}")
        for arm, counts in zip(arms, ([1, 2], [0, 1]), strict=True):
            self.label(arm)
            self.statements(self.pick(counts), depth + 1, False)
            self.put(f"br label %{end}")
        self.label(end)

    def jump(self, depth, together):
        rest = self.name("rest")
        self.put(f"br i1 {self.condition()}, label %{self.pick(self.pick(self.open_jumps()))}, label %{rest}")
        self.label(rest)

    def open_jumps(self):
        """The loops that can be left from here without skipping a barrier."""
        closed = [index for index, targets in enumerate(self.jumps) if not targets]
        return self.jumps[closed[-1] + 1 if closed else 0 :]

    def loop(self, depth, together):
        most = self.pick([1, 2, 3, 4, 7] if depth else [2, 3, 4, 7, 12, 15])
        kind = self.pick(["constant"] * 3 + ["uniform", "divergent", "outer", "window"])
        together = together and kind in ("constant", "uniform") and self.pick([False, True])
        bound = most
        if kind == "outer" and self.counters:
            bound = self.let(f"and i32 {self.load(self.counters[-1][0])}, {most}")
        elif kind == "uniform" or kind == "divergent":
            bound = self.let(f"urem i32 {'%n' if kind == 'uniform' else self.value(2)}, {most + 1}")
        if kind == "divergent" and self.pick([False, True]):
            wanted, predicate = self.let(f"and i32 {self.value(2)}, 255"), self.pick(["slt", "ult", "sgt"])
            arms = [most, wanted] if predicate == "sgt" else [wanted, most]
            is_first = self.let(f"icmp {predicate} i32 {wanted}, {most}")
            bound = self.let(f"select i1 {is_first}, i32 {arms[0]}, i32 {arms[1]}")
        step = self.pick([1, 1, 2, 3, self.let(f"add i32 {self.let('and i32 %n, 1')}, 1")])
        shapes = [
            (0, f"add nsw i32 @, {step}", self.pick(["slt", "sle", "ult"]), bound),
            (0, f"add nsw i32 @, {step}", "slt", bound),
            (bound, f"sub nsw i32 @, {step}", self.pick(["sgt", "sge"]), 0),
            (0, "add i32 @, 1", "ne", bound),
            (bound, "lshr i32 @, 1", "ne", 0),
        ]
        start, advance, predicate, end = self.pick(shapes)
        if kind == "window":
            start, most = self.let(f"and i32 {self.value(2)}, 3"), most + 3
            flags, predicate = self.pick(["", "nsw", "nuw"]), self.pick(["slt", "ult", "sle", "ne"])
            advance = f"add {flags} i32 @, {1 if predicate == 'ne' else self.pick([1, 1, 2, 3])}"
            end = self.let(f"add {flags} i32 {start}, {most - 3}")
        self.counted(start, advance, f"icmp {predicate} i32 @, {end}", most, depth, together)

    def counted(self, start, advance, test, most, depth, together):
        slot, head, body, latch, end = (self.name(stem) for stem in ("%i", "head", "body", "latch", "exit"))
        self.slots.append(slot)
        self.store(start, slot)
        self.put(f"br label %{head}")
        self.label(head)
        stays = self.let(test.replace("@", self.load(slot)))
        if not together and self.random.random() < 0.15:
            stays = self.let(f"select i1 {stays}, i1 {self.condition()}, i1 false")
        self.put(f"br i1 {stays}, label %{body}, label %{end}")
        self.label(body)
        self.counters.append((slot, most))
        self.jumps.append([] if together else [end, latch])
        self.statements(self.pick([1, 2, 3]), depth + 1, together)
        self.counters.pop()
        self.jumps.pop()
        self.put(f"br label %{latch}")
        self.label(latch)
        self.store(self.let(advance.replace("@", self.load(slot))), slot)
        self.put(f"br label %{head}{self.hint()}")
        self.label(end)
        if self.random.random() < 0.3:
            self.accumulate(self.load(slot))

    def hint(self):
        hint, number = self.pick(HINTS), len(self.hints)
        if hint is None:
            return ""
        self.hints += [f"!{number} = distinct !{{!{number}, !{number + 1}}}", f"!{number + 1} = !{{!{hint}}}"]
        return f", !llvm.loop !{number}"
