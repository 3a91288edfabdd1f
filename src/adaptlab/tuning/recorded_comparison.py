"""Filters ranked by how much each removes from a recorded pair, once it is tuned there."""

import math
from dataclasses import dataclass
from typing import Self

from adaptlab.checks import Array
from adaptlab.filters import Filter
from adaptlab.results import Estimate
from adaptlab.scenarios import Fitted
from adaptlab.tuning.comparison import Comparison, Contender
from adaptlab.tuning.fresh_starts import fresh_starts
from adaptlab.tuning.recorded import by_part, tune
from adaptlab.tuning.tuner import MATCH

_PARTS = 100  # Of the recording, for the plot.


@dataclass(frozen=True, eq=False, kw_only=True)
class RecordedContender(Contender):
    removed_db: float  # From the whole recording, so that slow learning counts.
    finally_removed_db: float  # From the part that it was tuned on.
    powers: Array  # Of its error, part by part.

    @classmethod
    def of(cls, filter: Filter, recording: Fitted, target: float) -> Self:
        played = tune(filter, recording, target)
        learning, curve = fresh_starts(played)
        return cls(
            played.filter,
            abs(played.misadjustment.value / target - 1) < MATCH,
            played.misadjustment,
            played.floor,
            learning.time,
            learning.settling,
            curve,
            played.verdict,
            removed_db=played.removed_db,
            finally_removed_db=played.finally_removed_db,
            powers=by_part(played.squares, _PARTS),
        )


@dataclass(frozen=True, repr=False, eq=False)
class RecordedComparison(Comparison):
    """Those that remove the same, to a tenth of a decibel, are ranked by learning time."""

    ranking: tuple[RecordedContender, ...]
    samples: int
    powers: Array  # Of the desired signal, part by part.

    @classmethod
    def of(cls, filters: list[Filter], recording: Fitted, target: float) -> Self:
        found = [RecordedContender.of(each, recording, target) for each in filters]
        found.sort(key=lambda each: (-round(each.removed_db, 1), each.learning_time.value))
        unknown = Estimate(math.nan, 0.0, "no formula covers a recorded pair")
        desired = recording.pair[1]
        powers = by_part(abs(desired) ** 2, _PARTS)
        return cls(target, tuple(found), None, unknown, len(desired), powers)

    @property
    def rankings_differ(self) -> bool:
        return self.settling_ranking != self.ranking

    @property
    def settling_ranking(self) -> tuple[Contender, ...]:
        return tuple(sorted(self.ranking, key=lambda each: each.settling_time.value))

    @property
    def verdict(self) -> str:
        first, last = self.ranking[0], max(self.ranking, key=lambda each: each.finally_removed_db)
        verdict = f"{first.filter} removes the most. {first.caveat}"
        if (lead := last.finally_removed_db - first.finally_removed_db) > 1:
            verdict += f" Once it has learned, {last.filter} removes {lead:.1f} dB more."
        return verdict

    def title(self) -> str:
        return "What each filter removes from the recording"

    def rows(self) -> dict[str, str]:
        rows = {
            str(place): f"{each.filter}: {each.removed_db:z.1f} dB in all, and "
            f"{each.finally_removed_db:z.1f} dB once it has learned"
            for place, each in enumerate(self.ranking, 1)
        }
        return rows | {"verdict": self.verdict}
