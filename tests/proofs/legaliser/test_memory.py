"""Accesses, transfers and atomics, as one thread sees them.

Bytes that move in one word would share their poison, so memory has none at the start, nor has a packed vector.
"""

from proofs.legaliser.cases import STEP, function, if_legalised, legalised
from support.prover.claims import SWEEP, Proofs, changed
from treadle.ir import opcodes as op
from treadle.passes.legalise.legality import Legality

PROOFS = Proofs()

ACCESSES = [
    ("i24", 1), ("i32", 2), ("i1", 1), ("double", 4), ("ptr", 4), ("i128", 16), ("<4 x i32>", 16), ("<4 x i8>", 4),
    ("<8 x i8>", 8),
    ("{half, half}", 4), ("<4 x half>", 8), ("<2 x half>", 2), ("<3 x float>", 4), ("<8 x i1>", 1), ("<2 x i24>", 8),
    ("{i8, [2 x i16], i32}", 4), ("<2 x ptr>", 8),
]  # fmt: skip


@PROOFS.group(*ACCESSES)
def access(t, align):
    for name in ("sm_90", "plain"):
        load = f"%r = load {t}, ptr %x, align {align}, !invariant.load !{{}}"
        yield if_legalised(function(t, ["ptr"], load), name, poison=[])
        yield if_legalised(function("void", ["ptr", t], f"store {t} %y, ptr %x, align {align}"), name, poison=[])


@PROOFS.group()
def irregular_pointers():
    """A vector of pointers has no lanes to split where the target holds it whole, and so moves as an integer."""
    holder = Legality()
    load = function("<2 x ptr>", ["ptr"], "%r = load <2 x ptr>, ptr %x, align 4")
    yield changed(load, STEP["operations"], holder, poison=[])


@PROOFS.group()
def undefined_lanes():
    for t, lanes in ("i8", "1 poison undef 4 5 6 7 8"), ("half", "1.0 poison 2.0 3.0"):
        vector = ", ".join(f"{t} {lane}" for lane in lanes.split())
        yield legalised(
            function("void", ["ptr"], f"store <{len(lanes.split())} x {t}> <{vector}>, ptr %x, align 8"), poison=[]
        )


def transfer(name, align, length, start="", target="%x", source="ptr %y"):
    source = "i8 %y" if name == "memset" else source.replace(" %", f" align {align} %")
    code = f"call void @llvm.{name}(ptr align {align} {target}, {source}, i64 {length}, i1 {str(length == 5).lower()})"
    return function("void", ["ptr", source.partition(" align")[0].removesuffix(" %y"), "i64"], f"{start}  {code}")


@PROOFS.group("memcpy", "memmove", "memset")
def transfers(name):
    for align, length in (16, 17) if name == "memset" else (2, 3), (4, 5):
        yield legalised(transfer(name, align, length), poison=[])
    if name != "memcpy" or SWEEP:
        yield legalised(transfer(name, 2, "%n", "%n = and i64 %z, 3"), poison=[], turns=3, reduced=True)


@PROOFS.group(("memset", 64, 0), ("memmove", 64, 66), ("memmove", 66, 64))
def long_transfers(name, to, source):
    """Too long to unroll, and between fixed addresses."""
    start = f"%to = inttoptr i64 {to} to ptr  %from = inttoptr i64 {source} to ptr"
    text = transfer(name, 2, 67 if name == "memset" else 66, start, "%to", "ptr %from")
    yield legalised(text, poison=[], turns=33, reduced=True)


@PROOFS.group()
def transfer_between_spaces():
    text = transfer("memmove", 1, "%n", "%n = and i64 %z, 1", source="ptr addrspace(1) %y")
    yield legalised(text, poison=[], reduced=True)


ATOMIC = "monotonic, align"


@PROOFS.group(*op.RMW_OPERATIONS)
def atomic_update(name):
    for t, align in [("float", 4)] if name[0] == "f" else [("i8", 1)] * (name == "add" or bool(SWEEP)) + [("i32", 4)]:
        text = function(t, ["ptr", t], f"%r = atomicrmw {name} ptr %x, {t} %y {ATOMIC} {align}")
        yield if_legalised(text, "sm_90" if name == "sub" or t != "i32" else "plain", poison=["arguments"])
    yield legalised(text.replace("ptr ", "ptr addrspace(5) "))


@PROOFS.group()
def atomic_store_of_poison():
    yield legalised(function("void", ["ptr"], f"store atomic i8 poison, ptr %x {ATOMIC} 4"), "plain", poison=[])


@PROOFS.group()
def alloca_after_a_loop():
    body = f"%a = atomicrmw nand ptr %x, i32 1 {ATOMIC} 4  %p = alloca i32  store i32 %a, ptr %p  %r = load i32, ptr %p"
    yield legalised(function("i32", ["ptr"], body), poison=["arguments"])


@PROOFS.group(("i8", 1), ("i16", 4), ("float", 4))
def atomic_access(t, align):
    texts = [
        function(t, ["ptr"], f"%r = load atomic volatile {t}, ptr %x {ATOMIC} {align}"),
        function("void", ["ptr", t], f"store atomic {t} %y, ptr %x {ATOMIC} {align}"),
    ]
    if t != "float":
        texts.append(
            function(f"{{{t}, i1}}", ["ptr", t, t], f"%r = cmpxchg ptr %x, {t} %y, {t} %z acquire {ATOMIC} {align}")
        )
    for text in texts:
        yield legalised(text, "plain", poison=["arguments"])
        yield legalised(text.replace("ptr ", "ptr addrspace(5) "))


test_proof = PROOFS.as_test()
