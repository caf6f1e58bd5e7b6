"""NVIDIA's intrinsics, each with the PTX that it stands for. Old spellings, and libNVVM's, are rows like any other."""

from __future__ import annotations

from typing import Final

from treadle.ir import opcodes as op
from treadle.ir.gpu.builtins import EXCHANGES, SYNCHRONISES
from treadle.ir.intrinsics import Intrinsic

KEPT: Final = op.HIDDEN | op.UNSAFE
ORDERS: Final = op.READS | op.WRITES | KEPT
BLACKWELL: Final = "sm_100a sm_100f sm_101a sm_101f sm_103a sm_103f sm_107a sm_107f sm_110a sm_110f"


class NvvmIntrinsic(Intrinsic):
    """A row with its PTX, and the least target and PTX version (as 78 for 7.8) that have it.

    `ptx` is an inline-assembly template: `$0`, `$1`, ... are the results, one for each field of a structure, and then
    the arguments. The back end prints it and the simulator has the PTX reader lift it, so both mean the same by it.
    It is empty for an intrinsic that a pass replaces first: `targets.nvptx.dialect` makes plain IR of the loads,
    atomics and casts.

    Three marks depend on the call, and `ir.gpu.nvvm.templates` settles them: `<2>` is the address space of operand 2,
    `<2#>` is its width, and `<2?text>` is the text unless that constant is zero.
    """

    def __init__(self, name: str, signature: str, ptx: str, effects: int = 0, sm: int = 20, version: int = 32) -> None:
        super().__init__(f"llvm.nvvm.{name}", signature, effects)
        self.ptx = ptx
        self.sm = sm
        self.version = version
        self.dropped_in = 0  # the first target that no longer has it
        self.processors = ""  # the only ones that have it, if it is not kept by every later one
        self.is_primitive = False  # whether no neutral IR says it, so that the simulator runs it as it is


def _operands(count: int, first: int = 0) -> str:
    return ", ".join([f"${index}" for index in range(first, first + count)])


def braced(first: int, count: int) -> str:
    return "{" + _operands(count, first) + "}"


_OPERANDS: Final = [_operands(count) for count in range(6)]


def _uniform(name: str, word: str, arity: int, instruction: str, sm: int = 20, version: int = 32) -> NvvmIntrinsic:
    """A pure instruction whose result and arguments all have one type."""
    return NvvmIntrinsic(name, f"{word}:{f' {word}' * arity}", f"{instruction} {_OPERANDS[arity + 1]};", 0, sm, version)


def _register(name: str, bits: int = 32, effects: int = 0, sm: int = 20, version: int = 32) -> NvvmIntrinsic:
    spelt = name if name[-2] == "." else name.replace(".", "_")
    ptx = f"mov.u{bits} $0, %{spelt.replace('cluster.', 'cluster_')};"
    return NvvmIntrinsic(f"read.ptx.sreg.{name}", f"i{bits}:", ptx, effects, sm, version)


def _registers() -> list[NvvmIntrinsic]:
    found = [_register(f"{name}.{axis}") for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyzw"]
    fixed = "laneid nwarpid nsmid gridid lanemask.eq lanemask.le lanemask.lt lanemask.ge lanemask.gt"
    found += [_register(name) for name in fixed.split() + [f"envreg{number}" for number in range(32)]]
    found += [_register(name, 32, KEPT) for name in "warpid smid clock pm0 pm1 pm2 pm3".split()]
    found += [_register(name, 32, 0, 20, 41) for name in ("dynamic_smem_size", "total_smem_size")]
    vectors = "clusterid nclusterid cluster.ctaid cluster.nctaid".split()
    of_clusters = [f"{name}.{axis}" for name in vectors for axis in "xyzw"] + ["cluster.ctarank", "cluster.nctarank"]
    return [
        *found,
        *[_register(name, 32, 0, 90, 78) for name in of_clusters],
        _register("clock64", 64, KEPT),
        _register("globaltimer", 64, KEPT, 30),
        _register("globaltimer.lo", 32, KEPT, 30),
        NvvmIntrinsic("read.ptx.sreg.warpsize", "i32:", "mov.u32 $0, 32;"),
    ]


def _barriers() -> list[NvvmIntrinsic]:
    forms = [
        ("barrier0", "void:", "bar.sync 0;"),
        ("barrier.n", "void: i32", "bar.sync $0;"),
        ("bar.sync", "void: i32", "bar.sync $0;"),
        ("barrier", "void: i32 i32", "bar.sync $0, $1;"),
        ("barrier.sync", "void: i32", "barrier.sync $0;"),
        ("barrier.sync.cnt", "void: i32 i32", "barrier.sync $0, $1;"),
        ("bar.warp.sync", "void: i32", "bar.warp.sync $0;"),
    ]
    test = "{ .reg .pred %u, %v; setp.ne.u32 %u, $1, 0;"
    forms.append(("barrier0.popc", "i32: i32", f"{test} bar.red.popc.u32 $0, 0, %u; }}"))
    for how in ("and", "or"):
        forms.append((f"barrier0.{how}", "i32: i32", f"{test} bar.red.{how}.pred %v, 0, %u; selp.u32 $0, 1, 0, %v; }}"))
    for aligned, word in ((".aligned", "bar"), ("", "barrier")):
        forms.append((f"barrier.cta.sync{aligned}.all", "void: i32", f"{word}.sync $0;"))
        for how in ("sync", "arrive"):
            forms.append((f"barrier.cta.{how}{aligned}.count", "void: i32 i32", f"{word}.{how} $0, $1;"))
        for how, result, type in (("popc", "i32", "u32"), ("and", "i1", "pred"), ("or", "i1", "pred")):
            name, start = f"barrier.cta.red.{how}{aligned}", f"{word}.red.{how}.{type} $0, $1, $2"
            forms.append((f"{name}.all", f"{result}: i32 i1", f"{start};"))
            forms.append((f"{name}.count", f"{result}: i32 i32 i1", f"{start}, $3;"))
    found: list[NvvmIntrinsic] = []
    for name, signature, ptx in forms:
        recent = ptx.startswith(("barrier", "bar.warp"))
        found.append(NvvmIntrinsic(name, signature, ptx, SYNCHRONISES, 30 if recent else 20, 60 if recent else 32))
    return found


SHUFFLE_MODES: Final = ["idx", "up", "down", "bfly"]
VOTE_MODES: Final = ["all", "any", "uni", "ballot"]
"""What the mode operand of libNVVM's `shfl.sync.i32` and `vote.sync` selects."""


def _by_mode(statements: list[str]) -> str:
    cases = [f"setp.eq.u32 %u, $3, {mode}; @%u {statement}" for mode, statement in enumerate(statements)]
    return f"{{ .reg .pred %u; mov.u32 $0, 0; mov.pred $1, 0; {' '.join(cases)} }}"


def _exchange(name: str, signature: str, ptx: str, sm: int = 30, version: int = 60) -> NvvmIntrinsic:
    row = NvvmIntrinsic(name, signature, ptx, EXCHANGES, sm, version)
    if name.startswith(("shfl", "vote")) and "sync" not in name:
        row.version, row.dropped_in = 32, 70
    return row


def _warps() -> list[NvvmIntrinsic]:
    found = [_exchange("activemask", "i32:", "activemask.b32 $0;", 30, 62)]
    for mode in SHUFFLE_MODES:
        for word in ("i32", "f32"):
            for suffix, result, to, at in (("", word, "$0", 1), ("p", f"{{{word},i1}}", "$0|$1", 2)):
                name, start = f"{mode}.{word}{suffix}", f"{mode}.b32 {to}"
                found.append(
                    _exchange(f"shfl.{name}", f"{result}: {word} i32 i32", f"shfl.{start}, {_operands(3, at)};")
                )
                ptx = f"shfl.sync.{start}, {_operands(3, at + 1)}, ${at};"
                found.append(_exchange(f"shfl.sync.{name}", f"{result}: i32 {word} i32 i32", ptx))
    for mode in VOTE_MODES:
        result, type = ("i32", "b32") if mode == "ballot" else ("i1", "pred")
        found.append(_exchange(f"vote.{mode}", f"{result}: i1", f"vote.{mode}.{type} $0, $1;", 20))
        found.append(_exchange(f"vote.{mode}.sync", f"{result}: i32 i1", f"vote.sync.{mode}.{type} $0, $2, $1;"))
    shuffles = [f"shfl.sync.{mode}.b32 $0|$1, $4, $5, $6, $2;" for mode in SHUFFLE_MODES]
    votes = [f"vote.sync.{mode}.pred $1, $4, $2;" for mode in VOTE_MODES[:3]] + ["vote.sync.ballot.b32 $0, $4, $2;"]
    found.append(_exchange("shfl.sync.i32", "{i32,i1}: i32 i32 i32 i32 i32", _by_mode(shuffles)))
    found.append(_exchange("vote.sync", "{i32,i1}: i32 i32 i1", _by_mode(votes)))
    for bits in (32, 64):
        found.append(
            _exchange(f"match.any.sync.i{bits}", f"i32: i32 i{bits}", f"match.any.sync.b{bits} $0, $2, $1;", 70)
        )
        for name in (f"match.all.sync.i{bits}p", f"match.all.sync.i{bits}"):
            found.append(_exchange(name, f"{{i32,i1}}: i32 i{bits}", f"match.all.sync.b{bits} $0|$1, $3, $2;", 70))
    for (
        form
    ) in "add:add.s32 min:min.s32 max:max.s32 umin:min.u32 umax:max.u32 and:and.b32 or:or.b32 xor:xor.b32".split():
        name, _, how = form.partition(":")
        found.append(_exchange(f"redux.sync.{name}", "i32: i32 i32", f"redux.sync.{how} $0, $1, $2;", 80, 70))
    found.append(_exchange("elect.sync", "{i32,i1}: i32", "elect.sync $0|$1, $2;", 90, 80))
    return found


def _memory() -> list[NvvmIntrinsic]:
    reads = op.READS | op.ARGUMENTS_ONLY | op.UNSAFE
    found = [NvvmIntrinsic(f"membar.{level}", "void:", f"membar.{level};", ORDERS) for level in ("cta", "gl", "sys")]
    for kind in "ifp":
        found += [NvvmIntrinsic(f"{load}.global.{kind}", "T: P i32", "", reads) for load in ("ldg", "ldu")]
    for scope in ("cta", "sys"):
        for how in "add.gen.f add.gen.i and.gen.i dec.gen.i exch.gen.i inc.gen.i max.gen.i min.gen.i".split():
            found.append(NvvmIntrinsic(f"atomic.{how}.{scope}", "T: P T", "", ORDERS))
        found += [NvvmIntrinsic(f"atomic.{how}.gen.i.{scope}", "T: P T", "", ORDERS) for how in ("or", "xor")]
        found.append(NvvmIntrinsic(f"atomic.cas.gen.i.{scope}", "T: P T T", "", ORDERS))
    for how, word in (("add.f32", "f32"), ("add.f64", "f64"), ("inc.32", "i32"), ("dec.32", "i32")):
        found.append(NvvmIntrinsic(f"atomic.load.{how}", f"{word}: P {word}", "", ORDERS))
    for space in ("global", "shared", "constant", "local", "param"):
        found += [NvvmIntrinsic(name, "P: P2", "") for name in (f"ptr.gen.to.{space}", f"ptr.{space}.to.gen")]
    for space in ("global", "shared", "const", "local"):
        found.append(NvvmIntrinsic(f"isspacep.{space}", "i1: p0", f"isspacep.{space} $0, $1;"))
    for level in ("L1", "L2"):
        for space, word in (("", "p0"), (".global", "p1"), (".local", "p5")):
            found.append(
                NvvmIntrinsic(f"prefetch{space}.{level}", f"void: {word}", f"prefetch{space}.{level} [$0];", KEPT)
            )
    return [
        *found,
        NvvmIntrinsic("prefetchu.L1", "void: p0", "prefetchu.L1 [$0];", KEPT),
        NvvmIntrinsic("fence.sc.cluster", "void:", "fence.sc.cluster;", ORDERS, 90, 78),
        NvvmIntrinsic("internal.addrspace.wrap", "P: P2", ""),
        NvvmIntrinsic("texsurf.handle.internal", "i64: P", ""),
        NvvmIntrinsic("texsurf.handle", "i64: metadata P", ""),
        NvvmIntrinsic("reflect", "i32: p0", ""),
        NvvmIntrinsic("reflect.p0", "i32: p0", ""),
        NvvmIntrinsic("exit", "void:", "exit;", op.ANYTHING | op.CONVERGENT),
        NvvmIntrinsic("nanosleep", "void: i32", "nanosleep.u32 $0;", KEPT | op.CONVERGENT, 70, 63),
        NvvmIntrinsic("pm.event.mask", "void: #i16", "pmevent.mask $0;", KEPT),
    ]


def _either(flag: str, if_true: str, if_false: str) -> str:
    return f"@{flag} {if_true}; @!{flag} {if_false};"


def _integers() -> list[NvvmIntrinsic]:
    found = [_uniform("prmt", "i32", 3, "prmt.b32"), _uniform("fns", "i32", 3, "fns.b32", 30, 60)]
    found += [_uniform(f"prmt.{mode}", "i32", 3, f"prmt.b32.{mode}") for mode in ("f4e", "b4e")]
    for mode in ("rc8", "ecl", "ecr", "rc16"):
        found.append(NvvmIntrinsic(f"prmt.{mode}", "i32: i32 i32", f"prmt.b32.{mode} $0, $1, 0, $2;"))
    for letters, bits in (("s", 16), ("i", 32), ("ll", 64)):
        word = f"i{bits}"
        for suffix, type in ((letters, f"s{bits}"), (f"u{letters}", f"u{bits}")):
            found.append(_uniform(f"mulhi.{suffix}", word, 2, f"mul.hi.{type}"))
            found.append(_uniform(f"sad.{suffix}", word, 3, f"sad.{type}"))
            found += [_uniform(f"{how}.{suffix}", word, 2, f"{how}.{type}") for how in ("min", "max")]
        found.append(_uniform(f"abs.{letters}", word, 1, f"abs.s{bits}"))
    for letters, bits in (("i", 32), ("ll", 64)):
        found += [
            NvvmIntrinsic(f"{how}.{letters}", f"i32: i{bits}", f"{how}.b{bits} $0, $1;") for how in ("clz", "popc")
        ]
        found.append(_uniform(f"brev{bits}", f"i{bits}", 1, f"brev.b{bits}"))
        for sign in "su":
            ptx = _either("$2", f"bfind.shiftamt.{sign}{bits} $0, $1", f"bfind.{sign}{bits} $0, $1")
            found.append(NvvmIntrinsic(f"flo.{sign}.i{bits}", f"i32: i{bits} #i1", ptx))
    for a in "su":
        found.append(_uniform("mul24.i" if a == "s" else "mul24.ui", "i32", 2, f"mul24.lo.{a}32"))
        for b in "su":
            found.append(_uniform(f"idp4a.{a}.{b}", "i32", 3, f"dp4a.{a}32.{b}32", 61, 50))
            rest = f"{a}32.{b}32 $0, $1, $2, $4"
            ptx = _either("$3", f"dp2a.hi.{rest}", f"dp2a.lo.{rest}")
            found.append(NvvmIntrinsic(f"idp2a.{a}.{b}", "i32: i32 i32 #i1 i32", ptx, 0, 61, 50))
    for mode in ("clamp", "wrap"):
        for name, instruction in (("bmsk", "bmsk.{}.b32"), ("sext", "szext.{}.s32"), ("zext", "szext.{}.u32")):
            found.append(_uniform(f"{name}.{mode}", "i32", 2, instruction.format(mode), 70, 76))
    for side in "lr":
        ptx = f"shf.{side}.clamp.b32 $0, $2, $1, $3;"
        found.append(NvvmIntrinsic(f"fsh{side}.clamp.i32", "i32: i32 i32 i32", ptx, 0, 32, 40))
    for name, bits, there, back in (("b32", 32, "l", "r"), ("b64", 64, "l", "r"), ("right.b64", 64, "r", "l")):
        amounts = f".reg .b32 %m, %n; and.b32 %m, $2, {bits - 1}; sub.u32 %n, {bits}, %m;"
        shifts = f".reg .b{bits} %u, %v; sh{there}.b{bits} %u, $1, %m; sh{back}.b{bits} %v, $1, %n;"
        ptx = f"{{ {amounts} {shifts} or.b{bits} $0, %u, %v; }}"
        found.append(NvvmIntrinsic(f"rotate.{name}", f"i{bits}: i{bits} i32", ptx))
    return found


_ROUNDINGS: Final = ["rn", "rz", "rm", "rp"]


def _floats() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for suffix, ftz, word in (("f", "", "f32"), ("ftz.f", ".ftz", "f32"), ("d", "", "f64")):
        type = f"{ftz}.{word}"
        for how, arity in (("add", 2), ("mul", 2), ("div", 2), ("fma", 3), ("rcp", 1), ("sqrt", 1)):
            found += [_uniform(f"{how}.{mode}.{suffix}", word, arity, f"{how}.{mode}{type}") for mode in _ROUNDINGS]
        for name, how in (("floor", "rmi"), ("ceil", "rpi"), ("trunc", "rzi"), ("round", "rni")):
            found.append(_uniform(f"{name}.{suffix}", word, 1, f"cvt.{how}{type}.{word}"))
        found.append(_uniform(f"saturate.{suffix}", word, 1, f"cvt{ftz}.sat.{word}.{word}"))
        found.append(_uniform(f"rsqrt.approx.{suffix}", word, 1, f"rsqrt.approx{type}"))
        found += [_uniform(name, word, 1, f"abs{type}") for name in (f"fabs.{suffix}", f"fabs{type}")]
        if word == "f32":
            for how in ("sin", "cos", "lg2", "ex2", "sqrt", "rcp"):
                found.append(_uniform(f"{how}.approx.{suffix}", word, 1, f"{how}.approx{type}"))
            found.append(_uniform(f"ex2.approx{type}", word, 1, f"ex2.approx{type}"))
            found.append(_uniform(f"div.approx.{suffix}", word, 2, f"div.approx{type}"))
            found.append(_uniform(f"div.full{ftz}", word, 2, f"div.full{type}"))
    return [
        *found,
        _uniform("sqrt.f", "f32", 1, "sqrt.rn.f32"),
        _uniform("rcp.approx.ftz.d", "f64", 1, "rcp.approx.ftz.f64"),
        _uniform("rsqrt.approx.ftz.d", "f64", 1, "rsqrt.approx.ftz.f64", 20, 40),
        _uniform("fmin.d", "f64", 2, "min.f64"),
        _uniform("fmax.d", "f64", 2, "max.f64"),
    ]


_NARROW: Final = [("f16", "f16"), ("f16x2", "v2f16"), ("bf16", "bf16"), ("bf16x2", "v2bf16")]


def _narrow_floats() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for type, word in _NARROW:
        half = type[0] == "f"
        sm, version = (53, 65) if half else (80, 70)
        found += [_uniform(f"{how}.{type}", word, 1, f"{how}.{type}", sm, version) for how in ("abs", "neg")]
        found.append(_uniform(f"fabs.{word}", word, 1, f"abs.{type}", sm, version))
        for mode in ("", ".ftz", ".sat", ".ftz.sat", ".relu", ".ftz.relu") if half else ("", ".relu"):
            name, old = f"fma.rn{mode}.{type}", half and "relu" not in mode
            found.append(_uniform(name, word, 3, name, 53 if old else 80, 42 if old else 70))
        power, sm, version = ("ex2.approx", 75, 70) if half else ("ex2.approx.ftz", 90, 78)
        found += [_uniform(f"{power}.{suffix}", word, 1, f"{power}.{type}", sm, version) for suffix in (type, word)]
    return found


def _extremes() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for suffix, word in [("f", "f32"), *_NARROW]:
        type = word if suffix == "f" else suffix
        for ftz in ("",) if type[0] == "b" else ("", ".ftz"):
            for mode in ("", ".NaN", ".xorsign.abs", ".NaN.xorsign.abs"):
                sm, version = (86, 72) if "xor" in mode else (80, 70) if mode or suffix != "f" else (20, 32)
                for how in ("min", "max"):
                    name = f"f{how}{ftz}{mode.lower()}.{suffix}"
                    found.append(_uniform(name, word, 2, f"{how}{ftz}{mode}.{type}", sm, version))
    return found


def _convert(name: str, signature: str, how: str, sm: int = 20, version: int = 32) -> NvvmIntrinsic:
    return NvvmIntrinsic(name, signature, f"cvt.{how} {_OPERANDS[signature.count(' ') + 1]};", 0, sm, version)


def _conversions() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for mode in _ROUNDINGS:
        for letters, type in (("i", "s32"), ("ui", "u32"), ("ll", "s64"), ("ull", "u64")):
            word = f"i{type[1:]}"
            for letter, real in (("f", "f32"), ("d", "f64")):
                found.append(_convert(f"{letters}2{letter}.{mode}", f"{real}: {word}", f"{mode}.{real}.{type}"))
                found.append(_convert(f"{letter}2{letters}.{mode}", f"{word}: {real}", f"{mode}i.{type}.{real}"))
            found.append(_convert(f"f2{letters}.{mode}.ftz", f"{word}: f32", f"{mode}i.ftz.{type}.f32"))
        found += [_convert(f"d2f.{mode}{ftz}", "f32: f64", f"{mode}{ftz}.f32.f64") for ftz in ("", ".ftz")]
    for mode in ("rn", "rz", "rn.relu", "rz.relu"):
        for type, word in _NARROW:
            name, arguments = (f"ff2{type}", "f32 f32") if "x" in type else (f"f2{type}", "f32")
            found.append(_convert(f"{name}.{mode}", f"{word}: {arguments}", f"{mode}.{type}.f32", 80, 70))
        found.append(_convert(f"f2tf32.{mode}", "i32: f32", f"{mode}.tf32.f32", 90, 78))
    for word, other in (("f32", "i32"), ("i32", "f32"), ("f64", "i64"), ("i64", "f64")):
        name = {"f32": "i2f", "i32": "f2i", "f64": "ll2d", "i64": "d2ll"}[word]
        found.append(NvvmIntrinsic(f"bitcast.{name}", f"{word}: {other}", f"mov.b{word[1:]} $0, $1;"))
    for name, word in (("i16", "i16"), ("i32", "i32"), ("i64", "i64"), ("float", "f32"), ("double", "f64")):
        found.append(_uniform(f"move.{name}", word, 1, f"mov.b{word[1:]}"))
    return [
        *found,
        _convert("f2tf32.rna", "i32: f32", "rna.tf32.f32", 80, 70),
        _convert("f2h.rn", "i16: f32", "rn.f16.f32"),
        _convert("f2h.rn.ftz", "i16: f32", "rn.ftz.f16.f32"),
        _convert("h2f", "f32: i16", "f32.f16"),
        NvvmIntrinsic("lohi.i2d", "f64: i32 i32", "mov.b64 $0, {$1, $2};"),
        NvvmIntrinsic("d2i.lo", "i32: f64", "{ .reg .b32 %u; mov.b64 {$0, %u}, $1; }"),
        NvvmIntrinsic("d2i.hi", "i32: f64", "{ .reg .b32 %u; mov.b64 {%u, $0}, $1; }"),
    ]


def rows() -> list[Intrinsic]:
    return [
        *_registers(), *_barriers(), *_warps(), *_memory(), *_integers(), *_floats(), *_narrow_floats(), *_extremes(),
        *_conversions(),
    ]  # fmt: skip
