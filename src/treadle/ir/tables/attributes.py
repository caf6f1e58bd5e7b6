"""Every attribute that LLVM has: its number in bitcode, its argument, where it may stand, and on what."""

from __future__ import annotations

from typing import Final

from treadle.ir.types import VOID, Type
from treadle.ir.typing_rules import holds_floats


class AttributeKind:
    """One row.

    `argument` is "", "number", "type" or "text". `places` holds f (function), p (parameter) and r (result). `needs` is
    "", "pointer", "integer" or "float". `since` is the first LLVM that has it, and 0 for 7 or earlier.
    """

    def __init__(self, name: str, code: int, places: str, needs: str, argument: str, since: int) -> None:
        self.name = name
        self.code = code
        self.places = places
        self.needs = needs
        self.argument = argument
        self.since = since

    def describes(self, type: Type) -> bool:
        """Whether a parameter or a result of this type can have the attribute."""
        if self.needs == "pointer":
            return (type.scalar if self.name == "align" else type).is_pointer
        if self.needs == "integer":
            return (type.scalar if self.name == "range" else type).is_int
        return holds_floats(type) if self.needs == "float" else type is not VOID or self.name != "noundef"


# places, needs, argument, and then name:code or name:code:since for each
_FAMILIES: Final = [
    (
        "f", "", "",
        "alwaysinline:2 inlinehint:4 minsize:6 naked:7 nobuiltin:10 noduplicate:12 noimplicitfloat:13 noinline:14 "
        "nonlazybind:15 noredzone:16 noreturn:17 nounwind:18 optsize:19 returns_twice:23 ssp:26 sspreq:27 sspstrong:28 "
        "sanitize_address:30 sanitize_thread:31 sanitize_memory:32 builtin:35 cold:36 optnone:37 jumptable:40 "
        "convergent:43 safestack:44 argmemonly:45 norecurse:48 inaccessiblememonly:49 inaccessiblemem_or_argmemonly:50 "
        "speculatable:53 strictfp:54 sanitize_hwaddress:55 nocf_check:56 optforfuzzing:57 shadowcallstack:58 "
        "speculative_load_hardening:59:8 willreturn:61:9 nosync:63:9 sanitize_memtag:64:9 nomerge:66:11 "
        "null_pointer_is_valid:67:11 mustprogress:70:12 nocallback:71:12 hot:72:12 noprofile:73:12 "
        "nosanitize_coverage:76:13 disable_sanitizer_instrumentation:78:14 nosanitize_bounds:79:15 "
        "presplitcoroutine:83:15 fn_ret_thunk_extern:84:15 skipprofile:85:16 optdebug:88:18 "
        "coro_only_destroy_when_complete:90:18 sanitize_numerical_stability:93:19 hybrid_patchable:95:19 "
        "sanitize_realtime:96:20 sanitize_realtime_blocking:97:20 coro_elide_safe:98:20 nodivergencesource:100:20 "
        "sanitize_type:101:20 sanitize_alloc_token:104:22 nocreateundeforpoison:105:22",
    ),
    ("f", "", "text", "uwtable:33 allocsize:51 vscale_range:74:13 allockind:82:15 memory:86:16"),
    ("fp", "", "", "nofree:62:9"),
    ("fp", "pointer", "", "readnone:20 readonly:21 writeonly:52"),
    ("fp", "pointer", "type", "preallocated:65:11"),
    ("fpr", "", "number", "alignstack:25"),
    ("p", "", "", "returned:22 immarg:60:9 swiftself:46 swiftasync:75:13"),
    ("p", "integer", "", "allocalign:80:15"),
    (
        "p", "pointer", "",
        "nest:8 nocapture:11 swifterror:47 allocptr:81:15 writable:89:18 dead_on_unwind:91:18 dead_on_return:103:21",
    ),
    ("p", "pointer", "type", "byval:3 sret:29 inalloca:38 byref:69:12 elementtype:77:13"),
    ("p", "pointer", "text", "initializes:94:19 captures:102:21"),
    ("pr", "", "", "inreg:5 noundef:68:11"),
    ("pr", "integer", "", "signext:24 zeroext:34 noext:99:20"),
    ("pr", "integer", "text", "range:92:19"),
    ("pr", "float", "text", "nofpclass:87:17"),
    ("pr", "pointer", "", "noalias:9 nonnull:39"),
    ("pr", "pointer", "number", "align:1 dereferenceable:41 dereferenceable_or_null:42"),
]  # fmt: skip


def _kinds() -> dict[str, AttributeKind]:
    kinds: dict[str, AttributeKind] = {}
    for places, needs, argument, entries in _FAMILIES:
        for entry in entries.split():
            name, code, since = f"{entry}:0".split(":")[:3]
            kinds[name] = AttributeKind(name, int(code), places, needs, argument, int(since))
    return kinds


ATTRIBUTES: Final = _kinds()

NEWER_ADVICE: Final = ("flatten", "noipa", "nooutline")
"""Those of LLVM 23 that change nothing about what a program computes."""
