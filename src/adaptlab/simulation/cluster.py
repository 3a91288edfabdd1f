"""Watches a Dask cluster, which would wait in silence for work that no machine can do."""

import time
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

T = TypeVar("T")

POLL_SECONDS = 2.0
RESTART_SECONDS = 20.0
"""Time enough for Dask to start a worker again, after the last one died."""


class Cluster:
    """Checks each machine once, and notices when the last worker has gone."""

    def __init__(self, client: Any) -> None:
        self._client, self._address = client, client.scheduler.address
        self._checked: set[str] = set()
        self._last_seen: float | None = None  # A queueing system may take long to start the first.
        self._compare({f"the scheduler at {self._address}": client.run_on_scheduler(_probe())})
        self.check()

    @classmethod
    def behind(cls, executor: Executor) -> "Cluster | None":
        is_dask = type(executor).__module__.startswith("distributed.")
        return cls(vars(executor)["_client"]) if is_dask else None

    def result(self, future: Future[T]) -> T:
        while not futures.wait([future], POLL_SECONDS).done:
            self.check()
        if not future.cancelled() and future.exception():
            self.check()  # A worker that has just joined may be the cause.
        return future.result()

    def check(self) -> None:
        if self._client.status != "running":
            raise ConnectionError(f"the connection to the scheduler at {self._address} is lost")
        workers = set(self._client.nthreads())
        if joined := sorted(workers - self._checked):
            found = self._client.run(_probe(), workers=joined, on_error="ignore")
            self._compare({f"the worker at {address}": each for address, each in found.items()})
            self._checked.update(found)
        if workers:
            self._last_seen = time.monotonic()
        elif self._last_seen and time.monotonic() - self._last_seen > RESTART_SECONDS:
            raise ConnectionError(f"the cluster at {self._address} has lost its last worker")

    @staticmethod
    def _compare(versions: dict[str, str]) -> None:
        ours = _probe()()
        for machine, theirs in versions.items():
            if theirs != ours:
                needed = "install the same version on the scheduler and on every worker"
                raise ConnectionError(f"{machine} has {theirs}, and this is {ours}; {needed}")


def _probe() -> Callable[[], str]:
    """A local function travels as code, so it runs even where this module is missing."""

    def installed() -> str:
        from importlib import metadata, util

        if util.find_spec("adaptlab") is None:
            return "no adaptlab"
        versions = (each.version for each in metadata.distributions(name="adaptlab"))
        return f"adaptlab {next(versions, 'of no known version')}"

    return installed
