"""Gathers a compile's source, stages and output as JSON, inside a page whose script shows them, and only as text."""

from __future__ import annotations

import importlib.resources
import json
import re
from dataclasses import asdict
from pathlib import Path

from treadle.driver import assembling, files, pipelines, saving
from treadle.driver.explain.recorder import Line, Recorder
from treadle.driver.jobs import Contents, ParsedCuda, Recipe, place_in_source
from treadle.driver.kernel_names import find_kernel
from treadle.errors import TreadleError
from treadle.formats.table import decode, format_of
from treadle.ir.metadata import file_of
from treadle.ir.module import Function, Module
from treadle.passes.manager import Instruments
from treadle.targets.nvptx.emit.names import quote
from treadle.targets.target import Options, Program

_PTX_PLACE = re.compile(r"\s*\.loc (?P<file>\d+) (?P<line>\d+)")
_SPIRV_PLACE = re.compile(r"\s*OpLine (?P<file>%\w+) (?P<line>\d+)")


def explain(contents: Contents, recipe: Recipe, kernel: str | None = None) -> bytes:
    text, name = _as_text(contents)
    parsed = recipe.parsed((text, name))
    try:
        return _page(parsed, text, recipe, kernel)
    except TreadleError as error:
        place_in_source(error, [parsed, *recipe.libraries])
        raise


def _page(contents: Contents, text: str, recipe: Recipe, kernel: str | None) -> bytes:
    recorder, instruments, name = Recorder(), Instruments(), contents[1]
    module = recipe.read(contents, instruments)
    if kernel is not None:
        _leave_out_others(find_kernel(module, kernel))
    sources = _original_sources(module, Path(name).parent) or {name: text}
    if name in sources and not isinstance(contents, ParsedCuda):
        for function in module.definitions():
            for inst in function.instructions():
                inst.loc = inst.loc.with_debug(None)
    recorder.record("input", module, None, 0)
    kernels = [function.name for function in module.definitions() if function.is_kernel]
    instruments.observer = recorder.record
    program = pipelines.generate(module, recipe.options(), True, instruments)
    data = {
        "title": f"{contents[1]} for {program.target}",
        "source": [row for path, text in sources.items() for row in _numbered(path, text, len(sources) > 1)],
        "functions": list(dict.fromkeys([*kernels, *recorder.latest])),
        "stages": [asdict(stage) for stage in recorder.stages],
        "output": _output(program, list(sources), recorder),
        "times": sorted(instruments.seconds.items(), key=lambda row: -row[1]),
        "resources": assembling.resources(program),
    }
    template = importlib.resources.files(__package__).joinpath("page.html").read_text("utf-8")
    return template.replace("DATA", json.dumps(data).replace("<", "\\u003c"), 1).encode()


def _leave_out_others(kernel: Function) -> None:
    """Takes out the other kernels, and the functions that only they need."""
    module = kernel.module
    for function in module.definitions():
        if function.is_kernel and function is not kernel and not function.uses:
            function.drop_body()
            module.remove(function)
    pipelines.optimise(module, "globaldce", Options())


def _as_text(contents: Contents) -> tuple[str, str]:
    """A binary input is shown, and compiled, as LLVM's text."""
    data, name = contents
    if format_of(data).magic:
        return saving.serialise(files.read_module(data, name), ".ll").decode(errors="surrogateescape"), name
    return decode(data, name), name


def _original_sources(module: Module, folder: Path) -> dict[str, str]:
    """The files that debug info names, if they lie beside the input: a module must not put any other on a page."""
    locations = [inst.loc.debug for function in module.definitions() for inst in function.instructions()]
    named = {path: folder / Path(path).name for path in dict.fromkeys(file_of(each) for each in locations if each)}
    return {path: near.read_text("utf-8-sig", "replace") for path, near in named.items() if near.is_file()}


def _numbered(path: str, text: str, with_heading: bool) -> list[Line]:
    lines = [(line.rstrip("\r"), f"{path}:{number}") for number, line in enumerate(text.split("\n"), 1)]
    return [(f"==> {path} <==", "")] * with_heading + lines


def _output(program: Program, paths: list[str], recorder: Recorder) -> list[Line]:
    if program.target.startswith("sm_"):
        numbers = dict(re.findall(r"(?m)^\.file (\d+) (.*)$", program.text))
        known = {number: path for number, quoted in numbers.items() for path in paths if quote(path) == quoted}
        return _located(program.text, _PTX_PLACE, known)
    if program.target.startswith("spirv"):
        ids = re.findall(r'(%\w+) = OpString "(.*)"', program.text)
        return _located(program.text, _SPIRV_PLACE, {key: re.sub(r"\\(.)", r"\1", path) for key, path in ids})
    heading = f"; {len(program.data)} bytes of {'bitcode' if program.target.startswith('gfx') else 'ELF'}, made from:"
    return [(heading, ""), *(line for each in recorder.remaining for line in recorder.latest[each.name].lines)]


def _located(text: str, directive: re.Pattern[str], paths: dict[str, str]) -> list[Line]:
    """Each line, with the origin that the last directive gave. The directives themselves are left out."""
    lines, origin = [], ""
    for line in text.splitlines():
        if place := directive.match(line):
            origin = f"{paths[place['file']]}:{place['line']}" if place["file"] in paths else ""
        elif line.strip() in ("}", "OpFunctionEnd", "OpNoLine"):
            origin = ""
        if not place and not line.startswith(".file"):
            lines.append((line, "" if line.endswith(":") else origin))
    return lines
