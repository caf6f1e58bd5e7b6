"""Each kernel's registers and bytes of stack after ptxas, against those of nvcc's PTX."""

import re
from statistics import geometric_mean

from peers import KERNELS

import treadle
from support.oracles import assemble, nvcc_ptx


def resources(ptx):
    report = assemble(ptx)
    registers = max(map(int, re.findall(r"Used (\d+) registers", report)))
    return registers, sum(map(int, re.findall(r"(\d+) bytes stack frame", report)))


def main():
    print(f"  {'kernel':20} {'registers':>9} {'nvcc':>5} {'stack':>7} {'nvcc':>5}")
    ratios, needless = [], []
    for path in KERNELS:
        source = path.with_name("kernel.cu")
        if source.exists():
            ours, theirs = resources(treadle.compile(path, target="sm_90").text), resources(nvcc_ptx(source))
            print(f"  {path.parent.name:20} {ours[0]:9} {theirs[0]:5} {ours[1]:7} {theirs[1]:5}", flush=True)
            ratios.append(ours[0] / theirs[0])
            needless += [path.parent.name] if ours[1] and not theirs[1] else []
    print(f"  treadle takes {geometric_mean(ratios):.2f} of nvcc's registers (geometric mean)")
    print(f"  kernels with a stack where nvcc has none: {', '.join(needless) or 'none'}")


if __name__ == "__main__":
    main()
