"""Branches, switches, and the copies that phis become."""

import random

import numpy as np
import pytest

from support.nvptx import THREAD, ptx_of, run

VARIABLES = 4


class Graph:
    """Random blocks that permute a few variables, so that phis swap, share values and outlive their updates."""

    def __init__(self, seed, size=7):
        rng = random.Random(seed)
        self.size = size
        self.sums = [(rng.randrange(VARIABLES), rng.randrange(VARIABLES), rng.randint(1, 9)) for _ in range(size)]
        self.targets = [(at + 1, rng.choice([to for to in range(size) if to != at + 1])) for at in range(size)]
        self.passed = {
            (at, to): [rng.choice([v, v, rng.randrange(VARIABLES + 2)]) for v in range(VARIABLES)]
            for at in range(size)
            for to in self.targets[at]
        }

    def evaluate(self, thread):
        at, fuel, values = 0, 0, [thread + v for v in range(VARIABLES)]
        while at < self.size:
            a, b, factor = self.sums[at]
            total, fuel = (values[a] * factor + values[b]) % 2**32, fuel + 1
            to = self.targets[at][fuel < 30 and total % 3 != 0]
            values, at = [[*values, total, 11][source] for source in self.passed[at, to]], to
        return values

    def text(self, name):
        lines = [f"define void @{name}(ptr %out, i32 %id) {{", "entry:"]
        lines += [*[f"%start{v} = add i32 %id, {v}" for v in range(VARIABLES)], "br label %b0"]
        for at in range(self.size + 1):
            lines.append(f"b{at}:")
            sources = [source for source, to in self.passed if to == at]
            for v in range(VARIABLES):
                picks = [(source, self.passed[source, at][v]) for source in sources]
                entries = [
                    f"[{'11' if pick > VARIABLES else f'%v{source}.{pick}'}, %b{source}]" for source, pick in picks
                ]
                lines.append(f"%v{at}.{v} = phi i32 " + ", ".join(entries + [f"[%start{v}, %entry]"] * (at == 0)))
            if at < self.size:
                lines += self._work(at, sources)
        for v in range(VARIABLES):
            lines += [f"%to{v} = getelementptr i32, ptr %out, i32 {v}", f"store i32 %v{self.size}.{v}, ptr %to{v}"]
        return "\n".join([*lines, "ret void }\n"])

    def _work(self, at, sources):
        a, b, factor = self.sums[at]
        entries = [f"[%burnt{source}, %b{source}]" for source in sources] + ["[0, %entry]"] * (at == 0)
        return [
            f"%fuel{at} = phi i32 {', '.join(entries)}",
            f"%burnt{at} = add i32 %fuel{at}, 1",
            f"%scaled{at} = mul i32 %v{at}.{a}, {factor}",
            f"%v{at}.{VARIABLES} = add i32 %scaled{at}, %v{at}.{b}",
            f"%rest{at} = urem i32 %v{at}.{VARIABLES}, 3",
            f"%odd{at} = icmp ne i32 %rest{at}, 0",
            f"%alive{at} = icmp ult i32 %burnt{at}, 30",
            f"%jump{at} = and i1 %odd{at}, %alive{at}",
            f"br i1 %jump{at}, label %b{self.targets[at][1]}, label %b{self.targets[at][0]}",
        ]


def test_phis_in_random_graphs():
    graphs, threads = [Graph(seed) for seed in range(30)], 8
    calls = [
        f"%row{at} = getelementptr [{threads} x [{VARIABLES} x i32]], ptr %out, i32 {at}, i32 %id\n"
        f"call void @f{at}(ptr %row{at}, i32 %id)\n"
        for at in range(len(graphs))
    ]
    text = "".join(graph.text(f"f{at}") for at, graph in enumerate(graphs))
    text += f"{THREAD}define ptx_kernel void @k(ptr %out) {{\n%id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n"
    out = np.zeros((len(graphs), threads, VARIABLES), "u4")
    run(text + "".join(calls) + "ret void }", threads, out)
    assert out.tolist() == [[graph.evaluate(thread) for thread in range(threads)] for graph in graphs]


def test_a_folded_user_keeps_a_phi_alive():
    """Each of %at, %scaled and %frozen reads the old %i or %p after the new one is computed."""
    out = np.zeros(12, "i4")
    text = """define ptx_kernel void @k(ptr addrspace(1) %out) {
    entry:
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%j, %loop]
      %p = phi ptr addrspace(1) [%out, %entry], [%q, %loop]
      %flag = phi i1 [true, %entry], [%more, %loop]
      %at = getelementptr i32, ptr addrspace(1) %p, i32 1
      %scaled = mul i32 %i, 10
      %frozen = freeze i32 %i
      %j = add i32 %i, 1
      %q = getelementptr i32, ptr addrspace(1) %p, i32 2
      %sum = add i32 %scaled, %frozen
      store i32 %sum, ptr addrspace(1) %at
      %more = icmp ult i32 %j, 4
      br i1 %flag, label %loop, label %done
    done:
      store i32 %i, ptr addrspace(1) %out
      ret void
    }"""
    run(text, 1, out)
    assert out.tolist() == [4, 0, 0, 11, 0, 22, 0, 33, 0, 44, 0, 0]


def test_a_plain_loop_has_no_copies_and_one_branch():
    ptx = ptx_of("""define float @f(ptr addrspace(1) %p, i32 %n) {
    entry:
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%j, %loop]
      %sum = phi float [0.0, %entry], [%more, %loop]
      %wide = sext i32 %i to i64
      %at = getelementptr [2 x float], ptr addrspace(1) %p, i64 %wide, i32 1
      %x = load float, ptr addrspace(1) %at
      %square = fmul contract float %x, %x
      %more = fadd contract float %sum, %square
      %j = add i32 %i, 1
      %stop = icmp eq i32 %j, %n
      br i1 %stop, label %done, label %loop, !llvm.loop !0
    done:
      ret float %more
    }
    !0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}""")
    loop = [line.split()[0] for line in ptx.partition(":\n")[2].partition(" bra ")[0].splitlines()]
    assert loop[:-1] == [".pragma", "mul.wide.s32", "add.s64", "ld.global.b32", "fma.rn.f32", "add.s32", "setp.eq.s32"]
    assert ptx.count("bra") == 1


@pytest.mark.parametrize("bits", [2, 8, 32, 128])
def test_switches(bits):
    rng, t = random.Random(bits), f"i{bits}"
    numbers = sorted({number % 2**bits for number in range(-40, 40) if bits == 2 or rng.random() < 0.6})
    cases = {number: rng.choice(["a", "b", "b", "b", "join", "other"]) for number in numbers}
    direct = "".join(", [3, %entry]" for target in cases.values() if target == "join")
    text = f"""{THREAD}define ptx_kernel void @k(ptr %out) {{
    entry:
      %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
      %long = zext i32 %id to i200
      %centred = sub i200 %long, 48
      %x = trunc i200 %centred to {t}
      switch {t} %x, label %other [{" ".join(f"{t} {number}, label %{target}" for number, target in cases.items())}]
    a:
      br label %join
    b:
      br label %join
    other:
      br label %join
    join:
      %r = phi i32 [1, %a], [2, %b], [4, %other]{direct}
      %to = getelementptr i32, ptr %out, i32 %id
      store i32 %r, ptr %to
      ret void
    }}"""
    out = np.zeros(96, "i4")
    run(text, 96, out)
    results = {"a": 1, "b": 2, "join": 3, "other": 4}
    assert out.tolist() == [results[cases.get((thread - 48) % 2**bits, "other")] for thread in range(96)]


def test_a_switch_whose_default_is_its_own_block():
    out = np.zeros(1, "i4")
    text = """define ptx_kernel void @k(ptr %out) {
    entry:
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%j, %loop]
      %j = add i32 %i, 2
      switch i32 %j, label %loop [i32 5, label %done  i32 8, label %done]
    done:
      store i32 %i, ptr %out
      ret void
    }"""
    run(text, 1, out)
    assert out[0] == 6
