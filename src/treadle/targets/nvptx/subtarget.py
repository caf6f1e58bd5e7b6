"""The GPU that code is made for, and the PTX version that the code has come to need."""

from __future__ import annotations

from typing import Final

from treadle.errors import OptionError, UnsupportedError
from treadle.ir.metadata import Location
from treadle.targets.target import Options

DEFAULT_PROCESSOR: Final = "sm_75"

# The first PTX version that has each processor, as 78 for 7.8.
_FIRST_VERSIONS: Final = {
    "20": 32, "21": 32, "30": 32, "32": 40, "35": 32, "37": 41, "50": 40, "52": 41, "53": 42, "60": 50, "61": 50,
    "62": 50, "70": 60, "72": 61, "75": 63, "80": 70, "86": 71, "87": 74, "88": 90, "89": 78, "90": 78, "90a": 80,
    "100": 86, "100a": 86, "100f": 88, "101": 86, "101a": 86, "101f": 88, "103": 88, "103a": 88, "103f": 88,
    "107": 94, "107a": 94, "107f": 94, "110": 90, "110a": 90, "110f": 90, "120": 87, "120a": 87, "120f": 88, "121": 88,
    "121a": 88, "121f": 88,
}  # fmt: skip
NEWEST_VERSION: Final = max(_FIRST_VERSIONS.values())


def spell_version(version: int) -> str:
    return f"{version // 10}.{version % 10}"


def is_processor(name: str) -> bool:
    return name.startswith("sm_") and name[3:] in _FIRST_VERSIONS


def processor_for(capability: int) -> str:
    """The processor that gets the most out of one GPU, whose compute capability is given as 90 for 9.0.

    Code with the suffix `a` runs on that very GPU alone. One that is not in the table runs an older one's plain code.
    """
    if f"{capability}a" in _FIRST_VERSIONS:
        return f"sm_{capability}a"
    older = [int(name) for name in _FIRST_VERSIONS if name.isdecimal() and int(name) <= capability]
    return f"sm_{max(older, default=capability)}"


def first_version(processor: str) -> int:
    """The first PTX version that has a processor of the table."""
    return _FIRST_VERSIONS[processor.removeprefix("sm_")]


class Subtarget:
    def __init__(self, triple: str, options: Options) -> None:
        self.options = options
        self.processor = options.processor or DEFAULT_PROCESSOR
        self.is_opencl = "nvcl" in triple.split("-")
        if not is_processor(self.processor):
            known = ", ".join([f"sm_{name}" for name in _FIRST_VERSIONS])
            raise OptionError(f"there is no processor '{self.processor}': there are {known}")
        least = _FIRST_VERSIONS[self.processor[3:]]
        self.sm = int(self.processor[3:].rstrip("af"))
        asked = [int(name[4:]) for name in options.features if name.startswith("+ptx") and name[4:].isdecimal()]
        self.fixed_version = options.ptx_version or max(asked, default=0)  # 0 if it may rise as needed
        self.version = self.fixed_version or least
        if self.version < least:
            raise OptionError(f"{self.processor} needs PTX {spell_version(least)}, not {spell_version(self.version)}")

    def has(self, sm: int, version: int) -> bool:
        return self.sm >= sm and (self.version >= version or not self.fixed_version)

    def require(self, sm: int, version: int, what: str, loc: Location) -> None:
        if self.sm < sm:
            raise UnsupportedError(f"{what} needs sm_{sm} or later, and the target is {self.processor}", loc.place())
        if self.version < version:
            if self.fixed_version:
                message = f"{what} needs PTX {spell_version(version)}, and {spell_version(self.version)} was asked for"
                raise UnsupportedError(message, loc.place())
            self.version = version

    def require_one_of(self, processors: str, what: str, loc: Location) -> None:
        """Any will do if none is listed."""
        if processors and self.processor not in processors.split():
            message = f"{what} needs one of {', '.join(processors.split())}, and the target is {self.processor}"
            raise UnsupportedError(message, loc.place())
