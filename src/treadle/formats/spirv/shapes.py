"""Which instructions may be calls in IR, and what types those take, so that neither direction passes on nonsense.

A shape is a pattern for "result:operands", with a letter for each type: `i`, `f` and `b` for an integer, a float and a
bool, and capitals for vectors of them; `p` a pointer, `m` an image, `h` another handle, `a` an aggregate, `v` void.
"""

from __future__ import annotations

import re
from typing import Final

from treadle.formats.spirv import handles
from treadle.formats.spirv.builtins import PAIRS, Builtin, row_of
from treadle.ir.types import I1, VOID, Type

_NUMBER: Final = "[iIfF]"
_DATA: Final = "[iIfFbB]"
# The first pattern that fits an instruction's name gives its shape.
_SHAPES: Final = [
    ("BuiltIn.*", "[iI]:|i:i"),
    ("ocl_printf", "i:p[iIfFp]*"),
    ("ocl_vload.*", f"{_NUMBER}:ipi?"),
    ("ocl_vstore.*", f"v:{_NUMBER}ipi?"),
    ("ocl_prefetch", "v:pi"),
    ("ocl_(fast_)?(length|distance)", "f:(ff?|FF?)"),
    ("ocl_.*", "[if]:[if]+p?|[IF]:[IF]+p?"),
    ("ConvertFTo[US]", "i:f|I:F"),
    ("Convert[US]ToF", "f:i|F:I"),
    ("[US]Convert|SatConvert.*|BitCount|BitReverse", "i:i|I:I"),
    ("FConvert", "f:f|F:F"),
    ("F(Add|Sub|Mul|Div|Rem|Mod)", "f:ff|F:FF"),
    ("BitField.*", "i:i+|I:I+ii"),
    ("Is(Nan|Inf|Finite|Normal)|SignBitSet|LessOrGreater|(O|Uno)rdered|F(O|Uno)rd.*", "b:ff?|B:FF?"),
    ("Any|All", "b:B"),
    ("Dot", "f:FF"),
    ("(S|U|SU)Dot.*", "i:(ii|II)i*"),
    ("IAddCarry|ISubBorrow|[US]MulExtended", "a:(ii|II)"),
    ("AssumeTrueKHR", "v:b"),
    ("ExpectKHR", "[iIbB]:[iIbB]+"),
    ("Load", "[^v]:pi*"),
    ("Store", "v:p[^v]i*"),
    ("Ptr(Equal|NotEqual|Diff)", "[bi]:pp"),
    ("GenericCastToPtr.*|PtrCastToGeneric", "p:pi?"),
    ("GenericPtrMemSemantics", "i:p"),
    ("(Control|Memory)Barrier", "v:i+"),
    ("AtomicFlag.*", "[bv]:pii"),
    ("AtomicStore", "v:pii[if]"),
    ("AtomicLoad|AtomicExchange", "i:piii?|f:piif?"),
    ("AtomicF.*", "f:piif"),
    ("Atomic.*", "i:pi+"),
    ("SampledImage", "h:mh"),
    ("Image", "m:h"),
    ("ImageSampleExplicitLod", f"[IF]:h{_NUMBER}i{_NUMBER}+"),
    ("ImageRead", f"{_NUMBER}:m{_NUMBER}(i{_NUMBER}*)?"),
    ("ImageWrite", f"v:m{_NUMBER}{_NUMBER}(i{_NUMBER}*)?"),
    ("ImageQuery(Format|Order|Size|SizeLod|Levels|Samples)", "[iI]:mi?"),
    ("GroupAsyncCopy", "h:ippiih"),
    ("GroupWaitEvents", "v:iip"),
    ("Group(NonUniform)?(All|Any|Elect)", "b:ib?"),
    ("GroupNonUniformBallot", "I:ib"),
    ("Group(NonUniform)?Logical.*", "b:iibi?|B:iiBi?"),
    (".*Pipe.*|IsValid.*|.*Event.*|Enqueue.*|Get.*|BuildNDRange|.*NamedBarrier.*", "[^f]:[iphab]*"),
    ("Group(?!Decorate|Member).*", f"{_DATA}:i{_DATA}+"),
]
_FOUND: Final[dict[str, re.Pattern[str] | None]] = {}


def _shape(name: str) -> re.Pattern[str] | None:
    if name not in _FOUND:
        shape = next((shape for names, shape in _SHAPES if re.fullmatch(names, name)), None)
        _FOUND[name] = None if shape is None or name.startswith(("Type", "Constant")) else re.compile(shape)
    return _FOUND[name]


def _letter(type: Type) -> str:
    if type.scalar.bits:
        letter = "b" if type.scalar is I1 else "i" if type.scalar.is_int else "f"
        return letter.upper() if type.is_vector else letter
    kind = handles.kind_of(type)
    if kind:
        return "m" if kind == "Image" else "h"
    return "p" if type.is_pointer else "v" if type is VOID else "a" if type.is_aggregate else "?"


def is_callable(name: str) -> bool:
    return _shape(name) is not None


def fits(it: Builtin) -> bool:
    shape, row = _shape(it.name), row_of(it.name)
    if shape is None or row is None or len(it.operands) < row.least:
        return False
    if it.name in PAIRS and not all(it.type.fields == [each.type, each.type] for each in it.operands):
        return False
    if row.table == "Op" and row.has_type == (it.type is VOID):
        return False
    return shape.fullmatch(_letter(it.type) + ":" + "".join([_letter(each.type) for each in it.operands])) is not None
