"""NVIDIA's intrinsics for `tcgen05`: tensor memory, and the products that are summed in it."""

from __future__ import annotations

from typing import Final

from treadle.ir.gpu.builtins import SYNCHRONISES
from treadle.ir.gpu.nvvm.core import BLACKWELL, FAMILY_100, ORDERS, Immediate, NvvmIntrinsic
from treadle.ir.intrinsics import Intrinsic

_NO_FAMILY: Final = "sm_100a sm_101a sm_103a sm_110a"
_INTEGER_PRODUCTS: Final = "sm_100a sm_101a sm_110a"


def _row(name: str, signature: str, ptx: str, only: str = BLACKWELL) -> NvvmIntrinsic:
    row = NvvmIntrinsic(f"tcgen05.{name}", signature, f"tcgen05.{ptx};", SYNCHRONISES, 100, 86)
    row.processors, row.takes_literals = only, "i16" not in signature and row.takes_literals
    return row


def _control() -> list[NvvmIntrinsic]:
    forms = [(f"wait.{how}", "", f"wait::{how}.sync.aligned") for how in ("ld", "st")]
    forms += [(f"fence.{when}.thread.sync", "", f"fence::{when}_thread_sync") for when in ("before", "after")]
    for number in (1, 2):
        end, group = f"cg{number}", f"cta_group::{number}"
        commit = f"commit.{group}.mbarrier::arrive::one"
        for name, space, word in (("", "", "p0"), (".shared", ".shared::cluster", "p3")):
            own = space.replace("cluster", "cta")
            forms.append((f"alloc{name}.{end}", f"{word} i32", f"alloc.{group}.sync.aligned{own}.b32 [$0], $1"))
            forms.append((f"commit{name}.{end}", word, f"{commit}{space}.b64 [$0]"))
            forms.append((f"commit.mc{name}.{end}", f"{word} i16", f"{commit}{space}.multicast::cluster.b64 [$0], $1"))
        forms.append((f"dealloc.{end}", "p6 i32", f"dealloc.{group}.sync.aligned.b32 $0, $1"))
        forms.append((f"relinq.alloc.permit.{end}", "", f"relinquish_alloc_permit.{group}.sync.aligned"))
    return [_row(name, f"void: {words}", ptx) for name, words, ptx in forms]


def _loads_and_stores() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for shape, registers in (("32x32b", 1), ("16x32bx2", 1), ("16x64b", 1), ("16x128b", 2), ("16x256b", 4)):
        split = int(shape == "16x32bx2")  # an argument says how far apart its halves lie
        place = "p6" + " #i64" * split
        for count in [1 << power for power in range(8) if registers << power <= 128]:
            form, lanes = f"{shape}.x{count}", count * registers
            word, data = ("i32", "{{${}}}") if lanes == 1 else (f"v{lanes}i32", "${}")
            load = f"ld.sync.aligned.{form}<{2 + split}?.pack::16b>.b32 {data.format(0)}, [$1]{', $2' * split}"
            store = f"st.sync.aligned.{form}<{2 + split}?.unpack::16b>.b32 [$0]{', $1' * split}"
            found.append(_row(f"ld.{form}", f"{word}: {place} #i1", load))
            found.append(_row(f"st.{form}", f"void: {place} {word} #i1", f"{store}, {data.format(1 + split)}"))
    return found


def _copies() -> list[NvvmIntrinsic]:
    found: list[NvvmIntrinsic] = []
    for number in (1, 2):
        end, group = f"cg{number}", f"cta_group::{number}"
        found.append(_row(f"shift.down.{end}", "void: p6", f"shift.{group}.down [$0]", _NO_FAMILY))
        for shape in "128x256b 4x256b 128x128b 64x128b.warpx2::02_13 64x128b.warpx2::01_23 32x128b.warpx4".split():
            for packing in ("", ".b6x16_p32", ".b4x16_p64"):
                name = f"cp.{shape.replace('.', '_').replace('::', '_')}{packing}.{end}"
                found.append(_row(name, "void: p6 i64", f"cp.{group}.{shape}{packing and '.b8x16'}{packing} [$0], $1"))
    return found


class _Product:
    """Gathers a product's arguments in LLVM's order, which is not PTX's. Each method gives one's text in a template."""

    def __init__(self, source: str, sparse: str) -> None:
        self.words: list[str] = []
        self.immediates: list[Immediate] = []
        matrices = [self.operand("p6"), self.operand("p6" if source == "tensor" else "i64"), self.operand("i64")]
        descriptor = self.operand("i32")
        self.adds = self.operand("i1")  # whether D is an input too
        self.start = ", ".join([*matrices, *([self.operand("p6")] if sparse else []), descriptor])

    def operand(self, word: str) -> str:
        self.words.append(word)
        return f"[${len(self.words) - 1}]" if word == "p6" else f"${len(self.words) - 1}"

    def constant(self, word: str, values: range) -> str:
        self.immediates.append(Immediate(len(self.words), values))
        return self.operand(word)

    def choice(self, texts: list[str]) -> str:
        return f"<{self.constant('#i32', range(len(texts)))[1:]}={'|'.join(texts)}>"

    def kind(self, is_scaled: bool) -> str:
        if is_scaled:
            return self.choice(["f16", "tf32"])
        at = len(self.words)
        self.immediates += [Immediate(at, range(3)), Immediate(at, range(3, 4), 0, _INTEGER_PRODUCTS)]
        self.words.append("#i32")
        return f"<{at}=f16|tf32|f8f6f4|i8>"

    def group(self) -> str:
        return self.constant("#i32", range(1, 3))

    def reuse(self, shifts: bool = False) -> str:
        return self.choice(["discard", "lastuse"] if shifts else ["discard", "lastuse", "fill", "use"])

    def row(self, name: str, qualifiers: str, rest: str, only: str = BLACKWELL) -> NvvmIntrinsic:
        row = _row(f"mma{name}", f"void: {' '.join(self.words)}", f"mma{qualifiers} {self.start}, {rest}", only)
        row.effects, row.immediates = ORDERS, self.immediates  # one thread starts it, for the whole block
        return row


def _plain_product(source: str, sparse: str, scaled: str, masked_group: int, shift: str) -> NvvmIntrinsic:
    """With a mask of the lanes to leave alone, the group is in the name, as it gives the mask's length."""
    made, name = _Product(source, sparse), f"{sparse}.{source}{scaled}"
    rest = f"{made.adds}, {made.constant('#i64', range(16))}" if scaled else made.adds
    if masked_group:
        name, rest = (
            f"{name}.disable_output_lane.cg{masked_group}",
            f"{made.operand(f'v{4 * masked_group}i32')}, {rest}",
        )
    kind = made.kind(bool(scaled))
    group = str(masked_group) if masked_group else made.group()
    qualifiers = f"{sparse}.cta_group::{group}.kind::{kind}{shift}.collector::a::{made.reuse(bool(shift))}"
    return made.row(name + shift, qualifiers, rest, FAMILY_100 if scaled else BLACKWELL)


def _block_scaled_product(source: str, sparse: str, kind: str, block: str) -> NvvmIntrinsic:
    made, only = _Product(source, sparse), _NO_FAMILY if sparse and kind != "mxf8f6f4" else BLACKWELL
    rest = f"{made.operand('p6')}, {made.operand('p6')}, {made.adds}"
    qualifiers = f"{sparse}.cta_group::{made.group()}.kind::{kind}.block_scale{block}.collector::a::{made.reuse()}"
    row = made.row(f"{sparse}.{source}.{kind}.block_scale{block}", qualifiers, rest, only)
    row.version = 88  # even with no size of block, as ptxas then takes it to be `.block32`
    return row


def _stationary_product(source: str, sparse: str, masked: str) -> NvvmIntrinsic:
    made = _Product(source, sparse)
    rest = f"{made.adds}, {made.operand('i64')}" if masked else made.adds
    kind, buffer = made.kind(False), made.constant("#i32", range(4))
    qualifiers = f".ws{sparse}.cta_group::1.kind::{kind}.collector::b{buffer}::{made.reuse()}"
    return made.row(f".ws{sparse}.{source}{masked}", qualifiers, rest)


def _products(source: str, sparse: str) -> list[NvvmIntrinsic]:
    """`source` is the memory that holds A."""
    found = [_stationary_product(source, sparse, masked) for masked in ("", ".zero_col_mask")]
    for kind in ("mxf8f6f4", "mxf4", "mxf4nvf4"):
        for block in (".block16" if kind == "mxf4nvf4" else "", ".block32"):
            found.append(_block_scaled_product(source, sparse, kind, block))
    for scaled in ("", ".scale_d"):
        for shift in ["", ".ashift"] if source == "tensor" else [""]:
            found += [_plain_product(source, sparse, scaled, group, shift) for group in range(3)]
    return found


def rows() -> list[Intrinsic]:
    products = [row for source in ("shared", "tensor") for sparse in ("", ".sp") for row in _products(source, sparse)]
    return [*_control(), *_loads_and_stores(), *_copies(), *products]
