"""The cleaning of many channels, such as an EEG's, at one line for each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from adaptlab.jobs.cancel.result import Cancellation, Cleaning
from adaptlab.results import Summary

MOST_IN_FULL = 2
"""Up to so many channels, each has a summary of its own."""


@dataclass(frozen=True, repr=False)
class Overview(Summary):
    results: Sequence[Cleaning]
    names: Sequence[str]

    def title(self) -> str:
        return self.results[0].title()

    def rows(self) -> dict[str, str]:
        rows = {"signal": self.results[0].rows()["signal"]}
        uses = Counter([*rows, *self.names])
        for number, (result, name) in enumerate(zip(self.results, self.names, strict=True), 1):
            rows[name if uses[name] == 1 else f"{name} ({number})"] = _line(result)
        return rows


def _line(result: Cleaning) -> str:
    rows = result.rows()
    if mains := result.derived().get("frequency"):
        return f"{mains:.2f} Hz, harmonics {rows['harmonics']}. {result.verdict}"
    if isinstance(result, Cancellation) and result.explained:
        return f"{rows['reduction']}, at a delay of {result.delay:z.0f}. {result.verdict}"
    return result.verdict
