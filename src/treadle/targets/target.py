"""What the driver asks of a back end."""

from __future__ import annotations

from mypy_extensions import mypyc_attr

from treadle.analysis.target_info import TargetInfo
from treadle.errors import LinkError
from treadle.formats.table import format_of
from treadle.ir.module import Function, Module
from treadle.passes.manager import Pass


class MathOptions:
    """nvcc's choices for single precision. `fast` is its --use_fast_math, and is the default of the other three."""

    def __init__(
        self, fast: bool = False, ftz: bool | None = None, prec_div: bool | None = None, prec_sqrt: bool | None = None
    ) -> None:
        self.fast = fast
        self.ftz = fast if ftz is None else ftz
        self.prec_div = not fast if prec_div is None else prec_div
        self.prec_sqrt = not fast if prec_sqrt is None else prec_sqrt


class Options:
    """How to generate code."""

    def __init__(
        self,
        processor: str = "",
        level: int = 3,
        fma: bool | None = None,
        line_info: bool | None = None,
        ptx_version: int = 0,
        features: list[str] | None = None,
        math: MathOptions | None = None,
    ) -> None:
        self.math = MathOptions() if math is None else math
        self.processor = processor  # "sm_90"; empty for the target's default
        self.level = level
        # Fuse a multiply and an add: always, never, or (None) where the IR's flags allow it.
        self.fma = True if fma is None and self.math.fast else fma
        self.line_info = line_info  # map code to source lines: always, never, or (None) where there is debug info
        self.ptx_version = ptx_version  # 78 for 7.8; 0 for the least that serves
        self.features: list[str] = [] if features is None else features  # llc's -mattr, each with its sign


class Program:
    """Compiled code for `target`. `data` is the file's bytes: PTX, SPIR-V, AMDGPU bitcode or an ELF object."""

    def __init__(self, target: str, data: bytes) -> None:
        self.target = target
        self.data = data

    def __reduce__(self) -> tuple[object, tuple[str, bytes]]:
        return Program, (self.target, self.data)

    @property
    def text(self) -> str:
        """PTX, SPIR-V's assembly, or LLVM's text. An object has none."""
        return format_of(self.data).as_text(self.data, f"<{self.target}>")


class MathLibrary:
    """The functions that a target takes from a library of IR, because it has no instructions for them.

    A back end's package has a module `library` with `create(options) -> MathLibrary`.
    """

    def __init__(self, prefix: str, before_linking: list[Pass], after_linking: list[Pass]) -> None:
        self.prefix = prefix  # of the names of its functions
        self.before_linking = before_linking  # these turn operations into calls of it
        self.after_linking = after_linking

    def prepare(self, module: Module) -> None:
        """Marks on a module's functions, read or not, the options that folding must respect."""

    def path(self) -> str:
        """Of its file, or "" if that is not installed."""
        raise NotImplementedError

    def missing(self, needed: Function) -> LinkError:
        """The error that names a function, and says how to get the library."""
        raise NotImplementedError


@mypyc_attr(allow_interpreted_subclasses=True)
class Target:
    """A back end, made for one triple and one set of options.

    Its package has a module `target` with `create(triple, options) -> Target` and `PASSES`, its passes by name.
    The driver runs `preparation`, the optimiser (unless it stands in for llc), `lowering`, and then `emit`.
    """

    def __init__(self, triple: str, options: Options, info: TargetInfo) -> None:
        self.triple = triple
        self.options = options
        self.info = info

    def preparation(self) -> list[Pass]:
        """Passes that give the optimiser more to work with. They leave ordinary IR, so `opt` runs them too."""
        return []

    def lowering(self) -> list[Pass]:
        """Passes that make any valid IR fit for `emit`, or refuse it."""
        raise NotImplementedError

    def emit(self, module: Module) -> Program:
        raise NotImplementedError
