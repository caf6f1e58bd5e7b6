"""Has clang parse CUDA C++ into bitcode that no pass has touched, or compile a file's host code.

The bitcode always has line tables, since they lead from treadle's own messages to the source.
"""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from treadle.driver import files, toolkit
from treadle.errors import OptionError, ParseError, Place, ToolError, TreadleError, UnsupportedError
from treadle.formats.table import encode
from treadle.ir.metadata import file_of
from treadle.targets.target import MathOptions

_PORTABLE = "sm_75"  # what a source is parsed for when its target is another vendor's
# clang's own header includes these. A toolkit may lack the first, and CUDA 13 has dropped the second.
_NEEDLESS_HEADERS = ("curand_mtgp32_kernel.h", "texture_fetch_functions.h")
# What nvcc's --use_fast_math swaps for libdevice's fast forms. clang's own switch has only half of them.
_FAST_FUNCTIONS = ("sinf", "cosf", "tanf", "sincosf", "expf", "exp10f", "logf", "log2f", "log10f", "powf")
# So that clang takes what nvcc takes.
_AS_NVCC = ("-Wno-register", "-Wno-error=c++11-narrowing", "-include", str(Path(__file__).with_name("cuda_prelude.h")))
# Given a release that it does not know, clang falls back to the way that CUDA 8 launched kernels.
_LAUNCHES = ("-Xclang", "-target-sdk-version=12.0")
_DIAGNOSTIC = r"(?m)^(?P<file>.+?):(?P<line>\d+):(?P<column>\d+): (?P<message>"


class Dialect:
    """What the user tells the preprocessor and the parser."""

    def __init__(
        self,
        include_dirs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
        defines: str | Iterable[str] | Mapping[str, object],
        std: str | None,
    ) -> None:
        folders = [include_dirs] if isinstance(include_dirs, str | os.PathLike) else include_dirs
        if isinstance(defines, Mapping):
            defines = [name if value is None else f"{name}={_spelt(value)}" for name, value in defines.items()]
        macros = [defines] if isinstance(defines, str) else list(defines)
        for macro in macros:
            if not (isinstance(macro, str) and re.fullmatch(r"[^\W\d][\w$]*(\([\w\s,.]*\))?(=[^\0\r\n]*)?", macro)):
                raise OptionError(f"a macro is defined as NAME or NAME=VALUE, on one line, not as {macro!r}")
        if std is not None and not re.fullmatch(r"(c|gnu)\+\+\d\w", str(std)):
            raise OptionError(f"a standard is written as 'c++20', not {std!r}")
        self.flags = [f"-std={std or 'c++17'}", *(f"-D{macro}" for macro in macros)]
        self.flags += [f"-I{_as_argument(os.fspath(folder))}" for folder in folders]


def _spelt(value: object) -> str:
    return str(int(value) if isinstance(value, bool) else value)


def _as_argument(path: str) -> str:
    """So that clang takes it for neither a flag nor a file of flags."""
    return os.path.join(os.curdir, path) if path[:1] in ("", "-", "@", "=") else path


def device_code(data: str | bytes, name: str, dialect: Dialect, target: str, math: MathOptions) -> bytes:
    """-O3 has clang say all that an optimiser can use, and run nothing."""
    flags = ["--cuda-device-only", "-emit-llvm", "-O3", "-Xclang", "-disable-llvm-passes", "-gline-tables-only"]
    flags.append("--no-cuda-version-check")  # which processors there are is ptxas's to say
    processor = target if target.startswith("sm_") else _PORTABLE
    number = int(processor[3:].rstrip("af"))
    if processor.endswith(("a", "f")):
        flags.append(f"-D__CUDA_ARCH_FAMILY_SPECIFIC__={number}0")
    if processor.endswith("a"):
        flags.append(f"-D__CUDA_ARCH_SPECIFIC__={number}0")
    if math.fast:
        has_tanh = number >= 75 and target == processor and toolkit.find_headers().version >= 12080
        flags += [f"-D__nv_{each}=__nv_fast_{each}" for each in (*_FAST_FUNCTIONS, *["tanhf"] * has_tanh)]
    return _run_clang(data, name, processor, [*flags, *dialect.flags])


def host_object(data: str | bytes, name: str, dialect: Dialect, processor: str, level: int, fatbin: bytes) -> bytes:
    """The file's host code, which holds the fatbin and registers it with CUDA's runtime."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "device.fatbin").write_bytes(fatbin)
        flags = ["--cuda-host-only", "--no-offload-new-driver", f"-O{level}", "-fPIC"]
        flags += ["-Xclang", "-fcuda-include-gpubinary", "-Xclang", os.path.join(folder, "device.fatbin")]
        return _run_clang(data, name, processor, [*flags, *dialect.flags])


def _run_clang(data: str | bytes, name: str, processor: str, flags: list[str]) -> bytes:
    clang, headers, is_file = toolkit.find_clang(), toolkit.find_headers(), os.path.isfile(name)
    major, minor = headers.version // 1000, headers.version % 1000 // 10
    with tempfile.TemporaryDirectory() as home:
        _pose_as_toolkit(Path(home), headers.version)
        # Line tables call a source that is no file by its name, in no folder.
        renaming = [
            f"-fdebug-compilation-dir={home}",
            f"-fdebug-prefix-map={home}=",
            f"-fdebug-prefix-map=<stdin>={name}",
        ]
        command = [
            clang, "-x", "cuda", "-c", f"--cuda-path={home}", "-nocudalib",
            "-Wno-unknown-cuda-version", f"--cuda-gpu-arch={processor.removesuffix('f')}", "-fuse-cuid=none",
            *_LAUNCHES, f"-D__CUDACC_VER_MAJOR__={major}",
            f"-D__CUDACC_VER_MINOR__={minor}", "-fno-color-diagnostics", "-fno-crash-diagnostics", *_AS_NVCC, *flags,
            *(f"-isystem{folder}" for folder in headers.folders if folder != "/usr/include"),
            "-o", os.path.join(home, "output"),
            *([_as_argument(name)] if is_file else [*renaming, "-"]),
        ]  # fmt: skip
        status, _, messages = toolkit.run(command, given=b"" if is_file else encode(data))
        if not is_file:
            messages = re.sub(r"(?m)^(In file included from )?<stdin>:", lambda at: f"{at[1] or ''}{name}:", messages)
        if status:
            raise _failure(clang, messages, headers, name)
        if managed := re.search(_DIAGNOSTIC + "warning: 'managed' attribute ignored)", messages):
            message = "a __managed__ variable is not supported, since clang ignores the word: use cudaMallocManaged"
            raise UnsupportedError(message, _place(managed))
        sys.stderr.write(messages)
        return Path(home, "output").read_bytes()


def _pose_as_toolkit(home: Path, version: int) -> None:
    """clang wants a toolkit's layout, which wheels may not have, and reads the version there. It is searched last."""
    for folder in ("bin", "include", "lib"):
        (home / folder).mkdir()
    (home / "include/cuda.h").write_text(f"#define CUDA_VERSION {version}\n")
    for name in _NEEDLESS_HEADERS:
        (home / "include" / name).touch()


def _place(diagnostic: re.Match[str]) -> Place:
    return Place(diagnostic["file"], int(diagnostic["line"]), int(diagnostic["column"]))


def _failure(clang: str, messages: str, headers: toolkit.Headers, name: str) -> TreadleError:
    """It has the place of clang's first error, and all that clang said."""
    first = re.search(_DIAGNOSTIC + "(?:fatal )?error: (?P<text>.*))", messages)
    if first is None:
        return ToolError(f"{clang} failed:\n{messages.strip()}", Place(name))
    missing = re.fullmatch(r"'(.+)' file not found", first["text"])
    advice = f": {toolkit.advice_for_header(missing[1], headers)}" if missing else ""
    if not missing and "In file included from <built-in>:" in messages[: first.start()]:  # before the user's first line
        advice = f": {clang} may be too old for CUDA {headers.version // 1000}.{headers.version % 1000 // 10}'s headers"
    earlier, later = messages[: first.start()], messages[first.end() :]
    chain = re.search(r"(?m)(^In file included from .*\n)*\Z", earlier)
    assert chain is not None
    sys.stderr.write(earlier[: chain.start()])  # warnings
    excerpt = re.match(r"(\n *\d* \|.*)*", later)
    assert excerpt is not None
    parts = [first["text"] + advice + excerpt[0], chain[0].rstrip(), later[excerpt.end() :].strip("\n")]
    return ParseError("\n".join(part for part in parts if part), _place(first))


def place_in_source(error: TreadleError, bitcode: bytes, name: str) -> None:
    """Moves an error's place from a byte of clang's bitcode, which the user never sees, to the source."""
    if error.place is None or error.place.file != name or error.place.offset < 0:
        return
    offset, error.place = error.place.offset, Place(name)
    if isinstance(error, ParseError):
        return
    for function in files.read_module(bitcode, name).definitions():
        function.load_body()
        for loc in (function.loc, *(inst.loc for inst in function.instructions())):
            place = loc.place()
            if place is None or place.offset != offset:
                continue
            described = function.attachment("dbg")
            if loc.debug is not None and loc.debug.number("line"):
                error.place = loc.user_place()
            elif described is not None:
                error.place = Place(file_of(described), described.number("line"))
            return
