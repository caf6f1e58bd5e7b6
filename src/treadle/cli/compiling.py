"""The verbs that compile: compile, explain and cache."""

from __future__ import annotations

import argparse
import contextlib
import gc
import os
import sys
from collections.abc import Callable

from treadle.cli.common import Parser, contents, instruments_of, progress, report_times, write, write_program
from treadle.cli.main import OWN_FAULT, REFUSED
from treadle.driver import files, saving
from treadle.driver.jobs import Contents, Recipe
from treadle.driver.targets import NVPTX, back_end_named
from treadle.errors import InternalError, OptionError, Place, TreadleError
from treadle.formats.table import encode
from treadle.targets.target import Program


def _add_options(parser: Parser) -> None:
    switch = argparse.BooleanOptionalAction
    parser.add_argument("-t", "--target", required=True, help="sm_20 to sm_121, spirv64, spirv32, gfxNNN or x86-64")
    parser.add_level(3)
    parser.add_argument("--link", action="append", default=[], metavar="LIB", help="take what is needed from a module")
    parser.add_argument("--fast-math", action="store_true", help="--ftz --no-prec-div --no-prec-sqrt --fma, and more")
    parser.add_argument("--ftz", action=switch, help="flush subnormal floats to zero")
    parser.add_argument("--prec-div", action=switch, help="round float division as IEEE 754 does (the default)")
    parser.add_argument("--prec-sqrt", action=switch, help="the same for square roots (the default)")
    parser.add_argument("--fma", action=switch, help="fuse multiplies and adds (default: where their flags allow)")
    parser.add_argument("--ptx-version", metavar="X.Y", help="default: the least that serves")
    help = "take every system-wide atomicrmw and cmpxchg for CUDA's: relaxed, and of device scope"
    parser.add_argument("--cuda-atomics", action="store_true", help=help)
    parser.add_dialect()


def _recipe(given: argparse.Namespace, line_info: bool | None, cache: bool = False) -> Recipe:
    same = {name: getattr(given, name) for name in ("fast_math", "ftz", "prec_div", "prec_sqrt", "fma", "ptx_version")}
    return Recipe(
        given.target,
        opt_level=given.level,
        link=[contents(path)[0] if path == "-" else path for path in given.link],
        line_info=line_info,
        cuda_atomics=given.cuda_atomics,
        include_dirs=given.include_dirs,
        defines=given.defines,
        std=given.std,
        cache=cache,
        **same,
    )


def compile(arguments: list[str]) -> int:
    examples = [
        "kernel.ll -t sm_90 -o kernel.ptx",
        "kernel.cu -t sm_90 -I include -D N=4 -o kernel.cubin",
        "kernel.ll -t spirv64 -o kernel.spv",
        "*.ll -t sm_90 -j 8 -o build",
    ]
    parser = Parser("compile", examples)
    parser.add_argument("inputs", nargs="+", metavar="IN", help="a module, CUDA C++, or - for standard input")
    help = "a file, whose suffix is the format (default: standard output); for several inputs, a folder"
    parser.add_argument("-o", dest="output", metavar="OUT", help=help)
    _add_options(parser)
    help = "write .loc lines (default: where there is debug info)"
    parser.add_argument("--line-info", action=argparse.BooleanOptionalAction, help=help)
    parser.add_argument("-j", "--jobs", type=int, metavar="N", help="compile N inputs at once (default 1)")
    parser.add_argument("--cache", action="store_true", help="use the cache of compiled programs")
    parser.add_instruments()
    given, more = parser.parse_known_args(arguments)
    if more:  # inputs among the options, which takes a slower parse; or a wrong flag
        given = parser.parse_intermixed_args(arguments)
    is_watched = given.verify_each or given.print_after_all or given.time_passes or given.opt_bisect_limit is not None
    recipe = _recipe(given, given.line_info, given.cache and not is_watched)
    if len(given.inputs) > 1 or given.jobs is not None or os.path.isdir(given.output or ""):
        if is_watched or "-" in given.inputs or (given.jobs is not None and given.jobs < 1):
            raise OptionError("a batch takes files, a positive -j, and none of the flags that watch passes")
        return _compile_batch(given, recipe)
    instruments, output = instruments_of(given), given.output or "-"
    _spare_inputs([*given.inputs, *given.link], [output])
    source = contents(given.inputs[0])
    if not _is_whole_object(lambda: source, given.target, output):
        saving.check_suffix(back_end_named(given.target).suffix, os.path.splitext(output)[1])
    _write(output, recipe.compile(source, instruments), lambda: source, recipe)
    report_times(given, instruments)
    return 0


def _is_whole_object(read: Callable[[], Contents], target: str, output: str) -> bool:
    """As with nvcc -c, an object that is made of CUDA C++ has its host code too."""
    return output.lower().endswith(".o") and back_end_named(target) is NVPTX and files.is_cuda(*read())


def _write(output: str, program: Program, read: Callable[[], Contents], recipe: Recipe) -> None:
    if _is_whole_object(read, program.target, output):
        write(output, recipe.host_object(read(), program))
    elif output == "-" and sys.stdout.isatty():
        write(output, encode(program.text))
    else:
        write_program(output, program)


def _identity(path: str) -> object:
    """Equal for two names of one file, as on a file system that ignores case."""
    if os.path.isfile(path):
        status = os.stat(path)
        return status.st_dev, status.st_ino
    return os.path.realpath(path)


def _spare_inputs(inputs: list[str], outputs: list[str]) -> None:
    taken = {_identity(path) for path in inputs if path != "-" and os.path.isfile(path)}
    for output in [path for path in outputs if path != "-"]:
        if _identity(output) in taken:
            raise OptionError(f"{output} would replace an input, or another output")
        taken.add(_identity(output))


def _outputs(inputs: list[str], folder: str | None, suffix: str) -> list[str]:
    if folder is not None and not os.path.isdir(folder):
        if len(inputs) == 1:
            return [folder]
        raise OptionError(f"for several inputs, -o must name a folder that exists, not {folder}")
    stems = [os.path.join(folder, os.path.basename(path)) if folder else path for path in inputs]
    return [os.path.splitext(stem)[0] + suffix for stem in stems]


def _compile_batch(given: argparse.Namespace, recipe: Recipe) -> int:
    from treadle.driver.batches import outcomes

    outputs, status = _outputs(given.inputs, given.output, back_end_named(given.target).suffix), 0
    _spare_inputs([*given.inputs, *given.link], outputs)
    gc.enable()  # one process now compiles many modules
    finished = outcomes(given.inputs, recipe, None, given.jobs or 1)
    with contextlib.closing(finished), progress("compiling", "files") as advance:
        for done, (index, outcome) in enumerate(finished, 1):
            status = max(status, _deliver(outcome, given.inputs[index], outputs[index], recipe))
            advance(done, len(outputs))
    return status


def _deliver(outcome: Program | Exception, source: str, output: str, recipe: Recipe) -> int:
    """Writes a program or reports an error, and gives the exit status."""
    try:
        if not isinstance(outcome, Program):
            raise outcome
        _write(output, outcome, lambda: contents(source), recipe)
    except TreadleError as error:
        error.place = error.place or Place(source)
        print("\r" * sys.stderr.isatty() + str(error), file=sys.stderr)
        return REFUSED
    except InternalError as error:
        print(f"treadle: internal error: {error}", file=sys.stderr)
        return OWN_FAULT
    return 0


def explain(arguments: list[str]) -> None:
    from treadle.driver.explain import page

    parser = Parser("explain", ["kernel.ll -t sm_90 -o page.html", "kernels.cu -k saxpy -t sm_90 -o page.html"])
    parser.add_argument("input", metavar="IN", help="a module, CUDA C++, or - for standard input")
    parser.add_argument("-k", "--kernel", metavar="NAME", help="leave out the other kernels")
    parser.add_argument("-o", dest="output", required=True, metavar="PAGE", help="the page; - is standard output")
    _add_options(parser)
    given = parser.parse_args(arguments)
    _spare_inputs([given.input, *given.link], [given.output])
    write(given.output, page.explain(contents(given.input), _recipe(given, True), given.kernel))


def cache(arguments: list[str]) -> None:
    from treadle.driver import cache as store

    parser = Parser("cache", ["", "clear"])
    parser.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    try:
        if parser.parse_args(arguments).action == "clear":
            store.shrink(0)
        sizes = [size for _, size, _ in store.entries()]
    except OSError as error:
        raise TreadleError(f"cannot use the cache: {error.strerror}", Place(str(store.folder()))) from None
    count = f"{len(sizes)} program{'s' * (len(sizes) != 1)}"
    print(f"{store.folder()}: {count}, {sum(sizes) / 2**20:.1f} of {store.limit() >> 20} MB")
