"""Spreads rows over threads in chunks, with a progress bar once the work turns out to be long."""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from numbers import Integral
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from cfsolve.errors import CfsolveError
from cfsolve.models.model_set import ModelSet
from cfsolve.models.turns import is_inside_a_model
from cfsolve.solvers.backend import Watch

T = TypeVar("T")
LARGEST_CHUNK = 1024
_CHUNKS_PER_WORKER = 4  # each costs a call of the model, and evens out the load
_SECONDS_BEFORE_BAR = 2.0


def workers_are_threads() -> bool:
    """Return whether work stays in this process, as it does unless `joblib.parallel_config` sends it elsewhere."""
    return getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)


def count_workers(n_jobs: int | None, model_set: ModelSet) -> int:
    """Return how many workers `n_jobs` stands for with these models."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise CfsolveError(f"n_jobs is {n_jobs!r}. Give a number of workers, or -1 for every core.")
    # The user's own code may hold a connection or a setting that belongs to the caller's thread.
    keeps_its_thread = not model_set.is_from_libraries and workers_are_threads()
    return 1 if keeps_its_thread or is_inside_a_model() else effective_n_jobs(n_jobs)


def spread(work: Callable[[Any], T], items: Sequence[Any], workers: int, watch: Watch) -> list[T]:
    """Return `work` of each item, in order. Each worker takes the next item as it comes free."""
    if workers == 1 or len(items) <= 1:
        return [work(item) for item in items]
    task = partial(_configured, get_config(), work)
    if not workers_are_threads():
        return Parallel(workers, batch_size=1)(delayed(task)(item) for item in items)
    # joblib looks for finished tasks only every 10 ms, which is longer than many batches take.
    with ThreadPoolExecutor(workers) as pool:
        try:
            futures = [pool.submit(task, item) for item in items]
            for done in as_completed(futures):
                done.result()
        except BaseException:
            watch.cancelled = True  # after Ctrl-C or an error, this stops the other threads
            pool.shutdown(cancel_futures=True)
            watch.cancelled = False  # they have all stopped, and the caller may go on with the other rows
            raise
    return [future.result() for future in futures]


def map_chunks(
    work: Callable[[Any], list[T]], table: Any, workers: int, watch: Watch, progress: bool, least: int = 1
) -> list[T]:
    """Spread slices of `least` rows or more over the workers, and join what `work` returns for them."""
    count = max(math.ceil(len(table) / LARGEST_CHUNK), _CHUNKS_PER_WORKER * workers if workers > 1 else 1)
    size = max(math.ceil(len(table) / count), least)
    chunks = [table.iloc[start : start + size] for start in range(0, len(table), size)]
    try:
        with progress_bar(watch, len(table), progress):
            return [item for items in spread(work, chunks, workers, watch) for item in items]
    finally:
        watch.cancelled = True  # nothing goes on once the call has ended


def _configured(settings: dict[str, Any], work: Callable[[Any], T], chunk: Any) -> T:
    """Do the work under the caller's scikit-learn settings, such as pandas output, which belong to a thread."""
    # A Dask worker would hand the model's own joblib calls back to the cluster, where they wait behind chunks that
    # wait for their turn with the model.
    with config_context(**settings), parallel_config(backend="threading", n_jobs=1):
        return work(chunk)


@contextmanager
def progress_bar(watch: Watch, total: int, wanted: bool) -> Iterator[None]:
    if not (wanted and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
        yield
        return
    finished = threading.Event()
    thread = threading.Thread(target=_draw, args=(watch, total, finished), daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()


def _draw(watch: Watch, total: int, finished: threading.Event) -> None:
    if finished.wait(_SECONDS_BEFORE_BAR):
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True, force_jupyter=False, force_terminal=True), transient=True) as bar:
        task, shown = bar.add_task("Explaining", total=total), 0
        while not finished.wait(0.1):
            shown = max(shown, watch.progress)
            bar.update(task, completed=min(shown, total))
