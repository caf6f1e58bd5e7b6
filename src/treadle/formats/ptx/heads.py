"""What a launch must know of PTX that goes to a driver as it is. The driver judges the text, so nothing is refused."""

from __future__ import annotations

import contextlib
from typing import Final

from treadle.errors import TreadleError
from treadle.formats.ptx.declarations import Declaration, Signature
from treadle.formats.ptx.outline import Definition, definitions
from treadle.formats.ptx.syntax import SPACES, TYPES, VECTORS, read_count
from treadle.formats.ptx.tokens import Tokens, is_name
from treadle.ir.attributes import STRING
from treadle.ir.builder import Builder
from treadle.ir.gpu.launches import BLOCKS_ARE_CLUSTERS
from treadle.ir.metadata import Location, Source
from treadle.ir.module import Module
from treadle.ir.types import I64

_BOUNDS: Final = {
    ".maxntid": "nvvm.maxntid", ".reqntid": "nvvm.reqntid", ".reqnctapercluster": "nvvm.cluster_dim",
    ".maxclusterrank": "nvvm.maxclusterrank", ".blocksareclusters": BLOCKS_ARE_CLUSTERS,
}  # fmt: skip


def parse_kernel_heads(text: str, name: str) -> Module:
    """A module of the kernels alone, each with its parameters and bounds, and a body that does nothing."""
    tokens, module = Tokens(text, name), Module(name)
    is_wide = ".address_size" in tokens.words and tokens.words[tokens.words.index(".address_size") + 1] == "64"
    module.set_target("nvptx64-nvidia-cuda" if is_wide else "nvptx-nvidia-cuda")
    for each in definitions(tokens.words):
        if each.is_kernel and each.name not in module.symbols:
            signature = Signature([], [loose_declaration(words) for words in each.parameters], True)
            type, attributes = signature.type_in(module), signature.attributes_in(module)
            kernel = module.add_function(each.name, type.element, type.fields)
            for key, numbers in _bounds(each).items():
                attributes = attributes.with_function(attributes.function.adding(STRING + key, numbers))
            kernel.attributes = signature.with_untyped(attributes, tokens.words, each.body)
            kernel.convention, kernel.loc = "ptx_kernel", Location(Source(name), tokens.line(each.at))
            Builder(kernel.add_block()).ret()
    return module


def _count(words: list[str]) -> int:
    """The number at the start of these words, or 0."""
    with contextlib.suppress(TreadleError):
        return read_count(Tokens(" ".join(words), ""))
    return 0


def loose_declaration(words: list[str]) -> Declaration:
    """Qualifiers that are not known are passed over. One with no type, such as a `.texref`, is a handle of 64 bits."""
    found = Declaration(0, "param", I64)
    for at, word in enumerate(words):
        qualifier = word[1:] if word.startswith(".") else ""
        if qualifier in TYPES:
            found.element, found.spelt = TYPES[qualifier], qualifier
        elif qualifier in VECTORS:
            found.lanes = VECTORS[qualifier]
        elif qualifier in SPACES and ".ptr" in words[:at]:
            found.pointee = SPACES[qualifier]
        elif qualifier == "align" and ".ptr" not in words[:at]:
            found.given_align = _count(words[at + 1 : at + 2])
        elif word == "[":
            found.dimensions.append(_count(words[at + 1 :]))
        elif is_name(word) and not found.name:
            found.name = word
    return found


def _bounds(kernel: Definition) -> dict[str, str]:
    found = {"nvvm.cluster_dim": "0"} if ".explicitcluster" in kernel.directives else {}
    for directive in " ".join(kernel.directives).split(".")[1:]:
        word, _, numbers = directive.partition(" ")
        if "." + word in _BOUNDS:
            counts = [_count([each]) for each in numbers.split(",") if each.strip()]
            found[_BOUNDS["." + word]] = ",".join(map(str, counts))
    return found
