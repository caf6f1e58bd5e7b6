"""The verb `run`, for a kernel."""

from __future__ import annotations

import io
import os

import numpy as np
from numpy.typing import NDArray

from treadle.cli.common import Parser
from treadle.driver import files
from treadle.errors import OptionError, ParseError, Place
from treadle.runtime.arguments import Local
from treadle.runtime.kernel import DEVICES, Kernel


def extent(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(","))


def _array(path: str) -> NDArray[np.generic]:
    try:
        return np.lib.format.read_array(io.BytesIO(files.read_file(path)))
    except (ValueError, EOFError) as error:
        raise ParseError(f"this is no NumPy array: {error}", Place(path)) from None


def _scalar(text: str) -> object:
    """`3`, `2.5`, or with a NumPy type, `float32:2.5`; or `local:1024`."""
    type, _, digits = text.rpartition(":")
    try:
        if type == "local":
            return Local(int(digits))
        number = int(digits, 0) if digits.lstrip("+-").isdecimal() or "0x" in digits else float(digits)
        return np.dtype(type).type(number) if type else number
    except (ValueError, TypeError, OverflowError):
        raise OptionError(f"'{text}' is neither a .npy file nor a number such as 3, 2.5 or float32:2.5") from None


def run_kernel(arguments: list[str]) -> None:
    examples = [
        "--grid 4 --block 256 saxpy.ll 2.0 x.npy y.npy 1000",
        "--kernel blur --grid 8,8 --block 16,16 --device sim --out results filters.ptx in.npy out.npy float32:0.5",
    ]
    parser = Parser("run", examples)
    parser.description = "run a kernel on a GPU or on the simulator"
    parser.add_argument("input", metavar="IN", help="LLVM IR, SPIR-V or PTX")
    help = "a buffer as a .npy file, which is rewritten if the kernel changes it; a number; or local:BYTES"
    parser.add_argument("values", nargs="*", default=[], metavar="ARGUMENT", help=help)
    parser.add_argument("-k", "--kernel", metavar="NAME", help="default: the only one")
    parser.add_argument("--grid", type=extent, default=(1,), metavar="X[,Y[,Z]]", help="in blocks (default 1)")
    parser.add_argument("--block", type=extent, default=(1,), metavar="X[,Y[,Z]]", help="in threads (default 1)")
    parser.add_argument("--shared", type=int, default=0, metavar="BYTES", help="dynamic shared memory")
    parser.add_argument("--device", choices=["auto", *DEVICES], default="auto", help="default: a GPU if there is one")
    parser.add_argument("--no-checks", action="store_true", help="simulate faster: no races or unwritten values")
    parser.add_argument("--limit", type=int, metavar="N", help="stop a simulated thread after N instructions")
    parser.add_argument("--out", metavar="FOLDER", help="write changed buffers there, and leave the given files alone")
    given = parser.parse_intermixed_args(arguments)
    paths = {text: os.path.realpath(text) for text in given.values if text.lower().endswith(".npy")}
    arrays = {path: _array(text) for text, path in paths.items()}
    outputs = {path: os.path.join(given.out, os.path.basename(path)) if given.out else path for path in arrays}
    if len(set(outputs.values())) < len(outputs) or (given.out and not os.path.isdir(given.out)):
        raise OptionError("--out needs a folder that exists, and buffers whose files differ in name")
    values = [arrays[paths[text]] if text in paths else _scalar(text) for text in given.values]
    before = {path: array.tobytes() for path, array in arrays.items()}
    kernel = Kernel(
        given.input, given.kernel, device=given.device, checks=not given.no_checks, limit=given.limit, cache=True
    )
    kernel.launch(given.grid, given.block, *values, shared=given.shared)
    for path, array in arrays.items():
        if array.tobytes() != before[path]:
            data = io.BytesIO()
            np.save(data, array)
            files.write_file(outputs[path], data.getvalue())
