"""Runs pipelines. Timing, verifying, printing and bisecting are done here, so no pass carries its own."""

from __future__ import annotations

import gc
import sys
import time
from collections.abc import Callable
from typing import Final

from treadle.analysis.target_info import TargetInfo
from treadle.analysis.verifier import verify_function, verify_module
from treadle.errors import InternalError, InvalidIRError, TreadleError
from treadle.ir.metadata import Location
from treadle.ir.module import Function, Module

# The collector is paused during a compile, and stale analyses are cycles. It looks once at each so many new objects.
_MAX_YOUNG: Final = 200_000


class Pass:
    """A row of a pass table. It has one of `on_function` and `on_module`, which returns whether anything changed.

    A `required` pass makes code legal rather than better: neither `optnone` nor bisecting skips it. Invalid IR
    from a pass that `is_own` is treadle's fault, and from any other the user's.
    """

    def __init__(
        self,
        name: str,
        summary: str,
        on_function: Callable[[Function, Context], bool] | None = None,
        on_module: Callable[[Module, Context], bool] | None = None,
        required: bool = False,
        aliases: tuple[str, ...] = (),
        is_own: bool = True,
    ) -> None:
        self.name = name
        self.summary = summary
        self.on_function = on_function
        self.on_module = on_module
        self.required = required
        self.aliases = aliases
        self.is_own = is_own

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        given = (self.name, self.summary, self.on_function, self.on_module, self.required, self.aliases, self.is_own)
        return Pass, given


class Instruments:
    """What to check and report while passes run, and the times measured."""

    def __init__(
        self, verify_each: bool = False, print_after_all: bool = False, bisect_limit: int | None = None
    ) -> None:
        self.verify_each = verify_each
        self.print_after_all = print_after_all
        self.bisect_limit = bisect_limit  # how many optional passes may run; -1 runs and numbers them all
        self.bisect_count = 0
        self.seconds: dict[str, float] = {}  # of each stage, less the passes that it ran in turn
        # Called after each pass, with its name, the module, the function if it ran on one, and its time.
        self.observer: Callable[[str, Module, Function | None, float], None] | None = None

    def add_time(self, name: str, seconds: float) -> None:
        self.seconds[name] = self.seconds.get(name, 0.0) + seconds

    def finish(self, name: str, module: Module, seconds: float) -> None:
        """Accounts for a stage that changed the module, and is no pass."""
        self.add_time(name, seconds)
        observer = self.observer
        if observer is not None:
            observer(name, module, None, seconds)

    def report(self, text: str) -> None:
        sys.stderr.write(text)

    def time_report(self) -> str:
        total = sum(self.seconds.values())
        rows = [*sorted(self.seconds.items(), key=lambda row: -row[1]), ("total", total)]
        return "".join(f"{1000 * time:10.3f} ms {100 * time / (total or 1):5.1f}%  {name}\n" for name, time in rows)


class Context:
    """One run over one module: what a pass may ask about, and how it runs other passes."""

    def __init__(self, module: Module, target: TargetInfo, level: int, instruments: Instruments | None = None) -> None:
        self.module = module
        self.target = target
        self.level = level
        self.instruments = Instruments() if instruments is None else instruments
        self._accounted = 0.0
        self._remarks: set[str] = set()

    def remark(self, message: str, loc: Location) -> None:
        """Warns, once for each place, of a request that cannot be met and that leaves the code right."""
        import logging  # most runs never load it

        place = loc.user_place()
        text = f"{'treadle' if place is None else place}: warning: {message}"
        if text not in self._remarks:
            self._remarks.add(text)
            logging.getLogger("treadle").warning("%s", text)

    def run(self, pipeline: list[Pass]) -> bool:
        """Runs a pipeline. Function passes that stand together take one function at a time through all of them."""
        changed, start = False, 0
        while start < len(pipeline):
            end = start
            while end < len(pipeline) and pipeline[end].on_function is not None:
                end += 1
            if end == start:
                changed |= self._step(pipeline[start], None)
            else:
                for function in self.module.definitions():
                    changed |= self.run_on(function, pipeline[start:end])
                    if gc.get_count()[0] > _MAX_YOUNG:
                        gc.collect(0)
            start = max(end, start + 1)
        return changed

    def run_on(self, function: Function, pipeline: list[Pass]) -> bool:
        """Runs function passes on one function."""
        changed, optimise = False, not function.has_attribute("optnone")
        for step in pipeline:
            if optimise or step.required:
                changed |= self._step(step, function)
        return changed

    def _step(self, step: Pass, function: Function | None) -> bool:
        instruments = self.instruments
        if instruments.bisect_limit is not None and not step.required:
            instruments.bisect_count += 1
            runs = instruments.bisect_limit < 0 or instruments.bisect_count <= instruments.bisect_limit
            verb = "running" if runs else "NOT running"
            instruments.report(f"BISECT: {verb} pass ({instruments.bisect_count}) {_describe(step, function)}\n")
            if not runs:
                return False
        try:
            changed = self._timed(step, function)
            if instruments.verify_each:
                verify_module(self.module) if function is None else verify_function(function)
        except InvalidIRError as error:
            blame = f"pass {_describe(step, function)} made invalid IR"
            if step.is_own:
                raise InternalError(f"{blame}: {error}") from error
            raise InvalidIRError(f"{blame}: {error.message}", error.place) from error
        except (TreadleError, InternalError):
            raise
        except Exception as error:
            error.add_note(f"in pass {_describe(step, function)}")
            raise
        if instruments.print_after_all:
            from treadle.formats.llvm import printer  # most runs never load it

            text = printer.print_module(self.module) if function is None else printer.print_function(function)
            instruments.report(f"; *** IR Dump After {_describe(step, function)} ***\n{text}")
        return changed

    def _timed(self, step: Pass, function: Function | None) -> bool:
        accounted, start = self._accounted, time.perf_counter()
        if function is None:
            assert step.on_module is not None
            changed = step.on_module(self.module, self)
        else:
            assert step.on_function is not None
            changed = step.on_function(function, self)
        elapsed = time.perf_counter() - start
        own, observer = elapsed - (self._accounted - accounted), self.instruments.observer
        self.instruments.add_time(step.name, own)
        if observer is not None and changed:
            observer(step.name, self.module, function, own)
            elapsed = time.perf_counter() - start  # so that the pass around this one is not charged for it
        self._accounted = accounted + elapsed
        return changed


def _describe(step: Pass, function: Function | None) -> str:
    return f"{step.name} on {'the module' if function is None else function}"
