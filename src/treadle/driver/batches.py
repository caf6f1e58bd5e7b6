"""Compiles many inputs on an executor, so that neither a bad input nor a lost worker stops the rest."""

from __future__ import annotations

import contextlib
import signal
import sys
import traceback
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor, as_completed
from multiprocessing import resource_tracker

import loky

from treadle.driver.files import is_cuda
from treadle.driver.jobs import Contents, Input, Recipe, contents_of
from treadle.errors import InternalError, TreadleError
from treadle.targets.target import Program

Outcome = Program | TreadleError | InternalError


def outcomes(
    sources: list[Input], recipe: Recipe, executor: Executor | None, workers: int | None = None
) -> Generator[tuple[int, Outcome]]:
    """Each input's index and outcome, as it is finished. Files are read here, since a worker may not see them."""
    waiting: dict[int, Contents] = {}
    for index, source in enumerate(sources):
        try:
            waiting[index] = contents_of(source)
        except TreadleError as error:
            yield index, error
    if executor is not None:
        yield from _parse_here(waiting, recipe)
        yield from _run(waiting, recipe, executor)
    elif workers == 1 or len(waiting) == 1:
        yield from ((index, _attempt(recipe, contents)) for index, contents in waiting.items())
        return
    if waiting:  # a pool that has lost a worker takes no more work, so what is left goes to a new one
        yield from _run_locally(waiting, recipe, min(workers or loky.cpu_count(), len(waiting)))
    while waiting:  # one at a time, the first that does not finish is what kills its worker
        yield from _run_locally(waiting, recipe, 1)
        if waiting:
            index = min(waiting)
            yield index, InternalError(f"{waiting.pop(index)[1]}: the process that compiled it died")


def _parse_here(waiting: dict[int, Contents], recipe: Recipe) -> Iterator[tuple[int, Outcome]]:
    """CUDA C++ includes files, so clang runs where they are. Gives the failures, and takes them out of `waiting`."""
    pool = ThreadPoolExecutor(loky.cpu_count())
    try:
        futures = {index: pool.submit(recipe.parsed, each) for index, each in waiting.items() if is_cuda(*each)}
        for index, future in futures.items():
            try:
                waiting[index] = future.result()
            except TreadleError as error:
                del waiting[index]
                yield index, error
    finally:
        pool.shutdown(cancel_futures=True)


def _run_locally(waiting: dict[int, Contents], recipe: Recipe, workers: int) -> Iterator[tuple[int, Outcome]]:
    """loky's workers neither fork, which is unsafe among threads, nor run the caller's script again."""
    pool = loky.ProcessPoolExecutor(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    try:
        with _interrupts_held():
            futures = _submit(waiting, recipe, pool)
        for future in as_completed(futures):
            with contextlib.suppress(BrokenExecutor):
                outcome = future.result()
                del waiting[futures[future]]
                yield futures[future], outcome
    finally:
        pool.shutdown(kill_workers=bool(waiting))


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """Ctrl-C reaches every process of a terminal. Workers that start now do not hear it, even while they import."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it lets the signal through again, and a worker's start would do so
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _submit(waiting: dict[int, Contents], recipe: Recipe, executor: Executor) -> dict[Future[Outcome], int]:
    futures: dict[Future[Outcome], int] = {}
    with contextlib.suppress(BrokenExecutor):
        for index, contents in waiting.items():
            futures[executor.submit(_attempt, recipe, contents)] = index
    return futures


def _run(waiting: dict[int, Contents], recipe: Recipe, executor: Executor) -> Iterator[tuple[int, Outcome]]:
    """Takes out of `waiting` all that the caller's executor finishes."""
    futures = _submit(waiting, recipe, executor)
    try:
        for future in as_completed(futures):
            with contextlib.suppress(CancelledError):
                if future.exception() is None:
                    del waiting[futures[future]]
                    yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()


def _attempt(recipe: Recipe, contents: Contents) -> Outcome:
    """Never raises, so whatever an executor raises is about the executor."""
    try:
        return recipe.compile(contents)
    except TreadleError as error:
        return error.with_traceback(None)
    except Exception:
        return InternalError(f"{contents[1]}: {traceback.format_exc()}")
