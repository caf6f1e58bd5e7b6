"""Optimising and compiling: which passes run, and in what order."""

from __future__ import annotations

import re
import time
from collections.abc import Callable

from treadle.driver.collector import PausedCollector
from treadle.driver.lazy import find
from treadle.driver.linking import link_math_library
from treadle.driver.targets import BACK_ENDS, back_end_for, back_end_of, info_without_back_end
from treadle.errors import InternalError, InvalidIRError, OptionError
from treadle.ir.module import Module
from treadle.passes import catalogue
from treadle.passes.manager import Context, Instruments, Pass
from treadle.targets.target import Options, Program, Target


def known_passes() -> dict[str, Pass]:
    """Every pass, under its name and its aliases."""
    every = list(catalogue.PASSES)
    for back_end in BACK_ENDS:
        every += back_end.passes()
    return {name: step for step in every for name in (step.name, *step.aliases)}


def _find_pass(name: str) -> Pass:
    for step in catalogue.PASSES:
        if name == step.name or name in step.aliases:
            return step
    known = known_passes()
    if name in known:
        return known[name]
    near_names: Callable[[str, list[str]], list[str]] = find("driver.suggestions:near_names")
    near = near_names(name, list(known))
    raise OptionError(f"there is no pass '{name}'" + (f": did you mean {' or '.join(near)}?" if near else ""))


def _level_pipeline(target: Target | None, level: int) -> list[Pass]:
    return (target.preparation() if target is not None and level else []) + catalogue.pipeline(level)


def parse_pipeline(text: str, target: Target | None) -> list[Pass]:
    """The passes of a `-passes=` list. Nesting such as `function(...)` says nothing that a pass does not know."""
    flat = re.sub(r"\b(module|cgscc|function|loop|loop-mssa)\(|\)", "", text)
    pipeline: list[Pass] = []
    for name in [name.strip() for name in flat.split(",")]:
        level = re.fullmatch(r"default<O([0-3])>", name)
        if level is not None:
            pipeline += _level_pipeline(target, int(level[1]))
        elif name not in ("", "verify"):
            pipeline.append(_find_pass(name))
    return pipeline


def optimise(module: Module, passes: str, options: Options, instruments: Instruments | None = None) -> None:
    """Runs a `-passes=` list on a module, in place."""
    back_end = back_end_for(module.triple)
    target = None if back_end is None else back_end.create(module.triple, options)
    pipeline = parse_pipeline(passes, target)
    info = info_without_back_end(module.triple) if target is None else target.info
    with PausedCollector():
        Context(module, info, options.level, instruments).run(pipeline)


def generate(module: Module, options: Options, optimising: bool, instruments: Instruments | None = None) -> Program:
    """Compiles a module, and uses it up. Without `optimising`, it only generates code, as llc does."""
    back_end = back_end_of(module, options)
    target = back_end.create(module.triple, options)
    with PausedCollector():
        _strip_records(module)
        context = Context(module, target.info, options.level, instruments)
        link_math_library(context, back_end.library(options), optimising)
        if optimising:
            context.run(target.preparation() + catalogue.pipeline(options.level))
        context.run(target.lowering())
        start = time.perf_counter()
        try:
            program = target.emit(module)
        except InvalidIRError as error:
            raise InternalError(f"the emitter made invalid IR: {error}") from error
        context.instruments.add_time("emit", time.perf_counter() - start)
        return program


def _strip_records(module: Module) -> None:
    """Generated code has line tables and no variables, so no pass need carry these."""
    if "llvm.dbg.cu" in module.named_metadata:
        for function in module.definitions():
            for inst in function.instructions():
                inst.records = None
