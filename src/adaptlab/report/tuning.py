"""A design, comparison or set of limits, as a picture, a table, JSON or a page."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from adaptlab.files import fields_of
from adaptlab.report import style
from adaptlab.report.page import Page
from adaptlab.report.plots import plot_comparison, plot_curve
from adaptlab.report.studies import Rows, Study, estimates_of
from adaptlab.results import Estimate, LearningCurve, Summary
from adaptlab.simulation import Growth
from adaptlab.tuning import Comparison, Contender, Design, StepLimits


@dataclass(frozen=True)
class DesignStudy(Study):
    """The curves are needed only to draw it. `textbook` is that of the textbook's answer."""

    design: Design
    curve: LearningCurve | None = None
    textbook: LearningCurve | None = None

    heading = "Design"

    def results(self) -> list[Summary]:
        return [self.design]

    def fields(self) -> dict[str, Any]:
        name = self.design.parameter
        return {name: self.design.filter.parameters()[name]} | super().fields()

    def table(self) -> Rows:
        heading, *rows = super().table()
        name, reason = self.design.parameter, f"bound by {self.design.bound_by}"
        return [heading, (name, self.fields()[name], 0.0, reason), *rows]

    def draw(self, ax: Axes) -> None:
        if self.curve:
            plot_curve(self.curve, ax, label=f"designed: {self.curve.label}")
        if self.textbook:
            plot_curve(self.textbook, ax, label=f"textbook: {self.textbook.label}", details=False)

    def explain(self, page: Page) -> None:
        page.summary(self.design)
        if self.curve:
            page.summary(self.curve)


@dataclass(frozen=True)
class ComparisonStudy(Study):
    comparison: Comparison

    heading = "Comparison"
    height = 5.4
    caption = "What experiments show, with each filter tuned to the same misadjustment."

    def results(self) -> list[Summary]:
        return [self.comparison]

    def draw(self, ax: Axes) -> None:
        plot_comparison(self.comparison, ax)

    def fields(self) -> dict[str, Any]:
        found = self.comparison
        return super().fields() | {
            "rankings_differ": found.rankings_differ,
            "verdict": found.verdict,
        }

    def table(self) -> Rows:
        names = "misadjustment", "learning_time", "settling_time"
        yield "rank", "filter", *(name + part for name in names for part in ("", "_error"))
        for rank, each in self._ranked():
            estimates = [getattr(each, name) for name in names]
            yield rank, str(each.filter), *(x for e in estimates for x in (e.value, e.error))

    def explain(self, page: Page) -> None:
        columns = "Rank", "Filter", "Misadjustment", "Learning time", "Settling time"
        rows = [
            (rank, each.filter, *map(with_error, measures))
            for rank, each in self._ranked()
            for measures in [(each.misadjustment, each.learning_time, each.settling_time)]
        ]
        page.table(columns, rows, self.comparison.title())
        page.paragraph(
            "The learning time is the area under the transient, over its height. The settling time "
            "is the number of steps until the excess error is within 3 dB of its steady level. "
            "The ideal is LMS/Newton, which is given the input's covariance. "
            f"Least squares needs {self.comparison.least_squares}. {self.comparison.verdict}"
        )
        verdicts = [(each.filter, each.curve.verdict) for _, each in self._ranked()]
        page.table(("Filter", "Verdict"), verdicts, "How far each curve can be trusted")

    def _ranked(self) -> list[tuple[str, Contender]]:
        ranking, ideal = self.comparison.ranking, self.comparison.newton
        ranked = [(str(n) if each.matched else "none", each) for n, each in enumerate(ranking, 1)]
        return ranked + ([("ideal", ideal)] if ideal and ideal not in ranking else [])


def with_error(estimate: Estimate) -> str:
    """The value to the place of its error's second digit, or of its own fourth."""
    value, error = estimate.value, estimate.error
    if not math.isfinite(value):
        return estimate.method
    if not 0 < error < math.inf:
        return f"{'over ' * (estimate.bound == 'lower')}{value:,.6g}"
    places = max(1 - math.floor(math.log10(max(error, abs(value) / 100))), 0)
    return f"{value:,.{places}f} ± {error:,.{places}f}"


@dataclass(frozen=True)
class LimitsStudy(Study):
    limits: StepLimits
    step: float | None = None
    growth: Growth | None = None

    heading = "Step limits"
    caption = "Each bar spans the steps at which the weights converge in that sense."
    height = 2.4

    def results(self) -> list[Summary]:
        return [self.limits, *([self.growth] if self.growth else [])]

    def fields(self) -> dict[str, Any]:
        growth = self.growth and fields_of(self.growth) | {"regime": self.growth.regime}
        return super().fields() | {"step": self.step, "growth": growth}

    def table(self) -> Rows:
        heading, *_ = super().table()
        rates = estimates_of(self.growth) if self.growth else []
        return [heading, *estimates_of(self.limits), *((f"growth_{n}", *r) for n, *r in rates)]

    def draw(self, ax: Axes) -> None:
        names = "averaging", "mean_square", "almost_sure", "mean"
        limits: list[Estimate] = [getattr(self.limits, name) for name in names]
        bars = ax.barh(
            [name.replace("_", " ") for name in names],
            np.nan_to_num([limit.value for limit in limits], posinf=0),
            color=[style.GREEN, style.SKY, style.ORANGE, style.GREY],
            height=0.65,
        )
        ax.bar_label(bars, [with_error(limit) for limit in limits], padding=4)
        if self.step:
            ax.axvline(self.step, color=style.INK, linewidth=1, label=f"step {self.step:g}")
            ax.legend(loc="upper right")
        ax.set(xlabel="Step", title=style.literal(self.limits.title()), xmargin=0.2)
        ax.yaxis.set_inverted(True)
        ax.grid(False, axis="y")
