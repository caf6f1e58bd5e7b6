"""Optimising and compiling: which passes run, and in what order."""

from __future__ import annotations

import re
import time

from treadle.analysis.requests import Requests, refuse_unmet_requests
from treadle.analysis.target_info import TargetInfo
from treadle.driver.collector import PausedCollector
from treadle.driver.linking import link_math_library
from treadle.driver.targets import (
    BACK_ENDS,
    NVPTX,
    BackEnd,
    back_end_for,
    back_end_named,
    mismatch,
    refuse_foreign_intrinsics,
)
from treadle.errors import InternalError, InvalidIRError, OptionError
from treadle.ir.clone import copy_module
from treadle.ir.layout import DataLayout
from treadle.ir.module import Function, Module
from treadle.ir.triples import COMMON_LAYOUT, TripleChoice, architecture
from treadle.passes import catalogue
from treadle.passes.calls.early_inline import EARLY_INLINE, NeededBodies
from treadle.passes.legalise.portable import expand_portable
from treadle.passes.manager import Context, Instruments, Pass
from treadle.passes.modules.aliases import resolve_aliases
from treadle.passes.modules.string_functions import define_string_functions
from treadle.targets.nvptx.cuda_atomics import CUDA_ATOMICS
from treadle.targets.target import Options, Program, Target

Passes = str | list[Pass | str]
"""A string is a list for `-passes=`."""


def known_passes(of_targets: bool = True) -> dict[str, Pass]:
    """Every pass, under its name and its aliases."""
    every = list(catalogue.PASSES)
    for back_end in BACK_ENDS if of_targets else []:
        every += back_end.passes()
    return {name: step for step in every for name in (step.name, *step.aliases)}


def _find_pass(name: str) -> Pass:
    known = known_passes(of_targets=False)
    if name not in known:
        known = known_passes()
    if name in known:
        return known[name]
    import difflib

    near = difflib.get_close_matches(name, list(known))
    raise OptionError(f"there is no pass '{name}'" + (f": did you mean {' or '.join(near)}?" if near else ""))


def check_level(level: object) -> None:
    if level not in (0, 1, 2, 3):
        raise OptionError(f"the optimisation level must be 0, 1, 2 or 3, not {level!r}")


def _level_pipeline(target: Target | None, level: int) -> list[Pass]:
    first = [CUDA_ATOMICS] if target is not None and back_end_for(target.triple) is NVPTX else []
    return first + (target.preparation() if target is not None and level else []) + catalogue.pipeline(level)


def _resolve(passes: Passes, target: Target | None) -> list[Pass]:
    if isinstance(passes, str):
        return parse_pipeline(passes, target)
    return [step for each in passes for step in (parse_pipeline(each, target) if isinstance(each, str) else [each])]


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


def optimise(module: Module, passes: Passes, options: Options, instruments: Instruments | None = None) -> None:
    """Runs passes and `-passes=` lists on a module, in place."""
    back_end = back_end_for(module.triple)
    target = None if back_end is None else back_end.create(module.triple, options)
    pipeline = _resolve(passes, target)
    info = TargetInfo() if target is None else target.info
    if target is None and not module.layout.text:  # what is folded now must hold on whichever target comes later
        module.layout = DataLayout(COMMON_LAYOUT, implied=True)
    with PausedCollector():
        Context(module, info, options.level, instruments).run(pipeline)


def generate(
    module: Module,
    options: Options,
    optimising: bool,
    instruments: Instruments | None = None,
    passes: Passes | None = None,
) -> Program:
    """Compiles a module, and uses it up. Without `optimising`, it only generates code, as llc does."""
    with PausedCollector():
        target, context = lower(module, options, optimising, instruments, passes)
        start = time.perf_counter()
        try:
            program = target.emit(context.module)
        except InvalidIRError as error:
            raise InternalError(f"the emitter made invalid IR: {error}") from error
        context.instruments.add_time("emit", time.perf_counter() - start)
        context.module.dispose()
        return program


def lower(
    module: Module,
    options: Options,
    optimising: bool,
    instruments: Instruments | None = None,
    passes: Passes | None = None,
) -> tuple[Target, Context]:
    """All of `generate` but emitting. The context holds the module that is ready for that."""
    own = back_end_for(module.triple)
    back_end = back_end_named(options.processor) if options.processor else own
    if back_end is None:
        raise mismatch(module, "")
    if own is NVPTX:
        Context(module, TargetInfo(), 0, instruments).run([CUDA_ATOMICS])
    is_bisected = instruments is not None and instruments.bisect_limit is not None
    is_early = optimising and back_end is own and not is_bisected and _starts_early(passes, options)
    if is_early:
        _read_needed(module, back_end, options, instruments)
    else:
        admission = _Admission(module)
        for function in module.functions():
            function.load_body()
            admission.strip_records(function)
    refuse_unmet_requests(module)
    expand_portable(module, has_frames=back_end.package == "x86_64")
    if back_end.package != "x86_64":
        resolve_aliases(module)  # first, so that each later step knows a kernel by the name that it keeps
        if optimising or back_end is not own:
            define_string_functions(module)
    if architecture(module.triple) == "le32" and back_end.package == "x86_64":
        if optimising:  # only before, since afterwards it could remove a check that guards undefined behaviour
            Context(module, TargetInfo(), options.level, instruments).run(_optimiser(passes, None, options))
        from treadle.targets.pnacl_sandbox import sandbox

        sandbox(module)
        optimising = False
    elif back_end is not own:
        from treadle.driver.retargeting import retarget

        start, module = time.perf_counter(), retarget(module, back_end, options)
        if instruments is not None:
            instruments.finish("retarget", module, time.perf_counter() - start)
    target, library = back_end.create(module.triple, options), back_end.library(options)
    context = Context(module, target.info, options.level, instruments)
    if library is not None:
        link_math_library(context, library, optimising or back_end is not own)
    if optimising:
        context.run(target.preparation() + _optimiser(passes, target, options)[int(is_early) :])
    refuse_foreign_intrinsics(module, back_end)
    context.run(target.lowering())
    return target, context


def _starts_early(passes: Passes | None, options: Options) -> bool:
    if passes is None:
        return options.level > 0
    return isinstance(passes, list) and passes[:1] == [EARLY_INLINE]


def _read_needed(module: Module, back_end: BackEnd, options: Options, instruments: Instruments | None) -> None:
    """Runs the optimiser's first pass before all else, so that nothing else reads or walks what it can dissolve."""
    library, admit = back_end.library(options), _Admission(module).admit
    if library is not None:
        library.prepare(module)
    step = Pass(EARLY_INLINE.name, "", on_module=lambda _, context: NeededBodies(module, context, admit).run())
    Context(module, back_end.create(module.triple, options).info, options.level, instruments).run([step])


class _Admission:
    def __init__(self, module: Module) -> None:
        self.has_records = "llvm.dbg.cu" in module.named_metadata
        self.requests = Requests()

    def admit(self, function: Function) -> None:
        self.strip_records(function)
        self.requests.check(function)

    def strip_records(self, function: Function) -> None:
        """Generated code has line tables and no variables, so no pass need carry these."""
        for inst in function.instructions() if self.has_records else []:
            inst.records = None


def _optimiser(passes: Passes | None, target: Target | None, options: Options) -> list[Pass]:
    return catalogue.pipeline(options.level) if passes is None else _resolve(passes, target)


def to_spirv(source: Module, features: list[str] | None = None) -> Program:
    """As little changed as SPIR-V allows. The module is left as it is."""
    module = copy_module(source)
    processor = f"spirv{32 if module.layout.pointer_bits() == 32 else 64}"
    TripleChoice(fallback=back_end_named(processor).triple).settle(module)
    is_own = architecture(module.triple).startswith("spir")  # whatever its layout says of pointers
    return generate(module, Options("" if is_own else processor, 0, features=features), False)
