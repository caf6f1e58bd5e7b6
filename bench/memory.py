"""The memory that a module holds, and what a thousand compiles leave behind."""

import gc
import sys
import tracemalloc

from peers import KERNELS

import treadle


def held_for_each_instruction(texts):
    gc.collect()
    tracemalloc.start()
    modules = [treadle.parse(text) for text in texts]
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / sum(len(function.instructions()) for module in modules for function in module.definitions())


def blocks_after(texts, start, count):
    """Compiles, each under names and with a constant that no earlier one had, and counts Python's live blocks."""
    for turn in range(start, start + count):
        text = texts[turn % len(texts)].replace(b"@_Z", b"@t%d_Z" % turn).replace(b"$_Z", b"$t%d_Z" % turn)
        treadle.compile(text + b"@fresh = addrspace(1) global [1 x i64] [i64 %d]\n" % turn, "sm_90")
    sys._clear_type_cache()
    gc.collect()
    return sys.getallocatedblocks()


def main():
    texts = [path.read_bytes() for path in KERNELS]
    before = blocks_after(texts, 0, 100)
    print(f"a module as read holds {held_for_each_instruction(texts):.0f} bytes for each instruction (goal: 1,000)")
    after = blocks_after(texts, 100, 1000)
    print(f"after 1,000 more compiles, {after / before:.4f} times as many blocks are live ({before} to {after})")


if __name__ == "__main__":
    main()
