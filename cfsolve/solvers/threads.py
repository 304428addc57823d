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
from cfsolve.models.predictor import is_inside_a_model
from cfsolve.solvers.backend import Watch

T = TypeVar("T")
LARGEST_CHUNK = 1024
LEAST_SHARED_CHUNK = 64  # between threads, which take turns with the model: smaller ones only add calls of it
_CHUNKS_PER_WORKER = 4  # each costs a call of the model, and evens out the load
_SECONDS_BEFORE_BAR = 2.0


def local_threads(n_jobs: int | None) -> int:
    """How many threads of this process `n_jobs` stands for; 0 if `joblib.parallel_config` sends work elsewhere."""
    workers = _workers(n_jobs)
    return workers if getattr(get_active_backend(prefer="threads")[0], "uses_threads", False) else 0


def map_chunks(
    work: Callable[[Any], list[T]], table: Any, n_jobs: int | None, watch: Watch, progress: bool, least: int = 1
) -> list[T]:
    """`work` on slices of `least` rows or more, joined in order. `joblib.parallel_config` can send them elsewhere."""
    workers = _workers(n_jobs)
    count = max(math.ceil(len(table) / LARGEST_CHUNK), _CHUNKS_PER_WORKER * workers if workers > 1 else 1)
    size = max(math.ceil(len(table) / count), least)
    chunks = (table.iloc[start : start + size] for start in range(0, len(table), size))
    try:
        with progress_bar(watch, len(table), progress):
            if workers == 1 or len(table) <= size:
                done = list(map(work, chunks))
            else:
                settings = get_config()
                tasks = (delayed(partial(_configured, settings, work, chunk))() for chunk in chunks)
                done = Parallel(n_jobs, prefer="threads", batch_size=1)(tasks)
    finally:
        watch.cancelled = True  # after Ctrl-C or an error, this stops the other threads
    return [item for items in done for item in items]


def share(work: Callable[[Any], None], items: Sequence[Any], threads: int, watch: Watch) -> None:
    """Do `work` on each item, in threads that take the next one as they come free."""
    if threads == 1 or len(items) <= 1:
        for item in items:
            work(item)
        return
    with ThreadPoolExecutor(threads) as pool:
        try:
            for done in as_completed([pool.submit(_configured, get_config(), work, item) for item in items]):
                done.result()
        except BaseException:
            watch.cancelled = True
            pool.shutdown(cancel_futures=True)
            raise


def _workers(n_jobs: int | None) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise CfsolveError(f"n_jobs is {n_jobs!r}. Give a number of workers, or -1 for every core.")
    return 1 if is_inside_a_model() else effective_n_jobs(n_jobs)


def _configured(settings: dict[str, Any], work: Callable[[Any], T], chunk: Any) -> T:
    """scikit-learn's settings, such as pandas output, belong to the caller's thread."""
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
