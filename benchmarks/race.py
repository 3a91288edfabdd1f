"""Times contestants in turns, so that a busy moment slows them all alike."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from benchmarks.peers import Missing

ROUNDS = 9
PATIENCE_SECONDS = 3  # A slow contestant runs fewer rounds.


@dataclass(frozen=True)
class Entry:
    """`prepare` returns the call to time, which does so many `updates`."""

    prepare: Callable[[], Callable[[], Any]]
    updates: int


def best_times(calls: Mapping[Any, Callable[[], Any]]) -> dict[Any, float]:
    times: dict[Any, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            if len(times[name]) < 2 or sum(times[name]) < PATIENCE_SECONDS:
                start = time.perf_counter()
                call()
                times[name].append(time.perf_counter() - start)
    return {name: min(each) for name, each in times.items()}


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def race_heading(title: str) -> None:
    heading(title, "Work", "Ours, ns", "Against", "Theirs, ns", "We are faster by")


def race(
    work: str, ours: Entry, peers: Mapping[str, Entry], check: Callable[[Any, Any], None]
) -> None:
    """Print a row for each peer, once `check` has accepted its result beside ours."""
    calls = {None: ours.prepare()}
    expected = calls[None]()
    for name, peer in peers.items():
        try:
            calls[name] = peer.prepare()
        except Missing as reason:
            row(work, "", name, f"skipped: {reason}", "")
        else:
            check(expected, calls[name]())
    times = best_times(calls)
    our_cost = 1e9 * times.pop(None) / ours.updates
    for name, seconds in times.items():
        cost = 1e9 * seconds / peers[name].updates
        row(work, figure(our_cost), name, figure(cost), figure(cost / our_cost))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"
