"""OpenCL C's builtins and the SPIR-V instructions that they are. Both directions take the first row that serves.

`forms.py` explains the signatures.
"""

from __future__ import annotations

from typing import Final

from treadle.formats.spirv import spaces
from treadle.formats.spirv.builtins import ROUNDINGS
from treadle.formats.spirv.opencl import forms, images, synchronisation
from treadle.formats.spirv.opencl.forms import Entry, Form
from treadle.formats.spirv.spaces import SUBGROUP, WORKGROUP
from treadle.ir import opcodes as op
from treadle.ir.gpu.opencl import ESTIMATED

_PLAIN: Final = Form()
_SYNONYM: Final = forms.Synonym()
_EACH_LANE: Final = forms.EachLane()
_GROUPS: Final = {"work_group": WORKGROUP, "sub_group": SUBGROUP}
_GROUP_OPERATIONS: Final = {"reduce": 0, "scan_inclusive": 1, "scan_exclusive": 2}
_CLUSTERED: Final = 3

# OpenCL.std has these under the same names.
_LIBRARY: Final = {
    "f:f": "acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erfc erf exp exp2 exp10 "
    "expm1 fabs floor lgamma log log2 log10 log1p logb rint round rsqrt sin sinh sinpi sqrt tan tanh tanpi tgamma "
    "trunc degrees radians sign length normalize fast_length fast_normalize",
    "f:ff": "atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr remainder step cross "
    "distance fast_distance",
    "f:fff": "fma mad mix smoothstep",
    "f:fp": "fract frexp lgamma_r modf sincos",
    "f:fi": "ldexp pown rootn",
    "f:ffp": "remquo",
    "i:f": "ilogb",
    "f:j": "nan",
    "i:i": "clz ctz popcount",
    "i:ii": "rotate",
    "x:xxx": "bitselect",
    "x:xxi": "select",
    "x:xj": "shuffle",
    "x:xxj": "shuffle2",
    "v:kj": "prefetch",
}
_APPROXIMATE: Final = {"f:f": " ".join([*ESTIMATED, "recip"]), "f:ff": "divide powr"}
# It has these twice, with "s_" and "u_" in front. `?` stands for s or u.
_BY_SIGN: Final = {
    "i:?": "abs",
    "i:??": "abs_diff add_sat sub_sat hadd rhadd max min mul_hi mul24",
    "i:???": "clamp mad_hi mad_sat mad24",
    "i:?j": "upsample",
}
# name=instruction
_SIMPLE: Final = {
    "f:ff": "dot=Dot",
    "i:i": "popcount=BitCount",
    "t:f": "isnan=IsNan isinf=IsInf isfinite=IsFinite isnormal=IsNormal signbit=SignBitSet",
    "t:ff": "isequal=FOrdEqual isnotequal=FUnordNotEqual isgreater=FOrdGreaterThan isless=FOrdLessThan "
    "isgreaterequal=FOrdGreaterThanEqual islessequal=FOrdLessThanEqual islessgreater=FOrdNotEqual "
    "islessgreater=LessOrGreater isordered=Ordered isunordered=Unordered",
    "j:": "get_work_dim=BuiltInWorkDim get_global_linear_id=BuiltInGlobalLinearId get_sub_group_id=BuiltInSubgroupId "
    "get_local_linear_id=BuiltInLocalInvocationIndex get_sub_group_size=BuiltInSubgroupSize "
    "get_max_sub_group_size=BuiltInSubgroupMaxSize get_num_sub_groups=BuiltInNumSubgroups "
    "get_enqueued_num_sub_groups=BuiltInNumEnqueuedSubgroups get_sub_group_local_id=BuiltInSubgroupLocalInvocationId "
    "get_sub_group_eq_mask=BuiltInSubgroupEqMask get_sub_group_ge_mask=BuiltInSubgroupGeMask "
    "get_sub_group_gt_mask=BuiltInSubgroupGtMask get_sub_group_le_mask=BuiltInSubgroupLeMask "
    "get_sub_group_lt_mask=BuiltInSubgroupLtMask",
    "i:h": "get_image_num_mip_levels=ImageQueryLevels get_image_num_samples=ImageQuerySamples",
    "h:": "create_user_event=CreateUserEvent get_default_queue=GetDefaultQueue",
    "v:h": "retain_event=RetainEvent release_event=ReleaseEvent",
    "b:h": "is_valid_event=IsValidEvent is_valid_reserve_id=IsValidReserveId",
    "v:hi": "set_user_event_status=SetUserEventStatus",
    "v:hio": "capture_event_profiling_info=CaptureEventProfilingInfo",
    "i:hjkp": "enqueue_marker=EnqueueMarker",
    "i:rpii": "__read_pipe_2=ReadPipe",
    "i:wpii": "__write_pipe_2=WritePipe",
    "i:rhipii": "__read_pipe_4=ReservedReadPipe",
    "i:whipii": "__write_pipe_4=ReservedWritePipe",
    "i:rii": "__get_pipe_num_packets_ro=GetNumPipePackets __get_pipe_max_packets_ro=GetMaxPipePackets",
    "i:wii": "__get_pipe_num_packets_wo=GetNumPipePackets __get_pipe_max_packets_wo=GetMaxPipePackets",
}
# "sub_group_" and the name, "GroupNonUniform" and the instruction
_NON_UNIFORM: Final = {
    "t:": "elect=Elect",
    "t:t": "non_uniform_all=All non_uniform_any=Any",
    "t:x": "non_uniform_all_equal=AllEqual",
    "y:yj": "non_uniform_broadcast=Broadcast",
    "y:y": "broadcast_first=BroadcastFirst",
    "j:t": "ballot=Ballot",
    "t:j": "inverse_ballot=InverseBallot",
    "t:jj": "ballot_bit_extract=BallotBitExtract",
    "j:j": "ballot_find_lsb=BallotFindLSB ballot_find_msb=BallotFindMSB",
    "x:xj": "shuffle=Shuffle shuffle_xor=ShuffleXor shuffle_up=ShuffleUp shuffle_down=ShuffleDown",
    "x:xi": "rotate=RotateKHR",
    "x:xij": "clustered_rotate=RotateKHR",
}
# What groups combine and atomics apply, by the letter of the data.
_COMBINED: Final = {
    "i": "add=IAdd",
    "s": "min=SMin max=SMax",
    "u": "min=UMin max=UMax",
    "f": "add=FAdd min=FMin max=FMax",
}
_COMBINED_LATER: Final = {
    "i": "mul=IMul and=BitwiseAnd or=BitwiseOr xor=BitwiseXor",
    "f": "mul=FMul",
    "t": "logical_and=LogicalAnd logical_or=LogicalOr logical_xor=LogicalXor",
}
_APPLIED: Final = {
    "i": "add=IAdd sub=ISub and=And or=Or xor=Xor", "s": "min=SMin max=SMax", "u": "min=UMin max=UMax",
    "f": "add=FAddEXT min=FMinEXT max=FMaxEXT",
}  # fmt: skip
_CONVERSIONS: Final = {
    "s:f": "ConvertFToS", "u:f": "ConvertFToU", "f:s": "ConvertSToF", "f:u": "ConvertUToF", "f:f": "FConvert",
    "s:s": "SConvert", "u:u": "UConvert", "u:s": "SatConvertSToU", "s:u": "SatConvertUToS",
}  # fmt: skip


def _entries(groups: dict[str, str]) -> list[tuple[str, str, str]]:
    """(key, name, instruction) for each word. A word with no `=` is both."""
    found: list[tuple[str, str, str]] = []
    for key, words in groups.items():
        for word in words.split():
            name, _, instruction = word.partition("=")
            found.append((key, name, instruction or name))
    return found


class Catalogue:
    def __init__(self) -> None:
        self.by_name: dict[str, list[Entry]] = {}
        self.by_instruction: dict[str, list[Entry]] = {}
        self._arithmetic()
        self._work_items()
        self._vectors_in_memory()
        self._reservations("_", "", [])
        self._groups()
        self._atomics()
        self._images()

    def _add(
        self, name: str, instruction: str, signature: str, form: Form = _PLAIN, before: list[int] | None = None,
        after: list[int] | None = None, lanes: int = 0,
    ) -> None:  # fmt: skip
        row = Entry(name, instruction, signature, form, before or [], after or [], lanes)
        self.by_name.setdefault(name, []).append(row)
        self.by_instruction.setdefault(instruction, []).append(row)

    def _arithmetic(self) -> None:
        for signature, name, _ in _entries(_LIBRARY):
            self._add(name, "ocl_" + name, signature, _EACH_LANE)
        for signature, name, _ in _entries(_APPROXIMATE):
            for prefix in ("half_", "native_"):
                self._add(prefix + name, "ocl_" + prefix + name, signature)
        for signature, name, _ in _entries(_BY_SIGN):
            for sign in "su":
                self._add(name, f"ocl_{sign}_{name}", signature.replace("?", sign), _EACH_LANE)
        self._add("clamp", "ocl_fclamp", "f:fff", _EACH_LANE)
        for name in ("max", "min"):
            self._add(name, f"ocl_f{name}", "f:ff", _EACH_LANE)
            self._add(name, f"ocl_f{name}_common", "f:ff")
        self._add("dot", "FMul", "f:ff", _SYNONYM, lanes=1)
        for signature, name, instruction in _entries(_SIMPLE):
            self._add(name, instruction, signature)
        self._add("any", "Any", "i:i", forms.SignBits())
        self._add("all", "All", "i:i", forms.SignBits())
        for signature, instruction in _CONVERSIONS.items():
            self._add("convert", instruction, signature, forms.Conversion())
        for signs, instruction in (("ss", "SDot"), ("uu", "UDot"), ("su", "SUDot"), ("us", "SUDot")):
            form = forms.Swapped() if signs == "us" else _SYNONYM
            packed = f"_4x8packed_{signs}_{'uint' if signs == 'uu' else 'int'}"
            for name, suffix, more in (("dot", "", ""), ("dot_acc_sat", "AccSat", "i")):
                self._add(name, instruction + suffix, f"i:{signs}{more}", form)
                self._add(name + packed, instruction + suffix, f"i:ii{more}", form, after=[0])
        self._add("printf", "ocl_printf", "i:p*", forms.Printf())

    def _work_items(self) -> None:
        outside = {
            "0": "global_id=GlobalInvocationId local_id=LocalInvocationId group_id=WorkgroupId "
            "global_offset=GlobalOffset",
            "1": "global_size=GlobalSize local_size=WorkgroupSize enqueued_local_size=EnqueuedWorkgroupSize "
            "num_groups=NumWorkgroups",
        }
        for number, name, variable in _entries(outside):
            self._add("get_" + name, "BuiltIn" + variable, "j:j", forms.Axis(int(number)))
        for name, storage in (("global", 5), ("local", 4), ("private", 7)):
            self._add("__to_" + name, "GenericCastToPtrExplicit", "p:p", after=[storage])
        self._add("get_fence", "GenericPtrMemSemantics", "j:O", forms.Adjusted(op.LSHR, op.SHL, 8))

    def _vectors_in_memory(self) -> None:
        self._add("vload_half", "ocl_vload_half", "f:jk")
        self._add("vloada_half", "ocl_vload_half", "f:jk")
        stores = [("vstore_half", "ocl_vstore_half", 1), ("vstorea_half", "ocl_vstore_half", 1)]
        for lanes in (2, 3, 4, 8, 16):
            self._add(f"vstore{lanes}", "ocl_vstoren", "v:xjp", lanes=lanes)
            for stem in ("vload", "vload_half", "vloada_half"):
                self._add(f"{stem}{lanes}", f"ocl_{stem}n", "x:jk", after=[lanes])
            stores += [(f"{stem}{lanes}", f"ocl_{stem}n", lanes) for stem in ("vstore_half", "vstorea_half")]
        for name, instruction, lanes in stores:
            self._add(name, instruction, "v:fjp", lanes=lanes)
            for number, rounding in enumerate(ROUNDINGS):
                self._add(f"{name}_{rounding}", instruction + "_r", "v:fjp", after=[number], lanes=lanes)

    def _groups(self) -> None:
        barrier = synchronisation.Barrier()
        self._add("barrier", "ControlBarrier", "v:j", barrier, [WORKGROUP])
        for group, scope in _GROUPS.items():
            self._add(f"{group}_barrier", "ControlBarrier", "v:j", barrier, [scope])
            self._add(f"{group}_barrier", "ControlBarrier", "v:ji", barrier, [scope])
            self._reservations("__" + group, "Group", [scope])
            self._add(f"{group}_all", "GroupAll", "t:t", before=[scope])
            self._add(f"{group}_any", "GroupAny", "t:t", before=[scope])
            self._add(f"{group}_broadcast", "GroupBroadcast", "y:yj", forms.OneCoordinate(), [scope])
            for how, number in _GROUP_OPERATIONS.items():
                for data, name, instruction in _entries(_COMBINED):
                    self._add(f"{group}_{how}_{name}", "Group" + instruction, f"{data}:{data}", before=[scope, number])
                for data, name, instruction in _entries(_COMBINED_LATER):
                    self._add(
                        f"{group}_{how}_{name}", f"Group{instruction}KHR", f"{data}:{data}", before=[scope, number]
                    )
        for signature in ("y:yjj", "y:yjjj"):
            self._add("work_group_broadcast", "GroupBroadcast", signature, forms.Coordinates(), [WORKGROUP])
        self._add("async_work_group_strided_copy", "GroupAsyncCopy", "h:PKjjh", before=[WORKGROUP])
        self._add("async_work_group_copy", "GroupAsyncCopy", "h:PKjh", forms.UnitStride(), [WORKGROUP])
        self._add("wait_group_events", "GroupWaitEvents", "v:ip", before=[WORKGROUP])
        self._non_uniform_groups()

    def _reservations(self, prefix: str, stem: str, before: list[int]) -> None:
        """Of a pipe's packets, by one work-item or by a group."""
        for way, verb in (("read", "Read"), ("write", "Write")):
            self._add(
                f"{prefix}_reserve_{way}_pipe", f"{stem}Reserve{verb}PipePackets", f"h:{way[0]}iii", before=before
            )
            self._add(f"{prefix}_commit_{way}_pipe", f"{stem}Commit{verb}Pipe", f"v:{way[0]}hii", before=before)

    def _non_uniform_groups(self) -> None:
        for signature, name, instruction in _entries(_NON_UNIFORM):
            self._add("sub_group_" + name, "GroupNonUniform" + instruction, signature, before=[SUBGROUP])
        for number, name in enumerate(["bit_count", "inclusive_scan", "exclusive_scan"]):
            self._add("sub_group_ballot_" + name, "GroupNonUniformBallotBitCount", "j:j", before=[SUBGROUP, number])
        for data, name, stem in _entries(_COMBINED) + _entries(_COMBINED_LATER):
            instruction, signature = "GroupNonUniform" + stem, f"{data}:{data}"
            for how, number in _GROUP_OPERATIONS.items():
                self._add(f"sub_group_non_uniform_{how}_{name}", instruction, signature, before=[SUBGROUP, number])
            self._add(f"sub_group_clustered_reduce_{name}", instruction, signature + "j", before=[SUBGROUP, _CLUSTERED])

    def _atomics(self) -> None:
        old, new, fence = synchronisation.OldAtomic(), synchronisation.Atomic(), synchronisation.Fence()
        for name, order in (("", spaces.ACQUIRE_RELEASE), ("read_", spaces.ACQUIRE), ("write_", spaces.RELEASE)):
            self._add(name + "mem_fence", "MemoryBarrier", "v:j", fence, after=[order])
        self._add("atomic_work_item_fence", "MemoryBarrier", "v:jii", fence)
        for prefix in ("atomic_", "atom_"):
            self._add(prefix + "inc", "AtomicIIncrement", "i:p", old)
            self._add(prefix + "dec", "AtomicIDecrement", "i:p", old)
            self._add(prefix + "xchg", "AtomicExchange", "x:px", old)
            self._add(prefix + "cmpxchg", "AtomicCompareExchange", "i:pii", old)
            for data, name, instruction in _entries(_APPLIED):
                if data != "f":
                    self._add(prefix + name, "Atomic" + instruction, f"{data}:p{data}", old)
        for data, name, instruction in _entries(_APPLIED):
            self._add("atomic_fetch_" + name, "Atomic" + instruction, f"{data}:p{data}*", new)
        self._add("atomic_load", "AtomicLoad", "x:p*", new)
        self._add("atomic_store", "AtomicStore", "v:px*", new)
        self._add("atomic_exchange", "AtomicExchange", "x:px*", new)
        self._add("atomic_compare_exchange_strong", "AtomicCompareExchange", "b:ppx*", new)
        self._add("atomic_compare_exchange_weak", "AtomicCompareExchange", "b:ppx*", new)
        self._add("atomic_flag_test_and_set", "AtomicFlagTestAndSet", "b:p*", new)
        self._add("atomic_flag_clear", "AtomicFlagClear", "v:p*", new)
        self._add("atomic_init", "Store", "v:px", synchronisation.Initialisation())

    def _images(self) -> None:
        for texel in ("f", "h", "i", "ui"):
            self._add("read_image" + texel, "ImageSampleExplicitLod", "x:hhx*", images.Sample())
            self._add("read_image" + texel, "ImageRead", "x:hi*", images.Texel())
            self._add("write_image" + texel, "ImageWrite", "v:hix*", images.Texel())
        for name, lane in (("width", 0), ("height", 1), ("depth", 2), ("dim", 3), ("array_size", -1)):
            for instruction in ("ImageQuerySizeLod", "ImageQuerySize"):
                self._add("get_image_" + name, instruction, "i:h", images.Size(lane))
        self._add("get_image_channel_order", "ImageQueryOrder", "i:h", forms.Adjusted(op.ADD, op.SUB, 0x10B0))
        self._add("get_image_channel_data_type", "ImageQueryFormat", "i:h", forms.Adjusted(op.ADD, op.SUB, 0x10D0))


CATALOGUE: Final = Catalogue()
