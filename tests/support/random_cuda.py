"""Random kernels in CUDA C++, whose IR has what only a front end writes: types of accesses, lifetimes and pragmas.

A kernel k(in, out, n, a, b) is free of races and of undefined behaviour if 0 <= n < 32. It is launched as those of
`random_kernels` are, and `a` and `b` are each six words.
"""

import random
from typing import NamedTuple

from support.oracles import clang_cuda
from support.random_kernels import OWN, THREADS
from support.simulating import without_lifetimes

VARIABLES = ["v0", "v1", "v2", "v3"]
PRAGMAS = ["", "", "", "unroll", "unroll", "unroll 1", "unroll 1", "unroll 2", "unroll 3", "clang loop unroll(full)"]

# Each @ is another variable, and each # any value. Some write an output before they have read every input.
ASSEMBLY = [
    '"add.u32 %0, %0, %1;" : "+r"(@) : "r"(#)',
    '"xor.b32 %0, %0, %2; add.u32 %1, %1, %0; add.u32 %0, %0, %2;" : "+r"(@), "+r"(@) : "r"(#)',
    '"{ .reg .b32 t; mov.b32 t, %0; mov.b32 %0, %1; add.u32 %1, t, 1; }" : "+r"(@), "+r"(@)',
    '"add.u32 %0, %2, 3; sub.u32 %1, %3, %2;" : "=r"(@), "=r"(@) : "r"(#), "r"(#)',
    '"add.u32 %0, %0, 7; sub.u32 %1, %1, %0;" : "=r"(@), "=r"(@) : "1"(#), "0"(#)',
    '"add.u32 %0, %1, %2; xor.b32 %1, %1, %3; sub.u32 %2, %2, %0;" : "=r"(@), "+r"(@), "+r"(@) : "r"(#)',
    '"mad.wide.u32 %0, %1, 5, %0; add.u32 %1, %1, %2;" : "+l"(wide), "+r"(@) : "r"(#)',
    '"" : "+r"(@), "+r"(@), "+r"(@)',
]

FRAME = """#include "prelude.h"
typedef unsigned u32;
struct Record { u32 x, w[4], y; };
template <class T> struct Ring {
  T item[4]; int at; u32 total;
  __device__ void next() { if (++at == 4) at = 0; }
  __device__ void push(u32 x) { item[at] = T(x & 255); total += x; next(); }
  __device__ u32 get(int back) const { return u32(item[(at - back) & 3]) + total; }
};
template <class T, int N> static __device__ u32 scratch(u32 x, u32 y) {
  T t[N];
  for (int i = 0; i < N; i++) t[i] = T(x + i);
  t[y % N] += T(x >> 3);
  return u32(t[x % N]) + u32(t[N - 1]);
}
template <class T, int N> static __device__ u32 around(u32 x, u32 y) {
  T t[N] = {};
  t[x % N] = T(y);
  u32 inner = scratch<T, N>(y, x) % N;
  return u32(t[inner]) + u32(t[x % N]) + scratch<u32, 3>(x, inner);
}
static __device__ u32 halvings(u32 x) { u32 turns = 0; for (x &= 15; x; x >>= 1) turns += 2 + (x & 1); return turns; }
static __device__ u32 graded(u32 x) { if (x & 1) return x / (x >> 28 | 1); return x & 2 ? halvings(x >> 2) : ~x; }
static __device__ u32 mixed(u32 x) { u32 y; asm("mad.lo.u32 %0, %1, %1, 7;" : "=r"(y) : "r"(x)); return y; }
static __device__ __noinline__ u32 far(Record r) { r.w[r.x & 3] += r.y; return r.w[1] ^ r.w[2]; }
extern "C" __global__ void k(const u32 *in, u32 *out, int n, Record a, Record b) {
  __shared__ u32 flat[256], tile[8][12];
  const int tid = threadIdx.x, id = blockIdx.x * THREADS + tid;
  for (int i = tid; i < 256; i += THREADS) flat[i] = in[i];
  for (int i = tid; i < 96; i += THREADS) tile[i / 12][i % 12] = in[i + 256];
  __syncthreads();
  u32 *own = out + id * OWN, v0 = in[id], v1 = in[id + 64], v2 = n, v3 = tid, two[2] = {v1, 2}, local[8] = {v0, 1, v1};
  unsigned long long wide = v1;
  bool odd = v0 & 1, even = false;
  const Record *chosen = &a;
  Ring<ITEM> ring = {}, saved = {};
BODY
  own[0] ^= v0, own[1] ^= v1, own[2] ^= v2, own[3] ^= v3, own[4] ^= wide >> 7, own[5] ^= odd + 2 * even;
  own[6] ^= ring.get(1) + two[1] + local[2] + chosen->y;
}
"""


class Small(NamedTuple):
    """An expression whose value, taken as signed, is known to lie between two bounds."""

    text: str
    low: int
    high: int


def random_cuda_ir(seed):
    """Some have no types on their accesses, and some no lifetime markers, as from other front ends."""
    types = "-fno-strict-aliasing" if seed % 4 == 3 else "-fstrict-aliasing"
    text = clang_cuda(random_cuda(seed), "-O2", types, "-Xclang", "-disable-llvm-passes")
    return without_lifetimes(text) if seed % 3 == 2 else text


def random_cuda(seed):
    writer = Writer(seed)
    parts = {"THREADS": THREADS, "OWN": OWN, "ITEM": writer.pick(["u32", "float", "short", "unsigned char"])}
    text = FRAME
    for name, part in {**parts, "BODY": writer.statements(writer.pick([3, 4, 6]), 0)}.items():
        text = text.replace(name, str(part))
    return text


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.counters = []  # of the loops around
        self.arrays = [("local", 8)]  # those in scope, with their lengths

    def pick(self, choices):
        return self.random.choice(choices)

    def name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    # Indices. An unsigned one may wrap on the way.

    def small(self, type, depth):
        if depth == 0:
            others = [Small("tid", 0, THREADS - 1), Small("n", 0, 31), Small(f"({self.pick(VARIABLES)} & 7)", 0, 7)]
            leaf = self.pick(self.counters * 3 + others)
            return leaf._replace(text=f"{type}({leaf.text})")
        text, low, high = self.small(type, depth - 1)
        operator = self.pick(["+", "+", "both", "both", "*", "<<", ">>", "&"])
        if operator == "both":
            other = self.small(type, self.pick(range(depth)))
            if self.pick([False, True]):
                return Small(f"({text} + {other.text})", low + other.low, high + other.high)
            return Small(f"({text} - {other.text})", low - other.high, high - other.low)
        if operator == "*" or (operator == "<<" and low >= 0):
            count = self.pick([1, 2, 3])
            factor = count if operator == "*" else 1 << count
            return Small(f"({text} {operator} {count})", low * factor, high * factor)
        if operator == ">>" and (low >= 0 or type == "int"):
            count = self.pick([1, 2, 3])
            return Small(f"({text} >> {count})", low >> count, high >> count)
        if operator == "&":
            mask = self.pick([3, 7, 31, -4, -8])
            return Small(f"({text} & {mask})", *((0, mask) if mask > 0 else (low & mask, high & mask)))
        added = self.pick([1, 2, 4, 8, 32, -1, -8, -33])
        return Small(f"({text} + {added})", low + added, high + added)

    def index(self, length):
        type = self.pick(["int", "u32"])
        text, low, high = self.small(type, self.pick(range(5 if length > 8 else 3)))
        if high - low < length:
            return f"{text} + {self.pick(range(min(length - high + low, 9))) - low}"
        return f"{text} & {(1 << length.bit_length() - 1) - 1}"

    def element(self, name, length):
        return f"{name}[{self.index(length)}]"

    # Expressions.

    def record(self):
        return self.pick(["a", "b", "(*chosen)", f"({self.condition()} ? a : b)"])

    def value(self, depth=0):
        leaves = [
            lambda: self.pick(VARIABLES),
            lambda: self.pick(VARIABLES),
            lambda: f"u32({self.small(self.pick(['int', 'u32']), self.pick(range(4))).text})",
            lambda: self.element("flat", 256),
            lambda: self.element(self.element("tile", 8), 12),
            lambda: self.element(*self.pick(self.arrays)),
        ]
        others = [
            lambda: f"({self.value(depth + 1)} {self.pick('+-*^')} {self.value(depth + 1)})",
            lambda: f"({self.value(depth + 1)} + {self.pick([1, 16, 2**31 - 1, 2**32 - 4])}u {self.field()})",
            lambda: f"{self.record()}.{self.pick(['x', 'y', self.element('w', 4)])}",
            lambda: self.pick([f"two[{self.pick(VARIABLES)} >> 31]", self.element("own", OWN)]),
            lambda: f"ring.get({self.pick([0, 1, 'n'])})",
        ]
        return self.pick(leaves + others * (2 - min(depth, 2)))()

    def field(self):
        return self.pick([">> 4", "<< 3", "& 15", "& -16"])

    def condition(self):
        return self.pick([f"{self.pick(VARIABLES)} & {self.pick([1, 2, 12])}", "v0 < v1", "n > 15", "odd", "even"])

    # Statements.

    def statements(self, count, depth):
        simple = [self.accumulate, self.write, self.rotate, self.assembly, self.assembly, self.iterate, self.helpers]
        simple += [self.choose, self.repeat, self.accumulate, self.sweep] + [self.jump] * bool(self.counters)
        nested = [self.loop] * (3 if depth else 12) + [self.branch, self.scopes] * (1 if depth else 2)
        kinds = [self.pick(simple + nested * (depth < 3)) for _ in range(count)]
        return "\n".join(kind(depth + 1) if kind in nested else kind() for kind in kinds)

    def accumulate(self, value=None):
        variable = self.pick(VARIABLES)
        return f"{variable} = {variable} * 5 + {value or self.value()};"

    def write(self):
        places = [self.element(*self.pick(self.arrays)), self.element("own", OWN), f"two[{self.pick(VARIABLES)} & 1]"]
        return f"{self.pick(places)} += {self.value(1)};"

    def rotate(self):
        if self.random.random() < 0.3:
            return f"{{ bool t = odd; odd = even; even = {self.pick(['t', '!t', 'v1 < v2'])}; }}"
        names = self.random.sample(VARIABLES, self.pick([2, 3, 4]))
        moves = " ".join(f"{into} = {source};" for into, source in zip(names, [*names[1:], "t"], strict=True))
        return f"{{ u32 t = {names[0]}; {moves} }}"

    def assembly(self):
        names = iter(self.random.sample(VARIABLES, 4))
        fill = {"@": lambda: next(names), "#": lambda: self.pick([*VARIABLES, self.value(2)])}
        text = "".join(fill[letter]() if letter in fill else letter for letter in self.pick(ASSEMBLY))
        return f"asm {self.pick(['', 'volatile'])}({text});"

    def iterate(self):
        steps = [f"ring.push({self.value(2)});"] * 3 + ["ring.next();", "saved = ring;", "ring = saved;", "ring = {};"]
        steps += [f"ring.at = {self.index(4)};", f"ring.item[{self.index(4)}] = 9;"]
        return " ".join([*self.random.sample(steps, 2), self.accumulate("ring.get(1)")])

    def helpers(self):
        shapes = ["u32, 5", "u32, 8", "unsigned short, 7", "unsigned char, 9", "unsigned long long, 3"]
        calls = [f"{self.pick(['scratch', 'around'])}<{self.pick(shapes)}>" for _ in range(2)]
        return " ".join(self.accumulate(f"{call}({self.value(2)}, {self.value(2)})") for call in calls)

    def choose(self):
        if self.random.random() < 0.15:
            return f"b.{self.element('w', 4)} += {self.value(2)};"
        choice = self.pick(["chosen = chosen == &a ? &b : &a;"] + [f"if ({self.condition()}) chosen = &b;"] * 4)
        copy = f"{{ Record r = {self.record()}; {self.accumulate('r.' + self.element('w', 4))} }}"
        return choice + self.pick([self.accumulate(f"far({self.record()})"), self.accumulate("chosen->x"), copy])

    def repeat(self):
        call = f"{self.pick(['halvings', 'graded', 'mixed'])}({self.pick(VARIABLES)})"
        between = self.pick(["", self.accumulate(), f"if ({self.condition()})"])
        return f"wide += {call}; {between} wide ^= {call};"

    def sweep(self):
        """A loop that stays, over an index of which it changes only a part."""
        i, type = self.name("i"), self.pick(["int", "u32"])
        terms = self.random.sample([f"{i} * {self.pick([1, 2, 3])}", "tid", "n", self.pick([i, "tid", "8"])], 4)
        index = "".join(f" {self.pick('++-')} {term}" for term in terms)
        body = self.accumulate(self.pick([f"flat[128 {index}]", f"flat[0 {index} + 128]", f"(0 {index})"]))
        rest = self.pick(["", f"if (++{i} > n / 4) break;"])
        pragma = self.pick(["unroll", "unroll 1", "unroll 2", "clang loop unroll(full)"])
        test = "" if rest else f"{i} < n / 4; {i}++"
        return f"\n#pragma {pragma}\nfor ({type} {i} = 0; {test or ';'}) {{ {body} {rest} }}"

    def jump(self):
        return f"if ({self.condition()}) {self.pick(['break', 'continue'])};"

    def branch(self, depth):
        start = self.pick(["", self.accumulate()])
        arms = [f"{{ {start}\n{self.statements(self.pick([1, 2]), depth)} }}" for _ in range(2)]
        return f"if ({self.condition()}) {arms[0]} else {arms[1]}"

    def scopes(self, depth):
        return "\n".join(self.scope(depth) for _ in range(2))

    def scope(self, depth):
        name, length = self.name("array"), self.pick([2, 4, 5, 8])
        first = f"u32 {name}[{length}] = {{{self.value(2)}, 3}}; {name}[v0 % {length}] += v1;"
        self.arrays.append((name, length))
        body = self.statements(1, depth)
        self.arrays.pop()
        return f"{{ {first}\n{body}\n{self.accumulate(f'{name}[v2 % {length}]')} }}"

    def loop(self, depth):
        """The body sees a counter that goes from 0 to at most `most`."""
        i, start, type = self.name("i"), self.name("start"), self.pick(["int", "u32"])
        most, step = self.pick([2, 3, 4, 7] if depth == 1 else [1, 2, 3]), self.pick([1, 1, 2, 3])
        outer = f"({self.counters[-1].text if self.counters else 'n'} & {most})"
        first = self.pick(["tid", "n - 16", f"{self.pick(VARIABLES)} & 255"])
        below = self.pick(["<", "<="])
        shapes = [
            (f"{type} {i} = 0; {i} {below} {most}; {i} += {step}", i),
            (f"{type} {i} = 0; {i} < {most}; {i}++", i),
            (f"int {i} = {most}; {i} >= 0; {i} -= {step}", i),
            (f"{type} {i} = {most}; {i}; {i} >>= 1", i),
            (f"{type} {i} = {outer}; {i} {below} {most}; {i}++", i),
            (f"{type} {i} = 0; {i} {below} {outer}; {i}++", i),
            (f"{type} {i} = 0; {i} < (tid < {most} ? tid : {most}); {i}++", i),
            (f"int {start} = {first}, {i} = {start}; {i} {below} {start} + {most}; {i} += {step}", f"({i} - {start})"),
            (f"u32 {start} = -tid, {i} = {start}; {i} < {start} + {most}; {i}++", f"({i} - {start})"),
            (f"u32 *{i} = flat + tid; {i} {below} flat + tid + {most}; {i} += {step}", f"int({i} - flat - tid)"),
        ]
        header, counter = self.pick(shapes)
        self.counters.append(Small(counter, 0, most))
        body = self.statements(self.pick([1, 2, 3]), depth)
        self.counters.pop()
        pragma = self.pick(PRAGMAS)
        if self.random.random() < 0.25:  # its test comes last, and what it leaves is used
            before, test, advance = header.split("; ")
            tail = f"while ({self.accumulate(counter)[:-1]}, {advance}, {test});"
            return f"{{ {before}; if ({test})\n{pragma and '#pragma ' + pragma}\ndo {{\n{body} }} {tail} }}"
        return f"\n{pragma and '#pragma ' + pragma}\nfor ({header}) {{\n{body} }}"
