"""The PTX version, as 78 for 7.8, that brought each instruction, qualifier and special register.

The numbers are those of the "PTX ISA Notes" in NVIDIA's manual for PTX 9.1. All that is older than 3.2, the first
version that treadle writes, is given as 32.
"""

from __future__ import annotations

from typing import Final

_INTEGERS: Final = "[bsu](8|16|32|64)"
_TYPES: Final = f"{_INTEGERS} f32 f64"
_FLOATS: Final = "f32 f64 r[nzmp] ftz sat"
_HALVES: Final = "f16 f16x2"
_BFLOATS: Final = "bf16 bf16x2"
_COMPARISONS: Final = "(eq|ne|lt|le|gt|ge)u? lo ls hi hs num nan and or xor ftz"
_REDUCTIONS: Final = "and or xor add inc dec min max"
_ORDERS: Final = "relaxed acquire release acq_rel"
_CLUSTERS: Final = "cluster shared::cta shared::cluster"
_EVICTIONS: Final = "L2::evict_(normal|first|last|unchanged)"
_HINTS: Final = "L2::cache_hint L2::(64|128|256)B"
_COUNTED: Final = "mbarrier::complete_tx::bytes"
_IMAGES: Final = f"{_TYPES} v[24] [123]d a[12]d"
_MATRICES: Final = "sync aligned row col f16 f32"
_PADDED: Final = "b8x16 b6x16_p32 b4x16_p64"

# For each list of instructions: groups of a version and patterns of the qualifiers that it brought. The first version
# is also that of the instruction. The name "." stands for directives.
INSTRUCTIONS: Final = {
    ".": f"""32 reg local shared param const global align pragma callprototype calltargets {_TYPES} f16 pred v[24];
        42 f16x2; 60 branchtargets; 64 noreturn; 83 b128""",
    "add sub mul": f"32 {_INTEGERS} {_FLOATS} cc hi lo wide; 42 {_HALVES}; 78 {_BFLOATS}; 80 [su]16x2; 86 f32x2",
    "fma": f"32 {_FLOATS}; 42 {_HALVES}; 70 relu {_BFLOATS}; 81 oob; 86 f32x2",
    "mad madc addc subc mul24 mad24 sad rem": f"32 {_INTEGERS} {_FLOATS} cc hi lo wide",
    "div rcp sqrt rsqrt sin cos lg2 copysign": f"32 {_INTEGERS} {_FLOATS} approx full",
    "ex2": f"32 approx ftz f32; 70 {_HALVES}; 78 {_BFLOATS}",
    "tanh": f"70 approx f32 {_HALVES}; 78 {_BFLOATS}",
    "neg": f"32 {_TYPES} ftz; 60 {_HALVES}; 70 {_BFLOATS}",
    "abs": f"32 {_TYPES} ftz; 65 {_HALVES}; 70 {_BFLOATS}",
    "min max": f"32 {_TYPES} ftz; 70 NaN {_HALVES} {_BFLOATS}; 72 xorsign abs; 80 relu [su]16x2",
    "testp": "32 f32 f64 finite infinite number notanumber normal subnormal",
    "set setp selp slct": f"32 {_TYPES} {_COMPARISONS}; 42 {_HALVES}; 78 {_BFLOATS}",
    "and or xor not cnot shl shr popc clz brev bfe bfi bfind": f"32 {_INTEGERS} pred shiftamt",
    "shf": "32 l r clamp wrap b32",
    "prmt": "32 b32 f4e b4e rc8 ecl ecr rc16",
    "lop3": "43 b32; 82 and or",
    "dp2a dp4a": "50 [su]32 hi lo",
    "fns": "60 b32",
    "szext bmsk": "76 clamp wrap [bsu]32",
    " ".join([f"v{how}{lanes}" for how in "add sub avrg absdiff min max set".split() for lanes in ("", "2", "4")]): (
        f"32 [su]32 sat add min max {_COMPARISONS}"
    ),
    "vshl vshr vmad": "32 [su]32 sat add min max clamp wrap po shr7 shr15",
    "cvt": f"""32 {_INTEGERS} {_FLOATS} f16 r[nzmp]i; 65 pack [su][24]; 70 relu rna tf32 f16x2 {_BFLOATS};
        78 satfinite (e4m3|e5m2)x2; 86 (e2m1|e2m3|e3m2|ue8m0)x2; 87 rs (e2m1|e2m3|e3m2|e4m3|e5m2)x4;
        91 s2f6x2 scaled::n2::ue8m0""",
    "mov": f"32 {_TYPES} pred v[24]; 83 b128",
    "cvta isspacep": f"32 to u32 u64 const global local shared; 77 param; 78 {_CLUSTERS}; 83 param::entry",
    "mapa getctarank": "78 shared::cluster u32 u64",
    "ld ldu st": f"""32 {_TYPES} v[24] const global local param shared volatile nc ca cg cs lu cv wb wt;
        60 weak {_ORDERS} cta gpu sys; 74 L1::evict_(normal|first|last|unchanged) L1::no_allocate {_HINTS};
        78 {_CLUSTERS}; 81 async {_COUNTED}; 82 mmio; 83 b128 param::entry param::func; 86 bulk; 88 v8 {_EVICTIONS}""",
    "atom red": f"""32 {_TYPES} global shared {_REDUCTIONS} cas exch; 50 cta gpu sys; 60 {_ORDERS}; 62 noftz f16x2;
        63 f16; 74 L2::cache_hint; 78 {_BFLOATS} {_CLUSTERS}; 81 v[248] async {_COUNTED}; 83 b128; 87 mmio""",
    "multimem": f"""81 ld_reduce st red weak {_ORDERS} cta cluster gpu sys global {_REDUCTIONS} {_TYPES} v[248]
        {_HALVES} {_BFLOATS}; 82 acc::f32; 86 acc::f16 (e4m3|e5m2)(x[24])?;
        91 cp reduce async bulk bulk_group shared::cta cp_mask noftz""",
    "prefetch prefetchu": f"32 global local L1 L2; 74 {_EVICTIONS}; 80 tensormap const param",
    "applypriority discard createpolicy": f"74 global L2 range fractional cvt b64 {_EVICTIONS}",
    "cp": f"""70 async ca cg shared global commit_group wait_group wait_all mbarrier arrive noinc b64; 74 {_HINTS};
        78 shared::cta; 80 bulk bulk_group read reduce prefetch L2 tensor [1-5]d tile im2col im2col_no_offs
        shared::cluster multicast::cluster {_COUNTED} {_REDUCTIONS} {_TYPES} f16 bf16 noftz;
        86 cp_mask cta_group::[12] tile::gather4 tile::scatter4 im2col::w im2col::w::128""",
    "tensormap": """83 replace tile global shared::cta b1024 b32 b64 global_address rank box_dim global_dim
        global_stride element_stride elemtype interleave_layout swizzle_mode fill_mode
        cp_fenceproxy tensormap::generic release cta cluster gpu sys sync aligned; 86 swizzle_atomicity""",
    "tex tld4": f"32 {_IMAGES} a?cube a?2dms base level grad [rgba]; 42 {_HALVES}",
    "suld sust sured": f"32 {_IMAGES} b p ca cg cs cv wb wt trap clamp zero {_REDUCTIONS}",
    "txq suq": """32 b32 width height depth channel_data_type channel_order normalized_coords filter_mode
        force_unnormalized_coords addr_mode_[012]; 41 array_size num_mipmap_levels num_samples; 42 memory_layout;
        43 level""",
    "istypep": "40 texref samplerref surfref",
    "bra call ret exit trap brkpt pmevent": "32 uni mask",
    "brx": "60 idx uni",
    "nanosleep": "63 u32",
    "alloca stacksave stackrestore": "73 u32 u64",
    "setmaxnreg": "80 inc dec sync aligned u32",
    "bar": "32 sync arrive red popc and or u32 pred; 60 warp; 78 cta",
    "barrier": f"60 sync arrive red popc and or u32 pred aligned; 78 cta cluster wait; 80 {_ORDERS}",
    "membar": "32 cta gl sys; 75 proxy alias; 80 async global shared::cta shared::cluster",
    "fence": f"""60 sc {_ORDERS} cta gpu sys; 75 proxy alias; 78 cluster; 80 async global {_CLUSTERS} mbarrier_init;
        83 tensormap::generic; 86 async::generic sync_restrict::shared::(cta|cluster)""",
    "shfl vote": "32 up down bfly idx all any uni ballot b32 pred; 60 sync",
    "match": "60 any all sync b32 b64",
    "activemask": "62 b32",
    "redux": "70 sync add min max and or xor [bsu]32; 86 f32 abs NaN",
    "elect": "80 sync",
    "griddepcontrol": "78 launch_dependents wait",
    "mbarrier": f"""70 init inval arrive arrive_drop noComplete test_wait pending_count shared b64; 71 parity;
        78 try_wait shared::cta; 80 expect_tx complete_tx {_ORDERS} cta cluster shared::cluster""",
    "clusterlaunchcontrol": f"""86 try_cancel async shared::cta {_COUNTED} multicast::cluster::all query_cancel
        is_canceled get_first_ctaid(::[xyz])? pred v4 b32 b128""",
    "wmma": """60 load store mma [abcd] sync row col f16 f32 global shared m16n16k16 satfinite; 61 m8n32k16 m32n8k16;
        63 aligned [su][48] s32 b1 xor popc m8n8k32 m8n8k128; 70 f64 bf16 tf32 r[nzmp] m8n8k4 m16n16k8; 71 and;
        78 shared::cta""",
    "mma": f"""64 {_MATRICES} m8n8k4; 65 m16n8k8 m8n8k16 m8n8k32 [su][48] s32 satfinite;
        70 m16n8k(4|16|32|64|128|256) m8n8k128 f64 bf16 tf32 b1 xor popc r[nzmp]; 71 and sp; 84 e4m3 e5m2;
        85 sp::ordered_metadata; 87 e3m2 e2m3 e2m1 ue8m0 ue4m3 block_scale scale_vec::[124]X
        kind::(f8f6f4|mxf8f6f4|mxf4|mxf4nvf4)""",
    "ldmatrix": f"65 sync aligned m8n8 x[124] trans shared b16; 78 shared::cta; 86 m16n16 m8n16 b8 {_PADDED}",
    "stmatrix movmatrix": "78 sync aligned m8n8 x[124] trans shared shared::cta b16; 86 m16n8 b8",
    "wgmma": rf"""80 mma_async fence commit_group wait_group {_MATRICES} m64n\d+k\d+ bf16 tf32 e4m3 e5m2 [su]8 s32
        satfinite b1 and popc; 82 sp""",
    "tcgen05": f"""86 alloc dealloc relinquish_alloc_permit ld st wait::ld wait::st cp shift down mma sp ws commit
        fence::(before|after)_thread_sync sync aligned cta_group::[12] shared::cta shared::cluster b32 b64
        (16x(64|128|256)|32x32|(4|128)x256|(32|64|128)x128)b 16x32bx2 x(1|2|4|8|16|32|64|128) (un)?pack::16b {_PADDED}
        warpx2::02_13 warpx2::01_23 warpx4 kind::(f16|tf32|f8f6f4|i8|mxf8f6f4|mxf4) block_scale scale_vec::[124]X ashift
        collector::(a|b[0-3])::(fill|use|lastuse|discard) mbarrier::arrive::one multicast::cluster;
        87 kind::mxf4nvf4; 88 block16 block32 red min max abs NaN [fsu]32""",
}


class Combination:
    """What came later than its qualifiers did.

    Each pattern of `qualifiers` must fit one qualifier or a run of them, or with a leading `!`, none. `operands` is
    looked for in the operands, whose spaces are gone. `sm` is the one processor that this holds for.
    """

    def __init__(self, version: int, names: str, qualifiers: str, operands: str = "", sm: int = 0) -> None:
        self.version = version
        self.names = names
        self.qualifiers = qualifiers
        self.operands = operands
        self.sm = sm


_FOUR_OPERANDS: Final = ",.*,.*,"

COMBINATIONS: Final = [
    Combination(43, "add sub mad", "cc [su]64"),
    Combination(43, "addc subc madc", "[su]64"),
    Combination(86, "add sub fma", "f32 b?f16"),
    Combination(40, "rsqrt", "ftz f64"),
    Combination(88, "min max", "f32", _FOUR_OPERANDS),
    Combination(65, "set", r"[su](16|32)\.f16(x2)?"),
    Combination(71, "cvt", r"f32\.bf16"),
    Combination(78, "cvt", r"f32\.bf16 ftz"),
    Combination(78, "cvt", "bf16 !f32"),
    Combination(78, "cvt", "tf32 rn|rz"),
    Combination(81, "cvt", "(e4m3|e5m2)x2", sm=89),
    Combination(81, "cvt", r"satfinite (b?f16(x2)?|tf32)\.f32"),
    Combination(86, "cvt", "satfinite tf32 rn|rz"),
    Combination(91, "cvt", r"e\dm\dx2\.bf16x2"),
    Combination(91, "cvt", r"(e2m1|e2m3|e3m2)x2\.f16x2"),
    Combination(80, "ld", "", r"\]\.unified"),
    Combination(84, "ld st atom", "sys b128"),
    Combination(88, "ld st", "v4 [bsuf]64"),
    Combination(91, "ld st", "volatile local"),
    Combination(87, "st red", "async mmio|release|global|gpu|sys"),
    Combination(90, "st", "bulk", r"\],(?!%rd\d|\d)"),  # a size that may have 32 bits
    Combination(50, "atom red", "f64"),
    Combination(63, "atom", "b16"),
    Combination(75, "cp", "ca|cg", rf"{_FOUR_OPERANDS}(?!%rd?\d|\d)"),  # a predicate in place of a size
    Combination(86, "cp", r"bulk shared::cta\.(.*\.)?global"),
    Combination(87, "tensormap", "elemtype", r",(1[3-5]|0[xX]0*[d-fD-F])U?$"),
    Combination(88, "tensormap", "swizzle_mode", r",(0[xX])?0*4U?$"),
    Combination(43, "tex", "grad a?cube"),
    Combination(43, "tld4", "a2d|a?cube"),
    Combination(43, "tex tld4", "!level|grad", r"\],"),  # an offset, or a depth to compare with
    Combination(43, "tex", "level", r"\],.*,"),
    Combination(43, "tex", "grad", r"\],\{[^}]*\},\{[^}]*\},"),
    Combination(71, "tex tld4", "", r"\|"),
    Combination(81, "sured", "min|max [bsu]64"),
    Combination(86, "fence", "acquire|release !mbarrier_init|tensormap::generic"),
    Combination(71, "mbarrier", "", "^_,"),
    Combination(78, "mbarrier", "arrive|arrive_drop !noComplete", r"\],"),
    Combination(86, "mbarrier", "relaxed arrive|arrive_drop|test_wait|try_wait"),
    Combination(78, "mma", "f64 !m8n8k4"),
    Combination(87, "mma", "e4m3|e5m2 f16"),
    Combination(87, "mma", "e4m3|e5m2 m16n8k16"),
    Combination(87, "mma", "e4m3|e5m2 m16n8k32 sp|sp::ordered_metadata"),
    Combination(91, "mma", "scale_vec::4X ue8m0"),
    Combination(84, "wgmma", "s8 u8"),
    Combination(88, "tcgen05", "block_scale !scale_vec::.X"),  # ptxas takes it for `.block32`
    # These are later than the manual, and are what ptxas 13.4 and libcu++ ask for.
    Combination(92, "add sub", "sat u32|[su]16x2"),
    Combination(92, "cvt", r"bf16x2\.e\dm\dx2"),
    Combination(92, "st", "async b128"),
    Combination(93, "mma", "e3m2|e2m3|e2m1 m16n8k16"),
    Combination(94, "fence", "alias acquire|release"),
    Combination(94, "atom red cp", "noftz f32"),
]

REGISTERS: Final = {
    name: version
    for version, names in [
        (40, " ".join([f"pm{number}_64" for number in range(8)])),
        (41, "total_smem_size dynamic_smem_size"),
        (50, "clock_hi"),
        (76, " ".join([f"reserved_smem_offset_{part}" for part in ("begin", "end", "cap", "0", "1")])),
        (78, "is_explicit_cluster clusterid nclusterid"),
        (78, "cluster_ctaid cluster_nctaid cluster_ctarank cluster_nctarank"),
        (80, "current_graph_exec"),
        (81, "aggr_smem_size"),
    ]
    for name in names.split()
}
