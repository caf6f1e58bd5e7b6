"""Compiles many inputs on an executor, so that neither a bad input nor a lost worker stops the rest."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor, as_completed

from treadle.driver.jobs import Contents, Input, Recipe, contents_of
from treadle.errors import InternalError, TreadleError
from treadle.targets.target import Program

Outcome = Program | TreadleError | InternalError


def outcomes(
    sources: list[Input], recipe: Recipe, executor: Executor | None, workers: int | None = None
) -> Iterator[tuple[int, Outcome]]:
    """Each input's index and outcome, as it is finished. Files are read here, since a worker may not see them."""
    waiting: dict[int, Contents] = {}
    for index, source in enumerate(sources):
        try:
            waiting[index] = contents_of(source)
        except TreadleError as error:
            yield index, error
    if executor is not None:
        yield from _run(waiting, recipe, executor)
    elif workers == 1 or len(waiting) == 1:
        yield from ((index, _attempt(recipe, contents)) for index, contents in waiting.items())
        return
    if waiting:  # a pool that has lost a worker takes no more work, so what is left goes to a new one
        with ProcessPoolExecutor(workers) as pool:
            yield from _run(waiting, recipe, pool)
    while waiting:  # one at a time, the first that does not finish is what kills its worker
        with ProcessPoolExecutor(1) as pool:
            yield from _run(waiting, recipe, pool)
        if waiting:
            index = min(waiting)
            yield index, InternalError(f"{waiting.pop(index)[1]}: the process that compiled it died")


def _run(waiting: dict[int, Contents], recipe: Recipe, executor: Executor) -> Iterator[tuple[int, Outcome]]:
    """Takes out of `waiting` all that the executor finishes."""
    futures: dict[Future[Outcome], int] = {}
    try:
        for index, contents in waiting.items():
            try:
                futures[executor.submit(_attempt, recipe, contents)] = index
            except BrokenExecutor:
                break
        for future in as_completed(futures):
            try:
                failure = future.exception()
            except CancelledError:
                continue
            if failure is None:
                del waiting[futures[future]]
                yield futures[future], future.result()
            elif isinstance(executor, ProcessPoolExecutor) and not isinstance(failure, BrokenExecutor):
                raise failure  # the job could not be pickled, which no other pool would mend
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
