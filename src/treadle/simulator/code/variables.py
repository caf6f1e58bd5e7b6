"""Gives a module's variables and functions their addresses, and the variables their first contents."""

from __future__ import annotations

import re
from typing import Final

import numpy as np

from treadle.errors import LaunchError, LimitError, LinkError, UnsupportedError
from treadle.ir.constants import Undef
from treadle.ir.gpu import spaces
from treadle.ir.limits import MAX_OBJECT_BYTES
from treadle.ir.memory_image import Image
from treadle.ir.module import GlobalValue, GlobalVariable, Module
from treadle.simulator.state.regions import FUNCTIONS_START, AddressSpace, Region, base_of

_DYNAMIC_BYTES: Final = 1 << 20  # of addresses: more than a launch may ask for


def readable_name(name: str) -> str:
    """The last part of a C++ static local's mangled name, or the name as it is."""
    for match in re.finditer(r"(?<=E)(\d+)", name) if name.startswith("_ZZ") else []:
        end = match.end() + int(match[1])
        if re.fullmatch(r"(_\d+|__\d+_)?(_\$_\d+|\.\d+)?", name[end:]) and end <= len(name):
            return name[match.end() : end]
    return name


class Variables:
    """All the memory of a kernel but its buffers. Global variables and the heap last from launch to launch."""

    def __init__(self, module: Module, stack_bytes: int) -> None:
        self.layout = module.layout
        self.addresses = AddressSpace(module.layout.pointer_bits())
        self.stack = self.addresses.add("the stack", spaces.LOCAL, stack_bytes, 1 << 16)
        self.dynamic = self.addresses.add("dynamic shared memory", spaces.SHARED, _DYNAMIC_BYTES, 1 << 16)
        self.flat: dict[GlobalValue, int] = {}
        for number, function in enumerate(module.functions()):
            self.flat[function] = FUNCTIONS_START + 16 * number
        needed = [variable for variable in module.variables() if variable.uses or variable.initializer]
        # A weak variable that nothing defines is at null. clang's threadIdx is one, and is passed but never read.
        self.flat |= {each: base_of(each.type.space) for each in needed if each.linkage == "extern_weak"}
        regions = {variable: self._place(variable) for variable in needed if variable not in self.flat}
        self._named = {variable.name: region for variable, region in regions.items() if not base_of(region.space)}
        for variable, region in regions.items():
            self.flat[variable] = region.start
        for variable, region in regions.items():
            self._initialise(variable, region)

    def _place(self, variable: GlobalVariable) -> Region:
        space, name = variable.type.space, readable_name(variable.name) or "without a name"
        if variable.is_declaration and space == spaces.SHARED:
            self.dynamic.label = f"the dynamic shared array {name}"
            return self.dynamic
        if variable.is_declaration:
            raise LinkError(f"the variable {variable.name} has no definition", variable.loc.place())
        size = self.layout.size_of(variable.value_type)
        if size > MAX_OBJECT_BYTES:
            raise LimitError(f"{variable} is past the limit of {MAX_OBJECT_BYTES} bytes", variable.loc.place())
        space = space if space in self.addresses.arenas else spaces.GLOBAL
        return self.addresses.add(f"the {spaces.NAMES[space]} variable {name}", space, size, variable.align)

    def _initialise(self, variable: GlobalVariable, region: Region) -> None:
        contents = variable.initializer
        if contents is None:
            return
        is_blank = isinstance(contents, Undef) or contents.is_zero()
        if base_of(region.space):
            if not is_blank:
                raise UnsupportedError(f"{region.label} cannot have an initialiser", variable.loc.place())
            region.is_reserved = "externally_initialized" in variable.properties
            return
        region.read_only = variable.is_constant or region.space == spaces.CONSTANT
        if is_blank:
            region.hold(np.zeros(region.size, np.uint8))
            return
        image = Image(contents, self.layout)
        for each in image.relocations:
            address = (self.flat[each.symbol] - base_of(each.space) + each.addend) % (1 << 8 * each.size)
            image.data[each.offset : each.offset + each.size] = address.to_bytes(each.size, "little")
        region.hold(np.frombuffer(image.data, np.uint8))

    def named(self, name: str) -> Region:
        if name not in self._named:
            raise LaunchError(f"the module has no variable {name} in global or constant memory")
        return self._named[name]

    def private(self) -> list[Region]:
        """The regions of which each block or thread has a copy."""
        return [region for region in self.addresses.regions if base_of(region.space)]
