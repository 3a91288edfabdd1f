"""Spreads independent jobs over threads, or over any executor, with the same result."""

import itertools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np

from adaptlab.checks import Seed
from adaptlab.progress import Bar, progress
from adaptlab.simulation.cluster import Cluster

T = TypeVar("T")


class Monitor:
    """A job's link to its caller: progress goes one way, and the order to stop the other."""

    def __init__(self, bar: Bar | None = None, stop: threading.Event | None = None) -> None:
        self._bar, self._stop = bar, stop
        self.reported = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return Monitor, ()  # In another process there is nobody to tell.

    def advance(self, updates: float) -> None:
        if self._stop and self._stop.is_set():
            raise CancelledError
        self.reported += updates
        if self._bar:
            self._bar(updates)


class Workers:
    """Gives each job its own seed, in order, so that where and when it runs changes nothing."""

    def __init__(self, executor: Executor, seeds: np.random.SeedSequence, bar: Bar) -> None:
        self._executor, self._seeds, self.bar = executor, seeds, bar
        self.cluster = Cluster.behind(executor)
        self._stop = threading.Event()
        self._pending: set[Future[Any]] = set()

    def seed(self) -> np.random.SeedSequence:
        return self._seeds.spawn(1)[0]

    def map(
        self,
        job: Callable[..., T],
        sizes: Iterable[int],
        steps: int,
        seed: np.random.SeedSequence | None = None,
    ) -> Iterator[T]:
        """Start `job(runs, steps, seed, monitor)` for each size now, and yield results in order.

        Give the same `seed` twice for common random numbers.
        """
        parent, sizes = seed or self.seed(), list(sizes)
        self.bar.expect(sum(sizes) * steps)

        def submit(index: int, runs: int) -> tuple[Future[T], Monitor, int]:
            own = np.random.SeedSequence(parent.entropy, spawn_key=(*parent.spawn_key, index))
            monitor = Monitor(self.bar, self._stop)
            future = self._executor.submit(job, runs, steps, own, monitor)
            self._pending.add(future)
            return future, monitor, runs * steps

        def results() -> Iterator[T]:
            while ahead:
                future, monitor, updates = ahead.popleft()
                result = self.cluster.result(future) if self.cluster else future.result()
                self._pending.discard(future)
                self.bar(updates - monitor.reported)
                ahead.extend(itertools.islice(waiting, 1))
                yield result

        waiting = itertools.starmap(submit, enumerate(sizes))
        # Finished results wait their turn in memory, so only so many may be under way.
        ahead = deque(itertools.islice(waiting, int(np.clip(2**22 // steps, 8, 1024))))
        return results()

    def stop(self) -> None:
        self._stop.set()
        for future in self._pending:
            future.cancel()


@contextmanager
def workers(description: str, executor: Executor | None, rng: Seed) -> Iterator[Workers]:
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            "executor must be a concurrent.futures.Executor; Dask's is client.get_executor()"
        )
    entropy = np.random.default_rng(rng).integers(2**63, size=4)
    with ExitStack() as stack:
        bar = stack.enter_context(progress(description))
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(_cores()))
        pool = Workers(executor, np.random.SeedSequence(entropy.tolist()), bar)
        stack.callback(pool.stop)
        yield pool
        if pool.cluster:
            pool.cluster.check()  # A worker of another version may have joined since.


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
