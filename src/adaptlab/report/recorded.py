"""A comparison of filters on a recorded pair, as a picture, a table or a page."""

from dataclasses import dataclass

from adaptlab.report.page import Page
from adaptlab.report.studies import Rows
from adaptlab.report.tuning import ComparisonStudy, with_error
from adaptlab.results import Estimate
from adaptlab.tuning.recorded_comparison import RecordedComparison


@dataclass(frozen=True)
class RecordedComparisonStudy(ComparisonStudy):
    comparison: RecordedComparison

    caption = "Each tuned filter, run once through the recording from zero weights."

    def table(self) -> Rows:
        yield "rank", "filter", "removed_db", "finally_removed_db", "learning_time", "settling_time"
        for rank, each in enumerate(self.comparison.ranking, 1):
            times = each.learning_time.value, each.settling_time.value
            yield rank, str(each.filter), each.removed_db, each.finally_removed_db, *times

    def explain(self, page: Page) -> None:
        ranking = self.comparison.ranking
        rows = [
            (
                rank,
                each.filter,
                f"{each.removed_db:z.1f} dB",
                f"{each.finally_removed_db:z.1f} dB",
                _roughly(each.settling_time),
            )
            for rank, each in enumerate(ranking, 1)
        ]
        columns = "Rank", "Filter", "In all", "Once it has learned", "Settling time"
        page.table(columns, rows, self.comparison.title())
        page.paragraph(
            "The settling time is the number of samples until a filter that starts in the middle "
            "of the recording is within 3 dB of one that has run from its beginning."
        )
        reasons = [(each.filter, each.caveat) for each in ranking]
        page.table(("Filter", "Verdict"), reasons, "How each was tuned")


def _roughly(time: Estimate) -> str:
    """On real signals the error can exceed the time, and ± would then suggest a negative one."""
    is_vague = time.error > time.value and not time.bound
    return f"{time.value:,.0f}, but very uncertain" if is_vague else with_error(time)
