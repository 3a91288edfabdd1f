"""Connects `--scheduler` to a Dask cluster."""

import logging
import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager

TIMEOUT_SECONDS = 5  # A live scheduler answers far sooner, and a wrong address should fail fast.


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor | None]:
    """The cluster's executor, or None for this machine's cores."""
    if address is None:
        yield None
        return
    if not address.strip():
        raise ValueError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    try:
        from distributed import Client, KilledWorker
        from distributed.versions import VersionMismatchWarning
    except ImportError:
        raise OSError("--scheduler needs Dask: pip install 'adaptlab[cluster]'") from None
    # Dask logs a traceback for each failure, which the command then reports in one line.
    for name in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        # Its table of differing libraries is left out. What must agree is adaptlab's version.
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            client = Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise ConnectionError(
                f"the scheduler at {address} has no workers; start one with: dask worker {address}"
            ) from None
        try:
            yield client.get_executor(pure=False)
        except (CancelledError, KilledWorker) as error:
            raise ConnectionError(f"the cluster at {address} dropped the work. {error}") from None
